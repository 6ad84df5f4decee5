import { formatRevision } from '#contract/inventory-text.js';
import { formatNotBefore, formatReloads, formatWrite, listEffects } from '#contract/plan-text.js';
import type { ClusterList, Plan } from '#contract/plan.js';
import { formatCount, formatList } from '#fleet/text.js';

/** A pull request's comment is limited to 65,536 characters on GitHub. */
const MAX_COMMENT_LENGTH = 65_000;
const MAX_NAME_COUNT = 20;
const MAX_ITEM_COUNT = 10;
const MAX_DIFF_LENGTH = 3000;

/** Returns a sequence of at least `minLength` backticks that is longer than any in `text`. */
function getFence(text: string, minLength: number): string {
  const longestRunLength = (text.match(/`+/g) ?? []).reduce(
    (maxLength, backtickRun) => Math.max(maxLength, backtickRun.length),
    0,
  );
  return '`'.repeat(Math.max(minLength, longestRunLength + 1));
}

/** Formats untrusted `text` as a code span, in which markup, links and mentions have no effect. */
function toCodeSpan(text: string): string {
  const fence = getFence(text, 1);
  return fence.length > 1 ? `${fence} ${text} ${fence}` : `${fence}${text}${fence}`;
}

function formatClusters({ count, clusters }: ClusterList): string {
  return `${formatCount(count, 'cluster')}${count > 0 ? `: ${formatList(clusters.map(toCodeSpan), MAX_NAME_COUNT)}` : ''}`;
}

function formatSection(title: string, items: string[]): string[] {
  const omissionNote = items.length > MAX_ITEM_COUNT ? [`and ${items.length - MAX_ITEM_COUNT} more`] : [];
  const lines = [...items.slice(0, MAX_ITEM_COUNT), ...omissionNote].map((item) => `- ${item}`);
  return items.length > 0 ? ['', `**${title}**`, '', ...lines] : [];
}

function formatDiff({ diff, count }: Plan['diffs'][number]): string[] {
  const text = diff.length > MAX_DIFF_LENGTH ? `${diff.slice(0, MAX_DIFF_LENGTH)}\n… (truncated)` : diff.trimEnd();
  const fence = getFence(text, 3);
  const summary = `<details><summary>Diff on ${formatCount(count, 'cluster')}</summary>`;
  return ['', summary, '', `${fence}diff`, text, fence, '', '</details>'];
}

const formatIssues = (issues: Plan['faults']): string[] =>
  issues.map(({ field, message }) => toCodeSpan(`${field}: ${message}`));

/**
 * Formats `plans` as GitHub-flavored Markdown. Each plan has a summary, and details if they fit in
 * `MAX_COMMENT_LENGTH`. Except in `diffs`, the strings of `plans` must have no line break.
 */
export function formatPlansMarkdown(plans: Plan[]): string {
  const formatBlock = (plan: Plan, details: string[]): string => [...formatSummary(plan), ...details].join('\n');
  const blocks = plans.map((plan) => formatBlock(plan, ['', 'The details do not fit here: see `-o json`.']));
  let totalLength = blocks.join('\n\n').length;
  for (const [index, plan] of plans.entries()) {
    const block = formatBlock(plan, formatDetails(plan));
    const addedLength = block.length - blocks[index]!.length;
    if (totalLength + addedLength > MAX_COMMENT_LENGTH) continue;
    blocks[index] = block;
    totalLength += addedLength;
  }
  return blocks.join('\n\n');
}

function formatSummary(plan: Plan): string[] {
  const heading = `### ${toCodeSpan(plan.module)}`;
  const staleWarning = plan.stale ? ['', '**This plan is based on stale data.**'] : [];
  if (plan.faults.length > 0) return [`${heading} is invalid`, ...staleWarning];
  return [
    `${heading} would ${plan.revision ? `have revision ${toCodeSpan(formatRevision(plan.revision, plan.version))}` : 'be blocked'}`,
    ...staleWarning,
    ...(plan.lost.count > 0 ? ['', `**${formatCount(plan.lost.count, 'cluster')} would lose the driver.**`] : []),
    '',
    formatReloads(plan),
  ];
}

function formatDetails(plan: Plan): string[] {
  const warnings = formatSection('Warnings', formatIssues(plan.warnings));
  if (plan.faults.length > 0) return [...formatSection('Errors', formatIssues(plan.faults)), ...warnings];
  const writeLines = plan.immediateWrites.map(
    (write) => `${toCodeSpan(formatWrite(write))} on ${formatClusters(write)}`,
  );
  const omittedDiffCount = plan.diffs.length - MAX_ITEM_COUNT;
  return [
    ...formatSection(
      'Clusters',
      listEffects(plan).map(([name, clusterList]) => `${name}, ${formatClusters(clusterList)}`),
    ),
    ...formatSection('Immediately after the edit', [
      ...(writeLines.length > 0 ? writeLines : ['no work is written']),
      ...(plan.rollout ? [`rollout ${plan.rollout.phase}: ${toCodeSpan(plan.rollout.message)}`] : []),
    ]),
    ...formatSection(
      'Blocked',
      plan.blocked.map((group) => `${group.reason}, ${toCodeSpan(group.message)}, on ${formatClusters(group)}`),
    ),
    ...formatSection(
      'Waiting',
      plan.waiting.map((group) => `${toCodeSpan(group.message)}, on ${formatClusters(group)}`),
    ),
    ...formatSection(
      'Images that are not available yet',
      plan.unavailableImages.map(({ image }) => toCodeSpan(image)),
    ),
    ...formatSection(
      'Kernels that no mapping covers',
      plan.uncoveredKernels.map((group) => `${toCodeSpan(group.kernel)} on ${formatClusters(group)}`),
    ),
    ...formatSection(
      'Waves',
      plan.waves.map((wave) => `${toCodeSpan(wave.name)} (${wave.approval}), ${formatClusters(wave)}`),
    ),
    ...formatSection(
      'Not before',
      plan.schedule.map(
        (entry) => `${formatNotBefore(entry)}, ${toCodeSpan(entry.message)}, on ${formatClusters(entry)}`,
      ),
    ),
    ...warnings,
    ...plan.diffs.slice(0, MAX_ITEM_COUNT).flatMap(formatDiff),
    ...(omittedDiffCount > 0 ? ['', `${formatCount(omittedDiffCount, 'more diff')} in \`-o json\`.`] : []),
  ];
}
