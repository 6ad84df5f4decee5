import { parseDuration } from '../duration.js';
import { getKernelVariables } from '../plan/template.js';
import {
  expectMaxItems,
  type FieldCheck,
  expectStrictObject,
  expectUniqueItems,
  expectArray,
  addTypeError,
  checkNonEmpty,
  expectOneOf,
  expectString,
} from './checks.js';
import { type Field, quoteText } from './field.js';
import { checkLabelSelector, checkLabelValue } from './kubernetes.js';
import { VALIDATION_LIMITS } from './limits.js';
import { checkMetricGates } from './metric-gate.js';

/** The status poll interval of the work agent on a single-node spoke. */
const POLL_INTERVAL_MS = 60_000;

export const expectIntOrPercent =
  (min: number): FieldCheck =>
  (field) => {
    const percent = Number(/^(\d{1,3}(?:\.\d{1,6})?)%$/.exec(field.text)?.[1]);
    const count = Number.isSafeInteger(field.value) ? (field.value as number) : NaN;
    if (count >= min || (percent <= 100 && (percent > 0 || min === 0))) return;
    addTypeError(field, `an integer of at least ${min}, or a percentage ${min > 0 ? 'above 0%, ' : ''}up to 100%`);
  };

export const checkKernelRelease: FieldCheck = expectString((field) => {
  if (/^[!-~]{1,128}$/.test(field.text) && getKernelVariables(field.text)) return;
  field.addError(`${quoteText(field.text)} is not a kernel release, as uname -r prints it`);
});

const checkDuration: FieldCheck = (field) => {
  if (parseDuration(field.text) === undefined) addTypeError(field, 'a duration such as 90s, 15m or 1h30m');
};

const checkWave = expectStrictObject({
  'name!': expectString(checkNonEmpty, checkLabelValue),
  selector: checkLabelSelector,
  size: expectIntOrPercent(1),
  approval: expectOneOf('Automatic', 'Manual'),
});

function checkPinScope(pin: Field): void {
  const selector = pin.at('selector');
  const isEmpty = selector.at('matchLabels').keys.length + selector.at('matchExpressions').items.length === 0;
  if (selector.isPresent && selector.isValid && isEmpty) selector.addWarning('is empty, so it pins every cluster');
}

export const checkPin: FieldCheck = expectStrictObject(
  { 'selector!': checkLabelSelector, reason: expectString() },
  checkPinScope,
);
const checkDrainTimeout: FieldCheck = (field) => {
  checkDuration(field);
  if (parseDuration(field.text) === 0) field.addError('must be greater than zero, or every drain times out');
};

const checkNodes = expectStrictObject({
  maxUnavailable: expectIntOrPercent(1),
  drain: expectStrictObject({ podSelector: checkLabelSelector, timeout: checkDrainTimeout }),
});

function checkRolloutDurations(field: Field): void {
  const [soakField, deadlineField] = [field.at('soak'), field.at('progressDeadline')];
  if ((parseDuration(soakField.text) ?? Infinity) < POLL_INTERVAL_MS) {
    soakField.addWarning("is under 60s, so a slow spoke can pass on the previous revision's counts");
  }
  if (parseDuration(deadlineField.text) === 0)
    deadlineField.addError('must be greater than zero, or every cluster fails on delivery');
}

export const checkRollout: FieldCheck = expectStrictObject(
  {
    waves: expectArray(checkWave, expectMaxItems(VALIDATION_LIMITS.waves), expectUniqueItems('name')),
    analysis: checkMetricGates,
    maxConcurrency: expectIntOrPercent(1),
    soak: checkDuration,
    progressDeadline: checkDuration,
    maxFailures: expectIntOrPercent(0),
    maxNodeLoss: expectIntOrPercent(0),
    onFailure: expectOneOf('Halt', 'Rollback'),
    nodes: checkNodes,
  },
  checkRolloutDurations,
);
