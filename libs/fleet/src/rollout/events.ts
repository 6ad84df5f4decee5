import { formatCount } from '../text.js';
import { formatPendingApproval } from './describe.js';
import { hasFailed, type RolloutState } from './state.js';

export interface RolloutEvent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

/**
 * The Kubernetes Events for the transition from `previousState` to `nextState`, which must be derived from it. Without
 * a policy a rollout completes as it starts, and has no start or completion Event.
 */
export function listRolloutEvents(
  previousState: RolloutState | undefined,
  nextState: RolloutState,
  hasPolicy: boolean,
): RolloutEvent[] {
  const { revision, startedAt, openedWaves, pendingApproval, result } = nextState.rollout;
  const isSameRollout = previousState?.rollout.revision === revision && previousState.rollout.startedAt === startedAt;
  const previousRollout = isSameRollout ? previousState.rollout : undefined;
  const heldCount = nextState.removals.heldClusters.size;
  const events: RolloutEvent[] = [];
  const addEvent = (reason: string, message: string, type: RolloutEvent['type'] = 'Normal'): unknown =>
    events.push({ type, reason, message });

  for (const { action, cluster, by } of nextState.actionLog
    .filter((request) => !previousState?.actionLog.includes(request))
    .reverse()) {
    addEvent(
      'RolloutAction',
      `${by} requested ${action} of revision ${revision}${cluster ? ` on cluster ${cluster}` : ''}`,
    );
  }
  if (!previousRollout && hasPolicy) addEvent('RolloutStarted', `Rolling out revision ${revision}`);
  for (const wave of openedWaves.filter((name) => !previousRollout?.openedWaves.includes(name))) {
    addEvent('WaveOpened', `Wave ${wave} is open for revision ${revision}`);
  }
  if (pendingApproval && pendingApproval.wave !== previousRollout?.pendingApproval?.wave) {
    addEvent('AwaitingApproval', formatPendingApproval(pendingApproval));
  }
  if (result && result.phase !== previousRollout?.result?.phase && (hasPolicy || hasFailed(nextState.rollout))) {
    addEvent(`Rollout${result.phase}`, result.message, hasFailed(nextState.rollout) ? 'Warning' : 'Normal');
  }
  if (heldCount > 0 && !previousState?.removals.heldClusters.size) {
    const message = `Removal from ${formatCount(heldCount, 'cluster')} exceeds maxRemovals, and requires approval`;
    addEvent('RemovalsHeld', message, 'Warning');
  }
  return events;
}
