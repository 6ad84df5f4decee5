import { type Backoff, getBackoffMs } from './backoff.js';
import type { Clock, Timer } from './clock.js';
import { DelayedKeys } from './delayed-keys.js';
import { FairQueue } from './fair-queue.js';

const DEFAULT_BACKOFF: Backoff = { initialDelayMs: 250, maxDelayMs: 30_000 };
/** After this duration the queue yields to the event loop, so that HTTP requests and Lease renewals are served. */
export const TIME_SLICE_MS = 2;

export interface ReconcileResult {
  /** When to process the key again, in epoch milliseconds. Undefined or Infinity: only after the next `add`. */
  requeueAt?: number;
}

export interface WorkQueueOptions {
  clock: Clock;
  /** Synchronous or asynchronous. `failureCount` is the number of consecutive failures of `key`. */
  handler(key: string, failureCount: number): ReconcileResult | void | Promise<ReconcileResult | void>;
  /** Called when `handler` throws or rejects. The key is retried with `backoff`, and other keys are unaffected. */
  onError?(error: unknown, key: string): void;
  /** The maximum number of concurrent calls of an asynchronous `handler`. Default: 1. */
  concurrency?: number;
  /** As `concurrency`, for each flow. It requires that no key is in two flows. Default: Infinity. */
  flowConcurrency?: number;
  backoff?: Backoff;
  /** Delays are rounded up to a multiple of this, so that keys share timers. Default: 1. */
  timerResolutionMs?: number;
  /** If true, keys accumulate until `resume` is called. */
  startsPaused?: boolean;
  /** Returns a time such that the keys of all earlier events have been added. Default: `clock.now()`. */
  getReceivedWatermark?(): number;
}

/** A pending item for `key`, enqueued once per flow. The first dequeue processes it. */
interface QueueItem {
  key: string;
  flows: string[];
  /** The received watermark when the item was created. */
  watermark: number;
}

/**
 * A deduplicating, delaying, rate-limited queue of keys, as in client-go. A key is never processed concurrently with
 * itself, and is processed once for any number of `add` calls. Processing a key cancels its pending delay.
 */
export class WorkQueue {
  /** In creation order. Includes keys that were added while processing, which are enqueued when that ends. */
  private readonly dirtyItems = new Map<string, QueueItem>();
  private readonly processingItems = new Map<string, QueueItem>();
  private readonly queue: FairQueue<QueueItem>;
  private readonly delayedKeys: DelayedKeys;
  private readonly failureCounts = new Map<string, number>();
  private readonly runningHandlers = new Set<Promise<void>>();
  private sliceTimer?: Timer;
  private concurrency: number;
  private isPaused: boolean;
  private isStopped = false;

  constructor(private readonly options: WorkQueueOptions) {
    const { clock, concurrency = 1, timerResolutionMs = 1, startsPaused = false } = options;
    this.queue = new FairQueue(options.flowConcurrency);
    this.delayedKeys = new DelayedKeys(clock, timerResolutionMs, (key, flow) => this.add(key, flow));
    this.concurrency = concurrency;
    this.isPaused = startsPaused;
  }

  /** The number of pending and processing items. Delayed keys are excluded. */
  get depth(): number {
    return this.dirtyItems.size + this.processingItems.size;
  }

  /** `handler` has finished, successfully or not, for the keys of all events before this time. */
  get processedWatermark(): number {
    const [oldestDirtyItem] = this.dirtyItems.values();
    const initialWatermark = Math.min(this.getReceivedWatermark(), oldestDirtyItem?.watermark ?? Infinity);
    return this.processingItems
      .values()
      .reduce((minWatermark, { watermark }) => Math.min(minWatermark, watermark), initialWatermark);
  }

  /** Whether `key` is pending or processing. */
  has(key: string): boolean {
    return this.dirtyItems.has(key) || this.processingItems.has(key);
  }

  /** Never calls `handler` synchronously. Overrides a backoff delay, because the new event may have fixed the failure. */
  add(key: string, flow = ''): void {
    if (this.isStopped) return;
    const item = this.dirtyItems.getOrInsertComputed(key, () => ({
      key,
      flows: [],
      watermark: this.getReceivedWatermark(),
    }));
    if (item.flows.includes(flow)) return;
    // `concat` allocates the exact length, whereas `push` reserves 17 elements.
    item.flows = item.flows.concat(flow);
    if (!this.processingItems.has(key)) this.queue.push(item, flow);
    this.scheduleSlice();
  }

  /** Adds `key` after `delayMs`, unless it already has an earlier due time. */
  addAfter(key: string, delayMs: number, flow = ''): void {
    if (delayMs <= 0) this.add(key, flow);
    else if (!this.isStopped && delayMs < this.delayedKeys.getDelayMs(key))
      this.delayedKeys.setDelay(key, delayMs, flow);
  }

  /**
   * Processes the pending keys of `flow`, or of all flows, without yielding. Intended for a synchronous `handler`.
   * Returns false if it stopped after `timeoutMs`.
   */
  flushKeys(flow?: string, timeoutMs = Infinity): boolean {
    const { clock } = this.options;
    const endTime = clock.monotonicNow() + timeoutMs;
    while (this.processNextItem(flow)) if (clock.monotonicNow() >= endTime) return false;
    return true;
  }

  /** Running handlers beyond `concurrency` continue. */
  setConcurrency(concurrency: number): void {
    this.concurrency = concurrency;
    this.scheduleSlice();
  }

  resume(): void {
    this.isPaused = false;
    this.scheduleSlice();
  }

  /** Discards pending and delayed keys, and resolves when the running handlers have finished. */
  async stop(): Promise<void> {
    this.isStopped = true;
    this.dirtyItems.clear();
    this.delayedKeys.clear();
    this.sliceTimer?.cancel();
    await Promise.all(this.runningHandlers);
  }

  private get canProcess(): boolean {
    return !this.isPaused && !this.isStopped && this.processingItems.size < this.concurrency;
  }

  private getReceivedWatermark(): number {
    return this.options.getReceivedWatermark?.() ?? this.options.clock.now();
  }

  private scheduleSlice(): void {
    if (this.sliceTimer || !this.canProcess || this.queue.isEmpty) return;
    this.sliceTimer = this.options.clock.setImmediate(() => this.runSlice());
  }

  /** `remainingCount` ends the slice under a fake clock too, if `handler` keeps adding keys. */
  private runSlice(): void {
    const { clock } = this.options;
    const endTime = clock.monotonicNow() + TIME_SLICE_MS;
    let remainingCount = this.dirtyItems.size;
    while (this.processNextItem() && --remainingCount > 0 && clock.monotonicNow() < endTime);
    this.sliceTimer = undefined;
    this.scheduleSlice();
  }

  /** Returns false if there is no item to process, or no capacity for one. */
  private processNextItem(flow?: string): boolean {
    while (this.canProcess) {
      const item = flow === undefined ? this.queue.shift() : this.queue.shiftFlow(flow);
      if (!item) return false;
      // Skips an item that was already dequeued from another flow.
      if (this.dirtyItems.get(item.key) !== item) continue;
      this.processItem(item);
      return true;
    }
    return false;
  }

  private processItem(item: QueueItem): void {
    const { key } = item;
    this.dirtyItems.delete(key);
    this.delayedKeys.delete(key);
    this.processingItems.set(key, item);
    try {
      const result = this.options.handler(key, this.failureCounts.get(key) ?? 0);
      if (result instanceof Promise) this.trackHandler(item, result);
      else this.handleSuccess(item, result);
    } catch (error) {
      this.handleFailure(item, error);
    }
  }

  private trackHandler(item: QueueItem, pendingResult: Promise<ReconcileResult | void>): void {
    const flow = item.flows[0]!;
    this.queue.acquireSlot(flow);
    const runningHandler = pendingResult
      .finally(() => this.queue.releaseSlot(flow))
      .then(
        (result) => this.handleSuccess(item, result),
        (error: unknown) => this.handleFailure(item, error),
      )
      .finally(() => this.runningHandlers.delete(runningHandler));
    this.runningHandlers.add(runningHandler);
  }

  private handleSuccess({ key, flows }: QueueItem, result: ReconcileResult | void): void {
    this.failureCounts.delete(key);
    if (result?.requeueAt !== undefined) this.addAfter(key, result.requeueAt - this.options.clock.now(), flows[0]);
    this.markDone(key);
  }

  private handleFailure({ key, flows }: QueueItem, error: unknown): void {
    const failureCount = (this.failureCounts.get(key) ?? 0) + 1;
    this.failureCounts.set(key, failureCount);
    this.addAfter(key, getBackoffMs(failureCount, this.options.backoff ?? DEFAULT_BACKOFF), flows[0]);
    this.markDone(key);
    this.options.onError?.(error, key);
  }

  private markDone(key: string): void {
    this.processingItems.delete(key);
    const nextItem = this.dirtyItems.get(key);
    nextItem?.flows.forEach((flow) => this.queue.push(nextItem, flow));
    this.scheduleSlice();
  }
}
