import { createInterner } from '../memo.js';
import type { ModuleComponent } from '../model/module.js';
import { sumCounts, type ModuleReport } from '../nodes/report.js';
import type { WorkContent } from '../plan/work-content.js';

export interface TargetImage {
  component: ModuleComponent;
  image: string;
  /** The number of nodes that run `image`. Only the agent reports it. */
  nodes?: number;
  /** Set if it is unknown whether any node runs `image`. */
  unconfirmed?: true;
}

/** Bounds the number of images that one cluster's report adds to a target's database row. */
export const MAX_IMAGES_PER_COMPONENT = 100;

const internImages = createInterner<TargetImage[]>();

/** Lists the plugin's image, and the driver's for each of `kernels`, or for every mapped kernel if they are unknown. */
export function listDeliveredImages(
  { images, module, isCreateOnly }: WorkContent,
  kernels: readonly string[],
): TargetImage[] {
  if (isCreateOnly) return [];
  const driverImages = kernels.length > 0 ? kernels.flatMap((kernel) => images.get(kernel) ?? []) : images.values();
  const pluginImages = (['devicePlugin', 'dra'] as const).flatMap((component) => {
    const image = module?.spec?.[component]?.container?.image;
    return typeof image === 'string' ? [{ component, image }] : [];
  });
  return internImages([
    ...[...new Set(driverImages)].sort().map((image) => ({ component: 'moduleLoader' as const, image })),
    ...pluginImages,
  ]);
}

/** Lists the images that nodes run, whichever revision they belong to. */
export function listRunningImages({ groups }: ModuleReport, { components }: WorkContent): TargetImage[] {
  const listImages = (component: ModuleComponent, field: 'image' | 'pluginImage'): TargetImage[] =>
    [...Map.groupBy(groups, (group) => group[field])]
      .flatMap(([image, imageGroups]) => (image ? [{ component, image, nodes: sumCounts(imageGroups) }] : []))
      .slice(0, MAX_IMAGES_PER_COMPONENT)
      .sort((a, b) => (a.image < b.image ? -1 : 1));
  const pluginComponent = components.includes('dra') ? 'dra' : 'devicePlugin';
  return internImages([...listImages('moduleLoader', 'image'), ...listImages(pluginComponent, 'pluginImage')]);
}

/** Lists `confirmedImages`, and then each other image of `candidates` once, as one that nodes may or may not run. */
export function addUnconfirmedImages(
  confirmedImages: readonly TargetImage[],
  candidates: readonly TargetImage[],
): TargetImage[] {
  const images = new Map(confirmedImages.map((image) => [`${image.component}/${image.image}`, image]));
  for (const { component, image } of candidates)
    images.getOrInsert(`${component}/${image}`, { component, image, unconfirmed: true });
  return internImages([...images.values()]);
}
