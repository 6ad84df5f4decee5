/** Builds the upgrade instruction that the hub sends to the agent of one target. */
import { parseDuration } from '../duration.js';
import type { RolloutSpec } from '../model/policy.js';
import type { NodeCause } from '../nodes/report.js';
import type { Hold } from '../plan/hold.js';
import type { WorkView } from '../plan/work-view.js';
import { decodeDelivery } from '../rollout/codec/delivery.js';
import { DEFAULT_PROGRESS_DEADLINE } from '../rollout/limits.js';
import { getPromotedRevision } from '../rollout/promotion.js';
import { hasFailed, type RolloutState } from '../rollout/state.js';
import { isAdmitted, type AdmissionControl } from './admission.js';
import type { UpgradeInstruction } from './instructions.js';

const DEFAULT_DRAIN_TIMEOUT = '30m';

const PAUSED_CAUSE: NodeCause = { reason: 'Paused', message: 'The rollout is paused' };
const HALTED_CAUSE: NodeCause = { reason: 'Halted', message: 'The rollout of this version has failed or was stopped' };
const SKIPPED_CAUSE: NodeCause = { reason: 'Skipped', message: 'The rollout skips the cluster' };
const NOT_ADMITTED_CAUSE: NodeCause = { reason: 'AwaitingRollout', message: 'The rollout has not reached the cluster' };
export const DESELECTED_CAUSE: NodeCause = { reason: 'Halted', message: 'The module no longer selects the cluster' };
export const INVALID_MODULE_CAUSE: NodeCause = {
  reason: 'Halted',
  message: 'The module is invalid, or its policy is invalid or missing',
};

/** The rollout's constraints on the node upgrades of one cluster. */
export interface RolloutControl extends AdmissionControl, Pick<UpgradeInstruction, 'attempt' | 'hold'> {
  /** Whether the work restores an earlier revision. No window or pause then holds the nodes that have the failed one. */
  isRollback: boolean;
}

/** The constraints on one cluster's node upgrades, other than the rollout's. */
export interface NodeChangeControl {
  /** The target's window or pin. */
  hold: Hold | undefined;
  closesAt: number;
  awaitsAdmission: boolean;
  exemptVersion: string | undefined;
}

const UNKNOWN_STATE_CONTROL: Readonly<RolloutControl> = {
  ...{ attempt: 0, isRollback: false, isAssigned: false, isInProgress: false, isSuperseded: false },
  hold: { reason: 'Halted', message: "The hub has not read the rollout's state" },
};

/** `assignedRevision` is the revision that the rollout's last step assigned to the cluster, if any. */
export function getRolloutControl(
  state: RolloutState | undefined,
  work: WorkView,
  assignedRevision?: string,
): RolloutControl {
  if (!state) return UNKNOWN_STATE_CONTROL;
  const { rollout, failedRevisions, stableRevisions, lastCompletedRevision } = state;
  const isCurrent = work.revision === rollout.revision;
  const isHalted = isCurrent ? hasFailed(rollout) : failedRevisions.includes(work.revision ?? '');
  const isSkipped = isCurrent && rollout.skippedClusters?.has(work.cluster);
  const { replacedRevision, deliveredAt } = decodeDelivery(work);
  // After a revert of the module, an ordinary update has also replaced the rollout's revision, but before it started.
  const isRollback = hasFailed(rollout) && replacedRevision === rollout.revision && deliveredAt >= rollout.startedAt;
  const hasCompleted = [...stableRevisions, lastCompletedRevision].includes(work.revision);
  return {
    isAssigned: isCurrent && (getPromotedRevision(state, work.cluster) ?? assignedRevision) === work.revision,
    isInProgress: isCurrent && !rollout.result,
    isSuperseded: !isCurrent && !isRollback && !hasCompleted,
    attempt: isCurrent ? Math.floor(rollout.firstStartedAt ?? rollout.startedAt) : 0,
    hold: (isHalted && HALTED_CAUSE) || (isSkipped && SKIPPED_CAUSE) || (rollout.isPaused && PAUSED_CAUSE) || undefined,
    isRollback: isRollback && !isHalted,
  };
}

/** Returns undefined if `work` has no `container.version`. */
export function buildInstruction(
  { nodes, progressDeadline }: RolloutSpec,
  work: WorkView,
  { attempt, hold }: RolloutControl,
  changeControl: NodeChangeControl,
): UpgradeInstruction | undefined {
  const { module, version } = work.content;
  if (!version || !module) return undefined;
  const changeHold = changeControl.hold && { reason: changeControl.hold.reason, message: changeControl.hold.message };
  const { name, namespace = '' } = module.metadata;
  const hasAdmission = isAdmitted(work) && !changeControl.awaitsAdmission;
  return {
    ...{ name, namespace, version, attempt },
    maxUnavailable: nodes?.maxUnavailable ?? 1,
    podSelector: nodes?.drain?.podSelector ?? undefined,
    drainTimeoutMs: parseDuration(nodes?.drain?.timeout ?? DEFAULT_DRAIN_TIMEOUT)!,
    reloadTimeoutMs: parseDuration(progressDeadline ?? DEFAULT_PROGRESS_DEADLINE)!,
    hold: hold ?? changeHold ?? (hasAdmission ? undefined : NOT_ADMITTED_CAUSE),
    startBefore: changeControl.closesAt < Infinity ? changeControl.closesAt : undefined,
    exemptVersion: hasAdmission ? changeControl.exemptVersion : undefined,
  };
}
