import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Module } from '#contract/fleet.js';
import { AGENT_WORK_LABEL } from '#fleet/agent/names.js';
import type { ManagedClusterModule } from '#fleet/model/module.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { getMemoryMiB } from '#test/process-usage.js';
import { BenchmarkEnvironment, TIMEOUT_MS } from './environment.js';
import { getMedian, measureMs, runSequentially, type BenchmarkOptions, type Measurement } from './measurement.js';
import { buildAgentReport, getModuleName } from './objects.js';
import { startReplicaSetController } from './replica-set-controller.js';
import { startWorkWatch } from './work-watch.js';

const MAX_CLUSTER_COUNT = 1000;
const STATUS_CHANGE_COUNT = 9;
const SETTLE_MS = 2000;
const POLL_INTERVAL_MS = 2;
const PEER_FLAGS = { 'with its defaults': [], 'without its rate limit': ['--kube-api-qps=-1'] };
const TWICE_AS_FAST = { max: 0.5 };
const ROWS = [
  { name: 'First module', unit: 's', goal: TWICE_AS_FAST },
  { name: 'Second module', unit: 's', goal: TWICE_AS_FAST },
  { name: 'Update', unit: 's', goal: TWICE_AS_FAST },
  { name: 'One status change', unit: 'ms', goal: TWICE_AS_FAST },
  { name: 'Peak RSS', unit: 'MiB' },
];

/** A running program that delivers a module to every cluster, and aggregates the statuses of its works. */
export interface DeliveryController extends AsyncDisposable {
  pid: number;
  applyModule(module: ManagedClusterModule): Promise<unknown>;
  /** Reads the program's own aggregate of the module `name`. */
  getWorkingClusterCount(name: string): Promise<number>;
}

type ControllerStarter = (environment: BenchmarkEnvironment) => Promise<DeliveryController>;

/** Compares the service with OCM's ManifestWorkReplicaSet controller. Each run has a new API server. */
export async function benchmarkPeer(options: BenchmarkOptions): Promise<Measurement[]> {
  if (!process.env.MODFLEET_CONFORMANCE_BIN) {
    options.logProgress('Skipping the peer: MODFLEET_CONFORMANCE_BIN is not set');
    return [];
  }
  const measureRuns = (name: string, startController: ControllerStarter): Promise<number[][]> =>
    runSequentially(options.repeatCount, () => {
      options.logProgress(`Measuring ${name}`);
      return BenchmarkEnvironment.withEnvironment(options.seed, async (environment) => {
        // A replica set has one template, so every cluster runs the same kernel.
        await environment.addClusters(Math.min(MAX_CLUSTER_COUNT, options.clusterCount), 1);
        await using controller = await startController(environment);
        return await measureController(environment, controller);
      });
    });
  const productRuns = await measureRuns('modfleet', startService);
  const measurements: Measurement[] = [];
  for (const [variant, flags] of Object.entries(PEER_FLAGS)) {
    const peerName = `ManifestWorkReplicaSet ${variant}`;
    const peerRuns = await measureRuns(peerName, (environment) => startReplicaSetController(environment, flags));
    measurements.push(
      ...ROWS.map((row, index) => ({
        ...row,
        name: `${row.name} (baseline: ${peerName})`,
        product: productRuns.map((run) => run[index]!),
        baseline: peerRuns.map((run) => run[index]!),
      })),
    );
  }
  return measurements;
}

async function startService(environment: BenchmarkEnvironment): Promise<DeliveryController> {
  await environment.startService();
  const { hub, restClient } = environment;
  return {
    pid: hub.service.pid,
    applyModule: (module) => hub.apply(module),
    getWorkingClusterCount: async (name) =>
      (await restClient.getJson<Module>(`/api/v1/modules/${name}`)).states.Healthy,
    [Symbol.asyncDispose]: async () => void (await hub.service.stop()),
  };
}

/** Returns a value for each of `ROWS`. */
async function measureController(environment: BenchmarkEnvironment, controller: DeliveryController): Promise<number[]> {
  const name = getModuleName(0);
  const deliveries = [
    await measureDelivery(environment, controller, name, 1),
    await measureDelivery(environment, controller, getModuleName(1), 1),
    await measureDelivery(environment, controller, getModuleName(1), 2),
  ];
  const { works } = deliveries[0]!;
  await pLimit(32).map(works, (work) => environment.reportWorkStatus(work, buildAgentReport()));
  await waitForWorkingClusterCount(controller, name, works.length);
  const changeLatenciesMs = await runSequentially(STATUS_CHANGE_COUNT, async (index) => {
    await sleep(SETTLE_MS);
    return measureMs(async () => {
      await environment.reportWorkStatus(works[index]!, { applyError: 'admission webhook denied the request' });
      await waitForWorkingClusterCount(controller, name, works.length - index - 1);
    });
  });
  return [
    ...deliveries.map(({ durationMs }) => durationMs / 1000),
    getMedian(changeLatenciesMs),
    getMemoryMiB(controller.pid, 'VmHWM'),
  ];
}

/** The time from applying `version` of a module, until a bare watch has received it for every cluster. */
async function measureDelivery(
  environment: BenchmarkEnvironment,
  controller: DeliveryController,
  name: string,
  version: number,
): Promise<{ durationMs: number; works: ManifestWork[] }> {
  await environment.forceGarbageCollection();
  using watch = await startWorkWatch(environment.kubeClient, `labelSelector=!${AGENT_WORK_LABEL}`);
  const worksByCluster = new Map<string, ManifestWork>();
  const durationMs = await measureMs(async () => {
    await controller.applyModule(environment.buildModule(name, version));
    while (worksByCluster.size < environment.clusterCount) {
      const work = await watch.readWork();
      worksByCluster.set(work.metadata.namespace!, work);
    }
  });
  const works = [...worksByCluster.values()];
  const expectedImage = `${name}:v${version}-`;
  assert(
    works.every(({ spec }) => JSON.stringify(spec).includes(expectedImage)),
    `A work has no image ${expectedImage}`,
  );
  return { durationMs, works };
}

async function waitForWorkingClusterCount(
  controller: DeliveryController,
  name: string,
  expectedCount: number,
): Promise<void> {
  const deadline = performance.now() + TIMEOUT_MS;
  while ((await controller.getWorkingClusterCount(name)) !== expectedCount) {
    assert(performance.now() < deadline, `${name} does not report ${expectedCount} working clusters`);
    await sleep(POLL_INTERVAL_MS);
  }
}
