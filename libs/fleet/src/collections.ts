/** Clears `set` and returns its former elements. */
export function drainSet<T>(set: Set<T>): T[] {
  const elements = [...set];
  set.clear();
  return elements;
}

const MAX_EXAMPLES = 3;

/** Returns the first `MAX_EXAMPLES` of `names` in sort order, without sorting the whole input. */
export function selectExampleNames(names: Iterable<string>): string[] {
  const exampleNames: string[] = [];
  for (const name of names) {
    if (exampleNames.length === MAX_EXAMPLES && name >= exampleNames.at(-1)!) continue;
    exampleNames.splice(exampleNames.findLastIndex((exampleName) => exampleName < name) + 1, 0, name);
    if (exampleNames.length > MAX_EXAMPLES) exampleNames.pop();
  }
  return exampleNames;
}

/** Orders by code unit, which unlike `localeCompare` is the same on every host. The names must be distinct. */
export function compareByName(a: { name: string }, b: { name: string }): number {
  return a.name < b.name ? -1 : 1;
}

/** Adds `delta` to the count of `key`, and deletes a count of zero. */
export function incrementCount<Key>(counts: Map<Key, number>, key: Key, delta: number): void {
  const count = (counts.get(key) ?? 0) + delta;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
}
