import assert from 'node:assert/strict';
import { tmpdir } from 'node:os';
import { runSql, startPostgres } from '#test/postgres.js';
import { closeStores, openLeaderStore } from '#test/stores.js';
import {
  runSequentially,
  measureMs,
  unzipSamples,
  type BenchmarkOptions,
  type Measurement,
  type SamplePair,
} from '../measurement.js';
import { createFleet } from './fleet.js';
import { DAY_MS, recordHistory, type RecordedHistory } from './history.js';

const RETAINED_DAY_COUNT = 8;

/** A day's history expires in each repeat. The baseline is a bare DELETE of as many rows, which breaks `at=`. */
export async function benchmarkStorePruning(options: BenchmarkOptions): Promise<Measurement[]> {
  const postgres = await startPostgres(tmpdir());
  try {
    options.logProgress('Recording a history to prune');
    const history = await recordHistory(
      await postgres.createDatabase(),
      createFleet(options),
      RETAINED_DAY_COUNT + options.repeatCount,
    );
    const rates = await runSequentially(options.repeatCount, (index) =>
      measurePruning(history, history.dayCount - 1 - index),
    );
    const { product, baseline } = unzipSamples(rates);
    return [{ name: 'Store: pruning', unit: 'rows/s', product, baseline }];
  } finally {
    await closeStores();
    await postgres.close();
  }
}

/** Prunes all but the last `dayCount` updates. */
async function measurePruning(history: RecordedHistory, dayCount: number): Promise<SamplePair> {
  const { url, fleet } = history;
  const rowCount = 2 * fleet.targets.size;
  const expiredRowsCondition = `at < '${history.getTimeDuringUpdate(dayCount).toISOString()}'::timestamptz + interval '1 ms'`;
  const baselineMs = await measureMs(() =>
    runSql(url, `BEGIN; DELETE FROM transitions WHERE hub = 'local' AND ${expiredRowsCondition}; ROLLBACK`),
  );
  const store = await openLeaderStore(url, fleet, { retentionMs: (dayCount - 0.1) * DAY_MS });
  const durationMs = await measureMs(() => store.pruner.pruneHistory());

  const remainingRowCounts = await runSql(url, 'SELECT count(*)::int FROM transitions');
  assert.deepEqual(remainingRowCounts, [{ count: fleet.targets.size + dayCount * rowCount }]);
  const historicalPage = await store.repository.listTargets({ at: history.getTimeAfterUpdate(dayCount), limit: 1000 });
  const currentPage = await store.repository.listTargets({ limit: 1000 });
  assert.deepEqual(
    [historicalPage.total, historicalPage.items, store.status.errorCount],
    [currentPage.total, currentPage.items, 0],
  );
  await store.close();
  return { product: (rowCount / durationMs) * 1000, baseline: (rowCount / baselineMs) * 1000 };
}
