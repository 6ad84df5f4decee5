import { SeededRandom } from '#simulator/random.js';
import { toNodeInfo, reconcileDriver } from '#simulator/simulated-node.js';
import { applyNodeChange, evictPod, listPodsByNode } from '#simulator/simulated-upgrader.js';
import { CORDON_TOLERATIONS } from '#test/agent/workloads.js';
import { getVersionLabel } from '../nodes/driver.js';
import { buildModuleReport } from '../nodes/module-report.js';
import { selectDrainedPods } from './drain.js';
import { decodeInstructions, encodeInstructions } from './instructions.js';
import { decodeNodeUpgrade, isInProgress } from './node-upgrade.js';
import { planUpgrades } from './plan-upgrades.js';
import { addUpgradeProgress, getReleasedId } from './progress.js';

const KERNELS = ['5.14.0-1', '5.14.0-2'];
const TIMEOUT_MS = 20_000;

/** A spoke with the simulator's KMM, and `planUpgrades` as its agent. The version `bad` never loads. */
class TestSpoke {
  now = 0;
  nodes = [];
  protectedPods = [];
  modules = new Map();
  instructions = new Map();
  downNodes = new Set();
  /** The pods that prevent the unload of a driver on their node. */
  blockingPods = [];
  /** By `module/node`. */
  drivers = new Map();

  constructor(nodeCount, moduleNames = ['gpu'], instruction = {}) {
    for (let index = 0; index < nodeCount; index++) this.addNode();
    for (const name of moduleNames) this.deliverModule(name, 'v1', instruction);
    this.runSteps(moduleNames.length + 2);
  }

  addNode() {
    const name = `n${this.nodes.length}`;
    this.nodes.push({ name, kernel: KERNELS[0], labels: {}, pods: [`job-${name}`] });
  }

  setModule(name, version, fields) {
    const kernelMappings = KERNELS.map((literal) => ({ literal, containerImage: `${name}:${version}-${literal}` }));
    const spec = {
      tolerations: CORDON_TOLERATIONS,
      moduleLoader: { container: { version, kernelMappings } },
      ...fields,
    };
    this.modules.set(name, { name, namespace: 'drivers', spec });
  }

  setInstruction(name, fields) {
    const timeouts = { drainTimeoutMs: TIMEOUT_MS, reloadTimeoutMs: TIMEOUT_MS };
    const defaults = { name, namespace: 'drivers', attempt: 1, maxUnavailable: 1, ...timeouts };
    this.instructions.set(name, { ...defaults, ...this.instructions.get(name), ...fields });
  }

  deliverModule(name, version, instruction) {
    this.setModule(name, version);
    this.setInstruction(name, { version, ...instruction });
  }

  rebootNode(node, kernel = node.kernel) {
    Object.assign(node, { kernel, bootId: `boot-${this.now}-${node.bootId}` });
    this.downNodes.delete(node.name);
  }

  getState() {
    const nodes = this.nodes.map((node) => ({
      ...toNodeInfo(node, this.downNodes.has(node.name) ? 'crashed' : undefined),
      ...node.overrides,
    }));
    const modules = [...this.modules.values()].map((input) => ({
      input,
      nodes: nodes.map((node) => ({ ...this.drivers.get(`${input.name}/${node.name}`), ...node })),
    }));
    const instructions = { modules: [...this.instructions.values()] };
    return { instructions, nodes, modules, podsByNode: listPodsByNode(this), now: this.now };
  }

  runKmm(isDelayed = () => false) {
    for (const { input, nodes } of this.getState().modules) {
      for (const node of nodes.filter(() => !isDelayed())) {
        const { configuredDriver } = reconcileDriver(input, node, 'available');
        const isLoadable = configuredDriver?.version !== 'bad' && configuredDriver?.kernel === node.kernel;
        const { pods } = this.nodes.find(({ name }) => name === node.name);
        const isInUse = pods.some((pod) => this.blockingPods.includes(pod));
        const outcome = isInUse ? 'inUse' : isLoadable ? 'available' : 'unloaded';
        this.drivers.set(`${input.name}/${node.name}`, reconcileDriver(input, node, outcome));
      }
    }
  }

  /** Applies one plan. `isLost` drops a write, as a crash of the agent does. */
  runAgent(isLost = () => false) {
    const { changes, evictions } = planUpgrades(this.getState());
    for (const change of changes) if (!isLost()) applyNodeChange(this, change);
    for (const pod of evictions) if (!isLost()) evictPod(this, pod);
  }

  runSteps(stepCount) {
    for (let step = 0; step < stepCount; step++) {
      this.now += 1000;
      this.runAgent();
      this.runKmm();
    }
  }

  getReport(name = 'gpu', writeError) {
    const { input, nodes } = addUpgradeProgress(this.getState(), writeError).find(({ input }) => input.name === name);
    return buildModuleReport(input, nodes);
  }

  /** `STATE VERSION CAUSE` of each node. */
  describeNodes(name) {
    const { groups } = this.getReport(name);
    return this.nodes.map((node) => {
      const { state, version, cause } = groups.find(({ names }) => names.includes(node.name));
      return [state, version, cause?.reason].filter(Boolean).join(' ');
    });
  }

  get cordonedNodes() {
    return this.nodes.filter(({ isCordoned }) => isCordoned).map(({ name }) => name);
  }
}

function startUpgrade(version = 'v2', instruction = {}, stepCount = 1) {
  const spoke = new TestSpoke(2);
  spoke.deliverModule('gpu', version, instruction);
  spoke.runSteps(stepCount);
  return spoke;
}

describe('one upgrade', () => {
  test('cordons, drains, relabels and uncordons one node after another', () => {
    const spoke = startUpgrade();
    expect(spoke.describeNodes()).toEqual(['Upgrading v1 Draining', 'AwaitingVersion v1 UpgradeQueued']);
    expect(spoke.cordonedNodes).toEqual(['n0']);
    spoke.runSteps(2);
    expect(spoke.describeNodes()[0]).toBe('Upgrading v2 Reloading');
    expect(spoke.nodes.map(({ pods }) => pods)).toEqual([[], ['job-n1']]);
    spoke.runSteps(6);
    expect(spoke.describeNodes()).toEqual(['Ready v2', 'Ready v2']);
    expect(spoke.cordonedNodes).toEqual([]);
  });

  test('a drain that times out names its pods, restores the node, and stops until a retry', () => {
    const spoke = startUpgrade();
    spoke.protectedPods = ['job-n0'];
    spoke.runSteps(30);
    expect(spoke.describeNodes()).toEqual(['UpgradeFailed v1 DrainTimeout', 'AwaitingVersion v1 UpgradeStopped']);
    expect(spoke.getReport().groups[0].cause.message).toBe(
      'The drain timed out after 20s, blocked by 1 pod: jobs/job-n0',
    );
    expect(spoke.cordonedNodes).toEqual([]);
    spoke.protectedPods = [];
    spoke.setInstruction('gpu', { attempt: 2 });
    spoke.runSteps(10);
    expect(spoke.describeNodes()).toEqual(['Ready v2', 'Ready v2']);
  });

  test('a version that does not load reaches one node, even after a retry, and a rollback restores it', () => {
    const spoke = startUpgrade('bad', {}, 30);
    spoke.setInstruction('gpu', { attempt: 2 });
    spoke.runSteps(30);
    expect(spoke.describeNodes()).toEqual(['UpgradeFailed ModprobeFailed', 'AwaitingVersion v1 UpgradeStopped']);
    spoke.deliverModule('gpu', 'v1');
    spoke.runSteps(3);
    expect(spoke.describeNodes()).toEqual(['Ready v1', 'Ready v1']);
    expect(spoke.nodes[1].pods).toEqual(['job-n1']);
  });

  test('a rollback during the retry of a failed reload drains the node again', () => {
    const spoke = startUpgrade('v2', {}, 0);
    // The driver loads, and the plugin never starts.
    spoke.setModule('gpu', 'v2', { devicePlugin: {} });
    spoke.runSteps(30);
    spoke.nodes[0].pods = ['rescheduled-job'];
    spoke.setInstruction('gpu', { attempt: 2 });
    spoke.runSteps(2);
    expect([spoke.describeNodes()[0], spoke.cordonedNodes]).toEqual(['Upgrading v2 Reloading', []]);
    spoke.protectedPods = ['rescheduled-job'];
    spoke.deliverModule('gpu', 'v1', { maxUnavailable: 2 });
    spoke.modules.get('gpu').spec.devicePlugin = {};
    spoke.runSteps(5);
    expect([spoke.describeNodes()[0], spoke.cordonedNodes]).toEqual(['Upgrading v2 Draining', ['n0']]);
    spoke.protectedPods = [];
    spoke.setModule('gpu', 'v1');
    spoke.runSteps(5);
    expect([spoke.describeNodes(), spoke.nodes[0].pods]).toEqual([['Ready v1', 'Ready v1'], []]);
  });

  test.each([
    ['Paused', { hold: { reason: 'Paused', message: 'The rollout is paused' } }],
    ['WindowClosed', { startBefore: 0 }],
  ])('with %s, the node in progress finishes and no other starts', (reason, instruction) => {
    const spoke = startUpgrade();
    spoke.setInstruction('gpu', instruction);
    spoke.runSteps(10);
    expect(spoke.describeNodes()).toEqual(['Ready v2', `AwaitingVersion v1 ${reason}`]);
  });

  test('a node that a failed version left with no driver counts until the next version has loaded on it', () => {
    const spoke = new TestSpoke(3);
    spoke.deliverModule('gpu', 'bad');
    spoke.runSteps(60);
    spoke.deliverModule('gpu', 'v2');
    for (let stepCount = 0; stepCount < 20; stepCount++) {
      spoke.runAgent();
      const isUnavailable = ({ name, isCordoned }) =>
        isCordoned || spoke.drivers.get(`gpu/${name}`).loadedDriver?.version === undefined;
      expect(spoke.nodes.filter(isUnavailable).length).toBeLessThanOrEqual(1);
      spoke.runKmm();
    }
    expect(spoke.nodes.map(({ name }) => spoke.drivers.get(`gpu/${name}`).loadedDriver.version)).toEqual([
      'v2',
      'v2',
      'v2',
    ]);
  });

  test('starts no node before the instruction has the version of the Module, or before its image is pulled', () => {
    const spoke = startUpgrade('v2', { version: 'v1' }, 3);
    spoke.setInstruction('gpu', { version: 'v2' });
    spoke.modules.get('gpu').pulledImages = new Set();
    spoke.runSteps(3);
    expect(spoke.describeNodes()).toEqual(['Outdated v1 ImageNotPulled', 'Outdated v1 ImageNotPulled']);
  });

  test('skips a node on which another Module lacks the toleration, and names that Module', () => {
    const spoke = new TestSpoke(2);
    spoke.nodes[0].labels.nic = 'true';
    spoke.setModule('nic', undefined, { selector: { nic: 'true' }, tolerations: [] });
    spoke.deliverModule('gpu', 'v2');
    spoke.runSteps(10);
    expect(spoke.describeNodes()).toEqual(['AwaitingVersion v1 CordonNotTolerated', 'Ready v2']);
    expect(spoke.getReport().groups[0].cause.message).toContain('would unload drivers/nic');
  });

  test('skips a node that has an earlier version of another Module, which lacks the toleration', () => {
    const spoke = new TestSpoke(2);
    const nicLabel = getVersionLabel({ namespace: 'drivers', name: 'nic' });
    for (const node of spoke.nodes) node.labels[nicLabel] = 'v1';
    spoke.setModule('nic', 'v1', { tolerations: [] });
    spoke.runSteps(1);
    spoke.setModule('nic', 'v2');
    spoke.nodes[1].labels[nicLabel] = 'v2';
    spoke.runSteps(1);
    spoke.deliverModule('gpu', 'v2');
    spoke.runSteps(10);
    expect(spoke.describeNodes()).toEqual(['AwaitingVersion v1 CordonNotTolerated', 'Ready v2']);
    expect(spoke.getReport().groups[0].cause.message).toContain('version of drivers/nic');
    // A Module's own entry does not block its upgrade.
    spoke.setInstruction('nic', { version: 'v2' });
    spoke.runSteps(15);
    expect([spoke.describeNodes('nic')[0], spoke.describeNodes()[0]]).toEqual(['Ready v2', 'Ready v2']);
  });

  test("counts an administrator's cordon, and keeps it", () => {
    const spoke = new TestSpoke(2);
    spoke.nodes[1].isCordoned = true;
    spoke.deliverModule('gpu', 'v2');
    spoke.runSteps(10);
    expect(spoke.describeNodes()).toEqual(['AwaitingVersion v1 BudgetExhausted', 'Ready v2']);
    expect(spoke.cordonedNodes).toEqual(['n1']);
  });

  test('names the Module whose unhealthy node exhausts the budget', () => {
    const spoke = new TestSpoke(2, ['gpu', 'nic']);
    spoke.modules.get('nic').isServiceAccountMissing = true;
    spoke.deliverModule('gpu', 'v2');
    spoke.runSteps(10);
    expect(spoke.getReport().groups[0].cause).toEqual({
      reason: 'BudgetExhausted',
      message: expect.stringContaining('n0 (drivers/nic is not healthy)'),
    });
  });

  test('a drain does not wait for a replacement pod that tolerates the cordon', () => {
    const spoke = startUpgrade();
    const listEvictions = (createdAt, tolerations) => {
      const metadata = { name: 'operator', namespace: 'storage', creationTimestamp: new Date(createdAt).toISOString() };
      const podsByNode = new Map([['n0', [{ metadata, spec: { tolerations } }]]]);
      return planUpgrades({ ...spoke.getState(), podsByNode }).evictions.map((pod) => pod.metadata.name);
    };
    expect(listEvictions(spoke.now - 1000, [{ operator: 'Exists' }])).toEqual(['operator']);
    expect(listEvictions(spoke.now + 1000, [])).toEqual(['operator']);
    expect(listEvictions(spoke.now + 1000, [{ operator: 'Exists' }])).toEqual([]);
  });

  test('while held, a node that KMM removed from its NodeModulesConfig while it was NotReady gets the version', () => {
    const spoke = startUpgrade('v2', { startBefore: 0 });
    spoke.drivers.get('gpu/n0').configuredDriver = undefined;
    spoke.rebootNode(spoke.nodes[0]);
    spoke.runSteps(3);
    expect(spoke.describeNodes()).toEqual(['Ready v2', 'AwaitingVersion v1 WindowClosed']);
  });

  test('while held, a node that joins or boots another kernel gets the version, and a reboot into the same kernel does not', () => {
    const spoke = startUpgrade('v2', { startBefore: 0 });
    spoke.rebootNode(spoke.nodes[0]);
    spoke.rebootNode(spoke.nodes[1], KERNELS[1]);
    spoke.addNode();
    spoke.runSteps(3);
    expect(spoke.describeNodes()).toEqual(['AwaitingVersion v1 WindowClosed', 'Ready v2', 'Ready v2']);
  });

  test('a node that is NotReady during its upgrade still counts as matching', () => {
    const spoke = startUpgrade();
    spoke.downNodes.add('n0');
    expect(spoke.getReport().counts).toMatchObject({ matching: 2, loaded: 1 });
  });

  test('reports a write error on the nodes that wait for it', () => {
    const spoke = startUpgrade('v2', {}, 0);
    expect(spoke.getReport('gpu', 'forbidden').groups[0].cause).toEqual({ reason: 'AgentError', message: 'forbidden' });
  });

  test('confirms a release only once no node upgrade is in progress', () => {
    const spoke = startUpgrade();
    const getConfirmedReleaseId = () =>
      getReleasedId({ ...spoke.getState(), instructions: { modules: [], releaseId: 7 } });
    spoke.instructions.clear();
    expect(getConfirmedReleaseId()).toBeUndefined();
    spoke.runSteps(1);
    expect([getConfirmedReleaseId(), spoke.cordonedNodes]).toEqual([7, []]);
  });
});

test.each(
  [
    [true, {}],
    [true, { deletionTimestamp: '2027-01-01T00:00:00Z' }],
    [false, { labels: { uses: 'cpu' } }],
    [false, { ownerReferences: [{ kind: 'DaemonSet' }] }],
    [false, { annotations: { 'kubernetes.io/config.mirror': 'hash' } }],
    [false, { namespace: 'modfleet-agent' }],
    [false, { namespace: 'open-cluster-management-agent' }],
    [false, { labels: { 'app.kubernetes.io/part-of': 'kmm' } }],
    [false, { labels: { 'kmm.node.kubernetes.io/module.name': 'gpu' } }],
    [false, {}, 'Succeeded'],
  ].map(([expected, metadata, phase = 'Running']) => [expected, metadata, phase]),
)('a drain waits (%s) for a pod with %j that is %s', (expected, metadata, phase) => {
  const pod = { metadata: { name: 'pod', namespace: 'jobs', ...metadata }, status: { phase } };
  const selector = { matchExpressions: [{ key: 'uses', operator: 'NotIn', values: ['cpu'] }] };
  expect(selectDrainedPods([pod], 0, selector).length === 1).toBe(expected);
});

test.each([undefined, '', 'null', '[]', '{"formatVersion":2,"modules":[]}', '{"formatVersion":1,"modules":[{}]}'])(
  '%s is neither an instruction nor a state',
  (text) => expect([decodeInstructions(text), decodeNodeUpgrade(text)]).toEqual([{ modules: [] }, undefined]),
);

test('instructions and states round-trip through their codecs', () => {
  const { instructions, nodes } = startUpgrade('v2', { maxUnavailable: '12.5%' }).getState();
  expect(decodeInstructions(encodeInstructions(instructions))).toEqual(instructions);
  expect(decodeNodeUpgrade(JSON.stringify(nodes[0].upgrade))).toEqual(nodes[0].upgrade);
});

describe('after a reload has failed because the driver is in use', () => {
  let spoke;

  beforeEach(() => {
    spoke = startUpgrade('v2', { podSelector: { matchLabels: { uses: 'gpu' } } }, 0);
    spoke.blockingPods = ['job-n0'];
    spoke.runSteps(30);
    expect(spoke.describeNodes()[0]).toBe('UpgradeFailed v1 ModprobeFailed');
  });

  test.each([
    ['Paused', { hold: { reason: 'Paused', message: 'The rollout is paused' } }],
    ['WindowClosed', { startBefore: 0 }],
  ])('a retry drains the node once %s has ended', (_, instruction) => {
    spoke.setInstruction('gpu', { attempt: 2, podSelector: undefined, ...instruction });
    spoke.runSteps(30);
    expect([spoke.describeNodes()[0], spoke.nodes[0].pods]).toEqual(['AwaitingVersion v1 RetryHeld', ['job-n0']]);
    spoke.setInstruction('gpu', { hold: undefined, startBefore: undefined });
    spoke.runSteps(12);
    expect([spoke.describeNodes(), spoke.cordonedNodes]).toEqual([['Ready v2', 'Ready v2'], []]);
  });

  test('a retry respects maxUnavailable', () => {
    spoke.downNodes.add('n1');
    spoke.setInstruction('gpu', { attempt: 2, podSelector: undefined });
    spoke.runSteps(5);
    expect([spoke.describeNodes()[0], spoke.cordonedNodes]).toEqual(['AwaitingVersion v1 RetryHeld', []]);
  });

  test("removing the node's annotation drains it again", () => {
    spoke.setInstruction('gpu', { podSelector: undefined });
    spoke.nodes[0].upgrade = undefined;
    spoke.runSteps(12);
    expect(spoke.describeNodes()).toEqual(['Ready v2', 'Ready v2']);
  });

  test('a retry on a node that has since been tainted times out again', () => {
    spoke.nodes[0].overrides = { taints: [{ key: 'quarantine', effect: 'NoSchedule' }] };
    spoke.setInstruction('gpu', { attempt: 2 });
    spoke.runSteps(30);
    expect(spoke.describeNodes()[0]).toMatch(/^UpgradeFailed/);
  });

  test.each([
    ['a new attempt', () => spoke.setInstruction('gpu', { attempt: 2 })],
    ["the removal of the node's annotation", () => (spoke.nodes[0].upgrade = undefined)],
  ])("%s drains a node on which a rollback's unload is still pending", (_, retry) => {
    spoke.deliverModule('gpu', 'v1');
    spoke.runSteps(30);
    expect(spoke.describeNodes()[0]).toBe('UpgradeFailed v1 ModprobeFailed');
    spoke.setInstruction('gpu', { podSelector: undefined });
    retry();
    spoke.runSteps(12);
    expect(spoke.describeNodes()).toEqual(['Ready v1', 'Ready v1']);
  });
});

describe('random events, with writes lost at any point', () => {
  const MODULE_NAMES = ['gpu', 'nic'];

  /** Each event takes the spoke, one of its nodes, a module's name, and the random generator. */
  const EVENTS = [
    (spoke, _, name, random) => spoke.deliverModule(name, random.pickItem(['v1', 'v2', 'v3', 'bad'])),
    (spoke, _, name, random) => spoke.setModule(name, random.pickItem(['v1', 'v2'])),
    (spoke, _, name) => spoke.instructions.delete(name),
    (spoke, _, name) => spoke.instructions.has(name) && spoke.setInstruction(name, { attempt: spoke.now }),
    (spoke, _, name) => spoke.instructions.has(name) && spoke.setInstruction(name, { startBefore: spoke.now + 5000 }),
    (spoke, _, name, random) =>
      spoke.instructions.has(name) &&
      spoke.setInstruction(name, { startBefore: undefined, maxUnavailable: random.pickItem([1, 2, 3]) }),
    (spoke, node, _, random) => spoke.rebootNode(node, random.pickItem(KERNELS)),
    (spoke, node) => spoke.downNodes.add(node.name),
    (spoke, node) => (spoke.protectedPods = [`job-${node.name}`]),
    (_, node) => (node.pods = node.isCordoned ? node.pods : [`job-${node.name}`]),
    (_, node) => !node.upgrade?.ownsCordon && (node.isCordoned = node.isAdminCordoned = !node.isCordoned),
    (_, node) =>
      node.upgrade?.phase === 'Reloading' &&
      Object.assign(node, { isCordoned: false, isAdminCordoned: false, pods: [`job-${node.name}`] }),
    (spoke) => spoke.nodes.length < 7 && spoke.addNode(),
    (spoke) => (spoke.now += TIMEOUT_MS),
  ];

  /** Returns the violations of the invariants by one step of the agent. */
  function checkAgentStep(spoke, random) {
    const listUnavailableNodes = () =>
      spoke.nodes.filter(({ name, isCordoned }) => isCordoned || spoke.downNodes.has(name));
    const [previousState, unavailableCount] = [spoke.getState(), listUnavailableNodes().length];
    const limit = Math.min(...previousState.instructions.modules.map(({ maxUnavailable }) => maxUnavailable));
    spoke.runAgent(() => random.nextBoolean(0.25));
    const violations = [];
    spoke.nodes.forEach((node, index) => {
      const previousNode = previousState.nodes[index];
      const isStarted = node.isCordoned && !previousNode.isCordoned && !isInProgress(previousNode.upgrade);
      if (isStarted && listUnavailableNodes().length > Math.max(limit, unavailableCount))
        violations.push('exceeded maxUnavailable');
      if (node.isCordoned && !previousNode.isCordoned && node.labels.legacy) violations.push('unloaded another module');
      if (node.isAdminCordoned && !node.isCordoned) violations.push("removed an administrator's cordon");
      if (node.isCordoned && !node.isAdminCordoned && !node.upgrade?.ownsCordon) violations.push('lost a cordon');
      for (const { input, nodes } of previousState.modules) {
        const label = getVersionLabel(input);
        const isInUse =
          nodes[index].loadedDriver?.bootId === previousNode.bootId &&
          previousState.podsByNode.get(node.name).length > 0;
        if (isInUse && node.labels[label] !== previousNode.labels[label]) violations.push('replaced a driver in use');
      }
    });
    return violations;
  }

  function runRandomEvents(seed) {
    const random = new SeededRandom(seed);
    const spoke = new TestSpoke(5, MODULE_NAMES);
    spoke.nodes[4].labels.legacy = 'true';
    spoke.setModule('legacy', undefined, { selector: { legacy: 'true' }, tolerations: [] });
    // Without an initial upgrade, most seeds never cordon a node.
    spoke.deliverModule('gpu', 'v2');
    let cordonCount = 0;
    for (let step = 0; step < 60; step++) {
      spoke.now += 1000;
      if (random.nextBoolean(0.4))
        random.pickItem(EVENTS)(spoke, random.pickItem(spoke.nodes), random.pickItem(MODULE_NAMES), random);
      const violations = checkAgentStep(spoke, random);
      if (violations.length > 0) throw new Error(`Seed ${seed}, step ${step}: the agent ${violations.join(', ')}`);
      cordonCount += spoke.nodes.filter(({ upgrade }) => upgrade?.ownsCordon).length;
      spoke.runKmm(() => random.nextBoolean(0.3));
    }
    return { spoke, cordonCount };
  }

  const seeds = Array.from({ length: 12 * Number(process.env.SIMULATION_SCALE ?? 1) }, (_, seed) => seed);

  test('once the faults end, every node gets the version', () => {
    let totalCordonCount = 0;
    for (const seed of seeds) {
      const { spoke, cordonCount } = runRandomEvents(seed);
      totalCordonCount += cordonCount;
      spoke.protectedPods = [];
      spoke.modules.delete('legacy');
      for (const node of spoke.nodes) if (node.isAdminCordoned) node.isCordoned = false;
      for (const node of spoke.nodes) if (spoke.downNodes.has(node.name)) spoke.rebootNode(node);
      for (const name of MODULE_NAMES) spoke.deliverModule(name, 'v4', { startBefore: undefined, maxUnavailable: 2 });
      spoke.runSteps(50);
      const states = new Set(MODULE_NAMES.flatMap((name) => spoke.describeNodes(name)));
      expect([seed, [...states], spoke.cordonedNodes]).toEqual([seed, ['Ready v4'], []]);
    }
    expect(totalCordonCount).toBeGreaterThan(seeds.length);
  });

  test("disabling upgrades leaves only the administrator's cordons", () => {
    for (const seed of seeds) {
      const { spoke } = runRandomEvents(-1 - seed);
      spoke.instructions.clear();
      spoke.runSteps(1);
      spoke.now += TIMEOUT_MS;
      spoke.runSteps(3);
      const unreleasedNodes = spoke.nodes.filter((node) => node.upgrade || !node.isCordoned !== !node.isAdminCordoned);
      expect([seed, unreleasedNodes]).toEqual([seed, []]);
    }
  });
});
