import * as fc from 'fast-check';
import { HEALTH_STATES } from '#fleet/health/health.js';
import { matchesSelector, parseSelector } from '#fleet/model/label-selector.js';
import { SeededRandom } from '#simulator/random.js';
import { createFinding, ObservedFleet } from '#test/observed-fleet.js';
import { runSql } from '#test/postgres.js';
import { listAllItems, openLeaderStore, openStore, waitUntilRecorded } from '#test/stores.js';
import { useDatabasePerTest, url } from '#test/test-database.js';

useDatabasePerTest();

const HUBS = ['east', 'north', 'west'];
const MODULES = ['gpu', 'nic', 'ptp'];
const CLUSTERS = ['a1', 'a2', 'ab', 'b1', 'b2', 'c', 'c1', 'c2'];
const FAILED_FINDING = createFinding('Failed', 'ApplyFailed');
const UNMAPPED_FINDING = createFinding('Degraded', 'KernelUnmapped', { subject: '6.1.0', component: 'moduleLoader' });
const NODES_UNAVAILABLE_FINDING = createFinding('Degraded', 'NodesUnavailable', { component: 'moduleLoader' });
const PROGRESSING_FINDING = { ...UNMAPPED_FINDING, state: 'Progressing' };
const FINDINGS = [
  [],
  [],
  [FAILED_FINDING],
  [UNMAPPED_FINDING],
  [FAILED_FINDING, UNMAPPED_FINDING],
  [NODES_UNAVAILABLE_FINDING],
  [NODES_UNAVAILABLE_FINDING, UNMAPPED_FINDING],
  [PROGRESSING_FINDING],
  [NODES_UNAVAILABLE_FINDING, PROGRESSING_FINDING],
];
const LABELS = [{}, { ring: 'canary' }, { ring: 'main', site: 'oslo' }, { ring: '', site: 'rome' }, { site: 'oslo' }];
const KERNELS = [[], ['5.14.0'], ['6.1.0'], ['5.14.0', '6.1.0']];
const SELECTORS = ['ring', '!site', 'ring=', 'ring=canary', 'ring notin (main,canary)', 'ring in (main,canary)'];

const toOptional = <T>(value: fc.Arbitrary<T>) => fc.oneof(fc.constant(undefined), fc.constant(undefined), value);
const filterArbitrary = fc.record({
  hub: toOptional(fc.constantFrom(...HUBS)),
  module: toOptional(fc.constantFrom(...MODULES)),
  cluster: toOptional(toOptional(fc.constantFrom(...CLUSTERS))),
  state: toOptional(fc.subarray(['Failed', 'Degraded', 'Progressing', 'Healthy'], { minLength: 1 })),
  reason: toOptional(toOptional(fc.subarray(['ApplyFailed', 'KernelUnmapped', 'NodesUnavailable'], { minLength: 1 }))),
  subject: toOptional(toOptional(fc.constant('6.1.0'))),
  component: toOptional(toOptional(fc.constantFrom('moduleLoader', 'moduleLoader', 'dra'))),
  kernel: toOptional(fc.constant('6.1.0')),
  labelSelector: toOptional(fc.subarray([...SELECTORS, 'site=oslo'], { maxLength: 2 }).map(String)),
  search: toOptional(fc.constantFrom('a', 'C', '1')),
  limit: fc.integer({ min: 2, max: 9 }),
});

/** Causes a transition of every target. Only hub "west" keeps the targets of deleted clusters. */
function randomizeFleet(
  hub: string,
  fleet: ObservedFleet,
  clusters: string[],
  random: SeededRandom,
  revision: string,
): void {
  const pickRandomItem = (choices) => choices[Math.floor(random.nextFloat() * choices.length)];
  for (const module of MODULES) fleet.setModule(module);
  for (const cluster of clusters) {
    const isDeleted = random.nextFloat() < 0.25;
    if (isDeleted) fleet.deleteEntry('clusters', cluster);
    else fleet.setCluster(cluster, { labels: pickRandomItem(LABELS), kernels: pickRandomItem(KERNELS) });
    for (const module of MODULES) {
      if ((isDeleted && hub !== 'west') || random.nextFloat() < 0.2)
        fleet.deleteEntry('targets', `${module}/${cluster}`);
      else fleet.setTarget(module, cluster, pickRandomItem(FINDINGS), { revision });
    }
  }
}

const formatTargets = (items) => items.map(({ hub, module, cluster, state }) => `${hub} ${module} ${cluster} ${state}`);
const formatClusters = (items) => items.map(({ hub, name }) => `${hub} ${name}`);
const matchesSearch = (name, { search = '' }) => name.includes(search.toLowerCase());

function matchesTarget(item, query) {
  const { hub = item.hub, module = item.module, cluster = item.cluster, reason, subject, component } = query;
  const { state = subject || component ? ['Failed', 'Degraded'] : HEALTH_STATES } = query;
  const matchesCause = (finding) =>
    (!subject || finding.subject === subject) && (!component || finding.component === component);
  const candidates = subject || component ? item.findings.filter(matchesCause) : [item];
  const matchesKey = item.hub === hub && item.module === module && item.cluster === cluster;
  return (
    matchesKey &&
    candidates.some((finding) => state.includes(finding.state) && (!reason || reason.includes(finding.reason)))
  );
}

function matchesCluster(item, query) {
  const { hub = item.hub, kernel, labelSelector = '' } = query;
  const isSelected = matchesSelector(item.labels, { matchExpressions: parseSelector(labelSelector) });
  return (
    item.hub === hub && isSelected && matchesSearch(item.name, query) && (!kernel || item.kernels.includes(kernel))
  );
}

/** Records three rounds of changes on every hub. */
async function recordHistory(clusterNames: string[]) {
  const random = new SeededRandom(7);
  const fleets = HUBS.map(() => new ObservedFleet());
  const stores = await Promise.all(HUBS.map((hub, index) => openLeaderStore(url, fleets[index], { hub })));
  const waitForAllHubs = () => Promise.all(stores.map((store) => waitUntilRecorded(store)));
  const listItemsOfAllHubs = (table) =>
    HUBS.flatMap((hub, index) => [...fleets[index][table].values()].map((item) => ({ hub, ...item })));
  const snapshots = [];
  for (let round = 0; round < 3; round++) {
    HUBS.forEach((hub, index) => randomizeFleet(hub, fleets[index], clusterNames, random, `r${round}`));
    await waitForAllHubs();
    const [{ at }] = await runSql(url, 'SELECT max(written_at) AS at FROM hubs');
    snapshots.push({ at, targets: listItemsOfAllHubs('targets') });
    await waitForAllHubs();
  }
  const clusters = listItemsOfAllHubs('clusters');
  const { repository } = await openStore(url, { hub: 'east', showAllHubs: true });

  async function expectTargets(query): Promise<void> {
    const clustersByKey = new Map(clusters.map((item) => [`${item.hub} ${item.name}`, item]));
    const getCluster = ({ hub, cluster }) =>
      clustersByKey.get(`${hub} ${cluster}`) ?? { hub, name: cluster, labels: {}, kernels: [] };
    for (const { at, targets } of [snapshots[1], { targets: snapshots[2].targets }]) {
      const expected = targets.filter((item) => matchesTarget(item, query) && matchesCluster(getCluster(item), query));
      const readPage = (cursor) => repository.listTargets({ ...query, at, cursor });
      expect(formatTargets(await listAllItems(readPage))).toEqual(formatTargets(expected).sort());
      if (query.state) continue;
      const counts = HEALTH_STATES.map((state) => [state, expected.filter((item) => item.state === state).length]);
      expect((await repository.countTargets({ ...query, at })).states).toEqual(Object.fromEntries(counts));
    }
  }
  return { repository, snapshots, clusters, expectTargets };
}

test('filters return the expected pages across hubs whose clusters were relabelled, added and deleted', async () => {
  const { repository, snapshots, clusters, expectTargets } = await recordHistory(CLUSTERS);
  const property = fc.property(filterArbitrary, async (query) => {
    const { hub, kernel, labelSelector, search, limit } = query;
    const matchedClusters = formatClusters(clusters.filter((item) => matchesCluster(item, query))).sort();
    const clusterFilters = { hub, kernel, labelSelector, search };
    expect(
      formatClusters(await listAllItems((cursor) => repository.listClusters({ ...clusterFilters, limit, cursor }))),
    ).toEqual(matchedClusters);
    expect(formatClusters((await repository.getFleetMap(clusterFilters)).clusters)).toEqual(matchedClusters);
    if (query.state) {
      const { state } = query;
      const clustersInState = (
        await listAllItems((cursor) => repository.listClusters({ ...clusterFilters, limit, cursor }))
      ).filter((item) => state.includes(item.state));
      expect(
        await listAllItems((cursor) => repository.listClusters({ ...clusterFilters, state, limit, cursor })),
      ).toEqual(clustersInState);
      const clustersWithState = snapshots[2].targets
        .filter((item) => state.includes(item.state))
        .map((item) => `${item.hub} ${item.cluster}`);
      expect(formatClusters((await repository.getFleetMap({ ...clusterFilters, state })).clusters)).toEqual(
        matchedClusters.filter((name) => clustersWithState.includes(name)),
      );
    }
    if (query.module) {
      const { module, state, reason } = query;
      const targets = snapshots[2].targets.filter((item) => matchesTarget(item, { module, state, reason }));
      const fleetMap = await repository.getFleetMap({ ...clusterFilters, module, state, reason });
      expect(fleetMap.modules.filter((name) => name !== module)).toEqual([]);
      expect(formatClusters(fleetMap.clusters)).toEqual(
        matchedClusters.filter((name) => targets.some((item) => `${item.hub} ${item.cluster}` === name)),
      );
    }
    await expectTargets(query);
  });
  await fc.assert(property, { seed: 20270104, numRuns: 100 });

  const { modules, clusters: rows } = await repository.getFleetMap({});
  const cells = rows.flatMap(({ hub, name, cells }) =>
    modules.map((module, column) => ({ hub, module, cluster: name, state: HEALTH_STATES[cells[column]] })),
  );
  const expectedCells = snapshots[2].targets.filter(({ hub, cluster }) =>
    formatClusters(clusters).includes(`${hub} ${cluster}`),
  );
  expect(formatTargets(cells.filter(({ state }) => state)).sort()).toEqual(formatTargets(expectedCells).sort());
});

test('every filter on a large fleet returns the expected pages, each with an exact total', async () => {
  const { expectTargets } = await recordHistory([
    ...CLUSTERS,
    ...Array.from({ length: 150 }, (_, index) => `a-${index}`),
  ]);
  for (const query of [
    { subject: '6.1.0' },
    { subject: '6.1.0', module: 'gpu', hub: 'east', limit: 10 },
    { component: 'dra' },
    { state: ['Degraded'], labelSelector: 'site' },
    { state: ['Degraded'] },
    { labelSelector: 'site' },
    { search: 'a' },
    { search: 'b', limit: 10 },
  ]) {
    await expectTargets({ limit: 100, ...query });
  }

  const property = fc.property(filterArbitrary, (query) => expectTargets({ ...query, limit: 10 * query.limit }));
  await fc.assert(property, { seed: 20270105, numRuns: 30 });
});

test("a cluster's attribute rows are written only when they change, and are deleted with it", async () => {
  const [labels, kernels] = [{ ring: 'main', site: 'oslo' }, ['6.1.0', '6.1.0']];
  const fleet = new ObservedFleet().setModule('gpu').setCluster('a', { labels, kernels });
  const store = await openLeaderStore(url, fleet);
  const readAttributes = () =>
    waitUntilRecorded(store).then(() => runSql(url, 'SELECT key, value, xmin::text FROM traits ORDER BY key'));
  const [kernel, ring, site] = await readAttributes();

  fleet.setTarget('gpu', 'a', [FAILED_FINDING]).setCluster('a', { labels, kernels, available: false });
  expect(await readAttributes()).toEqual([kernel, ring, site]);
  fleet.setCluster('a', { labels: { ...labels, ring: 'canary' }, kernels });
  expect(await readAttributes()).toEqual([kernel, expect.objectContaining({ key: 'ring', value: 'canary' }), site]);
  fleet.deleteEntry('clusters', 'a');
  expect(await readAttributes()).toEqual([]);
  expect(store.status.errorCount).toBe(0);
});
