import type { State } from '#contract/common.js';
import type { FleetMap } from '#contract/fleet.js';
import { useMemo, type PointerEvent, type ReactNode } from 'react';
import { getBucketStates } from './cells';

const MAX_BUCKET_COUNT = 240;
const MAX_NAMED_MODULE_COUNT = 20;

interface MinimapProps {
  map: FleetMap;
  /** The indexes of the first and last visible cluster in the grid. */
  visibleRange: [number, number];
  onSelect: (row: number, column: number) => void;
}

/** Returns one SVG path per state, regardless of the target count. */
function buildSvgPaths(map: FleetMap, bucketCount: number): [State, string][] {
  const paths = new Map<State, string>();
  const [width, height] = [
    bucketCount < MAX_BUCKET_COUNT ? 0.88 : 1,
    map.modules.length > MAX_NAMED_MODULE_COUNT ? 1 : 0.82,
  ];
  map.modules.forEach((_, moduleIndex) =>
    getBucketStates(map, moduleIndex, bucketCount).forEach((state, bucketIndex) => {
      if (state)
        paths.set(state, `${paths.get(state) ?? ''}M${bucketIndex} ${moduleIndex}h${width}v${height}h-${width}z`);
    }),
  );
  return [...paths];
}

/** An overview with modules as rows and clusters as columns. Clicking or dragging scrolls the grid. */
export function Minimap({ map, visibleRange: [firstRow, lastRow], onSelect }: MinimapProps): ReactNode {
  const { modules, clusters } = map;
  const bucketCount = Math.min(clusters.length, MAX_BUCKET_COUNT);
  const paths = useMemo(() => buildSvgPaths(map, bucketCount), [map, bucketCount]);
  const toPercent = (rowCount: number): string => `${(100 * rowCount) / clusters.length}%`;

  function handlePointer({ buttons, currentTarget, clientX, clientY }: PointerEvent): void {
    if (buttons !== 1) return;
    const { left, top, width, height } = currentTarget.getBoundingClientRect();
    onSelect(
      Math.floor((clusters.length * (clientX - left)) / width),
      Math.floor((modules.length * (clientY - top)) / height),
    );
  }

  return (
    <div className="minimap" aria-hidden style={{ height: Math.min(modules.length, MAX_NAMED_MODULE_COUNT) * 12 }}>
      {modules.length <= MAX_NAMED_MODULE_COUNT && (
        <div className="legend">
          {modules.map((module) => (
            <span key={module}>{module}</span>
          ))}
        </div>
      )}
      <div className="canvas" onPointerDown={handlePointer} onPointerMove={handlePointer}>
        <svg viewBox={`0 0 ${bucketCount} ${modules.length}`} preserveAspectRatio="none">
          {paths.map(([state, path]) => (
            <path key={state} data-tone={state} d={path} />
          ))}
        </svg>
        <span className="viewport" style={{ left: toPercent(firstRow), width: toPercent(lastRow - firstRow + 1) }} />
      </div>
    </div>
  );
}
