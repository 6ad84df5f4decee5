import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { drainSet } from '#fleet/collections.js';
import type { ObservationKind } from '#fleet/observation.js';

export const MAX_BATCH_ROWS = 2000;

/** Group commit: the next write waits this long for each target of the last one, so that concurrent changes share a batch. */
const WRITE_INTERVAL_PER_TARGET_MS = 20;
const MAX_WRITE_INTERVAL_MS = 100;
/** A leaky bucket: changes are not debounced up to one per `MS_PER_CHANGE`, plus `BURST_ALLOWANCE_MS` of credit. */
const MS_PER_CHANGE = 4;
const BURST_ALLOWANCE_MS = 200;
/** A burst is written after `DEBOUNCE_MS` with no change, when it fills a batch, or after `MAX_DELAY_MS`. */
const DEBOUNCE_MS = 100;
const MAX_DELAY_MS = 1000;

/** Collects changed keys, and decides when to write them. It stores no values, so the fleet's size bounds it. */
export class DirtyKeyBuffer {
  private readonly keys = { clusters: new Set<string>(), targets: new Set<string>(), modules: new Set<string>() };
  private changeCount = 0;
  private bucketEmptyAt = 0;
  private nextTargetWriteAt = 0;
  private isFlushRequested = false;
  private resolveWait?: () => void;

  markDirty(kind: ObservationKind, key: string): void {
    this.keys[kind].add(key);
    this.changeCount++;
    this.resolveWait?.();
  }

  /** Makes `waitUntilDue` resolve, even if no key is dirty. */
  requestFlush(): void {
    this.isFlushRequested = true;
    this.resolveWait?.();
  }

  takeKeys(): { keys: Record<ObservationKind, string[]>; isFlushRequested: boolean } {
    const { isFlushRequested } = this;
    const { clusters, targets, modules } = this.keys;
    this.changeCount = 0;
    this.isFlushRequested = false;
    const keys = { clusters: drainSet(clusters), targets: drainSet(targets), modules: drainSet(modules) };
    return { keys, isFlushRequested };
  }

  async waitUntilDue(): Promise<void> {
    if (this.changeCount === 0 && !this.isFlushRequested) {
      await new Promise<void>((resolve) => (this.resolveWait = resolve));
    }
    this.resolveWait = undefined;
    const delayMs = this.isFlushRequested ? 0 : this.nextTargetWriteAt - performance.now();
    // Even with no delay, yielding adds the other changes of the same event to the batch.
    await (delayMs > 0 ? sleep(delayMs) : setImmediate());
    if (this.bucketEmptyAt - performance.now() > BURST_ALLOWANCE_MS) await this.debounceChanges(MAX_BATCH_ROWS);
    // An instantaneous burst comes from a module edit, whose targets change several more times within a second.
    else if (this.keys.targets.size * MS_PER_CHANGE > BURST_ALLOWANCE_MS) await this.debounceChanges(Infinity);
    const now = performance.now();
    const intervalMs = Math.min(this.keys.targets.size * WRITE_INTERVAL_PER_TARGET_MS, MAX_WRITE_INTERVAL_MS);
    if (intervalMs > 0) this.nextTargetWriteAt = now + intervalMs;
    const bucketEmptyAt = Math.max(this.bucketEmptyAt, now) + this.keys.targets.size * MS_PER_CHANGE;
    this.bucketEmptyAt = Math.min(bucketEmptyAt, now + 2 * BURST_ALLOWANCE_MS);
  }

  private async debounceChanges(maxTargets: number): Promise<void> {
    const deadline = performance.now() + MAX_DELAY_MS;
    let previousCount = -1;
    while (previousCount !== this.changeCount && !this.isFlushRequested) {
      if (this.keys.targets.size >= maxTargets || performance.now() >= deadline) return;
      previousCount = this.changeCount;
      await sleep(DEBOUNCE_MS);
    }
  }
}
