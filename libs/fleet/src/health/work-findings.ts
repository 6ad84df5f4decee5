import type { ClusterView } from '../model/cluster.js';
import type { TargetPlan } from '../plan/plan.js';
import type { WorkView } from '../plan/work-view.js';
import type { UpgradeInstruction } from '../upgrade/instructions.js';
import { createDegradedFinding, type Finding } from './health.js';
import { getNodeFindings, type UndeliveredKernels } from './node-findings.js';
import { getNodeLossFindings, type NodeLossInput } from './node-loss.js';
import { getReportFindings } from './report-findings.js';
import { getUpgradeFindings } from './upgrade-findings.js';

interface FindingContext {
  cluster: ClusterView | undefined;
  plan: TargetPlan;
  nodeUpgrade: UpgradeInstruction | undefined;
  /** Whether the work's feedback may still describe the previous revision. */
  isSettling: boolean;
}

const TERMINATING_FINDING = createDegradedFinding('ModuleDrifted', 'The Module is being deleted on the cluster');

/** Returns the findings of a work, causes before their effects, before the grace period is applied. */
export function getWorkFindings(input: NodeLossInput, context: FindingContext): Finding[] {
  const { work, evidence } = input;
  const driftFindings = getDriftFindings(input, context);
  return [
    ...getDeliveryFindings(work),
    ...driftFindings,
    ...getNodeLossFindings(input),
    ...getUpgradeFindings(evidence, input.report, context.nodeUpgrade),
    ...getComponentFindings(input, context, driftFindings.length > 0),
    ...(work.status.unreadyCompanions ?? []).map(({ companion, message }) =>
      createDegradedFinding('CompanionUnready', message, { subject: companion }),
    ),
    ...(evidence.finding && evidence.finding.reason !== 'ModuleDrifted' ? [evidence.finding] : []),
  ];
}

function getDriftFindings({ work, evidence }: NodeLossInput, { isSettling }: FindingContext): Finding[] {
  const { isApplied, isModuleMissing, isModuleTerminating, specDifference } = work.status;
  if (work.isDeleting || isModuleMissing) return [];
  if (isModuleTerminating || evidence.moduleReport?.isTerminating) return [TERMINATING_FINDING];
  if (isApplied && specDifference && !isSettling && !evidence.isCurrent && !work.content.isCreateOnly)
    return [createDegradedFinding('ModuleDrifted', `The Module on the cluster has ${specDifference}`)];
  return evidence.finding?.reason === 'ModuleDrifted' ? [evidence.finding] : [];
}

function getComponentFindings(
  { work, evidence }: NodeLossInput,
  { cluster, plan, isSettling }: FindingContext,
  hasDrifted: boolean,
): Finding[] {
  if (evidence.moduleReport) return getReportFindings(evidence.moduleReport, work.content, plan.excludedKernels);
  const countFindings = getNodeFindings(evidence.components, () => getUndeliveredKernels(work, cluster, plan));
  const { isApplied, isModuleMissing, unpulledImages = [], outdatedImage } = work.status;
  if (!isApplied || isModuleMissing || hasDrifted || work.content.isCreateOnly) return countFindings;
  const imageFindings = unpulledImages.map((image) =>
    createImageFinding(`The cluster has not pulled the image ${image}`, image),
  );
  if (outdatedImage && !isSettling)
    imageFindings.push(
      createImageFinding(`KMM has not processed the update, and still uses the image ${outdatedImage}`),
    );
  // KMM configures no node for an image that it has not pulled, so those nodes are not attributed to a kernel.
  const isExplained = ({ component, reason }: Finding): boolean =>
    unpulledImages.length > 0 && component === 'moduleLoader' && reason !== 'NodesUnavailable';
  return [...imageFindings, ...countFindings.filter((finding) => !isExplained(finding))];
}

function createImageFinding(message: string, image?: string): Finding {
  return createDegradedFinding('RevisionNotLoaded', message, {
    component: 'moduleLoader',
    ...(image && { subject: image }),
  });
}

function getDeliveryFindings({ status, content }: WorkView): Finding[] {
  const findings: Finding[] = [];
  if (status.isApplied === false) {
    findings.push({
      state: 'Failed',
      reason: 'ApplyFailed',
      message: status.applyError || 'The cluster rejected the work',
    });
  }
  if (status.isModuleMissing) {
    findings.push({
      state: 'Failed',
      reason: 'ModuleMissing',
      message: 'The Module was applied, but is missing from the cluster',
    });
  }
  if (status.isApplied === undefined) {
    findings.push(
      createDegradedFinding(
        'NotApplied',
        `The cluster's work agent has not applied the ${status.counts ? 'update' : 'work'}`,
      ),
    );
  }
  if (status.feedbackError !== undefined) {
    findings.push(
      createDegradedFinding('FeedbackFailed', `The Module's status cannot be read: ${status.feedbackError}`),
    );
  }
  const hasOnlyZeroCounts = Object.values(status.counts ?? {}).every(
    (counts) => counts.matching + counts.desired + counts.available === 0,
  );
  if (findings.length === 0 && hasOnlyZeroCounts && content.hasFinalizerFeedback && !status.hasKmmFinalizer) {
    findings.push(
      createDegradedFinding('OperatorSilent', 'The Module is on the cluster, but KMM has not reconciled it'),
    );
  }
  return findings;
}

function getUndeliveredKernels(
  { content }: WorkView,
  cluster: ClusterView | undefined,
  plan: TargetPlan,
): UndeliveredKernels {
  const undeliveredKernels = cluster?.kernels.filter((kernel) => !content.images.has(kernel)) ?? [];
  return new Map(undeliveredKernels.map((kernel) => [kernel, plan.excludedKernels?.get(kernel)]));
}
