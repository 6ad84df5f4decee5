import { pino } from 'pino';
import { CLUSTERS, WORKS } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import { Informer } from '#kube/cache/informer.js';
import { type KubeApi, type ListScope, TYPE_NOT_SERVED, type WatchEvent } from '#kube/client/api.js';
import { LeaderElector } from '#kube/leader-election/leader-elector.js';
import { CONFIG_MAPS, NAMESPACES } from '#kube/client/resources.js';
import { systemClock } from '#kube/workqueue/clock.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { buildCluster, addCluster, buildModule, buildNamespace, KERNEL } from '#simulator/objects.js';
import { WORK_FINALIZER } from '#simulator/work-status.js';
import { SpokeSimulator } from '#simulator/spoke-simulator.js';
import type { SpokeBehavior } from '#simulator/kmm.js';
import { waitUntil } from '#test/wait-until.js';
import { HUB_TOOLS, TestHub } from '#test/hub.js';
import { describeWithTools } from '#test/tools.js';

/** The API server behavior that the service depends on. The in-memory hub must match it. */
function describeApiContract(getApi: () => KubeApi): void {
  let api: KubeApi;
  let namespace: string;
  let namespaceCount = 0;
  beforeEach(async () => {
    api = getApi();
    namespace = `contract-${++namespaceCount}`;
    await api.create(NAMESPACES, buildNamespace(namespace));
  });

  const buildSpec = (name: string) => ({ workload: { manifests: [buildNamespace(name)] } });
  const buildWork = (name: string, metadata = {}): Manifest => ({
    ...{ apiVersion: WORKS.apiVersion, kind: WORKS.kind },
    metadata: { name, namespace, ...metadata },
    spec: buildSpec('first'),
  });
  const createWork = (name: string, metadata = {}) => api.create(WORKS, buildWork(name, metadata));
  const getWork = (name: string) => api.get<Manifest>(WORKS, { name, namespace });
  const deleteWork = ({ metadata }: Manifest) => api.delete(WORKS, metadata, { uid: metadata.uid! });
  const listWorkNames = async (scope: ListScope) =>
    (await api.list(WORKS, { namespace, ...scope })).items.map(({ metadata }) => metadata.name).sort();
  const expectStatus = (request: Promise<unknown>, status: number) => expect(request).rejects.toMatchObject({ status });
  const APPLIED_STATUS = {
    conditions: [
      { type: 'Applied', status: 'True', reason: 'Done', message: '', lastTransitionTime: '2027-01-01T00:00:00Z' },
    ],
  };

  test('create assigns a UID, ignores `status`, and rejects a duplicate', async () => {
    const createdWork = await api.create(WORKS, { ...buildWork('a'), status: APPLIED_STATUS });
    expect(createdWork.metadata).toMatchObject({ uid: expect.any(String), generation: 1 });
    expect(createdWork.metadata.creationTimestamp).toMatch(/^[\d-]+T[\d:]+Z$/);
    expect(createdWork.status).toBeUndefined();
    expect(await getWork('a')).toEqual(createdWork);
    await expect(createWork('a')).rejects.toMatchObject({ status: 409, reason: 'AlreadyExists' });
  });

  test('get returns undefined for a deleted object, and updates fail', async () => {
    const deletedWork = await createWork('a');
    await deleteWork(deletedWork);
    expect(await getWork('a')).toBeUndefined();
    await expectStatus(api.patch(WORKS, deletedWork.metadata, { spec: buildSpec('second') }), 404);
    await expectStatus(deleteWork(deletedWork), 404);
    await expect(api.replace(WORKS, deletedWork)).rejects.toThrow();
    expect((await createWork('a')).metadata.uid).not.toBe(deletedWork.metadata.uid);
  });

  test('only a spec change increments `generation`, and a no-op update keeps `resourceVersion`', async () => {
    const originalWork = await createWork('a');
    expect((await api.replace(WORKS, originalWork)).metadata.resourceVersion).toBe(
      originalWork.metadata.resourceVersion,
    );
    const labeledWork = await api.patch<Manifest>(WORKS, originalWork.metadata, { metadata: { labels: { a: 'b' } } });
    expect(labeledWork.metadata.generation).toBe(1);
    expect(Number(labeledWork.metadata.resourceVersion)).toBeGreaterThan(Number(originalWork.metadata.resourceVersion));
    expect((await api.replace(WORKS, { ...labeledWork, spec: buildSpec('second') })).metadata.generation).toBe(2);
  });

  test('spec and status are updated independently', async () => {
    const originalWork = await createWork('a');
    const workWithStatus = await api.replace(
      WORKS,
      { ...originalWork, spec: buildSpec('second'), status: APPLIED_STATUS },
      { subresource: 'status' },
    );
    expect(workWithStatus).toMatchObject({
      spec: originalWork.spec,
      status: APPLIED_STATUS,
      metadata: { generation: 1 },
    });
    const editedWork = await api.replace(WORKS, { ...workWithStatus, spec: buildSpec('third'), status: {} });
    expect(editedWork).toMatchObject({ spec: buildSpec('third'), status: APPLIED_STATUS });
  });

  test('a stale resourceVersion or a different UID fails the precondition', async () => {
    const staleWork = await createWork('a');
    const { uid, resourceVersion } = staleWork.metadata;
    const currentWork = await api.patch(WORKS, staleWork.metadata, { spec: buildSpec('second') });
    await expectStatus(api.replace(WORKS, staleWork), 409);
    await expectStatus(api.replace(WORKS, { ...staleWork, status: APPLIED_STATUS }, { subresource: 'status' }), 409);
    await expectStatus(api.replace(WORKS, buildWork('a')), 422);
    await expectStatus(
      api.patch(WORKS, staleWork.metadata, { metadata: { resourceVersion }, spec: staleWork.spec }),
      409,
    );
    await expect(
      api.patch(WORKS, staleWork.metadata, { metadata: { uid: 'other' }, spec: staleWork.spec }),
    ).rejects.toThrow(/uid/i);
    await expectStatus(api.delete(WORKS, staleWork.metadata, { uid: 'other' }), 409);
    await expectStatus(api.delete(WORKS, staleWork.metadata, { uid: uid!, resourceVersion }), 409);
    expect(await getWork('a')).toEqual(currentWork);
  });

  test.each([
    ['an aborted signal', { signal: AbortSignal.abort(new Error('leadership lost')) }, 'leadership lost'],
    ['`isAllowed` returning false', { isAllowed: () => false }, 'no longer allowed to write'],
  ])('%s cancels every write', async (_, options, expectedMessage) => {
    const originalWork = await createWork('a');
    const { metadata } = originalWork;
    const spec = buildSpec('second');
    for (const sendWrite of [
      () => api.create(WORKS, buildWork('b'), options),
      () => api.apply(WORKS, buildWork('b'), options),
      () => api.replace(WORKS, { ...originalWork, spec }, options),
      () => api.patch(WORKS, metadata, { spec }, options),
      () => api.delete(WORKS, metadata, { uid: metadata.uid! }, options),
    ]) {
      await expect(sendWrite()).rejects.toThrow(expectedMessage);
    }
    expect([await getWork('a'), await getWork('b')]).toEqual([originalWork, undefined]);
  });

  test('a patch merges maps, and null deletes a key', async () => {
    const { metadata } = await createWork('a', { labels: { kept: '1', dropped: '2' } });
    const patchedWork = await api.patch<Manifest>(WORKS, metadata, {
      metadata: { labels: { dropped: null, added: '3' } },
    });
    expect(patchedWork.metadata.labels).toEqual({ kept: '1', added: '3' });
  });

  test('apply creates, then updates, and keeps the fields of other managers', async () => {
    const { metadata } = await api.apply(WORKS, buildWork('a'));
    await api.patch(WORKS, metadata, { metadata: { labels: { external: '1' } } });
    expect(await api.apply(WORKS, { ...buildWork('a'), spec: buildSpec('second') })).toMatchObject({
      metadata: { uid: metadata.uid, labels: { external: '1' } },
      spec: buildSpec('second'),
    });
  });

  test('a finalizer blocks a deletion, which increments `generation`', async () => {
    const finalizedWork = await createWork('a', { finalizers: ['example.com/cleanup'] });
    await deleteWork(finalizedWork);
    expect((await getWork('a'))!.metadata).toMatchObject({ deletionTimestamp: expect.any(String), generation: 2 });
    await api.patch(WORKS, finalizedWork.metadata, { metadata: { finalizers: [] } });
    expect(await getWork('a')).toBeUndefined();
  });

  test('create fails in a terminating namespace', async () => {
    const finalizers = ['example.com/cleanup'];
    const { metadata } = await api.patch(NAMESPACES, { name: namespace }, { metadata: { finalizers } });
    await api.delete(NAMESPACES, metadata, { uid: metadata.uid! });
    let attempt = 0;
    // kube-apiserver's admission reads namespaces from a cache.
    await waitUntil(() => expectStatus(createWork(`work-${attempt++}`), 403));
  });

  test('lists by namespace, label and name', async () => {
    await Promise.all([
      createWork('a', { labels: { ring: 'canary' } }),
      createWork('b', { labels: { ring: 'rest' } }),
      createWork('c'),
    ]);
    expect(await listWorkNames({})).toEqual(['a', 'b', 'c']);
    expect(await listWorkNames({ labelSelector: 'ring' })).toEqual(['a', 'b']);
    expect(await listWorkNames({ labelSelector: 'ring!=rest' })).toEqual(['a', 'c']);
    expect(await listWorkNames({ fieldSelector: 'metadata.name=b' })).toEqual(['b']);
    expect(await listWorkNames({ namespace: 'default' })).toEqual([]);
  });

  test('the pages of a list are one consistent snapshot', async () => {
    await createWork('a');
    const lastWork = await createWork('b');
    const firstPage = await api.list(WORKS, { namespace, limit: 1 });
    await Promise.all([deleteWork(lastWork), createWork('c')]);
    const secondPage = await api.list(WORKS, { namespace, limit: 1, continue: firstPage.metadata.continue });
    expect([...firstPage.items, ...secondPage.items].map(({ metadata }) => metadata.name)).toEqual(['a', 'b']);
    expect(secondPage.metadata.resourceVersion).toBe(firstPage.metadata.resourceVersion);
    expect(secondPage.metadata.continue).toBeFalsy();
  });

  test('a watch replays from a resourceVersion, applies its selector, and ends at its timeout', async () => {
    const scope = { namespace, labelSelector: 'owner' };
    const setOwnerLabel = (name: string, owner: string | null) =>
      api.patch(WORKS, { name, namespace }, { metadata: { labels: { owner } } });
    await createWork('before', { labels: { owner: '1' } });
    const { resourceVersion } = (await api.list(WORKS, scope)).metadata;
    const firstWork = await createWork('a', { labels: { owner: '1' } });
    await createWork('b');
    await setOwnerLabel('a', '2');
    await setOwnerLabel('b', '1');
    await setOwnerLabel('b', null);
    await deleteWork(firstWork);
    const events: WatchEvent<Manifest>[] = [];
    const { signal } = new AbortController();
    await api.watch<Manifest>(WORKS, scope, {
      resourceVersion,
      timeoutSeconds: 1,
      signal,
      onEvent: (event) => events.push(event),
    });
    const changes = events.filter(({ type }) => type !== 'BOOKMARK');
    expect(changes.map(({ type, object }) => `${type} ${object.metadata.name}`)).toEqual([
      ...['ADDED a', 'MODIFIED a', 'ADDED b', 'DELETED b', 'DELETED a'],
    ]);
    const versions = changes.map(({ object }) => Number(object.metadata.resourceVersion));
    expect(versions).toEqual([...new Set(versions)].sort((a, b) => a - b));
  });

  test('a watch delivers new events until it is aborted', async () => {
    // The first list of a type initializes the watch cache, whose oldest resourceVersion may then exceed the list's.
    let attemptCount = 0;
    await waitUntil(async () => {
      const { resourceVersion } = (await api.list(CLUSTERS, {})).metadata;
      const controller = new AbortController();
      const onEvent = ({ type }: WatchEvent<unknown>) => type === 'ADDED' && controller.abort();
      const watchPromise = api.watch(
        CLUSTERS,
        {},
        { resourceVersion, timeoutSeconds: 60, signal: controller.signal, onEvent },
      );
      await Promise.all([
        expect(watchPromise).rejects.toMatchObject({ name: 'AbortError' }),
        api.create(CLUSTERS, buildCluster(`${namespace}-${attemptCount++}`)),
      ]);
    });
  });
}

describe('the in-memory hub', () => {
  const hub = new MemoryHub();
  describeApiContract(() => hub);
});

describeWithTools(HUB_TOOLS, 'kube-apiserver', () => {
  let hub: TestHub;
  beforeAll(async () => void (hub = await TestHub.start()));
  afterAll(() => hub?.stop());

  describeApiContract(() => hub.api);

  test('a type that is not served is an error, and not a missing object', async () => {
    for (const resource of [
      { ...WORKS, plural: 'others' },
      { ...WORKS, group: 'example.com' },
    ]) {
      await expect(hub.api.get(resource, { name: 'a' })).rejects.toMatchObject({
        status: 404,
        reason: TYPE_NOT_SERVED,
      });
    }
  });

  test('one 410 Gone makes an informer relist, which finds a deletion that no watch delivered', async () => {
    const scope = { namespace: 'expired-watch' };
    await hub.kube.createNamespace(scope.namespace);
    const { metadata } = await hub.api.create(CONFIG_MAPS, { metadata: { name: 'deleted', ...scope } });
    const outdatedPages = [await hub.api.list(CONFIG_MAPS, scope)];
    await hub.deleteObject(CONFIG_MAPS, metadata);
    // The new watch cache has no event from before the restart.
    await hub.kube.restartApiServer();
    const { resourceVersion } = outdatedPages[0].metadata;
    const watchRequest = { resourceVersion, timeoutSeconds: 1, signal: new AbortController().signal, onEvent() {} };
    await waitUntil(() =>
      expect(hub.api.watch(CONFIG_MAPS, scope, watchRequest)).rejects.toMatchObject({ status: 410 }),
    );

    // A real disconnection would also cause a relist, so the first list returns the page from before the restart.
    const api = {
      list: async (resource, options) => outdatedPages.pop() ?? hub.api.list(resource, options),
      watch: (...args) => hub.api.watch(...args),
    };
    const cachedNames = [];
    // With the system clock, a slow watch would also cause a relist.
    const clock = new FakeClock();
    const informer = new Informer(api, CONFIG_MAPS, {
      clock,
      log: pino({ enabled: false }),
      scope,
      transform: (configMap) => configMap.metadata.name,
      onChange: (name) => cachedNames.push(name),
    });
    informer.start();
    await waitUntil(async () => {
      await clock.advance(50);
      expect(cachedNames).toStrictEqual(['deleted', undefined]);
    }).finally(() => informer.stop());
    expect(informer.errorCount).toBe(1);
  });

  test('exactly one candidate is leader, and releases the Lease on stop', async () => {
    const options = { namespace: 'default', name: 'test', log: pino({ enabled: false }), onChange: () => undefined };
    const candidates = ['a', 'b', 'c'].map(
      (identity) => new LeaderElector(hub.api, { clock: systemClock, ...options, identity }),
    );
    const getLeaders = () => candidates.filter((candidate) => candidate.isLeader());
    for (const candidate of candidates) candidate.start();
    for (let stoppedCount = 0; stoppedCount < candidates.length; stoppedCount++) {
      await waitUntil(() => expect(getLeaders()).not.toEqual([]));
      expect(getLeaders()).toHaveLength(1);
      await getLeaders()[0]!.stop();
    }
  });

  test("simulated spokes report the status of the service's works, and remove their finalizers", async () => {
    const nodes = ['a', 'b', 'c'].map((name) => ({ name, kernel: KERNEL, labels: { gpu: 'true' } }));
    let behavior: SpokeBehavior = {};
    const getSpoke = (name: string) => (name === 'edge' ? { name, nodes } : undefined);
    const spokes = new SpokeSimulator(hub.api, { getSpoke, getBehavior: () => behavior });
    const setBehavior = (nextBehavior: SpokeBehavior): void => {
      behavior = nextBehavior;
      spokes.refreshCluster('edge');
    };
    spokes.start();
    try {
      await Promise.all([hub.startLeader(), addCluster(hub.api, buildCluster('edge', { labels: { gpu: 'true' } }))]);
      await hub.apply(buildModule('gpu', { selector: { gpu: 'true' } }));
      expect((await hub.waitForTargetStatus('gpu', 'edge', 'Healthy/Available')).message).toBe(
        'Available on 3 of 3 nodes',
      );
      setBehavior({ getNodeOutcome: (_, index) => (index === 0 ? 'unloaded' : 'available'), blocksDeletion: true });
      await hub.waitForTargetStatus('gpu', 'edge', 'Degraded/NodesUnavailable');
      await hub.labelCluster('edge', { gpu: null });
      await waitUntil(async () =>
        expect((await hub.waitForWork('gpu', 'edge')).metadata).toMatchObject({
          deletionTimestamp: expect.any(String),
          finalizers: [WORK_FINALIZER],
        }),
      );
      setBehavior({});
      await waitUntil(async () => expect(await hub.findWork('gpu', 'edge')).toBeUndefined());
    } finally {
      await spokes.stop();
    }
  });
});
