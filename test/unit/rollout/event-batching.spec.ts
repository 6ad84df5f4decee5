import { jest } from '@jest/globals';
import { RolloutTargetIndex } from '#controller/rollout/rollout-target-index.js';
import { MemoryEnvironment } from '#test/rollout/memory-environment.js';
import { ModuleClient } from '#test/rollout/module-client.js';
import { CANARY_WAVE } from '#test/rollout/spokes.js';
import { buildHealthySnapshot } from '#test/rollout/step-harness.js';

test('a burst of label changes in a fleet of 4000 clusters is batched into one wave reassignment per 200 ms', async () => {
  const [clusterCount, eventCount, eventIntervalMs] = [4000, 200, 10];
  await using environment = await MemoryEnvironment.start();
  const module = new ModuleClient(environment, 'gpu');
  await module.installStableRevision({ rollout: { waves: [CANARY_WAVE] } });
  const targetIndex = environment.controller.get(RolloutTargetIndex);
  const setRing = (index: number, ring: string) =>
    targetIndex.setCluster('gpu', `x${index}`, { ...buildHealthySnapshot(`x${index}`), labels: { ring } });
  for (let index = 0; index < clusterCount; index++) setRing(index, 'late');
  const evaluateProgress = jest.spyOn(targetIndex, 'evaluateProgress');

  for (let index = 0; index < eventCount; index++) {
    setRing(index, index % 2 ? 'canary' : 'late');
    await environment.clock.advance(eventIntervalMs);
  }
  // Each reassignment creates a new list of waves.
  const reassignmentCount = new Set(evaluateProgress.mock.results.map(({ value }) => value.waves)).size;
  expect(reassignmentCount).toBeGreaterThan(1);
  // The first event is not batched, and a deferred progress report adds a step each second.
  const durationMs = eventCount * eventIntervalMs;
  expect(reassignmentCount).toBeLessThanOrEqual(1 + durationMs / 200 + durationMs / 1000);
  await module.waitForRollout({ waves: [{ clusters: 1 + eventCount / 2 }, {}] });
});
