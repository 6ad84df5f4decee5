import { sumCounts, type ModuleReport, type NodeGroup } from '../nodes/report.js';
import { formatCount } from '../text.js';
import type { UpgradeInstruction } from '../upgrade/instructions.js';
import type { ClusterReport } from './cluster-report.js';
import type { Evidence } from './evidence.js';
import { createBlockedFinding, createDegradedFinding, type Finding, type HealthReason } from './health.js';
import { formatNodeNames } from './report-findings.js';

/** The causes that block a node's upgrade until an operator acts, or that leave the node partly upgraded. */
const BLOCKING_CAUSES = new Set([
  'CordonNotTolerated',
  'BudgetExhausted',
  'OtherUpgradeFailed',
  'RetryHeld',
  'AgentError',
]);

const AGENT_MISSING_FINDING = createDegradedFinding(
  'NodeUpgradeBlocked',
  "rollout.nodes needs modfleet's agent, which is off or has never reported on this cluster",
  { subject: 'AgentMissing' },
);

export const UPGRADE_REASONS: ReadonlySet<HealthReason> = new Set([
  'NodesUpgrading',
  'NodeUpgradeBlocked',
  'NodeUpgradeFailed',
] as const);

/** A node that waits for a pause, a window or a pin has no finding. */
export function getUpgradeFindings(
  { moduleReport, isCurrent }: Evidence,
  report: ClusterReport | undefined,
  instruction: UpgradeInstruction | undefined,
): Finding[] {
  if (!moduleReport) return instruction && !report ? [AGENT_MISSING_FINDING] : [];
  const { groups, upgradeAttempt = 0 } = moduleReport;
  // A failure that was reported before a retry or a new revision must not fail the new attempt.
  const isFailureCurrent = isCurrent && upgradeAttempt >= (instruction?.attempt ?? 0);
  const failedGroups = isFailureCurrent ? groups.filter(({ state }) => state === 'UpgradeFailed') : [];
  const blockedGroups = groups.filter(({ cause }) => BLOCKING_CAUSES.has(cause?.reason ?? ''));
  const startedGroups = groups.filter(
    ({ state }) => state === 'Upgrading' || (state === 'UpgradeFailed' && !isFailureCurrent),
  );
  const isActive = startedGroups.length > 0 || groups.some(({ cause }) => cause?.reason === 'UpgradeQueued');
  const findings: Finding[] = [];
  if (failedGroups[0]) {
    const message = `The upgrade failed on ${formatGroups(failedGroups)}`;
    findings.push({ state: 'Failed', reason: 'NodeUpgradeFailed', message, ...getFindingDetails(failedGroups) });
  }
  if (blockedGroups[0]) {
    const message = `The upgrade is blocked on ${formatGroups(blockedGroups)}`;
    findings.push({ ...createBlockedFinding('NodeUpgradeBlocked', message), ...getFindingDetails(blockedGroups) });
  }
  if (isActive)
    findings.push({
      state: 'Progressing',
      reason: 'NodesUpgrading',
      message: formatProgress(moduleReport, startedGroups),
    });
  return findings;
}

const formatGroups = (groups: readonly NodeGroup[]): string =>
  `${formatCount(sumCounts(groups), 'node')}${formatNodeNames(groups)}: ${groups[0]!.cause?.message ?? 'no cause was reported'}`;

const getFindingDetails = (groups: readonly NodeGroup[]): Pick<Finding, 'nodes' | 'subject'> => ({
  nodes: sumCounts(groups),
  ...(groups[0]!.cause && { subject: groups[0]!.cause.reason }),
});

function formatProgress({ groups, counts }: ModuleReport, startedGroups: readonly NodeGroup[]): string {
  const upgradedCount = sumCounts(groups.filter(({ state }) => state === 'Ready'));
  const summary = `${upgradedCount} of ${formatCount(counts.matching, 'node')} upgraded`;
  return startedGroups.length > 0 ? `${summary}. In progress on ${formatGroups(startedGroups)}` : summary;
}
