import { getExpectedDriver, getVersionLabel } from '#fleet/nodes/driver.js';
import { getEligibility, toleratesCordon } from '#fleet/nodes/eligibility.js';
import type { ModuleInput, NodeInfo, NodeInput, PluginPod } from '#fleet/nodes/input.js';
import type { NodeCause } from '#fleet/nodes/report.js';
import { normalizeKernel } from '#fleet/plan/kernel-mapping.js';
import type { NodeOutcome, SpokeBehavior, SpokeNode } from './kmm.js';

/** The driver, worker and plugin state of one Module on one node. */
export type NodeDriverState = Omit<NodeInput, keyof NodeInfo>;

const LOAD_FAILURE_CAUSE: NodeCause = {
  reason: 'ModprobeFailed',
  role: 'worker',
  message: 'modprobe: ERROR: could not insert module: Key was rejected by service',
};
const UNLOAD_FAILURE_CAUSE: NodeCause = { ...LOAD_FAILURE_CAUSE, message: 'modprobe: FATAL: Module is in use' };
const PLUGIN_CRASH_CAUSE: NodeCause = { reason: 'CrashLoopBackOff', message: 'The container exited with code 1' };

export function toNodeInfo(
  { name, labels, kernel, bootId = 'boot-1', isCordoned, upgrade }: SpokeNode,
  outcome?: NodeOutcome,
): NodeInfo {
  const isReady = outcome !== 'crashed';
  const taintNames = [...(isCordoned ? ['unschedulable'] : []), ...(isReady ? [] : ['unreachable'])];
  const taints = taintNames.map((taintName) => ({ key: `node.kubernetes.io/${taintName}`, effect: 'NoSchedule' }));
  return { name, labels, kernel: normalizeKernel(kernel), bootId, isReady, taints, isCordoned, upgrade };
}

/** Returns the state of `node` after KMM has configured it and its worker pod has run. */
export function reconcileDriver(
  module: ModuleInput,
  node: NodeInput,
  outcome: NodeOutcome | undefined,
): NodeDriverState {
  const { configuredDriver: previousDriver, loadedDriver, bootId } = node;
  if (!node.isReady) return { configuredDriver: previousDriver, loadedDriver };
  const isEligible = getEligibility(node, module.spec) === 'Matching' && !module.isTerminating;
  const expectedDriver = isEligible ? getExpectedDriver(module, node.kernel) : undefined;
  const awaitsVersion =
    expectedDriver?.version !== undefined && expectedDriver.version !== node.labels[getVersionLabel(module)];
  // The previous configuration applies until the image is pulled, and until the node's label names the new version.
  const configuredDriver =
    expectedDriver && (outcome === 'unconfigured' || awaitsVersion)
      ? previousDriver
      : expectedDriver && { toleratesCordon: toleratesCordon(module.spec), ...expectedDriver };
  const isRunning = loadedDriver !== undefined && loadedDriver.bootId === bootId;
  // KMM never cancels an unload pod.
  const mustUnload = node.worker?.action === 'Unload' || loadedDriver?.configHash !== configuredDriver?.configHash;
  if (outcome === 'inUse' && isRunning && mustUnload)
    return { configuredDriver, loadedDriver, worker: { action: 'Unload', cause: UNLOAD_FAILURE_CAUSE } };
  if (!configuredDriver) return {};
  if (outcome !== 'unloaded') return { configuredDriver, loadedDriver: { ...configuredDriver, bootId } };
  // The status from a previous boot is not cleared, and KMM counts it as available.
  return {
    configuredDriver,
    loadedDriver: isRunning ? undefined : loadedDriver,
    worker: { action: 'Load', cause: LOAD_FAILURE_CAUSE },
  };
}

/** Returns the plugin pod, which requires a loaded driver. With no `moduleLoader`, it also runs on a cordoned node. */
export function reconcilePlugin(
  { spec }: ModuleInput,
  node: NodeInput,
  outcome: NodeOutcome | undefined,
  { pluginCause = PLUGIN_CRASH_CAUSE, isKmmStopped, rejectsDaemonSet }: SpokeBehavior,
): PluginPod | undefined {
  const currentImage = (spec.dra ?? spec.devicePlugin)?.container.image;
  const image = isKmmStopped || rejectsDaemonSet ? node.plugin?.image : currentImage;
  if (!image || !outcome || !node.isReady || (spec.moduleLoader && !node.loadedDriver)) return undefined;
  const isReady = outcome === 'available' || outcome === 'inUse' || outcome === 'unconfigured';
  const cause = isReady
    ? undefined
    : { ...pluginCause, role: spec.dra ? ('dra' as const) : ('device-plugin' as const) };
  return { image, isCurrent: image === currentImage, isReady, cause };
}
