import { findModuleReport } from '../health/evidence.js';
import { sumCounts, type ModuleReport } from '../nodes/report.js';
import type { TargetDecision } from '../plan/decision.js';
import type { WorkView } from '../plan/work-view.js';
import { hasOutdatedNodes, isAdmitted } from './admission.js';
import { formatModuleKey } from './spoke-state.js';

/** The nodes that have the driver in another version than `version`. With no report, KMM's count is an upper bound. */
export function countDrainedNodes(work: WorkView, { report }: TargetDecision, version: string | undefined): number {
  const groups = findModuleReport(work, report)?.groups;
  if (groups) return sumCounts(groups.filter((group) => group.image && group.version !== version));
  return work.content.version === version ? 0 : (work.status.counts?.moduleLoader?.desired ?? 0);
}

/** The nodes that are drained although `work` does not change, as when `rollout.nodes` is added. */
export function countUnadmittedNodes(work: WorkView, decision: TargetDecision): number {
  const isPending = decision.nodeUpgrade && !decision.nodeHold && !isAdmitted(work) && hasOutdatedNodes(work, decision);
  return isPending ? countDrainedNodes(work, decision, work.content.version) : 0;
}

/** The other Modules that share a node with the target's, and that a cordon would remove from it. */
export function listIntolerantModules({ work, report }: TargetDecision): string[] {
  const targetReport = work && findModuleReport(work, report);
  if (!targetReport) return [];
  return report!
    .report!.modules.filter(
      (otherReport) =>
        otherReport !== targetReport && !otherReport.toleratesCordon && mayShareNode(otherReport, targetReport),
    )
    .map(formatModuleKey);
}

/** Whether the Modules of `reports` can share a node. A truncated report omits names, so it can match any node. */
function mayShareNode(...reports: [ModuleReport, ModuleReport]): boolean {
  const [nodeNames, otherNodeNames] = reports.map(({ groups }) => new Set(groups.flatMap(({ names }) => names)));
  const isTruncated = reports.some(({ groups }) => groups.some(({ names, count }) => names.length < count));
  return isTruncated ? reports.every(({ groups }) => groups.length > 0) : !nodeNames!.isDisjointFrom(otherNodeNames!);
}
