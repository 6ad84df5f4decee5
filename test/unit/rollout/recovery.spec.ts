import { getFirstEquivalentGeneration } from '#fleet/plan/equivalent-generations.js';
import { AgentQueries } from '#controller/agent/agent-queries.js';
import { Previewer } from '#controller/preview/previewer.js';
import { LivePlanner } from '#controller/target/live-planner.js';
import { CLUSTERS, MODULE_LABEL, MODULES, POLICIES, REVISION_ANNOTATION, WORKS } from '#fleet/model/names.js';
import { parseWorkContent } from '#fleet/plan/work-content.js';
import { decodeInventory } from '#fleet/recovery/inventory.js';
import { KubeError } from '#kube/client/api.js';
import { CONFIG_MAPS, CONTROLLER_REVISIONS } from '#kube/client/resources.js';
import { addCluster, buildCluster, KERNEL, setClusterStatus } from '#simulator/objects.js';
import { deleteObject } from '#test/delete-object.js';
import { EL9_NEXT } from '#test/fleet.js';
import { buildClaimPolicy, buildMountingModule } from '#test/host-volumes.js';
import { ModuleClient } from '#test/rollout/module-client.js';
import { buildFleetLabels, CANARY_WAVE, MANUAL_WAVE } from '#test/rollout/spokes.js';
import { advanceClock, environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';

const BACKUP_LABEL = 'cluster.open-cluster-management.io/backup';
const STATE_REF = { name: 'modfleet-rollout-gpu', namespace: 'default' };
const ROLLOUT = { waves: [CANARY_WAVE, MANUAL_WAVE], soak: '0s' };

beforeEach(() => startEnvironment());
afterEach(stopEnvironment);

const listObjects = async (resource, labelSelector?) => (await environment.api.list(resource, { labelSelector })).items;

async function deleteObjects(resource, labelSelector?) {
  for (const { metadata } of await listObjects(resource, labelSelector))
    await environment.api.delete(resource, metadata, { uid: metadata.uid });
}

async function startSecondRevision() {
  await module.installStableRevision({ rollout: ROLLOUT });
  await module.applyModule('v2');
  await module.waitForRollout({ phase: 'AwaitingApproval' });
}

async function rollBackSecondRevision() {
  await startSecondRevision();
  await module.submitAction('undo');
  await module.waitForRollout({ phase: 'RolledBack' });
  await module.waitForTags('v1 v1 v1 v1');
}

describe('lost state', () => {
  test.each([
    ['undo', 'v1 v1 v1 v1', rollBackSecondRevision, 'v1 v1 v1 v1'],
    ['undo', 'v2 v1 v1 v1', startSecondRevision, 'v1 v1 v1 v1'],
    ['retry', 'v1 v1 v1 v1', rollBackSecondRevision, 'v2 v1 v1 v1'],
  ])('halts with the works unchanged, and accepts %s from %s', async (action, tags, prepareRollout, finalTags) => {
    await prepareRollout();
    const generations = await module.getWorkGenerations();
    await deleteObjects(CONFIG_MAPS);
    await module.waitForRollout({ phase: 'Halted', message: expect.stringContaining('state was lost') });
    await advanceClock(5000);
    expect([await module.getTags(), await module.getWorkGenerations()]).toEqual([tags, generations]);
    await module.submitAction(action);
    await module.waitForRollout({ phase: action === 'undo' ? 'RolledBack' : 'AwaitingApproval' });
    await module.waitForTags(finalTags);
  });

  test('changes no work when the policy and the revisions are lost too', async () => {
    await rollBackSecondRevision();
    await environment.controller.stop();
    for (const resource of [POLICIES, CONFIG_MAPS, CONTROLLER_REVISIONS]) await deleteObjects(resource);
    await environment.restartController();
    await module.waitForRollout({ phase: 'Halted', availableActions: ['retry'] });
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
  });

  test('needs no operator action if every work has the latest revision', async () => {
    const { startedAt } = await module.installStableRevision({ rollout: ROLLOUT });
    await advanceClock(1000);
    await deleteObjects(CONFIG_MAPS);
    await module.waitForRollout({ phase: 'Complete', startedAt: expect.not.stringContaining(startedAt) });
    expect(await module.getWorkGenerations()).toEqual([1, 1, 1, 1]);
  });
});

describe('a deleted module', () => {
  async function deleteModule() {
    const annotations = { 'modfleet.io/approve-deletion': 'true' };
    await environment.api.patch(MODULES, module, { metadata: { annotations } });
    await deleteObjects(MODULES);
    await module.waitForTags('- - - -');
  }

  test('that is applied again after a rollback gets the stable revision on every cluster', async () => {
    await rollBackSecondRevision();
    await deleteModule();
    await module.applyModule('v2');
    await module.waitForTags('v1 v1 v1 v1');
    await module.waitForRollout({ phase: 'RolledBack' });
  });

  test('that is applied again with a forbidden update delivers its old revision to no cluster', async () => {
    await module.installStableRevision({ rollout: ROLLOUT });
    await deleteModule();
    const container = { version: '2', modprobe: { moduleName: 'acme' } };
    const kernelMappings = [{ literal: KERNEL, containerImage: 'acme:v2' }];
    await module.applyModule('v2', { moduleSpec: { moduleLoader: { container: { ...container, kernelMappings } } } });
    await module.waitForTags('v2 - - -');
    await module.waitForRollout({ lastGood: null });
  });

  test('has its stored objects deleted after an hour', async () => {
    await module.installStableRevision({});
    await advanceClock(11_000);
    await deleteModule();
    const countObjects = async () =>
      (await listObjects(CONFIG_MAPS)).length + (await listObjects(CONTROLLER_REVISIONS)).length;
    await advanceClock(2000);
    for (const [minutes, expectedCount] of [
      [59, 3],
      [1, 0],
    ]) {
      environment.clock.stepWallClock(minutes * 60_000);
      await environment.api.patch(CONFIG_MAPS, STATE_REF, { metadata: { labels: { minutes: String(minutes) } } });
      await advanceClock(2000);
      expect(await countObjects()).toBe(expectedCount);
    }
  });
});

describe('a new hub', () => {
  /** Replaces the hub with one that has only the labelled objects of `resources`, and all those of `userResources`. */
  async function restoreHub(resources, userResources = [POLICIES, MODULES], options?, prepareHub?) {
    await advanceClock(11_000);
    const backup = [];
    for (const resource of resources) backup.push([resource, await listObjects(resource, BACKUP_LABEL)]);
    for (const resource of userResources) backup.push([resource, await listObjects(resource)]);
    await stopEnvironment();
    await startEnvironment(options);
    await prepareHub?.();
    for (const [resource, objects] of backup)
      for (const object of objects) await environment.api.create(resource, object);
  }

  test('restored from a backup assigns each cluster the revision that it had, regardless of its wave', async () => {
    await module.installStableRevision({ rollout: ROLLOUT });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await module.submitAction('pause');
    await restoreHub([CONFIG_MAPS, CONTROLLER_REVISIONS]);
    await module.waitForTags('v2 v1 v1 v1');
    await advanceClock(25_000);
    // The second generation only adds image feedback, once the agent work is applied.
    const works = await Promise.all(['c1', 'c2', 'c3', 'c4'].map((cluster) => module.getWork(cluster)));
    expect(works.map(({ metadata }) => getFirstEquivalentGeneration(metadata))).toEqual([1, 1, 1, 1]);
    await module.submitAction('undo');
    await module.waitForTags('v1 v1 v1 v1');
  });

  /** Restores a hub whose canary has `v2`, without the other clusters. */
  async function restoreCanaryOnly() {
    await startSecondRevision();
    await restoreHub([CONFIG_MAPS, CONTROLLER_REVISIONS], undefined, undefined, async () => {
      for (const name of ['c2', 'c3', 'c4']) await deleteObject(environment.api, CLUSTERS, { name });
    });
    await advanceClock(60_000);
  }

  test('restored from a backup keeps the manual wave of clusters that are restored late', async () => {
    await restoreCanaryOnly();
    await module.waitForRollout({ message: expect.stringContaining('Held until the work of c2 is restored') });
    for (const name of ['c2', 'c3', 'c4'])
      await addCluster(environment.api, buildCluster(name, { labels: buildFleetLabels(name) }));
    await advanceClock(60_000);
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    expect(await module.getTags()).toBe('v2 v1 v1 v1');
  });

  test('restored from a backup stops waiting for a missing cluster after an hour', async () => {
    await restoreCanaryOnly();
    environment.clock.stepWallClock(3_400_000);
    await environment.restartController();
    await advanceClock(10_000);
    await module.waitForRollout({ message: expect.stringContaining('is restored') });
    await advanceClock(130_000);
    await module.waitForRollout({ phase: 'Complete' });
  });

  test('restored from a backup still excuses a cluster that was unhealthy before the delivery', async () => {
    const waves = [
      { name: 'first', selector: { matchExpressions: [{ key: 'name', operator: 'In', values: ['c1', 'c2'] }] } },
      MANUAL_WAVE,
    ];
    const breakCluster = () => environment.setSpokeBehavior('c2', { getNodeOutcome: () => 'unloaded' });
    await module.installStableRevision({
      rollout: { waves, soak: '0s', progressDeadline: '10s', onFailure: 'Rollback' },
    });
    breakCluster();
    await advanceClock(5000);
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await restoreHub([CONFIG_MAPS, CONTROLLER_REVISIONS], undefined, undefined, breakCluster);
    await advanceClock(60_000);
    await module.waitForRollout({ phase: 'AwaitingApproval', failures: [] });
    expect(await module.getTags()).toBe('v2 v2 v1 v1');
  });

  test('restored from a backup does not overwrite the Module of a pinned cluster whose work had no revision', async () => {
    await module.installStableRevision({ pins: [{ selector: { matchLabels: { name: 'c3' } } }] });
    await module.applyModule('v2');
    await module.waitForTags('v2 v2 v1 v2');
    const patch = { metadata: { annotations: { [REVISION_ANNOTATION]: null } } };
    await environment.api.patch(WORKS, { name: 'gpu', namespace: 'c3' }, patch);
    await restoreHub([CONFIG_MAPS, CONTROLLER_REVISIONS]);
    await advanceClock(30_000);
    expect(parseWorkContent((await module.getWork('c3')).spec).isCreateOnly).toBe(true);
  });

  test('restored from a backup rolls a cluster back to its own last revision', async () => {
    await startSecondRevision();
    await module.applyModule('v3');
    await module.waitForRollout({ phase: 'AwaitingApproval', revisions: [{ clusters: 1 }, {}, {}] });
    await restoreHub([CONFIG_MAPS, CONTROLLER_REVISIONS]);
    await module.waitForTags('v3 v1 v1 v1');
    await module.submitAction('undo');
    await module.waitForTags('v2 v1 v1 v1');
  });

  test('restored from a backup keeps a halted revision on a cluster that reconnects late', async () => {
    await startSecondRevision();
    await module.deletePolicy();
    await module.waitForRollout({ phase: 'Halted' });
    await restoreHub([CONFIG_MAPS, CONTROLLER_REVISIONS]);
    environment.setAgentOffline('c1', true);
    await module.waitForTarget('c1', 'Degraded/NotApplied');
    await advanceClock(30_000);
    expect(await module.getTags()).toBe('v2 v1 v1 v1');
  });

  test('restored from a backup keeps the driver of each cluster whose removal was held, until it is approved', async () => {
    await module.installStableRevision({});
    await module.applyModule('v1', { selector: { name: 'c4' } });
    await module.waitForRollout({ heldRemovals: 3 });
    await restoreHub([CONFIG_MAPS, CONTROLLER_REVISIONS]);
    await module.waitForTags('v1 v1 v1 v1');
    const { removalsId } = await module.waitForRollout({ heldRemovals: 3 });
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
    await module.submitAction('approve', { removals: removalsId });
    await module.waitForTags('- - - v1');
    await advanceClock(30_000);
    expect(await module.getTags()).toBe('- - - v1');
    const inventory = await environment.api.get(CONFIG_MAPS, { ...STATE_REF, name: 'modfleet-inventory-gpu' });
    expect(decodeInventory(inventory.data, inventory.metadata.uid).restoredRevisions.size).toBe(0);
  });

  test('restored from a backup keeps the driver of a deselected cluster until it is unpinned', async () => {
    await module.installStableRevision({ pins: [{ selector: { matchLabels: { name: 'c3' } } }] });
    await module.applyModule('v1', { selector: { name: 'c3' } });
    await module.submitAction('approve', { removals: (await module.waitForRollout({ heldRemovals: 3 })).removalsId });
    await module.waitForTags('- - v1 -');
    await module.applyPolicy({ maxRemovals: '100%', pins: [{ selector: { matchLabels: { name: 'c3' } } }] });
    await module.applyModule('v1', { selector: { name: 'none' } });
    await restoreHub([CONFIG_MAPS, CONTROLLER_REVISIONS]);
    await advanceClock(30_000);
    expect(await module.getTags()).toBe('- - v1 -');
    await module.applyPolicy({ maxRemovals: '100%' });
    await module.waitForTags('- - - -');
  });

  test('restored from a backup keeps the companions and the rollout while its policy is not restored yet', async () => {
    const companions = [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } }];
    await module.applyPolicy({ rollout: { soak: '0s' }, companions });
    await module.applyModule('v1');
    await module.waitForRollout({ phase: 'Complete' });
    await module.applyPolicy({ rollout: ROLLOUT, companions });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await restoreHub([CONFIG_MAPS, CONTROLLER_REVISIONS], [MODULES]);
    await advanceClock(30_000);
    await environment.restartController();
    await module.waitForTarget('c2', 'Blocked/PolicyMissing');
    expect(await module.getTags()).toBe('v2 v1 v1 v1');
    expect(JSON.stringify((await module.getWork('c2')).spec.workload)).toContain('settings');

    await module.applyPolicy({ rollout: ROLLOUT, companions });
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await advanceClock(11_000);
    await module.deletePolicy();
    await module.waitForRollout({ phase: 'Halted' });
  });

  test('restored from a backup keeps the old revision of a pinned cluster that is restored after an edit', async () => {
    await module.installStableRevision({
      rollout: { soak: '0s' },
      pins: [{ selector: { matchLabels: { name: 'c3' } } }],
    });
    for (let version = 2; version <= 13; version++) {
      await module.applyModule(`v${version}`);
      await module.waitForRollout({ phase: 'Progressing' });
      await module.waitForRollout({ phase: 'Complete' });
    }
    await restoreHub([CONFIG_MAPS, CONTROLLER_REVISIONS], [POLICIES]);
    await deleteObject(environment.api, CLUSTERS, { name: 'c3' });
    await module.applyModule('v14');
    await module.waitForTags('v14 v14 - v14');
    await addCluster(environment.api, buildCluster('c3', { labels: buildFleetLabels('c3') }));
    await advanceClock(5000);
    expect(await module.getTags(['c3'])).toBe('v1');
  });

  test('restored from a backup maps the kernels that were mapped, and no other, although no image can be checked', async () => {
    await module.installStableRevision({}, { image: 'acme:v1-$KERNEL_FULL_VERSION' });
    const probe = { checkImage: async () => ({ status: 'pending', message: 'access denied' }) };
    const images = { mode: 'registry', registry: { mirrors: {} }, probe };
    await restoreHub([CONFIG_MAPS, CONTROLLER_REVISIONS], undefined, { images }, () =>
      setClusterStatus(environment.api, buildCluster('c1', { kernels: [KERNEL, EL9_NEXT] })),
    );
    await advanceClock(5000);
    expect(await module.getImages('c1')).toEqual({ [KERNEL]: `acme:v1-${KERNEL}` });
  });

  test('restored from a backup creates the works of two modules whose claims conflict', async () => {
    for (const name of ['gpu', 'nic']) await environment.applyObject(buildMountingModule(name, { path: '/dev/vfio' }));
    await advanceClock(2000);
    await module.applyPolicy(buildClaimPolicy('gpu').spec);
    await restoreHub([CONFIG_MAPS, CONTROLLER_REVISIONS]);
    await advanceClock(5000);
    expect(await listObjects(WORKS, MODULE_LABEL)).toHaveLength(8);
  });

  test('restored from a backup does not deliver a module that waited for the driver of another', async () => {
    await module.installStableRevision({});
    await new ModuleClient(environment, 'beta').applyModule('v2', { driverName: 'gpu' });
    await restoreHub([CONFIG_MAPS, CONTROLLER_REVISIONS], undefined, undefined, () => {
      const createObject = environment.api.create.bind(environment.api);
      environment.api.create = (resource, object, options) =>
        resource === WORKS && object.metadata.name === 'gpu'
          ? Promise.reject(new KubeError(429, 'TooManyRequests', 'throttled'))
          : createObject(resource, object, options);
    });
    await advanceClock(5000);
    expect(await listObjects(WORKS, MODULE_LABEL)).toEqual([]);
  });

  test('keeps the labels of other clients on the state', async () => {
    await module.installStableRevision({});
    const labels = { team: 'drivers', [BACKUP_LABEL]: 'cluster-activation' };
    await environment.api.patch(CONFIG_MAPS, STATE_REF, { metadata: { labels } });
    await module.applyModule('v2');
    await module.waitForTags('v2 v2 v2 v2');
    expect((await environment.api.get(CONFIG_MAPS, STATE_REF)).metadata.labels).toMatchObject(labels);
  });

  test('built from Git alone adopts a waiting Module unchanged until its wave opens', async () => {
    const { api, clock } = environment;
    const companions = [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } }];
    await module.applyPolicy({ rollout: ROLLOUT, companions });
    await module.applyModule('v2');
    await clock.advance(305_000);
    const probes = await listObjects(WORKS, 'modfleet.io/probe=gpu');
    expect(probes.map(({ metadata }) => metadata.namespace).sort()).toEqual(['c2', 'c3', 'c4']);
    expect(probes[0].spec.manifestConfigs).toMatchObject([{ updateStrategy: { type: 'ReadOnly' } }]);

    const probeResults = { c2: ['True', 'name'], c3: ['True', 'name', 'deletionTimestamp'], c4: ['False'] };
    for (const [namespace, [status, ...fieldNames]] of Object.entries(probeResults)) {
      environment.setAgentOffline(namespace, true);
      const values = fieldNames.map((name) => ({ name }));
      const manifests = [{ conditions: [{ type: 'Available', status }], statusFeedback: { values } }];
      const patch = { status: { resourceStatus: { manifests } } };
      await api.patch(WORKS, { name: 'modfleet-probe-gpu', namespace }, patch, { subresource: 'status' });
    }
    await clock.advance(1000);
    for (const cluster of Object.keys(probeResults)) environment.setAgentOffline(cluster, false);
    await clock.advance(5000);
    const listStrategies = async () =>
      (await module.getWork('c2')).spec.manifestConfigs.map(({ updateStrategy }) => updateStrategy?.type);
    expect(await listStrategies()).toEqual(['CreateOnly', 'CreateOnly']);
    expect(await listObjects(WORKS, MODULE_LABEL)).toHaveLength(2);
    expect(await environment.getTarget('gpu', 'c2')).toMatchObject({
      state: 'Healthy',
      revision: null,
      upToDate: false,
    });
    await module.waitForRollout({ phase: 'AwaitingApproval', waves: [{ passed: 1 }, { waiting: 3 }] });

    const proposal = await api.get(MODULES, module);
    const { reloading } = await environment.controller.get(Previewer).previewModule(proposal);
    expect(reloading.clusters).toEqual(['c2']);

    // The spoke reports the earlier Module that it still runs, which is not drift.
    environment.setAgentOffline('c2', true);
    const { status } = await module.getWork('c2');
    const olderStatus = JSON.stringify(status).replaceAll('acme:v2', 'acme:v1');
    expect(olderStatus).toContain('acme:v1');
    const patch = { status: JSON.parse(olderStatus) };
    await api.patch(WORKS, { name: 'gpu', namespace: 'c2' }, patch, { subresource: 'status' });
    await clock.advance(1000);
    await module.waitForTarget('c2', 'Healthy/Available');
    environment.setAgentOffline('c2', false);

    await module.submitAction('approve', { wave: 'others' });
    await module.waitForRollout({ phase: 'Complete', waves: [{ passed: 1 }, { passed: 3 }] });
    expect(await listStrategies()).not.toContain('CreateOnly');
    await environment.waitUntil(async () => expect(await listObjects(WORKS, 'modfleet.io/probe')).toEqual([]));
  });

  describe('built from Git alone, with no image for one kernel of a cluster,', () => {
    const PROBE_REF = { name: 'modfleet-probe-gpu', namespace: 'c1' };
    let isImageMissing;

    beforeEach(async () => {
      isImageMissing = true;
      const checkImage = async ({ image }) =>
        isImageMissing && image.endsWith(EL9_NEXT) ? { status: 'missing', message: 'not found' } : { status: 'exists' };
      await restoreHub([], [], { images: { mode: 'registry', registry: { mirrors: {} }, probe: { checkImage } } });
      await setClusterStatus(environment.api, buildCluster('c1', { kernels: [KERNEL, EL9_NEXT] }));
      // Another module makes the cluster acknowledge its agent work.
      await new ModuleClient(environment, 'nic').applyModule('v1');
      await advanceClock(3000);
      environment.setAgentOffline('c1', true);
      await module.applyModule('v1', { image: 'acme:v1-$KERNEL_FULL_VERSION' });
      await advanceClock(3000);
    });

    test('omits that kernel once a probe has found no Module', async () => {
      expect(await module.getWork('c1')).toBeUndefined();
      expect((await module.waitForTarget('c1', 'Degraded/NotApplied')).message).toContain(PROBE_REF.name);
      environment.setAgentOffline('c1', false);
      await advanceClock(3000);
      expect(Object.keys(await module.getImages('c1'))).toEqual([KERNEL]);
      expect(await environment.api.get(WORKS, PROBE_REF)).toBeUndefined();
    });

    test('keeps an existing Module unchanged until the image exists', async () => {
      const manifests = [
        { conditions: [{ type: 'Available', status: 'True' }], statusFeedback: { values: [{ name: 'name' }] } },
      ];
      await environment.api.patch(
        WORKS,
        PROBE_REF,
        { status: { resourceStatus: { manifests } } },
        { subresource: 'status' },
      );
      await advanceClock(3000);
      environment.setAgentOffline('c1', false);
      await module.waitForTarget('c1', 'Blocked/ImageMissing');
      expect(parseWorkContent((await module.getWork('c1')).spec).isCreateOnly).toBe(true);
      isImageMissing = false;
      await advanceClock(60_000);
      expect(Object.keys(await module.getImages('c1'))).toEqual([KERNEL, EL9_NEXT]);
    });
  });

  test("built from Git alone does not probe an unknown work agent, and adopts on the cluster's report", async () => {
    environment.setAgentOffline('c2', true);
    await module.applyPolicy({ rollout: ROLLOUT });
    await module.applyModule('v2');
    await advanceClock(305_000);
    const probes = await listObjects(WORKS, 'modfleet.io/probe=gpu');
    expect(probes.map(({ metadata }) => metadata.namespace).sort()).toEqual(['c3', 'c4']);

    const report = { report: { modules: [{ name: 'gpu', namespace: 'drivers' }] }, receivedAt: 0 };
    environment.controller.get(AgentQueries).getReport = (cluster) => (cluster === 'c2' ? report : undefined);
    const planWork = () => environment.controller.get(LivePlanner).planTarget('gpu', 'c2', environment.clock.now());
    expect(planWork().decision.action).toBeUndefined();
    report.receivedAt = environment.clock.now();
    expect(planWork().decision.action.desiredWork.rendering.content.isCreateOnly).toBe(true);
  });
});
