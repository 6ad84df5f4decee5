import sql from 'sql-template-tag';
import { z } from 'zod';
import type { Page, WithFreshness } from '#contract/common.js';
import type { Module } from '#contract/fleet.js';
import type { ModulesQuery } from '#contract/queries.js';
import { decodeRolloutReport, type StoredRolloutReport } from '#fleet/rollout/codec/report.js';
import { toTotals } from '../counters.js';
import { buildInFilter, joinConditions, toJsonArray } from '../database/sql.js';
import { ALL_MODULES, type ModuleRow, type TotalRow } from '../rows.js';
import type { HubScopedQuery } from './hub-scoped-query.js';
import { selectHubColumns } from './hub-status.js';
import { requireItem, toLookupKey } from './item-lookup.js';
import { buildCursorFilter, StorableText, toPage, type PageResult } from './pagination.js';

type ModuleResultRow = Omit<ModuleRow, 'loader'> & Omit<TotalRow, 'module'> & { hub: string };

export type ModuleTotals = Pick<Module, 'name' | 'states' | 'components'>;

const Cursor = z.tuple([StorableText, StorableText]);

export async function listModules(scope: HubScopedQuery, query: ModulesQuery): Promise<Page<Module>> {
  const filter = joinConditions(scope.buildHubFilter(), sql`module = name`, buildInFilter('state', query.state));
  const result = await scope.executeSql<PageResult<ModuleResultRow>>({
    rows: toJsonArray(sql`
      SELECT hub, name, detail, state, counters FROM modules JOIN totals USING (hub)
      WHERE ${joinConditions(filter, buildCursorFilter('hub, name', query.cursor, Cursor))}
      ORDER BY hub, name LIMIT ${query.limit + 1}`),
    total: sql`SELECT count(*) FROM modules JOIN totals USING (hub) WHERE ${filter}`,
  });
  return toPage(result, query.limit, (row) => [row.hub, row.name], toModule);
}

/** Unlike `listModules`, includes a deleted module that still has targets. */
export async function listModuleTotals(scope: HubScopedQuery): Promise<ModuleTotals[]> {
  const { rows } = await scope.executeSql<{ rows: Pick<TotalRow, 'module' | 'counters'>[] }>({
    rows: toJsonArray(sql`
      SELECT module, counters FROM totals
      WHERE ${scope.buildHubFilter()} AND module <> ${ALL_MODULES}
        AND ((counters ->> 'targets')::int > 0 OR (hub, module) IN (SELECT hub, name FROM modules))
      ORDER BY module`),
  });
  return rows.map(({ module, counters }) => ({ name: module, ...toTotals(counters) }));
}

export function getModule(scope: HubScopedQuery, name: string): Promise<WithFreshness<Module>> {
  return queryModule(scope, name, toModule);
}

/** Unlike `Module.rollout`, includes the completed rollout of a module with no policy. */
export function getModuleRollout(scope: HubScopedQuery, name: string): Promise<WithFreshness<Pick<Module, 'rollout'>>> {
  return queryModule(scope, name, ({ detail }) => ({ rollout: detail.rollout && decodeRolloutReport(detail.rollout) }));
}

async function queryModule<Item extends object>(
  scope: HubScopedQuery,
  name: string,
  toItem: (row: ModuleResultRow) => Item,
): Promise<WithFreshness<Item>> {
  const key = toLookupKey(name);
  const result = await scope.executePrisma(({ hubs, modules, totals }) =>
    hubs
      .outerLeftJoin(modules, (row, fns) =>
        fns.and(fns.eq(row.modules.hub, row.hubs.name), fns.eq(row.modules.name, key)),
      )
      .outerLeftJoin(totals, (row, fns) =>
        fns.and(fns.eq(row.totals.hub, row.hubs.name), fns.eq(row.totals.module, key)),
      )
      .select((row, fns) => ({
        ...selectHubColumns(row.hubs, fns),
        hub: row.modules.hub,
        name: row.modules.name,
        detail: row.modules.detail,
        state: row.totals.state,
        counters: row.totals.counters,
      }))
      .where((row, fns) => fns.eq(row.hubs.name, scope.hub!))
      .build(),
  );
  const row = result.rows.find(({ hub }) => hub !== null) as ModuleResultRow | undefined;
  return requireItem(row && toItem(row), result, `No module is named "${name}"`);
}

function toModule({ hub, name, state, counters, detail }: ModuleResultRow): Module {
  const { applied = 0, upToDate = 0, upToDateUnknown = 0 } = counters;
  const rollout = detail.rollout && isListedRollout(detail.rollout) ? decodeRolloutReport(detail.rollout) : null;
  return { hub, name, state, ...toTotals(counters), applied, upToDate, upToDateUnknown, ...detail, rollout };
}

/** A module with no policy lists its rollout only while that needs an operator's decision. */
function isListedRollout({ policyVersion, phase, heldRemovals }: StoredRolloutReport): boolean {
  return policyVersion !== null || phase !== 'Complete' || heldRemovals > 0;
}
