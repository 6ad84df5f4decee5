import type { Module, Target } from '#contract/fleet.js';
import { CircleHelp, ClockArrowUp, GitCommitHorizontal } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatNumber } from '../ui/format';

/** Uses other icons and colors than the health badges, because `upToDate` does not imply healthy. */
function SyncStatus({ upToDate, children }: { upToDate: boolean | null; children: ReactNode }): ReactNode {
  const Icon = upToDate ? GitCommitHorizontal : upToDate === null ? CircleHelp : ClockArrowUp;
  const title = upToDate === null ? 'With container.version set, counts do not show what nodes run' : undefined;
  return (
    <span className={upToDate === false ? 'sync out-of-date' : 'sync'} title={title}>
      <Icon /> {children}
    </span>
  );
}

export function TargetSyncStatus({ upToDate }: Pick<Target, 'upToDate'>): ReactNode {
  const label = upToDate ? 'Up to date' : upToDate === null ? 'Applied, version unknown' : 'Out of date';
  return <SyncStatus upToDate={upToDate}>{label}</SyncStatus>;
}

export function ModuleSyncStatus({ targets, applied, upToDate, upToDateUnknown }: Module): ReactNode {
  if (targets === 0) return null;
  const formatRatio = (count: number): string => `${formatNumber(count)}/${formatNumber(targets)}`;
  if (upToDateUnknown > 0 && upToDate + upToDateUnknown === targets)
    return <SyncStatus upToDate={null}>{formatRatio(applied)} applied</SyncStatus>;
  return <SyncStatus upToDate={upToDate === targets}>{formatRatio(upToDate)} up to date</SyncStatus>;
}
