import sql, { type Sql } from 'sql-template-tag';
import type { StateCounts } from '#contract/common.js';
import type { TargetCounts } from '#contract/fleet.js';
import type { TargetCountsQuery } from '#contract/queries.js';
import { toStateCounts } from '../counters.js';
import { toTimestamp } from '../database/sql.js';
import { selectCountersAt } from './counters.queries.js';
import { assertWithinRetention, clampTime, isStaleAt, selectGaps, type GapRow } from './freshness.js';
import { selectHistoricalMatches } from './historical-targets.queries.js';
import type { HubScopedQuery } from './hub-scoped-query.js';
import { assertImagesRecorded, hasInventoryFilter, selectImagesStartTime } from './inventory-filter.js';
import { selectMatchingCounters } from './target-page.js';
import { buildCurrentTargetFilter } from './targets.queries.js';

type CountsResult = { states: Partial<StateCounts> | null };

/** Sums `rows` of `state` and `count` into one JSON object. */
const sumCountsByState = (rows: Sql): Sql => sql`
  SELECT json_object_agg(state, total) FROM (SELECT state, sum(count) AS total FROM (${rows}) counted GROUP BY state) sums`;

/** Counts, by state, the targets that `/targets` lists for the same filters. */
export async function countTargets(scope: HubScopedQuery, query: TargetCountsQuery): Promise<TargetCounts> {
  const rows =
    selectMatchingCounters(scope, query, sql`counters`) ??
    sql`SELECT state, 1 AS count FROM targets WHERE ${buildCurrentTargetFilter(scope, query)}`;
  const { states, stale } = await scope.executeSql<CountsResult>({ states: sumCountsByState(rows) });
  return { states: { ...toStateCounts({}), ...states }, stale };
}

export async function countHistoricalTargets(
  scope: HubScopedQuery,
  query: TargetCountsQuery,
  time: Date,
): Promise<TargetCounts> {
  const queryTime = clampTime(time);
  const rows =
    selectMatchingCounters(scope, query, selectCountersAt(toTimestamp(queryTime))) ??
    sql`SELECT state, 1 AS count FROM (${selectHistoricalMatches(scope, query, queryTime)}) matches`;
  const result = await scope.executeSql<CountsResult & { gaps: GapRow[]; imagesStartTime: number | null }>({
    states: sumCountsByState(rows),
    gaps: selectGaps(scope, queryTime, queryTime),
    imagesStartTime: selectImagesStartTime(scope),
  });
  assertWithinRetention(scope, result, queryTime);
  if (hasInventoryFilter(query)) assertImagesRecorded(result.imagesStartTime, queryTime);
  return { states: { ...toStateCounts({}), ...result.states }, stale: isStaleAt(result, queryTime, result.gaps) };
}
