import type { LoaderContainer } from '../model/module.js';
import { mapKernel, normalizeKernel } from '../plan/kernel-mapping.js';
import type { RevisionData } from '../plan/revision.js';

/** The loader configuration of a module that has, or may have, a `moduleLoader`. */
export interface ModuleLoaderInfo {
  name: string;
  /** The active revisions, with the desired one first. Null if the loader of any of them is unknown. */
  revisions: { spokeNamespace: string; container: LoaderContainer }[] | null;
}

export interface KernelCoverage {
  covered: { module: string; image: string; otherImages?: string[] }[];
  uncovered: { module: string; clusters: number; message: string }[];
}

type RevisionSpec = Pick<RevisionData, 'spokeNamespace' | 'moduleSpec'>;

/**
 * An undefined entry of `activeRevisions` is an invalid or missing revision. Returns null if neither the spec nor any
 * known revision has a `moduleLoader`.
 */
export function getLoaderInfo(
  name: string,
  activeRevisions: readonly (RevisionSpec | undefined)[],
  specHasLoader: boolean,
): ModuleLoaderInfo | null {
  const knownRevisions = activeRevisions.filter((revision) => revision !== undefined);
  const revisions = knownRevisions.flatMap(({ spokeNamespace, moduleSpec: { moduleLoader } }) =>
    moduleLoader ? { spokeNamespace, container: moduleLoader.container } : [],
  );
  if (knownRevisions.length === activeRevisions.length) return revisions.length > 0 ? { name, revisions } : null;
  return specHasLoader || revisions.length > 0 ? { name, revisions: null } : null;
}

/**
 * Partitions the modules in `usages` by whether they have an image for `kernel`. A cluster maps a new kernel with its
 * current revision, so a module is covered only if every active revision maps `kernel`.
 */
export function getKernelCoverage(
  kernel: string,
  usages: readonly { loader: ModuleLoaderInfo; clusters: number }[],
): KernelCoverage {
  const coverage: KernelCoverage = { covered: [], uncovered: [] };
  for (const { loader, clusters } of usages) {
    const { name: module, revisions } = loader;
    const images = revisions?.map(
      ({ container, spokeNamespace }) =>
        mapKernel(container, { name: module, spokeNamespace }, normalizeKernel(kernel))?.image,
    );
    if (images?.every((image) => image !== undefined)) {
      const [image = '', ...otherImages] = new Set(images);
      coverage.covered.push({ module, image, ...(otherImages.length > 0 && { otherImages }) });
    } else coverage.uncovered.push({ module, clusters, message: getUncoveredMessage(images) });
  }
  return coverage;
}

function getUncoveredMessage(images: (string | undefined)[] | undefined): string {
  if (!images) return 'The module is invalid or blocked, or a delivered revision is no longer stored';
  return images[0] === undefined ? 'No mapping covers it' : 'Some clusters have a revision that does not map it';
}
