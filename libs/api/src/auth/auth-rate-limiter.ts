import { HttpException, HttpStatus } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { AuthResult } from './access-review.js';

export const MAX_AUTH_FAILURES = 60;
const WINDOW_MS = 60_000;

interface RateLimitWindow {
  endsAt: number;
  failureCount: number;
}

/** Limits each client address to `MAX_AUTH_FAILURES` denied reviews per window, to protect the hub. */
export class AuthRateLimiter {
  private readonly windows = new LRUCache<string, RateLimitWindow>({ max: 10_000 });

  /** A pending attempt counts as a failure, so that concurrent attempts cannot exceed the limit. */
  async runAttempt(address: string, authorizeCaller: () => Promise<AuthResult>): Promise<AuthResult> {
    const window = this.getWindow(address);
    if (window.failureCount >= MAX_AUTH_FAILURES) {
      throw new HttpException(
        `Too many failed authentication attempts from this address: retry in ${WINDOW_MS / 1000} s`,
        HttpStatus.TOO_MANY_REQUESTS,
      );
    }
    window.failureCount++;
    let result: AuthResult | undefined;
    try {
      return (result = await authorizeCaller());
    } finally {
      if (result?.isAllowed !== false) window.failureCount--;
    }
  }

  private getWindow(address: string): RateLimitWindow {
    const currentWindow = this.windows.get(address);
    if (currentWindow && currentWindow.endsAt > Date.now()) return currentWindow;
    const window = { endsAt: Date.now() + WINDOW_MS, failureCount: 0 };
    this.windows.set(address, window);
    return window;
  }
}
