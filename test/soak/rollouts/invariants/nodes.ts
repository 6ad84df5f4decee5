import { toTargetKey, type Invariant } from '../events.js';
import { findModule, MAX_UNAVAILABLE_NODES } from '../fleet.js';

/** Exceeds the sum of the drain timeout, the reload timeout and the hub's longest outage, which stalls the simulator. */
export const MAX_CORDON_MS = 120_000;

/** At most `maxUnavailable` nodes are unavailable. A node is unavailable from its cordon until it is uncordoned with a driver. */
export function createMaxUnavailableInvariant(): Invariant {
  const unavailableNodesByTarget = new Map<string, Set<string>>();
  return (event) => {
    if (event.type !== 'nodesChanged' || !findModule(event.module)!.isUpgradedByNode) return;
    const previousNodes = unavailableNodesByTarget.get(toTargetKey(event)) ?? new Set();
    const unavailableNodes = event.nodes
      .filter(({ name, isCordoned, tag }) => isCordoned || (previousNodes.has(name) && event.tag && !tag))
      .map(({ name }) => name);
    unavailableNodesByTarget.set(toTargetKey(event), new Set(unavailableNodes));
    if (unavailableNodes.length <= Math.max(MAX_UNAVAILABLE_NODES, previousNodes.size)) return;
    return `Too many nodes unavailable: ${toTargetKey(event)} has ${unavailableNodes.join(', ')}, and maxUnavailable is ${MAX_UNAVAILABLE_NODES}`;
  };
}

/** No node stays cordoned on a cluster whose agent runs. */
export function createCordonTimeoutInvariant(): Invariant {
  /** By target, then by node: the time of the cordon. */
  const cordonTimes = new Map<string, Map<string, number>>();
  return (event) => {
    if (event.type === 'nodesChanged' && findModule(event.module)!.isUpgradedByNode) {
      const previousCordonTimes = cordonTimes.get(toTargetKey(event));
      const cordonedNodes = event.nodes.filter(({ isCordoned }) => isCordoned && event.isReporting);
      const cordonTimesByNode = new Map(
        cordonedNodes.map(({ name }) => [name, previousCordonTimes?.get(name) ?? event.timestamp]),
      );
      cordonTimes.set(toTargetKey(event), cordonTimesByNode);
    }
    if (event.type !== 'roundEnded') return;
    for (const [target, cordonTimesByNode] of cordonTimes) {
      const [node] =
        cordonTimesByNode.entries().find(([, cordonedAt]) => event.timestamp - cordonedAt > MAX_CORDON_MS) ?? [];
      if (node) return `Node left cordoned: ${node} of ${target}, for over ${MAX_CORDON_MS / 1000} s`;
    }
  };
}
