import { createLruMemo } from '../memo.js';

export const DEFAULT_TIME_ZONE = 'UTC';

const ZONE_NAME_PATTERN = /^[A-Za-z][\w+/-]{0,63}$/;
const TIMESTAMP_PATTERN = /^\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d{1,9})?)?(?<offset>Z|[+-]\d\d:\d\d)?)?$/;

const zoneChecks = createLruMemo<{ isValid: boolean }>(1000);

/** Whether `name` is in the IANA time zone database. */
export function isTimeZone(name: string): boolean {
  if (!ZONE_NAME_PATTERN.test(name)) return false;
  return zoneChecks(name, () => {
    try {
      toZonedTime(0, name);
      return { isValid: true };
    } catch {
      return { isValid: false };
    }
  }).isValid;
}

/** Returns the wall-clock time in `timeZone` at `time`, encoded as epoch milliseconds in UTC. */
export function toLocalTime(time: number, timeZone: string): number {
  return time + toZonedTime(time, timeZone).offsetNanoseconds / 1e6;
}

/**
 * Returns the first instant whose wall-clock time in `timeZone` is `localTime` or later. A time that daylight saving
 * repeats maps to its first occurrence, and one that it skips to the transition.
 */
export function fromLocalTime(localTime: number, timeZone: string): number {
  const plainTime = toZonedTime(localTime, 'UTC').toPlainDateTime();
  const zonedTime = plainTime.toZonedDateTime(timeZone, { disambiguation: 'earlier' });
  const isSkipped = !zonedTime.toPlainDateTime().equals(plainTime);
  return (isSkipped ? zonedTime.getTimeZoneTransition('next')! : zonedTime).epochMilliseconds;
}

/** Parses an ISO 8601 date or time, which is local to `timeZone` unless it has an offset. Undefined if it is invalid. */
export function parseTimestamp(text: string, timeZone: string): number | undefined {
  const match = TIMESTAMP_PATTERN.exec(text);
  if (!match) return undefined;
  try {
    return match.groups!.offset
      ? Temporal.Instant.from(text).epochMilliseconds
      : fromLocalTime(Temporal.PlainDateTime.from(text).toZonedDateTime('UTC').epochMilliseconds, timeZone);
  } catch {
    return undefined;
  }
}

function toZonedTime(time: number, timeZone: string): Temporal.ZonedDateTime {
  return Temporal.Instant.fromEpochMilliseconds(Math.floor(time)).toZonedDateTimeISO(timeZone);
}
