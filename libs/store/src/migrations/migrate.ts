import { randomUUID } from 'node:crypto';
import { addAbortListener } from 'node:events';
import type pg from 'pg';
import type { Logger } from 'pino';
import { ServiceError } from '#fleet/service-error.js';
import { getConnectionConfig, PostgresClient, type ConnectionConfig } from '../database/connection.js';
import { readMigrations, type Migration } from './migration-files.js';

export interface MigrationOptions {
  log?: Logger;
  /** Aborting it closes the connection, which rolls the migrations back. */
  signal?: AbortSignal;
  /** The statement timeout of the check for pending migrations. The migrations have no timeout. */
  checkTimeoutMs?: number;
}

const MIN_SERVER_VERSION = 14;

/** Every release must use this lock key and table, so that replicas of different releases exclude each other. */
const ADVISORY_LOCK_KEY = 72707369;
const CREATE_MIGRATIONS_TABLE = `CREATE TABLE IF NOT EXISTS _prisma_migrations (
  id varchar(36) PRIMARY KEY,
  checksum varchar(64) NOT NULL,
  finished_at timestamptz,
  migration_name varchar(255) NOT NULL,
  logs text,
  rolled_back_at timestamptz,
  started_at timestamptz NOT NULL DEFAULT now(),
  applied_steps_count integer NOT NULL DEFAULT 0
)`;

/** The SQLSTATEs duplicate_table and dependent_objects_still_exist, which no retry can fix. */
const SCHEMA_CONFLICT_CODES = ['42P07', '2BP01'];

/** With no timeout, only TCP keepalive detects an unreachable server. */
const NO_CLIENT_TIMEOUT = { query_timeout: 0, keepAlive: true, keepAliveInitialDelayMillis: 10_000 };

/** Applies all pending migrations in one transaction. If there are none, it takes no lock and writes nothing. */
export async function applyMigrations(url: string, options: MigrationOptions = {}): Promise<void> {
  const { log, signal = new AbortController().signal, checkTimeoutMs = 10_000 } = options;
  const migrations = await readMigrations();
  const config = getConnectionConfig(url, checkTimeoutMs);
  const pendingMigrations = await withConnection(config, signal, async (client) => {
    await assertSupportedVersion(client);
    return findPendingMigrations(client, migrations);
  });
  if (pendingMigrations.length === 0) return;

  await withConnection({ ...config, ...NO_CLIENT_TIMEOUT }, signal, async (client) => {
    await assertSupportedEncoding(client);
    await client.query('BEGIN; SET LOCAL statement_timeout = 0');
    await client.query(`SELECT pg_advisory_xact_lock(${ADVISORY_LOCK_KEY}); ${CREATE_MIGRATIONS_TABLE}`);
    const remainingMigrations = await findPendingMigrations(client, migrations);
    const hasAppliedMigrations = remainingMigrations.length < migrations.length;
    for (const migration of remainingMigrations) {
      log?.info({ migration: migration.name }, 'Applying a database migration');
      try {
        if (hasAppliedMigrations) await dropLeftoverTables(client, migration, log);
        await applyMigration(client, migration);
      } catch (error) {
        throw toMigrationError(error as NodeJS.ErrnoException, migration);
      }
    }
    await client.query('COMMIT');
  });
}

async function withConnection<Result>(
  config: ConnectionConfig,
  signal: AbortSignal,
  runStatements: (client: pg.Client) => Promise<Result>,
): Promise<Result> {
  // A connection error also rejects the current or next statement.
  const client = new PostgresClient(config).on('error', () => {});
  const closeConnection = (): void => void client.end();
  using cleanupStack = new DisposableStack();
  cleanupStack.defer(closeConnection);
  await client.connect();
  signal.throwIfAborted();
  cleanupStack.use(addAbortListener(signal, closeConnection));
  return await runStatements(client);
}

async function assertSupportedVersion(client: pg.Client): Promise<void> {
  const query = `SELECT current_setting('server_version_num')::int / 10000 AS version`;
  const { version } = (await client.query<{ version: number }>(query)).rows[0]!;
  if (version >= MIN_SERVER_VERSION) return;
  throw new ServiceError(
    'conflict',
    `The database server is PostgreSQL ${version}: upgrade it to ${MIN_SERVER_VERSION} or later.`,
  );
}

/** Any other encoding rejects some characters in a spoke's message, which would fail the whole batch. */
async function assertSupportedEncoding(client: pg.Client): Promise<void> {
  const encoding = (await client.query<{ server_encoding: string }>('SHOW server_encoding')).rows[0]?.server_encoding;
  if (encoding === 'UTF8' || encoding === 'SQL_ASCII') return;
  throw new ServiceError('conflict', `The database's encoding is ${encoding}: create it with ENCODING 'UTF8'.`);
}

/** Throws a conflict if the database has a migration that is not in `migrations`, or has a different checksum. */
async function findPendingMigrations(client: pg.Client, migrations: Migration[]): Promise<Migration[]> {
  const appliedMigrations = await listAppliedMigrations(client);
  for (const { name, checksum } of appliedMigrations) {
    const expectedMigration = migrations.find((migration) => migration.name === name);
    if (!expectedMigration) {
      const hint = 'upgrade modfleet, or use an empty database';
      throw new ServiceError(
        'conflict',
        `The database's schema is newer than this modfleet (it has ${name}): ${hint}.`,
      );
    }
    if (expectedMigration.checksum !== checksum) {
      const hint = 'run the release that applied it, or use an empty database';
      throw new ServiceError('conflict', `The database's migration ${name} differs from this modfleet's: ${hint}.`);
    }
  }
  return migrations.filter(({ name }) => !appliedMigrations.some((migration) => migration.name === name));
}

async function listAppliedMigrations(client: pg.Client): Promise<Omit<Migration, 'script'>[]> {
  const { rowCount } = await client.query(`SELECT WHERE to_regclass('_prisma_migrations') IS NOT NULL`);
  if (rowCount === 0) return [];
  const query = 'SELECT migration_name AS name, checksum FROM _prisma_migrations WHERE finished_at IS NOT NULL';
  return (await client.query<Omit<Migration, 'script'>>(query)).rows;
}

/**
 * `pg_restore --clean` drops only what its backup contains, so an older release's backup leaves the tables of later
 * migrations, with rows newer than the backup. This drops those that `script` creates. A `hub` column with the "C"
 * collation distinguishes modfleet's tables from another program's.
 */
async function dropLeftoverTables(client: pg.Client, { script }: Migration, log?: Logger): Promise<void> {
  const tableNames = Array.from(script.matchAll(/^CREATE TABLE (\w+)/gm), ([, name]) => name);
  const { rows } = await client.query<{ name: string }>(
    `SELECT table_name AS name FROM information_schema.columns
     WHERE table_schema = 'public' AND table_name = ANY($1) AND column_name = 'hub' AND collation_name = 'C'`,
    [tableNames],
  );
  for (const { name } of rows) {
    log?.warn({ table: name }, 'Dropping a table that is newer than the restored backup');
    await client.query(`DROP TABLE public.${name}`);
  }
}

function toMigrationError(error: NodeJS.ErrnoException, { name }: Migration): Error {
  if (!SCHEMA_CONFLICT_CODES.includes(error.code ?? '')) return error;
  const hint = 'rename or drop the conflicting object, or use an empty database';
  return new ServiceError('conflict', `The migration ${name} conflicts with the database (${error.message}): ${hint}.`);
}

async function applyMigration(client: pg.Client, { name, script, checksum }: Migration): Promise<void> {
  await client.query(script);
  await client.query(
    `INSERT INTO _prisma_migrations (id, checksum, migration_name, finished_at, applied_steps_count)
     VALUES ($1, $2, $3, clock_timestamp(), 1)`,
    [randomUUID(), checksum, name],
  );
}
