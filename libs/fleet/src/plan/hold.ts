export const HOLD_REASONS = ['Window', 'Freeze', 'InvalidWindow', 'Unreachable', 'Pin', 'Skip', 'Placement'] as const;
export type HoldReason = (typeof HOLD_REASONS)[number];

/** Why change control withholds a change from a target. Unlike a blocker, it does not affect the target's health. */
export interface Hold {
  reason: HoldReason;
  /** The same for every cluster with this cause, so it contains no timestamp. */
  message: string;
  /** When the hold ends, in epoch milliseconds; null if no end is scheduled. */
  until: number | null;
}

/** Whether a wave waits for a cluster with this hold. If not, the cluster is excused. */
export const holdsWave = ({ reason }: Hold): boolean => !['Unreachable', 'Pin', 'Skip'].includes(reason);

export interface HoldResult {
  hold: Hold | undefined;
  /** When `hold` can change with no event; Infinity if it cannot. */
  requeueAt: number;
}

export const NO_HOLD: HoldResult = { hold: undefined, requeueAt: Infinity };

export function formatHold({ message, until }: Hold): string {
  return until === null
    ? message
    : `${message}. Changes wait until ${new Date(until).toISOString().replace('.000', '')}`;
}
