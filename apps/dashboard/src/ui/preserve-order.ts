/**
 * Returns `items` in the order of `referenceItems`. Items that are not in `referenceItems` come last, in input order.
 */
export function preserveOrder<T>(items: T[], referenceItems: T[], getKey: (item: T) => string): T[] {
  if (items === referenceItems) return items;
  const indexesByKey = new Map(referenceItems.map((item, index) => [getKey(item), index]));
  const getIndex = (item: T): number => indexesByKey.get(getKey(item)) ?? referenceItems.length;
  return items.toSorted((a, b) => getIndex(a) - getIndex(b));
}
