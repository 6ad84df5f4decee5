import { FleetStatusCache } from '#controller/status/fleet-status-cache.js';
import { MODULES } from '#fleet/model/names.js';
import { EVENTS } from '#kube/client/resources.js';
import { addCluster, buildCluster, buildModule } from '#simulator/objects.js';
import { startController, type ControllerHarness } from '#test/controller-harness.js';

const GRACE_MS = 6000;

let controller: ControllerHarness;
beforeEach(async () => {
  controller = await startController({ graceMs: GRACE_MS });
  await addCluster(controller.api, buildCluster('edge'));
  await controller.apply(buildModule('gpu'));
});
afterEach(() => controller.stop());

const reportAvailableNodes = (availableCount) =>
  controller.reportWorkStatus('gpu', 'edge', {
    counts: { moduleLoader: { matching: 3, desired: 3, available: availableCount } },
  });
const waitForStatus = (expectedStatus) => controller.waitForTargetStatus('gpu', 'edge', expectedStatus);
const getModule = () => controller.api.get(MODULES, { name: 'gpu' });
const listEvents = async () =>
  (await controller.api.list(EVENTS, {})).items.map(
    ({ involvedObject, type, reason }) => `${involvedObject.name} ${type} ${reason}`,
  );

test('the grace period expires with no event and no write', async () => {
  const { metadata } = await reportAvailableNodes(1);
  await waitForStatus('Progressing/NodesUnavailable');
  const { changedAt } = await waitForStatus('Degraded/NodesUnavailable');
  const expiresAt = Date.parse(metadata.annotations['modfleet.io/delivered-at']) + GRACE_MS;
  expect(changedAt).toBeGreaterThanOrEqual(expiresAt);
  expect(changedAt).toBeLessThanOrEqual(expiresAt + 50);
  expect((await controller.getWork('gpu', 'edge')).metadata.resourceVersion).toBe(metadata.resourceVersion);
});

test("an update is not Healthy on the previous revision's counts", async () => {
  await reportAvailableNodes(3);
  await waitForStatus('Healthy/Available');
  await controller.apply(buildModule('gpu', { image: 'acme:v2' }));
  await waitForStatus('Progressing/NotApplied');
  await reportAvailableNodes(3);
  await waitForStatus('Progressing/Settling');
  await waitForStatus('Healthy/Available');

  await controller.apply(buildModule('gpu', { image: 'acme:v3' }));
  await waitForStatus('Progressing/NotApplied');
  await waitForStatus('Degraded/NotApplied');
});

test('the status and Events follow the state, and changes within a second are coalesced', async () => {
  await reportAvailableNodes(3);
  await controller.advanceClock(2 * GRACE_MS);
  const [{ metadata }, initialEvents] = [await getModule(), await listEvents()];
  for (const availableCount of [1, 3]) {
    await reportAvailableNodes(availableCount);
    await controller.advanceClock(100);
  }
  await controller.advanceClock(2000);
  expect([(await getModule()).metadata, await listEvents()]).toEqual([metadata, initialEvents]);

  await reportAvailableNodes(1);
  await controller.advanceClock(1000);
  expect((await getModule()).status).toEqual({ numberDesired: 1, numberApplied: 1, numberDegraded: 1 });
  expect(await listEvents()).toEqual([...initialEvents, 'gpu Warning Degraded']);
});

test('a new leader records an Event only for a module whose state changed while there was no leader', async () => {
  await reportAvailableNodes(3);
  await controller.advanceClock(2000);
  await controller.stop();
  const initialEvents = await listEvents();
  await controller.apply(buildModule('nic'));
  controller = await startController({ api: controller.api, clock: controller.clock, graceMs: 3_600_000 });
  await controller.advanceClock(3000);
  expect(await listEvents()).toEqual([...initialEvents, 'nic Normal Progressing']);
});

test.each([
  ['a moduleLoader blocks every kernel', buildModule('gpu').spec.moduleSpec, { name: 'invalid', revisions: null }],
  ['no moduleLoader blocks no kernel', { selector: {}, devicePlugin: { container: { image: 'plugin:1' } } }, null],
])('an invalid module with %s', async (_, moduleSpec, loader) => {
  const module = buildModule('invalid');
  await controller.apply({ ...module, spec: { ...module.spec, spokeNamespace: 'Not Valid', moduleSpec } });
  const { modules } = controller.get(FleetStatusCache);
  await controller.waitUntil(() => expect(modules.get('invalid')).toMatchObject({ revision: null, loader }));
});
