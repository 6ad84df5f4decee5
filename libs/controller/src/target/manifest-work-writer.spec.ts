import { AGENT_WORK_LABEL } from '#fleet/agent/names.js';
import { CLUSTERS, MODULES, WORKS } from '#fleet/model/names.js';
import { KubeError } from '#kube/client/api.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildModule } from '#simulator/objects.js';
import { startController, type ControllerHarness } from '#test/controller-harness.js';
import { ControllerManager } from '../controller-manager.js';
import { POLICY_WAIT_MS } from '../rollout/rollout-reconciler.js';

/** Passes each create of the module's work to `interceptCreate`, and drops the watch events of `laggingResource`. */
class InterceptingHub extends MemoryHub {
  createCount = 0;
  laggingResource = undefined;
  interceptCreate = (work, create) => create(work);

  override async create(resource, object, options) {
    if (resource !== WORKS || object.metadata.name !== 'gpu' || !options)
      return super.create(resource, object, options);
    this.createCount++;
    return this.interceptCreate(object, (work) => super.create(resource, work, options));
  }

  override watch(resource, scope, request) {
    const isLagging = () => resource === this.laggingResource && scope.labelSelector !== AGENT_WORK_LABEL;
    const onEvent = (event) => isLagging() || request.onEvent(event);
    return super.watch(resource, scope, { ...request, onEvent });
  }
}

let api: InterceptingHub;
let controller: ControllerHarness;

beforeEach(async () => {
  const clock = new FakeClock();
  api = new InterceptingHub(clock);
  await addCluster(api, buildCluster('edge', { labels: { tier: 'a' } }));
  controller = await startController({ api, clock });
  await controller.waitForWriteSession();
});
afterEach(() => controller.stop());

const getStats = () => controller.get(ControllerManager).getStats();
const getTarget = () => controller.getTarget('gpu', 'edge');
const rejectCreates = (error) => (api.interceptCreate = () => Promise.reject(error));
const acceptCreates = () => (api.interceptCreate = (work, create) => create(work));

async function applyModule(options = {}) {
  await api.apply(MODULES, buildModule('gpu', { selector: { tier: 'a' }, ...options }));
  await controller.advanceClock(POLICY_WAIT_MS + 100);
}

test('creates, updates and deletes a work with one write each', async () => {
  await applyModule();
  const { uid } = (await controller.getWork('gpu', 'edge')).metadata;
  await applyModule({ image: 'acme:v2' });
  expect((await controller.getWork('gpu', 'edge')).metadata).toMatchObject({ uid, generation: 2 });
  await applyModule({ selector: { tier: 'b' } });
  await controller.advanceClock(10_000);
  expect([await controller.getWork('gpu', 'edge'), getTarget()]).toEqual([undefined, undefined]);
  expect(getStats()).toMatchObject({ writeCount: 3, writeErrorCount: 0, queueDepth: 0 });
});

test('reports a rejected write, logs it once, and retries with backoff until it succeeds', async () => {
  rejectCreates(new KubeError(403, 'Forbidden', 'exceeded quota'));
  await applyModule();
  await controller.advanceClock(10_000);
  expect(getTarget()).toMatchObject({ reason: 'WriteRefused', message: 'The hub rejected the write: exceeded quota' });
  expect(api.createCount).toBe(6);
  expect(controller.logs.filter(({ msg }) => msg.includes('exceeded quota'))).toHaveLength(1);

  acceptCreates();
  await controller.waitForWork('gpu', 'edge');
  expect([getTarget().reason, getStats().writeErrorCount]).toEqual(['NotApplied', 6]);
});

test('writes an edit immediately, without waiting for the backoff of the previous revision', async () => {
  rejectCreates(new KubeError(422, 'Invalid', 'invalid'));
  await applyModule();
  await controller.advanceClock(10_000);
  acceptCreates();
  await applyModule({ image: 'acme:v2' });
  expect(await controller.getWork('gpu', 'edge')).toBeDefined();
});

test.each([
  ['HTTP 429', new KubeError(429, 'TooManyRequests', 'throttled')],
  ['a connection error', new Error('ECONNRESET')],
])('retries after %s without blocking the target', async (_, error) => {
  rejectCreates(error);
  await applyModule();
  expect([api.createCount, getTarget().reason]).toEqual([1, 'AwaitingDelivery']);
  acceptCreates();
  await controller.waitForWork('gpu', 'edge');
});

test('treats its own work as created if the response and the watch event were lost', async () => {
  api.laggingResource = WORKS;
  api.interceptCreate = (work, create) => create(work).then(() => Promise.reject(new Error('ECONNRESET')));
  await applyModule();
  await controller.advanceClock(10_000);
  expect(api.createCount).toBe(2);
  expect(getTarget()).toMatchObject({ reason: 'NotApplied', revision: expect.any(String) });
});

test('never modifies a foreign work, and polls it without further creates', async () => {
  const foreignWork = await api.create(WORKS, { metadata: { name: 'gpu', namespace: 'edge' }, spec: {} });
  await applyModule();
  await controller.advanceClock(10_000);
  expect([getTarget().reason, api.createCount]).toEqual(['WorkConflict', 1]);
  expect(await controller.getWork('gpu', 'edge')).toEqual(foreignWork);
});

test('reports a work that the hub mutates on write', async () => {
  const mutateWork = (work) => ({ ...work, spec: { ...work.spec, manifestConfigs: [] } });
  const replaceObject = api.replace.bind(api);
  api.interceptCreate = (work, create) => create(mutateWork(work));
  api.replace = (resource, object, options) =>
    replaceObject(resource, resource === WORKS ? mutateWork(object) : object, options);
  await applyModule();
  const expected = { reason: 'WriteRefused', message: expect.stringContaining('mutating webhook') };
  expect(getTarget().findings).toContainEqual(expect.objectContaining(expected));
});

test("keeps a work if a selector edit arrives before the cluster's matching label", async () => {
  await applyModule();
  const { uid } = (await controller.getWork('gpu', 'edge')).metadata;
  api.laggingResource = CLUSTERS;
  await api.patch(CLUSTERS, { name: 'edge' }, { metadata: { labels: { tier: 'b' } } });
  await applyModule({ selector: { tier: 'b' } });
  expect((await controller.getWork('gpu', 'edge')).metadata.uid).toBe(uid);
  expect(getStats().writeCount).toBe(1);
});
