import { Inject, Injectable } from '@nestjs/common';
import { STORE_OPTIONS, type StoreOptions } from './store-options.js';

/** Caches the identity of this process's hub, so that the rows of another hub with the same name are never served. */
@Injectable()
export class HubIdentity {
  private cachedIdentity?: string;
  private pendingRequest?: Promise<string>;

  constructor(@Inject(STORE_OPTIONS) private readonly options: StoreOptions) {}

  fetchIdentity(): Promise<string> {
    return (this.pendingRequest ??= this.options
      .getHubIdentity()
      .then((identity) => (this.cachedIdentity = identity))
      .finally(() => (this.pendingRequest = undefined)));
  }

  /** Updates the cache. Never rejects. */
  async refreshIdentity(): Promise<void> {
    await this.fetchIdentity().catch(() => {});
  }

  /**
   * Whether `storedIdentity` is known to be another hub's. It never waits, so reads continue while the hub is down.
   * Any difference refreshes the cache, since the hub may have been restored from a backup.
   */
  isMismatch(storedIdentity: string): boolean {
    if (storedIdentity === this.cachedIdentity) return false;
    void this.refreshIdentity();
    return this.cachedIdentity !== undefined;
  }
}
