import { Previewer } from '#controller/preview/previewer.js';
import { CLUSTERS, MODULE_LABEL, MODULES, POLICIES, WORKS } from '#fleet/model/names.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildPolicy } from '#simulator/objects.js';
import { WORK_FINALIZER } from '#simulator/work-status.js';
import { startController, type ControllerHarness } from '#test/controller-harness.js';
import { buildClaimPolicy, buildMountingModule, POLICY_REQUIRED, type HostMountOptions } from '#test/host-volumes.js';

const CONFLICT_STATUS = 'Blocked/HostVolumeConflict';
const AVAILABLE_PLUGIN_STATE = { counts: { devicePlugin: { matching: 2, desired: 2, available: 2 } } };
const BULK_CLUSTERS = Array.from({ length: 12 }, (_, index) => `site-${index}`);

describe('host volume claims', () => {
  const clock = new FakeClock();
  const api = new MemoryHub(clock);
  let controller: ControllerHarness;
  beforeAll(async () => {
    await addCluster(api, buildCluster('edge', { labels: { edge: 'true' } }));
    for (const name of BULK_CLUSTERS) await addCluster(api, buildCluster(name, { labels: { bulk: 'true' } }));
    controller = await startController({ api, clock });
  });
  afterAll(() => controller.stop());

  const buildEdgeModule = (name: string, mount: HostMountOptions) =>
    buildMountingModule(name, { selector: { edge: 'true' }, ...mount });

  async function applyClaimingModule(name: string, mount: HostMountOptions): Promise<void> {
    await controller.apply(buildClaimPolicy(name));
    await controller.apply(buildEdgeModule(name, { annotations: POLICY_REQUIRED, ...mount }));
  }

  async function waitForConflict(name: string): Promise<string> {
    const { message } = await controller.waitForTargetStatus(name, 'edge', CONFLICT_STATUS);
    expect(await controller.getWork(name, 'edge')).toBeUndefined();
    return message;
  }

  async function restartController() {
    await controller.stop();
    controller = await startController({ api, clock });
    await controller.waitForWriteSession();
  }

  const setFinalizers = (name: string, finalizers: string[]) =>
    api.patch(WORKS, { name, namespace: 'edge' }, { metadata: { finalizers } });

  test('a held path blocks another writer, but not a reader or a module for other nodes', async () => {
    await applyClaimingModule('vfio', { path: '/dev/vfio', nodes: { pool: 'a' } });
    await controller.reportWorkStatus('vfio', 'edge', AVAILABLE_PLUGIN_STATE);
    await controller.apply(buildEdgeModule('nic', { path: '/dev//vfio/7/' }));
    await controller.apply(buildEdgeModule('reader', { path: '/dev/vfio', readOnly: true }));
    await controller.apply(buildEdgeModule('other-pool', { path: '/dev/vfio', nodes: { pool: 'b' } }));
    expect(await waitForConflict('nic')).toBe(
      'Module vfio holds /dev/vfio (single-node-single-writer, read-write), ' +
        'so volume device cannot claim /dev/vfio/7 (single-node-multi-writer, read-write)',
    );
    for (const name of ['reader', 'other-pool']) await controller.waitForWork(name, 'edge');
    await controller.waitForTargetStatus('vfio', 'edge', 'Healthy/Available');
  });

  test('a preview reports the conflict in both directions, and writes nothing', async () => {
    const requestPlan = (module: object, policy?: object) => controller.get(Previewer).previewModule(module, policy);
    const buildBlockedPlan = (holder: string) => ({
      gained: { count: 0 },
      blocked: [{ reason: 'HostVolumeConflict', examples: ['edge'], message: expect.stringContaining(holder) }],
    });
    expect(await requestPlan(buildEdgeModule('new', { path: '/dev', nodes: { pool: 'a' } }))).toMatchObject(
      buildBlockedPlan('vfio holds'),
    );
    const otherPoolModule = buildEdgeModule('new', { path: '/dev/vfio', nodes: { pool: 'b' } });
    expect(await requestPlan(otherPoolModule)).toMatchObject({ gained: { count: 1 }, blocked: [] });
    expect(await requestPlan(otherPoolModule, buildClaimPolicy('new'))).toMatchObject(
      buildBlockedPlan('other-pool holds'),
    );
    expect(await controller.getWork('new', 'edge')).toBeUndefined();
  });

  test("a blocked module waits until the holder's work is finalized, across a restart", async () => {
    await setFinalizers('vfio', [WORK_FINALIZER]);
    await api.patch(
      MODULES,
      { name: 'vfio' },
      { metadata: { annotations: { 'modfleet.io/approve-deletion': 'true' } } },
    );
    for (const resource of [MODULES, POLICIES]) {
      const { metadata } = await api.get(resource, { name: 'vfio' });
      await api.delete(resource, metadata, { uid: metadata.uid });
    }
    await controller.waitUntil(async () =>
      expect((await controller.waitForWork('vfio', 'edge')).metadata.deletionTimestamp).toBeDefined(),
    );
    await restartController();
    await waitForConflict('nic');
    await setFinalizers('vfio', []);
    await controller.waitForWork('nic', 'edge');
  });

  test('a blocked module waits until an update without the claim is applied', async () => {
    await applyClaimingModule('fpga', { path: '/dev/fpga' });
    await controller.reportWorkStatus('fpga', 'edge', AVAILABLE_PLUGIN_STATE);
    await controller.waitForTargetStatus('fpga', 'edge', 'Healthy/Available');
    await controller.apply(buildEdgeModule('flasher', { path: '/dev/fpga' }));
    await waitForConflict('flasher');
    await controller.apply(buildEdgeModule('fpga', { path: '/dev/fpga-next', annotations: POLICY_REQUIRED }));
    await controller.waitForTargetStatus('fpga', 'edge', 'Degraded/NotApplied');
    await waitForConflict('flasher');
    await controller.reportWorkStatus('fpga', 'edge', { ...AVAILABLE_PLUGIN_STATE, applyError: 'injected fault' });
    await controller.waitForTargetStatus('fpga', 'edge', 'Failed/ApplyFailed');
    await waitForConflict('flasher');
    await controller.reportWorkStatus('fpga', 'edge', AVAILABLE_PLUGIN_STATE);
    await controller.waitForWork('flasher', 'edge');
  });

  test("a cluster that keeps an earlier revision keeps the access mode of that revision's removed volume", async () => {
    await applyClaimingModule('kept', { path: '/dev/kept' });
    await controller.reportWorkStatus('kept', 'edge', AVAILABLE_PLUGIN_STATE);
    await controller.apply(buildEdgeModule('waiting', { path: '/dev/kept' }));
    await waitForConflict('waiting');
    const pins = [{ selector: { matchLabels: { edge: 'true' } } }];
    await controller.apply(buildPolicy('kept', { ...buildClaimPolicy('kept').spec, pins }));
    await controller.apply(buildEdgeModule('kept', { annotations: POLICY_REQUIRED }));
    await controller.apply(buildPolicy('kept', { pins, hostVolumes: null }));
    await controller.advanceClock(3000);
    await controller.reportWorkStatus('kept', 'edge', AVAILABLE_PLUGIN_STATE);
    await controller.advanceClock(3000);
    await waitForConflict('waiting');
  });

  test('a delivered module keeps its claim against an older one', async () => {
    await applyClaimingModule('older', { path: '/dev/tpu', selector: { tpu: 'true' } });
    await controller.apply(buildEdgeModule('newer', { path: '/dev/tpu' }));
    await controller.reportWorkStatus('newer', 'edge', AVAILABLE_PLUGIN_STATE);
    await api.patch(CLUSTERS, { name: 'edge' }, { metadata: { labels: { tpu: 'true' } } });
    expect(await waitForConflict('older')).toMatch(/^Module newer holds/);
    await controller.waitForTargetStatus('newer', 'edge', 'Healthy/Available');
  });

  test('two delivered modules that conflict keep their works, and are Blocked until the access mode is relaxed', async () => {
    const moduleNames = ['one', 'two'];
    for (const name of moduleNames) await controller.apply(buildEdgeModule(name, { path: '/dev/kfd' }));
    const initialWorks = [];
    for (const name of moduleNames)
      initialWorks.push(await controller.reportWorkStatus(name, 'edge', AVAILABLE_PLUGIN_STATE));
    for (const name of moduleNames) await controller.waitForTargetStatus(name, 'edge', 'Healthy/Available');
    await controller.apply(buildClaimPolicy('two'));
    for (const [index, name] of moduleNames.entries()) {
      const { message, components } = await controller.waitForTargetStatus(name, 'edge', CONFLICT_STATUS);
      expect(message).toContain(`Module ${moduleNames[1 - index]} holds /dev/kfd`);
      expect(components).toEqual(AVAILABLE_PLUGIN_STATE.counts);
      expect(await controller.waitForWork(name, 'edge')).toEqual(initialWorks[index]);
    }
    await controller.apply(buildClaimPolicy('two', 'single-node-multi-writer'));
    for (const name of moduleNames) await controller.waitForTargetStatus(name, 'edge', 'Healthy/Available');
  });

  test('a mount that its own access mode forbids is not delivered', async () => {
    await controller.apply(buildClaimPolicy('mismatched', 'single-node-reader-only'));
    await controller.apply(buildEdgeModule('mismatched', { path: '/sys/bus', annotations: POLICY_REQUIRED }));
    const { message } = await controller.waitForTargetStatus('mismatched', 'edge', 'Blocked/InvalidSpec');
    expect(message).toContain('single-node-reader-only forbids writing, but volume device is mounted read-write');
    expect(await controller.getWork('mismatched', 'edge')).toBeUndefined();
  });

  describe('of modules that are created concurrently', () => {
    const getModuleNames = (device: string) => ['c', 'b', 'a'].map((suffix) => `${device}-${suffix}`);

    async function createModulesConcurrently(device: string): Promise<void> {
      const mount = { path: `/dev/${device}`, selector: { bulk: 'true' }, annotations: POLICY_REQUIRED };
      await Promise.all(
        getModuleNames(device).flatMap((name) => [
          controller.apply(buildMountingModule(name, mount)),
          controller.apply(buildClaimPolicy(name)),
        ]),
      );
    }

    /** Returns the holder on each cluster, once the other modules are blocked by it. */
    function waitForHolders(device: string): Promise<string[]> {
      return controller.waitUntil(async () => {
        const { items } = await api.list(WORKS, { labelSelector: MODULE_LABEL });
        const works = items.map(({ metadata }) => metadata).filter(({ name }) => name.startsWith(device));
        expect(works.map(({ namespace }) => namespace).sort()).toEqual(BULK_CLUSTERS.toSorted());
        for (const { name, namespace } of works) {
          for (const blockedModule of getModuleNames(device).filter((candidate) => candidate !== name))
            expect(controller.getTarget(blockedModule, namespace).message).toContain(`Module ${name} holds`);
        }
        return works.map(({ name }) => name);
      });
    }

    test('exactly one holds the path on each cluster, also after a restart', async () => {
      await createModulesConcurrently('npu');
      const initialHolders = await waitForHolders('npu');
      await controller.stop();
      await createModulesConcurrently('dpu');
      await restartController();
      expect(await waitForHolders('npu')).toEqual(initialHolders);
      expect(new Set(await waitForHolders('dpu')).size).toBe(1);
    });
  });
});
