import { formatRevision } from '#contract/inventory-text.js';
import { listActionRequests, listSkipRequests, type RolloutActionRequest } from '#contract/rollout-requests.js';
import { formatApproval } from '#contract/rollout-text.js';
import type { Rollout } from '#contract/rollout.js';
import { formatCount } from '../../ui/format';

/** An available action, with the text of its button and confirmation dialog. */
export interface ActionPrompt extends RolloutActionRequest {
  label: string;
  effect: string;
}

export function buildActionPrompts(rollout: Rollout): ActionPrompt[] {
  return [...listActionRequests(rollout), ...listSkipRequests(rollout).slice(0, 1)].map((request) => {
    const [label, effect] = describeAction(request, rollout);
    return { ...request, label, effect };
  });
}

function describeAction({ action, body }: RolloutActionRequest, rollout: Rollout): [label: string, effect: string] {
  switch (action) {
    case 'approve':
      if (body.wave === undefined) return ['Approve removals', formatRemovals(rollout)];
      return [`Approve ${body.wave}`, rollout.approval ? formatApproval(rollout.approval) : 'The wave opens.'];
    case 'pause':
      return ['Pause', 'No further cluster is updated until you resume.'];
    case 'resume':
      return ['Resume', 'The rollout continues from where it was paused.'];
    case 'retry':
      return ['Retry', 'The rollout restarts from the first wave.'];
    case 'skip':
      return [
        `Skip ${body.cluster}`,
        'The cluster and its failure are excluded from this rollout. If that failure halted the rollout, it continues.',
      ];
    case 'promote':
      return [`Promote ${body.cluster}`, 'The cluster gets the revision now, regardless of its windows and its wave.'];
    case 'undo':
      return [
        'Undo',
        `The driver is reloaded on ${formatCount(countUpdatedClusters(rollout), 'cluster')}, all at once. They roll back to revision ${formatRevision(rollout.rollbackRevision!, rollout.rollbackVersion)}, or to their own last one.`,
      ];
  }
}

function formatRemovals({ heldRemovals, heldRemovalClusters }: Rollout): string {
  const isCausedByRevision = heldRemovalClusters.some(({ cause }) => cause === 'revision');
  const scopeNote = isCausedByRevision ? " The approval also covers the revision's later removals." : '';
  return `The driver is removed from ${formatCount(heldRemovals, 'cluster')}.${scopeNote}`;
}

function countUpdatedClusters({ revision, revisions }: Rollout): number {
  return revisions.find((candidate) => candidate.revision === revision)?.clusters ?? 0;
}
