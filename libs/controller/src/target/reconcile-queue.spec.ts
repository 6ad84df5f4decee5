import * as fc from 'fast-check';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { ReconcileQueue } from './reconcile-queue.js';

const CLUSTERS = ['a', 'b'];

function createQueue(clock, options) {
  const queue = new ReconcileQueue({
    clock,
    getReceivedWatermark: () => clock.now(),
    listClusters: () => CLUSTERS,
    completeModule: () => ({}),
    onError: (error) => {
      throw error;
    },
    ...options,
  });
  queue.resume();
  return queue;
}

test('processedWatermark never passes a pending event, and reaches the received watermark when idle', async () => {
  const module = fc.constantFrom('gpu', 'nic', 'fec');
  const event = fc.record({ module, cluster: fc.constantFrom(...CLUSTERS, undefined) });
  const step = fc.oneof(event, fc.record({ flush: module }), fc.constant('yield'));
  const property = fc.property(fc.array(step, { size: 'medium' }), async (steps) => {
    const clock = new FakeClock(0);
    let pendingEvents = [];
    const reconcileTarget = (module, cluster) => {
      pendingEvents = pendingEvents.filter((event) => event.module !== module || event.cluster !== cluster);
      return {};
    };
    const queue = createQueue(clock, { reconcileTarget });
    for (const step of steps) {
      if (step === 'yield') await clock.yieldToEventLoop();
      else if (step.flush) queue.flushTargets(step.flush);
      else {
        for (const cluster of step.cluster ? [step.cluster] : CLUSTERS)
          pendingEvents.push({ module: step.module, cluster, receivedAt: clock.now() });
        queue.enqueueTargets(step.module, step.cluster);
      }
      clock.simulateSuspension(1);
      expect(pendingEvents.filter(({ module }) => module === step.flush)).toEqual([]);
      expect(pendingEvents.filter(({ receivedAt }) => receivedAt < queue.processedWatermark)).toEqual([]);
    }
    queue.flushTargets();
    expect([pendingEvents, queue.processedWatermark, queue.depth]).toEqual([[], clock.now(), 0]);
  });
  await fc.assert(property, { seed: 1 });
});

test('a continuous stream of events yields to the event loop, and processedWatermark advances', async () => {
  const clock = new FakeClock(0);
  const reconcileTarget = (module, cluster) => {
    clock.simulateSuspension(4);
    queue.enqueueTargets(module, cluster);
    return {};
  };
  const queue = createQueue(clock, { reconcileTarget });
  for (let index = 0; index < 10; index++) queue.enqueueTargets(`module-${index}`, 'a');
  for (let iteration = 0; iteration < 30; iteration++) await clock.yieldToEventLoop();
  expect(queue.depth).toBe(10);
  expect(queue.processedWatermark).toBeGreaterThan(clock.now() / 2);
  await queue.stop();
});

test('a target is reconciled once, within 50 ms of its latest requeueAt, and leaves no timer', async () => {
  const delayMs = fc.oneof(fc.integer({ min: 1, max: 400 }), fc.constant(Infinity));
  const step = fc.tuple(fc.constantFrom(...CLUSTERS), delayMs, fc.nat(100));
  const property = fc.property(fc.array(step), async (steps) => {
    const clock = new FakeClock(0);
    const [nextDelays, dueTimes, lags] = [new Map(), new Map(), []];
    const reconcileTarget = (_module, cluster) => {
      if (!nextDelays.has(cluster)) lags.push(clock.now() - dueTimes.get(cluster));
      dueTimes.set(cluster, clock.now() + (nextDelays.get(cluster) ?? Infinity));
      nextDelays.delete(cluster);
      return { requeueAt: dueTimes.get(cluster) };
    };
    const queue = createQueue(clock, { reconcileTarget });
    for (const [cluster, delayMs, pauseMs] of steps) {
      nextDelays.set(cluster, delayMs);
      queue.enqueueTargets('gpu', cluster);
      await clock.advance(pauseMs);
    }
    await clock.advance(500);
    expect(lags.filter((lagMs) => !(lagMs >= 0 && lagMs <= 50))).toEqual([]);
    expect([[...dueTimes.values()].filter(Number.isFinite), clock.timerCount]).toEqual([[], 0]);
  });
  await fc.assert(property, { seed: 1 });
});

test('no target is reconciled after stop', async () => {
  const clock = new FakeClock(0);
  const reconciledClusters = [];
  const queue = createQueue(clock, {
    reconcileTarget: (_, cluster) => (reconciledClusters.push(cluster), { requeueAt: 10 }),
  });
  queue.enqueueTargets('gpu', 'a');
  queue.flushTargets();
  await queue.stop();
  queue.enqueueTargets('gpu', 'b');
  await clock.advance(500);
  expect(reconciledClusters).toEqual(['a']);
});

test('an event for a target that the running module pass has already reconciled is not lost', async () => {
  const clock = new FakeClock(0);
  const calls = [];
  const reconcileTarget = (module, cluster) => {
    if (calls.push(cluster) === 2) queue.enqueueTargets(module, 'a');
    return {};
  };
  const queue = createQueue(clock, { reconcileTarget, completeModule: () => (calls.push('complete'), {}) });
  queue.enqueueTargets('gpu');
  await clock.runUntilIdle();
  expect(calls).toEqual(['a', 'b', 'a', 'complete']);
});

test('`tryFlushTargets` stops after a time slice, which doubles once continuous events have delayed it for a second', () => {
  const clock = new FakeClock(0);
  const queue = createQueue(clock, { reconcileTarget: () => (clock.simulateSuspension(1), {}) });
  let eventCount = 0;
  const receiveEventsAndFlush = () => {
    for (let index = 0; index < 3; index++) queue.enqueueTargets('gpu', `c${eventCount++}`);
    return queue.tryFlushTargets('gpu');
  };
  while (clock.monotonicNow() < 1000) expect(receiveEventsAndFlush()).toBe(false);
  expect([eventCount, queue.depth]).toEqual([1500, 500]);
  const sliceDurationsMs = [];
  for (let isFlushed = false; !isFlushed;) {
    const startTime = clock.monotonicNow();
    isFlushed = receiveEventsAndFlush();
    sliceDurationsMs.push(clock.monotonicNow() - startTime);
  }
  expect([sliceDurationsMs, queue.depth]).toEqual([[4, 8, 16, 32, 64, 128, 256, 16], 0]);
  expect(receiveEventsAndFlush()).toBe(false);
});
