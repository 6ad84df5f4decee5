import { execFileSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { pino } from 'pino';
import { getMaxHistoryBytes } from '#store/pruning/history-size.js';
import { createFinding, ObservedFleet } from '#test/observed-fleet.js';
import { runSql } from '#test/postgres.js';
import { openLeaderStore, waitUntilRecorded, type TestStore } from '#test/stores.js';
import { url, useDatabasePerTest } from '#test/test-database.js';

useDatabasePerTest();

const MAX_BYTES = 2 * 2 ** 20;
const CLUSTER_COUNT = 100;
const limit = 1000;

/** Changes the state and image of every target, and returns the time of that commit. */
async function flapTargets(store: TestStore, fleet: ObservedFleet, round: number): Promise<Date> {
  const findings = round % 2 ? [createFinding('Degraded', 'NodesUnavailable')] : [];
  const images = [{ component: 'moduleLoader', image: `acme:v${round}.0` }];
  for (let index = 0; index < CLUSTER_COUNT; index++) fleet.setTarget('gpu', `c${index}`, findings, { images });
  await waitUntilRecorded(store);
  return (await runSql(url, 'SELECT max(at) AS at FROM transitions'))[0].at;
}

async function getFileBytes(): Promise<number> {
  const query = `SELECT sum(pg_total_relation_size(oid))::int AS bytes FROM pg_class WHERE relkind = 'r' AND relname ~ '^(transitions|past_)'`;
  return (await runSql(url, query))[0].bytes;
}

test('flapping targets lose their oldest history, the files stop growing, and an idle hub keeps its history', async () => {
  const idleStore = await openLeaderStore(url, new ObservedFleet().setTarget('nic', 'c0'), {
    hub: 'quiet',
    maxHistoryBytes: MAX_BYTES,
  });
  const warnings: string[] = [];
  const log = pino({ level: 'warn' }, { write: (line) => warnings.push(line) });
  const fleet = new ObservedFleet();
  const store = await openLeaderStore(url, fleet, { maxHistoryBytes: MAX_BYTES, log });
  const commitTimes: Date[] = [];
  for (let round = 0; round < 50; round++) {
    commitTimes.push(await flapTargets(store, fleet, round));
    if (round % 2 === 0) continue;
    await store.pruner.pruneHistory();
    await runSql(url, 'VACUUM transitions, past_totals, past_images');
  }
  expect(await getFileBytes()).toBeLessThan(1.5 * MAX_BYTES);
  expect(warnings[0]).toContain('exceeds MODFLEET_HISTORY_MAX_SIZE');

  const [{ prunedTo }] = await runSql(url, `SELECT pruned_to AS "prunedTo" FROM hubs WHERE name = 'local'`);
  const firstKeptRound = commitTimes.findIndex((commitTime) => commitTime >= prunedTo);
  expect(commitTimes.length - firstKeptRound).toBeGreaterThan(10);
  for (const method of ['getSummary', 'listTargets', 'countTargets', 'listImages', 'listImageNodes']) {
    const query = { limit, at: commitTimes[firstKeptRound - 1] };
    await expect(store.repository[method](query)).rejects.toThrow(`History is kept from ${prunedTo.toISOString()} on`);
  }
  for (const round of [firstKeptRound, commitTimes.length - 2]) {
    const query = { limit, at: commitTimes[round], image: `:v${round}.0` };
    expect((await store.repository.listTargets(query)).total).toBe(CLUSTER_COUNT);
    expect((await store.repository.listImages(query)).items).toMatchObject([{ clusters: CLUSTER_COUNT }]);
  }
  const keptTransitionCount = commitTimes.filter((commitTime) => commitTime > prunedTo).length * CLUSTER_COUNT;
  expect((await store.repository.listTransitions({ limit })).total).toBe(keptTransitionCount);

  await idleStore.pruner.pruneHistory();
  expect((await idleStore.repository.listTransitions({ limit })).items).toMatchObject([{ module: 'nic' }]);
  expect([store.status.errorCount, idleStore.status.errorCount]).toEqual([0, 0]);
});

test('a history whose files are within the limit loses nothing', async () => {
  const fleet = new ObservedFleet();
  const firstStore = await openLeaderStore(url, fleet);
  for (let round = 0; round < 5; round++) await flapTargets(firstStore, fleet, round);
  await firstStore.close();
  const store = await openLeaderStore(url, fleet, { maxHistoryBytes: (await getFileBytes()) + 16_384 });
  await store.pruner.pruneHistory();
  expect((await store.repository.listTransitions({ limit })).total).toBe(5 * CLUSTER_COUNT);
});

test("the targets' last pruned rows, which no pruning can delete, do not count against the limit", async () => {
  const warnings: string[] = [];
  const log = pino({ level: 'warn' }, { write: (line) => warnings.push(line) });
  const fleet = new ObservedFleet();
  const store = await openLeaderStore(url, fleet, { maxHistoryBytes: 20_000, log });
  await flapTargets(store, fleet, 0);
  await store.pruner.pruneHistory();
  fleet.setTarget('gpu', 'new');
  await waitUntilRecorded(store);
  await store.pruner.pruneHistory();
  expect(warnings).toHaveLength(1);
  expect((await store.repository.listTransitions({ limit })).items).toMatchObject([{ cluster: 'new' }]);
});

test('a time is rejected before its rows are deleted, and the next run completes a failed one', async () => {
  const fleet = new ObservedFleet();
  const store = await openLeaderStore(url, fleet, { maxHistoryBytes: 1 });
  const commitTime = await flapTargets(store, fleet, 0);
  await flapTargets(store, fleet, 1);
  await runSql(
    url,
    `CREATE FUNCTION reject_deletion() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END';
     CREATE TRIGGER rejection BEFORE DELETE ON past_totals FOR EACH ROW EXECUTE FUNCTION reject_deletion()`,
  );
  await store.pruner.pruneHistory();
  expect(store.status.errorCount).toBe(1);
  await expect(store.repository.listTargets({ limit, at: commitTime })).rejects.toThrow('History is kept from');

  await runSql(url, 'DROP TRIGGER rejection ON past_totals');
  await store.pruner.pruneHistory();
  expect(await runSql(url, `SELECT FROM past_totals WHERE module = 'gpu'`)).toHaveLength(1);
});

test("the default limit is 60% of the embedded database's file system, and none for an external one", async () => {
  const dataDir = tmpdir();
  const capacityKiB = Number(execFileSync('df', ['-Pk', dataDir], { encoding: 'utf8' }).split('\n')[1].split(/ +/)[1]);
  expect((await getMaxHistoryBytes({ dataDir })) / (capacityKiB * 1024)).toBeCloseTo(0.6);
  expect(await getMaxHistoryBytes({ dataDir, maxHistoryBytes: 5 })).toBe(5);
  expect(await getMaxHistoryBytes({})).toBe(Infinity);
});

test('a file system that reports no capacity, as ramfs and some FUSE drivers do, has no default limit', async () => {
  expect(await getMaxHistoryBytes({ dataDir: '/proc' })).toBe(Infinity);
});
