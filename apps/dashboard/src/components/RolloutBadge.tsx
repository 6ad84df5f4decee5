import type { State } from '#contract/common.js';
import type { Rollout } from '#contract/rollout.js';
import { Flag, Hand, OctagonX, Pause, Play, Undo2, type LucideIcon } from 'lucide-react';
import type { ReactNode } from 'react';
import { toSentenceCase } from '../ui/format';
import { Badge } from '../ui/states';

type Phase = Rollout['phase'];

/** Complete does not use the Healthy tone, because it does not imply current health. */
const PHASE_STYLES: Record<Phase, [LucideIcon, State]> = {
  Progressing: [Play, 'Progressing'],
  AwaitingApproval: [Hand, 'Blocked'],
  Paused: [Pause, 'Degraded'],
  Halted: [OctagonX, 'Failed'],
  RollingBack: [Undo2, 'Failed'],
  RolledBack: [Undo2, 'Failed'],
  Complete: [Flag, 'Idle'],
};

export function RolloutBadge({ phase }: { phase: Phase }): ReactNode {
  const [icon, tone] = PHASE_STYLES[phase];
  return (
    <Badge icon={icon} tone={tone}>
      {toSentenceCase(phase)}
    </Badge>
  );
}
