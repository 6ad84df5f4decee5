import { Injectable } from '@nestjs/common';
import type { ClusterView } from '#fleet/model/cluster.js';
import { hasLabels } from '#fleet/model/label-selector.js';
import { toTargetKey } from '#fleet/observation.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { Informers } from '../informers.js';
import { RolloutStateStore } from '../rollout/rollout-state-store.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';
import { PlacementStore } from './placement-store.js';

/** OCM updates a Placement's decisions one at a time, so a cluster that moves between two is briefly in neither. */
const DESELECTION_DELAY_MS = 15_000;
/** A cluster that becomes available is selected again only after two OCM controllers have reconciled it. */
const RESELECTION_GRACE_MS = 300_000;

/** Determines whether a module selects a cluster, by the module's selector and its policy's Placement. */
@Injectable()
export class ClusterSelector {
  /** For each available cluster that has a work and has left its Placement: when it is deselected, by target key. */
  readonly #deselectionTimes = new Map<string, number>();

  constructor(
    private readonly informers: Informers,
    private readonly desiredModules: DesiredModuleStore,
    private readonly placements: PlacementStore,
    private readonly rolloutStates: RolloutStateStore,
  ) {}

  /** Read-only. `module` may be a proposed one, for which the deselection delay counts as elapsed. */
  isClusterSelected(module: DesiredModule, cluster: ClusterView, now: number): boolean {
    const selection = this.#getSelection(module, cluster);
    if (selection !== 'leftPlacement') return selection === 'selected';
    if (!cluster.available) return true;
    if (module !== this.desiredModules.get(module.name)) return false;
    return now < (this.#deselectionTimes.get(toTargetKey(module.name, cluster.name)) ?? Infinity);
  }

  /**
   * Starts or cancels the deselection delay of a target that was reconciled at `now`. Returns the time at which the
   * target must be reconciled again, or Infinity.
   */
  trackDeselection(moduleName: string, clusterName: string, now: number): number {
    const module = this.desiredModules.get(moduleName);
    const cluster = module?.policy?.placementRef && this.informers.clusters.get(clusterName);
    const selection = cluster?.available && this.#getSelection(module!, cluster);
    // The delay has elapsed, and does not start again when the removal is approved.
    if (selection === 'removalHeld') this.#deselectionTimes.set(toTargetKey(moduleName, clusterName), -Infinity);
    else if (selection !== 'leftPlacement') {
      if (this.#deselectionTimes.size > 0) this.#deselectionTimes.delete(toTargetKey(moduleName, clusterName));
      return Infinity;
    }
    const deselectAt = this.#deselectionTimes.getOrInsert(
      toTargetKey(moduleName, clusterName),
      Math.max(now + DESELECTION_DELAY_MS, cluster!.availableSince + RESELECTION_GRACE_MS),
    );
    return deselectAt > now ? deselectAt : Infinity;
  }

  /** Restarts every delay, so that a period in which the decisions may have been stale counts toward none. */
  resetDeselectionDelays(): void {
    this.#deselectionTimes.clear();
  }

  #getSelection(
    module: DesiredModule,
    cluster: ClusterView,
  ): 'selected' | 'unselected' | 'leftPlacement' | 'removalHeld' {
    if (!module.selector || !hasLabels(cluster.labels, module.selector)) return 'unselected';
    const ref = module.policy?.placementRef;
    if (!ref) return 'selected';
    const placedClusters = this.placements.getClusters(ref);
    if (placedClusters?.has(cluster.name)) return 'selected';
    if (this.informers.getWork(module.name, cluster.name)?.isDeleting !== false) return 'unselected';
    // A held removal stays held after a restart, which resets the delay, and while the Placement is created again.
    if (this.rolloutStates.get(module)?.removals.heldClusters.get(cluster.name) === 'deselected') return 'removalHeld';
    // A Placement with no decisions removes no work.
    return placedClusters ? 'leftPlacement' : 'selected';
  }
}
