import { matchesSelector, parseSelector } from '#fleet/model/label-selector.js';
import type { Manifest, ObjectMeta } from '#fleet/model/object.js';
import { KubeError, type ObjectRef, type ListScope, type WatchEvent } from '#kube/client/api.js';

/** The minimum number of changes that are retained for resuming a watch. */
const MIN_HISTORY_LENGTH = 5000;

/** An object, stored as JSON so that callers cannot mutate it. */
export interface Row {
  metadata: ObjectMeta;
  json: string;
}

interface Change {
  resourceVersion: number;
  row: Row;
  previousRow: Row | undefined;
  isDeleted: boolean;
}

const getObjectKey = ({ name, namespace = '' }: ObjectRef): string => `${namespace}/${name}`;
export const parseRow = <T = Manifest>(row: Row): T => JSON.parse(row.json) as T;

/** The objects of one resource type, and their recent changes. */
export class Table {
  private readonly rows = new Map<string, Row>();
  private readonly history: Change[] = [];
  private readonly watchers = new Set<(change: Change) => void>();
  private compactedVersion = 0;

  get(ref: ObjectRef): Row | undefined {
    return this.rows.get(getObjectKey(ref));
  }

  selectRows(scope: ListScope): Row[] {
    return [...this.rows.values()].filter(buildScopeFilter(scope));
  }

  commitObject(object: Manifest, resourceVersion: number, isDeleted = false): Row {
    const metadata = { ...object.metadata, resourceVersion: String(resourceVersion) };
    const row = { metadata, json: JSON.stringify({ ...object, metadata }) };
    const change = { resourceVersion, row, previousRow: this.get(metadata), isDeleted };
    if (isDeleted) this.rows.delete(getObjectKey(metadata));
    else this.rows.set(getObjectKey(metadata), row);
    if (this.history.push(change) > 2 * MIN_HISTORY_LENGTH)
      this.compactedVersion = this.history.splice(0, MIN_HISTORY_LENGTH).at(-1)!.resourceVersion;
    for (const watcher of this.watchers) watcher(change);
    return row;
  }

  /** Emits every change after `resourceVersion`. Returns a function that unsubscribes. */
  addListener<T>(scope: ListScope, resourceVersion: number, onEvent: (event: WatchEvent<T>) => void): () => void {
    if (resourceVersion < this.compactedVersion)
      throw new KubeError(410, 'Expired', `too old resource version: ${resourceVersion}`);
    const isInScope = buildScopeFilter(scope);
    const emitChange = ({ row, previousRow, isDeleted }: Change): void => {
      const wasInScope = previousRow !== undefined && isInScope(previousRow);
      if (!isDeleted && isInScope(row)) onEvent({ type: wasInScope ? 'MODIFIED' : 'ADDED', object: parseRow<T>(row) });
      else if (wasInScope) onEvent({ type: 'DELETED', object: parseRow<T>(row) });
    };
    this.history.filter((change) => change.resourceVersion > resourceVersion).forEach(emitChange);
    this.watchers.add(emitChange);
    return () => this.watchers.delete(emitChange);
  }
}

function buildScopeFilter({ namespace, labelSelector = '', fieldSelector = '' }: ListScope): (row: Row) => boolean {
  const labelRequirements = { matchExpressions: parseSelector(labelSelector) };
  const fieldRequirements = { matchExpressions: parseSelector(fieldSelector) };
  return ({ metadata }) =>
    (!namespace || metadata.namespace === namespace) &&
    matchesSelector(metadata.labels ?? {}, labelRequirements) &&
    matchesSelector(
      { 'metadata.name': metadata.name, 'metadata.namespace': metadata.namespace ?? '' },
      fieldRequirements,
    );
}
