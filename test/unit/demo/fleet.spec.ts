import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { FleetStatusCache } from '#controller/status/fleet-status-cache.js';
import { AGENT_REASONS, HEALTH_REASONS } from '#fleet/health/health.js';
import { POLICIES } from '#fleet/model/names.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { type DemoFleet, startDemoFleet } from '#simulator/demo/fleet.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { type ControllerHarness, startController } from '#test/controller-harness.js';
import { REPOSITORY_ROOT } from '#test/repository.js';

/** The rows of the table of fault scenarios in docs/demo.md: state, reason, module and cluster. */
const DOCUMENTED_SCENARIOS = [
  ...readFileSync(join(REPOSITORY_ROOT, 'docs/demo.md'), 'utf8').matchAll(/^\| (\w+) +\| `(\w+)` +\| `(\S+) (\S+)`/gm),
].map((row) => row.slice(1));

let fleet: DemoFleet;
let controller: ControllerHarness;
const errorLogs: string[] = [];
/** The sequence of distinct states of each `nic` target, keyed by cluster. */
const nicStates = new Map<string, string[]>();
/** The revisions that each `fec` target has had, keyed by cluster. */
const fecRevisions = new Map<string, Set<string | null>>();

beforeAll(async () => {
  const clock = new FakeClock();
  const api = new MemoryHub(clock);
  const log = pino({ level: 'error' }, { write: (line) => errorLogs.push(line) });
  fleet = await startDemoFleet(api, { clusterCount: 60, seed: 1, clock, log });
  const probe = { checkImage: async ({ image }) => fleet.checkImage(image) };
  controller = await startController({
    api,
    clock,
    log,
    acknowledgesAgentWorks: false,
    agent: { image: 'registry.example.com/modfleet:demo' },
    metricSource: { runQuery: async (query) => fleet.runQuery(query) },
    graceMs: 5000,
    images: { mode: 'registry', registry: { mirrors: {} }, probe },
  });
  controller.get(FleetStatusCache).on('targetReconciled', (module, cluster, target) => {
    if (!target) return;
    const { state, revision } = target.observation;
    if (module === 'fec' && revision) fecRevisions.getOrInsert(cluster, new Set()).add(revision);
    const states = nicStates.getOrInsert(cluster, []);
    if (module === 'nic' && states.at(-1) !== state) states.push(state);
  });
});
afterAll(() => Promise.all([fleet.stop(), controller.stop()]));

const getRollout = (module: string) => controller.get(FleetStatusCache).modules.get(module)?.rollout;
const waitForTarget = (module: string, cluster: string, expected: object) =>
  controller.waitUntil(() => expect(controller.getTarget(module, cluster)).toMatchObject(expected));
const waitForRollout = (module: string, expected: object) =>
  controller.waitUntil(() => expect(getRollout(module)).toMatchObject(expected), 120_000);

test('the docs have a scenario for every reason that is not transient', () => {
  const documentedReasons = DOCUMENTED_SCENARIOS.map(([, reason]) => reason);
  expect(HEALTH_REASONS.filter((reason) => !documentedReasons.includes(reason))).toEqual([
    'AwaitingDelivery',
    'Settling',
    'NodesUpgrading',
    ...AGENT_REASONS,
  ]);
});

test.each(DOCUMENTED_SCENARIOS)('%s/%s: %s on %s', (state, reason, module, cluster) =>
  waitForTarget(module, cluster, { state, reason }),
);

test('an offline cluster keeps its last known fault', () =>
  waitForTarget('nic', 'edge-018', { lastKnown: { reason: 'NodesUnavailable' } }));

test('a faulty revision reaches only the canaries, and is rolled back', async () => {
  await waitForRollout('fec', { phase: 'RolledBack' });
  const { failures, lastGood, waves, revision } = getRollout('fec')!;
  expect(failures.length).toBeGreaterThan(0);
  expect(waves.map(({ phase }) => phase).slice(1)).toEqual(['Waiting', 'Waiting']);
  const canaries = ['edge-001', 'edge-002'];
  for (const cluster of canaries)
    await waitForTarget('fec', cluster, { state: 'Healthy', revision: lastGood, upToDate: false });
  expect([...fecRevisions.keys()].filter((cluster) => fecRevisions.get(cluster)!.has(revision)).sort()).toEqual(
    canaries,
  );
});

test('one cluster is upgraded node by node, and a faulty version is rolled back from its first node', async () => {
  await waitForTarget('nvme', 'core-001', { upToDate: true, nodeGroups: [{ version: '1.1', count: 4 }] });
  await waitForRollout('zfs', { phase: 'RolledBack', failures: [{ message: expect.stringContaining('storage-1)') }] });
  await waitForTarget('zfs', 'core-006', { state: 'Healthy', nodeGroups: [{ version: '1.0', count: 4 }] });
});

test('a rollout awaits approval, and continues after it', async () => {
  await waitForRollout('lustre', { phase: 'AwaitingApproval' });
  const { revision } = getRollout('lustre')!;
  const request = {
    action: 'approve',
    wave: 'early',
    revision,
    by: 'admin',
    at: new Date(controller.clock.now()).toISOString(),
  };
  await controller.api.patch(
    POLICIES,
    { name: 'lustre' },
    { status: { requests: [request] } },
    { subresource: 'status' },
  );
  await waitForRollout('lustre', { phase: 'Progressing' });
});

test('a revision with full counts and a failing metric gate is rolled back', () =>
  waitForRollout('qdma', {
    phase: 'RolledBack',
    failures: [{ cluster: 'core-001', message: 'Metric gate dma-errors measured 4.2, above max 0' }],
  }));

test('a healthy revision reaches every wave, apart from the pinned cluster', async () => {
  const waves = ['canary', 'early', 'rest'].map((name) => ({ name, phase: 'Done', failed: 0 }));
  await waitForRollout('gpu', { phase: 'Complete', waves });
  await waitForTarget('gpu', 'ai-011', { state: 'Healthy', upToDate: true });
  await waitForTarget('gpu', 'ai-012', { state: 'Healthy', upToDate: false, waitingFor: { reason: 'Pin' } });
});

test('targets recover from transient incidents', () =>
  controller.waitUntil(() => {
    const sequences = [...nicStates.values()].map((states) => states.join());
    expect(sequences).toContainEqual(expect.stringMatching(/Healthy,.*(Unreachable|Degraded),.*Healthy/));
  }, 120_000));

test('neither the controller nor the simulator logs an error', () => expect(errorLogs).toEqual([]));
