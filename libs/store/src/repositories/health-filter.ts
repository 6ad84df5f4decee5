import sql, { type Sql } from 'sql-template-tag';
import type { TargetsQuery } from '#contract/queries.js';
import { HEALTH_STATES, UNHEALTHY_STATES, type HealthState } from '#fleet/health/health.js';
import { buildInFilter, joinConditions } from '../database/sql.js';

export type TargetFilters = Omit<TargetsQuery, 'limit' | 'cursor' | 'format'>;

/** With `subject` or `component`, `state` and `reason` apply to any finding of a target, not only to its most severe one. */
const hasCauseFilter = ({ subject, component }: TargetFilters): boolean => Boolean(subject ?? component);

export const hasFindingFilter = (query: TargetFilters): boolean => hasCauseFilter(query) || Boolean(query.problem);

/**
 * A condition on the columns `module`, `state` and `reason`. For a finding filter it only selects candidates: a target's
 * state is at least as severe as that of each of its findings.
 */
export function buildHealthFilter(query: TargetFilters): Sql {
  const { problem, state, reason } = query;
  const problemFilter =
    problem && sql`module = ${problem.split('/')[0]} AND ${buildInFilter('state', UNHEALTHY_STATES)}`;
  if (!hasCauseFilter(query)) {
    return joinConditions(problemFilter, buildInFilter('state', state), buildInFilter('reason', reason));
  }
  const leastSevereIndex = HEALTH_STATES.findLastIndex((candidate) => getFindingStates(query).includes(candidate));
  return joinConditions(problemFilter, buildInFilter('state', HEALTH_STATES.slice(0, leastSevereIndex + 1)));
}

/** A condition on `findings`, a JSON array of a target's findings or of their causes. */
export function buildFindingFilter(query: TargetFilters, findings: Sql): Sql {
  return joinConditions(
    hasCauseFilter(query) && buildCauseFilter(query, findings),
    query.problem && buildProblemFilter(query.problem, findings),
  );
}

function buildCauseFilter(query: TargetFilters, findings: Sql): Sql {
  const { component } = query;
  const subject = query.subject?.toWellFormed();
  const reasons = query.reason ? [...new Set(query.reason)] : [undefined];
  const patterns = getFindingStates(query).flatMap((state) =>
    reasons.map((reason) => JSON.stringify([{ subject, component, state, reason }])),
  );
  return sql`${findings} @> ANY (${patterns}::jsonb[])`;
}

/** The cause of `object`, a finding or the detail of a problem, as one comparable value. */
export const buildCauseKey = (state: Sql, object: Sql): Sql =>
  sql`jsonb_build_array(${state}, ${object} -> 'reason', ${object} -> 'component', ${object} -> 'subject', ${object} -> 'heldBy')`;

/** Compares whole causes, so a key that the problem lacks must be absent. An ID has the same cause in every hub. */
function buildProblemFilter(id: string, findings: Sql): Sql {
  return sql`(SELECT ${buildCauseKey(sql`state`, sql`detail`)} FROM problems WHERE id = ${id.toWellFormed()} LIMIT 1) = ANY (ARRAY(
    SELECT ${buildCauseKey(sql`finding -> 'state'`, sql`finding`)} FROM jsonb_array_elements(${findings}) finding
  ))`;
}

/** Defaults to the unhealthy states. No finding is Healthy, and an Unreachable one has no subject or component. */
function getFindingStates(query: TargetFilters): HealthState[] {
  const states = query.state ?? UNHEALTHY_STATES;
  return HEALTH_STATES.filter((state) => state !== 'Healthy' && state !== 'Unreachable' && states.includes(state));
}
