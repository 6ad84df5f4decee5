import { isRecord } from './model/object.js';

/**
 * Deep equality of JSON data, in which an undefined property equals an absent one. It is several times as fast as
 * `isDeepStrictEqual`, but does not compare the content of a Map or Set.
 */
export function isSameJson(firstValue: unknown, secondValue: unknown): boolean {
  if (firstValue === secondValue) return true;
  if (Array.isArray(firstValue)) {
    const hasSameLength = Array.isArray(secondValue) && firstValue.length === secondValue.length;
    return hasSameLength && firstValue.every((item, index) => isSameJson(item, secondValue[index]));
  }
  if (!isRecord(firstValue) || !isRecord(secondValue)) return false;
  for (const key in firstValue) if (!isSameJson(firstValue[key], secondValue[key])) return false;
  for (const key in secondValue) if (secondValue[key] !== undefined && !Object.hasOwn(firstValue, key)) return false;
  return true;
}
