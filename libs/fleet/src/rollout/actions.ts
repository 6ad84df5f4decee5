import { isDeepStrictEqual } from 'node:util';
import type { DesiredModule } from '../plan/desired-module.js';
import { promoteCluster } from './promotion.js';
import { approveRemovals, getRemovalsId } from './removals.js';
import {
  isClusterAction,
  ROLLOUT_ACTIONS,
  type ActionRecord,
  type ActionRequest,
  type RolloutAction,
} from './report.js';
import { skipCluster } from './skip.js';
import {
  abortRollout,
  getRollbackRevision,
  hasFailed,
  isRollback,
  listUndoRevisions,
  retryRollout,
  rollBackToRevision,
  updateRollout,
  type RolloutState,
} from './state.js';

/** The properties of a module that determine whether it accepts any action. */
export type ActionSubject = Pick<DesiredModule, 'name' | 'blocker' | 'isDeleting'>;

export interface ActionResult {
  request: ActionRequest;
  /** Why `request` was rejected; undefined if it was applied. */
  rejection: string | undefined;
}

/** The names of the module's targets. */
export type TargetNames = Pick<ReadonlySet<string>, 'has'>;

/** Returns the next state, or the rejection message. */
type ActionHandler = (state: RolloutState, request: ActionRequest, now: number) => RolloutState | string;

/** Exceeds the CRD's limit on `status.requests`, so every pending request that was applied is still in the log. */
const MAX_ACTION_LOG_LENGTH = 20;
const MAX_LOGGED_CLUSTERS = 10;

/** Returns why `module` rejects every action, or undefined if the rollout state determines the result. */
export function getModuleRejection({ name, blocker, isDeleting }: ActionSubject): string | undefined {
  if (blocker) return `Module ${name} is blocked, and its works stay unchanged until this is fixed: ${blocker.message}`;
  return isDeleting ? `Module ${name} is being deleted.` : undefined;
}

/** Applies `requests` in order. Idempotent: a request that is already in the action log changes nothing. */
export function applyActions(
  initialState: RolloutState,
  requests: readonly ActionRequest[],
  now: number,
  targets: TargetNames = new Set(),
): { state: RolloutState; actionResults: ActionResult[] } {
  let state = initialState;
  const actionResults = requests.map((request) => {
    const outcome = applyAction(state, request, now, targets);
    if (typeof outcome === 'string') return { request, rejection: outcome };
    state = outcome;
    return { request, rejection: undefined };
  });
  return { state, actionResults };
}

/** The actions that would be accepted now. Each is dry-run through its handler, so this cannot differ from validation. */
export function listAvailableActions(module: ActionSubject, state: RolloutState): RolloutAction[] {
  if (getModuleRejection(module)) return [];
  const { revision, pendingApproval } = state.rollout;
  const approvalSubject = pendingApproval
    ? { wave: pendingApproval.wave }
    : { removals: getRemovalsId(state.removals) ?? undefined };
  return ROLLOUT_ACTIONS.filter(
    (action) =>
      !isClusterAction(action) &&
      typeof ACTION_HANDLERS[action](state, { action, revision, ...approvalSubject, by: '', at: '' }, 0) !== 'string',
  );
}

function applyAction(
  state: RolloutState,
  request: ActionRequest,
  now: number,
  targets: TargetNames,
): RolloutState | string {
  if (state.actionLog.some((record) => isRecordOf(record, request))) return state;
  const { revision } = state.rollout;
  if (request.revision !== revision) {
    return `The rollout is of revision ${revision}, not ${request.revision}: check its status and send the action again.`;
  }
  if (request.toRevision !== undefined && request.action !== 'undo') return 'Only undo takes toRevision.';
  const outcome = getClusterRejection(state, request, targets) ?? ACTION_HANDLERS[request.action](state, request, now);
  if (typeof outcome === 'string') return outcome;
  return { ...outcome, actionLog: [createRecord(state, request), ...state.actionLog].slice(0, MAX_ACTION_LOG_LENGTH) };
}

function createRecord({ removals: { heldClusters } }: RolloutState, request: ActionRequest): ActionRecord {
  if (request.action !== 'approve' || request.removals === undefined) return request;
  const examples = heldClusters.keys().take(MAX_LOGGED_CLUSTERS).toArray();
  return { ...request, approvedRemovals: { clusters: heldClusters.size, examples } };
}

function isRecordOf(record: ActionRecord, request: ActionRequest): boolean {
  return isDeepStrictEqual({ ...record, approvedRemovals: undefined }, { ...request, approvedRemovals: undefined });
}

/** Returns why `cluster` is invalid for `action`. A failed cluster is valid even if it is no longer in `targets`. */
function getClusterRejection(
  { rollout }: RolloutState,
  { action, cluster }: ActionRequest,
  targets: TargetNames,
): string | undefined {
  if (action === 'accept') return undefined;
  if (!isClusterAction(action)) return cluster === undefined ? undefined : `The action ${action} takes no cluster.`;
  if (cluster === undefined) return `The action ${action} requires a cluster.`;
  const isKnown =
    targets.has(cluster) ||
    rollout.failedClusters.includes(cluster) ||
    rollout.failingClusters?.some((failure) => failure.cluster === cluster);
  return isKnown ? undefined : `The module has no target on cluster ${cluster}.`;
}

const endPause = (state: RolloutState): RolloutState => updateRollout(state, { isPaused: undefined });

const ACTION_HANDLERS: Record<ActionRequest['action'], ActionHandler> = {
  pause(state) {
    const { result, isPaused } = state.rollout;
    if (result) return `The rollout has ended as ${result.phase}, so it cannot be paused.`;
    return isPaused ? 'The rollout is already paused.' : updateRollout(state, { isPaused: true });
  },

  resume(state) {
    if (state.rollout.isPaused) return endPause(state);
    return hasFailed(state.rollout)
      ? 'The revision has failed: retry it, or edit the module.'
      : 'The rollout is not paused.';
  },

  approve(state, { wave, removals }, now) {
    const { pendingApproval, openedWaves } = state.rollout;
    const waveStatus = `${pendingApproval ? `Wave ${pendingApproval.wave}` : 'No wave'} is awaiting approval`;
    if (wave === undefined) {
      const removalsId = getRemovalsId(state.removals);
      if (removalsId === null) return `${waveStatus}, and no removal is held.`;
      if (removals === undefined)
        return `${waveStatus}. To approve the held removals, set removals to their removalsId.`;
      if (removals === removalsId) return approveRemovals(state, now);
      return `The held removals no longer have removalsId ${removals}: review them before you approve.`;
    }
    if (removals !== undefined) return 'Set either wave or removals in an approval, not both.';
    if (wave !== pendingApproval?.wave) return `${waveStatus}, so wave ${wave} cannot be approved.`;
    return updateRollout(state, { openedWaves: [...openedWaves, wave], pendingApproval: undefined });
  },

  retry(state, _request, now) {
    if (!hasFailed(state.rollout)) return 'The revision has not failed, so it cannot be retried.';
    return retryRollout(endPause(state), now);
  },

  undo(state, { by, toRevision }) {
    if (toRevision !== undefined) return undoToRevision(endPause(state), toRevision, by);
    if (isRollback(state.rollout)) return 'The revision is already rolled back.';
    if (!getRollbackRevision(state))
      return 'There is no earlier stable revision to roll back to: edit the module instead.';
    return abortRollout(endPause(state), 'Rollback', `undone by ${by}`);
  },

  skip: (state, { cluster }) => skipCluster(state, cluster!),

  promote: (state, { cluster }, now) => promoteCluster(state, cluster!, now),

  accept: (state) => state,
};

function undoToRevision(state: RolloutState, toRevision: string, by: string): RolloutState | string {
  const candidates = listUndoRevisions(state);
  if (toRevision === state.rollout.undoRevision) return `The module is already rolled back to ${toRevision}.`;
  if (candidates.includes(toRevision)) return rollBackToRevision(state, toRevision, `undone by ${by}`);
  const choices =
    candidates.length > 0 ? `Choose ${candidates.join(' or ')}, or edit the module` : 'Edit the module instead';
  return `Undo skips the waves, so it needs an earlier stable revision, which ${toRevision} is not. ${choices}.`;
}
