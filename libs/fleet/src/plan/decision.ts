import type { ClusterView } from '../model/cluster.js';
import { assessHealth, type HealthAssessment, type HealthTiming } from '../health/assess.js';
import { findModuleReport, isReportCurrent } from '../health/evidence.js';
import { findCauseTime, retainFindings } from '../health/finding-times.js';
import type { Finding, HealthReason } from '../health/health.js';
import {
  addUnconfirmedImages,
  listDeliveredImages,
  listRunningImages,
  MAX_IMAGES_PER_COMPONENT,
  type TargetImage,
} from '../health/images.js';
import type { ClusterReport } from '../health/cluster-report.js';
import type { NodeState } from '../nodes/report.js';
import type { InheritedDelivery, TargetObservation } from '../observation.js';
import type { RevisionHistory } from '../recovery/inventory.js';
import { decodeDelivery } from '../rollout/codec/delivery.js';
import type { UpgradeInstruction } from '../upgrade/instructions.js';
import type { DesiredModule } from './desired-module.js';
import type { Hold } from './hold.js';
import type { TargetPlan } from './plan.js';
import type { Revision } from './revision.js';
import type { WorkView } from './work-view.js';
import type { DesiredWork } from './desired-work.js';

export type WorkAction = { type: 'write'; desiredWork: DesiredWork } | { type: 'delete'; work: WorkView };

/** The observed and desired state of one target, and the action that reconciles them. */
export interface TargetDecision {
  module: string;
  clusterName: string;
  /** Undefined if the module has been deleted. */
  desiredModule: DesiredModule | undefined;
  cluster: ClusterView | undefined;
  work: WorkView | undefined;
  /** Undefined if the cluster's agent is disabled or has never reported. Health then uses KMM's counts. */
  report?: ClusterReport | undefined;
  /** Set if the work has `container.version` or is not applied: the stored revisions that it had before, most recent first. */
  earlierRevisions?: readonly Revision[] | undefined;
  isSelected: boolean;
  isRemoving: boolean;
  plan: TargetPlan;
  /** The ID of the revision assigned to the cluster, even if its delivery is blocked. */
  assignedRevision?: string;
  /** The plan for the latest revision, set while a rollout assigns the cluster a different one. */
  latestPlan?: TargetPlan;
  /** Whether the rollout will assign `latestPlan` to the cluster later. */
  isQueued?: boolean | undefined;
  /** Why a change is withheld. `plan` is then that of the work's own revision. */
  waitingFor?: Hold | undefined;
  /** The instruction for the cluster's agent, if the policy sets `rollout.nodes`. */
  nodeUpgrade?: UpgradeInstruction | undefined;
  /** Why change control keeps the agent from upgrading a further node. */
  nodeHold?: Hold | undefined;
  /** Whether nodes run an earlier version, and the rollout has not admitted the cluster to upgrade them. */
  awaitsAdmission?: boolean;
  /** Set if the cluster has no work, and had one when the hub was backed up. */
  restoredHistory?: RevisionHistory | undefined;
  /** The baseline annotation to restore with it, if the cluster could not fail the rollout. */
  restoredBaseline?: string | undefined;
  action?: WorkAction;
  /** Set if change control applies to `action`, which must then not be sent once the target is held. */
  isDisruptive?: boolean;
  /** When to reconcile again if no event occurs, in epoch milliseconds. */
  requeueAt?: number;
}

/** Returns the observation for `decision`, and the time at which it changes if no event occurs. */
export function observeTarget(
  decision: TargetDecision,
  timing: HealthTiming,
  previousObservation?: TargetObservation,
): [TargetObservation, requeueAt: number] {
  const { desiredModule, work, plan } = decision;
  const assessment = assessHealth(decision, timing);
  const { health, workFindings, evidence, requeueAt } = assessment;
  const plannedRevision =
    plan.rendering?.content.manifestsHash === work?.content.manifestsHash ? plan.rendering?.revision.id : undefined;
  const isApplied =
    plannedRevision !== undefined &&
    plannedRevision === desiredModule?.revision?.id &&
    !plan.blocker &&
    !decision.waitingFor &&
    work?.status.isApplied === true;
  const isUnchanged = previousObservation?.state === health.state && previousObservation.reason === health.reason;
  const revision = plannedRevision ?? work?.revision ?? null;
  const previousFindings = [
    ...(previousObservation?.findings ?? []),
    ...(previousObservation?.overriddenFindings ?? []),
  ];
  const addStartTimes = (findings: Finding[]): Finding[] =>
    findings.map((finding) => ({ ...finding, since: findCauseTime(finding, previousFindings) ?? timing.now }));
  const findings = addStartTimes(health.findings);
  const overriddenFindings = health.lastKnown ? addStartTimes(workFindings) : undefined;
  const target: TargetObservation = {
    // Reuses the strings of the cached objects, to avoid retaining a copy for each target.
    module: desiredModule?.name ?? decision.module,
    cluster: decision.cluster?.name ?? decision.clusterName,
    // Each field is listed, because a spread would give every target a second allocation.
    state: health.state,
    reason: health.reason,
    message: health.message,
    components: health.components,
    lastKnown: health.lastKnown,
    findings,
    overriddenFindings: retainFindings(findings, overriddenFindings, previousObservation),
    revision,
    applied: isApplied,
    upToDate: isApplied && getUpToDate(work, assessment),
    waitingFor: decision.waitingFor ?? getNodeHold(decision, assessment),
    evidence: evidence?.moduleReport ? 'Nodes' : 'Counts',
    appliedRevision: work?.status.isApplied ? revision : ((work && previousObservation?.appliedRevision) ?? null),
    images: listImages(decision, assessment, previousObservation),
    inheritedDelivery: getInheritedDelivery(work, revision, previousObservation),
    nodeGroups: evidence?.moduleReport?.groups,
    changedAt: isUnchanged ? previousObservation.changedAt : timing.now,
  };
  return [target, Math.min(requeueAt, decision.requeueAt ?? Infinity)];
}

/** With any of these findings, an applied revision is not known to run. */
const UNCONFIRMED_REASONS: ReadonlySet<HealthReason> = new Set([
  'ModuleMissing',
  'FeedbackFailed',
  'OperatorSilent',
  'ModuleDrifted',
  'RevisionNotLoaded',
  'ReportMissing',
  'Settling',
  'NodesUpgrading',
  'NodeUpgradeFailed',
] as const);

/** A node in one of these states may run an earlier revision. A cordoned node is `Excluded` unless its unload fails. */
const SUPERSEDED_STATES: ReadonlySet<NodeState> = new Set(['AwaitingVersion', 'Outdated', 'Unloading'] as const);

function getUpToDate({ content }: WorkView, { workFindings, evidence }: HealthAssessment): boolean | null {
  const { moduleReport, components } = evidence!;
  const runsOnNoNode = Object.values(components).some(({ matching, available }) => matching > 0 && available === 0);
  if (runsOnNoNode || workFindings.some(({ reason }) => UNCONFIRMED_REASONS.has(reason))) return false;
  if (!moduleReport) {
    // An unavailable node may be unable to unload its earlier driver, and an unavailable pod stops a rolling update.
    if (workFindings.some(({ reason }) => reason === 'NodesUnavailable')) return false;
    return content.version === undefined ? true : null;
  }
  const { counts, groups } = moduleReport;
  return !groups.some(({ state }) => SUPERSEDED_STATES.has(state) || (state === 'NotReady' && counts.matching === 0));
}

function getNodeHold({ nodeHold }: TargetDecision, { evidence }: HealthAssessment): Hold | undefined {
  return nodeHold && evidence?.moduleReport?.groups.some(({ state }) => state === 'AwaitingVersion')
    ? nodeHold
    : undefined;
}

const MAX_PENDING_REVISIONS = 10;

function getInheritedDelivery(
  work: WorkView | undefined,
  revision: string | null,
  previousObservation: TargetObservation | undefined,
): InheritedDelivery | undefined {
  if (!work || work.status.isApplied) return undefined;
  if (!previousObservation) {
    const { replacedRevision, wasApplied } = decodeDelivery(work);
    return { replacedRevision: wasApplied ? work.revision : replacedRevision, pendingRevisions: [revision] };
  }
  const delivery = previousObservation.inheritedDelivery;
  if (!delivery || delivery.pendingRevisions.includes(revision)) return delivery;
  return { ...delivery, pendingRevisions: [...delivery.pendingRevisions, revision].slice(-MAX_PENDING_REVISIONS) };
}

/** Shared, because the store memoizes what it derives from each distinct list. */
const NO_IMAGES: readonly TargetImage[] = [];

function listImages(
  decision: TargetDecision,
  { evidence }: HealthAssessment,
  previousObservation: TargetObservation | undefined,
): readonly TargetImage[] {
  const { work } = decision;
  if (!work) return NO_IMAGES;
  const getPreviousImages = (): readonly TargetImage[] =>
    previousObservation?.images ?? inferUnappliedImages(work, decision);
  if (!evidence?.moduleReport) return work.status.isApplied ? inferImages(work, decision) : getPreviousImages();
  const runningImages = listRunningImages(evidence.moduleReport, work.content);
  if (!evidence.moduleReport.groups.some(({ hasOmittedImages }) => hasOmittedImages)) return runningImages;
  // The previous images are bounded, because they would otherwise accumulate the images of successive reports.
  const candidates = work.status.isApplied
    ? inferImages(work, decision)
    : getPreviousImages().slice(0, MAX_IMAGES_PER_COMPONENT);
  return addUnconfirmedImages(runningImages, candidates);
}

/**
 * Lists the images that nodes may run while `work` is not applied. The delivery record does not show whether the
 * replaced revision was applied, so every earlier revision is included.
 */
function inferUnappliedImages(
  work: WorkView,
  { cluster, report, earlierRevisions = [] }: TargetDecision,
): TargetImage[] {
  const kernels = cluster?.kernels ?? [];
  const lastReport = findModuleReport(work, report);
  const contents = [...earlierRevisions.map((revision) => revision.renderForKernels(kernels).content), work.content];
  const deliveredImages = contents.flatMap((content) => listDeliveredImages(content, kernels));
  const reportedImages = lastReport ? listRunningImages(lastReport, work.content) : [];
  return addUnconfirmedImages([], [...reportedImages, ...deliveredImages]);
}

/** Lists the images that nodes may run while `work` is applied, for a cluster with no current and complete report. */
function inferImages(work: WorkView, { cluster, report, earlierRevisions = [] }: TargetDecision): TargetImage[] {
  const kernels = cluster?.kernels ?? [];
  const deliveredImages = listDeliveredImages(work.content, kernels);
  const lastReport = findModuleReport(work, report);
  const reportedImages = lastReport ? listRunningImages(lastReport, work.content) : [];
  const mayOmitEarlierImages = lastReport?.groups.some(
    ({ state, hasOmittedImages }) => hasOmittedImages && (state !== 'Ready' || !isReportCurrent(lastReport, work)),
  );
  const hasUndeliveredImage = reportedImages.some(
    ({ image }) => !deliveredImages.some((other) => other.image === image),
  );
  // With `container.version`, an applied Module changes no node until that node's label does, and counts do not show that.
  if (work.content.version === undefined && !hasUndeliveredImage && !mayOmitEarlierImages) return deliveredImages;
  const earlierImages = (!lastReport || mayOmitEarlierImages ? earlierRevisions : [])
    .map((revision) => revision.renderForKernels(kernels).content)
    .filter(({ version }) => version !== work.content.version)
    .flatMap((content) => listDeliveredImages(content, kernels));
  return addUnconfirmedImages([], [...reportedImages, ...earlierImages, ...deliveredImages]);
}
