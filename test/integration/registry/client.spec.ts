import { rmSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import type { RegistryTls } from '#fleet/model/module.js';
import { RegistryClient, type RegistryClientOptions } from '#registry/client.js';
import { parsePullSecret } from '#registry/keyring.js';
import { parseReference } from '#registry/reference.js';
import { createCertificates, type Certificates } from '#test/certificates.js';
import { waitUntil } from '#test/wait-until.js';
import {
  buildPullSecretData,
  REGISTRY_TOOLS,
  serveOnLoopback,
  startProxy,
  TestRegistry,
  USER_AUTHORIZATION,
} from '#test/registry.js';
import { describeWithTools } from '#test/tools.js';

describeWithTools(REGISTRY_TOOLS, 'the registry client', () => {
  let certificates: Certificates;
  let plainHttpRegistry: TestRegistry, basicAuthRegistry: TestRegistry, bearerAuthRegistry: TestRegistry;
  const closeables: { close(): unknown }[] = [];

  beforeAll(async () => {
    certificates = createCertificates();
    [plainHttpRegistry, basicAuthRegistry, bearerAuthRegistry] = await Promise.all([
      TestRegistry.start(),
      TestRegistry.start({ certificates, auth: 'basic' }),
      TestRegistry.start({ certificates, auth: 'bearer' }),
    ]);
    await Promise.all([
      plainHttpRegistry.pushImage('gpu:1'),
      basicAuthRegistry.pushImage('gpu:1'),
      bearerAuthRegistry.pushImage('gpu:1'),
      bearerAuthRegistry.pushImage('public/gpu:1'),
    ]);
  });
  afterEach(() => Promise.all(closeables.splice(0).map((closeable) => closeable.close())));
  afterAll(async () => {
    await Promise.all([plainHttpRegistry, basicAuthRegistry, bearerAuthRegistry].map((registry) => registry.stop()));
    rmSync(certificates.directory, { recursive: true });
  });

  const closeAfterTest = <T extends { close(): unknown }>(closeable: T) => (closeables.push(closeable), closeable);
  const startServer = async (listener: RequestListener, tls = true) =>
    closeAfterTest(await serveOnLoopback(listener, tls ? certificates : undefined));
  const buildCredentials = (host: string, user?: object) => parsePullSecret(buildPullSecretData(host, user))!;
  const buildInvalidCredentials = (host: string) => buildCredentials(host, { username: 'puller', password: 'wrong' });
  const matchFailure = (cause: RegExp, outcome = 'failed') => ({ outcome, cause: expect.stringMatching(cause) });
  const [FOUND_RESULT, ABSENT_RESULT] = [{ outcome: 'found' }, { outcome: 'absent' }];

  type LookupOptions = RegistryClientOptions & {
    architecture?: string;
    tls?: RegistryTls;
    credentials?: ReturnType<typeof buildCredentials>;
  };
  const findImage = (image: string, { tls, credentials, architecture, ...options }: LookupOptions = {}) =>
    closeAfterTest(new RegistryClient({ ca: certificates.ca, ...options })).findImage(
      parseReference(image)!,
      tls,
      credentials,
      architecture,
    );

  describe.each(['basic', 'bearer'])('with %s authentication', (auth) => {
    const getHost = () => (auth === 'basic' ? basicAuthRegistry : bearerAuthRegistry).host;

    test('distinguishes an existing image from a missing tag or repository', async () => {
      const lookupPromises = ['gpu:1', 'gpu:2', 'nic:1'].map((name) =>
        findImage(`${getHost()}/${name}`, { credentials: buildCredentials(getHost()) }),
      );
      expect(await Promise.all(lookupPromises)).toEqual([FOUND_RESULT, ABSENT_RESULT, ABSENT_RESULT]);
    });

    test('is denied without credentials, with invalid ones, or with those of another registry', async () => {
      for (const credentials of [[], buildInvalidCredentials(getHost()), buildCredentials('127.0.0.1')]) {
        expect(await findImage(`${getHost()}/gpu:1`, { credentials })).toMatchObject({ outcome: 'denied' });
      }
    });

    test('tries the next credential when one is rejected', async () => {
      expect(
        await findImage(`${getHost()}/gpu:1`, {
          credentials: [...buildInvalidCredentials(getHost()), ...buildCredentials(getHost())],
        }),
      ).toEqual(FOUND_RESULT);
    });
  });

  test('gets an anonymous token for a public image', async () => {
    expect(await findImage(`${bearerAuthRegistry.host}/public/gpu:1`)).toEqual(FOUND_RESULT);
  });

  test.each([
    ['docker', false],
    ['docker', true],
    ['oci', false],
    ['oci', true],
  ] as const)('finds a %s image (index: %s) by tag and by digest', async (format, asIndex) => {
    const digest = await bearerAuthRegistry.pushImage(`public/${format}:${asIndex}`, format, asIndex);
    expect(await findImage(`${bearerAuthRegistry.host}/public/${format}:${asIndex}`)).toEqual(FOUND_RESULT);
    expect(await findImage(`${bearerAuthRegistry.host}/public/${format}@${digest}`)).toEqual(FOUND_RESULT);
  });

  test('trusts an unknown CA only with insecureSkipTLSVerify', async () => {
    const image = `${bearerAuthRegistry.host}/public/gpu:1`;
    expect(await findImage(image, { ca: undefined })).toEqual(matchFailure(/certificate/, 'tlsFailed'));
    expect(await findImage(image, { ca: undefined, tls: { insecure: true } })).toEqual(
      matchFailure(/certificate.*plain HTTP/),
    );
    expect(await findImage(image, { ca: undefined, tls: { insecureSkipTLSVerify: true } })).toEqual(FOUND_RESULT);
  });

  test('uses plain HTTP only with insecure', async () => {
    const image = `${plainHttpRegistry.host}/gpu:1`;
    expect(await findImage(image)).toEqual(matchFailure(/does not support TLS/, 'tlsFailed'));
    expect(await findImage(image, { tls: { insecureSkipTLSVerify: true } })).toEqual(
      matchFailure(/does not support TLS/, 'tlsFailed'),
    );
    expect(plainHttpRegistry.countLookups('gpu:1')).toBe(0);
    expect(await findImage(image, { tls: { insecure: true } })).toEqual(FOUND_RESULT);
    await waitUntil(() => expect(plainHttpRegistry.countLookups('gpu:1')).toBe(1));
  });

  test('reaches the registry and its token service through a proxy', async () => {
    const hosts = [bearerAuthRegistry.host, bearerAuthRegistry.tokenService!.host];
    const proxy = closeAfterTest(await startProxy(Object.fromEntries(hosts.map((host) => [host, host]))));
    const options = {
      proxy: `http://site:secret@${proxy.host}`,
      credentials: buildCredentials(bearerAuthRegistry.host),
    };
    expect(await findImage(`${bearerAuthRegistry.host}/gpu:1`, options)).toEqual(FOUND_RESULT);
    expect(new Set(proxy.requests.map(({ url }) => url))).toEqual(new Set(hosts));
    expect(proxy.requests[0]!.headers['proxy-authorization']).toBe(`Basic ${btoa('site:secret')}`);
    expect(await findImage(`${basicAuthRegistry.host}/gpu:1`, options)).toEqual(matchFailure(/Proxy.*403/));
  });

  test('tunnels plain HTTP through a proxy', async () => {
    const proxy = closeAfterTest(await startProxy({ [plainHttpRegistry.host]: plainHttpRegistry.host }));
    const options = { proxy: `http://${proxy.host}`, tls: { insecure: true } };
    expect(await findImage(`${plainHttpRegistry.host}/gpu:2`, options)).toEqual(ABSENT_RESULT);
  });

  const MANIFEST_HEADERS = { 'docker-content-digest': 'sha256:1' };

  test('follows a redirect to a public repository of another registry', async () => {
    const { host } = await startServer(({ url }, response) => {
      const location = `https://${bearerAuthRegistry.host}${url.replace('/v2/', '/v2/public/')}`;
      response.writeHead(307, { location }).end();
    });
    const credentials = buildCredentials(host);
    expect(await findImage(`${host}/gpu:1`, { credentials, architecture: 'amd64' })).toEqual(FOUND_RESULT);
    expect(await findImage(`${host}/gpu:1`, { architecture: 'arm64' })).toMatchObject({ outcome: 'wrongArchitecture' });
    expect(await findImage(`${host}/gpu:2`, { credentials })).toEqual(ABSENT_RESULT);
  });

  test('logs in if anonymous requests are redirected to a registry that issues no anonymous token', async () => {
    const mirror = await startServer(({ url, headers }, response) =>
      url.startsWith('/token')
        ? response.writeHead(403).end()
        : response.writeHead(401, { 'www-authenticate': `Bearer realm="https://${headers.host}/token"` }).end(),
    );
    const { host } = await startServer(({ url, headers }, response) =>
      headers.authorization === USER_AUTHORIZATION
        ? response.writeHead(200, MANIFEST_HEADERS).end()
        : response.writeHead(307, { location: `https://${mirror.host}${url}` }).end(),
    );
    expect(await findImage(`${host}/gpu:1`)).toEqual(matchFailure(/HTTP 401/, 'denied'));
    expect(await findImage(`${host}/gpu:1`, { credentials: buildCredentials(host) })).toEqual(FOUND_RESULT);
    expect(mirror.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
  });

  test('uses GET if HEAD is not allowed', async () => {
    const { host } = await startServer(({ method, url }, response) =>
      response.writeHead(method === 'HEAD' ? 405 : url.endsWith('/1') ? 200 : 404, MANIFEST_HEADERS).end(),
    );
    expect([await findImage(`${host}/gpu:1`), await findImage(`${host}/gpu:2`)]).toEqual([FOUND_RESULT, ABSENT_RESULT]);
  });

  test.each([
    [403, 'Basic'],
    [404, 'Basic'],
    [403, 'Bearer'],
    [404, 'Bearer'],
  ])(
    'logs in to a registry that responds to anonymous requests with %d, with %s authentication',
    async (status, scheme) => {
      const { host } = await startServer(({ url, headers }, response) => {
        const challenge = { 'www-authenticate': `${scheme} realm="https://${headers.host}/token"` };
        const isUser = headers.authorization === USER_AUTHORIZATION;
        const isAuthorized = scheme === 'Basic' ? isUser : headers.authorization === 'Bearer user';
        if (url === '/v2/') response.writeHead(401, challenge).end();
        else if (url.startsWith('/token')) response.end(JSON.stringify({ token: isUser ? 'user' : 'guest' }));
        else response.writeHead(isAuthorized ? (url.endsWith('/1') ? 200 : 404) : status, MANIFEST_HEADERS).end();
      });
      const credentials = [...buildInvalidCredentials(host), ...buildCredentials(host)];
      expect(await findImage(`${host}/gpu:1`, { credentials })).toEqual(FOUND_RESULT);
      expect(await findImage(`${host}/gpu:2`, { credentials })).toEqual(ABSENT_RESULT);
      expect(await findImage(`${host}/gpu:1`)).toMatchObject({ outcome: status === 403 ? 'denied' : 'absent' });
    },
  );

  test.each([false, true])('compares the architecture of a private image (index: %s)', async (asIndex) => {
    await bearerAuthRegistry.pushImage(`arm:${asIndex}`, 'oci', asIndex, 'arm64');
    const [image, credentials] = [
      `${bearerAuthRegistry.host}/arm:${asIndex}`,
      buildCredentials(bearerAuthRegistry.host),
    ];
    expect(await findImage(image, { credentials, architecture: 'arm64' })).toEqual(FOUND_RESULT);
    expect(await findImage(image, { credentials, architecture: 'amd64' })).toEqual({
      outcome: 'wrongArchitecture',
      architectures: ['arm64'],
    });
  });

  test('reads the architectures of a digest once, and accepts an image until it can read them', async () => {
    const manifests = ['amd64', 'unknown'].map((architecture) => ({ platform: { architecture } }));
    const getStatuses = [429, 200];
    const { host } = await startServer(({ method }, response) =>
      response
        .writeHead(method === 'GET' ? (getStatuses.shift() ?? 500) : 200, MANIFEST_HEADERS)
        .end(JSON.stringify({ manifests })),
    );
    const client = closeAfterTest(new RegistryClient({ ca: certificates.ca }));
    const findArmImage = () => client.findImage(parseReference(`${host}/gpu:1`)!, {}, [], 'arm64');
    const mismatch = { outcome: 'wrongArchitecture', architectures: ['amd64'] };
    expect([await findArmImage(), await findArmImage(), await findArmImage()]).toEqual([
      FOUND_RESULT,
      mismatch,
      mismatch,
    ]);
  });

  describe('credentials', () => {
    const startRedirectingRegistry = (location: string) =>
      startServer(({ headers }, response) => {
        if (headers.authorization) response.writeHead(307, { location }).end();
        else response.writeHead(401, { 'www-authenticate': 'Basic realm="x"' }).end();
      });

    test('are not sent after a redirect to another host', async () => {
      const storageServer = await startServer((_, response) =>
        response.writeHead(200, { 'docker-content-digest': 'x' }).end(),
      );
      const redirectingRegistry = await startRedirectingRegistry(`https://${storageServer.host}/blob`);
      expect(
        await findImage(`${redirectingRegistry.host}/gpu:1`, {
          credentials: buildCredentials(redirectingRegistry.host),
        }),
      ).toEqual(FOUND_RESULT);
      expect(redirectingRegistry.requests.at(-1)!.headers.authorization).toBe(USER_AUTHORIZATION);
      expect(storageServer.requests.map(({ headers }) => headers.authorization)).toStrictEqual([undefined]);
    });

    test('are not sent to a token service that a redirect target specifies', async () => {
      const location = `https://${bearerAuthRegistry.host}/v2/gpu/manifests/1`;
      const redirectingRegistry = await startServer((_, response) => response.writeHead(307, { location }).end());
      const initialRequestCount = bearerAuthRegistry.tokenService!.requests.length;
      expect(
        await findImage(`${redirectingRegistry.host}/gpu:1`, {
          credentials: buildCredentials(redirectingRegistry.host),
        }),
      ).toMatchObject({ outcome: 'denied' });
      const tokenRequests = bearerAuthRegistry.tokenService!.requests.slice(initialRequestCount);
      expect(new Set(tokenRequests.map(({ headers }) => headers.authorization))).toEqual(new Set([undefined]));
    });

    test('are not sent to a token service or redirect target that uses plain HTTP', async () => {
      const plainHttpServer = await startServer((_, response) => response.end('{"token":"t"}'), false);
      const challenge = { 'www-authenticate': `Bearer realm="http://${plainHttpServer.host}/token"` };
      const registries = [
        await startServer((_, response) => response.writeHead(401, challenge).end()),
        await startRedirectingRegistry(`http://${plainHttpServer.host}/`),
      ];
      for (const { host } of registries) {
        expect(await findImage(`${host}/gpu:1`, { credentials: buildCredentials(host) })).toEqual(
          matchFailure(/insecure is not set/),
        );
      }
      expect(plainHttpServer.requests).toEqual([]);
    });
  });

  const createTokenListener =
    (body: string): RequestListener =>
    ({ url, headers }, response) => {
      if (url!.startsWith('/token')) response.end(body);
      else response.writeHead(401, { 'www-authenticate': `Bearer realm="https://${headers.host}/token"` }).end();
    };

  test.each<[string, RequestListener, RegExp]>([
    ['a rate limit', (_, response) => response.writeHead(429).end(), /HTTP 429/],
    [
      'a web page',
      (_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(),
      /not an image manifest/,
    ],
    [
      'a redirect loop',
      ({ url }, response) => response.writeHead(302, { location: url }).end(),
      /exceeded 5 redirects/,
    ],
    [
      'a malformed token response',
      createTokenListener('secret-token'),
      /^the token service response has no "token" or "access_token" field$/,
    ],
    ['an oversized token response', createTokenListener(JSON.stringify({ token: 'x'.repeat(2 << 20) })), /max size/],
  ])('%s fails the lookup', async (_, listener, cause) => {
    expect(await findImage(`${(await startServer(listener)).host}/gpu:1`)).toEqual(matchFailure(cause));
  });

  test('times out on an unresponsive registry', async () => {
    const { host } = await startServer(() => undefined);
    expect(await findImage(`${host}/gpu:1`, { timeoutMs: 200 })).toEqual(matchFailure(/timed out after 200 ms/));
  });

  test('a repository with many tags to check does not starve another', async () => {
    const registry = await startServer((_, response) => response.writeHead(404).end());
    const client = closeAfterTest(new RegistryClient({ ca: certificates.ca }));
    const completedImages = [];
    const images = [...Array.from({ length: 200 }, (_, tag) => `large:${tag}`), 'urgent:1'];
    await Promise.all(
      images.map((image) =>
        client.findImage(parseReference(`${registry.host}/${image}`)!).then(() => completedImages.push(image)),
      ),
    );
    expect(completedImages.indexOf('urgent:1')).toBeLessThan(150);
  });

  test('an unresponsive registry gets at most 8 concurrent requests, and blocks no other', async () => {
    const unresponsiveRegistry = await startServer(() => undefined);
    const client = closeAfterTest(new RegistryClient({ ca: certificates.ca, timeoutMs: 100_000 }));
    for (let tag = 0; tag < 100; tag++)
      void client.findImage(parseReference(`${unresponsiveRegistry.host}/gpu:${tag}`)!);
    await waitUntil(() => expect(unresponsiveRegistry.requests).toHaveLength(8));
    expect(await client.findImage(parseReference(`${bearerAuthRegistry.host}/public/gpu:1`)!)).toEqual(FOUND_RESULT);
    expect(unresponsiveRegistry.requests).toHaveLength(8);
  });
});
