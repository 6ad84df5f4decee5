import assert from 'node:assert/strict';
import type { Summary } from '#contract/fleet.js';
import type { Plan } from '#contract/plan.js';
import { buildPolicy } from '#simulator/objects.js';
import { TIMEOUT_MS } from './environment.js';
import { assertLeaseAcquiredOnce, startGeneratedService } from './generated-service-process.js';
import { HttpClient } from './http-client.js';
import { measureMs, runSequentially, type BenchmarkOptions, type Measurement } from './measurement.js';
import { buildDriverModule, getModuleName } from './objects.js';
import { pollUntil } from './poll.js';

const PLAN_COUNT = 200;

/** Sends `PLAN_COUNT` concurrent plan requests to a service on the large fleet. */
export async function benchmarkConcurrentPlans(options: BenchmarkOptions): Promise<Measurement[]> {
  const { clusterCount, moduleCount, repeatCount, logProgress } = options;
  logProgress(`${PLAN_COUNT} concurrent plans`);
  await using stack = new AsyncDisposableStack();
  const service = await startGeneratedService(options, stack);
  await pollUntil(
    async () => assert.equal((await service.get<Summary>('/summary')).states.Healthy, clusterCount * moduleCount),
    TIMEOUT_MS,
  );

  const client = new HttpClient(service.url);
  const name = getModuleName(0);
  const policy = buildPolicy(name, { rollout: { waves: [{ name: 'canary', size: '1%' }] } });
  const body = JSON.stringify({ module: buildDriverModule(name, 'registry.example.com', 2), policy });
  const requestPlan = async (): Promise<void> => {
    const plan = JSON.parse(await client.sendRequest('/api/v1/plan', 'POST', body)) as Plan;
    assert.equal(plan.changed.count, clusterCount);
  };
  // The generated hub has no rollout state. Until the service has stored it, a plan predicts a halt.
  await pollUntil(requestPlan, TIMEOUT_MS);
  const singlePlanDurationsMs = await runSequentially(repeatCount, () => measureMs(requestPlan));

  const initialPeakRssMiB = service.getMemoryMiB('VmHWM');
  process.kill(service.pid, 'SIGUSR2');
  await client.sendRequest('/healthz');
  const startTime = performance.now();
  const rejectionTimesMs: number[] = [];
  const planRequests = Array.from({ length: PLAN_COUNT }, () =>
    requestPlan().catch((error: Error) => {
      assert.match(error.message, /^503 /);
      rejectionTimesMs.push(performance.now() - startTime);
    }),
  );
  await Promise.all(planRequests);
  const elapsedMs = performance.now() - startTime;
  process.kill(service.pid, 'SIGUSR2');
  const { maxStallMs } = await pollUntil(
    () => JSON.parse(service.output.find((line) => line.includes('maxStallMs'))!) as { maxStallMs: number },
    TIMEOUT_MS,
  );
  assertLeaseAcquiredOnce(service);
  return [
    { name: 'One plan', unit: 'ms', product: singlePlanDurationsMs },
    {
      name: `Longest stall during ${PLAN_COUNT} plans, in CPU time`,
      unit: 'ms',
      product: [maxStallMs],
      goal: { max: 100 },
    },
    { name: `Last of ${PLAN_COUNT - rejectionTimesMs.length} accepted plans`, unit: 's', product: [elapsedMs / 1000] },
    { name: `Last of ${rejectionTimesMs.length} rejections`, unit: 'ms', product: [Math.max(0, ...rejectionTimesMs)] },
    {
      name: 'Peak RSS (baseline: before them)',
      unit: 'MiB',
      product: [service.getMemoryMiB('VmHWM')],
      baseline: [initialPeakRssMiB],
    },
  ];
}
