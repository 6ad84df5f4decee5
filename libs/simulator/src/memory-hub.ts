import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { WINDOWS } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import type { KubeApi, KubeObject, ListOptions, ListPage, ListScope, ObjectRef, Resource } from '#kube/client/api.js';
import type { Preconditions, UpdateOptions, WatchRequest, WriteOptions } from '#kube/client/api.js';
import { KubeError, throwIfCancelled } from '#kube/client/api.js';
import { buildSchemalessCrd, CRDS } from '#kube/client/crd.js';
import { NAMESPACES } from '#kube/client/resources.js';
import { type Clock, systemClock } from '#kube/workqueue/clock.js';
import { parseRow, type Row, Table } from './table.js';
import {
  applyMergePatch,
  checkPreconditions,
  prepareForCreate,
  prepareForDelete,
  prepareForUpdate,
} from './write-rules.js';

/** Simulates serialization: returns a deep copy without undefined values. */
const cloneAsJson = (object: object): Manifest => JSON.parse(JSON.stringify(object)) as Manifest;

interface ListSnapshot {
  rows: Row[];
  resourceVersion: number;
}

/** An in-memory API server that serves every resource type. It has no schemas, field managers or garbage collector. */
export class MemoryHub implements KubeApi {
  private readonly tables = new Map<string, Table>();
  private readonly snapshotsByContinueToken = new LRUCache<string, ListSnapshot>({ max: 64 });
  private resourceVersion = 1;

  constructor(private readonly clock: Clock = systemClock) {
    // The controller reads this CRD before it stops enforcing a deleted window.
    const crd = prepareForCreate(cloneAsJson(buildSchemalessCrd(WINDOWS, 'Cluster')), clock.now());
    this.getTable(CRDS).commitObject(crd, this.resourceVersion);
  }

  async get<T extends KubeObject>(resource: Resource, ref: ObjectRef): Promise<T | undefined> {
    const row = (await this.openTable(resource)).get(ref);
    return row && parseRow<T>(row);
  }

  async list<T extends KubeObject>(resource: Resource, options: ListOptions): Promise<ListPage<T>> {
    const table = await this.openTable(resource);
    const { rows, resourceVersion } = options.continue
      ? this.getListSnapshot(options.continue)
      : { rows: table.selectRows(options), resourceVersion: this.resourceVersion };
    const limit = options.limit || rows.length;
    const continueToken = rows.length > limit ? randomUUID() : undefined;
    if (continueToken) this.snapshotsByContinueToken.set(continueToken, { rows: rows.slice(limit), resourceVersion });
    const items = rows.slice(0, limit).map((row) => parseRow<T>(row));
    return { items, metadata: { resourceVersion: String(resourceVersion), continue: continueToken } };
  }

  async watch<T extends KubeObject>(resource: Resource, scope: ListScope, request: WatchRequest<T>): Promise<void> {
    const { resourceVersion, timeoutSeconds, signal } = request;
    const table = await this.openTable(resource);
    const unsubscribe = table.addListener<T>(scope, Number(resourceVersion), (event) =>
      queueMicrotask(() => signal.aborted || request.onEvent(event)),
    );
    await this.clock.sleep(timeoutSeconds * 1000, signal).finally(unsubscribe);
  }

  async create<T extends KubeObject>(resource: Resource, object: T, options?: WriteOptions): Promise<T> {
    const { name, namespace = '' } = object.metadata;
    const table = await this.openTable(resource);
    throwIfCancelled(options);
    if (this.getTable(NAMESPACES).get({ name: namespace })?.metadata.deletionTimestamp) {
      const message = `unable to create new content in namespace ${namespace} because it is being terminated`;
      throw new KubeError(403, 'Forbidden', message);
    }
    if (table.get(object.metadata))
      throw new KubeError(409, 'AlreadyExists', `${resource.plural} "${name}" already exists`);
    return parseRow<T>(
      table.commitObject(prepareForCreate(cloneAsJson(object), this.clock.now()), ++this.resourceVersion),
    );
  }

  replace<T extends KubeObject>(resource: Resource, object: T, options?: UpdateOptions): Promise<T> {
    return this.updateObject(resource, object.metadata, options, (storedObject) => {
      if (!object.metadata.resourceVersion)
        throw new KubeError(422, 'Invalid', 'metadata.resourceVersion is required for an update');
      return prepareForUpdate(storedObject, cloneAsJson(object), options?.subresource);
    });
  }

  patch<T extends KubeObject>(resource: Resource, ref: ObjectRef, patch: object, options?: UpdateOptions): Promise<T> {
    return this.updateObject(resource, ref, options, (storedObject) =>
      prepareForUpdate(
        storedObject,
        applyMergePatch(storedObject, cloneAsJson(patch)) as Manifest,
        options?.subresource,
      ),
    );
  }

  async apply<T extends KubeObject>(resource: Resource, object: T, options?: WriteOptions): Promise<T> {
    const existingObject = await this.get(resource, object.metadata);
    return existingObject
      ? this.patch(resource, object.metadata, object, options)
      : this.create(resource, object, options);
  }

  async delete(
    resource: Resource,
    ref: ObjectRef,
    preconditions: Preconditions,
    options?: WriteOptions,
  ): Promise<void> {
    await this.updateObject(resource, ref, options, (storedObject) => {
      checkPreconditions(storedObject.metadata, preconditions);
      return prepareForDelete(storedObject, this.clock.now());
    });
  }

  private async updateObject<T>(
    resource: Resource,
    ref: ObjectRef,
    options: WriteOptions | undefined,
    applyUpdate: (storedObject: Manifest) => Manifest,
  ): Promise<T> {
    const table = await this.openTable(resource);
    throwIfCancelled(options);
    const row = table.get(ref);
    if (!row) throw new KubeError(404, 'NotFound', `${resource.plural} "${ref.name}" not found`);
    const storedObject = parseRow(row);
    const updatedObject = applyUpdate(storedObject);
    if (isDeepStrictEqual(updatedObject, storedObject)) return storedObject as T;
    const { deletionTimestamp, finalizers = [] } = updatedObject.metadata;
    const isDeleted = Boolean(deletionTimestamp) && finalizers.length === 0;
    return parseRow<T>(table.commitObject(updatedObject, ++this.resourceVersion, isDeleted));
  }

  private getListSnapshot(continueToken: string): ListSnapshot {
    const snapshot = this.snapshotsByContinueToken.get(continueToken);
    if (!snapshot) throw new KubeError(410, 'Expired', `The continue token ${continueToken} has expired`);
    return snapshot;
  }

  /** Yields to the event loop like a network request, so that a burst of requests does not starve timers and I/O. */
  private async openTable(resource: Resource): Promise<Table> {
    await this.clock.yieldToEventLoop();
    return this.getTable(resource);
  }

  private getTable({ group, plural }: Resource): Table {
    return this.tables.getOrInsertComputed(`${plural}.${group}`, () => new Table());
  }
}
