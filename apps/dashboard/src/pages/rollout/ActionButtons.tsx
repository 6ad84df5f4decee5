import type { ReactNode } from 'react';
import { useSetDialog } from '../../ui/DialogProvider';
import { buildActionPrompts } from './action-prompts';
import { ConfirmationDialog } from './ConfirmationDialog';
import type { RolloutProps } from './RolloutCard';

export function ActionButtons({ hub, module, rollout }: RolloutProps): ReactNode {
  const setDialog = useSetDialog();
  return buildActionPrompts(rollout).map((prompt) => (
    <button
      key={prompt.label}
      className={prompt.action === 'approve' ? 'primary' : ''}
      onClick={() => setDialog(<ConfirmationDialog {...{ hub, module, rollout, prompt }} />)}
    >
      {prompt.label}
    </button>
  ));
}
