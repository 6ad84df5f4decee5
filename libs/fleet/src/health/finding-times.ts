import type { Finding, HealthReason } from './health.js';

type Cause = Pick<Finding, 'reason' | 'component' | 'subject' | 'heldBy'>;

/** Ignores `state`, so that a finding keeps its `since` when the grace period ends. */
export const isSameCause = (a: Cause, b: Cause): boolean =>
  a.reason === b.reason && a.component === b.component && a.subject === b.subject && a.heldBy === b.heldBy;

/** Returns the `since` of the entry of `previousFindings` that has the cause of `finding`. */
export function findCauseTime<Time>(
  finding: Cause,
  previousFindings: readonly (Cause & { since?: Time })[],
): Time | undefined {
  return previousFindings.find((previousFinding) => isSameCause(previousFinding, finding))?.since;
}

/** The reasons whose findings depend on which evidence is selected. */
const EVIDENCE_REASONS: ReadonlySet<HealthReason> = new Set([
  'ModuleDrifted',
  'NodesLost',
  'RevisionNotLoaded',
  'NodesUnavailable',
  'KernelUnmapped',
  'NodesNotConfigured',
  'NodeUpgradeFailed',
  'NodeUpgradeBlocked',
  'NodesUpgrading',
  'ReportMissing',
] as const);
const MAX_RETAINED_FINDINGS = 30;

const isReportMissing = ({ reason }: Cause): boolean => reason === 'ReportMissing';

/**
 * Returns `overriddenFindings` and, while the report is missing or the cluster is unavailable, each finding of
 * `previousTarget` that only current evidence can end.
 */
export function retainFindings<Item extends Cause>(
  findings: readonly Item[],
  overriddenFindings: Item[] | undefined,
  previousTarget: { findings: readonly Item[]; overriddenFindings?: readonly Item[] | undefined } | undefined,
): Item[] | undefined {
  const currentFindings = [...findings, ...(overriddenFindings ?? [])];
  if (
    !previousTarget ||
    !currentFindings.some(({ reason }) => reason === 'ReportMissing' || reason === 'ClusterUnavailable')
  )
    return overriddenFindings;
  // A finding that was listed with `ReportMissing` came from KMM's counts, so the counts can end it.
  const areBothFromCounts = findings.some(isReportMissing) && previousTarget.findings.some(isReportMissing);
  const retainedFindings = [
    ...(areBothFromCounts ? [] : previousTarget.findings),
    ...(previousTarget.overriddenFindings ?? []),
  ]
    .filter((finding) => EVIDENCE_REASONS.has(finding.reason))
    .filter((finding) => !currentFindings.some((currentFinding) => isSameCause(currentFinding, finding)))
    .slice(-MAX_RETAINED_FINDINGS);
  return retainedFindings.length > 0 ? [...(overriddenFindings ?? []), ...retainedFindings] : overriddenFindings;
}
