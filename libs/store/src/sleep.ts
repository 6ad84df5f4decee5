import { setTimeout as sleep } from 'node:timers/promises';

/** Resolves to true after `delayMs`, or to false as soon as `signal` aborts. */
export const sleepUnlessAborted = (delayMs: number, signal: AbortSignal): Promise<boolean> =>
  sleep(delayMs, true, { signal }).catch(() => false);

/** Settles as `operation` does, or resolves after `timeoutMs`. `operation` then continues, and its result is ignored. */
export async function waitWithTimeout(operation: Promise<void>, timeoutMs: number): Promise<void> {
  const deferredTimeout = Promise.withResolvers<void>();
  const timer = setTimeout(deferredTimeout.resolve, timeoutMs);
  await Promise.race([operation, deferredTimeout.promise]).finally(() => clearTimeout(timer));
}
