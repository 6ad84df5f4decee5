import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import * as fc from 'fast-check';
import { Target } from '#contract/fleet.js';
import { waitUntil } from '#test/wait-until.js';
import { createFinding, ObservedFleet } from '#test/observed-fleet.js';
import { runSql } from '#test/postgres.js';
import { openLeaderStore, openStore, waitUntilRecorded, type TestStore } from '#test/stores.js';
import { getDatabaseName, useDatabasePerTest, postgres, url } from '#test/test-database.js';

useDatabasePerTest();

const FAILED_FINDINGS = [createFinding('Failed', 'ApplyFailed')];
const TABLES = [
  'modules',
  'clusters',
  'targets',
  'target_nodes',
  'totals',
  'problems',
  'kernels',
  'transitions',
  'past_totals',
];

function createFleet(clusterCount = 2): ObservedFleet {
  const fleet = new ObservedFleet().setModule('gpu');
  for (let index = 0; index < clusterCount; index++) {
    fleet.setCluster(`c${index}`, { labels: { environment: 'lab', ring: 'main' }, kernels: ['6.1.0'] });
    fleet.setTarget('gpu', `c${index}`, index % 2 ? FAILED_FINDINGS : []);
  }
  return fleet;
}

function measureHeapMiB(): number {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc()');
  return process.memoryUsage().heapUsed / 2 ** 20;
}

/** Returns each table's row count and sum of `xmin`, which change with any write, even of an equal value. */
const getRowVersions = (tables = TABLES) =>
  Promise.all(tables.map((table) => runSql(url, `SELECT count(*), sum(xmin::text::int8) FROM ${table}`)));

const getState = async ({ repository }: TestStore, cluster: string) =>
  (await repository.getTarget('gpu', cluster, {})).state;

describe('no row is written', () => {
  test('by a new leader, until its fleet has synced', async () => {
    await (await openLeaderStore(url, createFleet())).close();
    const [initialVersions, hubVersion] = [await getRowVersions(), await getRowVersions(['hubs'])];
    const { promise: synced, resolve: markSynced } = Promise.withResolvers<void>();
    const fleet = createFleet().deleteEntry('targets', 'gpu/c0').deleteEntry('targets', 'gpu/c1');
    fleet.initialSync = synced;
    const store = await openStore(url);
    fleet.startRecording(store.recorder);
    await waitUntil(async () => expect(await getRowVersions(['hubs'])).not.toEqual(hubVersion));
    store.recorder.requestHeartbeat();
    await sleep(300);
    fleet.setTarget('gpu', 'c0', []).setTarget('gpu', 'c1', FAILED_FINDINGS);
    markSynced();
    await waitUntilRecorded(store);
    expect(await getRowVersions()).toEqual(initialVersions);
  });

  test("by a heartbeat, except the hub's own", async () => {
    const store = await openLeaderStore(url, createFleet());
    const initialVersions = await getRowVersions([...TABLES, 'gaps']);
    await waitUntilRecorded(store);
    expect(await getRowVersions([...TABLES, 'gaps'])).toEqual(initialVersions);
  });

  test('by an event that changes nothing', async () => {
    const fleet = createFleet();
    const store = await openLeaderStore(url, fleet);
    fleet.setTarget('gpu', 'c0', FAILED_FINDINGS);
    await waitUntil(async () => expect(await getState(store, 'c0')).toBe('Failed'));
    const initialVersions = await getRowVersions([...TABLES, 'hubs']);
    for (let round = 0; round < 5; round++) {
      fleet.setModule('gpu').setTarget('gpu', 'c0', FAILED_FINDINGS).deleteEntry('targets', 'gpu/never');
      expect(await getRowVersions([...TABLES, 'hubs'])).toEqual(initialVersions);
    }
  });

  test('by a new leader of an unchanged fleet that takes several batches', async () => {
    await (await openLeaderStore(url, createFleet(1500))).close();
    const initialVersions = await getRowVersions();
    await openLeaderStore(url, createFleet(1500));
    expect(await getRowVersions()).toEqual(initialVersions);
  });
});

test("a former leader's commit is fenced off", async () => {
  const [oldLeaderFleet, newLeaderFleet] = [createFleet(), createFleet().setTarget('gpu', 'c0', FAILED_FINDINGS)];
  const oldLeaderStore = await openLeaderStore(url, oldLeaderFleet);
  const store = await openLeaderStore(url, newLeaderFleet);
  const initialVersions = await getRowVersions([...TABLES, 'hubs']);

  // Simulates a process that is suspended just after checking its Lease, so one commit is still sent.
  let leaseCheckCount = 0;
  Object.defineProperty(oldLeaderFleet, 'isLeader', { get: () => ++leaseCheckCount === 1 });
  oldLeaderFleet.deleteEntry('targets', 'gpu/c1').setTarget('gpu', 'c0', [createFinding('Idle', 'NoMatchingNodes')]);
  oldLeaderStore.recorder.requestHeartbeat();
  await waitUntil(() => expect(leaseCheckCount).toBeGreaterThan(2));

  expect(await getRowVersions([...TABLES, 'hubs'])).toEqual(initialVersions);
  expect([await getState(store, 'c0'), await getState(store, 'c1')]).toEqual(['Failed', 'Failed']);
});

test('invalid text and out-of-range counts are sanitized, and do not fail the batch', async () => {
  const fragmentArbitrary = fc.constantFrom(
    '\0',
    '\ud800',
    '\udfff',
    '\\',
    'u0000',
    '"',
    "'",
    '$1',
    '/',
    '\x1b[2J',
    '<b>',
    '😀',
    '%',
  );
  const textArbitrary = fc.oneof(
    fc.array(fragmentArbitrary, { maxLength: 8 }).map((fragments) => fragments.join('')),
    fc.string({ unit: 'binary' }),
    fc.constantFrom('__proto__', '😀'.repeat(5000)),
  );
  const numberArbitrary = fc.oneof(fc.double(), fc.constantFrom(-1, 2 ** 31, 2 ** 64, NaN, Infinity));
  const fleet = createFleet();
  const store = await openLeaderStore(url, fleet);
  let round = 0;
  const property = fc.property(textArbitrary, textArbitrary, numberArbitrary, async (message, subject, nodeCount) => {
    const findings = [createFinding('Degraded', 'KernelUnmapped', { message, subject, nodes: nodeCount })];
    const components = { dra: { matching: nodeCount, desired: nodeCount, available: nodeCount } };
    fleet.setTarget('gpu', 'c0', round % 2 ? findings : FAILED_FINDINGS, { message, components, changedAt: nodeCount });
    fleet.setCluster('c0', { kernels: [subject, message], labels: { [subject]: message }, kubernetesVersion: message });
    fleet.setModule('gpu', { warnings: [{ field: subject, message }] });
    fleet.setTarget('gpu', 'c1', [], { revision: `r${++round}` });
    await waitUntilRecorded(store);
    const { items } = await store.repository.listTargets({ limit: 10 });
    expect(items.map((item) => Target.parse(item))).toMatchObject([
      { message: message.toWellFormed().replaceAll('\0', '\uFFFD') },
      { state: 'Healthy', revision: `r${round}` },
    ]);
    await Promise.all(
      (['listProblems', 'listKernels', 'listClusters', 'listTransitions'] as const).map((list) =>
        store.repository[list]({ limit: 9 }),
      ),
    );
    expect(store.status.errorCount).toBe(0);
  });
  await fc.assert(property, { seed: 7, numRuns: 40, endOnFailure: true });
});

test.each([
  ['subject', [createFinding('Degraded', 'KernelUnmapped', { subject: '6.1\0\ud800' })], []],
  ['image', [], [{ component: 'moduleLoader', image: 'acme:v1\0\ud800' }]],
])('a restart records no transition for a target whose %s was sanitized', async (_, findings, images) => {
  const fleet = new ObservedFleet().setTarget('gpu', 'c0', findings, { images });
  await (await openLeaderStore(url, fleet)).close();
  const { repository } = await openLeaderStore(url, fleet);
  expect((await repository.listTransitions({ limit: 10 })).total).toBe(1);
});

test.each<[string, () => Promise<() => unknown>]>([
  ['hangs', () => postgres.suspendProcesses()],
  ['is down', () => postgres.stop().then(() => () => postgres.start())],
])('while the database %s, only the latest value of each key is kept, in bounded memory', async (_, injectFault) => {
  const fleet = createFleet();
  const store = await openLeaderStore(url, fleet);
  const clearFault = await injectFault();
  const initialHeapMiB = measureHeapMiB();
  // Retaining every message would take over 100 MiB.
  for (let round = 0; round <= 100_000; round++) {
    fleet.setTarget('gpu', 'c0', round % 2 ? [] : FAILED_FINDINGS, { message: randomBytes(500).toString('hex') });
    if (round % 100 === 0) await new Promise(setImmediate);
  }
  const heapGrowthMiB = measureHeapMiB() - initialHeapMiB;
  await clearFault();
  await waitUntilRecorded(store);
  const { items } = await store.repository.listTransitions({ cluster: 'c0', limit: 10 });
  expect(items.map(({ to }) => to.state)).toEqual(['Failed', 'Healthy']);
  expect(heapGrowthMiB).toBeLessThan(5);
});

test("a module's new spec is never committed before its targets, even if getHub() triggers the change", async () => {
  const fleet = createFleet(1);
  const store = await openLeaderStore(url, fleet);
  const getHub = fleet.getHub.bind(fleet);
  fleet.getHub = () => {
    // Prevents a second batch, which would hide an incomplete first one.
    fleet.isLeader = fleet.modules.get('gpu').generation === 1;
    fleet.setTarget('gpu', 'c0', [], { applied: false, upToDate: false }).setModule('gpu', { generation: 2 });
    return getHub();
  };
  fleet.setModule('gpu', { warnings: [{ field: 'spec', message: 'Forces a write of the module' }] });
  await waitUntil(async () => expect((await store.repository.getModule('gpu', {})).generation).toBe(2));
  expect(await store.repository.getModule('gpu', {})).toMatchObject({ applied: 0, upToDate: 0 });
});

test('a leader whose write fails reports stale immediately, and records a gap after recovery', async () => {
  const fleet = createFleet();
  const store = await openLeaderStore(url, fleet);
  await runSql(url, `ALTER TABLE targets ADD CONSTRAINT reject_idle CHECK (state <> 'Idle')`);
  fleet.setTarget('gpu', 'c0', [createFinding('Idle', 'NoMatchingNodes')]);
  await waitUntil(() => expect(store.status.errorCount).toBeGreaterThan(0));
  expect(await store.repository.getSummary({})).toMatchObject({ states: { Healthy: 1, Idle: 0 }, stale: true });
  expect((await store.repository.listTransitions({ limit: 10 })).total).toBe(2);

  await runSql(url, 'ALTER TABLE targets DROP CONSTRAINT reject_idle');
  await waitUntilRecorded(store);
  const { items, stale } = await store.repository.listTransitions({ limit: 1 });
  expect([items, stale]).toMatchObject([[{ cluster: 'c0', to: { state: 'Idle' }, afterGap: true }], false]);
});

test('a forward step of the local clock does not advance `observedAt`', async () => {
  const fleet = createFleet();
  const store = await openLeaderStore(url, fleet);
  const [getRealTime, disconnectedAt] = [Date.now, Date.now()];
  fleet.disconnectedAt = disconnectedAt + 300_000;
  Date.now = () => getRealTime() + 300_000;
  try {
    await sleep(50);
    fleet.setTarget('gpu', 'c0', FAILED_FINDINGS);
    await waitUntil(async () => expect(await getState(store, 'c0')).toBe('Failed'));
  } finally {
    Date.now = getRealTime;
  }
  expect(Date.parse((await store.repository.getSummary({})).observedAt)).toBeLessThan(disconnectedAt + 25);
});

test('a connection on which a Prisma statement failed is not reused', async () => {
  await (await openLeaderStore(url, createFleet())).close();
  const setReadOnly = (value) =>
    runSql(
      url,
      `BEGIN READ WRITE; ALTER DATABASE ${getDatabaseName()} SET default_transaction_read_only = ${value}; COMMIT`,
    );
  // Like a connection to a demoted primary, a session that starts now stays read-only.
  await setReadOnly('on');
  const store = await openStore(url);
  createFleet().setTarget('gpu', 'c0', FAILED_FINDINGS).startRecording(store.recorder);
  await waitUntil(() => expect(store.status.errorCount).toBeGreaterThan(0));
  await setReadOnly('off');
  await waitUntil(async () => expect(await getState(store, 'c0')).toBe('Failed'));
});

describe('change events', () => {
  const collectChanges = (store: TestStore): unknown[] => {
    const changes = [];
    store.changes.addListener((change) => changes.push(change));
    return changes;
  };

  test('reach every replica that shows the hub', async () => {
    const [fleet, otherFleet] = [createFleet(), createFleet()];
    const [leader, otherLeader] = [
      await openLeaderStore(url, fleet),
      await openLeaderStore(url, otherFleet, { hub: 'west' }),
    ];
    const [ownHubEvents, allHubEvents] = [
      collectChanges(await openStore(url)),
      collectChanges(await openStore(url, { showAllHubs: true })),
    ];
    const sameNameHubEvents = collectChanges(
      await openStore(url, { getHubIdentity: () => Promise.resolve('another') }),
    );
    otherFleet.setTarget('gpu', 'c0', FAILED_FINDINGS);
    await waitUntilRecorded(otherLeader);
    fleet.deleteEntry('targets', 'gpu/c1');
    await waitUntilRecorded(leader);

    const buildEvent = (hub, cluster, state) => ({
      hub,
      modules: ['gpu'],
      targets: [{ module: 'gpu', cluster, state }],
      truncated: false,
    });
    await waitUntil(() =>
      expect(allHubEvents).toEqual([buildEvent('west', 'c0', 'Failed'), buildEvent('local', 'c1', null)]),
    );
    await waitUntil(() => expect(ownHubEvents).toEqual([buildEvent('local', 'c1', null)]));
    expect(sameNameHubEvents).toEqual([]);
  });

  test('are truncated and flagged if they exceed the payload limit', async () => {
    const fleet = createFleet();
    const changes = collectChanges(await openLeaderStore(url, fleet));
    for (let index = 0; index < 100; index++) fleet.setTarget(`${'m'.repeat(240)}${index}`, 'c'.repeat(253));
    await waitUntil(() => expect(changes.at(-1)).toMatchObject({ truncated: true }));
  });

  test('are replaced by a resync after a reconnection', async () => {
    const changes = collectChanges(await openStore(url));
    await postgres.restart();
    await waitUntil(() => expect(changes).toEqual(['resync']));
  });
});

describe('a second hub with the same name', () => {
  const otherIdentity = { getHubIdentity: () => Promise.resolve('another') };
  const expireHeartbeat = () => runSql(url, `UPDATE hubs SET written_at = now() - interval '1 minute'`);
  const getFatalError = async (fleet: ObservedFleet): Promise<string> => {
    const { promise, resolve } = Promise.withResolvers<Error>();
    const store = await openStore(url, { ...otherIdentity, onFatalError: resolve });
    fleet.startRecording(store.recorder);
    return (await promise).message;
  };

  test("cannot read the first hub's rows, even if its identity lookup is slow", async () => {
    await openLeaderStore(url, createFleet());
    const store = await openStore(url, { getHubIdentity: () => sleep(300, 'another') });
    await expect(store.repository.listTargets({ limit: 10 })).rejects.toThrow("have another hub's identity");
    expect(store.status.isReady).toBe(false);
  });

  test('is rejected if it shares no cluster, even while the first hub is down', async () => {
    await (await openLeaderStore(url, createFleet().setCluster('local-cluster'))).close();
    await expireHeartbeat();
    const initialVersions = await getRowVersions([...TABLES, 'hubs']);
    const fleet = new ObservedFleet().setCluster('local-cluster').setCluster('elsewhere');
    expect(await getFatalError(fleet)).toMatch('Another hub, with other clusters, is "local"');
    expect(await getRowVersions([...TABLES, 'hubs'])).toEqual(initialVersions);
  });

  test("is treated as a restore if it shares clusters and the first hub's heartbeat has expired", async () => {
    await (await openLeaderStore(url, createFleet())).close();
    await expireHeartbeat();
    const store = await openStore(url, otherIdentity);
    createFleet().setModule('gpu', { uid: 'new' }).startRecording(store.recorder);
    await waitUntilRecorded(store);
    expect(await store.repository.getModule('gpu', {})).toMatchObject({ uid: 'new', targets: 2 });
    expect((await store.repository.listTransitions({ limit: 10 })).total).toBe(2);
  });
});
