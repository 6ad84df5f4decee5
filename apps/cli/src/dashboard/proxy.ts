import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer, text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { ServiceError } from '#fleet/service-error.js';
import type { Endpoint } from '../client/endpoints/endpoint.js';

const HOST = '127.0.0.1';
const FORWARDED_RESPONSE_HEADERS = [
  'cache-control',
  'content-disposition',
  'content-security-policy',
  'content-type',
  'referrer-policy',
  'retry-after',
  'x-content-type-options',
];

/**
 * Serves the dashboard on loopback, and forwards its REST requests with the user's credentials. A REST request must
 * have `token` as its bearer token. A cookie is not used, because a browser would also send it to other local ports.
 */
export class DashboardProxy {
  private readonly token = randomBytes(32).toString('base64url');
  private readonly server = createServer((request, response) => {
    this.handleRequest(request, response).catch((error: Error) => {
      if (response.headersSent) response.destroy();
      else sendProblem(response, 503, error.message);
    });
  });

  constructor(private readonly endpoint: Endpoint) {}

  /** Returns the sign-in URL. `token` is in the fragment, which a browser does not send to the server. */
  async listen(port: number): Promise<string> {
    await once(this.server.listen(port, HOST), 'listening').catch(({ code }: NodeJS.ErrnoException) => {
      throw new ServiceError('unavailable', `Cannot listen on ${HOST}:${port} (${code}): set another --port`);
    });
    return `${this.origin}/#token=${this.token}`;
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  private get origin(): string {
    return new URL(`http://${HOST}:${(this.server.address() as AddressInfo).port}`).origin;
  }

  private async handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, url: path = '', headers } = request;
    // The Host check prevents DNS rebinding.
    if (`http://${headers.host}` !== this.origin || (headers.origin ?? this.origin) !== this.origin) {
      return sendProblem(response, 403, `The Host and Origin headers must match ${this.origin}`);
    }
    if (!isConfinedPath(path)) return sendProblem(response, 400, 'The path must be absolute, with no dot segment');
    if (method !== 'GET' && method !== 'POST') return sendProblem(response, 405, 'The method must be GET or POST');
    // A browser sends no token for pages and assets, which contain no fleet data.
    const isAnonymous = method === 'GET' && !path.startsWith('/api/v1/');
    // Hashes are compared to prevent a timing attack on the token.
    if (!isAnonymous && hash('sha256', headers.authorization ?? '') !== hash('sha256', `Bearer ${this.token}`)) {
      return sendProblem(response, 401, 'Open the URL that `modfleet dashboard` printed');
    }
    const body = method === 'POST' ? await buffer(request) : undefined;
    await this.forwardResponse(await this.endpoint.sendRequest({ path, body, isAnonymous }), response);
  }

  private async forwardResponse(upstreamResponse: IncomingMessage, response: ServerResponse): Promise<void> {
    const headers = Object.entries(upstreamResponse.headers).filter(([name]) =>
      FORWARDED_RESPONSE_HEADERS.includes(name),
    );
    response.writeHead(upstreamResponse.statusCode!, Object.fromEntries(headers));
    if (upstreamResponse.headers['content-type']?.startsWith('text/html')) {
      response.end(this.endpoint.restoreLinks(await text(upstreamResponse)));
    } else await pipeline(upstreamResponse, response);
  }
}

/**
 * Rejects a dot segment in any encoding, which could traverse from the service proxy's path to another API of the hub.
 */
function isConfinedPath(requestTarget: string): boolean {
  const [path = ''] = requestTarget.split('?');
  return path.startsWith('/') && !/#|(\/|\\|%2f|%5c)(\.|%2e){1,2}(\/|\\|%2f|%5c|$)/i.test(path);
}

function sendProblem(response: ServerResponse, status: number, detail: string): void {
  response.writeHead(status, { 'content-type': 'application/problem+json', 'x-content-type-options': 'nosniff' });
  response.end(JSON.stringify({ type: 'about:blank', title: STATUS_CODES[status], status, detail }));
}
