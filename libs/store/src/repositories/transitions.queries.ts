import sql, { type Sql } from 'sql-template-tag';
import { z } from 'zod';
import type { Page } from '#contract/common.js';
import type { HistoryQuery } from '#contract/queries.js';
import type { Transition } from '#contract/reports.js';
import { subtractFindings } from '#fleet/analytics/problem-cause.js';
import { TRANSITION_KEY_PREFIX } from '../counters.js';
import {
  buildEqualsFilter,
  buildInFilter,
  joinConditions,
  toEpochMs,
  toIsoTime,
  toJsonArray,
  toTimestamp,
} from '../database/sql.js';
import { ALL_MODULES, DELETED_STATE, MAX_TIME, type TransitionRow } from '../rows.js';
import { decodeFinding, getAppliedRevision, listImageNames, type StoredTargetDetail } from '../stored-format.js';
import { selectCounterRows, selectCountersAt } from './counters.queries.js';
import { clampTime } from './freshness.js';
import type { HubScopedQuery } from './hub-scoped-query.js';
import { decodeCursor, toPage, type PageResult } from './pagination.js';
import { selectVersion } from './revisions.queries.js';

interface TransitionResultRow extends Omit<TransitionRow, 'since' | 'detail'> {
  id: number;
  hub: string;
  at: number;
  version: string | null;
  detail: StoredTargetDetail | null;
  previous_detail: StoredTargetDetail | null;
  after_gap: boolean;
}

const Cursor = z.tuple([z.int().min(0).max(MAX_TIME), z.int()]);

/** Lists transitions, newest first. `query.state` matches the new state. */
export async function listTransitions(scope: HubScopedQuery, query: HistoryQuery): Promise<Page<Transition>> {
  const cursor = decodeCursor(query.cursor, Cursor);
  const cursorFilter = cursor && sql`(at, id) < (${toTimestamp(cursor[0])}, ${cursor[1]}::int8)`;
  const orderClause = sql`ORDER BY at DESC, id DESC LIMIT ${query.limit + 1}`;
  const { ranges, rangeFilter } = splitIntoIndexRanges(query);
  const subqueries = {
    rows: toJsonArray(sql`
      SELECT id, hub, module, cluster, ${toEpochMs('at')} AS at, from_state, from_reason, state, reason, after_gap,
        detail, ${selectVersion('page', sql`page.detail ->> 'revision'`)} AS version, (
          SELECT detail FROM transitions
          WHERE (hub, module, cluster, at) = (page.hub, page.module, page.cluster, page.from_at)
        ) AS previous_detail
      FROM (
        SELECT transition.* FROM (${ranges}) range,
          LATERAL (SELECT * FROM transitions WHERE ${joinConditions(rangeFilter, cursorFilter)} ${orderClause}) transition
        ${orderClause}
      ) page ORDER BY page.at DESC, id DESC`),
    total: query.cluster
      ? sql`SELECT coalesce(sum((SELECT count(*) FROM transitions WHERE ${rangeFilter})), 0) FROM (${ranges}) range`
      : selectTotalFromCounters(query),
  };
  const periods = selectPeriods(scope, query);
  const result = await scope.executeSql<PageResult<TransitionResultRow>>(subqueries, { periods });
  return toPage(result, query.limit, (row) => [row.at, row.id], toTransition);
}

/** The period (start_time, end_time] of each hub. It excludes the expired rows that pruning keeps for `at=`. */
function selectPeriods(scope: HubScopedQuery, { from, to }: HistoryQuery): Sql {
  const retentionStart = sql`now() - ${scope.retentionMs}::float8 * interval '1 ms'`;
  return sql`
    SELECT * FROM (
      SELECT name AS hub,
        greatest(${retentionStart}, pruned_to, ${toTimestamp(from ? clampTime(from) - 1 : 0)}) AS start_time,
        ${to ? toTimestamp(clampTime(to)) : sql`'infinity'::timestamptz`} AS end_time
      FROM hubs WHERE ${scope.buildHubFilter('name')}
    ) period WHERE start_time < end_time`;
}

/**
 * Splits the query into ranges that an index has in time order, so that a page reads only the newest rows of each. A
 * filter by module or state scans one range for each pair of them that has any transition.
 */
function splitIntoIndexRanges({ module, cluster, state }: HistoryQuery): { ranges: Sql; rangeFilter: Sql } {
  const periodFilter = sql`hub = range.hub AND at > range.start_time AND at <= range.end_time`;
  const moduleFilter = buildEqualsFilter('module', module);
  if (cluster || !(module ?? state)) {
    const filters = [buildEqualsFilter('cluster', cluster), moduleFilter, buildInFilter('state', state)];
    return { ranges: sql`SELECT * FROM periods`, rangeFilter: joinConditions(periodFilter, ...filters) };
  }
  const ranges = sql`
    SELECT periods.*, module, counter.state FROM periods JOIN totals USING (hub),
      LATERAL ${selectCounterRows(sql`counters`, TRANSITION_KEY_PREFIX, { state })} counter
    WHERE ${joinConditions(moduleFilter, sql`module <> ${ALL_MODULES}`)}`;
  return { ranges, rangeFilter: sql`${periodFilter} AND module = range.module AND state = range.state` };
}

/** The cumulative transition count at the end of the period, minus that at its start. */
function selectTotalFromCounters({ module, state }: HistoryQuery): Sql {
  const selectCountAt = (time: Sql): Sql => sql`(
    SELECT coalesce(sum(count), 0)
    FROM ${selectCounterRows(selectCountersAt(time), TRANSITION_KEY_PREFIX, { state })} counter
  )`;
  return sql`
    SELECT coalesce(sum(${selectCountAt(sql`end_time`)} - ${selectCountAt(sql`start_time`)}), 0)
    FROM periods JOIN totals USING (hub) WHERE module = ${module ?? ALL_MODULES}`;
}

function toTransition({ hub, module, cluster, state, reason, detail, ...row }: TransitionResultRow): Transition {
  const [findings, previousFindings] = [detail?.findings ?? [], row.previous_detail?.findings ?? []];
  const images = listImageNames(detail?.images);
  // After a transition in format version 1, the change of images is unknown.
  const previousImages =
    row.previous_detail && !row.previous_detail.images ? images : listImageNames(row.previous_detail?.images);
  return {
    hub,
    module,
    cluster,
    at: toIsoTime(row.at),
    from: row.from_state && row.from_reason ? { state: row.from_state, reason: row.from_reason } : null,
    to: state !== DELETED_STATE && reason ? { state, reason } : null,
    message: detail?.message ?? 'The module is no longer on this cluster',
    addedFindings: subtractFindings(findings, previousFindings).map(decodeFinding),
    removedFindings: subtractFindings(previousFindings, findings).map(decodeFinding),
    addedImages: [...images.difference(previousImages)],
    removedImages: [...previousImages.difference(images)],
    revision: detail?.revision ?? null,
    version: row.version,
    appliedRevision: detail && getAppliedRevision(detail),
    afterGap: row.after_gap,
  };
}
