import { KMM_HUB_LEASE } from '#fleet/model/names.js';
import { KubeError } from '#kube/client/api.js';
import { EVENTS } from '#kube/client/resources.js';
import { LEASES } from '#kube/leader-election/lease.js';
import { startController, type ControllerHarness } from '#test/controller-harness.js';
import { EventRecorder } from './event-recorder.js';

let controller: ControllerHarness;
beforeEach(async () => {
  controller = await startController();
  await controller.waitForWriteSession();
});
afterEach(() => controller.stop());

const recordEvent = (reason) =>
  controller.get(EventRecorder).recordEvent({ name: 'gpu', uid: 'u' }, { type: 'Normal', reason, message: '' });
const listEvents = async () => (await controller.api.list(EVENTS, {})).items;
const getDropCauses = () =>
  controller.logs.filter(({ msg }) => msg === 'Cannot record an Event').map(({ err }) => err.message);

test('an Event is dropped with a warning after 14 failed attempts', async () => {
  let attemptCount = 0;
  controller.api.create = () => (attemptCount++, Promise.reject(new KubeError(403, 'Forbidden', 'denied')));
  recordEvent('Rejected');
  await controller.advanceClock(300_000);
  expect([attemptCount, getDropCauses()]).toEqual([14, ['denied']]);

  delete controller.api.create;
  recordEvent('Later');
  await controller.advanceClock(0);
  expect(await listEvents()).toMatchObject([{ reason: 'Later' }]);
});

test('an Event is dropped with a warning when 1000 are pending', () => {
  for (let index = 0; index < 1001; index++) recordEvent('Healthy');
  expect(getDropCauses()).toEqual(['1000 Events are already pending']);
});

test('an Event whose response was lost is stored once, and not reported as dropped', async () => {
  const createObject = controller.api.create.bind(controller.api);
  let attemptCount = 0;
  controller.api.create = async (resource, object) => {
    attemptCount++;
    await createObject(resource, object);
    throw new Error('ECONNRESET');
  };
  recordEvent('Healthy');
  await controller.advanceClock(10_000);
  expect([attemptCount, await listEvents(), getDropCauses()]).toMatchObject([2, [{ reason: 'Healthy' }], []]);
});

test('an Event waits for the next write session', async () => {
  const { metadata } = await controller.api.create(LEASES, { metadata: { name: KMM_HUB_LEASE, namespace: 'kmm' } });
  await controller.advanceClock(0);
  recordEvent('Healthy');
  await controller.advanceClock(5000);
  expect(await listEvents()).toEqual([]);
  await controller.api.delete(LEASES, metadata, { uid: metadata.uid });
  await controller.waitUntil(async () => expect(await listEvents()).toMatchObject([{ reason: 'Healthy' }]));
});
