import { once } from 'node:events';
import { rmSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, request } from 'node:https';
import { createCertificates } from './certificates.js';
import { listenOnLoopback } from './free-port.js';
import type { KubeServer } from './kube-server.js';

export interface TestClusterProxy {
  url: string;
  caFile: string;
  /** The query parameters of each received request. */
  queries: URLSearchParams[];
  /** Awaited before each request is forwarded. */
  beforeForward: () => Promise<unknown> | void;
  stop(): Promise<void>;
}

/** Emulates OCM's cluster-proxy: forwards `/CLUSTER/PATH` to `spoke`, and serves a certificate from a different CA. */
export async function startClusterProxy(cluster: string, spoke: KubeServer): Promise<TestClusterProxy> {
  const { key, cert, caFile, directory } = createCertificates();
  const server = createServer({ key, cert }, (clientRequest, response) => void forwardRequest(clientRequest, response));
  async function forwardRequest(
    { url = '', headers: { host, ...headers } }: IncomingMessage,
    response: ServerResponse,
  ): Promise<void> {
    proxy.queries.push(new URLSearchParams(url.split('?')[1]));
    await proxy.beforeForward();
    if (!url.startsWith(`/${cluster}/`)) return void response.writeHead(502).end();
    const options = { headers, ca: spoke.certificates.ca, agent: false };
    request(spoke.url + url.slice(cluster.length + 1), options, (upstreamResponse) =>
      upstreamResponse.pipe(response.writeHead(upstreamResponse.statusCode!, upstreamResponse.headers)),
    )
      .on('error', () => response.destroy())
      .end();
  }
  const proxy: TestClusterProxy = {
    url: `https://127.0.0.1:${await listenOnLoopback(server)}`,
    caFile,
    queries: [],
    beforeForward: () => undefined,
    async stop() {
      server.close().closeAllConnections();
      await once(server, 'close');
      rmSync(directory, { recursive: true });
    },
  };
  return proxy;
}
