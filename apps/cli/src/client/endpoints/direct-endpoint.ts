import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { ServiceError } from '#fleet/service-error.js';
import { UsageError } from '../../exit.js';
import type { ConnectionOptions } from '../connection.js';
import { printWarning } from '../terminal.js';
import { buildConnectionError, sendHttpRequest, type Endpoint, type EndpointRequest } from './endpoint.js';

const LOOPBACK_HOSTNAME = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Connects to the service's own URL, with a token of the hub. */
export class DirectEndpoint implements Endpoint {
  private readonly url: URL;
  private readonly headers: Record<string, string>;
  private readonly caCertificate: Buffer | undefined;

  constructor(server: string, { token, certificateAuthority }: ConnectionOptions = {}) {
    this.url = parseServerUrl(server);
    this.headers = buildAuthorizationHeader(token);
    this.caCertificate = readCertificateAuthority(certificateAuthority);
    if (token && this.url.protocol === 'http:' && !LOOPBACK_HOSTNAME.test(this.url.hostname)) {
      printWarning(`The token is sent unencrypted to ${this.url.origin}`);
    }
  }

  sendRequest(request: EndpointRequest): Promise<IncomingMessage> {
    const options = { ca: this.caCertificate, headers: request.isAnonymous ? {} : this.headers };
    return sendHttpRequest(this.url.href, request, options).catch((error: Error) => {
      throw this.toConnectionError(error);
    });
  }

  restoreLinks(html: string): string {
    return html;
  }

  toConnectionError(error: NodeJS.ErrnoException): ServiceError {
    const remedy = /CERT|SIGNATURE/.test(error.code ?? '')
      ? 'check --certificate-authority'
      : 'check --server, and that the service is running';
    return buildConnectionError(`modfleet at ${this.url.origin}`, error, remedy);
  }

  toUnexpectedResponseError({ statusCode }: IncomingMessage): ServiceError {
    const cause = `${this.url.origin} returned HTTP ${statusCode} with a body that is not a modfleet response`;
    return new ServiceError('unavailable', `${cause}: check --server`);
  }
}

function parseServerUrl(server: string): URL {
  if (/^https?:\/\/[^/]/.test(server) && URL.canParse(server)) return new URL(server);
  throw new UsageError(`--server must be a URL such as https://modfleet.example.com, not "${server}"`);
}

function buildAuthorizationHeader(token = ''): Record<string, string> {
  if (!/^[!-~]*$/.test(token.trim()))
    throw new UsageError('--token or MODFLEET_TOKEN contains whitespace, control or non-ASCII characters');
  return token.trim() ? { authorization: `Bearer ${token.trim()}` } : {};
}

function readCertificateAuthority(file?: string): Buffer | undefined {
  try {
    return file ? readFileSync(file) : undefined;
  } catch (error) {
    throw new UsageError(`Cannot read --certificate-authority: ${(error as Error).message}`);
  }
}
