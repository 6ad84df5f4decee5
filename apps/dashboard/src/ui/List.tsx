import type { Page } from '#contract/common.js';
import { useMutation } from '@tanstack/react-query';
import { ChevronLeft, ChevronRight, Download } from 'lucide-react';
import type { ReactNode } from 'react';
import { useLocation, useSearchParams } from 'react-router';
import { useApiQuery, useHub } from '../api/queries';
import { sendRequest, appendQuery, type Params } from '../api/client';
import { QueryResult, ErrorAlert, LoadingIndicator } from './QueryResult';
import { formatCount, formatNumber } from './format';
import { AppLink } from './links';
import { useUrlState } from './url-state';

const PAGE_SIZE = 50;

interface ListProps<T> {
  /** The REST path of the list, which is also the path of its page. */
  path: string;
  params?: Params;
  itemName: string;
  emptyState: ReactNode;
  children: (items: T[]) => ReactNode;
}

interface PagedListProps<T> extends ListProps<T> {
  /** By default, the previous rows are shown until the new `params` have loaded. If true, a loading state is shown. */
  shouldDiscardPreviousRows?: boolean;
}

/** A paginated list with its cursor in the URL. The CSV export includes all pages. */
export function PagedList<T>({
  path,
  params,
  itemName,
  emptyState,
  shouldDiscardPreviousRows,
  children,
}: PagedListProps<T>): ReactNode {
  const [{ cursor }] = useUrlState('cursor');
  const query = useApiQuery<Page<T>>(path, { ...params, cursor, limit: PAGE_SIZE });
  const isDiscarded = shouldDiscardPreviousRows && query.isPlaceholderData;
  return (
    <>
      {/* Above the rows and always mounted, so that applying a filter does not move the button. */}
      <div className="card-footer list-header">
        <span>{query.data && !isDiscarded && formatCount(query.data.total, itemName)}</span>
        <ExportButton path={path} params={params} />
      </div>
      {isDiscarded ? (
        <LoadingIndicator />
      ) : (
        <QueryResult query={query}>
          {({ items, nextCursor }) => (
            <>
              {items.length > 0 ? children(items) : emptyState}
              {(cursor ?? nextCursor) && (
                <footer className="card-footer">
                  <Pagination cursor={cursor} nextCursor={nextCursor} />
                </footer>
              )}
            </>
          )}
        </QueryResult>
      )}
    </>
  );
}

/** The first `limit` items of a list, with a link to the full list. */
export function ListPreview<T>(props: ListProps<T> & { limit: number }): ReactNode {
  const { path, params, itemName, emptyState, limit, children } = props;
  const query = useApiQuery<Page<T>>(path, { ...params, limit });
  return (
    <QueryResult query={query}>
      {({ items, total, nextCursor }) => (
        <>
          {items.length > 0 ? children(items) : emptyState}
          {nextCursor && <PreviewFooter {...{ path, params, itemName, total }} visibleCount={items.length} />}
        </>
      )}
    </QueryResult>
  );
}

type PreviewFooterProps = Pick<ListProps<unknown>, 'path' | 'params' | 'itemName'> & {
  visibleCount: number;
  total: number;
};

export function PreviewFooter({ path, params, itemName, visibleCount, total }: PreviewFooterProps): ReactNode {
  return (
    <footer className="card-footer">
      <span>
        {formatNumber(visibleCount)} of {formatCount(total, itemName)}
      </span>
      <AppLink path={path} params={params}>
        Show all
      </AppLink>
    </footer>
  );
}

/** The API has only forward cursors, so `previousCursors` is stored in the history state. */
function Pagination({ cursor = '', nextCursor }: { cursor?: string; nextCursor: string | null }): ReactNode {
  const [searchParams, setSearchParams] = useSearchParams();
  const previousCursors = (useLocation().state as string[] | null) ?? [];
  const navigateToPage = (pageCursor: string | null | undefined, state: string[]): void => {
    setSearchParams(appendQuery('', { ...Object.fromEntries(searchParams), cursor: pageCursor }), {
      state,
      preventScrollReset: true,
    });
    document.querySelector('.card:has(.pagination)')?.scrollIntoView();
  };
  return (
    <nav className="row pagination" aria-label="Pages">
      <button disabled={!cursor} onClick={() => navigateToPage(previousCursors.at(-1), previousCursors.slice(0, -1))}>
        <ChevronLeft /> {cursor && previousCursors.length === 0 ? 'First' : 'Previous'}
      </button>
      <button disabled={!nextCursor} onClick={() => navigateToPage(nextCursor, [...previousCursors, cursor])}>
        Next <ChevronRight />
      </button>
    </nav>
  );
}

/** Uses `fetch`, because a link cannot send the Authorization header. */
function ExportButton({ path, params }: { path: string; params?: Params }): ReactNode {
  const hub = useHub();
  const { mutate, isPending, error } = useMutation({
    mutationFn: async () => (await sendRequest(path, { params: { hub, ...params, format: 'csv' } })).blob(),
    onSuccess: (csv) => downloadBlob(csv, `${path.slice(1).replaceAll('/', '-')}.csv`),
  });
  return (
    <>
      {error && <ErrorAlert>{error.message}</ErrorAlert>}
      <button className="ghost" disabled={isPending} onClick={() => mutate()}>
        <Download /> Export CSV
      </button>
    </>
  );
}

function downloadBlob(content: Blob, fileName: string): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement('a'), { href, download: fileName }).click();
  URL.revokeObjectURL(href);
}
