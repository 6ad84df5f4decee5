import { COMPONENT_NAMES, type ModuleComponent } from '../model/module.js';
import { formatCount, formatList } from '../text.js';
import {
  countMatchingNodes,
  createDegradedFinding,
  type ComponentCounts,
  type Finding,
  type NodeCounts,
} from './health.js';

/** Maps each cluster kernel that is absent from the work to its blocker, or to undefined if no mapping matches it. */
export type UndeliveredKernels = ReadonlyMap<string, Finding | undefined>;

/** Formats "1 of 3 nodes has" or "2 of 3 nodes have". */
export const formatNodeRatio = (nodeCount: number, totalNodeCount: number): string =>
  `${nodeCount} of ${formatCount(totalNodeCount, 'node')} ${nodeCount === 1 ? 'has' : 'have'}`;

export const formatUnavailableSymptom = (component: ModuleComponent): string =>
  component === 'moduleLoader' ? 'not loaded the driver' : `no ready ${COMPONENT_NAMES[component]}`;

/** Derives findings from node counts. The loader's findings are first, because the other components depend on it. */
export function getNodeFindings(
  components: ComponentCounts,
  getUndeliveredKernels: () => UndeliveredKernels,
): Finding[] {
  const findings: Finding[] = [];
  const entries = Object.entries(components) as [ModuleComponent, NodeCounts][];
  const selectedNodeCount = countMatchingNodes(components);
  for (const [component, { matching, desired, available }] of entries) {
    const componentName = COMPONENT_NAMES[component];
    if (available < desired) {
      const nodeCount = desired - available;
      const symptom = formatUnavailableSymptom(component);
      findings.push(
        createDegradedFinding('NodesUnavailable', `${formatNodeRatio(nodeCount, desired)} ${symptom}`, {
          component,
          nodes: nodeCount,
        }),
      );
    }
    if (desired < matching) {
      findings.push(...getUnconfiguredFindings(component, matching - desired, matching, getUndeliveredKernels));
    } else if (matching === 0 && selectedNodeCount > 0) {
      // All components share one selector, so this one is not deployed, as with a KMM version that does not support it.
      const message = `KMM reports no node for the ${componentName}, though the module matches ${formatCount(selectedNodeCount, 'node')}`;
      findings.push(createDegradedFinding('NodesNotConfigured', message, { component, nodes: selectedNodeCount }));
    }
  }
  return findings;
}

function getUnconfiguredFindings(
  component: ModuleComponent,
  nodeCount: number,
  totalNodeCount: number,
  getUndeliveredKernels: () => UndeliveredKernels,
): Finding[] {
  const symptom = `${formatNodeRatio(nodeCount, totalNodeCount)} no ${COMPONENT_NAMES[component]}`;
  const kernels = component === 'moduleLoader' ? getUndeliveredKernels() : undefined;
  if (!kernels?.size) {
    const hint =
      component === 'moduleLoader' ? ': the image may not be pullable there, or a version label is absent' : '';
    return [
      createDegradedFinding('NodesNotConfigured', `${symptom} configured${hint}`, { component, nodes: nodeCount }),
    ];
  }
  return getUnmappedFindings(symptom, nodeCount, kernels);
}

/**
 * Attributes `nodeCount` nodes to `kernels`, and appends the kernels' blockers. `kernels` includes those of unselected
 * nodes, so all kernels with the same blocker, or with none, share one finding.
 */
export function getUnmappedFindings(symptom: string, nodeCount: number, kernels: UndeliveredKernels): Finding[] {
  const kernelsByBlocker = Map.groupBy(kernels.keys(), (kernel) => kernels.get(kernel));
  const unmappedFindings = [...kernelsByBlocker].map(([blocker, names]) => {
    const subject = formatList(names);
    const kernel = names.length === 1 ? `kernel ${subject}` : `one of the kernels ${subject}`;
    const cause = blocker ? `${kernel} is excluded. ${blocker.message}` : `no mapping covers ${kernel}`;
    const details = {
      component: 'moduleLoader' as const,
      nodes: nodeCount,
      subject,
      ...(blocker && { heldBy: blocker.reason }),
    };
    return createDegradedFinding('KernelUnmapped', `${symptom}: ${cause}`, details);
  });
  return [...unmappedFindings, ...kernelsByBlocker.keys().filter((blocker) => blocker !== undefined)];
}
