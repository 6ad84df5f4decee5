import type { TargetDecision } from '../plan/decision.js';
import { isDeliverable } from '../plan/plan.js';
import { findUnloadCause } from '../plan/unload.js';
import { REMOVAL_HELD, REMOVAL_PENDING, type RemovalRequest } from './removals.js';

/**
 * The removal that `decision` requires now, or will require once the cluster is assigned the latest revision.
 * `deselectionDueAt` is the end of the removal delay, which applies to a cluster that is not selected.
 */
export function getRemovalRequest(decision: TargetDecision, deselectionDueAt: number): RemovalRequest | undefined {
  const { desiredModule, cluster, work, plan, latestPlan = plan } = decision;
  if (!desiredModule?.revision || desiredModule.isDeleting || !cluster || !work || work.isDeleting) return undefined;
  const { deliveredAt } = work;
  if (!decision.isSelected)
    return {
      cause: 'deselected',
      deliveredAt,
      dueAt: deselectionDueAt,
      heldUntil: decision.waitingFor?.until ?? undefined,
    };
  if (plan.blocker === REMOVAL_HELD || plan.blocker === REMOVAL_PENDING)
    return { cause: 'revision', revision: decision.assignedRevision, deliveredAt, dueAt: 0 };

  const { revision } = desiredModule;
  if (work.revision === revision.id || latestPlan.blocker) return undefined;
  const rendering = revision.renderForKernels(cluster.kernels);
  return isDeliverable(rendering) && findUnloadCause(rendering, work, cluster)
    ? { cause: 'revision', revision: revision.id, deliveredAt, dueAt: Infinity }
    : undefined;
}
