import { AgentStore } from '#controller/agent/agent-store.js';
import { RolloutActionService } from '#controller/rollout/rollout-action-service.js';
import { RolloutReportStore } from '#controller/rollout/rollout-report-store.js';
import { FleetStatusCache } from '#controller/status/fleet-status-cache.js';
import { NodeLossService } from '#controller/target/node-loss-service.js';
import { REPORT_TIMEOUT_MS } from '#fleet/health/cluster-report.js';
import { groupDepartures, updateMembership } from '#fleet/nodes/departures.js';
import { getExpectedDriver } from '#fleet/nodes/driver.js';
import { encodeReport } from '#fleet/nodes/encode-report.js';
import { buildModuleReport } from '#fleet/nodes/module-report.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildModule, buildPolicy, KERNEL, setClusterStatus } from '#simulator/objects.js';
import { SpokeSimulator } from '#simulator/spoke-simulator.js';
import { FleetProjection } from '#store/projection/fleet-projection.js';
import { startController } from '#test/controller-harness.js';
import { EL9_NEXT } from '#test/fleet.js';

const VERSION_LABEL = 'kmm.node.kubernetes.io/version-module.drivers.gpu';
const NODE_LABELS = { gpu: 'true', [VERSION_LABEL]: '1' };
const WAVES = [{ name: 'canary', selector: { matchLabels: { name: 'canary' } } }];
const ROLLOUT = { waves: WAVES, soak: '15s', progressDeadline: '30s' };

const buildTaggedModule = (tag, moduleSpec = {}) => buildModule('gpu', { image: `acme:${tag}`, moduleSpec });
function buildVersionedModule(version) {
  const module = buildTaggedModule(`v${version}`);
  module.spec.moduleSpec.moduleLoader.container.version = version;
  return module;
}
const buildUnconfirmedImage = (image) => ({ component: 'moduleLoader', image, unconfirmed: true });
const buildFailureBehavior = (outcome, nodeCount = 3) => ({
  getNodeOutcome: (_, index) => (index < nodeCount ? outcome : 'available'),
});

/** Starts the controller and two simulated clusters of three nodes, on which `initialModule` is Healthy. */
async function startFleet({ hasAgent, rollout = undefined, initialModule = buildTaggedModule('v1') }) {
  const clock = new FakeClock();
  const api = new MemoryHub(clock);
  const spokes = Object.fromEntries(
    ['canary', 'late'].map((name) => [
      name,
      { name, nodes: ['a', 'b', 'c'].map((node) => ({ name: node, kernel: KERNEL, labels: NODE_LABELS })) },
    ]),
  );
  for (const name in spokes) await addCluster(api, buildCluster(name, { labels: { name }, transitionTime: 0 }));
  const getBehavior = (module, spoke) => spoke.getBehavior?.(JSON.stringify(module.spec)) ?? {};
  const simulator = new SpokeSimulator(api, { clock, getSpoke: (name) => spokes[name], getBehavior, settleMs: 500 });
  simulator.start();
  const agent = hasAgent ? { image: 'modfleet:test' } : undefined;
  const options = { api, clock, graceMs: 5000, acknowledgesAgentWorks: false, ...(agent && { agent }) };
  const fleet = {
    controller: await startController(options),
    api,
    clock,
    spokes,
    updateCanary(fields) {
      Object.assign(spokes.canary, fields);
      simulator.refreshCluster('canary');
    },
    updateNode: (index, fields) =>
      fleet.updateCanary({ nodes: spokes.canary.nodes.with(index, { ...spokes.canary.nodes[index], ...fields }) }),
    apply: (object) => fleet.controller.apply(object),
    getTarget: (cluster = 'canary') => fleet.controller.getTarget('gpu', cluster),
    waitForTarget: (expected, cluster = 'canary') =>
      clock.advanceUntil(() => (expect(fleet.getTarget(cluster)).toMatchObject(expected), fleet.getTarget(cluster))),
    getRollout: () => fleet.controller.get(RolloutReportStore).get('gpu'),
    waitForRollout: (expected) => clock.advanceUntil(() => expect(fleet.getRollout()).toMatchObject(expected), 120_000),
    async restartController() {
      await fleet.controller.stop();
      fleet.controller = await startController(options);
    },
    [Symbol.asyncDispose]: () => simulator.stop().then(() => fleet.controller.stop()),
  };
  await fleet.apply(initialModule);
  for (const name in spokes)
    await fleet.waitForTarget({ state: 'Healthy', evidence: hasAgent ? 'Nodes' : 'Counts' }, name);
  if (rollout) {
    await fleet.apply(buildPolicy('gpu', { rollout }));
    await fleet.waitForRollout({ phase: 'Complete', lastGood: expect.any(String) });
  }
  return fleet;
}

/** Delivers a revision that crashes the canary's first node, and waits for the node loss. */
async function crashFirstNode(fleet) {
  await fleet.apply(buildTaggedModule('v2'));
  await fleet.waitForTarget({ images: [{ image: 'acme:v2' }], upToDate: true });
  fleet.updateCanary({ getBehavior: () => buildFailureBehavior('crashed', 1) });
  await fleet.waitForTarget({ state: 'Degraded', reason: 'NodesLost' });
}

/** Records the canary's observation in `projection`, and returns the detail of its row. */
function recordCanary(fleet, projection) {
  projection.setTarget('gpu/canary', fleet.getTarget());
  return projection.targets.get('canary').get('gpu').detail;
}

describe.each([true, false])('with agent=%s', (hasAgent) => {
  test.each([
    ['an image that the spoke cannot pull', buildFailureBehavior('unconfigured'), 'RevisionNotLoaded'],
    ['a stopped KMM', { isKmmStopped: true }, 'RevisionNotLoaded'],
    ['a driver that crashes a node', buildFailureBehavior('crashed', 1), 'NodesLost'],
  ])('%s halts the rollout at the canary', async (_, behavior, reason) => {
    await using fleet = await startFleet({ hasAgent, rollout: ROLLOUT });
    const { revision } = fleet.getTarget('late');
    fleet.updateCanary({ getBehavior: (spec) => (spec.includes('acme:v2') ? behavior : {}) });
    await fleet.apply(buildTaggedModule('v2'));
    await fleet.waitForRollout({ phase: 'Halted' });
    expect(fleet.getTarget()).toMatchObject({ state: 'Degraded', reason });
    expect(fleet.getTarget('late')).toMatchObject({ state: 'Healthy', revision });
  });

  test.each([
    [1, 'Complete'],
    [2, 'Halted'],
  ])('with maxNodeLoss 1, a rollout that crashes %i nodes of the canary ends as %s', async (nodeCount, phase) => {
    await using fleet = await startFleet({ hasAgent, rollout: { ...ROLLOUT, maxNodeLoss: 1 } });
    fleet.updateCanary({
      getBehavior: (spec) => (spec.includes('v2') ? buildFailureBehavior('crashed', nodeCount) : {}),
    });
    await fleet.apply(buildTaggedModule('v2'));
    await fleet.waitForRollout({ phase: 'Progressing' });
    await fleet.waitForRollout({ phase });
  });

  test('a cordoned node does not mask a plugin pod that crashes after an update', async () => {
    const buildDraModule = (tag) =>
      buildTaggedModule(tag, {
        moduleLoader: undefined,
        dra: { driverName: 'gpu.example.com', container: { image: `dra:${tag}` } },
      });
    await using fleet = await startFleet({ hasAgent, rollout: ROLLOUT, initialModule: buildDraModule('v1') });
    fleet.updateNode(2, { isCordoned: true });
    await fleet.waitForTarget({ state: 'Healthy', components: { dra: { desired: 2, available: hasAgent ? 2 : 3 } } });
    fleet.updateCanary({
      getBehavior: (spec) => (spec.includes('dra:v2') ? buildFailureBehavior('pluginDown', 1) : {}),
    });
    await fleet.apply(buildDraModule('v2'));
    await fleet.waitForRollout({ phase: 'Halted' });
    expect(fleet.getTarget().reason).toBe('NodesUnavailable');
  });

  test('with no policy, a node loss persists after the deadline, a restart and an edit, until it is accepted', async () => {
    await using fleet = await startFleet({ hasAgent });
    for (const spoke of Object.values(fleet.spokes)) spoke.nodes[0].labels = { ...NODE_LABELS, rack: '1' };
    const selector = { gpu: 'true', rack: '1' };
    await fleet.apply(buildTaggedModule('v1', { selector }));
    await fleet.waitForRollout({ heldRemovals: 2 });
    const { revision, removalsId: removals } = fleet.getRollout();
    const request = { action: 'approve', revision, removals, by: 'operator', at: '2027-01-01T00:00:00.000Z' };
    await fleet.controller.get(RolloutActionService).submitAction('gpu', request);
    const expected = { state: 'Degraded', reason: 'NodesLost', message: expect.stringContaining('2 of 3 nodes') };
    await fleet.waitForTarget(expected);
    await fleet.controller.stop();
    await fleet.controller.advanceClock(16 * 60_000);
    await fleet.restartController();
    await fleet.apply(buildTaggedModule('v2', { selector }));
    await fleet.waitForTarget({ ...expected, upToDate: true });

    const service = fleet.controller.get(NodeLossService);
    expect(await service.acceptLoss('gpu', 'canary', 'operator')).toBe(1);
    await fleet.waitForRollout({ actions: [{ action: 'accept', cluster: 'canary', by: 'operator' }, {}] });
    await fleet.waitForTarget({ state: 'Healthy' });
    await fleet.waitForTarget(expected, 'late');
    await expect(service.acceptLoss('gpu', 'canary', 'operator')).rejects.toThrow('has no node loss to accept');
    await expect(service.acceptLoss('gpu', 'absent', 'operator')).rejects.toThrow('is not delivered to cluster absent');
  });

  test('a node loss ends when the nodes recover, and none begins after the deadline', async () => {
    await using fleet = await startFleet({ hasAgent, rollout: { ...ROLLOUT, maxFailures: 1 } });
    await fleet.apply(buildTaggedModule('v2'));
    await fleet.waitForTarget({ upToDate: true });
    const listReasons = () => fleet.getTarget().findings.map(({ reason }) => reason);
    fleet.updateCanary({ getBehavior: () => buildFailureBehavior('crashed', 1) });
    await fleet.waitForTarget({ reason: 'NodesLost' });
    await fleet.controller.advanceClock(40_000);
    expect(listReasons()).toContain('NodesLost');
    fleet.updateCanary({ getBehavior: undefined });
    await fleet.waitForTarget({ state: 'Healthy' });
    fleet.updateCanary({ getBehavior: () => buildFailureBehavior('crashed', 1) });
    await fleet.waitForTarget({ components: { moduleLoader: { matching: 2 } } });
    expect(listReasons()).not.toContain('NodesLost');
  });

  test('a work agent that reconnects after a halt gets the previous revision', async () => {
    await using fleet = await startFleet({ hasAgent, rollout: ROLLOUT });
    const { revision, images } = fleet.getTarget();
    fleet.updateCanary({ isOffline: true });
    await fleet.apply(buildTaggedModule('v2'));
    expect(await fleet.waitForTarget({ reason: 'NotApplied' })).toMatchObject({ appliedRevision: revision, images });
    await fleet.waitForRollout({ phase: 'Halted' });
    await fleet.waitForTarget({ revision });
    fleet.updateCanary({ isOffline: false });
    await fleet.waitForTarget({ state: 'Healthy', revision, images });
  });
});

describe('with the agent', () => {
  test('a cordon from before an accepted loss does not offset the next loss', async () => {
    await using fleet = await startFleet({ hasAgent: true });
    await fleet.apply(buildTaggedModule('v2'));
    await fleet.waitForTarget({ state: 'Healthy', images: [{ image: 'acme:v2' }] });
    fleet.updateNode(2, { isCordoned: true });
    fleet.updateCanary({ getBehavior: () => buildFailureBehavior('crashed', 1) });
    await fleet.waitForTarget({ reason: 'NodesLost' });
    await fleet.controller.advanceClock(1000);
    expect(await fleet.controller.get(NodeLossService).acceptLoss('gpu', 'canary', 'operator')).toBe(1);
    await fleet.waitForTarget({ reason: 'NodesUnavailable' });
    fleet.updateCanary({ getBehavior: () => buildFailureBehavior('crashed', 2) });
    await fleet.waitForTarget({ reason: 'NodesLost', message: expect.stringContaining('1 of 1 node') });
  });

  test('a reboot without the driver is a finding whose since is unchanged by an outage, although KMM counts every node as available', async () => {
    await using fleet = await startFleet({ hasAgent: true });
    fleet.updateCanary({ getBehavior: () => buildFailureBehavior('unloaded', 1) });
    fleet.updateNode(0, { bootId: 'boot-2' });
    const { findings } = await fleet.waitForTarget({
      state: 'Degraded',
      message: expect.stringMatching(/\(a\): modprobe/),
    });
    const { status } = await fleet.controller.getWork('gpu', 'canary');
    expect(status.resourceStatus.manifests[0].statusFeedback.values[0]).toMatchObject({
      name: 'moduleLoader.availableNumber',
      fieldValue: { integer: 3 },
    });
    for (const isAvailable of [false, true]) {
      await setClusterStatus(fleet.api, buildCluster('canary', { isAvailable }));
      await fleet.waitForTarget({ state: isAvailable ? 'Degraded' : 'Unreachable' });
    }
    expect(fleet.getTarget().findings).toEqual(findings);
  });

  test.each([
    ['an outage that begins and ends with an overdue report', true],
    ['a stopped agent', false],
  ])("a finding's since is unchanged by %s", async (_, isOutage) => {
    await using fleet = await startFleet({ hasAgent: true });
    const failLoad = (bootId) => {
      fleet.updateCanary({ getBehavior: () => buildFailureBehavior('unloaded', 1) });
      fleet.updateNode(0, { bootId });
      return fleet.waitForTarget({ state: 'Degraded' });
    };
    const { findings } = await failLoad('boot-2');
    fleet.updateCanary({ isAgentStopped: true });
    await fleet.controller.advanceClock(REPORT_TIMEOUT_MS + 1000);
    expect(fleet.getTarget().findings).toMatchObject([{ reason: 'ReportMissing' }]);
    for (const isAvailable of isOutage ? [false, true] : []) {
      await setClusterStatus(fleet.api, buildCluster('canary', { isAvailable }));
      await fleet.waitForTarget({ reason: isAvailable ? 'ReportMissing' : 'ClusterUnavailable' });
    }
    fleet.updateCanary({ isAgentStopped: false });
    expect((await fleet.waitForTarget({ state: 'Degraded', evidence: 'Nodes' })).findings).toEqual(findings);

    fleet.updateCanary({ getBehavior: undefined });
    await fleet.waitForTarget({ state: 'Healthy' });
    expect((await failLoad('boot-3')).findings[0].since).toBeGreaterThan(findings[0].since);
  });

  test('while the agent is stopped, a finding from counts that ends and recurs gets a new since', async () => {
    const initialModule = buildTaggedModule('v1', { devicePlugin: { container: { image: 'plugin:v1' } } });
    await using fleet = await startFleet({ hasAgent: true, initialModule });
    const projection = new FleetProjection();
    fleet.updateCanary({ isAgentStopped: true });
    await fleet.controller.advanceClock(REPORT_TIMEOUT_MS + 1000);
    for (const failedNodeCount of [1, 0, 1]) {
      const changeTime = fleet.clock.now();
      fleet.updateCanary({ getBehavior: () => buildFailureBehavior('pluginDown', failedNodeCount) });
      const { findings } = await fleet.waitForTarget({
        reason: failedNodeCount ? 'NodesUnavailable' : 'ReportMissing',
      });
      const storedFindings = recordCanary(fleet, projection).findings;
      if (failedNodeCount) {
        expect(findings[0].since).toBeGreaterThanOrEqual(changeTime);
        expect(Date.parse(storedFindings[0].since)).toBe(findings[0].since);
      }
      await fleet.controller.advanceClock(1000);
    }
  });

  test.each([
    ['Outdated', 'KernelUnmapped', false, '1 of 3 nodes has the driver of an earlier revision (c): no mapping'],
    ['Unloading', 'UnloadPending', false, '1 of 3 nodes has an unfinished unload'],
    ['Unmapped', 'KernelUnmapped', true, '1 of 3 nodes has no driver (c): no mapping'],
    ['Excluded', 'Cordoned', true, 'Available on 2 of 2 nodes'],
  ])('with a node that is %s/%s, upToDate is %s', async (state, reason, upToDate, message) => {
    await using fleet = await startFleet({ hasAgent: true });
    const [module] = fleet.controller.get(AgentStore).getReport('canary').report.modules;
    const image = state === 'Unmapped' ? undefined : 'acme:v0';
    const groups = [
      { state, kernel: EL9_NEXT, image, cause: { reason, message: 'The cause' }, count: 1, names: ['c'] },
      { ...module.groups[0], count: 2, names: ['a', 'b'] },
    ];
    const counts = { ...module.counts, matching: reason === 'KernelUnmapped' ? 3 : 2, loaded: 2 };
    fleet.updateCanary({ reportText: encodeReport([{ ...module, counts, groups }], fleet.clock.now()) });
    await fleet.waitForTarget({ upToDate, message: expect.stringContaining(message) });
  });

  test('a node that is cordoned after a delivery is not a node loss', async () => {
    await using fleet = await startFleet({ hasAgent: true });
    await fleet.apply(buildTaggedModule('v2'));
    await fleet.waitForTarget({ images: [{ image: 'acme:v2', nodes: 3 }] });
    fleet.updateNode(0, { isCordoned: true });
    await fleet.waitForTarget({ state: 'Healthy', message: 'Available on 2 of 2 nodes' });
  });

  test('a node that is cordoned after a delivery is not a node loss after a kernel mapping update', async () => {
    await using fleet = await startFleet({ hasAgent: true });
    await fleet.apply(buildTaggedModule('v2'));
    await fleet.waitForTarget({ state: 'Healthy', images: [{ image: 'acme:v2', nodes: 3 }] });
    fleet.updateNode(0, { isCordoned: true });
    await fleet.waitForTarget({ components: { moduleLoader: { matching: 2 } } });
    await fleet.clock.advance(1000);
    await setClusterStatus(fleet.api, buildCluster('canary', { kernels: [KERNEL, EL9_NEXT], transitionTime: 0 }));
    await fleet.clock.advance(10_000);
    expect(fleet.getTarget()).toMatchObject({ state: 'Healthy', findings: [] });
  });

  describe.each([
    ['is unavailable', false],
    ['has an overdue report', true],
  ])('after an edit while the cluster %s', (_, isAvailable) => {
    /** Each entry of `nodeLists` has the canary's nodes at one time of the outage. The edit crashes `crashedNode`. */
    async function editDuringOutage(fleet, nodeLists, crashedNode = undefined) {
      let membership;
      const evaluateNodes = async (names, notReadyNode = undefined) => {
        const [{ metadata, spec }] = (await fleet.controller.getWork('gpu', 'canary')).spec.workload.manifests;
        const module = { ...metadata, spec };
        const fields = { kernel: KERNEL, labels: NODE_LABELS, loadedDriver: getExpectedDriver(module, KERNEL) };
        const nodes = names.map((name) => ({ ...fields, name, isReady: name !== notReadyNode }));
        membership = updateMembership(membership, spec, nodes, fleet.clock.now());
        return encodeReport([buildModuleReport(module, nodes, groupDepartures(membership))], fleet.clock.now());
      };
      fleet.updateCanary({ isOffline: true });
      await setClusterStatus(fleet.api, buildCluster('canary', { isAvailable, transitionTime: 0 }));
      for (const names of [['a', 'b', 'c'], ...nodeLists]) {
        await evaluateNodes(names);
        await fleet.controller.advanceClock(REPORT_TIMEOUT_MS);
      }
      await fleet.apply(buildTaggedModule('v2'));
      await fleet.controller.advanceClock(10_000);
      await fleet.restartController();
      fleet.updateCanary({ isOffline: false, reportText: await evaluateNodes(nodeLists.at(-1), crashedNode) });
      await setClusterStatus(fleet.api, buildCluster('canary', { transitionTime: 0 }));
      await fleet.controller.advanceClock(20_000);
    }

    test('a node that was deleted during the outage is not a node loss', async () => {
      await using fleet = await startFleet({ hasAgent: true });
      await editDuringOutage(fleet, [['a', 'b']]);
      expect(fleet.getTarget()).toMatchObject({ state: 'Healthy', message: 'Available on 2 of 2 nodes' });
    });

    test.each([
      ['a node was deleted', [['a', 'b']]],
      [
        'a node was added and deleted',
        [
          ['a', 'b', 'c', 'd'],
          ['a', 'b', 'c'],
        ],
      ],
    ])('a node that the edit crashes is a node loss, although %s', async (_, nodeLists) => {
      await using fleet = await startFleet({ hasAgent: true });
      await editDuringOutage(fleet, nodeLists, 'a');
      expect(fleet.getTarget()).toMatchObject({ reason: 'NodesLost', message: expect.stringMatching(/^1 of 3 /) });
    });
  });

  test('a recorded loss ends when its node returns, over 24 hours after the deletion of another node', async () => {
    await using fleet = await startFleet({ hasAgent: true });
    await crashFirstNode(fleet);
    fleet.updateCanary({ nodes: fleet.spokes.canary.nodes.slice(0, 2) });
    await fleet.waitForTarget({ components: { moduleLoader: { matching: 1 } } });
    await fleet.controller.stop();
    for (const spoke of Object.values(fleet.spokes)) spoke.isOffline = true;
    await fleet.clock.advance(25 * 3600_000);
    fleet.updateCanary({ isOffline: false });
    await fleet.restartController();
    await fleet.waitForTarget({ evidence: 'Nodes', reason: 'NodesLost', message: expect.stringMatching(/^1 of 3 /) });
    fleet.updateCanary({ getBehavior: undefined });
    await fleet.waitForTarget({ state: 'Healthy', message: 'Available on 2 of 2 nodes' });
  });

  test('a recorded loss persists when a node is cordoned, the module is edited and that node is uncordoned', async () => {
    await using fleet = await startFleet({ hasAgent: true });
    await crashFirstNode(fleet);
    fleet.updateNode(2, { isCordoned: true });
    await fleet.waitForTarget({ components: { moduleLoader: { matching: 1 } } });
    await fleet.controller.advanceClock(1000);
    await fleet.apply(buildTaggedModule('v3'));
    await fleet.waitForTarget({ images: [{ image: 'acme:v3' }] });
    fleet.updateNode(2, { isCordoned: false });
    await fleet.waitForTarget({ reason: 'NodesLost', components: { moduleLoader: { matching: 2 } } });
  });

  test('a heartbeat changes no observation, and an invalid report affects only its cluster', async () => {
    await using fleet = await startFleet({ hasAgent: true });
    await fleet.controller.advanceClock(10_000);
    const changedKeys = [];
    fleet.controller.get(FleetStatusCache).on('changed', (_, key) => changedKeys.push(key));
    await fleet.controller.advanceClock(60_000);
    expect(changedKeys).toEqual([]);
    fleet.updateCanary({ reportText: '{' });
    await fleet.waitForTarget({ state: 'Degraded', reason: 'ReportMissing', evidence: 'Counts', upToDate: false });
    expect(fleet.getTarget('late')).toMatchObject({ state: 'Healthy', evidence: 'Nodes' });
  });

  test('a heartbeat reconciles no Healthy target, even after a report that left its observation unchanged', async () => {
    await using fleet = await startFleet({ hasAgent: true, rollout: ROLLOUT });
    const { report } = fleet.controller.get(AgentStore).getReport('canary');
    const modules = report.modules.map((module) => ({ ...module, upgradeAttempt: 1 }));
    const publishReport = () => {
      fleet.updateCanary({ reportText: JSON.stringify({ ...report, modules, reportedAt: fleet.clock.now() }) });
      return fleet.controller.advanceClock(1000);
    };
    await fleet.controller.advanceClock(100_000);
    await publishReport();
    const reconciledClusters = [];
    fleet.controller.get(FleetStatusCache).on('targetReconciled', (_, cluster) => reconciledClusters.push(cluster));
    await publishReport();
    expect(reconciledClusters).toEqual([]);
    expect(fleet.controller.get(AgentStore).getReport('canary').receivedAt).toBeGreaterThan(fleet.clock.now() - 1001);
  });

  test('a Healthy target stays so through many heartbeats, and is Degraded when the last one is overdue', async () => {
    await using fleet = await startFleet({ hasAgent: true, rollout: ROLLOUT });
    const { changedAt } = fleet.getTarget();
    await fleet.controller.advanceClock(2 * REPORT_TIMEOUT_MS);
    fleet.updateCanary({ isAgentStopped: true });
    const overdueAt = fleet.controller.get(AgentStore).getReport('canary').receivedAt + REPORT_TIMEOUT_MS;
    await fleet.controller.advanceClock(overdueAt - fleet.clock.now() - 100);
    expect(fleet.getTarget()).toMatchObject({ state: 'Healthy', changedAt });
    await fleet.controller.advanceClock(200);
    expect(fleet.getTarget()).toMatchObject({ state: 'Degraded', reason: 'ReportMissing' });
  });

  test.each(['before', 'after'])(
    'an agent that stops %s the delivery holds the wave, and never fails it',
    async (stopOrder) => {
      await using fleet = await startFleet({ hasAgent: true, rollout: ROLLOUT });
      const { revision } = fleet.getTarget('late');
      fleet.updateCanary({ isAgentStopped: stopOrder === 'before' });
      await fleet.apply(buildTaggedModule('v2'));
      if (stopOrder === 'after') await fleet.waitForTarget({ state: 'Healthy', images: [{ image: 'acme:v2' }] });
      fleet.updateCanary({ isAgentStopped: true });
      await fleet.controller.advanceClock(stopOrder === 'after' ? REPORT_TIMEOUT_MS : 60_000);
      expect(fleet.getTarget()).toMatchObject({ state: 'Degraded', reason: 'ReportMissing' });
      expect([fleet.getRollout().phase, fleet.getTarget('late').revision]).toEqual(['Progressing', revision]);
      fleet.updateCanary({ isAgentStopped: false });
      await fleet.controller.waitUntil(() => expect(fleet.getTarget('late').revision).not.toBe(revision), 300_000);
    },
  );

  test.each([
    ['an earlier image', { isKmmStopped: true }, ['acme:v1', 'acme:v2'].map(buildUnconfirmedImage)],
    ['the delivered image', {}, [{ component: 'moduleLoader', image: 'acme:v2' }]],
  ])('a cluster whose overdue report has %s still lists that image', async (_, behavior, expectedImages) => {
    await using fleet = await startFleet({ hasAgent: true });
    fleet.updateCanary({ getBehavior: () => behavior });
    await fleet.apply(buildTaggedModule('v2'));
    await fleet.controller.advanceClock(10_000);
    expect(fleet.getTarget()).toMatchObject({ applied: true, images: [{ image: expectedImages[0].image, nodes: 3 }] });
    fleet.updateCanary({ isAgentStopped: true });
    await fleet.controller.advanceClock(REPORT_TIMEOUT_MS + 1000);
    expect(fleet.getTarget()).toMatchObject({ applied: true, evidence: 'Counts' });
    expect(fleet.getTarget().images).toEqual(expectedImages);
  });

  test('an offline cluster keeps the images of its overdue report', async () => {
    await using fleet = await startFleet({ hasAgent: true });
    fleet.updateCanary({ getBehavior: () => ({ isKmmStopped: true }) });
    await fleet.apply(buildTaggedModule('v2'));
    await fleet.controller.advanceClock(10_000);
    fleet.updateCanary({ isOffline: true });
    await setClusterStatus(fleet.api, buildCluster('canary', { isAvailable: false }));
    await fleet.controller.advanceClock(REPORT_TIMEOUT_MS + 1000);
    expect(fleet.getTarget()).toMatchObject({ state: 'Unreachable', images: [{ image: 'acme:v1', nodes: 3 }] });
  });

  describe('a report with merged groups', () => {
    const NODE_COUNT = 2000;

    /** Publishes a report that exceeds the size limit, because each node has its own kernel. Returns the target's images. */
    async function publishLargeReport(fleet, state, getImage) {
      const [module] = fleet.controller.get(AgentStore).getReport('canary').report.modules;
      const groups = Array.from({ length: NODE_COUNT }, (_, index) => ({
        state,
        kernel: `6.1.${index}`,
        image: getImage(index),
        count: 1,
        names: [`node-${index}`],
      }));
      const counts = { selected: NODE_COUNT, matching: NODE_COUNT, loaded: NODE_COUNT, pluginReady: 0 };
      fleet.updateCanary({ reportText: encodeReport([{ ...module, counts, groups }], fleet.clock.now()) });
      const { images } = await fleet.waitForTarget({ components: { moduleLoader: { matching: NODE_COUNT } } });
      return images;
    }

    test('has exact node counts for a few images', async () => {
      await using fleet = await startFleet({ hasAgent: true });
      expect(await publishLargeReport(fleet, 'Ready', (index) => (index < 1500 ? 'acme:v1' : 'acme:v0'))).toEqual([
        { component: 'moduleLoader', image: 'acme:v0', nodes: 500 },
        { component: 'moduleLoader', image: 'acme:v1', nodes: 1500 },
      ]);
    });

    test.each([
      ['Ready', ['acme:v2']],
      ['AwaitingVersion', ['acme:v1', 'acme:v2']],
    ])('that omits the images of %s nodes lists %j as unconfirmed', async (state, expectedImages) => {
      await using fleet = await startFleet({ hasAgent: true, initialModule: buildVersionedModule('1') });
      await fleet.apply(buildVersionedModule('2'));
      await fleet.controller.advanceClock(10_000);
      const images = await publishLargeReport(fleet, state, (index) => `acme:kernel-${index}`);
      expect(images).toContainEqual({ component: 'moduleLoader', image: 'acme:kernel-0', nodes: 1 });
      expect(images.filter(({ unconfirmed }) => unconfirmed)).toEqual(expectedImages.map(buildUnconfirmedImage));
    });
  });

  test('nodes that await a version label are Healthy, are not up to date, and hold the next wave, which needs no approval', async () => {
    await using fleet = await startFleet({
      hasAgent: true,
      rollout: ROLLOUT,
      initialModule: buildVersionedModule('1'),
    });
    await fleet.apply(buildVersionedModule('2'));
    await fleet.controller.advanceClock(60_000);
    expect(fleet.getTarget()).toMatchObject({ state: 'Healthy', applied: true, upToDate: false });
    expect([fleet.getRollout().phase, fleet.getTarget('late').applied]).toEqual(['Progressing', false]);
    for (const index of [0, 1, 2]) fleet.updateNode(index, { labels: { ...NODE_LABELS, [VERSION_LABEL]: '2' } });
    await fleet.waitForTarget({ state: 'Healthy', upToDate: true });
    await fleet.waitForTarget({ applied: true, upToDate: false }, 'late');
  });
});

describe('after a restart, an offline cluster that applied v2 and not v3', () => {
  const CONFIRMED_IMAGES = [{ component: 'moduleLoader', image: 'acme:v2' }];

  async function deliverTag(fleet, tag) {
    const { revision } = fleet.getTarget();
    await fleet.apply(buildTaggedModule(tag));
    return fleet.waitForTarget({ revision: expect.not.stringMatching(revision), reason: 'NotApplied' });
  }

  /** Restarts the controller with a database that has the canary's row as of `lastRecordedStep`. */
  async function restartWithDatabase(fleet, lastRecordedStep) {
    const projection = new FleetProjection();
    const recordStep = (step) => step === lastRecordedStep && recordCanary(fleet, projection);
    recordStep('v1 applied');
    fleet.updateCanary({ isOffline: true });
    await deliverTag(fleet, 'v2');
    recordStep('v2 written');
    fleet.updateCanary({ isOffline: false });
    const { appliedRevision } = await fleet.waitForTarget({ state: 'Healthy', images: CONFIRMED_IMAGES });
    recordStep('v2 applied');
    fleet.updateCanary({ isOffline: true });
    await deliverTag(fleet, 'v3');
    await fleet.waitForTarget({ state: 'Degraded' });
    recordStep('v3 written');
    projection.takeBatch();
    await fleet.restartController();
    await fleet.waitForTarget({ state: 'Degraded', reason: 'NotApplied' });
    return { projection, appliedRevision };
  }

  test.each(['none', 'v1 applied', 'v2 written'])('has unconfirmed images if the last record is: %s', async (step) => {
    await using fleet = await startFleet({ hasAgent: false });
    const { projection } = await restartWithDatabase(fleet, step);
    expect(recordCanary(fleet, projection)).toMatchObject({
      appliedRevision: null,
      images: ['acme:v2', 'acme:v1', 'acme:v3'].map(buildUnconfirmedImage),
    });
  });

  test.each(['v2 applied', 'v3 written'])('keeps its stored images if the last record is: %s', async (step) => {
    await using fleet = await startFleet({ hasAgent: false });
    const { projection, appliedRevision } = await restartWithDatabase(fleet, step);
    recordCanary(fleet, projection);
    expect(projection.takeBatch().isEmpty).toBe(step === 'v3 written');
    for (const tag of ['v4', 'v5']) {
      await deliverTag(fleet, tag);
      const detail = recordCanary(fleet, projection);
      expect([detail.appliedRevision, detail.images]).toEqual([appliedRevision, CONFIRMED_IMAGES]);
    }
  });

  test('has unconfirmed images after a revert to the revision of an older backup', async () => {
    await using fleet = await startFleet({ hasAgent: false });
    const { projection } = await restartWithDatabase(fleet, 'v1 applied');
    await deliverTag(fleet, 'v1');
    expect(recordCanary(fleet, projection).images).toContainEqual(buildUnconfirmedImage('acme:v2'));
  });
});
