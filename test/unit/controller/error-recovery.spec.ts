import * as fc from 'fast-check';
import { ControllerManager } from '#controller/controller-manager.js';
import { Informers } from '#controller/informers.js';
import { FleetStatusCache } from '#controller/status/fleet-status-cache.js';
import { DesiredModuleStore } from '#controller/target/desired-module-store.js';
import { CLUSTERS, KMM_HUB_LEASE, MODULES, POLICIES, WORKS } from '#fleet/model/names.js';
import { parseWorkContent } from '#fleet/plan/work-content.js';
import { toWorkView } from '#fleet/plan/work-view.js';
import { DEFAULT_RULES } from '#fleet/validation/report.js';
import { KubeError } from '#kube/client/api.js';
import { LEASES } from '#kube/leader-election/lease.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildModule, buildPolicy, setClusterStatus } from '#simulator/objects.js';
import { startController } from '#test/controller-harness.js';
import { createKmmHubModule, EL9, EL9_NEXT, loadRecordedWork } from '#test/fleet.js';
import { buildMountingModule } from '#test/host-volumes.js';

const MODULE_REF = { name: 'gpu' };
const WORK_REF = { name: 'gpu', namespace: 'edge' };

/** Applies `transformObject` to listed and watched objects, and fails with the result of `getInjectedError`. */
class FaultInjectingHub extends MemoryHub {
  transformObject = (object) => object;
  getInjectedError: (resource) => Error | undefined = () => undefined;

  override async list(resource, query) {
    if (this.getInjectedError(resource)) throw this.getInjectedError(resource);
    const page = await super.list(resource, query);
    return { ...page, items: page.items.map(this.transformObject) };
  }

  override async watch(resource, scope, request) {
    if (this.getInjectedError(resource)) throw this.getInjectedError(resource);
    const onEvent = ({ type, object }) => request.onEvent({ type, object: this.transformObject(object) });
    return super.watch(resource, scope, { ...request, onEvent });
  }
}

let clock: FakeClock;
let api: FaultInjectingHub;

beforeEach(async () => {
  clock = new FakeClock();
  api = new FaultInjectingHub(clock);
  await addCluster(api, buildCluster('edge'));
  await api.create(MODULES, buildModule('gpu'));
});

const waitForTarget = (controller, expected, cluster = 'edge') =>
  controller.waitUntil(() => expect(controller.getTarget('gpu', cluster)).toMatchObject(expected));

/** The API server accepts this depth, and JSON.stringify overflows the stack on it. */
const buildDeepArray = () => JSON.parse(`${'['.repeat(9000)}${']'.repeat(9000)}`);

describe('a module that cannot be parsed is Blocked, and keeps its work', () => {
  test('when it is too deeply nested to serialize', async () => {
    api.transformObject = (object) =>
      object.spec?.deep ? { ...object, spec: { ...object.spec, deep: buildDeepArray() } } : object;
    await using controller = await startController({ api, clock });
    const work = await controller.waitForWork('gpu', 'edge');
    await api.patch(MODULES, MODULE_REF, { spec: { deep: true } });
    await controller.waitUntil(() =>
      expect(controller.get(DesiredModuleStore).get('gpu').blocker?.reason).toBe('InvalidSpec'),
    );
    expect(await controller.getWork('gpu', 'edge')).toEqual(work);
  });

  test('when a validation rule throws', async () => {
    await using controller = await startController({ api, clock, rules: { ...DEFAULT_RULES, hostPaths: null } });
    const work = await controller.waitForWork('gpu', 'edge');
    const { spec } = buildMountingModule('gpu', { path: '/dev/gpu', selector: { a: 'b' } });
    await api.patch(MODULES, MODULE_REF, { spec });
    const blocker = { reason: 'InvalidSpec', message: expect.stringContaining('failed with an internal error') };
    await waitForTarget(controller, { findings: expect.arrayContaining([expect.objectContaining(blocker)]) });
    expect(await controller.getWork('gpu', 'edge')).toEqual(work);
  });
});

test('an exception in one reconcile blocks only that target, is logged, and is retried with no event', async () => {
  await addCluster(api, buildCluster('core'));
  await using controller = await startController({ api, clock });
  await controller.waitForWork('gpu', 'edge');
  const throwErrorForEdgeCluster = (_module, cluster) => {
    if (cluster === 'edge') throw new Error('injected fault');
  };
  controller.get(FleetStatusCache).on('targetReconciled', throwErrorForEdgeCluster);

  await api.patch(MODULES, MODULE_REF, { spec: buildModule('gpu', { image: 'acme:v2' }).spec });
  await controller.waitUntil(async () => expect((await controller.getWork('gpu', 'core')).metadata.generation).toBe(2));
  expect(controller.getTarget('gpu', 'edge')).toMatchObject({
    state: 'Blocked',
    message: expect.stringContaining('injected fault'),
  });
  expect(controller.logs).toContainEqual(expect.objectContaining({ msg: 'Reconcile failed', key: 'gpu/edge' }));

  controller.get(FleetStatusCache).off('targetReconciled', throwErrorForEdgeCluster);
  await controller.waitUntil(async () => expect((await controller.getWork('gpu', 'edge')).metadata.generation).toBe(2));
  await waitForTarget(controller, { reason: 'NotApplied' });
});

test('a cluster that cannot be parsed is not treated as deleted, so its work is kept', async () => {
  await using previousLeader = await startController({ api, clock });
  await previousLeader.waitForWork('gpu', 'edge');
  await previousLeader.stop();
  const conditions = [{ type: 'ManagedClusterConditionAvailable', lastTransitionTime: { toString: 1, valueOf: 1 } }];
  await api.patch(CLUSTERS, { name: 'edge' }, { status: { conditions } }, { subresource: 'status' });

  await using controller = await startController({ api, clock });
  await controller.waitForWriteSession();
  await waitForTarget(controller, { state: 'Unreachable' });
  await controller.advanceClock(10_000);
  expect(await controller.getWork('gpu', 'edge')).toBeDefined();
});

test('the work of a module that was deleted without approval is kept, and has a Blocked finding', async () => {
  await using controller = await startController({ api, clock });
  const [{ uid }] = (await controller.waitForWork('gpu', 'edge')).metadata.ownerReferences;
  await api.delete(MODULES, MODULE_REF, { uid });
  await controller.advanceClock(30_000);
  expect(await controller.getWork('gpu', 'edge')).toBeDefined();
  expect(controller.getTarget('gpu', 'edge').findings).toContainEqual(
    expect.objectContaining({ state: 'Blocked', reason: 'ChangeHeld' }),
  );
});

test('the work of a module that was deleted with approval is kept for 3 s, in case its CRD is being deleted', async () => {
  await using controller = await startController({ api, clock });
  const [{ uid }] = (await controller.waitForWork('gpu', 'edge')).metadata.ownerReferences;
  await api.patch(MODULES, MODULE_REF, { metadata: { annotations: { 'modfleet.io/approve-deletion': 'true' } } });
  await api.delete(MODULES, MODULE_REF, { uid });
  await controller.advanceClock(2900);
  expect(await controller.getWork('gpu', 'edge')).toBeDefined();
  await controller.advanceClock(200);
  expect(await controller.getWork('gpu', 'edge')).toBeUndefined();
});

test('nodes without a driver are attributed to a held takeover, not to the mappings', async () => {
  const { dra } = createKmmHubModule().spec.moduleSpec;
  await api.create(MODULES, buildModule('acme', { regexp: '^5', moduleSpec: { dra } }));
  await setClusterStatus(api, buildCluster('edge', { kernels: [EL9, EL9_NEXT, '6.1.0'] }));
  const { metadata, ...work } = loadRecordedWork('kmm-hub-work');
  await api.create(WORKS, { ...work, metadata: { name: 'acme', namespace: 'edge', labels: metadata.labels } });
  const { status } = loadRecordedWork('one-node-unmapped');
  await api.patch(WORKS, { name: 'acme', namespace: 'edge' }, { status }, { subresource: 'status' });
  await using controller = await startController({ api, clock });
  await controller.waitUntil(() => {
    const { message, findings } = controller.getTarget('acme', 'edge');
    expect(message).toContain(`kernel ${EL9_NEXT} is excluded. Adopting the work would`);
    expect(findings.filter(({ reason }) => reason === 'ChangeHeld')).toHaveLength(1);
  });
});

test("when KMM-Hub's Lease is recreated, no target keeps waiting for a rollout", async () => {
  const waves = [{ name: 'all', size: 1, approval: 'Manual' }];
  await api.create(POLICIES, buildPolicy('gpu', { rollout: { waves } }));
  await using controller = await startController({ api, clock });
  await waitForTarget(controller, { message: expect.stringContaining('rollout') });
  await controller.waitUntil(() => expect(controller.get(FleetStatusCache).modules.get('gpu').rollout).not.toBeNull());
  await api.create(LEASES, { metadata: { name: KMM_HUB_LEASE, namespace: 'kmm' } });
  await waitForTarget(controller, { message: 'The work is not written yet' });
});

describe('a work with an arbitrary value in any field of its Module', () => {
  const listPaths = (value, path = []) => [
    path,
    ...Object.entries(typeof value === 'object' ? (value ?? {}) : {}).flatMap(([key, child]) =>
      listPaths(child, [...path, key]),
    ),
  ];
  const createPathArbitrary = ({ spec }) => fc.constantFrom(...listPaths(spec.workload.manifests[0], ['0']));
  const arbitraryValue = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constant({ toString: 1, valueOf: 1 }));
  const setManifestField = (work, path, value) => {
    const fullPath = ['spec', 'workload', 'manifests', ...path];
    fullPath.slice(0, -1).reduce((parent, key) => parent[key], work)[fullPath.at(-1)] = value;
    return work;
  };

  test('can be parsed', async () => {
    const property = fc.property(
      createPathArbitrary(loadRecordedWork('all-available')),
      fc.oneof(arbitraryValue, fc.constant(0).map(buildDeepArray)),
      (path, value) => {
        const work = setManifestField(loadRecordedWork('all-available'), path, value);
        expect(toWorkView(work, 0).hasModuleLabel).toBe(true);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test('is reverted', async () => {
    await using controller = await startController({ api, clock });
    const { spec } = await controller.waitForWork('gpu', 'edge');
    const expectedHash = parseWorkContent(spec).manifestsHash;
    const property = fc.property(createPathArbitrary({ spec }), arbitraryValue, async (path, value) => {
      await api.patch(WORKS, WORK_REF, setManifestField({ spec: structuredClone(spec) }, path, value));
      await controller.waitUntil(async () =>
        expect(parseWorkContent((await api.get(WORKS, WORK_REF)).spec).manifestsHash).toBe(expectedHash),
      );
    });
    await fc.assert(property, { seed: 1, numRuns: 60, endOnFailure: true });
  });
});

describe('a missing CRD', () => {
  const notFoundError = new KubeError(404, 'NotFound', 'the server could not find the requested resource');
  const removeCrd = ({ plural }) => {
    api.getInjectedError = (resource) => (resource.plural === plural ? notFoundError : undefined);
  };
  const getMissingCrdLogs = ({ logs }) => logs.map(({ msg }) => msg).filter((msg) => msg.includes('lacks the CRD'));

  test.each([
    [MODULES, false, 'set MODFLEET_INSTALL_CRD=true'],
    [MODULES, true, 'it creates one at startup'],
    [WORKS, true, 'check that this is an OCM hub'],
  ])('is logged with its remediation (%#)', async (resource, installsCrd, remediation) => {
    removeCrd(resource);
    await using controller = await startController({ api, clock, installsCrd });
    await controller.waitUntil(() =>
      expect(getMissingCrdLogs(controller)).toEqual([expect.stringContaining(remediation)]),
    );
  });

  test('of policies is not logged as the cause of a hub outage', async () => {
    removeCrd(POLICIES);
    await using controller = await startController({ api, clock });
    await controller.waitForWork('gpu', 'edge');
    api.getInjectedError = () => new KubeError(401, 'Unauthorized', 'Unauthorized');
    await controller.waitUntil(() => expect(controller.get(Informers).policies.isFresh).toBe(false));
    expect(getMissingCrdLogs(controller)).toEqual([]);
  });
});

test('queueDepth counts pending reconciles, also on a replica that writes nothing', async () => {
  await addCluster(api, buildCluster('core'));
  await using controller = await startController({ api, clock, mode: 'observe' });
  await waitForTarget(controller, { reason: 'AwaitingDelivery' });
  const getQueueDepth = () => controller.get(ControllerManager).getStats().queueDepth;
  expect(getQueueDepth()).toBe(0);

  for (const cluster of ['edge', 'core']) controller.get(Informers).emit('clusterChanged', cluster);
  // A target and an agent work for each cluster.
  expect(getQueueDepth()).toBe(4);
  await controller.advanceClock(0);
  expect(getQueueDepth()).toBe(0);
});
