import { buildPolicy } from '#simulator/objects.js';
import { BenchmarkEnvironment } from './environment.js';
import { benchmarkFleetOutage } from './fleet-outage.js';
import { benchmarkRoutes } from './routes.js';
import { runSequentially, measureMs, type BenchmarkOptions, type Measurement } from './measurement.js';
import { getModuleName, KERNEL_COUNT } from './objects.js';

/** Measures 10 times `moduleCount` modules on at most 300 clusters. */
export const benchmarkManyModules = (options: BenchmarkOptions): Promise<Measurement[]> =>
  benchmarkFleetShape(options, 10 * options.moduleCount, Math.min(300, options.clusterCount), KERNEL_COUNT);

/** One kernel version per cluster, so that no two works share a rendering or an image. */
export const benchmarkManyKernels = (options: BenchmarkOptions): Promise<Measurement[]> =>
  benchmarkFleetShape(options, 2, options.clusterCount, options.clusterCount);

/** Like `benchmarkManyModules`, with one kernel version per cluster. */
export function benchmarkManyImages(options: BenchmarkOptions): Promise<Measurement[]> {
  const clusterCount = Math.min(300, options.clusterCount);
  return benchmarkFleetShape(options, 10 * options.moduleCount, clusterCount, clusterCount);
}

function benchmarkFleetShape(
  options: BenchmarkOptions,
  moduleCount: number,
  clusterCount: number,
  kernelCount: number,
): Promise<Measurement[]> {
  return BenchmarkEnvironment.withEnvironment(options.seed, async (environment) => {
    options.logProgress(`${moduleCount} modules on ${clusterCount} clusters with ${kernelCount} kernels`);
    await environment.startService();
    await environment.addClusters(clusterCount, kernelCount);
    // The first module is not timed, because its delivery creates the agent works.
    await deliverWithClaim(environment, getModuleName(0));
    await environment.waitForWriteCount(clusterCount);
    const timedModuleCount = moduleCount - 1;
    const durationMs = await measureMs(async () => {
      await runSequentially(timedModuleCount, (index) => deliverWithClaim(environment, getModuleName(index + 1)));
      await environment.waitForWriteCount(moduleCount * clusterCount);
    });
    await environment.waitForSummary(
      (summary) => summary.modules === moduleCount && summary.targets === moduleCount * clusterCount,
    );
    const name = `Fan-out of ${timedModuleCount} of ${moduleCount} modules to ${clusterCount} clusters, with policies and host volume claims`;
    return [
      { name, unit: 'works/s', product: [(timedModuleCount * clusterCount * 1000) / durationMs] },
      ...(await benchmarkRoutes(environment.servedFleet, options)).filter((row) =>
        /modules`|map|problems|kernels|metrics/.test(row.name),
      ),
      ...(await benchmarkFleetOutage(environment, kernelCount, options)),
      environment.measurePeakMemory('through all of the above'),
    ];
  });
}

async function deliverWithClaim(environment: BenchmarkEnvironment, name: string): Promise<void> {
  const module = environment.buildModule(name);
  const plugin = module.spec.moduleSpec.devicePlugin!;
  plugin.volumes = [{ name: 'device', hostPath: { path: `/dev/${name}` } }];
  plugin.container.volumeMounts = [{ name: 'device', mountPath: '/dev/device' }];
  await environment.hub.apply(
    buildPolicy(name, { hostVolumes: [{ volume: 'device', accessMode: 'single-node-single-writer' }] }),
  );
  await environment.hub.apply(module);
}
