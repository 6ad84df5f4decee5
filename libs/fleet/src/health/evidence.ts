import { createWeakKeyMemo } from '../memo.js';
import type { ModuleReport } from '../nodes/report.js';
import { compareSpecHash, hashModuleSpec } from '../nodes/spec-hash.js';
import type { WorkContent } from '../plan/work-content.js';
import type { WorkView } from '../plan/work-view.js';
import { REPORT_TIMEOUT_MS, type ClusterReport } from './cluster-report.js';
import { createDegradedFinding, type ComponentCounts, type Finding } from './health.js';
import { getReportedCounts } from './report-findings.js';

/** The node status of one target, from the agent's report or KMM's counts. */
export interface Evidence {
  /** The agent's report on the Module. If undefined, health is derived from KMM's counts. */
  moduleReport?: ModuleReport | undefined;
  /** Whether `moduleReport` describes the spec that the work delivers. A `CreateOnly` work accepts any spec. */
  isCurrent: boolean;
  components: ComponentCounts;
  /** Why the cluster's report does not confirm the work. */
  finding?: Finding | undefined;
}

export interface EvidenceInput {
  work: WorkView;
  report: ClusterReport | undefined;
  /** An unavailable cluster cannot report, so its last report remains the last known state. */
  isClusterAvailable: boolean;
  /** Until this time the spoke's status may describe the previous generation of the work. */
  settledAt: number;
  isBefore: (time: number) => boolean;
}

const OVERDUE_REPORT_FINDING = createDegradedFinding(
  'ReportMissing',
  `The cluster's modfleet agent has not reported for ${REPORT_TIMEOUT_MS / 60_000} minutes. It or OCM's work agent has stopped`,
);
const NOT_REPORTED_FINDING = createDegradedFinding(
  'ReportMissing',
  "The cluster's modfleet agent has not reported since the work was applied",
);
const AWAITING_REPORT_FINDING: Finding = {
  state: 'Progressing',
  reason: 'Settling',
  message: "The work was just applied, and the cluster's modfleet agent has not reported on it yet",
};
const SPEC_DRIFT_FINDING = createDegradedFinding('ModuleDrifted', "The Module on the cluster differs from the work's");
const MODULE_ABSENT_FINDING = createDegradedFinding('ModuleDrifted', 'The Module has been deleted on the cluster');

const getSpecHash = createWeakKeyMemo((content: WorkContent) => hashModuleSpec(content.module?.spec));

export function findModuleReport({ content }: WorkView, report: ClusterReport | undefined): ModuleReport | undefined {
  const { name, namespace } = content.module?.metadata ?? {};
  return report?.report?.modules.find((module) => module.name === name && module.namespace === namespace);
}

export function isReportCurrent({ specHash }: ModuleReport, { content }: WorkView): boolean {
  return compareSpecHash(specHash, getSpecHash(content)) === 'Equal';
}

/** Selects the agent's report if it is usable, and KMM's counts otherwise. */
export function selectEvidence({ work, report, isClusterAvailable, settledAt, isBefore }: EvidenceInput): Evidence {
  const { status, content } = work;
  const countEvidence: Evidence = { isCurrent: false, components: status.isModuleMissing ? {} : (status.counts ?? {}) };
  if (!report || status.isModuleMissing) return countEvidence;
  if (report.error) return { ...countEvidence, finding: createDegradedFinding('ReportMissing', report.error.message) };
  if (isClusterAvailable && !isBefore(report.receivedAt + REPORT_TIMEOUT_MS))
    return { ...countEvidence, finding: OVERDUE_REPORT_FINDING };

  const moduleReport = findModuleReport(work, report);
  const comparison = moduleReport && compareSpecHash(moduleReport.specHash, getSpecHash(content));
  if (moduleReport ? comparison === 'Incomparable' : report.report.omittedModuleCount > 0) return countEvidence;
  const nodeEvidence = moduleReport
    ? {
        moduleReport,
        isCurrent: comparison === 'Equal' || content.isCreateOnly,
        components: getReportedCounts(moduleReport, content),
      }
    : countEvidence;
  if (nodeEvidence.isCurrent || !status.isApplied || content.isCreateOnly) return nodeEvidence;
  if (report.receivedAt > settledAt)
    return { ...nodeEvidence, finding: moduleReport ? SPEC_DRIFT_FINDING : MODULE_ABSENT_FINDING };
  return isBefore(settledAt)
    ? { ...nodeEvidence, finding: AWAITING_REPORT_FINDING }
    : { ...countEvidence, finding: NOT_REPORTED_FINDING };
}
