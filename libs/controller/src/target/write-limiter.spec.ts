import pLimit from 'p-limit';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { WorkQueue } from '#kube/workqueue/work-queue.js';
import { MAX_WRITE_CONCURRENCY, WriteLimiter } from './write-limiter.js';

const WRITE_COUNT = 600;

/** Starts a fan-out, after an edit, to a server that processes `server.workerCount` requests at once. */
function startFanOut(server) {
  const clock = new FakeClock();
  const limiter = new WriteLimiter(clock);
  const runOnWorker = pLimit(server.workerCount);
  const sendRequest = async () => {
    const startTime = clock.monotonicNow();
    await runOnWorker(() => clock.sleep(server.serviceMs));
    await clock.sleep(server.networkMs ?? 0);
    return clock.monotonicNow() - startTime;
  };
  const latenciesMs = [];
  const queue = new WorkQueue({
    clock,
    concurrency: MAX_WRITE_CONCURRENCY,
    handler: async () => void latenciesMs.push(await limiter.runMeasuredWrite(sendRequest)),
  });
  limiter.on('changed', (limit) => queue.setConcurrency(limit));
  limiter.prioritizeEdit();
  for (let index = 0; index < WRITE_COUNT; index++) queue.add(String(index));
  const waitForWrites = (count) => clock.advanceUntil(() => expect(latenciesMs.length).toBeGreaterThanOrEqual(count));
  return { clock, limiter, latenciesMs, waitForWrites };
}

test('a saturated server stays busy, and its queue stays short', async () => {
  const { clock, latenciesMs, waitForWrites } = startFanOut({ workerCount: 2, serviceMs: 10 });
  await waitForWrites(WRITE_COUNT);
  expect(clock.monotonicNow()).toBe((WRITE_COUNT / 2) * 10);
  // Two writes in service, and eight that wait. With 32 writes at once, each would take 160 ms.
  expect(new Set(latenciesMs.slice(-100))).toEqual(new Set([50]));
});

test('a distant server with spare capacity gets the maximum concurrency', async () => {
  const { clock, waitForWrites } = startFanOut({ workerCount: 100, serviceMs: 10, networkMs: 40 });
  await waitForWrites(WRITE_COUNT / 2);
  const startTime = clock.monotonicNow();
  await waitForWrites(WRITE_COUNT);
  expect(clock.monotonicNow() - startTime).toBeLessThanOrEqual(Math.ceil(WRITE_COUNT / 2 / MAX_WRITE_CONCURRENCY) * 50);
});

test('an edit empties the queue of the server for 500 ms', async () => {
  const { clock, limiter, latenciesMs } = startFanOut({ workerCount: 2, serviceMs: 10 });
  await clock.advance(800);
  limiter.prioritizeEdit();
  await clock.advance(490);
  expect(latenciesMs.at(-1)).toBe(10);
  await clock.advance(200);
  expect(latenciesMs.at(-1)).toBeGreaterThanOrEqual(40);
});

test('continuous edits lower the limit for half of the time', async () => {
  const clock = new FakeClock();
  const limiter = new WriteLimiter(clock);
  let currentLimit;
  limiter.on('changed', (limit) => (currentLimit = limit));
  const limits = [];
  for (let index = 0; index < 70; index++) {
    limiter.prioritizeEdit();
    limits.push(currentLimit);
    await clock.advance(100);
  }
  expect(limits.slice(-60).filter((limit) => limit === MAX_WRITE_CONCURRENCY)).toHaveLength(30);
});

test('after the latency of an unsaturated server rises, the next edits restore the maximum concurrency', async () => {
  const server = { workerCount: 100, serviceMs: 10, networkMs: 0 };
  const { clock, limiter, waitForWrites } = startFanOut(server);
  let currentLimit;
  limiter.on('changed', (limit) => (currentLimit = limit));
  await waitForWrites(130);
  server.networkMs = 250;
  await clock.advance(2000);
  expect(currentLimit).toBeLessThan(12);
  for (let index = 0; index < 3; index++) {
    limiter.prioritizeEdit();
    await clock.advance(2000);
  }
  expect(currentLimit).toBe(MAX_WRITE_CONCURRENCY);
});

test('the limit that three writes imply expires after 10 s', async () => {
  const clock = new FakeClock();
  const limiter = new WriteLimiter(clock);
  const limits = [];
  limiter.on('changed', (limit) => limits.push(limit));
  for (let index = 0; index < 3; index++) void limiter.runMeasuredWrite(() => clock.sleep(10));
  await clock.advance(10_000);
  expect(limits).toEqual([11]);
  await clock.advance(10);
  expect(limits).toEqual([11, MAX_WRITE_CONCURRENCY]);
});

test('two writes that hang after an edit do not block the others', async () => {
  const clock = new FakeClock();
  const limiter = new WriteLimiter(clock);
  const limits = [];
  limiter.on('changed', (limit) => limits.push(limit)).prioritizeEdit();
  for (let index = 0; index < 2; index++) void limiter.runMeasuredWrite(() => new Promise(() => {}));
  await clock.advance(500);
  expect(limits).toEqual([2, MAX_WRITE_CONCURRENCY]);
});
