import assert from 'node:assert/strict';
import type { Module } from '#contract/fleet.js';
import { POLICY_WAIT_MS } from '#controller/rollout/rollout-reconciler.js';
import { buildPolicy } from '#simulator/objects.js';
import { SpokeSimulator } from '#simulator/spoke-simulator.js';
import type { Spoke } from '#simulator/kmm.js';
import { pollUntil } from './poll.js';
import { BenchmarkEnvironment, TIMEOUT_MS } from './environment.js';
import { getClusterIndex, getKernelName, KERNEL_COUNT, WAVES } from './objects.js';
import { runSequentially, measureMs, type BenchmarkOptions, type Measurement } from './measurement.js';

function buildSpoke(name: string): Spoke {
  const kernel = getKernelName(getClusterIndex(name) % KERNEL_COUNT);
  return { name, nodes: [{ name: 'node', kernel, labels: { plain: 'true', staged: 'true' } }] };
}

/** An update in three waves with no soak, on simulated spokes. Baseline: the same update with no policy, minus its `POLICY_WAIT_MS`. */
export function benchmarkRollout({
  clusterCount,
  repeatCount,
  seed,
  logProgress,
}: BenchmarkOptions): Promise<Measurement[]> {
  return BenchmarkEnvironment.withEnvironment(seed, async (environment) => {
    logProgress(`Adding ${clusterCount} clusters and their spokes`);
    await environment.addClusters(clusterCount);
    environment.settings.MODFLEET_PROGRESS_GRACE = '0s';
    await environment.startService();
    const spokeSimulator = new SpokeSimulator(environment.hub.api, { getSpoke: buildSpoke, settleMs: 0 });
    environment.hub.agentWorkResponder.stop();
    spokeSimulator.start();
    try {
      for (const name of ['plain', 'staged']) await measureUpdate(environment, name, 1);
      await environment.hub.apply(
        buildPolicy('staged', { rollout: { waves: WAVES, soak: '0s', maxConcurrency: '25%' } }),
      );
      const runs = await runSequentially(repeatCount, async (repeatIndex) => {
        logProgress(`Rollout, ${repeatIndex + 1} of ${repeatCount}`);
        const { cpuMs, durationMs } = await measureUpdate(environment, 'plain', repeatIndex + 2);
        return {
          baseline: { cpuMs, durationMs: durationMs - POLICY_WAIT_MS },
          product: await measureUpdate(environment, 'staged', repeatIndex + 2),
        };
      });
      const toMeasurement = (name: string, field: 'cpuMs' | 'durationMs'): Measurement => ({
        name: `Rollout to ${clusterCount} clusters, ${name} (baseline: no policy)`,
        unit: 's',
        product: runs.map(({ product }) => product[field] / 1000),
        baseline: runs.map(({ baseline }) => baseline[field] / 1000),
      });
      return [
        { ...toMeasurement('service CPU', 'cpuMs'), goal: { max: 2 } },
        toMeasurement('until all are Healthy', 'durationMs'),
      ];
    } finally {
      await spokeSimulator.stop();
    }
  });
}

async function measureUpdate(
  environment: BenchmarkEnvironment,
  name: string,
  version: number,
): Promise<{ cpuMs: number; durationMs: number }> {
  const initialCpuMs = environment.hub.service.cpuMs;
  const durationMs = await measureMs(async () => {
    await environment.hub.apply(environment.buildModule(name, version));
    await pollUntil(async () => {
      const { generation, upToDate, states } = await environment.restClient.getJson<Module>(`/api/v1/modules/${name}`);
      assert.deepEqual(
        [generation, upToDate, states.Healthy],
        [version, environment.clusterCount, environment.clusterCount],
      );
    }, TIMEOUT_MS);
  });
  return { cpuMs: environment.hub.service.cpuMs - initialCpuMs, durationMs };
}
