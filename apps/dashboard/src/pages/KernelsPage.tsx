import type { Kernel } from '#contract/reports.js';
import { Check, Cpu } from 'lucide-react';
import type { ReactNode } from 'react';
import { FilterInput } from '../ui/filters';
import { formatCount } from '../ui/format';
import { Card, EmptyState, Page } from '../ui/layout';
import { ModuleLink, AppLink } from '../ui/links';
import { PagedList } from '../ui/List';
import { Badge, StateBadge } from '../ui/states';
import { HubTable, type Column } from '../ui/Table';
import { useUrlState } from '../ui/url-state';

/** The badge does not use the Healthy tone, because a mapping does not imply that the image exists or loads. */
const MAPPED_BADGE = (
  <Badge icon={Check} tone="Progressing">
    Mapped
  </Badge>
);

const listBlockingModules = ({ uncovered }: Kernel): Kernel['uncovered'] =>
  uncovered.filter(({ unselected }) => !unselected);

const COLUMNS: Column<Kernel>[] = [
  {
    title: 'Kernel',
    renderCell: ({ hub, kernel }) => (
      <AppLink path="/kernels" params={{ hub, kernel }} className="name">
        {kernel}
      </AppLink>
    ),
  },
  { title: 'Runs on', renderCell: (kernel) => <ClusterCount {...kernel} /> },
  { title: 'Coverage', renderCell: (kernel) => <CoverageBadge {...kernel} /> },
  {
    title: 'Not covered by',
    kind: 'wide',
    renderCell: (kernel) => <ModuleLinks hub={kernel.hub} modules={listBlockingModules(kernel)} />,
  },
  { title: 'Covered by', kind: 'wide', renderCell: ({ hub, covered }) => <ModuleLinks hub={hub} modules={covered} /> },
];

export function KernelsPage(): ReactNode {
  const [urlState] = useUrlState('kernel');
  const emptyState = <EmptyState icon={Cpu} title="No cluster claims a kernel yet." />;
  return (
    <Page
      title="Kernels"
      subtitle="Which modules have a mapping for which kernel. Check the next one before you upgrade."
    >
      <Card>
        <div className="filters prominent">
          <FilterInput name="kernel" label="Check any kernel, as uname -r prints it" icon={Cpu} />
        </div>
        <PagedList<Kernel>
          path="/kernels"
          params={urlState}
          itemName="kernel"
          emptyState={emptyState}
          shouldDiscardPreviousRows
        >
          {(kernels) => (
            <>
              <HubTable rows={kernels} columns={COLUMNS} getKey={({ kernel }) => kernel} />
              {urlState.kernel && <RequiredImages kernels={kernels} />}
            </>
          )}
        </PagedList>
      </Card>
    </Page>
  );
}

function ClusterCount({ hub, kernel, clusters }: Kernel): ReactNode {
  if (clusters === 0) return <span className="muted">No cluster yet</span>;
  return (
    <AppLink path="/clusters" params={{ hub, kernel }}>
      {formatCount(clusters, 'cluster')}
    </AppLink>
  );
}

function CoverageBadge(kernel: Kernel): ReactNode {
  const blockingModules = listBlockingModules(kernel);
  if (blockingModules.length > 0)
    return <StateBadge state="Blocked">Blocked by {formatCount(blockingModules.length, 'module')}</StateBadge>;
  return kernel.covered.length > 0 ? MAPPED_BADGE : <StateBadge state="Idle">No driver</StateBadge>;
}

function ModuleLinks({ hub, modules }: { hub: string; modules: { module: string }[] }): ReactNode {
  return (
    <span className="row names">
      {modules.map(({ module }) => (
        <ModuleLink key={module} hub={hub} name={module} />
      ))}
    </span>
  );
}

/** For each module, the images required for the queried kernel, or why no mapping covers it. */
function RequiredImages({ kernels }: { kernels: Kernel[] }): ReactNode {
  const rows = kernels.flatMap(({ hub, covered, uncovered }) => [
    ...uncovered
      .toSorted((a, b) => Number(a.unselected ?? false) - Number(b.unselected ?? false))
      .map(({ module, clusters, message, unselected }) => ({
        hub,
        module,
        badge: <StateBadge state={unselected ? 'Idle' : 'Blocked'}>Not covered</StateBadge>,
        detail: (
          <>
            {message}.{' '}
            {unselected
              ? `None of its clusters runs this kernel now, so it blocks only an upgrade of its ${formatCount(clusters, 'cluster')}.`
              : `It affects ${formatCount(clusters, 'cluster')}.`}
          </>
        ),
      })),
    ...covered.map(({ module, image, otherImages = [] }) => ({
      hub,
      module,
      badge: MAPPED_BADGE,
      detail: [image, ...otherImages].map((imageName) => (
        <div key={imageName}>
          <code>{imageName}</code>
        </div>
      )),
    })),
  ]);
  if (rows.length === 0) return null;
  return (
    <>
      <h2 className="body">Required images by module</h2>
      <HubTable
        rows={rows}
        getKey={(row) => row.module}
        columns={[
          { title: 'Module', renderCell: ({ hub, module }) => <ModuleLink hub={hub} name={module} /> },
          { title: 'Mapping', renderCell: (row) => row.badge },
          { title: 'Images or cause', kind: 'wide', renderCell: (row) => row.detail },
        ]}
      />
    </>
  );
}
