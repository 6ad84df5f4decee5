import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import type { Cluster } from '#contract/fleet.js';
import type { Manifest } from '#fleet/model/object.js';
import type { RolloutReport } from '#fleet/rollout/report.js';
import { REPOSITORY_ROOT } from '#test/repository.js';
import { startDemo } from '#test/service.js';
import { waitUntil } from '#test/wait-until.js';
import { benchmarkCommands, measureCommands } from './commands.js';
import { benchmarkDashboard } from './dashboard.js';
import { TIMEOUT_MS } from './environment.js';
import type { BenchmarkOptions, Measurement } from './measurement.js';
import { benchmarkRoutes } from './routes.js';

const MIN_CLUSTER_COUNT = 50;
/** The simulated spokes share the service's event loop, so a larger demo would measure them. */
const MAX_CLUSTER_COUNT = 1000;
const CLUSTER = 'ai-003';
const EXTRA_ROUTES = ['/modules/gpu/revisions/diff', `/targets/gpu/${CLUSTER}/diagnosis`, '/windows?module=sctp'];
/** The demo starts with silence 1, so each repeat removes the silence that preceded its own. */
const EXTRA_COMMANDS = [
  ...['get windows', 'rollout diff gpu', `diagnose gpu ${CLUSTER}`, 'rollout pause lustre', 'rollout resume lustre'],
  ...['silence add -m gpu --duration 1h --comment benchmark', 'silence list', 'silence remove REPEAT'],
];
/** Each of these commands changes the state that it requires, so it runs once. */
const ROLLOUT_ACTIONS = [
  ...['rollout accept rdma --cluster core-010', 'rollout promote sctp --cluster core-001', 'rollout retry fec'],
  ...['rollout skip sctp --cluster core-002', 'rollout approve lustre', 'rollout undo lustre'],
];

/** Routes, commands and pages on the demo, which has faults, rollouts, windows and silences. Baseline: the smallest demo. */
export async function benchmarkDemoFleet(options: BenchmarkOptions): Promise<Measurement[]> {
  const baselines = await measureDemo(MIN_CLUSTER_COUNT, options);
  const measurements = await measureDemo(
    Math.min(Math.max(MIN_CLUSTER_COUNT, options.clusterCount), MAX_CLUSTER_COUNT),
    options,
  );
  return measurements.map(({ name, unit, product }, index) => ({
    name,
    unit,
    product,
    baseline: baselines[index]!.product,
  }));
}

async function measureDemo(clusterCount: number, options: BenchmarkOptions): Promise<Measurement[]> {
  options.logProgress(`The demo with ${clusterCount} clusters`);
  await using stack = new AsyncDisposableStack();
  const demo = stack.adopt(
    await startDemo('--clusters', String(clusterCount)),
    async (service) => void (await service.stop()),
  );
  const getPhase = async (module: string): Promise<string> =>
    (await demo.get<RolloutReport>(`/modules/${module}/rollout`)).phase;
  await waitUntil(async () => {
    assert.deepEqual([await getPhase('lustre'), await getPhase('gpu')], ['AwaitingApproval', 'Complete']);
  }, TIMEOUT_MS);
  const { kernels } = await demo.get<Cluster>(`/clusters/${CLUSTER}`);
  const editedModule = load(readFileSync(join(REPOSITORY_ROOT, 'examples/demo/gpu.yaml'), 'utf8')) as Manifest;
  const fleet = { url: demo.url, editedModule, cluster: CLUSTER, kernel: kernels[0]! };
  return [
    ...(await benchmarkRoutes(fleet, options, EXTRA_ROUTES)),
    ...(await benchmarkCommands(fleet, options, EXTRA_COMMANDS)),
    ...(await benchmarkDashboard(demo.url, options)),
    ...(await measureCommands(fleet, ROLLOUT_ACTIONS, 1)),
  ];
}
