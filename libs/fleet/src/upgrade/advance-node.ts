/** The transitions of a node whose upgrade has begun: Draining, Reloading, and then released or failed. */
import type { NodeInfo } from '../nodes/input.js';
import type { NodeCause } from '../nodes/report.js';
import { formatCount, formatList } from '../text.js';
import { selectDrainedPods, type NodePod } from './drain.js';
import type { NodeChange, NodeUpgrade } from './node-upgrade.js';
import {
  awaitsUnload,
  buildVersionLabel,
  hasUnresolvedFailure,
  type ManagedModule,
  type MemberNode,
} from './spoke-state.js';

export interface NodeContext {
  node: NodeInfo;
  upgrade: NodeUpgrade;
  /** Undefined if the Module no longer exists, or has no `container.version`. */
  module: ManagedModule | undefined;
  /** Undefined if the node's pods have not been listed. */
  pods: readonly NodePod[] | undefined;
  /** Whether a drain must be aborted: another node has failed, or the cordon would remove a Module. */
  mustAbortDrain: boolean;
  now: number;
}

export interface NodeStep {
  change?: NodeChange;
  evictions?: NodePod[];
}

const RELOADING_CAUSE: NodeCause = { reason: 'Reloading', message: 'KMM is replacing the driver' };

export function advanceNode(context: NodeContext): NodeStep {
  const { node, upgrade, module } = context;
  const member = module?.members.get(node.name);
  if (!module || !member) return releaseNode(context);
  if (upgrade.phase === 'Draining') return advanceDrain(context, module, member);
  if (upgrade.phase === 'Reloading') return advanceReload(context, module, member);
  if (hasUnresolvedFailure(node, module)) return {};
  // `planUpgrades` starts another drain once no hold or blocker applies.
  if (module.instruction && member.isMatching && awaitsUnload(member, module)) return {};
  // A retry of a failed reload verifies the node again, so that the next node does not start in the meantime.
  const isRetry = upgrade.phase === 'ReloadFailed' && member.labelledVersion === module.version;
  return isRetry && module.instruction ? startReload(context, module) : releaseNode(context);
}

function advanceDrain(context: NodeContext, module: ManagedModule, member: MemberNode): NodeStep {
  const { node, upgrade, pods, mustAbortDrain, now } = context;
  const { instruction, version } = module;
  if (!instruction || mustAbortDrain || upgrade.version !== version) return releaseNode(context);
  if (member.labelledVersion === version && !awaitsUnload(member, module)) return startReload(context, module);
  if (!node.isCordoned) return updateNode(context, { ownsCordon: true }, { isCordoned: true });
  if (!pods) return {};

  const remainingPods = selectDrainedPods(pods, upgrade.startedAt, instruction.podSelector);
  if (remainingPods.length === 0) return startReload(context, module);
  const podNames = remainingPods.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`).sort();
  const podList = `${formatCount(podNames.length, 'pod')}: ${formatList(podNames)}`;
  if (now >= upgrade.deadline) {
    const message = `The drain timed out after ${instruction.drainTimeoutMs / 1000}s, blocked by ${podList}`;
    return failNode(context, 'DrainFailed', { reason: 'DrainTimeout', message });
  }
  const cause = { reason: 'Draining', message: `Waiting for the eviction of ${podList}` };
  return {
    ...(cause.message !== upgrade.cause.message && updateNode(context, { cause })),
    evictions: remainingPods.filter(({ metadata }) => !metadata.deletionTimestamp),
  };
}

function advanceReload(context: NodeContext, module: ManagedModule, member: MemberNode): NodeStep {
  const { node, upgrade, now } = context;
  const { state, cause } = member.status;
  // Requires `configuredDriver`: without it KMM is about to unload the driver, as after a reverted version label.
  if ((state === 'Ready' || state === 'AwaitingVersion') && member.configuredDriver) return releaseNode(context);
  // Pods can have started since the drain, as before a retry. A released node is drained again before its label changes.
  const isDrained = upgrade.ownsCordon && node.isCordoned;
  if (member.labelledVersion !== module.version && member.hasDriver && !isDrained) return releaseNode(context);
  // KMM loads only the Module's current version, so a rollback or a further edit restarts the reload.
  if (member.labelledVersion !== module.version || upgrade.version !== module.version)
    return startReload(context, module);
  if (now >= upgrade.deadline) {
    const message = `Version ${upgrade.version} was not ready before the timeout: ${cause?.message ?? state}`;
    return failNode(context, 'ReloadFailed', { reason: 'ReloadTimeout', ...cause, message });
  }
  // Another client uncordoned the node, so the agent does not own a later cordon.
  return upgrade.ownsCordon && !node.isCordoned ? updateNode(context, { ownsCordon: false }) : {};
}

/** With no instruction, the node keeps its deadline. */
function startReload(context: NodeContext, module: ManagedModule): NodeStep {
  const { instruction, version } = module;
  const timingFields = instruction && {
    attempt: Math.max(instruction.attempt, context.upgrade.attempt),
    deadline: context.now + instruction.reloadTimeoutMs,
  };
  return updateNode(
    context,
    { phase: 'Reloading', version, cause: RELOADING_CAUSE, ...timingFields },
    { labels: buildVersionLabel(module) },
  );
}

function failNode(context: NodeContext, phase: NodeUpgrade['phase'], cause: NodeCause): NodeStep {
  return updateNode(context, { phase, cause, ownsCordon: false }, getUncordonChange(context));
}

function releaseNode(context: NodeContext): NodeStep {
  return { change: { node: context.node.name, upgrade: undefined, ...getUncordonChange(context) } };
}

function updateNode(
  { node, upgrade }: NodeContext,
  upgradeChanges: Partial<NodeUpgrade>,
  fields?: Partial<NodeChange>,
): NodeStep {
  return { change: { node: node.name, upgrade: { ...upgrade, ...upgradeChanges }, ...fields } };
}

const getUncordonChange = ({ upgrade }: NodeContext): Partial<NodeChange> =>
  upgrade.ownsCordon ? { isCordoned: false } : {};
