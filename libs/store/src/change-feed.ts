import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import type { FleetChangeEvent } from '#contract/reports.js';
import { getConnectionConfig, PostgresClient } from './database/connection.js';
import { HubIdentity } from './hub-identity.js';
import { sleepUnlessAborted } from './sleep.js';
import { STORE_OPTIONS, type StoreOptions } from './store-options.js';
import { StoreStatus } from './store-status.js';

export const CHANGES_CHANNEL = 'modfleet_changes';

const PING_INTERVAL_MS = 5000;
const RECONNECT_DELAY_MS = 500;

/** Receives one event for each committed batch, or 'resync' if events may have been missed. */
export type ChangeListener = (change: FleetChangeEvent | 'resync') => void;

/** Receives the notifications of every leader's commits, on a dedicated connection. */
@Injectable()
export class ChangeFeed implements OnModuleInit {
  private readonly listeners = new Set<ChangeListener>();

  constructor(
    @Inject(STORE_OPTIONS) private readonly options: StoreOptions,
    private readonly identity: HubIdentity,
    private readonly status: StoreStatus,
  ) {}

  /** Resolves after the first connection attempt, whether or not it succeeded. */
  onModuleInit(): Promise<void> {
    return new Promise((resolve) => void this.listenUntilStopped(resolve));
  }

  /** Returns a function that unsubscribes `listener`. */
  addListener(listener: ChangeListener): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  private async listenUntilStopped(onFirstAttempt: () => void): Promise<void> {
    let onListening = onFirstAttempt;
    do {
      await this.listenUntilDisconnected(onListening).catch((error: unknown) =>
        this.status.reportFailure('listen for changes', error),
      );
      onFirstAttempt();
      onListening = () => this.notifyListeners('resync');
    } while (await sleepUnlessAborted(RECONNECT_DELAY_MS, this.status.stopSignal));
  }

  private async listenUntilDisconnected(onListening: () => void): Promise<void> {
    const disconnectController = new AbortController();
    const signal = AbortSignal.any([disconnectController.signal, this.status.stopSignal]);
    const client = new PostgresClient(getConnectionConfig(this.options.url, PING_INTERVAL_MS));
    client.on('error', () => disconnectController.abort());
    client.on('notification', ({ payload }) => this.handleNotification(payload));
    try {
      await client.connect();
      await client.query(`LISTEN ${CHANGES_CHANNEL}`);
      onListening();
      // Without a ping, a half-open connection is indistinguishable from a fleet with no changes.
      while (await sleepUnlessAborted(PING_INTERVAL_MS, signal)) await client.query('SELECT');
    } finally {
      void client.end();
    }
  }

  private handleNotification(payload = ''): void {
    if (this.listeners.size === 0) return;
    try {
      const [identity, change] = JSON.parse(payload) as [string, FleetChangeEvent];
      const isVisible =
        change.hub === this.options.hub ? !this.identity.isMismatch(identity) : this.options.showAllHubs;
      if (isVisible) this.notifyListeners(change);
    } catch (error) {
      this.status.reportFailure('forward a change notification', error);
    }
  }

  private notifyListeners(change: FleetChangeEvent | 'resync'): void {
    for (const listener of this.listeners) listener(change);
  }
}
