import sql, { type Sql } from 'sql-template-tag';
import { z } from 'zod';
import type { Page } from '#contract/common.js';
import type { KernelsQuery } from '#contract/queries.js';
import type { Kernel } from '#contract/reports.js';
import { getKernelCoverage, type KernelCoverage } from '#fleet/analytics/kernel-coverage.js';
import { createLruMemo } from '#fleet/memo.js';
import { toTotals, type Counters } from '../counters.js';
import { joinConditions, toJsonArray } from '../database/sql.js';
import { decodeLoader, type StoredKernelDetail, type StoredLoader } from '../stored-format.js';
import { toStoredKernel } from './cluster-filter.js';
import type { HubScopedQuery } from './hub-scoped-query.js';
import { buildCursorFilter, StorableText, toPage, type PageResult } from './pagination.js';

/** `detail` is null for a kernel that no cluster of the hub runs. */
type KernelResultRow = { hub: string; kernel: string; detail: StoredKernelDetail | null };
type LoaderRow = { hub: string; loader: StoredLoader; digest: string; counters: Counters };

const Cursor = z.tuple([StorableText, StorableText]);
/** Keyed by the digest of a module's row and the kernel, which together determine the coverage. */
const memoizeCoverage = createLruMemo<KernelCoverage>(5000);

export async function listKernels(scope: HubScopedQuery, query: KernelsQuery): Promise<Page<Kernel>> {
  const subqueries = {
    rows: toJsonArray(sql`
      SELECT * FROM matches WHERE ${joinConditions(buildCursorFilter('hub, kernel', query.cursor, Cursor))}
      ORDER BY hub, kernel LIMIT ${query.limit + 1}`),
    total: sql`SELECT count(*) FROM matches`,
    loaders: toJsonArray(sql`
      SELECT hub, loader, modules.digest, counters FROM modules JOIN totals USING (hub)
      WHERE ${scope.buildHubFilter()} AND module = name AND loader IS NOT NULL ORDER BY name`),
  };
  const result = await scope.executeSql<PageResult<KernelResultRow> & { loaders: LoaderRow[] }>(subqueries, {
    matches: selectKernels(scope, query.kernel && toStoredKernel(query.kernel)),
  });
  return toPage(
    result,
    query.limit,
    (row) => [row.hub, row.kernel],
    (row) => toKernel(row, result.loaders, Boolean(query.kernel)),
  );
}

function selectKernels(scope: HubScopedQuery, kernel: string | undefined): Sql {
  if (!kernel) return sql`SELECT hub, kernel, detail FROM kernels WHERE ${scope.buildHubFilter()}`;
  return sql`
    SELECT name AS hub, ${kernel} COLLATE "C" AS kernel, detail
    FROM hubs LEFT JOIN kernels ON hub = name AND kernel = ${kernel} WHERE ${scope.buildHubFilter('name')}`;
}

/**
 * A listed kernel is checked against the modules that select its clusters. A kernel that the request names is checked
 * against every module, since any cluster may upgrade to it.
 */
function toKernel({ hub, kernel, detail }: KernelResultRow, loaders: LoaderRow[], isRequested: boolean): Kernel {
  const clusterCounts = new Map(detail?.selected);
  const coverage: Pick<Kernel, 'covered' | 'uncovered'> = { covered: [], uncovered: [] };
  for (const { loader, digest, counters } of loaders.filter((row) => row.hub === hub)) {
    if (!isRequested && !clusterCounts.has(loader.name)) continue;
    const { covered, uncovered } = memoizeCoverage(`${digest}/${kernel}`, () =>
      getKernelCoverage(kernel, [{ loader: decodeLoader(loader), clusters: 0 }]),
    );
    const clusterCount = clusterCounts.get(loader.name) ?? countSelectedClusters(counters);
    coverage.covered.push(...covered);
    const isUnselected = detail !== null && !clusterCounts.has(loader.name);
    coverage.uncovered.push(
      ...uncovered.map((entry) => ({
        ...entry,
        clusters: clusterCount,
        ...(isUnselected && { unselected: true as const }),
      })),
    );
  }
  return { hub, kernel, clusters: detail?.clusters ?? 0, examples: detail?.examples ?? [], ...coverage };
}

function countSelectedClusters(counters: Counters): number {
  const { targets, states } = toTotals(counters);
  return targets - states.Removing;
}
