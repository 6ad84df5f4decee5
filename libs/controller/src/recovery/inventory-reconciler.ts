import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import type { WorkView } from '#fleet/plan/work-view.js';
import { hashImage, type Inventory } from '#fleet/recovery/inventory.js';
import {
  BASELINE_ANNOTATION,
  canFailWithBaseline,
  decodeBaseline,
  encodeBaseline,
} from '#fleet/rollout/codec/baseline.js';
import { decodeDelivery } from '#fleet/rollout/codec/delivery.js';
import { Clock } from '#kube/workqueue/clock.js';
import type { ReconcileResult } from '#kube/workqueue/work-queue.js';
import { Informers } from '../informers.js';
import { WriteGate } from '../write-gate.js';
import { InventoryStore } from './inventory-store.js';

/** How long to batch changes of a module's works, since a write reads all of them. */
export const INVENTORY_SYNC_DELAY_MS = 10_000;

/** Writes the inventory of one module, keyed by the module's name. */
@Injectable()
export class InventoryReconciler {
  constructor(
    private readonly clock: Clock,
    private readonly informers: Informers,
    private readonly inventories: InventoryStore,
    private readonly writeGate: WriteGate,
  ) {}

  async reconcile(module: string): Promise<ReconcileResult> {
    const writeOptions = this.writeGate.getWriteOptions();
    if (!writeOptions || !this.informers.modules.has(module)) return {};
    const storedInventory = this.inventories.get(module);
    const works = this.informers.listWorks(module).filter(({ isDeleting }) => !isDeleting);
    const deliveredRevisions = new Map(
      works.map((work) => [
        work.cluster,
        work.revision ? [work.revision, ...decodeDelivery(work).fallbackRevisions] : [],
      ]),
    );

    // A restored entry outlasts the assignment that the rollout made while the cluster had no work.
    const settledBefore = this.clock.now() - INVENTORY_SYNC_DELAY_MS;
    const restoredRevisions = new Map(storedInventory.restoredRevisions);
    for (const { cluster, deliveredAt } of works) if (deliveredAt <= settledBefore) restoredRevisions.delete(cluster);

    const images = new Set(works.flatMap(({ content }) => [...content.images.values()]));
    const imageHashes = new Set([
      ...images.values().map(hashImage),
      ...(restoredRevisions.size > 0 ? storedInventory.imageHashes : []),
    ]);
    const excusedBaselines = new Map([
      ...storedInventory.excusedBaselines.entries().filter(([cluster]) => restoredRevisions.has(cluster)),
      ...works.flatMap(listExcusedBaseline),
    ]);
    const hasPolicy = this.informers.policies.has(module);
    const awaitsPolicy = storedInventory.awaitsPolicy && !hasPolicy;
    const inventory: Inventory = {
      deliveredRevisions,
      restoredRevisions,
      imageHashes,
      excusedBaselines,
      hasPolicy,
      awaitsPolicy,
    };
    if (!isDeepStrictEqual(inventory, storedInventory))
      await this.inventories.saveInventory(module, inventory, writeOptions);
    const isSettling = works.some(({ cluster }) => restoredRevisions.has(cluster));
    return isSettling ? { requeueAt: this.clock.now() + INVENTORY_SYNC_DELAY_MS } : {};
  }
}

/** At most one entry. It has no node count, so that clusters share few distinct values. */
function listExcusedBaseline({ cluster, annotations }: WorkView): [cluster: string, baseline: string][] {
  const annotation = annotations[BASELINE_ANNOTATION];
  const { health } = decodeBaseline(annotation);
  return !annotation || canFailWithBaseline(health)
    ? []
    : [[cluster, encodeBaseline({ health, matchingNodeCount: 0 })]];
}

export function changesInventory(currentWork: WorkView | undefined, previousWork: WorkView | undefined): boolean {
  return (['revision', 'content', 'isDeleting'] as const).some(
    (field) => currentWork?.[field] !== previousWork?.[field],
  );
}
