import { TIME_ZONE_ANNOTATION } from '../model/names.js';
import type { Hold, HoldResult } from '../plan/hold.js';
import { quoteText } from '../validation/field.js';
import { isTimeZone } from './time-zone.js';
import type { WindowView } from './window.js';

/** The combined effect of the windows that match one target. Times are epoch milliseconds. */
export interface WindowState {
  /** Undefined if the target is open. */
  hold: Hold | undefined;
  /** When an open target closes. Infinity if no closing is scheduled within the search limit, or it is closed. */
  closesAt: number;
  /** Whether a window closes the target now, or will. */
  isGoverned: boolean;
  /** When to evaluate the windows again; Infinity if this state is final. */
  expiresAt: number;
}

export const ALWAYS_OPEN_STATE: WindowState = {
  hold: undefined,
  closesAt: Infinity,
  isGoverned: false,
  expiresAt: Infinity,
};

/** Bounds the search for the next opening or closing, which a schedule such as `* * * * *` never reaches. */
const MAX_SEARCH_STEPS = 200;

const UNREACHABLE_HOLD: Hold = {
  reason: 'Unreachable',
  message: 'The cluster is unreachable, and would apply a change on its return, which may be outside its window',
  until: null,
};

interface Interval {
  cause: Omit<Hold, 'until'> | undefined;
  /** The earliest time at which the target can open or close. */
  endTime: number;
}

/**
 * A target is open if no Deny window is active and, if it has Allow windows, one of them is. `clusterTimeZone`
 * overrides each window's own.
 */
export function evaluateWindows(
  windows: readonly WindowView[],
  clusterTimeZone: string | undefined,
  now: number,
): WindowState {
  const error = findError(windows, clusterTimeZone, now);
  if (error)
    return { ...ALWAYS_OPEN_STATE, hold: { reason: 'InvalidWindow', message: error, until: null }, isGoverned: true };

  const { cause, endTime: firstEndTime } = getInterval(windows, clusterTimeZone, now);
  let [endTime, changesAt] = [firstEndTime, Infinity];
  for (let stepCount = 0; stepCount < MAX_SEARCH_STEPS && endTime < changesAt; stepCount++) {
    const nextInterval = getInterval(windows, clusterTimeZone, endTime);
    if (!nextInterval.cause === !cause) endTime = nextInterval.endTime;
    else changesAt = endTime;
  }
  if (!cause) return { hold: undefined, closesAt: changesAt, isGoverned: endTime < Infinity, expiresAt: endTime };
  const hold = { ...cause, until: changesAt < Infinity ? changesAt : null };
  return { hold, closesAt: Infinity, isGoverned: true, expiresAt: firstEndTime };
}

/** OCM applies a work whenever its cluster returns, so an unreachable cluster is held even while it is open. */
export function getWindowHold(
  { hold, isGoverned, expiresAt }: WindowState,
  cluster: { available: boolean },
): HoldResult {
  return { hold: isGoverned && !cluster.available ? UNREACHABLE_HOLD : hold, requeueAt: expiresAt };
}

function findError(windows: readonly WindowView[], timeZone: string | undefined, now: number): string | undefined {
  const invalidWindow = windows.find(({ error }) => error);
  if (invalidWindow)
    return `Window ${invalidWindow.name} is invalid, so it denies every change: ${invalidWindow.error}`;
  if (timeZone === undefined || isTimeZone(timeZone)) return undefined;
  // No UTC offset exceeds a day, so a freeze that ended a day ago in UTC has ended in every time zone.
  const isRelevant = (window: WindowView): boolean =>
    window.spec!.type === 'Allow' || window.getPeriod(now - 86_400_000, 'UTC') !== undefined;
  return windows.some(isRelevant) ? formatTimeZoneError(timeZone) : undefined;
}

export function formatTimeZoneError(timeZone: string): string {
  return `The cluster's annotation ${TIME_ZONE_ANNOTATION} is ${quoteText(timeZone)}, which is not an IANA time zone`;
}

function getInterval(windows: readonly WindowView[], timeZone: string | undefined, time: number): Interval {
  const listPeriods = (type: 'Allow' | 'Deny'): { name: string; startTime: number; endTime: number }[] =>
    windows
      .filter(({ spec }) => spec!.type === type)
      .map((window) => ({
        name: window.name,
        ...(window.getPeriod(time, timeZone ?? window.timeZone) ?? { startTime: Infinity, endTime: Infinity }),
      }))
      .sort((a, b) => a.startTime - b.startTime || 0);

  const [freezePeriod] = listPeriods('Deny');
  if (freezePeriod && freezePeriod.startTime <= time)
    return {
      cause: { reason: 'Freeze', message: `Freeze ${freezePeriod.name} is in effect` },
      endTime: freezePeriod.endTime,
    };
  const [allowPeriod] = listPeriods('Allow');
  if (allowPeriod && allowPeriod.startTime > time) {
    const message = `Window ${allowPeriod.name} ${allowPeriod.startTime < Infinity ? 'is closed' : 'has ended'}`;
    return { cause: { reason: 'Window', message }, endTime: allowPeriod.startTime };
  }
  return { cause: undefined, endTime: Math.min(freezePeriod?.startTime ?? Infinity, allowPeriod?.endTime ?? Infinity) };
}
