import type { ClusterRolloutStatus } from './cluster-status.js';
import { MAX_NAMED_CLUSTERS, type ClusterFailure } from './report.js';
import type { Rollout } from './state.js';
import type { WaveProgress } from './wave-progress.js';

/** The first excused clusters in wave order, with the cause. */
export function listExcusedClusters(rollout: Rollout, waves: readonly WaveProgress[]): ClusterFailure[] {
  return waves
    .values()
    .flatMap((wave) => wave.getClusters('excused'))
    .take(MAX_NAMED_CLUSTERS)
    .map((cluster) => ({ cluster: cluster.name, message: getExcuseMessage(cluster, rollout) }))
    .toArray();
}

function getExcuseMessage(cluster: ClusterRolloutStatus, { revision, skippedClusters }: Rollout): string {
  const { blocker, baselineHealth, condition } = cluster;
  if (skippedClusters?.has(cluster.name)) return 'An operator skipped it';
  if (cluster.isPinned) return 'It is pinned';
  if (cluster.revision !== revision) return `The revision cannot be delivered: ${blocker?.message}`;
  if (baselineHealth === 'unchanged') return 'The revision does not change its work';
  if (baselineHealth === 'inactive') return 'It was Unreachable, Idle or Removing before the delivery';
  if (baselineHealth === 'unhealthy') return 'It was already unhealthy before the delivery';
  return condition === 'idle'
    ? 'The module matches none of its nodes'
    : 'It was not healthy on a revision that the fleet already runs';
}
