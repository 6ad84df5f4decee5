import type { TargetObservation } from '#fleet/observation.js';
import { createFinding, type ObservedFleet } from '#test/observed-fleet.js';
import { runSql } from '#test/postgres.js';
import { openLeaderStore, waitUntilRecorded, type TestStore } from '#test/stores.js';
import { UPDATE_CAUSE } from './fleet.js';

export const DAY_MS = 86_400_000;
const DAY_INTERVAL = `interval '24 hours'`;
const BATCH_COUNT = 50;

/** A fleet that had one update a day, in which every target became Progressing and then returned to its current state. */
export interface RecordedHistory {
  url: string;
  fleet: ObservedFleet;
  dayCount: number;
  /** A retention that keeps every update, and nothing before them. */
  retentionMs: number;
  /** A time at which every target was Progressing. */
  getTimeDuringUpdate(daysAgo: number): Date;
  /** A time six hours after the update of `daysAgo` days ago. */
  getTimeAfterUpdate(daysAgo: number): Date;
}

/** The writer records one update. SQL copies its rows to the earlier days, since the writer cannot backdate rows. */
export async function recordHistory(url: string, fleet: ObservedFleet, dayCount: number): Promise<RecordedHistory> {
  const store = await openLeaderStore(url, fleet);
  const targets = [...fleet.targets.values()];
  const startTime = await getLastWriteTime(url);
  await updateTargets(store, targets, ({ module, cluster, images }) =>
    fleet.setTarget(module, cluster, [createFinding('Progressing', 'Settling', UPDATE_CAUSE)], {
      revision: 'r2',
      images,
    }),
  );
  const midpointTime = await getLastWriteTime(url);
  await updateTargets(store, targets, ({ module, cluster, findings, images }) =>
    fleet.setTarget(module, cluster, findings, { images }),
  );
  await store.close();
  await copyToEarlierDays(url, startTime, dayCount);
  const getTimeDuringUpdate = (daysAgo: number): Date => new Date(midpointTime.getTime() - daysAgo * DAY_MS);
  return {
    url,
    fleet,
    dayCount,
    retentionMs: (dayCount - 0.5) * DAY_MS,
    getTimeDuringUpdate,
    getTimeAfterUpdate: (daysAgo) => getTimeDuringUpdate(daysAgo - 0.25),
  };
}

async function getLastWriteTime(url: string): Promise<Date> {
  return (await runSql<{ written_at: Date }>(url, 'SELECT written_at FROM hubs'))[0]!.written_at;
}

async function updateTargets(
  store: TestStore,
  targets: TargetObservation[],
  updateTarget: (target: TargetObservation) => void,
): Promise<void> {
  const batchSize = Math.ceil(targets.length / BATCH_COUNT);
  for (let startIndex = 0; startIndex < targets.length; startIndex += batchSize) {
    targets.slice(startIndex, startIndex + batchSize).forEach(updateTarget);
    await waitUntilRecorded(store);
  }
}

async function copyToEarlierDays(url: string, startTime: Date, dayCount: number): Promise<void> {
  const startTimeSql = `'${startTime.toISOString()}'::timestamptz`;
  const indexes = await runSql<{ name: string; definition: string }>(
    url,
    `SELECT indexname AS name, indexdef AS definition FROM pg_indexes WHERE tablename = 'transitions' AND indexname !~ 'pkey'`,
  );
  const statements = [
    `SET maintenance_work_mem = '512MB'; SET work_mem = '256MB'; SET temp_buffers = '128MB'`,
    `DROP INDEX ${indexes.map(({ name }) => name).join()}; ALTER TABLE transitions DROP CONSTRAINT transitions_pkey`,
    buildCopyTotalsSql(startTimeSql, dayCount),
    buildCopyTransitionsSql(startTimeSql, dayCount),
    `UPDATE images SET created_at = created_at - ${dayCount} * ${DAY_INTERVAL}; UPDATE past_images SET at = at - ${dayCount} * ${DAY_INTERVAL}`,
    `UPDATE hubs SET known_from = known_from - ${dayCount} * ${DAY_INTERVAL}`,
    'ALTER TABLE transitions ADD PRIMARY KEY (hub, module, cluster, at)',
    ...indexes.map(({ definition }) => definition),
  ];
  await runSql(url, statements.join(';'));
  await runSql(url, 'VACUUM ANALYZE');
}

/** Only differences of transition counters are read, so those of earlier days can be negative. */
function buildCopyTotalsSql(startTimeSql: string, dayCount: number): string {
  const buildCounters = (daysAgo: string | number): string => `past.counters || (
    SELECT jsonb_object_agg(key, coalesce((past.counters -> key)::int8, 0) - ${daysAgo} * value::int8) FROM jsonb_each(daily.counters)
  )`;
  return `
    CREATE TEMP TABLE daily AS
      SELECT module, jsonb_object_agg(key, value::int8 - coalesce((first.counters -> key)::int8, 0)) AS counters
      FROM totals, jsonb_each(totals.counters), LATERAL (
        SELECT counters FROM past_totals WHERE module = totals.module AND at <= ${startTimeSql} ORDER BY at DESC LIMIT 1
      ) first WHERE key LIKE 'became/%' GROUP BY module;
    UPDATE past_totals past SET at = at - ${dayCount} * ${DAY_INTERVAL}, counters = ${buildCounters(dayCount - 1)}
      FROM daily WHERE daily.module = past.module AND at <= ${startTimeSql};
    INSERT INTO past_totals (hub, module, at, counters)
      SELECT hub, module, at - days_ago * ${DAY_INTERVAL}, ${buildCounters('days_ago')}
      FROM past_totals past JOIN daily USING (module), generate_series(1, ${dayCount - 1}) days_ago WHERE at > ${startTimeSql} ORDER BY 3`;
}

function buildCopyTransitionsSql(startTimeSql: string, dayCount: number): string {
  const columns = `hub, module, cluster, state, reason, since, detail, after_gap,
    from_state, from_reason, from_causes, from_revision, from_image_names`;
  return `
    UPDATE transitions SET at = at - ${dayCount} * ${DAY_INTERVAL} WHERE at <= ${startTimeSql};
    UPDATE transitions SET from_at = moved_at - ${DAY_INTERVAL} FROM targets
      WHERE (targets.module, targets.cluster) = (transitions.module, transitions.cluster) AND from_at <= ${startTimeSql};
    CREATE TEMP TABLE today AS SELECT later.*, first.at AS first_at FROM transitions later JOIN transitions first USING (module, cluster)
      WHERE later.at > ${startTimeSql} AND first.from_at IS NULL ORDER BY later.id;
    INSERT INTO transitions (at, from_at, ${columns})
      SELECT at - days_ago * ${DAY_INTERVAL},
        CASE WHEN days_ago = ${dayCount - 1} AND from_state <> 'Progressing' THEN first_at ELSE from_at - days_ago * ${DAY_INTERVAL} END, ${columns}
      FROM generate_series(${dayCount - 1}, 1, -1) days_ago, LATERAL (SELECT * FROM today WHERE days_ago > 0 OFFSET 0) template`;
}
