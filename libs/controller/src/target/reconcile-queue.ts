import { parseTargetKey, toTargetKey } from '#fleet/observation.js';
import type { Clock } from '#kube/workqueue/clock.js';
import { TIME_SLICE_MS, WorkQueue, type ReconcileResult } from '#kube/workqueue/work-queue.js';

export interface ReconcileQueueOptions {
  clock: Clock;
  /** Returns a time such that all earlier events have been enqueued. */
  getReceivedWatermark(this: void): number;
  /** The clusters to reconcile in a pass over the whole `module`. */
  listClusters(module: string): Iterable<string>;
  reconcileTarget(module: string, cluster: string): ReconcileResult;
  /** Called at the end of a pass over the whole `module`, before any other event is processed. */
  completeModule(module: string): ReconcileResult;
  /** `key` is a target key or a module name. It is retried with backoff. */
  onError(this: void, error: unknown, key: string): void;
}

/** Every target has a timer during its grace period, so timers that are this close share a slot. */
const TIMER_RESOLUTION_MS = 50;
const SLICE_GROWTH_DELAY_MS = 1000;

/** The synchronous work queue of targets, with a second kind of key for all targets of a module. It starts paused. */
export class ReconcileQueue {
  /** One flow for each module. */
  readonly #targets: WorkQueue;
  readonly #modules: WorkQueue;
  /** By module name: the flushes for which `tryFlushTargets` has returned false. `startTime` is monotonic. */
  readonly #pendingFlushes = new Map<string, { startTime: number; timeoutMs: number }>();
  #activeModule: string | undefined;

  constructor(private readonly options: ReconcileQueueOptions) {
    const { clock, getReceivedWatermark, onError } = options;
    const commonOptions = {
      clock,
      getReceivedWatermark,
      onError,
      startsPaused: true,
      timerResolutionMs: TIMER_RESOLUTION_MS,
    };
    this.#targets = new WorkQueue({
      ...commonOptions,
      handler: (key) => options.reconcileTarget(...parseTargetKey(key)),
    });
    this.#modules = new WorkQueue({ ...commonOptions, handler: (module) => this.#reconcileModule(module) });
  }

  /** A pending pass over a whole module counts as one. */
  get depth(): number {
    return this.#targets.depth + this.#modules.depth;
  }

  /** Every event before this time has been reconciled. */
  get processedWatermark(): number {
    return Math.min(this.#targets.processedWatermark, this.#modules.processedWatermark);
  }

  get hasPendingModules(): boolean {
    return this.#modules.depth > 0;
  }

  /** Whether a pass over the whole `module` is pending or running. */
  hasPendingModule(module: string): boolean {
    return this.#modules.has(module);
  }

  /** Enqueues one target or, if `cluster` is undefined, all targets of `module`. */
  enqueueTargets(module: string, cluster?: string): void {
    if (cluster === undefined) return this.#modules.add(module, module);
    const isCoveredByModulePass = this.#modules.has(module) && module !== this.#activeModule;
    if (!isCoveredByModulePass) this.#targets.add(toTargetKey(module, cluster), module);
  }

  /** Reconciles the pending targets of `module`, or of all modules, without yielding. */
  flushTargets(module?: string): void {
    this.#targets.flushKeys(module);
    this.#modules.flushKeys(module);
  }

  /**
   * Like `flushTargets`, but returns false after one time slice, so that the caller yields and retries. After
   * `SLICE_GROWTH_DELAY_MS` of retries, each call doubles the slice, so that continuous events cannot starve the caller.
   */
  tryFlushTargets(module: string): boolean {
    const now = this.options.clock.monotonicNow();
    const flush = this.#pendingFlushes.getOrInsert(module, { startTime: now, timeoutMs: TIME_SLICE_MS });
    if (now >= flush.startTime + SLICE_GROWTH_DELAY_MS) flush.timeoutMs *= 2;
    const isFlushed = [this.#targets, this.#modules].every((queue) => queue.flushKeys(module, flush.timeoutMs));
    if (isFlushed) this.#pendingFlushes.delete(module);
    return isFlushed;
  }

  resume(): void {
    this.#targets.resume();
    this.#modules.resume();
  }

  async stop(): Promise<void> {
    await Promise.all([this.#targets.stop(), this.#modules.stop()]);
  }

  /** The pass does not yield, so no reader sees some of the module's targets on an edit and others not. */
  #reconcileModule(module: string): ReconcileResult {
    for (const cluster of this.options.listClusters(module)) this.#targets.add(toTargetKey(module, cluster), module);
    this.#activeModule = module;
    try {
      this.#targets.flushKeys(module);
      return this.options.completeModule(module);
    } finally {
      this.#activeModule = undefined;
    }
  }
}
