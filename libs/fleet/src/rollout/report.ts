/** The public view of a rollout, and the actions that operators can request. The field names are part of the REST API. */

import type { AnalysisReport } from '../gates/measurement.js';

/** The actions that apply to one cluster, which their request must name. */
const CLUSTER_ACTIONS = ['skip', 'promote'] as const;
export const ROLLOUT_ACTIONS = ['pause', 'resume', 'approve', 'retry', 'undo', ...CLUSTER_ACTIONS] as const;
export type RolloutAction = (typeof ROLLOUT_ACTIONS)[number];

/** `accept` takes effect on a work, so the rollout only records it. */
export const RECORDED_ACTIONS = [...ROLLOUT_ACTIONS, 'accept'] as const;

export const isClusterAction = (action: string): boolean => CLUSTER_ACTIONS.some((name) => name === action);

export const ROLLOUT_PHASES = [
  'Progressing',
  'AwaitingApproval',
  'Paused',
  'Halted',
  'RollingBack',
  'RolledBack',
  'Complete',
] as const;
export type RolloutPhase = (typeof ROLLOUT_PHASES)[number];

export interface ActionRequest {
  action: (typeof RECORDED_ACTIONS)[number];
  /** Precondition: the request is rejected unless this is the rollout's revision. */
  revision: string;
  /** For `approve`: the wave that is awaiting approval. */
  wave?: string;
  /** For `approve`, instead of `wave`: the current `removalsId`. */
  removals?: string;
  /** Required for `CLUSTER_ACTIONS` and `accept`, and not allowed otherwise. */
  cluster?: string;
  /** For `undo`: the stable revision that every cluster returns to. */
  toRevision?: string;
  by: string;
  at: string;
}

/** An applied action. */
export interface ActionRecord extends ActionRequest {
  /** For an approval of removals: the number of clusters, and the first 10 names. */
  approvedRemovals?: { clusters: number; examples: string[] };
}

export const WAVE_PHASES = [
  'Waiting',
  'AwaitingApproval',
  'Open',
  'Done',
  'Skipped',
  'RollingBack',
  'RolledBack',
] as const;
export const REVISION_OUTCOMES = ['Current', 'Good', 'Failed', 'Undone', 'Superseded'] as const;

/** The limit on each list of clusters in a report. */
export const MAX_NAMED_CLUSTERS = 100;

export interface RollbackCounts {
  /** Clusters that had the revision, and have applied their earlier one. */
  returned: number;
  pending: number;
}

/** What approving `wave` releases. Each count includes only the clusters whose work the revision changes. */
export interface ApprovalReport {
  wave: string;
  clusters: number;
  /** The later waves that then open with no further approval, if the earlier ones pass. */
  followingWaves: { name: string; clusters: number }[];
  /** The next wave that requires an approval of its own. */
  nextApprovalWave: string | null;
}

export interface WaveReport {
  name: string;
  phase: (typeof WAVE_PHASES)[number];
  /** The sum of `waiting`, `inFlight`, `passed`, `failed` and `excused`. */
  clusters: number;
  waiting: number;
  inFlight: number;
  passed: number;
  failed: number;
  /** Clusters that count as neither passed nor failed, such as those that were unhealthy before the delivery. */
  excused: number;
  /** Set during and after a rollback. */
  rollback?: RollbackCounts;
}

export interface RevisionReport {
  revision: string;
  /** The revision's image tags or `container.version`. */
  version?: string | undefined;
  createdAt: string;
  outcome: (typeof REVISION_OUTCOMES)[number];
  /** The number of clusters whose work has this revision. */
  clusters: number;
}

export interface ClusterFailure {
  cluster: string;
  message: string;
}

export interface RolloutReport {
  phase: RolloutPhase;
  /** The revision being rolled out. */
  revision: string;
  /** The latest stable revision. */
  lastGood: string | null;
  /** The revision that `undo` would restore, or that a rollback has restored. */
  rollbackRevision: string | null;
  /** The actions that the service accepts in this state, other than `CLUSTER_ACTIONS`. */
  availableActions: RolloutAction[];
  /** UID/GENERATION of the module's policy; null if it has none. */
  policyVersion: string | null;
  /** What the rollout is waiting for, or why it failed. */
  message: string;
  startedAt: string;
  waves: WaveReport[];
  /** The first few failed clusters. */
  failures: ClusterFailure[];
  /** The first 100 clusters that a rollback has not restored, with the cause. */
  pendingRollbacks: ClusterFailure[];
  /** Null unless the phase is RollingBack or RolledBack. */
  rollback: RollbackCounts | null;
  /** The first 100 excused clusters, with the cause. */
  excusedClusters: ClusterFailure[];
  /** Null unless a wave is awaiting approval. */
  approval: ApprovalReport | null;
  /** The number of selected clusters that a pin matches. */
  pinnedClusters: number;
  skippedClusters: string[];
  analysis: AnalysisReport | null;
  /** Problems that block no cluster, such as a missing image for an `extraKernels` entry. */
  warnings: string[];
  /** The number of removals that exceed `maxRemovals`. */
  heldRemovals: number;
  /** The first 100 clusters whose removal is held, with the cause. */
  heldRemovalClusters: { cluster: string; cause: 'deselected' | 'revision' }[];
  /** A hash of the held removals, which their approval must specify. */
  removalsId: string | null;
  /** Most recent first. */
  revisions: RevisionReport[];
  /** The applied actions, most recent first. */
  actions: ActionRecord[];
}
