import { createBlockedFinding } from '#fleet/health/health.js';
import { APPROVE_DELETION_ANNOTATION } from '#fleet/model/names.js';
import type { TargetDecision } from '#fleet/plan/decision.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import type { WorkView } from '#fleet/plan/work-view.js';
import { REMOVAL_PENDING } from '#fleet/rollout/removals.js';
import type { ChangeControl } from './change-control.js';
import type { PlannerState, Target } from './planner-state.js';

/** Long enough to detect that the module was deleted together with its CRD, or is being recreated. */
const ORPHAN_DELETION_DELAY_MS = 3000;

const DELETION_UNAPPROVED = createBlockedFinding(
  'ChangeHeld',
  `The module no longer exists, and modfleet has not seen ${APPROVE_DELETION_ANNOTATION}=true on it. Apply the module again, or delete its works`,
  'deletion',
);

/** Decides whether to delete the work of a target whose cluster is deselected, or whose module no longer exists. */
export class RemovalPlanner {
  constructor(
    private readonly state: PlannerState,
    private readonly target: Target,
    private readonly changeControl: ChangeControl,
    private readonly now: number,
  ) {}

  decideRemoval(module: DesiredModule, work: WorkView): TargetDecision {
    const removal = { ...this.target, isSelected: false, isRemoving: true, plan: {} };
    // Only the garbage collector can determine whether a terminating module orphans its works.
    // A missing cluster may be about to be restored. If it was detached, OCM deletes its works.
    if (work.isDeleting || module.isDeleting || !this.target.cluster) return removal;
    const blocker = module.blocker ?? this.state.rollouts.getRemovalBlocker(module, work, this.now);
    if (blocker && blocker !== REMOVAL_PENDING) return { ...removal, isRemoving: false, plan: { blocker } };
    // A work that is deleted while the inventory lists it as restored would be created again.
    if (blocker || this.state.recovery.getRestoredRevision(module, work.cluster, work)) return removal;
    return this.changeControl.decideDeletion(removal, work);
  }

  /**
   * Completes an approved deletion, as the garbage collector does. A work with no owner was orphaned deliberately, or
   * awaits a restored module.
   */
  decideOrphanRemoval(work: WorkView): TargetDecision | undefined {
    const { informers, orphanedWorks } = this.state;
    const removal = { ...this.target, isSelected: false, isRemoving: true, plan: {} };
    if (work.isDeleting) return removal;
    if (!work.ownerUid || informers.modules.has(this.target.module)) return undefined;
    if (!orphanedWorks.isDeletionApproved(work))
      return { ...removal, isRemoving: false, plan: { blocker: DELETION_UNAPPROVED } };
    const deleteAt = (orphanedWorks.getOrphanedAt(work) ?? this.now) + ORPHAN_DELETION_DELAY_MS;
    return this.now < deleteAt ? { ...removal, requeueAt: deleteAt } : this.changeControl.decideDeletion(removal, work);
  }
}
