import type { Cluster } from '#contract/fleet.js';
import type { ReactNode } from 'react';
import { useParams } from 'react-router';
import { Chips, formatLabelPairs } from '../components/Chips';
import { ClusterNodesCard } from '../components/nodes';
import { TargetList } from '../components/TargetList';
import { Timeline } from '../components/Transitions';
import { formatCount, formatNumber } from '../ui/format';
import { DetailPage } from '../ui/DetailPage';
import { Card, DescriptionList } from '../ui/layout';
import { StateBadge } from '../ui/states';
import { AddSilenceButton } from './silences/AddSilenceButton';

export function ClusterPage(): ReactNode {
  return (
    <DetailPage<Cluster>
      section="Clusters"
      names={[useParams().name!]}
      getHeader={({ name, state, states, targets }) => ({
        actions: <AddSilenceButton cluster={name} />,
        badges: <StateBadge state={state} />,
        subtitle: targets
          ? `${formatNumber(states.Healthy)} of ${formatCount(targets, 'module')} healthy.`
          : 'No module selects it.',
      })}
    >
      {(cluster) => <ClusterView {...cluster} />}
    </DetailPage>
  );
}

function ClusterView(cluster: Cluster): ReactNode {
  const { name } = cluster;
  return (
    <>
      <Card title="Modules">
        <TargetList params={{ cluster: name }} />
      </Card>
      <ClusterDetails {...cluster} />
      <ClusterNodesCard cluster={name} />
      <Timeline params={{ cluster: name }} />
    </>
  );
}

function ClusterDetails({ hub, available, kubernetesVersion, kernels, labels, agentFinding }: Cluster): ReactNode {
  return (
    <Card title="Details">
      <DescriptionList
        entries={{
          Connection: available ? 'Available' : <StateBadge state="Unreachable" />,
          ...(agentFinding && {
            Agent: (
              <>
                <StateBadge state={agentFinding.state}>{agentFinding.reason}</StateBadge> {agentFinding.message}
              </>
            ),
          }),
          Kubernetes: kubernetesVersion,
          Hub: hub,
          Kernels: <Chips values={kernels} filter="kernel" emptyText="None claimed" />,
          Labels: <Chips values={formatLabelPairs(labels)} filter="labelSelector" emptyText="None" />,
        }}
      />
    </Card>
  );
}
