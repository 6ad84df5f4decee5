import sql, { type Sql } from 'sql-template-tag';
import { z } from 'zod';
import type { Page } from '#contract/common.js';
import type { Target } from '#contract/fleet.js';
import type { Image, ImageNodes } from '#contract/inventory.js';
import type { ImageNodesQuery, ImagesQuery } from '#contract/queries.js';
import { buildEqualsFilter, joinConditions, toJsonArray, toTimestamp } from '../database/sql.js';
import { MAX_TIME } from '../rows.js';
import type { StoredImageCounters, StoredImageNodes } from '../stored-inventory.js';
import { assertWithinRetention, clampTime, isStaleAt, selectGaps, type GapRow } from './freshness.js';
import type { HubScopedQuery } from './hub-scoped-query.js';
import { assertImagesRecorded, buildImageRowFilter, selectImagesStartTime } from './inventory-filter.js';
import { buildCursorFilter, StorableText, toPage, type PageResult } from './pagination.js';
import { selectVersion } from './revisions.queries.js';

type ImageResultRow = Pick<Image, 'hub' | 'module' | 'component' | 'image' | 'version'> & {
  revision: string;
  counters: StoredImageCounters;
};
type ImagesResult = PageResult<ImageResultRow> & { gaps: GapRow[]; imagesStartTime: number | null };

const SORT_COLUMNS = sql`hub, module, image, revision, component`;
const Cursor = z.array(StorableText).length(5);

export async function listImages(scope: HubScopedQuery, query: ImagesQuery): Promise<Page<Image>> {
  const queryTime = query.at && clampTime(query.at);
  const filter = joinConditions(
    buildImageRowFilter(scope, query),
    buildEqualsFilter('module', query.module),
    sql`image <> ''`,
  );
  const matches = sql`SELECT * FROM (${selectImagesAt(queryTime)}) usage WHERE counters IS NOT NULL AND ${filter}`;
  const subqueries = {
    rows: toJsonArray(sql`
      SELECT *, ${selectVersion('page', sql`page.revision`)} AS version FROM (
        SELECT * FROM matches WHERE ${joinConditions(buildCursorFilter(SORT_COLUMNS.text, query.cursor, Cursor))}
        ORDER BY ${SORT_COLUMNS} LIMIT ${query.limit + 1}
      ) page ORDER BY ${SORT_COLUMNS}`),
    total: sql`SELECT count(*) FROM matches`,
    gaps: selectGaps(scope, queryTime ?? MAX_TIME, queryTime ?? MAX_TIME),
    imagesStartTime: selectImagesStartTime(scope),
  };
  const result = await scope.executeSql<ImagesResult>(subqueries, { matches });
  if (queryTime !== undefined) {
    assertWithinRetention(scope, result, queryTime);
    assertImagesRecorded(result.imagesStartTime, queryTime);
    result.stale = isStaleAt(result, queryTime, result.gaps);
  }
  return toPage(result, query.limit, (row) => [row.hub, row.module, row.image, row.revision, row.component], toImage);
}

/** The rows of `images`, with the counters that they had at `epochMs`. Only a row that changed later reads its history. */
function selectImagesAt(epochMs: number | undefined): Sql {
  if (epochMs === undefined) return sql`SELECT ${SORT_COLUMNS}, counters FROM images`;
  const time = toTimestamp(epochMs);
  // `created_at` is rounded, and `past_images.at` is truncated.
  return sql`
    SELECT ${SORT_COLUMNS}, CASE WHEN moved_at <= ${time} THEN counters ELSE (
      SELECT past.counters FROM past_images past WHERE (past.hub, past.id) = (images.hub, images.id) AND at <= ${time}
      ORDER BY at DESC LIMIT 1
    ) END AS counters FROM images WHERE created_at <= ${time} + interval '1 ms'`;
}

function toImage({ hub, image, module, component, revision, version, counters }: ImageResultRow): Image {
  return { hub, image, module, component, revision: revision || null, version, ...counters };
}

/** Replaces each of `targets` with its images that match `query.image`, and the names of their nodes at `query.at`. */
export async function listImageNodes(
  scope: HubScopedQuery,
  targets: Page<Target>,
  query: ImageNodesQuery,
): Promise<Page<ImageNodes>> {
  const queryTime = query.at ? clampTime(query.at) : MAX_TIME;
  const keys = targets.items.map(({ hub, module, cluster }, index) => ({ hub, module, cluster, index }));
  const { rows, imagesStartTime, ...snapshot } = await scope.executeSql<{
    rows: { images: StoredImageNodes[] | null }[];
    imagesStartTime: number | null;
  }>({
    rows: toJsonArray(sql`
      SELECT (
        SELECT images FROM past_nodes
        WHERE (hub, module, cluster) = (target.hub, target.module, target.cluster) AND at <= ${toTimestamp(queryTime)}
        ORDER BY at DESC LIMIT 1
      ) FROM json_to_recordset(${JSON.stringify(keys)}::json) target (hub text, module text, cluster text, index int)
      ORDER BY index`),
    imagesStartTime: selectImagesStartTime(scope),
  });
  // `hubs.pruned_to` may have advanced past `queryTime` since `targets` was read.
  if (query.at) assertWithinRetention(scope, snapshot, queryTime);
  assertImagesRecorded(imagesStartTime, queryTime);
  const imageFilter = query.image?.toLowerCase() ?? '';
  const items = targets.items.map(({ hub, module, cluster, state, appliedRevision, images }, index): ImageNodes => {
    const reportedImages = rows[index]!.images ?? [];
    // A historical target can have an outdated `unconfirmed`, because a change of that field alone is not a transition.
    const isUnreported = ({ image, unconfirmed }: Target['images'][number]): boolean =>
      unconfirmed === true && !reportedImages.some((reportedImage) => reportedImage.image === image);
    const unreportedImages = reportedImages.length > 0 ? images.filter(isUnreported) : images;
    const allImages = [...reportedImages, ...unreportedImages.map((image) => ({ ...image, nodeNames: [] }))];
    const matchingImages = allImages.filter(({ image }) => image.toLowerCase().includes(imageFilter));
    return { hub, module, cluster, state, appliedRevision, images: matchingImages };
  });
  return { ...targets, items };
}
