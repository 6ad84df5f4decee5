import { formatNodeName, listImageNodeRows } from '#contract/inventory-text.js';
import type { ImageNodes } from '#contract/inventory.js';
import type { ReactNode } from 'react';
import { EmptyState } from '../../ui/layout';
import { AppLink, TargetLink } from '../../ui/links';
import { PagedList } from '../../ui/List';
import { StateBadge } from '../../ui/states';
import { HubTable } from '../../ui/Table';
import { useUrlState } from '../../ui/url-state';
import { InventoryPage } from './InventoryPage';

export function ImageNodesPage(): ReactNode {
  const [filters] = useUrlState('image', 'module', 'revision', 'at');
  const breadcrumb = (
    <AppLink path="/images" params={{ at: filters.at }}>
      Images
    </AppLink>
  );
  return (
    <InventoryPage title="Clusters and nodes" breadcrumb={breadcrumb}>
      <PagedList<ImageNodes>
        path="/images/nodes"
        params={filters}
        itemName="target"
        emptyState={<EmptyState title="No target matches." />}
      >
        {(targets) => <NodeTable targets={targets} at={filters.at} />}
      </PagedList>
    </InventoryPage>
  );
}

function NodeTable({ targets, at }: { targets: ImageNodes[]; at: string | undefined }): ReactNode {
  const rows = targets.flatMap((target) =>
    target.images.map((entry) => ({
      ...target,
      ...entry,
      nodeRows: listImageNodeRows({ ...target, images: [entry] }),
    })),
  );
  return (
    <HubTable
      rows={rows}
      getKey={({ module, cluster, component, image }) => [module, cluster, component, image].join('/')}
      columns={[
        {
          title: 'Cluster',
          renderCell: (row) => (
            <TargetLink target={row} at={at}>
              {row.cluster}
            </TargetLink>
          ),
        },
        { title: 'Module', renderCell: ({ module }) => module },
        { title: 'Health', renderCell: ({ state }) => <StateBadge state={state} /> },
        {
          title: 'Image and nodes',
          kind: 'wide',
          renderCell: ({ image, nodeRows }) => (
            <>
              <code className="image">{image}</code>
              <p className="row names muted">
                {nodeRows.map(formatNodeName).map((name) => (
                  <span key={name}>{name}</span>
                ))}
              </p>
            </>
          ),
        },
      ]}
    />
  );
}
