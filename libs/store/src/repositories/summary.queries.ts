import sql from 'sql-template-tag';
import type { Hub, Summary } from '#contract/fleet.js';
import { sumCounters, toTotals, type Counters } from '../counters.js';
import { toIsoTime, toTimestamp } from '../database/sql.js';
import { ALL_MODULES } from '../rows.js';
import { selectCountersAt } from './counters.queries.js';
import {
  appendOpenGaps,
  assertWithinRetention,
  clampTime,
  getFreshnessAt,
  isStaleAt,
  selectGaps,
  type GapRow,
  type HubFreshness,
} from './freshness.js';
import type { HubScopedQuery } from './hub-scoped-query.js';
import { selectHubColumns, type HubStatus } from './hub-status.js';

export async function getSummary(scope: HubScopedQuery): Promise<Summary> {
  const { rows, hubs, stale } = await scope.executePrisma(({ hubs, totals }) =>
    hubs
      .outerLeftJoin(totals, (row, fns) => fns.and(fns.eq(row.hub, row.name), fns.eq(row.module, ALL_MODULES)))
      .select((row, fns) => ({ ...selectHubColumns(row.hubs, fns), counters: row.counters }))
      .where((row, fns) => fns.eq(row.name, scope.hub ?? row.name))
      .orderBy('name')
      .build(),
  );
  const hubCounters = rows.map((row) => row.counters as Counters | null);
  return toSummary(
    hubCounters,
    hubs.map((hub) => toHub(hub, hub)),
    stale,
  );
}

export async function getHistoricalSummary(scope: HubScopedQuery, time: Date): Promise<Summary> {
  const queryTime = clampTime(time);
  const result = await scope.executeSql<{ hubCounters: (Counters | null)[]; gaps: GapRow[] }>({
    hubCounters: sql`
      SELECT coalesce(json_agg(${selectCountersAt(toTimestamp(queryTime))}), '[]') FROM totals
      WHERE ${scope.buildHubFilter()} AND module = ${ALL_MODULES}`,
    gaps: selectGaps(scope, queryTime, queryTime),
  });
  assertWithinRetention(scope, result, queryTime);
  const gaps = appendOpenGaps(result.gaps, result);
  const hubs = result.hubs.map((hub) => toHub(hub, getFreshnessAt(hub, queryTime, gaps)));
  return toSummary(result.hubCounters, hubs, isStaleAt(result, queryTime, result.gaps));
}

function toSummary(hubCounters: (Counters | null)[], hubs: Hub[], isStale: boolean): Summary {
  const counters = sumCounters(hubCounters);
  const [observedAt = null] = hubs.flatMap((hub) => hub.observedAt ?? []).sort();
  return {
    modules: counters.modules ?? 0,
    clusters: counters.clusters ?? 0,
    ...toTotals(counters),
    observedAt,
    hubs,
    stale: isStale,
  };
}

function toHub({ name, mode, notice }: HubStatus, { stale, observedAt }: HubFreshness): Hub {
  return { name, mode, notice, observedAt: observedAt === null ? null : toIsoTime(observedAt), stale };
}
