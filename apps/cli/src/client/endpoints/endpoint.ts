import type { IncomingMessage } from 'node:http';
import type { RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import { isRecord } from '#fleet/model/object.js';
import { ServiceError } from '#fleet/service-error.js';
import { tryParseJson } from '#fleet/text.js';

/** The socket idle timeout. It exceeds both the diagnosis timeout and two keep-alive intervals of the event stream. */
const IDLE_TIMEOUT_MS = 25_000;
/** A plan request may look up many images in registries. */
const POST_IDLE_TIMEOUT_MS = 120_000;

const NETWORK_ERROR_MESSAGES: Partial<Record<string, string>> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'connection reset',
  ENOTFOUND: 'no such host',
  EPROTO: 'TLS handshake failed',
  ABORT_ERR: 'request timed out',
};

export interface EndpointRequest {
  /** The escaped path and query, from the service's root. */
  path: string;
  /** The JSON request body. If set, the request is a POST. */
  body?: string | Buffer;
  /** If true, the service receives no token. */
  isAnonymous?: boolean;
  signal?: AbortSignal;
}

/** A connection to the service, with the user's credentials. */
export interface Endpoint {
  /** Returns the service's response, of any status. Throws only `ServiceError` and `UsageError`. */
  sendRequest(request: EndpointRequest): Promise<IncomingMessage>;
  /** Reverts any rewriting of the links in `html` by a proxy. */
  restoreLinks(html: string): string;
  toConnectionError(error: Error): ServiceError;
  toUnexpectedResponseError(response: IncomingMessage): ServiceError;
}

/** Sends `request` to its path under `baseUrl`, and resolves when the response's headers have arrived. */
export function sendHttpRequest(
  baseUrl: string,
  { path, body, signal }: EndpointRequest,
  options: RequestOptions,
): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const url = new URL(baseUrl.replace(/\/$/, '') + path);
    const [method, timeoutMs] = body === undefined ? ['GET', IDLE_TIMEOUT_MS] : ['POST', POST_IDLE_TIMEOUT_MS];
    // The module is loaded lazily, because node:https is slow to load.
    const httpModule =
      url.protocol === 'https:' ? process.getBuiltinModule('node:https') : process.getBuiltinModule('node:http');
    const request = httpModule.request(url, { ...options, method, timeout: timeoutMs, signal }, resolve);
    if (body !== undefined) request.setHeader('content-type', 'application/json');
    request.on('timeout', () => request.destroy(new Error(`timed out after ${timeoutMs} ms`)));
    // A 101 response closes the request with neither a response nor an error.
    request.on('close', () => reject(new Error('the connection closed with no response')));
    request.on('error', reject).end(body);
  });
}

export async function readJsonObject<T>(endpoint: Endpoint, response: IncomingMessage): Promise<T> {
  const json = await text(response).catch((error: Error) => Promise.reject(endpoint.toConnectionError(error)));
  const body = tryParseJson(json);
  if (!isRecord(body)) throw endpoint.toUnexpectedResponseError(response);
  return body as T;
}

export function buildConnectionError(
  serverDescription: string,
  error: NodeJS.ErrnoException,
  remedy: string,
): ServiceError {
  const cause = NETWORK_ERROR_MESSAGES[error.code ?? ''] ?? error.message;
  return new ServiceError('unavailable', `Cannot reach ${serverDescription} (${cause}): ${remedy}`);
}
