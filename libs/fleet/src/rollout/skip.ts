import type { Hold } from '../plan/hold.js';
import type { ClusterFailure } from './report.js';
import { updateRollout, type RolloutState } from './state.js';

/** Bounds the size of the stored state. A pin excludes any number of clusters. */
const MAX_SKIPPED_CLUSTERS = 1000;

export const SKIP_HOLD: Hold = {
  reason: 'Skip',
  message: 'Skipped by an operator, until the next revision',
  until: null,
};

/**
 * Takes `cluster` and its failure out of the rollout. A rollout that the failure halted continues, and `stepRollout` halts
 * it again if the remaining failures exceed `maxFailures`. Returns the next state, or the rejection message.
 */
export function skipCluster(state: RolloutState, cluster: string): RolloutState | string {
  const { revision, skippedClusters = new Set(), failedClusters, failures, failingClusters, result } = state.rollout;
  if (skippedClusters.has(cluster)) return `Cluster ${cluster} is already skipped.`;
  if (skippedClusters.size >= MAX_SKIPPED_CLUSTERS)
    return `The rollout already skips ${MAX_SKIPPED_CLUSTERS} clusters, which is the limit: pin them instead.`;

  const isOtherCluster = (failure: ClusterFailure): boolean => failure.cluster !== cluster;
  const updatedState = updateRollout(state, {
    skippedClusters: new Set([...skippedClusters, cluster]),
    failedClusters: failedClusters.filter((name) => name !== cluster),
    failures: failures.filter(isOtherCluster),
    failingClusters: failingClusters?.filter(isOtherCluster),
  });
  if (result?.phase !== 'Halted' || !failedClusters.includes(cluster)) return updatedState;
  const failedRevisions = state.failedRevisions.filter((failedRevision) => failedRevision !== revision);
  return updateRollout({ ...updatedState, failedRevisions }, { result: undefined });
}
