import { formatList } from '../text.js';
import { getVersionLabel } from './driver.js';
import { getEligibility, type Eligibility } from './eligibility.js';
import type { Driver, ModuleInput, NodeInput } from './input.js';
import type { NodeCause, NodeState, NodeStatus } from './report.js';

/** The causes that no pod reports, by reason. */
const CAUSE_MESSAGES = {
  Cordoned: 'The node is cordoned',
  Tainted: 'The node has a taint that the Module does not tolerate',
  NodeNotReady: 'The node is not Ready',
  ModuleTerminating: 'The Module is being deleted on the spoke',
  KernelUnmapped: "No kernel mapping matches the node's kernel",
  VersionLabelMissing: 'The Module sets container.version, and the node has no version label',
  VersionLabelMismatch: "The node's version label names neither container.version nor the loaded version",
  NotConfigured: 'KMM has not configured the node for this revision. If this persists, check that KMM is running',
  WorkerPodMissing: "KMM has not created a worker pod. If this persists, read KMM's log",
  ServiceAccountMissing:
    'moduleLoader.serviceAccountName does not exist on the spoke, so KMM cannot load the driver again',
  LoadPending: 'The worker pod has not finished loading the driver',
  UnloadPending: 'The driver has not been unloaded yet',
  DaemonSetOutdated: "KMM has not applied the plugin's current spec to its DaemonSet. If this persists, read KMM's log",
  PluginPodMissing: 'The node has no plugin pod',
  PluginPodOutdated: 'The plugin pod is of an earlier revision',
  PluginPodNotReady: 'The plugin pod is not ready',
};

const buildCause = (reason: keyof typeof CAUSE_MESSAGES): NodeCause => ({ reason, message: CAUSE_MESSAGES[reason] });

interface ComponentStatus {
  state: NodeState;
  cause?: NodeCause;
}

export interface NodeEvaluation {
  status: NodeStatus;
  eligibility: Eligibility;
  isLoaded: boolean;
  isPluginReady: boolean;
}

/**
 * Evaluates what `node` runs of `module`. `expectedDriver` is `getExpectedDriver(module, node.kernel)`. Returns undefined if
 * the node is not selected and has no driver.
 */
export function evaluateNode(
  module: ModuleInput,
  node: NodeInput,
  expectedDriver?: Driver,
): NodeEvaluation | undefined {
  const eligibility = getEligibility(node, module.spec);
  const runningDriver = getRunningDriver(node);
  if (eligibility === 'NotSelected' && !runningDriver) return undefined;

  const { moduleLoader, devicePlugin, dra } = module.spec;
  const inactiveStatus = evaluateInactiveNode(module, node, eligibility);
  const driverStatus = !inactiveStatus && moduleLoader ? evaluateDriver(module, node, expectedDriver) : undefined;
  const isAwaitingVersion = driverStatus?.state === 'AwaitingVersion';
  const pluginStatus =
    !inactiveStatus && (devicePlugin ?? dra) ? evaluatePlugin(module, node, isAwaitingVersion) : undefined;
  const failedStatus = [driverStatus, pluginStatus].find((component) => component?.cause);
  const { state, cause } = applyProgress(inactiveStatus ?? failedStatus ?? driverStatus ?? { state: 'Ready' }, node);
  const pluginImage = node.isReady ? node.plugin?.image : undefined;
  return {
    status: {
      state,
      kernel: node.kernel,
      image: runningDriver?.image,
      version: runningDriver?.version,
      pluginImage,
      cause,
    },
    // A node that reboots during its upgrade counts as matching, because the upgrade timeout applies instead.
    eligibility: state === 'Upgrading' && eligibility === 'NotReady' ? 'Matching' : eligibility,
    isLoaded: driverStatus?.state === 'Ready' || isAwaitingVersion,
    isPluginReady: pluginStatus?.state === 'Ready',
  };
}

/** `progress` replaces `status` if the node's upgrade has started or is being retried, or if `status` is `AwaitingVersion`. */
function applyProgress(status: ComponentStatus, { progress }: NodeInput): ComponentStatus {
  const isStarted = progress?.state === 'Upgrading' || progress?.state === 'UpgradeFailed';
  return progress && (isStarted || progress.isRetry || status.state === 'AwaitingVersion') ? progress : status;
}

/** A reboot unloads the driver but leaves the NodeModulesConfig's status. Older KMM releases record no boot ID. */
export function getRunningDriver({ isReady, bootId, loadedDriver }: NodeInput): Driver | undefined {
  return isReady && (!loadedDriver?.bootId || loadedDriver.bootId === bootId) ? loadedDriver : undefined;
}

/** Returns undefined if `module` must run on `node`. */
function evaluateInactiveNode(
  module: ModuleInput,
  node: NodeInput,
  eligibility: Eligibility,
): ComponentStatus | undefined {
  if (eligibility === 'NotReady') return { state: 'NotReady', cause: buildCause('NodeNotReady') };
  if (eligibility === 'Matching' && !module.isTerminating) return undefined;
  const isExcluded = eligibility === 'Cordoned' || eligibility === 'Tainted';
  // Unloading an excluded node is expected, unless its worker pod fails.
  if (getRunningDriver(node) && (!isExcluded || node.worker?.cause)) return buildUnloadingStatus(node);
  return isExcluded
    ? { state: 'Excluded', cause: buildCause(eligibility) }
    : { state: 'NotLoaded', cause: buildCause('ModuleTerminating') };
}

function buildUnloadingStatus({ worker }: NodeInput): ComponentStatus {
  return { state: 'Unloading', cause: worker?.cause ?? buildCause('UnloadPending') };
}

function evaluateDriver(module: ModuleInput, node: NodeInput, expectedDriver: Driver | undefined): ComponentStatus {
  const runningDriver = getRunningDriver(node);
  if (!expectedDriver) return { state: runningDriver ? 'Outdated' : 'Unmapped', cause: buildCause('KernelUnmapped') };
  const labelVersion = expectedDriver.version && node.labels[getVersionLabel(module)];
  const isLabelCurrent = labelVersion === expectedDriver.version;
  const isExpectedDriver =
    runningDriver &&
    (!expectedDriver.version || (runningDriver.version ?? labelVersion) === labelVersion) &&
    (!isLabelCurrent || runningDriver.configHash === expectedDriver.configHash);
  if (isExpectedDriver && (isLabelCurrent || labelVersion)) {
    // KMM never cancels an unload pod, so after a rollback it still removes the driver as soon as that is not in use.
    if (node.worker?.action === 'Unload') return buildUnloadingStatus(node);
    // A new ServiceAccount reloads nothing, so its absence would otherwise show only at the next reboot.
    if (module.isServiceAccountMissing) return { state: 'Outdated', cause: buildCause('ServiceAccountMissing') };
    return { state: isLabelCurrent ? 'Ready' : 'AwaitingVersion' };
  }
  const state = runningDriver ? 'Outdated' : 'NotLoaded';
  if (isLabelCurrent) return { state, cause: node.worker?.cause ?? getPendingCause(module, node, expectedDriver) };
  if (!labelVersion) return { state, cause: node.worker?.cause ?? buildCause('VersionLabelMissing') };
  const isReloading = node.configuredDriver?.version === labelVersion;
  return {
    state,
    cause: node.worker?.cause ?? (isReloading ? getWorkerCause(module, node) : buildCause('VersionLabelMismatch')),
  };
}

/** Names the first step of KMM's sequence that is incomplete: pull the image, configure the node, run the worker. */
function getPendingCause(module: ModuleInput, node: NodeInput, expectedDriver: Driver): NodeCause {
  if (node.worker || node.configuredDriver?.configHash === expectedDriver.configHash)
    return getWorkerCause(module, node);
  return module.missingImages?.get(expectedDriver.image) ?? buildCause('NotConfigured');
}

function getWorkerCause({ isServiceAccountMissing }: ModuleInput, { worker }: NodeInput): NodeCause {
  if (worker) return buildCause(`${worker.action}Pending`);
  return buildCause(isServiceAccountMissing ? 'ServiceAccountMissing' : 'WorkerPodMissing');
}

/** A node that awaits a version label keeps the plugin of its version, so any ready pod is accepted there. */
function evaluatePlugin(module: ModuleInput, { plugin }: NodeInput, isAwaitingVersion: boolean): ComponentStatus {
  const outdatedCause = module.isDaemonSetOutdated && !isAwaitingVersion ? buildCause('DaemonSetOutdated') : undefined;
  if (!plugin) return { state: 'PluginNotReady', cause: outdatedCause ?? buildCause('PluginPodMissing') };
  if (!plugin.isReady) return { state: 'PluginNotReady', cause: plugin.cause ?? buildCause('PluginPodNotReady') };
  if (module.missingDeviceClasses?.length) {
    const message = `DeviceClass ${formatList(module.missingDeviceClasses)} is absent or has an earlier spec. If this persists, read KMM's log`;
    return { state: 'PluginNotReady', cause: { reason: 'DeviceClassMissing', message } };
  }
  if (plugin.isCurrent || isAwaitingVersion) return { state: 'Ready' };
  return { state: 'Outdated', cause: outdatedCause ?? buildCause('PluginPodOutdated') };
}
