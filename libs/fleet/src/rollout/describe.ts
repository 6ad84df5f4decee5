import { describeAnalysis } from '../gates/report.js';
import { formatCount } from '../text.js';
import { describeApproval } from './approval.js';
import { getClusterMessage } from './cluster-status.js';
import { listExcusedClusters } from './excused-clusters.js';
import type { RolloutProgress } from './progress-index.js';
import { getRemovalsId } from './removals.js';
import {
  MAX_NAMED_CLUSTERS,
  type ClusterFailure,
  type RevisionReport,
  type RolloutPhase,
  type RolloutReport,
  type WaveReport,
} from './report.js';
import { countRollbacks, listPendingRollbacks } from './rollback.js';
import {
  getRollbackRevision,
  hasFailed,
  isRollback,
  type PendingApproval,
  type Rollout,
  type RolloutState,
} from './state.js';
import { countClusters, getCurrentWave, type WaveProgress } from './wave-progress.js';

export type RevisionSummary = Omit<RevisionReport, 'outcome'>;

/** The fields of a report that do not depend on the module or its policy. */
export type RolloutDescription = Omit<RolloutReport, 'policyVersion' | 'availableActions'>;

export type ReportedProgress = Pick<
  RolloutProgress,
  'waves' | 'rollbackWaves' | 'departures' | 'isHeldByDepartures' | 'pendingRestore'
> & {
  revisionCounts: Pick<RolloutProgress['revisionCounts'], 'missingExtraImages' | 'heldCount'>;
};

export const NO_PROGRESS: ReportedProgress = {
  waves: [],
  rollbackWaves: [],
  departures: [],
  isHeldByDepartures: false,
  revisionCounts: { missingExtraImages: new Map(), heldCount: 0 },
};

export function describeRollout(
  state: RolloutState,
  progress: ReportedProgress,
  revisions: readonly RevisionSummary[],
): RolloutDescription {
  const { rollout, stableRevisions, actionLog, removals } = state;
  const { waves, rollbackWaves, revisionCounts } = progress;
  const pendingRollbacks = listPendingRollbacks(rollbackWaves);
  const warnings = [...revisionCounts.missingExtraImages.keys()].sort();
  return {
    phase: getPhase(rollout),
    revision: rollout.revision,
    lastGood: stableRevisions[0] ?? null,
    rollbackRevision: getRollbackRevision(state) ?? null,
    message:
      formatProgress(state, progress) +
      formatHolds(revisionCounts.heldCount) +
      formatPendingRollbacks(rollbackWaves, pendingRollbacks) +
      formatHeldRemovals(state) +
      (warnings.length > 0 ? `. ${warnings[0]}` : ''),
    startedAt: new Date(rollout.startedAt).toISOString(),
    waves: waves.map((wave) => describeWave(rollout, wave)),
    failures: [...rollout.failures],
    pendingRollbacks,
    rollback: isRollback(rollout) ? countRollbacks(rollbackWaves) : null,
    excusedClusters: listExcusedClusters(rollout, waves),
    approval: describeApproval(rollout, waves),
    pinnedClusters: countClusters(waves, 'pinned'),
    skippedClusters: [...(rollout.skippedClusters ?? [])],
    analysis: describeAnalysis(waves),
    warnings,
    heldRemovals: removals.heldClusters.size,
    heldRemovalClusters: removals.heldClusters
      .entries()
      .take(MAX_NAMED_CLUSTERS)
      .map(([cluster, cause]) => ({ cluster, cause }))
      .toArray(),
    removalsId: getRemovalsId(removals),
    revisions: revisions.map((summary) => ({ ...summary, outcome: getOutcome(state, summary.revision) })),
    actions: [...actionLog],
  };
}

export function getPhase({ result, isPaused, pendingApproval }: Rollout): RolloutPhase {
  return result?.phase ?? (isPaused ? 'Paused' : pendingApproval ? 'AwaitingApproval' : 'Progressing');
}

export function formatPendingApproval({ wave, reason }: PendingApproval): string {
  return `Wave ${wave} is awaiting approval: ${reason}`;
}

function formatProgress(
  { rollout, actionLog }: RolloutState,
  { waves, departures: [departure], isHeldByDepartures, pendingRestore }: ReportedProgress,
): string {
  const { result, isPaused } = rollout;
  const pauseMessage =
    isPaused && `Paused by ${actionLog.find(({ action }) => action === 'pause')?.by ?? 'an operator'}`;
  if (result && hasFailed(rollout))
    return pauseMessage ? `${result.message}. ${pauseMessage}, which also holds the next edit` : result.message;
  if (pauseMessage) return pauseMessage;
  const condition = departure
    ? `until ${departure.cluster} returns or its progressDeadline expires. ${departure.message}`
    : pendingRestore &&
      `until the work of ${pendingRestore.cluster} is restored, or ${new Date(pendingRestore.expiresAt).toISOString()}`;
  if (!condition) return formatWaveProgress(rollout, waves);
  const isOpenWaveActive =
    !isHeldByDepartures && waves.some((wave) => rollout.openedWaves.includes(wave.name) && !wave.isFinished);
  return isOpenWaveActive
    ? `${formatWaveProgress(rollout, waves)}. No further wave opens ${condition}`
    : `Held ${condition}`;
}

function formatWaveProgress(rollout: Rollout, waves: readonly WaveProgress[]): string {
  const { result, pendingApproval } = rollout;
  if (pendingApproval) return formatPendingApproval(pendingApproval);
  const blockedExample = formatExample(waves, 'blocked');
  if (result && !blockedExample) return result.message;
  if (result) {
    return `${result.message}, except to ${formatCount(countClusters(waves, 'blocked'), 'blocked cluster')}${blockedExample}`;
  }
  const wave = getCurrentWave(rollout, waves);
  if (!wave?.clusterCount) {
    if (countClusters(waves, 'exempt') > 0 && !blockedExample) return 'Every cluster is pinned or skipped';
    return blockedExample
      ? `The revision is blocked on every cluster${blockedExample}`
      : 'The module selects no cluster';
  }
  const inFlightCount = wave.countClusters('inFlight');
  const cause =
    inFlightCount > 0
      ? formatExample([wave], 'notYetHealthy') || ', until the soak ends'
      : formatExample([wave], 'blocked');
  return `Wave ${wave.name} has ${formatCount(inFlightCount, 'cluster')} in flight and ${wave.countClusters('waiting')} waiting${cause}`;
}

function formatPendingRollbacks(waves: readonly WaveProgress[], [example]: readonly ClusterFailure[]): string {
  if (!example) return '';
  return `. Not restored on ${formatCount(countRollbacks(waves).pending, 'cluster')} (${example.cluster}: ${example.message})`;
}

function formatHolds(heldCount: number): string {
  return heldCount > 0 ? `. Change control holds ${formatCount(heldCount, 'cluster')}` : '';
}

function formatHeldRemovals({ removals: { heldClusters } }: RolloutState): string {
  if (heldClusters.size === 0) return '';
  const scope = heldClusters.values().some((cause) => cause === 'revision')
    ? ", which also covers the revision's later removals"
    : '';
  return `. Removal from ${formatCount(heldClusters.size, 'cluster')} is awaiting approval${scope}`;
}

/** Returns " (CLUSTER: MESSAGE)" for the first cluster in `group`, or an empty string if `group` is empty. */
function formatExample(waves: readonly WaveProgress[], group: 'notYetHealthy' | 'blocked'): string {
  const [cluster] = waves.find((wave) => wave.countClusters(group) > 0)?.getClusters(group) ?? [];
  return cluster
    ? ` (${cluster.name}: ${group === 'blocked' ? cluster.blocker?.message : getClusterMessage(cluster)})`
    : '';
}

function describeWave(rollout: Rollout, wave: WaveProgress): WaveReport {
  return {
    name: wave.name,
    phase: getWavePhase(rollout, wave),
    clusters: wave.clusterCount,
    waiting: wave.countClusters('waiting'),
    inFlight: wave.countClusters('inFlight'),
    passed: wave.countClusters('passed'),
    failed: wave.countClusters('failed'),
    excused: wave.countClusters('excused'),
    ...(isRollback(rollout) && { rollback: countRollbacks([wave]) }),
  };
}

function getWavePhase(rollout: Rollout, wave: WaveProgress): WaveReport['phase'] {
  const { name, clusterCount, isFinished } = wave;
  if (clusterCount === 0) return 'Skipped';
  const { returned, pending } = countRollbacks([wave]);
  if (returned + pending > 0) return pending > 0 ? 'RollingBack' : 'RolledBack';
  if (rollout.result?.phase === 'Complete') return 'Done';
  if (rollout.pendingApproval?.wave === name) return 'AwaitingApproval';
  if (!rollout.openedWaves.includes(name)) return 'Waiting';
  return isFinished && !hasFailed(rollout) ? 'Done' : 'Open';
}

function getOutcome(state: RolloutState, revision: string): RevisionReport['outcome'] {
  if (revision === state.rollout.revision)
    return hasFailed(state.rollout) && state.failedRevisions.includes(revision)
      ? getFailedOutcome(state, revision)
      : 'Current';
  if (state.stableRevisions.includes(revision)) return 'Good';
  return state.failedRevisions.includes(revision) ? getFailedOutcome(state, revision) : 'Superseded';
}

/** An operator's undo is not a failure, unless a cluster of the current rollout has failed as well. */
function getFailedOutcome({ rollout, actionLog }: RolloutState, revision: string): 'Failed' | 'Undone' {
  if (revision === rollout.revision && rollout.failedClusters.length > 0) return 'Failed';
  const lastAttemptAction = actionLog.find(
    (record) => record.revision === revision && (record.action === 'undo' || record.action === 'retry'),
  );
  return lastAttemptAction?.action === 'undo' ? 'Undone' : 'Failed';
}
