import sql from 'sql-template-tag';
import type { NodeStatus, TargetNodes } from '#contract/nodes.js';
import type { HealthState } from '#fleet/health/health.js';
import { isHealthyState, sumCounts } from '#fleet/nodes/report.js';
import { toJsonArray } from '../database/sql.js';
import type { StoredNodeGroup } from '../stored-nodes.js';
import type { HubScopedQuery } from './hub-scoped-query.js';
import { requireItem, toLookupKey } from './item-lookup.js';

interface NodesResultRow {
  hub: string;
  state: HealthState;
  groups: StoredNodeGroup[] | null;
}

export async function getTargetNodes(scope: HubScopedQuery, module: string, cluster: string): Promise<TargetNodes> {
  const result = await scope.executeSql<{ rows: NodesResultRow[] }>({
    rows: toJsonArray(sql`
      SELECT hub, state, groups FROM targets LEFT JOIN target_nodes USING (hub, module, cluster)
      WHERE ${scope.buildHubFilter()} AND module = ${toLookupKey(module)} AND cluster = ${toLookupKey(cluster)}`),
  });
  const notFoundMessage = `Module "${module}" has no target on cluster "${cluster}"`;
  const { hub, state, groups, stale } = requireItem(result.rows[0], result, notFoundMessage);
  const isReported = groups !== null;
  const isLastKnown = isReported && state === 'Unreachable';
  return { hub, module, cluster, reported: isReported, lastKnown: isLastKnown, ...expandGroups(groups ?? []), stale };
}

function expandGroups(groups: StoredNodeGroup[]): Pick<TargetNodes, 'total' | 'items' | 'omitted'> {
  const getRank = ({ state }: NodeStatus): number => Number(isHealthyState(state));
  return {
    total: sumCounts(groups),
    items: groups
      .flatMap((group) => group.names.map((name) => ({ name, ...toNodeStatus(group) })))
      .sort((a, b) => getRank(a) - getRank(b) || (a.name < b.name ? -1 : 1)),
    omitted: groups
      .filter(({ count, names }) => count > names.length)
      .map((group) => ({ count: group.count - group.names.length, ...toNodeStatus(group) })),
  };
}

function toNodeStatus(group: StoredNodeGroup): NodeStatus {
  const { state, kernel = null, image = null, version = null, pluginImage = null, cause = null } = group;
  return { state, kernel, image, version, pluginImage, cause };
}
