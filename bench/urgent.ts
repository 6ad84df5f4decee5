import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { POLICY_WAIT_MS } from '#controller/rollout/rollout-reconciler.js';
import { LEASES, type Lease } from '#kube/leader-election/lease.js';
import { pollUntil } from './poll.js';
import { NAMESPACE } from '#test/hub.js';
import type { BenchmarkEnvironment } from './environment.js';
import { runSequentially, measureMs, type Measurement } from './measurement.js';
import { getClusterName } from './objects.js';
import { startWorkWatch } from './work-watch.js';

/** Delivery latency of a single-cluster module, and the age of the Lease, during a fan-out of another module. */
export async function benchmarkUrgentChange(
  environment: BenchmarkEnvironment,
  repeatCount: number,
): Promise<Measurement[]> {
  await environment.hub.labelCluster(getClusterName(0), { urgent: 'true' });
  const runs = await runSequentially(repeatCount, async (repeatIndex) => {
    const idleLatencyMs = await measureSingleDelivery(environment, `idle-${repeatIndex}`);
    await sleep(500);
    const initialWriteCount = await environment.getWriteCount();
    await environment.hub.apply(environment.buildModule(`wide-${repeatIndex}`));
    await pollUntil(async () => assert((await environment.getWriteCount()) > initialWriteCount));
    const fanOutCompletion = environment.waitForWriteCount(initialWriteCount + environment.clusterCount + 1);
    const [loadedLatencyMs, leaseAgeMs] = await Promise.all([
      measureSingleDelivery(environment, `urgent-${repeatIndex}`),
      measureMaxLeaseAge(environment, fanOutCompletion),
    ]);
    await sleep(2000);
    return { idleLatencyMs, loadedLatencyMs, leaseAgeMs };
  });
  const getSamples = (field: keyof (typeof runs)[number]): number[] => runs.map((run) => run[field]);
  return [
    {
      name: `A module for one cluster, during a fan-out to ${environment.clusterCount} (baseline: idle hub)`,
      unit: 'ms',
      product: getSamples('loadedLatencyMs'),
      baseline: getSamples('idleLatencyMs'),
      goal: { max: 2 },
    },
    { name: 'Maximum Lease age during that fan-out', unit: 'ms', product: getSamples('leaseAgeMs') },
  ];
}

/** Returns the delivery latency in milliseconds, without the `POLICY_WAIT_MS` of a module that has no policy. */
export async function measureSingleDelivery(environment: BenchmarkEnvironment, name: string): Promise<number> {
  const module = environment.buildModule(name);
  module.spec.selector = { urgent: 'true' };
  using watch = await startWorkWatch(environment.kubeClient, `fieldSelector=metadata.name=${name}`, getClusterName(0));
  return (await measureMs(() => Promise.all([environment.hub.apply(module), watch.readWork()]))) - POLICY_WAIT_MS;
}

export async function measureMaxLeaseAge(
  environment: BenchmarkEnvironment,
  completion: Promise<void>,
): Promise<number> {
  let maxAgeMs = 0;
  do {
    const lease = await environment.hub.api.get<Lease>(LEASES, { name: 'modfleet', namespace: NAMESPACE });
    maxAgeMs = Math.max(maxAgeMs, Date.now() - Date.parse(lease!.spec!.renewTime!));
  } while (await Promise.race([completion, sleep(100, true)]));
  return maxAgeMs;
}
