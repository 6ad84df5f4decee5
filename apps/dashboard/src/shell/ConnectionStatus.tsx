import type { Hub } from '#contract/fleet.js';
import { ClockAlert, Eye, Megaphone, RefreshCwOff, WifiOff, type LucideIcon } from 'lucide-react';
import type { ReactNode } from 'react';
import { isClientError } from '../api/client';
import { useIsFresh, useVisibleHubs } from '../api/hubs';
import type { StreamState } from '../api/live-updates';
import { RelativeTime } from '../ui/RelativeTime';
import { formatShortDateTime, toIsoString } from '../ui/format';

/** The state of the heartbeat request and of the event stream. */
export interface ConnectionState {
  isConnected: boolean;
  error: Error | null;
  /** The time of the last successful response, in epoch milliseconds; 0 if there was none. */
  lastResponseTime: number;
  streamState: StreamState;
}

export function ConnectionStatus({ isConnected, streamState }: ConnectionState): ReactNode {
  const isStale = !useIsFresh();
  const [label, tone] = !isConnected
    ? ['Disconnected', 'Failed']
    : isStale
      ? ['Stale', 'Degraded']
      : streamState === 'open'
        ? ['Live', 'Progressing']
        : ['Polling', 'Idle'];
  return (
    <span className="connection-status" role="status" data-tone={tone}>
      {label}
    </span>
  );
}

export function Banners({ isConnected, error, lastResponseTime, streamState }: ConnectionState): ReactNode {
  const hubs = useVisibleHubs();
  return (
    <div className="banners">
      {!isConnected && (
        <Banner kind="error" icon={WifiOff} title={isClientError(error) ? 'No access.' : 'Disconnected.'}>
          {error?.message} {lastResponseTime > 0 && <LastSyncNotice time={toIsoString(lastResponseTime)} />}
        </Banner>
      )}
      {isConnected && hubs.length === 0 && (
        <Banner kind="warning" icon={ClockAlert} title="Stale.">
          No such hub has reported yet.
        </Banner>
      )}
      {isConnected && streamState === 'disconnected' && (
        <Banner kind="info" icon={RefreshCwOff} title="Live updates are interrupted.">
          The page refreshes every 30 s.
        </Banner>
      )}
      {hubs.map((hub) => (
        <HubBanners key={hub.name} hub={hub} />
      ))}
    </div>
  );
}

function HubBanners({ hub }: { hub: Hub }): ReactNode {
  return (
    <>
      {hub.stale && (
        <Banner kind="warning" icon={ClockAlert} title="Stale.">
          modfleet is not receiving updates from hub <b>{hub.name}</b>.{' '}
          {hub.observedAt && <LastSyncNotice time={hub.observedAt} />}
        </Banner>
      )}
      {hub.notice && (
        <Banner kind="notice" icon={Megaphone} title={`Hub ${hub.name}:`}>
          {hub.notice}
        </Banner>
      )}
      {hub.mode === 'observe' && (
        <Banner kind="info" icon={Eye} title="Observe mode.">
          modfleet reports on hub <b>{hub.name}</b>, and delivers nothing there.
        </Banner>
      )}
    </>
  );
}

function LastSyncNotice({ time }: { time: string }): ReactNode {
  return (
    <>
      The data was last synced on {formatShortDateTime(time)} (<RelativeTime time={time} />
      ), and may be outdated.
    </>
  );
}

interface BannerProps {
  kind: 'error' | 'warning' | 'notice' | 'info';
  icon: LucideIcon;
  title: string;
  children: ReactNode;
}

function Banner({ kind, icon: Icon, title, children }: BannerProps): ReactNode {
  return (
    <p className={`banner ${kind}`} role={kind === 'info' ? 'status' : 'alert'}>
      <Icon />
      <span>
        <strong>{title}</strong> {children}
      </span>
    </p>
  );
}
