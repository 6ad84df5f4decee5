import sql, { type Sql } from 'sql-template-tag';
import type { ImagesQuery } from '#contract/queries.js';
import { ServiceError } from '#fleet/service-error.js';
import { buildEqualsFilter, joinConditions, toEpochMs, toIsoTime } from '../database/sql.js';
import type { HubScopedQuery } from './hub-scoped-query.js';

type InventoryFilters = Pick<ImagesQuery, 'image' | 'revision'>;

export const hasInventoryFilter = ({ image, revision }: InventoryFilters): boolean => Boolean(image ?? revision);

/** Changes only ASCII letters, regardless of the database's locale. */
const toLowerCase = (text: Sql): Sql => sql`lower(${text} COLLATE "C")`;

const buildNameFilter = (lowerCaseNames: Sql, substring: string): Sql =>
  sql`strpos(${lowerCaseNames}, ${toLowerCase(sql`${substring.toWellFormed()}`)}) > 0`;

/** A condition on a row of `images`. */
export const buildImageRowFilter = (scope: HubScopedQuery, { image, revision }: InventoryFilters): Sql =>
  joinConditions(
    scope.buildHubFilter(),
    image && buildNameFilter(toLowerCase(sql`image`), image),
    buildEqualsFilter('revision', revision),
  );

/** A condition on `module` that only selects candidates, so that the details of other modules' targets are not read. */
export function buildCandidateModuleFilter(scope: HubScopedQuery, filters: InventoryFilters): Sql | false {
  return (
    hasInventoryFilter(filters) &&
    sql`module = ANY (ARRAY(SELECT DISTINCT module FROM images WHERE ${buildImageRowFilter(scope, filters)}))`
  );
}

/** The applied revision in the column `detail` of a target or transition. */
export const APPLIED_REVISION = sql`detail ->> 'appliedRevision'`;

/** The equivalent of `targets.image_names` for the column `detail` of a transition. */
export const DETAIL_IMAGE_NAMES = sql`(
  SELECT ${toLowerCase(sql`string_agg(entry ->> 'image', chr(10))`)} FROM jsonb_array_elements(detail -> 'images') entry
)`;

/** A condition on `appliedRevision` and on `imageNames`, which has the format of `targets.image_names`. */
export function buildInventoryFilter(
  { image, revision }: InventoryFilters,
  appliedRevision: Sql,
  imageNames: Sql,
): Sql {
  return joinConditions(
    revision && sql`${appliedRevision} = ${revision.toWellFormed()}`,
    image && buildNameFilter(imageNames, image),
  );
}

/** Selects the time from which every hub in scope has recorded images. Null if they always have. */
export const selectImagesStartTime = (scope: HubScopedQuery): Sql =>
  sql`SELECT max(${toEpochMs('images_from')}) FROM hubs WHERE ${scope.buildHubFilter('name')}`;

/** Throws if `queryTime` precedes `imagesStartTime`, where an empty result would wrongly imply that no cluster ran the image. */
export function assertImagesRecorded(imagesStartTime: number | null, queryTime: number): void {
  if (imagesStartTime === null || queryTime >= imagesStartTime) return;
  throw new ServiceError(
    'invalid',
    `Images are recorded from ${toIsoTime(imagesStartTime)} on: at=${toIsoTime(queryTime)} is earlier.`,
  );
}
