import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import type { RegistryTls } from '#fleet/model/module.js';
import { sanitizeText } from '#fleet/text.js';
import { ArchitectureReader } from './architectures.js';
import { selectAuthorizationHeaders, type RegistryCredential } from './keyring.js';
import { lookUpManifest, type LookupResult, type LookupRequest } from './lookup.js';
import { DOCKER_HUB, DOCKER_HUB_API, type ImageReference } from './reference.js';
import { Transport, type TransportOptions } from './transport.js';

export interface RegistryClientOptions extends TransportOptions {
  /** The timeout of one lookup, including its token request and redirects. */
  timeoutMs?: number;
}

const MAX_CONCURRENCY = 32;
/** Less than `MAX_CONCURRENCY`, so that an unresponsive registry does not block the others. */
export const MAX_CONCURRENCY_PER_REGISTRY = 8;

/** Checks whether images exist in their registries. */
export class RegistryClient {
  readonly #transport: Transport;
  readonly #timeoutMs: number;
  readonly #architectureReader = new ArchitectureReader();
  readonly #globalLimiter = pLimit(MAX_CONCURRENCY);
  /** Keyed by host, and by host and repository, so that a repository with thousands of tags starves no other. */
  readonly #limiters = new LRUCache<string, LimitFunction>({
    max: 1000,
    memoMethod: () => pLimit(MAX_CONCURRENCY_PER_REGISTRY),
  });
  /** Hosts for which HTTPS recently failed and plain HTTP succeeded. */
  readonly #plainHttpHosts = new LRUCache<string, true>({ max: 1000, ttl: 10_000 });

  constructor(options: RegistryClientOptions = {}) {
    this.#transport = new Transport(options);
    this.#timeoutMs = options.timeoutMs ?? 10_000;
  }

  /** Sends only the `credentials` that match the registry of `image`. With `architecture`, requires it. Never rejects. */
  findImage(
    image: ImageReference,
    registryTls: RegistryTls = {},
    credentials: readonly RegistryCredential[] = [],
    architecture?: string,
  ): Promise<LookupResult> {
    const host = image.registry === DOCKER_HUB ? DOCKER_HUB_API : image.registry;
    const lookup = {
      ...image,
      transport: this.#transport,
      tls: registryTls,
      architecture,
      architectureReader: this.#architectureReader,
      authorizationHeaders: selectAuthorizationHeaders(image, credentials),
    };
    const runLookup = (): Promise<LookupResult> =>
      this.#globalLimiter(() => this.#lookUpWithHttpFallback(host, lookup));
    return this.#limiters.memo(`${host}/${image.repository}`)(() => this.#limiters.memo(host)(runLookup));
  }

  /** Every in-flight lookup resolves with the outcome `failed`. */
  close(): Promise<void> {
    return this.#transport.close();
  }

  async #lookUpWithHttpFallback(host: string, lookup: Omit<LookupRequest, 'origin' | 'signal'>): Promise<LookupResult> {
    if (lookup.tls.insecure && this.#plainHttpHosts.has(host)) return this.#lookUpAtOrigin(`http://${host}`, lookup);
    const httpsResult = await this.#lookUpAtOrigin(`https://${host}`, lookup);
    if (!isFailure(httpsResult) || !lookup.tls.insecure) return httpsResult;
    const httpResult = await this.#lookUpAtOrigin(`http://${host}`, lookup);
    if (httpResult.outcome === 'found') this.#plainHttpHosts.set(host, true);
    if (!isFailure(httpResult) || httpResult.cause === httpsResult.cause) return httpResult;
    return { outcome: 'failed', cause: `${httpsResult.cause}; over plain HTTP: ${httpResult.cause}` };
  }

  async #lookUpAtOrigin(baseUrl: string, lookup: Omit<LookupRequest, 'origin' | 'signal'>): Promise<LookupResult> {
    // `AbortSignal.timeout` would retain its timer and signal for the whole timeout, even after a response.
    const controller = new AbortController();
    const { signal } = controller;
    const timer = setTimeout(() => controller.abort(), this.#timeoutMs);
    try {
      return await lookUpManifest({ ...lookup, origin: new URL(baseUrl).origin, signal });
    } catch (error) {
      const cause = signal.aborted ? `the request timed out after ${this.#timeoutMs} ms` : formatError(error);
      return { outcome: isTlsError(error) ? 'tlsFailed' : 'failed', cause };
    } finally {
      clearTimeout(timer);
    }
  }
}

function isFailure(result: LookupResult): result is Extract<LookupResult, { cause: string }> {
  return result.outcome === 'failed' || result.outcome === 'tlsFailed';
}

/** Whether `error` is a handshake or certificate error, which no retry resolves. */
function isTlsError(error: unknown): boolean {
  return /^ERR_(?:SSL|TLS)_|CERT|^UNABLE_TO_VERIFY|^INVALID_(?:CA|PURPOSE)$/.test(
    String((error as { code?: unknown }).code),
  );
}

/** Returns a stable message. OpenSSL's `message` varies between occurrences of the same error. */
function formatError(error: unknown): string {
  const { code, message, reason } = error as { code?: string; message?: string; reason?: string };
  if (code === 'ERR_SSL_WRONG_VERSION_NUMBER' || code === 'ERR_SSL_PACKET_LENGTH_TOO_LONG') {
    return 'the registry does not support TLS, and registryTLS.insecure is not set';
  }
  return sanitizeText(reason || message || code, 200);
}
