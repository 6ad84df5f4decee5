import { DirtyKeyBuffer } from './dirty-key-buffer.js';

/** The delay between a write of `targetCount` targets and the write of a change that immediately follows it. */
async function measureWriteInterval(targetCount) {
  const buffer = new DirtyKeyBuffer();
  for (let index = 0; index < targetCount; index++) buffer.markDirty('targets', `gpu/edge-${index}`);
  const startTime = performance.now();
  await buffer.waitUntilDue();
  expect(buffer.takeKeys().keys.targets).toHaveLength(targetCount);
  buffer.markDirty('targets', 'nic/edge-1');
  await buffer.waitUntilDue();
  return performance.now() - startTime;
}

// Only the lower bound is asserted, which a slow machine cannot violate. Node's timers can fire 1 ms early.
test.each([
  [1, 20],
  [3, 60],
  [10, 100],
])('after a write of %i targets, the next write waits %i ms', async (targetCount, expectedMs) => {
  expect(await measureWriteInterval(targetCount)).toBeGreaterThan(expectedMs - 5);
});
