import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import type { Finding } from '#fleet/health/health.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { NO_ASSIGNMENTS, type RevisionAssignments } from '#fleet/rollout/assignments.js';
import { RolloutTargetIndex } from './rollout-target-index.js';

interface ModuleAssignments {
  /** The assignments are valid only for this module's UID and revision. */
  module: DesiredModule;
  assignments: RevisionAssignments;
}

/**
 * The output of each module's last rollout step, which the planner reads. It is in memory only: a new leader derives
 * it again from the rollout state.
 */
@Injectable()
export class AssignmentStore extends EventEmitter<{ targetsAffected: [module: string, cluster?: string] }> {
  readonly #entries = new Map<string, ModuleAssignments>();
  readonly #blockers = new Map<string, Finding>();

  constructor(private readonly targetIndex: RolloutTargetIndex) {
    super();
  }

  /** Empty if the module was edited or re-created since `set`. */
  get({ name, uid, revision }: DesiredModule): RevisionAssignments {
    const entry = this.#entries.get(name);
    return entry?.module.uid === uid && entry.module.revision?.id === revision?.id ? entry.assignments : NO_ASSIGNMENTS;
  }

  set(module: DesiredModule, assignments: RevisionAssignments): void {
    const previousAssignments = this.get(module);
    this.#entries.set(module.name, { module, assignments });
    for (const [cluster, revision] of assignments) {
      if (previousAssignments.get(cluster) !== revision) this.emit('targetsAffected', module.name, cluster);
    }
    for (const [cluster, revision] of previousAssignments) {
      if (assignments.has(cluster)) continue;
      const isDelivered = this.targetIndex.getCluster(module.name, cluster)?.revision === revision;
      if (!isDelivered) this.emit('targetsAffected', module.name, cluster);
    }
  }

  /** Why the module's rollout state cannot be read or written, which blocks every change of its works. */
  getBlocker(module: string): Finding | undefined {
    return this.#blockers.get(module);
  }

  setBlocker(module: string, blocker: Finding): void {
    this.#entries.delete(module);
    this.#blockers.set(module, blocker);
    this.emit('targetsAffected', module);
  }

  clearBlocker(module: string): void {
    if (this.#blockers.delete(module)) this.emit('targetsAffected', module);
  }

  delete(module: string): void {
    this.#entries.delete(module);
    this.clearBlocker(module);
  }

  revokeAssignments(): void {
    for (const { module } of this.#entries.values()) this.set(module, NO_ASSIGNMENTS);
    this.#entries.clear();
  }
}
