import { setTimeout as sleep } from 'node:timers/promises';

type Assertion<T> = () => T | Promise<T>;

/**
 * Polls `assertion` until it stops throwing, and returns its result. After `timeoutMs`, throws its last error.
 * The interval grows from 25 ms to `maxIntervalMs`, so that a long wait takes little CPU from concurrent tests.
 */
export async function waitUntil<T>(assertion: Assertion<T>, timeoutMs = 30_000, maxIntervalMs = 500): Promise<T> {
  const startedAt = Date.now();
  for (;;) {
    try {
      return await assertion();
    } catch (error) {
      const elapsedMs = Date.now() - startedAt;
      if (elapsedMs > timeoutMs) throw error;
      await sleep(Math.min(25 + elapsedMs / 4, maxIntervalMs));
    }
  }
}
