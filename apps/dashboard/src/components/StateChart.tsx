import type { StateCounts } from '#contract/common.js';
import type { StateSeries } from '#contract/reports.js';
import type { UseQueryResult } from '@tanstack/react-query';
import { useState, type ReactNode } from 'react';
import { useApiQuery } from '../api/queries';
import { QueryResult } from '../ui/QueryResult';
import { SegmentedControl } from '../ui/filters';
import { DAY_MS, HOUR_MS, toIsoString, MINUTE_MS, formatDateTime, formatNumber } from '../ui/format';
import { Card } from '../ui/layout';
import { AppLink } from '../ui/links';
import { StateIcon, STATES, UNHEALTHY_STATES } from '../ui/states';
import { useUrlState } from '../ui/url-state';
import { buildUnhealthyFilter } from './time-controls';

type Point = StateSeries['points'][number];

const RANGE_DURATIONS_MS = {
  '5m': 5 * MINUTE_MS,
  '30m': 30 * MINUTE_MS,
  '2h': 2 * HOUR_MS,
  '24h': DAY_MS,
  '7d': 7 * DAY_MS,
};
type Range = keyof typeof RANGE_DURATIONS_MS;
const RANGE_NAMES: Record<Range, string> = {
  '5m': '5 min',
  '30m': '30 min',
  '2h': '2 hours',
  '24h': '1 day',
  '7d': '7 days',
};

/** Only unhealthy targets are plotted, because the number of healthy targets would dominate the scale. */
const countUnhealthyTargets = (states: StateCounts | null): number =>
  UNHEALTHY_STATES.reduce((sum, state) => sum + (states?.[state] ?? 0), 0);

/** Rounds `maxValue` up to an even number with few significant digits, so that the midpoint label is an integer. */
function computeAxisMax(maxValue: number): number {
  const roundingStep = 2 * 10 ** Math.max(0, Math.floor(Math.log10(maxValue / 4)));
  return Math.max(1, Math.ceil(maxValue / roundingStep)) * roundingStep;
}

function useSeries(range: Range, module?: string): UseQueryResult<StateSeries> {
  return useApiQuery<StateSeries>(
    '/history/states',
    { module },
    { getTimeParams: (now) => ({ from: toIsoString(now - RANGE_DURATIONS_MS[range]) }) },
  );
}

/** Returns two hours, or a shorter range if the history is shorter. */
function selectDefaultRange({ points, gaps }: StateSeries): Range {
  const firstPoint = points.find(({ states }) => states);
  const ageMs = firstPoint && gaps.length === 0 ? Date.parse(points.at(-1)!.at) - Date.parse(firstPoint.at) : Infinity;
  return (['5m', '30m'] as const).find((range) => ageMs < RANGE_DURATIONS_MS[range]) ?? '2h';
}

/** `scope` is appended to the title, for a page with filters that the chart does not apply. */
export function StateChart({ module, scope }: { module?: string; scope?: string }): ReactNode {
  const [urlState, updateUrl] = useUrlState('range');
  const selectedRange =
    urlState.range && Object.hasOwn(RANGE_DURATIONS_MS, urlState.range) ? (urlState.range as Range) : undefined;
  const widestSeries = useSeries(selectedRange ?? '2h', module).data;
  const range = selectedRange ?? (widestSeries ? selectDefaultRange(widestSeries) : '2h');
  const query = useSeries(range, module);
  return (
    <Card
      title={`Unhealthy targets over time${scope ? `: ${scope}` : ''}`}
      actions={
        <SegmentedControl
          label="Period"
          options={RANGE_NAMES}
          value={range}
          onSelect={(range) => updateUrl({ range })}
        />
      }
    >
      <QueryResult query={query}>{(series) => <Chart series={series} module={module} range={range} />}</QueryResult>
    </Card>
  );
}

function Chart({ series, module, range }: { series: StateSeries; module?: string; range: Range }): ReactNode {
  const { points, gaps } = series;
  const [hoveredIndex, setHoveredIndex] = useState<number>();
  const axisMax = computeAxisMax(Math.max(...points.map(({ states }) => countUnhealthyTargets(states))));
  const activePoint = points.at(hoveredIndex ?? -1);
  // A gap shorter than the sampling interval has no null point, and must still be marked.
  const hasGap = (index: number): boolean =>
    gaps.some(({ from, to }) => from <= points[index]!.at && (!to || to > (points[index - 1] ?? points[index]!).at));
  const hasTargets = points.some(({ states }) => STATES.some((state) => states?.[state]));
  return (
    <figure className="chart">
      <div className="y-axis" aria-hidden>
        {[axisMax, axisMax / 2, 0].map((value) => (
          <span key={value}>{formatNumber(value)}</span>
        ))}
      </div>
      <div className="plot" aria-hidden onPointerLeave={() => setHoveredIndex(undefined)}>
        {points.map(({ at, states }, index) => (
          <AppLink
            key={index}
            path="/targets"
            params={{ module, ...buildUnhealthyFilter(at) }}
            tabIndex={-1}
            className={!states || hasGap(index) ? 'no-data' : undefined}
            onPointerEnter={() => setHoveredIndex(index)}
          >
            {UNHEALTHY_STATES.filter((state) => states?.[state]).map((state) => (
              <span key={state} data-tone={state} style={{ height: `${(100 * states![state]) / axisMax}%` }} />
            ))}
          </AppLink>
        ))}
      </div>
      {!hasTargets && <p className="no-targets">No target was recorded in this period.</p>}
      <div className="x-axis" aria-hidden>
        <span>{RANGE_NAMES[range]} ago</span>
        <span>now</span>
      </div>
      {activePoint && <Legend {...activePoint} />}
    </figure>
  );
}

function Legend({ at, states }: Point): ReactNode {
  return (
    <figcaption className="row state-counts">
      <time dateTime={at}>{formatDateTime(at)}</time>
      {STATES.filter((state) => states?.[state]).map((state) => (
        <span key={state}>
          <StateIcon state={state} /> <b>{formatNumber(states![state])}</b> {state}
        </span>
      ))}
      <span className="legend-item">
        <span className="no-data" /> No data
      </span>
    </figcaption>
  );
}
