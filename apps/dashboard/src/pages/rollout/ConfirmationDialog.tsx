import { listActionRequests, listSkipRequests } from '#contract/rollout-requests.js';
import { REMOVAL_CAUSES } from '#contract/rollout-text.js';
import type { Rollout } from '#contract/rollout.js';
import type { ReactNode } from 'react';
import { buildPath } from '../../api/client';
import { RevisionLabel } from '../../components/RevisionLabel';
import { ActionDialog } from '../../ui/ActionDialog';
import { formatCount } from '../../ui/format';
import type { ActionPrompt } from './action-prompts';
import type { RolloutProps } from './RolloutCard';
import { useRollout } from './use-rollout';

/** The props are captured at the click, so that a live update cannot change the action that is confirmed. */
interface ConfirmationDialogProps extends RolloutProps {
  prompt: ActionPrompt;
}

const isActionAvailable = (rollout: Rollout, { action, body }: ActionPrompt): boolean =>
  [...listActionRequests(rollout), ...listSkipRequests(rollout)].some(
    (request) => JSON.stringify(request) === JSON.stringify({ action, body }),
  );

export function ConfirmationDialog({ hub, module, rollout, prompt }: ConfirmationDialogProps): ReactNode {
  const { action, label, effect, body } = prompt;
  const { data: currentRollout, isFetchedAfterMount } = useRollout(hub, module);
  const isOutdated = isFetchedAfterMount && currentRollout !== undefined && !isActionAvailable(currentRollout, prompt);
  return (
    <ActionDialog
      {...{ label, hub }}
      title={`${label}?`}
      path={buildPath('modules', module, 'rollout', action)}
      buildBody={() => body}
      outdatedMessage={
        isOutdated ? `The rollout has changed, so this action no longer applies. ${currentRollout.message}` : undefined
      }
    >
      <p className="muted">
        Module <b>{module}</b> on hub <b>{hub}</b>, revision{' '}
        <RevisionLabel revision={body.revision} version={rollout.version} />
      </p>
      <p>{effect}</p>
      {body.removals && <RemovalList {...rollout} />}
    </ActionDialog>
  );
}

function RemovalList({ heldRemovals, heldRemovalClusters }: Rollout): ReactNode {
  const omittedCount = heldRemovals - heldRemovalClusters.length;
  return (
    <ul className="cluster-list" aria-label="Clusters that lose the driver" tabIndex={0}>
      {heldRemovalClusters.map(({ cluster, cause }) => (
        <li key={cluster}>
          <b>{cluster}</b> <span className="muted">{REMOVAL_CAUSES[cause]}</span>
        </li>
      ))}
      {omittedCount > 0 && (
        <li>And {formatCount(omittedCount, 'more cluster')}, which Targets lists with the reason ChangeHeld.</li>
      )}
    </ul>
  );
}
