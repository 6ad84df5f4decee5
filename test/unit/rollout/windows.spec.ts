import { Previewer } from '#controller/preview/previewer.js';
import { LivePlanner } from '#controller/target/live-planner.js';
import { WindowStore } from '#controller/windows/window-store.js';
import { CLUSTERS, TIME_ZONE_ANNOTATION, WINDOWS, WORKS } from '#fleet/model/names.js';
import { KubeError, TYPE_NOT_SERVED } from '#kube/client/api.js';
import { buildSchemalessCrd, CRDS } from '#kube/client/crd.js';
import { CONFIG_MAPS } from '#kube/client/resources.js';
import { buildCluster, buildModule, buildWindow, KERNEL, setClusterStatus } from '#simulator/objects.js';
import { deleteObject } from '#test/delete-object.js';
import { EL9_NEXT } from '#test/fleet.js';
import { ModuleClient } from '#test/rollout/module-client.js';
import {
  applyPlacementDecision,
  CANARY_WAVE,
  CLUSTER_NAMES,
  FLEET_LABELS,
  MANUAL_WAVE,
  NODE_LABELS,
} from '#test/rollout/spokes.js';
import { advanceClock, environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';

/** Fake time in which the controller completes its pending reconciles and writes. */
const RECONCILE_DELAY_MS = 3000;
const NIGHTLY_WINDOW = { type: 'Allow', schedule: '0 2 * * *', duration: '3h' };
const FREEZE_WINDOW = { type: 'Deny', from: '2027-03-01', until: '2027-04-01' };
const ROLLOUT = { waves: [CANARY_WAVE], soak: '1s', progressDeadline: '10s', onFailure: 'Rollback' };

const applyWindow = (name, spec) => environment.applyObject(buildWindow(name, spec));
const getHold = async (cluster) => (await environment.getTarget('gpu', cluster)).waitingFor;
const setTimeZone = (name, timeZone) =>
  environment.api.patch(CLUSTERS, { name }, { metadata: { annotations: { [TIME_ZONE_ANNOTATION]: timeZone } } });

function buildInTreeOptions(tag) {
  const kernelMappings = [{ regexp: '.*', containerImage: `acme:${tag}` }];
  const container = { modprobe: { moduleName: 'ice' }, inTreeModulesToRemove: ['ice'], kernelMappings };
  return { moduleSpec: { moduleLoader: { container } } };
}

/** Restarts the controller 5 s before `time`, so that a timer, and not the restart, triggers the reconcile at `time`. */
async function advanceToTime(time: string, checkBeforeTime?: () => Promise<void>) {
  environment.clock.stepWallClock(Date.parse(time) - 5000 - environment.clock.now());
  await environment.restartController();
  await advanceClock(4900);
  await checkBeforeTime?.();
  await advanceClock(RECONCILE_DELAY_MS);
}

beforeEach(() => startEnvironment({}, Date.parse('2027-03-27T12:00Z')));
afterEach(stopEnvironment);

test('delivers each cluster in its local nightly window across a DST change, as plan predicts', async () => {
  await module.installStableRevision({ rollout: { ...ROLLOUT, maxConcurrency: 1 } });
  const timeZones = { c1: 'Europe/Berlin', c2: 'Asia/Tokyo', c3: 'America/New_York', c4: 'Europe/Berlin' };
  for (const [name, timeZone] of Object.entries(timeZones)) await setTimeZone(name, timeZone);
  await applyWindow('nightly', NIGHTLY_WINDOW);
  await advanceClock(RECONCILE_DELAY_MS);

  const proposal = buildModule('gpu', {
    image: 'acme:v2',
    selector: FLEET_LABELS,
    moduleSpec: { selector: NODE_LABELS },
  });
  expect(await environment.controller.get(Previewer).previewModule(proposal)).toMatchObject({
    immediateWrites: [],
    reloading: { count: 4 },
    schedule: [
      { clusters: ['c1'], wave: 'canary', notBefore: '2027-03-28T01:00:00.000Z' },
      { clusters: ['c4'], wave: 'rest', notBefore: '2027-03-28T01:00:01.000Z' },
      { clusters: ['c3'], notBefore: '2027-03-28T06:00:00.000Z' },
      { clusters: ['c2'], notBefore: '2027-03-28T17:00:00.000Z' },
    ],
  });

  await module.applyModule('v2');
  await advanceClock(30_000);
  expect(await environment.getTarget('gpu', 'c1')).toMatchObject({
    state: 'Healthy',
    upToDate: false,
    waitingFor: { reason: 'Window', message: 'Window nightly is closed', until: Date.parse('2027-03-28T01:00Z') },
  });
  for (const [time, expectedTags] of [
    ['2027-03-28T01:00Z', 'v2 v1 v1 v2'],
    ['2027-03-28T06:00Z', 'v2 v1 v2 v2'],
    ['2027-03-28T17:00Z', 'v2 v2 v2 v2'],
  ]) {
    const previousTags = await module.getTags();
    await advanceToTime(time, async () => expect(await module.getTags()).toBe(previousTags));
    await module.waitForTags(expectedTags);
    await advanceClock(RECONCILE_DELAY_MS);
  }
  await module.waitForRollout({ phase: 'Complete', failures: [] });
  expect(await getHold('c2')).toBeUndefined();
});

test('a freeze holds an update, a removal, a revert and an in-tree replacement, but no other first delivery or new kernel', async () => {
  await module.installStableRevision({ maxRemovals: '100%' });
  await module.deletePolicy();
  await applyWindow('freeze', FREEZE_WINDOW);
  await advanceClock(RECONCILE_DELAY_MS);
  await module.applyModule('v2');
  await environment.labelCluster('c2', { fleet: null });
  await setClusterStatus(environment.api, buildCluster('c3', { kernels: [KERNEL, EL9_NEXT] }));
  const editedWork = JSON.parse(JSON.stringify(await module.getWork('c4')).replaceAll('acme:v1', 'acme:manual'));
  await environment.api.replace(WORKS, editedWork);
  const [nicModule, inTreeModule] = [new ModuleClient(environment, 'nic'), new ModuleClient(environment, 'ice')];
  await nicModule.applyModule('v1');
  await inTreeModule.applyModule('v1', buildInTreeOptions('v1'));
  await advanceClock(10_000);

  expect(await module.getTags()).toBe('v1 v1 v1 manual');
  expect(await module.getImages('c3')).toEqual({ [KERNEL]: 'acme:v1', [EL9_NEXT]: 'acme:v1' });
  expect([await nicModule.getTags(), await inTreeModule.getTags()]).toEqual(['v1 - v1 v1', '- - - -']);
  expect(await environment.getTarget('gpu', 'c2')).toMatchObject({
    state: 'Healthy',
    waitingFor: { reason: 'Freeze' },
  });
  await module.waitForRollout({ message: expect.stringContaining('Change control holds 3 clusters') });

  await advanceToTime('2027-04-01T00:00Z');
  await module.waitForTags('v2 - v2 v2');
  await inTreeModule.waitForTags('v1 - v1 v1');
});

test('a work that is deleted during a freeze is created again with the revision that it had', async () => {
  await module.installStableRevision({});
  await module.deletePolicy();
  await applyWindow('freeze', FREEZE_WINDOW);
  await module.applyModule('v2');
  await advanceClock(RECONCILE_DELAY_MS);
  await deleteObject(environment.api, WORKS, { name: 'gpu', namespace: 'c1' });
  await advanceClock(RECONCILE_DELAY_MS);
  expect([await module.getTags(), (await getHold('c1'))?.reason]).toEqual(['v1 v1 v1 v1', 'Freeze']);
});

test('a work of a failed revision that is deleted during a freeze is created again with the stable revision', async () => {
  await module.installStableRevision({ rollout: { ...ROLLOUT, onFailure: 'Halt' } }, buildInTreeOptions('v1'));
  await module.applyModule('unloadable', buildInTreeOptions('unloadable'));
  await module.waitForRollout({ phase: 'Halted' });
  await applyWindow('freeze', FREEZE_WINDOW);
  await advanceClock(RECONCILE_DELAY_MS);
  await deleteObject(environment.api, WORKS, { name: 'gpu', namespace: 'c1' });
  await advanceClock(RECONCILE_DELAY_MS);
  expect(await module.getTags()).toBe('v1 v1 v1 v1');
});

test('a work of a retried revision that is deleted during a freeze keeps that revision', async () => {
  await module.installStableRevision({ rollout: { ...ROLLOUT, waves: [CANARY_WAVE, MANUAL_WAVE] } });
  await module.applyModule('v2');
  for (const action of ['undo', 'retry']) {
    await module.waitForRollout({ availableActions: expect.arrayContaining([action]) });
    await module.submitAction(action);
  }
  await module.waitForRollout({ phase: 'AwaitingApproval' });
  await applyWindow('freeze', FREEZE_WINDOW);
  await advanceClock(RECONCILE_DELAY_MS);
  await deleteObject(environment.api, WORKS, { name: 'gpu', namespace: 'c1' });
  await advanceClock(RECONCILE_DELAY_MS);
  expect(await module.getTags()).toBe('v2 v1 v1 v1');
});

test('a work that is deleted during a freeze is created again without the in-tree replacement that was held', async () => {
  await module.installStableRevision({}, buildInTreeOptions('v1'));
  await applyWindow('freeze', FREEZE_WINDOW);
  await advanceClock(RECONCILE_DELAY_MS);
  await setClusterStatus(environment.api, buildCluster('c3', { kernels: [KERNEL, EL9_NEXT] }));
  await advanceClock(RECONCILE_DELAY_MS);
  await deleteObject(environment.api, WORKS, { name: 'gpu', namespace: 'c3' });
  await advanceClock(RECONCILE_DELAY_MS);
  expect([Object.keys(await module.getImages('c3')), (await getHold('c3'))?.reason]).toEqual([[KERNEL], 'Freeze']);
});

test('a freeze holds a mapping that replaces an in-tree driver on a kernel that the cluster runs, and no other', async () => {
  await module.installStableRevision({}, buildInTreeOptions('v1'));
  await applyWindow('freeze', FREEZE_WINDOW);
  await advanceClock(RECONCILE_DELAY_MS);
  await setClusterStatus(environment.api, buildCluster('c3', { kernels: [KERNEL, EL9_NEXT] }));
  await advanceClock(RECONCILE_DELAY_MS);
  expect([Object.keys(await module.getImages('c3')), (await getHold('c3'))?.reason]).toEqual([[KERNEL], 'Freeze']);
  const { plan } = environment.controller.get(LivePlanner).planTarget('gpu', 'c3', environment.clock.now()).decision;
  expect(plan.excludedKernels.get(EL9_NEXT).message).toMatch(/^Its mapping unloads an in-tree driver.*freeze/);
  await module.applyPolicy({ extraKernels: ['6.12.0'] });
  await advanceClock(RECONCILE_DELAY_MS);
  expect(Object.keys(await module.getImages('c3'))).toEqual([KERNEL, '6.12.0']);
  await advanceToTime('2027-04-01T00:00Z');
  expect(Object.keys(await module.getImages('c3'))).toEqual([KERNEL, EL9_NEXT, '6.12.0']);
});

test('an edit of the selector ends a promotion, so a freeze holds the removal', async () => {
  await module.installStableRevision({ rollout: ROLLOUT, maxRemovals: '100%' });
  await applyWindow('freeze', FREEZE_WINDOW);
  await module.applyModule('v2');
  await advanceClock(RECONCILE_DELAY_MS);
  await module.submitAction('promote', { cluster: 'c3' });
  await module.waitForTags('v1 v1 v2 v1');
  await module.applyModule('v2', { selector: { ring: 'canary' } });
  await advanceClock(10_000);
  expect(await module.getTags()).toBe('v1 v1 v2 v1');
});

test('a rollback is written after the window has closed', async () => {
  await module.installStableRevision({ rollout: ROLLOUT });
  await module.applyModule('unloadable');
  await module.waitForTags('unloadable v1 v1 v1');
  await applyWindow('freeze', FREEZE_WINDOW);
  await module.waitForRollout({ phase: 'RolledBack' });
  expect(await module.getTags()).toBe('v1 v1 v1 v1');
});

test('the progress deadline stops while the revert of a manual edit waits for a window', async () => {
  await module.installStableRevision({ rollout: { ...ROLLOUT, soak: '5s' } });
  await module.applyModule('v2');
  await module.waitForTags('v2 v1 v1 v1');
  await applyWindow('nightly', NIGHTLY_WINDOW);
  await advanceClock(1000);
  const editedWork = JSON.parse(JSON.stringify(await module.getWork('c1')).replaceAll('acme:v2', 'acme:unloadable'));
  await environment.api.replace(WORKS, editedWork);
  await advanceClock(30_000);
  expect(await environment.getRollout('gpu')).toMatchObject({ phase: 'Progressing', failures: [] });
  await advanceToTime('2027-03-28T02:00Z');
  await module.waitForTags('v2 v2 v2 v2');
});

test('an unreachable cluster gets no write in its window, holds no wave, and waits for a window after it reconnects', async () => {
  await module.installStableRevision({ rollout: ROLLOUT });
  await applyWindow('nightly', NIGHTLY_WINDOW);
  await setClusterStatus(environment.api, buildCluster('c2', { isAvailable: false }));
  await advanceToTime('2027-03-28T02:00Z');
  await module.applyModule('v2');
  await module.waitForTags('v2 v1 v2 v2');
  await module.waitForRollout({ phase: 'Complete' });
  expect(await getHold('c2')).toMatchObject({ reason: 'Unreachable', until: null });

  await advanceToTime('2027-03-28T05:00Z');
  await setClusterStatus(environment.api, buildCluster('c2'));
  await advanceClock(RECONCILE_DELAY_MS);
  expect([await module.getTags(['c2']), (await getHold('c2')).reason]).toEqual(['v1', 'Window']);
  await advanceToTime('2027-03-29T02:00Z');
  await module.waitForTags('v2 v2 v2 v2');
});

test('drops a write that is still queued when the window closes', async () => {
  await module.installStableRevision({});
  await module.deletePolicy();
  const endTime = new Date(environment.clock.now() + 5000).toISOString();
  await applyWindow('once', { type: 'Allow', from: '2027-03-01', until: endTime });
  const { api, clock } = environment;
  const replaceObject = api.replace.bind(api);
  let delayedCount = 0;
  api.replace = async (resource, ...args) => {
    if (resource === WORKS && ++delayedCount) await clock.sleepUntilAborted(6000, new AbortController().signal);
    return replaceObject(resource, ...args);
  };
  await module.applyModule('v2');
  await advanceClock(20_000);
  expect([delayedCount, await module.getTags()]).toEqual([4, 'v1 v1 v1 v1']);
  expect(await environment.getTarget('gpu', 'c1')).toMatchObject({ state: 'Healthy', waitingFor: { until: null } });
});

test('an approved removal needs no second approval when its window opens', async () => {
  await module.installStableRevision({});
  await applyWindow('nightly', NIGHTLY_WINDOW);
  await module.applyModule('v1', { selector: { ring: 'canary' } });
  const { removalsId } = await module.waitForRollout({ heldRemovals: 3 });
  await module.submitAction('approve', { removals: removalsId });
  await advanceClock(RECONCILE_DELAY_MS);
  expect(await module.getTags()).toBe('v1 v1 v1 v1');
  await advanceToTime('2027-03-28T02:00Z');
  await module.waitForTags('v1 - - -');
});

test('an approved removal whose freeze ends early does not admit the removal of a later work', async () => {
  await module.installStableRevision({});
  const { metadata } = await applyWindow('freeze', FREEZE_WINDOW);
  await module.applyModule('v1', { selector: { ring: 'canary' } });
  await module.submitAction('approve', { removals: (await module.waitForRollout({ heldRemovals: 3 })).removalsId });
  await advanceClock(RECONCILE_DELAY_MS);
  await deleteObject(environment.api, WINDOWS, metadata);
  await module.waitForTags('v1 - - -');
  await advanceClock(RECONCILE_DELAY_MS);
  await module.applyModule('v1');
  await module.waitForTags('v1 v1 v1 v1');
  await module.applyModule('v1', { selector: { ring: 'canary' } });
  await advanceClock(10_000);
  expect(await module.getTags()).toBe('v1 v1 v1 v1');
  await module.waitForRollout({ heldRemovals: 3 });
});

test("an approved removal needs no second approval after an outage of a Placement's cluster", async () => {
  await applyPlacementDecision(environment.api, 'sites', 1, CLUSTER_NAMES);
  await module.installStableRevision({ placementRef: { namespace: 'default', name: 'sites' } });
  await applyWindow('nightly', NIGHTLY_WINDOW);
  await applyPlacementDecision(environment.api, 'sites', 1, ['c1']);
  await advanceClock(320_000);
  await module.submitAction('approve', { removals: (await module.waitForRollout({ heldRemovals: 3 })).removalsId });
  await advanceClock(20_000);
  await setClusterStatus(environment.api, buildCluster('c2', { isAvailable: false }));
  await advanceClock(RECONCILE_DELAY_MS);
  environment.clock.stepWallClock(2 * 3_600_000);
  await setClusterStatus(environment.api, buildCluster('c2'));
  await advanceClock(320_000);
  expect((await environment.getRollout('gpu')).heldRemovals).toBe(0);
});

test('promote delivers one revision to one cluster through a freeze, is recorded, and expires', async () => {
  await module.installStableRevision({ rollout: ROLLOUT });
  await applyWindow('freeze', FREEZE_WINDOW);
  await module.applyModule('v2');
  await advanceClock(RECONCILE_DELAY_MS);
  await expect(module.submitAction('promote', { cluster: 'c9' })).rejects.toThrow('no target on cluster c9');
  await module.submitAction('promote', { cluster: 'c3' });
  await advanceClock(10_000);
  expect(await module.getTags()).toBe('v1 v1 v2 v1');
  await module.waitForRollout({ actions: [{ action: 'promote', cluster: 'c3', by: 'operator' }] });

  await module.applyModule('v3');
  await advanceClock(RECONCILE_DELAY_MS);
  await module.submitAction('promote', { cluster: 'c4' });
  await advanceClock(RECONCILE_DELAY_MS);
  await advanceToTime('2027-03-27T13:01Z');
  await environment.labelCluster('c4', { fleet: null });
  await advanceClock(RECONCILE_DELAY_MS);
  expect(await module.getTags()).toBe('v1 v1 v2 v3');
});

test('an invalid window denies and names the field, until it is deleted', async () => {
  await module.installStableRevision({ rollout: ROLLOUT });
  const { metadata } = await applyWindow('typo', { ...NIGHTLY_WINDOW, schedule: '* * * * *', timeZone: 'Berlin' });
  await module.applyModule('v2');
  await advanceClock(RECONCILE_DELAY_MS);
  expect(await getHold('c1')).toMatchObject({
    reason: 'InvalidWindow',
    message: expect.stringContaining('spec.timeZone'),
  });
  expect(await module.getTags()).toBe('v1 v1 v1 v1');
  await environment.api.delete(WINDOWS, metadata, { uid: metadata.uid });
  await module.waitForTags('v2 v2 v2 v2');
});

test('lists each window in each time zone, and shows a freeze that overrides it', async () => {
  await setTimeZone('c1', 'Pacific/Auckland');
  await setTimeZone('c2', 'Pacific/Auckland');
  await applyWindow('nightly', { ...NIGHTLY_WINDOW, schedule: '0 0 * * *' });
  await applyWindow('freeze', { ...FREEZE_WINDOW, clusterSelector: { matchLabels: { name: 'c1' } } });
  await advanceClock(RECONCILE_DELAY_MS);
  const listWindows = (filter) => environment.controller.get(WindowStore).listWindows(filter).items;
  expect(listWindows({})).toMatchObject([
    { name: 'freeze', state: 'Frozen', clusters: 1 },
    { name: 'nightly', state: 'Open', timeZone: 'Pacific/Auckland', clusters: 2, frozenClusters: 1 },
    { name: 'nightly', state: 'Closed', timeZone: 'UTC', clusters: 2, start: '2027-03-28T00:00:00.000Z' },
  ]);
  expect(listWindows({ cluster: 'c1', name: 'nightly' })).toMatchObject([{ state: 'Frozen' }]);
});

describe('deleting the CRD during a freeze', () => {
  const CRD_REF = { name: 'maintenancewindows.modfleet.io' };
  const LOST_WINDOW_HOLD = {
    reason: 'InvalidWindow',
    message: expect.stringContaining('deleted together with its CRD'),
  };

  /** Follows the API server's order: marks the CRD as terminating, deletes its objects, and then removes the CRD. */
  async function deleteCrd(runWhileTerminating?: () => Promise<void>) {
    await environment.api.patch(CRDS, CRD_REF, { metadata: { finalizers: ['example.com/cleanup'] } });
    await deleteObject(environment.api, CRDS, CRD_REF);
    await deleteObject(environment.api, WINDOWS, { name: 'freeze' });
    await runWhileTerminating?.();
    await environment.api.patch(CRDS, CRD_REF, { metadata: { finalizers: [] } });
  }

  const createCrd = () => environment.api.create(CRDS, buildSchemalessCrd(WINDOWS, 'Cluster'));

  async function expectHold(expected) {
    await advanceClock(RECONCILE_DELAY_MS);
    expect([await module.getTags(), await getHold('c1')]).toMatchObject(['v1 v1 v1 v1', expected]);
  }

  beforeEach(async () => {
    await module.installStableRevision({ rollout: ROLLOUT });
    await applyWindow('freeze', FREEZE_WINDOW);
    await module.applyModule('v2');
    await expectHold({ reason: 'Freeze' });
  });

  test('holds changes through a restart and a new CRD, until the window is applied again', async () => {
    await deleteCrd(() => expectHold(LOST_WINDOW_HOLD));
    await environment.restartController();
    await createCrd();
    await expectHold(LOST_WINDOW_HOLD);
    expect(environment.controller.get(WindowStore).listWindows({}).items).toMatchObject([
      { name: 'freeze', state: 'Invalid' },
    ]);
    await applyWindow('freeze', FREEZE_WINDOW);
    await expectHold({ reason: 'Freeze' });
    await deleteObject(environment.api, WINDOWS, { name: 'freeze' });
    await module.waitForTags('v2 v2 v2 v2');
  });

  test('holds changes while an API server responds with 404 although the CRD exists', async () => {
    const { api } = environment;
    const listObjects = api.list.bind(api);
    api.list = (resource, options) =>
      resource === WINDOWS
        ? Promise.reject(new KubeError(404, TYPE_NOT_SERVED, 'Injected'))
        : listObjects(resource, options);
    await environment.restartController();
    await expectHold(LOST_WINDOW_HOLD);
    api.list = listObjects;
    await advanceClock(RECONCILE_DELAY_MS);
    await expectHold({ reason: 'Freeze' });
    await deleteObject(environment.api, WINDOWS, { name: 'freeze' });
    await module.waitForTags('v2 v2 v2 v2');
  });

  test('holds changes if the CRD is replaced while the service is down, until the record is deleted', async () => {
    await environment.controller.stop();
    await deleteCrd();
    await createCrd();
    await environment.restartController();
    await expectHold(LOST_WINDOW_HOLD);
    await deleteObject(environment.api, CONFIG_MAPS, { name: 'modfleet-windows', namespace: 'default' });
    await module.waitForTags('v2 v2 v2 v2');
  });
});
