import { distance } from 'fastest-levenshtein';
import { isRecord } from '../model/object.js';
import { Field, quoteText } from './field.js';
import { VALIDATION_LIMITS } from './limits.js';
import type { ValidationReport } from './report.js';

/** Adds errors and warnings to `field`. The object combinators call it only if the field is present. */
export type FieldCheck = (field: Field) => void;

/** Runs `check` on `document`, unless the document exceeds the depth or size limit in `VALIDATION_LIMITS`. */
export function validateDocument(document: unknown, check: FieldCheck): ValidationReport {
  const root = new Field(document);
  const valueCount = countValues(document, VALIDATION_LIMITS.nesting);
  if (valueCount === Infinity) root.addError(`is nested more than ${VALIDATION_LIMITS.nesting} levels deep`);
  else if (valueCount > VALIDATION_LIMITS.values) root.addError(`has more than ${VALIDATION_LIMITS.values} values`);
  else check(root);
  return root.report;
}

export const isDeeperThan = (maxDepth: number, value: unknown): boolean => countValues(value, maxDepth) === Infinity;

/** Returns Infinity if `value` is nested deeper than `maxDepth`. */
function countValues(value: unknown, maxDepth: number): number {
  if (typeof value !== 'object' || value === null) return 1;
  if (maxDepth === 0) return Infinity;
  let valueCount = 1;
  for (const child of Array.isArray(value) ? value : Object.values(value)) {
    if ((valueCount += countValues(child, maxDepth - 1)) === Infinity) break;
  }
  return valueCount;
}

const BOOLEAN_DESCRIPTION = 'true or false';

export function addTypeError(field: Field, expectedType: string): void {
  const { value } = field;
  const isScalar = typeof value === 'number' || typeof value === 'boolean';
  const description = `must be ${expectedType}, not ${isScalar ? String(value) : describeValue(value)}`;
  if (isScalar && expectedType === 'a string') field.addError(`${description}: put it in quotes`);
  else if (isQuotedValue(value, expectedType))
    field.addError(`${description}, which is a quoted string: remove the quotes`);
  else field.addError(description);
}

function isQuotedValue(value: unknown, expectedType: string): boolean {
  if (typeof value !== 'string') return false;
  return expectedType.startsWith('an integer')
    ? /^-?\d+$/.test(value)
    : expectedType === BOOLEAN_DESCRIPTION && /^(?:true|false)$/.test(value);
}

function describeValue(value: unknown): string {
  if (typeof value === 'string') return quoteText(value);
  if (Array.isArray(value)) return 'a list';
  return isRecord(value) ? 'an object' : 'null';
}

const createTypeCheck =
  (expectedType: string, hasType: (value: unknown) => boolean, rules: FieldCheck[]): FieldCheck =>
  (field) => {
    if (!hasType(field.value)) return addTypeError(field, expectedType);
    for (const rule of rules) rule(field);
  };

export const acceptAnyValue: FieldCheck = () => undefined;

export const checkBoolean: FieldCheck = createTypeCheck(BOOLEAN_DESCRIPTION, (value) => typeof value === 'boolean', []);

export const expectString = (...rules: FieldCheck[]): FieldCheck =>
  createTypeCheck('a string', (value) => typeof value === 'string', rules);

export const checkNonEmpty: FieldCheck = (field) => {
  const { value } = field;
  if (value === '' || (Array.isArray(value) && value.length === 0)) field.addError('must not be empty');
};

/** Skips `check` for the empty string, in a field where it selects the default. */
export const allowEmpty =
  (check: FieldCheck): FieldCheck =>
  (field) => {
    if (field.value !== '') check(field);
  };

export const expectInteger = (min = -Infinity, max = Infinity): FieldCheck =>
  createTypeCheck('an integer', Number.isInteger, [
    (field) => {
      if ((field.value as number) < min) field.addError(`must be ${min} or more`);
      if ((field.value as number) > max) field.addError(`must be ${max} or less`);
    },
  ]);

export const expectInt32 = (min = -(2 ** 31)): FieldCheck => expectInteger(min, 2 ** 31 - 1);

/** Requires an object to have at most one of `keys`, and at least one unless `isOptional`. */
export const expectOneKey =
  (keys: readonly string[], { isOptional = false } = {}): FieldCheck =>
  (field) => {
    const presentKeys = field.keys.filter((key) => keys.includes(key) && field.at(key).isPresent);
    if (presentKeys.length > 1) field.addError(`has ${presentKeys.join(' and ')}: keep one`);
    // An unknown key can be an alternative that a newer API adds.
    const hasUnknownKey = field.keys.some((key) => !keys.includes(key) && isRecord(field.at(key).value));
    if (presentKeys.length === 0 && !isOptional && !hasUnknownKey) field.addError(`needs one of ${keys.join(', ')}`);
  };

export const expectOneOf = (...choices: readonly string[]): FieldCheck =>
  expectString((field) => {
    if (choices.includes(field.text)) return;
    field.addError(`must be ${choices.length > 1 ? 'one of ' : ''}${choices.join(', ')}, not ${quoteText(field.text)}`);
  });

export const expectArray = (checkItem: FieldCheck, ...rules: FieldCheck[]): FieldCheck =>
  createTypeCheck('a list', Array.isArray, [...rules, (field) => field.items.forEach((entry) => checkItem(entry))]);

export const expectMaxItems =
  (max: number): FieldCheck =>
  (field) => {
    const { length } = field.value as unknown[];
    if (length > max) field.addError(`has ${length} entries, and the limit is ${max}`);
  };

/** Requires the strings in an array, or the `key` properties of its items, to be unique. */
export const expectUniqueItems =
  (...key: [string] | []): FieldCheck =>
  (field) => {
    const seenValues = new Set<string>();
    for (const entry of field.items.map((item) => item.at(...key))) {
      if (entry.text && seenValues.has(entry.text)) entry.addError(`${quoteText(entry.text)} appears twice`);
      seenValues.add(entry.text);
    }
  };

export const expectRecord = (checkValue: FieldCheck, ...rules: FieldCheck[]): FieldCheck =>
  createTypeCheck('an object', isRecord, [(field) => field.keys.forEach((key) => checkValue(field.at(key))), ...rules]);

/** The check for each property. A key with the suffix `!` is required. */
export type ObjectShape = Readonly<Record<string, FieldCheck>>;

type UnknownFieldHandler = (field: Field, hint: string) => void;

function createObjectCheckFactory(
  onUnknownField?: UnknownFieldHandler,
): (shape: ObjectShape, ...rules: FieldCheck[]) => FieldCheck {
  return (shape, ...rules) => {
    const checks = new Map(Object.entries(shape).map(([key, check]) => [key.replace(/!$/, ''), check]));
    const requiredKeys = [...checks.keys()].filter((key) => !Object.hasOwn(shape, key));
    const checkFields: FieldCheck = (field) => {
      for (const key of requiredKeys) if (!field.at(key).isPresent) field.at(key).addError('is required');
      for (const key of field.keys) {
        const child = field.at(key);
        const check = checks.get(key);
        if (!check) onUnknownField?.(child, formatSpellingHint(key, checks.keys()));
        else if (child.isPresent) check(child);
      }
    };
    return createTypeCheck('an object', isRecord, [checkFields, ...rules]);
  };
}

/** Checks an object of a third-party API, which can be newer than modfleet. An unknown field is a warning. */
export const expectObject = createObjectCheckFactory((field, hint) =>
  field.addWarning(`is not a recognized field${hint}`),
);

/** Checks an object of modfleet's own API. An unknown field is an error. */
export const expectStrictObject = createObjectCheckFactory((field, hint) =>
  field.addError(`is not a known field${hint}`),
);

/** Checks the fields that `shape` lists. An unknown field is ignored. */
export const expectLooseObject = createObjectCheckFactory();

/**
 * Returns `; did you mean "x"?` if an entry of `knownWords` is within a small edit distance of `word`, and ''
 * otherwise.
 */
export function formatSpellingHint(word: string, knownWords: Iterable<string>): string {
  let closestMatch = { hint: '', edits: Math.min(4, 1 + Math.ceil(word.length / 3)) };
  for (const candidate of knownWords) {
    if (Math.abs(candidate.length - word.length) >= closestMatch.edits) continue;
    const editDistance = distance(word.toLowerCase(), candidate.toLowerCase());
    if (editDistance < closestMatch.edits)
      closestMatch = { hint: `; did you mean "${candidate}"?`, edits: editDistance };
  }
  return closestMatch.hint;
}
