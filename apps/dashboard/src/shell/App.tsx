import type { Summary } from '#contract/fleet.js';
import { QueryClientProvider, useQuery, useQueryClient } from '@tanstack/react-query';
import { useEffect, useMemo, useState, type ReactNode } from 'react';
import { NavigationType, Outlet, ScrollRestoration, useLocation, useNavigationType } from 'react-router';
import { createQueryClient } from '../api/queries';
import { fetchJson } from '../api/client';
import { ServiceStatusContext, useIsFresh } from '../api/hubs';
import { useLiveUpdates } from '../api/live-updates';
import { useSignInRequired } from '../api/session';
import { DialogProvider } from '../ui/DialogProvider';
import { LoadingIndicator } from '../ui/QueryResult';
import { Sidebar } from './Sidebar';
import { SignIn } from './SignIn';
import { Banners, ConnectionStatus, type ConnectionState } from './ConnectionStatus';

/** Neither a stale hub nor a lost connection produces an event, so both are detected by polling. */
const HEARTBEAT_INTERVAL_MS = 5000;
const HEARTBEAT_TIMEOUT_MS = 10_000;

/** Each session gets a new query cache, so that a user never sees the previous user's data. */
export function App(): ReactNode {
  return useSignInRequired() ? (
    <QueryCacheProvider key="out" content={<SignIn />} />
  ) : (
    <QueryCacheProvider key="in" content={<ServiceStatusProvider />} />
  );
}

function QueryCacheProvider({ content }: { content: ReactNode }): ReactNode {
  const [client] = useState(createQueryClient);
  return <QueryClientProvider client={client}>{content}</QueryClientProvider>;
}

/** Renders the pages only after the first heartbeat request, which detects whether sign-in is required. */
function ServiceStatusProvider(): ReactNode {
  const { data, error, isFetched, dataUpdatedAt } = useQuery({
    queryKey: ['heartbeat'],
    queryFn: () => fetchJson<Summary>('/summary', { signal: AbortSignal.timeout(HEARTBEAT_TIMEOUT_MS) }),
    refetchInterval: HEARTBEAT_INTERVAL_MS,
  });
  const isConnected = !!data && !error;
  const status = useMemo(() => ({ hubs: data?.hubs ?? [], isConnected }), [data?.hubs, isConnected]);
  if (!isFetched) return <LoadingIndicator />;
  return (
    <ServiceStatusContext value={status}>
      <Shell isConnected={isConnected} error={error} lastResponseTime={dataUpdatedAt} />
    </ServiceStatusContext>
  );
}

/** Navigation unmounts the focused link. Focuses `main`, so that the tab order continues in the new page. */
function restoreFocus(mainElement: HTMLElement | null): void {
  if (document.activeElement === document.body) mainElement?.focus({ preventScroll: true });
}

function Shell(props: Omit<ConnectionState, 'streamState'>): ReactNode {
  const connection = { ...props, streamState: useLiveUpdates() };
  const { pathname } = useLocation();
  const isPushNavigation = useNavigationType() === NavigationType.Push;
  const isFresh = useIsFresh();
  const client = useQueryClient();
  // Refetch when an outage ends: it produces no event, and the cached responses are still marked as stale.
  useEffect(() => (isFresh ? undefined : () => void client.invalidateQueries()), [client, isFresh]);
  return (
    <div className="shell">
      <a className="skip-link" href="#content">
        Skip to the content
      </a>
      <Sidebar connectionStatus={<ConnectionStatus {...connection} />} />
      <div className="main-column">
        <Banners {...connection} />
        <main
          id="content"
          ref={isPushNavigation ? restoreFocus : undefined}
          key={pathname}
          tabIndex={-1}
          className={isFresh ? undefined : connection.isConnected ? 'stale' : 'disconnected'}
        >
          <DialogProvider>
            <Outlet />
          </DialogProvider>
        </main>
      </div>
      <ScrollRestoration />
    </div>
  );
}
