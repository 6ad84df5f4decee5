import type { FleetMap } from '#contract/fleet.js';

export interface Cursor {
  row: number;
  /** -1 is the cluster name column. */
  column: number;
}

const PAGE_ROW_COUNT = 20;

const KEY_OFFSETS: Record<string, [rows: number, columns: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-PAGE_ROW_COUNT, 0],
  PageDown: [PAGE_ROW_COUNT, 0],
  Home: [-Infinity, 0],
  End: [Infinity, 0],
};

/** Returns the unclamped cursor position after `key`, or undefined if `key` is not a navigation key. */
export function moveCursor({ row, column }: Cursor, key: string): Cursor | undefined {
  const offset = KEY_OFFSETS[key];
  return offset && { row: row + offset[0], column: column + offset[1] };
}

const clampCursor = ({ row, column }: Cursor, rowCount: number, columnCount: number): Cursor => ({
  row: Math.max(0, Math.min(row, rowCount - 1)),
  column: Math.max(-1, Math.min(column, columnCount - 1)),
});

/** A cursor with the names of its cell, which identify it after the rows or columns have changed. */
export interface Selection extends Cursor {
  clusterKey: string;
  /** Undefined in the cluster name column. */
  module: string | undefined;
}

type Axes = Pick<FleetMap, 'clusters' | 'modules'>;

export const getClusterKey = ({ hub, name }: { hub: string; name: string }): string => `${hub}/${name}`;

export function selectCell({ clusters, modules }: Axes, position: Cursor): Selection {
  const { row, column } = clampCursor(position, clusters.length, modules.length);
  return { row, column, clusterKey: getClusterKey(clusters[row]!), module: modules[column] };
}

/** Returns the current position of `selection`, or undefined if its cluster or module was removed. */
export function locateSelection({ clusters, modules }: Axes, { clusterKey, module }: Selection): Cursor | undefined {
  const row = clusters.findIndex((cluster) => getClusterKey(cluster) === clusterKey);
  const column = module === undefined ? -1 : modules.indexOf(module);
  return row < 0 || (module !== undefined && column < 0) ? undefined : { row, column };
}
