import { createSecureContext, type SecureContext } from 'node:tls';
import { type Dispatcher, Pool, ProxyAgent } from 'undici';
import type { Clock } from '../workqueue/clock.js';
import { KubeError, type ConnectionAffinity, type WriteOptions } from './api.js';
import type { CredentialProvider, TlsOptions } from './credential-provider.js';
import { type HttpResponse, type SendOptions, sendRequest } from './send-request.js';
import { parseErrorResponse } from './status.js';

/** Separate connection pools prevent head-of-line blocking between request types. `timeoutMs` includes retries. */
const POOLS = {
  objects: { connections: 64, timeoutMs: 30_000 },
  lists: { connections: null, timeoutMs: 20_000 },
  reviews: { connections: 16, timeoutMs: 10_000 },
  leases: { connections: null, timeoutMs: 4000 },
  events: { connections: 4, timeoutMs: 4000 },
  evictions: { connections: 8, timeoutMs: 30_000 },
};
/**
 * With HTTP/1.1, a request timeout closes its connection. With HTTP/2 it resets only the stream, so after a firewall
 * drops a connection, every later request of that pool times out on it and the Lease expires. HTTP/2 also saves little:
 * 1,500 concurrent creates took 0.6 s of client CPU time and 2.1 to 2.9 s of kube-apiserver's with either protocol.
 */
const ALLOW_HTTP2 = false;
/** For `ConnectionAffinity`. The connection stays open while its owner uses another, for less than the API server's 90 s. */
const DEDICATED_POOL = { connections: 1, keepAliveTimeout: 80_000 };
const CONNECT_TIMEOUT_MS = 5000;
const MAX_RETRIES = 4;
const MAX_RETRY_AFTER_MS = 60_000;
/** Prevents simultaneous retries of the requests that waited for the same Retry-After. */
const MAX_RETRY_JITTER_MS = 250;

export type PoolName = keyof typeof POOLS;

export interface HttpRequest extends WriteOptions, ConnectionAffinity, Pick<SendOptions, 'onChunk'> {
  pool: PoolName;
  method: Dispatcher.HttpMethod;
  path: string;
  body?: string;
  contentType?: string;
  /** Default: the timeout of `pool`. */
  timeoutMs?: number;
}

export interface TransportOptions {
  server: string;
  proxyUrl: string | undefined;
  credentialProvider: CredentialProvider;
  clock: Clock;
}

/** Sends requests to one API server, and handles connection pools, credentials, timeouts and 429 responses. */
export class Transport {
  private readonly origin: string;
  private readonly basePath: string;
  private readonly closeController = new AbortController();
  /** When each pool's Retry-After delay ends, in monotonic time. */
  private readonly throttleEndTimes: Record<PoolName, number> = {
    objects: 0,
    lists: 0,
    reviews: 0,
    leases: 0,
    events: 0,
    evictions: 0,
  };
  private readonly pools = new Map<PoolName | AbortSignal, { tlsOptions: TlsOptions; dispatcher: Dispatcher }>();
  /** Shared by all connections, because parsing the certificates takes longer than a handshake. */
  private readonly secureContexts = new WeakMap<TlsOptions, SecureContext>();

  constructor(private readonly options: TransportOptions) {
    const { origin, pathname } = new URL(options.server);
    this.origin = origin;
    this.basePath = pathname.replace(/\/$/, '');
  }

  /** Returns the body of a 2xx response. Retries after a 429, and once after a 401. */
  async sendRequest(request: HttpRequest): Promise<string> {
    const { clock, credentialProvider } = this.options;
    const { pool, timeoutMs = POOLS[pool].timeoutMs } = request;
    const sendOptions = { ...request, clock, timeoutMs, deadline: clock.monotonicNow() + timeoutMs };
    for (let retryCount = 0; ; retryCount++) {
      if (this.throttleEndTimes[pool] > clock.monotonicNow()) await this.waitForRetryAfter(sendOptions);
      const { status, retryAfter, body } = await this.sendAttempt(sendOptions);
      if (status < 300) return body;
      // For an eviction, a 429 is a disruption budget's rejection, which concerns no other request.
      if (status === 429 && pool === 'evictions') throw parseErrorResponse(status, body);
      if (status === 429) this.throttlePool(pool, retryAfter);
      if (status === 401) credentialProvider.reloadKubeconfig();
      const shouldRetry = status === 429 ? retryCount < MAX_RETRIES : status === 401 && retryCount === 0;
      if (!shouldRetry) throw parseErrorResponse(status, body);
    }
  }

  async close(): Promise<void> {
    this.closeController.abort(new Error('The connection to the API server is closed'));
    await Promise.all(this.pools.values().map(({ dispatcher }) => dispatcher.destroy()));
    this.pools.clear();
  }

  private async sendAttempt(request: HttpRequest & SendOptions): Promise<HttpResponse> {
    const { pool, connection, method, path, body, contentType } = request;
    const credentials = await this.options.credentialProvider.getCredentials();
    this.closeController.signal.throwIfAborted();
    connection?.throwIfAborted();
    const headers = contentType ? { ...credentials.headers, 'content-type': contentType } : credentials.headers;
    const dispatchOptions = { origin: this.origin, path: this.basePath + path, method, headers, body };
    return sendRequest(this.getDispatcher(connection ?? pool, credentials.tlsOptions), dispatchOptions, request);
  }

  /**
   * A 429 also throttles the `objects` pool, whose writes cause most of the load. The exception is a 429 for an Event,
   * which the EventRateLimit admission plugin limits separately.
   */
  private throttlePool(pool: PoolName, retryAfter: string | undefined): void {
    const delayMs = Math.min(Math.max(Number(retryAfter) || 0, 1) * 1000, MAX_RETRY_AFTER_MS);
    const endTime = this.options.clock.monotonicNow() + delayMs;
    const throttledPools: PoolName[] = pool === 'events' ? [pool] : [pool, 'objects'];
    for (const name of throttledPools) this.throttleEndTimes[name] = Math.max(this.throttleEndTimes[name], endTime);
  }

  private async waitForRetryAfter(request: HttpRequest & SendOptions): Promise<void> {
    const { pool, clock, deadline, timeoutMs } = request;
    const signal = AbortSignal.any([this.closeController.signal, ...(request.signal ? [request.signal] : [])]);
    while (this.throttleEndTimes[pool] > clock.monotonicNow()) {
      signal.throwIfAborted();
      if (this.throttleEndTimes[pool] > deadline) {
        const message = `The API server's Retry-After delay exceeds the request timeout of ${timeoutMs} ms`;
        throw new KubeError(429, 'TooManyRequests', message);
      }
      await clock.sleep(
        this.throttleEndTimes[pool] - clock.monotonicNow() + Math.random() * MAX_RETRY_JITTER_MS,
        signal,
      );
    }
  }

  private getDispatcher(pool: PoolName | AbortSignal, tlsOptions: TlsOptions): Dispatcher {
    const existingPool = this.pools.get(pool);
    if (existingPool?.tlsOptions === tlsOptions) return existingPool.dispatcher;
    const { proxyUrl } = this.options;
    const limits = typeof pool === 'string' ? { connections: POOLS[pool].connections } : DEDICATED_POOL;
    const connectOptions = {
      ...tlsOptions,
      secureContext: this.secureContexts.getOrInsertComputed(tlsOptions, createSecureContext),
      timeout: CONNECT_TIMEOUT_MS,
      allowH2: ALLOW_HTTP2,
    };
    const options = { ...limits, allowH2: ALLOW_HTTP2 };
    const proxyTlsOptions = { allowH2: ALLOW_HTTP2 };
    const dispatcher = proxyUrl
      ? new ProxyAgent({
          ...options,
          uri: proxyUrl,
          proxyTunnel: true,
          proxyTls: proxyTlsOptions,
          requestTls: connectOptions,
        })
      : new Pool(this.origin, { ...options, connect: connectOptions });
    this.pools.set(pool, { tlsOptions, dispatcher });
    // Closed last: `createSecureContext` throws for an invalid key, and `existingPool` must not be closed twice.
    void existingPool?.dispatcher.close();
    if (!existingPool && typeof pool !== 'string') pool.addEventListener('abort', () => this.destroyPool(pool));
    return dispatcher;
  }

  private destroyPool(connection: AbortSignal): void {
    void this.pools.get(connection)?.dispatcher.destroy();
    this.pools.delete(connection);
  }
}
