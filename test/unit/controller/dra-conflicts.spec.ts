import { MODULES, WORKS } from '#fleet/model/names.js';
import { buildWork } from '#fleet/plan/desired-work.js';
import { Revision } from '#fleet/plan/revision.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildModule } from '#simulator/objects.js';
import { startController } from '#test/controller-harness.js';

/** Each module selects its own nodes, which does not avoid a conflict. */
function buildDraModule(name, fields = {}) {
  const dra = { driverName: `${name}.example.com`, container: { image: 'dra:1' }, ...fields };
  return buildModule(name, { moduleSpec: { selector: { pool: name }, moduleLoader: undefined, dra } });
}

async function createHub() {
  const clock = new FakeClock();
  const api = new MemoryHub(clock);
  await addCluster(api, buildCluster('edge'));
  return { api, clock };
}

const deviceClasses = [{ name: 'gpu' }];

test.each([
  ['dra.healthCheckPort 51515', {}, {}],
  ['dra.healthCheckPort 51515', {}, { healthCheckPort: 51515 }],
  ['the DeviceClass gpu', { deviceClasses }, { deviceClasses, healthCheckPort: 5151 }],
])('a second module is blocked while it shares %s', async (claim, firstFields, secondFields) => {
  await using controller = await startController(await createHub());
  await controller.apply(buildDraModule('first', firstFields));
  await controller.waitForWork('first', 'edge');
  await controller.apply(buildDraModule('second', secondFields));

  const target = await controller.waitForTargetStatus('second', 'edge', 'Blocked/DraConflict');
  expect(target.message).toBe(`Module first already uses ${claim}`);
  expect(await controller.getWork('second', 'edge')).toBeUndefined();

  await controller.apply(buildDraModule('second', { healthCheckPort: 5151, deviceClasses: [] }));
  await controller.waitForWork('second', 'edge');
});

test('two delivered modules with the same port keep their works, and can be edited', async () => {
  const { api, clock } = await createHub();
  const works = [];
  for (const module of [buildDraModule('first'), buildDraModule('second')]) {
    const moduleUid = (await api.create(MODULES, module)).metadata.uid;
    const rendering = Revision.fromModule(module).renderForKernels([]);
    works.push(await api.create(WORKS, buildWork({ rendering, cluster: 'edge', moduleUid }, clock.now())));
  }
  await using controller = await startController({ api, clock });
  await controller.waitForWriteSession();
  await controller.advanceClock(5000);
  for (const work of works) {
    expect(controller.getTarget(work.metadata.name, 'edge').findings).toMatchObject([{ reason: 'NotApplied' }]);
    expect(await controller.getWork(work.metadata.name, 'edge')).toEqual(work);
  }

  await controller.apply(buildDraModule('second', { container: { image: 'dra:2' } }));
  await controller.waitUntil(async () =>
    expect(JSON.stringify(await controller.getWork('second', 'edge'))).toContain('dra:2'),
  );
});

test('an edit that the spoke would reject leaves the work unchanged, until it is reverted', async () => {
  await using controller = await startController(await createHub());
  await controller.apply(buildDraModule('gpu'));
  const counts = { dra: { matching: 1, desired: 1, available: 1 } };
  const work = await controller.reportWorkStatus('gpu', 'edge', { counts });
  await controller.apply(buildDraModule('gpu', { driverName: 'other.example.com' }));
  const { message } = await controller.waitForTargetStatus('gpu', 'edge', 'Blocked/InvalidSpec');
  expect(message).toContain('dra.driverName cannot be changed');
  expect(await controller.getWork('gpu', 'edge')).toEqual(work);

  await controller.apply(buildDraModule('gpu'));
  await controller.waitUntil(() => expect(controller.getTarget('gpu', 'edge').state).toBe('Healthy'));
});
