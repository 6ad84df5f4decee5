import { Injectable } from '@nestjs/common';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import type { Revision } from '#fleet/plan/revision.js';
import type { WorkView } from '#fleet/plan/work-view.js';
import { hashImage, type PendingRestore, type RevisionHistory } from '#fleet/recovery/inventory.js';
import { rebuildLostState } from '#fleet/recovery/lost-state.js';
import { findPin } from '#fleet/rollout/pins.js';
import { getJoinRevision, hasFailed, startRollout, type RolloutState } from '#fleet/rollout/state.js';
import { findForbiddenUpdate } from '#fleet/validation/update.js';
import { getWindowHold } from '#fleet/windows/window-state.js';
import { Clock } from '#kube/workqueue/clock.js';
import { DeletedWorkStore } from '../agent/deleted-work-store.js';
import { Informers } from '../informers.js';
import { RevisionStore } from '../rollout/revision-store.js';
import { RolloutStateStore } from '../rollout/rollout-state-store.js';
import { WindowStore } from '../windows/window-store.js';
import { InventoryStore } from './inventory-store.js';

/** Read-only queries for a module whose works or rollout state were lost. */
@Injectable()
export class RecoveryQueries {
  constructor(
    private readonly clock: Clock,
    private readonly informers: Informers,
    private readonly states: RolloutStateStore,
    private readonly windows: WindowStore,
    private readonly revisions: RevisionStore,
    private readonly inventories: InventoryStore,
    private readonly deletedWorks: DeletedWorkStore,
  ) {}

  /**
   * The revision that `cluster` had when the hub was backed up or, if change control holds it, when its work was deleted, until its
   * work has been created again.
   */
  getRestoredRevision(module: DesiredModule, cluster: string, work: WorkView | undefined): Revision | undefined {
    const id = this.getRestoredHistory(module, cluster, work)?.[0];
    return id === undefined ? undefined : this.revisions.get(module, id);
  }

  /** The ID of `getRestoredRevision`, then the revisions that a rollback could restore on `cluster` at that time. */
  getRestoredHistory(module: DesiredModule, cluster: string, work: WorkView | undefined): RevisionHistory | undefined {
    const history = this.inventories.get(module.name).restoredRevisions.get(cluster);
    if (history) return !work || work.revision === history[0] ? history : undefined;
    const deletedId = work ? undefined : this.deletedWorks.getRevision(module, cluster);
    const heldId = deletedId && this.#getHeldRevision(module, cluster, deletedId);
    return heldId ? [heldId] : undefined;
  }

  /** Whether `cluster` had a work when the hub was backed up, and its restore has not finished. */
  isInBackup(module: string, cluster: string): boolean {
    return this.inventories.get(module).restoredRevisions.has(cluster);
  }

  /** The first cluster of the backup that has no work yet, until the restore's deadline. */
  findPendingRestore(module: string, now: number): PendingRestore | undefined {
    const expiresAt = this.inventories.getRestoreDeadline(module);
    if (now >= expiresAt) return undefined;
    const { restoredRevisions } = this.inventories.get(module);
    const cluster = restoredRevisions.keys().find((name) => !this.informers.getWork(module, name));
    return cluster === undefined ? undefined : { cluster, expiresAt };
  }

  /** The encoded baseline of `cluster` in the backup, if it did not let the cluster fail the rollout. */
  getRestoredBaseline(module: string, cluster: string): string | undefined {
    return this.isInBackup(module, cluster) ? this.inventories.get(module).excusedBaselines.get(cluster) : undefined;
  }

  /** Whether `image` was in the deleted work of `cluster`, or is in the module's inventory. */
  wasImageDelivered(module: string, cluster: string, image: string): boolean {
    return (
      [...(this.deletedWorks.getContent(module, cluster)?.images.values() ?? [])].includes(image) ||
      this.inventories.get(module).imageHashes.has(hashImage(image))
    );
  }

  /** Whether the deleted work of `cluster` mapped `kernel`. */
  wasKernelMapped(module: string, cluster: string, kernel: string): boolean {
    return this.deletedWorks.getContent(module, cluster)?.images.has(kernel) ?? false;
  }

  /** The revisions that the works which have not been restored yet need. */
  listRestoredRevisions(module: string): string[] {
    return [...this.inventories.get(module).restoredRevisions.values()].flat();
  }

  /** The state that must replace `stored` before the next rollout step, if any. `module.revision` must be defined. */
  getRecoveredState(
    module: DesiredModule,
    storedState: RolloutState | undefined,
    now: number,
  ): RolloutState | undefined {
    const latestRevision = module.revision!;
    if (storedState?.rollout.revision === latestRevision.id) return undefined;
    const works = this.informers.listWorks(module.name).filter(({ isDeleting }) => !isDeleting);
    if (!storedState) {
      const workRevisions = works.flatMap(({ revision }) => revision ?? []);
      const storedRevisions = this.revisions.listHistory(module).flatMap(({ revision }) => revision?.id ?? []);
      const clustersWithoutWork = this.informers
        .getCandidateClusters(module.name)
        .filter((cluster) => !this.informers.getWork(module.name, cluster));
      return rebuildLostState({ latestRevision, workRevisions, clustersWithoutWork, storedRevisions, now });
    }
    // The module was re-created to make a change that KMM forbids in an update, so no cluster may get the old revision.
    const stableRevision = storedState.stableRevisions[0] && this.revisions.get(module, storedState.stableRevisions[0]);
    const isReplaced = works.length === 0 && stableRevision && findForbiddenUpdate(stableRevision, latestRevision);
    return isReplaced ? startRollout(undefined, latestRevision, now) : undefined;
  }

  /** Undefined unless a pin or a window holds the cluster. A window does not hold the rollback of a failed `revision`. */
  #getHeldRevision(module: DesiredModule, clusterName: string, revision: string): string | undefined {
    const cluster = this.informers.clusters.get(clusterName);
    if (!cluster) return undefined;
    if (findPin(module.policy, cluster.labels)) return revision;
    if (!getWindowHold(this.windows.getState(module.name, cluster, this.clock.now()), cluster).hold) return undefined;
    const state = this.states.get(module);
    const isRetried = state?.rollout.revision === revision && !hasFailed(state.rollout);
    return state?.failedRevisions.includes(revision) && !isRetried ? getJoinRevision(state) : revision;
  }
}
