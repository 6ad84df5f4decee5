import { toTargetKey, type Invariant } from '../events.js';
import { findModule } from '../fleet.js';

interface RemovalBudget {
  remainingCount: number;
  removedClusters: Set<string>;
}

/** Unapproved removals never exceed `maxRemovals`. A run is shorter than the limit's one-hour window. */
export function createRemovalLimitInvariant(): Invariant {
  const approvedTargets = new Set<string>();
  const budgets = new Map<string, RemovalBudget>();
  const getLimit = (module: string): number => findModule(module)!.maxRemovals;
  const getBudget = (module: string): RemovalBudget =>
    budgets.getOrInsertComputed(module, () => ({ remainingCount: getLimit(module), removedClusters: new Set() }));
  return (event) => {
    if (event.type === 'removalsApproved')
      for (const cluster of event.clusters) approvedTargets.add(toTargetKey({ module: event.module, cluster }));
    if (event.type === 'workWritten' && event.isCreated) approvedTargets.delete(toTargetKey(event));
    if (event.type === 'stateLost') {
      // The service's removal count resets to 0, and a removal that it admitted before the loss may still be in flight.
      const [budget, limit] = [getBudget(event.module), getLimit(event.module)];
      budget.remainingCount = Math.min(budget.remainingCount, limit) + limit;
    }
    if (event.type !== 'workDeleted' || approvedTargets.has(toTargetKey(event))) return;
    const budget = getBudget(event.module);
    if (budget.removedClusters.has(event.cluster)) return;
    budget.removedClusters.add(event.cluster);
    if (--budget.remainingCount >= 0) return;
    return `Removal limit exceeded: ${toTargetKey(event)} was deleted without approval, and maxRemovals is ${getLimit(event.module)}`;
  };
}
