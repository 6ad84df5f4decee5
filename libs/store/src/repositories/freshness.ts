import sql, { type Sql } from 'sql-template-tag';
import { ServiceError } from '#fleet/service-error.js';
import { toEpochMs, toIsoTime, toJsonArray, toTimestamp } from '../database/sql.js';
import { MAX_TIME, STALE_AFTER_MS } from '../rows.js';
import { clampInteger } from '../stored-format.js';
import type { HubScopedQuery, HubSnapshot, TimedSnapshot } from './hub-scoped-query.js';
import type { HubStatus } from './hub-status.js';

export interface GapRow {
  hub: string;
  startedAt: number;
  /** Null while the gap is open. */
  endedAt: number | null;
}

/** The maximum skew by which a client's clock may lead the database's. */
const MAX_CLOCK_SKEW_MS = 10_000;

export type HubFreshness = Pick<HubStatus, 'stale' | 'observedAt'>;

/** Converts a time from a request to epoch milliseconds, within the range that PostgreSQL parses. */
export const clampTime = (time: Date): number => clampInteger(time.getTime(), MAX_TIME);

/** Selects the recorded gaps that overlap the period, as a JSON array of `GapRow`. */
export const selectGaps = (scope: HubScopedQuery, startTime: number, endTime: number): Sql =>
  toJsonArray(sql`
    SELECT hub, ${toEpochMs('began')} AS "startedAt", ${toEpochMs('ended')} AS "endedAt" FROM gaps
    WHERE ${scope.buildHubFilter()} AND ended > ${toTimestamp(startTime)} AND began < ${toTimestamp(endTime)}
    ORDER BY began, hub`);

/** The earliest time for which the history is complete. */
export function getRetentionStartTime(scope: HubScopedQuery, { hubs, now }: TimedSnapshot): number {
  return Math.max(now - scope.retentionMs, ...hubs.map((hub) => hub.prunedTo ?? 0));
}

export function assertWithinRetention(scope: HubScopedQuery, snapshot: TimedSnapshot, queryTime: number): void {
  if (queryTime > snapshot.now + MAX_CLOCK_SKEW_MS) {
    throw new ServiceError(
      'invalid',
      `at=${toIsoTime(queryTime)} is in the future: the time is ${toIsoTime(snapshot.now)}.`,
    );
  }
  const retentionStartTime = getRetentionStartTime(scope, snapshot);
  if (queryTime >= retentionStartTime) return;
  throw new ServiceError(
    'invalid',
    `History is kept from ${toIsoTime(retentionStartTime)} on: at=${toIsoTime(queryTime)} is earlier.`,
  );
}

/** Appends the open gap of each stale hub to `recordedGaps`. */
export function appendOpenGaps(recordedGaps: GapRow[], { hubs }: HubSnapshot): GapRow[] {
  const staleHubs = hubs.filter((hub) => hub.observedAt !== null && hub.stale);
  return [...recordedGaps, ...staleHubs.map((hub) => ({ hub: hub.name, startedAt: hub.observedAt!, endedAt: null }))];
}

/** Whether `hub` was stale at `queryTime`, and its watermark at that time. */
export function getFreshnessAt(hub: HubStatus, queryTime: number, gaps: GapRow[]): HubFreshness {
  if (hub.knownFrom === null || hub.observedAt === null || queryTime < hub.knownFrom)
    return { stale: true, observedAt: null };
  const gap = gaps.find(
    ({ hub: name, startedAt, endedAt }) =>
      name === hub.name && startedAt < queryTime && queryTime < (endedAt ?? Infinity),
  );
  const observedAt = gap?.startedAt ?? Math.min(queryTime, hub.observedAt);
  return { stale: gap !== undefined || queryTime - observedAt > STALE_AFTER_MS, observedAt };
}

/** Whether a result for `queryTime` is stale. Hubs that were first synced later are ignored, unless all were. */
export function isStaleAt(snapshot: HubSnapshot, queryTime: number, recordedGaps: GapRow[]): boolean {
  const gaps = appendOpenGaps(recordedGaps, snapshot);
  const syncedHubs = snapshot.hubs
    .map((hub) => getFreshnessAt(hub, queryTime, gaps))
    .filter((hub) => hub.observedAt !== null);
  return syncedHubs.length === 0 || syncedHubs.some((hub) => hub.stale);
}
