import sql, { raw, type Sql } from 'sql-template-tag';
import type { ConnectionPool } from '../database/connection-pool.js';
import { toTimestamp } from '../database/sql.js';

const BATCH_ROW_COUNT = 5000;

/** Deletes the inventory's history up to `cutoff`. Each image and target that is in use then keeps its last row. */
export async function pruneInventory(pool: ConnectionPool, hub: string, cutoffTime: Date): Promise<void> {
  const time = toTimestamp(cutoffTime.getTime());
  /** Deletes oldest first, so that a row that matches `tombstoneFilter` is never deleted before its predecessors. */
  const deleteExpiredRows = async (table: string, keyColumns: string, tombstoneFilter: Sql): Promise<void> => {
    const [name, key] = [raw(table), raw(keyColumns)];
    const statement = sql`
      DELETE FROM ${name} WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM (
          SELECT ctid, ${tombstoneFilter} OR lead(at) OVER (PARTITION BY ${key} ORDER BY at) IS NOT NULL AS is_expired
          FROM ${name} WHERE hub = ${hub} AND at <= ${time}
        ) candidate WHERE is_expired LIMIT ${BATCH_ROW_COUNT}
      )) RETURNING at`;
    while ((await pool.queryRows(statement)).length === BATCH_ROW_COUNT);
  };
  await deleteExpiredRows('past_images', 'id', sql`counters IS NULL`);
  await deleteExpiredRows('past_nodes', 'module, cluster', sql`images = '[]'`);
  await pool.queryRows(sql`DELETE FROM images WHERE hub = ${hub} AND counters IS NULL AND moved_at <= ${time}`);
}
