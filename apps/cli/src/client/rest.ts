import type { IncomingMessage } from 'node:http';
import type { Page } from '#contract/common.js';
import { ServiceError } from '#fleet/service-error.js';
import { UsageError } from '../exit.js';
import type { ConnectionOptions } from './connection.js';
import { readJsonObject, type Endpoint } from './endpoints/endpoint.js';
import { selectEndpoint } from './endpoints/select-endpoint.js';

/** Unescaped path segments under /api/v1: `['targets', module, cluster]`. */
export type Path = readonly string[];
export type Query = Record<string, string | number | undefined>;

const MAX_PAGE_SIZE = 1000;

/** A REST API client. It throws only `ServiceError` and `UsageError`, with one-line messages. */
export class RestClient {
  private endpoint?: Promise<Endpoint>;

  constructor(
    private readonly options: ConnectionOptions,
    private readonly signal?: AbortSignal,
  ) {}

  getEndpoint(): Promise<Endpoint> {
    return (this.endpoint ??= selectEndpoint(this.options, this.signal));
  }

  async get<T>(path: Path, query: Query = {}): Promise<T> {
    return this.readJson<T>(await this.openResponse(path, query));
  }

  async post<T>(path: Path, body: unknown, query: Query = {}): Promise<T> {
    return this.readJson<T>(await this.openResponse(path, query, JSON.stringify(body)));
  }

  /** Fetches and merges pages, until the last page or `maxItems` items. */
  async list<T>(path: Path, query: Query = {}, maxItems = Infinity): Promise<Page<T>> {
    const mergedPage: Page<T> = { items: [], total: 0, nextCursor: null, stale: false };
    do {
      const limit = Math.min(MAX_PAGE_SIZE, maxItems - mergedPage.items.length);
      const page = await this.get<Page<T>>(path, { ...query, limit, cursor: mergedPage.nextCursor ?? undefined });
      mergedPage.items.push(...page.items);
      Object.assign(mergedPage, {
        total: page.total,
        nextCursor: page.nextCursor,
        stale: mergedPage.stale || page.stale,
      });
    } while (mergedPage.nextCursor !== null && mergedPage.items.length < maxItems);
    return mergedPage;
  }

  /** Yields the chunks of a streaming response body. */
  async *stream(path: Path, query: Query): AsyncGenerator<Buffer> {
    const response = await this.openResponse(path, query);
    try {
      yield* response;
    } catch (error) {
      throw (await this.getEndpoint()).toConnectionError(error as Error);
    }
  }

  /** Returns a 2xx response whose body has not been read. Throws for any other status. */
  private async openResponse(path: Path, query: Query, body?: string): Promise<IncomingMessage> {
    // URL normalization would turn an empty, `.` or `..` segment into another route.
    const dotSegment = path.find((segment) => /^\.{0,2}$/.test(segment));
    if (dotSegment !== undefined) throw new UsageError(`"${dotSegment}" is not a valid resource name`);
    const parameters = new URLSearchParams();
    for (const [name, value] of Object.entries(query)) if (value !== undefined) parameters.set(name, String(value));
    const queryString = parameters.size > 0 ? `?${parameters.toString()}` : '';
    const request = {
      path: `/api/v1/${path.map(encodeURIComponent).join('/')}${queryString}`,
      body,
      signal: this.signal,
    };
    const endpoint = await this.getEndpoint();
    const response = await endpoint.sendRequest(request);
    if (response.statusCode! < 300) return response;
    const { detail } = await this.readJson<{ detail?: unknown }>(response);
    if (typeof detail !== 'string') throw endpoint.toUnexpectedResponseError(response);
    throw toHttpError(response.statusCode!, detail);
  }

  private async readJson<T>(response: IncomingMessage): Promise<T> {
    return readJsonObject<T>(await this.getEndpoint(), response);
  }
}

/** Whether a retry may succeed. */
export function isUnavailableError(error: unknown): error is ServiceError {
  return error instanceof ServiceError && error.kind === 'unavailable';
}

function toHttpError(status: number, detail: string): Error {
  if (status === 400) return new UsageError(detail);
  if (status === 401)
    return new ServiceError('invalid', 'Not signed in: set --token or MODFLEET_TOKEN to a current token of the hub');
  if (status === 404) return new ServiceError('notFound', detail);
  return new ServiceError(status >= 500 || status === 429 ? 'unavailable' : 'invalid', detail);
}
