import { QueryClient, useQuery, type UseQueryResult } from '@tanstack/react-query';
import { useSearchParams } from 'react-router';
import { fetchJson, type Params } from './client';

export const REQUEST_TIMEOUT_MS = 30_000;

/** The maximum `limit` of the REST API. */
export const MAX_PAGE_SIZE = 1000;

/** Events trigger refetches. Polling updates the time-dependent values, for which there is no event. */
const POLL_INTERVAL_MS = 30_000;

export function createQueryClient(): QueryClient {
  // By default, queries pause while the browser is offline, and cached data would appear current.
  const failFastOptions = { networkMode: 'always', retry: false } as const;
  return new QueryClient({
    defaultOptions: {
      queries: { ...failFastOptions, gcTime: 30_000, refetchInterval: POLL_INTERVAL_MS },
      mutations: failFastOptions,
    },
  });
}

/** Returns the `hub` URL parameter. Undefined selects all hubs. */
export const useHub = (): string | undefined => useSearchParams()[0].get('hub') ?? undefined;

interface ApiQueryOptions {
  /** Adds parameters that depend on the time of each fetch. */
  getTimeParams?: (now: number) => Params;
  enabled?: boolean;
}

/** Queries `path` for the selected hub. */
export function useApiQuery<T>(
  path: string,
  queryParams: Params = {},
  { getTimeParams, enabled }: ApiQueryOptions = {},
): UseQueryResult<T> {
  const params = { hub: useHub(), ...queryParams };
  const resourceKey = JSON.stringify([path, params.hub, queryParams.at]);
  return useQuery<T>({
    queryKey: [resourceKey, params, getTimeParams?.(0)],
    enabled,
    queryFn: ({ signal }) =>
      fetchJson<T>(path, {
        params: { ...params, ...getTimeParams?.(Date.now()) },
        signal: AbortSignal.any([signal, AbortSignal.timeout(REQUEST_TIMEOUT_MS)]),
      }),
    // Keep the previous data while a filter changes, but not when the path, `hub` or `at` changes.
    placeholderData: (previousData, query) => (query?.queryKey[0] === resourceKey ? previousData : undefined),
    // Historical data is immutable.
    ...(queryParams.at ? { staleTime: 'static', refetchInterval: false } : {}),
  });
}
