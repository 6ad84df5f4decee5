import sql, { join, type Sql } from 'sql-template-tag';
import type { Page } from '#contract/common.js';
import type { Target } from '#contract/fleet.js';
import type { TargetsQuery } from '#contract/queries.js';
import { joinConditions, toJsonArray, toTimestamp } from '../database/sql.js';
import { selectCountersAt } from './counters.queries.js';
import { assertWithinRetention, clampTime, isStaleAt, selectGaps, type GapRow } from './freshness.js';
import { buildFindingFilter, type TargetFilters } from './health-filter.js';
import type { HubScopedQuery } from './hub-scoped-query.js';
import {
  APPLIED_REVISION,
  assertImagesRecorded,
  buildInventoryFilter,
  DETAIL_IMAGE_NAMES,
  hasInventoryFilter,
  selectImagesStartTime,
} from './inventory-filter.js';
import { selectActiveSilences } from './silence-filter.js';
import {
  buildTargetCursorFilter,
  buildTargetFilter,
  selectTotalFromCounters,
  toTargetPage,
  type TargetPageResult,
} from './target-page.js';

/** The values of `transitions.span`. 10^9 seconds is 31 years. */
const DURATION_EXPONENTS = [2, 3, 4, 5, 6, 7, 8, 9];

/** The `column` of the outer row of `intervals`. If that is null, `fallbackExpression` of the transition that started the interval. */
const selectIntervalValue = (column: Sql, fallbackExpression: Sql): Sql => sql`coalesce(${column}, (
  SELECT ${fallbackExpression} FROM transitions
  WHERE (hub, module, cluster, at) = (intervals.hub, intervals.module, intervals.cluster, intervals.at)
))`;

/** Lists each target as of its last transition up to `time`. Label and kernel filters match the current clusters. */
export async function listHistoricalTargets(
  scope: HubScopedQuery,
  query: TargetsQuery,
  time: Date,
): Promise<Page<Target>> {
  const queryTime = clampTime(time);
  const matches = selectHistoricalMatches(scope, query, queryTime);
  const subqueries = {
    rows: toJsonArray(sql`
      SELECT hub, module, cluster, state, reason, since, detail FROM (
        SELECT hub, module, cluster, at FROM matches WHERE ${buildTargetCursorFilter(query)}
        ORDER BY hub, module, cluster LIMIT ${query.limit + 1}
      ) page JOIN transitions USING (hub, module, cluster, at) ORDER BY hub, module, cluster`),
    total:
      selectTotalFromCounters(scope, query, selectCountersAt(toTimestamp(queryTime))) ??
      sql`SELECT count(*) FROM matches`,
    silences: selectActiveSilences(scope, queryTime),
    gaps: selectGaps(scope, queryTime, queryTime),
    imagesStartTime: selectImagesStartTime(scope),
  };
  const result = await scope.executeSql<TargetPageResult & { gaps: GapRow[]; imagesStartTime: number | null }>(
    subqueries,
    {
      matches,
    },
  );
  assertWithinRetention(scope, result, queryTime);
  if (hasInventoryFilter(query)) assertImagesRecorded(result.imagesStartTime, queryTime);
  return toTargetPage({ ...result, stale: isStaleAt(result, queryTime, result.gaps) }, query.limit);
}

export function selectHistoricalMatches(scope: HubScopedQuery, query: TargetFilters, queryTime: number): Sql {
  const filter = joinConditions(
    buildTargetFilter(scope, query),
    buildFindingFilter(query, selectIntervalValue(sql`causes`, sql`detail -> 'findings'`)),
    buildInventoryFilter(
      query,
      selectIntervalValue(sql`revision`, APPLIED_REVISION),
      selectIntervalValue(sql`image_names`, DETAIL_IMAGE_NAMES),
    ),
  );
  return sql`SELECT hub, module, cluster, at, state FROM (${selectIntervalsAt(queryTime)}) intervals WHERE ${filter}`;
}

/**
 * Selects the state interval of each target that contains `epochMs`. An interval starts with the transition at `at`. It is
 * either still open, in `targets`, or recorded by the transition that ended it. One that lasted at most 10^span seconds
 * ended within 10^span seconds of `epochMs`, so each `span` is one short index range, regardless of the history's length.
 */
function selectIntervalsAt(epochMs: number): Sql {
  const time = toTimestamp(epochMs);
  const openIntervals = sql`
    SELECT hub, module, cluster, moved_at AS at, state, reason, detail -> 'findings' AS causes,
      ${APPLIED_REVISION} AS revision, image_names
    FROM targets WHERE moved_at <= ${time}`;
  const closedIntervals = DURATION_EXPONENTS.map(
    (exponent) => sql`
      SELECT hub, module, cluster, from_at, from_state, from_reason, from_causes, from_revision, from_image_names
      FROM transitions WHERE span = ${exponent} AND from_at <= ${time}
        AND at > ${time} AND at <= ${time} + make_interval(secs => ${10 ** exponent})`,
  );
  return join([openIntervals, ...closedIntervals], ' UNION ALL ');
}
