import { Previewer } from '#controller/preview/previewer.js';
import { RolloutStateStore } from '#controller/rollout/rollout-state-store.js';
import { WORKS } from '#fleet/model/names.js';
import { CONTROLLER_REVISIONS } from '#kube/client/resources.js';
import { addCluster, buildCluster, buildModule, KERNEL, setClusterStatus } from '#simulator/objects.js';
import { deleteObject } from '#test/delete-object.js';
import { EL9_NEXT } from '#test/fleet.js';
import {
  applyPlacementDecision,
  buildFleetLabels,
  CANARY_WAVE,
  FLEET_LABELS,
  NODE_LABELS,
} from '#test/rollout/spokes.js';
import { advanceClock, environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';

const ROLLOUT = { waves: [CANARY_WAVE], soak: '0s', progressDeadline: '5s' };
const buildPins = (...names: string[]) =>
  names.map((name) => ({ selector: { matchLabels: { name } }, reason: 'certified' }));
const LOAD_FAILURE_BEHAVIOR = { getNodeOutcome: () => 'unloaded' as const };

beforeEach(() => startEnvironment());
afterEach(stopEnvironment);

describe('a pinned cluster', () => {
  test('keeps its revision and health beyond the history limit, maps new kernels on it, and is updated once unpinned', async () => {
    const { lastGood } = await module.installStableRevision({ rollout: ROLLOUT, pins: buildPins('c3') });
    expect(await environment.getTarget('gpu', 'c3')).toMatchObject({ waitingFor: undefined });
    for (let version = 2; version <= 13; version++) {
      await module.applyModule(`v${version}`);
      await module.waitForTags(`v${version} v${version} v1 v${version}`);
    }
    await module.waitForRollout({
      phase: 'Complete',
      pinnedClusters: 1,
      message: expect.stringMatching(/rolled out. Change control holds 1 cluster$/),
    });
    expect((await environment.api.list(CONTROLLER_REVISIONS, {})).items).toHaveLength(11);
    await environment.restartController();
    expect(await module.waitForTarget('c3', 'Healthy/Available')).toMatchObject({
      revision: lastGood,
      upToDate: false,
      waitingFor: { reason: 'Pin', message: 'Pinned by the policy: certified', until: null },
    });

    await setClusterStatus(environment.api, buildCluster('c3', { kernels: [KERNEL, EL9_NEXT] }));
    await environment.waitUntil(async () =>
      expect(await module.getImages('c3')).toEqual({ [KERNEL]: 'acme:v1', [EL9_NEXT]: 'acme:v1' }),
    );
    await module.applyPolicy({ rollout: ROLLOUT });
    await module.waitForTags('v13 v13 v13 v13');
  });

  test('keeps its revision when the policy is deleted after the rollout, until a retry', async () => {
    await module.installStableRevision({ rollout: ROLLOUT, pins: buildPins('c3') });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'Complete', revisions: [{ clusters: 3 }, {}] });
    await module.deletePolicy();
    await module.waitForRollout({ phase: 'Halted', message: expect.stringContaining('while it pinned clusters') });
    await environment.restartController();
    await advanceClock(2000);
    expect(await module.getTags()).toBe('v2 v2 v1 v2');
    await module.submitAction('retry');
    await module.waitForTags('v2 v2 v2 v2');
  });

  test('keeps its revision when a policy with a Placement is deleted, which adds no cluster either', async () => {
    await applyPlacementDecision(environment.api, 'sites', 1, ['c1', 'c2', 'c3']);
    const placementRef = { namespace: 'default', name: 'sites' };
    await module.applyPolicy({ rollout: ROLLOUT, placementRef, pins: buildPins('c3') });
    await module.applyModule('v1');
    await module.waitForRollout({ phase: 'Complete' });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'Complete', revisions: [{ clusters: 2 }, {}] });
    await module.deletePolicy();
    await advanceClock(5000);
    expect(await module.getTags()).toBe('v2 v2 v1 -');
  });

  test('does not get its work again if it is pinned while that is being removed', async () => {
    await module.installStableRevision({});
    const setFinalizers = (finalizers) =>
      environment.api.patch(WORKS, { name: 'gpu', namespace: 'c3' }, { metadata: { finalizers } });
    await setFinalizers(['example.com/cleanup']);
    await environment.labelCluster('c3', { fleet: null });
    await advanceClock(10_000);
    await module.applyPolicy({ pins: buildPins('c3') });
    await setFinalizers([]);
    await advanceClock(10_000);
    expect(await module.getTags()).toBe('v1 v1 - v1');
  });

  test('does not count toward the size of a wave, and needs no approval', async () => {
    const certifiedWave = { name: 'certified', selector: buildPins('c1')[0].selector, approval: 'Manual' as const };
    const rollout = { ...ROLLOUT, waves: [{ name: 'canary', size: 1 }, certifiedWave] };
    await module.installStableRevision({ rollout, pins: buildPins('c1') });
    await module.applyModule('v2');
    await module.waitForTags('v1 v2 v1 v1');
    await module.waitForTags('v1 v2 v2 v2');
  });

  test('does not open the next wave, even as the only canary', async () => {
    await module.installStableRevision({ rollout: ROLLOUT, pins: buildPins('c1') });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'AwaitingApproval', message: expect.stringContaining('pinned or skipped') });
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
  });

  test('is not rolled back, and does not prevent the rollback from completing', async () => {
    await module.installStableRevision({ rollout: ROLLOUT });
    await module.applyModule('v2');
    await module.waitForTags('v2 v2 v2 v2');
    await module.applyPolicy({ rollout: ROLLOUT, pins: buildPins('c3') });
    await module.submitAction('undo');
    await module.waitForRollout({
      phase: 'RolledBack',
      pendingRollbacks: [{ cluster: 'c3', message: 'Pinned by the policy: certified' }],
    });
    expect(await module.getTags()).toBe('v1 v1 v2 v1');
  });

  test('keeps its driver when it is deselected, until it is unpinned', async () => {
    await module.installStableRevision({ pins: buildPins('c3') });
    await environment.labelCluster('c3', { fleet: null });
    await advanceClock(10_000);
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
    expect(await environment.getTarget('gpu', 'c3')).toMatchObject({ state: 'Healthy', waitingFor: { reason: 'Pin' } });
    await module.applyPolicy({});
    await module.waitForTags('v1 v1 - v1');
  });

  test('gets its own revision again if its work is deleted', async () => {
    await module.installStableRevision({ rollout: ROLLOUT, pins: buildPins('c3') });
    await module.applyModule('v2');
    await module.waitForTags('v2 v2 v1 v2');
    await module.waitForRollout({ phase: 'Complete' });
    const { metadata } = await module.getWork('c3');
    await environment.api.delete(WORKS, metadata, { uid: metadata.uid });
    await advanceClock(10_000);
    expect((await module.getWork('c3')).metadata.uid).not.toBe(metadata.uid);
    expect(await module.getTags()).toBe('v2 v2 v1 v2');
  });

  test('gets its work again after a slow deletion, although its image has left the registry', async () => {
    await stopEnvironment();
    let result = { status: 'exists' };
    await startEnvironment({
      images: { mode: 'registry', registry: { mirrors: {} }, probe: { checkImage: async () => result } },
    });
    await module.installStableRevision({ rollout: ROLLOUT, pins: buildPins('c3') });
    await module.applyModule('v2');
    await module.waitForTags('v2 v2 v1 v2');
    result = { status: 'missing', message: 'acme:v1 is not in the registry' };
    const workRef = { name: 'gpu', namespace: 'c3' };
    await environment.api.patch(WORKS, workRef, { metadata: { finalizers: ['example.com/cleanup'] } });
    await deleteObject(environment.api, WORKS, workRef);
    await advanceClock(25_000);
    await environment.api.patch(WORKS, workRef, { metadata: { finalizers: [] } });
    await advanceClock(3000);
    expect(await module.getTags()).toBe('v2 v2 v1 v2');
  });

  test('gets the stable revision if it joins an open wave', async () => {
    await module.installStableRevision({ rollout: { ...ROLLOUT, soak: '1h' }, pins: buildPins('c5') });
    await module.applyModule('v2');
    await module.waitForTags('v2 v1 v1 v1');
    await addCluster(environment.api, buildCluster('c5', { labels: { ...buildFleetLabels('c5'), ring: 'canary' } }));
    await module.waitForTarget('c5', 'Healthy/Available');
    expect(await module.getTags(['c5'])).toBe('v1');
  });

  test('has a manual edit of its work reverted to its own revision', async () => {
    await module.installStableRevision({ rollout: ROLLOUT, pins: buildPins('c3') });
    await module.applyModule('v2');
    await module.waitForTags('v2 v2 v1 v2');
    const editedWork = JSON.parse(JSON.stringify(await module.getWork('c3')).replaceAll('acme:v1', 'acme:manual'));
    await environment.api.replace(WORKS, editedWork);
    await module.waitForTags('v2 v2 v1 v2');
  });

  test('is excluded from the reloads of a plan, which reports the pin', async () => {
    await module.installStableRevision({ rollout: ROLLOUT, pins: buildPins('c3') });
    const proposal = buildModule('gpu', {
      image: 'acme:v2',
      selector: FLEET_LABELS,
      moduleSpec: { selector: NODE_LABELS },
    });
    let preview;
    void environment.controller
      .get(Previewer)
      .previewModule(proposal)
      .then((result) => (preview = result));
    await environment.waitUntil(() => expect(preview).toBeDefined());
    expect(preview).toMatchObject({
      reloading: { count: 3 },
      waiting: [{ count: 1, message: 'Pinned by the policy: certified' }],
    });
  });
});

describe('rollout skip', () => {
  test('continues a rollout that the cluster halted', async () => {
    await module.installStableRevision({ rollout: { ...ROLLOUT, soak: '3s', maxConcurrency: 1 } });
    await module.applyModule('v2');
    await module.waitForTags('v2 v2 v1 v1');
    environment.setSpokeBehavior('c2', LOAD_FAILURE_BEHAVIOR);
    await module.waitForRollout({ phase: 'Halted', failures: [{ cluster: 'c2' }] });
    await module.submitAction('skip', { cluster: 'c2' });
    const { revision, lastGood } = await module.waitForRollout({
      phase: 'Complete',
      failures: [],
      skippedClusters: ['c2'],
      actions: [{ action: 'skip', cluster: 'c2', by: 'operator' }],
    });
    expect([await module.getTags(), lastGood]).toEqual(['v2 v2 v2 v2', revision]);
    await module.waitForTarget('c2', 'Degraded/NodesUnavailable');
  });

  test('halts again while the other failures exceed maxFailures, and delivers nothing meanwhile', async () => {
    await module.installStableRevision({ rollout: { ...ROLLOUT, soak: '3s', waves: [{ name: 'canary', size: 2 }] } });
    await module.applyModule('unloadable');
    await module.waitForRollout({ phase: 'Halted', failures: [{}, {}] });
    // Any other stored phase, even a transient one, would allow the agents to upgrade more nodes.
    const storedPhases = new Set();
    const stateStore = environment.controller.get(RolloutStateStore);
    stateStore.on('changed', () =>
      storedPhases.add(stateStore.get({ name: 'gpu' }).rollout.result?.phase ?? 'Progressing'),
    );
    await module.submitAction('skip', { cluster: 'c1' });
    await module.waitForRollout({ phase: 'Halted', failures: [{ cluster: 'c2' }] });
    expect([...storedPhases]).toEqual(['Halted']);
    await module.submitAction('skip', { cluster: 'c2' });
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    expect(await module.getTags()).toBe('unloadable unloadable v1 v1');
    await module.submitAction('undo');
    await module.waitForTags('v1 v1 v1 v1');
  });

  test('withholds one revision from a waiting cluster, across a restart', async () => {
    await module.installStableRevision({ rollout: { ...ROLLOUT, soak: '5s' } });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'Progressing' });
    await module.submitAction('skip', { cluster: 'c3' });
    await module.waitForRollout({ phase: 'Complete' });
    await environment.restartController();
    await advanceClock(10_000);
    expect(await module.getTags()).toBe('v2 v2 v1 v2');
    expect(await environment.getTarget('gpu', 'c3')).toMatchObject({
      state: 'Healthy',
      waitingFor: { reason: 'Skip' },
    });
    await module.applyModule('v3');
    await module.waitForTags('v3 v3 v3 v3');
  });

  test('delivers the earlier revision to a cluster that loses its work after the rollout', async () => {
    await module.installStableRevision({ rollout: { ...ROLLOUT, soak: '5s' } });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'Progressing' });
    await module.submitAction('skip', { cluster: 'c3' });
    await module.waitForRollout({ phase: 'Complete' });
    await environment.controller.stop();
    await deleteObject(environment.api, WORKS, { name: 'gpu', namespace: 'c3' });
    await environment.restartController();
    await advanceClock(10_000);
    expect(await module.getTags()).toBe('v2 v2 v1 v2');
  });

  test('does not create the work of a deselected cluster again', async () => {
    await module.installStableRevision({ rollout: ROLLOUT });
    await module.submitAction('skip', { cluster: 'c3' });
    environment.setAgentOffline('c3', true);
    await environment.api.patch(WORKS, { name: 'gpu', namespace: 'c3' }, { metadata: { finalizers: [] } });
    await environment.labelCluster('c3', { fleet: null });
    await advanceClock(10_000);
    expect(await module.getTags()).toBe('v1 v1 - v1');
  });

  test('rejects a missing, unknown or repeated cluster, and a cluster for another action', async () => {
    await module.installStableRevision({ rollout: ROLLOUT });
    await expect(module.submitAction('skip')).rejects.toThrow('The action skip requires a cluster');
    await expect(module.submitAction('skip', { cluster: 'c9' })).rejects.toThrow('no target on cluster c9');
    await expect(module.submitAction('undo', { cluster: 'c1' })).rejects.toThrow('The action undo takes no cluster');
    await module.submitAction('skip', { cluster: 'c1' });
    await advanceClock(1000);
    await expect(module.submitAction('skip', { cluster: 'c1' })).rejects.toThrow('already skipped');
  });
});
