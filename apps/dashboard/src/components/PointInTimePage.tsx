import type { Summary } from '#contract/fleet.js';
import { History } from 'lucide-react';
import { use, type ReactNode } from 'react';
import { ServiceStatusContext } from '../api/hubs';
import { useApiQuery } from '../api/queries';
import { formatDateTime } from '../ui/format';
import { Card, EmptyState, Page, type PageHeader } from '../ui/layout';
import { AppLink } from '../ui/links';
import { QueryResult } from '../ui/QueryResult';
import { useUrlState } from '../ui/url-state';
import { TimePicker, TimePresets } from './time-controls';

/** A page with controls for the `at` URL parameter. If `at` is set, `children` show the state at that time. */
export function PointInTimePage({ children, ...header }: PageHeader & { children: ReactNode }): ReactNode {
  const [{ at }, updateUrl] = useUrlState('at');
  const selectTime = (time?: string): void => updateUrl({ at: time });
  return (
    <Page
      {...header}
      actions={
        <>
          <TimePresets label="State at" onSelect={selectTime} />
          <TimePicker at={at} onSelect={selectTime} />
        </>
      }
    >
      {at ? (
        <HistoricalView at={at} onExit={() => selectTime()}>
          {children}
        </HistoricalView>
      ) : (
        children
      )}
    </Page>
  );
}

interface HistoricalViewProps {
  at: string;
  onExit: () => void;
  children: ReactNode;
}

/** Shows a notice that `children` have the state at time `at`, and whether data was collected at that time. */
function HistoricalView({ at, onExit, children }: HistoricalViewProps): ReactNode {
  const { isConnected } = use(ServiceStatusContext);
  const summaryQuery = useApiQuery<Summary>('/summary', { at });
  return (
    <>
      <p className="alert" role="status" data-tone="Progressing">
        <History />
        <span>
          Showing the <b>historical state at {formatDateTime(at)}</b>.{' '}
          {summaryQuery.data?.stale &&
            summaryQuery.data.observedAt &&
            'No data was collected at that time, so this is the last state recorded before it. '}
          A target's link opens it as it is now.
        </span>
        <button onClick={onExit}>Back to now</button>
      </p>
      <QueryResult query={summaryQuery}>
        {({ hubs, observedAt }) =>
          observedAt ? (
            // Rows are marked by their hub's freshness at that time.
            <ServiceStatusContext value={{ hubs, isConnected }}>{children}</ServiceStatusContext>
          ) : (
            <Card>
              <EmptyState icon={History} title="No data for that time.">
                The history starts later. Choose a later time, or a bar of the{' '}
                <AppLink path="/history">history chart</AppLink>.
              </EmptyState>
            </Card>
          )
        }
      </QueryResult>
    </>
  );
}
