import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { WINDOWS } from '#fleet/model/names.js';
import { buildWindow } from '#simulator/objects.js';
import { BenchmarkEnvironment, TIMEOUT_MS } from './environment.js';
import { measureMs, runSequentially, type BenchmarkOptions, type Measurement } from './measurement.js';
import { getClusterName } from './objects.js';
import { pollUntil } from './poll.js';
import { measureMaxLeaseAge, measureSingleDelivery } from './urgent.js';

const IDLE_PERIOD_MS = 5000;
const HELD_TARGETS_METRIC = 'modfleet_held_targets{module="held",reason="Window"}';

/** Measures a window that opens at a scheduled time for all clusters. Baseline: the same update with no window. */
export function benchmarkWindows({
  clusterCount,
  repeatCount,
  seed,
  logProgress,
}: BenchmarkOptions): Promise<Measurement[]> {
  return BenchmarkEnvironment.withEnvironment(seed, async (environment) => {
    logProgress(`Adding ${clusterCount} clusters`);
    await environment.addClusters(clusterCount);
    await environment.hub.labelCluster(getClusterName(0), { urgent: 'true' });
    await environment.startService();
    await environment.deliverModules(['held']);
    const runs = await runSequentially(repeatCount, async (repeatIndex) => {
      logProgress(`Window, ${repeatIndex + 1} of ${repeatCount}`);
      const baseline = await measureUpdate(environment, `plain-${repeatIndex}`, async () => {
        await environment.hub.apply(environment.buildModule('held', 2 * repeatIndex + 2));
      });
      return {
        baseline,
        product: await measureUpdateAtWindowStart(environment, `open-${repeatIndex}`, 2 * repeatIndex + 3),
      };
    });
    const toMeasurement = (name: string, field: keyof UpdateSample): Measurement => ({
      name: `${name} (baseline: no window)`,
      unit: 'ms',
      product: runs.map(({ product }) => product[field]),
      baseline: runs.map(({ baseline }) => baseline[field]),
    });
    return [
      toMeasurement(`Service CPU in ${IDLE_PERIOD_MS / 1000} s, while ${clusterCount} targets wait`, 'idleCpuMs'),
      toMeasurement('From the opening until every work is written', 'durationMs'),
      toMeasurement('A module for one cluster, meanwhile', 'urgentMs'),
      toMeasurement('Maximum Lease age, meanwhile', 'leaseAgeMs'),
    ];
  });
}

type UpdateSample = Record<'idleCpuMs' | 'durationMs' | 'urgentMs' | 'leaseAgeMs', number>;

async function measureUpdateAtWindowStart(
  environment: BenchmarkEnvironment,
  name: string,
  version: number,
): Promise<UpdateSample> {
  const { hub, clusterCount } = environment;
  const opensAt = Date.now() + 3 * IDLE_PERIOD_MS;
  const period = { from: new Date(opensAt).toISOString(), until: new Date(opensAt + TIMEOUT_MS).toISOString() };
  const window = await hub.api.create(WINDOWS, buildWindow(name, { type: 'Allow', modules: ['held'], ...period }));
  await hub.apply(environment.buildModule('held', version));
  await pollUntil(async () => assert.equal(await hub.service.getMetric(HELD_TARGETS_METRIC), clusterCount));
  const sample = await measureUpdate(environment, name, undefined, opensAt);
  await hub.deleteObject(WINDOWS, window.metadata);
  return sample;
}

/** The update begins by calling `startUpdate`, or at `startsAt`. `urgentModule` is delivered while it is in progress. */
async function measureUpdate(
  environment: BenchmarkEnvironment,
  urgentModule: string,
  startUpdate?: () => Promise<void>,
  startsAt?: number,
): Promise<UpdateSample> {
  const { service } = environment.hub;
  await sleep(IDLE_PERIOD_MS);
  const initialCpuMs = service.cpuMs;
  await sleep(IDLE_PERIOD_MS);
  const idleCpuMs = service.cpuMs - initialCpuMs;
  const initialWriteCount = await environment.getWriteCount();
  if (startsAt) {
    assert(Date.now() < startsAt, 'The window opened before the idle period had ended');
    await sleep(startsAt - Date.now());
  }
  let [urgentMs, leaseAgeMs] = [0, 0];
  const durationMs = await measureMs(async () => {
    await startUpdate?.();
    await pollUntil(async () => assert((await environment.getWriteCount()) > initialWriteCount));
    const updateCompletion = environment.waitForWriteCount(initialWriteCount + environment.clusterCount + 1);
    [urgentMs, leaseAgeMs] = await Promise.all([
      measureSingleDelivery(environment, urgentModule),
      measureMaxLeaseAge(environment, updateCompletion),
    ]);
  });
  return { idleCpuMs, durationMs, urgentMs, leaseAgeMs };
}
