import { parseDuration } from '../duration.js';
import { COMPONENT_NAMES } from '../model/module.js';
import type { RolloutSpec } from '../model/policy.js';
import { countDeliberateDepartures, countLostNodes, isLoss } from '../nodes/report.js';
import type { AnnotationEdits } from '../plan/desired-work.js';
import type { Rendering } from '../plan/revision.js';
import type { WorkView } from '../plan/work-view.js';
import { resolveAmount } from '../rollout/amount.js';
import { DEFAULT_PROGRESS_DEADLINE } from '../rollout/limits.js';
import { formatCount } from '../text.js';
import type { ClusterReport } from './cluster-report.js';
import { findModuleReport, type Evidence } from './evidence.js';
import { countMatchingNodes, createDegradedFinding, type Finding } from './health.js';
import { encodeNodeBaseline, NODE_BASELINE_ANNOTATION, type NodeBaseline } from './node-baseline.js';

interface ReportInput {
  work: WorkView;
  report: ClusterReport | undefined;
}

export interface NodeLossInput extends ReportInput {
  evidence: Evidence;
  rollout: RolloutSpec | undefined;
  isBefore: (time: number) => boolean;
}

/** Compares the cluster with its node baseline: until the progress deadline, and after it if a loss was recorded. */
export function getNodeLossFindings(input: NodeLossInput): Finding[] {
  const { work, evidence, rollout } = input;
  const baseline = work.nodeBaseline;
  if (!baseline || !(baseline.hasLoss || work.status.isApplied) || Object.keys(evidence.components).length === 0)
    return [];
  const matchingCount = countMatchingNodes(evidence.components);
  const lostCount = countExpectedNodes(baseline, input) - matchingCount;
  const findings = evidence.moduleReport ? [] : getMaskedPodFindings(baseline, evidence);
  if (lostCount > resolveAmount(rollout?.maxNodeLoss ?? 0, baseline.matchingCount)) {
    const message = `${lostCount} of ${formatCount(baseline.matchingCount, 'node')} stopped matching after the delivery`;
    findings.unshift(
      createDegradedFinding('NodesLost', message + formatLostNodes(input, baseline), { nodes: lostCount }),
    );
  }
  return findings.length > 0 && (baseline.hasLoss || isWithinDeadline(input)) ? findings : [];
}

/**
 * Returns the node baseline for a work that is to have `rendering`. A new revision gets a new one. A loss is recorded in
 * it, so that it persists across the deadline, a restart and later revisions.
 */
export function getNodeBaselineEdits(input: NodeLossInput, { revision, content }: Rendering): AnnotationEdits {
  const { work, evidence } = input;
  const isDelivery = content.manifestsHash !== work.content.manifestsHash;
  const hasCounts = Object.keys(evidence.components).length > 0;
  const hasLoss = hasCounts ? getNodeLossFindings(input).length > 0 : work.nodeBaseline?.hasLoss === true;
  let baseline = work.nodeBaseline;
  if (!isDelivery && hasLoss === (baseline?.hasLoss ?? false) && (!baseline || revision.id === work.revision))
    return {};
  if (isDelivery && revision.id !== work.revision && !(baseline && hasLoss)) {
    baseline = measureBaseline(evidence, input);
  } else if (isDelivery && baseline) {
    // The write resets `deliveredAt`, which must neither restart an expired comparison nor discard earlier departures.
    if (!hasLoss && !isWithinDeadline(input)) baseline = EMPTY_BASELINE;
    else if (baseline.measuredAt === undefined)
      baseline = { ...baseline, matchingCount: countExpectedNodes(baseline, input), measuredAt: getReportTime(input) };
  }
  return { [NODE_BASELINE_ANNOTATION]: baseline && encodeNodeBaseline({ ...baseline, hasLoss }, revision.id) };
}

const EMPTY_BASELINE: NodeBaseline = { matchingCount: 0, surplusPodCount: 0, hasLoss: false };

export function measureBaseline({ components }: Pick<Evidence, 'components'>, input?: ReportInput): NodeBaseline {
  const { desired = 0, available = 0 } = components.dra ?? components.devicePlugin ?? {};
  const surplusPodCount = Math.max(available - desired, 0);
  const matchingCount = countMatchingNodes(components);
  // KMM's counts can be newer than an overdue report, whose time then does not apply to them.
  const isReported = input && findModuleReport(input.work, input.report)?.counts.matching === matchingCount;
  return { matchingCount, surplusPodCount, measuredAt: isReported ? getReportTime(input) : undefined, hasLoss: false };
}

function isWithinDeadline({ work, rollout, isBefore }: NodeLossInput): boolean {
  const deadlineMs = parseDuration(rollout?.progressDeadline ?? DEFAULT_PROGRESS_DEADLINE)!;
  return isBefore((work.updateAppliedAt ?? work.deliveredAt) + deadlineMs);
}

/** Returns a time that separates the departures in the last report on the Module from later ones. */
function getReportTime({ work, report }: ReportInput): number | undefined {
  const departures = findModuleReport(work, report)?.departures;
  return departures?.reduce((time, { leftAt }) => Math.max(time, leftAt + 1), report!.report!.reportedAt);
}

/** Reads the departures of an overdue report too, so that a stopped agent does not turn a cordon into a loss. */
function countExpectedNodes(
  { matchingCount, measuredAt }: NodeBaseline,
  { work, report, evidence }: NodeLossInput,
): number {
  const moduleReport = findModuleReport(work, report);
  if (!moduleReport) return matchingCount;
  const remainingCount = matchingCount - countDeliberateDepartures(moduleReport, measuredAt ?? work.deliveredAt);
  // A node that joined after `measuredAt` and left again is not in `matchingCount`, so it must not offset a lost node.
  const minimumCount =
    measuredAt === undefined ? 0 : countMatchingNodes(evidence.components) + countLostNodes(moduleReport, measuredAt);
  return Math.max(remainingCount, Math.min(minimumCount, matchingCount));
}

function formatLostNodes({ evidence }: NodeLossInput, { measuredAt = 0 }: NodeBaseline): string {
  const lostGroup = evidence.moduleReport?.departures.find((group) => group.leftAt >= measuredAt && isLoss(group));
  if (!lostGroup?.names[0]) return '';
  return `, such as ${lostGroup.names[0]}, which ${lostGroup.reason === 'NotReady' ? 'became NotReady' : 'the Module no longer selects'}`;
}

/** KMM's `available` includes plugin pods on cordoned nodes, and `desired` does not, so each can mask a failed pod. */
function getMaskedPodFindings({ matchingCount, surplusPodCount }: NodeBaseline, { components }: Evidence): Finding[] {
  const component = components.dra ? 'dra' : 'devicePlugin';
  if (!components[component]) return [];
  const { desired, available } = components[component];
  const expectedCount = Math.min(desired, matchingCount) + surplusPodCount;
  if (available < desired || available >= expectedCount) return [];
  const message = `${available} of ${expectedCount} ${COMPONENT_NAMES[component]} pods are ready, including those on cordoned nodes`;
  return [createDegradedFinding('NodesUnavailable', message, { component, nodes: expectedCount - available })];
}
