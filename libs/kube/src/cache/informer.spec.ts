import { pino } from 'pino';
import { WORKS } from '#fleet/model/names.js';
import { KubeError, type KubeObject } from '../client/api.js';
import { FakeClock } from '../workqueue/fake-clock.js';
import { Informer } from './informer.js';

let clock: FakeClock;
beforeEach(() => void (clock = new FakeClock(0)));

const buildObject = (name: string, resourceVersion: number, uid = name): KubeObject => ({
  metadata: { name, uid, resourceVersion: String(resourceVersion) },
});
const respondWithPage = (resourceVersion: number, items: KubeObject[], continueToken?: string) => () => ({
  items,
  metadata: { resourceVersion: String(resourceVersion), continue: continueToken },
});
const respondWithEvents =
  (...events: [type: string, object: object][]) =>
  ({ onEvent }) =>
    events.forEach(([type, object]) => onEvent({ type, object }));
const respondWithError = (status: number) => () =>
  Promise.reject(new KubeError(status, 'Injected', `Injected HTTP ${status}`));
const respondWithConnectionError = () => Promise.reject(new Error('other side closed'));
const watchUntilTimeout = ({ timeoutSeconds, signal }) => clock.sleep(timeoutSeconds * 1000, signal);
const INITIAL_PAGE = respondWithPage(10, [buildObject('a', 1), buildObject('b', 2)]);

/**
 * Starts an informer on an API that uses the handlers in `script` in order. After the last handler, a list stays
 * pending until the test resolves it, and a watch lasts until its timeout without events.
 */
async function startInformer(script, options = {}) {
  const [lists, watches, changes] = [[], [], []];
  const probeEndpoint = { handler: respondWithPage(1000, []) };
  const api = {
    async list(_, listOptions) {
      if (listOptions.limit === 1) return probeEndpoint.handler(listOptions);
      const { promise, resolve } = Promise.withResolvers();
      const handler = script.lists[lists.push({ ...listOptions, resolve, time: clock.now() }) - 1];
      return handler ? handler() : promise;
    },
    async watch(_, scope, request) {
      const index = watches.push({ ...scope, ...request }) - 1;
      await (script.watches?.[index] ?? watchUntilTimeout)(request);
    },
  };
  const informer = new Informer<KubeObject, string>(api, WORKS, {
    clock,
    log: pino({ enabled: false }),
    transform: ({ metadata }) => `${metadata.name}@${metadata.resourceVersion}`,
    onChange: (currentView, previousView) => changes.push(currentView ?? `-${previousView}`),
    ...options,
  });
  informer.start();
  await clock.runUntilIdle();
  const waitForViews = (...expectedViews: string[]) =>
    clock.advanceUntil(() => expect([...informer.values()].sort()).toEqual(expectedViews));
  return { informer, lists, watches, changes, probeEndpoint, waitForViews };
}

const waitForRequests = (requests: unknown[], minCount: number) =>
  clock.advanceUntil(() => expect(requests.length).toBeGreaterThanOrEqual(minCount));

test('lists page by page, and watches from the resourceVersion of the list', async () => {
  const pages = [
    respondWithPage(10, [buildObject('a', 1)], 'x'),
    respondWithPage(10, [], 'y'),
    respondWithPage(10, [buildObject('b', 2)]),
  ];
  const { informer, lists, watches, changes } = await startInformer(
    { lists: pages },
    { scope: { labelSelector: 'owner' } },
  );
  expect(lists.map((list) => list.continue)).toEqual([undefined, 'x', 'y']);
  expect(watches).toMatchObject([{ resourceVersion: '10', labelSelector: 'owner' }]);
  expect(changes).toEqual(['a@1', 'b@2']);
  expect(informer).toMatchObject({ hasSynced: true, isFresh: true });
});

test('resumes from the last event or bookmark without a relist', async () => {
  const { lists, watches, changes } = await startInformer({
    lists: [INITIAL_PAGE],
    watches: [
      respondWithEvents(['MODIFIED', buildObject('a', 11)], ['DELETED', buildObject('b', 12)]),
      respondWithEvents(['BOOKMARK', { metadata: { resourceVersion: '50' } }]),
    ],
  });
  expect(watches.map(({ resourceVersion }) => resourceVersion)).toEqual(['10', '12', '50']);
  expect(changes).toEqual(['a@1', 'b@2', 'a@11', '-b@2']);
  expect(lists).toHaveLength(1);
});

test('relists after a 410, and reports only the differences', async () => {
  const { watches, changes } = await startInformer({
    lists: [INITIAL_PAGE, respondWithPage(30, [buildObject('a', 1), buildObject('c', 25)])],
    watches: [respondWithError(410)],
  });
  await waitForRequests(watches, 2);
  expect(changes).toEqual(['a@1', 'b@2', 'c@25', '-b@2']);
  expect(watches[1].resourceVersion).toBe('30');
});

test.each([
  ['a 500', respondWithError(500)],
  ['a 429', respondWithError(429)],
  ['a connection error', respondWithConnectionError],
])('resumes the watch from the same resourceVersion after %s', async (_, failWatch) => {
  const { informer, watches, waitForViews } = await startInformer({
    lists: [INITIAL_PAGE],
    watches: [failWatch, respondWithEvents(['ADDED', buildObject('c', 11)])],
  });
  await waitForViews('a@1', 'b@2', 'c@11');
  expect(watches[1].resourceVersion).toBe('10');
  expect(informer).toMatchObject({ errorCount: 1, isFresh: true });
});

test('backs off and is stale during an outage, and relists after it', async () => {
  const failRequest = respondWithError(503);
  const { informer, lists, waitForViews } = await startInformer({
    lists: [INITIAL_PAGE, failRequest, respondWithPage(30, [buildObject('a', 21)])],
    watches: [failRequest, failRequest],
  });
  await waitForRequests(lists, 2);
  expect(informer.isFresh).toBe(false);
  await waitForViews('a@21');
  expect(informer.isFresh).toBe(true);
  expect(lists[2].time - lists[1].time).toBeGreaterThanOrEqual(750);
});

test.each([
  ...[500, 410, 403, 404].map((status) => [`HTTP ${status}`, respondWithError(status)]),
  ['a connection error', respondWithConnectionError],
])('a list whose second page fails with %s deletes nothing', async (_, failPage) => {
  const { lists, changes } = await startInformer(
    {
      lists: [INITIAL_PAGE, respondWithPage(30, [buildObject('a', 1)], 'x'), failPage],
      watches: [respondWithError(410)],
    },
    { isOptional: true },
  );
  await waitForRequests(lists, 4);
  expect(changes).toEqual(['a@1', 'b@2']);
  expect(lists[3].continue).toBeUndefined();
});

test('`hasSynced` is false until a list completes', async () => {
  const { informer, lists } = await startInformer({
    lists: [respondWithPage(10, [buildObject('a', 1)], 'x'), respondWithError(500)],
  });
  await waitForRequests(lists, 3);
  expect(informer).toMatchObject({ hasSynced: false, isFresh: false });
});

test('an idle watch advances `lastSyncTime` to its start, unless the resourceVersion probe fails', async () => {
  const { informer, probeEndpoint } = await startInformer({ lists: [INITIAL_PAGE] });
  await clock.advance(6000);
  expect(informer).toMatchObject({ lastSyncTime: 1000, isFresh: true });
  probeEndpoint.handler = respondWithError(504);
  await clock.advance(6000);
  expect(informer).toMatchObject({ lastSyncTime: 1000, isFresh: false });
});

test('a watch confirms no sync if its own server has lost etcd, even if another server passes the probe', async () => {
  const { informer, probeEndpoint, watches } = await startInformer({ lists: [INITIAL_PAGE] });
  const { connection: isolatedConnection } = watches[0];
  probeEndpoint.handler = ({ connection }) =>
    connection === isolatedConnection
      ? clock.sleep(20_000).then(respondWithConnectionError)
      : respondWithPage(1000, [])();
  await clock.advance(18_000);
  expect(informer).toMatchObject({ lastSyncTime: 0, isFresh: false });
  await clock.advanceUntil(() => expect(informer.isFresh).toBe(true));
  expect(isolatedConnection.aborted).toBe(true);
});

test('`isFresh` is false after a suspension, before any timer has fired', async () => {
  const { informer } = await startInformer({ lists: [INITIAL_PAGE] });
  clock.simulateSuspension(17_999);
  expect(informer.isFresh).toBe(true);
  clock.simulateSuspension(1);
  expect(informer.isFresh).toBe(false);
});

test('relists when the resourceVersion decreases after a restore', async () => {
  const restoredPage = respondWithPage(5, [buildObject('a', 1, 'restored'), buildObject('b', 1)]);
  const { changes, probeEndpoint, waitForViews } = await startInformer({ lists: [INITIAL_PAGE, restoredPage] });
  probeEndpoint.handler = respondWithPage(5, []);
  await waitForViews('a@1', 'b@1');
  expect(changes).toEqual(['a@1', 'b@2', 'a@1', 'b@1']);
});

test.each([
  ['ends normally', watchUntilTimeout],
  ['fails', (request) => watchUntilTimeout(request).then(respondWithConnectionError)],
])('relists after a suspension, during which etcd may have been restored, if the watch %s', async (_, handler) => {
  const restoredPage = respondWithPage(20, [buildObject('a', 15)]);
  const { waitForViews } = await startInformer({ lists: [INITIAL_PAGE, restoredPage], watches: [handler] });
  clock.simulateSuspension(12_000);
  await waitForViews('a@15');
});

test.each([true, false])('syncs a type that is installed after the start (isOptional: %s)', async (isOptional) => {
  const { informer, lists, waitForViews } = await startInformer({ lists: [respondWithError(404)] }, { isOptional });
  await waitForRequests(lists, 2);
  expect(informer).toMatchObject({ isTypeMissing: true, hasSynced: isOptional, isFresh: isOptional });
  lists[1].resolve(INITIAL_PAGE());
  await waitForViews('a@1', 'b@2');
  expect(informer).toMatchObject({ isTypeMissing: false, isFresh: true });
});

test('`upsert` takes precedence over older events, and does not restore a deleted object', async () => {
  const { informer, watches, changes } = await startInformer({ lists: [INITIAL_PAGE] });
  informer.upsert(buildObject('a', 13));
  respondWithEvents(['MODIFIED', buildObject('a', 11)], ['DELETED', buildObject('b', 15)])(watches[0]);
  informer.upsert(buildObject('b', 14));
  expect(changes).toEqual(['a@1', 'b@2', 'a@13', '-b@2']);
});

test('an object that is upserted during a list is retained', async () => {
  const { informer, lists, waitForViews } = await startInformer({
    lists: [INITIAL_PAGE],
    watches: [respondWithError(410)],
  });
  await waitForRequests(lists, 2);
  informer.upsert(buildObject('c', 31));
  lists[1].resolve(respondWithPage(30, [buildObject('a', 1)])());
  await waitForViews('a@1', 'c@31');
});

test('an object whose `transform` throws blocks no other object, and is not reported as missing', async () => {
  const transform = ({ metadata }: KubeObject): string => (metadata.name === 'a' ? JSON.parse('{') : metadata.name);
  const { informer } = await startInformer({ lists: [INITIAL_PAGE] }, { transform });
  expect([[...informer.values()], informer.has('a')]).toEqual([['b'], true]);
});

test('`relist` resolves after a new list, and rejects on `stop`', async () => {
  const { informer } = await startInformer({ lists: [INITIAL_PAGE, respondWithPage(30, [buildObject('c', 25)])] });
  await informer.relist();
  expect([...informer.values()]).toEqual(['c@25']);
  const pendingRelist = informer.relist();
  informer.stop();
  await expect(pendingRelist).rejects.toThrow('The manifestworks informer is stopped');
  expect(clock.timerCount).toBe(0);
});

describe('allowsCachedList', () => {
  const getResourceVersions = (lists) => lists.map(({ resourceVersion }) => resourceVersion);

  test('applies to the first page of the first list', async () => {
    const pages = [respondWithPage(10, [buildObject('a', 1)], 'x'), respondWithPage(10, []), INITIAL_PAGE];
    const { informer, lists } = await startInformer({ lists: pages }, { allowsCachedList: true });
    expect(informer.isFresh).toBe(true);
    await informer.relist();
    expect(getResourceVersions(lists)).toStrictEqual(['1', undefined, undefined]);
  });

  test('discards a cached list whose resourceVersion exceeds that of a restored etcd', async () => {
    const pages = [respondWithPage(2000, [buildObject('lost', 2000)]), INITIAL_PAGE];
    const { informer, lists, changes, waitForViews } = await startInformer(
      { lists: pages },
      { allowsCachedList: true },
    );
    expect(informer).toMatchObject({ hasSynced: false, isFresh: false });
    await waitForViews('a@1', 'b@2');
    expect(changes).toEqual(['a@1', 'b@2']);
    expect(getResourceVersions(lists)).toStrictEqual(['1', undefined]);
  });
});
