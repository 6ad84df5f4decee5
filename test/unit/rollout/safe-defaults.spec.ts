import { CLUSTERS, WORKS } from '#fleet/model/names.js';
import { EVENTS } from '#kube/client/resources.js';
import { addCluster, buildCluster, buildPolicy, KERNEL, setClusterStatus } from '#simulator/objects.js';
import { deleteObject } from '#test/delete-object.js';
import { EL9_NEXT } from '#test/fleet.js';
import { applyPlacementDecision, CANARY_WAVE, FLEET_LABELS, MANUAL_WAVE } from '#test/rollout/spokes.js';
import { advanceClock, environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';

const DEADLINE_MS = 20_000;
const AUTOMATIC_ROLLOUT = {
  waves: [CANARY_WAVE],
  soak: '2s',
  progressDeadline: `${DEADLINE_MS}ms`,
  onFailure: 'Rollback',
};
const MANUAL_ROLLOUT = { ...AUTOMATIC_ROLLOUT, waves: [CANARY_WAVE, MANUAL_WAVE] };
const JOINING_NODE_BEHAVIOR = { getNodeOutcome: (_node, index) => (index === 0 ? 'unloaded' : 'available') };

/** The images that the registry lacks. */
let missingImages: Set<string>;
let isRegistryDown: boolean;

const getPhase = async () => (await environment.getRollout('gpu')).phase;

beforeEach(async () => {
  missingImages = new Set();
  isRegistryDown = false;
  const checkImage = async ({ image }) => {
    if (isRegistryDown) return { status: 'pending', message: 'The lookup timed out' };
    return missingImages.has(image)
      ? { status: 'missing', message: `${image} is not in the registry` }
      : { status: 'exists' };
  };
  const images = { mode: 'registry', registry: { mirrors: {} }, probe: { checkImage } };
  await startEnvironment({ images });
});
afterEach(stopEnvironment);

test('a cluster whose failure is within maxFailures gets a work again when it returns to an open wave', async () => {
  await module.installStableRevision({ rollout: { soak: '1h', maxFailures: 1 }, maxRemovals: '100%' });
  await module.applyModule('v2');
  await module.waitForTags('v2 v2 v2 v2');
  environment.setSpokeBehavior('c1', { applyError: 'denied' });
  await module.waitForRollout({ phase: 'Progressing', failures: [{ cluster: 'c1' }] });
  await environment.labelCluster('c1', { fleet: null });
  await module.waitForTags('- v2 v2 v2');
  await environment.labelCluster('c1', FLEET_LABELS);
  await module.waitForTags('v2 v2 v2 v2');
  await module.waitForRollout({ phase: 'Progressing', failures: [{ cluster: 'c1' }] });
});

test('a revision that passed on the canary, and failed after a revert, is not the rollback revision', async () => {
  const { lastGood } = await module.installStableRevision({ rollout: MANUAL_ROLLOUT });
  await module.applyModule('v2');
  await module.waitForRollout({ phase: 'AwaitingApproval' });
  for (const tag of ['v3', 'v2']) {
    await module.applyModule(tag);
    await module.waitForTags(`${tag} v1 v1 v1`);
  }
  await module.submitAction('undo');
  await module.waitForRollout({ phase: 'RolledBack' });
  await module.applyModule('v4');
  expect((await module.waitForRollout({ phase: 'AwaitingApproval' })).rollbackRevision).toBe(lastGood);
});

test('a rollback does not wait for a registry that the hub cannot reach', async () => {
  await module.installStableRevision({ rollout: MANUAL_ROLLOUT });
  await module.applyModule('v2');
  await module.waitForRollout({ phase: 'AwaitingApproval' });
  isRegistryDown = true;
  await module.submitAction('undo');
  await module.waitForTags('v1 v1 v1 v1');
});

describe('a bad revision stays in the first wave', () => {
  test.each([
    [0, 'v1', /^Held until c1 returns/],
    [1, 'unloadable', /^Wave canary has 1 cluster in flight.*No further wave opens until c1 returns/],
  ])(
    'with maxFailures %i, a canary that joins after a failing one is deselected has the tag %s',
    async (maxFailures, expectedTag, expectedMessage) => {
      await module.installStableRevision({ rollout: { ...AUTOMATIC_ROLLOUT, maxFailures }, maxRemovals: '100%' });
      await environment.labelCluster('c2', { fleet: null, ring: 'canary' });
      await module.waitForTags('v1 - v1 v1');
      await module.applyModule('unloadable');
      await module.waitForTarget('c1', 'Degraded/NodesUnavailable');
      await advanceClock(1000);
      await environment.labelCluster('c1', { fleet: null });
      await module.waitForRollout({ message: expect.stringMatching(/^Held until c1 returns/) });
      await environment.labelCluster('c2', FLEET_LABELS);
      await advanceClock(3000);
      expect(await module.getTags(['c2', 'c3', 'c4'])).toBe(`${expectedTag} v1 v1`);
      expect((await environment.getRollout('gpu')).message).toMatch(expectedMessage);
    },
  );

  test.each([
    ['loses its canary label', () => environment.labelCluster('c1', { ring: 'late' })],
    ['is deselected', () => environment.labelCluster('c1', { fleet: null })],
    [
      'is detached during a restart',
      async () => {
        await environment.controller.stop();
        await deleteObject(environment.api, CLUSTERS, { name: 'c1' });
        await deleteObject(environment.api, WORKS, { name: 'gpu', namespace: 'c1' });
        await environment.restartController();
      },
    ],
  ])('when a failing canary %s, although another canary passes', async (_name, removeCanary) => {
    await environment.labelCluster('c2', { ring: 'canary' });
    await module.installStableRevision({ rollout: { ...AUTOMATIC_ROLLOUT, onFailure: 'Halt' } });
    environment.setSpokeBehavior('c2', {});
    await module.applyModule('unloadable');
    await module.waitForTarget('c1', 'Degraded/NodesUnavailable');
    await advanceClock(1000);
    await removeCanary();
    await module.waitForRollout({ phase: 'Halted', failures: [{ cluster: 'c1' }] });
    expect(await module.getTags(['c3', 'c4'])).toBe('v1 v1');
  });

  test('when a canary that was soaking at a restart fails and is deselected, although another passes', async () => {
    await environment.labelCluster('c2', { ring: 'canary' });
    await module.installStableRevision({ rollout: AUTOMATIC_ROLLOUT });
    await module.applyPolicy({
      rollout: { ...AUTOMATIC_ROLLOUT, soak: '15s', onFailure: 'Halt' },
      maxRemovals: '100%',
    });
    await module.applyModule('v2');
    await module.waitForTags('v2 v2 v1 v1');
    await advanceClock(7000);
    await environment.restartController();
    await module.waitForTarget('c1', 'Healthy/Available');
    await advanceClock(1000);
    environment.setSpokeBehavior('c1', { getNodeOutcome: () => 'unloaded' });
    await module.waitForTarget('c1', 'Degraded/NodesUnavailable');
    await advanceClock(1000);
    await environment.labelCluster('c1', { fleet: null });
    await advanceClock(2 * DEADLINE_MS);
    expect([await getPhase(), await module.getTags(['c3', 'c4'])]).toEqual(['Halted', 'v1 v1']);
  });

  test('when the canary selector matches nothing, until the next wave is approved', async () => {
    await environment.labelCluster('c1', { ring: 'late' });
    await module.installStableRevision({ rollout: AUTOMATIC_ROLLOUT });
    await module.applyModule('v2');
    await module.waitForRollout({
      phase: 'AwaitingApproval',
      message: expect.stringMatching(/canary matches no cluster/),
    });
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
    await module.submitAction('approve', { wave: 'rest' });
    await module.waitForTags('v2 v2 v2 v2');
  });

  test.each([
    ['a retry', () => module.submitAction('retry')],
    ['another edit', () => module.applyModule('v3-crashing')],
  ])('when it has lost nodes, through %s', async (_name, restartRollout) => {
    await module.installStableRevision({ rollout: { ...AUTOMATIC_ROLLOUT, onFailure: 'Halt' } });
    await module.applyModule('crashing');
    await module.waitForRollout({ phase: 'Halted' });
    await restartRollout();
    await module.waitForRollout({ phase: 'Progressing' });
    await module.waitForRollout({ phase: 'Halted', failures: [{ cluster: 'c1' }] });
    expect(await module.getTags(['c2', 'c3', 'c4'])).toBe('v1 v1 v1');
  });

  test('when a cluster joins after a rollout completed with no passed cluster', async () => {
    const selector = { site: 'lab' };
    await environment.labelCluster('c1', selector);
    await module.applyPolicy({ rollout: { ...AUTOMATIC_ROLLOUT, maxFailures: 1 } });
    await module.applyModule('v1', { selector });
    await module.waitForRollout({ phase: 'Complete' });
    await module.applyModule('rejected', { selector });
    await module.waitForRollout({ phase: 'Complete', failures: [{ cluster: 'c1' }] });
    await environment.labelCluster('c2', selector);
    await module.waitForTags('rejected v1 - -');
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await module.submitAction('undo');
    await module.waitForTags('v1 v1 - -');
  });

  test('when it is paused, through an edit and the deletion of the policy', async () => {
    await module.installStableRevision({ rollout: MANUAL_ROLLOUT });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await module.submitAction('pause');
    await module.applyModule('v3');
    await advanceClock(5000);
    await module.deletePolicy();
    await module.waitForRollout({ phase: 'Paused', policyVersion: null });
    await module.applyModule('v4');
    await advanceClock(5000);
    expect([await getPhase(), await module.getTags()]).toEqual(['Paused', 'v2 v1 v1 v1']);
    await module.submitAction('resume');
    await module.waitForTags('v4 v4 v4 v4');
  });

  test.each(['Halt', 'Rollback'])(
    'when it is paused, through a failure with onFailure %s and an edit',
    async (onFailure) => {
      await module.installStableRevision({ rollout: { ...AUTOMATIC_ROLLOUT, onFailure } });
      await module.applyModule('unloadable');
      await module.waitForTags('unloadable v1 v1 v1');
      await module.submitAction('pause');
      await module.waitForRollout({ phase: 'Paused' });
      environment.setSpokeBehavior('c1', { applyError: 'denied' });
      await module.waitForRollout({
        failures: [{ cluster: 'c1' }],
        message: expect.stringContaining('Paused by operator'),
      });
      environment.setSpokeBehavior('c1', undefined);
      await module.applyModule('v3');
      await advanceClock(5000);
      const canaryTag = onFailure === 'Halt' ? 'unloadable' : 'v1';
      expect([await getPhase(), await module.getTags()]).toEqual(['Paused', `${canaryTag} v1 v1 v1`]);
      await module.submitAction('resume');
      await module.waitForTags('v3 v3 v3 v3');
    },
  );

  test('when its policy is deleted, until it is retried', async () => {
    await module.installStableRevision({ rollout: MANUAL_ROLLOUT });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await module.deletePolicy();
    await module.waitForRollout({ phase: 'Halted', availableActions: ['retry', 'undo'] });
    await environment.restartController();
    await advanceClock(5000);
    expect(await module.getTags()).toBe('v2 v1 v1 v1');
    await module.submitAction('retry');
    await module.waitForTags('v2 v2 v2 v2');
  });

  test.each([
    ['is created', async () => undefined, 'v2 - - -'],
    ['is edited', () => module.applyModule('v1').then(() => module.waitForTags('v1 v1 v1 v1')), 'v2 v1 v1 v1'],
  ])('when the module %s 150 ms before its policy', async (_name, prepareModule, expectedTags) => {
    await environment.controller.waitForWriteSession();
    await prepareModule();
    await advanceClock(2000);
    await module.applyModule('v2');
    await advanceClock(150);
    await environment.applyObject(buildPolicy('gpu', { rollout: MANUAL_ROLLOUT }));
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    expect(await module.getTags()).toBe(expectedTags);
  });
});

describe('a wider selection', () => {
  const joinCluster = (name: string) => addCluster(environment.api, buildCluster(name, { labels: FLEET_LABELS }));

  test('is rolled out in waves after a selector edit, while a joining cluster gets the stable revision', async () => {
    await module.applyPolicy({ rollout: MANUAL_ROLLOUT });
    await module.applyModule('v1', { selector: { ring: 'canary' } });
    await module.waitForRollout({ phase: 'Complete' });
    await module.applyModule('v1');
    await module.waitForRollout({ phase: 'AwaitingApproval', rollbackRevision: null });
    await environment.restartController();
    await joinCluster('c5');
    await module.waitForTags('v1', ['c5']);
    expect(await module.getTags()).toBe('v1 - - -');
    await module.submitAction('approve', { wave: 'others' });
    await module.waitForTags('v1 v1 v1 v1');
    await module.waitForRollout({ phase: 'Complete' });
    expect(await module.getWorkGenerations()).toEqual([1, 1, 1, 1]);
  });

  test('is rolled out in waves when a Placement adds several clusters, but not when it adds one', async () => {
    const setPlacementClusters = (...clusters: string[]) =>
      applyPlacementDecision(environment.api, 'sites', 1, clusters);
    await setPlacementClusters('c1');
    await module.applyPolicy({ rollout: MANUAL_ROLLOUT, placementRef: { namespace: 'default', name: 'sites' } });
    await module.applyModule('v1');
    await module.waitForRollout({ phase: 'Complete' });
    await setPlacementClusters('c1', 'c2');
    await module.waitForTags('v1 v1 - -');
    await setPlacementClusters('c1', 'c2', 'c3', 'c4');
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    expect(await module.getTags()).toBe('v1 v1 - -');
  });

  test('reaches no cluster outside the Placement when the policy is deleted during a rollout, until a retry', async () => {
    await applyPlacementDecision(environment.api, 'sites', 1, ['c1', 'c2']);
    const placementRef = { namespace: 'default', name: 'sites' };
    await module.applyPolicy({ rollout: AUTOMATIC_ROLLOUT, placementRef });
    await module.applyModule('v1');
    await module.waitForRollout({ phase: 'Complete' });
    await module.applyPolicy({ rollout: MANUAL_ROLLOUT, placementRef });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await module.deletePolicy();
    await module.waitForRollout({ phase: 'Halted' });
    await advanceClock(5000);
    expect(await module.getTags()).toBe('v2 v1 - -');
    await module.submitAction('retry');
    await module.waitForTags('v2 v2 v2 v2');
  });

  test('installs no agent while the required policy, which may have a Placement, is missing', async () => {
    await module.applyModule('v1', { annotations: { 'modfleet.io/policy': 'required' } });
    await module.waitForTarget('c1', 'Blocked/PolicyMissing');
    await advanceClock(5000);
    expect((await environment.api.list(WORKS, {})).items).toEqual([]);
  });

  test('halts if an added cluster fails, and keeps the stable revision on the others', async () => {
    await module.applyPolicy({ rollout: AUTOMATIC_ROLLOUT });
    await module.applyModule('v0', { selector: { ring: 'canary' } });
    await module.waitForRollout({ phase: 'Complete' });
    await module.applyModule('v1', { selector: { ring: 'canary' } });
    const { lastGood } = await module.waitForRollout({ phase: 'Complete', revisions: [{}, { outcome: 'Good' }] });
    environment.setSpokeBehavior('c2', { applyError: 'denied' });
    await module.applyModule('v1');
    await module.waitForRollout({ phase: 'Halted', lastGood });
    expect(await module.getTags(['c1'])).toBe('v1');
  });
});

describe('healthy clusters are not reloaded', () => {
  const LAST_WAVE = { name: 'last', approval: 'Manual' };
  const THREE_WAVE_ROLLOUT = { ...AUTOMATIC_ROLLOUT, waves: [CANARY_WAVE, { name: 'most', size: 2 }, LAST_WAVE] };

  async function advanceToLastWave() {
    await module.installStableRevision({ rollout: THREE_WAVE_ROLLOUT });
    await module.applyModule('v2');
    return module.waitForRollout({ phase: 'AwaitingApproval' });
  }

  test('by the rollback of a revision that did not reach them', async () => {
    const { revision: v2Revision } = await advanceToLastWave();
    await module.applyModule('unloadable');
    await module.waitForTags('unloadable v2 v2 v1');
    await environment.restartController();
    await module.waitForRollout({ phase: 'RolledBack', rollbackRevision: v2Revision });
    expect(await module.getTags()).toBe('v2 v2 v2 v1');
    expect(await module.getWorkGenerations()).toEqual([4, 2, 2, 1]);
  });

  test('and a rollback skips a revision that was superseded while it was failing', async () => {
    await module.installStableRevision({ rollout: AUTOMATIC_ROLLOUT });
    await module.applyModule('unloadable');
    await module.waitForTarget('c1', 'Degraded/NodesUnavailable');
    await module.applyModule('v3');
    await module.waitForTags('v3 v1 v1 v1');
    await module.submitAction('undo');
    await module.waitForTags('v1 v1 v1 v1');
  });

  test.each([false, true])(
    'by a node that joins a passed cluster, which holds later waves (restart: %s)',
    async (shouldRestart) => {
      await advanceToLastWave();
      await advanceClock(2 * DEADLINE_MS);
      if (shouldRestart) await environment.restartController();
      environment.setSpokeBehavior('c1', JOINING_NODE_BEHAVIOR);
      await advanceClock(1000);
      await module.submitAction('approve', { wave: 'last' });
      await advanceClock(DEADLINE_MS - 3000);
      expect([await getPhase(), await module.getTags()]).toEqual(['Progressing', 'v2 v2 v2 v1']);
      environment.setSpokeBehavior('c1', undefined);
      await module.waitForRollout({ phase: 'Complete', failures: [] });
    },
  );

  test.each([
    ['a forward clock step', () => environment.clock.stepWallClock(1_200_000)],
    ['a restart', () => environment.restartController()],
    ['a backward clock step', () => environment.clock.stepWallClock(-1_200_000)],
    [
      'a kernel mapping update',
      () => setClusterStatus(environment.api, buildCluster('c1', { kernels: [KERNEL, EL9_NEXT] })),
    ],
  ])('and the deadline is not changed by %s', async (_name, triggerEvent) => {
    await module.installStableRevision({ rollout: { ...AUTOMATIC_ROLLOUT, onFailure: 'Halt' } });
    await module.applyModule('unloadable');
    await module.waitForTags('unloadable v1 v1 v1');
    await advanceClock(DEADLINE_MS / 2);
    await triggerEvent();
    await environment.labelCluster('c2', { zone: 'east' });
    await advanceClock(DEADLINE_MS / 2 - 2000);
    expect(await getPhase()).toBe('Progressing');
    await advanceClock(4000);
    expect(await getPhase()).toBe('Halted');
  });

  test.each([false, true])(
    'by a kernel mapping update that is not applied yet, during a halt (restart: %s)',
    async (shouldRestart) => {
      await advanceToLastWave();
      await module.deletePolicy();
      await module.waitForRollout({ phase: 'Halted' });
      environment.setAgentOffline('c2', true);
      await setClusterStatus(environment.api, buildCluster('c2', { kernels: [KERNEL, EL9_NEXT] }));
      await advanceClock(2000);
      if (shouldRestart) await environment.restartController();
      await advanceClock(5000);
      expect(await module.getImages('c2')).toEqual({ [KERNEL]: 'acme:v2', [EL9_NEXT]: 'acme:v2' });
    },
  );

  test.each([
    ['before', 0],
    ['after', 2000],
  ])(
    'by a node that joins a passed cluster %s a restart, shortly before its first deadline',
    async (_name, joinDelayMs) => {
      await module.installStableRevision({ rollout: MANUAL_ROLLOUT });
      await module.applyModule('v2');
      await module.waitForTags('v2 v1 v1 v1');
      await advanceClock(DEADLINE_MS - 5000);
      expect(await getPhase()).toBe('AwaitingApproval');
      const joinNode = () => environment.setSpokeBehavior('c1', JOINING_NODE_BEHAVIOR);
      if (joinDelayMs === 0) joinNode();
      await advanceClock(1000);
      await environment.restartController();
      await advanceClock(joinDelayMs);
      joinNode();
      await advanceClock(DEADLINE_MS / 2);
      expect([await getPhase(), await module.getTags()]).toEqual(['AwaitingApproval', 'v2 v1 v1 v1']);
      await module.waitForRollout({ phase: 'RolledBack' });
    },
  );

  test('by a restart that follows a long pause, which shortens no deadline', async () => {
    await module.installStableRevision({ rollout: AUTOMATIC_ROLLOUT });
    await module.applyModule('unloadable');
    await module.waitForTarget('c1', 'Degraded/NodesUnavailable');
    await module.submitAction('pause');
    await advanceClock(2 * DEADLINE_MS);
    await environment.restartController();
    await module.waitForRollout({ phase: 'Paused' });
    await module.submitAction('resume');
    await advanceClock(DEADLINE_MS - 3000);
    expect([await getPhase(), await module.getTags()]).toEqual(['Progressing', 'unloadable v1 v1 v1']);
    await advanceClock(6000);
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
  });

  test('and the deadline stops during a pause', async () => {
    await module.installStableRevision({ rollout: AUTOMATIC_ROLLOUT });
    await module.applyModule('unloadable');
    await module.waitForTags('unloadable v1 v1 v1');
    await advanceClock(DEADLINE_MS / 2);
    await module.submitAction('pause');
    await advanceClock(DEADLINE_MS);
    expect([await getPhase(), await module.getTags()]).toEqual(['Paused', 'unloadable v1 v1 v1']);
    await module.submitAction('resume');
    await advanceClock(DEADLINE_MS / 2 - 3000);
    expect(await getPhase()).toBe('Progressing');
    await advanceClock(6000);
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
  });

  test('by a kernel claim that omits a kernel for less than an hour, across a restart', async () => {
    const claimKernels = (...kernels: string[]) => setClusterStatus(environment.api, buildCluster('c1', { kernels }));
    await claimKernels(KERNEL, EL9_NEXT);
    await module.installStableRevision({});
    await claimKernels(KERNEL);
    await advanceClock(3000);
    await environment.restartController();
    await advanceClock(3000);
    await claimKernels(KERNEL, EL9_NEXT);
    await advanceClock(3000);
    await claimKernels(KERNEL);
    await advanceClock(1000);
    expect(await module.getWorkGenerations()).toEqual([1, 1, 1, 1]);
    environment.clock.stepWallClock(3_600_000);
    await environment.labelCluster('c1', { zone: 'east' });
    await environment.waitUntil(async () => expect(await module.getImages('c1')).toEqual({ [KERNEL]: 'acme:v1' }));
  });
});

describe('the status', () => {
  test('reports a rollback as complete only when the reachable clusters have applied it, and names the others', async () => {
    await module.installStableRevision({ rollout: { soak: '0s' } });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'Complete', revisions: [{ clusters: 4 }, {}] });
    await advanceClock(1000);
    environment.setSpokeBehavior('c1', { applyError: 'admission webhook denied the request' });
    environment.setAgentOffline('c2', true);
    await setClusterStatus(environment.api, buildCluster('c2', { isAvailable: false }));
    await module.submitAction('undo');
    await advanceClock(5000);
    const unreachableCluster = { cluster: 'c2', message: expect.stringContaining('not reporting') };
    expect(await environment.getRollout('gpu')).toMatchObject({
      phase: 'RollingBack',
      message: expect.stringMatching(/^Rolling back.*Not restored on 2 clusters \(c1: .*denied/),
      pendingRollbacks: [{ cluster: 'c1' }, unreachableCluster],
    });
    environment.setSpokeBehavior('c1', undefined);
    await module.waitForRollout({ phase: 'RolledBack', pendingRollbacks: [unreachableCluster] });
  });

  test('names each revision with its version, in the message, the Events and a rejection', async () => {
    const { revision: v1Revision } = await module.installStableRevision({ rollout: { soak: '0s' } });
    await module.applyModule('v2');
    const { revision: v2Revision } = await module.waitForRollout({
      phase: 'Complete',
      revisions: [{ clusters: 4 }, {}],
    });
    await module.waitForPolicyStatus({ message: `Revision ${v2Revision} (v2) is rolled out` });
    await expect(module.submitAction('undo', { revision: v1Revision })).rejects.toThrow(
      `of revision ${v2Revision} (v2), not ${v1Revision} (v1):`,
    );
    await module.submitAction('undo');
    await module.waitForRollout({ message: `Rolled back to ${v1Revision} (v1): undone by operator` });
    const { items: events } = await environment.api.list(EVENTS, {});
    expect(events.map(({ message }) => message)).toContain(`Rolling out revision ${v2Revision} (v2)`);
  });

  test('has a Healthy condition that follows the clusters after the rollout completes', async () => {
    const waitForHealthyCondition = (status: string, reason: string) =>
      module.waitForPolicyStatus({ conditions: [{ status: 'True' }, {}, {}, { type: 'Healthy', status, reason }] });
    await module.installStableRevision({});
    await waitForHealthyCondition('True', 'Healthy');
    environment.setSpokeBehavior('c3', JOINING_NODE_BEHAVIOR);
    await waitForHealthyCondition('False', 'Degraded');
  });

  test('keeps an extraKernels mapping on an unavailable cluster, which may have booted that kernel', async () => {
    const applyTag = (tag: string) => module.applyModule(tag, { image: `acme:${tag}-\${KERNEL_FULL_VERSION}` });
    await applyTag('v1');
    await module.applyPolicy({ rollout: AUTOMATIC_ROLLOUT, extraKernels: [EL9_NEXT] });
    await module.waitForRollout({ phase: 'Complete' });
    const images = await module.getImages('c4');
    await setClusterStatus(environment.api, buildCluster('c4', { isAvailable: false }));
    environment.clock.stepWallClock(4_000_000);
    await module.applyPolicy({ rollout: AUTOMATIC_ROLLOUT });
    await environment.waitUntil(async () => expect(await module.getImages('c3')).not.toHaveProperty([EL9_NEXT]));
    expect(await module.getImages('c4')).toEqual(images);
    missingImages.add(`acme:v2-${EL9_NEXT}`);
    await applyTag('v2');
    await environment.waitUntil(async () =>
      expect(await module.getImages('c3')).toEqual({ [KERNEL]: `acme:v2-${KERNEL}` }),
    );
    await environment.clock.advance(5000);
    expect(await module.getImages('c4')).toEqual(images);
  });

  test('reverts a revision that an unavailable cluster has not applied, although only it has an extraKernels image', async () => {
    const applyTag = (tag: string) => module.applyModule(tag, { image: `acme:${tag}-\${KERNEL_FULL_VERSION}` });
    missingImages.add(`acme:v1-${EL9_NEXT}`);
    await applyTag('v1');
    await module.applyPolicy({ rollout: AUTOMATIC_ROLLOUT, extraKernels: [EL9_NEXT] });
    await module.waitForRollout({ phase: 'Complete' });
    environment.setAgentOffline('c4', true);
    await setClusterStatus(environment.api, buildCluster('c4', { isAvailable: false }));
    await applyTag('v2');
    await environment.waitUntil(async () => expect(await module.getImages('c4')).toHaveProperty([EL9_NEXT]));
    await applyTag('v1');
    await environment.waitUntil(async () =>
      expect(await module.getImages('c4')).toEqual({ [KERNEL]: `acme:v1-${KERNEL}` }),
    );
  });

  test('shows a missing extraKernels image, which stalls no cluster that does not run that kernel', async () => {
    const applyTag = (tag: string) => module.applyModule(tag, { image: `acme:${tag}-\${KERNEL_FULL_VERSION}` });
    await applyTag('v1');
    await module.applyPolicy({ rollout: AUTOMATIC_ROLLOUT, extraKernels: [EL9_NEXT] });
    await module.waitForRollout({ phase: 'Complete', warnings: [] });
    expect(await module.getImages('c4')).toHaveProperty([EL9_NEXT]);
    missingImages.add(`acme:v2-${EL9_NEXT}`);
    await applyTag('v2');
    const warning = expect.stringMatching(/extraKernels entry .* is not mapped: acme:v2/);
    await module.waitForRollout({ phase: 'Complete', warnings: [warning] });
    await module.waitForPolicyStatus({ message: warning });
    expect(await module.getImages('c4')).toEqual({ [KERNEL]: `acme:v2-${KERNEL}` });
  });
});
