import pLimit from 'p-limit';
import { buildPolicy } from '#simulator/objects.js';
import { benchmarkCommands } from './commands.js';
import { benchmarkDashboard } from './dashboard.js';
import { BenchmarkEnvironment } from './environment.js';
import { benchmarkEventStreams } from './event-streams.js';
import { benchmarkFleetOutage } from './fleet-outage.js';
import type { BenchmarkOptions, Measurement } from './measurement.js';
import { NodeReporter } from './node-reports.js';
import { AGENT_IMAGE, getKernelName, KERNEL_COUNT, listModuleNames, WAVES } from './objects.js';
import { createFailureHandler } from './report.js';
import { benchmarkRestart } from './restart.js';
import { benchmarkRoutes } from './routes.js';
import { benchmarkAdmission, benchmarkThroughput } from './serving.js';
import { benchmarkChangeCpu, benchmarkChangeLatency, createStatusSource } from './status-change.js';

const SMALL_FLEET_CLUSTER_COUNT = 100;

/** Measures the small fleet, then adds clusters, modules, policies and node reports, and measures the large fleet. */
export async function benchmarkLargeFleet(options: BenchmarkOptions): Promise<Measurement[]> {
  const { clusterCount, repeatCount, seed } = options;
  const moduleNames = listModuleNames(options.moduleCount);
  const measurements: Measurement[] = [];
  await BenchmarkEnvironment.withEnvironment(seed, async (environment) => {
    environment.settings.MODFLEET_AGENT_IMAGE = AGENT_IMAGE;
    await environment.startService();
    await environment.addClusters(Math.min(SMALL_FLEET_CLUSTER_COUNT, clusterCount));
    await environment.deliverModules(moduleNames.slice(0, 1));
    const smallFleetSource = await createStatusSource(environment, 'status change, small fleet');
    measurements.push(...(await benchmarkChangeLatency(environment, smallFleetSource, options)));

    await populateFleet(environment, moduleNames, options);
    const statusSource = await createStatusSource(environment, 'status change');
    measurements.push(...(await benchmarkChangeLatency(environment, statusSource, options)));
    measurements.push(await benchmarkEventStreams(environment, statusSource, options));
    measurements.push(...(await benchmarkChangeCpu(environment, statusSource, options)));

    const reporter = await NodeReporter.create(environment, moduleNames);
    const publishChange = reporter.publishReport.bind(reporter);
    const reportSource = { name: 'node report', works: reporter.agentWorks, publishChange };
    const { service, kube } = environment.hub;
    const steps: (() => Promise<Measurement | Measurement[]> | Measurement)[] = [
      () => benchmarkChangeLatency(environment, reportSource, options),
      () => benchmarkChangeCpu(environment, reportSource, options),
      () => benchmarkAdmission(environment, options),
      () => benchmarkThroughput(environment, options),
      () =>
        injectApplyErrors(environment, moduleNames.at(-1)!).then(() =>
          benchmarkRoutes(environment.servedFleet, options),
        ),
      () =>
        benchmarkCommands(environment.servedFleet, options, [
          `wait ${moduleNames[0]}`,
          `preflight --kernel ${getKernelName(0)}`,
        ]),
      () => benchmarkDashboard(service.url, { token: kube.adminToken, repeatCount }),
      () => benchmarkFleetOutage(environment, KERNEL_COUNT, options),
      () => environment.measurePeakMemory('through all of the above'),
      () => benchmarkRestart(environment, reporter, options),
      () => environment.measurePeakMemory('after a restart'),
    ];
    for (const runStep of steps) {
      await reporter.publishHeartbeats();
      measurements.push(...[await runStep()].flat());
    }
  }).catch(createFailureHandler(measurements, options));
  return measurements;
}

/** Each policy is added after its module's delivery, which it would otherwise divide into waves. */
async function populateFleet(
  environment: BenchmarkEnvironment,
  moduleNames: string[],
  { clusterCount, logProgress }: BenchmarkOptions,
): Promise<void> {
  logProgress(`Adding clusters, up to ${clusterCount}`);
  await environment.addClusters(clusterCount);
  for (const name of moduleNames) {
    logProgress(`Delivering ${name}`);
    await environment.deliverModules([name]);
    await environment.hub.apply(buildPolicy(name, { rollout: { waves: WAVES } }));
  }
}

/** Reports an apply error on 10% of the works of `module`, so that the routes return problems. */
async function injectApplyErrors(environment: BenchmarkEnvironment, module: string): Promise<void> {
  const works = (await environment.waitForWorks(module)).filter((_, index) => index % 10 === 0);
  await pLimit(32).map(works, (work) =>
    environment.reportWorkStatus(work, { applyError: 'admission webhook denied the request' }),
  );
  await environment.waitForSummary(({ states }) => states.Failed === works.length);
}
