import sql, { type Sql } from 'sql-template-tag';
import { z } from 'zod';
import type { Page, WithFreshness } from '#contract/common.js';
import type { Target } from '#contract/fleet.js';
import type { TargetsQuery } from '#contract/queries.js';
import { findSilenceEnd, type ActiveSilence } from '#fleet/silences/silence.js';
import { STATE_KEY_PREFIX } from '../counters.js';
import { buildEqualsFilter, joinConditions, toIsoTime } from '../database/sql.js';
import { ALL_MODULES, type TargetRow } from '../rows.js';
import { decodeTargetDetail } from '../stored-format.js';
import { buildClusterFilter, hasClusterFilter } from './cluster-filter.js';
import { selectCounterRows } from './counters.queries.js';
import { clampTime } from './freshness.js';
import { buildHealthFilter, hasFindingFilter, type TargetFilters } from './health-filter.js';
import type { HubScopedQuery } from './hub-scoped-query.js';
import { buildCandidateModuleFilter, hasInventoryFilter } from './inventory-filter.js';
import { buildCursorFilter, StorableText, toPage, type PageResult } from './pagination.js';
import { buildSilencedFilter } from './silence-filter.js';

/** The filters and row mapping that the lists of current and historical targets share. */

export type TargetResultRow = Omit<TargetRow, 'moved_at' | 'since'> & { hub: string; since: string };

export type TargetPageResult = PageResult<TargetResultRow> & { silences: ActiveSilence[] };

const Cursor = z.tuple([StorableText, StorableText, StorableText]);

/** A condition on `hub`, `module`, `cluster`, `state` and `reason`. It does not include the finding and inventory filters. */
export const buildTargetFilter = (scope: HubScopedQuery, query: TargetFilters): Sql =>
  joinConditions(
    scope.buildHubFilter(),
    buildEqualsFilter('module', query.module),
    buildEqualsFilter('cluster', query.cluster),
    buildHealthFilter(query),
    buildCandidateModuleFilter(scope, query),
    query.silenced !== undefined &&
      sql`${buildSilencedFilter(scope, query.at && clampTime(query.at))} = ${query.silenced}`,
    buildClusterFilter(scope, query, 'cluster'),
  );

export const buildTargetCursorFilter = ({ cursor }: TargetsQuery): Sql =>
  joinConditions(buildCursorFilter('hub, module, cluster', cursor, Cursor));

/**
 * Selects the matching rows of `state` and `count` from `counters`, an expression on a row of `totals`. Undefined if there
 * is a filter other than `module`, `state` and `reason`, which counters cannot apply.
 */
export function selectMatchingCounters(scope: HubScopedQuery, filters: TargetFilters, counters: Sql): Sql | undefined {
  if (
    filters.cluster ||
    filters.silenced !== undefined ||
    hasInventoryFilter(filters) ||
    hasFindingFilter(filters) ||
    hasClusterFilter(filters)
  )
    return undefined;
  return sql`
    SELECT counter.state, count FROM totals, LATERAL ${selectCounterRows(counters, STATE_KEY_PREFIX, filters)} counter
    WHERE ${scope.buildHubFilter()} AND module = ${filters.module ?? ALL_MODULES}`;
}

export function selectTotalFromCounters(scope: HubScopedQuery, filters: TargetFilters, counters: Sql): Sql | undefined {
  const rows = selectMatchingCounters(scope, filters, counters);
  return rows && sql`SELECT coalesce(sum(count), 0) FROM (${rows}) counter`;
}

export function toTargetPage(result: WithFreshness<TargetPageResult>, limit: number): Page<Target> {
  return toPage(
    result,
    limit,
    (row) => [row.hub, row.module, row.cluster],
    (row) => toTarget(row, result.silences),
  );
}

export function toTarget(
  { hub, module, cluster, state, reason, since, detail }: TargetResultRow,
  silences: ActiveSilence[],
): Target {
  const silenceEndTime = findSilenceEnd(silences, { hub, module, cluster });
  const silencedUntil = silenceEndTime === undefined ? null : toIsoTime(silenceEndTime);
  const isoStartTime = toIsoTime(since);
  return {
    hub,
    module,
    cluster,
    state,
    reason,
    since: isoStartTime,
    silencedUntil,
    ...decodeTargetDetail({ since: isoStartTime, detail }),
  };
}
