import { readFileSync } from 'node:fs';
import { MODULE_LABEL, MODULES, REVISION_ANNOTATION, WORKS } from '#fleet/model/names.js';
import { CONFIG_MAPS, CONTROLLER_REVISIONS, NAMESPACES } from '#kube/client/resources.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster } from '#simulator/objects.js';
import { startController } from '#test/controller-harness.js';

const CLUSTER_NAMES = ['early', 'late'];
const RESOURCES = {
  ManagedClusterModule: MODULES,
  ManifestWork: WORKS,
  ConfigMap: CONFIG_MAPS,
  ControllerRevision: CONTROLLER_REVISIONS,
};

/** Creates the recorded objects, with the UIDs that the hub assigns to their modules. */
async function restoreHub() {
  const clock = new FakeClock();
  const api = new MemoryHub(clock);
  await api.create(NAMESPACES, { metadata: { name: 'modfleet' } });
  for (const name of CLUSTER_NAMES) await addCluster(api, buildCluster(name));
  const newUidsByRecordedUid = new Map();
  for (const line of readFileSync('test/fixtures/empty-values/hub.jsonl', 'utf8').trim().split('\n')) {
    const object = JSON.parse(line.replace(/[0-9a-f-]{36}/g, (uid) => newUidsByRecordedUid.get(uid) ?? uid));
    newUidsByRecordedUid.set(object.metadata.uid, (await api.create(RESOURCES[object.kind], object)).metadata.uid);
  }
  return { api, clock, namespace: 'modfleet' };
}

async function startSyncedController(hub) {
  const controller = await startController(hub);
  await controller.waitForWriteSession();
  await controller.advanceClock(3000);
  return controller;
}

async function getDeliveries({ api }) {
  const works = (await api.list(WORKS, { labelSelector: MODULE_LABEL })).items.map(({ metadata, spec }) => [
    `${metadata.namespace}/${metadata.name}`,
    { revision: metadata.annotations[REVISION_ANNOTATION], module: spec.workload.manifests[0] },
  ]);
  const revisions = (await api.list(CONTROLLER_REVISIONS, {})).items.map(({ metadata }) => metadata.name);
  return { works: Object.fromEntries(works), revisions };
}

test('an upgrade and a restart keep every revision and Module', async () => {
  const hub = await restoreHub();
  const initialDeliveries = await getDeliveries(hub);
  expect(Object.keys(initialDeliveries.works)).toHaveLength(8);
  for (let startCount = 0; startCount < 2; startCount++) {
    await (await startSyncedController(hub)).stop();
    expect(await getDeliveries(hub)).toEqual(initialDeliveries);
  }
});

test.each([
  ['absent', {}],
  ['created', null],
  ['added', null],
  ['removed', {}],
])('after the upgrade, an edit of %s to securityContext %j is delivered once', async (name, securityContext) => {
  const hub = await restoreHub();
  const initialDeliveries = await getDeliveries(hub);
  await using controller = await startSyncedController(hub);
  const container = { securityContext };
  await hub.api.patch(MODULES, { name }, { spec: { moduleSpec: { devicePlugin: { container } } } });
  await controller.advanceClock(3000);

  const editedDeliveries = await getDeliveries(hub);
  expect(editedDeliveries.revisions).toHaveLength(initialDeliveries.revisions.length + 1);
  for (const key of CLUSTER_NAMES.map((cluster) => `${cluster}/${name}`)) {
    expect(editedDeliveries.works[key].module.spec.devicePlugin.container.securityContext).toEqual(
      securityContext ?? undefined,
    );
    expect(editedDeliveries.works[key].revision).not.toBe(initialDeliveries.works[key].revision);
  }

  await controller.stop();
  await (await startSyncedController(hub)).stop();
  expect(await getDeliveries(hub)).toEqual(editedDeliveries);
});
