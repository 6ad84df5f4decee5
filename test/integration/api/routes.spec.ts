import { execFileSync } from 'node:child_process';
import { get } from 'node:http';
import { Freshness, createPageSchema } from '#contract/common.js';
import { Cluster, FleetMap, Module, Summary, Target, TargetCounts } from '#contract/fleet.js';
import { Kernel, Problem, StateSeries, Transition } from '#contract/reports.js';
import { createPostRequest, startApi, type TestApi } from '#test/api.js';
import { createFinding } from '#test/observed-fleet.js';
import { startPostgres, type TestPostgres } from '#test/postgres.js';
import { createSmallFleet } from '#test/small-fleet.js';
import { closeStores, listAllItems, openLeaderStore, waitUntilRecorded } from '#test/stores.js';
import { describeWithTools, requireTool } from '#test/tools.js';

let postgres: TestPostgres;
let api: TestApi;
beforeAll(async () => {
  postgres = await startPostgres();
  api = await startApi(await openLeaderStore(await postgres.createDatabase(), createSmallFleet()));
});
afterAll(async () => {
  await api?.close();
  await closeStores();
  await postgres?.close();
});

async function expectProblem(response: Response, status: number, detail: RegExp) {
  expect(response.headers.get('content-type')).toMatch(/^application\/problem\+json/);
  const document = { type: 'about:blank', title: expect.any(String), status, detail: expect.stringMatching(detail) };
  expect([response.status, await response.json()]).toEqual([status, document]);
}

test.each([
  ['/summary', Summary],
  ['/modules', createPageSchema(Module)],
  ['/modules/gpu', Module.extend(Freshness.shape)],
  ['/clusters', createPageSchema(Cluster)],
  ['/clusters/edge-1', Cluster.extend(Freshness.shape)],
  ['/targets', createPageSchema(Target)],
  ['/targets/gpu/edge-1', Target.extend(Freshness.shape)],
  ['/targets/counts', TargetCounts],
  ['/map', FleetMap],
  ['/problems', createPageSchema(Problem)],
  ['/kernels', createPageSchema(Kernel)],
  ['/history', createPageSchema(Transition)],
  ['/history/states', StateSeries],
])('the response of %s matches its schema, with no extra field', async (path, schema) => {
  const response = await api.fetchJson(path);
  expect(schema.parse(response)).toEqual(response);
  await expectProblem(await api.fetch(`${path}?colour=red`), 400, /^Unknown parameter: colour$/);
});

test.each([
  ['module=nic', 'nic/core-1 nic/edge-1'],
  ['cluster=edge-2', 'gpu/edge-2'],
  ['state=Failed,Degraded', 'gpu/edge-1 gpu/edge-2'],
  ['state=Failed&state=Degraded', 'gpu/edge-1 gpu/edge-2'],
  ['reason=KernelUnmapped', 'gpu/edge-1'],
  ['subject=6.8.0', 'gpu/edge-1'],
  ['kernel=6.8.0', 'gpu/edge-1 nic/edge-1'],
  ['labelSelector=ring in (canary)', 'gpu/core-1 nic/core-1'],
  ['labelSelector=!ring', 'gpu/edge-2'],
  ['search=edge&state=Healthy', 'nic/edge-1'],
  ["module=x' OR '1'='1", ''],
])('/targets?%s', async (query, expected) => {
  const targets = await listAllItems<Target>((cursor) =>
    api.fetchJson(`/targets?limit=1&${query}${cursor ? `&cursor=${cursor}` : ''}`),
  );
  const names = targets.map(({ module, cluster }) => `${module}/${cluster}`);
  expect(names.sort().join(' ')).toBe(expected);
});

test.each(['modules', 'clusters', 'problems', 'kernels', 'history'])(
  'cursors return every item of /%s',
  async (listName) => {
    const items = await listAllItems((cursor) =>
      api.fetchJson(`/${listName}?limit=1${cursor ? `&cursor=${cursor}` : ''}`),
    );
    expect(items.length).toBeGreaterThan(1);
    expect(items).toEqual((await api.fetchJson(`/${listName}`)).items);
  },
);

test.each([
  ['/targets?state=Fine', 400, /^state: must be one of Failed, Degraded/],
  ['/targets?limit=1001', 400, /^limit: must be an integer from 1 to 1000$/],
  ['/targets?limit=many', 400, /^limit: must be an integer/],
  ['/targets?module=a&module=b', 400, /^module: must not be repeated$/],
  ['/targets?module=a%00', 400, /control characters/],
  ['/targets?cursor=abc', 400, /cursor/],
  ['/targets?labelSelector=a b', 400, /label selector/],
  [`/map?labelSelector=${Array(21).fill('ring')}`, 400, /has 21 terms, and the limit is 20/],
  ['/targets?at=yesterday', 400, /^at: must be a time such as/],
  ['/summary?at=2001-01-01T00:00:00Z', 400, /History is kept from/],
  ['/targets?format=csv&cursor=abc', 400, /cursor/],
  ['/modules/%E0%A4%A', 400, /not a valid url/],
  ['/modules/missing', 404, /No module is named "missing"/],
  ['/targets/nic/edge-2', 404, /edge-2/],
  ['/modules/gpu/rollout', 404, /has no rollout yet/],
  ['/nothing', 404, /\/api\/docs lists the routes/],
])('%s is a %i problem document', async (path, status, detail) => expectProblem(await api.fetch(path), status, detail));

test.each([
  ['is too large', '/plan', createPostRequest({ kind: 'x'.repeat(3 * 2 ** 20) }), 413, /larger than 3 MiB/],
  ['is nested too deeply', '/plan', createPostRequest('['.repeat(1_000_000)), 400, /more than 64 levels/],
  ['is not JSON', '/plan', createPostRequest('kind: Module'), 400, /not JSON/],
  ['is not a manifest', '/plan', createPostRequest([]), 400, /must be a ManagedClusterModule/],
  ['is absent', '/plan', { method: 'POST' }, 400, /requires a JSON body/],
  [
    'has a form content type',
    '/plan',
    createPostRequest('{}', { 'content-type': 'text/plain' }),
    415,
    /application\/json/,
  ],
  ['has no revision', '/modules/gpu/rollout/pause', createPostRequest({}), 400, /^revision/],
  [
    'sets the user name',
    '/modules/gpu/rollout/pause',
    createPostRequest({ revision: 'r1', by: 'x' }),
    400,
    /field: by/,
  ],
  [
    'is for an unknown action',
    '/modules/gpu/rollout/revert',
    createPostRequest({ revision: 'r1' }),
    400,
    /one of pause/,
  ],
  [
    'is sent during a hub outage',
    '/modules/gpu/rollout/pause',
    createPostRequest({ revision: 'r1' }),
    503,
    /did not confirm/,
  ],
])('a body that %s is rejected', async (_, path, init, status, detail) => {
  await expectProblem(await api.fetch(path, init), status, detail);
});

test('the response to an unexpected error omits its cause', async () => {
  await expectProblem(await api.fetch('/targets/gpu/edge-1/diagnosis'), 500, /^modfleet failed unexpectedly: [^:]+$/);
});

test('oversized headers are rejected', async () => {
  await expectProblem(await api.fetch('/summary', { headers: { cookie: 'x'.repeat(20_000) } }), 431, /overflow/i);
});

test.each([
  ['localhost:8080', 200],
  ['[::1]', 200],
  ['fleet.example.com', 403],
  ['127.0.0.1.example.com', 403],
  ['localhost.example.com', 403],
])('with authentication disabled, Host %s gets %i', async (host, status) => {
  const getStatus = (path: string) =>
    new Promise((resolve) =>
      get(api.url + path, { headers: { host } }, (response) => resolve(response.resume().statusCode)),
    );
  expect(await Promise.all(['/api/v1/summary', '/metrics', '/api/docs'].map(getStatus))).toEqual(Array(3).fill(status));
});

test('OpenAPI documents the parameters, response and security of each route', async () => {
  const { paths } = await (await fetch(`${api.url}/api/openapi.json`)).json();
  const operations = Object.entries<object>(paths).map(([path, methods]) => ({ path, ...Object.values(methods)[0] }));
  expect(operations.filter(({ security }) => !security).map(({ path }) => path)).toEqual(['/healthz', '/readyz']);
  for (const { path, parameters, responses } of operations) {
    const pathParameters = parameters.filter((parameter) => parameter.in === 'path').map(({ name }) => `{${name}}`);
    expect(pathParameters.sort()).toEqual((path.match(/{\w+}/g) ?? []).sort());
    expect(Object.values((responses[200] ?? responses[202]).content)[0]).toHaveProperty('schema');
  }
  const { parameters } = paths['/api/v1/targets'].get;
  expect(parameters.filter(({ required }) => required)).toEqual([]);
  expect(parameters.find(({ name }) => name === 'state').schema.items).toEqual({ $ref: '#/components/schemas/State' });
  expect(paths['/api/v1/plan'].post.requestBody.content).toHaveProperty(['application/json', 'schema']);
  expect((await fetch(`${api.url}/api/docs/swagger-ui-bundle.js`, { method: 'HEAD' })).status).toBe(200);
});

test('OpenAPI has readable operation IDs, and a named schema for each JSON body', async () => {
  const text = await (await fetch(`${api.url}/api/openapi.json`)).text();
  const { paths, components } = JSON.parse(text);
  const operations = Object.values<object>(paths).flatMap((methods) => Object.values(methods));
  const operationIds = operations.map(({ operationId }) => operationId);
  expect(operationIds).toEqual(expect.arrayContaining(['listTargets', 'createPlan', 'getPreflight']));
  expect(operationIds.filter((id) => !/^[a-z]+([A-Z][a-z]+)+$/.test(id))).toEqual([]);
  expect(new Set(operationIds).size).toBe(operationIds.length);

  const jsonSchemas = operations
    .flatMap(({ responses, requestBody }) => [...Object.values<object>(responses), requestBody])
    .flatMap((body) => Object.entries<object>(body?.content ?? {}))
    .flatMap(([mediaType, { schema }]) => (mediaType.endsWith('json') ? schema : []));
  expect(jsonSchemas.filter((schema) => !schema.$ref)).toEqual([]);
  const references = text.matchAll(/"\$ref":"([^"]+)"/g).map(([, path]) => path.replace('#/components/schemas/', ''));
  expect([...new Set(references)].filter((name) => !components.schemas[name])).toEqual([]);
  expect(components.schemas.ListTargetsResponse.properties.items.items).toEqual({
    $ref: '#/components/schemas/Target',
  });
  expect(components.schemas.State.enum).toContain('Degraded');
});

describe('CSV', () => {
  test.each([
    ['modules', 'local,gpu,Failed,r1,,3,3,3,1,1,0,0,0,0,0,1,9,9,7,'],
    ['clusters', 'local,edge-1,Degraded,true,v1.34.0,5.14.0 6.8.0,ring=late,2,'],
    ['targets', 'local,gpu,edge-2,Failed,ApplyFailed,It is ApplyFailed,'],
    ['problems', 'local,gpu,Degraded,KernelUnmapped,moduleLoader,6.8.0,'],
    ['kernels', 'local,6.8.0,1,,gpu,'],
    ['history', ',gpu,edge-2,,,Failed,ApplyFailed,It is ApplyFailed,r1,false,'],
  ])('of %s', async (listName, row) => {
    const text = await (await api.fetch(`/${listName}?format=csv`)).text();
    expect(text).toContain(row);
    expect(await (await api.fetch(`/${listName}`, { headers: { accept: 'text/csv' } })).text()).toBe(text);
  });

  test('contains every page, and escapes formulas', async () => {
    const fleet = createSmallFleet();
    for (let index = 0; index < 1000; index++) fleet.setCluster(`extra-${index}`).setTarget('nic', `extra-${index}`);
    const store = await openLeaderStore(await postgres.createDatabase(), fleet);
    const largeApi = await startApi(store);
    const cells = { '=1+1': "'=1+1", '@SUM(A1)': "'@SUM(A1)", '-1': "'-1", 'a;=1': '"a;=1"', '+"a",b': `"'+""a"",b"` };
    for (const [index, message] of Object.keys(cells).entries()) {
      fleet.setTarget('nic', `extra-${index}`, [createFinding('Failed', 'ApplyFailed', { message })]);
    }
    await waitUntilRecorded(store);
    const text = await (await largeApi.fetch('/targets?format=csv')).text().finally(() => largeApi.close());
    expect(new Set(text.trimEnd().split('\r\n')).size).toBe(1 + 1005);
    for (const cell of Object.values(cells)) expect(text).toContain(`,ApplyFailed,${cell},`);
  });
});

describeWithTools(['promtool'], '/metrics', () => {
  test('counts by module, names no cluster, and passes promtool', async () => {
    const text = await (await fetch(`${api.url}/metrics`)).text();
    expect(text.split('\n')).toEqual(
      expect.arrayContaining([
        'modfleet_targets{module="gpu",state="Failed"} 1',
        'modfleet_targets{module="nic",state="Failed"} 0',
        'modfleet_nodes{module="gpu",component="moduleLoader",count="available"} 7',
        'modfleet_database_up 1',
      ]),
    );
    expect(text).not.toContain('edge-1');
    execFileSync(requireTool('promtool'), ['check', 'metrics'], { input: text });
  });
});
