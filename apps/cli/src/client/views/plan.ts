import { formatRevision } from '#contract/inventory-text.js';
import { formatNotBefore, formatReloads, formatWrite, listEffects } from '#contract/plan-text.js';
import type { ClusterList, Plan } from '#contract/plan.js';
import { formatCount, formatList } from '#fleet/text.js';
import { alignColumns, colorizeText, formatSection, formatTable, type Cell, type Style } from '../terminal.js';
import { formatIssueSections } from './problems.js';
import { NONE_PLACEHOLDER } from './states.js';

const DIFF_STYLES: Partial<Record<string, Style>> = { '+': 'green', '-': 'red', '@': 'cyan' };

/** If `shouldListAllClusters` is false, each group lists only its first 3 clusters. */
export function formatPlan(plan: Plan, shouldListAllClusters: boolean): string[] {
  const formatNames = ({ clusters }: ClusterList): string => formatList(clusters, shouldListAllClusters ? Infinity : 3);
  const toCells = (clusterList: ClusterList): Cell[] => [clusterList.count, formatNames(clusterList)];
  const formatClusters = (clusterList: ClusterList): string =>
    `${formatCount(clusterList.count, 'cluster')}: ${formatNames(clusterList)}`;
  const namesHeader = shouldListAllClusters ? 'NAMES' : 'EXAMPLES';

  const name = colorizeText('bold', plan.module);
  if (plan.faults.length > 0) return [`${name} is invalid, and would not be delivered.`, ...formatIssueSections(plan)];
  const reloadSummary = plan.reloading.count > 0 ? colorizeText('yellow', formatReloads(plan)) : formatReloads(plan);
  const writeLines = alignColumns(plan.immediateWrites.map((write) => [formatWrite(write), ...toCells(write)]));
  return [
    `${name} would ${plan.revision ? `have revision ${formatRevision(plan.revision, plan.version)}` : 'be blocked'}. ${reloadSummary}`,
    ...formatSection(
      'Clusters',
      alignColumns(listEffects(plan).map(([effect, clusterList]) => [effect, ...toCells(clusterList)])),
    ),
    ...formatSection('Immediately after the edit', [
      ...(writeLines.length > 0 ? writeLines : ['No work is written']),
      ...(plan.rollout ? [`Rollout ${plan.rollout.phase}: ${plan.rollout.message}`] : []),
    ]),
    ...formatSection(
      'Blocked',
      plan.blocked.flatMap((group) => [
        `${colorizeText('yellow', group.reason)} on ${formatClusters(group)}`,
        `  ${group.message}`,
      ]),
    ),
    ...formatSection(
      'Waiting',
      plan.waiting.flatMap((group) => [`On ${formatClusters(group)}`, `  ${group.message}`]),
    ),
    ...formatSection(
      'Images that are not available yet',
      plan.unavailableImages.map(({ image }) => image),
    ),
    ...formatSection(
      'Kernels that no mapping covers',
      formatTable(
        ['KERNEL', 'CLUSTERS', namesHeader],
        plan.uncoveredKernels.map((group) => [group.kernel, ...toCells(group)]),
      ),
    ),
    ...formatSection(
      'Waves',
      formatTable(
        ['NAME', 'APPROVAL', 'CLUSTERS', namesHeader],
        plan.waves.map((wave) => [wave.name, wave.approval, ...toCells(wave)]),
      ),
    ),
    ...formatSection(
      'Schedule',
      formatTable(
        ['NOT-BEFORE', 'WAVE', 'CAUSE', 'CLUSTERS', namesHeader],
        plan.schedule.map((entry) => [
          formatNotBefore(entry),
          entry.wave ?? NONE_PLACEHOLDER,
          entry.message,
          ...toCells(entry),
        ]),
      ),
    ),
    ...formatIssueSections(plan),
    ...plan.diffs.flatMap((change) => formatSection(`On ${formatClusters(change)}`, formatDiff(change.diff))),
  ];
}

export function formatDiff(diff: string): string[] {
  return diff
    .trimEnd()
    .split('\n')
    .map((line) => {
      const style = DIFF_STYLES[line.charAt(0)];
      return style ? colorizeText(style, line) : line;
    });
}
