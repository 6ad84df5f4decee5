import * as fc from 'fast-check';
import { ServiceError } from '#fleet/service-error.js';
import { buildModule } from '#simulator/objects.js';
import { waitUntil } from '#test/wait-until.js';
import { createFinding, ObservedFleet } from '#test/observed-fleet.js';
import { runSql, startPostgres, type TestPostgres } from '#test/postgres.js';
import { closeStores, openLeaderStore, openStore, waitUntilRecorded, type TestStore } from '#test/stores.js';

const [OLD_KERNEL, NEW_KERNEL] = ['5.14.0-427.el9.x86_64', '6.8.0-31-generic'];
const HOUR_MS = 3_600_000;
const limit = 100;

let postgres: TestPostgres;
let url: string;
let fleet: ObservedFleet;
let store: TestStore;

/** Twelve clusters. `gpu` has no mapping for a kernel of the last four, and `nic` fails on the three in Oslo. */
function createUnhealthyFleet(): ObservedFleet {
  const unhealthyFleet = new ObservedFleet()
    .setModule('gpu', { moduleSpec: buildModule('gpu', { regexp: 'el9', image: 'gpu:$KERNEL_XYZ' }).spec.moduleSpec })
    .setModule('nic', { moduleSpec: buildModule('nic', { image: 'nic:${KERNEL_FULL_VERSION}' }).spec.moduleSpec })
    .setModule('plugin-only');
  for (let index = 0; index < 12; index++) {
    const name = `c${String(index).padStart(2, '0')}`;
    unhealthyFleet.setCluster(name, {
      kernels: index < 8 ? [OLD_KERNEL] : [OLD_KERNEL, NEW_KERNEL],
      labels: { site: index < 3 ? 'oslo' : 'rome' },
    });
    const unmappedFinding = createFinding('Degraded', 'KernelUnmapped', {
      subject: NEW_KERNEL,
      nodes: index,
      message: `${index} nodes`,
    });
    unhealthyFleet.setTarget('gpu', name, index < 8 ? [] : [unmappedFinding], { changedAt: (100 - index) * HOUR_MS });
    unhealthyFleet.setTarget('nic', name, index < 3 ? [createFinding('Failed', 'ApplyFailed')] : []);
  }
  return unhealthyFleet;
}

beforeAll(async () => void (postgres = await startPostgres()));
beforeEach(async () => {
  url = await postgres.createMigratedDatabase();
  store = await openLeaderStore(url, (fleet = createUnhealthyFleet()));
});
afterEach(closeStores);
afterAll(() => postgres.close());

/** Closes the store, and moves every recorded time back by `hours`. */
async function shiftHistoryBack(hours: number): Promise<void> {
  await store.close();
  const buildUpdate = (table, ...columns) =>
    `UPDATE ${table} SET ${columns.map((column) => `${column} = ${column} - interval '${hours} hours'`)}`;
  const hubsUpdate = buildUpdate('hubs', 'written_at', 'observed_at', 'known_from', 'pruned_to');
  await runSql(
    url,
    [
      buildUpdate('transitions', 'at', 'from_at'),
      buildUpdate('targets', 'moved_at'),
      buildUpdate('past_totals', 'at'),
      buildUpdate('gaps', 'began', 'ended'),
      hubsUpdate,
    ].join(';'),
  );
}

const getTimeHoursAgo = (hours: number): Date => new Date(Date.now() - hours * HOUR_MS);

describe('problems', () => {
  test('are grouped by cause regardless of node counts, with the attribute that their clusters share', async () => {
    const { items } = await store.repository.listProblems({ limit });
    expect(items).toMatchObject([
      { module: 'nic', state: 'Failed', clusters: 3, commonTrait: { kind: 'label', value: 'site=oslo' } },
      {
        module: 'gpu',
        summary: `No mapping covers kernel ${NEW_KERNEL}, so its nodes have no driver, or that of an earlier revision`,
        remedy: expect.stringContaining('Add a kernel mapping'),
        clusters: 4,
        nodes: 8 + 9 + 10 + 11,
        firstSeen: new Date(89 * HOUR_MS).toISOString(),
        examples: [8, 9, 10].map((index) => ({
          cluster: expect.stringContaining(`${index}`),
          message: `${index} nodes`,
        })),
        commonTrait: { kind: 'kernel', value: NEW_KERNEL },
      },
    ]);
  });

  test('lose commonTrait when healthy clusters gain it, and are deleted when their last cluster recovers', async () => {
    for (const name of ['c03', 'c04', 'c05'])
      fleet.setCluster(name, { kernels: [OLD_KERNEL], labels: { site: 'oslo' } });
    for (const name of ['c08', 'c09', 'c10', 'c11']) fleet.setTarget('gpu', name);
    await waitUntilRecorded(store);
    expect((await store.repository.listProblems({ limit })).items).toMatchObject([
      { module: 'nic', commonTrait: null },
    ]);
  });
});

describe('kernels', () => {
  test('list the modules that do and do not cover them', async () => {
    expect((await store.repository.listKernels({ limit })).items).toMatchObject([
      {
        kernel: OLD_KERNEL,
        clusters: 12,
        covered: [{ image: 'gpu:5.14.0' }, { image: `nic:${OLD_KERNEL}` }],
        uncovered: [],
      },
      { kernel: NEW_KERNEL, clusters: 4, covered: [{ module: 'nic' }], uncovered: [{ module: 'gpu', clusters: 4 }] },
    ]);
  });

  test("follow a change of a module's mappings, and of its clusters", async () => {
    const listUncoveredModules = async () => {
      await waitUntilRecorded(store);
      return (await store.repository.listKernels({ limit, kernel: NEW_KERNEL })).items[0].uncovered;
    };
    expect(await listUncoveredModules()).toMatchObject([{ module: 'gpu', clusters: 4 }]);
    fleet.setCluster('c00', { kernels: [NEW_KERNEL] });
    expect(await listUncoveredModules()).toMatchObject([{ module: 'gpu', clusters: 5 }]);
    fleet.setModule('gpu', { moduleSpec: buildModule('gpu', { image: 'gpu:any' }).spec.moduleSpec });
    expect(await listUncoveredModules()).toEqual([]);
  });

  test('named in the query are checked against every module, not only those on their clusters', async () => {
    fleet.setCluster('lab', { kernels: ['6.12.0'] }).setTarget('nic', 'lab');
    await waitUntilRecorded(store);
    expect((await store.repository.listKernels({ limit })).items[1]).toMatchObject({ kernel: '6.12.0', uncovered: [] });
    expect((await store.repository.listKernels({ limit, kernel: '6.12.0' })).items).toMatchObject([
      { clusters: 1, covered: [{ module: 'nic' }], uncovered: [{ module: 'gpu', clusters: 12 }] },
    ]);
  });

  test('named in the query are returned even if no cluster runs them, with their images', async () => {
    expect((await store.repository.listKernels({ limit, kernel: '6.12.0-55.el10.x86_64' })).items).toMatchObject([
      { clusters: 0, covered: [{ image: 'nic:6.12.0-55.el10.x86_64' }], uncovered: [{ module: 'gpu', clusters: 12 }] },
    ]);
  });
});

test('a gap is reported by the state series, the transitions and at= queries', async () => {
  await shiftHistoryBack(2);
  store = await openLeaderStore(url, fleet.setTarget('nic', 'c00'));
  await waitUntilRecorded(store);

  const { points, gaps } = await store.repository.getStateSeries({
    module: 'nic',
    from: getTimeHoursAgo(3),
    points: 3,
  });
  expect(points.map(({ states }) => states?.Failed ?? null)).toEqual([null, null, 2]);
  expect(gaps).toHaveLength(1);
  expect((Date.parse(gaps[0].to) - Date.parse(gaps[0].from)) / HOUR_MS).toBeCloseTo(2, 1);
  const { items } = await store.repository.listTransitions({ limit: 2, module: 'nic', cluster: 'c00' });
  expect(items).toMatchObject([{ at: gaps[0].to, afterGap: true }, { afterGap: false }]);
  const summaryInGap = { stale: true, observedAt: gaps[0].from, states: { Failed: 3 } };
  expect(await store.repository.getSummary({ at: getTimeHoursAgo(1) })).toMatchObject(summaryInGap);
  expect(await store.repository.listTargets({ limit, at: getTimeHoursAgo(1), state: ['Failed'] })).toMatchObject({
    total: 3,
    stale: true,
  });
  expect(await store.repository.getSummary({ at: getTimeHoursAgo(3) })).toMatchObject({
    stale: true,
    observedAt: null,
    targets: 0,
  });
});

test('a state series across hubs has no point during the gap of any hub', async () => {
  await shiftHistoryBack(2);
  await runSql(
    url,
    `INSERT INTO hubs SELECT (jsonb_populate_record(hubs, jsonb_build_object('name', 'west', 'observed_at', now()))).* FROM hubs`,
  );
  store = await openLeaderStore(url, fleet, { showAllHubs: true });
  await waitUntilRecorded(store);
  const listHasData = async (hub?: string) => {
    const { points } = await store.repository.getStateSeries({ hub, from: getTimeHoursAgo(1), points: 2 });
    return points.map(({ states }) => states !== null);
  };
  expect(await listHasData('west')).toEqual([true, true]);
  expect(await listHasData()).toEqual([false, true]);
});

test('a leader that is disconnected from its hub does not advance the watermark', async () => {
  await shiftHistoryBack(1);
  fleet.disconnectedAt = getTimeHoursAgo(1).getTime();
  const [{ writer }] = await runSql(url, 'SELECT writer FROM hubs');
  store = await openStore(url);
  fleet.startRecording(store.recorder);
  await waitUntil(async () =>
    expect(await runSql(url, 'SELECT FROM hubs WHERE writer <> $1 AND batch > 0', [writer])).toHaveLength(1),
  );
  expect(await store.repository.getStateSeries({ points: 2 })).toMatchObject({ stale: true, gaps: [{ to: null }] });
});

test('pruning deletes expired rows in batches, and does not change at= results within the retention period', async () => {
  for (let round = 1; round <= 6; round++) {
    for (let index = 0; index < 1000; index++) fleet.setTarget('many', `c${index}`, [], { revision: `r${round}` });
    await waitUntilRecorded(store);
  }
  fleet.deleteEntry('targets', 'gpu/c00');
  await waitUntilRecorded(store);
  await shiftHistoryBack(30);
  store = await openLeaderStore(url, fleet.setTarget('nic', 'c00'));
  const readHistoricalState = () =>
    Promise.all([
      store.repository.getSummary({ at: getTimeHoursAgo(23) }),
      store.repository.listTargets({ limit, at: getTimeHoursAgo(23) }),
    ]);
  const initialState = await readHistoricalState();
  await store.pruner.pruneHistory();

  expect(await readHistoricalState()).toEqual(initialState);
  expect(await runSql(url, 'SELECT count(*)::int FROM transitions')).toEqual([{ count: fleet.targets.size + 1 }]);
  expect(await runSql(url, `SELECT count(*)::int FROM past_totals WHERE module = ''`)).toEqual([{ count: 2 }]);
  expect(await store.repository.listTransitions({ limit })).toMatchObject({ total: 1, items: [{ cluster: 'c00' }] });
  await expect(store.repository.listTargets({ limit, at: getTimeHoursAgo(25) })).rejects.toThrow(
    /^History is kept from 20.* on/,
  );
  expect(store.status.errorCount).toBe(0);
});

test('at= finds a target that failed before many other transitions, and the targets of a since deleted cluster', async () => {
  for (let round = 1; round <= 8; round++) {
    for (let index = 0; index < 400; index++) {
      fleet.setTarget('nic', `x${index}`, [createFinding('Failed', 'ApplyFailed')], { revision: `r${round}` });
    }
    await waitUntilRecorded(store);
  }
  const pastTime = new Date();
  await waitUntilRecorded(store);
  fleet.deleteEntry('clusters', 'c01').deleteEntry('targets', 'nic/c01').deleteEntry('targets', 'gpu/c01');
  await waitUntilRecorded(store);
  const failedTargets = await store.repository.listTargets({ at: pastTime, limit: 2, state: ['Failed'] });
  expect(failedTargets).toMatchObject({ total: 403, items: [{ cluster: 'c00' }, { cluster: 'c01' }] });
  expect(await store.repository.listTargets({ at: pastTime, limit, search: 'C01' })).toMatchObject({ total: 2 });
  expect(await store.repository.listTargets({ limit, search: 'c0' })).toMatchObject({ total: 18 });
});

test('at= returns each state from its first millisecond to its last, for any duration', async () => {
  const durationsInHours = [0, 0.02, 0.03, 0.27, 0.28, 2.7, 2.8, 27, 28, 277, 278, 2777, 2778, 27_777, 27_778, 1];
  const getState = (round: number) => (round % 2 ? 'Progressing' : 'Blocked');
  for (const [round, hours] of durationsInHours.entries()) {
    fleet.setTarget('nic', 'c05', [createFinding(getState(round), 'ImagePending')]);
    await waitUntilRecorded(store);
    await shiftHistoryBack(hours);
    store = await openLeaderStore(url, fleet, { retentionMs: 100_000 * HOUR_MS });
  }
  const [, ...transitions] = await runSql(
    url,
    `SELECT at FROM transitions WHERE module = 'nic' AND cluster = 'c05' ORDER BY at`,
  );
  expect(transitions).toHaveLength(durationsInHours.length);
  for (const [round, { at: pastTime }] of transitions.entries()) {
    for (const time of [pastTime.getTime(), (transitions[round + 1]?.at.getTime() ?? Date.now()) - 1]) {
      const { items } = await store.repository.listTargets({ limit, at: new Date(time), reason: ['ImagePending'] });
      expect(items).toMatchObject([{ cluster: 'c05', state: getState(round) }]);
    }
  }
});

test('if a subject changes with no transition, current queries match the new one and at= queries the old one', async () => {
  const pastTime = new Date();
  const countTargetsWithSubject = async (subject: string, pastTime?: Date) => {
    await waitUntilRecorded(store);
    return (await store.repository.listTargets({ limit, at: pastTime, subject, search: 'c11' })).total;
  };
  await waitUntilRecorded(store);
  fleet.setTarget('gpu', 'c11', [createFinding('Degraded', 'KernelUnmapped', { subject: OLD_KERNEL })]);
  expect([
    await countTargetsWithSubject(OLD_KERNEL),
    await countTargetsWithSubject(NEW_KERNEL),
    await countTargetsWithSubject(NEW_KERNEL, pastTime),
  ]).toEqual([1, 0, 1]);
  fleet.setTarget('gpu', 'c11', []);
  expect([
    await countTargetsWithSubject(OLD_KERNEL),
    await countTargetsWithSubject(OLD_KERNEL, pastTime),
    await countTargetsWithSubject(NEW_KERNEL, pastTime),
  ]).toEqual([0, 0, 1]);
});

test('the targets of a deleted cluster match its name, and have no labels', async () => {
  const getTotals = async () => {
    await waitUntilRecorded(store);
    const queries = [{ search: 'c01' }, { labelSelector: 'site=oslo' }, { labelSelector: 'site!=oslo' }];
    return Promise.all(
      queries.map(async (query) => (await store.repository.listTargets({ ...query, limit: 1 })).total),
    );
  };
  fleet.deleteEntry('clusters', 'c01');
  expect(await getTotals()).toEqual([2, 4, 20]);

  await store.close();
  store = await openLeaderStore(url, fleet.deleteEntry('targets', 'nic/c01').deleteEntry('targets', 'gpu/c01'));
  expect(await getTotals()).toEqual([0, 4, 18]);
});

test('any cursor returns a page or an invalid-cursor error, and never causes a database error', async () => {
  const edgeValueArbitrary = fc.constantFrom(
    '',
    '\0',
    '\ud800',
    "'",
    'local',
    'gpu',
    -1,
    0.5,
    2 ** 31,
    2 ** 53 - 1,
    1e300,
    null,
  );
  const keyArbitrary = fc.oneof(
    fc.array(fc.oneof(edgeValueArbitrary, fc.string({ unit: 'binary' }), fc.integer()), { maxLength: 3 }),
    fc.jsonValue(),
  );
  const cursor = fc.oneof(
    { weight: 5, arbitrary: keyArbitrary.map((value) => Buffer.from(JSON.stringify(value)).toString('base64url')) },
    fc.string(),
  );
  const listMethods = [
    'listModules',
    'listClusters',
    'listTargets',
    'listProblems',
    'listKernels',
    'listTransitions',
  ] as const;
  const outcomes = new Set<string>();
  const property = fc.property(cursor, async (cursor) => {
    const readPromises = [
      ...listMethods.map((listMethod) => store.repository[listMethod]({ limit: 2, cursor })),
      store.repository.listTargets({ limit: 2, cursor, at: new Date() }),
    ];
    for (const [index, readResult] of (await Promise.allSettled(readPromises)).entries()) {
      if (readResult.status === 'fulfilled') outcomes.add(`page ${index}`);
      else outcomes.add(readResult.reason instanceof ServiceError ? readResult.reason.kind : String(readResult.reason));
    }
  });
  await fc.assert(property, { seed: 11, numRuns: 1000 });
  expect([...outcomes].sort()).toEqual(['invalid', ...[0, 1, 2, 3, 4, 5, 6].map((index) => `page ${index}`)]);
  expect(store.status.errorCount).toBe(0);
});

test('filter values are never interpreted as SQL or as patterns', async () => {
  for (const text of ["'; DROP TABLE targets; --", '%', '_', '\\', '$1', '"', '{a,b}', '\ud800']) {
    for (const filter of ['module', 'cluster', 'subject', 'kernel', 'search']) {
      for (const pastTime of [undefined, new Date()]) {
        expect(await store.repository.listTargets({ limit, at: pastTime, [filter]: text })).toMatchObject({
          total: 0,
          items: [],
        });
      }
    }
    await expect(store.repository.getTarget(text, `${text}\0`, {})).rejects.toMatchObject({ kind: 'notFound' });
  }
});
