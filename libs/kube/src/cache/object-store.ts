import type { KubeObject, ObjectRef } from '../client/api.js';

export interface ObjectHandlers<Raw, View> {
  /** Reduces an object to the fields that are cached. `previousView` is the cached view of the object with the same UID. */
  transform(rawObject: Raw, previousView: View | undefined): View;
  onChange(currentView: View | undefined, previousView: View | undefined): void;
}

interface StoreEntry<View> {
  uid: string | undefined;
  resourceVersion: number;
  /** The last list that included the object, or during which it was upserted. */
  listGeneration: number;
  /** Undefined if `transform` has thrown for every version so far. */
  view: View | undefined;
}

const getObjectKey = ({ name, namespace }: ObjectRef): string => (namespace ? `${namespace}/${name}` : name);
const getResourceVersion = (rawObject: KubeObject): number => Number(rawObject.metadata.resourceVersion);

/** The cached views of one resource type. Lists, watch events and write responses arrive in any order; the highest resourceVersion takes precedence. */
export class ObjectStore<Raw extends KubeObject, View> {
  /** By namespace, then by name, so that a lookup builds and hashes no key. */
  private readonly entries = new Map<string, Map<string, StoreEntry<View>>>();
  private entryCount = 0;
  /** Upserted during the current list, and not included in its pages so far. */
  private readonly unlistedKeys = new Set<string>();
  private listGeneration = 0;
  private isListing = false;

  constructor(
    private readonly handlers: ObjectHandlers<Raw, View>,
    private readonly onError: (error: unknown, key: string) => void,
  ) {}

  get size(): number {
    return this.entryCount;
  }

  has(ref: ObjectRef): boolean {
    return this.getEntry(ref) !== undefined;
  }

  get(ref: ObjectRef): View | undefined {
    return this.getEntry(ref)?.view;
  }

  *values(): IterableIterator<View> {
    for (const entriesByName of this.entries.values())
      for (const { view } of entriesByName.values()) if (view !== undefined) yield view;
  }

  upsert(rawObject: Raw): void {
    const existingEntry = this.getEntry(rawObject.metadata);
    if (existingEntry && getResourceVersion(rawObject) <= existingEntry.resourceVersion) return;
    if (this.isListing) this.unlistedKeys.add(getObjectKey(rawObject.metadata));
    this.setEntry(rawObject, existingEntry);
  }

  delete(rawObject: Raw): void {
    const existingEntry = this.getEntry(rawObject.metadata);
    if (existingEntry && getResourceVersion(rawObject) >= existingEntry.resourceVersion)
      this.deleteEntry(rawObject.metadata, existingEntry);
  }

  beginList(): void {
    this.listGeneration++;
    this.isListing = true;
    this.unlistedKeys.clear();
  }

  /** Replaces an entry from before `beginList` even with a lower resourceVersion: etcd may have been restored from a backup. */
  addListItem(rawObject: Raw): void {
    const existingEntry = this.getEntry(rawObject.metadata);
    const isUnchanged =
      existingEntry?.resourceVersion === getResourceVersion(rawObject) && existingEntry.uid === rawObject.metadata.uid;
    if (existingEntry?.listGeneration === this.listGeneration) this.upsert(rawObject);
    else if (isUnchanged) existingEntry.listGeneration = this.listGeneration;
    else this.setEntry(rawObject, existingEntry);
    this.unlistedKeys.delete(getObjectKey(rawObject.metadata));
  }

  /** Deletes the entries that the list did not include, except those written after `listResourceVersion`. */
  endList(listResourceVersion: number): void {
    for (const [namespace, entriesByName] of this.entries) {
      for (const [name, entry] of entriesByName) {
        const ref = { namespace, name };
        const isDeletedAfterUpsert =
          this.unlistedKeys.has(getObjectKey(ref)) && entry.resourceVersion <= listResourceVersion;
        if (entry.listGeneration !== this.listGeneration || isDeletedAfterUpsert) this.deleteEntry(ref, entry);
      }
    }
    this.unlistedKeys.clear();
    this.isListing = false;
  }

  private getEntry({ namespace = '', name }: ObjectRef): StoreEntry<View> | undefined {
    return this.entries.get(namespace)?.get(name);
  }

  private setEntry(rawObject: Raw, existingEntry: StoreEntry<View> | undefined): void {
    const { uid, namespace = '', name } = rawObject.metadata;
    const previousView = existingEntry?.view;
    const entry = {
      uid,
      resourceVersion: getResourceVersion(rawObject),
      listGeneration: this.listGeneration,
      view: previousView,
    };
    this.entries.getOrInsertComputed(namespace, () => new Map()).set(name, entry);
    if (!existingEntry) this.entryCount++;
    try {
      entry.view = this.handlers.transform(rawObject, existingEntry?.uid === uid ? previousView : undefined);
      this.handlers.onChange(entry.view, previousView);
    } catch (error) {
      this.onError(error, getObjectKey(rawObject.metadata));
    }
  }

  private deleteEntry({ namespace = '', name }: ObjectRef, { view }: StoreEntry<View>): void {
    const entriesByName = this.entries.get(namespace)!;
    if (entriesByName.delete(name) && entriesByName.size === 0) this.entries.delete(namespace);
    this.entryCount--;
    try {
      if (view !== undefined) this.handlers.onChange(undefined, view);
    } catch (error) {
      this.onError(error, getObjectKey({ namespace, name }));
    }
  }
}
