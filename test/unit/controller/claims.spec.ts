import { Previewer } from '#controller/preview/previewer.js';
import { CLUSTERS, MODULE_LABEL, MODULES, POLICIES, WORKS } from '#fleet/model/names.js';
import { buildWork } from '#fleet/plan/desired-work.js';
import { Revision } from '#fleet/plan/revision.js';
import { parseWorkContent } from '#fleet/plan/work-content.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildModule, buildPolicy } from '#simulator/objects.js';
import { buildWorkStatus } from '#simulator/work-status.js';
import { buildConfigMap } from '#test/companions.js';
import { startController } from '#test/controller-harness.js';
import { buildClaimPolicy, buildMountingModule } from '#test/host-volumes.js';

/** A hub whose watch of modules' works stays open and delivers no events. */
class LaggingHub extends MemoryHub {
  override watch(resource, scope, request) {
    const isLagging = resource === WORKS && scope.labelSelector === MODULE_LABEL;
    return super.watch(resource, scope, isLagging ? { ...request, onEvent: () => undefined } : request);
  }
}

test('a companion is delivered by one module only, until an update that removes it is applied', async () => {
  const clock = new FakeClock();
  const api = new MemoryHub(clock);
  const companions = [buildConfigMap({ a: 'b' })];
  await addCluster(api, buildCluster('edge'));
  for (const [name, spokeNamespace] of Object.entries({ first: 'shared', isolated: 'other', second: 'shared' })) {
    await api.create(MODULES, buildModule(name, { spokeNamespace }));
    await api.create(POLICIES, buildPolicy(name, { companions }));
  }
  await using controller = await startController({ api, clock });
  const waitForCompanionCount = (module, expectedCount) =>
    controller.waitUntil(async () =>
      expect(parseWorkContent((await controller.getWork(module, 'edge')).spec).companions).toHaveLength(expectedCount),
    );

  await waitForCompanionCount('first', 1);
  await waitForCompanionCount('isolated', 1);
  expect(controller.getTarget('second', 'edge')).toMatchObject({
    reason: 'CompanionConflict',
    message: 'Module first also delivers the companion ConfigMap shared/settings',
  });

  await api.patch(POLICIES, { name: 'first' }, { spec: { companions: [] } });
  await waitForCompanionCount('first', 0);
  const preview = await controller.get(Previewer).previewModule(buildModule('second', { spokeNamespace: 'shared' }));
  expect(preview.blocked).toMatchObject([{ reason: 'CompanionConflict' }]);
  expect(await controller.getWork('second', 'edge')).toBeUndefined();

  const work = await controller.getWork('first', 'edge');
  await api.patch(WORKS, work.metadata, { status: buildWorkStatus(work) }, { subresource: 'status' });
  await waitForCompanionCount('second', 1);
});

test('a claim that a previous leader granted counts before the watch has delivered its work', async () => {
  const clock = new FakeClock();
  const api = new LaggingHub(clock);
  const selector = { gpu: 'true' };
  const holderModule = buildMountingModule('second', { path: '/dev/gpu', selector });
  await addCluster(api, buildCluster('edge'));
  await api.create(MODULES, buildMountingModule('first', { path: '/dev/gpu', selector }));
  await api.create(POLICIES, buildClaimPolicy('first'));
  const { metadata } = await api.create(MODULES, holderModule);
  await using controller = await startController({ api, clock });
  await controller.waitForWriteSession();

  const rendering = Revision.fromModule(holderModule).renderForKernels([]);
  await api.create(WORKS, buildWork({ rendering, cluster: 'edge', moduleUid: metadata.uid }, clock.now()));
  await api.patch(CLUSTERS, { name: 'edge' }, { metadata: { labels: selector } });

  await controller.waitUntil(() => expect(controller.getTarget('first', 'edge').reason).toBe('HostVolumeConflict'));
  expect(await controller.getWork('first', 'edge')).toBeUndefined();
});
