import assert from 'node:assert/strict';
import { tmpdir } from 'node:os';
import type { FleetRepository } from '#store/repositories/fleet.repository.js';
import type { ObservedFleet } from '#test/observed-fleet.js';
import { runSql, startPostgres } from '#test/postgres.js';
import { closeStores, openLeaderStore, openStore, type TestStore } from '#test/stores.js';
import { getMedian, runSequentially, measureMs, type BenchmarkOptions, type Measurement } from '../measurement.js';
import { getModuleName } from '../objects.js';
import { createFleet } from './fleet.js';

const HUB_COUNT = 10;
const SAMPLE_COUNT = 7;
const PAGE_LIMIT = 100;

const READ_QUERIES: Record<string, (repository: FleetRepository, hub?: string) => Promise<unknown>> = {
  summary: (repository, hub) => repository.getSummary({ hub }),
  problems: (repository, hub) => repository.listProblems({ hub, limit: PAGE_LIMIT }),
  clusters: (repository, hub) => repository.listClusters({ hub, limit: PAGE_LIMIT }),
  targets: (repository, hub) => repository.listTargets({ hub, limit: PAGE_LIMIT }),
  'targets by module': (repository, hub) =>
    repository.listTargets({ hub, limit: PAGE_LIMIT, module: getModuleName(0) }),
  'targets by a rare state': (repository, hub) => repository.listTargets({ hub, limit: PAGE_LIMIT, state: ['Failed'] }),
  'targets by a rare label': (repository, hub) =>
    repository.listTargets({ hub, limit: PAGE_LIMIT, labelSelector: 'ring=canary' }),
  'targets at=': (repository, hub) => repository.listTargets({ hub, limit: PAGE_LIMIT, at: new Date() }),
  history: (repository, hub) => repository.listTransitions({ hub, limit: PAGE_LIMIT }),
};

/**
 * Ten hubs write to one database sequentially. Each hub's rate is one sample. The baseline of each read
 * across all hubs is the same read of one hub.
 */
export async function benchmarkStoreReplay(options: BenchmarkOptions): Promise<Measurement[]> {
  const postgres = await startPostgres(tmpdir());
  try {
    const url = await postgres.createDatabase();
    const targetCount = options.clusterCount * options.moduleCount;
    const { repository } = await openStore(url, { hub: 'hub-0', showAllHubs: true });
    options.logProgress(`Replaying ${HUB_COUNT * targetCount} targets from ${HUB_COUNT} hubs`);
    const replayResults = await runSequentially(HUB_COUNT, (index) =>
      replayFleet(url, `hub-${index}`, createFleet({ ...options, seed: options.seed + index })),
    );
    await runSql(url, 'VACUUM ANALYZE');
    await verifyTotals(
      repository,
      HUB_COUNT * targetCount,
      replayResults.reduce((total, { failedCount }) => total + failedCount, 0),
    );
    const [databaseSize] = await runSql<{ bytes: number }>(
      url,
      'SELECT pg_database_size(current_database())::float8 AS bytes',
    );
    const title = `Store, ${HUB_COUNT} hubs`;
    const measurements: Measurement[] = [
      {
        name: `${title}: first recording`,
        unit: 'targets/s',
        product: replayResults.map(({ durationMs }) => (targetCount / durationMs) * 1000),
      },
      { name: `${title}: database size`, unit: 'MiB', product: [databaseSize!.bytes / 2 ** 20] },
    ];
    for (const [name, runQuery] of Object.entries(READ_QUERIES)) {
      const measureRead = (hub?: string): Promise<number[]> =>
        runSequentially(options.repeatCount, async () =>
          getMedian(await runSequentially(SAMPLE_COUNT, () => measureMs(() => runQuery(repository, hub)))),
        );
      measurements.push({
        name: `${title}: ${name}`,
        unit: 'ms',
        product: await measureRead(),
        baseline: await measureRead('hub-0'),
      });
    }
    return measurements;
  } finally {
    await closeStores();
    await postgres.close();
  }
}

async function replayFleet(
  url: string,
  hub: string,
  fleet: ObservedFleet,
): Promise<{ durationMs: number; failedCount: number }> {
  let store!: TestStore;
  const durationMs = await measureMs(async () => (store = await openLeaderStore(url, fleet, { hub })));
  assert.equal(store.status.errorCount, 0);
  await store.close();
  return { durationMs, failedCount: [...fleet.targets.values()].filter(({ state }) => state === 'Failed').length };
}

async function verifyTotals(repository: FleetRepository, targetCount: number, failedCount: number): Promise<void> {
  const summary = await repository.getSummary({});
  assert.deepEqual(
    [summary.hubs.length, summary.targets, summary.states.Failed],
    [HUB_COUNT, targetCount, failedCount],
  );
  assert.equal((await repository.listTransitions({ limit: PAGE_LIMIT })).total, targetCount);
  const failedTargetsPage = await repository.listTargets({ limit: PAGE_LIMIT, state: ['Failed'] });
  assert.deepEqual(
    [failedTargetsPage.total, failedTargetsPage.items.filter(({ state }) => state === 'Failed').length],
    [failedCount, Math.min(failedCount, PAGE_LIMIT)],
  );
}
