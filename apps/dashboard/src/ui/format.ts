const NUMBER_FORMAT = new Intl.NumberFormat('en');
const RELATIVE_TIME_FORMAT = new Intl.RelativeTimeFormat('en', { style: 'narrow' });
const DATE_TIME_FORMAT = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeStyle: 'long' });
const SHORT_DATE_TIME_FORMAT = new Intl.DateTimeFormat('en-GB', {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
});

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

const TIME_UNITS = [
  ['day', DAY_MS],
  ['hour', HOUR_MS],
  ['minute', MINUTE_MS],
] as const;

export const formatNumber = (value: number): string => NUMBER_FORMAT.format(value);

export const formatCount = (value: number, noun: string): string =>
  `${formatNumber(value)} ${noun}${value === 1 ? '' : 's'}`;

export function formatRelativeTime(timestamp: string, now: number): string {
  const elapsedMs = now - Date.parse(timestamp);
  const unit = TIME_UNITS.find(([, unitMs]) => elapsedMs >= unitMs);
  return unit ? RELATIVE_TIME_FORMAT.format(-Math.floor(elapsedMs / unit[1]), unit[0]) : 'just now';
}

/** Returns `timestamp` unchanged if it is invalid, as a URL parameter can be. */
export const formatDateTime = (timestamp: string): string =>
  Date.parse(timestamp) ? DATE_TIME_FORMAT.format(new Date(timestamp)) : timestamp;

export const formatShortDateTime = (timestamp: string): string => SHORT_DATE_TIME_FORMAT.format(new Date(timestamp));

export const toIsoString = (epochMs: number): string => new Date(epochMs).toISOString();

/** `AwaitingApproval` becomes `Awaiting approval`. */
export const toSentenceCase = (name: string): string =>
  name.replace(/\B[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
