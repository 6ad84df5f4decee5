import { Readable } from 'node:stream';
import { Injectable } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import type { Page } from '#contract/common.js';
import { toCsv, type CsvLayout } from './csv.js';
import { iteratePages, MAX_PAGE_SIZE, type PageLoader, type PageRequest } from './pagination.js';
import { ResponseCache } from './response-cache.js';

type FormatQuery = { format?: 'json' | 'csv' };
type ListQuery = PageRequest & FormatQuery;

interface ListSource<Query, Item> {
  csvLayout: CsvLayout<Item>;
  loadPage: (query: Query) => Promise<Page<Item>>;
  /** Serves JSON through `sendCachedJson`. */
  isCached?: boolean;
}

/** Sends query results in the requested format. */
@Injectable()
export class ResponseWriter {
  constructor(private readonly cache: ResponseCache) {}

  /** Sends JSON from the cache, for frequently polled routes. The key is the URL, as all authorized users get the same body. */
  async sendCachedJson(reply: FastifyReply, loadValue: () => Promise<object>): Promise<void> {
    const body = await this.cache.getOrLoadBody(reply.request.url, loadValue);
    void reply.type('application/json; charset=utf-8').send(body);
  }

  /** Sends one page as JSON, or all pages as CSV. */
  async sendList<Query extends ListQuery, Item>(
    reply: FastifyReply,
    query: Query,
    { csvLayout, loadPage, isCached }: ListSource<Query, Item>,
  ): Promise<void> {
    if (isCsvRequested(reply, query)) return sendCsv(reply, csvLayout, (page) => loadPage({ ...query, ...page }));
    if (isCached) return this.sendCachedJson(reply, () => loadPage(query));
    void reply.send(await loadPage(query));
  }

  /** Sends `item` as JSON, or its rows as CSV. */
  async sendItem<Item extends { stale: boolean }>(
    reply: FastifyReply,
    query: FormatQuery,
    csvLayout: CsvLayout<Item>,
    item: Item,
  ): Promise<void> {
    if (!isCsvRequested(reply, query)) return void reply.send(item);
    return sendCsv(reply, csvLayout, () =>
      Promise.resolve({ items: [item], total: 1, nextCursor: null, stale: item.stale }),
    );
  }
}

function isCsvRequested({ request }: FastifyReply, { format }: FormatQuery): boolean {
  return format ? format === 'csv' : request.headers.accept?.startsWith('text/csv') === true;
}

/** An error on the first page yields a problem document. An error on a later page closes the connection. */
async function sendCsv<T>(reply: FastifyReply, layout: CsvLayout<T>, loadPage: PageLoader<T>): Promise<void> {
  const pages = iteratePages(await loadPage({ limit: MAX_PAGE_SIZE }), loadPage);
  void reply
    .type('text/csv; charset=utf-8')
    .header('content-disposition', `attachment; filename="${layout.name}.csv"`)
    .send(Readable.from(toCsv(layout, pages), { objectMode: false }));
}
