import type { ClusterRolloutStatus } from './cluster-status.js';
import { canFailWithBaseline } from './codec/baseline.js';
import { getDeadline } from './deadline.js';
import type { RolloutLimits } from './limits.js';
import { isRollback, type RolloutState } from './state.js';

export type ClusterPhase = 'waiting' | 'inFlight' | 'passed' | 'failed' | 'excused';

/** The inputs of the analysis that all clusters of a rollout share. */
export interface AnalysisCriteria extends Pick<RolloutLimits, 'soakMs' | 'progressDeadlineMs' | 'gates'> {
  revision: string;
  startedAt: number;
  /** `startedAt`, corrected for steps of the wall clock. */
  attemptStartedAt: number;
  startedAtBeforeRetry?: number | undefined;
  isComplete: boolean;
  isRollback: boolean;
  isPaused: boolean;
  hasExtendedDeadline: boolean;
  undoRevision?: string | undefined;
  /** Whether `revision` is stable, or was the last to complete. */
  isStable: boolean;
  skippedClusters?: ReadonlySet<string> | undefined;
}

export interface AnalysisTime {
  now: number;
  /** The informers have received every event before this time. */
  lastSyncTime: number;
}

export interface AnalysisResult {
  phase: ClusterPhase;
  /** When `phase` can change without an event. */
  expiresAt?: number;
  /** For an unhealthy cluster in flight: whether it has passed before. */
  group?: 'regressed' | 'failing' | undefined;
}

/** How often an elapsed soak is compared with `lastSyncTime`. */
const SYNC_POLL_INTERVAL_MS = 1000;

const UNGATED_TIMES = { passingSince: -Infinity, measuredAt: Infinity };
const UNMEASURED_TIMES = { passingSince: Infinity, measuredAt: -Infinity };

export function getAnalysisCriteria(
  { rollout, stableRevisions, lastCompletedRevision }: RolloutState,
  { soakMs, progressDeadlineMs, gates }: RolloutLimits,
  attemptStartedAt: number,
): AnalysisCriteria {
  const { revision, startedAt, result } = rollout;
  return {
    ...{ revision, startedAt, attemptStartedAt, soakMs, progressDeadlineMs, gates },
    startedAtBeforeRetry: rollout.startedAtBeforeRetry,
    skippedClusters: rollout.skippedClusters,
    isComplete: result?.phase === 'Complete',
    isRollback: isRollback(rollout),
    isPaused: rollout.isPaused === true,
    hasExtendedDeadline: rollout.hasExtendedDeadline === true,
    undoRevision: rollout.undoRevision,
    isStable: stableRevisions.includes(revision) || lastCompletedRevision === revision,
  };
}

/** Whether `cluster` is skipped or pinned, and so holds no wave. A pinned cluster's first delivery is analyzed as usual. */
export function isExempt(cluster: ClusterRolloutStatus, { revision, skippedClusters }: AnalysisCriteria): boolean {
  if (skippedClusters?.has(cluster.name)) return true;
  if (!cluster.isPinned) return false;
  if (cluster.revision === revision) return cluster.baselineHealth !== 'new';
  return cluster.blocker?.isHold === true && !cluster.blocker.blocksWave;
}

/**
 * Whether `cluster` has the revision. One whose nodes wait for an admission is treated as lacking it, so it holds no
 * `maxConcurrency` slot, unless a node is still upgrading or the cluster is failing.
 */
export function isDelivered(cluster: ClusterRolloutStatus, criteria: AnalysisCriteria): boolean {
  if (cluster.revision !== criteria.revision) return false;
  if (!cluster.awaitsAdmission || cluster.nodeUpgrade) return true;
  return (cluster.isFailing || cluster.condition === 'failed') && canFailRollout(cluster, criteria);
}

/** `isKnownToBeFailing`: the cluster is in the rollout's `failingClusters`. */
export function evaluateCluster(
  cluster: ClusterRolloutStatus,
  criteria: AnalysisCriteria,
  time: AnalysisTime,
  isKnownToBeFailing: boolean,
): AnalysisResult {
  if (criteria.skippedClusters?.has(cluster.name)) return { phase: 'excused' };
  const result = evaluateDelivery(cluster, criteria, time, isKnownToBeFailing);
  return result.phase !== 'passed' && isExempt(cluster, criteria)
    ? { phase: 'excused', expiresAt: result.expiresAt }
    : result;
}

function evaluateDelivery(
  cluster: ClusterRolloutStatus,
  criteria: AnalysisCriteria,
  { now, lastSyncTime }: AnalysisTime,
  isKnownToBeFailing: boolean,
): AnalysisResult {
  const { blocker, baselineHealth, conditionSince, timer } = cluster;
  const isHealthy = cluster.condition === 'healthy';
  if (!isDelivered(cluster, criteria)) return { phase: blocker?.blocksWave === false ? 'excused' : 'waiting' };
  if (baselineHealth === 'unchanged') return { phase: 'excused' };
  if (criteria.isComplete) return { phase: baselineHealth === 'healthy' || isHealthy ? 'passed' : 'excused' };
  // A failed node upgrade fails the cluster regardless of `baselineHealth`.
  if (cluster.nodeUpgrade === 'failed') return { phase: 'failed' };

  const { passingSince, measuredAt } =
    criteria.gates.length > 0 ? (cluster.gateResult ?? UNMEASURED_TIMES) : UNGATED_TIMES;
  const soakEndsAt = isHealthy ? Math.max(conditionSince, passingSince) + criteria.soakMs : Infinity;
  // An absence of events may be a stalled watch or a stopped agent. A zero soak depends only on the status that was already received.
  const confirmedUntil = Math.min(lastSyncTime, cluster.reportedAt ?? Infinity);
  if (soakEndsAt <= Math.min(criteria.soakMs === 0 ? now : confirmedUntil, measuredAt)) return { phase: 'passed' };
  const soakCheckAt = soakEndsAt > now ? soakEndsAt : now + SYNC_POLL_INTERVAL_MS;
  if (canFailRollout(cluster, criteria)) {
    return isHealthy && !violatesGate(cluster)
      ? { phase: 'inFlight', expiresAt: soakCheckAt }
      : evaluateDeadline(cluster, criteria, now, isKnownToBeFailing);
  }
  if (cluster.nodeUpgrade === 'inProgress') return { phase: 'inFlight' };
  // An unhealthy cluster may have working nodes that reload the driver, so it is in flight for at most one soak.
  const inFlightUntil = baselineHealth === 'unhealthy' ? timer.startedAt + criteria.soakMs : 0;
  return now < inFlightUntil
    ? { phase: 'inFlight', expiresAt: Math.min(inFlightUntil, soakCheckAt) }
    : { phase: 'excused', expiresAt: soakCheckAt };
}

function violatesGate({ condition, gateResult }: ClusterRolloutStatus): boolean {
  return condition === 'healthy' && gateResult?.worstMeasurement.outcome === 'Failed';
}

/** In a rollout of a stable revision, a cluster that already had it has an outdated baseline, and cannot fail it. */
function canFailRollout(cluster: ClusterRolloutStatus, criteria: AnalysisCriteria): boolean {
  const { isStable, startedAt, startedAtBeforeRetry = startedAt } = criteria;
  const { baselineHealth, deliveredAt } = cluster;
  return canFailWithBaseline(baselineHealth) && !(isStable && deliveredAt < startedAtBeforeRetry);
}

/** Evaluates a `cluster` that can fail the rollout and is not healthy or violates a metric gate. */
function evaluateDeadline(
  cluster: ClusterRolloutStatus,
  criteria: AnalysisCriteria,
  now: number,
  isKnownToBeFailing: boolean,
): AnalysisResult {
  const { condition, baselineHealth, conditionSince, timer } = cluster;
  const { expiresAt, mayHavePassed } = getDeadline(timer, criteria, isKnownToBeFailing);
  if (condition === 'settling' || condition === 'unconfirmed') return { phase: 'inFlight' };
  if (condition === 'failed' && !mayHavePassed) return { phase: 'failed' };
  if (condition === 'idle' && baselineHealth === 'new') {
    const excusedAt = conditionSince + criteria.soakMs;
    return now < excusedAt ? { phase: 'inFlight', expiresAt: excusedAt } : { phase: 'excused' };
  }
  if (now >= expiresAt) return { phase: 'failed' };
  return {
    phase: 'inFlight',
    expiresAt,
    group: mayHavePassed ? 'regressed' : cluster.isFailing || violatesGate(cluster) ? 'failing' : undefined,
  };
}
