import * as fc from 'fast-check';
import { Silence } from '#contract/silences.js';
import { ALL_MODULES } from '#store/rows.js';
import { createPostRequest, startApi, type TestApi } from '#test/api.js';
import { createFinding, ObservedFleet } from '#test/observed-fleet.js';
import { runSql, startPostgres, type TestPostgres } from '#test/postgres.js';
import { closeStores, listAllItems, openLeaderStore, waitUntilRecorded, type TestStore } from '#test/stores.js';
import { waitUntil } from '#test/wait-until.js';

const MODULES = ['gpu', 'nic'];
const CLUSTERS = ['c1', 'c2', 'c3', 'c4'];
const FAILED_FINDING = createFinding('Failed', 'ApplyFailed');
const createUnmappedFinding = (subject: string) => createFinding('Degraded', 'KernelUnmapped', { subject });
const agentFinding = { ...createFinding('Degraded', 'AgentUnavailable'), since: 0 };

function createFleet(): ObservedFleet {
  const fleet = new ObservedFleet().setModule('gpu').setModule('nic');
  for (const cluster of CLUSTERS) fleet.setCluster(cluster, cluster < 'c3' ? { agentFinding } : {});
  return fleet
    .setTarget('gpu', 'c1', [FAILED_FINDING, createUnmappedFinding('6.8')])
    .setTarget('gpu', 'c2', [createUnmappedFinding('6.8')])
    .setTarget('gpu', 'c3', [createUnmappedFinding('6.8'), createUnmappedFinding('6.9')])
    .setTarget('gpu', 'c4')
    .setTarget('nic', 'c1', [createFinding('Unreachable', 'ClusterUnavailable')])
    .setTarget('nic', 'c2');
}

let postgres: TestPostgres;
let databaseUrl: string;
let fleet: ObservedFleet;
let store: TestStore;
let api: TestApi;

beforeAll(async () => {
  postgres = await startPostgres();
  databaseUrl = await postgres.createDatabase();
  fleet = createFleet();
  store = await openLeaderStore(databaseUrl, fleet, { showAllHubs: true });
  await openLeaderStore(databaseUrl, createFleet(), { hub: 'west' });
  api = await startApi(store);
});
beforeEach(() => runSql(databaseUrl, 'TRUNCATE silences RESTART IDENTITY'));
afterAll(async () => {
  await api?.close();
  await closeStores();
  await postgres?.close();
});

const addSilence = (body: object, query = '') =>
  api.fetchJson(`/silences${query}`, createPostRequest({ comment: 'RMA', duration: '1h', ...body }));
const removeSilence = (id: unknown, query = '') =>
  api.fetchJson(`/silences/${id}/remove${query}`, createPostRequest({}));
const listItems = (path: string) =>
  listAllItems((cursor) => api.fetchJson(`${path}&limit=2${cursor ? `&cursor=${cursor}` : ''}`));
const listTargetNames = async (query: string) =>
  (await listItems(`/targets?${query}`)).map(({ module, cluster }) => `${module}/${cluster}`);
const scrapeMetrics = async () => (await fetch(`${api.url}/metrics`)).text();

test('a silence is recorded with its author, also after its removal or expiry', async () => {
  const addedSilence = await addSilence({ module: 'gpu', cluster: 'c1' });
  expect(Silence.parse(addedSilence)).toEqual(addedSilence);
  expect(addedSilence).toMatchObject({ id: 1, hub: 'local', status: 'Active', author: 'anonymous', removedAt: null });
  expect(await removeSilence(1)).toMatchObject({ status: 'Removed', removedBy: 'anonymous' });
  await addSilence({ cluster: 'c2', duration: '50ms' });
  await addSilence({ module: 'nic' });
  const listSummaries = async (query: string) =>
    (await listItems(`/silences?${query}`)).map(({ id, status }) => `${id} ${status}`);
  await waitUntil(async () => expect(await listSummaries('')).toEqual(['3 Active', '2 Expired', '1 Removed']));

  expect(await listSummaries('status=Expired,Removed&module=nic')).toEqual(['2 Expired']);
  expect(await listSummaries('cluster=c1')).toEqual(['3 Active', '1 Removed']);
  expect(await listTargetNames('silenced=true')).toEqual(['nic/c1', 'nic/c2']);
  for (const id of [1, 2]) expect(await removeSilence(id)).toMatchObject({ status: 409 });
  expect(await (await api.fetch('/silences?format=csv')).text()).toContain('local,1,Removed,gpu,c1,anonymous,RMA,');
});

test('a silence changes no state, history or existing metric, and no other hub', async () => {
  const readState = async () => [
    await listItems('/modules?'),
    await listItems('/history?'),
    await listItems('/problems?hub=west'),
    await listItems('/targets?hub=west'),
    (await listItems('/targets?hub=local')).map((target) => ({ ...target, silencedUntil: null })),
    (await scrapeMetrics()).match(/^modfleet_(targets|nodes|agent_problems)\{.*/gm),
  ];
  const initialState = await readState();
  await addSilence({ module: 'gpu' });
  await addSilence({ cluster: 'c1' });
  expect(await readState()).toEqual(initialState);
});

test('problems sort by their unsilenced clusters, and a fully silenced one is last', async () => {
  const listProblems = async () =>
    (await listItems('/problems?hub=local&module=gpu')).map(
      ({ subject, reason, silencedClusters, clusters }) => `${subject ?? reason} ${silencedClusters}/${clusters}`,
    );
  expect(await listProblems()).toEqual(['ApplyFailed 0/1', '6.8 0/3', '6.9 0/1']);
  await addSilence({ module: 'gpu', cluster: 'c1' });
  expect(await listProblems()).toEqual(['6.8 1/3', '6.9 0/1', 'ApplyFailed 1/1']);
});

test('a historical list applies the silences of its time', async () => {
  const { id, createdAt } = await addSilence({ module: 'gpu', cluster: 'c1' });
  await listItems('/silences?');
  const { removedAt } = await removeSilence(id);
  const { items } = await api.fetchJson(`/targets?silenced=true&at=${createdAt}`);
  expect(items).toMatchObject([{ module: 'gpu', cluster: 'c1', silencedUntil: removedAt }]);
  expect(await listTargetNames(`silenced=true&at=${removedAt}`)).toEqual([]);
});

test('every replica is notified of a new silence', async () => {
  const changes = [];
  const unsubscribe = store.changes.addListener((change) => changes.push(change));
  await addSilence({ cluster: 'c1' });
  await waitUntil(() => expect(changes).toContainEqual({ hub: 'local', modules: [], targets: [], truncated: true }));
  unsubscribe();
});

test('for any silences, the filter, the problems and the metrics agree with the matching rule', async () => {
  const matcherArbitrary = fc
    .record({
      module: fc.constantFrom(null, ...MODULES, 'modfleet-agent'),
      cluster: fc.constantFrom(null, ...CLUSTERS),
    })
    .filter(({ module, cluster }) => Boolean(module ?? cluster));
  const property = fc.asyncProperty(fc.array(matcherArbitrary, { maxLength: 5 }), async (matchers) => {
    await runSql(databaseUrl, 'DELETE FROM silences');
    for (const matcher of matchers)
      await store.repository.addSilence({ ...matcher, comment: 'x', duration: '1h' }, 'x');
    const query = { hub: 'local', limit: 100 };
    const { items: targets } = await store.repository.listTargets(query);
    const silencedTargets = targets.filter(({ silencedUntil }) => silencedUntil !== null);
    const unsilencedTargets = targets.filter(({ silencedUntil }) => silencedUntil === null);
    expect((await store.repository.listTargets({ ...query, silenced: true })).items).toEqual(silencedTargets);
    expect((await store.repository.listTargets({ ...query, silenced: false })).items).toEqual(unsilencedTargets);

    const agentCount = ['c1', 'c2'].filter((name) =>
      matchers.some(({ module, cluster }) => !MODULES.includes(module) && (cluster ?? name) === name),
    ).length;
    for (const { module, reason, subject, silencedClusters } of (await store.repository.listProblems(query)).items) {
      const hasCause = (finding) => finding.reason === reason && (finding.subject ?? null) === subject;
      const affectedTargets = silencedTargets.filter(
        (target) => target.module === module && target.findings.some(hasCause),
      );
      expect(silencedClusters).toBe(module === 'modfleet-agent' ? agentCount : affectedTargets.length);
    }

    const metrics = await scrapeMetrics();
    expect(metrics).toContain(`modfleet_silences ${matchers.length}\n`);
    expect(metrics).toContain(`modfleet_silenced_agent_problems{reason="AgentUnavailable"} ${agentCount}\n`);
    for (const { module, state } of targets) {
      const targetCount = silencedTargets.filter((target) => target.module === module && target.state === state).length;
      expect(metrics).toContain(`modfleet_silenced_targets{module="${module}",state="${state}"} ${targetCount}\n`);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 25 });
});

test('a deleted module has target metrics until its last target is removed', async () => {
  const listSeries = async (module: string) => {
    await waitUntilRecorded(store);
    return (await scrapeMetrics()).split('\n').filter((line) => line.includes(`module="${module}"`));
  };
  fleet.setModule('fpga');
  expect(await listSeries('fpga')).toContain('modfleet_targets{module="fpga",state="Removing"} 0');
  fleet
    .setTarget('fpga', 'c1', [createFinding('Removing', 'Removing')])
    .setTarget('fpga', 'c2', [createFinding('Blocked', 'ChangeHeld')])
    .setTarget('fpga', 'c3', [createFinding('Unreachable', 'ClusterUnavailable')])
    .deleteEntry('modules', 'fpga');
  await addSilence({ cluster: 'c3' });
  expect((await listSeries('fpga')).filter((line) => /targets\{.* [^0]/.test(line))).toEqual([
    'modfleet_targets{module="fpga",state="Blocked"} 1',
    'modfleet_targets{module="fpga",state="Unreachable"} 1',
    'modfleet_targets{module="fpga",state="Removing"} 1',
    'modfleet_silenced_targets{module="fpga",state="Unreachable"} 1',
  ]);
  for (const cluster of ['c1', 'c2', 'c3']) fleet.deleteEntry('targets', `fpga/${cluster}`);
  expect(await listSeries('fpga')).toEqual([]);
  expect(await listSeries(ALL_MODULES)).toEqual([]);
});

test.each([
  [() => addSilence({ module: 'gpus' }), 400, /^module: no module is named "gpus"/],
  [() => addSilence({ cluster: '' }), 400, /^cluster: /],
  [() => addSilence({ module: 'gpu', cluster: 'c\ud800' }), 400, /^cluster: no cluster/],
  [() => addSilence({ module: 'gpu', comment: undefined }), 400, /^comment: must be a string/],
  [() => addSilence({ module: 'gpu', author: 'root' }), 400, /field: author/],
  [() => addSilence({ module: 'gpu', duration: undefined, expiresAt: 'tomorrow' }), 400, /^expiresAt: must be a time/],
  [() => addSilence({ module: 'gpu' }, '?hub=west'), 409, /use the service on hub "west"/],
  [() => removeSilence('99999999999'), 400, /^id: must be an integer/],
  [() => api.fetchJson('/silences/1/remove', { method: 'POST' }), 400, /requires a JSON body/],
  [() => removeSilence(7), 404, /No silence has the ID 7/],
  [() => api.fetchJson('/targets?silenced=maybe'), 400, /^silenced: must be/],
])('invalid request %# is rejected, and stores nothing', async (sendRequest, status, detail) => {
  expect(await sendRequest()).toMatchObject({ status, detail: expect.stringMatching(detail) });
  expect(await listItems('/silences?')).toEqual([]);
});
