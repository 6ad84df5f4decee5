import { LRUCache } from 'lru-cache';

export type MemoCache<T> = (key: string, computeValue: () => T) => T;

/** Memoizes `computeValue` by key in an LRU cache of `maxEntries`. Callers with equal keys share one object. */
export function createLruMemo<T extends object>(maxEntries: number): MemoCache<T> {
  // Uses `maxSize`, because `max` preallocates every slot.
  const values = new LRUCache<string, T>({ maxSize: maxEntries, sizeCalculation: () => 1 });
  return (key, computeValue) => {
    let value = values.get(key);
    if (value === undefined) values.set(key, (value = computeValue()));
    return value;
  };
}

/**
 * Memoizes `computeValue` by key with weak references: an entry lasts while its value is reachable, so no size limit is
 * needed.
 */
export function createWeakMemo<T extends object>(): MemoCache<T> {
  const values = new Map<string, WeakRef<T>>();
  const finalizationRegistry = new FinalizationRegistry<string>(
    (key) => values.get(key)?.deref() ?? values.delete(key),
  );
  return (key, computeValue) => {
    let value = values.get(key)?.deref();
    if (value === undefined) {
      values.set(key, new WeakRef((value = computeValue())));
      finalizationRegistry.register(value, key);
    }
    return value;
  };
}

/**
 * Creates a function that returns one shared object for all values with equal JSON. Thousands of targets have identical
 * values, so interning saves most of their memory.
 */
export function createInterner<T extends object>(): (value: T) => T {
  const values = createWeakMemo<T>();
  return (value) => values(JSON.stringify(value), () => value);
}

/** Memoizes `computeValue` by the identity of its argument, for as long as that argument is reachable. */
export function createWeakKeyMemo<Key extends object, Value>(computeValue: (key: Key) => Value): (key: Key) => Value {
  const values = new WeakMap<Key, Value>();
  return (key) => values.getOrInsertComputed(key, computeValue);
}
