import type { Logger } from 'pino';
import type { KubeApi, KubeObject, ListOptions, ListPage, ListScope, Resource, WatchEvent } from '../client/api.js';
import { hasStatus } from '../client/api.js';
import { type Backoff, getBackoffMs } from '../workqueue/backoff.js';
import type { Clock } from '../workqueue/clock.js';
import { FreshnessTracker } from './freshness-tracker.js';
import { type ObjectHandlers, ObjectStore } from './object-store.js';

const PAGE_SIZE = 500;
/** Reads from the API server's watch cache. With resourceVersion 0, the API server would ignore `limit`. */
const WATCH_CACHE_LIST_OPTIONS: ListOptions = { resourceVersion: '1', resourceVersionMatch: 'NotOlderThan' };
const WATCH_TIMEOUT_SECONDS = 5;
/** Used after a list, an error or a truncated watch, so that the next sync is confirmed sooner. */
const SHORT_WATCH_TIMEOUT_SECONDS = 1;
/** A watch that exceeds its timeout by more than this indicates that the process was suspended. */
const MAX_WATCH_OVERRUN_MS = 6000;
const BACKOFF: Backoff = { initialDelayMs: 250, maxDelayMs: 3000 };
/** Prevents a busy loop if a proxy closes every watch immediately. */
const MIN_WATCH_INTERVAL_MS = 100;

export interface InformerOptions<Raw, View> extends ObjectHandlers<Raw, View> {
  clock: Clock;
  log: Logger;
  scope?: ListScope;
  /** Smaller pages lower the peak memory of a list. Default: `PAGE_SIZE`. */
  pageSize?: number;
  /**
   * The first list may come from the API server's watch cache, and lag as a watch does. A consistent list can make the
   * API server decode every object of the type from etcd, including those that `scope` excludes.
   */
  allowsCachedList?: boolean;
  /** Longer watches use less CPU when idle, and detect a dead connection later. Default: `WATCH_TIMEOUT_SECONDS`. */
  watchTimeoutSeconds?: number;
  /** The API server need not serve this type. Until it first does, the informer is empty and fresh. */
  isOptional?: boolean;
  /** With `isOptional`: the informer is also empty and fresh after the type is deleted. */
  toleratesTypeDeletion?: boolean;
  /** With `isOptional`: how often to list a type that is not served. Default: `BACKOFF.maxDelayMs`. */
  missingTypeRetryMs?: number;
  /** Called when `hasSynced`, `isFresh` or `isTypeMissing` changes. */
  onStatusChange?(): void;
}

/** Caches a view of every object of one type by list and watch, and tracks whether the cache is fresh. */
export class Informer<Raw extends KubeObject, View> {
  /** A full list has completed. */
  hasSynced = false;
  /** The API server does not serve this type. */
  isTypeMissing = false;
  /** The last list or watch error. Cleared by the next confirmed sync. */
  lastError: Error | undefined;
  errorCount = 0;

  private readonly clock: Clock;
  private readonly maxWatchTimeoutSeconds: number;
  private readonly store: ObjectStore<Raw, View>;
  private readonly freshnessTracker: FreshnessTracker;
  private readonly stopController = new AbortController();
  /** Aborts the current iteration of `run`. */
  private iterationController = new AbortController();
  private readonly relistRequests: PromiseWithResolvers<void>[] = [];
  private isStarted = false;
  private wasTypeServed = false;
  private needsList = true;
  private allowsCachedList: boolean;
  /** Every change up to this resourceVersion has been applied. */
  private lastSyncResourceVersion = 0;
  private watchTimeoutSeconds = SHORT_WATCH_TIMEOUT_SECONDS;
  private consecutiveFailureCount = 0;
  private notifiedStatus = 'false,false,false';

  constructor(
    private readonly api: KubeApi,
    private readonly resource: Resource,
    private readonly options: InformerOptions<Raw, View>,
  ) {
    this.clock = options.clock;
    this.allowsCachedList = options.allowsCachedList ?? false;
    this.maxWatchTimeoutSeconds = options.watchTimeoutSeconds ?? WATCH_TIMEOUT_SECONDS;
    this.freshnessTracker = new FreshnessTracker(api, resource, {
      clock: this.clock,
      scope: options.scope ?? {},
      watchTimeoutSeconds: this.maxWatchTimeoutSeconds,
      onSync: () => this.clearError(),
      onChange: () => this.notifyStatus(),
    });
    this.store = new ObjectStore(options, (error, key) => {
      this.errorCount++;
      options.log.error({ err: error, resource: resource.plural, key }, 'Informer event handler failed');
    });
  }

  get isFresh(): boolean {
    return this.freshnessTracker.isFresh;
  }

  /** The latest monotonic time at which the cache is known to have been up to date. */
  get lastSyncTime(): number {
    return this.freshnessTracker.lastSyncTime;
  }

  get size(): number {
    return this.store.size;
  }

  get(name: string, namespace?: string): View | undefined {
    return this.store.get({ name, namespace });
  }

  /** Also true for an object that has no view because `transform` threw. Check it before treating an object as deleted. */
  has(name: string, namespace?: string): boolean {
    return this.store.has({ name, namespace });
  }

  values(): IterableIterator<View> {
    return this.store.values();
  }

  start(): void {
    if (!this.isStarted) void this.run();
    this.isStarted = true;
  }

  /** No callback runs after this call, and the informer cannot be restarted. */
  stop(): void {
    this.stopController.abort(new Error(`The ${this.resource.plural} informer is stopped`));
    this.iterationController.abort();
    this.freshnessTracker.resetConnections();
    this.freshnessTracker.markStale();
    for (const request of this.relistRequests.splice(0)) request.reject(this.stopController.signal.reason);
  }

  /** Caches an API response before its watch event arrives. Ignored up to `lastSyncResourceVersion`, since the object may have been deleted. */
  upsert(rawObject: Raw): void {
    if (this.stopController.signal.aborted) return;
    if (Number(rawObject.metadata.resourceVersion) > this.lastSyncResourceVersion) this.store.upsert(rawObject);
  }

  /** Resolves once a consistent list that started after this call has been applied. Rejects if the informer stops first. */
  async relist(): Promise<void> {
    this.stopController.signal.throwIfAborted();
    const request = Promise.withResolvers<void>();
    this.relistRequests.push(request);
    this.iterationController.abort();
    return request.promise;
  }

  private async run(): Promise<void> {
    while (!this.stopController.signal.aborted) {
      this.iterationController = new AbortController();
      try {
        await (this.needsList || this.relistRequests.length > 0 ? this.runList() : this.runWatch());
      } catch (error) {
        if (!this.stopController.signal.aborted) await this.handleError(error as Error);
      }
    }
  }

  private async runList(): Promise<void> {
    const startTime = this.clock.monotonicNow();
    const requestCount = this.relistRequests.length;
    this.needsList = true;
    this.freshnessTracker.resetConnections();
    await this.listPages(this.allowsCachedList && requestCount === 0).catch((error: unknown) => {
      const { isOptional, toleratesTypeDeletion } = this.options;
      if (!hasStatus(error, 404) || !isOptional || (this.wasTypeServed && !toleratesTypeDeletion)) throw error;
      this.stopController.signal.throwIfAborted();
      this.wasTypeServed = false;
      this.store.endList(Infinity);
    });
    this.stopController.signal.throwIfAborted();
    this.isTypeMissing = !this.wasTypeServed;
    this.needsList = this.isTypeMissing;
    this.hasSynced = true;
    this.watchTimeoutSeconds = SHORT_WATCH_TIMEOUT_SECONDS;
    this.freshnessTracker.confirmSync(startTime);
    this.notifyStatus();
    for (const request of this.relistRequests.splice(0, requestCount)) request.resolve();
    const { missingTypeRetryMs = BACKOFF.maxDelayMs } = this.options;
    if (this.isTypeMissing) await this.clock.sleepUntilAborted(missingTypeRetryMs, this.iterationController.signal);
  }

  private async listPages(isCached: boolean): Promise<void> {
    const { scope, pageSize: limit = PAGE_SIZE } = this.options;
    const fetchPage = (options: ListOptions): Promise<ListPage<Raw>> =>
      this.api.list<Raw>(this.resource, { ...scope, limit, ...options });
    const storePage = ({ items }: ListPage<Raw>): void => {
      this.stopController.signal.throwIfAborted();
      for (const rawObject of items) this.store.addListItem(rawObject);
    };
    this.store.beginList();
    const { connection } = this.freshnessTracker;
    let page = await fetchPage(isCached ? { ...WATCH_CACHE_LIST_OPTIONS, connection } : {});
    this.wasTypeServed = true;
    if (isCached) {
      this.allowsCachedList = false;
      await this.freshnessTracker.verifyCachedList(Number(page.metadata.resourceVersion), connection);
    }
    while (page.metadata.continue) {
      // Yielding sends the next request first, so the API server builds that page while this one is stored.
      const storePromise = this.clock.yieldToEventLoop().then(storePage.bind(undefined, page));
      [page] = await Promise.all([fetchPage({ continue: page.metadata.continue }), storePromise]);
    }
    storePage(page);
    this.lastSyncResourceVersion = Number(page.metadata.resourceVersion);
    this.store.endList(this.lastSyncResourceVersion);
  }

  /** Runs one watch, and concurrently verifies the previous watch. */
  private async runWatch(): Promise<void> {
    const {
      clock,
      iterationController,
      watchTimeoutSeconds: timeoutSeconds,
      lastSyncResourceVersion: startVersion,
    } = this;
    const { signal } = iterationController;
    const startTime = clock.monotonicNow();
    const onEvent = (event: WatchEvent<Raw>): void => void (signal.aborted || this.applyEvent(event));
    const { connection } = this.freshnessTracker;
    const request = { resourceVersion: String(startVersion), timeoutSeconds, signal, onEvent, connection };
    const durationPromise = this.api
      .watch(this.resource, this.options.scope ?? {}, request)
      .finally(() => {
        // etcd may have been restored during a suspension, and its resourceVersion may since have exceeded the cached one.
        if (clock.monotonicNow() - startTime > timeoutSeconds * 1000 + MAX_WATCH_OVERRUN_MS) this.needsList = true;
      })
      .then(() => clock.monotonicNow() - startTime);
    try {
      const verificationPromise = this.freshnessTracker.verifyPreviousWatch(this.lastSyncResourceVersion, signal);
      const [durationMs] = await Promise.all([durationPromise, verificationPromise]);
      if (signal.aborted) return;
      // The API server closes a watch early when the client reads too slowly.
      const hasReachedTimeout = durationMs > timeoutSeconds * 900;
      this.freshnessTracker.completedWatchStartTime = hasReachedTimeout ? startTime : undefined;
      this.watchTimeoutSeconds = hasReachedTimeout ? this.maxWatchTimeoutSeconds : SHORT_WATCH_TIMEOUT_SECONDS;
      if (durationMs < MIN_WATCH_INTERVAL_MS && this.lastSyncResourceVersion === startVersion) {
        await clock.sleepUntilAborted(MIN_WATCH_INTERVAL_MS, signal);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      iterationController.abort();
    }
  }

  private applyEvent({ type, object }: WatchEvent<Raw>): void {
    this.lastSyncResourceVersion = Number(object.metadata.resourceVersion);
    if (type === 'DELETED') this.store.delete(object);
    else if (type !== 'BOOKMARK') this.store.upsert(object);
  }

  private clearError(): void {
    if (this.lastError) this.options.log.info({ resource: this.resource.plural }, 'List and watch recovered');
    this.consecutiveFailureCount = 0;
    this.lastError = undefined;
  }

  private async handleError(error: Error): Promise<void> {
    if (error.message !== this.lastError?.message) {
      this.options.log.warn({ resource: this.resource.plural, cause: error.message }, 'List or watch failed');
    }
    this.errorCount++;
    this.consecutiveFailureCount++;
    this.lastError = error;
    this.freshnessTracker.resetConnections();
    this.watchTimeoutSeconds = SHORT_WATCH_TIMEOUT_SECONDS;
    if (hasStatus(error, 404)) this.isTypeMissing = true;
    // A single transient error is tolerated. After a longer outage etcd may have been restored, which only a list detects.
    const isOutage = hasStatus(error, 401, 403, 404) || (this.consecutiveFailureCount > 1 && !hasStatus(error, 429));
    if (isOutage || hasStatus(error, 410)) this.needsList = true;
    if (isOutage) this.freshnessTracker.markStale();
    this.notifyStatus();
    await this.clock.sleepUntilAborted(getBackoffMs(this.consecutiveFailureCount, BACKOFF), this.stopController.signal);
  }

  private notifyStatus(): void {
    const status = [this.hasSynced, this.isFresh, this.isTypeMissing].join();
    if (status === this.notifiedStatus || this.stopController.signal.aborted) return;
    this.notifiedStatus = status;
    this.options.onStatusChange?.();
  }
}
