import type { GateResult } from '../gates/measurement.js';
import { countMatchingNodes, type Finding } from '../health/health.js';
import { formatHold, holdsWave, type HoldReason } from '../plan/hold.js';
import { UPGRADE_REASONS } from '../health/upgrade-findings.js';
import type { IntOrPercent, RolloutSpec } from '../model/policy.js';
import { formatCount } from '../text.js';
import { resolveAmount } from './amount.js';
import type { ClusterSnapshot } from './cluster-snapshot.js';
import type { Baseline, BaselineHealth } from './codec/baseline.js';
import { updateDeadlineTimer, type DeadlineTimer } from './deadline.js';

/** The health of a delivery. An `unconfirmed` one lacks a report or awaits a version label: it neither passes nor fails. */
type DeliveryCondition = 'healthy' | 'settling' | 'unconfirmed' | 'idle' | 'unhealthy' | 'failed';

/** What a rollout step reads of one cluster, derived from its successive snapshots. */
export interface ClusterRolloutStatus extends Pick<
  ClusterSnapshot,
  'name' | 'labels' | 'change' | 'reportedAt' | 'isPinned' | 'hasNodeEvidence' | 'awaitsAdmission'
> {
  revision: string | undefined;
  /** When the cluster got `revision`; 0 if it has no work. */
  deliveredAt: number;
  replacedRevision: string | undefined;
  fallbackRevisions: readonly string[];
  timer: DeadlineTimer;
  gateResult?: GateResult | undefined;
  isApplied: boolean;
  /** Whether the cluster is known to have applied the revision. Unlike `isApplied`, it persists across a change of the work. */
  wasApplied: boolean;
  /** False if the cluster is Unreachable, or its work is being deleted. */
  isReachable: boolean;
  /** Whether it reports a fault, as opposed to an update in progress or a removal. */
  isFailing: boolean;
  /** Why the cluster has not applied its assigned revision, if the cause is known. */
  deliveryError: string | undefined;
  missingExtraImages: readonly string[] | undefined;
  /** The value of `health` when `revision` was delivered. */
  baselineHealth: BaselineHealth;
  health: BaselineHealth;
  matchingNodeCount: number;
  hasNodeLoss: boolean;
  /** The state of the agent's node-by-node upgrade, unless that is idle or held. */
  nodeUpgrade: 'inProgress' | 'failed' | undefined;
  condition: DeliveryCondition;
  /** Start of the uninterrupted period in which this delivery was observed in `condition`. */
  conditionSince: number;
  message: string;
  /** Whether the cluster's work agent has neither applied nor rejected the delivery, as when either is offline. */
  isUnapplied: boolean;
  needsAdoption: boolean;
  blocker: DeliveryBlocker | undefined;
}

/** Identifies one delivery of a revision to a cluster. */
export type ClusterDelivery = Pick<ClusterRolloutStatus, 'name' | 'revision' | 'deliveredAt'>;

interface DeliveryBlocker {
  message: string;
  /** If true, the wave waits for the cluster. If false, the cluster is excused. */
  blocksWave: boolean;
  /** Whether the blocker is the error of a write, and so is reported only while that write is retried. */
  isWriteError: boolean;
  /** Whether change control withholds the revision. The cluster then takes no `maxConcurrency` slot. */
  isHold?: boolean;
  holdReason?: HoldReason;
}

export function computeClusterStatus(
  reportedSnapshot: ClusterSnapshot,
  spec: RolloutSpec | undefined,
  now: number,
  previousStatus?: ClusterRolloutStatus,
): ClusterRolloutStatus {
  const maxNodeLoss = spec?.maxNodeLoss ?? 0;
  const snapshot = omitDrainedCompanions(omitToleratedNodeLoss(reportedSnapshot, maxNodeLoss));
  const { name, labels, work, findings, components, change } = snapshot;
  const { revision, deliveredAt = 0 } = work ?? {};
  const matchingNodeCount = countMatchingNodes(components);
  const reportedCondition = work ? getCondition(snapshot) : 'unhealthy';
  const mayHideNodeLoss = reportedCondition === 'healthy' || reportedCondition === 'idle';
  const nodeLossMessage = work && mayHideNodeLoss && detectNodeLoss(work.baseline, matchingNodeCount, maxNodeLoss);
  const condition = nodeLossMessage ? 'unhealthy' : reportedCondition;
  const health = classifyHealth(snapshot, matchingNodeCount);
  const isUnreachable = findings[0]?.state === 'Unreachable';
  const isRemoving = findings.some(({ state }) => state === 'Removing');
  const isSameDelivery =
    previousStatus !== undefined && previousStatus.revision === revision && previousStatus.deliveredAt === deliveredAt;
  const isUnchanged = isSameDelivery && previousStatus.condition === condition;
  const wasApplied =
    work !== undefined && (work.isApplied || work.wasApplied || (isSameDelivery && previousStatus.wasApplied));
  return {
    name,
    labels,
    change,
    isPinned: snapshot.isPinned,
    revision,
    deliveredAt,
    replacedRevision: work?.replacedRevision,
    fallbackRevisions: work?.fallbackRevisions ?? [],
    timer: updateDeadlineTimer(previousStatus, { revision, deliveredAt, condition }, spec, now),
    gateResult: isSameDelivery ? previousStatus.gateResult : undefined,
    isApplied: work?.isApplied ?? false,
    wasApplied,
    isReachable: !isUnreachable && !isRemoving,
    isFailing:
      condition === 'unhealthy' &&
      !isRemoving &&
      (isUnreachable || !findings.every(isApplyingUpdate) || !!nodeLossMessage),
    deliveryError:
      isUnreachable || work?.isApplied === false
        ? findings[0]?.message
        : (snapshot.writeError ?? snapshot.hold?.message),
    missingExtraImages: snapshot.missingExtraImages,
    baselineHealth: work?.baseline.health ?? 'new',
    health,
    matchingNodeCount,
    hasNodeLoss: findings.some(({ reason }) => reason === 'NodesLost'),
    nodeUpgrade: getNodeUpgradeState(findings),
    reportedAt: snapshot.reportedAt,
    hasNodeEvidence: snapshot.hasNodeEvidence,
    awaitsAdmission: snapshot.awaitsAdmission,
    condition,
    conditionSince: isUnchanged ? previousStatus.conditionSince : now,
    message: nodeLossMessage || (findings[0]?.message ?? 'Healthy'),
    isUnapplied:
      work !== undefined &&
      !wasApplied &&
      findings.some(({ state, reason }) => state === 'Unreachable' || reason === 'NotApplied'),
    needsAdoption: work?.needsAdoption ?? false,
    blocker: getDeliveryBlocker(snapshot, health),
  };
}

/** The agent reports every NotReady node, but one that predates the delivery or is within `maxNodeLoss` fails no rollout. */
function omitToleratedNodeLoss(snapshot: ClusterSnapshot, maxNodeLoss: IntOrPercent): ClusterSnapshot {
  const { findings, components, baselineNodeCount = 0 } = snapshot;
  const isNotReadyFinding = ({ subject }: Finding): boolean => subject === 'NodeNotReady';
  if (baselineNodeCount === 0 || !findings.some(isNotReadyFinding)) return snapshot;
  const matchingNodeCount = countMatchingNodes(components);
  const isTolerated =
    matchingNodeCount > 0 && baselineNodeCount - matchingNodeCount <= resolveAmount(maxNodeLoss, baselineNodeCount);
  return isTolerated ? { ...snapshot, findings: findings.filter((finding) => !isNotReadyFinding(finding)) } : snapshot;
}

/** A drain can evict a companion's pod, which may stay Pending until the uncordon, so it is no evidence about the revision. */
function omitDrainedCompanions(snapshot: ClusterSnapshot): ClusterSnapshot {
  const { findings } = snapshot;
  if (getNodeUpgradeState(findings) !== 'inProgress') return snapshot;
  return { ...snapshot, findings: findings.filter(({ reason }) => reason !== 'CompanionUnready') };
}

function getDeliveryBlocker(snapshot: ClusterSnapshot, health: BaselineHealth): DeliveryBlocker | undefined {
  const { blocker, hold = snapshot.admissionHold } = snapshot;
  if (hold)
    return {
      message: formatHold(hold),
      blocksWave: holdsWave(hold),
      isWriteError: false,
      isHold: true,
      holdReason: hold.reason,
    };
  if (!blocker) return undefined;
  const isWriteError = blocker.reason === 'WriteRefused' || blocker.reason === 'WorkConflict';
  return { message: blocker.message, blocksWave: blocksWave(blocker.reason, health), isWriteError };
}

/** Why `cluster` has not passed: its first finding or, if it is healthy, the worst result of its metric gates. */
export function getClusterMessage({ condition, gateResult, message }: ClusterRolloutStatus): string {
  return condition === 'healthy' && gateResult ? gateResult.worstMeasurement.message : message;
}

/** The baseline to record on the cluster's work when a revision is delivered. */
export function createBaseline({ change, health, hasNodeLoss, matchingNodeCount }: ClusterRolloutStatus): Baseline {
  // A cluster that lost nodes to one revision must still be able to fail the next.
  return { health: change === 'none' ? 'unchanged' : hasNodeLoss ? 'healthy' : health, matchingNodeCount };
}

function getCondition({ findings, isAwaitingVersion, hold }: ClusterSnapshot): DeliveryCondition {
  const state = findings[0]?.state;
  if (state === undefined) return isAwaitingVersion ? 'unconfirmed' : 'healthy';
  if (state === 'Idle') return 'idle';
  // A write that may repair the work waits for a window, so the deadline stops.
  if (hold && holdsWave(hold)) return 'unconfirmed';
  if (state === 'Failed') return 'failed';
  if (findings.every(({ reason }) => reason === 'Settling')) return 'settling';
  return findings.every(({ reason }) => reason === 'Settling' || isNeutralReason(reason)) ? 'unconfirmed' : 'unhealthy';
}

/** A finding within its grace period counts as unhealthy, unless it only shows that an update is being applied. */
function classifyHealth({ work, findings }: ClusterSnapshot, matchingNodeCount: number): BaselineHealth {
  const state = findings[0]?.state;
  if (state === 'Unreachable' || state === 'Removing' || state === 'Idle') return 'inactive';
  if (!work) return 'new';
  if (!findings.every((finding) => isApplyingUpdate(finding) || isNeutralReason(finding.reason))) return 'unhealthy';
  // With no matching node reported, the cluster may become Idle, which must not fail the next revision.
  return matchingNodeCount > 0 ? 'healthy' : 'new';
}

/** A missing report is no evidence about the driver, and the agent applies its own timeouts to a node's upgrade. */
function isNeutralReason(reason: Finding['reason']): boolean {
  return reason === 'ReportMissing' || UPGRADE_REASONS.has(reason);
}

function getNodeUpgradeState(findings: readonly Finding[]): ClusterRolloutStatus['nodeUpgrade'] {
  if (findings.some(({ reason }) => reason === 'NodeUpgradeFailed')) return 'failed';
  return findings.some(({ reason }) => reason === 'NodesUpgrading') ? 'inProgress' : undefined;
}

function isApplyingUpdate({ state, reason }: Finding): boolean {
  return (
    state === 'Progressing' && (reason === 'Settling' || reason === 'NotApplied' || reason === 'RevisionNotLoaded')
  );
}

/** A crashed node drops out of KMM's matching count, so its cluster still reports Healthy or Idle. */
function detectNodeLoss(baseline: Baseline, matchingNodeCount: number, maxNodeLoss: IntOrPercent): string | undefined {
  const lostNodeCount = baseline.matchingNodeCount - matchingNodeCount;
  if (lostNodeCount <= resolveAmount(maxNodeLoss, baseline.matchingNodeCount)) return undefined;
  return `${lostNodeCount} of ${formatCount(baseline.matchingNodeCount, 'node')} stopped matching after the delivery`;
}

/**
 * These blockers clear on many clusters at once. If the rollout had completed by then, all of those clusters would get
 * the revision without analysis.
 */
function blocksWave(reason: Finding['reason'], health: BaselineHealth): boolean {
  if (reason === 'ChangeHeld') return true;
  if (reason === 'ImagePending') return health === 'healthy' || health === 'new';
  return (reason === 'ImageMissing' || reason === 'WriteRefused') && health === 'healthy';
}
