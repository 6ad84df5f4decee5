import type { ModuleComponent } from '../model/module.js';

/** In descending order of severity. */
export const HEALTH_STATES = [
  'Failed',
  'Degraded',
  'Blocked',
  'Unreachable',
  'Removing',
  'Progressing',
  'Idle',
  'Healthy',
] as const;
export type HealthState = (typeof HEALTH_STATES)[number];

/** A target in one of these states is reported as a problem. */
export const UNHEALTHY_STATES: readonly HealthState[] = ['Failed', 'Degraded', 'Blocked', 'Unreachable'];

/** Every state but Healthy and Idle. */
export const UNREADY_STATES = HEALTH_STATES.filter((state) => state !== 'Healthy' && state !== 'Idle');

const BLOCKED_REASONS = [
  'InvalidSpec',
  'ClusterTooOld',
  'KernelsUnknown',
  'NoKernelMapping',
  'WorkConflict',
  'WriteRefused',
  'ImagePending',
  'ImageMissing',
  'ChangeHeld',
  'PolicyMissing',
  'HostVolumeConflict',
  'CompanionConflict',
  'DraConflict',
  'DriverConflict',
  'NodeUpgradeBlocked',
] as const;
export type BlockedReason = (typeof BLOCKED_REASONS)[number];

/** The reasons of a cluster's `agentFinding`. No target has them. */
export const AGENT_REASONS = ['AgentWorkRejected', 'AgentUnavailable'] as const;

export const HEALTH_REASONS = [
  'ApplyFailed',
  'ModuleMissing',
  'NodesUnavailable',
  'KernelUnmapped',
  'NodesNotConfigured',
  'OperatorSilent',
  'NotApplied',
  'FeedbackFailed',
  'CompanionUnready',
  'RevisionNotLoaded',
  'NodesLost',
  'ModuleDrifted',
  'ReportMissing',
  'NodeUpgradeFailed',
  ...BLOCKED_REASONS,
  'ClusterUnavailable',
  'Removing',
  'AwaitingDelivery',
  'Settling',
  'NodesUpgrading',
  'NoMatchingNodes',
  'Available',
  ...AGENT_REASONS,
] as const;
export type HealthReason = (typeof HEALTH_REASONS)[number];

/** The source of a target's state: the agent's per-node report, or KMM's counts. */
export const EVIDENCE_KINDS = ['Nodes', 'Counts'] as const;
export type EvidenceKind = (typeof EVIDENCE_KINDS)[number];

export interface HealthStatus {
  state: HealthState;
  reason: HealthReason;
  message: string;
}

export interface Finding extends HealthStatus {
  component?: ModuleComponent;
  /**
   * The kernel, image, node cause or conflicting module that the finding refers to. It has no counts, so it can group findings
   * across clusters.
   */
  subject?: string;
  /** For `KernelUnmapped`: the reason that a kernel which the module maps is excluded from the work. */
  heldBy?: HealthReason;
  /** The number of affected nodes, if it can be derived from the node counts. */
  nodes?: number;
  /** When this cause began, in epoch milliseconds. `observeTarget` sets it. */
  since?: number;
}

export interface NodeCounts {
  matching: number;
  desired: number;
  available: number;
}

export type ComponentCounts = Partial<Record<ModuleComponent, NodeCounts>>;

export interface TargetHealth extends HealthStatus {
  /** In descending order of severity. The first finding determines `state`, `reason` and `message`. */
  findings: Finding[];
  components: ComponentCounts;
  lastKnown: HealthStatus | null;
}

export function createBlockedFinding(reason: BlockedReason, message: string, subject?: string): Finding {
  return { state: 'Blocked', reason, message, ...(subject === undefined ? {} : { subject }) };
}

export function createDegradedFinding(
  reason: HealthReason,
  message: string,
  details?: Omit<Finding, keyof HealthStatus>,
): Finding {
  return { state: 'Degraded', reason, message, ...details };
}

/** Returns the most severe state in `targetCounts`. The result is Idle only if no target has another state. */
export function getOverallState(targetCounts: Partial<Record<HealthState, number>>): HealthState {
  return HEALTH_STATES.find((state) => state !== 'Idle' && targetCounts[state]) ?? 'Idle';
}

/** Whether the node counts of a target in `state` are current, and so are included in node totals. */
export function hasCurrentNodeCounts(state: HealthState): boolean {
  return state !== 'Unreachable' && state !== 'Removing';
}

/** All components share one selector, so a component with a lower count is not deployed. */
export function countMatchingNodes(components: ComponentCounts): number {
  return Math.max(0, ...Object.values(components).map(({ matching }) => matching));
}
