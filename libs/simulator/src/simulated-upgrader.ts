import { UPGRADES_CONFIG_MAP, UPGRADES_KEY } from '#fleet/agent/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import type { NodePod } from '#fleet/upgrade/drain.js';
import { decodeInstructions } from '#fleet/upgrade/instructions.js';
import { isInProgress, type NodeChange } from '#fleet/upgrade/node-upgrade.js';
import { planUpgrades } from '#fleet/upgrade/plan-upgrades.js';
import type { SpokeState } from '#fleet/upgrade/spoke-state.js';
import type { Spoke, SpokeNode } from './kmm.js';
import type { SimulatedModule } from './simulated-module.js';
import { toNodeInfo } from './simulated-node.js';

const STEP_INTERVAL_MS = 1000;

/** Applies the result of `planUpgrades` to the nodes of one simulated spoke. */
export class SimulatedUpgrader {
  #nextStepTime = 0;

  /** Calls `onChange` if it changed a node. Returns the time of the next step, or Infinity if none is due. */
  runStep(spoke: Spoke, spokeState: SpokeState, onChange: () => void): number {
    const { changes, evictions } = planUpgrades(spokeState);
    if (changes.length === 0 && !spokeState.nodes.some(({ upgrade }) => isInProgress(upgrade))) return Infinity;
    if (spokeState.now < this.#nextStepTime) return this.#nextStepTime;
    for (const change of changes) applyNodeChange(spoke, change);
    for (const pod of evictions) evictPod(spoke, pod);
    if (changes.length > 0) onChange();
    return (this.#nextStepTime = spokeState.now + STEP_INTERVAL_MS);
  }
}

/** Returns undefined if `agentWork` has no upgrade instructions, in which case the agent cannot update nodes. */
export function buildUpgradeState(
  agentWork: ManifestWork,
  spoke: Spoke,
  modules: readonly SimulatedModule[],
  now: number,
): SpokeState | undefined {
  const configMap = agentWork.spec?.workload?.manifests?.find(({ metadata }) => metadata.name === UPGRADES_CONFIG_MAP);
  if (!configMap) return undefined;
  const instructions = decodeInstructions((configMap as { data?: Record<string, string> }).data?.[UPGRADES_KEY]);
  const nodes = spoke.nodes.map((node) => toNodeInfo(node));
  const moduleStates = modules.map((module) => module.getState(nodes));
  return { instructions, nodes, modules: moduleStates, podsByNode: listPodsByNode(spoke), now };
}

/** Returns the workload pods by node name. */
export function listPodsByNode({ nodes }: Spoke): Map<string, NodePod[]> {
  const toPod = (name: string): NodePod => ({ metadata: { name, namespace: 'jobs' } });
  return new Map(nodes.map(({ name, pods = [] }) => [name, pods.map(toPod)]));
}

export function applyNodeChange({ nodes }: Spoke, { node: name, upgrade, isCordoned, labels }: NodeChange): void {
  const node = nodes.find((candidate) => candidate.name === name)!;
  Object.assign(node, {
    upgrade,
    isCordoned: isCordoned ?? node.isCordoned,
    labels: { ...node.labels, ...labels },
  } satisfies Partial<SpokeNode>);
}

export function evictPod({ nodes, protectedPods }: Spoke, { metadata: { name } }: NodePod): void {
  if (protectedPods?.includes(name)) return;
  for (const node of nodes) if (node.pods?.includes(name)) node.pods = node.pods.filter((pod) => pod !== name);
}
