import assert from 'node:assert/strict';
import type { Summary } from '#contract/fleet.js';
import { TIMEOUT_MS } from './environment.js';
import { assertLeaseAcquiredOnce, startGeneratedService } from './generated-service-process.js';
import { runSequentially, measureMs, type BenchmarkOptions, type Measurement } from './measurement.js';
import { pollUntil } from './poll.js';

const SCALE_FACTORS = [1, 5, 10];
/** Allowed ratio of memory per target. Peak heap size varies from the live size to 30% above it. */
const MAX_GROWTH_RATIO = 1.3;

/** Memory and time until every target is recorded, with up to 10 times the large fleet's modules in one process. */
export async function benchmarkHugeFleet(options: BenchmarkOptions): Promise<Measurement[]> {
  const runs = await runSequentially(SCALE_FACTORS.length, (index) =>
    measureInitialSync({ ...options, moduleCount: SCALE_FACTORS[index]! * options.moduleCount }),
  );
  const [firstStepKiB, secondStepKiB] = [1, 2].map((index) => {
    const [smallerRun, largerRun] = [runs[index - 1]!, runs[index]!];
    return (1024 * (largerRun.peakRssMiB - smallerRun.peakRssMiB)) / (largerRun.targetCount - smallerRun.targetCount);
  });
  const name = 'RSS for each added target, in the second step (baseline: the first)';
  return [
    ...runs.map(({ targetCount, peakRssMiB }) => ({
      name: `Peak RSS, ${targetCount} targets`,
      unit: 'MiB',
      product: [peakRssMiB],
    })),
    ...runs.map(({ targetCount, durationMs }) => ({
      name: `First recording, ${targetCount} targets`,
      unit: 's',
      product: [durationMs / 1000],
    })),
    { name, unit: 'KiB', product: [secondStepKiB!], baseline: [firstStepKiB!], goal: { max: MAX_GROWTH_RATIO } },
  ];
}

async function measureInitialSync(
  options: BenchmarkOptions,
): Promise<Record<'targetCount' | 'peakRssMiB' | 'durationMs', number>> {
  const targetCount = options.clusterCount * options.moduleCount;
  options.logProgress(`One process with ${targetCount} targets`);
  await using stack = new AsyncDisposableStack();
  const service = await startGeneratedService(options, stack);
  const durationMs = await measureMs(() =>
    pollUntil(async () => {
      const { stale, states } = await service.get<Summary>('/summary');
      assert.deepEqual([stale, states.Healthy], [false, targetCount], service.output.join('\n'));
    }, TIMEOUT_MS),
  );
  assert.equal(await service.getMetric('modfleet_writes_total'), 0);
  assertLeaseAcquiredOnce(service);
  return { targetCount, peakRssMiB: service.getMemoryMiB('VmHWM'), durationMs };
}
