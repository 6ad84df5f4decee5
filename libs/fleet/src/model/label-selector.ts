import { ServiceError } from '../service-error.js';
import type { Labels } from './object.js';

export interface LabelRequirement {
  key: string;
  operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
  values?: string[];
}

export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: LabelRequirement[];
}

/**
 * Whether `labels` contains every entry of `expectedLabels`, as a module's selector requires. True if that is empty.
 */
export function hasLabels(labels: Labels, expectedLabels: Labels | undefined): boolean {
  for (const key in expectedLabels) if (labels[key] !== expectedLabels[key]) return false;
  return true;
}

/** Whether one object can match both selectors, which is true unless they require different values for one key. */
export function canMatchSameObject(selector: Labels = {}, otherSelector: Labels = {}): boolean {
  return Object.keys(selector).every(
    (key) => !Object.hasOwn(otherSelector, key) || otherSelector[key] === selector[key],
  );
}

export function matchesSelector(labels: Labels, { matchLabels, matchExpressions = [] }: LabelSelector): boolean {
  return (
    hasLabels(labels, matchLabels) && matchExpressions.every((requirement) => matchesRequirement(labels, requirement))
  );
}

function matchesRequirement(labels: Labels, { key, operator, values }: LabelRequirement): boolean {
  const hasKey = Object.hasOwn(labels, key);
  if (operator === 'Exists' || operator === 'DoesNotExist') return hasKey === (operator === 'Exists');
  return (hasKey && values?.includes(labels[key]!) === true) === (operator === 'In');
}

/** Bounds query cost: each requirement can need a scan of all clusters. */
const MAX_REQUIREMENTS = 20;
const KEY_PATTERN = String.raw`([A-Za-z0-9][\w./-]*)`;
const EXISTS_PATTERN = new RegExp(String.raw`^(!\s*)?${KEY_PATTERN}$`);
const EQUALITY_PATTERN = new RegExp(String.raw`^${KEY_PATTERN}\s*(!=|==?)\s*([\w.-]*)$`);
const SET_PATTERN = new RegExp(String.raw`^${KEY_PATTERN}\s+(in|notin)\s*\(([\w.,\s-]*)\)$`);

/** Parses the selector syntax of `kubectl -l`. Throws a `ServiceError` if `text` is invalid. */
export function parseSelector(text: string): LabelRequirement[] {
  const terms = text.trim() === '' ? [] : text.split(/,(?![^(]*\))/);
  if (terms.length > MAX_REQUIREMENTS)
    throw new ServiceError(
      'invalid',
      `The label selector has ${terms.length} terms, and the limit is ${MAX_REQUIREMENTS}.`,
    );
  return terms.map((term) => parseRequirement(term.trim()));
}

function parseRequirement(term: string): LabelRequirement {
  const [, negationPrefix, existsKey] = EXISTS_PATTERN.exec(term) ?? [];
  if (existsKey) return { key: existsKey, operator: negationPrefix ? 'DoesNotExist' : 'Exists' };
  const [, key, operator, values = ''] = EQUALITY_PATTERN.exec(term) ?? SET_PATTERN.exec(term) ?? [];
  if (!key) {
    throw new ServiceError(
      'invalid',
      `${JSON.stringify(term)} is not a valid label selector: use key, !key, key=value, key!=value or key in (a,b).`,
    );
  }
  const isNegated = operator === '!=' || operator === 'notin';
  return { key, operator: isNegated ? 'NotIn' : 'In', values: values.split(',').map((value) => value.trim()) };
}
