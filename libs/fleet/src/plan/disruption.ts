import type { ClusterView } from '../model/cluster.js';
import { getInTreeModules, type MappedKernel } from './kernel-mapping.js';
import { isRenderedFrom, type PlanContext } from './plan.js';
import type { Rendering, Revision } from './revision.js';
import { findUnloadCause } from './unload.js';
import type { WorkView } from './work-view.js';

/**
 * Whether writing `rendering` can reload or unload a driver. That is any change of the manifests in `work`, except for
 * adding a mapping that unloads no in-tree driver, or dropping that of a kernel which `cluster` does not run.
 */
export function isDisruptive(rendering: Rendering, work: WorkView | undefined, cluster: ClusterView): boolean {
  if (!work) return addsInTreeReplacement(rendering, work, cluster);
  // The spoke's Module was adopted unchanged, so it can differ from the one in the work.
  if (work.content.isCreateOnly) return true;
  if (rendering.content.manifestsHash === work.content.manifestsHash) return false;
  if (addsInTreeReplacement(rendering, work, cluster)) return true;
  return !isRenderedFrom(rendering.revision, work) || findUnloadCause(rendering, work, cluster) !== undefined;
}

/** Whether `rendering` has a mapping that `work` lacks, and that replaces an in-tree driver. */
export function addsInTreeReplacement(
  { revision, mappedKernels }: Rendering,
  work: WorkView | undefined,
  cluster: ClusterView,
): boolean {
  return mappedKernels.some(
    (mappedKernel) =>
      !work?.content.images.has(mappedKernel.kernel) && replacesInTreeDriver(revision, mappedKernel, cluster),
  );
}

/** `context` without the kernels whose mapping would newly replace an in-tree driver, so that change control can hold it. */
export function omitNewInTreeReplacements(
  revision: Revision,
  context: PlanContext,
  wasMapped: (kernel: string) => boolean,
): PlanContext {
  const { cluster, extraKernels } = context;
  const omittedKernels = revision
    .renderForKernels(cluster.kernels)
    .mappedKernels.filter(
      (mappedKernel) => !wasMapped(mappedKernel.kernel) && replacesInTreeDriver(revision, mappedKernel, cluster),
    )
    .map(({ kernel }) => kernel);
  const isKept = (kernel: string): boolean => !omittedKernels.includes(kernel);
  return {
    ...context,
    cluster: { ...cluster, kernels: cluster.kernels.filter(isKept) },
    extraKernels: extraKernels.filter(isKept),
  };
}

/** Whether the mapping has `inTreeModulesToRemove`, and `cluster` runs its kernel. */
export function replacesInTreeDriver(
  { moduleSpec }: Revision,
  { kernel, mapping }: MappedKernel,
  cluster: ClusterView,
): boolean {
  return cluster.kernels.includes(kernel) && !!getInTreeModules(moduleSpec.moduleLoader!.container, mapping)?.length;
}
