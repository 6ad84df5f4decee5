import { incrementCount } from '#fleet/collections.js';
import { getOverallState, type HealthState } from '#fleet/health/health.js';
import type { ModuleStatus } from '#fleet/model/module.js';
import type { TargetObservation } from '#fleet/observation.js';
import type { HoldReason } from '#fleet/plan/hold.js';

/** What one target adds to its module's counters. */
export interface TargetContribution {
  observation: TargetObservation;
  isSelected: boolean;
  /** Empty unless the cluster is selected. */
  kernels: readonly string[];
  assignedRevision: string | undefined;
}

/** The aggregate counts of one module, updated incrementally so that no event iterates over the fleet. */
export class ModuleCounters {
  /** By cluster name. */
  readonly contributions = new Map<string, TargetContribution>();
  readonly states = new Map<HealthState, number>();
  readonly holds = new Map<HoldReason, number>();
  readonly kernels = new Map<string, number>();
  /** The revisions that works have or are assigned. */
  readonly revisions = new Map<string, number>();
  #selectedCount = 0;
  #appliedCount = 0;

  /** Returns true if a key of `revisions` was added or removed. */
  setContribution(cluster: string, contribution: TargetContribution | undefined): boolean {
    const previousContribution = this.contributions.get(cluster);
    const initialRevisionCount = this.revisions.size;
    if (contribution) this.#applyContribution(contribution, 1);
    const peakRevisionCount = this.revisions.size;
    if (previousContribution) this.#applyContribution(previousContribution, -1);
    if (contribution) this.contributions.set(cluster, contribution);
    else this.contributions.delete(cluster);
    return initialRevisionCount < peakRevisionCount || this.revisions.size < peakRevisionCount;
  }

  get state(): HealthState {
    return getOverallState(Object.fromEntries(this.states));
  }

  get status(): Required<Omit<ModuleStatus, 'heldRemovals'>> {
    const numberDegraded = (this.states.get('Degraded') ?? 0) + (this.states.get('Failed') ?? 0);
    return { numberDesired: this.#selectedCount, numberApplied: this.#appliedCount, numberDegraded };
  }

  #applyContribution({ observation, isSelected, kernels, assignedRevision }: TargetContribution, sign: 1 | -1): void {
    if (isSelected) this.#selectedCount += sign;
    if (observation.applied) this.#appliedCount += sign;
    incrementCount(this.states, observation.state, sign);
    if (observation.waitingFor) incrementCount(this.holds, observation.waitingFor.reason, sign);
    for (const kernel of kernels) incrementCount(this.kernels, kernel, sign);
    for (const revision of [observation.revision, assignedRevision])
      if (revision) incrementCount(this.revisions, revision, sign);
  }
}
