import assert from 'node:assert/strict';
import { tmpdir } from 'node:os';
import type { Summary } from '#contract/fleet.js';
import type { StateSeries } from '#contract/reports.js';
import { TestHub } from '#test/hub.js';
import { startPostgres, type TestPostgres } from '#test/postgres.js';
import { HttpClient } from '../http-client.js';
import {
  getMedian,
  runSequentially,
  measureMs,
  unzipSamples,
  type BenchmarkOptions,
  type FleetSize,
  type Measurement,
} from '../measurement.js';
import { createFleet } from './fleet.js';
import { recordHistory, type RecordedHistory } from './history.js';
import { verifyPages, buildPath, createListCases } from './list-cases.js';

/** With two transitions per target per day, 35,000 targets have 5 million transitions. */
const DAY_COUNT = 72;
const MAX_PAGE_COUNT = 20;
const SAMPLE_COUNT = 5;
const BASELINE_PATHS = [buildPath('targets', {})];

let requestCount = 0;

/** A service on a recorded fleet, and the pages to time for each query. */
interface ServiceUnderTest {
  restClient: HttpClient;
  pagePaths: Map<string, string[]>;
}

/** The slower of each list's first and deepest page. The baseline is `GET /targets` on 100 clusters with one module. */
export async function benchmarkStoreReads(options: BenchmarkOptions): Promise<Measurement[]> {
  const [hub, postgres] = await Promise.all([TestHub.start(), startPostgres(tmpdir())]);
  try {
    options.logProgress(`Recording ${options.clusterCount * options.moduleCount * DAY_COUNT * 2} transitions`);
    const largeFleetService = await startService(hub, postgres, options);
    const smallFleetService = await startService(hub, postgres, { ...options, clusterCount: 100, moduleCount: 1 });
    options.logProgress('Reading');
    const measurements: Measurement[] = [];
    for (const [name, paths] of largeFleetService.pagePaths) {
      const pairs = await runSequentially(options.repeatCount, async () => ({
        product: await measureSlowestPage(largeFleetService.restClient, paths),
        baseline: await measureSlowestPage(smallFleetService.restClient, BASELINE_PATHS),
      }));
      const { product, baseline } = unzipSamples(pairs);
      measurements.push({ name, unit: 'ms', product, baseline, goal: { max: 15 } });
    }
    return measurements;
  } finally {
    await hub.stop();
    await postgres.close();
  }
}

/** The service belongs to another, empty hub in the same database, so it does not modify the recorded fleet. */
async function startService(hub: TestHub, postgres: TestPostgres, size: FleetSize): Promise<ServiceUnderTest> {
  const history = await recordHistory(await postgres.createDatabase(), createFleet(size), DAY_COUNT);
  const { url } = await hub.startReplica({
    DATABASE_URL: history.url,
    MODFLEET_AUTH: 'kubernetes',
    MODFLEET_HUB: 'observer',
    MODFLEET_SHOW_ALL_HUBS: 'true',
    MODFLEET_HISTORY_RETENTION: `${history.retentionMs / 1000}s`,
  });
  const restClient = new HttpClient(url, { token: hub.kube.adminToken });
  const pagePaths = await verifySummaries(restClient, history);
  for (const [name, listCase] of createListCases(history))
    pagePaths.set(name, await verifyPages(restClient, listCase, MAX_PAGE_COUNT));
  return { restClient, pagePaths };
}

async function verifySummaries(
  restClient: HttpClient,
  history: RecordedHistory,
): Promise<ServiceUnderTest['pagePaths']> {
  const summaryPath = buildPath('summary', { at: history.getTimeDuringUpdate(DAY_COUNT >> 1) });
  const seriesPath = buildPath('history/states', {
    from: history.getTimeDuringUpdate(DAY_COUNT - 1),
    to: history.getTimeDuringUpdate(0),
    points: DAY_COUNT,
  });
  for (const { states } of [
    await restClient.getJson<Summary>(summaryPath),
    ...(await restClient.getJson<StateSeries>(seriesPath)).points,
  ]) {
    assert.equal(states?.Progressing, history.fleet.targets.size);
  }
  return new Map([
    ['summary at=', [summaryPath]],
    ['state counts over time', [seriesPath]],
  ]);
}

async function measureSlowestPage(restClient: HttpClient, paths: string[]): Promise<number> {
  // The response cache is keyed by URL, so each sample makes its URL unique.
  const measureSample = (path: string): Promise<number> =>
    measureMs(() => restClient.sendRequest(`${path}&${'&'.repeat(requestCount++ % 500)}`));
  const measureMedian = async (pageIndex: number): Promise<number> =>
    getMedian(await runSequentially(SAMPLE_COUNT, () => measureSample(paths[pageIndex]!)));
  return Math.max(...(await runSequentially(paths.length, measureMedian)));
}
