import { formatAction, formatRollbackProgress } from '#contract/rollout-text.js';
import type { Rollout } from '#contract/rollout.js';
import type { ReactNode } from 'react';
import { RevisionLink } from '../../components/RevisionLabel';
import { RolloutBadge } from '../../components/RolloutBadge';
import { RelativeTime } from '../../ui/RelativeTime';
import { formatCount, formatNumber } from '../../ui/format';
import { Card } from '../../ui/layout';
import { TargetLink } from '../../ui/links';
import { StateBadge } from '../../ui/states';
import { Table } from '../../ui/Table';
import { ActionButtons } from './ActionButtons';
import { MetricGates } from './MetricGates';
import { Waves } from './Waves';

export interface RolloutProps {
  hub: string;
  module: string;
  rollout: Rollout;
}

export function RolloutCard({ title = 'Rollout', ...props }: RolloutProps & { title?: ReactNode }): ReactNode {
  const { rollout } = props;
  return (
    <Card title={title} className="rollout" actions={<ActionButtons {...props} />}>
      <div className="item">
        <RolloutBadge phase={rollout.phase} />
        <div>
          <p className="item-title">{rollout.message}</p>
          <RevisionSummary {...props} />
        </div>
      </div>
      <Waves {...rollout} />
      <ClusterMessages {...props} state="Failed" items={rollout.failures} />
      <ClusterMessages {...props} state="Blocked" items={rollout.pendingRollbacks} prefix="Not rolled back: " />
      <MetricGates {...props} />
      <ExcusedClusters {...props} />
      <details className="rollout-history">
        <summary>
          {formatCount(rollout.revisions.length, 'revision')}, {formatCount(rollout.actions.length, 'action')}
        </summary>
        <RolloutHistory {...props} />
      </details>
    </Card>
  );
}

function RevisionSummary({ hub, module, rollout }: RolloutProps): ReactNode {
  const { revision, version, lastGood, lastGoodVersion, startedAt, rollback } = rollout;
  return (
    <p className="row meta">
      <span>
        Revision <RevisionLink {...{ hub, module, revision, version }} />, started <RelativeTime time={startedAt} />
      </span>
      <span>
        Last good:{' '}
        {lastGood ? (
          <RevisionLink hub={hub} module={module} revision={lastGood} version={lastGoodVersion} />
        ) : (
          'none yet'
        )}
      </span>
      {rollback && <b>{formatRollbackProgress(rollback)}</b>}
    </p>
  );
}

function ExcusedClusters({ hub, module, rollout: { waves, excusedClusters } }: RolloutProps): ReactNode {
  const excusedCount = waves.reduce((sum, wave) => sum + wave.excused, 0);
  if (excusedClusters.length === 0) return null;
  return (
    <details className="excused">
      <summary>
        {formatCount(excusedCount, 'excused cluster')}: neither passed nor failed, and no wave waits for them
      </summary>
      <Table
        rows={excusedClusters}
        getKey={({ cluster }) => cluster}
        columns={[
          {
            title: 'Cluster',
            renderCell: ({ cluster }) => <TargetLink target={{ hub, module, cluster }}>{cluster}</TargetLink>,
          },
          { title: 'Cause', kind: 'wide', renderCell: ({ message }) => message },
        ]}
      />
      {excusedCount > excusedClusters.length && (
        <p className="card-footer">The first {excusedClusters.length} are listed.</p>
      )}
    </details>
  );
}

interface ClusterMessagesProps extends RolloutProps {
  state: 'Failed' | 'Blocked';
  items: Rollout['failures'];
  prefix?: string;
}

function ClusterMessages({ hub, module, state, items, prefix }: ClusterMessagesProps): ReactNode {
  if (items.length === 0) return null;
  return (
    <ul className="items">
      {items.map(({ cluster, message }) => (
        <li key={cluster} className="item">
          <StateBadge state={state} />
          <p className="item-title">
            <TargetLink target={{ hub, module, cluster }}>{cluster}</TargetLink> {prefix}
            {message}
          </p>
        </li>
      ))}
    </ul>
  );
}

function RolloutHistory({ hub, module, rollout: { revisions, actions } }: RolloutProps): ReactNode {
  const renderRevision = ({ revision, version }: Pick<Rollout, 'revision' | 'version'>): ReactNode => (
    <RevisionLink {...{ hub, module, revision, version }} />
  );
  return (
    <>
      <Table
        rows={revisions}
        getKey={(row) => row.revision}
        columns={[
          { title: 'Revision', renderCell: renderRevision },
          { title: 'Outcome', kind: 'wide', renderCell: (row) => row.outcome },
          { title: 'Clusters', kind: 'numeric', renderCell: (row) => formatNumber(row.clusters) },
          { title: 'Created', renderCell: (row) => <RelativeTime time={row.createdAt} /> },
        ]}
      />
      {actions.length > 0 && (
        <Table
          rows={actions}
          getKey={(_, index) => index}
          columns={[
            { title: 'Action', kind: 'wide', renderCell: formatAction },
            { title: 'By', renderCell: (row) => row.by },
            { title: 'Revision', renderCell: renderRevision },
            { title: 'Time', renderCell: (row) => <RelativeTime time={row.at} /> },
          ]}
        />
      )}
    </>
  );
}
