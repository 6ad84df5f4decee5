import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import {
  getRevisionRequirements,
  getWorkRequirements,
  mergeRequirements,
  type SpokeRequirements,
} from '#fleet/agent/requirements.js';
import type { TargetDecision } from '#fleet/plan/decision.js';
import { Informers } from '../informers.js';
import { RolloutQueries } from '../rollout/rollout-queries.js';

/** The targets of each cluster, and what they require of its agent work. */
@Injectable()
export class RequirementIndex extends EventEmitter<{ changed: [cluster: string] }> {
  /** By cluster name, then by module name. */
  readonly #requirements = new Map<string, Map<string, SpokeRequirements>>();

  constructor(
    private readonly informers: Informers,
    private readonly rollouts: RolloutQueries,
  ) {
    super();
  }

  /** The modules that have a target on `cluster`. */
  listModules(cluster: string): Iterable<string> {
    return this.#requirements.get(cluster)?.keys() ?? [];
  }

  /** Undefined if `cluster` has no target and no module's work. An orphaned work has no target, but needs its permissions. */
  getRequirements(cluster: string): SpokeRequirements | undefined {
    const allRequirements = [...(this.#requirements.get(cluster)?.values() ?? [])];
    for (const module of this.informers.clustersByModule.keys()) {
      const work = this.informers.getWork(module, cluster);
      if (work) allRequirements.push(getWorkRequirements(work.content));
    }
    return allRequirements.length > 0 ? mergeRequirements(allRequirements) : undefined;
  }

  /** `decision` is undefined if the target no longer exists. */
  updateTarget(module: string, cluster: string, decision: TargetDecision | undefined): void {
    // The missing policy can have a Placement that excludes the cluster.
    const isUndecided = decision?.plan.blocker?.reason === 'PolicyMissing' && !decision.work;
    const requirements = decision && !isUndecided ? this.#getTargetRequirements(decision) : undefined;
    if (this.#requirements.get(cluster)?.get(module) === requirements) return;
    const requirementsByModule = this.#requirements.getOrInsertComputed(cluster, () => new Map());
    if (requirements) requirementsByModule.set(module, requirements);
    else requirementsByModule.delete(module);
    if (requirementsByModule.size === 0) this.#requirements.delete(cluster);
    this.emit('changed', cluster);
  }

  /** Includes the latest revision before the cluster's wave opens, because an update does not wait for the agent work. */
  #getTargetRequirements({ module, desiredModule, isSelected, assignedRevision }: TargetDecision): SpokeRequirements {
    const revisionForCluster =
      assignedRevision === undefined ? undefined : this.rollouts.getRevision(module, assignedRevision);
    const revisions = isSelected ? [desiredModule?.revision, revisionForCluster] : [];
    return mergeRequirements(revisions.filter((revision) => revision !== undefined).map(getRevisionRequirements));
  }
}
