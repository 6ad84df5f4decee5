import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Target } from '#contract/fleet.js';
import type { ManifestWork } from '#fleet/model/work.js';
import type { BenchmarkEnvironment } from './environment.js';
import { NODE_COUNT, buildAgentReport, getModuleName } from './objects.js';
import {
  getMedian,
  getQuantile,
  runSequentially,
  measureMs,
  type BenchmarkOptions,
  type Measurement,
} from './measurement.js';
import { startWorkWatch } from './work-watch.js';

const CHANGE_COUNT = 100;
const PAUSE_MS = 20;
const CHANGES_PER_SECOND = 100;
const LOAD_DURATION_SECONDS = 6;
/** An API server that cannot sustain `CHANGES_PER_SECOND` would otherwise accumulate patches until they time out. */
const MAX_CONCURRENT_PATCHES = 32;

/** Changes the state of the first module's target on the cluster of each of `works`, by a patch of that work. */
export interface ChangeSource {
  name: string;
  works: ManifestWork[];
  /** With `hasFailure`, one node does not have the driver. */
  publishChange(work: ManifestWork, hasFailure: boolean): Promise<void>;
}

/** Changes KMM's counts, which determine health until a cluster's agent has reported. */
export async function createStatusSource(environment: BenchmarkEnvironment, name: string): Promise<ChangeSource> {
  return {
    name,
    works: await environment.waitForWorks(getModuleName(0)),
    publishChange: (work, hasFailure) =>
      environment.reportWorkStatus(work, buildAgentReport(hasFailure ? NODE_COUNT - 1 : NODE_COUNT)),
  };
}

/** Latency from a patch until REST returns it. Baseline: until a bare watch receives it. */
export async function benchmarkChangeLatency(
  environment: BenchmarkEnvironment,
  source: ChangeSource,
  { repeatCount, logProgress }: BenchmarkOptions,
): Promise<Measurement[]> {
  logProgress(`One ${source.name}`);
  const runs = await runSequentially(repeatCount, async () => ({
    product: await measureChanges(source, (work, hasFailure) => waitForRestUpdate(environment, work, hasFailure)),
    baseline: await withWatch(environment, (waitForEvent) => measureChanges(source, waitForEvent)),
  }));
  const toMeasurement = (statistic: string, fraction: number): Measurement => ({
    name: `One ${source.name}, until REST shows it, ${statistic}`,
    unit: 'ms',
    product: runs.map(({ product }) => getQuantile(product, fraction)),
    baseline: runs.map(({ baseline }) => getQuantile(baseline, fraction)),
  });
  const overheadsMs = runs.map(({ product, baseline }) => getMedian(product) - getMedian(baseline));
  return [
    toMeasurement('median', 0.5),
    toMeasurement('p99', 0.99),
    { name: 'The same median, above the baseline', unit: 'ms', product: overheadsMs, goal: { max: 5 } },
  ];
}

/** The service's total CPU time, idle work included, divided by the number of changes. */
export async function benchmarkChangeCpu(
  environment: BenchmarkEnvironment,
  source: ChangeSource,
  { repeatCount, logProgress }: BenchmarkOptions,
): Promise<Measurement[]> {
  logProgress(`${CHANGES_PER_SECOND} changes a second`);
  const works = source.works.slice(0, (CHANGES_PER_SECOND * LOAD_DURATION_SECONDS) / 2);
  const runWithLimit = pLimit(MAX_CONCURRENT_PATCHES);
  const runs = await runSequentially(repeatCount, async () => {
    const initialCpuMs = environment.hub.service.cpuMs;
    const waitForSchedule = (changeIndex: number): Promise<void> => sleep((changeIndex * 1000) / CHANGES_PER_SECOND);
    const changes = works.map(async (work, index) => {
      const secondPatchDelay = waitForSchedule(works.length + index);
      await waitForSchedule(index);
      // The second patch waits for the first, because a slow API server could otherwise store them in reverse order.
      await runWithLimit(() => source.publishChange(work, true));
      await secondPatchDelay;
      await runWithLimit(() => source.publishChange(work, false));
    });
    const durationMs = await measureMs(() => Promise.all(changes));
    await environment.waitForSummary(({ states, targets }) => states.Healthy === targets);
    const changeCount = 2 * works.length;
    return {
      cpuMs: (environment.hub.service.cpuMs - initialCpuMs) / changeCount,
      rate: (1000 * changeCount) / durationMs,
    };
  });
  return [
    {
      name: `Service CPU for one ${source.name}, at ${CHANGES_PER_SECOND} a second`,
      unit: 'ms',
      product: runs.map(({ cpuMs }) => cpuMs),
      goal: { max: 1 },
    },
    { name: 'The rate that the API server sustained', unit: 'changes/s', product: runs.map(({ rate }) => rate) },
  ];
}

type ChangeWaiter = (work: ManifestWork, hasFailure: boolean) => Promise<unknown>;

/** Returns the latency of each change: every target loses one available node, then regains it. */
export async function measureChanges(source: ChangeSource, waitForChange: ChangeWaiter): Promise<number[]> {
  const works = source.works.slice(0, CHANGE_COUNT);
  return runSequentially(2 * works.length, async (index) => {
    const [work, hasFailure] = [works[index % works.length]!, index < works.length];
    await sleep(PAUSE_MS);
    return measureMs(() => source.publishChange(work, hasFailure).then(() => waitForChange(work, hasFailure)));
  });
}

async function waitForRestUpdate(
  environment: BenchmarkEnvironment,
  { metadata }: ManifestWork,
  hasFailure: boolean,
): Promise<void> {
  const path = `/api/v1/targets/${getModuleName(0)}/${metadata.namespace}`;
  const deadline = performance.now() + 30_000;
  for (;;) {
    const { matching, available } = (await environment.restClient.getJson<Target>(path)).components.moduleLoader!;
    if (available < matching === hasFailure) return;
    assert(performance.now() < deadline, `${path} does not show the change`);
    await sleep(1);
  }
}

async function withWatch<T>(
  environment: BenchmarkEnvironment,
  runMeasurement: (waitForEvent: ChangeWaiter) => Promise<T>,
): Promise<T> {
  using watch = await startWorkWatch(environment.kubeClient);
  return await runMeasurement(async (work) => assert.equal((await watch.readWork()).metadata.uid, work.metadata.uid));
}
