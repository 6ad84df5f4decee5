import { formatCount } from '../text.js';
import { getClusterMessage, type ClusterRolloutStatus } from './cluster-status.js';
import type { RolloutLimits } from './limits.js';
import type { RolloutProgress } from './progress-index.js';
import type { ClusterFailure } from './report.js';
import { abortRollout, updateRollout, type RolloutState } from './state.js';
import { countClusters, listClusters } from './wave-progress.js';

const MAX_FAILURE_MESSAGES = 10;
/** One failing cluster is enough to hold the later waves, so a sample suffices, and it limits the state writes. */
const MAX_FAILING_CLUSTERS = 20;

const toFailure = (cluster: ClusterRolloutStatus): ClusterFailure => ({
  cluster: cluster.name,
  message: getClusterMessage(cluster),
});

/** Adds the newly failed clusters to the state, and aborts the rollout if the total exceeds `maxFailures`. */
export function recordFailures(
  state: RolloutState,
  { waves, departures }: RolloutProgress,
  limits: RolloutLimits,
): RolloutState {
  const { failedClusters, failures } = state.rollout;
  const newFailures = [
    ...listClusters(waves, 'newlyFailed').map(toFailure),
    ...departures.filter(({ isOverdue }) => isOverdue).map(({ cluster, message }) => ({ cluster, message })),
  ];
  const updatedState =
    newFailures.length === 0
      ? state
      : updateRollout(state, {
          failedClusters: [...new Set([...failedClusters, ...newFailures.map(({ cluster }) => cluster)])],
          failures: [...failures, ...newFailures].slice(0, MAX_FAILURE_MESSAGES),
        });
  return enforceMaxFailures(updatedState, limits);
}

/** Aborts the rollout if its recorded failures exceed `maxFailures`. */
export function enforceMaxFailures(state: RolloutState, { maxFailures, onFailure }: RolloutLimits): RolloutState {
  const failureCount = state.rollout.failedClusters.length;
  if (failureCount <= maxFailures) return state;
  const [firstFailure] = state.rollout.failures;
  // Only the first failures have a message, and those clusters can be skipped.
  const example = firstFailure ? `${firstFailure.cluster}: ${firstFailure.message}` : state.rollout.failedClusters[0];
  const cause = `${formatCount(failureCount, 'cluster')} failed, and maxFailures allows ${maxFailures} (${example})`;
  return abortRollout(state, onFailure, cause);
}

/** Stores the clusters that are failing before their deadline, so that they still count if they are deselected. */
export function trackFailingClusters(state: RolloutState, { waves, clusters }: RolloutProgress): RolloutState {
  const { failingClusters: previousFailures = [], failedClusters, revision, result } = state.rollout;
  if (result) return state;
  const isUnresolved = ({ cluster: name }: ClusterFailure): boolean => {
    const cluster = clusters.get(name);
    if (cluster?.revision !== revision) return !failedClusters.includes(name);
    return waves.some((wave) => wave.getClusters('notYetHealthy').has(cluster));
  };
  const retainedFailures = previousFailures.filter(isUnresolved);
  // Failing clusters only hold later deliveries, so none is added if no cluster is waiting.
  const addedFailures = (countClusters(waves, 'waiting') > 0 ? waves : [])
    .values()
    .flatMap((wave) => wave.getClusters('failing'))
    .filter(({ name }) => !retainedFailures.some(({ cluster }) => cluster === name))
    .take(Math.max(0, MAX_FAILING_CLUSTERS - retainedFailures.length))
    .map(toFailure)
    .toArray();
  if (retainedFailures.length === previousFailures.length && addedFailures.length === 0) return state;
  return updateRollout(state, { failingClusters: [...retainedFailures, ...addedFailures] });
}

/** Sets `hasExtendedDeadline` once a deadline differs from the one that a restart would compute from `deliveredAt`. */
export function trackExtendedDeadlines(state: RolloutState, { waves }: RolloutProgress): RolloutState {
  const { result, hasExtendedDeadline } = state.rollout;
  const extendedCount = countClusters(waves, 'deadlineStopped') + countClusters(waves, 'regressed');
  return result || hasExtendedDeadline || extendedCount === 0
    ? state
    : updateRollout(state, { hasExtendedDeadline: true });
}
