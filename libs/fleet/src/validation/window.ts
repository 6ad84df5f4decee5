import { parseDuration } from '../duration.js';
import { WINDOWS } from '../model/names.js';
import { WINDOW_TYPES } from '../model/window.js';
import { sanitizeText } from '../text.js';
import { CronSchedule } from '../windows/cron.js';
import { DEFAULT_TIME_ZONE, isTimeZone, parseTimestamp } from '../windows/time-zone.js';
import {
  addTypeError,
  expectArray,
  expectMaxItems,
  expectOneOf,
  expectStrictObject,
  expectString,
  validateDocument,
  type FieldCheck,
} from './checks.js';
import { quoteText, type Field } from './field.js';
import { checkDnsSubdomain, checkLabelSelector, createResourceShape, createSyntaxCheck } from './kubernetes.js';
import type { ValidationReport } from './report.js';

const MAX_MODULES = 1000;
const MIN_DURATION_MS = 60_000;
const MAX_DURATION_MS = 366 * 86_400_000;

const checkSchedule = expectString((field) => {
  try {
    new CronSchedule(field.text);
  } catch (error) {
    field.addError(`${quoteText(field.text)} is not a cron schedule: ${sanitizeText((error as Error).message)}`);
  }
});

const checkDuration: FieldCheck = (field) => {
  const durationMs = parseDuration(field.text) ?? 0;
  if (durationMs < MIN_DURATION_MS || durationMs > MAX_DURATION_MS)
    addTypeError(field, 'a duration from 1m to 366d, such as 3h or 1h30m');
};

const checkTimestamp = createSyntaxCheck(
  (text) => parseTimestamp(text, DEFAULT_TIME_ZONE) !== undefined,
  'a time such as 2027-12-20T18:00, which is local to each cluster, or 2027-12-20T18:00:00Z',
);

function checkModuleCount(field: Field): void {
  if (field.items.length === 0) field.addError('must not be empty: omit it to match every module');
}

function checkPeriod(spec: Field): void {
  const [scheduleField, durationField, fromField, untilField] = ['schedule', 'duration', 'from', 'until'].map((key) =>
    spec.at(key),
  ) as [Field, Field, Field, Field];
  const isRecurring = scheduleField.isPresent || !(fromField.isPresent || untilField.isPresent);
  const [requiredFields, forbiddenFields] = isRecurring
    ? [
        [scheduleField, durationField],
        [fromField, untilField],
      ]
    : [[fromField, untilField], [durationField]];
  const rule = 'set either schedule and duration, or from and until';
  for (const field of requiredFields) if (!field.isPresent) field.addError(`is required: ${rule}`);
  for (const field of forbiddenFields) if (field.isPresent) field.addError(`is not allowed here: ${rule}`);

  const timeZone = isTimeZone(spec.at('timeZone').text) ? spec.at('timeZone').text : DEFAULT_TIME_ZONE;
  if (
    (parseTimestamp(untilField.text, timeZone) ?? Infinity) <= (parseTimestamp(fromField.text, timeZone) ?? -Infinity)
  )
    untilField.addError(`must be later than from, which is ${quoteText(fromField.text)}`);
}

const checkWindow = expectStrictObject(
  createResourceShape(WINDOWS, {
    'spec!': expectStrictObject(
      {
        'type!': expectOneOf(...WINDOW_TYPES),
        clusterSelector: checkLabelSelector,
        modules: expectArray(checkDnsSubdomain, checkModuleCount, expectMaxItems(MAX_MODULES)),
        schedule: checkSchedule,
        duration: checkDuration,
        from: checkTimestamp,
        until: checkTimestamp,
        timeZone: createSyntaxCheck(isTimeZone, 'an IANA time zone, such as Europe/Berlin'),
      },
      checkPeriod,
    ),
  }),
);

/** Validates any JSON as a MaintenanceWindow. With no errors, `object` matches that type, except for null fields. */
export function validateWindow(object: unknown): ValidationReport {
  return validateDocument(object, checkWindow);
}
