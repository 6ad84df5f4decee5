import sql, { empty, join, raw, type Sql } from 'sql-template-tag';
import { ServiceError } from '#fleet/service-error.js';
import type { PrismaClient, QueryPlan } from '#prisma';
import type { ConnectionPool } from '../database/connection-pool.js';
import { toEpochMs, toJsonArray } from '../database/sql.js';
import type { HubIdentity } from '../hub-identity.js';
import type { ProjectionWriter } from '../projection/projection-writer.js';
import type { StoreOptions } from '../store-options.js';
import type { StoreStatus } from '../store-status.js';
import { SELECT_HUBS, toHubStatus, toUnrecordedHub, type HubRow, type HubStatus } from './hub-status.js';

export interface QueryContext {
  options: StoreOptions;
  pool: ConnectionPool;
  identity: HubIdentity;
  writer: ProjectionWriter;
  status: StoreStatus;
}

/** The hubs that a result covers, read in the same database snapshot as the result. */
export interface HubSnapshot {
  hubs: HubStatus[];
  stale: boolean;
}

/** The snapshot of a composed query, with the time on the database's clock. */
export interface TimedSnapshot extends HubSnapshot {
  now: number;
}

/** Runs the query of one request, restricted to the hubs that it selects and that this service shows. */
export class HubScopedQuery {
  /** Undefined if the query covers every hub. */
  readonly hub: string | undefined;
  readonly retentionMs: number;

  constructor(
    private readonly context: QueryContext,
    requestedHub: string | undefined,
  ) {
    const { hub: localHub, showAllHubs, retentionMs } = context.options;
    if (requestedHub !== undefined && requestedHub !== localHub && !showAllHubs) {
      const hint = `this service shows only "${localHub}", unless MODFLEET_SHOW_ALL_HUBS is set`;
      throw new ServiceError('notFound', `Hub "${requestedHub}" is not shown here: ${hint}.`);
    }
    this.hub = showAllHubs ? requestedHub : localHub;
    this.retentionMs = retentionMs;
  }

  buildHubFilter(column = 'hub'): Sql {
    return sql`${raw(column)} = ${this.hub ?? sql`ANY (ARRAY(SELECT name FROM hubs))`}`;
  }

  /** Runs a Prisma query that returns one row for each hub in scope, with the columns of `selectHubColumns`. */
  async executePrisma<Row extends HubRow>(
    buildQuery: (tables: PrismaClient['sql']['public']) => QueryPlan<Row>,
  ): Promise<HubSnapshot & { rows: Row[] }> {
    const { prisma } = this.context.pool;
    const rows = await this.runWithErrorMapping(() => prisma.query(buildQuery(prisma.sql.public)));
    return { rows, ...this.toSnapshot(rows) };
  }

  /**
   * Runs `subqueries`, each of which returns one value, in a single statement. They can read the named `ctes`, which are
   * materialized so that a cursor cannot change their plans: PostgreSQL estimates a row comparison from its first column,
   * `hub`, which is equal in every row. It would estimate zero rows, and scan the primary key of the whole history.
   * With `preparedName`, each connection plans the statement once, so neither its text nor its best plan may vary.
   */
  async executeSql<Result>(
    subqueries: Record<keyof Result, Sql>,
    ctes: Record<string, Sql> = {},
    preparedName?: string,
  ): Promise<Result & TimedSnapshot> {
    const hubs = toJsonArray(sql`${SELECT_HUBS} WHERE ${this.buildHubFilter('name')} ORDER BY name`);
    const fields = Object.entries<Sql>({ ...subqueries, now: toEpochMs('now()'), hubs }).map(
      ([name, subquery]) => sql`'${raw(name)}', (${subquery})`,
    );
    const definitions = Object.entries(ctes).map(([name, query]) => sql`${raw(name)} AS MATERIALIZED (${query})`);
    const { text, values } = sql`
      ${definitions.length > 0 ? sql`WITH ${join(definitions)}` : empty}
      SELECT json_build_object(${join(fields)}) AS result`;
    type ResultRow = { result: Result & { now: number; hubs: HubRow[] } };
    const [row] = await this.runWithErrorMapping(() =>
      this.context.pool.queryRows<ResultRow>({ text, values, name: preparedName }),
    );
    return { ...row!.result, ...this.toSnapshot(row!.result.hubs) };
  }

  private toSnapshot(rows: HubRow[]): HubSnapshot {
    const { options, identity, writer } = this.context;
    const localHubRow = rows.find((row) => row.hubName === options.hub);
    if (localHubRow && identity.isMismatch(localHubRow.identity)) {
      throw new ServiceError('unavailable', `The database rows named "${options.hub}" have another hub's identity.`);
    }
    const hubs = rows.map((row) => toHubStatus(row, { isLagging: row === localHubRow && writer.isLagging }));
    const expectedHub = this.hub ?? options.hub;
    if (!hubs.some(({ name }) => name === expectedHub)) {
      if (expectedHub !== options.hub) throw new ServiceError('notFound', `No hub is named "${expectedHub}".`);
      hubs.push(toUnrecordedHub(expectedHub));
    }
    return { hubs, stale: hubs.some(({ stale }) => stale) };
  }

  private async runWithErrorMapping<Result>(runQuery: () => PromiseLike<Result>): Promise<Result> {
    try {
      return await runQuery();
    } catch (error) {
      this.context.status.reportFailure('serve a request', error);
      throw new ServiceError(
        'unavailable',
        'The database is unavailable; delivery continues without it. Retry shortly.',
      );
    }
  }
}
