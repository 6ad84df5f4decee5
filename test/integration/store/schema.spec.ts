import { createPostgresControlClient } from '@prisma/orm-postgres/control';
import pg from 'pg';
import { pino } from 'pino';
import { applyMigrations } from '#store/migrations/migrate.js';
import { readMigrations } from '#store/migrations/migration-files.js';
import { getFreePort } from '#test/free-port.js';
import { ObservedFleet } from '#test/observed-fleet.js';
import { runSql } from '#test/postgres.js';
import { openLeaderStore, openStore } from '#test/stores.js';
import { getDatabaseName, useDatabasePerTest, url } from '#test/test-database.js';
import { waitUntil } from '#test/wait-until.js';
import contract from '../../../libs/store/src/generated/contract.json' with { type: 'json' };

useDatabasePerTest({ isMigrated: false });

/** Prisma's strict comparison of the database with schema.prisma. It does not compare collations or triggers. */
async function findSchemaDifferences() {
  const client = createPostgresControlClient();
  try {
    return (await client.schemaVerify({ contract, connection: url, strict: true })).schema.issues;
  } finally {
    await client.close();
  }
}

/** Blocks every migration run, by taking the runner's advisory lock. Returns the function that releases it. */
async function blockMigrations() {
  const client = new pg.Client(url);
  await client.connect();
  await client.query('SELECT pg_advisory_lock(72707369)');
  return () => client.end();
}

const waitForBlockedStatement = (minAgeMs: number) =>
  waitUntil(async () => {
    const query = `SELECT FROM pg_stat_activity WHERE wait_event = 'advisory' AND now() - query_start > $1::interval`;
    expect(await runSql(url, query, [`${minAgeMs} ms`])).toHaveLength(1);
  });

test('the migrations create exactly the schema of schema.prisma', async () => {
  await applyMigrations(url);
  await runSql(url, 'DROP TABLE _prisma_migrations');
  expect(await findSchemaDifferences()).toEqual([]);

  await runSql(url, 'ALTER TABLE gaps ADD COLUMN extra text; DROP INDEX transitions_intervals');
  expect(await findSchemaDifferences()).toHaveLength(2);
});

test('a migration is not limited by the client, session or database timeouts', async () => {
  await runSql(url, `ALTER DATABASE ${getDatabaseName()} SET statement_timeout = 900`);
  const unblockMigrations = await blockMigrations();
  const migration = applyMigrations(url, { checkTimeoutMs: 900 });
  // The client's timeout is one second longer than the statement timeout.
  await Promise.race([migration, waitForBlockedStatement(2000)]);
  await unblockMigrations();
  await migration;
  expect(await runSql(url, 'SELECT FROM _prisma_migrations')).toHaveLength((await readMigrations()).length);
});

test('aborting the signal cancels a running migration', async () => {
  const unblockMigrations = await blockMigrations();
  const abortController = new AbortController();
  const migration = applyMigrations(url, { signal: abortController.signal });
  await waitForBlockedStatement(0);
  abortController.abort();
  await expect(migration).rejects.toThrow('Connection terminated');
  await unblockMigrations();
  expect(await runSql(url, `SELECT FROM pg_tables WHERE schemaname = 'public'`)).toEqual([]);
});

test('startup does not wait for a long migration, and recording starts after it', async () => {
  const unblockMigrations = await blockMigrations();
  const store = await openStore(url);
  new ObservedFleet().setModule('gpu').startRecording(store.recorder);
  await expect(store.repository.getSummary({})).rejects.toMatchObject({ kind: 'unavailable' });
  await unblockMigrations();
  await waitUntil(async () =>
    expect(await store.repository.getSummary({})).toMatchObject({ modules: 1, stale: false }),
  );
});

test('replicas that start together migrate once', async () => {
  await Promise.all(Array.from({ length: 8 }, () => applyMigrations(url)));
  expect(await runSql(url, 'SELECT migration_name AS name FROM _prisma_migrations ORDER BY 1')).toEqual(
    (await readMigrations()).map(({ name }) => ({ name })),
  );
});

test('a failed migration is rolled back completely', async () => {
  await runSql(url, 'CREATE TABLE gaps (other integer)');
  await expect(applyMigrations(url)).rejects.toThrow('"gaps" already exists');
  expect(await runSql(url, `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`)).toEqual([
    { tablename: 'gaps' },
  ]);
});

test.each([
  ['belongs to another program', 'DROP TABLE silences; CREATE TABLE silences (hub text)', /"silences" already exists/],
  ['has a dependent view', 'CREATE VIEW report AS TABLE silences', /cannot drop table silences/],
])('a table of a pending migration that %s is kept, and the database is rejected', async (_, statements, cause) => {
  await applyMigrations(url);
  await runSql(url, `DELETE FROM _prisma_migrations WHERE migration_name = '0005_silences'; ${statements}`);
  await expect(openStore(url)).rejects.toMatchObject({ kind: 'conflict', message: expect.stringMatching(cause) });
  expect(await runSql(url, 'TABLE silences')).toEqual([]);
});

test('no table is dropped from a database that records no migration', async () => {
  await applyMigrations(url);
  await runSql(url, 'DROP TABLE _prisma_migrations');
  await expect(openStore(url)).rejects.toThrow(/"hubs" already exists.*empty database/);
});

test.each([
  [`migration_name = '9999_future'`, /newer than this modfleet \(it has 9999_future\): upgrade/],
  [`checksum = 'edited'`, /migration 0001_fleet differs/],
])('a database with %s is rejected', async (change, message) => {
  await applyMigrations(url);
  await runSql(url, `UPDATE _prisma_migrations SET ${change} WHERE migration_name = '0001_fleet'`);
  await expect(openStore(url)).rejects.toThrow(message);
});

test('an encoding that cannot store every message is rejected', async () => {
  await runSql(url, `CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0`);
  await expect(openStore(url.replace(/test_\d+/, 'latin'))).rejects.toThrow(
    "encoding is LATIN1: create it with ENCODING 'UTF8'",
  );
});

test('a server that is down or rejects the login is logged with the cause, and without the password', async () => {
  const lines: string[] = [];
  const log = pino({}, { write: (line) => lines.push(line) });
  await openStore(url.replace('modfleet@', 'unknown_role:hunter2@'), { log });
  await openStore(`postgresql://modfleet:hunter2@localhost:${await getFreePort()}/modfleet`, { log });
  expect(lines.join()).toMatch(/unknown_role.* does not exist[^]*ECONNREFUSED/);
  expect(lines.join()).not.toMatch('hunter2');
});

test('a schema other than public is rejected', async () => {
  await expect(openStore(`${url}&schema=fleet`)).rejects.toThrow('remove schema= from DATABASE_URL');
  await openStore(`${url}&schema=public`);
});

test('works for an owner that is not a superuser, with any server defaults', async () => {
  await runSql(url, `CREATE ROLE plain LOGIN; ALTER ROLE plain SET timezone = 'Asia/Kolkata'`);
  await runSql(url, `CREATE DATABASE owned OWNER plain LOCALE_PROVIDER icu ICU_LOCALE 'en' TEMPLATE template0`);
  const ownerUrl = url.replace(/modfleet@localhost\/\w+/, 'plain@localhost/owned');
  await runSql(ownerUrl, 'CREATE SCHEMA plain');
  const fleet = new ObservedFleet()
    .setModule('gpu')
    .setCluster('a')
    .setTarget('gpu', 'a', [], { changedAt: 86_400_000 });
  const store = await openLeaderStore(ownerUrl, fleet);
  expect(await store.repository.getTarget('gpu', 'a', {})).toMatchObject({
    since: '1970-01-02T00:00:00.000Z',
    stale: false,
  });
  expect(store.status.errorCount).toBe(0);
});
