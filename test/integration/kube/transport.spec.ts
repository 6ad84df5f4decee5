import { rmSync, writeFileSync } from 'node:fs';
import { createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { WORKS } from '#fleet/model/names.js';
import { createConnection } from '#kube/client/connection.js';
import { EVENTS, TOKEN_REVIEWS } from '#kube/client/resources.js';
import { LEASES } from '#kube/leader-election/lease.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { createCertificates } from '#test/certificates.js';
import { startFaultProxy } from '#test/fault-proxy.js';
import { listenOnLoopback } from '#test/free-port.js';
import { startProxy } from '#test/registry.js';
import { buildKubeconfig, type ScriptedRequest, startScriptedApi } from '#test/scripted-api.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

/** Counts `sleep` calls, so that a test can wait until the client has processed a 429 response. */
class SleepCountingClock extends FakeClock {
  sleepCount = 0;

  override sleep(delayMs: number, signal?: AbortSignal): Promise<void> {
    this.sleepCount++;
    return super.sleep(delayMs, signal);
  }
}

const OBJECT_REF = { name: 'a', namespace: 'edge' };
/** Valid both as an object and as a list. */
const OBJECT = { metadata: { ...OBJECT_REF, resourceVersion: '1' }, items: [] };
const MAX_JITTER_MS = 250;

let clock: SleepCountingClock;
let cleanup: AsyncDisposableStack;
beforeEach(() => {
  clock = new SleepCountingClock();
  cleanup = new AsyncDisposableStack();
});
afterEach(() => cleanup.disposeAsync());

async function startServer(handleRequest: (request: ScriptedRequest) => void, user?: object) {
  return cleanup.adopt(await startScriptedApi(handleRequest, { user, clock }), (server) => server.close());
}

const isLeaseRequest = ({ path }: ScriptedRequest) => path.includes('/leases');
const waitForSleeps = (expectedCount: number) => waitUntil(() => expect(clock.sleepCount).toBe(expectedCount));
const captureError = (promise: Promise<unknown>) => promise.catch((error: Error) => error);

/** Responds with 429 to the first `throttledCount` requests that are not for a Lease. */
function startThrottlingServer(retryAfter: string, throttledCount = 1) {
  return startServer((request) => {
    if (!isLeaseRequest(request) && throttledCount-- > 0) request.sendError(429, { 'retry-after': retryAfter });
    else request.sendJson(OBJECT);
  });
}

describe('throttling', () => {
  test('Lease, review and list requests succeed while writes occupy every connection', async () => {
    const { api, requests } = await startServer((request) =>
      request.request.method === 'POST' && request.path.endsWith('works') ? undefined : request.sendJson(OBJECT),
    );
    for (let index = 0; index < 500; index++) void captureError(api.create(WORKS, OBJECT));
    await waitUntil(() => expect(requests).toHaveLength(64));
    await Promise.all([api.replace(LEASES, OBJECT), api.create(TOKEN_REVIEWS, OBJECT), api.list(WORKS, {})]);
    expect(requests).toHaveLength(67);
  });

  test('a 429 for an eviction is not retried, and delays no other write', async () => {
    const { api, requests } = await startThrottlingServer('10');
    await expect(api.create(WORKS, OBJECT, { subresource: 'eviction' })).rejects.toMatchObject({ status: 429 });
    await api.create(WORKS, OBJECT);
    expect(requests.map(({ path }) => path.split('/edge/')[1])).toEqual(['manifestworks/a/eviction', 'manifestworks']);
  });

  test('a 429 delays every write by its Retry-After, except Lease writes', async () => {
    const { api, requests } = await startThrottlingServer('3', 8);
    const createWorks = (workCount: number) => Array.from({ length: workCount }, () => api.create(WORKS, OBJECT));
    const writes = createWorks(8);
    await waitForSleeps(8);
    writes.push(...createWorks(92));
    await clock.advance(2999);
    await api.replace(LEASES, OBJECT);
    expect(requests).toHaveLength(9);
    await clock.advance(1 + MAX_JITTER_MS);
    expect(await Promise.all(writes)).toEqual(Array(100).fill(OBJECT));
    expect(requests).toHaveLength(109);
  });

  test.each([
    ['2', 2000],
    ['0', 1000],
    ['-5', 1000],
    ['Mon, 04 Jan 2027 12:00:00 GMT', 1000],
  ])('"Retry-After: %s" delays a list by %d ms', async (retryAfter, expectedDelayMs) => {
    const { api, requests } = await startThrottlingServer(retryAfter);
    const page = api.list(WORKS, {});
    await waitForSleeps(1);
    await clock.advance(expectedDelayMs - 1);
    await api.get(LEASES, OBJECT_REF);
    expect(requests).toHaveLength(2);
    await clock.advance(1 + MAX_JITTER_MS);
    expect(await page).toEqual(OBJECT);
  });

  test('a 429 for an Event delays no other write', async () => {
    const { api } = await startThrottlingServer('86400');
    await expect(api.create(EVENTS, OBJECT)).rejects.toMatchObject({ status: 429 });
    expect(await api.create(WORKS, OBJECT)).toEqual(OBJECT);
  });

  test('a Retry-After beyond the request timeout fails immediately', async () => {
    const { api, requests } = await startThrottlingServer('86400');
    await expect(api.get(WORKS, OBJECT_REF)).rejects.toMatchObject({ status: 429 });
    expect(requests).toHaveLength(1);
  });
});

describe.each([
  ['create', (api, options) => api.create(WORKS, OBJECT, options)],
  ['replace', (api, options) => api.replace(WORKS, OBJECT, options)],
  ['patch', (api, options) => api.patch(WORKS, OBJECT_REF, {}, options)],
  ['apply', (api, options) => api.apply(WORKS, OBJECT, options)],
  ['delete', (api, options) => api.delete(WORKS, OBJECT_REF, { uid: 'u' }, options)],
])('cancelling a %s', (_, sendWrite) => {
  const reason = new Error('leadership lost');

  test('an abort during "Retry-After: 5" rejects immediately, and prevents the retry', async () => {
    const { api, requests } = await startThrottlingServer('5');
    const controller = new AbortController();
    const errorPromise = captureError(sendWrite(api, { signal: controller.signal }));
    await waitForSleeps(1);
    controller.abort(reason);
    expect(await errorPromise).toBe(reason);
    await clock.advance(10_000);
    await api.get(LEASES, OBJECT_REF);
    expect(requests.map(isLeaseRequest)).toEqual([false, true]);
  });

  test('`isAllowed` prevents the retry of a process that was suspended before its signal was aborted', async () => {
    const { api, requests } = await startThrottlingServer('5');
    const errorPromise = captureError(sendWrite(api, { isAllowed: () => clock.monotonicNow() < 8500 }));
    await waitForSleeps(1);
    clock.simulateSuspension(20_000);
    await clock.advance(0);
    expect((await errorPromise).message).toContain('no longer allowed to write');
    expect(requests).toHaveLength(1);
  });

  test.each(['signal', 'isAllowed'])('`%s` cancels a write that is waiting for a connection', async (mechanism) => {
    const { api, requests } = await startServer((request) => requests.length > 64 && request.sendJson(OBJECT));
    const blockingWrites = Array.from({ length: 64 }, () => api.create(WORKS, OBJECT));
    await waitUntil(() => expect(requests).toHaveLength(64));
    const controller = new AbortController();
    const { signal } = controller;
    const errorPromise = captureError(
      sendWrite(api, mechanism === 'signal' ? { signal } : { isAllowed: () => !signal.aborted }),
    );
    await clock.runUntilIdle();
    controller.abort(reason);
    for (const request of requests) request.sendJson(OBJECT);
    await Promise.all(blockingWrites);
    expect((await errorPromise).message).toMatch(/leadership lost|no longer allowed to write/);
    await api.get(WORKS, OBJECT_REF);
    expect(requests.slice(64).map(({ request }) => request.method)).toEqual(['GET']);
  });
});

describe('invalid responses', () => {
  const startWatch = (api) =>
    api.watch(
      WORKS,
      { labelSelector: 'owner' },
      { resourceVersion: '10', timeoutSeconds: 1, signal: new AbortController().signal, onEvent() {} },
    );

  test('a request that times out closes its connection', async () => {
    const { api, requests } = await startServer(() => undefined);
    const errorPromise = captureError(api.get(LEASES, OBJECT_REF));
    await waitUntil(() => expect(requests).toHaveLength(1));
    await clock.advance(4000);
    expect((await errorPromise).message).toBe(
      'GET /apis/coordination.k8s.io/v1/namespaces/edge/leases/a timed out after 4000 ms',
    );
    await waitUntil(() => expect(requests[0]!.request.socket.destroyed).toBe(true));
  });

  test('an idle watch times out 5 s after its `timeoutSeconds`', async () => {
    const { api, requests } = await startServer(() => undefined);
    const errorPromise = captureError(startWatch(api));
    await waitUntil(() => expect(requests).toHaveLength(1));
    expect(requests[0]!.query).toEqual({
      watch: 'true',
      allowWatchBookmarks: 'true',
      labelSelector: 'owner',
      resourceVersion: '10',
      timeoutSeconds: '1',
    });
    await clock.advance(6000);
    expect((await errorPromise).message).toMatch(/manifestworks timed out after 6000 ms$/);
  });

  test.each([
    ['a 410 response', (request) => request.sendError(410), { status: 410 }],
    ['a 410 event', (request) => request.sendEvent('ERROR', { code: 410, reason: 'Expired' }), { status: 410 }],
    ['a 500 response', (request) => request.sendError(500), { status: 500 }],
    ['a closed connection', ({ response }) => response.destroy(), { code: 'UND_ERR_SOCKET' }],
    [
      'a truncated event',
      ({ response }) => response.end('{"type":"DELETED"'),
      { message: expect.stringContaining('incomplete event') },
    ],
    [
      'an event without an object',
      (request) => request.sendEvent('ADDED', {}),
      { message: expect.stringContaining('resourceVersion') },
    ],
    [
      'an unknown event type',
      (request) => request.sendEvent('RENAMED', OBJECT),
      { message: expect.stringContaining('"type"') },
    ],
  ])('a watch rejects on %s', async (_, handleRequest, expectedError) => {
    const { api } = await startServer(handleRequest);
    await expect(startWatch(api)).rejects.toMatchObject(expectedError);
  });

  test.each([
    ['a truncated body', ({ response }) => response.write('{"items":[', () => response.destroy()), 'other side closed'],
    ["a proxy's HTML page", ({ response }) => response.end('<html>Log in</html>'), 'not valid JSON'],
    ['a body without items', (request) => request.sendJson({ metadata: OBJECT.metadata }), 'lacks "items"'],
    ['a body without a resourceVersion', (request) => request.sendJson({ items: [], metadata: {} }), 'resourceVersion'],
  ])('a list rejects on %s', async (_, handleRequest, expectedMessage) => {
    const { api } = await startServer(handleRequest);
    await expect(api.list(WORKS, {})).rejects.toThrow(expectedMessage);
  });

  test('a write that fails with 500 is not retried', async () => {
    const { api, requests } = await startServer((request) => request.sendError(500));
    await expect(api.create(WORKS, OBJECT)).rejects.toMatchObject({ status: 500 });
    expect(requests).toHaveLength(1);
  });

  test.each([404, 502, 302])("a proxy's %d response is an error, and not a missing object", async (status) => {
    const { api } = await startServer(({ response }) =>
      response.writeHead(status, { location: '/' }).end('No backend\n'),
    );
    await expect(api.get(WORKS, OBJECT_REF)).rejects.toThrow(`The API server returned HTTP ${status}: No backend`);
  });

  test.each(['', '.', '..', 'a/b'])('the name "%s" is rejected without a request', async (name) => {
    const { api, requests } = await startServer((request) => request.sendJson(OBJECT));
    await expect(api.delete(WORKS, { ...OBJECT_REF, name }, { uid: 'u' })).rejects.toThrow(`Invalid name "${name}"`);
    expect(requests).toEqual([]);
  });
});

describeWithTools(['openssl'], 'a server that supports HTTP/2', () => {
  test('a request that times out on a half-open connection does not affect the next request', async () => {
    const { cert, key, caFile, directory } = createCertificates();
    cleanup.defer(() => rmSync(directory, { recursive: true }));
    const server = createSecureServer({ cert, key, allowHTTP1: true }, (_, response) =>
      response.end(JSON.stringify(OBJECT)),
    );
    cleanup.defer(() => void server.close());
    const proxy = cleanup.adopt(await startFaultProxy(await listenOnLoopback(server)), (proxy) => proxy.stop());
    const cluster = { server: `https://127.0.0.1:${proxy.port}`, 'certificate-authority': caFile };
    writeFileSync(join(directory, 'config'), JSON.stringify(buildKubeconfig(cluster, { token: 'first' })));
    const { api } = cleanup.adopt(createConnection(join(directory, 'config'), clock), (connection) =>
      connection.close(),
    );
    await api.get(LEASES, OBJECT_REF);
    await clock.runUntilIdle();

    proxy.dropTraffic();
    proxy.restoreTraffic();
    const errorPromise = captureError(api.get(LEASES, OBJECT_REF));
    await clock.advance(4000);
    expect((await errorPromise).message).toContain('timed out');
    let nextResponse;
    void captureError(api.get(LEASES, OBJECT_REF)).then((response) => (nextResponse = response));
    await waitUntil(() => expect(nextResponse).toEqual(OBJECT));
  });
});

test("requests are tunneled through the kubeconfig's proxy-url", async () => {
  const { server, directory } = await startServer((request) => request.sendJson(OBJECT));
  const { host } = new URL(server);
  const proxy = cleanup.adopt(await startProxy({ [host]: host }), (proxy) => proxy.close());
  const cluster = { server, 'insecure-skip-tls-verify': true, 'proxy-url': `http://${proxy.host}` };
  writeFileSync(join(directory, 'config'), JSON.stringify(buildKubeconfig(cluster, { token: 'first' })));
  const { api } = cleanup.adopt(createConnection(join(directory, 'config'), clock), (connection) => connection.close());
  expect(await api.get(WORKS, OBJECT_REF)).toEqual(OBJECT);
  expect(proxy.requests.map(({ method, url }) => `${method} ${url}`)).toEqual([`CONNECT ${host}`]);
});

describe('credential rotation', () => {
  let validToken: string;
  beforeEach(() => void (validToken = 'first'));
  const authenticateRequest = (request: ScriptedRequest) =>
    request.request.headers.authorization === `Bearer ${validToken}`
      ? request.sendJson(OBJECT)
      : request.sendError(401);

  test('a token is reloaded from the kubeconfig, and no request fails', async () => {
    const { api, setUser } = await startServer(authenticateRequest);
    await api.get(WORKS, OBJECT_REF);
    setUser({ token: (validToken = 'second') });
    const responses = await Promise.all(Array.from({ length: 20 }, () => api.create(WORKS, OBJECT)));
    expect(responses).toEqual(Array(20).fill(OBJECT));
  });

  test('a token is reloaded from `tokenFile`', async () => {
    const { api, directory } = await startServer(authenticateRequest, { tokenFile: 'token' });
    for (validToken of ['first', 'second']) {
      writeFileSync(join(directory, 'token'), `${validToken}\n`);
      expect(await api.get(WORKS, OBJECT_REF)).toEqual(OBJECT);
    }
  });

  test('a token is reloaded from the exec plugin after a 401, before its expiry', async () => {
    const { directory, setUser } = await startServer(authenticateRequest);
    const credentialPath = join(directory, 'credential');
    setUser({ exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'cat', args: [credentialPath] } });
    const { api } = cleanup.adopt(createConnection(join(directory, 'config'), clock), (connection) =>
      connection.close(),
    );
    for (validToken of ['first', 'second']) {
      const status = { token: validToken, expirationTimestamp: '2999-01-01T00:00:00Z' };
      writeFileSync(
        credentialPath,
        JSON.stringify({ apiVersion: 'client.authentication.k8s.io/v1', kind: 'ExecCredential', status }),
      );
      expect(await api.get(WORKS, OBJECT_REF)).toEqual(OBJECT);
    }
  });

  test('a `tokenFile` that was missing is loaded once it exists', async () => {
    const { api, directory } = await startServer(authenticateRequest, { tokenFile: 'token' });
    await expect(api.get(WORKS, OBJECT_REF)).rejects.toThrow("Cannot load the kubeconfig's credentials");
    writeFileSync(join(directory, 'token'), validToken);
    await clock.advance(1001);
    expect(await api.get(WORKS, OBJECT_REF)).toEqual(OBJECT);
  });

  test('a token is not reloaded from a kubeconfig whose server has changed', async () => {
    const { api, directory, requests } = await startServer((request) => request.sendError(401));
    const otherKubeconfig = buildKubeconfig({ server: 'https://other.invalid' }, { token: 'other-token' });
    writeFileSync(join(directory, 'config'), JSON.stringify(otherKubeconfig));
    await expect(api.get(WORKS, OBJECT_REF)).rejects.toMatchObject({ status: 401 });
    expect(requests.map(({ request }) => request.headers.authorization)).toEqual(['Bearer first', 'Bearer first']);
  });

  test('a truncated client key fails the requests, and not the process', async () => {
    const { api, setUser } = await startServer(authenticateRequest);
    await api.get(WORKS, OBJECT_REF);
    setUser({ token: (validToken = 'second'), 'client-key-data': btoa('-----BEGIN PRIVATE') });
    for (let attempt = 0; attempt < 3; attempt++) {
      await expect(api.get(WORKS, OBJECT_REF)).rejects.toThrow('DECODER');
      await clock.runUntilIdle();
    }
  });

  test('a token that is an invalid header value is not included in the error', async () => {
    const { api } = await startServer((request) => request.sendJson(OBJECT), { token: 'hunter2\nhunter2' });
    const errorText = inspect(await captureError(api.get(WORKS, OBJECT_REF)));
    expect(errorText).toMatch(/authorization/i);
    expect(errorText).not.toContain('hunter2');
  });
});

test('requests with the same `connection` share one socket, which closes when that signal aborts', async () => {
  const server = await startScriptedApi((request) =>
    request.query.watch ? request.response.end() : request.sendJson({ items: [], metadata: { resourceVersion: '1' } }),
  );
  const [firstController, secondController] = [new AbortController(), new AbortController()];
  const watchRequest = { resourceVersion: '1', timeoutSeconds: 1, signal: firstController.signal, onEvent() {} };
  await server.api.watch(WORKS, {}, { ...watchRequest, connection: firstController.signal });
  await server.api.list(WORKS, { connection: secondController.signal });
  await server.api.list(WORKS, { connection: firstController.signal });
  const sockets = server.requests.map(({ request }) => request.socket);
  expect(sockets.map((socket) => sockets.indexOf(socket))).toEqual([0, 1, 0]);
  expect(server.requests[2].query).toEqual({});
  firstController.abort();
  await waitUntil(() => expect(sockets.map(({ destroyed }) => destroyed)).toEqual([true, false, true]));
  await server.close();
});
