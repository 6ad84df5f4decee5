import { CLUSTERS, MODULES, WORKS } from '#fleet/model/names.js';
import { buildModule } from '#simulator/objects.js';
import { addClusters, CLUSTER_NAMES, expectRecovery, getWorks } from '#test/hub-recovery.js';
import { HUB_TOOLS, TestHub } from '#test/hub.js';
import { expectStale } from '#test/staleness.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

/** All tests use the same service process, so that no recovery depends on a restart. */
describeWithTools(HUB_TOOLS, "faults of the hub's API server", () => {
  let hub: TestHub;
  let restoreEmptyHub: () => Promise<void>;

  beforeAll(async () => {
    hub = await TestHub.start();
    restoreEmptyHub = hub.kube.backUpEtcd();
    await Promise.all([hub.startReplica(), addClusters(hub)]);
    await expectRecovery(hub, 'startup');
  });
  afterAll(() => hub?.stop());

  test('a restart changes no work', async () => {
    const works = await getWorks(hub);
    await hub.kube.restartApiServer();
    const recoveredAt = Date.now();
    await hub.service.waitUntilFresh(recoveredAt);
    expect(await getWorks(hub)).toEqual(works);
    await expectRecovery(hub, 'restart', recoveredAt);
  });

  test('a hang makes the view stale until it ends', async () => {
    hub.kube.suspendApiServer();
    await expectStale(hub.service, Date.now(), 'hang').finally(() => hub.kube.resumeApiServer());
    await expectRecovery(hub, 'hang');
  });

  test('deletions that were compacted before the service watched them are found by a relist', async () => {
    await hub.addCluster('deleted');
    await hub.waitForTargetStatus('gpu', 'deleted', 'Degraded/NotApplied');
    hub.service.sendSignal('SIGSTOP');
    await hub.kube.restartApiServer();
    await hub.deleteObject(CLUSTERS, { name: 'deleted' });
    await hub.deleteObject(WORKS, { name: 'gpu', namespace: 'deleted' });
    await hub.kube.compactEtcd();
    await hub.kube.restartApiServer();
    hub.service.sendSignal('SIGCONT');
    await expectRecovery(hub, 'compaction');
    await waitUntil(async () => expect(await hub.service.get('/summary')).toMatchObject({ clusters: 2, targets: 2 }));
  });

  test('an etcd restore, which decreases resourceVersions, is detected and changes no work', async () => {
    const restoreEtcd = hub.kube.backUpEtcd();
    const works = await getWorks(hub);
    const image = 'acme/gpu:after-backup';
    await Promise.all([hub.addCluster('after-backup'), hub.apply(buildModule('gpu', { image }))]);
    for (const cluster of CLUSTER_NAMES) await hub.waitForWorkImage('gpu', cluster, image);
    await hub.waitForTargetStatus('gpu', 'after-backup', 'Degraded/NotApplied');
    await restoreEtcd();
    const recoveredAt = Date.now();
    await hub.service.waitUntilFresh(recoveredAt);
    await waitUntil(async () =>
      expect(await hub.service.get('/summary')).toMatchObject({ clusters: 2, states: { Healthy: 2 } }),
    );
    expect(await getWorks(hub)).toEqual(works);
    await expectRecovery(hub, 'etcd restore', recoveredAt);
  });

  test('works restored with new UIDs, before their module and clusters, are adopted unchanged', async () => {
    const savedWorks = await getWorks(hub);
    const savedModule = await hub.api.get(MODULES, { name: 'gpu' });
    const stripServerMetadata = ({ metadata: { name, namespace, labels, annotations }, ...object }) => ({
      ...object,
      metadata: { name, namespace, labels, annotations },
    });
    await restoreEmptyHub();
    await Promise.all(CLUSTER_NAMES.map((name) => hub.kube.createNamespace(name)));
    const restoredWorks = await Promise.all(savedWorks.map((work) => hub.api.create(WORKS, stripServerMetadata(work))));
    await hub.service.waitUntilFresh(Date.now());
    expect(await getWorks(hub)).toEqual(restoredWorks);
    const { uid } = (await hub.api.apply(MODULES, stripServerMetadata(savedModule))).metadata;
    await hub.service.waitUntilFresh(Date.now());
    expect(await getWorks(hub)).toEqual(restoredWorks);

    await addClusters(hub);
    const recoveredAt = Date.now();
    const adoptedWorks = restoredWorks.map(({ metadata, spec }) => ({
      metadata: { uid: metadata.uid, generation: 1, ownerReferences: [{ uid }] },
      spec,
    }));
    await waitUntil(async () => expect(await getWorks(hub)).toMatchObject(adoptedWorks));
    await expectRecovery(hub, 'restore with new UIDs', recoveredAt);
  });
});
