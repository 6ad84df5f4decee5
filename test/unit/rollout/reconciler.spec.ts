import { jest } from '@jest/globals';
import { ControllerQueues } from '#controller/queues.js';
import { DELIVERED_AT_ANNOTATION, KMM_HUB_LEASE, WORKS } from '#fleet/model/names.js';
import { KubeError } from '#kube/client/api.js';
import { CONFIG_MAPS } from '#kube/client/resources.js';
import { LEASES } from '#kube/leader-election/lease.js';
import { addCluster, buildCluster, buildWindow, KERNEL, setClusterStatus } from '#simulator/objects.js';
import { buildWorkStatus, WORK_FINALIZER } from '#simulator/work-status.js';
import { EL9_NEXT, UBUNTU } from '#test/fleet.js';
import { ModuleClient } from '#test/rollout/module-client.js';
import { applyPlacementDecision, CANARY_WAVE, CLUSTER_NAMES, FLEET_LABELS, MANUAL_WAVE } from '#test/rollout/spokes.js';
import { advanceClock, environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';

const AUTOMATIC_ROLLOUT = { waves: [CANARY_WAVE], soak: '0s' };
const MANUAL_ROLLOUT = { waves: [CANARY_WAVE, MANUAL_WAVE], soak: '0s' };
const STATE_REF = { name: 'modfleet-rollout-gpu', namespace: 'default' };

beforeEach(() => startEnvironment());
afterEach(stopEnvironment);

describe('a rollout', () => {
  test('halts on a driver that crashes a node, until a new revision supersedes it', async () => {
    await module.installStableRevision({ rollout: { waves: [CANARY_WAVE], soak: '10m', progressDeadline: '30s' } });
    await module.applyModule('crashing');
    const message = expect.stringContaining('1 of 3 nodes stopped matching');
    await module.waitForRollout({ phase: 'Progressing', message });
    await module.waitForRollout({ phase: 'Halted', failures: [{ cluster: 'c1', message }] });
    await module.waitForPolicyStatus({
      conditions: [{ status: 'False' }, { status: 'False' }, { type: 'Stalled', status: 'True' }, {}],
    });
    await module.applyPolicy({ rollout: AUTOMATIC_ROLLOUT });
    await advanceClock(5000);
    expect(await module.getTags()).toBe('crashing v1 v1 v1');
    await module.applyModule('v3');
    await module.waitForTags('v3 v3 v3 v3');
  });

  test('stays rolled back after its policy is deleted and the controller restarts, until it is edited', async () => {
    await module.installStableRevision({
      rollout: { waves: [CANARY_WAVE], progressDeadline: '5s', onFailure: 'Rollback' },
    });
    await module.applyModule('unloadable');
    await module.waitForRollout({ phase: 'RolledBack', availableActions: ['retry'] });
    await module.waitForTags('v1 v1 v1 v1');
    await module.deletePolicy();
    await environment.restartController();
    await module.waitForRollout({ phase: 'RolledBack', policyVersion: null, availableActions: ['retry'] });
    await advanceClock(5000);
    expect(await module.getWorkGenerations()).toEqual([3, 1, 1, 1]);
    await module.applyModule('v3');
    await module.waitForTags('v3 v3 v3 v3');
  });

  test('blocks a module until its required policy exists, and while that policy is invalid', async () => {
    const annotations = { 'modfleet.io/policy': 'required' };
    await module.applyModule('v1', { annotations });
    await module.waitForTarget('c1', 'Blocked/PolicyMissing');
    expect(await module.getTags()).toBe('- - - -');
    await module.applyPolicy({ rollout: MANUAL_ROLLOUT });
    await module.waitForRollout({
      phase: 'AwaitingApproval',
      lastGood: null,
      rollbackRevision: null,
      availableActions: ['pause', 'approve'],
    });
    expect(await module.getTags()).toBe('v1 - - -');
    await expect(module.submitAction('undo')).rejects.toThrow('no earlier stable revision');

    await module.applyPolicy({ rollout: { soak: 'not a duration' } });
    await module.applyModule('v2', { annotations });
    expect((await module.waitForTarget('c2', 'Blocked/InvalidSpec')).message).toMatch(/rollout\.soak/);
    await module.waitForPolicyStatus({
      conditions: [{}, {}, { type: 'Stalled', status: 'True', reason: 'InvalidSpec' }, {}],
    });
    await module.waitForRollout({ availableActions: [] });
    await expect(module.submitAction('pause')).rejects.toThrow(/is blocked.*rollout\.soak/);
    await module.deletePolicy();
    await module.waitForTarget('c2', 'Blocked/PolicyMissing');
    expect(await module.getTags()).toBe('v1 - - -');
    await module.applyPolicy({ rollout: AUTOMATIC_ROLLOUT });
    await module.waitForTags('v2 v2 v2 v2');
  });

  test('excludes from a soak the time in which writes were disabled', async () => {
    const { api, clock } = environment;
    const soakMs = 30_000;
    await module.installStableRevision({ rollout: { waves: [CANARY_WAVE], soak: `${soakMs}ms` } });
    await module.applyModule('v2');
    await module.waitForRollout({ message: expect.stringMatching(/1 cluster in flight.*until the soak ends/) });
    const { metadata } = await api.create(LEASES, { metadata: { name: KMM_HUB_LEASE, namespace: 'default' } });
    await clock.advance(2 * soakMs);
    expect(await module.getTags()).toBe('v2 v1 v1 v1');
    const writesEnabledAt = clock.now();
    await api.delete(LEASES, metadata, { uid: metadata.uid });
    await module.waitForTags('v2 v2 v2 v2');
    const { annotations } = (await module.getWork('c2'))!.metadata;
    expect(Date.parse(annotations![DELIVERED_AT_ANNOTATION]!)).toBeGreaterThanOrEqual(writesEnabledAt + soakMs);
  });

  test("maps a new kernel on each cluster's current revision, and assigns a new cluster the revision of its wave", async () => {
    const { api } = environment;
    const invalidModule = new ModuleClient(environment, 'invalid');
    const waitForImages = (client: ModuleClient, cluster: string, expected: object) =>
      environment.waitUntil(async () => expect(await client.getImages(cluster)).toEqual(expected));
    await module.installStableRevision({ rollout: MANUAL_ROLLOUT });
    await invalidModule.applyModule('v1');
    await invalidModule.waitForTags('v1 v1 v1 v1');
    await module.applyModule('v2');
    await invalidModule.applyModule('v2', { regexp: '(' });
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await environment.restartController();

    await setClusterStatus(api, buildCluster('c2', { kernels: [KERNEL, EL9_NEXT] }));
    await waitForImages(module, 'c2', { [KERNEL]: 'acme:v1', [EL9_NEXT]: 'acme:v1' });
    await waitForImages(invalidModule, 'c2', { [KERNEL]: 'acme:v1', [EL9_NEXT]: 'acme:v1' });
    await invalidModule.waitForTarget('c2', 'Blocked/InvalidSpec');

    await module.applyPolicy({ rollout: MANUAL_ROLLOUT, extraKernels: [UBUNTU] });
    await waitForImages(module, 'c3', { [KERNEL]: 'acme:v1', [UBUNTU]: 'acme:v1' });
    await waitForImages(module, 'c1', { [KERNEL]: 'acme:v2', [UBUNTU]: 'acme:v2' });

    await addCluster(api, buildCluster('new-canary', { labels: { ...FLEET_LABELS, ring: 'canary' } }));
    await addCluster(api, buildCluster('new-other', { labels: FLEET_LABELS }));
    await module.waitForTags('v2 v1', ['new-canary', 'new-other']);
  });

  test("reconciles the module's pending targets before a step, so a status that arrives at the deadline counts", async () => {
    const { api, clock, controller } = environment;
    await module.installStableRevision({ rollout: { waves: [CANARY_WAVE], soak: '1h', progressDeadline: '10m' } });
    environment.offlineAgents.add('c1');
    await module.applyModule('v2');
    await module.waitForTarget('c1', 'Degraded/NotApplied');
    const work = (await module.getWork('c1'))!;
    const status = buildWorkStatus(work, { counts: { moduleLoader: { matching: 3, desired: 3, available: 3 } } });
    await api.patch(WORKS, work.metadata, { status }, { subresource: 'status' });
    const { targets, rollouts } = controller.get(ControllerQueues);
    expect(targets.depth).toBe(1);
    clock.stepWallClock(600_000);
    rollouts.add('gpu');
    rollouts.flushKeys();
    await clock.advance(2000);
    expect(await environment.getRollout('gpu')).toMatchObject({ phase: 'Progressing', failures: [] });
  });

  test('does not wait for a terminating work whose finalizer an offline cluster never removes', async () => {
    const { api } = environment;
    await addCluster(api, buildCluster('offline', { isAvailable: false, labels: FLEET_LABELS }));
    await module.installStableRevision({
      rollout: {
        waves: [{ name: 'first', selector: { matchExpressions: [{ key: 'ring', operator: 'DoesNotExist' }] } }],
      },
    });
    environment.offlineAgents.add('offline');
    const { metadata } = (await module.getWork('offline'))!;
    await api.patch(WORKS, metadata, { metadata: { finalizers: [WORK_FINALIZER] } });
    await api.delete(WORKS, metadata, { uid: metadata.uid! });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'AwaitingApproval', waves: [{ waiting: 0, excused: 1 }, {}] });
  });
});

describe('a cluster whose removal is held', () => {
  const POLICY = { rollout: { ...AUTOMATIC_ROLLOUT, progressDeadline: '5s' }, maxRemovals: 0 };
  const setAvailability = (name: string, isAvailable: boolean) =>
    setClusterStatus(environment.api, buildCluster(name, { isAvailable, transitionTime: environment.clock.now() }));

  async function deselectCluster(name: string): Promise<void> {
    await environment.labelCluster(name, { fleet: null });
    await module.waitForRollout({ heldRemovals: 1 });
  }

  async function rollOutRevision(tag: string, expectedTags: string): Promise<void> {
    await module.applyModule(tag);
    await module.waitForTags(expectedTags);
    await module.waitForRollout({ phase: 'Complete' });
  }

  test('halts every retry while it fails the stable revision that it got when it was reselected', async () => {
    await module.installStableRevision(POLICY);
    await deselectCluster('c3');
    await rollOutRevision('v2', 'v2 v2 v1 v2');
    await advanceClock(1000);
    environment.offlineAgents.add('c3');
    await environment.labelCluster('c3', FLEET_LABELS);
    await module.waitForTags('v2 v2 v2 v2');
    environment.setSpokeBehavior('c3', { applyError: 'admission webhook denied the request' });
    environment.setAgentOffline('c3', false);
    await module.waitForRollout({ phase: 'Halted' });
    for (let retryCount = 0; retryCount < 2; retryCount++) {
      await advanceClock(1000);
      await module.submitAction('retry');
      await advanceClock(10_000);
      expect(await environment.getRollout('gpu')).toMatchObject({ phase: 'Halted', failures: [{ cluster: 'c3' }] });
      await environment.restartController();
    }
    environment.setSpokeBehavior('c3', undefined);
    await module.waitForTarget('c3', 'Healthy/Available');
    await module.submitAction('retry');
    await module.waitForRollout({ phase: 'Complete' });
  });

  test.each([
    ['a pin', 'it goes offline'],
    ['a pin', 'the controller restarts'],
    ['a freeze', 'it goes offline'],
    ['a freeze', 'the controller restarts'],
  ])('by %s restarts no waves when %s, but does when its Placement reselects it', async (hold, event) => {
    const { api } = environment;
    const selector = { matchLabels: { name: 'c3' } };
    const rollout = { waves: [CANARY_WAVE, { ...MANUAL_WAVE, selector }], soak: '0s' };
    const policy = { rollout, placementRef: { namespace: 'default', name: 'sites' } };
    await applyPlacementDecision(api, 'sites', 1, CLUSTER_NAMES);
    await module.installStableRevision({ ...policy, pins: hold === 'a pin' ? [{ selector }] : [] });
    const freeze = { type: 'Deny', from: '2000-01-01', until: '2100-01-01', clusterSelector: selector } as const;
    if (hold === 'a freeze') await environment.applyObject(buildWindow('freeze', freeze));
    await applyPlacementDecision(api, 'sites', 1, ['c1', 'c2', 'c4']);
    await advanceClock(25_000);
    await rollOutRevision('v2', 'v2 v2 v1 v2');
    const { startedAt } = (await environment.getRollout('gpu'))!;

    await (event === 'it goes offline' ? setAvailability('c3', false) : environment.restartController());
    await advanceClock(25_000);
    expect(await environment.getRollout('gpu')).toMatchObject({ phase: 'Complete', startedAt });

    await setAvailability('c3', true);
    await applyPlacementDecision(api, 'sites', 1, CLUSTER_NAMES);
    await advanceClock(3000);
    await module.applyPolicy(policy);
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    expect(await module.getTags()).toBe('v2 v2 v1 v2');
  });

  test('still waits for its wave if the waves started again for another cluster while it was offline', async () => {
    const { api } = environment;
    await applyPlacementDecision(api, 'sites', 1, CLUSTER_NAMES);
    const rollout = { waves: [CANARY_WAVE, MANUAL_WAVE], soak: '0s' };
    await module.installStableRevision({ rollout, placementRef: { namespace: 'default', name: 'sites' } });
    await environment.applyObject(
      buildWindow('freeze', {
        type: 'Deny',
        from: '2000-01-01',
        until: '2100-01-01',
        clusterSelector: { matchLabels: { name: 'c3' } },
      }),
    );
    await applyPlacementDecision(api, 'sites', 1, ['c1', 'c2', 'c4']);
    await advanceClock(25_000);
    await deselectCluster('c4');
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await module.submitAction('approve', { wave: 'others' });
    await module.waitForRollout({ phase: 'Complete' });
    await setAvailability('c3', false);
    await environment.labelCluster('c4', FLEET_LABELS);
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await module.submitAction('approve', { wave: 'others' });
    await module.waitForTags('v2 v2 v1 v2');
    await module.waitForRollout({ phase: 'Complete' });

    await setAvailability('c3', true);
    await applyPlacementDecision(api, 'sites', 1, CLUSTER_NAMES);
    await module.waitForRollout({ phase: 'AwaitingApproval' });
  });

  test('does not block an undo to an older revision after its rollback, and gets that when it is reselected', async () => {
    const { revision: toRevision } = await module.installStableRevision(POLICY);
    await rollOutRevision('v2', 'v2 v2 v2 v2');
    await rollOutRevision('v3', 'v3 v3 v3 v3');
    await deselectCluster('c3');
    await module.submitAction('undo');
    await module.waitForRollout({ phase: 'RolledBack' });
    await module.submitAction('undo', { toRevision });
    await module.waitForTags('v1 v1 v2 v1');
    await module.waitForRollout({ phase: 'RolledBack', pendingRollbacks: [] });
    await environment.labelCluster('c3', FLEET_LABELS);
    await module.waitForTags('v1 v1 v1 v1');
  });

  test('is rolled back by a halt only if it has not applied the failed revision', async () => {
    await module.installStableRevision({ ...POLICY, rollout: { soak: '1h' } });
    environment.setAgentOffline('c3', true);
    await setAvailability('c3', false);
    await module.applyModule('v2');
    await module.waitForTags('v2 v2 v2 v2');
    await advanceClock(3000);
    for (const name of ['c3', 'c4']) await environment.labelCluster(name, { fleet: null });
    await module.waitForRollout({ heldRemovals: 2 });
    environment.setSpokeBehavior('c1', { applyError: 'admission webhook denied the request' });
    await module.applyPolicy({ ...POLICY, rollout: { soak: '1h', progressDeadline: '5s' } });
    await module.waitForRollout({ phase: 'Halted' });
    await advanceClock(3000);
    expect(await module.getTags()).toBe('v2 v2 v1 v2');
  });
});

describe('the stored rollout state', () => {
  test.each([
    ['is malformed', '{"good":1}', /modfleet-rollout-gpu: good: .*Restore it from a backup/],
    ['has a newer format version', '{"formatVersion":3}', /modfleet-rollout-gpu: formatVersion is 3.*Upgrade modfleet/],
  ])('blocks every change, and is not overwritten, while it %s', async (_name, stateJson, message) => {
    const { api } = environment;
    await module.installStableRevision({ rollout: AUTOMATIC_ROLLOUT });
    const { data } = await api.get(CONFIG_MAPS, STATE_REF);
    await api.patch(CONFIG_MAPS, STATE_REF, { data: { ledger: stateJson } });
    await module.applyModule('v2');
    expect((await module.waitForTarget('c1', 'Blocked/WriteRefused')).message).toMatch(message);
    await module.waitForRollout({ message: expect.stringMatching(message), availableActions: [] });
    await expect(module.submitAction('undo')).rejects.toThrow(message);
    await advanceClock(5000);
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
    expect(await api.get(CONFIG_MAPS, STATE_REF)).toMatchObject({ data: { ledger: stateJson } });

    await api.patch(CONFIG_MAPS, STATE_REF, { data });
    await module.waitForTags('v2 v2 v2 v2');
  });

  test('is not written by a request that is still pending when its write session ends', async () => {
    const { api, clock } = environment;
    await module.installStableRevision({ rollout: AUTOMATIC_ROLLOUT });
    const configMap = await api.get(CONFIG_MAPS, STATE_REF);
    const replaceObject = api.replace.bind(api);
    const deferredRequestStart = Promise.withResolvers<void>();
    jest.spyOn(api, 'replace').mockImplementation(async (resource, ...args) => {
      if (resource === CONFIG_MAPS) {
        deferredRequestStart.resolve();
        await clock.sleep(5000);
      }
      return replaceObject(resource, ...args);
    });
    await module.applyModule('v2');
    await deferredRequestStart.promise;
    await api.create(LEASES, { metadata: { name: KMM_HUB_LEASE, namespace: 'default' } });
    await clock.advance(10_000);
    expect(await api.get(CONFIG_MAPS, STATE_REF)).toEqual(configMap);
  });

  test('must be written before any cluster is assigned the revision', async () => {
    const { api } = environment;
    await module.installStableRevision({ rollout: AUTOMATIC_ROLLOUT });
    const replaceObject = api.replace.bind(api);
    const replaceSpy = jest
      .spyOn(api, 'replace')
      .mockImplementation((resource, ...args) =>
        resource === CONFIG_MAPS
          ? Promise.reject(new KubeError(403, 'Forbidden', 'quota exceeded'))
          : replaceObject(resource, ...args),
      );
    await module.applyModule('v2');
    expect((await module.waitForTarget('c1', 'Blocked/WriteRefused')).message).toContain('quota exceeded');
    await module.waitForPolicyStatus({
      conditions: [{}, {}, { type: 'Stalled', status: 'True', reason: 'WriteRefused' }, {}],
    });
    await advanceClock(5000);
    expect(await module.getTags()).toBe('v1 v1 v1 v1');

    replaceSpy.mockRestore();
    await module.waitForTags('v2 v2 v2 v2');
    await module.waitForPolicyStatus({ conditions: [{ type: 'Ready', status: 'True' }, {}, {}, {}] });
  });
});
