import type { Logger } from 'pino';
import { ServiceError } from '#fleet/service-error.js';
import { PostgresServer } from './postgres-server.js';
import { sleepUnlessAborted } from '../sleep.js';

export interface EmbeddedPostgres {
  url: string;
  stop(): Promise<void>;
}

const POLL_INTERVAL_MS = 500;
const RETRY_DELAY_MS = 3000;
/** Delivery must not wait for crash recovery, which continues in the background after this timeout. */
const READY_TIMEOUT_MS = 5000;
/** The errors of a `dataDir` that is not a directory, which no retry can fix. */
const INVALID_PATH_CODES = ['ENOTDIR', 'EEXIST'];

/**
 * Runs a private PostgreSQL under `dataDir`, and restarts it whenever it exits. It rejects only if `dataDir` is not a
 * directory or is locked, or if the platform has no binaries. After any other failure, as with a full or read-only
 * disk, it resolves and retries, because delivery must not wait for the database.
 */
export async function startEmbeddedPostgres(options: { dataDir: string; log: Logger }): Promise<EmbeddedPostgres> {
  const { dataDir, log } = options;
  const server = new PostgresServer(dataDir, log);
  const startError = await tryStartServer(server);
  if (startError && (startError instanceof ServiceError || INVALID_PATH_CODES.includes(startError.code ?? ''))) {
    await server.close();
    if (startError instanceof ServiceError) throw startError;
    const message = `Cannot start PostgreSQL in ${dataDir}; fix this, or set DATABASE_URL: ${startError.message}`;
    throw new ServiceError('unavailable', message);
  }
  const stopController = new AbortController();
  const supervisorPromise = superviseServer(server, startError, stopController.signal, log.child({ dataDir }));
  return {
    url: server.getUrl(),
    async stop() {
      stopController.abort();
      await supervisorPromise;
      await server.close();
    },
  };
}

async function superviseServer(
  server: PostgresServer,
  startError: Error | undefined,
  stopSignal: AbortSignal,
  log: Logger,
): Promise<void> {
  for (;;) {
    if (startError) log.error({ cause: startError.message }, 'The embedded PostgreSQL failed to start; retrying');
    do {
      if (!(await sleepUnlessAborted(startError ? RETRY_DELAY_MS : POLL_INTERVAL_MS, stopSignal))) return;
    } while (server.isAvailable);
    if (!startError) log.warn('The embedded PostgreSQL exited or lost its socket; restarting it');
    await server.stop();
    startError = await tryStartServer(server);
  }
}

function tryStartServer(server: PostgresServer): Promise<NodeJS.ErrnoException | undefined> {
  return server.start(READY_TIMEOUT_MS).then(
    () => undefined,
    (error: unknown) => error as Error,
  );
}
