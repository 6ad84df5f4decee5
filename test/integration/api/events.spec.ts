import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { MAX_EVENT_STREAMS } from '#api/events/events.service.js';
import { FleetChangeEvent } from '#contract/reports.js';
import type { ChangeListener } from '#store/change-feed.js';
import { startApi, type TestApi } from '#test/api.js';
import { waitUntil } from '#test/wait-until.js';
import { createFinding } from '#test/observed-fleet.js';
import { runSql, startPostgres, type TestPostgres } from '#test/postgres.js';
import { createSmallFleet } from '#test/small-fleet.js';
import { closeStores, openLeaderStore, openStore, waitUntilRecorded, type TestStore } from '#test/stores.js';

const FAILED_FINDINGS = [createFinding('Failed', 'ApplyFailed')];
let postgres: TestPostgres;
const apis: TestApi[] = [];
beforeAll(async () => (postgres = await startPostgres()));
afterEach(() => Promise.all(apis.splice(0).map((api) => api.close())).then(closeStores));
afterAll(() => postgres?.close());

const startTrackedApi = async (store: TestStore) => apis[apis.push(await startApi(store)) - 1];

async function openStream(api: TestApi, query = ''): Promise<IncomingMessage> {
  const [response] = await once(get(`${api.url}/api/v1/events${query}`), 'response');
  return response.on('error', () => undefined);
}

async function recordEvents(api: TestApi, query?: string) {
  const recording = {
    text: '',
    getChanges: () => [...recording.text.matchAll(/^event: change\ndata: (.*)\n\n/gm)].map(parseChange),
  };
  const parseChange = ([, data]: string[]) => FleetChangeEvent.parse(JSON.parse(data));
  (await openStream(api, query)).on('data', (chunk) => (recording.text += chunk));
  return recording;
}

test('a standby emits a change event, and its cached totals include that change', async () => {
  const [url, fleet] = [await postgres.createMigratedDatabase(), createSmallFleet()];
  await openLeaderStore(url, fleet);
  const standby = await startTrackedApi(await openStore(url));
  const stream = await openStream(standby);
  await once(stream, 'data');
  for (let round = 0; round < 10; round++) {
    const failedCount = round % 2;
    await Promise.all([standby.fetchJson('/summary'), standby.fetchJson('/modules')]);
    fleet.setTarget('gpu', 'edge-2', failedCount ? FAILED_FINDINGS : []);
    let frame = '';
    while (!frame.includes('event: change')) frame = String(await once(stream, 'data'));
    expect(frame).toContain(`{"module":"gpu","cluster":"edge-2","state":"${failedCount ? 'Failed' : 'Healthy'}"}`);
    expect(await standby.fetchJson('/summary')).toMatchObject({ states: { Failed: failedCount } });
    expect(await standby.fetchJson('/modules')).toMatchObject({ items: [{ states: { Failed: failedCount } }, {}] });
  }
});

test('a client that stops reading gets a resync event and is disconnected, without blocking other clients', async () => {
  const listeners: ChangeListener[] = [];
  const store = await openStore(await postgres.createMigratedDatabase());
  // Through PostgreSQL, filling a socket's buffers would take thousands of commits.
  store.changes.addListener = (listener) => (listeners.push(listener), () => undefined);
  const api = await startTrackedApi(store);
  const [slowStream, fastStream] = [await openStream(api), await openStream(api)];
  let [sentBytes, receivedBytes] = [0, 0];
  fastStream.on('data', (chunk) => (receivedBytes += chunk.length));
  const change = { hub: 'local', modules: ['m'.repeat(64_000)], targets: [], truncated: false };
  while (sentBytes < 32_000_000) {
    for (const listener of listeners) listener(change);
    for (sentBytes += 64_000; receivedBytes < sentBytes && !fastStream.complete;) await yieldToEventLoop();
  }
  const bufferedText = await text(slowStream);
  expect(bufferedText.slice(-26)).toBe('\n\nevent: resync\ndata: {}\n\n');
  expect(bufferedText.length).toBeLessThan(sentBytes / 2);
  expect(fastStream.complete).toBe(false);
});

test('streams over the limit are rejected until one closes', async () => {
  const api = await startTrackedApi(await openStore(await postgres.createMigratedDatabase()));
  const streams = await Promise.all(Array.from({ length: MAX_EVENT_STREAMS }, () => openStream(api)));
  expect(streams.filter(({ statusCode }) => statusCode !== 200)).toEqual([]);
  expect(await api.fetchJson('/events')).toMatchObject({
    status: 503,
    detail: expect.stringContaining('500 event streams'),
  });
  streams[0].destroy();
  await waitUntil(async () => expect((await openStream(api)).statusCode).toBe(200));
});

test("another hub's data is served only with showAllHubs", async () => {
  const [url, westFleet, eastFleet] = [
    await postgres.createMigratedDatabase(),
    createSmallFleet(),
    createSmallFleet().setModule('secret'),
  ];
  const singleHubApi = await startTrackedApi(await openLeaderStore(url, westFleet, { hub: 'west' }));
  const allHubsApi = await startTrackedApi(await openLeaderStore(url, eastFleet, { hub: 'east', showAllHubs: true }));
  for (const listName of ['summary', 'modules', 'clusters', 'targets', 'map', 'problems', 'kernels', 'history']) {
    expect(await (await singleHubApi.fetch(`/${listName}`)).text()).not.toMatch(/"east"|secret/);
    expect((await singleHubApi.fetch(`/${listName}?hub=east`)).status).toBe(404);
    expect(await (await allHubsApi.fetch(`/${listName}`)).text()).toMatch(/"east".*"west"/);
  }
  for (const path of ['/modules/secret?', '/targets?format=csv&', '/history/states?', '/events?']) {
    expect((await singleHubApi.fetch(`${path}hub=east`)).status).toBe(404);
  }
  expect(await (await fetch(`${singleHubApi.url}/metrics`)).text()).not.toContain('secret');
  expect(await allHubsApi.fetchJson('/modules/gpu/readiness?hub=west')).toMatchObject({ status: 409 });

  const streams = [
    await recordEvents(singleHubApi),
    await recordEvents(allHubsApi, '?hub=west'),
    await recordEvents(allHubsApi),
  ];
  const getStreamHubs = () => streams.map(({ getChanges }) => [...new Set(getChanges().map(({ hub }) => hub))]);
  eastFleet.setTarget('nic', 'edge-1', FAILED_FINDINGS);
  await waitUntil(() => expect(getStreamHubs()[2]).toEqual(['east']));
  westFleet.setTarget('nic', 'edge-1', FAILED_FINDINGS);
  await waitUntil(() => expect(getStreamHubs()).toEqual([['west'], ['west'], ['east', 'west']]));
});

test('after the leader has stopped, every response is marked stale', async () => {
  const url = await postgres.createMigratedDatabase();
  await (await openLeaderStore(url, createSmallFleet())).close();
  const api = await startTrackedApi(await openStore(url));
  expect(await api.fetchJson('/summary')).toMatchObject({ stale: false });
  expect(await api.fetchJson('/modules')).toMatchObject({ stale: false });
  await runSql(url, `UPDATE hubs SET observed_at = observed_at - interval '30 s'`);
  await waitUntil(async () => expect(await api.fetchJson('/modules')).toMatchObject({ stale: true }), 5000);
  const items = ['modules/gpu', 'clusters/edge-1', 'targets/gpu/edge-1', 'history/states'];
  for (const path of ['summary', 'clusters', 'targets', 'map', 'problems', 'kernels', 'history', ...items]) {
    expect([path, (await api.fetchJson(`/${path}`)).stale]).toEqual([path, true]);
  }
  const csv = await (await api.fetch('/modules?format=csv')).text();
  const [header, firstRow] = csv.split('\r\n').map((line) => line.split(','));
  expect(firstRow[header.indexOf('stale')]).toBe('true');
  expect(await (await fetch(`${api.url}/metrics`)).text()).toContain('\nmodfleet_stale 1\n');
});

test('without the database, reads are 503 and the probes pass; afterwards streams resync', async () => {
  const store = await openLeaderStore(await postgres.createMigratedDatabase(), createSmallFleet());
  const api = await startTrackedApi(store);
  const stream = await recordEvents(api);
  await api.fetchJson('/summary');
  await postgres.stop();
  await waitUntil(async () => expect(await api.fetchJson('/summary')).toMatchObject({ status: 503 }), 5000);
  for (const path of ['/modules', '/targets?format=csv', '/modules/gpu']) {
    const { status, headers } = await api.fetch(path);
    expect([status, headers.get('retry-after')]).toEqual([503, '5']);
  }
  for (const probe of ['healthz', 'readyz']) expect((await fetch(`${api.url}/${probe}`)).status).toBe(200);
  const metrics = await (await fetch(`${api.url}/metrics`)).text();
  expect(metrics).toMatch(
    /\nmodfleet_stale 1\n[^]*\nmodfleet_database_up 0\n[^]*\nmodfleet_database_errors_total [1-9]/,
  );
  expect(metrics).not.toContain('modfleet_targets{');

  await postgres.start();
  await waitUntilRecorded(store);
  await waitUntil(() => expect(stream.text).toContain('event: resync'));
  await waitUntil(async () => expect(await api.fetchJson('/summary')).toMatchObject({ targets: 5, stale: false }));
});

test('a first start is live at once, and ready only after the first sync', async () => {
  const store = await openStore(await postgres.createMigratedDatabase());
  const api = await startTrackedApi(store);
  const getProbeStatus = async (probe: string) => (await fetch(`${api.url}/${probe}`)).status;
  expect([await getProbeStatus('healthz'), await getProbeStatus('readyz')]).toEqual([200, 503]);
  createSmallFleet().startRecording(store.recorder);
  await waitUntil(async () => expect(await getProbeStatus('readyz')).toBe(200));
});
