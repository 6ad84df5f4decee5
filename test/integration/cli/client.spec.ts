import { execFile } from 'node:child_process';
import { createServer } from 'node:http';
import { promisify } from 'node:util';
import { load, loadAll } from 'js-yaml';
import type { ObservedFleet } from '#test/observed-fleet.js';
import { startApi, type TestApi } from '#test/api.js';
import { CliProcess } from '#test/cli-process.js';
import { waitUntil } from '#test/wait-until.js';
import { startFaultProxy } from '#test/fault-proxy.js';
import { listenOnLoopback } from '#test/free-port.js';
import { createFinding } from '#test/observed-fleet.js';
import { runSql, startPostgres, type TestPostgres } from '#test/postgres.js';
import { BIN_PATH } from '#test/service.js';
import { createSmallFleet } from '#test/small-fleet.js';
import { closeStores, openLeaderStore, openStore, waitUntilRecorded, type TestStore } from '#test/stores.js';

const FAILED_FINDINGS = [createFinding('Failed', 'ApplyFailed')];
let postgres: TestPostgres;
let databaseUrl: string;
let fleet: ObservedFleet;
let store: TestStore;
let api: TestApi;

beforeAll(async () => (postgres = await startPostgres()));
afterAll(() => postgres?.close());

async function setUpFleet(): Promise<void> {
  [databaseUrl, fleet] = [await postgres.createMigratedDatabase(), createSmallFleet()];
  store = await openLeaderStore(databaseUrl, fleet);
  api = await startApi(store, async (name) => {
    const module = fleet.modules.get(name);
    const counts = await store.repository.getModule(name, {}).catch(() => null);
    return module && { ...module, policyVersion: null, mode: 'manage', counts };
  });
}

async function tearDownFleet(): Promise<void> {
  await api.close();
  await closeStores();
}

const runCli = (args: string | string[], stdin?: string) =>
  new CliProcess(api.url, args, { FORCE_COLOR: '1' }, stdin).exitPromise;

describe('on a static fleet', () => {
  beforeAll(setUpFleet);
  afterAll(tearDownFleet);

  test.each([
    ['status', ['gpu', 'Failed', '1/3', '7/9', '3/3', '<none>', '1 Failed, 1 Degraded']],
    ['status gpu', ['Cluster:', 'edge-2: It is ApplyFailed']],
    ['get modules -o wide', ['nic', 'Healthy', '2/2', '6/6', '2/2', '<none>', 'r1', 'drivers', '<all>', '<none>']],
    ['get cluster edge-1', ['edge-1', 'Degraded', '1/2', '5/6', '5.14.0,6.8.0']],
    ['get problems gpu', ['gpu', 'Degraded', 'KernelUnmapped', '1', '1', expect.any(String), expect.any(String)]],
    ['get kernels', ['6.8.0', '1', 'gpu', '<none>']],
    ['get kernels 5.99.0', ['gpu', 'registry.example.com/gpu:5.99.0']],
    ['describe module gpu', ['moduleLoader', '9', '9', '7']],
    ['describe cluster edge-1', ['Labels:', 'ring=late']],
    ['describe target gpu edge-1', ['KernelUnmapped:', expect.stringContaining('Add a kernel mapping')]],
    [
      'history gpu/edge-2',
      [expect.any(String), 'gpu', 'edge-2', '<new>', 'Failed', 'ApplyFailed', 'It is ApplyFailed'],
    ],
  ])('%s prints the expected row, without color in a pipe', async (args, row) => {
    const { code, rows, stderr } = await runCli(args);
    expect([code, stderr]).toEqual([0, '']);
    expect(rows).toContainEqual(row);
  });

  test.each([
    ['get targets -l ring=late', 'gpu/edge-1 nic/edge-1'],
    ['get targets -l ring -l ring!=late', 'gpu/core-1 nic/core-1'],
    ['get targets gpu --state Failed --state Degraded', 'gpu/edge-1 gpu/edge-2'],
    ['get targets --component moduleLoader', 'gpu/edge-1'],
    ['get targets --component dra', ''],
    ['get targets nic/edge-1', 'nic/edge-1'],
    ['get targets nic --state Failed', ''],
  ])('%s selects the expected targets', async (args, expectedNames) => {
    const { rows } = await runCli(`${args} --no-headers`);
    expect(rows.map(([module, cluster]) => `${module}/${cluster}`).join(' ')).toBe(expectedNames);
  });

  test('JSON and YAML output equals the REST response', async () => {
    expect(JSON.parse((await runCli('get targets -o json')).stdout)).toEqual(await api.fetchJson('/targets'));
    expect(load((await runCli('get module gpu -o yaml')).stdout)).toEqual(await api.fetchJson('/modules/gpu'));
  });

  test.each([
    ['get problems gpuu', 1, 'No module is named "gpuu"'],
    ['get modules gpu/rollout', 1, 'No module is named "gpu/rollout"'],
    ['get modules ..', 2, 'is not a valid resource name'],
    ['get modules -l a=b', 2, '--selector does not apply to modules'],
    ['get problems --component dra', 2, '--component does not apply to problems'],
    ['get targets gpu -m nic', 2, 'NAME and --module are mutually exclusive'],
    ['get targets --state Fine', 2, 'must be one of Failed'],
    ['describe target gpu', 2, 'MODULE/CLUSTER'],
    ['wait gpu --timeout 10', 2, '--timeout takes a duration'],
    ['status --server fleet', 2, '--server must be a URL'],
  ])('%s fails with a one-line error', async (args, code, message) => {
    const { stderr, ...result } = await runCli(args);
    expect(result).toMatchObject({ code, stdout: '' });
    expect(stderr.split('\n')).toEqual([expect.stringContaining(message), '']);
  });

  test.each([
    ['kind: ConfigMap', 'found no ManagedClusterModule in <stdin>'],
    [
      '---\n{kind: ManagedClusterModule, metadata: {name: a}}\n'.repeat(2),
      '<stdin>:4: duplicate ManagedClusterModule "a"',
    ],
  ])('plan rejects %j', async (file, message) => {
    expect(await runCli('plan -f -', file)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });

  test('a non-modfleet server, a TLS mismatch and a refused connection each print a one-line error', async () => {
    const server = createServer((_, response) => response.writeHead(302).end('<html>'));
    const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
    const runWait = async (serverUrl: string) => {
      const { code, stdout, stderr } = await new CliProcess(serverUrl, 'wait gpu').exitPromise;
      return `${code} ${stdout}${stderr}`;
    };
    expect(await runWait(url)).toBe(
      `1 error: ${url} returned HTTP 302 with a body that is not a modfleet response: check --server\n`,
    );
    expect(await runWait(url.replace('http', 'https'))).toMatch(/^1 error: .*\(TLS handshake failed\).*\n$/);
    await promisify(server.close.bind(server))();
    expect(await runWait(url)).toMatch(/^1 error: Cannot reach modfleet at \S+ \(connection refused\).*\n$/);
  });

  test.each([
    ['rollout re', 'resume retry'],
    ['get targets --sel', '--selector'],
    ['get modules -o y', 'yaml'],
    ['wait ', 'gpu nic'],
    ['wait gpu --for = a', 'applied'],
    ['describe cluster ed', 'edge-1 edge-2'],
    ['describe target gpu/e', 'gpu/edge-1 gpu/edge-2'],
    ['get targets --state De', 'Degraded'],
    ['get targets --problem ', ''],
  ])('bash completes "%s"', async (line, expected) => {
    const script = `modfleet() { "$NODE" "$BIN" "$@"; }; eval "$(modfleet completion bash)"
      COMP_WORDS=(modfleet "$@"); COMP_CWORD=$#; _modfleet; echo "\${COMPREPLY[*]}"`;
    const env = { PATH: process.env.PATH, NODE: process.execPath, BIN: BIN_PATH, MODFLEET_SERVER: api.url };
    const { stdout } = await promisify(execFile)('bash', ['-c', script, 'bash', ...line.split(' ')], { env });
    expect(stdout.trim()).toBe(expected);
  });
});

describe('on a changing fleet', () => {
  beforeEach(setUpFleet);
  afterEach(tearDownFleet);

  test('--watch prints each change once, and reconnects after a connection reset', async () => {
    const proxy = await startFaultProxy(Number(new URL(api.url).port));
    const commands = ['get targets nic -w', 'history nic --limit 1 -w', 'get targets nic -w -o yaml', 'status -w'];
    const watchers = commands.map((args) => new CliProcess(`http://127.0.0.1:${proxy.port}`, args));
    const [table, history, yaml, status] = watchers;
    const waitForAllWatchers = (assertion: (watcher: CliProcess) => void) =>
      waitUntil(() => watchers.forEach(assertion));
    try {
      await waitForAllWatchers(({ stdout }) => expect(stdout).toContain('nic'));
      fleet.setTarget('nic', 'edge-1', FAILED_FINDINGS);
      await waitForAllWatchers(({ stdout }) => expect(stdout).toMatch(/nic.*Failed|state: Failed/));
      proxy.resetConnections();
      await waitForAllWatchers(({ stderr }) => expect(stderr).toMatch(/DISCONNECTED.*\nReconnected/));
      fleet.deleteEntry('targets', 'nic/edge-1');
      await waitUntil(() => expect(table.stderr).toContain('nic/edge-1 was removed from the list'));
      await waitUntil(() => expect(history.rows.slice(2).map((row) => row[4])).toEqual(['Failed', '<removed>']));
      await waitUntil(() => expect(status.stdout).toContain('4 targets'));
      expect(table.rows.map((row) => row[2])).toEqual(['STATE', 'Healthy', 'Healthy', 'Failed']);
      expect(loadAll(yaml.stdout).map((target) => target.state)).toEqual(['Healthy', 'Healthy', 'Failed']);
    } finally {
      await Promise.all([...watchers.map((watcher) => watcher.stop()), proxy.stop()]);
    }
  });

  test('--at shows the historical state, or unknown before the history starts', async () => {
    const pastTime = new Date().toISOString();
    await waitUntilRecorded(store);
    fleet.setTarget('gpu', 'edge-2');
    await waitUntilRecorded(store);
    const row = ['gpu', 'edge-2', 'Failed', 'ApplyFailed', '2/3', 'It is ApplyFailed'];
    expect((await runCli(`status --at ${pastTime}`)).rows).toContainEqual(row);
    expect((await runCli(`status gpu --at ${pastTime}`)).stdout).toContain('It is ApplyFailed');
    const beforeHistoryResult = await runCli('status --at 1h');
    expect(beforeHistoryResult.stdout + beforeHistoryResult.stderr).toMatch(
      /unknown: the history starts after this time\nwarning: NO DATA/,
    );
  });

  test('--at names the hubs whose history starts later', async () => {
    const pastTime = new Date().toISOString();
    await waitUntilRecorded(store);
    await waitUntilRecorded(await openLeaderStore(databaseUrl, createSmallFleet(), { hub: 'west' }));
    await api.close();
    api = await startApi(await openStore(databaseUrl, { showAllHubs: true }));
    for (const args of ['get nodes --image absent', 'get images -o csv', 'get targets -o json', 'status']) {
      expect(await runCli(`${args} --at ${pastTime}`)).toMatchObject({
        code: 0,
        stderr: expect.stringMatching(/NO DATA: .* omits hub west/),
      });
    }
    expect((await runCli(`get targets --hub local --at ${pastTime}`)).stderr).toBe('');
  });

  test('get accepts a deleted module while it has targets, and with --at afterwards', async () => {
    const images = [{ component: 'moduleLoader', image: 'acme:v1' }];
    fleet.setModule('fpga').setTarget('fpga', 'edge-1', [createFinding('Blocked', 'ChangeHeld')], { images });
    await waitUntilRecorded(store);
    fleet.deleteEntry('modules', 'fpga');
    await waitUntilRecorded(store);
    const time = new Date().toISOString();
    const expectedResult = { code: 0, stderr: '', stdout: expect.stringContaining('fpga') };
    const inventoryCommands = ['get targets fpga', 'get images -m fpga', 'get nodes fpga --image acme'];
    for (const args of [...inventoryCommands, 'get problems fpga'])
      expect(await runCli(args)).toMatchObject(expectedResult);

    fleet.deleteEntry('targets', 'fpga/edge-1');
    await waitUntilRecorded(store);
    for (const args of inventoryCommands) expect(await runCli(`${args} --at ${time}`)).toMatchObject(expectedResult);
    expect(await runCli('get targets fpga')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('No module is named "fpga"'),
    });
  });

  test('stale states are marked as stale, and wait fails on stale data', async () => {
    expect((await runCli('wait nic --timeout 0')).code).toBe(0);
    await store.recorder.stop();
    await waitUntil(async () => {
      await runSql(databaseUrl, `UPDATE hubs SET observed_at = now() - interval '1 min'`);
      expect(await api.fetchJson('/modules')).toMatchObject({ stale: true });
    });
    for (const args of ['status', 'get targets', 'describe target nic/core-1']) {
      expect(await runCli(args)).toMatchObject({
        stdout: expect.stringContaining('Healthy,Stale'),
        stderr: expect.stringContaining('STALE'),
      });
    }
    expect((await runCli('history --since 1h')).stderr).toMatch(
      /history starts after.*\n.*NO DATA: hub local from \S+ until now/,
    );
    expect(await runCli('wait nic --timeout 0')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/timed out after 0s\. .*stale/),
    });
  });

  test('wait lists the Progressing targets on timeout', async () => {
    fleet.setTarget('nic', 'edge-1', [createFinding('Progressing', 'Settling')]);
    await waitUntilRecorded(store);
    const { code, stderr } = await runCli('wait nic --timeout 1ms');
    expect([code, stderr]).toEqual([1, expect.stringContaining('Progressing (Settling) on edge-1')]);
  });

  test('approve without --removals never approves pending removals', async () => {
    const emptyLists = { waves: [], failures: [], revisions: [], actions: [] };
    const status = {
      phase: 'Complete' as const,
      revision: 'r1',
      lastGood: null,
      message: '',
      heldRemovals: 2,
      removalsId: 'h1',
      availableActions: ['approve' as const],
      rollbackRevision: null,
    };
    fleet.setModule('nic', { rollout: { ...emptyLists, ...status, startedAt: new Date().toISOString() } });
    await waitUntilRecorded(store);
    expect((await runCli('rollout status nic')).stdout).toContain(
      'modfleet rollout approve nic --removals h1 --revision r1',
    );
    const { stdout } = await runCli(['describe', 'module', 'nic', '--server', `${api.url}/`, '--token', 'secret']);
    expect(stdout).toContain(`--revision r1 --server ${api.url}/\n`);
    expect((await runCli('rollout approve nic')).stderr).toContain('from 2 clusters, add --removals h1');
  });

  test('control characters from a spoke are escaped', async () => {
    const controlText = '\x1b]0;title\x07\x1b[2J\x9b1m\r\nHealthy\u202e';
    fleet.setCluster('edge-1', {
      labels: { [controlText]: controlText },
      kernels: [controlText],
      kubernetesVersion: controlText,
    });
    fleet.setTarget('nic', 'edge-1', [
      createFinding('Degraded', 'KernelUnmapped', { message: controlText, subject: controlText }),
    ]);
    await waitUntilRecorded(store);
    const listCommands = ['clusters', 'targets', 'problems', 'kernels'].map((kind) => `get ${kind} -o wide`);
    const otherCommands = [
      'status',
      'history',
      'describe cluster edge-1',
      'describe target nic/edge-1',
      'wait nic --timeout 0',
    ];
    for (const args of [...listCommands, ...otherCommands, 'get targets -o json', 'get clusters -o yaml']) {
      const { stdout, stderr } = await runCli(args);
      expect(stdout + stderr).toContain(']0;title');
      expect(stdout + stderr).not.toMatch(/(?!\n)[\p{Cc}\p{Bidi_Control}]|^Healthy/mu);
    }
  });

  test('a list longer than one page is fetched in full', async () => {
    const missingImageFindings = [createFinding('Blocked', 'ImageMissing', { subject: 'nic:2' })];
    for (let index = 0; index < 1001; index++) fleet.setTarget('nic', `cluster-${index}`, missingImageFindings);
    await waitUntilRecorded(store);
    const { items, total } = JSON.parse((await runCli('get targets --subject nic:2 -o json')).stdout);
    expect([items.length, total]).toEqual([1001, 1001]);
  });
});

test('--help loads neither the service nor a package', async () => {
  const { stderr } = await new CliProcess('', '--help', { NODE_DEBUG: 'esm,module' }).exitPromise;
  expect(stderr).toContain('main.cjs');
  expect(stderr.match(/node_modules\/[\w@.-]+|dist\/apps\/hub\/\S+/g)).toBeNull();
});
