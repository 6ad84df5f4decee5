import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer, get } from 'node:https';
import { text } from 'node:stream/consumers';
import { startApiProxy } from '#test/api-proxy.js';
import { createCertificates } from '#test/certificates.js';
import { listenOnLoopback } from '#test/free-port.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

describeWithTools(['openssl'], "the tests' API proxy", () => {
  test.each([
    ['before the response', () => {}],
    ['during the response body', (response) => response.write('partial')],
  ])('closes the upstream request of a client that disconnects %s, and keeps serving', async (_, startResponse) => {
    await using cleanup = new AsyncDisposableStack();
    const certificates = createCertificates();
    cleanup.defer(() => rmSync(certificates.directory, { recursive: true }));
    const upstreamServer = cleanup.use(createServer({ cert: certificates.cert, key: certificates.key }));
    const proxy = await startApiProxy({
      certificates,
      url: `https://127.0.0.1:${await listenOnLoopback(upstreamServer)}`,
    });
    cleanup.defer(() => proxy.stop());
    const sendRequest = () => get(`https://127.0.0.1:${proxy.port}/api`, { ca: certificates.ca, agent: false });

    const abortedRequest = sendRequest().on('error', () => {});
    const [, abortedResponse] = await once(upstreamServer, 'request');
    if (startResponse(abortedResponse)) await once(abortedRequest, 'response');
    abortedRequest.destroy();
    await waitUntil(() => expect(abortedResponse.closed).toBe(true), 10_000);

    upstreamServer.once('request', (_, response) => response.end('complete'));
    const [response] = await once(sendRequest(), 'response');
    expect(await text(response)).toBe('complete');
  });
});
