import { rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { AdmissionServer } from '#admission/admission-server.js';
import { DEFAULT_RULES } from '#fleet/validation/report.js';
import { buildModule } from '#simulator/objects.js';
import { createCertificates, type Certificates } from '#test/certificates.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

describeWithTools(['openssl'], 'the admission server', () => {
  const logLines: string[] = [];
  const log = pino({}, { write: (line) => logLines.push(line) });
  const fleet = {
    getDeliveredModule: () => undefined,
    getPolicy(name: string) {
      if (name === 'cache-error') throw new Error('injected cache error');
    },
  };
  let certificates: Certificates;
  let server: AdmissionServer;

  async function startServer() {
    const options = { host: '127.0.0.1', port: 0, rules: DEFAULT_RULES, injectsSecrets: true, log };
    const server = new AdmissionServer({ ...options, certificateDirectory: certificates.directory }, fleet);
    await server.onModuleInit();
    return server;
  }

  beforeAll(async () => {
    certificates = createCertificates();
    server = await startServer();
  });
  afterAll(async () => {
    await server.onApplicationShutdown();
    rmSync(certificates.directory, { recursive: true });
  });

  const sendRequest = (body: string, path = '/admission/validate?timeout=5s', method = 'POST') =>
    new Promise<[number, string]>((resolve, reject) => {
      const headers = { connection: 'keep-alive' };
      request({ host: '127.0.0.1', port: server.port, path, method, headers, ca: certificates.ca, agent: false })
        .on('response', async (response) => resolve([response.statusCode, await text(response)]))
        .on('error', reject)
        .end(body);
    });

  async function reviewCreate(object: object) {
    const request = { uid: 'u', kind: { kind: 'ManagedClusterModule' }, operation: 'CREATE', object };
    const [, body] = await sendRequest(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', request }));
    return JSON.parse(body).response;
  }

  test.each([
    [400, 'AdmissionReview', '{"apiVersion": "admission.k8s.io/v1"}'],
    [400, 'AdmissionReview', 'null'],
    [400, 'not JSON', '{'],
    [404, '/admission/validate', '{}', '/'],
    [405, 'POST', '', '/admission/mutate', 'GET'],
  ])('responds with %d and a message that contains "%s"', async (status, message, ...args) => {
    expect(await sendRequest(...(args as [string]))).toEqual([status, expect.stringContaining(message)]);
  });

  test('rejects a body that exceeds the size or value limit', async () => {
    expect(await sendRequest(' '.repeat(8 * 2 ** 20 + 1))).toEqual([413, expect.stringContaining('8 MiB')]);
    expect(await sendRequest('['.repeat(8 * 2 ** 20))).toEqual([413, expect.stringContaining('500000 values')]);
  });

  test('denies a deeply nested object, which an HTTP error would admit', async () => {
    const moduleSpec = { nested: JSON.parse('['.repeat(100) + ']'.repeat(100)) };
    expect(await reviewCreate(buildModule('gpu', { moduleSpec }))).toMatchObject({ allowed: false });
  });

  test('denies the request when a handler throws, and logs the cause', async () => {
    expect(await reviewCreate(buildModule('cache-error'))).toMatchObject({ uid: 'u', allowed: false });
    expect(logLines.join()).toContain('injected cache error');
  });

  test('warns of an unknown field, which a schemaless CRD preserves', async () => {
    expect(await reviewCreate(buildModule('gpu', { moduleSpec: { toleration: [] } }))).toEqual({
      uid: 'u',
      allowed: true,
      warnings: [expect.stringContaining('did you mean "tolerations"?')],
    });
  });

  test('keeps the last valid certificate during an incomplete rotation, then loads the new one', async () => {
    writeFileSync(join(certificates.directory, 'tls.key'), 'truncated key');
    await waitUntil(() => expect(logLines.join()).toContain('The last valid key pair remains in use'));
    expect(await reviewCreate(buildModule('gpu'))).toMatchObject({ allowed: true });
    await expect(startServer()).rejects.toThrow('must contain a PEM certificate');
    certificates = createCertificates(certificates.directory);
    expect(await waitUntil(() => reviewCreate(buildModule('gpu')))).toMatchObject({ allowed: true });
  });
});
