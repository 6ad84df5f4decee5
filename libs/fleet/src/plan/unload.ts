import { countMatchingNodes } from '../health/health.js';
import type { ClusterView } from '../model/cluster.js';
import { hasLabels } from '../model/label-selector.js';
import type { ModuleSpec, Toleration } from '../model/module.js';
import type { Rendering } from './revision.js';
import type { WorkView } from './work-view.js';

/**
 * Why replacing `work` with `rendering` can leave a node without its driver: it changes the namespace, unmaps a kernel of
 * `cluster`, or deselects nodes. Undefined if it cannot.
 */
export function findUnloadCause(
  rendering: Rendering,
  work: WorkView,
  cluster: ClusterView,
): 'namespace' | 'kernel' | 'nodeSelection' | undefined {
  const { module, images } = rendering.content;
  if (module?.metadata.namespace !== work.content.module?.metadata?.namespace) return 'namespace';
  if (cluster.kernels.some((kernel) => work.content.images.has(kernel) && !images.has(kernel))) return 'kernel';
  return canDeselectNodes(rendering, work) ? 'nodeSelection' : undefined;
}

/**
 * The hub does not know the nodes' labels and taints, so this is true unless `revision` matches every node that the
 * work's Module can match. A work that differs from its own revision was edited externally, and is reverted.
 */
function canDeselectNodes({ revision }: Rendering, work: WorkView): boolean {
  const currentSpec = work.content.module?.spec;
  if (!currentSpec || work.revision === revision.id || includesNodesOf(revision.moduleSpec, currentSpec)) return false;
  const { isApplied, counts } = work.status;
  return !(isApplied && counts && countMatchingNodes(counts) === 0);
}

function includesNodesOf(proposedSpec: ModuleSpec, currentSpec: Partial<ModuleSpec>): boolean {
  // PreferNoSchedule excludes no node.
  const isRetained = (toleration: Toleration): boolean =>
    toleration.effect === 'PreferNoSchedule' ||
    (proposedSpec.tolerations ?? []).some((candidate) => includesTaintsOf(candidate, toleration));
  return (
    hasLabels(currentSpec.selector ?? {}, proposedSpec.selector) && (currentSpec.tolerations ?? []).every(isRetained)
  );
}

function includesTaintsOf({ key, operator, value, effect }: Toleration, otherToleration: Toleration): boolean {
  const includesValues =
    operator === 'Exists' || (otherToleration.operator !== 'Exists' && (value || '') === (otherToleration.value || ''));
  return includesValues && (!key || key === otherToleration.key) && (!effect || effect === otherToleration.effect);
}
