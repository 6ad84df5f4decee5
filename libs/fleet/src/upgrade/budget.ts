import { resolveAmount } from '../rollout/amount.js';
import { isInProgress } from './node-upgrade.js';
import type { ManagedModule, MemberNode } from './spoke-state.js';

/** One budget for all managed Modules of a spoke, over the nodes that any of them selects. */
export interface NodeBudget {
  /** The lowest `maxUnavailable` of any instruction, and at least 1. */
  maxUnavailable: number;
  /** By node name: that name, with the cause if it is an unhealthy Module. */
  unavailableNodes: Map<string, string>;
  /**
   * The keys of the Modules that only have to wait: an upgrade is about to release a node, or a node is starting that
   * Module, whose own deadline then applies.
   */
  recoveringModules: Set<string>;
}

export function measureBudget(modules: readonly ManagedModule[]): NodeBudget {
  const nodeCount = new Set(modules.flatMap(({ members }) => [...members.keys()])).size;
  const limits = modules.map(({ instruction }) => resolveAmount(instruction?.maxUnavailable ?? Infinity, nodeCount));
  const unavailableNodes = new Map<string, string>();
  const recoveringModules = new Set<string>();
  let isUpgrading = false;
  for (const { key, members, version, instruction } of modules) {
    for (const node of members.values()) {
      const isOutOfService = !node.isReady || node.isCordoned || node.upgrade?.phase === 'ReloadFailed';
      isUpgrading ||= isInProgress(node.upgrade);
      if (isInProgress(node.upgrade) || isOutOfService) unavailableNodes.set(node.name, node.name);
      else if (isUnhealthyOnVersion(node, version)) {
        unavailableNodes.set(node.name, `${node.name} (${key} is not healthy)`);
        if (!node.status.cause?.role) recoveringModules.add(key);
      }
      // A node on which another version failed to load is relabelled with no drain, and has no driver until then.
      if (node.labelledVersion === version || node.hasDriver || !node.worker?.cause) continue;
      unavailableNodes.set(node.name, node.name);
      isUpgrading ||= !!instruction && !instruction.hold;
    }
  }
  if (isUpgrading) for (const { key } of modules) recoveringModules.add(key);
  return { maxUnavailable: Math.max(1, Math.min(...limits)), unavailableNodes, recoveringModules };
}

/** Such a node counts as unavailable, so that a fault which appears after its verification stops the upgrade. */
function isUnhealthyOnVersion(node: MemberNode, version: string): boolean {
  return node.labelledVersion === version && node.isMatching && !!node.expectedDriver && node.status.state !== 'Ready';
}
