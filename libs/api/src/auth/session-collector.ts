import { Injectable } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { SESSIONS, type Session } from '#contract/session.js';
import { hasStatus, ignoreNotFound } from '#kube/client/api.js';
import { ApiOptions } from '../api-options.js';
import { isSessionExpired } from './session-review.js';

const COLLECTION_INTERVAL_MS = 60_000;
const PAGE_SIZE = 500;

/** Deletes expired sessions. Every replica runs it, since the deletion is idempotent. */
@Injectable()
export class SessionCollector {
  private isRunning = false;

  constructor(private readonly options: ApiOptions) {}

  @Interval(COLLECTION_INTERVAL_MS)
  async collectSessions(): Promise<void> {
    if (this.options.authMode === 'none' || this.isRunning) return;
    this.isRunning = true;
    try {
      await this.deleteExpiredSessions();
    } catch (error) {
      // Sessions are optional: if they are disabled, the list returns 404 (no CRD) or 403 (no permission).
      if (!hasStatus(error, 403, 404))
        this.options.log.warn({ cause: String(error) }, 'Cannot delete expired sessions');
    } finally {
      this.isRunning = false;
    }
  }

  private async deleteExpiredSessions(): Promise<void> {
    const { kubeApi } = this.options;
    let continueToken: string | undefined;
    do {
      const page = await kubeApi.list<Session>(SESSIONS, { limit: PAGE_SIZE, continue: continueToken });
      for (const { metadata } of page.items.filter(isSessionExpired)) {
        await kubeApi.delete(SESSIONS, metadata, { uid: metadata.uid }).catch(ignoreNotFound);
      }
      continueToken = page.metadata.continue;
    } while (continueToken);
  }
}
