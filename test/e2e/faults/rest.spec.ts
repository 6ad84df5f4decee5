import { once } from 'node:events';
import { request, type RequestOptions } from 'node:http';
import { jest } from '@jest/globals';
import { pino } from 'pino';
import { AuthService } from '#api/auth/auth.service.js';
import { READ_PERMISSION } from '#api/auth/permission.js';
import { MAX_BODY_MIB, MAX_BODY_VALUES } from '#api/http/body.js';
import { createConnection } from '#kube/client/connection.js';
import { buildModule } from '#simulator/objects.js';
import { createPostRequest } from '#test/api.js';
import { waitUntil } from '#test/wait-until.js';
import { HUB_TOOLS, TestHub } from '#test/hub.js';
import { describeWithTools } from '#test/tools.js';

const MAX_BODY_BYTES = MAX_BODY_MIB * 2 ** 20;
const HEAP_MIB = 256;
const ADMIN_RULES = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];
/** Longer than the TTL of a cached authorization. */
const CLOCK_STEP_MS = 31_000;

const buildNestedArrays = (depth: number) => '['.repeat(depth) + ']'.repeat(depth);
const buildModuleJson = (statusJson: string) =>
  JSON.stringify({ ...buildModule('gpu'), status: 0 }).replace(/0}$/, `${statusJson}}`);

describeWithTools(HUB_TOOLS, 'REST with oversized requests or an unavailable hub', () => {
  let hub: TestHub;

  beforeAll(async () => {
    hub = await TestHub.start();
    await hub.addCluster('edge');
    await hub.startLeader({ MODFLEET_AUTH: undefined, NODE_OPTIONS: `--max-old-space-size=${HEAP_MIB}` });
  });
  afterAll(() => hub?.stop());

  /** Sends `body` with chunked encoding, never ends the request, and returns the response's status. */
  async function sendUnterminatedRequest(body: Buffer, headers = {}): Promise<number> {
    const options = createPostRequest('', headers) as RequestOptions;
    const clientRequest = request(`${hub.service.url}/api/v1/plan`, options).on('error', () => {});
    clientRequest.write(body);
    const [{ statusCode }] = await once(clientRequest, 'response', { signal: AbortSignal.timeout(20_000) });
    clientRequest.destroy();
    return statusCode;
  }

  test.each([
    ['exceed the size limit', () => buildModuleJson(`"${'x'.repeat(MAX_BODY_BYTES)}"`), 413, 'larger than 3 MiB'],
    ['exceed the depth limit', () => buildNestedArrays(MAX_BODY_BYTES / 2), 400, 'more than 64 levels'],
    ['have too many objects', () => buildModuleJson(`[${'{},'.repeat(1e6)}{}]`), 400, 'more than 250000 values'],
    [
      'have too many arrays',
      () => buildModuleJson(`[${`${buildNestedArrays(50)},`.repeat(3e4)}0]`),
      400,
      'more than 250000 values',
    ],
    [
      'are just within the limits',
      () => buildModuleJson(`[${`${buildNestedArrays(50)},`.repeat(MAX_BODY_VALUES / 52)}0]`),
      200,
      '"faults":[]',
    ],
  ])('ten concurrent bodies that %s do not exhaust the heap', async (_, buildBody, expectedStatus, expectedText) => {
    const init = createPostRequest(buildBody(), hub.service.headers);
    const responses = await Promise.all(
      Array.from({ length: 10 }, () => fetch(`${hub.service.url}/api/v1/plan`, init)),
    );
    for (const response of responses) {
      expect([response.status, await response.text()]).toEqual([expectedStatus, expect.stringContaining(expectedText)]);
    }
  });

  test('a chunked body is rejected as soon as it exceeds the size limit', async () => {
    expect(await sendUnterminatedRequest(Buffer.alloc(MAX_BODY_BYTES + 1, ' '), hub.service.headers)).toBe(413);
  });

  test('unauthenticated requests are rejected before their bodies, which would exhaust the heap, are read', async () => {
    const body = Buffer.alloc(MAX_BODY_BYTES, ' ');
    const statuses = await Promise.all(Array.from({ length: HEAP_MIB / 2 }, () => sendUnterminatedRequest(body)));
    expect(new Set(statuses)).toEqual(new Set([401]));
    expect(await hub.service.post('/plan', buildModule('gpu'))).toMatchObject({ faults: [], gained: { count: 1 } });
  });

  test('a cached read permission survives an outage of the hub, but not a denial or a rejected review', async () => {
    const { kube } = hub;
    await using cleanup = new AsyncDisposableStack();
    async function createToken(accountName: string): Promise<string> {
      await kube.grantRules(accountName, ADMIN_RULES);
      return kube.createServiceAccountToken(accountName);
    }
    function createAuthService(token: string): AuthService {
      const connection = createConnection(kube.writeKubeconfig(token));
      cleanup.defer(() => connection.close());
      return new AuthService({ kubeApi: connection.api, log: pino({ level: 'silent' }) } as never);
    }
    const [userToken, revokedUserToken, revokedServiceToken] = await Promise.all(
      ['user', 'revoked-user', 'revoked-service'].map(createToken),
    );
    const authService = createAuthService(kube.adminToken);
    const revokedAuthService = createAuthService(revokedServiceToken);

    let now = Date.now();
    /** Returns whether `token` may read, or the error's text. */
    function authorizeRead(service: AuthService, token: string): Promise<boolean | string> {
      const dateNowSpy = jest.spyOn(Date, 'now').mockReturnValue((now += CLOCK_STEP_MS));
      return Promise.resolve(service.authorizeCaller({ token, address: '127.0.0.1' }, READ_PERMISSION))
        .then(({ isAllowed }) => isAllowed, String)
        .finally(() => dateNowSpy.mockRestore());
    }
    const authorizeAllReads = async () => [
      await authorizeRead(authService, userToken),
      await authorizeRead(authService, revokedUserToken),
      await authorizeRead(revokedAuthService, userToken),
    ];

    await waitUntil(async () => expect(await authorizeAllReads()).toEqual([true, true, true]));
    await Promise.all([kube.grantRules('revoked-user', []), kube.grantRules('revoked-service', [])]);
    const rejectedError = expect.stringContaining('rejected the token review');
    await waitUntil(async () => expect(await authorizeAllReads()).toEqual([true, false, rejectedError]));
    await kube.stop();
    const unavailableError = expect.stringContaining('hub is unavailable');
    expect(await authorizeAllReads()).toEqual([true, unavailableError, unavailableError]);
  });
});
