import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientOptions } from './options.js';
import { isUnavailableError, type RestClient } from './rest.js';
import { printNote, printWarning } from './terminal.js';

const MIN_REFRESH_INTERVAL_MS = 500;

/**
 * Calls `refreshOutput` once, and with --watch again after each event until the process exits. `wasDisconnected` is
 * true after a reconnect. A connection error in the first call is thrown; later ones are retried.
 */
export async function watchChanges(
  client: RestClient,
  options: ClientOptions,
  refreshOutput: (wasDisconnected: boolean) => Promise<void>,
): Promise<void> {
  await refreshOutput(false);
  let wasDisconnected = false;
  while (options.watch) {
    try {
      // Every chunk triggers a refresh, including a keep-alive, since the data may have become stale.
      for await (const chunk of client.stream(['events'], { hub: options.hub })) {
        void chunk;
        await runThrottledRefresh(async () => {
          await refreshOutput(wasDisconnected);
          if (wasDisconnected) printNote('Reconnected.');
        });
        wasDisconnected = false;
      }
    } catch (error) {
      if (!isUnavailableError(error)) throw error;
      if (!wasDisconnected) printWarning(`DISCONNECTED, retrying. ${error.message}`);
      wasDisconnected = true;
    }
    await sleep(MIN_REFRESH_INTERVAL_MS);
  }
}

/** Calls `refreshOutput`, and then sleeps in proportion to its duration, to limit the load on the service. */
async function runThrottledRefresh(refreshOutput: () => Promise<void>): Promise<void> {
  const startTime = Date.now();
  await refreshOutput();
  await sleep(Math.max(MIN_REFRESH_INTERVAL_MS, 4 * (Date.now() - startTime)));
}
