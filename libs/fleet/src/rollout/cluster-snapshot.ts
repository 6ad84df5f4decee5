import { findModuleReport } from '../health/evidence.js';
import type { ComponentCounts, Finding, TargetHealth } from '../health/health.js';
import { toKernelSet, type ClusterView } from '../model/cluster.js';
import type { Labels } from '../model/object.js';
import type { TargetDecision } from '../plan/decision.js';
import type { Hold } from '../plan/hold.js';
import { needsAdoption } from '../plan/takeover.js';
import { BASELINE_ANNOTATION, decodeBaseline, type Baseline } from './codec/baseline.js';
import { decodeDelivery, type Delivery } from './codec/delivery.js';
import { findPin } from './pins.js';

/** The rollout's inputs from one selected cluster, at one point in time. */
export interface ClusterSnapshot {
  name: string;
  labels: Labels;
  work: WorkSnapshot | undefined;
  /** The findings of the current work, most severe first. */
  findings: readonly Finding[];
  components: ComponentCounts;
  /** The number of matching nodes when the revision was delivered; 0 if it is unknown. */
  baselineNodeCount?: number;
  /** When the agent's last report arrived. Undefined if the cluster's health is derived from counts only. */
  reportedAt?: number | undefined;
  /** Whether the agent reports on the Module, and so shows which `container.version` each node runs. */
  hasNodeEvidence?: boolean;
  /** Whether some node runs the earlier `container.version` that its label names. */
  isAwaitingVersion?: boolean;
  /** Whether the agent has nodes to upgrade, and may start none until the rollout assigns the revision to the cluster. */
  awaitsAdmission?: boolean | undefined;
  /** Why change control withholds that admission. */
  admissionHold?: Hold | undefined;
  /** What the latest revision would change in the work: nothing, `container.version`, or other fields only. */
  change: 'none' | 'version' | 'other';
  /** Why the latest revision cannot be delivered now. */
  blocker: Pick<Finding, 'reason' | 'message'> | undefined;
  isPinned?: boolean;
  /** Why change control withholds the latest revision. */
  hold?: Hold | undefined;
  /** Why the assigned revision cannot be written. During a rollback, that is not the latest revision. */
  writeError?: string | undefined;
  /** For each `extraKernels` entry that the cluster does not run and whose image is missing: the message. */
  missingExtraImages?: readonly string[] | undefined;
}

export interface WorkSnapshot extends Delivery {
  revision: string | undefined;
  baseline: Baseline;
  isApplied: boolean;
  /** Whether KMM-Hub wrote the work last. */
  needsAdoption: boolean;
}

/** An offline spoke never removes the finalizer of a terminating work, so no wave may wait to write that work. */
const WORK_TERMINATING = { reason: 'Removing', message: 'Its work is being deleted' } as const;

export function createSnapshot(cluster: ClusterView, decision: TargetDecision, health: TargetHealth): ClusterSnapshot {
  const { work, plan, latestPlan = plan } = decision;
  const moduleReport = work && findModuleReport(work, decision.report);
  const baseline = decodeBaseline(work?.annotations[BASELINE_ANNOTATION]);
  const pendingImage = latestPlan.pendingMessage
    ? { reason: 'ImagePending' as const, message: latestPlan.pendingMessage }
    : undefined;
  return {
    name: cluster.name,
    labels: cluster.labels,
    work: work && {
      revision: work.revision,
      ...decodeDelivery(work),
      // The health rule reports a loss against a node baseline. Only a work that predates those is compared here.
      baseline: {
        ...baseline,
        ...(work.nodeBaseline && { matchingNodeCount: 0 }),
      },
      isApplied: work.status.isApplied === true,
      needsAdoption: needsAdoption(work),
    },
    findings: health.findings.filter(({ state, message }) => state !== 'Blocked' || message !== plan.blocker?.message),
    components: health.components,
    baselineNodeCount: work?.nodeBaseline?.matchingCount ?? baseline.matchingNodeCount,
    reportedAt: decision.report?.receivedAt,
    hasNodeEvidence: moduleReport !== undefined,
    isAwaitingVersion: moduleReport?.groups.some(({ state }) => state === 'AwaitingVersion') ?? false,
    awaitsAdmission: decision.awaitsAdmission,
    admissionHold: decision.awaitsAdmission ? decision.nodeHold : undefined,
    change: decision.awaitsAdmission ? 'other' : classifyChange(decision),
    blocker: work?.isDeleting ? WORK_TERMINATING : (latestPlan.blocker ?? pendingImage),
    isPinned: findPin(decision.desiredModule?.policy, cluster.labels) !== undefined,
    hold: decision.waitingFor,
    writeError: plan.blocker?.message,
    missingExtraImages: latestPlan.excludedKernels && listMissingExtraImages(cluster, decision),
  };
}

function listMissingExtraImages(
  cluster: ClusterView,
  { desiredModule, plan, latestPlan = plan }: TargetDecision,
): string[] {
  return toKernelSet(desiredModule?.policy?.extraKernels ?? []).flatMap((kernel) => {
    const finding = latestPlan.excludedKernels?.get(kernel);
    if (finding?.reason !== 'ImageMissing' || cluster.kernels.includes(kernel)) return [];
    return `extraKernels entry ${kernel} is not mapped: ${finding.message}`;
  });
}

function classifyChange({ desiredModule, work, plan, latestPlan = plan }: TargetDecision): ClusterSnapshot['change'] {
  if (!work) return 'other';
  if (latestPlan.rendering?.content.manifestsHash === work.content.manifestsHash) return 'none';
  const version = desiredModule?.revision?.moduleSpec.moduleLoader?.container.version || undefined;
  // With `rollout.nodes`, a cluster passes only on a report of each node's version.
  return version === work.content.version || desiredModule?.policy?.rollout?.nodes ? 'other' : 'version';
}
