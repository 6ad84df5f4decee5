import type { HubObservation } from '#fleet/observation.js';
import { CHANGES_CHANNEL } from '../change-feed.js';
import type { ConnectionPool } from '../database/connection-pool.js';
import { sanitizeForPostgres, toStorableJson } from '../database/json.js';
import { toEpochMs, toIsoTime } from '../database/sql.js';
import { DELETED_STATE, STALE_AFTER_MS } from '../rows.js';
import { computeDigest, TABLE_NAMES, TABLES, type Batch, type TableName } from './batch.js';
import type { FencingToken } from './fencing-token.js';

/** A commit that exceeds this duration is recorded as a gap, because concurrent changes are delayed and merged. */
const STALL_THRESHOLD_MS = 3000;
const STALE_INTERVAL = `interval '${STALE_AFTER_MS} ms'`;

/** Locks the hub's row. If the token is no longer valid, `fence` is empty, so every step writes nothing. */
const FENCE_CTES = `
  locked_hub AS (
    SELECT name, identity, observed_at, greatest(date_trunc('ms', clock_timestamp()), written_at + interval '1 ms') AS at
    FROM hubs WHERE name = $1 AND writer = $2 AND batch = $3 FOR UPDATE
  ), fence AS (
    SELECT name AS hub, identity, at, observed_at AS watermark,
      observed_at IS NOT NULL AND ($4 OR observed_at < at - ${STALE_INTERVAL}) AS in_gap,
      coalesce($5::timestamptz >= at - ${STALE_INTERVAL}, false) AS advances_watermark
    FROM locked_hub
  ), heartbeat AS (
    UPDATE hubs SET batch = $6, written_at = at, mode = $7, notice = $8,
      observed_at = CASE WHEN advances_watermark THEN greatest(watermark, least(at, $5)) ELSE watermark END,
      known_from = coalesce(known_from, CASE WHEN advances_watermark THEN at END)
    FROM fence WHERE name = $1
  ), gap AS (
    INSERT INTO gaps (hub, began, ended) SELECT hub, watermark, at FROM fence WHERE in_gap AND advances_watermark
  )`;

const SELECT_RESULT = `
  SELECT advances_watermark AS "advancesWatermark", to_json(at) AS "committedAt",
    ${toEpochMs('clock_timestamp()').text} AS "databaseTime",
    CASE WHEN $9 OR (in_gap AND advances_watermark)
      THEN pg_notify('${CHANGES_CHANNEL}', json_build_array(identity, $10::json)::text) END::text
  FROM fence`;

const TRANSITION_COLUMN_TYPES = {
  ...{ module: 'text', cluster: 'text', state: 'text', reason: 'text', since: 'timestamptz', detail: 'jsonb' },
  ...{ from_at: 'timestamptz', from_state: 'text', from_reason: 'text' },
  ...{ from_causes: 'jsonb', from_revision: 'text', from_image_names: 'text' },
};

interface CommitResult {
  advancesWatermark: boolean;
  committedAt: string;
  databaseTime: number;
}

/** One data-modifying CTE, which reads `rows` as JSON from the placeholder `parameter`. */
type WriteStep = [buildSql: (parameter: string) => string, rows: object[]];

/**
 * Commits `batch`, and returns whether `token` was still valid. `isComplete` means that every change before
 * `hub.observedAt` is in this batch or an earlier one.
 *
 * It is a single statement: that takes one round trip, and holds no lock while this process is suspended.
 */
export async function commitBatch(
  pool: ConnectionPool,
  token: FencingToken,
  batch: Batch,
  { hub, isComplete }: { hub: HubObservation; isComplete: boolean },
): Promise<boolean> {
  const nextBatchCount = (token.batchCount + 1) % 2 ** 31;
  const databaseNow = performance.now() + token.clockOffsetMs;
  const observedAt = isComplete ? toIsoTime(databaseNow - (Date.now() - hub.observedAt)) : null;
  const values: unknown[] = [token.hub, token.writerId, token.batchCount, token.hasOpenGap, observedAt, nextBatchCount];
  values.push(hub.mode, sanitizeForPostgres(hub.notice), !batch.isEmpty, batch.serializeChangeEvent(token.hub));
  const addParameter = (json: string): string => `$${values.push(json)}::json`;
  const stepCtes = getWriteSteps(batch).map(
    ([buildSql, rows], index) => `, step${index} AS (${buildSql(addParameter(toStorableJson(rows)))})`,
  );
  if (batch.transitions.length > 0) stepCtes.push(buildTransitionCtes(addParameter(`[${batch.transitions.join()}]`)));
  const text = `WITH ${FENCE_CTES} ${stepCtes.join('')} ${SELECT_RESULT}`;
  const sendTime = performance.now();
  const [result] = await pool.queryRows<CommitResult>({ name: computeDigest(text), text, values });
  if (!result) return false;
  batch.setTransitionTime(result.committedAt);
  token.batchCount = nextBatchCount;
  token.clockOffsetMs = result.databaseTime - performance.now();
  token.hasOpenGap =
    (token.hasOpenGap && !result.advancesWatermark) || performance.now() - sendTime > STALL_THRESHOLD_MS;
  return true;
}

function getWriteSteps(batch: Batch): WriteStep[] {
  const steps = TABLE_NAMES.flatMap((table): WriteStep[] => [
    [(parameter) => buildUpsert(table, buildFencedInput(table, parameter)), [...batch.upserts[table].values()]],
    [(parameter) => buildDelete(table, parameter), batch.deletions[table].map((key) => parseRowKey(table, key))],
  ]);
  steps.push(
    [buildTotalsInsert, [...batch.upserts.totals.values()]],
    [buildPastImagesInsert, [...batch.upserts.images.values()]],
    [buildPastNodesInsert, batch.pastNodes],
    [buildRevisionsInsert, batch.revisions],
    [buildTransitionsUpgrade, batch.upgradedTargets],
  );
  return steps.filter(([, rows]) => rows.length > 0);
}

function parseRowKey(table: TableName, key: string): object {
  const columns: string[] = TABLES[table].keyColumns;
  const values = columns.length > 1 ? key.split('/') : [key];
  return Object.fromEntries(columns.map((column, index) => [column, values[index]]));
}

const qualifyColumns = (alias: string, columns: string[]): string =>
  columns.map((column) => `${alias}.${column}`).join();

const buildFencedInput = (table: string, parameter: string): string =>
  `fence, json_populate_recordset(NULL::${table}, ${parameter}) input`;

/** `source` is a FROM list with `fence` and `input`. */
function buildUpsert(table: TableName, source: string): string {
  const { keyColumns, valueColumns } = TABLES[table];
  const values = [...keyColumns, ...valueColumns].map((column) =>
    column === 'moved_at' ? 'coalesce(input.moved_at, fence.at)' : `input.${column}`,
  );
  return `
    INSERT INTO ${table} (hub, ${keyColumns.join()}, ${valueColumns.join()})
    SELECT fence.hub, ${values.join()} FROM ${source}
    ON CONFLICT (hub, ${keyColumns.join()})
    DO UPDATE SET (${valueColumns.join()}) = (${qualifyColumns('excluded', valueColumns)})`;
}

function buildDelete(table: TableName, parameter: string): string {
  const { keyColumns } = TABLES[table];
  return `
    DELETE FROM ${table} stored USING ${buildFencedInput(table, parameter)}
    WHERE stored.hub = $1 AND (${qualifyColumns('stored', keyColumns)}) = (${qualifyColumns('input', keyColumns)})`;
}

/** Writes each transition and its target's row from one input, so that the detail is sent and parsed once. */
function buildTransitionCtes(parameter: string): string {
  const definitions = Object.entries(TRANSITION_COLUMN_TYPES).map(([column, type]) => `${column} ${type}`);
  const columns = Object.keys(TRANSITION_COLUMN_TYPES).join();
  return `,
    transition_input AS (
      SELECT * FROM json_to_recordset(${parameter}) input (${definitions.join()}, image_names text, moved_at timestamptz)
    ), transition_insert AS (
      INSERT INTO transitions (hub, at, after_gap, ${columns}) SELECT hub, at, in_gap, ${columns} FROM fence, transition_input
    ), transition_upsert AS (${buildUpsert('targets', `fence, transition_input input WHERE state <> '${DELETED_STATE}'`)})`;
}

function buildTotalsInsert(parameter: string): string {
  return `
    INSERT INTO past_totals (hub, at, module, counters)
    SELECT fence.hub, fence.at, module, counters FROM ${buildFencedInput('past_totals', parameter)}`;
}

function buildPastImagesInsert(parameter: string): string {
  return `
    INSERT INTO past_images (hub, at, id, counters)
    SELECT fence.hub, fence.at, id, counters FROM ${buildFencedInput('past_images', parameter)}`;
}

/** Skips a row that equals the target's last one, as after a node changes its state but not its image. */
function buildPastNodesInsert(parameter: string): string {
  return `
    INSERT INTO past_nodes (hub, at, module, cluster, images)
    SELECT fence.hub, fence.at, module, cluster, images FROM ${buildFencedInput('past_nodes', parameter)}
    WHERE images <> coalesce((
      SELECT images FROM past_nodes WHERE (hub, module, cluster) = ($1, input.module, input.cluster)
      ORDER BY at DESC LIMIT 1
    ), '[]')`;
}

function buildRevisionsInsert(parameter: string): string {
  const columns = 'module, revision, created_at, detail, content';
  return `
    INSERT INTO revisions (hub, ${columns}) SELECT fence.hub, ${columns} FROM ${buildFencedInput('revisions', parameter)}
    ON CONFLICT DO NOTHING`;
}

function buildTransitionsUpgrade(parameter: string): string {
  return `
    UPDATE transitions stored SET detail = stored.detail
      || jsonb_build_object('images', input.detail -> 'images', 'appliedRevision', input.detail -> 'appliedRevision')
    FROM ${buildFencedInput('targets', parameter)}
    WHERE (stored.hub, stored.module, stored.cluster, stored.at) = ($1, input.module, input.cluster, input.moved_at)`;
}
