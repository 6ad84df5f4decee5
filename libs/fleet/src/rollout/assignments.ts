import type { WorkSnapshot } from './cluster-snapshot.js';
import type { ClusterRolloutStatus } from './cluster-status.js';
import type { RolloutLimits } from './limits.js';
import type { RolloutProgress } from './progress-index.js';
import { getClusterRollbackRevision } from './rollback.js';
import {
  getJoinRevision,
  isCompleteWithoutEvidence,
  isRollback,
  type RevisionIds,
  type Rollout,
  type RolloutState,
} from './state.js';
import {
  countClusters,
  countsTowardConcurrency,
  getCurrentWave,
  isWaveReleased,
  listClusters,
  type WaveProgress,
} from './wave-progress.js';

/** The revision that each cluster may receive now, by cluster name. A cluster with no entry keeps its revision. */
export type RevisionAssignments = ReadonlyMap<string, string>;

export const NO_ASSIGNMENTS: RevisionAssignments = new Map();

/**
 * The revision for a cluster once the rollout is Complete or is a rollback, which needs no step. Undefined otherwise, and
 * if the cluster keeps its revision. `work` is undefined if the cluster has none.
 */
export function getFinalRevision(
  state: RolloutState,
  latestRevision: RevisionIds,
  cluster: string,
  work: Pick<WorkSnapshot, 'revision' | 'fallbackRevisions'> | undefined,
): string | undefined {
  const { revision, moduleId, result, addedClusters, deselectedClusters, undoRevision } = state.rollout;
  const needsWave =
    isCompleteWithoutEvidence(state) || (!!work && result?.phase === 'Complete' && !!deselectedClusters?.has(cluster));
  if (needsWave && work?.revision !== revision) return undefined;
  if (result?.phase === 'Complete') return revision === latestRevision.id ? revision : undefined;
  if (!isRollback(state.rollout) || moduleId !== latestRevision.moduleId) return undefined;
  if (!work) return addedClusters?.has(cluster) ? undefined : getJoinRevision(state);
  return undoRevision ?? (work.revision === revision ? getClusterRollbackRevision(state, work) : undefined);
}

/** The assignments of a rollout that is in progress or halted. */
export function assignRevisions(
  state: RolloutState,
  progress: RolloutProgress,
  previousAssignments: RevisionAssignments,
  { maxConcurrency }: RolloutLimits,
): RevisionAssignments {
  const { rollout } = state;
  if (rollout.result) return rollout.result.phase === 'Halted' ? assignAfterHalt(state, progress) : NO_ASSIGNMENTS;
  if (rollout.isPaused || progress.isHeldByDepartures) return assignClosedWaves(state, progress.waves);
  const assignments = assignClosedWaves(
    state,
    progress.waves.filter(({ name }) => !rollout.openedWaves.includes(name)),
  );
  const pendingClusters = listPendingClusters(rollout, progress, previousAssignments);
  const nextClusters = selectNextClusters(rollout, progress.waves, pendingClusters, maxConcurrency);
  for (const { name } of [...pendingClusters, ...nextClusters]) assignments.set(name, rollout.revision);
  return assignments;
}

/** Assigns an earlier revision to joining and unreachable clusters, so that they never load the failed revision. */
function assignAfterHalt(state: RolloutState, { waves, deselectedClusters }: RolloutProgress): RevisionAssignments {
  const assignments = assignJoiningClusters(state, waves);
  const unappliedDeselectedClusters = deselectedClusters
    .values()
    .filter(({ revision, isUnapplied }) => revision === state.rollout.revision && isUnapplied);
  for (const cluster of [...listClusters(waves, 'unapplied'), ...unappliedDeselectedClusters]) {
    const revision = getClusterRollbackRevision(state, cluster);
    if (revision) assignments.set(cluster.name, revision);
  }
  return assignments;
}

/** In a closed, paused or held wave, a joining cluster gets the stable revision, and an identical work is adopted. */
function assignClosedWaves(state: RolloutState, closedWaves: readonly WaveProgress[]): Map<string, string> {
  const { revision } = state.rollout;
  const assignments = assignJoiningClusters(state, closedWaves);
  for (const { name } of listClusters(closedWaves, 'adoptable')) assignments.set(name, revision);
  return assignments;
}

function assignJoiningClusters(state: RolloutState, waves: readonly WaveProgress[]): Map<string, string> {
  const revision = getJoinRevision(state);
  if (!revision) return new Map();
  const clusters = listClusters(waves, 'withoutWork').filter(({ name }) => !state.rollout.addedClusters?.has(name));
  return new Map(clusters.map(({ name }) => [name, revision]));
}

/**
 * The clusters whose assigned revision is not written yet. One loses its assignment if it has been excused or held since, if its
 * wave has closed again, or if an earlier wave has regressed.
 */
function listPendingClusters(
  rollout: Rollout,
  { clusters, waves }: RolloutProgress,
  previousAssignments: RevisionAssignments,
): Set<ClusterRolloutStatus> {
  const { revision } = rollout;
  const regressedIndex = waves.findIndex((wave) => wave.countClusters('regressed') > 0);
  const heldWaves = waves.filter(
    (wave, index) => !isWaveReleased(rollout, wave) || (regressedIndex >= 0 && index > regressedIndex),
  );
  const pendingClusters = new Set<ClusterRolloutStatus>();
  previousAssignments.forEach((assignedRevision, name) => {
    const cluster = clusters.get(name);
    if (!cluster || assignedRevision !== revision || cluster.blocker?.isHold) return;
    if (cluster.revision === revision && !cluster.awaitsAdmission) return;
    if (heldWaves.some((wave) => wave.getClusters('changesWork').has(cluster))) return;
    if (cluster.blocker?.blocksWave !== false || cluster.blocker.isWriteError) pendingClusters.add(cluster);
  });
  return pendingClusters;
}

/** Selects waiting clusters of the current wave, in order, up to `maxConcurrency`. */
function selectNextClusters(
  rollout: Rollout,
  waves: readonly WaveProgress[],
  pendingClusters: ReadonlySet<ClusterRolloutStatus>,
  maxConcurrency: number,
): Set<ClusterRolloutStatus> {
  const wave = getCurrentWave(rollout, waves);
  if (!wave || !isWaveReleased(rollout, wave)) return new Set();
  const selectedClusters = new Set([...wave.getClusters('concurrencyExempt')].filter(({ blocker }) => !blocker));
  const pendingCount = [...pendingClusters].filter(countsTowardConcurrency).length;
  let freeSlotCount = maxConcurrency - countClusters(waves, 'inFlight') - pendingCount;
  for (const cluster of wave.getClusters('assignable')) {
    if (freeSlotCount <= 0) break;
    if (pendingClusters.has(cluster) || selectedClusters.has(cluster)) continue;
    selectedClusters.add(cluster);
    freeSlotCount--;
  }
  return selectedClusters;
}
