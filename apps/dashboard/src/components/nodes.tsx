import type { ComponentCounts, Page, State } from '#contract/common.js';
import type { Target } from '#contract/fleet.js';
import type { ReactNode } from 'react';
import { MAX_PAGE_SIZE, useApiQuery } from '../api/queries';
import { QueryResult } from '../ui/QueryResult';
import { formatNumber } from '../ui/format';
import { Card, EmptyState } from '../ui/layout';
import { StackedBar } from '../ui/states';
import { Table, type Column } from '../ui/Table';

export type Component = keyof ComponentCounts;
type ComponentRow = { component: Component } & NonNullable<ComponentCounts[Component]>;

export const COMPONENT_NAMES: Record<Component, string> = {
  moduleLoader: 'Driver',
  devicePlugin: 'Device plugin',
  dra: 'DRA driver',
};

/** Whether a target in `state` reports current node counts. */
export const isReporting = (state: State): boolean => state !== 'Unreachable' && state !== 'Removing';

const toRows = (components: ComponentCounts): ComponentRow[] =>
  (Object.keys(COMPONENT_NAMES) as Component[]).flatMap((component) =>
    components[component] ? [{ component, ...components[component] }] : [],
  );

function NodeBar({ matching, desired, available }: ComponentRow): ReactNode {
  return (
    <StackedBar
      segments={[
        { label: 'available', tone: 'Healthy', value: available },
        { label: 'not available', tone: 'Degraded', value: Math.max(matching, desired) - available },
      ]}
    />
  );
}

const COUNT_COLUMNS: Column<ComponentRow>[] = [
  { title: 'Coverage', kind: 'wide', renderCell: (row) => <NodeBar {...row} /> },
  { title: 'Matching', kind: 'numeric', renderCell: (row) => formatNumber(row.matching) },
  { title: 'Desired', kind: 'numeric', renderCell: (row) => formatNumber(row.desired) },
  { title: 'Available', kind: 'numeric', renderCell: (row) => formatNumber(row.available) },
];

const EMPTY_COUNTS_STATE = <EmptyState title="No node counts are reported." />;

/** `isOutdated` marks the counts as the last that the cluster reported. */
export function NodesCard({
  components,
  isOutdated,
}: {
  components: ComponentCounts;
  isOutdated?: boolean;
}): ReactNode {
  const rows = toRows(components);
  return (
    <Card title={isOutdated ? 'Nodes, as last reported' : 'Nodes'} className={isOutdated ? 'disconnected' : ''}>
      {rows.length === 0 ? (
        EMPTY_COUNTS_STATE
      ) : (
        <Table
          rows={rows}
          getKey={(row) => row.component}
          columns={[
            { title: 'Component', renderCell: (row) => <b>{COMPONENT_NAMES[row.component]}</b> },
            ...COUNT_COLUMNS,
          ]}
        />
      )}
    </Card>
  );
}

/** One row for each module and component. Modules share nodes, so their sum is not a number of nodes. */
export function ClusterNodesCard({ cluster }: { cluster: string }): ReactNode {
  const query = useApiQuery<Page<Target>>('/targets', { cluster, limit: MAX_PAGE_SIZE });
  return (
    <Card title="Nodes by module">
      <QueryResult query={query}>{({ items }) => <ClusterNodesTable targets={items} />}</QueryResult>
    </Card>
  );
}

function ClusterNodesTable({ targets }: { targets: Target[] }): ReactNode {
  const rows = targets
    .filter(({ state }) => isReporting(state))
    .flatMap(({ module, components }) => toRows(components).map((row) => ({ ...row, module })));
  if (rows.length === 0) return EMPTY_COUNTS_STATE;
  return (
    <Table<ComponentRow & { module: string }>
      rows={rows}
      getKey={({ module, component }) => `${module}/${component}`}
      columns={[
        { title: 'Module', renderCell: ({ module }) => <span className="name">{module}</span> },
        { title: 'Component', renderCell: ({ component }) => COMPONENT_NAMES[component] },
        ...COUNT_COLUMNS,
      ]}
    />
  );
}

/** Available and matching node counts, for a table cell. */
export function NodeCounts({ components }: { components: ComponentCounts }): ReactNode {
  return (
    <span className="node-counts">
      {toRows(components).map(({ component, available, matching }) => (
        <span key={component}>
          {formatNumber(available)}/{formatNumber(matching)} <span className="muted">{COMPONENT_NAMES[component]}</span>
        </span>
      ))}
    </span>
  );
}
