import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import * as fc from 'fast-check';
import { CliProcess } from '#test/cli-process.js';
import { listenOnLoopback } from '#test/free-port.js';
import { runIsolatedCli } from '#test/network-namespace.js';
import { buildKubeconfig } from '#test/scripted-api.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';
import { DirectEndpoint } from '../../../apps/cli/src/client/endpoints/direct-endpoint.js';
import { DashboardProxy } from '../../../apps/cli/src/dashboard/proxy.js';

const directory = mkdtempSync(join(tmpdir(), 'modfleet-connection-'));
const kubeconfig = join(directory, 'config');
let serverUrl: string;
let requests: { url: string; authorization?: string }[];

const server = createServer(({ url, headers: { authorization } }, response) => {
  requests.push({ url, authorization });
  response.writeHead(200, { 'content-type': 'application/json' }).end('{}');
});
const writeKubeconfig = (user) =>
  writeFileSync(
    kubeconfig,
    JSON.stringify(buildKubeconfig({ server: serverUrl, 'insecure-skip-tls-verify': true }, user)),
  );

beforeAll(async () => {
  serverUrl = `http://127.0.0.1:${await listenOnLoopback(server)}`;
});
beforeEach(() => {
  requests = [];
  writeKubeconfig({ token: 'hub-token' });
});
afterAll(() => {
  server.close().closeAllConnections();
  rmSync(directory, { recursive: true });
});

describeWithTools(['bwrap'], 'with no --server', () => {
  test.each([
    ['a token', { MODFLEET_TOKEN: 'hub-token', KUBECONFIG: kubeconfig }],
    ['no kubeconfig', { HOME: directory }],
  ])('and %s, another program on the default port is an error, and receives no credential', async (_, env) => {
    const { code, stderr } = await runIsolatedCli('status', env, { 8080: serverUrl });
    expect([code, stderr]).toEqual([1, expect.stringContaining('127.0.0.1:8080 is not modfleet')]);
    expect(requests).toEqual([{ url: expect.any(String), authorization: undefined }]);
  });
});

test('wait fails if the server switches protocols instead of responding', async () => {
  await using upgradingServer = createServer((_, response) =>
    response.writeHead(101, { connection: 'upgrade', upgrade: 'websocket' }).end(),
  );
  const url = `http://127.0.0.1:${await listenOnLoopback(upgradingServer)}`;
  const { code, stderr } = await new CliProcess(url, 'wait gpu').exitPromise;
  expect([code, stderr]).toEqual([1, expect.stringContaining('closed with no response')]);
});

describe('after a 429 from modfleet', () => {
  /** Responds to the second request with 429, and to each other with the JSON of `buildBody(requestCount)`. */
  function createThrottlingServer(buildBody: (requestCount: number) => object) {
    let requestCount = 0;
    return createServer((_, response) => {
      if (++requestCount !== 2) return void response.end(JSON.stringify(buildBody(requestCount)));
      response.writeHead(429, { 'content-type': 'application/problem+json' }).end('{"detail":"Too many attempts"}');
    });
  }

  test('wait retries', async () => {
    await using throttlingServer = createThrottlingServer((requestCount) => ({
      outcome: requestCount === 1 ? 'waiting' : 'ready',
      message: '',
      causes: [],
    }));
    const url = `http://127.0.0.1:${await listenOnLoopback(throttlingServer)}`;
    const { code, stderr } = await new CliProcess(url, 'wait gpu').exitPromise;
    expect([code, stderr]).toEqual([0, expect.stringContaining('Waiting: Too many attempts')]);
  });

  test('--watch reconnects', async () => {
    await using throttlingServer = createThrottlingServer(() => ({ items: [], total: 0, nextCursor: null }));
    const url = `http://127.0.0.1:${await listenOnLoopback(throttlingServer)}`;
    await using cleanupStack = new AsyncDisposableStack();
    const cli = cleanupStack.adopt(
      new CliProcess(url, 'get modules --watch'),
      async (child) => void (await child.stop()),
    );
    await waitUntil(() => expect(cli.stderr).toMatch(/retrying\. Too many attempts[^]*Reconnected/));
  });
});

test('a command whose promise never settles does not exit with 0', async () => {
  const preloadFile = join(directory, 'drop-requests.cjs');
  writeFileSync(preloadFile, `require('node:http').request = () => new (require('node:stream').PassThrough)();`);
  const env = { NODE_OPTIONS: `--require=${preloadFile}` };
  const { code, stderr } = await new CliProcess(serverUrl, 'wait gpu', env).exitPromise;
  expect([code, stderr]).toEqual([1, expect.stringContaining('before the command completed')]);
});

test('--kubeconfig conflicts with --server', async () => {
  const { code, stderr } = await new CliProcess(undefined, `status --kubeconfig=${kubeconfig} --server=${serverUrl}`)
    .exitPromise;
  expect([code, stderr, requests]).toEqual([2, expect.stringContaining('cannot be used with --server'), []]);
});

test.each([
  [{ command: './absent', installHint: 'Install it first.' }, 'was not found. Install it first.'],
  [{ command: '/bin/sh', args: ['-c', 'echo secret; exit 3'] }, 'failed with exit code 3'],
  [{ command: '/bin/echo', args: ['secret'] }, 'printed no ExecCredential'],
])('an exec plugin that fails is reported without its output (%#)', async (exec, message) => {
  writeKubeconfig({ exec });
  const { code, stderr } = await new CliProcess(undefined, `status --kubeconfig=${kubeconfig}`).exitPromise;
  expect([code, stderr, requests]).toEqual([1, expect.stringContaining(message), []]);
  expect(stderr).not.toContain('secret');
});

describe('the dashboard proxy', () => {
  let proxy: DashboardProxy;
  let url: URL;
  let authorization: string;

  async function getStatus(path, headers = {}, method = 'GET') {
    const [response] = await once(request(url, { path, headers, method }).end(), 'response');
    await text(response);
    return response.statusCode;
  }

  beforeAll(async () => {
    proxy = new DashboardProxy(new DirectEndpoint(`${serverUrl}/prefix`, { token: 'hub-token' }));
    url = new URL(await proxy.listen(0));
    authorization = `Bearer ${url.hash.replace('#token=', '')}`;
  });
  afterAll(() => proxy.close());

  test("listens on loopback, and sends the user's token only with a REST request that has its own", async () => {
    expect(url.hostname).toBe('127.0.0.1');
    expect([await getStatus('/api/v1/summary?hub=a', { authorization }), await getStatus('/metrics')]).toEqual([
      200, 200,
    ]);
    expect(requests).toEqual([
      { url: '/prefix/api/v1/summary?hub=a', authorization: 'Bearer hub-token' },
      { url: '/prefix/metrics', authorization: undefined },
    ]);
  });

  test('forwards no request with a wrong token, Host, Origin or method', async () => {
    const statuses = await Promise.all([
      getStatus('/api/v1/summary'),
      getStatus('/api/v1/summary', { authorization: 'Bearer hub-token' }),
      getStatus('/', {}, 'POST'),
      getStatus('/', { host: `example.com:${url.port}` }),
      getStatus('/api/v1/summary', { authorization, origin: serverUrl }),
      getStatus('/api/v1/summary', { authorization }, 'DELETE'),
    ]);
    expect([statuses, requests]).toEqual([[401, 401, 401, 403, 403, 405], []]);
  });

  test("forwards no path that resolves outside the service's prefix", async () => {
    const segment = fc.constantFrom('/', '/', '\\', '%2F', '%5c', '.', '..', '%2e', '%2E%2e', 'a', '#', '?');
    const property = fc.asyncProperty(fc.array(segment, { maxLength: 8 }), async (segments) => {
      await getStatus(`/${segments.join('')}`);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
    const paths = requests.map(({ url }) => new URL(decodeURIComponent(url), serverUrl).pathname);
    expect(paths.length).toBeGreaterThan(100);
    expect(paths.filter((path) => !path.startsWith('/prefix/'))).toEqual([]);
  });
});
