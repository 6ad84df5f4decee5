import type { Logger } from 'pino';
import { hasStatus, type KubeApi } from '../client/api.js';
import type { Clock } from '../workqueue/clock.js';
import { RenewableDeadline } from '../workqueue/renewable-deadline.js';
import { type Lease, LEASES } from './lease.js';

/** How long other candidates wait before they take over a Lease that is not renewed. */
const LEASE_DURATION_SECONDS = 10;
/** Shorter than the lease duration, so that the leader's in-flight writes complete before a takeover. */
const RENEW_DEADLINE_MS = 8500;
const RENEW_PERIOD_MS = 1500;
const RETRY_PERIOD_MS = 500;

export interface LeaderElectorOptions {
  clock: Clock;
  namespace: string;
  name: string;
  identity: string;
  log: Logger;
  onChange(isLeader: boolean): void;
}

/** Lease-based leader election. A Lease expires once it has been observed unchanged for its duration, in local monotonic time. */
export class LeaderElector {
  private readonly renewDeadline: RenewableDeadline;
  private readonly stopController = new AbortController();
  private runPromise?: Promise<void>;
  /** The response to the last write. Cleared when it is used, so that a failure forces a GET. */
  private cachedLease?: Lease;
  /** Distinguishes this process from another one with the same `identity`. */
  private acquireTime?: string;
  private observedRecord?: { resourceVersion: string | undefined; expiryTime: number };
  private lastErrorMessage?: string;

  constructor(
    private readonly api: KubeApi,
    private readonly options: LeaderElectorOptions,
  ) {
    this.renewDeadline = new RenewableDeadline(options.clock, RENEW_DEADLINE_MS, (isLeader) =>
      this.handleLeadershipChange(isLeader),
    );
  }

  /** Reads the monotonic clock, so it is correct immediately after a suspension of the process. */
  isLeader(): boolean {
    return this.renewDeadline.isValid;
  }

  start(): void {
    this.runPromise ??= this.run();
  }

  /** Releases the Lease, so that a standby need not wait for its expiry. Drain all writes first. */
  async stop(): Promise<void> {
    this.stopController.abort();
    this.renewDeadline.expireDeadline();
    await this.runPromise;
  }

  private async run(): Promise<void> {
    const { signal } = this.stopController;
    while (!signal.aborted) {
      await this.tryAcquireOrRenew().catch((error: Error) => this.logError(error));
      await this.options.clock.sleepUntilAborted(this.cachedLease ? RENEW_PERIOD_MS : RETRY_PERIOD_MS, signal);
    }
    if (this.acquireTime) await this.releaseLease().catch((error: Error) => this.logError(error));
  }

  private async tryAcquireOrRenew(): Promise<void> {
    const lease = await this.getLease();
    const isHolder = this.isHolder(lease);
    const isAvailable = this.isAvailable(lease);
    if (lease && !isHolder) this.renewDeadline.expireDeadline();
    if (isHolder || isAvailable || this.isLeader()) await this.writeLease(lease, isHolder);
    this.lastErrorMessage = undefined;
  }

  private async getLease(): Promise<Lease | undefined> {
    const { cachedLease, options } = this;
    this.cachedLease = undefined;
    return cachedLease ?? this.api.get<Lease>(LEASES, { name: options.name, namespace: options.namespace });
  }

  private isHolder(lease: Lease | undefined): boolean {
    return lease?.spec?.holderIdentity === this.options.identity && lease.spec.acquireTime === this.acquireTime;
  }

  /** A Lease that was deleted while held becomes available only after the lease duration, as its holder may still write. */
  private isAvailable(lease: Lease | undefined): boolean {
    if (lease ? !lease.spec?.holderIdentity : !this.observedRecord) return true;
    const now = this.options.clock.monotonicNow();
    const resourceVersion = lease?.metadata.resourceVersion;
    if (!this.observedRecord || this.observedRecord.resourceVersion !== resourceVersion) {
      const durationSeconds = lease?.spec?.leaseDurationSeconds ?? LEASE_DURATION_SECONDS;
      this.observedRecord = { resourceVersion, expiryTime: now + durationSeconds * 1000 };
    }
    return now > this.observedRecord.expiryTime;
  }

  private async writeLease(lease: Lease | undefined, isRenewal: boolean): Promise<void> {
    const { clock, name, namespace, identity } = this.options;
    const requestTime = clock.monotonicNow();
    // MicroTime has six fractional digits.
    const renewTime = new Date(clock.now()).toISOString().replace('Z', '000Z');
    if (!isRenewal) this.acquireTime = renewTime;
    const spec = {
      holderIdentity: identity,
      leaseDurationSeconds: LEASE_DURATION_SECONDS,
      acquireTime: this.acquireTime,
      renewTime,
      leaseTransitions: (lease?.spec?.leaseTransitions ?? 0) + (lease && !isRenewal ? 1 : 0),
    };
    const desiredLease = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name, namespace },
      ...lease,
      spec,
    };
    this.cachedLease = await (lease ? this.api.replace(LEASES, desiredLease) : this.api.create(LEASES, desiredLease));
    if (!this.stopController.signal.aborted) this.renewDeadline.renewDeadline(requestTime);
  }

  private async releaseLease(): Promise<void> {
    const lease = await this.getLease();
    if (!lease || !this.isHolder(lease)) return;
    await this.api.replace(LEASES, { ...lease, spec: { ...lease.spec, holderIdentity: '' } });
  }

  private handleLeadershipChange(isLeader: boolean): void {
    const { identity, log } = this.options;
    log.info({ identity }, isLeader ? 'Started leading' : 'Stopped leading');
    this.options.onChange(isLeader);
  }

  private logError(error: Error): void {
    const { name, namespace, log } = this.options;
    // A 409 means that another candidate wrote first.
    if (hasStatus(error, 409) || error.message === this.lastErrorMessage) return;
    this.lastErrorMessage = error.message;
    log.warn({ lease: `${namespace}/${name}`, cause: error.message }, 'Cannot read or write the Lease');
  }
}
