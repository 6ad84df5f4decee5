import { CLUSTERS, MODULE_LABEL, MODULES, WORKS } from '#fleet/model/names.js';
import { CONFIG_MAPS, CONTROLLER_REVISIONS, EVENTS } from '#kube/client/resources.js';
import { LEASES } from '#kube/leader-election/lease.js';
import { buildModule } from '#simulator/objects.js';
import { buildClaimPolicy, buildMountingModule, POLICY_REQUIRED } from '#test/host-volumes.js';
import { HUB_TOOLS, createLoadedReport, NAMESPACE, TestHub } from '#test/hub.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

describeWithTools([...HUB_TOOLS, 'kube-controller-manager'], 'a restart', () => {
  let hub: TestHub;
  beforeAll(async () => {
    hub = await TestHub.start({ garbageCollector: true });
    await Promise.all([
      hub.startLeader(),
      hub.addCluster('healthy'),
      hub.addCluster('degraded'),
      hub.addCluster('no-kernels', { kernels: [] }),
    ]);
  });
  afterAll(() => hub?.stop());

  /** Deletes the Lease, so that the new replica need not wait for it to expire. */
  async function killAndRestartService() {
    await hub.service.stop('SIGKILL');
    await hub.deleteObject(LEASES, { name: 'modfleet', namespace: NAMESPACE });
    await hub.startLeader();
  }

  const listObjects = async (resource) => (await hub.api.list(resource, {})).items;

  test('after SIGKILL writes nothing, and keeps `since`', async () => {
    await hub.apply(buildModule('gpu'));
    await hub.reportWorkStatus('gpu', 'healthy', createLoadedReport(3));
    await hub.reportWorkStatus('gpu', 'degraded', createLoadedReport(3, 3, 1));
    await hub.waitForTargetStatus('gpu', 'degraded', 'Degraded/NodesUnavailable');
    await waitUntil(async () => {
      const { status } = await hub.api.get(MODULES, { name: 'gpu' });
      expect(status).toEqual({ numberDesired: 3, numberApplied: 2, numberDegraded: 1 });
      expect(await listObjects(EVENTS)).toContainEqual(expect.objectContaining({ reason: 'Degraded' }));
    });
    const takeSnapshot = () =>
      Promise.all([
        hub.getResourceVersions(),
        hub.service.get('/targets'),
        hub.service.get('/history'),
        ...[EVENTS, CONTROLLER_REVISIONS, CONFIG_MAPS].map(listObjects),
      ]);
    const initialSnapshot = await takeSnapshot();
    await killAndRestartService();
    const { observedAt } = await hub.service.get('/summary');
    await waitUntil(async () => expect((await hub.service.get('/summary')).observedAt > observedAt).toBe(true));
    expect(await takeSnapshot()).toEqual(initialSnapshot);
    expect(await hub.service.getMetric('modfleet_writes_total')).toBe(0);
  });

  test('removes the rows of objects that were deleted meanwhile, and keeps deliberately orphaned works', async () => {
    await Promise.all([hub.apply(buildModule('nic')), hub.apply(buildModule('orphaned'))]);
    await Promise.all(
      ['healthy', 'degraded'].flatMap((cluster) => [
        hub.waitForWork('nic', cluster),
        hub.waitForWork('orphaned', cluster),
      ]),
    );
    await hub.kube.runKubectl(['delete', MODULES.plural, 'orphaned', '--cascade=orphan']);
    expect(await hub.service.stop()).toBe(0);
    await hub.kube.runKubectl(['delete', `${MODULES.plural}/nic`, `${CLUSTERS.plural}/no-kernels`]);
    await hub.startLeader();
    await waitUntil(async () =>
      expect(await hub.service.get('/summary')).toMatchObject({ modules: 1, clusters: 2, targets: 2 }),
    );
    const { items } = await hub.api.list(WORKS, { labelSelector: MODULE_LABEL });
    expect(items.map(({ metadata }) => metadata.name).sort()).toEqual(['gpu', 'gpu', 'orphaned', 'orphaned']);
  });

  test('after SIGKILL during competing claims leaves exactly one holder on each cluster', async () => {
    const clusters = Array.from({ length: 12 }, (_, index) => `site-${index}`);
    const modules = ['ipu-c', 'ipu-b', 'ipu-a'];
    const mount = { path: '/dev/ipu', selector: { ipu: 'true' }, annotations: POLICY_REQUIRED };
    await Promise.all(clusters.map((name) => hub.addCluster(name, { labels: mount.selector })));
    await Promise.all(
      modules.flatMap((name) => [hub.apply(buildMountingModule(name, mount)), hub.apply(buildClaimPolicy(name))]),
    );
    await killAndRestartService();
    await waitUntil(async () => {
      const works = (await listObjects(WORKS))
        .map(({ metadata }) => metadata)
        .filter(({ name }) => modules.includes(name));
      expect(works.map(({ namespace }) => namespace).sort()).toEqual(clusters.toSorted());
      for (const { name, namespace } of works) {
        for (const blockedModule of modules.filter((module) => module !== name))
          expect((await hub.getTarget(blockedModule, namespace)).message).toContain(`Module ${name} holds`);
      }
    });
  });
});
