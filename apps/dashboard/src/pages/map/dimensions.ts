import type { FleetMap } from '#contract/fleet.js';

/** Lengths are in pixels. */
export interface GridDimensions {
  headerHeight: number;
  nameWidth: number;
  columnWidth: number;
  /** Whether the headers are rotated because they are wider than their columns. */
  hasVerticalHeaders: boolean;
  /** Whether a cell is wide enough for the state name next to the icon. */
  hasCellLabels: boolean;
}

export const ROW_HEIGHT = 28;
const CHARACTER_WIDTH = 7.2;
const MIN_LABELED_COLUMN_WIDTH = 86;

const clampToInteger = (min: number, value: number, max: number): number =>
  Math.floor(Math.max(min, Math.min(value, max)));

const estimateTextWidth = (texts: string[]): number =>
  CHARACTER_WIDTH * texts.reduce((maxLength, text) => Math.max(maxLength, text.length), 0);

/** Divides `width` among the columns. Below the minimum column width, the grid scrolls horizontally. */
export function computeDimensions(
  { modules, clusters }: FleetMap,
  width: number,
  hasMultipleHubs: boolean,
): GridDimensions {
  const labels = clusters.map(({ hub, name }) => (hasMultipleHubs ? `${name}   ${hub}` : name));
  const nameWidth = clampToInteger(96, estimateTextWidth(labels) + 28, width / 3);
  const columnWidth = clampToInteger(32, (width - nameWidth - 12) / modules.length, 160);
  const headerTextWidth = estimateTextWidth(modules) + 20;
  const hasCellLabels = columnWidth >= MIN_LABELED_COLUMN_WIDTH;
  const hasVerticalHeaders = headerTextWidth > columnWidth && !hasCellLabels;
  const headerHeight = hasVerticalHeaders ? clampToInteger(36, headerTextWidth, 140) : 36;
  return { nameWidth, columnWidth, headerHeight, hasVerticalHeaders, hasCellLabels };
}
