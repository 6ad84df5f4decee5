import type { TargetDecision } from '#fleet/plan/decision.js';
import type { AgentQueries } from '../agent/agent-queries.js';
import type { ClaimIndex } from '../claims/claim-index.js';
import type { DriverIndex } from '../claims/driver-index.js';
import type { ImageChecks } from '../images/image-checks.js';
import type { Informers } from '../informers.js';
import type { ClusterSelector } from '../placement/cluster-selector.js';
import type { ProbeQueries } from '../recovery/probe-queries.js';
import type { RecoveryQueries } from '../recovery/recovery-queries.js';
import type { RolloutQueries } from '../rollout/rollout-queries.js';
import type { OrphanedWorkStore } from './orphaned-work-store.js';
import type { WindowStore } from '../windows/window-store.js';

/** The read-only queries that the planner makes. A preview substitutes some of them. */
export interface PlannerState {
  informers: Pick<Informers, 'getWork'> & {
    clusters: Pick<Informers['clusters'], 'get'>;
    modules: Pick<Informers['modules'], 'has'>;
  };
  agents: Pick<AgentQueries, 'getReport' | 'supportsImageFeedback' | 'getDeliveryHold' | 'getInstruction'>;
  claims: Pick<ClaimIndex, 'findConflict'>;
  drivers: Pick<DriverIndex, 'findConflict'>;
  images: Pick<ImageChecks, 'getResult'>;
  orphanedWorks: Pick<OrphanedWorkStore, 'getOrphanedAt' | 'isDeletionApproved'>;
  placement: Pick<ClusterSelector, 'isClusterSelected'>;
  probes: Pick<ProbeQueries, 'hasSpokeModule' | 'hasUnknownModule' | 'getProbeHold'>;
  recovery: Pick<
    RecoveryQueries,
    | 'getRestoredRevision'
    | 'getRestoredHistory'
    | 'getRestoredBaseline'
    | 'wasImageDelivered'
    | 'wasKernelMapped'
    | 'isInBackup'
  >;
  rollouts: Pick<
    RolloutQueries,
    | 'getAssignment'
    | 'getRevision'
    | 'getRemovalBlocker'
    | 'isEditedSinceTakeover'
    | 'isRollbackWrite'
    | 'getNodeControl'
  >;
  windows: Pick<WindowStore, 'getState'>;
}

export type Target = Pick<
  TargetDecision,
  'module' | 'clusterName' | 'desiredModule' | 'cluster' | 'work' | 'report' | 'earlierRevisions'
>;
