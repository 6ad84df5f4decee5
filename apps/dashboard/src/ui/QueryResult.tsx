import type { UseQueryResult } from '@tanstack/react-query';
import { CircleAlert } from 'lucide-react';
import { createContext, use, type ReactNode } from 'react';
import { isClientError } from '../api/client';
import { ServiceStatusContext } from '../api/hubs';
import { EmptyState } from './layout';

/** Whether the enclosing `QueryResult` shows placeholder data from the previous query parameters. */
export const PlaceholderContext = createContext(false);

interface QueryResultProps<T> {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}

/** Renders the loading, error or success state of `query`. After a failed refetch, the previous data is grayed out. */
export function QueryResult<T extends { stale: boolean }>({ query, children }: QueryResultProps<T>): ReactNode {
  const { isConnected } = use(ServiceStatusContext);
  const { data, error } = query;
  if (error && (!data || isClientError(error)))
    return <QueryError error={error} onRetry={() => void query.refetch()} />;
  if (!data) return <LoadingIndicator />;
  return (
    <div
      className={`query-result ${error ? 'disconnected' : data.stale ? 'stale' : ''}`}
      aria-busy={query.isPlaceholderData}
    >
      {error && isConnected && <ErrorAlert>This could not be refreshed. {error.message}</ErrorAlert>}
      <PlaceholderContext value={query.isPlaceholderData}>{children(data)}</PlaceholderContext>
    </div>
  );
}

export function LoadingIndicator(): ReactNode {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

function QueryError({ error, onRetry }: { error: Error; onRetry: () => void }): ReactNode {
  return (
    <div role="alert" className="error-state">
      <EmptyState icon={CircleAlert} title={error.message}>
        {!isClientError(error) && <button onClick={onRetry}>Try again</button>}
      </EmptyState>
    </div>
  );
}

export function ErrorAlert({ children }: { children: ReactNode }): ReactNode {
  return (
    <p className="alert" role="alert" data-tone="Failed">
      <CircleAlert />
      <span>{children}</span>
    </p>
  );
}
