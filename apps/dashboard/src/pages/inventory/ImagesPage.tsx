import { formatImageClusterCount, formatImageNodeCount } from '#contract/inventory-text.js';
import type { Image } from '#contract/inventory.js';
import type { ReactNode } from 'react';
import { RevisionLink } from '../../components/RevisionLabel';
import { formatNumber } from '../../ui/format';
import { EmptyState } from '../../ui/layout';
import { AppLink } from '../../ui/links';
import { PagedList } from '../../ui/List';
import { HubTable } from '../../ui/Table';
import { useUrlState } from '../../ui/url-state';
import { InventoryPage } from './InventoryPage';

export function ImagesPage(): ReactNode {
  const [filters] = useUrlState('image', 'module', 'revision', 'at');
  return (
    <InventoryPage title="Images" subtitle="What runs where. An unreachable cluster counts by its last known state.">
      <PagedList<Image>
        path="/images"
        params={filters}
        itemName="image"
        emptyState={<EmptyState title="No image matches." />}
      >
        {(images) => <ImageTable images={images} at={filters.at} />}
      </PagedList>
    </InventoryPage>
  );
}

function ImageTable({ images, at }: { images: Image[]; at?: string }): ReactNode {
  const renderLink = (path: string, { hub, module, image, revision }: Image, text: ReactNode): ReactNode => (
    <AppLink path={path} params={{ hub, module, image, revision, at }}>
      {text}
    </AppLink>
  );
  return (
    <HubTable
      rows={images}
      getKey={({ module, revision, component, image }) => [module, revision, component, image].join('/')}
      columns={[
        {
          title: 'Image',
          kind: 'wide',
          renderCell: (row) => renderLink('/images/nodes', row, <code className="image">{row.image}</code>),
        },
        { title: 'Module', renderCell: ({ module }) => module },
        { title: 'Revision', renderCell: (row) => <RevisionLink {...row} /> },
        {
          title: 'Clusters',
          kind: 'numeric',
          renderCell: (row) => renderLink('/targets', row, formatImageClusterCount(row, formatNumber)),
        },
        { title: 'Unreachable', kind: 'numeric', renderCell: (row) => formatNumber(row.unreachableClusters) },
        {
          title: 'Nodes',
          kind: 'numeric',
          renderCell: (row) => renderLink('/images/nodes', row, formatImageNodeCount(row)),
        },
      ]}
    />
  );
}
