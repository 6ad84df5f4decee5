import sql, { type Sql } from 'sql-template-tag';
import type { FleetMap } from '#contract/fleet.js';
import type { MapQuery } from '#contract/queries.js';
import { HEALTH_STATES, type HealthState } from '#fleet/health/health.js';
import { buildEqualsFilter, buildInFilter, joinConditions, toJsonArray } from '../database/sql.js';
import { buildClusterFilter } from './cluster-filter.js';
import type { HubScopedQuery } from './hub-scoped-query.js';

interface FleetMapResult {
  modules: { name: string }[];
  clustersByHub: { hub: string; names: string[] }[];
  /** The clusters on which `module` has `state`, joined by slashes. */
  targetGroups: { hub: string; module: string; state: HealthState; clusters: string }[];
}

/** `query.module` selects the column. Otherwise all targets of the matching clusters are returned. */
export async function getFleetMap(scope: HubScopedQuery, query: MapQuery): Promise<FleetMap> {
  const hubFilter = scope.buildHubFilter();
  const result = await scope.executeSql<FleetMapResult>({
    modules: toJsonArray(
      sql`SELECT name FROM modules WHERE ${joinConditions(hubFilter, buildEqualsFilter('name', query.module))}`,
    ),
    clustersByHub: toJsonArray(sql`
      SELECT hub, array_agg(name ORDER BY name) AS names FROM clusters
      WHERE ${joinConditions(hubFilter, buildRowFilter(query), buildClusterFilter(scope, query, 'name'))}
      GROUP BY hub ORDER BY hub`),
    targetGroups: toJsonArray(sql`
      SELECT hub, module, state, string_agg(cluster, '/') AS clusters FROM targets
      WHERE ${joinConditions(hubFilter, buildEqualsFilter('module', query.module))}
      GROUP BY hub, module, state`),
  });
  return { ...buildGrid(result), states: [...HEALTH_STATES], stale: result.stale };
}

/** Selects the clusters with a target that matches every filter. `state=Unreachable` alone also selects those with none. */
function buildRowFilter({ module, state, reason }: MapQuery): Sql | undefined {
  if (!(module ?? state ?? reason)) return undefined;
  const targetFilter = joinConditions(
    buildEqualsFilter('module', module),
    buildInFilter('state', state),
    buildInFilter('reason', reason),
  );
  const targetCondition = sql`EXISTS (SELECT FROM targets WHERE hub = clusters.hub AND cluster = clusters.name AND ${targetFilter})`;
  return state?.includes('Unreachable') && !module && !reason
    ? sql`(state = 'Unreachable' OR ${targetCondition})`
    : targetCondition;
}

function buildGrid({ modules, clustersByHub, targetGroups }: FleetMapResult): Pick<FleetMap, 'modules' | 'clusters'> {
  const columns = [
    ...new Set([...modules.map(({ name }) => name), ...targetGroups.map(({ module }) => module)]),
  ].sort();
  const columnCount = columns.length;
  const clusters = clustersByHub.flatMap(({ hub, names }) => {
    const rowOffsets = new Map(names.map((name, rowIndex) => [name, rowIndex * columnCount]));
    const cells = Buffer.alloc(names.length * columnCount, '.');
    for (const group of targetGroups.filter((group) => group.hub === hub)) {
      const columnIndex = columns.indexOf(group.module);
      const stateDigit = String(HEALTH_STATES.indexOf(group.state)).charCodeAt(0);
      for (const name of group.clusters.split('/')) {
        const rowOffset = rowOffsets.get(name);
        if (rowOffset !== undefined) cells[rowOffset + columnIndex] = stateDigit;
      }
    }
    const text = cells.toString();
    return names.map((name, rowIndex) => ({
      hub,
      name,
      cells: text.slice(rowIndex * columnCount, (rowIndex + 1) * columnCount),
    }));
  });
  return { modules: columns, clusters };
}
