/** The upgrade rule: the next writes for a spoke's nodes. It keeps no state, so a new agent continues from any write. */
import type { NodeCause } from '../nodes/report.js';
import { formatList } from '../text.js';
import { advanceNode } from './advance-node.js';
import { measureBudget, type NodeBudget } from './budget.js';
import type { NodePod } from './drain.js';
import type { UpgradeInstruction } from './instructions.js';
import { isInProgress, type NodeChange } from './node-upgrade.js';
import {
  awaitsUnload,
  buildVersionLabel,
  hasUnresolvedFailure,
  indexIntolerantEntries,
  indexIntolerantModules,
  indexManagedModules,
  type ManagedModule,
  type MemberNode,
  type SpokeState,
} from './spoke-state.js';

export interface UpgradePlan {
  /** At most one for each node. Any subset may be applied, in any order. */
  changes: NodeChange[];
  evictions: NodePod[];
  /** By Module key, then by node name: why a node that needs the version has not started. */
  waitCauses: Map<string, Map<string, NodeCause>>;
}

const QUEUED_CAUSE: NodeCause = { reason: 'UpgradeQueued', message: 'The node is queued for its upgrade' };
const STOPPED_CAUSE: NodeCause = { reason: 'UpgradeStopped', message: 'The upgrade of another node has failed' };
const WINDOW_ENDED_CAUSE: NodeCause = { reason: 'WindowClosed', message: 'The maintenance window has ended' };
const DRAINING_CAUSE: NodeCause = {
  reason: 'Draining',
  message: 'The node is cordoned, and its pods are being evicted',
};

export function planUpgrades(state: SpokeState): UpgradePlan {
  return new UpgradePlanner(state).buildPlan();
}

/** The context of one `planUpgrades` call. */
class UpgradePlanner {
  readonly #changes = new Map<string, NodeChange>();
  readonly #modules: Map<string, ManagedModule>;
  readonly #intolerantModules: Map<string, string[]>;
  readonly #intolerantEntries: Map<string, string[]>;
  readonly #stoppedModules: Set<string>;
  /** Computed from the observed nodes, so a node that this plan releases frees its slot only in the next plan. */
  readonly #budget: NodeBudget;

  constructor(private readonly state: SpokeState) {
    this.#modules = indexManagedModules(state);
    const modules = [...this.#modules.values()];
    this.#intolerantModules = modules.length > 0 ? indexIntolerantModules(state) : new Map<string, string[]>();
    this.#intolerantEntries = modules.length > 0 ? indexIntolerantEntries(state) : new Map<string, string[]>();
    const isStopped = (module: ManagedModule): boolean =>
      module.members.values().some((node) => hasUnresolvedFailure(node, module));
    this.#stoppedModules = new Set(modules.filter(isStopped).map(({ key }) => key));
    this.#budget = measureBudget(modules);
  }

  buildPlan(): UpgradePlan {
    const evictions = this.#advanceStartedNodes();
    const waitCauses = new Map<string, Map<string, NodeCause>>();
    for (const module of this.#modules.values()) {
      if (module.instruction) waitCauses.set(module.key, this.#startNodes(module, module.instruction));
    }
    return { changes: [...this.#changes.values()], evictions, waitCauses };
  }

  #advanceStartedNodes(): NodePod[] {
    const { nodes, podsByNode, now } = this.state;
    return nodes.flatMap((node) => {
      const { upgrade, name } = node;
      if (!upgrade) return [];
      const mustAbortDrain =
        this.#stoppedModules.has(upgrade.module) || !!this.#findCordonBlocker(upgrade.module, name);
      const module = this.#modules.get(upgrade.module);
      const step = advanceNode({ node, upgrade, module, pods: podsByNode?.get(name), mustAbortDrain, now });
      if (step.change) this.#changes.set(name, step.change);
      return step.evictions ?? [];
    });
  }

  /** Nodes start in the order of their names, so two agents that overlap during an update compete for the same one. */
  #startNodes(module: ManagedModule, instruction: UpgradeInstruction): Map<string, NodeCause> {
    const waitCauses = new Map<string, NodeCause>();
    for (const node of module.members.values()) {
      const isUpgrading = node.upgrade?.module === module.key && isInProgress(node.upgrade);
      const isOutdated = node.labelledVersion !== module.version || awaitsUnload(node, module);
      if (!isOutdated || !node.isMatching || isUpgrading) continue;
      const hold = this.#findHold(module, instruction, node);
      const isChanged = this.#changes.has(node.name);
      if (needsNoDrain(node, hold)) {
        const change = { node: node.name, upgrade: node.upgrade, labels: buildVersionLabel(module) };
        if (!isChanged) this.#changes.set(node.name, change);
        continue;
      }
      // A node stores one `upgrade`, so it is queued until that of another Module is removed.
      const hasOtherUpgrade = node.upgrade && node.upgrade.module !== module.key;
      const cause =
        hold ?? this.#findBlocker(module, node) ?? (isChanged || hasOtherUpgrade ? QUEUED_CAUSE : undefined);
      waitCauses.set(node.name, cause ?? QUEUED_CAUSE);
      if (!cause) this.#startDrain(module, instruction, node);
    }
    return waitCauses;
  }

  #findHold(module: ManagedModule, instruction: UpgradeInstruction, node: MemberNode): NodeCause | undefined {
    const { version, hold, startBefore, exemptVersion } = instruction;
    if (version !== module.version) return QUEUED_CAUSE;
    if (this.#stoppedModules.has(module.key)) return STOPPED_CAUSE;
    if (exemptVersion && [node.labelledVersion, node.status.version].includes(exemptVersion)) return undefined;
    return hold ?? (this.state.now >= (startBefore ?? Infinity) ? WINDOW_ENDED_CAUSE : undefined);
  }

  #findBlocker(
    { input, key }: ManagedModule,
    { name, expectedDriver, upgrade, isCordoned }: MemberNode,
  ): NodeCause | undefined {
    if (upgrade && upgrade.module !== key && !isInProgress(upgrade) && !this.#changes.has(name))
      return { reason: 'OtherUpgradeFailed', message: `The upgrade of ${upgrade.module} has failed on the node` };
    const cordonBlocker = this.#findCordonBlocker(key, name);
    if (cordonBlocker) return cordonBlocker;
    // KMM unloads the old driver even if it has no new one to load.
    if (!expectedDriver) return QUEUED_CAUSE;
    if (input.pulledImages && !input.pulledImages.has(expectedDriver.image)) {
      const message = `The spoke has not pulled image ${expectedDriver.image}`;
      return { reason: 'ImageNotPulled', message: input.missingImages?.get(expectedDriver.image)?.message ?? message };
    }
    const { maxUnavailable, unavailableNodes, recoveringModules } = this.#budget;
    if (isCordoned || unavailableNodes.size - Number(unavailableNodes.has(name)) < maxUnavailable) return undefined;
    if (recoveringModules.has(key)) return QUEUED_CAUSE;
    const message = `maxUnavailable is ${maxUnavailable}, and these nodes are unavailable: ${formatList([...unavailableNodes.values()])}`;
    return { reason: 'BudgetExhausted', message };
  }

  /** Ignores the NodeModulesConfig entry of `moduleKey`, which its own upgrade replaces. */
  #findCordonBlocker(moduleKey: string, nodeName: string): NodeCause | undefined {
    const intolerantModules = this.#intolerantModules.get(nodeName);
    if (intolerantModules) {
      const message = `A cordon would unload ${formatList(intolerantModules.toSorted())}. Add a toleration of node.kubernetes.io/unschedulable to each`;
      return { reason: 'CordonNotTolerated', message };
    }
    const otherKeys = this.#intolerantEntries.get(nodeName)?.filter((key) => key !== moduleKey);
    if (!otherKeys?.length) return undefined;
    const message = `The node's version of ${formatList(otherKeys.toSorted())} does not tolerate node.kubernetes.io/unschedulable. Move the node to the current version of each`;
    return { reason: 'CordonNotTolerated', message };
  }

  #startDrain(
    { key, version }: ManagedModule,
    { attempt, drainTimeoutMs }: UpgradeInstruction,
    node: MemberNode,
  ): void {
    const deadlineAt = this.state.now + drainTimeoutMs;
    const ownsCordon = !node.isCordoned;
    this.#changes.set(node.name, {
      node: node.name,
      upgrade: {
        module: key,
        version,
        attempt,
        phase: 'Draining',
        startedAt: this.state.now,
        deadline: deadlineAt,
        ownsCordon,
        cause: DRAINING_CAUSE,
      },
      isCordoned: true,
    });
    this.#budget.unavailableNodes.set(node.name, node.name);
    for (const moduleKey of this.#modules.keys()) this.#budget.recoveringModules.add(moduleKey);
  }
}

/**
 * Whether `node` has no driver, and will get none under its label: it has just joined or was tainted, it has booted another
 * kernel, or the load fails. Except in the last case, KMM can load only the Module's current version, so no hold applies.
 */
function needsNoDrain(
  { hasDriver, configuredDriver, kernel, worker }: MemberNode,
  hold: NodeCause | undefined,
): boolean {
  if (hasDriver) return false;
  return !configuredDriver || (configuredDriver.kernel ?? kernel) !== kernel || (!hold && worker?.cause !== undefined);
}
