import type { WithFreshness, Page } from '#contract/common.js';
import type { Cluster, Finding, Module, Target } from '#contract/fleet.js';
import { EVIDENCE_DESCRIPTIONS } from '#contract/evidence.js';
import { formatRevision } from '#contract/inventory-text.js';
import type { Problem, Transition } from '#contract/reports.js';
import { findRemediation, type FindingKey } from '#contract/remediation.js';
import { formatPage } from '../list-printer.js';
import { formatFields, formatSection, formatTable } from '../terminal.js';
import { formatAge, formatTimestamp, formatTimeWithAge } from '../time.js';
import { HISTORY_LAYOUT, TARGET_LAYOUT } from './layouts.js';
import { formatIssueSections, formatProblems } from './problems.js';
import { formatRollout } from './rollout.js';
import {
  formatComponents,
  formatLabels,
  NONE_PLACEHOLDER,
  formatStateCounts,
  formatState,
  formatBoolean,
} from './states.js';
import { formatWaitingFor } from './windows.js';

export type ModuleReport = WithFreshness<Module> & { problems: Page<Problem> };
export type ClusterReport = WithFreshness<Cluster> & { modules: Page<Target>; history: Page<Transition> };
export type TargetReport = WithFreshness<Target> & { history: Page<Transition>; problems: Page<Problem> };

export function formatModule(module: ModuleReport, hubFlags: string[]): string[] {
  const { stale, targets, applied, upToDate, upToDateUnknown, rollout } = module;
  const summary = formatFields({
    Name: module.name,
    Hub: module.hub,
    State: formatState(module.state, stale),
    Clusters: formatStateCounts(module.states, stale),
    'Up to date':
      upToDateUnknown > 0
        ? `unknown on ${upToDateUnknown}, as container.version is set; applied on ${applied} of ${targets}`
        : `${upToDate} of ${targets}`,
    Revision: formatRevision(module.revision ?? NONE_PLACEHOLDER, module.version),
    Selector: formatLabels(module.selector) || 'every cluster',
    Namespace: module.spokeNamespace,
  });
  return [
    ...summary,
    ...formatIssueSections(module),
    ...formatSection('Nodes', formatComponents(module.components)),
    ...formatSection('Problems', formatProblems(module.problems)),
    ...formatSection('Rollout', rollout ? formatRollout(module.name, { ...rollout, stale }, hubFlags) : []),
  ];
}

export function formatCluster(cluster: ClusterReport): string[] {
  const summary = formatFields({
    Name: cluster.name,
    Hub: cluster.hub,
    State: formatState(cluster.state, cluster.stale),
    Available: formatBoolean(cluster.available),
    Agent: cluster.agentFinding && `${cluster.agentFinding.reason}: ${cluster.agentFinding.message}`,
    Kubernetes: cluster.kubernetesVersion,
    Kernels: cluster.kernels.join(', ') || NONE_PLACEHOLDER,
    Labels: formatLabels(cluster.labels) || NONE_PLACEHOLDER,
  });
  return [
    ...summary,
    ...formatSection('Modules', formatPage(TARGET_LAYOUT, cluster.modules, 'CLUSTER')),
    ...formatHistory(cluster.history, 'CLUSTER'),
  ];
}

export function formatTarget(target: TargetReport): string[] {
  const { lastKnown, stale, findings } = target;
  const summary = formatFields({
    Module: target.module,
    Cluster: target.cluster,
    Hub: target.hub,
    State: `${formatState(target.state, stale)} (${target.reason})`,
    Message: target.message,
    Since: formatTimeWithAge(target.since),
    'Silenced until': target.silencedUntil && formatTimestamp(target.silencedUntil),
    'Last known': lastKnown && `${lastKnown.state} (${lastKnown.reason}): ${lastKnown.message}`,
    Revision: formatRevision(target.revision ?? NONE_PLACEHOLDER, target.version),
    'Applied revision': formatRevision(target.appliedRevision ?? NONE_PLACEHOLDER, target.appliedVersion),
    'Up to date': formatBoolean(target.upToDate),
    'Waiting for': target.waitingFor && `${formatWaitingFor(target.waitingFor)}: ${target.waitingFor.message}`,
    Evidence: EVIDENCE_DESCRIPTIONS[target.evidence],
  });
  const imageRows = target.images.map(({ component, nodes, image, unconfirmed }) => [
    component,
    unconfirmed ? 'unconfirmed' : String(nodes ?? NONE_PLACEHOLDER),
    image,
  ]);
  const formatFinding = ({ state, reason, component, since, message }: Finding): string[] => [
    formatState(state, stale),
    reason,
    component ?? NONE_PLACEHOLDER,
    formatAge(since),
    message,
  ];
  return [
    ...summary,
    ...formatSection('Nodes', formatComponents(target.components)),
    ...formatSection('Images', formatTable(['COMPONENT', 'NODES', 'IMAGE'], imageRows)),
    ...formatSection(
      'Findings',
      formatTable(['STATE', 'REASON', 'COMPONENT', 'SINCE', 'MESSAGE'], findings.map(formatFinding)),
    ),
    ...formatSection('Remedies', formatRemedies(target)),
    ...formatHistory(target.history, 'MODULE', 'CLUSTER'),
  ];
}

function formatRemedies({ cluster, reason, findings, problems }: TargetReport): string[] {
  const causes: FindingKey[] = findings.length > 0 ? findings : [{ reason }];
  const remedies = causes.map((cause) => [cause.reason, findRemediation(cluster, cause, problems.items)] as const);
  return formatFields(Object.fromEntries(remedies.filter(([, remedy]) => remedy)));
}

function formatHistory(history: Page<Transition>, ...omittedColumns: string[]): string[] {
  return formatSection(
    'History',
    formatPage(HISTORY_LAYOUT, { ...history, items: history.items.toReversed() }, ...omittedColumns),
  );
}
