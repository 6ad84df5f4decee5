import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { ServiceError } from '#fleet/service-error.js';
import { Clock } from '#kube/workqueue/clock.js';
import { Informers } from '../informers.js';

/** Bounds memory: each running preview has its own copy of a module's targets. */
export const MAX_RUNNING_PREVIEWS = 4;
export const MAX_QUEUED_PREVIEWS = 60;
const TIME_SLICE_MS = 5;

/** Runs plans and preflight checks, which read the whole fleet, without blocking the event loop. */
@Injectable()
export class PreviewScheduler {
  readonly #limiter = pLimit(MAX_RUNNING_PREVIEWS);
  #sliceStartedAt: number;
  #lastYield = Promise.resolve();

  constructor(
    private readonly clock: Clock,
    private readonly informers: Informers,
  ) {
    this.#sliceStartedAt = clock.monotonicNow();
  }

  /** Rejects immediately if the informers have not synced or the queue is full. */
  async runPreview<Result>(runTask: () => Promise<Result>): Promise<Result> {
    if (!this.informers.hasSynced)
      throw new ServiceError('unavailable', 'modfleet has not synced with the hub yet. Retry shortly.');
    const maxCount = MAX_RUNNING_PREVIEWS + MAX_QUEUED_PREVIEWS;
    if (this.#limiter.activeCount + this.#limiter.pendingCount >= maxCount) {
      const cause = `${maxCount} plans and preflight checks are running or queued, which is the limit`;
      throw new ServiceError('unavailable', `${cause}. Retry shortly.`);
    }
    return this.#limiter(async () => {
      if (this.#hasSliceElapsed) await this.#yieldToEventLoop();
      return runTask();
    });
  }

  /** Calls `visit` for each of `items`, and yields to the event loop whenever the time slice has elapsed. */
  async forEach<Item>(items: Iterable<Item>, visitItem: (item: Item) => void): Promise<void> {
    for (const item of items) {
      visitItem(item);
      if (this.#hasSliceElapsed) await this.#yieldToEventLoop();
    }
  }

  get #hasSliceElapsed(): boolean {
    return this.clock.monotonicNow() - this.#sliceStartedAt >= TIME_SLICE_MS;
  }

  /** The yields are chained, so that one iteration of the event loop runs one time slice of one preview. */
  #yieldToEventLoop(): Promise<void> {
    return (this.#lastYield = this.#lastYield.then(async () => {
      await this.clock.yieldToEventLoop();
      this.#sliceStartedAt = this.clock.monotonicNow();
    }));
  }
}
