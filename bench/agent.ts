import { spawn, type ChildProcess } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { WATCH_TIMEOUT_SECONDS } from '#agent/spoke-cache.js';
import type { KubeApi } from '#kube/client/api.js';
import { NODES } from '#kube/client/resources.js';
import * as objects from '#test/agent/spoke-objects.js';
import { spawnAgent, startSpokeServer } from '#test/agent/agent-process.js';
import { createObject, fetchReport } from '#test/agent/spoke-server.js';
import { buildSpokeCrds, installCrd } from '#test/crds.js';
import type { KubeServer } from '#test/kube-server.js';
import { getMemoryMiB } from '#test/process-usage.js';
import { waitUntil } from '#test/wait-until.js';
import { measureMs, runSequentially, type BenchmarkOptions, type Measurement } from './measurement.js';

const MODULE_NAMES = Array.from({ length: 10 }, (_, index) => `module-${index}`);
const SMALL_NODE_COUNT = 125;
const LARGE_NODE_COUNT = 500;
const WARM_UP_MS = 15_000;
/** Equals the watch timeout, so that the idle sample includes one renewal of each watch. */
const IDLE_DURATION_MS = WATCH_TIMEOUT_SECONDS * 1000;

const getNodeName = (index: number): string => `worker-${index}.rack.example.com`;

/** Sums the scheduler's run time over all threads. */
function readCpuMs({ pid }: ChildProcess): number {
  return readdirSync(`/proc/${pid}/task`)
    .map((threadId) => Number.parseInt(readFileSync(`/proc/${pid}/task/${threadId}/schedstat`, 'utf8')) / 1e6)
    .reduce((sum, runTimeMs) => sum + runTimeMs);
}

/** Creates the nodes from `startIndex` up to `endIndex`, each with every module's driver and plugin pod. */
async function createNodes(api: KubeApi, startIndex: number, endIndex: number): Promise<void> {
  const nodeNames = Array.from({ length: endIndex - startIndex }, (_, index) => getNodeName(startIndex + index));
  const manifests = nodeNames.flatMap((name) => [
    objects.buildNode(name),
    objects.buildNodeConfig(name, MODULE_NAMES),
    ...MODULE_NAMES.map((moduleName) => objects.buildModulePod(moduleName, name)),
  ]);
  await pLimit(32).map(manifests, (manifest) => createObject(api, manifest));
}

function waitForMatchingCount(api: KubeApi, expectedCount: number): Promise<void> {
  const checkReport = async (): Promise<void> => {
    const { modules } = await fetchReport(api);
    const isComplete = modules.length > 0 && modules.every(({ counts }) => counts.pluginReady === expectedCount);
    if (!isComplete) throw new Error(`The report does not have ${expectedCount} ready nodes`);
  };
  return waitUntil(checkReport, 60_000, 50);
}

async function startAgent(server: KubeServer, nodeCount: number, stack: AsyncDisposableStack): Promise<ChildProcess> {
  const agent = stack.use(await spawnAgent(server));
  await waitForMatchingCount(server.api, nodeCount);
  return agent;
}

export async function benchmarkAgent({ repeatCount, logProgress }: BenchmarkOptions): Promise<Measurement[]> {
  await using stack = new AsyncDisposableStack();
  const server = stack.adopt(await startSpokeServer(), (spokeServer) => spokeServer.stop());
  const { api } = server;
  for (const crd of buildSpokeCrds()) await installCrd(api, crd);
  for (const name of MODULE_NAMES) {
    const devicePlugin = { container: { image: objects.PLUGIN_IMAGE } };
    await createObject(api, objects.buildSpokeModule(name, { devicePlugin }));
    await createObject(api, objects.buildPluginDaemonSet(name));
  }
  const idleProcess = stack.use(spawn(process.execPath, ['-e', 'process.stdin.resume()'], { env: {} }));

  logProgress(`agent: ${SMALL_NODE_COUNT} nodes`);
  await createNodes(api, 0, SMALL_NODE_COUNT);
  const smallAgent = await startAgent(server, SMALL_NODE_COUNT, stack);
  const smallStartCpuMs = readCpuMs(smallAgent);
  smallAgent.kill();

  logProgress(`agent: ${LARGE_NODE_COUNT} nodes`);
  await createNodes(api, SMALL_NODE_COUNT, LARGE_NODE_COUNT);
  const agent = await startAgent(server, LARGE_NODE_COUNT, stack);
  const largeStartCpuMs = readCpuMs(agent);

  logProgress('agent: idle');
  await sleep(WARM_UP_MS);
  const idleStartCpuMs = readCpuMs(agent);
  const idleDurationMs = await measureMs(() => sleep(IDLE_DURATION_MS));
  const idleMillicores = ((readCpuMs(agent) - idleStartCpuMs) / idleDurationMs) * 1000;
  const rssMiB = getMemoryMiB(agent.pid!);
  const latenciesMs = await runSequentially(repeatCount, (index) =>
    measureMs(async () => {
      await api.patch(NODES, { name: getNodeName(index) }, { metadata: { labels: { pool: null } } });
      await waitForMatchingCount(api, LARGE_NODE_COUNT - index - 1);
    }),
  );
  return [
    {
      name: `RSS with ${LARGE_NODE_COUNT} nodes and 10 modules, against an idle Node process`,
      unit: 'MiB',
      product: [rssMiB],
      baseline: [getMemoryMiB(idleProcess.pid!)],
      goal: { max: 2 },
    },
    { name: 'Idle CPU', unit: 'millicores', product: [idleMillicores], goal: { max: 5 } },
    {
      name: `CPU until the first report with ${LARGE_NODE_COUNT} nodes, against ${SMALL_NODE_COUNT}`,
      unit: 'ms',
      product: [largeStartCpuMs],
      baseline: [smallStartCpuMs],
      goal: { max: LARGE_NODE_COUNT / SMALL_NODE_COUNT },
    },
    { name: "A node's change until it is in the report", unit: 'ms', product: latenciesMs, goal: { max: 2000 } },
  ];
}
