import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import type { ImageCheckResult } from '#fleet/plan/image-check-result.js';
import type { RegistryQuery } from './registry-probe.js';
import { CHECKING_RESULT } from './results.js';
import { RESULT_TTL_MS } from './timing.js';

/** A registry query that is repeated for as long as it has subscriptions. */
export interface RegistryCheck {
  readonly key: string;
  readonly query: RegistryQuery;
  subscriptions: Subscription[];
  lastResponse: { result: ImageCheckResult; receivedAt: number } | undefined;
  isInFlight: boolean;
  /** The number of consecutive results other than `exists`. */
  failureCount: number;
}

export interface RegistryRequest {
  module: string;
  revisionId: string;
  query: RegistryQuery;
}

/** One revision's use of a check. It exists while `targetKeys` is not empty. */
interface Subscription extends Omit<RegistryRequest, 'query'> {
  check: RegistryCheck;
  result: ImageCheckResult;
  /** The targets whose last plan read `result`. */
  targetKeys: Set<string>;
}

interface RegistryCheckEvents {
  checkRequested: [key: string, image: string];
  /** A result that the target's last plan read has changed. */
  resultChanged: [targetKey: string];
}

/** Registry results: one check for each distinct image and credential, shared by all clusters and modules. */
@Injectable()
export class RegistryCheckStore extends EventEmitter<RegistryCheckEvents> {
  readonly #checks = new Map<string, RegistryCheck>();
  readonly #subscriptionsByTarget = new Map<string, Subscription[]>();
  /** The subscriptions that have no first result yet. */
  readonly #pendingSubscriptions = new Set<Subscription>();

  get hasPendingChecks(): boolean {
    return this.#pendingSubscriptions.size > 0;
  }

  /** A new revision is about to reach the whole fleet, so it does not reuse a result older than `RESULT_TTL_MS`. */
  getResult(request: RegistryRequest, now: number): ImageCheckResult {
    const check = this.#checks.get(toCheckKey(request.query));
    return findSubscription(check, request)?.result ?? getUnexpiredResult(check, now) ?? CHECKING_RESULT;
  }

  getRecentResult(query: RegistryQuery, now: number): ImageCheckResult | undefined {
    return getUnexpiredResult(this.#checks.get(toCheckKey(query)), now);
  }

  /** Replaces the requests of the target `targetKey`. A check stops when no target requests it. */
  setRequests(targetKey: string, requests: readonly RegistryRequest[], now: number): void {
    const previousSubscriptions = this.#subscriptionsByTarget.get(targetKey) ?? [];
    const subscriptions = requests.map((request) => this.#addSubscriber(targetKey, request, now));
    if (subscriptions.length > 0) this.#subscriptionsByTarget.set(targetKey, subscriptions);
    else this.#subscriptionsByTarget.delete(targetKey);
    for (const subscription of previousSubscriptions)
      if (!subscriptions.includes(subscription)) this.#removeSubscriber(targetKey, subscription);
  }

  /** Marks the check as in flight. Undefined if no target requests it. */
  beginCheck(key: string): RegistryCheck | undefined {
    const check = this.#checks.get(key);
    if (check) check.isInFlight = true;
    return check;
  }

  completeCheck(check: RegistryCheck, result: ImageCheckResult, now: number): void {
    check.isInFlight = false;
    check.lastResponse = { result, receivedAt: now };
    check.failureCount = result.status === 'exists' ? 0 : check.failureCount + 1;
    for (const subscription of check.subscriptions) {
      if (isDeepStrictEqual(subscription.result, result)) continue;
      subscription.result = result;
      this.#pendingSubscriptions.delete(subscription);
      for (const targetKey of subscription.targetKeys) this.emit('resultChanged', targetKey);
    }
  }

  #addSubscriber(targetKey: string, request: RegistryRequest, now: number): Subscription {
    const { query } = request;
    const check = this.#checks.getOrInsertComputed(toCheckKey(query), (key) => ({
      key,
      query,
      subscriptions: [],
      lastResponse: undefined,
      isInFlight: false,
      failureCount: 0,
    }));
    const subscription = findSubscription(check, request) ?? this.#createSubscription(check, request, now);
    subscription.targetKeys.add(targetKey);
    return subscription;
  }

  #createSubscription(check: RegistryCheck, { module, revisionId }: RegistryRequest, now: number): Subscription {
    const result = getUnexpiredResult(check, now) ?? CHECKING_RESULT;
    const subscription = { check, module, revisionId, result, targetKeys: new Set<string>() };
    check.subscriptions = check.subscriptions.concat(subscription);
    if (result !== CHECKING_RESULT) return subscription;
    this.#pendingSubscriptions.add(subscription);
    if (!check.isInFlight) this.emit('checkRequested', check.key, check.query.image);
    return subscription;
  }

  #removeSubscriber(targetKey: string, subscription: Subscription): void {
    const { check, targetKeys } = subscription;
    if (!targetKeys.delete(targetKey) || targetKeys.size > 0) return;
    this.#pendingSubscriptions.delete(subscription);
    check.subscriptions = check.subscriptions.filter((otherSubscription) => otherSubscription !== subscription);
    if (check.subscriptions.length === 0) this.#checks.delete(check.key);
  }
}

function toCheckKey({ image, secret, tls, architecture }: RegistryQuery): string {
  return JSON.stringify([image, secret, architecture, !!tls.insecure, !!tls.insecureSkipTLSVerify]);
}

function findSubscription(check: RegistryCheck | undefined, request: RegistryRequest): Subscription | undefined {
  return check?.subscriptions.find(
    ({ module, revisionId }) => module === request.module && revisionId === request.revisionId,
  );
}

function getUnexpiredResult(check: RegistryCheck | undefined, now: number): ImageCheckResult | undefined {
  const response = check?.lastResponse;
  return response && now - response.receivedAt < RESULT_TTL_MS ? response.result : undefined;
}
