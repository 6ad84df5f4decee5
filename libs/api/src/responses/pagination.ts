import type { Page } from '#contract/common.js';
import { ServiceError } from '#fleet/service-error.js';

export interface PageRequest {
  limit: number;
  cursor?: string;
}

export type PageLoader<T> = (request: PageRequest) => Promise<Page<T>>;

export const MAX_PAGE_SIZE = 1000;

/** Yields `firstPage`, then lazily loads each following page. */
export async function* iteratePages<T>(firstPage: Page<T>, loadPage: PageLoader<T>): AsyncGenerator<Page<T>> {
  let page = firstPage;
  yield page;
  while (page.nextCursor !== null) yield (page = await loadPage({ limit: MAX_PAGE_SIZE, cursor: page.nextCursor }));
}

/** One page of a list that is in memory. Its cursor is an offset. */
export function slicePage<T>(items: readonly T[], { limit, cursor = '0' }: PageRequest): Omit<Page<T>, 'stale'> {
  if (!/^\d{1,9}$/.test(cursor)) throw new ServiceError('invalid', 'cursor must be the nextCursor of an earlier page.');
  const endIndex = Number(cursor) + limit;
  return {
    items: items.slice(Number(cursor), endIndex),
    total: items.length,
    nextCursor: endIndex < items.length ? String(endIndex) : null,
  };
}
