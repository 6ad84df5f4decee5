/** Builds the objects that KMM and the kubelet create on a spoke. */
import { POD_MODULE_LABEL, ROLE_LABEL } from '#fleet/diagnosis/pod.js';
import type { ModuleSpec } from '#fleet/model/module.js';
import { NODE_CONFIGS, SPOKE_MODULES } from '#fleet/model/names.js';
import type { Labels, Manifest } from '#fleet/model/object.js';

export const KERNEL = '5.14.0-427.el9.x86_64';
export const MODULE_NAMESPACE = 'drivers';
export const DRIVER_IMAGE = 'registry.example.com/acme/drv:v1';
export const PLUGIN_IMAGE = 'registry.example.com/acme/plugin:v1';
const MODPROBE_SPEC = { moduleName: 'acme' };

export interface NodeOptions {
  labels?: Labels;
  kernel?: string;
  bootId?: string;
  isReady?: boolean;
  /** The keys of NoSchedule taints. */
  taints?: string[];
}

export function buildNode(name: string, options: NodeOptions = {}): Manifest {
  const { labels = { pool: 'gpu' }, kernel = KERNEL, bootId = 'boot-1', isReady = true, taints = [] } = options;
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, labels },
    spec: { taints: taints.map((key) => ({ key, effect: 'NoSchedule' })) },
    status: {
      nodeInfo: { kernelVersion: kernel, bootID: bootId },
      conditions: [{ type: 'Ready', status: isReady ? 'True' : 'Unknown' }],
    },
  };
}

export function buildSpokeModule(name: string, overrides: Partial<ModuleSpec> = {}): Manifest {
  const container = { modprobe: MODPROBE_SPEC, kernelMappings: [{ literal: KERNEL, containerImage: DRIVER_IMAGE }] };
  return {
    apiVersion: SPOKE_MODULES.apiVersion,
    kind: SPOKE_MODULES.kind,
    metadata: { name, namespace: MODULE_NAMESPACE },
    spec: { selector: { pool: 'gpu' }, moduleLoader: { container }, ...overrides },
  };
}

/** The NodeModulesConfig of a node that loaded each of `moduleNames` under the boot ID `boot-1`. */
export function buildNodeConfig(nodeName: string, moduleNames: readonly string[]): Manifest {
  const config = {
    kernelVersion: KERNEL,
    containerImage: DRIVER_IMAGE,
    modprobe: { ...MODPROBE_SPEC, dirName: '/opt' },
  };
  const modules = moduleNames.map((name) => ({ name, namespace: MODULE_NAMESPACE, config }));
  return {
    apiVersion: NODE_CONFIGS.apiVersion,
    kind: NODE_CONFIGS.kind,
    metadata: { name: nodeName },
    spec: { modules },
    status: { modules: modules.map((entry) => ({ ...entry, bootId: 'boot-1' })) },
  };
}

export const getPluginLabels = (moduleName: string, role = 'device-plugin'): Labels => ({
  [POD_MODULE_LABEL]: moduleName,
  [ROLE_LABEL]: role,
});

export function buildPluginDaemonSet(moduleName: string, container: object = { image: PLUGIN_IMAGE }): Manifest {
  const labels = getPluginLabels(moduleName);
  const annotations = { 'deprecated.daemonset.template.generation': '1' };
  return {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name: moduleName, namespace: MODULE_NAMESPACE, labels, annotations },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: 'plugin', ...container }] } },
    },
  };
}

export type PodState = 'Pending' | 'Succeeded' | 'Running' | 'CrashLoopBackOff' | 'ImagePullBackOff';

export function buildPodStatus(state: PodState, name = 'plugin', image = PLUGIN_IMAGE): object {
  if (state === 'Pending' || state === 'Succeeded') return { phase: state };
  const isReady = state === 'Running';
  const containerStatus = {
    name,
    image,
    ready: isReady,
    state: isReady ? { running: {} } : { waiting: { reason: state } },
    lastState: state === 'CrashLoopBackOff' ? { terminated: { exitCode: 1 } } : {},
  };
  return {
    phase: state === 'ImagePullBackOff' ? 'Pending' : 'Running',
    conditions: [{ type: 'Ready', status: isReady ? 'True' : 'False' }],
    containerStatuses: [containerStatus],
  };
}

export interface PodOptions {
  labels?: Labels;
  container?: { name: string; image: string };
  state?: PodState;
}

/** By default, a ready pod of `buildPluginDaemonSet(moduleName)`. */
export function buildModulePod(moduleName: string, nodeName: string, options: PodOptions = {}): Manifest {
  const { container = { name: 'plugin', image: PLUGIN_IMAGE }, state = 'Running' } = options;
  const labels = options.labels ?? { ...getPluginLabels(moduleName), 'pod-template-generation': '1' };
  const owner = { apiVersion: 'apps/v1', kind: 'DaemonSet', name: moduleName, uid: moduleName };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: `${moduleName}-${nodeName}`,
      namespace: MODULE_NAMESPACE,
      labels,
      ownerReferences: labels[ROLE_LABEL] ? [owner] : [],
    },
    spec: { nodeName, containers: [container] },
    status: buildPodStatus(state, container.name, container.image),
  };
}
