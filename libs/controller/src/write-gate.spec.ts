import { IMAGE_CONFIGS, KMM_HUB_LEASE, MODULES, POLICIES, WORKS } from '#fleet/model/names.js';
import { KubeError } from '#kube/client/api.js';
import { CONFIG_MAPS, CONTROLLER_REVISIONS, EVENTS } from '#kube/client/resources.js';
import { LEASES } from '#kube/leader-election/lease.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildModule, buildPolicy } from '#simulator/objects.js';
import { AgentWorkResponder } from '#test/agent-work-responder.js';
import { startController } from '#test/controller-harness.js';
import { Informers } from './informers.js';
import { WriteGate } from './write-gate.js';

const LEASE_REF = { name: 'modfleet', namespace: 'default' };

let clock: FakeClock;
let api: MemoryHub;
beforeEach(async () => {
  clock = new FakeClock();
  api = new MemoryHub(clock);
  await addCluster(api, buildCluster('edge'));
});

async function startLeader(options = {}) {
  const controller = await startController({ api, clock, ...options });
  await controller.waitForWriteSession();
  return controller;
}

const transferLease = () => api.patch(LEASES, LEASE_REF, { spec: { holderIdentity: 'other-replica' } });
const createKmmHubLease = () => api.create(LEASES, { metadata: { name: KMM_HUB_LEASE, namespace: 'kmm' } });
const getLeaseHolder = async () => (await api.get(LEASES, LEASE_REF)).spec.holderIdentity;

/** Holds each create of the module's work until the returned `release` is called. */
function holdWorkCreates() {
  const { promise, resolve } = Promise.withResolvers<void>();
  const hold = { release: resolve, count: 0 };
  const createObject = api.create.bind(api);
  api.create = async (resource, object, options) => {
    if (resource === WORKS && object.metadata.name === 'gpu') await (hold.count++, promise);
    return createObject(resource, object, options);
  };
  return hold;
}

test('only one of two replicas has a write session, and the other opens one when the first stops', async () => {
  await using leader = await startLeader();
  await using standby = await startController({ api, clock });
  await clock.advance(20_000);
  expect([leader, standby].map((replica) => replica.get(WriteGate).canWrite())).toEqual([true, false]);
  await leader.stop();
  await clock.advance(1000);
  expect([leader, standby].map((replica) => replica.get(WriteGate).canWrite())).toEqual([false, true]);
});

test('a leader in observe mode has no write session', async () => {
  await using controller = await startController({ api, clock, mode: 'observe' });
  await clock.advance(5000);
  const gate = controller.get(WriteGate);
  expect([gate.isLeader(), gate.getWriteOptions()]).toEqual([true, undefined]);
});

test.each([
  ['another replica acquires the Lease', transferLease],
  ["KMM-Hub's Lease is created", createKmmHubLease],
  [
    'the informers become stale',
    () => (api.watch = api.list = () => Promise.reject(new KubeError(401, '', 'expired'))),
  ],
])('the signal is aborted when %s', async (_, injectFault) => {
  await using controller = await startLeader();
  const { signal, isAllowed } = controller.get(WriteGate).getWriteOptions();
  void injectFault();
  await clock.advance(6000);
  expect([signal.aborted, isAllowed(), controller.get(WriteGate).canWrite()]).toEqual([true, false, false]);
});

test('a new session has a new signal, and the options of the previous one stay invalid', async () => {
  await using controller = await startLeader();
  const previousOptions = controller.get(WriteGate).getWriteOptions();
  const { metadata } = await createKmmHubLease();
  await clock.advance(0);
  await api.delete(LEASES, metadata, { uid: metadata.uid });
  await controller.waitForWriteSession();
  const currentOptions = controller.get(WriteGate).getWriteOptions();
  expect([currentOptions.signal.aborted, currentOptions.isAllowed()]).toEqual([false, true]);
  expect([previousOptions.signal.aborted, previousOptions.isAllowed()]).toEqual([true, false]);
});

test('a suspended process may not write after its Lease has expired, even before any timer fires', async () => {
  await using controller = await startLeader();
  const { signal, isAllowed } = controller.get(WriteGate).getWriteOptions();
  clock.simulateSuspension(9000);
  expect([signal.aborted, isAllowed(), controller.get(WriteGate).canWrite()]).toEqual([false, false, false]);
});

test('a session opens only after a relist has delivered the edits that the watches missed', async () => {
  const watchObjects = api.watch.bind(api);
  api.watch = (resource, scope, request) => watchObjects(resource, scope, { ...request, onEvent() {} });
  await api.create(LEASES, {
    metadata: LEASE_REF,
    spec: { holderIdentity: 'other-replica', leaseDurationSeconds: 10 },
  });
  await using controller = await startController({ api, clock });
  await clock.advance(1000);
  await api.create(MODULES, buildModule('gpu'));
  const hasModuleByEvent = [];
  controller.get(WriteGate).on('changed', () => hasModuleByEvent.push(controller.get(Informers).modules.has('gpu')));
  await controller.waitForWriteSession();
  expect(hasModuleByEvent).toEqual([true]);
});

test('a create that is delayed until another replica has the Lease is not applied', async () => {
  await using controller = await startLeader();
  const hold = holdWorkCreates();
  await api.create(MODULES, buildModule('gpu'));
  await controller.waitUntil(() => expect(hold.count).toBe(1));
  await transferLease();
  await clock.advance(2000);
  hold.release();
  await clock.advance(3000);
  expect([await controller.getWork('gpu', 'edge'), hold.count]).toEqual([undefined, 1]);
});

test("every write of the reconcilers takes the session's signal", async () => {
  await api.create(MODULES, buildModule('gpu', { annotations: { 'modfleet.io/skip-image-check': 'true' } }));
  await api.create(MODULES, buildModule('nic'));
  await api.create(POLICIES, buildPolicy('gpu', {}));
  const signalsByResource = new Map();
  const recordingApi = new Proxy(api, {
    get:
      (hub, method) =>
      (resource, ...args) => {
        const isWrite = ['create', 'replace', 'patch', 'apply', 'delete'].includes(method) && resource !== LEASES;
        if (isWrite) signalsByResource.getOrInsert(resource.plural, new Set()).add(args.at(-1).signal);
        return hub[method](resource, ...args);
      },
  });
  await using controller = await startLeader({
    api: recordingApi,
    images: { mode: 'kmm', registry: { mirrors: {} } },
    acknowledgesAgentWorks: false,
  });
  controller.agentWorkResponder = new AgentWorkResponder(api, clock);
  await clock.advance(5000);
  const { signal } = controller.get(WriteGate).getWriteOptions();
  const resources = [WORKS, MODULES, POLICIES, EVENTS, IMAGE_CONFIGS, CONFIG_MAPS, CONTROLLER_REVISIONS];
  const usesOnlySessionSignal = (signals) => signals.size === 1 && signals.has(signal);
  expect(
    Object.fromEntries([...signalsByResource].map(([name, signals]) => [name, usesOnlySessionSignal(signals)])),
  ).toEqual(Object.fromEntries(resources.map(({ plural }) => [plural, true])));
});

describe('on shutdown', () => {
  test('recording stops first, and the Lease is held until the in-flight write has ended', async () => {
    const leaderChecks = [];
    const recorder = { start: (_, isLeader) => leaderChecks.push(isLeader), markDirty() {}, stop() {} };
    const isRecording = () => leaderChecks.some((isLeader) => isLeader());
    const controller = await startLeader({ recorder });
    const hold = holdWorkCreates();
    await api.create(MODULES, buildModule('gpu'));
    await controller.waitUntil(() => expect([hold.count, isRecording()]).toEqual([1, true]));

    const stopPromise = controller.stop();
    await clock.advance(2000);
    expect([isRecording(), await getLeaseHolder()]).toEqual([false, expect.stringMatching(/./)]);
    hold.release();
    await stopPromise;
    expect([await getLeaseHolder(), clock.timerCount]).toEqual(['', 0]);
  });

  test('a write that does not end is aborted after 3 s, and the Lease is released', async () => {
    const controller = await startLeader();
    const { signal } = controller.get(WriteGate).getWriteOptions();
    const hold = holdWorkCreates();
    await api.create(MODULES, buildModule('gpu'));
    await controller.waitUntil(() => expect(hold.count).toBe(1));
    await Promise.all([controller.stop(), clock.advance(3000)]);
    expect([signal.aborted, await getLeaseHolder()]).toEqual([true, '']);
  });

  test('an exception in one step does not skip the release of the Lease', async () => {
    const stop = () => {
      throw new Error('injected fault');
    };
    const controller = await startLeader({ recorder: { start() {}, markDirty() {}, stop } });
    await Promise.allSettled([controller.stop()]);
    expect([await getLeaseHolder(), clock.timerCount]).toEqual(['', 0]);
  });
});
