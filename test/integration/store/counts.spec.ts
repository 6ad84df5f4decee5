import * as fc from 'fast-check';
import { formatTransitionMessage } from '#contract/transition-message.js';
import { HEALTH_STATES } from '#fleet/health/health.js';
import { createFinding, ObservedFleet } from '#test/observed-fleet.js';
import { runSql } from '#test/postgres.js';
import { listAllItems, openLeaderStore, waitUntilRecorded } from '#test/stores.js';
import { url, useDatabasePerTest } from '#test/test-database.js';

useDatabasePerTest();

const MODULES = ['gpu', 'nic'];
const CLUSTERS = ['a', 'b', 'c'];
const UNMAPPED_FINDING = createFinding('Degraded', 'KernelUnmapped', { component: 'moduleLoader' });
const NODES_UNAVAILABLE_FINDING = createFinding('Degraded', 'NodesUnavailable', { component: 'moduleLoader' });
/** In descending order of severity. Several differ only in a key that one of them lacks. */
const FINDINGS = [
  createFinding('Failed', 'ApplyFailed'),
  NODES_UNAVAILABLE_FINDING,
  UNMAPPED_FINDING,
  { ...UNMAPPED_FINDING, subject: '6.1.0' },
  { ...UNMAPPED_FINDING, subject: '6.1.0', heldBy: 'ImageMissing' },
  createFinding('Degraded', 'NotApplied'),
  createFinding('Blocked', 'InvalidSpec'),
  createFinding('Blocked', 'ImageMissing', { subject: Array.from({ length: 900 }, (_, index) => index ** 3).join() }),
  createFinding('Unreachable', 'ClusterUnavailable'),
  { ...UNMAPPED_FINDING, state: 'Progressing' },
];

const clusterArbitrary = fc.record({
  kernels: fc.subarray(['5.15.173', '6.1.0']),
  findingsByModule: fc.tuple(...MODULES.map(() => fc.option(fc.subarray(FINDINGS, { maxLength: 3 })))),
});

const getLastWriteTime = async () => (await runSql(url, 'SELECT written_at FROM hubs'))[0].written_at;

test('every count equals the length of the list that it links to, now and in the history', async () => {
  const fleet = new ObservedFleet().setModule('gpu').setModule('nic');
  const store = await openLeaderStore(url, fleet);
  const { repository } = store;
  const countItems = async (method, query) =>
    (await listAllItems((cursor) => repository[method]({ ...query, limit: 2, cursor }))).length;
  const listProblems = async () => (await repository.listProblems({ limit: 100 })).items;
  let previousSnapshot = { at: undefined, problems: [] };

  const property = fc.property(fc.tuple(...CLUSTERS.map(() => clusterArbitrary)), async (clusters) => {
    clusters.forEach(({ kernels, findingsByModule }, index) => {
      fleet.setCluster(CLUSTERS[index], { kernels });
      findingsByModule.forEach((findings, moduleIndex) => {
        if (findings) fleet.setTarget(MODULES[moduleIndex], CLUSTERS[index], findings);
        else fleet.deleteEntry('targets', `${MODULES[moduleIndex]}/${CLUSTERS[index]}`);
      });
    });
    await waitUntilRecorded(store);
    const problems = await listProblems();
    const listStateLinks = ({ states }, query) =>
      HEALTH_STATES.slice(0, 4).map((state) => ['listTargets', { ...query, state: [state] }, states[state]]);
    const links = [
      ...problems.map(({ id, clusters }) => ['listTargets', { problem: id }, clusters]),
      ...previousSnapshot.problems
        .filter(({ id }) => problems.some((problem) => problem.id === id))
        .map(({ id, clusters }) => ['listTargets', { problem: id, at: previousSnapshot.at }, clusters]),
      ...(await repository.listKernels({ limit: 100 })).items.map(({ kernel, clusters }) => [
        'listClusters',
        { kernel },
        clusters,
      ]),
      ...listStateLinks(await repository.getSummary({}), {}),
      ...listStateLinks(await repository.getModule('gpu', {}), { module: 'gpu' }),
      ...listStateLinks(await repository.getCluster('a', {}), { cluster: 'a' }),
    ];
    for (const [method, query, expectedCount] of links)
      expect([query, await countItems(method, query)]).toEqual([query, expectedCount]);
    previousSnapshot = { at: await getLastWriteTime(), problems };
  });
  await fc.assert(property, { seed: 16, numRuns: 12, endOnFailure: true });
  expect(store.status.errorCount).toBe(0);
});

test('a second finding enters and leaves the history, and keeps the `since` of its target', async () => {
  const fleet = new ObservedFleet().setModule('gpu').setCluster('a').setTarget('gpu', 'a', [NODES_UNAVAILABLE_FINDING]);
  const store = await openLeaderStore(url, fleet);
  const { since } = await store.repository.getTarget('gpu', 'a', {});
  for (const findings of [
    [NODES_UNAVAILABLE_FINDING, UNMAPPED_FINDING],
    [NODES_UNAVAILABLE_FINDING],
    [{ ...NODES_UNAVAILABLE_FINDING, nodes: 2 }],
  ]) {
    fleet.setTarget('gpu', 'a', findings);
    await waitUntilRecorded(store);
  }
  const { items, total } = await store.repository.listTransitions({ limit: 10 });
  expect(items.map(formatTransitionMessage)).toEqual([
    'It is NodesUnavailable. Resolved: It is KernelUnmapped',
    'It is NodesUnavailable. New: It is KernelUnmapped',
    'It is NodesUnavailable',
  ]);
  expect([total, (await store.repository.getTarget('gpu', 'a', {})).since]).toEqual([3, since]);
});

test("a problem's age is that of its cause, also after an outage of the cluster and a restart", async () => {
  const [oldFinding, newFinding] = [
    { ...NODES_UNAVAILABLE_FINDING, since: 1000 },
    { ...UNMAPPED_FINDING, since: 5000 },
  ];
  const fleet = new ObservedFleet().setModule('gpu').setCluster('a').setTarget('gpu', 'a', [oldFinding]);
  const expectFirstSeenTimes = async (store) => {
    await waitUntilRecorded(store);
    const { items } = await store.repository.listProblems({ limit: 10 });
    const firstSeenTimes = Object.fromEntries(items.map(({ reason, firstSeen }) => [reason, Date.parse(firstSeen)]));
    expect(firstSeenTimes).toEqual({ NodesUnavailable: 1000, KernelUnmapped: 5000 });
  };
  const store = await openLeaderStore(url, fleet);
  fleet.setTarget('gpu', 'a', [oldFinding, newFinding]);
  await expectFirstSeenTimes(store);
  const overriddenFindings = [oldFinding, newFinding];
  fleet.setTarget('gpu', 'a', [createFinding('Unreachable', 'ClusterUnavailable')], { overriddenFindings });
  await waitUntilRecorded(store);
  await store.close();
  fleet.setTarget('gpu', 'a', [NODES_UNAVAILABLE_FINDING, UNMAPPED_FINDING]);
  await expectFirstSeenTimes(await openLeaderStore(url, fleet));
});

test('an offline cluster with no module is Unreachable, in the list, its filter and the map', async () => {
  const fleet = new ObservedFleet().setCluster('idle').setCluster('offline', { available: false });
  const { repository } = await openLeaderStore(url, fleet);
  const query = { state: ['Unreachable'], limit: 10 };
  expect((await repository.listClusters(query)).items).toMatchObject([{ name: 'offline', state: 'Unreachable' }]);
  expect((await repository.getFleetMap(query)).clusters).toMatchObject([{ name: 'offline' }]);
});

test('a kernel filter ignores a trailing +, escaped or not', async () => {
  const fleet = new ObservedFleet().setCluster('a', { kernels: ['5.15.173'] }).setTarget('gpu', 'a');
  const { repository } = await openLeaderStore(url, fleet);
  for (const query of ['5.15.173+', '5.15.173 '].map((kernel) => ({ kernel, limit: 10 }))) {
    expect((await repository.listTargets(query)).total).toBe(1);
    expect((await repository.listKernels(query)).items).toMatchObject([{ kernel: '5.15.173', clusters: 1 }]);
  }
});

test('a future `at` is rejected', async () => {
  const { repository } = await openLeaderStore(url, new ObservedFleet());
  const at = new Date(Date.now() + 60_000);
  const error = { kind: 'invalid', message: expect.stringContaining('is in the future') };
  await expect(repository.getSummary({ at })).rejects.toMatchObject(error);
  await expect(repository.listTargets({ at, limit: 1 })).rejects.toMatchObject(error);
});
