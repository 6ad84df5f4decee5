import type { IntOrPercent } from '../model/policy.js';

/** Converts a valid `amount` to an integer. A percentage of `totalCount` rounds down by default, so a limit is never exceeded. */
export function resolveAmount(
  amount: IntOrPercent,
  totalCount: number,
  roundValue: (value: number) => number = Math.floor,
): number {
  return typeof amount === 'number' ? amount : roundValue((Number.parseFloat(amount) * totalCount) / 100);
}
