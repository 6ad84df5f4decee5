import { createSecureContext, rootCertificates } from 'node:tls';
import { Agent, ProxyAgent, request, type Dispatcher } from 'undici';
import type { RegistryTls } from '#fleet/model/module.js';

export interface TransportOptions {
  /** PEM certificates to trust in addition to Node's root certificates. */
  ca?: string;
  proxy?: string;
}

export interface HttpRequest {
  method: 'HEAD' | 'GET';
  url: URL;
  accept: string;
  authorization?: string;
  tls: RegistryTls;
  signal: AbortSignal;
}

export interface HttpResponse {
  /** The final URL, after any redirects. */
  url: URL;
  status: number;
  getHeader(name: string): string;
  body: string;
}

const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);
const MAX_REDIRECTS = 5;
const MAX_BODY_BYTES = 1 << 20;

/** Limits the response size, requires `tls.insecure` for plain HTTP, and drops credentials on a cross-origin redirect. */
export class Transport {
  readonly #verifyingDispatcher: Dispatcher;
  readonly #skipVerifyDispatcher: Dispatcher;

  constructor(options: TransportOptions) {
    this.#verifyingDispatcher = createDispatcher(options, true);
    this.#skipVerifyDispatcher = createDispatcher(options, false);
  }

  async sendRequest(httpRequest: HttpRequest, redirectCount = 0): Promise<HttpResponse> {
    const response = await this.#sendSingleRequest(httpRequest);
    if (!REDIRECT_STATUSES.has(response.status)) return response;
    if (redirectCount === MAX_REDIRECTS) throw new Error(`the request exceeded ${MAX_REDIRECTS} redirects`);
    const url = new URL(response.getHeader('location'), httpRequest.url);
    const authorization = url.origin === httpRequest.url.origin ? httpRequest.authorization : undefined;
    return this.sendRequest({ ...httpRequest, url, authorization }, redirectCount + 1);
  }

  async close(): Promise<void> {
    await Promise.all([this.#verifyingDispatcher.destroy(), this.#skipVerifyDispatcher.destroy()]);
  }

  async #sendSingleRequest({ method, url, accept, authorization, tls, signal }: HttpRequest): Promise<HttpResponse> {
    if (url.protocol !== 'https:' && !tls.insecure) {
      throw new Error(`${url.protocol}//${url.host} does not use HTTPS, and registryTLS.insecure is not set`);
    }
    const { statusCode, headers, body } = await request(url, {
      method,
      signal,
      // By default undici closes the connection after a HEAD request, which costs a TLS handshake per image.
      reset: false,
      headers: { accept, authorization, 'user-agent': 'modfleet' },
      dispatcher: tls.insecureSkipTLSVerify ? this.#skipVerifyDispatcher : this.#verifyingDispatcher,
    });
    return { url, status: statusCode, getHeader: (name) => String(headers[name] ?? ''), body: await body.text() };
  }
}

function createDispatcher({ ca, proxy }: TransportOptions, rejectUnauthorized: boolean): Dispatcher {
  const secureContext = ca && rejectUnauthorized ? createSecureContext({ ca: [...rootCertificates, ca] }) : undefined;
  // A timeout closes an HTTP/1.1 connection, whereas retries would keep reusing a half-open HTTP/2 connection.
  const tlsOptions = { secureContext, rejectUnauthorized, allowH2: false };
  const options = { allowH2: false, maxResponseSize: MAX_BODY_BYTES };
  return proxy
    ? new ProxyAgent({ ...options, uri: proxy, proxyTunnel: true, requestTls: tlsOptions, proxyTls: tlsOptions })
    : new Agent({ ...options, connect: tlsOptions });
}
