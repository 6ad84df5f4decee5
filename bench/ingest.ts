import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { NestFactory } from '@nestjs/core';
import pg from 'pg';
import { pino } from 'pino';
import { ControllerManager } from '#controller/controller-manager.js';
import { ControllerModule } from '#controller/controller.module.js';
import { DEFAULT_RULES } from '#fleet/validation/report.js';
import { openStore } from '#test/stores.js';
import { pollUntil } from './poll.js';
import { startPostgres } from '#test/postgres.js';
import { BenchmarkEnvironment, TIMEOUT_MS } from './environment.js';
import { KERNEL_COUNT, NODE_COUNT, buildAgentReport, listModuleNames } from './objects.js';
import { runSequentially, measureMs, unzipSamples, type BenchmarkOptions, type Measurement } from './measurement.js';
import { ReplayedHub } from './replayed-hub.js';

const BATCH_ROW_COUNT = 2000;
/** The columns of `transitions`, without its generated column. */
const WRITTEN_COLUMNS =
  'id, hub, module, cluster, at, from_at, from_state, from_reason, state, reason, since, detail, after_gap';

/** Measures the rate at which watch events are parsed, evaluated and committed. Every event changes a target's state. */
export async function benchmarkIngest(options: BenchmarkOptions): Promise<Measurement[]> {
  return [await measureIngest(await recordFleet(options), options)];
}

/** Delivers every module to one cluster for each kernel on a real hub. The other clusters are copies of those. */
function recordFleet({ clusterCount, moduleCount, seed, logProgress }: BenchmarkOptions): Promise<ReplayedHub> {
  logProgress('Recording the objects to replay');
  return BenchmarkEnvironment.withEnvironment(seed, async (environment) => {
    await environment.startService();
    await environment.addClusters(Math.min(KERNEL_COUNT, clusterCount));
    await environment.deliverModules(listModuleNames(moduleCount));
    return ReplayedHub.fromEnvironment(environment, clusterCount);
  });
}

async function measureIngest(api: ReplayedHub, { repeatCount, logProgress }: BenchmarkOptions): Promise<Measurement> {
  const postgres = await startPostgres();
  const url = await postgres.createDatabase();
  const log = pino({ level: 'error' });
  const store = await openStore(url, { retentionMs: 2 ** 32, log });
  const imageOptions = { mode: 'off' as const, registry: { mirrors: {} } };
  const controllerModule = ControllerModule.register({
    api,
    recorder: store.recorder,
    namespace: 'default',
    mode: 'observe',
    graceMs: 0,
    removalDelayMs: 0,
    rules: DEFAULT_RULES,
    images: imageOptions,
    log,
  });
  const controller = await NestFactory.createApplicationContext(controllerModule, { logger: false });
  const heartbeatTimer = setInterval(() => store.recorder.requestHeartbeat(), 1000);
  const waitUntilHealthy = (count: number): Promise<void> =>
    pollUntil(async () => assert.equal((await store.repository.getSummary({})).states.Healthy, count), TIMEOUT_MS);
  const toRate = (durationMs: number): number => (api.workCount * 1000) / durationMs;
  try {
    controller.get(ControllerManager).start();
    await waitUntilHealthy(api.workCount);
    const runs = await runSequentially(repeatCount, async (repeatIndex) => {
      logProgress(`Ingest, ${repeatIndex + 1} of ${repeatCount}`);
      const hasFailure = repeatIndex % 2 === 0;
      const bytes = api.encodeEvents(buildAgentReport(hasFailure ? NODE_COUNT - 1 : NODE_COUNT));
      await sleep(500);
      const ingestMs = await measureMs(() =>
        api.replayEvents(bytes).then(() => waitUntilHealthy(hasFailure ? 0 : api.workCount)),
      );
      return { product: toRate(ingestMs), baseline: toRate(await measureBaselineWrites(url)) };
    });
    const { product, baseline } = unzipSamples(runs);
    return { name: 'Ingest, history included (replayed)', unit: 'events/s', product, baseline, goal: { min: 0.8 } };
  } finally {
    clearInterval(heartbeatTimer);
    await controller.close();
    await store.close();
    await postgres.close();
  }
}

/** Writes the same targets and transitions into copies of their tables. */
async function measureBaselineWrites(url: string): Promise<number> {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(`
    CREATE TEMPORARY VIEW latest AS SELECT DISTINCT ON (module, cluster) * FROM transitions ORDER BY module, cluster, at DESC;
    DROP SCHEMA IF EXISTS baseline CASCADE; CREATE SCHEMA baseline;
    CREATE TABLE baseline.targets (LIKE targets INCLUDING ALL); INSERT INTO baseline.targets TABLE targets;
    UPDATE baseline.targets SET state = 'Idle';
    CREATE TABLE baseline.transitions (LIKE transitions INCLUDING ALL);
    INSERT INTO baseline.transitions (${WRITTEN_COLUMNS}) SELECT ${WRITTEN_COLUMNS} FROM (TABLE transitions EXCEPT TABLE latest) earlier`);
  const targets = (await client.query('SELECT * FROM targets ORDER BY module, cluster')).rows;
  const transitions = (await client.query('TABLE latest')).rows;
  const statement = `
    WITH history AS (
      INSERT INTO baseline.transitions (${WRITTEN_COLUMNS}) SELECT ${WRITTEN_COLUMNS} FROM json_populate_recordset(NULL::transitions, $2)
    )
    INSERT INTO baseline.targets SELECT * FROM json_populate_recordset(NULL::targets, $1)
    ON CONFLICT (hub, module, cluster) DO UPDATE
    SET (state, reason, since, moved_at, detail) = (excluded.state, excluded.reason, excluded.since, excluded.moved_at, excluded.detail)`;
  return measureMs(async () => {
    for (let startIndex = 0; startIndex < targets.length; startIndex += BATCH_ROW_COUNT) {
      await client.query(
        statement,
        [targets, transitions].map((rows) => JSON.stringify(rows.slice(startIndex, startIndex + BATCH_ROW_COUNT))),
      );
    }
  }).finally(() => client.end());
}
