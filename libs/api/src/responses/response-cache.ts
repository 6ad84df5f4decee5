import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { ChangeFeed } from '#store/change-feed.js';

/** Bounds the delay of updates that emit no change event: a heartbeat, a change of `stale`, a disconnected change feed. */
export const RESPONSE_TTL_MS = 100;

/** Caches response bodies until the store commits a change, and for at most `RESPONSE_TTL_MS` from the start of the query. */
@Injectable()
export class ResponseCache {
  private readonly bodies = new LRUCache<string, Promise<string>>({ max: 32, ttl: RESPONSE_TTL_MS, ttlResolution: 0 });

  constructor(changeFeed: ChangeFeed) {
    changeFeed.addListener(() => this.bodies.clear());
  }

  /** Returns JSON as a string, which Node sends in one write with the headers. */
  getOrLoadBody(key: string, loadValue: () => Promise<object>): Promise<string> {
    const cachedBody = this.bodies.get(key);
    if (cachedBody) return cachedBody;
    const body = loadValue().then((value) => JSON.stringify(value));
    this.bodies.set(key, body);
    return body;
  }
}
