import type { ActionRecord, ClusterFailure } from './report.js';

/** The persistent rollout state of one module. Immutable; `codec/state.ts` defines its stored format. */
export interface RolloutState {
  readonly rollout: Rollout;
  /** Revisions that passed, most recent first. */
  readonly stableRevisions: readonly string[];
  /** Revisions that failed or were undone, most recent first. */
  readonly failedRevisions: readonly string[];
  /** The last revision that was released to every cluster, unless it has failed since. */
  readonly lastCompletedRevision?: string;
  /** The `moduleId` when works written by KMM-Hub were first seen. Cleared when the last of them is adopted. */
  readonly takeoverModuleId?: string;
  /** Applied operator actions, most recent first. */
  readonly actionLog: readonly ActionRecord[];
  readonly removals: Removals;
  /** The selection as of the last step. Undefined in a state that has not recorded one yet. */
  readonly selection?: Selection;
}

/** Identifies the inputs of a module's cluster selection, other than the clusters' labels. */
export interface Selection {
  /** The hash of the selector and `placementRef`. */
  readonly specHash: string;
  /** The hash of the clusters in the Placement's decisions. */
  readonly placementHash?: string;
}

export interface RevisionIds {
  id: string;
  /** The hash of the module alone, excluding the policy's companions. */
  moduleId: string;
}

/** The latest attempt to deliver a revision. It has ended if `result` is set. */
export interface Rollout {
  readonly revision: string;
  readonly moduleId: string;
  readonly startedAt: number;
  /** The `startedAt` from before the waves started again by themselves, which retries no failed node. */
  readonly firstStartedAt?: number;
  /** The `startedAt` from before the first retry. A cluster that got the revision since then can fail every retry. */
  readonly startedAtBeforeRetry?: number;
  /** The last earlier revision that passed on some cluster or completed, and did not fail. */
  readonly previousRevision?: string;
  /** Set by an undo that names a revision: every cluster returns to it, whichever revision it has. */
  readonly undoRevision?: string;
  /** Whether a policy has controlled this attempt. If so, deleting the policy halts it. */
  readonly isGoverned?: boolean;
  /** Whether a pin keeps the completed revision from some cluster. If so, deleting the policy halts the rollout. */
  readonly isWithheldByPins?: boolean;
  /** Clusters that a wider selection added. Unlike one that joins, they get no work before their wave. */
  readonly addedClusters?: ReadonlySet<string>;
  /** Clusters that kept a work but were in no wave when the rollout completed. Selecting one starts the waves again. */
  readonly deselectedClusters?: ReadonlySet<string>;
  /** Clusters that an operator took out of the rollout. They neither get its revision nor fail it. */
  readonly skippedClusters?: ReadonlySet<string>;
  /** When each promotion expires, by cluster name. */
  readonly promotions?: ReadonlyMap<string, number>;
  /** A sample of the clusters that have the revision, have never passed it, and are unhealthy before their deadline. */
  readonly failingClusters?: readonly ClusterFailure[];
  /** Whether some cluster's deadline has stopped, or has restarted after a pass. A new process cannot compute it. */
  readonly hasExtendedDeadline?: boolean;
  /** Names of the waves that were reached or approved. */
  readonly openedWaves: readonly string[];
  readonly pendingApproval?: PendingApproval;
  /** Only an operator's action ends a pause: it persists across a failure and an edit. */
  readonly isPaused?: boolean;
  /** A cluster stays in this list even if it recovers. */
  readonly failedClusters: readonly string[];
  /** The failure messages of the first few `failedClusters`. */
  readonly failures: readonly ClusterFailure[];
  /** Whether an operator approved every removal that this revision causes. */
  readonly areRemovalsApproved?: boolean;
  /** Set if release 0.1.0, which has no default `maxRemovals`, started this attempt. The default exempts its revision. */
  readonly predatesDefaultLimit?: boolean;
  readonly result?: RolloutResult;
}

export interface PendingApproval {
  wave: string;
  reason: string;
}

export interface RolloutResult {
  phase: 'Complete' | 'Halted' | 'RollingBack' | 'RolledBack';
  message: string;
}

/** `deselected`: the cluster left the selection. `revision`: see `findUnloadCause`. */
export type RemovalCause = 'deselected' | 'revision';

export interface Admission {
  readonly admittedAt: number;
  /** The only revision whose write it admits. Undefined if it admits the deletion of the work. */
  readonly revision?: string | undefined;
}

export interface Removals {
  /** Each recently admitted removal, by cluster name. */
  readonly admissions: ReadonlyMap<string, Admission>;
  /** The cause of each removal that exceeds `maxRemovals` and requires approval, by cluster name. */
  readonly heldClusters: ReadonlyMap<string, RemovalCause>;
}

const MAX_STABLE_REVISIONS = 5;
const MAX_FAILED_REVISIONS = 50;

export function updateRollout(state: RolloutState, changes: Partial<Rollout>): RolloutState {
  return { ...state, rollout: { ...state.rollout, ...changes } };
}

/**
 * Replaces the current rollout with a new one, which inherits its pause and its added clusters, and its skipped and
 * deselected clusters if the revision is the same. Discards the held removals that the previous revision caused.
 */
export function startRollout(
  state: RolloutState | undefined,
  { id, moduleId }: RevisionIds,
  now: number,
): RolloutState {
  const { admissions = new Map<string, Admission>(), heldClusters = [] } = state?.removals ?? {};
  const { previousRevision, isPaused, addedClusters } = state?.rollout ?? {};
  const { skippedClusters, deselectedClusters } = state?.rollout.revision === id ? state.rollout : {};
  // A revision that passed on no cluster can still be rolled back when its waves start again.
  const isUnproven = state?.rollout.revision === id && isCompleteWithoutEvidence(state);
  return {
    ...(state ?? { stableRevisions: [], failedRevisions: [], actionLog: [] }),
    ...(isUnproven && { lastCompletedRevision: undefined }),
    removals: { admissions, heldClusters: new Map([...heldClusters].filter(([, cause]) => cause === 'deselected')) },
    rollout: {
      ...{ revision: id, moduleId, startedAt: now, openedWaves: [], failedClusters: [], failures: [] },
      ...{ previousRevision, isPaused, addedClusters, skippedClusters, deselectedClusters },
    },
  };
}

/** Starts the waves of a completed rollout again, for clusters that lack its revision. */
export function restartWaves(state: RolloutState, now: number): RolloutState {
  const { revision: id, moduleId, startedAt, firstStartedAt = startedAt } = state.rollout;
  return updateRollout(startRollout(state, { id, moduleId }, now), { firstStartedAt });
}

/** Starts a failed rollout again, from the first wave. */
export function retryRollout(state: RolloutState, now: number): RolloutState {
  const { revision: id, moduleId, startedAt, startedAtBeforeRetry = startedAt, isWithheldByPins } = state.rollout;
  const retriedState = startRollout(state, { id, moduleId }, now);
  // With `isWithheldByPins`, the attempt completed before it halted, so its baselines are outdated.
  return isWithheldByPins ? retriedState : updateRollout(retriedState, { startedAtBeforeRetry });
}

export function completeRollout(state: RolloutState): RolloutState {
  const { revision } = state.rollout;
  const completedState = endRollout(state, { phase: 'Complete', message: `Revision ${revision} is rolled out` });
  return {
    ...updateRollout(completedState, { addedClusters: undefined, isPaused: undefined }),
    lastCompletedRevision: revision,
  };
}

/** Ends the rollout without recording its revision as failed. */
export function haltRollout(state: RolloutState, cause: string): RolloutState {
  return endRollout(state, { phase: 'Halted', message: `Halted: ${cause}` });
}

/** Records that the rollout's revision has passed on some cluster or completed, before another supersedes it. */
export function markProven(state: RolloutState): RolloutState {
  const { revision } = state.rollout;
  const failedRevisions = removeRevision(state.failedRevisions, revision);
  return updateRollout({ ...state, failedRevisions }, { previousRevision: revision });
}

/** Ends the rollout as failed. It halts, regardless of `onFailure`, if there is no rollback revision. */
export function abortRollout(state: RolloutState, onFailure: 'Halt' | 'Rollback', cause: string): RolloutState {
  const { revision } = state.rollout;
  // The fleet already runs this revision, so a failure on the clusters that lack it does not make it a failed one.
  if (isRedelivery(state)) return haltRollout(state, cause);
  const rollbackRevision = getRollbackRevision(state);
  const haltPrefix = rollbackRevision ? 'Halted' : 'Halted, with no stable revision to roll back to';
  const result: RolloutResult =
    onFailure === 'Rollback' && rollbackRevision
      ? { phase: 'RollingBack', message: `Rolling back to ${rollbackRevision}: ${cause}` }
      : { phase: 'Halted', message: `${haltPrefix}: ${cause}` };
  return {
    ...endRollout(state, result),
    stableRevisions: rollbackRevision ? removeRevision(state.stableRevisions, revision) : state.stableRevisions,
    failedRevisions: prependRevision(state.failedRevisions, revision).slice(0, MAX_FAILED_REVISIONS),
    lastCompletedRevision: state.lastCompletedRevision === revision ? undefined : state.lastCompletedRevision,
  };
}

/** The revisions that an undo can name. It skips the waves, so each has passed before. */
export function listUndoRevisions({ rollout, stableRevisions, failedRevisions }: RolloutState): string[] {
  const candidates = new Set([rollout.previousRevision ?? [], stableRevisions].flat());
  return [...candidates.difference(new Set([rollout.revision, ...failedRevisions]))];
}

/** Ends the rollout as failed, and makes `undoRevision`, one of `listUndoRevisions`, the latest stable revision. */
export function rollBackToRevision(state: RolloutState, undoRevision: string, cause: string): RolloutState {
  const { revision } = state.rollout;
  const endedState = endRollout(state, { phase: 'RollingBack', message: `Rolling back to ${undoRevision}: ${cause}` });
  const stableRevisions = prependRevision(removeRevision(state.stableRevisions, revision), undoRevision);
  return {
    ...updateRollout(endedState, { previousRevision: undoRevision, undoRevision }),
    stableRevisions: stableRevisions.slice(0, MAX_STABLE_REVISIONS),
    failedRevisions: prependRevision(state.failedRevisions, revision).slice(0, MAX_FAILED_REVISIONS),
    lastCompletedRevision: undefined,
  };
}

export function markStable(state: RolloutState): RolloutState {
  const { revision } = state.rollout;
  return {
    ...state,
    stableRevisions: prependRevision(state.stableRevisions, revision).slice(0, MAX_STABLE_REVISIONS),
    failedRevisions: removeRevision(state.failedRevisions, revision),
  };
}

export function hasFailed({ result }: Rollout): boolean {
  return result !== undefined && result.phase !== 'Complete';
}

/**
 * Whether a policy's rollout completed only because every cluster was excused or failed, and its revision has not become
 * stable since. A cluster that lacks the revision then gets it through the waves.
 */
export function isCompleteWithoutEvidence({ rollout, stableRevisions: [stableRevision] }: RolloutState): boolean {
  const isReplacingStable = stableRevision !== undefined && stableRevision !== rollout.revision;
  return rollout.result?.phase === 'Complete' && rollout.isGoverned === true && isReplacingStable;
}

export function isRollback({ result }: Rollout): boolean {
  return result?.phase === 'RollingBack' || result?.phase === 'RolledBack';
}

/**
 * The most recent revision that a rollback restores; a cluster that never had it returns to its own last one. Undefined
 * if the rollout cannot be rolled back.
 */
export function getRollbackRevision(state: RolloutState): string | undefined {
  return isRedelivery(state) ? undefined : listUndoRevisions(state)[0];
}

/** The revision for a cluster that joins outside an open wave: the latest that the fleet is known to run. */
export function getJoinRevision(
  { stableRevisions, lastCompletedRevision, failedRevisions }: RolloutState,
  skippedRevision?: string,
): string | undefined {
  return [...stableRevisions, lastCompletedRevision].find(
    (revision) => revision && revision !== skippedRevision && !failedRevisions.includes(revision),
  );
}

/** Whether an incomplete rollout delivers the fleet's current revision, after a revert or to added clusters. */
function isRedelivery({ rollout, stableRevisions, lastCompletedRevision }: RolloutState): boolean {
  const isCurrent = stableRevisions[0] === rollout.revision || lastCompletedRevision === rollout.revision;
  return isCurrent && rollout.result?.phase !== 'Complete';
}

function endRollout(state: RolloutState, result: RolloutResult): RolloutState {
  // An approval of the revision's removals does not cover those of its rollback.
  const areRemovalsApproved = result.phase === 'RollingBack' ? undefined : state.rollout.areRemovalsApproved;
  return updateRollout(state, { result, areRemovalsApproved, pendingApproval: undefined, failingClusters: undefined });
}

function removeRevision(revisions: readonly string[], revision: string): string[] {
  return revisions.filter((candidate) => candidate !== revision);
}

function prependRevision(revisions: readonly string[], revision: string): string[] {
  return [revision, ...removeRevision(revisions, revision)];
}
