import sql, { raw, type Sql } from 'sql-template-tag';
import { z } from 'zod';
import type { Page } from '#contract/common.js';
import { formatRevision } from '#contract/inventory-text.js';
import type { Revision, RevisionDiff } from '#contract/inventory.js';
import type { RevisionDiffQuery, RevisionsQuery } from '#contract/queries.js';
import { formatRevisionDiff } from '#fleet/plan/content-diff.js';
import { buildEqualsFilter, joinConditions, toEpochMs, toIsoTime, toJsonArray, toTimestamp } from '../database/sql.js';
import { MAX_TIME, type RevisionRow } from '../rows.js';
import type { HubScopedQuery } from './hub-scoped-query.js';
import { requireItem, toLookupKey } from './item-lookup.js';
import { decodeCursor, StorableText, toPage, type PageResult } from './pagination.js';

type RevisionResultRow = Pick<RevisionRow, 'module' | 'revision' | 'detail'> & { hub: string; at: number };
type ContentRow = RevisionResultRow & Pick<RevisionRow, 'content'>;

const REVISION_COLUMNS = sql`hub, module, revision, detail, ${toEpochMs('created_at')} AS at`;
const DESCENDING_TIME_ORDER = sql`ORDER BY created_at DESC, revision DESC`;
const Cursor = z.tuple([z.int().min(0).max(MAX_TIME), StorableText]);

/** A subquery for the version of `revision`, of the hub and module in the outer row `alias`. */
export const selectVersion = (alias: string, revision: Sql): Sql => sql`(
  SELECT revisions.detail ->> 'version' FROM revisions
  WHERE (revisions.hub, revisions.module, revisions.revision) = (${raw(alias)}.hub, ${raw(alias)}.module, ${revision})
  LIMIT 1
)`;

export type RevisionKey = Pick<Revision, 'hub' | 'module' | 'revision'>;

/** Returns the version of each of `keys` that is recorded. */
export async function listVersions(
  scope: HubScopedQuery,
  keys: RevisionKey[],
): Promise<(RevisionKey & Pick<Revision, 'version'>)[]> {
  const { rows } = await scope.executeSql<{ rows: (RevisionKey & Pick<Revision, 'version'>)[] }>({
    rows: toJsonArray(sql`
      SELECT * FROM (
        SELECT *, ${selectVersion('requested', sql`requested.revision`)} AS version
        FROM json_to_recordset(${JSON.stringify(keys)}::json) requested (hub text, module text, revision text)
      ) found WHERE version IS NOT NULL AND ${scope.buildHubFilter()}`),
  });
  return rows;
}

const buildModuleFilter = (scope: HubScopedQuery, module: string): Sql =>
  sql`${scope.buildHubFilter()} AND module = ${toLookupKey(module)}`;

/** Lists the edits of `module`, newest first. The module may have been deleted. */
export async function listRevisions(
  scope: HubScopedQuery,
  module: string,
  query: RevisionsQuery,
): Promise<Page<Revision>> {
  const filter = buildModuleFilter(scope, module);
  const cursor = decodeCursor(query.cursor, Cursor);
  const cursorFilter = cursor && sql`(created_at, revision) < (${toTimestamp(cursor[0])}, ${cursor[1]})`;
  const result = await scope.executeSql<PageResult<RevisionResultRow> & { isKnownModule: boolean }>({
    rows: toJsonArray(sql`
      SELECT ${REVISION_COLUMNS} FROM revisions WHERE ${joinConditions(filter, cursorFilter)} ${DESCENDING_TIME_ORDER} LIMIT ${query.limit + 1}`),
    total: sql`SELECT count(*) FROM revisions WHERE ${filter}`,
    isKnownModule: sql`SELECT EXISTS (SELECT FROM totals WHERE ${filter})`,
  });
  const page = toPage(result, query.limit, (row) => [row.at, row.revision], toRevision);
  return requireItem(result.isKnownModule ? page : undefined, result, `No module is or was named "${module}"`);
}

export async function getRevisionDiff(
  scope: HubScopedQuery,
  module: string,
  query: RevisionDiffQuery,
): Promise<RevisionDiff> {
  const selectLatestRevision = (condition: Sql | undefined): Sql => sql`
    SELECT ${REVISION_COLUMNS}, created_at, content FROM revisions
    WHERE ${joinConditions(buildModuleFilter(scope, module), condition)} ${DESCENDING_TIME_ORDER} LIMIT 1`;
  const earlierRevisionFilter = sql`(created_at, revision) < (SELECT created_at, revision FROM later) AND revision <> (SELECT revision FROM later)`;
  const result = await scope.executeSql<{ from: ContentRow[]; to: ContentRow[] }>(
    {
      from: toJsonArray(selectLatestRevision(buildEqualsFilter('revision', query.from) ?? earlierRevisionFilter)),
      to: toJsonArray(sql`SELECT * FROM later`),
    },
    { later: selectLatestRevision(buildEqualsFilter('revision', query.to)) },
  );
  const requireRow = (
    [contentRow]: ContentRow[],
    revision: string | undefined,
    defaultDescription: string,
  ): ContentRow =>
    requireItem(
      contentRow,
      result,
      `Module "${module}" has no ${revision ? `revision "${revision}"` : defaultDescription}`,
    );
  const formatRow = ({ revision, detail }: ContentRow): string => formatRevision(revision, detail.version);
  const toRow = requireRow(result.to, query.to, 'recorded revision');
  const fromRow = requireRow(result.from, query.from, `revision before ${formatRow(toRow)}`);
  const diff = formatRevisionDiff([formatRow(fromRow), formatRow(toRow)], fromRow.content, toRow.content);
  return { from: toRevision(fromRow), to: toRevision(toRow), diff, stale: result.stale };
}

function toRevision({ hub, module, revision, at, detail }: RevisionResultRow): Revision {
  return { hub, module, revision, createdAt: toIsoTime(at), ...detail };
}
