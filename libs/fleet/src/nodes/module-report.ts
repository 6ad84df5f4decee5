import { compareByName } from '../collections.js';
import { getExpectedDriver } from './driver.js';
import { toleratesCordon } from './eligibility.js';
import { evaluateNode, type NodeEvaluation } from './evaluate-node.js';
import type { Driver, ModuleInput, NodeInput } from './input.js';
import { isHealthyState, type DepartureGroup, type ModuleReport, type NodeGroup } from './report.js';
import { hashModuleSpec } from './spec-hash.js';

/** Evaluates `nodes`, which may include unselected ones. The result does not depend on their order. */
export function buildModuleReport(
  module: ModuleInput,
  nodes: readonly NodeInput[],
  departures: DepartureGroup[] = [],
): ModuleReport {
  const driversByKernel = new Map<string, Driver | undefined>();
  const groups = new Map<string, NodeGroup>();
  const counts = { selected: 0, matching: 0, loaded: 0, pluginReady: 0 };
  for (const node of nodes.toSorted(compareByName)) {
    const expectedDriver = driversByKernel.getOrInsertComputed(node.kernel, (kernel) =>
      getExpectedDriver(module, kernel),
    );
    const evaluation = evaluateNode(module, node, expectedDriver);
    if (!evaluation) continue;
    counts.selected += Number(evaluation.eligibility !== 'NotSelected');
    counts.matching += Number(evaluation.eligibility === 'Matching');
    counts.loaded += Number(evaluation.isLoaded);
    counts.pluginReady += Number(evaluation.isPluginReady);
    const group = groups.getOrInsertComputed(getGroupKey(evaluation), () => ({
      ...evaluation.status,
      count: 0,
      names: [],
    }));
    group.count = group.names.push(node.name);
  }
  const { name, namespace, spec, isTerminating = false, upgradeAttempt } = module;
  const sortedGroups = [...groups.values()].sort(compareBySeverity);
  return {
    name,
    namespace,
    specHash: hashModuleSpec(spec),
    isTerminating,
    counts,
    groups: sortedGroups,
    departures,
    ...(toleratesCordon(spec) && { toleratesCordon: true }),
    ...(upgradeAttempt !== undefined && { upgradeAttempt }),
  };
}

/** Omits the cause's message, which can name a pod. A group has the message of its first node, but a drain's is kept. */
function getGroupKey({ status: { state, kernel, image, version, pluginImage, cause } }: NodeEvaluation): string {
  const drainMessage = cause?.reason.startsWith('Drain') ? cause.message : undefined;
  return [state, kernel, image, version, pluginImage, cause?.reason, cause?.role, drainMessage].join('\n');
}

function compareBySeverity(a: NodeGroup, b: NodeGroup): number {
  return Number(isHealthyState(a.state)) - Number(isHealthyState(b.state)) || b.count - a.count;
}
