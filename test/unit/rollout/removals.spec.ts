import { Previewer } from '#controller/preview/previewer.js';
import { MODULES, PLACEMENT_DECISIONS, POLICIES } from '#fleet/model/names.js';
import { CONFIG_MAPS } from '#kube/client/resources.js';
import { buildCluster, KERNEL, setClusterStatus } from '#simulator/objects.js';
import { deleteObject } from '#test/delete-object.js';
import { EL9_NEXT, UBUNTU } from '#test/fleet.js';
import {
  applyPlacementDecision,
  AVAILABLE_SINCE,
  CANARY_WAVE,
  CLUSTER_NAMES,
  MANUAL_WAVE,
  NODE_LABELS,
} from '#test/rollout/spokes.js';
import { advanceClock, environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';

const REMOVAL_DELAY_MS = 5000;
const ZERO_SOAK_ROLLOUT = { soak: '0s' };

beforeEach(() => startEnvironment({ removalDelayMs: REMOVAL_DELAY_MS }));
afterEach(stopEnvironment);

const getWorkUids = () =>
  Promise.all(CLUSTER_NAMES.map(async (cluster) => (await module.getWork(cluster))?.metadata.uid));

async function installModuleWithoutPolicy() {
  await module.applyModule('v1');
  await module.waitForTags('v1 v1 v1 v1');
}

test.each([
  [['c1'], undefined],
  [CLUSTER_NAMES, undefined],
  [CLUSTER_NAMES, { maxRemovals: '100%' }],
])('a label that is briefly removed from %j deletes nothing, with the policy %j', async (clusters, policy) => {
  await (policy ? module.installStableRevision(policy) : installModuleWithoutPolicy());
  const uids = await getWorkUids();
  for (const labelValue of [null, 'yes', null, 'yes']) {
    for (const cluster of clusters) await environment.labelCluster(cluster, { fleet: labelValue });
    await advanceClock(REMOVAL_DELAY_MS - 1000);
  }
  expect(await getWorkUids()).toEqual(uids);
  await module.waitForRollout({ heldRemovals: 0 });
  await module.waitForTarget('c1', 'Healthy/Available');
});

describe('a cluster whose removal is held', () => {
  beforeEach(async () => {
    await module.installStableRevision({ rollout: ZERO_SOAK_ROLLOUT, maxRemovals: 0 });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'Complete', revisions: [{ clusters: 4 }, {}] });
    await environment.labelCluster('c2', { fleet: null });
    await module.waitForTarget('c2', 'Blocked/ChangeHeld');
  });

  test('is rolled back, and its removal stays held until it is approved', async () => {
    await module.submitAction('undo');
    await module.waitForTags('v1 v1 v1 v1');
    await advanceClock(2 * REMOVAL_DELAY_MS);
    const { removalsId } = await module.waitForRollout({ heldRemovals: 1 });
    await module.submitAction('approve', { removals: removalsId! });
    await module.waitForTags('v1 - v1 v1');
  });

  test('keeps the rollback in progress, and is listed in pendingRollbacks, until it has applied the rollback', async () => {
    environment.setSpokeBehavior('c2', { applyError: 'admission webhook denied the request' });
    await module.submitAction('undo');
    await advanceClock(5000);
    expect(await environment.getRollout('gpu')).toMatchObject({
      phase: 'RollingBack',
      pendingRollbacks: [{ cluster: 'c2', message: expect.stringContaining('denied') }],
      rollback: { returned: 3, pending: 1 },
    });
    environment.setSpokeBehavior('c2', undefined);
    await module.waitForRollout({ phase: 'RolledBack', pendingRollbacks: [], rollback: { returned: 4, pending: 0 } });
  });

  test('gets a mapping for a new kernel, and no new revision', async () => {
    await module.applyModule('v3');
    await module.waitForTags('v3 v2 v3 v3');
    await setClusterStatus(environment.api, buildCluster('c2', { kernels: [KERNEL, EL9_NEXT] }));
    await advanceClock(1000);
    expect(await module.getImages('c2')).toEqual({ [KERNEL]: 'acme:v2', [EL9_NEXT]: 'acme:v2' });
  });
});

describe('maxRemovals', () => {
  test('by default holds every removal of a mistyped selector until it is approved, across a restart', async () => {
    await installModuleWithoutPolicy();
    await module.applyModule('v1', { selector: { fleet: 'typo' } });
    const { removalsId: outdatedId } = await module.waitForRollout({ heldRemovals: 4 });
    await environment.restartController();
    await module.waitForTarget('c2', 'Blocked/ChangeHeld');
    await module.applyModule('v1', { selector: { name: 'c4' } });
    const { removalsId } = await module.waitForRollout({ heldRemovals: 3, availableActions: ['approve'] });
    await environment.waitUntil(async () =>
      expect((await environment.api.get(MODULES, module)).status).toMatchObject({ heldRemovals: 3 }),
    );
    await expect(module.submitAction('approve', { removals: outdatedId! })).rejects.toThrow(
      `no longer have removalsId ${outdatedId}`,
    );
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
    await module.submitAction('approve', { removals: removalsId! });
    await module.waitForTags('- - - v1');
  });

  test('stalls a policy that does not set it, and 100% releases the hold', async () => {
    await module.installStableRevision({});
    await module.applyModule('v1', { selector: { fleet: 'typo' } });
    const stalledCondition = { type: 'Stalled', status: 'True', reason: 'RemovalsHeld' };
    const { conditions } = await module.waitForPolicyStatus({ heldRemovals: 4 });
    expect(conditions).toContainEqual(expect.objectContaining(stalledCondition));
    await module.applyPolicy({ maxRemovals: '100%' });
    await module.waitForTags('- - - -');
  });

  test('does not apply an approval to the works that were created after it', async () => {
    await installModuleWithoutPolicy();
    await module.applyModule('v1', { selector: { fleet: 'typo' } });
    await module.submitAction('approve', { removals: (await module.waitForRollout({ heldRemovals: 4 })).removalsId });
    await module.waitForTags('- - - -');
    await advanceClock(1000);
    await installModuleWithoutPolicy();
    await module.applyModule('v1', { selector: { fleet: 'typo' } });
    await module.waitForRollout({ heldRemovals: 4 });
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
  });

  test.each([
    ['another revision', { spokeNamespace: 'typo', driverName: 'typo' }],
    ['a deselection', { spokeNamespace: 'other', driverName: 'other', selector: { fleet: 'typo' } }],
  ])("does not apply the approval of a revision's removals to %s", async (_name, options) => {
    await installModuleWithoutPolicy();
    await module.applyModule('v2', { spokeNamespace: 'other', driverName: 'other' });
    await module.submitAction('approve', { removals: (await module.waitForRollout({ heldRemovals: 4 })).removalsId });
    await module.waitForTags('v2 v2 v2 v2');
    await module.applyModule('v3', options);
    await advanceClock(2 * REMOVAL_DELAY_MS);
    await module.waitForRollout({ heldRemovals: 4 });
    expect(await module.getTags()).toBe('v2 v2 v2 v2');
  });

  test("does not apply the approval of a revision's removals to those of its rollback", async () => {
    await module.installStableRevision({ rollout: ZERO_SOAK_ROLLOUT });
    await module.applyModule('v2', { spokeNamespace: 'other', driverName: 'other' });
    await module.submitAction('approve', { removals: (await module.waitForRollout({ heldRemovals: 4 })).removalsId });
    await module.waitForTags('v2 v2 v2 v2');
    await module.submitAction('undo');
    await advanceClock(5000);
    expect(await module.getTags()).toBe('v2 v2 v2 v2');
    await module.submitAction('approve', { removals: (await module.waitForRollout({ heldRemovals: 4 })).removalsId });
    await module.waitForTags('v1 v1 v1 v1');
  });

  test("counts a revision's removals in all waves before the first", async () => {
    await module.installStableRevision({ rollout: { ...ZERO_SOAK_ROLLOUT, waves: [CANARY_WAVE] } });
    await module.applyModule('v2', { spokeNamespace: 'other', driverName: 'other' });
    await module.waitForTarget('c1', 'Blocked/ChangeHeld');
    const { removalsId } = await module.waitForRollout({ heldRemovals: 4 });
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
    await module.submitAction('approve', { removals: removalsId });
    await module.waitForTags('v2 v2 v2 v2');
  });

  test('holds all clusters that are relabelled sequentially within the delay', async () => {
    await installModuleWithoutPolicy();
    for (const cluster of CLUSTER_NAMES) {
      await environment.labelCluster(cluster, { fleet: null });
      await advanceClock(2000);
    }
    await advanceClock(2 * REMOVAL_DELAY_MS);
    await module.waitForRollout({ heldRemovals: 4 });
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
  });

  test('counts relabelled clusters, and cancels a held removal when the label is restored', async () => {
    await module.installStableRevision({ maxRemovals: 1 });
    await environment.labelCluster('c1', { fleet: null });
    await module.waitForTags('- v1 v1 v1');
    await environment.labelCluster('c2', { fleet: null });
    await module.waitForRollout({ heldRemovals: 1 });
    await environment.labelCluster('c2', { fleet: 'yes' });
    await module.waitForRollout({ heldRemovals: 0 });
    expect(await module.waitForTarget('c2', 'Healthy/Available')).toMatchObject({ upToDate: true });
  });

  test('counts a cluster whose claimed kernel loses its mapping', async () => {
    await setClusterStatus(
      environment.api,
      buildCluster('c3', { kernels: [KERNEL, UBUNTU], transitionTime: AVAILABLE_SINCE }),
    );
    await module.installStableRevision({ maxRemovals: 0, rollout: ZERO_SOAK_ROLLOUT });
    await module.applyModule('v2', { regexp: '^5' });
    await module.waitForTags('v2 v2 v1 v2');
    await module.waitForTarget('c3', 'Blocked/ChangeHeld');
    await module.waitForRollout({ phase: 'Progressing', heldRemovals: 1 });
  });
});

describe('an edit of the node selection', () => {
  const MISTYPED_SELECTOR_SPEC = { selector: { driver: 'ture' } };
  const TOLERATION = { key: 'gpu', operator: 'Exists', effect: 'NoSchedule' };

  async function installModuleSpec(moduleSpec) {
    await module.applyModule('v1', { moduleSpec });
    await module.waitForTags('v1 v1 v1 v1');
    await advanceClock(2000);
  }

  test.each([
    ['a mistyped selector', MISTYPED_SELECTOR_SPEC],
    ['a narrower selector', { selector: { ...NODE_LABELS, zone: 'east' } }],
    ['a removed toleration', { tolerations: [] }],
  ])('with no policy holds %s on every cluster until it is approved, as plan predicts', async (_name, fields) => {
    await installModuleSpec({ tolerations: [TOLERATION] });
    const generations = await module.getWorkGenerations();
    const proposal = structuredClone(await environment.api.get(MODULES, module));
    Object.assign(proposal.spec.moduleSpec, fields);
    expect(await environment.controller.get(Previewer).previewModule(proposal)).toMatchObject({
      immediateWrites: [],
      heldRemovals: { count: 4 },
      lost: { count: 4 },
    });

    await environment.applyObject(proposal);
    await module.waitForTarget('c1', 'Blocked/ChangeHeld');
    await environment.restartController();
    await advanceClock(2 * REMOVAL_DELAY_MS);
    const { removalsId, revision } = await module.waitForRollout({ heldRemovals: 4 });
    expect(await module.getWorkGenerations()).toEqual(generations);
    await module.submitAction('approve', { removals: removalsId });
    await module.waitForRollout({ heldRemovals: 0, revisions: [{ revision, clusters: 4 }, {}] });
  });

  test('is released by a revert, which changes no work', async () => {
    await installModuleSpec({});
    const generations = await module.getWorkGenerations();
    await module.applyModule('v1', { moduleSpec: MISTYPED_SELECTOR_SPEC });
    await module.waitForRollout({ heldRemovals: 4 });
    await module.applyModule('v1');
    await module.waitForRollout({ heldRemovals: 0 });
    await module.waitForTarget('c1', 'Healthy/Available');
    expect(await module.getWorkGenerations()).toEqual(generations);
  });

  test.each([
    ['widens the selector', {}, { selector: {} }],
    ['adds a toleration', {}, { tolerations: [TOLERATION] }],
    ['corrects a selector that matches no node', MISTYPED_SELECTOR_SPEC, {}],
  ])('reaches every cluster at once if it %s', async (_name, previousSpec, moduleSpec) => {
    await installModuleSpec(previousSpec);
    await module.applyModule('v2', { moduleSpec });
    await module.waitForTags('v2 v2 v2 v2');
  });

  test('is not held if its rollout was in progress at the upgrade from 0.1.0, unlike the next edit', async () => {
    const rollout = { ...ZERO_SOAK_ROLLOUT, waves: [CANARY_WAVE, { name: 'rest', approval: 'Manual' }] };
    await module.installStableRevision({ rollout: ZERO_SOAK_ROLLOUT }, { moduleSpec: { selector: {} } });
    await module.applyPolicy({ rollout, maxRemovals: '100%' });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'AwaitingApproval' });

    // Release 0.1.0 has no limit by default, and writes no formatVersion.
    const { api } = environment;
    await environment.controller.stop();
    await api.patch(POLICIES, module, { spec: { maxRemovals: null } });
    const ref = { name: 'modfleet-rollout-gpu', namespace: 'default' };
    const storedState = JSON.parse((await api.get(CONFIG_MAPS, ref)).data.ledger);
    const stateJson = JSON.stringify({
      ...storedState,
      formatVersion: undefined,
      removals: { admitted: [], held: [] },
    });
    await api.patch(CONFIG_MAPS, ref, { data: { ledger: stateJson } });
    await environment.restartController();
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await module.submitAction('approve', { wave: 'rest' });
    await module.waitForTags('v2 v2 v2 v2');

    await module.applyModule('v3', { moduleSpec: MISTYPED_SELECTOR_SPEC });
    await module.waitForRollout({ heldRemovals: 4 });
  });

  test('is rolled back without approval', async () => {
    await module.installStableRevision({ rollout: ZERO_SOAK_ROLLOUT });
    await module.applyModule('v2', { moduleSpec: { selector: {} } });
    await module.waitForRollout({ phase: 'Complete', revisions: [{ clusters: 4 }, {}] });
    await module.submitAction('undo');
    await module.waitForTags('v1 v1 v1 v1');
  });
});

test('clusters that were deselected while a rollout completed wait for their wave when that is reverted', async () => {
  await module.installStableRevision({ rollout: { waves: [CANARY_WAVE, MANUAL_WAVE], soak: '0s' } });
  await module.applyModule('v2', { selector: { name: 'c1' } });
  await module.waitForTags('v2 v1 v1 v1');
  await module.waitForRollout({ phase: 'Complete', heldRemovals: 3 });
  await environment.restartController();
  await module.applyModule('v2');
  await advanceClock(5000);
  expect(await module.getTags()).toBe('v2 v1 v1 v1');
  await module.waitForRollout({ phase: 'AwaitingApproval' });
  await module.submitAction('approve', { wave: 'others' });
  await module.waitForTags('v2 v2 v2 v2');
  await module.waitForRollout({ phase: 'Complete' });
});

describe('a Placement', () => {
  const applyDecision = (index: number, clusters: string[]) =>
    applyPlacementDecision(environment.api, 'sites', index, clusters);

  beforeEach(async () => {
    await module.applyPolicy({ rollout: ZERO_SOAK_ROLLOUT, placementRef: { namespace: 'default', name: 'sites' } });
    await module.applyModule('v1');
  });

  test('with no decisions neither adds nor removes a work', async () => {
    const { api, clock } = environment;
    await module.waitForPolicyStatus({ message: expect.stringContaining('Placement default/sites has no decisions') });
    expect(await module.getTags()).toBe('- - - -');
    await applyDecision(1, ['c1', 'c2']);
    await module.waitForTags('v1 v1 - -');
    await deleteObject(api, PLACEMENT_DECISIONS, { name: 'sites-decision-1', namespace: 'default' });
    await clock.advance(30_000);
    expect(await module.getTags()).toBe('v1 v1 - -');
  });

  test('keeps the work of a cluster that moves between decisions, and removes a deselected one after 15 s', async () => {
    const { clock } = environment;
    await applyDecision(1, ['c1']);
    await applyDecision(2, ['c2', 'c3']);
    await module.waitForTags('v1 v1 v1 -');
    const [c1Uid, c2Uid] = await getWorkUids();
    await applyDecision(1, ['c4']);
    await clock.advance(10_000);
    await applyDecision(2, ['c1', 'c2']);
    await clock.advance(14_000);
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
    await clock.advance(2000 + REMOVAL_DELAY_MS);
    expect(await getWorkUids()).toEqual([c1Uid, c2Uid, undefined, expect.any(String)]);
  });

  test('gives a cluster that it has just deselected no new revision, unless it selects the cluster again', async () => {
    await applyDecision(1, ['c1', 'c2', 'c3']);
    await module.waitForRollout({ phase: 'Complete' });
    await applyDecision(1, ['c1']);
    await module.applyModule('v2');
    await environment.clock.advance(10_000);
    expect(await module.getTags()).toBe('v2 v1 v1 -');
    await applyDecision(1, ['c1', 'c2']);
    await module.waitForTags('v2 v2 - -');
  });

  test('gives an unavailable cluster that it has deselected no new revision, and the rollout completes', async () => {
    await applyDecision(1, ['c1', 'c2']);
    await module.waitForRollout({ phase: 'Complete' });
    await setClusterStatus(
      environment.api,
      buildCluster('c2', { isAvailable: false, transitionTime: environment.clock.now() }),
    );
    await applyDecision(1, ['c1']);
    await module.applyModule('v2');
    await module.waitForTags('v2 v1 - -');
    await module.waitForRollout({ phase: 'Complete' });
    expect(await module.getTags()).toBe('v2 v1 - -');
  });

  test('replaces a revision that an unavailable, deselected cluster has not applied', async () => {
    await applyDecision(1, ['c1', 'c2']);
    await module.waitForRollout({ phase: 'Complete' });
    environment.setAgentOffline('c2', true);
    await module.applyModule('v2');
    await module.waitForTags('v2 v2 - -');
    await setClusterStatus(
      environment.api,
      buildCluster('c2', { isAvailable: false, transitionTime: environment.clock.now() }),
    );
    await applyDecision(1, ['c1']);
    await module.applyModule('v1');
    await module.waitForTags('v1 v1 - -');
  });

  test('keeps held removals while it has no decisions, and deletes their works at once on approval', async () => {
    await applyDecision(1, ['c1', 'c2', 'c3', 'c4']);
    await module.waitForRollout({ phase: 'Complete' });
    await applyDecision(1, ['c1']);
    await environment.clock.advance(16_000);
    await module.applyModule('v2');
    await module.waitForTags('v2 v1 v1 v1');
    const { removalsId } = await module.waitForRollout({ phase: 'Complete', heldRemovals: 3 });
    await deleteObject(environment.api, PLACEMENT_DECISIONS, { name: 'sites-decision-1', namespace: 'default' });
    await environment.clock.advance(3000);
    expect(await module.getTags()).toBe('v2 v1 v1 v1');
    await applyDecision(1, ['c1']);
    await module.submitAction('approve', { removals: removalsId });
    await environment.clock.advance(3000);
    expect(await module.getTags()).toBe('v2 - - -');
  });

  test('keeps the work of a deselected cluster while it is unavailable and for 5 minutes after, across a restart', async () => {
    const { api, clock } = environment;
    await applyDecision(1, ['c1', 'c2']);
    await module.waitForTags('v1 v1 - -');
    await setClusterStatus(api, buildCluster('c2', { isAvailable: false, transitionTime: clock.now() }));
    await module.waitForTarget('c2', 'Unreachable/ClusterUnavailable');
    await applyDecision(1, ['c1']);
    await clock.advance(30_000);
    await setClusterStatus(api, buildCluster('c2', { transitionTime: clock.now() }));
    const availableAt = clock.now();
    await environment.restartController();
    await clock.advance(availableAt + 295_000 - clock.now());
    expect(await module.getTags()).toBe('v1 v1 - -');
    await clock.advance(10_000 + REMOVAL_DELAY_MS);
    expect(await module.getTags()).toBe('v1 - - -');
  });
});
