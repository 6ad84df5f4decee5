import { parseDuration } from '#fleet/duration.js';
import { UsageError } from '../exit.js';

const AGE_UNITS = [
  ['d', 86_400],
  ['h', 3_600],
  ['m', 60],
] as const;

/** Returns "45s", "90m" or "3h". As in kubectl, the unit is the largest one with a value of at least 2. */
export function formatAge(timestamp: string): string {
  const ageSeconds = Math.max(0, Math.floor((Date.now() - Date.parse(timestamp)) / 1000));
  const [unit, unitSeconds] = AGE_UNITS.find(([, unitSeconds]) => ageSeconds >= 2 * unitSeconds) ?? ['s', 1];
  return `${Math.floor(ageSeconds / unitSeconds)}${unit}`;
}

export const formatTimestamp = (timestamp: string): string => timestamp.replace(/\.\d+/, '');

export const formatTimeWithAge = (timestamp: string): string =>
  `${formatTimestamp(timestamp)} (${formatAge(timestamp)} ago)`;

/** A timestamp must have a UTC offset, because a local time is ambiguous. */
const RFC_3339 = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/;

function parseTime(text: string): number {
  const datePart = RFC_3339.exec(text)?.[1];
  // `Date` would parse February 30 as a day in March.
  return datePart && new Date(datePart).toJSON()?.startsWith(datePart) ? Date.parse(text) : NaN;
}

/** Parses `value`, an RFC 3339 timestamp or a duration before now, into an ISO timestamp. */
export function parseTimeFlag(flag: string, value: string | undefined): string | undefined {
  if (value === undefined) return undefined;
  const ageMs = parseDuration(value);
  const date = new Date(ageMs === undefined ? parseTime(value) : Date.now() - ageMs);
  if (date.getTime() >= 0) return date.toISOString();
  throw new UsageError(`${flag} takes a time such as 2027-01-02T10:00:00Z or an age such as 1h, not "${value}"`);
}
