import { formatReloads, formatWrite, listEffects } from '#contract/plan-text.js';
import type { ClusterList, Plan } from '#contract/plan.js';
import { ClockAlert, RefreshCw } from 'lucide-react';
import type { ReactNode } from 'react';
import { Diff } from '../../components/Diff';
import { RevisionLabel } from '../../components/RevisionLabel';
import { Issues } from '../../components/Issues';
import { formatCount, formatNumber } from '../../ui/format';
import { Card } from '../../ui/layout';
import { StateBadge } from '../../ui/states';
import { Table } from '../../ui/Table';
import { ClusterNames } from './ClusterNames';
import { ScheduleCard } from './ScheduleCard';

export function PlanResult(plan: Plan): ReactNode {
  return (
    <>
      {plan.stale && (
        <p className="alert" data-tone="Degraded">
          <ClockAlert /> This preview is based on stale data.
        </p>
      )}
      <Issues faults={plan.faults} />
      {plan.revision && <ImpactCard {...plan} />}
      {plan.revision && <ImmediateWritesCard {...plan} />}
      <BlockedClustersCard {...plan} />
      {plan.unavailableImages.length > 0 && <UnavailableImagesCard {...plan} />}
      <Issues warnings={plan.warnings} />
      {plan.waves.length > 0 && <WavesCard {...plan} />}
      {plan.schedule.length > 0 && <ScheduleCard {...plan} />}
      {plan.diffs.map((diff, index) => (
        <DiffCard key={index} {...diff} />
      ))}
    </>
  );
}

function ImpactCard(plan: Plan): ReactNode {
  return (
    <Card
      title={`Effect of ${plan.module}`}
      actions={<RevisionLabel revision={plan.revision} version={plan.version} />}
    >
      {plan.reloading.count > 0 && (
        <p className="alert" data-tone="Degraded">
          <RefreshCw /> {formatReloads(plan)}
        </p>
      )}
      <ClusterListTable title="Effect" rows={listEffects(plan)} />
    </Card>
  );
}

function ImmediateWritesCard({ immediateWrites, rollout }: Plan): ReactNode {
  return (
    <Card title="Immediately after the edit">
      {immediateWrites.length > 0 && (
        <ClusterListTable title="Write" rows={immediateWrites.map((write) => [formatWrite(write), write])} />
      )}
      <p className="card-footer meta">
        {immediateWrites.length === 0 && 'No work is written. '}
        {rollout && `Rollout ${rollout.phase}: ${rollout.message}`}
      </p>
    </Card>
  );
}

function ClusterListTable({ title, rows }: { title: string; rows: [name: string, list: ClusterList][] }): ReactNode {
  return (
    <Table
      rows={rows}
      getKey={([name]) => name}
      columns={[
        { title, renderCell: ([name]) => <b>{name.charAt(0).toUpperCase() + name.slice(1)}</b> },
        { title: 'Clusters', kind: 'numeric', renderCell: ([, clusterList]) => formatNumber(clusterList.count) },
        { title: 'Names', kind: 'wide', renderCell: ([, clusterList]) => <ClusterNames {...clusterList} /> },
      ]}
    />
  );
}

function UnavailableImagesCard({ unavailableImages }: Plan): ReactNode {
  return (
    <Card title="Images that are not available yet">
      <Table
        rows={unavailableImages}
        getKey={({ image }) => image}
        columns={[
          { title: 'Image', kind: 'wide', renderCell: ({ image, message }) => <code title={message}>{image}</code> },
        ]}
      />
    </Card>
  );
}

function BlockedClustersCard({ blocked, waiting, uncoveredKernels }: Plan): ReactNode {
  const groups = [
    ...blocked.map((clusterList) => ({ ...clusterList, badge: <StateBadge state="Blocked" /> })),
    ...waiting.map((clusterList) => ({ ...clusterList, badge: <StateBadge state="Progressing">Waiting</StateBadge> })),
    ...uncoveredKernels.map((clusterList) => ({
      ...clusterList,
      badge: <StateBadge state="Degraded">Uncovered</StateBadge>,
      message: `No mapping covers kernel ${clusterList.kernel}`,
    })),
  ];
  if (groups.length === 0) return null;
  return (
    <Card title="Blocked or uncovered clusters">
      <ul className="items">
        {groups.map(({ badge, message, ...clusterList }, index) => (
          <li key={index} className="item">
            {badge}
            <div>
              <p className="item-title">{message}</p>
              <ClusterNames {...clusterList} />
            </div>
            <p className="item-counts">{formatCount(clusterList.count, 'cluster')}</p>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function WavesCard({ waves }: Plan): ReactNode {
  return (
    <Card title="Waves">
      <Table
        rows={waves}
        getKey={(wave) => wave.name}
        columns={[
          { title: 'Wave', renderCell: (wave) => <b>{wave.name}</b> },
          { title: 'Approval', renderCell: (wave) => wave.approval },
          { title: 'Clusters', kind: 'numeric', renderCell: (wave) => formatNumber(wave.count) },
          { title: 'Names', kind: 'wide', renderCell: (wave) => <ClusterNames {...wave} /> },
        ]}
      />
    </Card>
  );
}

function DiffCard({ diff, ...clusterList }: Plan['diffs'][number]): ReactNode {
  return (
    <Card title={`Diff on ${formatCount(clusterList.count, 'cluster')}`} actions={<ClusterNames {...clusterList} />}>
      <Diff text={diff} />
    </Card>
  );
}
