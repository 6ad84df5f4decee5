import { createBlockedFinding, type Finding } from '../health/health.js';
import { getKernelRetentionEnd, toKernelSet, type ClusterView } from '../model/cluster.js';
import { KERNEL_CLAIM } from '../model/names.js';
import { wasRevisionApplied } from '../rollout/codec/delivery.js';
import { formatList } from '../text.js';
import { findForbiddenUpdate } from '../validation/update.js';
import { formatImageSubject, IMAGE_EXISTS, type ImageCheckResult } from './image-check-result.js';
import { requiresBuild, type MappedKernel } from './kernel-mapping.js';
import type { Rendering, Revision } from './revision.js';
import type { WorkView } from './work-view.js';

export interface PlanContext {
  cluster: ClusterView;
  work: WorkView | undefined;
  /** Kernels to map if their image exists, although the cluster does not claim them. */
  extraKernels: readonly string[];
  /** Whether the spoke has a Module whose mappings the hub does not know, so that omitting any kernel may unload a driver. */
  hasUnknownMappings?: boolean;
  checkImage(revision: Revision, mappedKernel: MappedKernel): ImageCheckResult;
}

/** The result of planning one target. If `rendering` is undefined, the work is left unchanged. */
export interface TargetPlan {
  rendering?: Rendering;
  /** Why the desired work cannot be delivered. */
  blocker?: Finding;
  /** Why delivery is pending, if it is not blocked. */
  pendingMessage?: string;
  /** Kernels that are mapped but not delivered, because their image is unavailable or the whole change is blocked. */
  excludedKernels?: ReadonlyMap<string, Finding>;
  /** Whether the delivery waits for the result of a probe. */
  awaitsProbe?: boolean;
}

/** Plans the delivery of `revision` to `context.cluster`. */
export function planRevision(revision: Revision, context: PlanContext): TargetPlan {
  const { cluster, extraKernels } = context;
  const rendering = revision.renderForKernels(
    extraKernels.length > 0 ? toKernelSet([...cluster.kernels, ...extraKernels]) : cluster.kernels,
  );
  const clusterBlocker = getKubernetesVersionBlocker(revision, cluster) ?? getKernelBlocker(rendering, cluster);
  if (clusterBlocker) return { blocker: clusterBlocker };
  const blocker = getUpdateBlocker(rendering, context.work);
  if (!blocker) return planAvailableImages(rendering, context);
  return { blocker, excludedKernels: new Map(rendering.mappedKernels.map(({ kernel }) => [kernel, blocker])) };
}

/** For a work that is created again. Omitting an image that `wasDelivered` would unload its driver, so no check excludes it. */
export function planRestore(
  revision: Revision,
  context: PlanContext,
  wasDelivered: (image: string) => boolean,
): TargetPlan {
  return planUnchecked(revision, { ...context, hasUnknownMappings: false }, ({ image }) => wasDelivered(image));
}

/** Like `planRevision`, but ignores a failed registry lookup for a kernel that `context.work` maps. */
export function planRollback(revision: Revision, context: PlanContext): TargetPlan {
  const isMapped = (kernel: string): boolean => context.work?.content.images.has(kernel) ?? false;
  return planUnchecked(revision, context, ({ kernel }, result) => 'hasLookupFailed' in result && isMapped(kernel));
}

/** Like `planRevision`, but an image counts as existing if `isAssumed` accepts its check. */
function planUnchecked(
  revision: Revision,
  context: PlanContext,
  isAssumed: (mappedKernel: MappedKernel, result: ImageCheckResult) => boolean,
): TargetPlan {
  const checkImage: PlanContext['checkImage'] = (_, mappedKernel) => {
    const result = context.checkImage(revision, mappedKernel);
    return isAssumed(mappedKernel, result) ? IMAGE_EXISTS : result;
  };
  return planRevision(revision, { ...context, checkImage });
}

/** The kernels that `work` maps and that recently left the claim of `cluster`, so that a flapping claim causes no write. */
export function listRetainedKernels(cluster: ClusterView, work: WorkView, now: number): string[] {
  const isRetained = (kernel: string): boolean =>
    !cluster.kernels.includes(kernel) && now < getKernelRetentionEnd(cluster, kernel);
  return [...work.content.images.keys()].filter(isRetained);
}

/**
 * Renders `work` with added mappings for new kernels, for a target whose update is blocked. `revision` must be the
 * work's current revision. Returns undefined if there is nothing to add.
 */
export function extendWork(
  revision: Revision,
  work: WorkView,
  context: PlanContext,
  isHeld: (mappedKernel: MappedKernel) => boolean = () => false,
): Rendering | undefined {
  const { images } = work.content;
  const newKernels = [...context.cluster.kernels, ...context.extraKernels].filter((kernel) => !images.has(kernel));
  if (newKernels.length === 0 || !isRenderedFrom(revision, work)) return undefined;
  const addedKernels = revision
    .renderForKernels(toKernelSet(newKernels))
    .mappedKernels.filter(
      (mappedKernel) =>
        !isHeld(mappedKernel) && getImageCheckResult(revision, mappedKernel, context).status === 'exists',
    );
  return addedKernels.length === 0
    ? undefined
    : revision.renderForKernels(toKernelSet([...images.keys(), ...addedKernels.map(({ kernel }) => kernel)]));
}

/** Whether the work's manifests equal the rendering of `revision` for the kernels that the work maps. */
export function isRenderedFrom(revision: Revision, { content }: WorkView): boolean {
  return revision.renderForKernels(toKernelSet(content.images.keys())).content.manifestsHash === content.manifestsHash;
}

/** Whether `plan` delivers a Module without a kernel that `cluster` runs and the revision maps. */
export function omitsClusterKernel({ rendering, excludedKernels }: TargetPlan, cluster: ClusterView): boolean {
  return !!rendering && !!excludedKernels && cluster.kernels.some((kernel) => excludedKernels.has(kernel));
}

/** Whether the rendering is a valid Module: a `moduleLoader` needs at least one kernel mapping. */
export function isDeliverable({ revision, mappedKernels }: Rendering): boolean {
  return mappedKernels.length > 0 || !revision.moduleSpec.moduleLoader;
}

function getKubernetesVersionBlocker(
  { moduleSpec }: Revision,
  { kubernetesVersion }: ClusterView,
): Finding | undefined {
  const minorVersion = moduleSpec.dra && /^v?1\.(\d+)/.exec(kubernetesVersion ?? '')?.[1];
  if (!minorVersion || Number(minorVersion) >= 34) return undefined;
  return createBlockedFinding('ClusterTooOld', `DRA needs Kubernetes 1.34, and the cluster runs ${kubernetesVersion}`);
}

function getKernelBlocker({ revision, mappedKernels }: Rendering, { kernels }: ClusterView): Finding | undefined {
  if (!revision.moduleSpec.moduleLoader) return undefined;
  if (kernels.length === 0) {
    return createBlockedFinding(
      'KernelsUnknown',
      `The cluster does not report its kernels: it has no ClusterClaim ${KERNEL_CLAIM}`,
    );
  }
  if (mappedKernels.some(({ kernel }) => kernels.includes(kernel))) return undefined;
  return createBlockedFinding(
    'NoKernelMapping',
    `No mapping covers any kernel of the cluster: ${formatList(kernels)}`,
    formatList(kernels),
  );
}

/**
 * After a rejected apply, the spoke has an earlier Module than the work, so the spoke decides. A work that differs from
 * its own revision was edited externally, and is reverted.
 */
function getUpdateBlocker({ revision }: Rendering, work: WorkView | undefined): Finding | undefined {
  if (!work || work.status.isApplied === false || work.revision === revision.id) return undefined;
  const { module } = work.content;
  const update = findForbiddenUpdate(
    { spokeNamespace: module?.metadata?.namespace, moduleSpec: module?.spec },
    revision,
  );
  return update && createBlockedFinding('InvalidSpec', `${update.message}: delete the module and create it again`);
}

/** An image that is already in the cluster's work is treated as existing. */
function getImageCheckResult(revision: Revision, mappedKernel: MappedKernel, context: PlanContext): ImageCheckResult {
  const isDelivered = [...(context.work?.content.images.values() ?? [])].includes(mappedKernel.image);
  if (!isDelivered) return context.checkImage(revision, mappedKernel);
  // A built image is still requested from KMM, so that imageRebuildTriggerGeneration can rebuild a deleted image.
  if (requiresBuild(revision.moduleSpec, mappedKernel)) context.checkImage(revision, mappedKernel);
  return IMAGE_EXISTS;
}

function planAvailableImages(rendering: Rendering, context: PlanContext): TargetPlan {
  const { revision, mappedKernels } = rendering;
  const excludedKernels = new Map<string, Finding>();
  let pendingMessage: string | undefined;
  for (const mappedKernel of mappedKernels) {
    const result = getImageCheckResult(revision, mappedKernel, context);
    if (result.status === 'checking') pendingMessage = `Checking that the image ${mappedKernel.image} exists`;
    else if (result.status !== 'exists') {
      excludedKernels.set(
        mappedKernel.kernel,
        createBlockedFinding(
          result.status === 'missing' ? 'ImageMissing' : 'ImagePending',
          result.message,
          formatImageSubject(mappedKernel.image, result.permanentError),
        ),
      );
    }
  }
  if (excludedKernels.size === 0) return pendingMessage ? { pendingMessage } : { rendering };

  const clusterKernels = context.cluster.kernels;
  const includedKernels = mappedKernels.map(({ kernel }) => kernel).filter((kernel) => !excludedKernels.has(kernel));
  const excludesAllClusterKernels = !includedKernels.some((kernel) => clusterKernels.includes(kernel));
  // Excluding a kernel that the cluster runs and the work maps would unload its driver. An unavailable one may run any.
  const requiredKernel = [...excludedKernels.keys()].find((kernel) => {
    const isMapped = context.work?.content.images.has(kernel);
    return clusterKernels.includes(kernel)
      ? excludesAllClusterKernels || context.hasUnknownMappings || isMapped
      : isMapped && !context.cluster.available && wasRevisionApplied(context.work!);
  });
  if (requiredKernel !== undefined) return { blocker: excludedKernels.get(requiredKernel), excludedKernels };
  return pendingMessage
    ? { pendingMessage }
    : { rendering: revision.renderForKernels(includedKernels), excludedKernels };
}
