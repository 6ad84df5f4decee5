import type { ClusterRolloutStatus } from './cluster-status.js';
import type { Delivery } from './codec/delivery.js';
import { MAX_NAMED_CLUSTERS, type ClusterFailure, type RollbackCounts } from './report.js';
import { getRollbackRevision, updateRollout, type RolloutState } from './state.js';
import { countClusters, type WaveProgress } from './wave-progress.js';

const MAX_FALLBACK_REVISIONS = 3;

/** The record for a write at `now` that replaces the revision of `cluster` with `revision`. */
export function createDelivery(
  state: RolloutState | undefined,
  cluster: ClusterRolloutStatus | undefined,
  revision: string,
  now: number,
): Delivery {
  const { revision: replacedRevision, fallbackRevisions = [], condition, nodeUpgrade, awaitsAdmission } = cluster ?? {};
  // A revision that is superseded while it fails on the cluster is never recorded as failed.
  const isFailing = condition === 'unhealthy' || condition === 'failed';
  // A rollback to a revision that some nodes lack would continue their upgrade.
  const needsProof = isFailing || nodeUpgrade !== undefined || awaitsAdmission;
  const isRestorable = replacedRevision && (!needsProof || (state && isProvenRevision(state, replacedRevision)));
  const candidates = new Set(isRestorable ? [replacedRevision, ...fallbackRevisions] : fallbackRevisions);
  const isFallback = (candidate: string): boolean =>
    candidate !== revision && !state?.failedRevisions.includes(candidate);
  return {
    deliveredAt: now,
    replacedRevision,
    fallbackRevisions: [...candidates].filter(isFallback).slice(0, MAX_FALLBACK_REVISIONS),
    wasApplied: false,
  };
}

/** The cluster's own last revision that has not failed, or else the latest stable one. */
export function getClusterRollbackRevision(
  state: RolloutState,
  { fallbackRevisions }: Pick<Delivery, 'fallbackRevisions'>,
): string | undefined {
  const rollbackRevision = getRollbackRevision(state);
  if (!rollbackRevision) return undefined;
  const isUsable = (revision: string): boolean =>
    revision !== state.rollout.revision && !state.failedRevisions.includes(revision);
  return [...fallbackRevisions, ...state.stableRevisions].find(isUsable) ?? rollbackRevision;
}

/** Ends a rollback once every reachable cluster has applied its earlier revision. */
export function advanceRollback(state: RolloutState, waves: readonly WaveProgress[]): RolloutState {
  const { result } = state.rollout;
  if (result?.phase !== 'RollingBack' || countClusters(waves, 'blocksRollback') > 0) return state;
  const message = result.message.replace('Rolling back', 'Rolled back');
  return updateRollout(state, { result: { phase: 'RolledBack', message } });
}

export function countRollbacks(waves: readonly WaveProgress[]): RollbackCounts {
  const pendingCount = countClusters(waves, 'blocksRollback') + countClusters(waves, 'rollbackUnreachable');
  return { returned: countClusters(waves, 'returned'), pending: pendingCount };
}

/** The first clusters that a rollback has not restored, with the cause. Reachable clusters come first. */
export function listPendingRollbacks(waves: readonly WaveProgress[]): ClusterFailure[] {
  const clusters = (['blocksRollback', 'rollbackUnreachable'] as const)
    .values()
    .flatMap((group) => waves.values().flatMap((wave) => wave.getClusters(group)));
  return clusters
    .take(MAX_NAMED_CLUSTERS)
    .map(({ name, deliveryError }) => ({ cluster: name, message: deliveryError ?? 'It has not applied the rollback' }))
    .toArray();
}

function isProvenRevision(
  { stableRevisions, lastCompletedRevision, rollout }: RolloutState,
  revision: string,
): boolean {
  return [...stableRevisions, lastCompletedRevision, rollout.previousRevision].includes(revision);
}
