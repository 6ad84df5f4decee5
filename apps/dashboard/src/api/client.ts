import { expireSession, getStoredToken } from './session';

export type Params = Record<string, string | number | null | undefined>;

interface RequestOptions {
  params?: Params;
  /** If set, the request is a POST. */
  body?: unknown;
  token?: string;
  signal?: AbortSignal;
}

class ApiError extends Error {
  /** `status` is 0 if there was no response. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Whether `error` is a 4xx response other than 429, for which a retry cannot succeed. */
export const isClientError = (error: unknown): boolean =>
  error instanceof ApiError && error.status >= 400 && error.status < 500 && error.status !== 429;

export const buildPath = (...segments: string[]): string => `/${segments.map(encodeURIComponent).join('/')}`;

export function appendQuery(path: string, params: Params = {}): string {
  const entries = Object.entries(params).filter(([, value]) => value);
  const query = new URLSearchParams(entries.map(([name, value]) => [name, String(value)])).toString();
  return query ? `${path}?${query}` : path;
}

/** Returns a 2xx response, or throws an `ApiError`. A 401 also signs the user out. */
export async function sendRequest(path: string, options: RequestOptions = {}): Promise<Response> {
  const response = await fetch(appendQuery(`/api/v1${path}`, options.params), buildRequestInit(options)).catch(
    throwConnectionError,
  );
  if (response.status === 401) expireSession();
  if (!response.ok) throw new ApiError(response.status, await readErrorDetail(response));
  return response;
}

export async function fetchJson<T>(path: string, options?: RequestOptions): Promise<T> {
  const response = await sendRequest(path, options);
  return (await response.json().catch(throwConnectionError)) as T;
}

function buildRequestInit({ body, signal, token = getStoredToken() ?? undefined }: RequestOptions): RequestInit {
  const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
  if (body === undefined) return { headers, signal, cache: 'no-store' };
  headers['content-type'] = 'application/json';
  return { headers, signal, method: 'POST', body: JSON.stringify(body) };
}

function throwConnectionError(): never {
  throw new ApiError(0, 'The service is not responding.');
}

/** Falls back to the status code if the body is not problem JSON, such as a proxy's error page. */
async function readErrorDetail(response: Response): Promise<string> {
  const problem = (await response.json().catch(() => null)) as { detail?: string; title?: string } | null;
  return problem?.detail ?? problem?.title ?? `The service returned HTTP ${response.status}.`;
}
