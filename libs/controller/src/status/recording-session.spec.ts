import { jest } from '@jest/globals';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { TIME_SLICE_MS } from '#kube/workqueue/work-queue.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildModule } from '#simulator/objects.js';
import { startController } from '#test/controller-harness.js';
import { ImageChecks } from '../images/image-checks.js';
import { ControllerQueues } from '../queues.js';
import { FleetStatusCache } from './fleet-status-cache.js';

const MODULE_NAMES = ['a', 'b', 'c', 'd', 'e'];

let controller;
afterEach(() => controller.stop());

/** Starts a controller whose warm-up times out, because an image check never ends. */
async function startWarmUp() {
  const clock = new FakeClock();
  const api = new MemoryHub(clock);
  await addCluster(api, buildCluster('edge'));
  const recording = { targetCount: undefined };
  const start = (fleet) => void fleet.initialSync.then(() => (recording.targetCount = fleet.targets.size));
  controller = await startController({ api, clock, recorder: { start, markDirty() {}, stop() {} } });
  const hasPendingChecks = jest.spyOn(controller.get(ImageChecks), 'hasPendingChecks', 'get').mockReturnValue(true);
  for (const name of MODULE_NAMES) await controller.apply(buildModule(name));
  const enqueuePasses = () =>
    MODULE_NAMES.forEach((name) => controller.get(ControllerQueues).targets.enqueueTargets(name));
  const waitForRecording = () =>
    controller.waitUntil(() => expect(recording.targetCount).toBe(MODULE_NAMES.length), 70_000);
  return { hasPendingChecks, enqueuePasses, waitForRecording };
}

test('a new leader yields between the module passes that are pending when its warm-up times out', async () => {
  const { hasPendingChecks, enqueuePasses, waitForRecording } = await startWarmUp();
  hasPendingChecks.mockImplementation(() => (enqueuePasses(), true));
  const modulesInSlice = new Set();
  let maxModuleCount = 0;
  controller.get(FleetStatusCache).on('targetReconciled', (module) => {
    controller.clock.simulateSuspension(TIME_SLICE_MS);
    queueMicrotask(() => modulesInSlice.clear());
    maxModuleCount = Math.max(maxModuleCount, modulesInSlice.add(module).size);
  });
  await waitForRecording();
  expect(maxModuleCount).toBe(1);
});

test('a new leader records every target even if a module pass is always pending', async () => {
  const { enqueuePasses, waitForRecording } = await startWarmUp();
  const { clock } = controller;
  const setTimeout = clock.setTimeout.bind(clock);
  clock.setTimeout = (callback, delayMs) => setTimeout(() => (enqueuePasses(), callback()), delayMs);
  await waitForRecording();
  expect(controller.get(FleetStatusCache).settledSession).toBeDefined();
});
