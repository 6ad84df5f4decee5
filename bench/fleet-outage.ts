import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { BenchmarkEnvironment } from './environment.js';
import { getClusterName, getKernelName } from './objects.js';
import { getQuantile, measureMs, runSequentially, type BenchmarkOptions, type Measurement } from './measurement.js';

const POLL_INTERVAL_MS = 200;
const BASELINE_READ_COUNT = 20;

/** Every cluster goes offline and then online, while a client polls `GET /targets`. */
export async function benchmarkFleetOutage(
  environment: BenchmarkEnvironment,
  kernelCount: number,
  { logProgress }: BenchmarkOptions,
): Promise<Measurement[]> {
  logProgress('The whole fleet disconnects and reconnects');
  const clusterIndexes = Array.from({ length: environment.clusterCount }, (_, index) => index);
  const runs = { patchSeconds: [] as number[], visibleSeconds: [] as number[], readP90Ms: [] as number[] };
  const measureRead = (): Promise<number> => measureMs(() => environment.restClient.sendRequest('/api/v1/targets'));
  const idleLatenciesMs = await runSequentially(BASELINE_READ_COUNT, () => sleep(POLL_INTERVAL_MS).then(measureRead));
  for (const isAvailable of [false, true]) {
    const startTime = performance.now();
    const pendingReads: Promise<number>[] = [];
    using pollTimer = setInterval(() => {
      pendingReads.push(measureRead());
      // An unhandled rejection would end the process before the cleanup. `reads` is awaited below.
      pendingReads.at(-1)!.catch(() => undefined);
    }, POLL_INTERVAL_MS);
    await pLimit(32).map(clusterIndexes, (index) =>
      environment.hub.updateClusterStatus(getClusterName(index), {
        isAvailable,
        kernels: [getKernelName(index % kernelCount)],
      }),
    );
    runs.patchSeconds.push((performance.now() - startTime) / 1000);
    await environment.waitForSummary(({ states, targets }) => states.Unreachable === (isAvailable ? 0 : targets));
    runs.visibleSeconds.push((performance.now() - startTime) / 1000);
    clearInterval(pollTimer);
    runs.readP90Ms.push(getQuantile([0, ...(await Promise.all(pendingReads))], 0.9));
  }
  return [
    {
      name: 'All clusters go offline or return, until REST shows it (baseline: the last patch)',
      unit: 's',
      product: runs.visibleSeconds,
      baseline: runs.patchSeconds,
    },
    {
      name: '`GET /targets` during that outage, p90 (baseline: idle fleet)',
      unit: 'ms',
      product: runs.readP90Ms,
      baseline: [getQuantile(idleLatenciesMs, 0.9)],
      goal: { max: 5 },
    },
  ];
}
