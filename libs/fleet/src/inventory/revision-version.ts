import type { ModuleComponent, ModuleSpec } from '../model/module.js';
import { formatList, sanitizeText } from '../text.js';

export interface RevisionImage {
  component: ModuleComponent;
  /** Kernel variables are unexpanded. */
  image: string;
}

const MAX_VERSION_LENGTH = 100;
const SHORT_DIGEST_LENGTH = 'sha256:'.length + 12;
const KERNEL_VARIABLE = /[-_.]?\$(?:\{KERNEL_\w+\}|KERNEL_\w+)/g;

/** The distinct images in `spec`: the driver's, in the order of the mappings, and then the plugin's. */
export function listRevisionImages(spec: ModuleSpec): RevisionImage[] {
  const container = spec.moduleLoader?.container;
  const driverImages = container?.kernelMappings.map((mapping) => mapping.containerImage || container.containerImage);
  const toImages = (component: ModuleComponent, images: (string | undefined)[] = []): RevisionImage[] =>
    [...new Set(images)].flatMap((image) => (image ? [{ component, image }] : []));
  return [
    ...toImages('moduleLoader', driverImages),
    ...toImages('devicePlugin', [spec.devicePlugin?.container.image]),
    ...toImages('dra', [spec.dra?.container.image]),
  ];
}

/** The tag of `image` without kernel variables. If none remains: its short digest, or else the last part of its name. */
export function getImageTag(image: string): string {
  const [reference = '', digest] = image.split('@');
  const [name = '', tag = ''] = reference.slice(reference.lastIndexOf('/') + 1).split(/:(.*)/);
  return tag.replace(KERNEL_VARIABLE, '').replace(/^[-_.]/, '') || digest?.slice(0, SHORT_DIGEST_LENGTH) || name;
}

/** A short label such as "2.4.1, plugin v0.17". `driverVersion` replaces the tags of the driver's images. */
export function formatImageTags(images: readonly RevisionImage[], driverVersion?: string): string {
  const formatTags = (isDriver: boolean): string => {
    const matchingImages = images.filter(({ component }) => (component === 'moduleLoader') === isDriver);
    return formatList([...new Set(matchingImages.map(({ image }) => getImageTag(image)))], 2);
  };
  const [driverTags, pluginTags] = [driverVersion || formatTags(true), formatTags(false)];
  return sanitizeText(
    driverTags && pluginTags ? `${driverTags}, plugin ${pluginTags}` : driverTags || pluginTags,
    MAX_VERSION_LENGTH,
  );
}

/** The label that is shown beside the hash of a revision with this `spec`. */
export function getRevisionVersion(spec: ModuleSpec): string {
  return formatImageTags(listRevisionImages(spec), spec.moduleLoader?.container.version);
}
