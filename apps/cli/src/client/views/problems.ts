import type { Issue, Page } from '#contract/common.js';
import type { Problem } from '#contract/reports.js';
import { formatRemediation } from '#contract/remediation.js';
import { formatSilencedClusters } from '#contract/silence-text.js';
import { formatRemainder, formatCount } from '#fleet/text.js';
import { formatFields, indentLines, colorizeText, formatSection } from '../terminal.js';
import { formatAge } from '../time.js';
import { formatSample, formatState } from './states.js';

export function formatProblems({ items, total, stale }: Page<Problem>, hasMultipleHubs = false): string[] {
  const blocks = items.map((problem) => formatProblem(problem, stale, hasMultipleHubs));
  blocks.push(...formatRemainder({ items, total }).map((remainder) => [`${remainder}: modfleet get problems`]));
  return blocks.flatMap((block, index) => (index > 0 ? ['', ...block] : block));
}

function formatProblem(problem: Problem, isStale: boolean, hasMultipleHubs: boolean): string[] {
  const { hub, module, state, reason, clusters, nodes, firstSeen, examples, commonTrait } = problem;
  const countsText = [
    formatCount(clusters, 'cluster'),
    nodes > 0 && formatCount(nodes, 'node'),
    formatSilencedClusters(problem),
  ]
    .filter(Boolean)
    .join(', ');
  const name = colorizeText('bold', hasMultipleHubs ? `${module} on hub ${hub}` : module);
  const [example] = examples;
  const clusterNames = examples.map(({ cluster }) => cluster);
  const details = formatFields({
    Cause: problem.summary,
    Clusters: clusters > 1 ? formatSample(clusterNames, clusters) : null,
    'In common': commonTrait && `${commonTrait.kind} ${commonTrait.value}`,
    [clusters > 1 ? 'Example' : 'Cluster']: example && `${example.cluster}: ${example.message}`,
    Remedy: example ? formatRemediation(example.cluster, problem) : problem.remedy,
  });
  return [
    `${name}  ${formatState(state, isStale)} (${reason})  ${countsText}, for ${formatAge(firstSeen)}`,
    ...indentLines(details),
  ];
}

export function formatIssueSections({ faults, warnings }: { faults: Issue[]; warnings: Issue[] }): string[] {
  const formatIssue = ({ field, message }: Issue): string => (field ? `${field}: ${message}` : message);
  return [
    ...formatSection(
      'Errors',
      faults.map((error) => colorizeText('red', formatIssue(error))),
    ),
    ...formatSection('Warnings', warnings.map(formatIssue)),
  ];
}
