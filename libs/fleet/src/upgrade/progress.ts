/** Adds the progress of node upgrades to the input of the node rule, and so to the report. */
import type { ModuleState, NodeInput } from '../nodes/input.js';
import type { NodeCause } from '../nodes/report.js';
import { isInProgress } from './node-upgrade.js';
import { planUpgrades } from './plan-upgrades.js';
import { formatModuleKey, hasUpgrades, type SpokeState } from './spoke-state.js';

/** `writeError` is why the agent's last attempt to apply its plan failed. */
export function addUpgradeProgress(state: SpokeState, writeError?: string): readonly ModuleState[] {
  const { instructions, modules } = state;
  if (!hasUpgrades(state)) return modules;
  const { waitCauses } = planUpgrades(state);
  const errorCause = writeError === undefined ? undefined : { reason: 'AgentError', message: writeError };
  return modules.map(({ input, nodes: moduleNodes }) => {
    const key = formatModuleKey(input);
    const upgradeAttempt = instructions.modules.find((instruction) => formatModuleKey(instruction) === key)?.attempt;
    const getProgress = ({ name, upgrade }: NodeInput): NodeInput['progress'] => {
      const waitProgress = toWaitProgress(waitCauses.get(key)?.get(name), errorCause);
      if (upgrade?.module !== key) return waitProgress;
      if (isInProgress(upgrade)) return { state: 'Upgrading', cause: errorCause ?? upgrade.cause };
      const isCurrent =
        upgrade.version === input.spec.moduleLoader?.container.version && upgrade.attempt >= (upgradeAttempt ?? 0);
      if (isCurrent) return { state: 'UpgradeFailed', cause: upgrade.cause };
      // The rollout admits no cluster that has an `Upgrading` node, so a retry that waits must report its cause.
      return waitProgress ? toRetryProgress(waitProgress) : { state: 'Upgrading', cause: upgrade.cause };
    };
    return {
      input: { ...input, upgradeAttempt },
      nodes: moduleNodes.map((node) => ({ ...node, progress: getProgress(node) })),
    };
  });
}

function toWaitProgress(cause: NodeCause | undefined, errorCause: NodeCause | undefined): NodeInput['progress'] {
  // A missing image is a fault of the revision, so the rollout's deadline must run.
  if (cause?.reason === 'ImageNotPulled') return { state: 'Outdated', cause };
  return cause && { state: 'AwaitingVersion', cause: cause.reason === 'UpgradeQueued' ? (errorCause ?? cause) : cause };
}

/** KMM has stopped the node's plugin and is unloading its driver, so a hold must not make the node healthy. */
function toRetryProgress({ state, cause }: NonNullable<NodeInput['progress']>): NodeInput['progress'] {
  if (state !== 'AwaitingVersion' || cause.reason === 'UpgradeQueued') return { state, cause, isRetry: true };
  const message = `The reload has failed, and its retry cannot start: ${cause.message}`;
  return { state, cause: { reason: 'RetryHeld', message }, isRetry: true };
}

/** The `releaseId` to report: defined once the hub has requested a release, and no node has an upgrade's state. */
export function getReleasedId({ instructions, nodes }: Pick<SpokeState, 'instructions' | 'nodes'>): number | undefined {
  return nodes.some(({ upgrade }) => upgrade) ? undefined : instructions.releaseId;
}
