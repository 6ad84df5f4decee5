import type { MaintenanceWindow } from '#contract/windows.js';
import { CalendarClock, CalendarX, LockOpen, Moon, Snowflake, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatDateTime, formatNumber } from '../ui/format';
import { Card, EmptyState, Page } from '../ui/layout';
import { PagedList } from '../ui/List';
import { Badge } from '../ui/states';
import { HubTable, type Column } from '../ui/Table';

const STATE_BADGES = {
  Open: { icon: LockOpen, tone: 'Healthy' },
  Closed: { icon: Moon, tone: 'Idle' },
  Frozen: { icon: Snowflake, tone: 'Progressing' },
  Scheduled: { icon: CalendarClock, tone: 'Idle' },
  Ended: { icon: CalendarX, tone: 'Idle' },
  Invalid: { icon: TriangleAlert, tone: 'Failed' },
} as const;

const COLUMNS: Column<MaintenanceWindow>[] = [
  { title: 'Window', renderCell: ({ name }) => <b>{name}</b> },
  { title: 'Type', renderCell: ({ type }) => type },
  { title: 'State', renderCell: ({ state }) => <Badge {...STATE_BADGES[state]}>{state}</Badge> },
  { title: 'Time zone', renderCell: ({ timeZone }) => timeZone },
  { title: 'Clusters', kind: 'numeric', renderCell: ({ clusters }) => formatNumber(clusters) },
  { title: 'Frozen', kind: 'numeric', renderCell: ({ frozenClusters }) => formatNumber(frozenClusters) },
  { title: 'Modules', kind: 'labeled', renderCell: ({ modules }) => modules?.join(', ') ?? 'All' },
  { title: 'Current or next, in your time', kind: 'wide', renderCell: (window) => <Occurrence {...window} /> },
];

export function WindowsPage(): ReactNode {
  const emptyState = (
    <EmptyState icon={CalendarClock} title="No window exists, so changes are delivered at any time." />
  );
  return (
    <Page title="Windows" subtitle="When a driver may be reloaded or unloaded. A freeze overrides an open window.">
      <Card>
        <PagedList<MaintenanceWindow> path="/windows" params={{}} itemName="row" emptyState={emptyState}>
          {(windows) => (
            <HubTable rows={windows} columns={COLUMNS} getKey={({ name, timeZone }) => `${name}/${timeZone}`} />
          )}
        </PagedList>
      </Card>
    </Page>
  );
}

function Occurrence({ start, end, schedule, duration, error }: MaintenanceWindow): ReactNode {
  if (!start || !end) return error;
  return (
    <>
      {formatDateTime(start)} to {formatDateTime(end)}{' '}
      {schedule && (
        <p className="meta">
          <code>{schedule}</code> for {duration}
        </p>
      )}
    </>
  );
}
