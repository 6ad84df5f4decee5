import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import { Clock } from '#kube/workqueue/clock.js';
import { RenewableDeadline } from '#kube/workqueue/renewable-deadline.js';

export const MAX_WRITE_CONCURRENCY = 32;
/** How many writes may wait in a saturated API server. A lower value reduces throughput; a higher one delays other clients. */
const QUEUED_WRITE_COUNT = 8;
/** So few concurrent writes do not delay each other, so they also measure the API server's unloaded latency. */
const UNLOADED_CONCURRENCY = 2;
/** The time that an edit takes, on a busy hub, to wait for a policy, store its state and write its first work. */
const EDIT_PRIORITY_MS = 500;
/** A leaky bucket, so that continuous edits have priority for half of the time, after a burst of four. */
const MS_PER_EDIT = 2 * EDIT_PRIORITY_MS;
const BURST_ALLOWANCE_MS = 3 * MS_PER_EDIT;
/** A few writes show only their own concurrency, so an estimate must not limit later deletes and agent works. */
const ESTIMATE_TTL_MS = 10_000;
/** The weight of a new sample in a moving average. */
const SMOOTHING_FACTOR = 0.3;

const updateAverage = (average: number | undefined, sample: number): number =>
  average === undefined ? sample : average + SMOOTHING_FACTOR * (sample - average);

/** Adapts the concurrency of work writes to what the API server can process, and emits each new limit. */
@Injectable()
export class WriteLimiter extends EventEmitter<{ changed: [limit: number] }> {
  readonly #editPriority: RenewableDeadline;
  readonly #estimateExpiry: RenewableDeadline;
  #bucketEmptyAt = -Infinity;
  #inFlightCount = 0;
  #unloadedLatencyMs: number | undefined;
  /** How many writes the API server processes at once, without those that wait. */
  #serverConcurrency: number | undefined;

  constructor(private readonly clock: Clock) {
    super();
    this.#editPriority = new RenewableDeadline(clock, EDIT_PRIORITY_MS, () => this.#emitLimit());
    this.#estimateExpiry = new RenewableDeadline(clock, ESTIMATE_TTL_MS, (isValid) => {
      if (isValid) return;
      this.#serverConcurrency = undefined;
      this.#emitLimit();
    });
  }

  /** Call when a module is edited, so that its sequential requests do not wait behind another module's fan-out. */
  prioritizeEdit(): void {
    const now = this.clock.monotonicNow();
    if (this.#bucketEmptyAt - now > BURST_ALLOWANCE_MS) return;
    this.#bucketEmptyAt = Math.max(this.#bucketEmptyAt, now) + MS_PER_EDIT;
    this.#editPriority.renewDeadline(now);
  }

  /** Calls `sendWrite` and, if it succeeds, adapts the limit to its latency. */
  async runMeasuredWrite<T>(sendWrite: () => Promise<T>): Promise<T> {
    const startTime = this.clock.monotonicNow();
    const concurrency = ++this.#inFlightCount;
    try {
      const response = await sendWrite();
      this.#addSample(this.clock.monotonicNow() - startTime, concurrency);
      return response;
    } finally {
      this.#inFlightCount--;
    }
  }

  stop(): void {
    this.#editPriority.expireDeadline();
    this.#estimateExpiry.expireDeadline();
  }

  /** By Little's law, the writes in service are the throughput, `concurrency / latencyMs`, times the unloaded latency. */
  #addSample(latencyMs: number, concurrency: number): void {
    if (concurrency <= UNLOADED_CONCURRENCY)
      this.#unloadedLatencyMs = updateAverage(this.#unloadedLatencyMs, latencyMs);
    else if (this.#unloadedLatencyMs) {
      this.#estimateExpiry.renewDeadline(this.clock.monotonicNow());
      const serviceRatio = Math.min(this.#unloadedLatencyMs / latencyMs, 1);
      this.#serverConcurrency = updateAverage(this.#serverConcurrency, concurrency * serviceRatio);
      this.#emitLimit();
    }
  }

  #emitLimit(): void {
    const limit = Math.min(Math.round(this.#serverConcurrency ?? Infinity) + QUEUED_WRITE_COUNT, MAX_WRITE_CONCURRENCY);
    this.emit('changed', this.#editPriority.isValid ? UNLOADED_CONCURRENCY : limit);
  }
}
