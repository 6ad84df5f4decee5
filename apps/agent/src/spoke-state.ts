/** Joins the views in `snapshot` into the input of `buildModuleReport` and `planUpgrades`. */
import type { ModuleState, NodeInput, PluginPod } from '#fleet/nodes/input.js';
import type { NodeCause } from '#fleet/nodes/report.js';
import type { SpokeState } from '#fleet/upgrade/spoke-state.js';
import { findMissingDeviceClasses, isDaemonSetCurrent } from './plugin-spec.js';
import { getModuleKey, type DaemonSetView, type ModuleView, type PodView, type SpokeSnapshot } from './views.js';

export function buildSpokeState(snapshot: SpokeSnapshot, now: number): SpokeState {
  const podsByModule = Map.groupBy(snapshot.pods, ({ moduleKey }) => moduleKey);
  const modules = snapshot.modules
    .toSorted((a, b) => (getModuleKey(a) < getModuleKey(b) ? -1 : 1))
    .map((module) => buildModuleState(module, snapshot, podsByModule.get(getModuleKey(module)) ?? []));
  return { instructions: snapshot.instructions, nodes: snapshot.nodes, modules, now };
}

function buildModuleState(module: ModuleView, snapshot: SpokeSnapshot, pods: PodView[]): ModuleState {
  const key = getModuleKey(module);
  const { spec } = module;
  const currentDaemonSets = snapshot.daemonSets.filter(
    (daemonSet) => daemonSet.moduleKey === key && isDaemonSetCurrent(daemonSet, spec),
  );
  const pluginRole = spec.dra ? 'dra' : 'device-plugin';
  const configsByNode = new Map(snapshot.nodeConfigs.map((config) => [config.nodeName, config]));
  const podsByNode = Map.groupBy(pods, ({ nodeName }) => nodeName);
  const nodes = snapshot.nodes.map((node): NodeInput => {
    const config = configsByNode.get(node.name);
    const nodePods = podsByNode.get(node.name) ?? [];
    const worker = nodePods.find(({ action }) => action);
    const pluginPods = nodePods.filter(({ role, daemonSetName }) => role === pluginRole && daemonSetName);
    return {
      ...node,
      configuredDriver: config?.configuredDrivers[key],
      loadedDriver: nodePods.some(({ hasUnloaded }) => hasUnloaded) ? undefined : config?.loadedDrivers[key],
      worker: worker?.action && { action: worker.action, cause: worker.cause },
      plugin: selectPluginPod(pluginPods, currentDaemonSets),
    };
  });
  const moduleInput = {
    ...module,
    missingImages: getMissingImages(key, snapshot, pods),
    pulledImages: snapshot.imageConfigs.find(({ moduleKey }) => moduleKey === key)?.pulledImages,
    isServiceAccountMissing: isServiceAccountMissing(module, snapshot),
    isDaemonSetOutdated: currentDaemonSets.length === 0,
    missingDeviceClasses: findMissingDeviceClasses(spec, snapshot.deviceClasses),
  };
  return { input: moduleInput, nodes };
}

/** Prefers a pod that is neither terminating nor failed, and then a pod with a failure `cause`. */
function selectPluginPod(pods: PodView[], currentDaemonSets: DaemonSetView[]): PluginPod | undefined {
  const pod =
    pods.find(({ isTerminatingOrFailed }) => !isTerminatingOrFailed) ?? pods.find(({ cause }) => cause) ?? pods[0];
  if (!pod) return undefined;
  const isCurrent = currentDaemonSets.some(
    ({ name, templateGeneration, isFullyUpdated }) =>
      name === pod.daemonSetName && (isFullyUpdated || templateGeneration === pod.templateGeneration),
  );
  return { image: pod.image, isCurrent, isReady: pod.isReady, cause: pod.cause };
}

function isServiceAccountMissing({ namespace, spec }: ModuleView, { serviceAccountKeys }: SpokeSnapshot): boolean {
  const name = spec.moduleLoader?.serviceAccountName;
  return !!name && !serviceAccountKeys.includes(getModuleKey({ namespace, name }));
}

function getMissingImages(key: string, { imageConfigs }: SpokeSnapshot, pods: PodView[]): Map<string, NodeCause> {
  const causes = new Map<string, NodeCause>();
  for (const [image, state] of imageConfigs.find(({ moduleKey }) => moduleKey === key)?.missingImages ?? []) {
    const pullPod = pods.find((pod) => pod.role === 'image-pull' && pod.image === image && pod.cause);
    const message = `The spoke has not pulled image ${image}${state ? `: its state is ${state}` : ''}`;
    causes.set(image, pullPod?.cause ?? { reason: 'ImageNotPulled', message });
  }
  return causes;
}
