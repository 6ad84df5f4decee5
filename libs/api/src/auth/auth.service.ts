import { hash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { ServiceError } from '#fleet/service-error.js';
import { KubeError } from '#kube/client/api.js';
import { ApiOptions } from '../api-options.js';
import { withTimeout } from '../timeout.js';
import { reviewAccess, type AuthResult } from './access-review.js';
import { AuthRateLimiter } from './auth-rate-limiter.js';
import { READ_PERMISSION, type Permission } from './permission.js';

const ALLOWED_TTL_MS = 30_000;
/** The TTL of a denial, and of an allowed result that could not be refreshed. */
const RETRY_TTL_MS = 5_000;
/** How long after its last review a token may read during a hub outage, so that users can inspect that outage. */
const OUTAGE_GRACE_MS = 3_600_000;
const REVIEW_TIMEOUT_MS = 10_000;
const REFRESH_TIMEOUT_MS = 2_000;

export interface Caller {
  token: string;
  address: string;
}

interface CacheEntry {
  result: AuthResult;
  reviewedAt: number;
  expiresAt: number;
}

/** Authorizes tokens against the hub. Only results for `READ_PERMISSION` are cached. */
@Injectable()
export class AuthService {
  // Keyed by token hash. The caches are separate so that many invalid tokens cannot evict a valid one.
  private readonly allowedCache = new LRUCache<string, CacheEntry>({ max: 10_000 });
  private readonly deniedCache = new LRUCache<string, CacheEntry>({ max: 10_000 });
  private readonly pendingReviews = new Map<string, Promise<AuthResult>>();
  private readonly rateLimiter = new AuthRateLimiter();

  constructor(private readonly options: ApiOptions) {}

  /** Any one of `permissions` suffices. */
  authorizeCaller(caller: Caller, ...permissions: Permission[]): AuthResult | Promise<AuthResult> {
    const key = hash('sha256', caller.token, 'base64');
    if (permissions[0] !== READ_PERMISSION) return this.authorizeUncached(key, caller, permissions);
    const entry = this.allowedCache.get(key) ?? this.deniedCache.get(key);
    if (entry && Date.now() < entry.expiresAt) return entry.result;
    return this.pendingReviews.getOrInsertComputed(key, () =>
      this.authorizeRead(key, caller).finally(() => this.pendingReviews.delete(key)),
    );
  }

  private async authorizeUncached(key: string, caller: Caller, permissions: Permission[]): Promise<AuthResult> {
    const result = await this.runReview(key, caller, () =>
      reviewAccess(this.options.kubeApi, caller.token, permissions),
    );
    // An unauthenticated token also loses its cached read permission.
    return result.user === null ? this.cacheResult(key, result) : result;
  }

  private async authorizeRead(key: string, caller: Caller): Promise<AuthResult> {
    const expiredEntry = this.allowedCache.get(key);
    const review = this.runReview(key, caller, () => this.refreshEntry(key, caller));
    if (!expiredEntry || Date.now() > expiredEntry.reviewedAt + OUTAGE_GRACE_MS) return review;
    return withTimeout(REFRESH_TIMEOUT_MS, review).catch(() => {
      if (!this.allowedCache.has(key)) return review;
      expiredEntry.expiresAt = Date.now() + RETRY_TTL_MS;
      return expiredEntry.result;
    });
  }

  /** A rejected review is not an outage, so it ends the token's grace period, even after `REFRESH_TIMEOUT_MS`. */
  private async refreshEntry(key: string, { token }: Caller): Promise<AuthResult> {
    try {
      return this.cacheResult(key, await reviewAccess(this.options.kubeApi, token, [READ_PERMISSION]));
    } catch (error) {
      if (isRejectedByHub(error)) this.allowedCache.delete(key);
      throw error;
    }
  }

  private cacheResult(key: string, result: AuthResult): AuthResult {
    const [cache, evictedCache, ttlMs] = result.isAllowed
      ? [this.allowedCache, this.deniedCache, ALLOWED_TTL_MS]
      : [this.deniedCache, this.allowedCache, RETRY_TTL_MS];
    cache.set(key, { result, reviewedAt: Date.now(), expiresAt: Date.now() + ttlMs });
    evictedCache.delete(key);
    return result;
  }

  /** A token in `allowedCache` is exempt from the rate limit, because users behind a proxy share one address. */
  private runReview(key: string, { address }: Caller, sendReview: () => Promise<AuthResult>): Promise<AuthResult> {
    const sendWithTimeout = (): Promise<AuthResult> =>
      withTimeout(REVIEW_TIMEOUT_MS, sendReview()).catch((error) => this.throwUnavailable(error));
    return this.allowedCache.has(key) ? sendWithTimeout() : this.rateLimiter.runAttempt(address, sendWithTimeout);
  }

  private throwUnavailable(error: unknown): never {
    this.options.log.warn({ cause: String(error) }, 'A token review failed');
    const message = isRejectedByHub(error)
      ? "The hub rejected the token review: check modfleet's own credentials and permissions"
      : 'The token cannot be reviewed because the hub is unavailable: retry later';
    throw new ServiceError('unavailable', message);
  }
}

/** True for a 4xx response other than 429. A timeout, a 5xx or a 429 counts as an outage. */
function isRejectedByHub(error: unknown): boolean {
  return error instanceof KubeError && error.status < 500 && error.status !== 429;
}
