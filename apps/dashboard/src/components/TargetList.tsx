import type { Target } from '#contract/fleet.js';
import type { ReactNode } from 'react';
import type { Params } from '../api/client';
import { RelativeTime } from '../ui/RelativeTime';
import { EmptyState } from '../ui/layout';
import { TargetLink } from '../ui/links';
import { PagedList } from '../ui/List';
import { StateBadge } from '../ui/states';
import { HubTable } from '../ui/Table';
import { SilencedBadge } from './SilencedBadge';
import { isReporting, NodeCounts } from './nodes';
import { TargetSyncStatus } from './sync-status';

/** Omits the module or the cluster if `params` already filters by it. */
export function formatTargetName(params: Params, { module, cluster }: Pick<Target, 'module' | 'cluster'>): string {
  if (params.module) return cluster;
  return params.cluster ? module : `${module} / ${cluster}`;
}

export function TargetList({ params }: { params: Params }): ReactNode {
  const isCurrent = !params.at;
  return (
    <PagedList<Target>
      path="/targets"
      params={params}
      itemName="target"
      emptyState={<EmptyState title="No target matches." />}
    >
      {(targets) => (
        <HubTable
          rows={targets}
          getKey={({ module, cluster }) => `${module}/${cluster}`}
          columns={[
            {
              title: 'Target',
              renderCell: (target) => (
                <TargetLink target={target} at={params.at}>
                  {formatTargetName(params, target)}
                </TargetLink>
              ),
            },
            {
              title: 'Health',
              renderCell: ({ state, silencedUntil }) => (
                <>
                  <StateBadge state={state} /> <SilencedBadge until={silencedUntil} />
                </>
              ),
            },
            { title: 'Message', kind: 'wide', renderCell: ({ message }) => message },
            isCurrent && {
              title: 'Nodes',
              kind: 'optional',
              renderCell: ({ state, components }) => isReporting(state) && <NodeCounts components={components} />,
            },
            {
              title: 'Applied',
              kind: 'labeled',
              renderCell: ({ appliedVersion }) => appliedVersion && <span className="version">{appliedVersion}</span>,
            },
            isCurrent && { title: 'Delivery', renderCell: ({ upToDate }) => <TargetSyncStatus upToDate={upToDate} /> },
            { title: 'Since', renderCell: ({ since }) => <RelativeTime time={since} /> },
          ]}
        />
      )}
    </PagedList>
  );
}
