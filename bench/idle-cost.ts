import { setTimeout as sleep } from 'node:timers/promises';
import { INVENTORY_SYNC_DELAY_MS } from '#controller/recovery/inventory-reconciler.js';
import { BenchmarkEnvironment } from './environment.js';
import { HttpClient } from './http-client.js';
import type { BenchmarkOptions, Measurement } from './measurement.js';
import { HEARTBEAT_MS, NodeReporter } from './node-reports.js';
import { AGENT_IMAGE, listModuleNames } from './objects.js';

const CLUSTER_COUNT = 20;
const SAMPLE_MS_PER_REPEAT = 10_000;
/** Delay before each sample, which excludes the requests that follow a start or a delivery. */
const SAMPLE_DELAY_MS = 3000;
const MINUTE_MS = 60_000;

/** The counters of the API server and of etcd, or the difference between two readings. */
interface HubCost {
  requestCount: number;
  writtenBytes: number;
}

/** Measures the API server requests and etcd bytes that each replica and each agent causes on an idle fleet. */
export function benchmarkIdleCost({
  moduleCount,
  repeatCount,
  seed,
  logProgress,
}: BenchmarkOptions): Promise<Measurement[]> {
  return BenchmarkEnvironment.withEnvironment(seed, async (environment) => {
    const sampleMs = SAMPLE_MS_PER_REPEAT * repeatCount;
    const measureCostPerMinute = async (name: string): Promise<HubCost> => {
      logProgress(`Idle, ${name}`);
      await sleep(SAMPLE_DELAY_MS);
      return scaleCost(await measureCost(environment, () => sleep(sampleMs)), MINUTE_MS / sampleMs);
    };
    const moduleNames = listModuleNames(moduleCount);
    environment.settings.MODFLEET_AGENT_IMAGE = AGENT_IMAGE;
    await environment.addClusters(CLUSTER_COUNT);
    const costWithoutService = await measureCostPerMinute('no replica');

    await environment.startService();
    await environment.deliverModules(moduleNames);
    const reporter = await NodeReporter.create(environment, moduleNames);
    await reporter.publishHeartbeats();
    // The delivery's last writes store the modules' inventories.
    await sleep(INVENTORY_SYNC_DELAY_MS);
    const costWithLeader = await measureCostPerMinute('one replica');
    const heartbeatCost = await measureCost(environment, () =>
      Promise.all(reporter.agentWorks.map((work) => reporter.publishReport(work, false))),
    );
    await environment.hub.startReplica(environment.settings);
    const costWithStandby = await measureCostPerMinute('two replicas');
    return [
      ...toMeasurements('The leader', subtractCost(costWithLeader, costWithoutService)),
      ...toMeasurements('A standby', subtractCost(costWithStandby, costWithLeader)),
      ...toMeasurements(
        `The heartbeats of a cluster with 3 nodes and ${moduleCount} modules`,
        scaleCost(heartbeatCost, MINUTE_MS / HEARTBEAT_MS / CLUSTER_COUNT),
      ),
    ];
  });
}

async function measureCost(environment: BenchmarkEnvironment, runAction: () => Promise<unknown>): Promise<HubCost> {
  const etcdClient = new HttpClient(environment.hub.kube.etcdUrl);
  const readCounters = async (): Promise<HubCost> => ({
    requestCount: sumSamples(await environment.kubeClient.sendRequest('/metrics'), 'apiserver_request_total'),
    writtenBytes: sumSamples(await etcdClient.sendRequest('/metrics'), 'etcd_debugging_mvcc_total_put_size_in_bytes'),
  });
  const initialCounters = await readCounters();
  await runAction();
  return subtractCost(await readCounters(), initialCounters);
}

function sumSamples(exposition: string, metric: string): number {
  const samples = [...exposition.matchAll(new RegExp(String.raw`^${metric}\b.* (\S+)$`, 'gm'))];
  if (samples.length === 0) throw new Error(`There is no metric ${metric}`);
  return samples.reduce((sum, [, value]) => sum + Number(value), 0);
}

const subtractCost = (cost: HubCost, baseline: HubCost): HubCost => ({
  requestCount: cost.requestCount - baseline.requestCount,
  writtenBytes: cost.writtenBytes - baseline.writtenBytes,
});

const scaleCost = (cost: HubCost, factor: number): HubCost => ({
  requestCount: cost.requestCount * factor,
  writtenBytes: cost.writtenBytes * factor,
});

const toMeasurements = (name: string, { requestCount, writtenBytes }: HubCost): Measurement[] => [
  { name, unit: 'requests/min', product: [requestCount] },
  { name, unit: 'etcd bytes/min', product: [writtenBytes] },
];
