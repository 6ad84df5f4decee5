import { createLruMemo } from '../memo.js';
import type { ClusterView } from '../model/cluster.js';
import type { DesiredModule } from '../plan/desired-module.js';
import type { AnnotationEdits } from '../plan/desired-work.js';
import type { TargetPlan } from '../plan/plan.js';
import type { Rendering } from '../plan/revision.js';
import type { WorkView } from '../plan/work-view.js';
import { formatCount } from '../text.js';
import type { UpgradeInstruction } from '../upgrade/instructions.js';
import type { ClusterReport } from './cluster-report.js';
import { selectEvidence, type Evidence } from './evidence.js';
import {
  countMatchingNodes,
  HEALTH_STATES,
  type ComponentCounts,
  type Finding,
  type HealthStatus,
  type TargetHealth,
} from './health.js';
import { getNodeBaselineEdits, type NodeLossInput } from './node-loss.js';
import { getWorkFindings } from './work-findings.js';

/** The inputs from which a target's evidence is selected. */
export interface EvidenceSources {
  /** Undefined if the ManagedCluster has been deleted. */
  cluster: ClusterView | undefined;
  work: WorkView | undefined;
  report?: ClusterReport | undefined;
  desiredModule?: Pick<DesiredModule, 'policy'> | undefined;
}

export interface HealthInput extends EvidenceSources {
  plan: TargetPlan;
  nodeUpgrade?: UpgradeInstruction | undefined;
  /** Whether the work should be deleted from the cluster. */
  isRemoving: boolean;
}

export interface HealthTiming {
  now: number;
  graceMs: number;
}

export interface HealthAssessment {
  health: TargetHealth;
  /** The findings of the work alone, including those that `Unreachable` or `Removing` overrides. */
  workFindings: Finding[];
  /** Undefined if the target has no work. */
  evidence: Evidence | undefined;
  /** When `health` changes if no event occurs, in epoch milliseconds; Infinity if it does not. */
  requeueAt: number;
}

/** Exceeds the 60 s status poll interval of the slowest work agents. */
const SETTLING_MS = 90_000;

const SETTLING_FINDING: Finding = {
  state: 'Progressing',
  reason: 'Settling',
  message: 'The update was just applied, and the node counts may still describe the previous revision',
};
const UNREACHABLE_FINDING: Finding = {
  state: 'Unreachable',
  reason: 'ClusterUnavailable',
  message: 'The cluster is not reporting to the hub, so the state of its nodes is unknown',
};
const REMOVING_FINDING: Finding = {
  state: 'Removing',
  reason: 'Removing',
  message: 'The module is being removed, and the cluster has not confirmed that yet',
};

/** Most targets are Healthy, so their status objects are shared, keyed by node count. */
const healthyStatusCache = createLruMemo<HealthStatus>(1000);

export function assessHealth(input: HealthInput, timing: HealthTiming): HealthAssessment {
  const { cluster, work, plan } = input;
  let requeueAt = Infinity;
  const isBefore = (time: number): boolean => {
    if (timing.now < time) requeueAt = Math.min(requeueAt, time);
    return timing.now < time;
  };
  const context = work && createWorkContext(work, input, timing.graceMs, isBefore);
  const workFindings = context ? getTimedFindings(context, input, timing.graceMs) : getUndeliveredFindings(plan);
  const evidence = context?.evidence;
  const components = clampCounts(evidence?.components ?? {});
  const overridingFindings = [
    cluster?.available === false && UNREACHABLE_FINDING,
    (input.isRemoving || work?.isDeleting) && REMOVING_FINDING,
  ].filter((finding) => typeof finding === 'object');
  const isOverridden = overridingFindings.length > 0;
  const findings = isOverridden
    ? overridingFindings
    : sortBySeverity(
        plan.blocker && !workFindings.includes(plan.blocker) ? [plan.blocker, ...workFindings] : workFindings,
      );
  const lastKnownStatus = isOverridden && work ? toHealthStatus(sortBySeverity(workFindings), components) : null;
  const health = { findings, components, lastKnown: lastKnownStatus, ...toHealthStatus(findings, components) };
  return { health, workFindings, evidence, requeueAt };
}

/** Returns the edit of the node baseline annotation for a work that is to have `rendering`. */
export function planNodeBaseline(sources: EvidenceSources, rendering: Rendering, now: number): AnnotationEdits {
  const { work } = sources;
  if (!work || (!work.nodeBaseline && work.content.manifestsHash === rendering.content.manifestsHash)) return {};
  return getNodeBaselineEdits(
    createWorkContext(work, sources, SETTLING_MS, (time) => now < time),
    rendering,
  );
}

function createWorkContext(
  work: WorkView,
  { cluster, report, desiredModule }: EvidenceSources,
  graceMs: number,
  isBefore: (time: number) => boolean,
): NodeLossInput {
  const appliedAt = Math.max(work.updateAppliedAt ?? work.deliveredAt, getAvailableSince(cluster));
  const settledAt = appliedAt + Math.min(SETTLING_MS, graceMs);
  const evidence = selectEvidence({
    work,
    report,
    isClusterAvailable: cluster?.available === true,
    settledAt,
    isBefore,
  });
  return { work, report, evidence, rollout: desiredModule?.policy?.rollout, isBefore };
}

const getAvailableSince = (cluster: ClusterView | undefined): number =>
  cluster?.available ? cluster.availableSince : 0;

function getUndeliveredFindings({ blocker, pendingMessage = 'The work is not written yet' }: TargetPlan): Finding[] {
  return blocker ? [] : [{ state: 'Progressing', reason: 'AwaitingDelivery', message: pendingMessage }];
}

function getTimedFindings(
  context: NodeLossInput,
  { cluster, plan, nodeUpgrade }: HealthInput,
  graceMs: number,
): Finding[] {
  const { work, evidence, isBefore } = context;
  // A `graceMs` of 0 disables the grace period even if its start time is in the future after a backward clock step.
  const hasGrace = graceMs > 0;
  const isSettling =
    hasGrace &&
    work.status.isApplied === true &&
    work.updateAppliedAt !== undefined &&
    !isUpdateConfirmed(context) &&
    isBefore(work.updateAppliedAt + Math.min(SETTLING_MS, graceMs));
  const graceStartTime = Math.max(work.deliveredAt, getAvailableSince(cluster));
  const findings = getWorkFindings(context, { cluster, plan, isSettling, nodeUpgrade }).map((finding): Finding => {
    // Adoption keeps `deliveredAt`, but the work agent needs time to report on the new generation and feedback rule.
    const dependsOnLastWrite = finding.reason === 'NotApplied' || finding.reason === 'OperatorSilent';
    const findingGraceStartTime = dependsOnLastWrite ? Math.max(graceStartTime, work.specChangedAt) : graceStartTime;
    return hasGrace && finding.state === 'Degraded' && isBefore(findingGraceStartTime + graceMs)
      ? { ...finding, state: 'Progressing' }
      : finding;
  });
  if (isSettling && evidence.finding?.reason !== 'Settling') findings.push(SETTLING_FINDING);
  return findings.length === 0 && countMatchingNodes(evidence.components) === 0 ? [getIdleFinding(evidence)] : findings;
}

/** Whether the report confirms the update. It cannot if the work has companions, or if it predates `deliveredAt`. */
function isUpdateConfirmed({ work, report, evidence }: NodeLossInput): boolean {
  return evidence.isCurrent && report!.receivedAt >= work.deliveredAt && work.content.companions.length === 0;
}

function getIdleFinding({ moduleReport }: Evidence): Finding {
  const reportedMessage = moduleReport?.counts.selected
    ? "Every node that matches the module's selector is cordoned or tainted"
    : "No node matches the module's selector";
  const message = moduleReport ? reportedMessage : "No node matches the module's selector and is Ready and schedulable";
  return { state: 'Idle', reason: 'NoMatchingNodes', message };
}

/** The sort is stable, so findings with the same state keep their order. */
function sortBySeverity(findings: Finding[]): Finding[] {
  return findings.toSorted((a, b) => HEALTH_STATES.indexOf(a.state) - HEALTH_STATES.indexOf(b.state));
}

function toHealthStatus([mostSevereFinding]: Finding[], components: ComponentCounts): HealthStatus {
  if (mostSevereFinding)
    return { state: mostSevereFinding.state, reason: mostSevereFinding.reason, message: mostSevereFinding.message };
  const nodeCount = countMatchingNodes(components);
  return healthyStatusCache(String(nodeCount), () => ({
    state: 'Healthy',
    reason: 'Available',
    message: `Available on ${nodeCount} of ${formatCount(nodeCount, 'node')}`,
  }));
}

/**
 * Enforces available <= desired <= matching, since KMM samples the counts at different times. A plugin's `available` is
 * kept: it exceeds `desired` while cordoned nodes run its pods.
 */
function clampCounts(components: ComponentCounts): ComponentCounts {
  const entries = Object.entries(components);
  if (entries.every(([, counts]) => counts.available <= counts.desired && counts.desired <= counts.matching))
    return components;
  return Object.fromEntries(
    entries.map(([component, { matching, desired, available }]) => [
      component,
      {
        matching,
        desired: Math.min(desired, matching),
        available: component === 'moduleLoader' ? Math.min(available, desired, matching) : available,
      },
    ]),
  );
}
