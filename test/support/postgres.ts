import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { pino } from 'pino';
import { getServerAccount } from '#store/embedded/account.js';
import { PostgresServer } from '#store/embedded/postgres-server.js';
import { applyMigrations } from '#store/migrations/migrate.js';
import { copyPostgresTemplate } from './postgres-template.js';
import { waitUntil } from './wait-until.js';
import { requireTool } from './tools.js';

/** A real PostgreSQL for one spec file, benchmark or soak. Its URLs stay valid across restarts. */
export interface TestPostgres {
  /** Creates an empty database, and returns its URL. */
  createDatabase(): Promise<string>;
  /** Copies a database that has every migration applied, which is faster than applying them, and returns its URL. */
  createMigratedDatabase(): Promise<string>;
  /** Shuts the server down cleanly. `start` starts it again. */
  stop(): Promise<void>;
  /** Kills the server with SIGKILL. `start` runs crash recovery. */
  kill(): Promise<void>;
  start(): Promise<void>;
  restart(): Promise<void>;
  /** Suspends every process, so that connections hang. Returns the function that resumes them. */
  suspendProcesses(): Promise<() => void>;
  /** Sets the server's file size limit to 0, which terminates it as a full disk does. `start` recovers it. */
  fillDisk(): Promise<void>;
  /** Restarts the server as a hot standby, as after a failover, or promotes that standby. */
  setReadOnly(isReadOnly: boolean): Promise<void>;
  /** Stops the server permanently, and deletes its data. */
  close(): Promise<void>;
}

/** Runs one statement on a new connection. */
export async function runSql<Row extends object>(url: string, text: string, values?: unknown[]): Promise<Row[]> {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  try {
    return (await client.query<Row>(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** `parentDirectory` defaults to tmpfs, if there is one. */
export async function startPostgres(
  parentDirectory = existsSync('/dev/shm') ? '/dev/shm' : tmpdir(),
): Promise<TestPostgres> {
  const dataDir = await mkdtemp(join(parentDirectory, 'modfleet-test-'));
  await copyPostgresTemplate(dataDir);
  const server = new PostgresServer(dataDir, pino({ level: 'silent' }));
  await server.start();
  let databaseCount = 0;
  let templatePromise: Promise<void> | undefined;
  async function createDatabase(name = `test_${++databaseCount}`, sqlOptions = ''): Promise<string> {
    await runSql(server.getUrl(), `CREATE DATABASE ${name} ${sqlOptions}`);
    return server.getUrl(name);
  }
  // After a crash, the old server's last processes may still be exiting.
  const start = (): Promise<void> => waitUntil(() => server.start());
  return {
    createDatabase: () => createDatabase(),
    async createMigratedDatabase() {
      await (templatePromise ??= createDatabase('migrated').then(applyMigrations));
      return createDatabase(undefined, 'TEMPLATE migrated STRATEGY file_copy');
    },
    stop: () => server.stop(),
    kill: () => server.stop('SIGKILL'),
    start,
    restart: () => server.stop().then(start),
    suspendProcesses: () => suspendProcesses(server),
    fillDisk: () => fillDisk(server),
    async setReadOnly(isReadOnly) {
      if (!isReadOnly) return void (await runSql(server.getUrl(), 'SELECT pg_promote() WHERE pg_is_in_recovery()'));
      await server.stop();
      await writeFile(join(dataDir, 'postgres', 'standby.signal'), '');
      await start();
    },
    close: () => server.close().then(() => rm(dataDir, { recursive: true, force: true })),
  };
}

const CLIENT_SESSIONS_SQL = `pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`;

async function suspendProcesses(server: PostgresServer): Promise<() => void> {
  const sessions = await runSql<{ pid: number }>(server.getUrl(), `SELECT pid FROM ${CLIENT_SESSIONS_SQL}`);
  const signalProcesses = (signal: NodeJS.Signals): void => {
    for (const pid of [server.pid!, ...sessions.map((session) => session.pid)]) {
      try {
        process.kill(pid, signal);
      } catch {
        // The session has already ended.
      }
    }
  };
  signalProcesses('SIGSTOP');
  return () => signalProcesses('SIGCONT');
}

async function fillDisk(server: PostgresServer): Promise<void> {
  const processes = await runSql<{ pid: number }>(
    server.getUrl(),
    'SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()',
  );
  for (const pid of [server.pid, ...processes.map((row) => row.pid)]) {
    spawnSync(requireTool('prlimit'), [`--pid=${pid}`, '--fsize=0'], getServerAccount());
  }
  await server.exitPromise;
}
