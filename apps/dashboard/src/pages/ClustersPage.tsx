import type { Cluster } from '#contract/fleet.js';
import type { ReactNode } from 'react';
import { Chips } from '../components/Chips';
import { NoClusters } from '../components/empty-states';
import { CLUSTER_FILTERS, ClusterFilters, StateFilter } from '../ui/filters';
import { Card, Page } from '../ui/layout';
import { ClusterLink } from '../ui/links';
import { PagedList } from '../ui/List';
import { StateBadge, StateDistribution } from '../ui/states';
import { HubTable, type Column } from '../ui/Table';
import { useUrlState } from '../ui/url-state';

const COLUMNS: Column<Cluster>[] = [
  { title: 'Cluster', renderCell: ({ hub, name }) => <ClusterLink hub={hub} name={name} /> },
  { title: 'Health', renderCell: ({ state }) => <StateBadge state={state} /> },
  { title: 'Modules', kind: 'wide', renderCell: ({ states }) => <StateDistribution states={states} /> },
  {
    title: 'Kernels',
    renderCell: ({ kernels }) => <Chips values={kernels} filter="kernel" emptyText="None claimed" />,
  },
  { title: 'Kubernetes', kind: 'optional', renderCell: ({ kubernetesVersion }) => kubernetesVersion },
];

export function ClustersPage(): ReactNode {
  const [urlState] = useUrlState('state', ...CLUSTER_FILTERS);
  return (
    <Page title="Clusters" subtitle="A cluster's state is the most severe state of its modules.">
      <Card>
        <div className="filters">
          <ClusterFilters />
          <StateFilter />
        </div>
        <PagedList<Cluster>
          path="/clusters"
          params={urlState}
          itemName="cluster"
          emptyState={<NoClusters filters={urlState} />}
        >
          {(clusters) => <HubTable rows={clusters} columns={COLUMNS} getKey={(cluster) => cluster.name} />}
        </PagedList>
      </Card>
    </Page>
  );
}
