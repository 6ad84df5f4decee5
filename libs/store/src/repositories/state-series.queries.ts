import sql from 'sql-template-tag';
import type { SeriesQuery } from '#contract/queries.js';
import type { StateSeries } from '#contract/reports.js';
import { ServiceError } from '#fleet/service-error.js';
import { sumCounters, toStateCounts, type Counters } from '../counters.js';
import { toIsoTime, toJsonArray } from '../database/sql.js';
import { ALL_MODULES } from '../rows.js';
import { selectCountersAt } from './counters.queries.js';
import { appendOpenGaps, clampTime, getRetentionStartTime, isStaleAt, selectGaps, type GapRow } from './freshness.js';
import type { HubScopedQuery } from './hub-scoped-query.js';

const DEFAULT_PERIOD_MS = 24 * 3_600_000;

interface SeriesResult {
  samples: { hubCounters: (Counters | null)[] | null }[];
  gaps: GapRow[];
}

/** State counts at evenly spaced times, including both ends of the period. */
export async function getStateSeries(scope: HubScopedQuery, query: SeriesQuery): Promise<StateSeries> {
  const sampleTimes = await getSampleTimes(scope, query);
  const [startTime, endTime] = [sampleTimes[0]!, sampleTimes.at(-1)!];
  const result = await scope.executeSql<SeriesResult>({
    samples: toJsonArray(sql`
      SELECT (
        SELECT json_agg(${selectCountersAt(sql`sample_time`)}) FROM totals
        WHERE ${scope.buildHubFilter()} AND module = ${query.module ?? ALL_MODULES}
      ) AS "hubCounters"
      FROM unnest(${sampleTimes.map(toIsoTime)}::timestamptz[]) WITH ORDINALITY AS sample (sample_time, sample_index)
      ORDER BY sample_index`),
    gaps: selectGaps(scope, startTime, endTime),
  });
  const gaps = appendOpenGaps(result.gaps, result).filter((gap) => gap.startedAt < endTime);
  const retentionStartTime = getRetentionStartTime(scope, result);
  const hasDataAt = (sampleTime: number): boolean =>
    sampleTime >= retentionStartTime && !isStaleAt(result, sampleTime, result.gaps);
  return {
    points: sampleTimes.map((sampleTime, index) => ({
      at: toIsoTime(sampleTime),
      states: hasDataAt(sampleTime) ? toStateCounts(sumCounters(result.samples[index]?.hubCounters ?? [])) : null,
    })),
    gaps: gaps.map(({ hub, startedAt, endedAt }) => ({
      hub,
      from: toIsoTime(startedAt),
      to: endedAt ? toIsoTime(endedAt) : null,
    })),
    stale: result.stale,
  };
}

async function getSampleTimes(scope: HubScopedQuery, query: SeriesQuery): Promise<number[]> {
  const endTime = query.to ? clampTime(query.to) : (await scope.executeSql({})).now;
  const startTime = query.from ? clampTime(query.from) : endTime - DEFAULT_PERIOD_MS;
  if (startTime >= endTime)
    throw new ServiceError('invalid', `from (${toIsoTime(startTime)}) must be before to (${toIsoTime(endTime)}).`);
  return Array.from({ length: query.points }, (_, index) =>
    Math.round(startTime + ((endTime - startTime) * index) / (query.points - 1)),
  );
}
