import sql, { type Sql } from 'sql-template-tag';
import type { Page, WithFreshness } from '#contract/common.js';
import type { Target } from '#contract/fleet.js';
import type { TargetsQuery } from '#contract/queries.js';
import { joinConditions, toJsonArray } from '../database/sql.js';
import { buildFindingFilter, type TargetFilters } from './health-filter.js';
import type { HubScopedQuery } from './hub-scoped-query.js';
import { APPLIED_REVISION, buildInventoryFilter } from './inventory-filter.js';
import { requireItem, toLookupKey } from './item-lookup.js';
import { selectActiveSilences } from './silence-filter.js';
import {
  buildTargetCursorFilter,
  buildTargetFilter,
  selectTotalFromCounters,
  toTarget,
  toTargetPage,
  type TargetPageResult,
} from './target-page.js';

const SELECT_TARGETS = sql`SELECT hub, module, cluster, state, reason, since, detail FROM targets`;

export const buildCurrentTargetFilter = (scope: HubScopedQuery, query: TargetFilters): Sql =>
  joinConditions(
    buildTargetFilter(scope, query),
    buildFindingFilter(query, sql`detail -> 'findings'`),
    buildInventoryFilter(query, APPLIED_REVISION, sql`image_names`),
  );

export async function listTargets(scope: HubScopedQuery, query: TargetsQuery): Promise<Page<Target>> {
  const filter = buildCurrentTargetFilter(scope, query);
  const result = await scope.executeSql<TargetPageResult>({
    rows: toJsonArray(sql`
      ${SELECT_TARGETS} WHERE ${filter} AND ${buildTargetCursorFilter(query)}
      ORDER BY hub, module, cluster LIMIT ${query.limit + 1}`),
    silences: selectActiveSilences(scope),
    total: selectTotalFromCounters(scope, query, sql`counters`) ?? sql`SELECT count(*) FROM targets WHERE ${filter}`,
  });
  return toTargetPage(result, query.limit);
}

export async function getTarget(
  scope: HubScopedQuery,
  module: string,
  cluster: string,
): Promise<WithFreshness<Target>> {
  const subqueries = {
    rows: toJsonArray(sql`
      ${SELECT_TARGETS} WHERE (hub, module, cluster) = (${scope.hub}, ${toLookupKey(module)}, ${toLookupKey(cluster)})`),
    silences: selectActiveSilences(scope),
  };
  const result = await scope.executeSql<Omit<TargetPageResult, 'total'>>(subqueries, {}, 'get_target');
  const [row] = result.rows;
  return requireItem(
    row && toTarget(row, result.silences),
    result,
    `Module "${module}" has no target on cluster "${cluster}"`,
  );
}
