import { MODULES, WORKS } from '#fleet/model/names.js';
import { DatabaseServer } from '#hub/dependencies/database-server.js';
import { NAMESPACES } from '#kube/client/resources.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildModule, buildNamespace } from '#simulator/objects.js';
import { buildWorkStatus } from '#simulator/work-status.js';
import { startApp, type TestApp } from '#test/app.js';
import { CliProcess } from '#test/cli-process.js';
import { runIsolatedCli } from '#test/network-namespace.js';
import { startPostgres, type TestPostgres } from '#test/postgres.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

const hub = new MemoryHub();
let postgres: TestPostgres;
let service: TestApp;
let revisionV1: string, revisionV2: string, timeOnV1: string;

const runCli = (args: string) => new CliProcess(service.url, args).exitPromise;
const getOutput = async (args: string) => (await runCli(args)).stdout.replace(/ +/g, ' ').trim().split(/\r?\n/);
const fetchJson = async (path: string) => (await fetch(`${service.url}/api/v1${path}`)).json();

/** Edits the module, and reports the new work as applied on `clusters`. Returns the revision. */
async function deliverTag(tag: string, changeCause: string, clusters: string[]): Promise<string> {
  const module = buildModule('gpu', { image: `acme/gpu:${tag}`, regexp: 'el9' });
  await hub.apply(MODULES, {
    ...module,
    metadata: { name: 'gpu', annotations: { 'kubernetes.io/change-cause': changeCause } },
  });
  for (const namespace of clusters) {
    const work = await waitUntil(async () => {
      const candidate = await hub.get(WORKS, { name: 'gpu', namespace });
      expect(JSON.stringify(candidate.spec)).toContain(`gpu:${tag}`);
      return candidate;
    });
    const counts = { moduleLoader: { matching: 2, desired: 2, available: 2 } };
    await hub.patch(WORKS, work.metadata, { status: buildWorkStatus(work, { counts }) }, { subresource: 'status' });
  }
  return waitUntil(async () => {
    const { items } = await fetchJson(`/images?image=:${tag}`);
    expect(items).toMatchObject([{ clusters: clusters.length, version: tag }]);
    return items[0].revision;
  });
}

// The module has no policy, and c2 never applies v2.
beforeAll(async () => {
  postgres = await startPostgres();
  await hub.create(NAMESPACES, buildNamespace('kube-system'));
  for (const name of ['c1', 'c2']) await addCluster(hub, buildCluster(name));
  service = await startApp({ api: hub, database: new DatabaseServer(await postgres.createDatabase()) });
  revisionV1 = await deliverTag('v1', 'First release', ['c1', 'c2']);
  timeOnV1 = new Date().toISOString();
  revisionV2 = await deliverTag('v2', '=HYPERLINK("x"), \u001b[2J', ['c1']);
});
afterAll(async () => {
  await service?.stop();
  await postgres?.close();
});

test('get images counts a cluster on what it applied, now and earlier', async () => {
  expect(await getOutput('get images')).toEqual([
    'MODULE REVISION CLUSTERS UNREACHABLE NODES IMAGE',
    `gpu ${revisionV1} (v1) 1 0 unknown acme/gpu:v1`,
    `gpu ${revisionV2} (v2) 1 0 unknown acme/gpu:v2`,
  ]);
  expect(await getOutput(`get images gpu --at ${timeOnV1} --no-headers -o csv`)).toEqual([
    `local,acme/gpu:v1,gpu,moduleLoader,${revisionV1},v1,2,0,0,2,0,false`,
  ]);
});

test('get targets and get nodes filter by what is applied', async () => {
  expect(await getOutput(`get targets --revision ${revisionV2} --no-headers`)).toEqual([
    expect.stringMatching(/^gpu c1 /),
  ]);
  expect(await getOutput('get nodes --image gpu:v1 --no-headers')).toEqual([
    expect.stringMatching(/^gpu c2 \(no agent report\) \w+ acme\/gpu:v1$/),
  ]);
});

describe('a revision is accompanied by its version', () => {
  const findVersion = (revision) => ({ [revisionV1]: 'v1', [revisionV2]: 'v2' })[revision];
  /** Maps each revision field to its version field. */
  const VERSION_FIELDS = {
    revision: 'version',
    appliedRevision: 'appliedVersion',
    lastGood: 'lastGoodVersion',
    rollbackRevision: 'rollbackVersion',
  };

  /** Returns each revision in `value`, with the content of its version field. */
  function listRevisionVersions(value) {
    if (typeof value !== 'object' || value === null) return [];
    return Object.entries(value).flatMap(([key, item]) =>
      findVersion(item) ? [[item, value[VERSION_FIELDS[key]]]] : listRevisionVersions(item),
    );
  }

  test.each([
    '/modules',
    '/modules/gpu',
    '/modules/gpu/rollout',
    '/modules/gpu/revisions/diff',
    '/targets',
    '/targets?at=TIME',
    '/targets/gpu/c2',
    '/images',
    '/images/nodes',
    '/history',
    '/preflight?kernel=6.1.0',
  ])('in GET %s', async (path) => {
    const pairs = listRevisionVersions(await fetchJson(path.replace('TIME', timeOnV1)));
    expect(pairs).not.toEqual([]);
    expect(pairs).toEqual(pairs.map(([revision]) => [revision, findVersion(revision)]));
  });

  test.each([
    'get targets -o wide',
    'get nodes --image gpu -o wide',
    'describe target gpu/c2',
    'preflight --kernel 6.1.0',
  ])('in modfleet %s', async (args) => {
    const revisionMatches = [
      ...(await runCli(args)).stdout.matchAll(new RegExp(`(${revisionV1}|${revisionV2})(?: \\((\\w+)\\))?`, 'g')),
    ];
    expect(revisionMatches).not.toEqual([]);
    expect(revisionMatches.map(([, , version]) => version)).toEqual(
      revisionMatches.map(([, revision]) => findVersion(revision)),
    );
  });

  test.each(['/targets', '/images/nodes', '/history'])('in the CSV of %s', async (path) => {
    const csv = await (await fetch(`${service.url}/api/v1${path}?cluster=c2&format=csv`)).text();
    const [header, row] = csv
      .replaceAll(/"[^"]*"/g, '')
      .split('\r\n')
      .map((line) => line.split(','));
    expect(['appliedRevision', 'appliedVersion'].map((name) => row[header.indexOf(name)])).toEqual([revisionV1, 'v1']);
  });
});

describeWithTools(['bwrap'], 'a modfleet without authentication on the default port', () => {
  test.each([
    ['no kubeconfig', { HOME: '/nonexistent' }, ''],
    ['a token', { MODFLEET_TOKEN: 'token' }, ''],
    [
      'a kubeconfig',
      { KUBECONFIG: '/nonexistent' },
      expect.stringContaining('Using the modfleet at http://127.0.0.1:8080'),
    ],
  ])('is used with %s', async (_, env, stderr) => {
    expect(await runIsolatedCli('get images', env, { 8080: service.url })).toEqual({
      code: 0,
      stdout: expect.stringContaining('acme/gpu:v1'),
      stderr,
    });
  });
});

test('a change cause stays text in a spreadsheet and a terminal', async () => {
  const [header, latestRow] = await getOutput('rollout history gpu -o csv');
  expect(header).toBe(
    'hub,module,revision,version,images,createdAt,author,authorSource,changeCause,changeCauseUnchanged,stale',
  );
  expect(latestRow).toContain(`,"'=HYPERLINK(""x""), [2J",`);
});

test.each([
  ['rollout diff gpu 00000000', 1, 'has no revision "00000000"'],
  ['rollout history nic', 1, 'No module is or was named "nic"'],
  ['rollout undo gpu --to-revision 00000000', 1, 'needs an earlier stable revision'],
  ['get images -o csv --watch', 2, 'mutually exclusive'],
  ['get images --at 30d', 1, 'The history starts after'],
  ['get targets --image gpu --at 30d -o csv', 1, 'The history starts after'],
  ['get images --state Failed', 2, '--state does not apply to images'],
])('%s exits with %d', async (args, code, message) => {
  expect(await runCli(args)).toMatchObject({ code, stderr: expect.stringContaining(message) });
});

test('history, diff and past images outlive the module', async () => {
  const { metadata } = await hub.patch(
    MODULES,
    { name: 'gpu' },
    { metadata: { annotations: { 'modfleet.io/approve-deletion': 'true' } } },
  );
  await hub.delete(MODULES, metadata, { uid: metadata.uid });
  await waitUntil(async () => expect((await fetchJson('/modules/gpu')).status).toBe(404));

  expect(await getOutput('rollout history gpu')).toEqual([
    'REVISION VERSION OUTCOME CLUSTERS CREATED AUTHOR CHANGE-CAUSE',
    expect.stringMatching(`^${revisionV2} v2 - - \\S+Z unknown =HYPERLINK`),
    expect.stringMatching(`^${revisionV1} v1 - - \\S+Z unknown First release$`),
  ]);
  const listChanges = async (args: string) => (await getOutput(args)).filter((line) => /^[-+]/.test(line));
  expect(await listChanges('rollout diff gpu')).toEqual([
    `--- ${revisionV1} (v1)`,
    `+++ ${revisionV2} (v2)`,
    expect.stringMatching(/^-.*acme\/gpu:v1/),
    expect.stringMatching(/^\+.*acme\/gpu:v2/),
  ]);
  expect((await listChanges(`rollout diff gpu ${revisionV2} ${revisionV1}`)).at(-1)).toContain('acme/gpu:v1');
  expect((await fetchJson(`/targets?image=gpu:v1&at=${timeOnV1}`)).total).toBe(2);
});
