import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Agent, createServer, request } from 'node:https';
import { pipeline } from 'node:stream/promises';
import { listenOnLoopback } from './free-port.js';
import type { KubeServer } from './kube-server.js';
import { ScriptedRequest } from './scripted-api.js';

export interface ApiProxy {
  port: number;
  /** Runs for each request, and may respond or modify the query. A request with no response yet is forwarded. */
  onRequest?: (request: ScriptedRequest) => void;
  stop(): Promise<void>;
}

/** Starts an HTTPS reverse proxy for a test's API server, which serves that server's certificate. */
export async function startApiProxy({
  certificates: { ca, cert, key },
  url,
}: Pick<KubeServer, 'certificates' | 'url'>): Promise<ApiProxy> {
  const agent = new Agent({ ca, keepAlive: true });
  const server = createServer({ cert, key }, (clientRequest, response) => {
    const interceptedRequest = new ScriptedRequest(clientRequest, response);
    proxy.onRequest?.(interceptedRequest);
    if (response.headersSent) return;
    const upstreamUrl = `${url}${interceptedRequest.path}?${new URLSearchParams(interceptedRequest.query).toString()}`;
    forwardRequest(upstreamUrl, agent, clientRequest, response).catch(() => response.destroy());
  });
  const proxy: ApiProxy = {
    port: await listenOnLoopback(server),
    async stop() {
      agent.destroy();
      server.closeAllConnections();
      await once(server.close(), 'close');
    },
  };
  return proxy;
}

/** Rejects if either side disconnects. A client that disconnects also closes the upstream request. */
async function forwardRequest(
  url: string,
  agent: Agent,
  clientRequest: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const upstreamRequest = request(url, { agent, method: clientRequest.method, headers: clientRequest.headers });
  response.once('close', () => response.writableFinished || upstreamRequest.destroy());
  clientRequest.pipe(upstreamRequest).on('error', () => response.destroy());
  const [upstreamResponse] = (await once(upstreamRequest, 'response')) as [IncomingMessage];
  response.writeHead(upstreamResponse.statusCode!, upstreamResponse.headers).flushHeaders();
  await pipeline(upstreamResponse, response);
}
