import { hash } from 'node:crypto';
import type { FleetChangeEvent } from '#contract/reports.js';
import { parseTargetKey } from '#fleet/observation.js';
import { toStorableJson } from '../database/json.js';
import {
  ALL_MODULES,
  DELETED_STATE,
  type PastNodesRow,
  type RevisionRow,
  type RowsByTable,
  type TargetRow,
  type TransitionRow,
} from '../rows.js';
import { encodeImageNames, encodePreviousStateColumns } from '../stored-filters.js';

export type TableName = keyof RowsByTable;
type ColumnName<Table extends TableName> = (keyof RowsByTable[Table] & string) | 'digest' | 'moved_at';

/** The columns of each table, apart from `hub`. A row's key is its key columns joined by slashes. */
export const TABLES: { [Table in TableName]: Record<'keyColumns' | 'valueColumns', ColumnName<Table>[]> } = {
  targets: {
    keyColumns: ['module', 'cluster'],
    valueColumns: ['state', 'reason', 'since', 'moved_at', 'detail', 'image_names'],
  },
  target_nodes: { keyColumns: ['module', 'cluster'], valueColumns: ['groups', 'digest'] },
  modules: { keyColumns: ['name'], valueColumns: ['detail', 'loader', 'digest'] },
  clusters: { keyColumns: ['name'], valueColumns: ['state', 'detail', 'counters', 'digest'] },
  totals: { keyColumns: ['module'], valueColumns: ['state', 'counters', 'digest'] },
  problems: { keyColumns: ['id'], valueColumns: ['module', 'state', 'rank', 'detail', 'digest'] },
  kernels: { keyColumns: ['kernel'], valueColumns: ['detail', 'digest'] },
  images: {
    keyColumns: ['id'],
    valueColumns: ['module', 'component', 'image', 'revision', 'counters', 'moved_at', 'digest'],
  },
};
export const TABLE_NAMES = Object.keys(TABLES) as TableName[];

export const createTableRecord = <T>(createValue: () => T): Record<TableName, T> =>
  Object.fromEntries(TABLE_NAMES.map((table) => [table, createValue()])) as Record<TableName, T>;

/** The digest of every stored row, by table and key. Targets have none, since the projection keeps their full rows. */
export type RowDigests = Record<Exclude<TableName, 'targets'>, Map<string, string>>;

export const computeDigest = (value: unknown): string => hash('sha1', JSON.stringify(value), 'base64url');

/** PostgreSQL limits a notification's payload to 8,000 bytes. */
const MAX_EVENT_BYTES = 7000;
const MAX_EVENT_ITEMS = 50;

/** The writes of one transaction: only rows that differ from the stored ones. */
export class Batch {
  readonly upserts = createTableRecord(() => new Map<string, object>());
  readonly deletions = createTableRecord<string[]>(() => []);
  /**
   * Each `TransitionRow` as JSON, because serializing a whole batch at once would block the event loop. A transition also
   * writes its target's row, which is not in `upserts`.
   */
  readonly transitions: string[] = [];
  /** Only for targets whose row in `target_nodes` is also written. */
  readonly pastNodes: PastNodesRow[] = [];
  readonly revisions: RevisionRow[] = [];
  /** Targets upgraded from format version 1 with no transition. Their images are added to their last transition, for `at=`. */
  readonly upgradedTargets: TargetRow[] = [];
  private readonly transitionedTargets: TargetRow[] = [];
  private readonly changedTargets: FleetChangeEvent['targets'] = [];

  /** The batch updates `digests` before it is committed, so they are invalid once a commit fails. */
  constructor(private readonly digests: RowDigests) {}

  get isEmpty(): boolean {
    if (this.revisions.length + this.transitions.length > 0) return false;
    return TABLE_NAMES.every((table) => this.upserts[table].size + this.deletions[table].length === 0);
  }

  /** Upserts `row`, or deletes `key` if `row` is undefined. Returns false, and does nothing, if the stored digest is the same. */
  setRow<Table extends keyof RowDigests>(table: Table, key: string, row: RowsByTable[Table] | undefined): boolean {
    const digest = row && computeDigest(row);
    if (digest === this.digests[table].get(key)) return false;
    if (digest) this.digests[table].set(key, digest);
    else this.digests[table].delete(key);
    this.addWrite(table, key, row && { digest, ...row });
    return true;
  }

  addWrite(table: TableName, key: string, row: object | undefined): void {
    if (row) this.upserts[table].set(key, row);
    else this.deletions[table].push(key);
  }

  /** Writes a change of a target that is not a transition. */
  updateTarget(key: string, previousRow: TargetRow, nextRow: TargetRow): void {
    this.addWrite('targets', key, { ...nextRow, image_names: encodeImageNames(nextRow.detail) });
    this.changedTargets.push({ module: nextRow.module, cluster: nextRow.cluster, state: nextRow.state });
    if (!previousRow.detail.images) this.upgradedTargets.push(nextRow);
  }

  /** `previousRow` is undefined for a new target, and `nextRow` for a deleted one. */
  addTransition(key: string, previousRow: TargetRow | undefined, nextRow: TargetRow | undefined): void {
    const { module, cluster } = (nextRow ?? previousRow)!;
    this.changedTargets.push({ module, cluster, state: nextRow?.state ?? null });
    if (nextRow) this.transitionedTargets.push(nextRow);
    else this.addWrite('targets', key, undefined);
    const transition: TransitionRow = {
      module,
      cluster,
      state: nextRow?.state ?? DELETED_STATE,
      reason: nextRow?.reason,
      since: nextRow?.since,
      detail: nextRow?.detail,
      image_names: nextRow && encodeImageNames(nextRow.detail),
      from_at: previousRow?.moved_at,
      from_state: previousRow?.state,
      from_reason: previousRow?.reason,
      ...(previousRow && encodePreviousStateColumns(previousRow.detail)),
    };
    this.transitions.push(toStorableJson(transition));
  }

  /** Sets `moved_at` on each target with a transition in this batch. The projection shares these row objects. */
  setTransitionTime(time: string): void {
    for (const target of this.transitionedTargets) target.moved_at = time;
  }

  /** The batch's change event as JSON, truncated to fit in a notification. */
  serializeChangeEvent(hub: string): string {
    const { upserts, deletions, changedTargets } = this;
    const changedModules = new Set([...upserts.modules.keys(), ...deletions.modules, ...upserts.totals.keys()]);
    for (const { module } of [...changedTargets, ...this.revisions]) changedModules.add(module);
    for (const key of [...upserts.target_nodes.keys(), ...deletions.target_nodes])
      changedModules.add(parseTargetKey(key)[0]);
    changedModules.delete(ALL_MODULES);
    for (let maxItems = MAX_EVENT_ITEMS; ; maxItems >>= 1) {
      const event: FleetChangeEvent = {
        hub,
        modules: [...changedModules].slice(0, maxItems),
        targets: changedTargets.slice(0, maxItems),
        truncated: Math.max(changedModules.size, changedTargets.length) > maxItems,
      };
      const json = JSON.stringify(event);
      if (maxItems === 0 || Buffer.byteLength(json) <= MAX_EVENT_BYTES) return json;
    }
  }
}
