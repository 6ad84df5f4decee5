import sql, { type Sql } from 'sql-template-tag';
import { z } from 'zod';
import type { Page } from '#contract/common.js';
import type { SilencesQuery } from '#contract/queries.js';
import type { Silence } from '#contract/silences.js';
import { AGENT_WORK_NAME } from '#fleet/agent/names.js';
import type { HealthState } from '#fleet/health/health.js';
import { ServiceError } from '#fleet/service-error.js';
import { admitSilence, type SilenceContext, type SilenceRequest } from '#fleet/silences/request.js';
import type { ActiveSilence } from '#fleet/silences/silence.js';
import { CHANGES_CHANNEL } from '../change-feed.js';
import { STATE_KEY_PREFIX } from '../counters.js';
import { buildInFilter, joinConditions, toIsoTime, toJsonArray, toTimestamp } from '../database/sql.js';
import { selectCounterRows } from './counters.queries.js';
import type { HubScopedQuery } from './hub-scoped-query.js';
import { buildCursorFilter, toPage, type PageResult } from './pagination.js';
import {
  buildActiveFilter,
  buildSilencedModuleFilter,
  MATCHER_COLUMNS,
  selectActiveSilences,
  selectTargetsOfSilencedClusters,
} from './silence-filter.js';

export interface SilenceCounts {
  activeSilences: number;
  /** Has no entry for a count of zero. */
  silencedTargets: { module: string; state: HealthState; count: number }[];
}

const STATUS_EXPRESSION = sql`CASE WHEN removed_at IS NOT NULL THEN 'Removed' WHEN ends_at > now() THEN 'Active' ELSE 'Expired' END`;
const SILENCE_COLUMNS = sql`
  id, ${MATCHER_COLUMNS}, ${STATUS_EXPRESSION} AS status, author, comment,
  created_at AS "createdAt", expires_at AS "expiresAt", removed_at AS "removedAt", removed_by AS "removedBy"`;
/** Truncated, because a column would round `now()` up, and a removed silence would still be active for the next read. */
const CURRENT_TIME = sql`date_trunc('ms', now())`;

const Cursor = z.tuple([z.int32()]);

/** Lists the newest silence first. */
export async function listSilences(scope: HubScopedQuery, query: SilencesQuery): Promise<Page<Silence>> {
  const { module, cluster, status, cursor, limit } = query;
  const filter = joinConditions(
    scope.buildHubFilter(),
    module && buildInFilter('module', [module, '']),
    cluster && buildInFilter('cluster', [cluster, '']),
    status && sql`${STATUS_EXPRESSION} = ANY (${status}::text[])`,
  );
  const result = await scope.executeSql<PageResult<Silence>>({
    rows: toJsonArray(sql`
      SELECT ${SILENCE_COLUMNS} FROM silences WHERE ${joinConditions(filter, buildCursorFilter('-id', cursor, Cursor))}
      ORDER BY id DESC LIMIT ${limit + 1}`),
    total: sql`SELECT count(*) FROM silences WHERE ${filter}`,
  });
  return toPage(result, limit, ({ id }) => [-id], toSilence);
}

export async function listActiveSilences(scope: HubScopedQuery): Promise<ActiveSilence[]> {
  return (await scope.executeSql<{ silences: ActiveSilence[] }>({ silences: selectActiveSilences(scope) })).silences;
}

/** A module that is silenced on every cluster is counted from its totals, without reading its targets. */
export function getSilenceCounts(scope: HubScopedQuery): Promise<SilenceCounts> {
  const silencedModuleFilter = buildSilencedModuleFilter(scope);
  return scope.executeSql<SilenceCounts>({
    activeSilences: countActiveSilences(scope),
    silencedTargets: toJsonArray(sql`
      SELECT module, counter.state, sum(count) AS count
      FROM totals, LATERAL ${selectCounterRows(sql`counters`, STATE_KEY_PREFIX, {})} counter
      WHERE ${scope.buildHubFilter()} AND ${silencedModuleFilter} GROUP BY 1, 2
      UNION ALL
      SELECT module, state, count(*) FROM (${selectTargetsOfSilencedClusters(scope)}) target
      WHERE state IS NOT NULL AND NOT ${silencedModuleFilter} GROUP BY 1, 2`),
  });
}

export async function addSilence(scope: HubScopedQuery, request: SilenceRequest, author: string): Promise<Silence> {
  const { module, cluster, comment, expiresAt } = admitSilence(request, await loadContext(scope, request));
  const silence = await writeSilence(
    scope,
    sql`
      INSERT INTO silences (hub, module, cluster, author, comment, created_at, expires_at)
      VALUES (${scope.hub}, ${module ?? ''}, ${cluster ?? ''}, ${author}, ${comment}, ${CURRENT_TIME}, ${toTimestamp(expiresAt)})`,
  );
  return silence!;
}

/** Ends an active silence, and keeps its row. */
export async function removeSilence(scope: HubScopedQuery, id: number, userName: string): Promise<Silence> {
  const { hasSilence } = await scope.executeSql<{ hasSilence: boolean }>({
    hasSilence: sql`SELECT EXISTS (SELECT FROM silences WHERE id = ${id} AND ${scope.buildHubFilter()})`,
  });
  if (!hasSilence) throw new ServiceError('notFound', `No silence has the ID ${id}.`);
  const silence = await writeSilence(
    scope,
    sql`
      UPDATE silences SET removed_at = ${CURRENT_TIME}, removed_by = ${userName}
      WHERE id = ${id} AND removed_at IS NULL AND ${buildActiveFilter(scope)}`,
  );
  if (!silence) throw new ServiceError('conflict', `Silence ${id} has already expired or been removed.`);
  return silence;
}

const countActiveSilences = (scope: HubScopedQuery): Sql =>
  sql`SELECT count(*) FROM silences WHERE ${buildActiveFilter(scope)}`;

/** A deleted module or cluster still counts while it has targets, which are being removed. */
function loadContext(scope: HubScopedQuery, { module, cluster }: SilenceRequest): Promise<SilenceContext> {
  const selectNameExists = (table: Sql, targetColumn: Sql, name: string): Sql => sql`
    SELECT EXISTS (SELECT FROM ${table} WHERE ${scope.buildHubFilter()} AND name = ${name})
      OR EXISTS (SELECT FROM targets WHERE ${scope.buildHubFilter()} AND ${targetColumn} = ${name})`;
  return scope.executeSql<Omit<SilenceContext, 'now'>>({
    activeSilenceCount: countActiveSilences(scope),
    hasModule:
      module === AGENT_WORK_NAME ? sql`SELECT true` : selectNameExists(sql`modules`, sql`module`, module ?? ''),
    hasCluster: selectNameExists(sql`clusters`, sql`cluster`, cluster ?? ''),
  });
}

/** Runs `statement`, which writes at most one row of `silences`, and notifies every replica's change feed. */
async function writeSilence(scope: HubScopedQuery, statement: Sql): Promise<Silence | undefined> {
  const changeEvent = JSON.stringify({ hub: scope.hub, modules: [], targets: [], truncated: true });
  const { rows } = await scope.executeSql<{ rows: Silence[]; notification: unknown }>(
    {
      rows: toJsonArray(sql`SELECT ${SILENCE_COLUMNS} FROM written`),
      notification: sql`
        SELECT pg_notify(${CHANGES_CHANNEL}, json_build_array(identity, ${changeEvent}::json)::text)::text
        FROM written JOIN hubs ON name = hub`,
    },
    { written: sql`${statement} RETURNING *` },
  );
  return rows.map(toSilence)[0];
}

/** PostgreSQL formats a time in JSON with the session's UTC offset. */
function toSilence(row: Silence): Silence {
  const { createdAt, expiresAt, removedAt } = row;
  return {
    ...row,
    createdAt: toIsoTime(createdAt),
    expiresAt: toIsoTime(expiresAt),
    removedAt: removedAt && toIsoTime(removedAt),
  };
}
