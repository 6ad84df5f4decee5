import { statfs } from 'node:fs/promises';
import sql, { join, raw } from 'sql-template-tag';
import type { ConnectionPool } from '../database/connection-pool.js';
import type { StoreOptions } from '../store-options.js';

/**
 * The tables that grow with time, and the ratio of each one's size on disk, indexes included, to its rows' size, measured
 * under continuous pruning. The ratio is lower before the first pruning, which therefore deletes more rows than later ones.
 */
const DISK_RATIOS = { transitions: 2.2, past_totals: 1.3, past_images: 2, past_nodes: 1.3 };
/** The rest of the file system is for the WAL, the current state, and deleted rows that are not vacuumed yet. */
const FILE_SYSTEM_FRACTION = 0.6;
/** Pruning retains less than the limit, so that it does not run again after every few rows. */
const RETAINED_FRACTION = 0.9;
/** About 2,000 pages of rows, which gives a standard error of about 2%. */
const SAMPLE_BYTES = 32 * 2 ** 20;

/** The size limit of this hub's history. By default an external database has none, since its capacity is unknown. */
export async function getMaxHistoryBytes({ maxHistoryBytes, dataDir }: StoreOptions): Promise<number> {
  if (maxHistoryBytes !== undefined || dataDir === undefined) return maxHistoryBytes ?? Infinity;
  const { blocks, frsize } = await statfs(dataDir);
  // ramfs and some FUSE drivers report 0 blocks.
  return Math.round(blocks * frsize * FILE_SYSTEM_FRACTION) || Infinity;
}

/**
 * Returns the time up to which the history of `hub` must be pruned, or undefined if it is within `maxBytes`. The size is
 * estimated from a sample of the live rows, because the files have every hub's rows, and do not shrink after a deletion.
 * It excludes the rows up to `hubs.pruned_to`, which a later cutoff would not delete.
 */
export async function findSizeCutoff(pool: ConnectionPool, hub: string, maxBytes: number): Promise<Date | undefined> {
  const [fileSize] = await pool.queryRows<{ bytes: number }>(sql`
    SELECT sum(pg_total_relation_size(name))::float8 AS bytes FROM unnest(${Object.keys(DISK_RATIOS)}::regclass[]) name`);
  if (fileSize!.bytes <= maxBytes) return undefined;
  const sampledFraction = Math.min(SAMPLE_BYTES / fileSize!.bytes, 1);
  const samples = Object.entries(DISK_RATIOS).map(
    ([table, ratio]) => sql`
      SELECT at, pg_column_size(sampled) * ${ratio / sampledFraction}::float8 AS bytes
      FROM ${raw(table)} sampled TABLESAMPLE SYSTEM (${100 * sampledFraction}) REPEATABLE (0)
      WHERE hub = ${hub} AND at > (SELECT coalesce(pruned_to, '-infinity') FROM hubs WHERE name = ${hub})`,
  );
  const [row] = await pool.queryRows<{ cutoff: Date }>(sql`
    SELECT max(at) FILTER (WHERE bytes_since > ${maxBytes * RETAINED_FRACTION}) AS cutoff FROM (
      SELECT at, sum(bytes) OVER (ORDER BY at DESC) AS bytes_since FROM (${join(samples, ' UNION ALL ')}) sample
    ) history HAVING max(bytes_since) > ${maxBytes}`);
  return row?.cutoff;
}
