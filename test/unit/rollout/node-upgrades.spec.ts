import { AGENT_WORK_NAME } from '#fleet/agent/names.js';
import { REPORT_TIMEOUT_MS } from '#fleet/health/cluster-report.js';
import { CLUSTERS, MODULES, POLICIES, WINDOWS } from '#fleet/model/names.js';
import { Previewer } from '#controller/preview/previewer.js';
import { RolloutActionService } from '#controller/rollout/rollout-action-service.js';
import { FleetStatusCache } from '#controller/status/fleet-status-cache.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildModule, buildPolicy, KERNEL } from '#simulator/objects.js';
import { SpokeSimulator } from '#simulator/spoke-simulator.js';
import { CORDON_TOLERATIONS } from '#test/agent/workloads.js';
import { buildWorkload } from '#test/companions.js';
import { startController, type ControllerHarness } from '#test/controller-harness.js';
import { deleteObject } from '#test/delete-object.js';
import { buildClaimPolicy, buildMountingModule, POLICY_REQUIRED } from '#test/host-volumes.js';

const AGENT_CONFIG = { image: 'registry.example.com/modfleet:1' };
const WAVES = [{ name: 'canary', selector: { matchLabels: { ring: 'canary' } } }];

let clock: FakeClock;
let api: MemoryHub;
let controller: ControllerHarness;
let simulator: SpokeSimulator;
let spokes;
/** Overrides of the canary's `SpokeBehavior`. */
let canaryBehavior;

function buildVersionedModule(
  version,
  { name = 'gpu', selector = {}, tag = version, tolerations = CORDON_TOLERATIONS } = {},
) {
  const kernelMappings = [{ literal: KERNEL, containerImage: `registry.example.com/${name}:${tag}` }];
  const moduleLoader = { container: { version, modprobe: { moduleName: name }, kernelMappings } };
  return buildModule(name, { selector, moduleSpec: { selector: {}, tolerations, moduleLoader } });
}

const buildNodePolicy = (rollout, fields) =>
  buildPolicy('gpu', {
    rollout: { waves: WAVES, soak: '2s', progressDeadline: '6s', nodes: { drain: { timeout: '20s' } }, ...rollout },
    ...fields,
  });

const startHubController = (agent, options) =>
  startController({ api, clock, agent, acknowledgesAgentWorks: false, graceMs: 5000, ...options });
const getRollout = () => controller.get(FleetStatusCache).modules.get('gpu')?.rollout;
const waitForPhase = (phase) => controller.waitUntil(() => expect(getRollout()).toMatchObject({ phase }), 120_000);
const waitForTarget = (expected, cluster = 'canary') =>
  controller.waitUntil(() => expect(controller.getTarget('gpu', cluster)).toMatchObject(expected), 120_000);
const listVersions = (cluster) => spokes[cluster].nodes.map(({ labels }) => Object.values(labels).join()).join();
const listCordonedNodes = (cluster = 'canary') =>
  spokes[cluster].nodes.filter(({ isCordoned }) => isCordoned).map(({ name }) => name);
const getAgentWorkText = async () => JSON.stringify((await controller.getWork(AGENT_WORK_NAME, 'canary')).spec);

async function sendAction(action, fields) {
  const result = controller.get(RolloutActionService).submitAction('gpu', {
    action,
    revision: getRollout().revision,
    by: 'admin',
    at: new Date(clock.now()).toISOString(),
    ...fields,
  });
  await Promise.all([result, controller.advanceClock(500)]);
}

async function createFreeze(delayMs, fields) {
  const toTimestamp = (offsetMs) => new Date(clock.now() + offsetMs).toISOString();
  const spec = { type: 'Deny', from: toTimestamp(delayMs), until: toTimestamp(60_000), ...fields };
  await api.create(WINDOWS, { apiVersion: WINDOWS.apiVersion, kind: WINDOWS.kind, metadata: { name: 'freeze' }, spec });
}

/** Resolves while the canary's first node is cordoned. */
async function startUpgrade(version = 'v2') {
  await controller.apply(buildVersionedModule(version));
  await controller.waitUntil(() => expect(listCordonedNodes()).toEqual(['a']));
}

beforeEach(async () => {
  clock = new FakeClock();
  api = new MemoryHub(clock);
  spokes = {};
  canaryBehavior = {};
  for (const name of ['canary', 'late']) {
    const nodes = ['a', 'b', 'c'].map((node) => ({ name: node, kernel: KERNEL, labels: {}, pods: [`job-${node}`] }));
    spokes[name] = { name, nodes };
    await addCluster(api, buildCluster(name, { labels: { ring: name }, transitionTime: 0 }));
  }
  const getBehavior = ({ spec }, { name }) => ({
    getNodeOutcome: ({ labels }) =>
      spec.moduleLoader.container.version === 'bad' && Object.values(labels).includes('bad') ? 'unloaded' : 'available',
    ...(name === 'canary' && canaryBehavior),
  });
  simulator = new SpokeSimulator(api, { getSpoke: (name) => spokes[name], getBehavior, settleMs: 0, clock });
  simulator.start();
  controller = await startHubController(AGENT_CONFIG);
  await controller.apply(buildNodePolicy());
  await controller.apply(buildVersionedModule('v1'));
  await waitForPhase('Complete');
});

afterEach(() => Promise.all([controller.stop(), simulator.stop()]));

test('a cluster passes its wave only after its last node, even after the progress deadline', async () => {
  expect(listVersions('canary')).toBe('v1,v1,v1');
  await startUpgrade();
  const target = { state: 'Progressing', reason: 'NodesUpgrading', upToDate: false };
  await waitForTarget({ ...target, message: expect.stringMatching(/^1 of 3 nodes upgraded.*\(b\).*jobs\/job-b/) });
  await waitForTarget(target, 'late');
  expect(listVersions('canary')).toBe('v2,v2,v2');
  await waitForPhase('Complete');
  await waitForTarget({ state: 'Healthy', upToDate: true }, 'late');
});

test('a bad version is rolled back from its first node', async () => {
  await controller.apply(buildNodePolicy({ onFailure: 'Rollback' }));
  await startUpgrade('bad');
  await waitForPhase('RolledBack');
  expect(getRollout().failures).toEqual([{ cluster: 'canary', message: expect.stringMatching(/\(a\).*modprobe/) }]);
  await waitForTarget({ state: 'Healthy' });
  expect([listVersions('canary'), listVersions('late'), listCordonedNodes()]).toEqual(['v1,v1,v1', 'v1,v1,v1', []]);
  expect(spokes.canary.nodes.flatMap(({ pods }) => pods)).toEqual(['job-b', 'job-c']);
});

test('a drain that times out halts the rollout, and a retry continues it', async () => {
  spokes.canary.protectedPods = ['job-a'];
  await startUpgrade();
  await waitForPhase('Halted');
  await waitForTarget({ state: 'Failed', reason: 'NodeUpgradeFailed', message: expect.stringContaining('jobs/job-a') });
  expect(listCordonedNodes()).toEqual([]);
  spokes.canary.protectedPods = [];
  await sendAction('retry');
  await waitForPhase('Complete');
  expect(listVersions('late')).toBe('v2,v2,v2');
});

test('an unready companion runs the progress deadline only after the node upgrade', async () => {
  await controller.apply(buildNodePolicy({}, { companions: [buildWorkload('Deployment')] }));
  await controller.advanceClock(1000);
  await waitForPhase('Complete');
  spokes.canary.protectedPods = ['job-a'];
  await startUpgrade();
  canaryBehavior = { unavailableCompanionPodCount: 1 };
  simulator.refreshCluster('canary');
  await controller.advanceClock(15_000);
  expect([controller.getTarget('gpu', 'canary').reason, getRollout().phase]).toEqual([
    'CompanionUnready',
    'Progressing',
  ]);
  spokes.canary.protectedPods = [];
  await waitForPhase('Halted');
  expect(listVersions('canary')).toBe('v2,v2,v2');
});

describe('after a reload has failed because the driver is in use', () => {
  beforeEach(async () => {
    await startUpgrade();
    canaryBehavior = { getNodeOutcome: () => 'inUse' };
    await waitForPhase('Halted');
    spokes.canary.nodes[0].pods = ['new-job'];
    canaryBehavior = { getNodeOutcome: ({ pods }) => (pods.includes('new-job') ? 'inUse' : 'available') };
  });

  test('a retry drains the node again', async () => {
    await sendAction('retry');
    await waitForPhase('Complete');
    expect([listVersions('canary'), spokes.canary.nodes[0].pods]).toEqual(['v2,v2,v2', []]);
  });

  test('a retry during a freeze drains the node when the freeze ends', async () => {
    await createFreeze(0, { until: new Date(clock.now() + 30_000).toISOString() });
    await sendAction('retry');
    await controller.advanceClock(20_000);
    expect([getRollout().failures, spokes.canary.nodes[0].pods, listCordonedNodes()]).toEqual([[], ['new-job'], []]);
    await waitForTarget({ state: 'Blocked', reason: 'NodeUpgradeBlocked', message: expect.stringContaining('freeze') });
    await waitForPhase('Complete');
  });
});

test("a deselection that ends within the removal delay keeps a node's upgrade failure", async () => {
  await controller.stop();
  controller = await startHubController(AGENT_CONFIG, { removalDelayMs: 30_000 });
  const setSelected = (gpu) => api.patch(CLUSTERS, { name: 'canary' }, { metadata: { labels: { gpu } } });
  await setSelected('true');
  await api.patch(CLUSTERS, { name: 'late' }, { metadata: { labels: { gpu: 'true' } } });
  spokes.canary.protectedPods = ['job-a'];
  await controller.apply(buildVersionedModule('v2', { selector: { gpu: 'true' } }));
  await waitForPhase('Halted');
  const { upgrade } = spokes.canary.nodes[0];
  await setSelected(null);
  await controller.advanceClock(10_000);
  await waitForTarget({ state: 'Removing' });
  await setSelected('true');
  await controller.advanceClock(5000);
  expect([spokes.canary.nodes[0].upgrade, listCordonedNodes()]).toEqual([{ ...upgrade, phase: 'DrainFailed' }, []]);
});

test('a cluster that an edit adds retries no failed node of another', async () => {
  await addCluster(api, buildCluster('new', { transitionTime: 0 }));
  spokes.new = { name: 'new', nodes: [{ name: 'a', kernel: KERNEL, labels: {}, pods: [] }] };
  for (const name of ['canary', 'late']) await api.patch(CLUSTERS, { name }, { metadata: { labels: { gpu: 'true' } } });
  await controller.apply(buildNodePolicy({ maxFailures: 1, waves: [] }));
  spokes.canary.protectedPods = ['job-a'];
  await controller.apply(buildVersionedModule('v2', { selector: { gpu: 'true' } }));
  await waitForTarget({ reason: 'NodeUpgradeFailed' });
  await waitForPhase('Complete');
  await controller.waitUntil(async () => expect(await controller.getWork('gpu', 'new')).toBeUndefined());
  const { upgrade } = spokes.canary.nodes[0];
  await api.patch(MODULES, { name: 'gpu' }, { spec: { selector: { gpu: null } } });
  await controller.waitForWork('gpu', 'new');
  await controller.advanceClock(5000);
  expect([spokes.canary.nodes[0].upgrade, listCordonedNodes()]).toEqual([upgrade, []]);
});

test('a pause completes the in-progress node upgrade, and suspends the progress deadline', async () => {
  await startUpgrade();
  await sendAction('pause');
  await controller.advanceClock(20_000);
  expect([listVersions('canary'), listCordonedNodes()]).toEqual(['v2,v1,v1', []]);
  await waitForTarget({ state: 'Healthy', upToDate: false });
  await sendAction('resume');
  await waitForPhase('Complete');
});

test('a pin stops the cluster after the in-progress node upgrade, and holds no wave', async () => {
  await startUpgrade();
  await controller.apply(buildNodePolicy({}, { pins: [{ selector: WAVES[0].selector, reason: 'certified' }] }));
  await controller.advanceClock(20_000);
  expect([listVersions('canary'), listCordonedNodes()]).toEqual(['v2,v1,v1', []]);
  await waitForTarget({ state: 'Healthy', upToDate: false, waitingFor: { reason: 'Pin' } });
  await waitForPhase('AwaitingApproval');
});

test('with no hub, the agent starts no node after the end of its window', async () => {
  await createFreeze(3000);
  await startUpgrade();
  await controller.stop();
  await clock.advance(20_000);
  expect([listVersions('canary'), listCordonedNodes()]).toEqual(['v2,v1,v1', []]);
  controller = await startHubController(AGENT_CONFIG);
  await waitForTarget({ state: 'Healthy', upToDate: false, waitingFor: { reason: 'Freeze' } });
  await waitForPhase('Complete');
});

test('a rollback drains nodes during a freeze, until the cluster is pinned', async () => {
  await controller.apply(buildVersionedModule('v2'));
  await controller.waitUntil(() => expect(listVersions('late')).toBe('v2,v2,v2'), 120_000);
  await createFreeze(0);
  await sendAction('undo');
  await controller.waitUntil(() => expect(listCordonedNodes()).toEqual(['a']));
  await controller.apply(buildNodePolicy({}, { pins: [{ selector: WAVES[0].selector }] }));
  await controller.advanceClock(20_000);
  expect([listVersions('canary'), listVersions('late')]).toEqual(['v1,v2,v2', 'v1,v1,v1']);
});

/** Resolves when only the first node of the cluster `late` has v2, and the rollout is paused. */
async function pauseInSecondWave() {
  await controller.apply(buildVersionedModule('v2'));
  await controller.waitUntil(() => expect(listCordonedNodes('late')).toEqual(['a']), 120_000);
  await sendAction('pause');
  await controller.advanceClock(10_000);
}

test('a rollback during a freeze drains only the nodes that have the failed version', async () => {
  await pauseInSecondWave();
  await controller.apply(buildNodePolicy({ waves: [] }));
  await controller.apply(buildVersionedModule('v3'));
  await controller.advanceClock(3000);
  await sendAction('resume');
  await controller.waitUntil(() => expect(listVersions('late')).toBe('v3,v1,v1'));
  await createFreeze(0);
  await controller.advanceClock(5000);
  await sendAction('undo');
  await controller.advanceClock(30_000);
  expect([listVersions('canary'), listVersions('late')]).toEqual(['v2,v2,v2', 'v2,v1,v1']);
  await waitForTarget({ state: 'Healthy', waitingFor: { reason: 'Freeze' } }, 'late');
  await controller.waitUntil(() => expect(listVersions('late')).toBe('v2,v2,v2'), 120_000);
});

test('a rollback does not continue the upgrade to a superseded version that passed on no cluster', async () => {
  await startUpgrade();
  await controller.apply(buildVersionedModule('v3'));
  await controller.waitUntil(() => expect(listVersions('canary')).toBe('v3,v1,v1'));
  await sendAction('undo');
  await controller.advanceClock(30_000);
  expect(listVersions('canary')).toBe('v1,v1,v1');
});

test.each([
  [
    'the module is invalid',
    () => controller.apply(buildVersionedModule('v1', { tolerations: [{ operator: 'Invalid' }] })),
  ],
  [
    'its required policy is missing',
    async () => {
      await api.patch(MODULES, { name: 'gpu' }, { metadata: { annotations: POLICY_REQUIRED } });
      await controller.advanceClock(500);
      await deleteObject(api, POLICIES, { name: 'gpu' });
    },
  ],
  ['its removal is held', () => controller.apply(buildVersionedModule('v1', { selector: { ring: 'none' } }))],
])('a node that joins gets the version while %s', async (_, applyEdit) => {
  await applyEdit();
  await waitForTarget({ state: 'Blocked' });
  await controller.advanceClock(3000);
  spokes.canary.nodes.push({ name: 'd', kernel: KERNEL, labels: {} });
  simulator.refreshCluster('canary');
  await controller.advanceClock(3000);
  expect(listVersions('canary')).toBe('v1,v1,v1,v1');
});

test('the inventory keeps the earlier image of a cluster whose agent stops during an upgrade', async () => {
  await startUpgrade();
  await waitForTarget({ reason: 'NodesUpgrading' });
  spokes.canary.isAgentStopped = true;
  await controller.advanceClock(REPORT_TIMEOUT_MS + 1000);
  await waitForTarget({ evidence: 'Counts' });
  expect(controller.getTarget('gpu', 'canary').images).toEqual(
    ['v1', 'v2'].map((tag) => ({
      component: 'moduleLoader',
      image: `registry.example.com/gpu:${tag}`,
      unconfirmed: true,
    })),
  );
});

test('with no agent, the inventory lists the image of each version as unconfirmed, also after a restart', async () => {
  await controller.apply(buildNodePolicy({ nodes: null }));
  await controller.stop();
  controller = await startHubController({});
  await controller.apply(buildVersionedModule('v2'));
  await waitForPhase('AwaitingApproval');
  await controller.stop();
  controller = await startHubController({});
  const images = ['v1', 'v2'].map((tag) => ({ image: `registry.example.com/gpu:${tag}`, unconfirmed: true }));
  await waitForTarget({ evidence: 'Counts', applied: true, images });
  expect(listVersions('canary')).toBe('v1,v1,v1');
});

test('an invalid edit completes the in-progress node upgrade, and starts no other', async () => {
  await startUpgrade();
  await controller.apply(buildVersionedModule('v2', { tolerations: [{ operator: 'Invalid' }] }));
  await controller.advanceClock(20_000);
  expect([listVersions('canary'), listCordonedNodes()]).toEqual(['v2,v1,v1', []]);
});

test.each([
  ['deleting the policy', () => deleteObject(api, POLICIES, { name: 'gpu' })],
  [
    'disabling the agent',
    async () => {
      await controller.stop();
      controller = await startHubController({});
    },
  ],
])('%s revokes the permissions only after the agent has uncordoned its node', async (_, disableUpgrades) => {
  spokes.canary.protectedPods = ['job-a'];
  await startUpgrade();
  spokes.canary.isAgentStopped = true;
  await disableUpgrades();
  await controller.advanceClock(5000);
  expect(await getAgentWorkText()).toMatch(/pods\/eviction.*modfleet:1.*releaseId/);
  spokes.canary.isAgentStopped = false;
  simulator.refreshCluster('canary');
  await controller.waitUntil(async () => expect(await getAgentWorkText()).not.toMatch(/eviction|unschedulable/));
  expect([listVersions('canary'), listCordonedNodes()]).toEqual(['v1,v1,v1', []]);
});

test('plan counts the drains, and names a Module that then blocks the upgrade', async () => {
  await controller.apply(buildVersionedModule(undefined, { name: 'nic', tag: 'v1', tolerations: [] }));
  await controller.advanceClock(3000);
  const getPreview = async (module) => {
    const [preview] = await Promise.all([
      controller.get(Previewer).previewModule(module),
      controller.advanceClock(1000),
    ]);
    return preview;
  };
  expect(await getPreview(buildVersionedModule('v2'))).toMatchObject({
    drainedNodes: 6,
    reloadsAtOnce: false,
    warnings: expect.arrayContaining([expect.objectContaining({ message: expect.stringContaining('drivers/nic') })]),
  });
  const nicUpdate = buildVersionedModule(undefined, { name: 'nic', tag: 'v2' });
  expect(await getPreview(nicUpdate)).toMatchObject({ drainedNodes: 0, reloadsAtOnce: true });
  await controller.apply(buildVersionedModule('v2'));
  await waitForTarget({
    state: 'Blocked',
    reason: 'NodeUpgradeBlocked',
    message: expect.stringContaining('drivers/nic'),
  });
  await controller.advanceClock(20_000);
  expect([getRollout().phase, listVersions('canary')]).toEqual(['Progressing', 'v1,v1,v1']);
});

test("a host volume stays claimed until the last node has stopped the earlier version's plugin", async () => {
  const buildPluginModule = (version, path) => {
    const module = buildVersionedModule(version);
    module.spec.moduleSpec.devicePlugin = buildMountingModule('gpu', { path }).spec.moduleSpec.devicePlugin;
    return module;
  };
  await controller.apply(buildPluginModule('v2', '/dev/vfio'));
  await controller.apply(buildNodePolicy({}, buildClaimPolicy('gpu').spec));
  await controller.waitUntil(() => expect(listVersions('late')).toBe('v2,v2,v2'), 120_000);
  const nicModule = buildMountingModule('nic', { path: '/dev/vfio', selector: { ring: 'canary' } });
  nicModule.spec.moduleSpec.tolerations = CORDON_TOLERATIONS;
  await controller.apply(nicModule);
  await controller.apply(buildPluginModule('v3', '/dev/other'));
  await controller.waitUntil(() => expect(listVersions('canary')).toBe('v3,v3,v2'), 120_000);
  expect(controller.getTarget('nic', 'canary').reason).toBe('HostVolumeConflict');
  await controller.waitUntil(async () => expect(await controller.getWork('nic', 'canary')).toBeDefined(), 10_000);
  expect(listVersions('canary')).toBe('v3,v3,v3');
});

test('an image change that keeps the version is not delivered', async () => {
  await controller.apply(buildVersionedModule('v1', { tag: 'v2' }));
  await waitForTarget({
    state: 'Blocked',
    reason: 'InvalidSpec',
    message: expect.stringContaining('version must change'),
  });
  expect(JSON.stringify((await controller.getWork('gpu', 'canary')).spec)).not.toContain('gpu:v2');
});

describe('admission', () => {
  const isDraining = (cluster) => spokes[cluster].nodes.some(({ upgrade }) => upgrade);

  /** Fails if both clusters ever have a node upgrade in progress at the same time. */
  async function expectSequentialUpgrade() {
    let hasOverlapped = false;
    await controller.waitUntil(() => {
      hasOverlapped ||= isDraining('canary') && isDraining('late');
      expect([listVersions('canary'), listVersions('late')]).toEqual(['v2,v2,v2', 'v2,v2,v2']);
    }, 200_000);
    expect(hasOverlapped).toBe(false);
    await waitForPhase('Complete');
  }

  /** With no policy, the rollout completes while every node still runs v1. */
  async function deliverModuleWithoutPolicy(module) {
    await deleteObject(api, POLICIES, { name: 'gpu' });
    await controller.advanceClock(1000);
    await controller.apply(module);
    await controller.advanceClock(10_000);
    await waitForTarget({ applied: true, state: 'Healthy' }, 'late');
  }

  test('adding rollout.nodes upgrades outdated nodes wave by wave, as plan predicts', async () => {
    await deliverModuleWithoutPolicy(buildVersionedModule('v2'));
    const policy = buildNodePolicy({ waves: [...WAVES, { name: 'last', approval: 'Manual' }] });
    const [preview] = await Promise.all([
      controller.get(Previewer).previewModule(buildVersionedModule('v2'), policy),
      controller.advanceClock(1000),
    ]);
    expect(preview).toMatchObject({ drainedNodes: 6 });
    await controller.apply(policy);
    await waitForPhase('AwaitingApproval');
    expect([listVersions('canary'), listVersions('late'), listCordonedNodes('late')]).toEqual([
      'v2,v2,v2',
      'v1,v1,v1',
      [],
    ]);
    await waitForTarget({ state: 'Healthy', nodeGroups: [{ cause: { reason: 'AwaitingRollout' } }] }, 'late');
  });

  test('adding rollout.nodes respects maxConcurrency, across a restart', async () => {
    await deliverModuleWithoutPolicy(buildVersionedModule('v2'));
    await controller.apply(buildNodePolicy({ waves: [], maxConcurrency: 1 }));
    await controller.waitUntil(() => expect(isDraining('canary')).toBe(true));
    await controller.stop();
    controller = await startHubController(AGENT_CONFIG);
    await expectSequentialUpgrade();
  });

  test('after rollout.nodes is added, a version that fails on the canary reaches no other cluster', async () => {
    await deliverModuleWithoutPolicy(buildVersionedModule('bad'));
    await controller.apply(buildNodePolicy());
    await waitForPhase('Halted');
    await controller.advanceClock(10_000);
    expect([listVersions('canary'), listVersions('late')]).toEqual(['bad,v1,v1', 'v1,v1,v1']);
  });

  test('a partially upgraded cluster releases its concurrency slot when its window closes, and waits for one when it opens', async () => {
    await controller.apply(buildNodePolicy({ waves: [], maxConcurrency: 1, nodes: { drain: { timeout: '2m' } } }));
    await createFreeze(3000, {
      clusterSelector: WAVES[0].selector,
      until: new Date(clock.now() + 15_000).toISOString(),
    });
    spokes.late.protectedPods = ['job-a'];
    await startUpgrade();
    await controller.waitUntil(() => expect(listCordonedNodes('late')).toEqual(['a']), 12_000);
    await controller.advanceClock(20_000);
    expect([listVersions('canary'), listCordonedNodes()]).toEqual(['v2,v1,v1', []]);
    spokes.late.protectedPods = [];
    await expectSequentialUpgrade();
  });

  test('an edit stops the upgrade of a later wave, which stays stopped when the edit fails', async () => {
    await pauseInSecondWave();
    await controller.apply(buildVersionedModule('bad'));
    await controller.advanceClock(3000);
    await sendAction('resume');
    await waitForPhase('Halted');
    await controller.advanceClock(20_000);
    expect(listVersions('late')).toBe('v2,v1,v1');
  });

  test('a failed drain halts an edit that does not change the work of a partially upgraded cluster', async () => {
    await pauseInSecondWave();
    spokes.late.protectedPods = ['job-b'];
    const module = buildVersionedModule('v2');
    const { kernelMappings } = module.spec.moduleSpec.moduleLoader.container;
    kernelMappings.push({ literal: '6.1.0-1.x86_64', containerImage: 'registry.example.com/gpu:other' });
    await controller.apply(module);
    await controller.advanceClock(3000);
    await sendAction('resume');
    await waitForPhase('AwaitingApproval');
    await sendAction('approve', { wave: 'rest' });
    await waitForPhase('Halted');
    expect(getRollout().failures).toMatchObject([{ cluster: 'late' }]);
  });

  test('an undo to another image under the same version is held until rollout.nodes is removed', async () => {
    await deliverModuleWithoutPolicy(buildVersionedModule('v1', { tag: 'rebuilt' }));
    await controller.apply(buildNodePolicy());
    await controller.advanceClock(3000);
    await sendAction('undo');
    const message = expect.stringContaining('another driver under the same container.version, v1');
    await waitForTarget({
      state: 'Blocked',
      reason: 'ChangeHeld',
      message,
      images: [{ image: expect.stringMatching(/rebuilt$/) }],
    });
    await controller.advanceClock(5000);
    expect(getRollout()).toMatchObject({ phase: 'RollingBack', pendingRollbacks: [{ message }, { message }] });
    await controller.apply(buildNodePolicy({ nodes: null }));
    await waitForPhase('RolledBack');
  });

  test('an edit that reuses the version of outdated nodes with other options is not delivered', async () => {
    await startUpgrade();
    await sendAction('pause');
    await controller.advanceClock(10_000);
    const module = buildVersionedModule('v1');
    module.spec.moduleSpec.moduleLoader.container.modprobe.parameters = ['debug=1'];
    await controller.apply(module);
    await waitForTarget({
      state: 'Blocked',
      reason: 'InvalidSpec',
      message: expect.stringContaining('version must change'),
    });
  });
});
