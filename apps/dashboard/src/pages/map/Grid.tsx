import type { FleetMap } from '#contract/fleet.js';
import { useVirtualizer, type VirtualItem } from '@tanstack/react-virtual';
import {
  memo,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  type KeyboardEvent,
  type MouseEvent,
  type ReactNode,
} from 'react';
import { useNavigate } from 'react-router';
import { buildPath, type Params } from '../../api/client';
import { useVisibleHubs } from '../../api/hubs';
import { useCachedValue } from '../../api/cached-value';
import { AppLink } from '../../ui/links';
import { useUrlBuilder } from '../../ui/url-state';
import { getCellState } from './cells';
import { getClusterKey, locateSelection, moveCursor, selectCell, type Cursor, type Selection } from './cursor';
import { CURSOR_ID, GridRow } from './GridRow';
import { Minimap } from './Minimap';
import { ROW_HEIGHT, computeDimensions, type GridDimensions } from './dimensions';
import { useWidth } from './use-width';

/** The grid state that is restored on a history navigation. */
interface GridPosition {
  selection: Selection | undefined;
  scrollTop: number;
  scrollLeft: number;
  hasFocus: boolean;
}

const FIRST_CELL: Cursor = { row: 0, column: -1 };

/** A virtualized grid: the cost of scrolling is independent of the fleet size. */
export function Grid({ map, locationKey }: { map: FleetMap; locationKey: string }): ReactNode {
  const { modules, clusters } = map;
  const scrollContainer = useRef<HTMLDivElement>(null);
  const cachedPosition = useCachedValue<GridPosition>(`map position ${locationKey}`);
  const [restoredPosition] = useState(cachedPosition.get);
  const width = useWidth(scrollContainer);
  const hasMultipleHubs = useVisibleHubs().length > 1;
  const dimensions = useMemo(() => computeDimensions(map, width, hasMultipleHubs), [map, width, hasMultipleHubs]);
  const virtualizerOptions = { getScrollElement: () => scrollContainer.current, overscan: 4 };
  // eslint-disable-next-line react-hooks/incompatible-library -- the build does not use React Compiler
  const rowVirtualizer = useVirtualizer({
    ...virtualizerOptions,
    count: clusters.length,
    initialOffset: restoredPosition?.scrollTop,
    estimateSize: () => ROW_HEIGHT,
    paddingStart: dimensions.headerHeight,
    scrollPaddingStart: dimensions.headerHeight,
  });
  const columnVirtualizer = useVirtualizer({
    ...virtualizerOptions,
    horizontal: true,
    count: modules.length,
    initialOffset: restoredPosition?.scrollLeft,
    estimateSize: () => dimensions.columnWidth,
    paddingStart: dimensions.nameWidth,
    scrollPaddingStart: dimensions.nameWidth,
  });
  // The virtualizer caches item sizes until `measure` is called.
  useLayoutEffect(() => columnVirtualizer.measure(), [columnVirtualizer, dimensions.columnWidth]);
  const [selection, setSelection] = useState(restoredPosition?.selection);
  const cursor = useMemo(() => (selection ? locateSelection(map, selection) : FIRST_CELL), [map, selection]);
  const navigate = useNavigate();
  const buildUrl = useUrlBuilder();

  useLayoutEffect(() => {
    const grid = scrollContainer.current!;
    return () => {
      const { scrollTop, scrollLeft } = grid;
      cachedPosition.set({ selection, scrollTop, scrollLeft, hasFocus: grid.contains(document.activeElement) });
    };
  }, [cachedPosition, selection]);
  useLayoutEffect(() => {
    if (restoredPosition?.hasFocus) scrollContainer.current!.focus({ preventScroll: true });
  }, [restoredPosition]);

  function moveCursorTo(position: Cursor, align: 'auto' | 'center'): void {
    const nextSelection = selectCell(map, position);
    setSelection(nextSelection);
    rowVirtualizer.scrollToIndex(nextSelection.row, { align });
    columnVirtualizer.scrollToIndex(Math.max(0, nextSelection.column), { align });
  }

  function openCell({ row, column }: Cursor): void {
    const cluster = clusters[row]!;
    if (column >= 0 && !getCellState(map, cluster, column)) return;
    const path =
      column < 0 ? buildPath('clusters', cluster.name) : buildPath('targets', modules[column]!, cluster.name);
    void navigate(buildUrl(path, { hub: cluster.hub }));
  }

  function handleKeyDown(event: KeyboardEvent): void {
    const nextCursor = !event.altKey && moveCursor(cursor ?? selection!, event.key);
    if (!nextCursor && event.key !== 'Enter') return;
    event.preventDefault();
    if (nextCursor) moveCursorTo(nextCursor, 'auto');
    else if (cursor) openCell(cursor);
  }

  function handlePointerDown({ target }: MouseEvent): void {
    const cell = (target as Element).closest('[role=gridcell], [role=rowheader]');
    if (cell)
      setSelection(
        selectCell(map, { row: Number(cell.parentElement!.ariaRowIndex) - 2, column: Number(cell.ariaColIndex) - 2 }),
      );
  }

  return (
    <>
      <Minimap
        map={map}
        visibleRange={[rowVirtualizer.range?.startIndex ?? 0, rowVirtualizer.range?.endIndex ?? 0]}
        onSelect={(row, column) => moveCursorTo({ row, column }, 'center')}
      />
      <div
        ref={scrollContainer}
        className="grid"
        data-vertical-headers={dimensions.hasVerticalHeaders}
        data-cell-labels={dimensions.hasCellLabels}
        role="grid"
        aria-label="Clusters by modules"
        aria-rowcount={clusters.length + 1}
        aria-colcount={modules.length + 1}
        aria-activedescendant={cursor && CURSOR_ID}
        tabIndex={0}
        onKeyDown={handleKeyDown}
        onFocus={() => setSelection(selection ?? selectCell(map, FIRST_CELL))}
        onPointerDown={handlePointerDown}
      >
        <div style={{ height: rowVirtualizer.getTotalSize(), minWidth: columnVirtualizer.getTotalSize() }}>
          <ColumnHeaders modules={modules} columns={columnVirtualizer.getVirtualItems()} dimensions={dimensions} />
          {rowVirtualizer.getVirtualItems().map((row) => (
            <GridRow
              key={getClusterKey(clusters[row.index]!)}
              map={map}
              row={row}
              nameWidth={dimensions.nameWidth}
              columns={columnVirtualizer.getVirtualItems()}
              cursorColumn={cursor?.row === row.index ? cursor.column : undefined}
            />
          ))}
        </div>
      </div>
    </>
  );
}

interface ColumnHeadersProps {
  modules: string[];
  columns: VirtualItem[];
  dimensions: GridDimensions;
}

const ColumnHeaders = memo(function ColumnHeaders({ modules, columns, dimensions }: ColumnHeadersProps): ReactNode {
  // With multiple hubs, a column covers several modules of the same name, so it links to the target list.
  const hasMultipleHubs = useVisibleHubs().length > 1;
  const getModuleLink = (module: string): { path: string; params?: Params } =>
    hasMultipleHubs ? { path: '/targets', params: { module } } : { path: buildPath('modules', module) };
  return (
    <div role="row" aria-rowindex={1} className="header-row" style={{ height: dimensions.headerHeight }}>
      <span role="columnheader" aria-colindex={1} style={{ width: dimensions.nameWidth }}>
        Cluster
      </span>
      {columns.map(({ index, start, size }) => (
        <span key={index} role="columnheader" aria-colindex={index + 2} style={{ left: start, width: size }}>
          <AppLink {...getModuleLink(modules[index]!)} title={modules[index]} tabIndex={-1}>
            {modules[index]}
          </AppLink>
        </span>
      ))}
    </div>
  );
});
