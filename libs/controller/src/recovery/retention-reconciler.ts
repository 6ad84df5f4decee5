import { Injectable } from '@nestjs/common';
import { BACKUP_LABEL, MODULES } from '#fleet/model/names.js';
import type { ObjectMeta } from '#fleet/model/object.js';
import { ignoreNotFound, type Resource, type WriteOptions } from '#kube/client/api.js';
import { CONFIG_MAPS, CONTROLLER_REVISIONS } from '#kube/client/resources.js';
import { Clock } from '#kube/workqueue/clock.js';
import type { ReconcileResult } from '#kube/workqueue/work-queue.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';
import { RevisionStore } from '../rollout/revision-store.js';
import { RolloutStateStore } from '../rollout/rollout-state-store.js';
import { WriteGate } from '../write-gate.js';
import { InventoryStore } from './inventory-store.js';

/** How long a module's stored objects outlive the module and its works, so that applying it again resumes its rollout. */
const RETENTION_MS = 3_600_000;

type StoredObject = readonly [resource: Resource, metadata: ObjectMeta];

/** Keeps a module's stored objects in backups and out of garbage collection, and deletes them after the retention time. */
@Injectable()
export class RetentionReconciler {
  /** By module name: since when neither the module nor any work of it has existed. */
  readonly #absentSinceTimes = new Map<string, number>();

  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly informers: Informers,
    private readonly states: RolloutStateStore,
    private readonly revisions: RevisionStore,
    private readonly inventories: InventoryStore,
    private readonly writeGate: WriteGate,
  ) {}

  async reconcile(module: string): Promise<ReconcileResult> {
    const objects = this.#listObjects(module);
    const isInUse = this.informers.modules.has(module) || this.informers.clustersByModule.has(module);
    if (isInUse || objects.length === 0) this.#absentSinceTimes.delete(module);
    const writeOptions = this.writeGate.getWriteOptions();
    if (isInUse && writeOptions) await Promise.all(objects.map((object) => this.#updateMetadata(object, writeOptions)));
    if (isInUse || objects.length === 0) return {};

    const now = this.clock.now();
    const deleteAt = this.#absentSinceTimes.getOrInsert(module, now) + RETENTION_MS;
    if (now < deleteAt) return { requeueAt: deleteAt };
    // No event names an absent module when this replica becomes the leader.
    if (!writeOptions) return { requeueAt: now + RETENTION_MS };
    for (const [resource, metadata] of objects)
      await this.config.api.delete(resource, metadata, { uid: metadata.uid! }, writeOptions).catch(ignoreNotFound);
    return {};
  }

  #listObjects(module: string): StoredObject[] {
    const configMaps = [this.states.getMetadata(module), this.inventories.getMetadata(module)];
    return [
      ...configMaps.flatMap((metadata) => (metadata ? [[CONFIG_MAPS, metadata] as const] : [])),
      ...this.revisions.listHistory({ name: module }).map(({ metadata }) => [CONTROLLER_REVISIONS, metadata] as const),
    ];
  }

  /** Release 0.1.0 stored these objects with no backup label, and with the module as their owner. */
  async #updateMetadata([resource, metadata]: StoredObject, writeOptions: WriteOptions): Promise<void> {
    const { resourceVersion, labels = {}, ownerReferences: owners = [] } = metadata;
    const ownerReferences = owners.filter(({ kind }) => kind !== MODULES.kind);
    if (BACKUP_LABEL in labels && ownerReferences.length === owners.length) return;
    const patch = { metadata: { resourceVersion, labels: { [BACKUP_LABEL]: '', ...labels }, ownerReferences } };
    await this.config.api.patch(resource, metadata, patch, writeOptions).catch(ignoreNotFound);
  }
}
