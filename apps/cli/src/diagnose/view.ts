import type { Diagnosis, PodFinding } from '#fleet/diagnosis/diagnosis.js';
import { formatCount } from '#fleet/text.js';
import { formatFields, indentLines, colorizeText } from '../client/terminal.js';
import { formatTimestamp } from '../client/time.js';
import { formatSample } from '../client/views/states.js';

export function formatDiagnosis({ pods, started, running, truncated, findings }: Diagnosis): string[] {
  const summary = [
    pods > 0 ? `${formatCount(pods, 'pod')}: ${started} started, ${running} running and ready.` : 'No pod was found.',
    truncated && colorizeText('yellow', 'More pods exist than were read.'),
    pods > 0 && findings.length === 0 && 'No failures found.',
  ];
  return [summary.filter(Boolean).join(' '), ...findings.flatMap((finding) => ['', ...formatFinding(finding)])];
}

function formatFinding(finding: PodFinding): string[] {
  const { reason, role, pods, nodes, firstSeen, lastSeen, replaced } = finding;
  const countsText =
    nodes > 0 ? `${formatCount(pods, 'pod')} on ${formatCount(nodes, 'node')}` : formatCount(pods, 'pod');
  const replacementNote = replaced ? ', since replaced by healthy pods' : '';
  const details = formatFields({
    Cause: finding.message,
    Nodes: formatSample(finding.exampleNodes, nodes),
    Pods: formatSample(finding.examplePods, pods),
    First: firstSeen && formatTimestamp(firstSeen),
    Last: lastSeen && formatTimestamp(lastSeen),
    Remedy: finding.remedy,
  });
  return [
    `${colorizeText(replaced ? 'gray' : 'red', reason)} (${role})  ${countsText}${replacementNote}`,
    ...indentLines(details),
  ];
}
