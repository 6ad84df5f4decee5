import * as fc from 'fast-check';
import { getBackoffMs } from './backoff.js';
import { FakeClock } from './fake-clock.js';
import { WorkQueue } from './work-queue.js';

let clock: FakeClock;
beforeEach(() => void (clock = new FakeClock(0)));

/** A queue that appends `key@time` to `calls` before it calls `options.handler`. */
function createQueue(options = {}) {
  const calls: string[] = [];
  const handler = (key, failureCount) => {
    calls.push(`${key}@${clock.now()}`);
    return options.handler?.(key, failureCount);
  };
  return { calls, queue: new WorkQueue({ clock, ...options, handler }) };
}

describe('ordering', () => {
  test('keys added in one event loop iteration are processed once, in a later iteration', async () => {
    const { queue, calls } = createQueue();
    for (const key of ['a', 'b', 'a']) queue.add(key);
    await Promise.resolve();
    expect([calls, queue.depth, queue.has('a')]).toEqual([[], 2, true]);
    await clock.runUntilIdle();
    expect([calls, queue.depth, queue.has('a')]).toEqual([['a@0', 'b@0'], 0, false]);
  });

  test('a small flow is interleaved with a large flow', async () => {
    const { queue, calls } = createQueue({
      concurrency: 4,
      async handler() {
        if (calls.length === 100) for (const key of ['fix', '4999']) queue.add(key, 'small');
      },
    });
    for (let key = 0; key < 5000; key++) queue.add(String(key), 'large');
    await clock.runUntilIdle();
    expect(calls.slice(100, 104)).toEqual(['100@0', 'fix@0', '101@0', '4999@0']);
    expect(calls).toHaveLength(5001);
  });

  test('no add is lost, no key runs concurrently with itself, and `concurrency` is not exceeded', async () => {
    const addStepArbitrary = fc.record({ key: fc.constantFrom('a', 'b', 'c', 'd'), flow: fc.constantFrom('x', 'y') });
    const stepListArbitrary = fc.array(fc.oneof(addStepArbitrary, fc.nat(3)), { maxLength: 60, size: 'max' });
    const property = fc.property(stepListArbitrary, fc.integer({ min: 1, max: 3 }), async (steps, concurrency) => {
      const [dirtyKeys, resolversByKey, violations] = [new Set(), new Map(), []];
      const handler = (key) =>
        new Promise((resolve) => {
          if (resolversByKey.has(key) || resolversByKey.size === concurrency || !dirtyKeys.delete(key))
            violations.push(key);
          resolversByKey.set(key, () => (resolversByKey.delete(key), resolve()));
        });
      const queue = new WorkQueue({ clock, concurrency, handler });
      for (const step of steps) {
        if (typeof step === 'number') [...resolversByKey.values()][step]?.();
        else queue.add((dirtyKeys.add(step.key), step.key), step.flow);
        await clock.yieldToEventLoop();
      }
      for (; queue.depth > 0; await clock.runUntilIdle()) for (const resolve of resolversByKey.values()) resolve();
      expect({ violations, dirtyKeys }).toEqual({ violations: [], dirtyKeys: new Set() });
    });
    await fc.assert(property, { seed: 1 });
  });

  test('each flow runs as many handlers as `flowConcurrency` allows, in order, whatever the other flows do', async () => {
    const stepArbitrary = fc.record({ isAdd: fc.boolean(), flow: fc.constantFrom('x', 'y', 'z') });
    const stepListArbitrary = fc.array(stepArbitrary, { maxLength: 60, size: 'max' });
    const property = fc.property(stepListArbitrary, fc.integer({ min: 1, max: 3 }), async (steps, flowConcurrency) => {
      const unfinishedKeys = { x: [], y: [], z: [] };
      const runningHandlers = new Map();
      const handler = (key) => runningHandlers.getOrInsert(key, Promise.withResolvers()).promise;
      const queue = new WorkQueue({ clock, concurrency: Infinity, flowConcurrency, handler });
      for (const [index, { isAdd, flow }] of steps.entries()) {
        if (isAdd) {
          unfinishedKeys[flow].push(`${flow}${index}`);
          queue.add(`${flow}${index}`, flow);
        } else {
          const key = unfinishedKeys[flow].shift();
          runningHandlers.get(key)?.[index % 2 ? 'resolve' : 'reject']();
          runningHandlers.delete(key);
        }
        await clock.runUntilIdle();
        const expectedKeys = Object.values(unfinishedKeys).flatMap((keys) => keys.slice(0, flowConcurrency));
        expect(new Set(runningHandlers.keys())).toEqual(new Set(expectedKeys));
      }
    });
    await fc.assert(property, { seed: 1 });
  });

  test('`flushKeys` processes one flow, or all flows, synchronously', () => {
    const { queue, calls } = createQueue({ handler: (key) => void (key === 'a' && queue.add('c', 'x')) });
    queue.add('b', 'y');
    queue.add('a', 'x');
    queue.flushKeys('x');
    expect(calls).toEqual(['a@0', 'c@0']);
    queue.add('d', 'x');
    queue.flushKeys();
    expect(calls).toEqual(['a@0', 'c@0', 'b@0', 'd@0']);
  });

  test('`flushKeys` stops after `timeoutMs`, and reports whether it finished', () => {
    const { queue, calls } = createQueue({ handler: () => clock.simulateSuspension(1) });
    for (const key of 'abc') queue.add(key);
    expect([queue.flushKeys(undefined, 2), calls]).toEqual([false, ['a@0', 'b@1']]);
    expect([queue.flushKeys(undefined, 2), calls.length]).toEqual([true, 3]);
  });

  test('a paused queue processes nothing until `resume`', async () => {
    const { queue, calls } = createQueue({ startsPaused: true });
    queue.add('a');
    queue.flushKeys();
    await clock.advance(1000);
    queue.resume();
    await clock.runUntilIdle();
    expect(calls).toEqual(['a@1000']);
  });
});

describe('time slicing', () => {
  test('a synchronous handler yields to the event loop after 2 ms', async () => {
    const { queue, calls } = createQueue({ handler: () => clock.simulateSuspension(1) });
    for (const key of 'abcd') queue.add(key);
    await clock.yieldToEventLoop();
    expect(calls).toEqual(['a@0', 'b@1']);
    await clock.yieldToEventLoop();
    expect(calls).toHaveLength(4);
  });

  test.each(['synchronous', 'asynchronous'])(
    'a %s handler that re-adds its key does not block the event loop',
    async (kind) => {
      const { queue, calls } = createQueue({
        handler: (key) => (queue.add(key), kind === 'synchronous' ? undefined : Promise.resolve()),
      });
      queue.add('a');
      for (let iteration = 0; iteration < 3; iteration++) await clock.yieldToEventLoop();
      await queue.stop();
      expect(calls).toHaveLength(3);
    },
  );
});

describe('delays', () => {
  test('`addAfter` keeps the earliest due time, and delayed keys do not count in `depth`', async () => {
    const { queue, calls } = createQueue();
    for (const delayMs of [300, 100, 200, Infinity]) queue.addAfter('a', delayMs);
    expect(queue.depth).toBe(0);
    await clock.advance(1000);
    expect(calls).toEqual(['a@100']);
  });

  test('the `requeueAt` of a result replaces the previous due time', async () => {
    const requeueTimes = [500, 400, Infinity];
    const { queue, calls } = createQueue({ handler: () => ({ requeueAt: requeueTimes.shift() }) });
    queue.addAfter('a', 100);
    queue.add('a');
    await clock.advance(1000);
    expect([calls, clock.timerCount]).toEqual([['a@0', 'a@500', 'a@500'], 0]);
  });

  test('an `addAfter` during processing overrides a later `requeueAt`', async () => {
    const { queue, calls } = createQueue({
      handler: async (key) => (calls.length === 1 ? (queue.addAfter(key, 10), { requeueAt: 500 }) : undefined),
    });
    queue.add('a');
    await clock.advance(1000);
    expect(calls).toEqual(['a@0', 'a@10']);
  });

  test('each key is processed once, within `timerResolutionMs` of its earliest `addAfter`', async () => {
    const delayArbitrary = fc.oneof(fc.integer({ min: 1, max: 400 }), fc.constant(Infinity));
    const property = fc.property(
      fc.array(fc.tuple(fc.constantFrom('a', 'b', 'c'), delayArbitrary, fc.nat(100))),
      async (steps) => {
        const [dueTimes, latenciesMs] = [new Map(), []];
        const handler = (key) => void (latenciesMs.push(clock.now() - dueTimes.get(key)), dueTimes.delete(key));
        const queue = new WorkQueue({ clock, handler, timerResolutionMs: 50 });
        for (const [key, delayMs, advanceMs] of steps) {
          dueTimes.set(key, Math.min(dueTimes.get(key) ?? Infinity, clock.now() + delayMs));
          queue.addAfter(key, delayMs);
          await clock.advance(advanceMs);
        }
        await clock.advance(500);
        expect(latenciesMs.filter((latencyMs) => !(latencyMs >= 0 && latencyMs < 50))).toEqual([]);
        expect([[...dueTimes.values()].filter(Number.isFinite), clock.timerCount]).toEqual([[], 0]);
      },
    );
    await fc.assert(property, { seed: 1 });
  });

  test('keys within one `timerResolutionMs` share a timer', () => {
    const { queue } = createQueue({ timerResolutionMs: 50 });
    for (let key = 0; key < 10_000; key++) queue.addAfter(String(key), 1 + (key % 100));
    expect(clock.timerCount).toBe(2);
  });
});

describe('failures', () => {
  test.each([
    [
      'throws',
      (error) => {
        throw error;
      },
    ],
    ['rejects', (error) => Promise.reject(error)],
  ])('a key whose handler %s is retried with exponential backoff, and blocks no other key', async (_, raiseError) => {
    const [retryTimes, errors] = [[], []];
    const { queue, calls } = createQueue({
      handler(key, failureCount) {
        if (key === 'failing') retryTimes.push(clock.now());
        if (key === 'failing' && failureCount < 3) return raiseError(new Error(`failure ${failureCount}`));
      },
      onError: (error, key) => errors.push(`${key}: ${error.message}`),
    });
    for (const key of ['failing', 'healthy']) queue.add(key);
    await clock.advance(60_000);
    expect(calls.slice(0, 2)).toEqual(['failing@0', 'healthy@0']);
    expect(errors).toEqual(['failing: failure 0', 'failing: failure 1', 'failing: failure 2']);
    const retryDelaysMs = retryTimes.slice(1).map((time, index) => time - retryTimes[index]);
    expect(retryDelaysMs.map((delayMs) => Math.ceil(delayMs / 250) * 250)).toEqual([250, 500, expect.any(Number)]);
    expect(retryDelaysMs[2]).toBeGreaterThanOrEqual(750);
  });

  test('`add` overrides a backoff delay, and a success resets the failure count', async () => {
    const failureCounts = [];
    const { queue } = createQueue({
      handler(_, failureCount) {
        if (failureCounts.push(failureCount) === 1) throw new Error('injected failure');
      },
    });
    for (let addCount = 0; addCount < 3; addCount++) {
      queue.add('a');
      await clock.runUntilIdle();
    }
    expect([failureCounts, clock.timerCount]).toEqual([[0, 1, 0], 0]);
  });

  test.each([8, 100, 5000])('the backoff after %d failures is capped at `maxDelayMs`', (failureCount) => {
    const delayMs = getBackoffMs(failureCount, { initialDelayMs: 250, maxDelayMs: 30_000 });
    expect(delayMs).toBeGreaterThan(22_000);
    expect(delayMs).toBeLessThanOrEqual(30_000);
  });
});

test('`processedWatermark` is the time of the oldest unprocessed event', async () => {
  const addStepArbitrary = fc.record({ key: fc.constantFrom('a', 'b', 'c'), flow: fc.constantFrom('x', 'y') });
  const property = fc.property(fc.array(fc.oneof(addStepArbitrary, fc.nat(1)), { size: 'medium' }), async (steps) => {
    let receivedWatermark = 0;
    const [events, resolvers] = [new Set(), []];
    const handler = async (key) => {
      const handledEvents = [...events].filter((event) => event.key === key);
      await new Promise((resolve) => resolvers.push(resolve));
      for (const event of handledEvents) events.delete(event);
    };
    const queue = new WorkQueue({ clock, handler, concurrency: 2, getReceivedWatermark: () => receivedWatermark });
    for (const step of steps) {
      if (typeof step === 'number') resolvers.splice(step, 1)[0]?.();
      else queue.add((events.add({ key: step.key, time: receivedWatermark }), step.key), step.flow);
      receivedWatermark++;
      await clock.runUntilIdle();
      expect(queue.processedWatermark).toBe(Math.min(receivedWatermark, ...events.values().map(({ time }) => time)));
    }
  });
  await fc.assert(property, { seed: 1 });
});

test('`stop` waits for the running handler, and discards pending and delayed keys', async () => {
  const handlerResult = Promise.withResolvers();
  const { queue, calls } = createQueue({ handler: () => handlerResult.promise });
  for (const key of ['running', 'pending']) queue.add(key);
  queue.addAfter('delayed', 10);
  await clock.runUntilIdle();
  let isStopped = false;
  void queue.stop().then(() => (isStopped = true));
  queue.add('late');
  queue.addAfter('late', 10);
  await clock.advance(100);
  expect(isStopped).toBe(false);
  handlerResult.resolve({ requeueAt: 200 });
  await clock.runUntilIdle();
  expect([isStopped, calls, clock.timerCount]).toEqual([true, ['running@0'], 0]);
});
