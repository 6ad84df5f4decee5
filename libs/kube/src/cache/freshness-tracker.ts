import { KubeError, type KubeApi, type ListScope, type Resource } from '../client/api.js';
import type { Clock } from '../workqueue/clock.js';
import { RenewableDeadline } from '../workqueue/renewable-deadline.js';
import { ResourceVersionProbe } from './resource-version-probe.js';

/** The cache is stale when its last confirmed sync is older than two watches and this margin. */
const FRESHNESS_MARGIN_MS = 8000;

interface FreshnessTrackerOptions {
  clock: Clock;
  scope: ListScope;
  watchTimeoutSeconds: number;
  /** Called by `confirmSync`, before it changes `isFresh`. */
  onSync(): void;
  /** Called when `isFresh` changes. */
  onChange(): void;
}

/**
 * Tracks when an informer's cache was last known to be up to date. An API server's watch cache reports no error if that
 * server has lost etcd, or if etcd was restored to an earlier revision. A completed watch therefore confirms a sync at
 * its start time only if the same server then passes the resourceVersion probe.
 */
export class FreshnessTracker {
  /** In monotonic time. */
  lastSyncTime = -Infinity;
  /** When the previous watch started, in monotonic time. Undefined unless it lasted until its timeout. */
  completedWatchStartTime: number | undefined;

  private readonly versionProbe: ResourceVersionProbe;
  private readonly deadline: RenewableDeadline;
  /** Watches alternate between two connections, so that the probe can use one while the next watch uses the other. */
  private currentConnection = new AbortController();
  private previousConnection = new AbortController();

  constructor(
    api: KubeApi,
    private readonly resource: Resource,
    private readonly options: FreshnessTrackerOptions,
  ) {
    const timeoutMs = 2 * options.watchTimeoutSeconds * 1000 + FRESHNESS_MARGIN_MS;
    this.deadline = new RenewableDeadline(options.clock, timeoutMs, () => options.onChange());
    this.versionProbe = new ResourceVersionProbe(api, resource, options.scope);
  }

  get isFresh(): boolean {
    return this.deadline.isValid;
  }

  /** The connection of the next list or watch. */
  get connection(): AbortSignal {
    return this.currentConnection.signal;
  }

  /** @param syncTime When the cache was up to date, in monotonic time. */
  confirmSync(syncTime: number): void {
    this.options.onSync();
    this.lastSyncTime = syncTime;
    this.deadline.renewDeadline(syncTime);
  }

  markStale(): void {
    this.deadline.expireDeadline();
  }

  /** Throws a 410 if `listVersion`, of a list from the watch cache on `connection`, is higher than etcd's. */
  async verifyCachedList(listVersion: number, connection: AbortSignal): Promise<void> {
    this.assertNotRestored(listVersion, await this.versionProbe.getResourceVersion(connection));
  }

  /**
   * Call once per watch, after starting it on `connection`. Swaps the connections, and runs the probe on that of the
   * previous watch. Throws a 410 if `expectedVersion` is higher than etcd's.
   */
  async verifyPreviousWatch(expectedVersion: number, signal: AbortSignal): Promise<void> {
    const { completedWatchStartTime, previousConnection } = this;
    [this.currentConnection, this.previousConnection] = [previousConnection, this.currentConnection];
    const actualVersion = await this.versionProbe.getResourceVersion(previousConnection.signal);
    if (signal.aborted) return;
    this.assertNotRestored(expectedVersion, actualVersion);
    if (completedWatchStartTime !== undefined) this.confirmSync(completedWatchStartTime);
  }

  /** Replaces both connections, so that a load balancer can choose other API servers. */
  resetConnections(): void {
    this.currentConnection.abort();
    this.previousConnection.abort();
    this.currentConnection = new AbortController();
    this.previousConnection = new AbortController();
    this.completedWatchStartTime = undefined;
  }

  /** `actualVersion` is etcd's, and `expectedVersion` that of an earlier response. */
  private assertNotRestored(expectedVersion: number, actualVersion: number): void {
    if (actualVersion >= expectedVersion) return;
    this.markStale();
    const message = `resourceVersion of ${this.resource.plural} decreased from ${expectedVersion} to ${actualVersion}; relisting`;
    throw new KubeError(410, 'Expired', message);
  }
}
