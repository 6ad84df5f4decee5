import { Clock, systemClock, type Timer } from './clock.js';

const MAX_IDLE_ITERATIONS = 100_000;

interface FakeTimer {
  dueTime: number;
  callback(): void;
}

/** A clock for tests: time passes only in `advance`, `advanceUntil` and `simulateSuspension`. Immediates run on the real event loop. */
export class FakeClock extends Clock {
  private readonly timers = new Set<FakeTimer>();
  private readonly immediates = new Set<Timer>();
  private elapsedMs = 0;

  /** @param startTime The initial wall-clock time, in epoch milliseconds. */
  constructor(private startTime = Date.now()) {
    super();
  }

  get timerCount(): number {
    return this.timers.size;
  }

  now(): number {
    return this.startTime + Math.floor(this.elapsedMs);
  }

  monotonicNow(): number {
    return this.elapsedMs;
  }

  setTimeout(callback: () => void, delayMs: number): Timer {
    const timer = { dueTime: this.elapsedMs + Math.max(Math.ceil(delayMs), 0), callback };
    this.timers.add(timer);
    return { cancel: () => void this.timers.delete(timer) };
  }

  setImmediate(callback: () => void): Timer {
    const immediate = systemClock.setImmediate(() => this.immediates.delete(immediate) && callback());
    this.immediates.add(immediate);
    return { cancel: () => void this.immediates.delete(immediate) };
  }

  /** Resolves when no immediate or microtask is pending. It does not wait for I/O. */
  async runUntilIdle(): Promise<void> {
    for (let iteration = 0; iteration < MAX_IDLE_ITERATIONS; iteration++) {
      await systemClock.yieldToEventLoop();
      if (this.immediates.size === 0) return;
    }
    throw new Error(`Immediates are still pending after ${MAX_IDLE_ITERATIONS} event loop iterations`);
  }

  /** Fires the timers that are due within `durationMs` in order, and runs until idle after each. */
  async advance(durationMs: number): Promise<void> {
    const endTime = this.elapsedMs + durationMs;
    await this.runUntilIdle();
    while (await this.fireNextTimer(endTime));
  }

  /** Advances timer by timer until `runAssertion` returns. After `timeoutMs` of fake time, rethrows its last error. */
  async advanceUntil<T>(runAssertion: () => T | Promise<T>, timeoutMs = 60_000): Promise<T> {
    const endTime = this.elapsedMs + timeoutMs;
    await this.runUntilIdle();
    do {
      try {
        return await runAssertion();
      } catch {
        await this.runUntilIdle();
      }
    } while (await this.fireNextTimer(endTime));
    return runAssertion();
  }

  /** Simulates a suspended process: time passes, and no timer fires until the next `advance`. */
  simulateSuspension(durationMs: number): void {
    this.elapsedMs += durationMs;
  }

  /** Steps the wall clock, as NTP does. Monotonic time and timers are unaffected. */
  stepWallClock(offsetMs: number): void {
    this.startTime += offsetMs;
  }

  /** Returns false, after moving to `endTime`, if no timer is due by then. */
  private async fireNextTimer(endTime: number): Promise<boolean> {
    let nextTimer: FakeTimer | undefined;
    for (const timer of this.timers) if (timer.dueTime < (nextTimer?.dueTime ?? Infinity)) nextTimer = timer;
    this.elapsedMs = Math.max(this.elapsedMs, Math.min(nextTimer?.dueTime ?? Infinity, endTime));
    if (!nextTimer || nextTimer.dueTime > endTime) return false;
    this.timers.delete(nextTimer);
    nextTimer.callback();
    await this.runUntilIdle();
    return true;
  }
}
