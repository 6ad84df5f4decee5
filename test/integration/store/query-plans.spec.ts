import type { TargetsQuery } from '#contract/queries.js';
import { createFinding, ObservedFleet } from '#test/observed-fleet.js';
import { runSql, startPostgres, type TestPostgres } from '#test/postgres.js';
import { closeStores, openLeaderStore, openStore, waitUntilRecorded } from '#test/stores.js';
import { waitUntil } from '#test/wait-until.js';

const [MODULE_COUNT, CLUSTER_COUNT, DAY_COUNT] = [5, 200, 12];
const TARGET_COUNT = MODULE_COUNT * CLUSTER_COUNT;
const DAY_MS = 86_400_000;
const STORE_OPTIONS = { retentionMs: 100 * DAY_MS };
/** A time in the first day of the history, so that most of the history is later. */
const PAST_TIME = new Date(Date.now() - (DAY_COUNT - 0.5) * DAY_MS);

let postgres: TestPostgres;
let url: string;

/** Records one transition of every target each day. Every module fails on cluster c99, which sorts last. */
beforeAll(async () => {
  postgres = await startPostgres();
  url = await postgres.createDatabase();
  await runSql(url, 'ALTER SYSTEM SET autovacuum = off');
  await runSql(url, 'SELECT pg_reload_conf()');
  const fleet = new ObservedFleet();
  const store = await openLeaderStore(url, fleet);
  for (let dayIndex = 0; dayIndex < DAY_COUNT; dayIndex++) {
    for (let clusterIndex = 0; clusterIndex < CLUSTER_COUNT; clusterIndex++) {
      const cluster = `c${clusterIndex}`;
      const findings = cluster === 'c99' ? [createFinding('Failed', 'ApplyFailed')] : [];
      fleet.setCluster(cluster, { labels: { name: cluster, ring: 'main' } });
      for (let index = 0; index < MODULE_COUNT; index++) {
        fleet.setTarget(`m${index}`, cluster, findings, { revision: `r${dayIndex}` });
      }
    }
    await waitUntilRecorded(store);
  }
  await closeStores();
  // Moves the transitions to revision rN to day N, and removes the old row versions, which would count as reads.
  const ageSql = `(${DAY_COUNT} - substr(detail ->> 'revision', 2)::int) * interval '24 hours'`;
  await runSql(
    url,
    `UPDATE transitions SET at = at - ${ageSql}, from_at = from_at - ${ageSql} - interval '24 hours';
     UPDATE targets SET moved_at = moved_at - ${ageSql}`,
  );
  await runSql(url, 'VACUUM');
});
afterAll(() => closeStores().then(() => postgres.close()));

/** The rows and index entries read from `table` so far. A session reports its statistics when it ends. */
async function countRowsRead(table: string): Promise<number> {
  await closeStores();
  const sessionsQuery = `SELECT FROM pg_stat_activity WHERE application_name = 'modfleet'`;
  await waitUntil(async () => expect(await runSql(url, sessionsQuery)).toEqual([]));
  const statisticsQuery = `
    SELECT (seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = $1))::int AS count
    FROM pg_stat_user_tables WHERE relname = $1`;
  return (await runSql(url, statisticsQuery, [table]))[0].count;
}

async function measureQuery(table: string, query: Partial<TargetsQuery>) {
  const initialCount = await countRowsRead(table);
  const { items } = await (await openStore(url, STORE_OPTIONS)).repository.listTargets({ limit: 100, ...query });
  return { itemCount: items.length, rowsRead: (await countRowsRead(table)) - initialCount };
}

describe.each([
  // As after a restore of a long history. In a table as small as this one, every index has the same estimated cost.
  ['without column statistics', `UPDATE pg_class SET reltuples = reltuples * 100 WHERE relname LIKE 'transitions%'`],
  ['with column statistics', 'ANALYZE'],
])('%s', (_, setupSql) => {
  beforeAll(() => runSql(url, setupSql));

  test('an at= page reads about one transition per target, not the whole history', async () => {
    const { itemCount, rowsRead } = await measureQuery('transitions', { at: PAST_TIME, labelSelector: 'name=c1' });
    expect(itemCount).toBe(MODULE_COUNT);
    expect(rowsRead).toBeLessThan(2 * TARGET_COUNT);
  });

  test.each([{}, { state: ['Healthy'] }, { module: 'm0' }])(
    'the second at= page of %j reads no more of the history than the first',
    async (filters) => {
      const query = { at: PAST_TIME, limit: 100, ...filters };
      const { nextCursor } = await (await openStore(url, STORE_OPTIONS)).repository.listTargets(query);
      const { itemCount, rowsRead } = await measureQuery('transitions', { ...query, cursor: nextCursor });
      expect(itemCount).toBeGreaterThan(90);
      expect(rowsRead).toBeLessThan(2 * TARGET_COUNT);
    },
  );

  test('a label filter does not reread the matching clusters for each target', async () => {
    const { itemCount, rowsRead } = await measureQuery('traits', { labelSelector: 'ring,name' });
    expect(itemCount).toBe(100);
    expect(rowsRead).toBeLessThanOrEqual(8 * CLUSTER_COUNT);
  });
});

test('a rare state is found without reading every target', async () => {
  await runSql(url, 'ANALYZE');
  const { itemCount, rowsRead } = await measureQuery('targets', { at: PAST_TIME, state: ['Failed'] });
  expect(itemCount).toBe(MODULE_COUNT);
  expect(rowsRead).toBeLessThan(TARGET_COUNT / 5);
});

test('silences add reads of only the targets that they match, to the problems and to a scrape', async () => {
  const { repository: writer } = await openStore(url, STORE_OPTIONS);
  await writer.addSilence({ cluster: 'c99', comment: 'RMA', duration: '1h' }, 'oncall');
  await writer.addSilence({ module: 'm0', comment: 'RMA', duration: '1h' }, 'oncall');
  const initialCount = await countRowsRead('targets');
  const { repository } = await openStore(url, STORE_OPTIONS);
  const { items } = await repository.listProblems({ limit: 100 });
  const { silencedTargets } = await repository.getSilenceCounts();
  expect(items.map(({ silencedClusters }) => silencedClusters)).toEqual(Array(MODULE_COUNT).fill(1));
  expect(silencedTargets).toContainEqual({ module: 'm0', state: 'Healthy', count: CLUSTER_COUNT - 1 });
  expect((await countRowsRead('targets')) - initialCount).toBeLessThanOrEqual(2 * MODULE_COUNT);
});
