import type { DesiredModule } from '#fleet/plan/desired-module.js';
import type { Revision } from '#fleet/plan/revision.js';
import type { RemovalRequests } from '#fleet/rollout/removals.js';
import type { RolloutContext } from '#fleet/rollout/step.js';
import type { Informers } from '../informers.js';
import type { RecoveryQueries } from '../recovery/recovery-queries.js';
import type { AssignmentStore } from './assignment-store.js';
import type { RolloutQueries } from './rollout-queries.js';
import type { RolloutStateStore } from './rollout-state-store.js';
import type { RolloutTargetIndex } from './rollout-target-index.js';

/** The stores that a rollout step reads: the live ones, or a preview's copies. */
export interface RolloutSources {
  informers: Pick<Informers, 'lastSyncTime' | 'getWork'> & {
    clustersByModule: { get(module: string): RemovalRequests['clustersWithWork'] | undefined };
  };
  states: Pick<RolloutStateStore, 'getOrThrow'>;
  targetIndex: RolloutTargetIndex;
  assignments: AssignmentStore;
  queries: Pick<RolloutQueries, 'getSelection'>;
  recovery: Pick<RecoveryQueries, 'findPendingRestore'>;
}

/** The context has no `requests`: only the reconciler applies them. */
export function buildRolloutContext(
  { informers, states, targetIndex, assignments, queries, recovery }: RolloutSources,
  module: DesiredModule,
  latestRevision: Revision,
  now: number,
): RolloutContext {
  const state = states.getOrThrow(module);
  const progress = targetIndex.evaluateProgress(module, state, {
    now,
    lastSyncTime: Math.min(now, informers.lastSyncTime),
  });
  const pendingRestore = state?.rollout.result ? undefined : recovery.findPendingRestore(module.name, now);
  return {
    state,
    latestRevision,
    policy: module.policy,
    selection: queries.getSelection(module),
    progress: {
      ...progress,
      pendingRestore,
      requeueAt: Math.min(progress.requeueAt, pendingRestore?.expiresAt ?? Infinity),
    },
    assignments: assignments.get(module),
    removals: {
      requestsByCluster: targetIndex.getRequestedRemovals(module.name),
      clustersWithWork: informers.clustersByModule.get(module.name) ?? new Set(),
    },
    requests: [],
    now,
  };
}
