import { ControllerQueues } from '#controller/queues.js';
import { buildWindow } from '#simulator/objects.js';
import { FLEET_LABELS } from '#test/rollout/spokes.js';
import { advanceClock, environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';

const STEP_MS = 300_000;

beforeEach(async () => {
  await startEnvironment({ removalDelayMs: 30_000 }, Date.parse('2027-03-27T12:00Z'));
  await module.installStableRevision({ rollout: { soak: '0s' } });
});
afterEach(stopEnvironment);

test('a window opens when the clock steps into it', async () => {
  await environment.applyObject(buildWindow('daily', { type: 'Allow', schedule: '5 12 * * *', duration: '2m' }));
  await module.applyModule('v2');
  await advanceClock(5000);
  expect(await module.getTags()).toBe('v1 v1 v1 v1');
  environment.clock.stepWallClock(STEP_MS);
  await advanceClock(8000);
  expect(await module.getTags()).toBe('v2 v2 v2 v2');
});

test.each([STEP_MS, -STEP_MS])('a step of %i ms does not change the removal delay', async (stepMs) => {
  await environment.labelCluster('c4', { [Object.keys(FLEET_LABELS)[0]]: null });
  await advanceClock(1000);
  environment.clock.stepWallClock(stepMs);
  await advanceClock(25_000);
  expect(await module.getTags()).toBe('v1 v1 v1 v1');
  await advanceClock(8000);
  expect(await module.getTags()).toBe('v1 v1 v1 -');
});

test('the processed watermark keeps its age when the clock steps back', async () => {
  const { targets } = environment.controller.get(ControllerQueues);
  await advanceClock(1000);
  const ageMs = environment.clock.now() - targets.processedWatermark;
  environment.clock.stepWallClock(-STEP_MS);
  expect(environment.clock.now() - targets.processedWatermark).toBe(ageMs);
});
