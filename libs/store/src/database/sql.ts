import sql, { join, raw, type Sql } from 'sql-template-tag';

export const toIsoTime = (time: number | string | Date): string => new Date(time).toISOString();

export const toTimestamp = (epochMs: number): Sql => sql`${toIsoTime(epochMs)}::timestamptz`;

export const toEpochMs = (column: string): Sql => raw(`(extract(epoch FROM ${column}) * 1000)::int8::float8`);

/** A query whose single value is the JSON array of the rows of `query`. */
export const toJsonArray = (query: Sql): Sql => sql`SELECT coalesce(json_agg(item), '[]') FROM (${query}) item`;

/** Joins the conditions with AND, and skips absent ones. */
export function joinConditions(...conditions: (Sql | undefined | false | '')[]): Sql {
  const definedConditions = conditions.filter((condition) => typeof condition === 'object');
  return definedConditions.length > 0 ? join(definedConditions, ' AND ') : sql`true`;
}

/** `column = ANY (values)`, or no condition if `values` is undefined. */
export const buildInFilter = (column: string, values: readonly string[] | undefined): Sql | undefined =>
  values && sql`${raw(column)} = ANY (${values}::text[])`;

/** `column = value`, or no condition if `value` is undefined. */
export const buildEqualsFilter = (column: string, value: string | undefined): Sql | undefined =>
  value === undefined ? undefined : sql`${raw(column)} = ${value}`;
