import sql from 'sql-template-tag';
import { z } from 'zod';
import type { Page } from '#contract/common.js';
import type { ProblemsQuery } from '#contract/queries.js';
import type { Problem } from '#contract/reports.js';
import { getRemediation } from '#fleet/analytics/remediation.js';
import { buildEqualsFilter, buildInFilter, joinConditions, toJsonArray } from '../database/sql.js';
import type { ProblemRow } from '../rows.js';
import { decodeCause } from '../stored-format.js';
import type { HubScopedQuery } from './hub-scoped-query.js';
import { buildCursorFilter, StorableText, toPage, type PageResult } from './pagination.js';
import { selectProblemsWithSilencedCount } from './silence-filter.js';

type ProblemResultRow = ProblemRow & { hub: string; silenced_count: number };

/** Larger than any stored `rank`. */
const SILENCED_RANK_OFFSET = 1_000_000_000;

/** `rank` decreases by 1 per cluster. This excludes silenced clusters, and sorts a fully silenced problem last. */
const EFFECTIVE_RANK = sql`
  rank + CASE WHEN silenced_count < (detail -> 'clusters')::int THEN silenced_count ELSE ${SILENCED_RANK_OFFSET} END`;

const Cursor = z.tuple([z.int32(), StorableText, StorableText]);

export async function listProblems(scope: HubScopedQuery, query: ProblemsQuery): Promise<Page<Problem>> {
  const filter = joinConditions(
    scope.buildHubFilter(),
    buildEqualsFilter('module', query.module),
    buildInFilter('state', query.state),
  );
  const result = await scope.executeSql<PageResult<ProblemResultRow>>({
    rows: toJsonArray(sql`
      SELECT * FROM (
        SELECT hub, id, module, state, detail, silenced_count, ${EFFECTIVE_RANK} AS rank
        FROM (${selectProblemsWithSilencedCount(scope)}) counted
      ) ranked
      WHERE ${joinConditions(filter, buildCursorFilter('rank, hub, id', query.cursor, Cursor))}
      ORDER BY rank, hub, id LIMIT ${query.limit + 1}`),
    total: sql`SELECT count(*) FROM problems WHERE ${filter}`,
  });
  return toPage(result, query.limit, (row) => [row.rank, row.hub, row.id], toProblem);
}

function toProblem({ hub, id, module, state, detail, silenced_count: silencedClusters }: ProblemResultRow): Problem {
  return {
    hub,
    id,
    module,
    state,
    ...getRemediation(module, decodeCause({ state, ...detail })),
    ...detail,
    silencedClusters,
  };
}
