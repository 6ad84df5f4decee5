import type { State } from '#contract/common.js';
import {
  LAST_KNOWN_MESSAGE,
  listNodeRows,
  NO_REPORT_MESSAGE,
  OMITTED_NAMES_MESSAGE,
  type NodeRow,
} from '#contract/node-rows.js';
import type { TargetNodes } from '#contract/nodes.js';
import { useState, type ReactNode } from 'react';
import { buildPath } from '../../api/client';
import { useApiQuery } from '../../api/queries';
import { formatCount } from '../../ui/format';
import { Card, EmptyState } from '../../ui/layout';
import { QueryResult } from '../../ui/QueryResult';
import { StateBadge } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';

const INITIAL_NODE_COUNT = 20;

/** A node state that is not listed uses the Degraded tone. */
const TONE_BY_NODE_STATE: Partial<Record<NodeRow['state'], State>> = {
  Ready: 'Healthy',
  AwaitingVersion: 'Progressing',
  Upgrading: 'Progressing',
  UpgradeFailed: 'Failed',
  Excluded: 'Idle',
};

const COLUMNS: Column<NodeRow>[] = [
  { title: 'Node', renderCell: ({ label }) => label },
  {
    title: 'State',
    renderCell: ({ state }) => <StateBadge state={TONE_BY_NODE_STATE[state] ?? 'Degraded'}>{state}</StateBadge>,
  },
  { title: 'Kernel', renderCell: ({ kernel }) => kernel && <code>{kernel}</code> },
  {
    title: 'Images and cause',
    kind: 'wide',
    renderCell: ({ image, pluginImage, cause }) => (
      <>
        {image && <code className="node-image">{image}</code>}
        {pluginImage && <code className="node-image muted">plugin: {pluginImage}</code>}
        {cause && (
          <p>
            <b>{cause.reason}</b> {cause.message}
          </p>
        )}
      </>
    ),
  },
];

export function NodeTableCard({ module, cluster }: { module: string; cluster: string }): ReactNode {
  const query = useApiQuery<TargetNodes>(buildPath('targets', module, cluster, 'nodes'));
  return (
    <Card title="Node status">
      <QueryResult query={query}>{(nodes) => <NodeTable {...nodes} />}</QueryResult>
    </Card>
  );
}

function NodeTable(nodes: TargetNodes): ReactNode {
  const { reported, lastKnown, total, items, omitted } = nodes;
  const [isExpanded, setExpanded] = useState(false);
  if (!reported) return <EmptyState title="No node report.">{NO_REPORT_MESSAGE}</EmptyState>;
  if (total === 0) return <EmptyState title="The module selects no node." />;
  const visibleItems = isExpanded ? items : items.slice(0, INITIAL_NODE_COUNT);
  const hiddenCount = items.length - visibleItems.length;
  return (
    <>
      <div className={lastKnown ? 'disconnected' : undefined}>
        <Table
          rows={listNodeRows({ ...nodes, items: visibleItems })}
          columns={COLUMNS}
          getKey={(_row, index) => index}
        />
      </div>
      {(lastKnown || omitted.length > 0 || hiddenCount > 0) && (
        <p className="row meta node-notes">
          {hiddenCount > 0 && (
            <button onClick={() => setExpanded(true)}>Show {formatCount(hiddenCount, 'more node')}</button>
          )}
          {omitted.length > 0 && <span>{OMITTED_NAMES_MESSAGE}</span>}
          {lastKnown && <span>{LAST_KNOWN_MESSAGE}</span>}
        </p>
      )}
    </>
  );
}
