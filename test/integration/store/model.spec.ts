import * as fc from 'fast-check';
import { createPageSchema } from '#contract/common.js';
import * as Schema from '#contract/fleet.js';
import { Kernel, Problem, Transition } from '#contract/reports.js';
import { hasCurrentNodeCounts, getOverallState, HEALTH_STATES } from '#fleet/health/health.js';
import { matchesSelector, parseSelector } from '#fleet/model/label-selector.js';
import { createFinding, ObservedFleet } from '#test/observed-fleet.js';
import { runSql, startPostgres, type TestPostgres } from '#test/postgres.js';
import { closeStores, listAllItems, openLeaderStore, waitUntilRecorded, type TestStore } from '#test/stores.js';

let postgres: TestPostgres;
beforeAll(async () => void (postgres = await startPostgres()));
afterAll(() => closeStores().then(() => postgres.close()));

const MODULES = ['gpu', 'gpu-2', 'nic'];
const CLUSTERS = ['a', 'a-1', 'b', 'c'];
const DELETED_CLUSTER = { labels: {}, kernels: [] };
const moduleArbitrary = fc.constantFrom(...MODULES);
const clusterArbitrary = fc.constantFrom(...CLUSTERS);
const findingsArbitrary = fc.subarray(
  [
    createFinding('Failed', 'ApplyFailed'),
    createFinding('Degraded', 'NodesUnavailable', { component: 'devicePlugin', nodes: 2 }),
    createFinding('Degraded', 'KernelUnmapped', { subject: '6.1.0', nodes: 1 }),
    createFinding('Blocked', 'ImageMissing', { subject: 'gpu:2' }),
    createFinding('Unreachable', 'ClusterUnavailable'),
    createFinding('Removing', 'Removing'),
    createFinding('Idle', 'NoMatchingNodes'),
  ],
  { maxLength: 2 },
);
const deliveryArbitrary = fc.record({
  revision: fc.constantFrom('r1', 'r2', null),
  applied: fc.boolean(),
  components: fc.nat(2).map((available) => ({ dra: { matching: 2, desired: 2, available } })),
});
const attributesArbitrary = fc.record({
  kernels: fc.subarray(['5.14.0', '6.1.0']),
  labels: fc.constantFrom({}, { ring: 'canary' }, { ring: 'main' }),
});
const editArbitrary = fc.oneof(
  {
    weight: 8,
    arbitrary: fc.tuple(
      fc.constant('setTarget'),
      moduleArbitrary,
      clusterArbitrary,
      findingsArbitrary,
      deliveryArbitrary,
    ),
  },
  { weight: 2, arbitrary: fc.tuple(fc.constant('setCluster'), clusterArbitrary, attributesArbitrary) },
  fc.tuple(fc.constant('setModule'), moduleArbitrary, fc.record({ generation: fc.nat(3) })),
  fc.tuple(fc.constant('deleteEntry'), fc.constant('modules'), moduleArbitrary),
  fc.tuple(fc.constant('deleteEntry'), fc.constant('clusters'), clusterArbitrary),
  {
    weight: 3,
    arbitrary: fc.tuple(moduleArbitrary, clusterArbitrary).map((key) => ['deleteEntry', 'targets', key.join('/')]),
  },
);
const stepArbitrary = fc.record({
  edits: fc.array(editArbitrary, { minLength: 1, maxLength: 10 }),
  restart: fc.nat(4).map((value) => value === 1),
});
const toOptional = <T>(value: fc.Arbitrary<T>) => fc.oneof(fc.constant(undefined), fc.constant(undefined), value);
const filterArbitrary = fc.record({
  module: toOptional(moduleArbitrary),
  cluster: toOptional(toOptional(clusterArbitrary)),
  state: toOptional(fc.subarray(['Failed', 'Degraded', 'Blocked', 'Healthy'], { minLength: 1 })),
  reason: toOptional(toOptional(fc.subarray(['ApplyFailed', 'KernelUnmapped', 'Available'], { minLength: 1 }))),
  subject: toOptional(toOptional(fc.constantFrom('6.1.0', 'gpu:2'))),
  kernel: toOptional(fc.constant('6.1.0')),
  labelSelector: toOptional(fc.constantFrom('ring', '!ring', 'ring!=main', 'ring in (main,x)')),
  limit: fc.integer({ min: 1, max: 6 }),
});

/** A naive implementation of the store, which computes the expected results. */
class ReferenceModel {
  targets = new Map();
  targetsAtLastTransition = new Map();
  /** The findings that an outage hides keep their start times. */
  hiddenFindings = new Map();
  history = [];

  constructor(readonly fleet: ObservedFleet) {}

  applyFleet() {
    for (const key of new Set([...this.targets.keys(), ...this.fleet.targets.keys()])) {
      const [previousTarget, observedTarget] = [this.targets.get(key), this.fleet.targets.get(key)];
      const hasSameHealth =
        previousTarget &&
        previousTarget.state === observedTarget?.state &&
        previousTarget.reason === observedTarget.reason;
      const previousFindings = [...(previousTarget?.findings ?? []), ...(this.hiddenFindings.get(key) ?? [])];
      const isUnavailable = observedTarget?.findings.some(({ reason }) => reason === 'ClusterUnavailable');
      const isEvidence = ({ state }) => state === 'Degraded';
      this.hiddenFindings.set(key, isUnavailable ? previousFindings.filter(isEvidence) : []);
      const { changedAt = 0, ...observedFields } = observedTarget ?? {};
      const updatedTarget = observedTarget && {
        hub: 'local',
        silencedUntil: null,
        waitingFor: null,
        ...observedFields,
        findings: observedTarget.findings.map((finding) => ({
          ...finding,
          since:
            previousFindings.find(({ reason }) => reason === finding.reason)?.since ??
            new Date(changedAt).toISOString(),
        })),
        since: hasSameHealth ? previousTarget.since : new Date(changedAt).toISOString(),
      };
      setOrDelete(this.targets, key, updatedTarget);
      const getCauses = ({ findings }) => findings.map(({ reason, subject }) => `${reason} ${subject}`).join();
      if (
        hasSameHealth &&
        previousTarget.revision === updatedTarget.revision &&
        getCauses(previousTarget) === getCauses(updatedTarget)
      )
        continue;
      setOrDelete(this.targetsAtLastTransition, key, updatedTarget);
      const { module, cluster } = updatedTarget ?? previousTarget;
      this.history.push({
        module,
        cluster,
        from: toHealth(previousTarget),
        to: toHealth(updatedTarget),
        revision: updatedTarget?.revision ?? null,
      });
    }
  }

  selectTargets(targets, { module, cluster, state, reason, subject, kernel, labelSelector }) {
    const matchesHealth = (item) => (state?.includes(item.state) ?? true) && (reason?.includes(item.reason) ?? true);
    return [...targets.values()]
      .filter((item) => item.module === (module ?? item.module) && item.cluster === (cluster ?? item.cluster))
      .filter((item) =>
        subject
          ? item.findings.some((finding) => finding.subject === subject && matchesHealth(finding))
          : matchesHealth(item),
      )
      .filter((item) => matchesCluster(this.fleet.clusters.get(item.cluster) ?? DELETED_CLUSTER, kernel, labelSelector))
      .sort((a, b) => (`${a.module} ${a.cluster}` < `${b.module} ${b.cluster}` ? -1 : 1));
  }

  getTotals(query = {}) {
    const targets = this.selectTargets(this.targets, query);
    const states = Object.fromEntries(
      HEALTH_STATES.map((name) => [name, targets.filter(({ state }) => state === name).length]),
    );
    const reportingTargets = targets.filter(({ state }) => hasCurrentNodeCounts(state));
    const availableCount = reportingTargets.reduce((total, { components }) => total + components.dra.available, 0);
    const components = reportingTargets.length
      ? {
          dra: {
            matching: 2 * reportingTargets.length,
            desired: 2 * reportingTargets.length,
            available: availableCount,
          },
        }
      : {};
    return { targets: targets.length, states, components };
  }

  getSummary() {
    return { modules: this.fleet.modules.size, clusters: this.fleet.clusters.size, ...this.getTotals(), stale: false };
  }
}

const setOrDelete = (map, key, value) => (value ? map.set(key, value) : map.delete(key));
const toHealth = (target) => (target ? { state: target.state, reason: target.reason } : null);
const toSortedJson = (items) => items.map((item) => JSON.stringify(item)).sort();
const matchesCluster = (cluster, kernel, selector = '') =>
  cluster &&
  (!kernel || cluster.kernels.includes(kernel)) &&
  matchesSelector(cluster.labels, { matchExpressions: parseSelector(selector) });

async function expectCurrentState({ repository }: TestStore, model: ReferenceModel, query) {
  const { limit, kernel, labelSelector } = query;
  expect(Schema.Summary.parse(await repository.getSummary({}))).toMatchObject(model.getSummary());
  const targets = await listAllItems((cursor) =>
    repository.listTargets({ ...query, cursor }).then(createPageSchema(Schema.Target).parse),
  );
  expect(targets).toEqual(model.selectTargets(model.targets, query));

  const getExpectedItem = (name, filter) => ({
    name,
    ...model.getTotals(filter),
    state: getOverallState(model.getTotals(filter).states),
  });
  const modules = await listAllItems((cursor) =>
    repository.listModules({ limit, cursor }).then(createPageSchema(Schema.Module).parse),
  );
  expect(modules).toMatchObject(
    MODULES.filter((name) => model.fleet.modules.has(name)).map((module) => ({
      ...getExpectedItem(module, { module }),
      generation: model.fleet.modules.get(module).generation,
      applied: model.selectTargets(model.targets, { module }).filter(({ applied }) => applied).length,
    })),
  );
  const clusters = await listAllItems((cursor) =>
    repository.listClusters({ limit, cursor, kernel, labelSelector }).then(createPageSchema(Schema.Cluster).parse),
  );
  expect(clusters).toMatchObject(
    CLUSTERS.filter((name) => matchesCluster(model.fleet.clusters.get(name), kernel, labelSelector)).map((cluster) => ({
      ...getExpectedItem(cluster, { cluster }),
      ...model.fleet.clusters.get(cluster),
    })),
  );
}

async function expectProblemsAndKernels({ repository }: TestStore, model: ReferenceModel, { limit }) {
  const problemCounts = new Map();
  for (const { module, findings } of model.targets.values()) {
    for (const { reason, nodes = 0 } of findings.filter(({ state }) => HEALTH_STATES.indexOf(state) < 4)) {
      const [, , clusters, total] = problemCounts.get(module + reason) ?? [module, reason, 0, 0];
      problemCounts.set(module + reason, [module, reason, clusters + 1, total + nodes]);
    }
  }
  const problems = await listAllItems((cursor) =>
    repository.listProblems({ limit, cursor }).then(createPageSchema(Problem).parse),
  );
  expect(toSortedJson(problems.map((item) => [item.module, item.reason, item.clusters, item.nodes]))).toEqual(
    toSortedJson([...problemCounts.values()]),
  );
  const kernels = await listAllItems((cursor) =>
    repository.listKernels({ limit, cursor }).then(createPageSchema(Kernel).parse),
  );
  const countClusters = (kernel) =>
    CLUSTERS.filter((name) => matchesCluster(model.fleet.clusters.get(name), kernel)).length;
  expect(kernels).toMatchObject(
    ['5.14.0', '6.1.0'].filter(countClusters).map((kernel) => ({ kernel, clusters: countClusters(kernel) })),
  );
}

async function expectHistory({ repository }: TestStore, history, { module, cluster, state, limit }, period = {}) {
  const items = await listAllItems((cursor) =>
    repository
      .listTransitions({ module, cluster, state, limit, cursor, ...period })
      .then(createPageSchema(Transition).parse),
  );
  const expected = history
    .filter((item) => item.module === (module ?? item.module) && item.cluster === (cluster ?? item.cluster))
    .filter((item) => state?.includes(item.to?.state) ?? true);
  expect(
    toSortedJson(items.map(({ module, cluster, from, to, revision }) => ({ module, cluster, from, to, revision }))),
  ).toEqual(toSortedJson(expected));
  expect(items.map(({ at }) => at)).toEqual(
    items
      .map(({ at }) => at)
      .sort()
      .reverse(),
  );
}

async function expectHistoricalState(
  { repository }: TestStore,
  model: ReferenceModel,
  { at, summary, targets },
  query,
) {
  expect(await repository.getSummary({ at })).toMatchObject(summary);
  expect(await listAllItems((cursor) => repository.listTargets({ ...query, at, cursor }))).toEqual(
    model.selectTargets(targets, query),
  );
}

test('rows, totals, transitions and at= queries match a reference model after any edits, restarts and pruning', async () => {
  const stepsArbitrary = fc.array(fc.tuple(stepArbitrary, filterArbitrary), { minLength: 6, maxLength: 10 });
  const property = fc.property(stepsArbitrary, fc.nat(), async (scenario, cutoffIndex) => {
    const url = await postgres.createMigratedDatabase();
    const model = new ReferenceModel(new ObservedFleet());
    const snapshots = [];
    let store = await openLeaderStore(url, model.fleet);
    for (const [{ edits, restart }, query] of scenario) {
      if (restart) await store.close();
      for (const [method, ...values] of edits) model.fleet[method](...values);
      if (restart) store = await openLeaderStore(url, model.fleet);
      await waitUntilRecorded(store);
      model.applyFleet();
      const [{ at }] = await runSql(url, 'SELECT written_at AS at FROM hubs');
      await waitUntilRecorded(store);
      snapshots.push({
        at,
        summary: model.getSummary(),
        targets: new Map(model.targetsAtLastTransition),
        transitionCount: model.history.length,
      });
      await expectCurrentState(store, model, query);
      await expectProblemsAndKernels(store, model, query);
      await expectHistory(store, model.history, query);
    }
    for (const [index, snapshot] of snapshots.entries())
      await expectHistoricalState(store, model, snapshot, scenario[index][1]);
    await expectHistory(
      store,
      model.history.slice(snapshots[1].transitionCount, snapshots[4].transitionCount),
      scenario[0][1],
      {
        from: new Date(snapshots[1].at.getTime() + 1),
        to: snapshots[4].at,
      },
    );

    // The test cannot control the exact cutoff, so the assertions use the stored `pruned_to`.
    await store.close();
    const pruningStore = await openLeaderStore(url, model.fleet, {
      retentionMs: Date.now() - snapshots[cutoffIndex % 4].at.getTime() + 100,
    });
    await pruningStore.pruner.pruneHistory();
    await pruningStore.close();
    store = await openLeaderStore(url, model.fleet);
    const [{ cutoff }] = await runSql(url, 'SELECT pruned_to AS cutoff FROM hubs');
    for (const snapshot of snapshots) {
      if (snapshot.at >= cutoff) await expectHistoricalState(store, model, snapshot, { limit: 5 });
      else await expect(store.repository.getSummary({ at: snapshot.at })).rejects.toMatchObject({ kind: 'invalid' });
    }
    await listAllItems((cursor) => store.repository.listTransitions({ limit: 20, cursor }));
    expect([store.status.errorCount, pruningStore.status.errorCount]).toEqual([0, 0]);
    await closeStores();
  });
  await fc.assert(property, { seed: 20270102, numRuns: 8, endOnFailure: true });
});
