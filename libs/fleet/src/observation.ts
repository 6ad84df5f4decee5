import type { EvidenceKind, Finding, HealthStatus, TargetHealth } from './health/health.js';
import type { TargetImage } from './health/images.js';
import type { ModuleLoaderInfo } from './analytics/kernel-coverage.js';
import type { RevisionEdit } from './inventory/revision-edit.js';
import type { Labels } from './model/object.js';
import type { NodeGroup } from './nodes/report.js';
import type { Hold } from './plan/hold.js';
import type { RevisionData } from './plan/revision.js';
import type { RolloutReport } from './rollout/report.js';
import type { ValidationIssue } from './validation/report.js';

/**
 * The state that the controller observes and the store persists. Values are immutable: a change replaces the object.
 */

export interface TargetObservation extends TargetHealth {
  module: string;
  cluster: string;
  /** The revision of the target's work. */
  revision: string | null;
  /** Whether the module's latest revision is applied. */
  applied: boolean;
  /** Whether the evidence shows that the latest revision runs. Null if counts cannot show the `container.version`. */
  upToDate: boolean | null;
  waitingFor?: Hold | undefined;
  evidence: EvidenceKind;
  /** The last revision that the spoke applied. Null if this process has observed none. */
  appliedRevision: string | null;
  images: readonly TargetImage[];
  /** Set if the work has been unapplied since this process first observed it. */
  inheritedDelivery?: InheritedDelivery | undefined;
  /** The findings that `Unreachable` or `Removing` overrides, or that a missing report hides. They keep their `since`. */
  overriddenFindings?: Finding[] | undefined;
  /** The nodes in the agent's report. Undefined if the state is derived from counts. */
  nodeGroups?: readonly NodeGroup[] | undefined;
  /** When this process last observed `state` or `reason` change, in epoch milliseconds. */
  changedAt: number;
}

/** A write that was pending when this process started. The store compares it with the row of an earlier process. */
export interface InheritedDelivery {
  /** The revision that the write replaced, or the work's own if the cluster had already applied it. */
  replacedRevision: string | undefined;
  /** The most recent revisions that the work has had since the write, including the current one. */
  pendingRevisions: readonly (string | null)[];
}

export interface RevisionRecord extends RevisionEdit {
  revision: string;
  content: RevisionData;
}

export interface ModuleObservation {
  name: string;
  uid: string;
  generation: number;
  /** The latest revision; null while the spec is invalid. */
  revision: string | null;
  /** The image tags or `container.version` of `revision`. */
  version?: string | undefined;
  /** The revisions that the hub stores. The recorder keeps each one after it is deleted there. */
  revisions?: readonly RevisionRecord[];
  selector: Labels;
  spokeNamespace: string;
  /** The input of kernel coverage queries. Null if the module has no `moduleLoader`. */
  loader: ModuleLoaderInfo | null;
  faults: ValidationIssue[];
  warnings: ValidationIssue[];
  /** Null if the module has no policy. */
  rollout: RolloutReport | null;
}

export interface ClusterObservation {
  name: string;
  labels: Labels;
  /** Empty if the cluster has no kernel ClusterClaim. */
  kernels: readonly string[];
  kubernetesVersion: string | null;
  available: boolean;
  /** `since` is when this process observed the reason begin, in epoch milliseconds. */
  agentFinding?: (HealthStatus & { since: number }) | undefined;
}

export interface HubObservation {
  /** The latest time at which every watch was known to be current, in epoch milliseconds. */
  observedAt: number;
  /** The effective mode. It is `observe` while KMM-Hub holds its Lease. */
  mode: 'manage' | 'observe';
  /** A condition that requires operator action, such as an active KMM-Hub Lease. */
  notice: string | null;
}

/** The leader's view of the fleet. Modules and clusters are keyed by name, and targets by `toTargetKey`. */
export interface FleetObservation {
  readonly modules: ReadonlyMap<string, ModuleObservation>;
  readonly clusters: ReadonlyMap<string, ClusterObservation>;
  readonly targets: ReadonlyMap<string, TargetObservation>;
  /**
   * Resolves after the initial sync, or when leadership is lost. Until then only `clusters` is complete, and nothing
   * may be recorded.
   */
  readonly initialSync: Promise<void>;
  getHub(): HubObservation;
}

export type ObservationKind = 'modules' | 'clusters' | 'targets';

/** Persists the leader's observations. No method blocks or throws, so delivery does not depend on the database. */
export interface FleetRecorder {
  /** Synchronizes the store with `fleet` until `stop` is called or `isLeader()` returns false. */
  start(fleet: FleetObservation, isLeader: () => boolean): void;
  /** Signals that the entry `key` was added, replaced or removed. */
  markDirty(kind: ObservationKind, key: string): void;
  stop(): void;
}

export const toTargetKey = (module: string, cluster: string): string => `${module}/${cluster}`;

export function parseTargetKey(key: string): [module: string, cluster: string] {
  const slashIndex = key.indexOf('/');
  return [key.slice(0, slashIndex), key.slice(slashIndex + 1)];
}
