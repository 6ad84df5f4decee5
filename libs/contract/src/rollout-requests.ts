import type { RolloutAction } from '#fleet/rollout/report.js';
import type { ActionBody, Rollout } from './rollout.js';

/** A `POST /modules/{name}/rollout/{action}` request. */
export interface RolloutActionRequest {
  action: RolloutAction;
  body: ActionBody;
}

/**
 * Returns the requests for `rollout.availableActions`; `approve` has one for the wave and one for the removals.
 * Each body identifies the state in `rollout`, so the service rejects the request if that state has changed.
 */
export function listActionRequests({ availableActions, revision, waves, removalsId }: Rollout): RolloutActionRequest[] {
  const wave = waves.find(({ phase }) => phase === 'AwaitingApproval');
  const approvalBodies = [
    ...(wave ? [{ revision, wave: wave.name }] : []),
    ...(removalsId === null ? [] : [{ revision, removals: removalsId }]),
  ];
  return availableActions.flatMap((action) =>
    (action === 'approve' ? approvalBodies : [{ revision }]).map((body) => ({ action, body })),
  );
}

/** Returns a `skip` request for each failed cluster of a Halted rollout. */
export function listSkipRequests({ phase, revision, failures }: Rollout): RolloutActionRequest[] {
  return phase === 'Halted' ? failures.map(({ cluster }) => ({ action: 'skip', body: { revision, cluster } })) : [];
}
