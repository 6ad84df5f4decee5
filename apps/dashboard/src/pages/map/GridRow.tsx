import type { FleetMap } from '#contract/fleet.js';
import type { VirtualItem } from '@tanstack/react-virtual';
import { memo, type ComponentProps, type MouseEvent, type ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { buildPath } from '../../api/client';
import { useVisibleHubs, useFreshnessClass } from '../../api/hubs';
import { StateIcon } from '../../ui/states';
import { useUrlBuilder } from '../../ui/url-state';
import { getCellState } from './cells';

export const CURSOR_ID = 'map-cursor';

interface GridRowProps {
  map: FleetMap;
  row: VirtualItem;
  nameWidth: number;
  columns: VirtualItem[];
  /** The cursor's column index, if the cursor is in this row. */
  cursorColumn: number | undefined;
}

export const GridRow = memo(function GridRow({ map, row, nameWidth, columns, cursorColumn }: GridRowProps): ReactNode {
  const cluster = map.clusters[row.index]!;
  const { hub, name } = cluster;
  const hasMultipleHubs = useVisibleHubs().length > 1;
  const getLinkProps = useCellLinks(hub);
  const getCellProps = (column: number): object => ({
    id: column === cursorColumn ? CURSOR_ID : undefined,
    'aria-colindex': column + 2,
  });
  return (
    <div
      role="row"
      aria-rowindex={row.index + 2}
      className={useFreshnessClass()(hub)}
      style={{ height: row.size, transform: `translateY(${row.start}px)` }}
    >
      <span role="rowheader" {...getCellProps(-1)} style={{ width: nameWidth }}>
        <a {...getLinkProps('clusters', name)} title={name}>
          {name}
        </a>
        {hasMultipleHubs && <span className="hub">{hub}</span>}
      </span>
      {columns.map(({ index, start, size }) => {
        const [module, state] = [map.modules[index]!, getCellState(map, cluster, index)];
        return (
          <span key={index} role="gridcell" {...getCellProps(index)} style={{ left: start, width: size }}>
            {state && (
              <a {...getLinkProps('targets', module, name)} data-tone={state} title={`${module} on ${name}: ${state}`}>
                <StateIcon state={state} /> <span>{state}</span>
              </a>
            )}
          </span>
        );
      })}
    </div>
  );
});

/** Returns props for plain anchors, because the router's `Link` is too slow for a thousand cells. */
function useCellLinks(hub: string): (...segments: string[]) => ComponentProps<'a'> {
  const buildUrl = useUrlBuilder();
  const navigate = useNavigate();
  return (...segments) => {
    const href = buildUrl(buildPath(...segments), { hub });
    const onClick = (event: MouseEvent): void => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      void navigate(href);
    };
    return { href, onClick, tabIndex: -1 };
  };
}
