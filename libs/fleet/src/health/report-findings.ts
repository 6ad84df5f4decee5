import { COMPONENT_NAMES, type ModuleComponent } from '../model/module.js';
import { isHealthyState, sumCounts, type ModuleReport, type NodeGroup } from '../nodes/report.js';
import type { WorkContent } from '../plan/work-content.js';
import { createDegradedFinding, type ComponentCounts, type Finding, type HealthReason } from './health.js';
import { formatNodeRatio, formatUnavailableSymptom, getUnmappedFindings } from './node-findings.js';

/** Bounds the findings that one cluster's report adds to a target. The nodes route lists every group. */
const MAX_FINDINGS = 10;
const MAX_NODE_NAMES = 3;
/** The causes for which KMM does not configure a node. */
const UNCONFIGURED_CAUSES = new Set(['NotConfigured', 'VersionLabelMissing', 'VersionLabelMismatch']);
/** The causes that concern the plugin of a node that runs an earlier revision. */
const OUTDATED_PLUGIN_CAUSES = new Set(['DaemonSetOutdated', 'PluginPodOutdated']);

interface Classification {
  reason: HealthReason;
  component: ModuleComponent;
  /** The part of the finding's message that follows the node ratio and its verb, as in "1 of 3 nodes has SYMPTOM". */
  symptom: string;
  subject: string | undefined;
}

const lacksImage = ({ cause }: NodeGroup): boolean =>
  cause?.role === 'image-pull' || cause?.reason === 'ImageNotPulled';
const isUnmapped = ({ cause, state }: NodeGroup): boolean => state === 'Unmapped' || cause?.reason === 'KernelUnmapped';
const isUnconfigured = (group: NodeGroup): boolean => UNCONFIGURED_CAUSES.has(group.cause?.reason ?? '');

/** A failing pod comes first, since it stalls an update. Nodes that still run an earlier revision come last. */
const getRank = ({ cause, state }: NodeGroup): number => (cause?.role ? 0 : state === 'Outdated' ? 2 : 1);

/** The counts that KMM would report if it checked each node's boot ID and revision. */
export function getReportedCounts({ counts, groups }: ModuleReport, { components }: WorkContent): ComponentCounts {
  const { matching, loaded, pluginReady } = counts;
  const unconfiguredCount = sumCounts(
    groups.filter(
      (group) => isUnmapped(group) || (group.state === 'NotLoaded' && (lacksImage(group) || isUnconfigured(group))),
    ),
  );
  const loaderCounts = { matching, desired: Math.max(matching - unconfiguredCount, loaded), available: loaded };
  const pluginCounts = { matching, desired: matching, available: pluginReady };
  return Object.fromEntries(components.map((name) => [name, name === 'moduleLoader' ? loaderCounts : pluginCounts]));
}

/**
 * Returns one finding for each cause in `report`. The loader's are first, because the plugin depends on it.
 * `excludedKernels` has the blocker of each kernel that the module maps and the work lacks.
 */
export function getReportFindings(
  report: ModuleReport,
  { components }: WorkContent,
  excludedKernels: ReadonlyMap<string, Finding> | undefined,
): Finding[] {
  const totalNodeCount = sumCounts(report.groups.filter(({ state }) => state !== 'Excluded'));
  const classifiedGroups = report.groups
    .filter(({ state }) => !isHealthyState(state) && state !== 'Upgrading' && state !== 'UpgradeFailed')
    .sort((a, b) => getRank(a) - getRank(b))
    .map((group) => ({ group, ...classifyGroup(group, components) }));
  const groupsByCause = Map.groupBy(
    classifiedGroups,
    ({ reason, component, subject }) => `${reason}/${component}/${subject}`,
  );
  const findings = [...groupsByCause.values()].slice(0, MAX_FINDINGS).flatMap((members) => {
    const { group, reason, component, subject } = members[0]!;
    // The nodes of one unmapped kernel can differ in whether they still run a driver.
    const describedMembers = reason === 'KernelUnmapped' ? members : members.slice(0, 1);
    const symptom = [...new Set(describedMembers.map((member) => member.symptom))].join(' or ');
    const groups = members.map((member) => member.group);
    const nodeCount = sumCounts(groups);
    const summary = `${formatNodeRatio(nodeCount, totalNodeCount)} ${symptom}${formatNodeNames(groups)}`;
    if (reason === 'KernelUnmapped' && subject !== undefined)
      return getUnmappedFindings(summary, nodeCount, new Map([[subject, excludedKernels?.get(subject)]]));
    const message = group.cause && group.state !== 'NotReady' ? `${summary}: ${group.cause.message}` : summary;
    return createDegradedFinding(reason, message, { component, nodes: nodeCount, ...(subject && { subject }) });
  });
  const getComponentRank = ({ component = 'moduleLoader' }: Finding): number => Number(component !== 'moduleLoader');
  return [...new Set(findings)].sort((a, b) => getComponentRank(a) - getComponentRank(b));
}

function classifyGroup(group: NodeGroup, components: readonly ModuleComponent[]): Classification {
  const { state, kernel, cause } = group;
  const isPluginCause = state === 'PluginNotReady' || OUTDATED_PLUGIN_CAUSES.has(cause?.reason ?? '');
  const component = components.at(isPluginCause ? -1 : 0) ?? 'moduleLoader';
  const name = COMPONENT_NAMES[component];
  const buildClassification = (reason: HealthReason, symptom: string, subject = cause?.reason): Classification => ({
    reason,
    component,
    symptom,
    subject,
  });
  const outdatedSymptom = `the ${name} of an earlier revision`;
  if (isUnmapped(group))
    return {
      ...buildClassification('KernelUnmapped', state === 'Outdated' ? outdatedSymptom : 'no driver'),
      subject: kernel,
    };
  if (state === 'Outdated') return buildClassification('RevisionNotLoaded', outdatedSymptom);
  if (state === 'NotReady') return buildClassification('NodesUnavailable', 'the status NotReady');
  if (state === 'Unloading') return buildClassification('NodesUnavailable', 'an unfinished unload of the driver');
  if (lacksImage(group)) return buildClassification('RevisionNotLoaded', 'no driver image');
  if (isUnconfigured(group)) return buildClassification('NodesNotConfigured', `no ${name} configured`);
  return buildClassification('NodesUnavailable', formatUnavailableSymptom(component));
}

/** Formats " (a, b, c and 4 more)", or nothing if the report omits the names. */
export function formatNodeNames(groups: readonly NodeGroup[]): string {
  const names = groups
    .flatMap((group) => group.names.slice(0, MAX_NODE_NAMES))
    .sort()
    .slice(0, MAX_NODE_NAMES);
  const omittedCount = sumCounts(groups) - names.length;
  return names.length === 0 ? '' : ` (${names.join(', ')}${omittedCount > 0 ? ` and ${omittedCount} more` : ''})`;
}
