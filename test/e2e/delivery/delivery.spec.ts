import { CLUSTERS, MODULE_LABEL, MODULES, WORKS } from '#fleet/model/names.js';
import { EVENTS } from '#kube/client/resources.js';
import { buildCluster, buildModule } from '#simulator/objects.js';
import { WORK_FINALIZER } from '#simulator/work-status.js';
import { waitUntil } from '#test/wait-until.js';
import { EL9, EL9_NEXT, UBUNTU } from '#test/fleet.js';
import { HUB_TOOLS, createLoadedReport, TestHub } from '#test/hub.js';
import { describeWithTools } from '#test/tools.js';

describeWithTools(HUB_TOOLS, 'delivery', () => {
  let hub: TestHub;
  beforeAll(async () => {
    hub = await TestHub.start();
    await hub.startLeader();
  });
  afterAll(() => hub?.stop());

  // Each test has its own module and clusters, which share a name prefix.
  const buildTestModule = (name, options = {}) =>
    buildModule(name, { selector: { test: name }, regexp: '^5', image: 'acme:v1-$KERNEL_FULL_VERSION', ...options });
  const addTestCluster = (name, cluster = name, options = {}) =>
    hub.addCluster(cluster, { labels: { test: name }, ...options });
  async function deliverHealthyModule(name) {
    await addTestCluster(name);
    await hub.apply(buildTestModule(name));
    await hub.reportWorkStatus(name, name, createLoadedReport(3));
    await hub.waitForTargetStatus(name, name, 'Healthy/Available');
    return hub.waitForWork(name, name);
  }
  const patchWork = (name, patch) => hub.api.patch(WORKS, { name, namespace: name }, patch);
  const getWorkVersion = async (name) => (await hub.waitForWork(name, name)).metadata.resourceVersion;
  const waitUntilWorkDeleted = (name, cluster = name) =>
    waitUntil(async () => expect(await hub.findWork(name, cluster)).toBeUndefined());
  const waitForImages = (name, images) =>
    waitUntil(async () => expect(await hub.getWorkImages(name, name)).toEqual(images));

  test.concurrent(
    'a module becomes one work for each selected cluster, and their feedback reaches REST and its status',
    async () => {
      await Promise.all([
        addTestCluster('new', 'new-a'),
        addTestCluster('new', 'new-b', { kernels: [UBUNTU, EL9] }),
        addTestCluster('other', 'new-c'),
      ]);
      const module = await hub.apply(buildTestModule('new'));
      await hub.waitForTargetStatus('new', 'new-a', 'Degraded/NotApplied');
      const work = await hub.reportWorkStatus('new', 'new-a', createLoadedReport(3));
      await hub.reportWorkStatus('new', 'new-b', createLoadedReport(3, 2));

      expect(work.metadata).toMatchObject({
        labels: { [MODULE_LABEL]: 'new' },
        ownerReferences: [{ uid: module.metadata.uid, controller: true }],
      });
      expect(await hub.waitForTargetStatus('new', 'new-b', 'Degraded/KernelUnmapped')).toMatchObject({
        message: `1 of 3 nodes has no driver: no mapping covers kernel ${UBUNTU}`,
        revision: work.metadata.annotations['modfleet.io/revision'],
        upToDate: true,
      });
      expect(await hub.service.get('/modules/new')).toMatchObject({
        state: 'Degraded',
        targets: 2,
        states: { Healthy: 1, Degraded: 1 },
        components: { moduleLoader: { matching: 6, desired: 5, available: 5 } },
      });
      expect(await hub.findWork('new', 'new-c')).toBeUndefined();
      await waitUntil(async () => {
        expect((await hub.api.get(MODULES, { name: 'new' })).status).toEqual({
          numberDesired: 2,
          numberApplied: 2,
          numberDegraded: 1,
        });
        const { items } = await hub.api.list(EVENTS, { fieldSelector: 'involvedObject.name=new' });
        expect(items).toContainEqual(expect.objectContaining({ type: 'Warning', reason: 'Degraded' }));
      });
    },
  );

  test.concurrent(
    'an update keeps foreign labels, annotations and finalizers, and is up to date only once it is applied',
    async () => {
      const initialWork = await deliverHealthyModule('update');
      await patchWork('update', {
        metadata: { labels: { team: 'a' }, annotations: { note: 'b' }, finalizers: [WORK_FINALIZER] },
      });
      await hub.apply(buildTestModule('update', { image: 'acme:v2' }));
      await waitForImages('update', { [EL9]: 'acme:v2' });
      expect((await hub.waitForWork('update', 'update')).metadata).toMatchObject({
        uid: initialWork.metadata.uid,
        generation: 2,
        labels: { team: 'a' },
        annotations: { note: 'b' },
        finalizers: [WORK_FINALIZER],
      });
      expect((await hub.waitForTargetStatus('update', 'update', 'Degraded/NotApplied')).upToDate).toBe(false);
      await hub.reportWorkStatus('update', 'update', createLoadedReport(3));
      expect((await hub.waitForTargetStatus('update', 'update', 'Healthy/Available')).upToDate).toBe(true);
    },
  );

  test.concurrent('a semantically equivalent edit writes nothing', async () => {
    const { metadata } = await deliverHealthyModule('same');
    const module = buildTestModule('same', { moduleSpec: { tolerations: [] } });
    module.spec.moduleSpec.moduleLoader.container.modprobe.dirName = '/opt';
    const { generation } = (await hub.apply(module)).metadata;
    await hub.updateClusterStatus('same', { kernels: [UBUNTU, `${EL9}+`, EL9] });
    await waitUntil(async () => {
      expect(await hub.service.get('/modules/same')).toMatchObject({ generation, upToDate: 1 });
      expect((await hub.service.get('/clusters/same')).kernels).toEqual([EL9, UBUNTU]);
    });
    expect(await getWorkVersion('same')).toBe(metadata.resourceVersion);
  });

  test.concurrent('a deselected cluster is Removing until its agent removes the finalizer', async () => {
    await deliverHealthyModule('deselect');
    await patchWork('deselect', { metadata: { finalizers: [WORK_FINALIZER] } });
    await hub.labelCluster('deselect', { test: null });
    await waitUntil(async () =>
      expect((await hub.waitForWork('deselect', 'deselect')).metadata).toMatchObject({
        deletionTimestamp: expect.any(String),
        finalizers: [WORK_FINALIZER],
      }),
    );
    expect((await hub.waitForTargetStatus('deselect', 'deselect', 'Removing/Removing')).lastKnown.state).toBe(
      'Healthy',
    );
    await patchWork('deselect', { metadata: { finalizers: null } });
    await waitUntil(() => expect(hub.getTarget('deselect', 'deselect')).rejects.toThrow('404'));
  });

  test.concurrent('deleting a module deletes its works and rows, and it can be recreated', async () => {
    await deliverHealthyModule('delete');
    await hub.deleteModule('delete');
    await waitUntilWorkDeleted('delete');
    await waitUntil(async () => expect((await hub.service.get('/targets?module=delete')).total).toBe(0));
    await expect(hub.service.get('/modules/delete')).rejects.toThrow('404');
    await hub.apply(buildTestModule('delete'));
    await waitForImages('delete', { [EL9]: `acme:v1-${EL9}` });
  });

  test.concurrent('a module that is recreated immediately owns a new work', async () => {
    await deliverHealthyModule('recreate');
    await hub.deleteModule('recreate');
    const { uid } = (await hub.apply(buildTestModule('recreate'))).metadata;
    await waitUntil(async () =>
      expect((await hub.waitForWork('recreate', 'recreate')).metadata).toMatchObject({
        generation: 1,
        ownerReferences: [{ uid }],
      }),
    );
    await waitUntil(async () => expect(await hub.service.get('/modules/recreate')).toMatchObject({ uid, targets: 1 }));
  });

  test.concurrent('a new kernel gains a mapping', async () => {
    await deliverHealthyModule('kernel');
    await hub.updateClusterStatus('kernel', { kernels: [EL9_NEXT, EL9] });
    await waitForImages('kernel', { [EL9]: `acme:v1-${EL9}`, [EL9_NEXT]: `acme:v1-${EL9_NEXT}` });
  });

  test.concurrent('a missing kernel claim leaves the work unchanged, even after an edit', async () => {
    const { metadata } = await deliverHealthyModule('claim');
    await hub.updateClusterStatus('claim', { kernels: [] });
    await hub.waitForTargetStatus('claim', 'claim', 'Blocked/KernelsUnknown');
    const { generation } = (await hub.apply(buildTestModule('claim', { image: 'acme:v2' }))).metadata;
    await waitUntil(async () => expect((await hub.service.get('/modules/claim')).generation).toBe(generation));
    expect(await hub.getTarget('claim', 'claim')).toMatchObject({
      upToDate: false,
      components: { moduleLoader: { available: 3 } },
    });
    expect(await getWorkVersion('claim')).toBe(metadata.resourceVersion);
    await hub.updateClusterStatus('claim');
    await waitForImages('claim', { [EL9]: 'acme:v2' });
  });

  test.concurrent(
    'an invalid edit is never delivered, and the work still gains a kernel on its old revision',
    async () => {
      await deliverHealthyModule('invalid');
      const devicePlugin = {
        container: { image: 'plugin:v1' },
        volumes: [{ name: 'host', hostPath: { path: '/dev/../etc' } }],
      };
      await hub.apply(
        buildTestModule('invalid', { image: 'acme:v2', selector: { test: 'none' }, moduleSpec: { devicePlugin } }),
      );
      expect((await hub.waitForTargetStatus('invalid', 'invalid', 'Blocked/InvalidSpec')).message).toContain(
        'devicePlugin.volumes[0]',
      );
      await hub.labelCluster('invalid', { test: 'none' });
      await hub.updateClusterStatus('invalid', { kernels: [EL9, EL9_NEXT] });
      await waitForImages('invalid', { [EL9]: `acme:v1-${EL9}`, [EL9_NEXT]: `acme:v1-${EL9_NEXT}` });
      expect(JSON.stringify((await hub.waitForWork('invalid', 'invalid')).spec.workload)).not.toContain('/etc');
    },
  );

  test.concurrent('an offline cluster is Unreachable, counts no nodes, and recovers', async () => {
    const { metadata } = await deliverHealthyModule('offline');
    await hub.updateClusterStatus('offline', { isAvailable: false });
    expect(
      (await hub.waitForTargetStatus('offline', 'offline', 'Unreachable/ClusterUnavailable')).lastKnown.state,
    ).toBe('Healthy');
    const { targets, components } = await hub.service.get('/modules/offline');
    expect([targets, components.moduleLoader?.available ?? 0]).toEqual([1, 0]);
    await hub.updateClusterStatus('offline');
    await hub.waitForTargetStatus('offline', 'offline', 'Healthy/Available');
    expect(await getWorkVersion('offline')).toBe(metadata.resourceVersion);
  });

  test.concurrent('a foreign work of the same name is never modified, and blocks no other cluster', async () => {
    await Promise.all([addTestCluster('foreign'), addTestCluster('foreign', 'foreign-b')]);
    const { apiVersion, kind } = WORKS;
    const { metadata } = await hub.api.create(WORKS, {
      apiVersion,
      kind,
      metadata: { name: 'foreign', namespace: 'foreign' },
      spec: {},
    });
    await hub.apply(buildTestModule('foreign'));
    await hub.waitForTargetStatus('foreign', 'foreign', 'Blocked/WorkConflict');
    await hub.waitForWork('foreign', 'foreign-b');
    await hub.labelCluster('foreign', { test: null });
    await waitUntil(() => expect(hub.getTarget('foreign', 'foreign')).rejects.toThrow('404'));
    await hub.labelCluster('foreign', { test: 'foreign' });
    await hub.waitForTargetStatus('foreign', 'foreign', 'Blocked/WorkConflict');
    expect(await getWorkVersion('foreign')).toBe(metadata.resourceVersion);
    await hub.api.delete(WORKS, metadata, { uid: metadata.uid });
    await hub.waitForTargetStatus('foreign', 'foreign', 'Degraded/NotApplied', 60_000);
  });

  test.concurrent('an externally modified work is reverted, and a deleted one is recreated', async () => {
    const { spec, metadata } = await deliverHealthyModule('tamper');
    const workload = JSON.parse(JSON.stringify(spec.workload).replace('acme:v1', 'other:v1'));
    for (const edit of [
      { workload },
      { manifestConfigs: [] },
      { deleteOption: { propagationPolicy: 'Orphan' } },
      { workload: null },
    ]) {
      await patchWork('tamper', { spec: edit });
      await waitUntil(async () => expect((await hub.waitForWork('tamper', 'tamper')).spec).toEqual(spec));
    }
    await hub.api.delete(WORKS, metadata, { uid: metadata.uid });
    expect((await hub.waitForWork('tamper', 'tamper')).metadata.uid).not.toBe(metadata.uid);
  });

  test.concurrent("a rejected write reports the hub's error message, and is retried", async () => {
    await hub.api.create(CLUSTERS, buildCluster('no-namespace', { labels: { test: 'no-namespace' } }));
    await hub.updateClusterStatus('no-namespace');
    await hub.apply(buildTestModule('no-namespace'));
    expect((await hub.waitForTargetStatus('no-namespace', 'no-namespace', 'Blocked/WriteRefused')).message).toContain(
      'namespaces "no-namespace" not found',
    );
    await hub.kube.createNamespace('no-namespace');
    await hub.waitForTargetStatus('no-namespace', 'no-namespace', 'Degraded/NotApplied', 60_000);
  });

  test.concurrent(
    'a module with no loader needs no claim, and DRA is delivered only to Kubernetes versions that support it',
    async () => {
      await Promise.all([
        addTestCluster('dra', 'dra', { kernels: [] }),
        addTestCluster('dra', 'dra-old', { kubernetesVersion: 'v1.33.1' }),
      ]);
      const dra = { driverName: 'gpu.example.com', container: { image: 'dra:v1' } };
      await hub.apply(buildTestModule('dra', { moduleSpec: { moduleLoader: undefined, dra } }));
      await hub.reportWorkStatus('dra', 'dra', { counts: { dra: { matching: 2, desired: 2, available: 2 } } });
      await hub.waitForTargetStatus('dra', 'dra', 'Healthy/Available');
      await hub.waitForTargetStatus('dra', 'dra-old', 'Blocked/ClusterTooOld');
      expect(await hub.findWork('dra', 'dra-old')).toBeUndefined();
    },
  );

  test.concurrent('a plan reports what an edit would change, and writes nothing', async () => {
    const { metadata } = await deliverHealthyModule('plan');
    await Promise.all([
      addTestCluster('plan', 'plan-lost'),
      addTestCluster('later', 'plan-gained', { kernels: [EL9, UBUNTU] }),
      addTestCluster('later', 'plan-blocked', { kernels: [UBUNTU] }),
    ]);
    await hub.reportWorkStatus('plan', 'plan-lost', createLoadedReport(2));
    await hub.waitForTargetStatus('plan', 'plan-lost', 'Healthy/Available');
    await Promise.all(
      ['plan', 'plan-gained', 'plan-blocked'].map((cluster) => hub.labelCluster(cluster, { next: 'plan' })),
    );
    const preview = await waitUntil(async () => {
      const response = await hub.service.post(
        '/plan',
        buildTestModule('plan', { image: 'acme:v2', selector: { next: 'plan' } }),
      );
      expect(response).toMatchObject({
        changed: { examples: ['plan'] },
        gained: { examples: ['plan-gained'] },
        lost: { examples: ['plan-lost'] },
        blocked: [{ reason: 'NoKernelMapping', examples: ['plan-blocked'] }],
        uncoveredKernels: [{ kernel: UBUNTU, count: 2 }],
        reloadingNodes: 5,
      });
      return response;
    });
    expect(preview.diffs.find(({ examples }) => examples[0] === 'plan').diff).toMatch(
      /^- .*acme:v1-.*\n\+ .*acme:v2$/m,
    );
    const pluginOnlyEdit = buildTestModule('plan', {
      moduleSpec: { devicePlugin: { container: { image: 'plugin:v1' } } },
    });
    expect(await hub.service.post('/plan', pluginOnlyEdit)).toMatchObject({ changed: { count: 2 }, reloadingNodes: 0 });
    expect(await getWorkVersion('plan')).toBe(metadata.resourceVersion);
  });
});
