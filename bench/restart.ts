import assert from 'node:assert/strict';
import { CLUSTERS, MODULES, WORKS } from '#fleet/model/names.js';
import type { BenchmarkEnvironment } from './environment.js';
import { runSequentially, measureMs, unzipSamples, type BenchmarkOptions, type Measurement } from './measurement.js';
import type { NodeReporter } from './node-reports.js';

/** Time from process start until the view is fresh. Baseline: listing and parsing the same objects. */
export async function benchmarkRestart(
  environment: BenchmarkEnvironment,
  reporter: NodeReporter,
  { repeatCount, logProgress }: BenchmarkOptions,
): Promise<Measurement> {
  const runs = await runSequentially(repeatCount, async (repeatIndex) => {
    logProgress(`Restart, ${repeatIndex + 1} of ${repeatCount}`);
    await reporter.publishHeartbeats();
    await environment.hub.service.stop();
    const listMs = await measureMs(() =>
      Promise.all([MODULES, CLUSTERS, WORKS].map((resource) => environment.listPages(resource, () => undefined))),
    );
    const startupMs = await measureMs(() => environment.startService());
    assert.equal(await environment.hub.service.getMetric('modfleet_writes_total'), 0);
    return { product: startupMs / 1000, baseline: listMs / 1000 };
  });
  const { product, baseline } = unzipSamples(runs);
  return { name: 'Restart until fresh, with no write', unit: 's', product, baseline, goal: { max: 1.2 } };
}
