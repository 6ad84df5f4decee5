import type { PolicySpec } from '../model/policy.js';
import { applyActions, type ActionResult } from './actions.js';
import { openWaves } from './advance.js';
import { assignRevisions, NO_ASSIGNMENTS, type RevisionAssignments } from './assignments.js';
import type { ClusterRolloutStatus } from './cluster-status.js';
import { enforceMaxFailures, recordFailures, trackExtendedDeadlines, trackFailingClusters } from './failures.js';
import { resolveLimits } from './limits.js';
import type { RolloutProgress } from './progress-index.js';
import { admitRemovals, endDeferredAdmissions, type RemovalRequests } from './removals.js';
import type { ActionRequest } from './report.js';
import { advanceRollback } from './rollback.js';
import { trackSelection } from './selection.js';
import {
  completeRollout,
  haltRollout,
  hasFailed,
  isCompleteWithoutEvidence,
  markProven,
  markStable,
  restartWaves,
  startRollout,
  updateRollout,
  type RevisionIds,
  type Rollout,
  type RolloutState,
  type Selection,
} from './state.js';
import { countClusters, type WaveProgress } from './wave-progress.js';

/** Every input of one reconcile of a module's rollout. */
export interface RolloutContext {
  /** The stored state; undefined for a new module. */
  readonly state: RolloutState | undefined;
  readonly latestRevision: RevisionIds;
  readonly policy: PolicySpec | undefined;
  readonly selection: Selection;
  /** The selected clusters, analyzed against `state` if `requiresAnalysis(state, policy)`. */
  readonly progress: RolloutProgress;
  /** The previous step's assignments, whose writes may be in progress. */
  readonly assignments: RevisionAssignments;
  readonly removals: RemovalRequests;
  readonly requests: readonly ActionRequest[];
  readonly now: number;
}

export interface StepResult {
  /** Identical to the context's `state` if nothing changed. Otherwise the caller must persist it and step again. */
  state: RolloutState;
  /** Empty if `state` changed: no revision is assigned from a state that is not persisted. */
  assignments: RevisionAssignments;
  actionResults: ActionResult[];
}

/** Computes the next rollout state, or the revision assignments if the state is unchanged. Mutates nothing. */
export function stepRollout(context: RolloutContext): StepResult {
  const { policy, progress, now } = context;
  const latestState = haltIfPinsAreDeleted(applyLatestRevision(context), policy);
  const waves = requiresAnalysis(latestState, policy) ? progress.waves : [];
  const editedState = trackSelection(latestState, context.selection, waves, now);
  const targets = {
    has: (name: string) => progress.clusters.has(name) || context.removals.requestsByCluster.has(name),
  };
  const actionOutcome = applyActions(trackTakeover(editedState, context), context.requests, now, targets);
  const isUnreachable = (name: string): boolean => progress.clusters.get(name)?.isReachable === false;
  let state = endDeferredAdmissions(actionOutcome.state, context.removals, isUnreachable, now);
  state = admitRemovals(state, policy?.maxRemovals, context.removals, now);
  if (policy && !state.rollout.result && !state.rollout.isGoverned) state = updateRollout(state, { isGoverned: true });
  const limits = resolveLimits(policy?.rollout, progress.clusters.size);
  // Agents act on the stored state, so `maxFailures` is enforced before a skip can store the end of a halt.
  if (hasFailed(editedState.rollout) && !state.rollout.result) state = enforceMaxFailures(state, limits);
  let assignments = NO_ASSIGNMENTS;

  if (!requiresAnalysis(state, policy)) {
    if (!state.rollout.result) state = completeRollout(state);
    else if (isCompleteWithoutEvidence(state)) state = updateRollout(state, { isGoverned: undefined });
    else if (state.rollout.deselectedClusters) state = updateRollout(state, { deselectedClusters: undefined });
  } else if (state === context.state) {
    // `progress` describes `context.state` only, so a changed state is advanced by the next step.
    if (state.rollout.result) state = advanceRollback(state, progress.rollbackWaves);
    else {
      state = trackFailingClusters(recordFailures(state, progress, limits), progress);
      state = trackExtendedDeadlines(state, progress);
    }
    state = advanceRollout(state, context);
    if (state === context.state) assignments = assignRevisions(state, progress, context.assignments, limits);
  }
  return { state, assignments, actionResults: actionOutcome.actionResults };
}

/** Without a policy a rollout completes at once, unless it has failed, is paused or has lost its policy. */
export function requiresAnalysis({ rollout }: RolloutState, policy: PolicySpec | undefined): boolean {
  return policy !== undefined || isWithheld(rollout) || rollout.isPaused === true;
}

/** Whether the revision must not be released merely because there is no policy. */
function isWithheld(rollout: Rollout): boolean {
  return hasFailed(rollout) || (rollout.result ? rollout.isWithheldByPins : rollout.isGoverned) === true;
}

function advanceRollout(state: RolloutState, { policy, progress, removals, now }: RolloutContext): RolloutState {
  if (state.rollout.result?.phase === 'Complete')
    return needsWaves(state, progress) ? restartWaves(state, now) : trackPins(state, progress);
  if (state.rollout.result || state.rollout.isPaused) return state;
  if (!policy) return haltRollout(state, 'the policy was deleted during the rollout. Retry to deliver the revision');
  // With no cluster selected it stays in progress, so that clusters selected later, as by a new Placement, get waves.
  if (progress.clusters.size === 0) return state;
  const advancedState = openWaves(state, progress);
  return advancedState.rollout.result ? recordDeselectedClusters(advancedState, removals, progress) : advancedState;
}

/** Whether a cluster lacks the completed revision, and must get it through the waves. */
function needsWaves(state: RolloutState, { waves, clusters }: RolloutProgress): boolean {
  const { revision, deselectedClusters = new Set() } = state.rollout;
  const isWaiting = (wave: WaveProgress): boolean => wave.getClusters('waiting').values().some(canJoinWave);
  return (
    (isCompleteWithoutEvidence(state) && waves.some(isWaiting)) ||
    // Nodes can still run an earlier version, as after `rollout.nodes` is added.
    countClusters(waves, 'awaitsAdmission') > 0 ||
    deselectedClusters
      .values()
      .map((name) => clusters.get(name))
      .some((cluster) => !!cluster?.deliveredAt && cluster.revision !== revision && canJoinWave(cluster))
  );
}

/**
 * False for a cluster that is pinned, skipped or outside its Placement, whose hold is `Unreachable` while it is offline.
 * Such a cluster can count as selected, as after a restart, but no wave would deliver the revision to it.
 */
function canJoinWave({ blocker }: ClusterRolloutStatus): boolean {
  return !blocker?.isHold || (blocker.blocksWave && blocker.holdReason !== 'Placement');
}

/** Keeps an earlier entry whose cluster could join no wave of this attempt. */
function recordDeselectedClusters(
  state: RolloutState,
  { requestsByCluster }: RemovalRequests,
  { clusters }: RolloutProgress,
): RolloutState {
  const names = [
    ...[...requestsByCluster].flatMap(([name, { cause }]) => (cause === 'deselected' ? name : [])),
    ...[...(state.rollout.deselectedClusters ?? [])].filter(
      (name) => clusters.has(name) && !canJoinWave(clusters.get(name)!),
    ),
  ];
  return updateRollout(state, { deselectedClusters: names.length > 0 ? new Set(names) : undefined });
}

function haltIfPinsAreDeleted(state: RolloutState, policy: PolicySpec | undefined): RolloutState {
  if (policy || !state.rollout.isWithheldByPins || hasFailed(state.rollout)) return state;
  return haltRollout(state, 'the policy was deleted while it pinned clusters. Retry to deliver the revision to them');
}

/** Records whether pins withhold a completed revision, so that deleting the policy does not release it to pinned clusters. */
function trackPins(state: RolloutState, { waves }: RolloutProgress): RolloutState {
  const isWithheldByPins = countClusters(waves, 'withheldByPin') > 0 || undefined;
  return isWithheldByPins === state.rollout.isWithheldByPins ? state : updateRollout(state, { isWithheldByPins });
}

/** Starts a rollout of `latestRevision` if it is new, which supersedes the current rollout in any phase. */
function applyLatestRevision({ state, latestRevision, policy, progress, now }: RolloutContext): RolloutState {
  if (!state) return startRollout(undefined, latestRevision, now);
  const { rollout } = state;
  const isSuperseded = rollout.revision !== latestRevision.id;
  const updatedState = hasBecomeStable(state, policy, progress, isSuperseded) ? markStable(state) : state;
  if (!isSuperseded || isSameWithheldModule(state, latestRevision, policy)) return updatedState;
  return startRollout(isProven(rollout, progress) ? markProven(updatedState) : updatedState, latestRevision, now);
}

/**
 * Whether `latestRevision` has the module spec that the rollout withholds, and so does not supersede it. Deleting a policy
 * removes its companions, which changes the revision ID of the same module spec.
 */
export function isSameWithheldModule(
  { rollout, stableRevisions }: RolloutState,
  latestRevision: RevisionIds,
  policy: PolicySpec | undefined,
): boolean {
  return (
    !policy &&
    isWithheld(rollout) &&
    rollout.moduleId === latestRevision.moduleId &&
    stableRevisions[0] !== latestRevision.id
  );
}

/**
 * Whether the revision completed or passed on a cluster. A restart resets the passed count, so a second open wave also
 * counts.
 */
function isProven({ result, openedWaves }: Rollout, { waves }: RolloutProgress): boolean {
  return result ? result.phase === 'Complete' : countClusters(waves, 'passed') > 0 || openedWaves.length > 1;
}

/**
 * A revision that completed with no passed cluster becomes stable when most of its active clusters are healthy. Once it
 * is superseded no further status arrives, so only the clusters that have reported count.
 */
function hasBecomeStable(
  state: RolloutState,
  policy: PolicySpec | undefined,
  progress: RolloutProgress,
  isSuperseded: boolean,
): boolean {
  const { result, revision, isGoverned } = state.rollout;
  if (result?.phase !== 'Complete' || state.stableRevisions[0] === revision) return false;
  // Metric gates are not measured after completion, and health does not replace them.
  if (isGoverned && policy?.rollout?.analysis?.length) return false;
  const { healthyCount, unhealthyCount, activeCount } = progress.revisionCounts.get(revision);
  return isSuperseded ? healthyCount > unhealthyCount : healthyCount > activeCount / 2;
}

function trackTakeover(state: RolloutState, { progress, latestRevision }: RolloutContext): RolloutState {
  const takeoverModuleId =
    progress.revisionCounts.unadoptedCount > 0 ? (state.takeoverModuleId ?? latestRevision.moduleId) : undefined;
  return takeoverModuleId === state.takeoverModuleId ? state : { ...state, takeoverModuleId };
}
