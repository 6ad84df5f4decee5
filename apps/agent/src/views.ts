/** Reduces each watched object to the fields that the agent evaluates, so that other changes trigger no evaluation. */
import { UPGRADES_KEY } from '#fleet/agent/names.js';
import { getFailureCause } from '#fleet/diagnosis/cause.js';
import type { PodRole } from '#fleet/diagnosis/diagnosis.js';
import { getNodeName, getPodModule, getPodRole, WORKER_ACTION_LABEL, type Pod } from '#fleet/diagnosis/pod.js';
import { createLruMemo } from '#fleet/memo.js';
import type { ModuleSpec, SpokeModule } from '#fleet/model/module.js';
import { findCondition, type Condition, type ObjectMeta } from '#fleet/model/object.js';
import { hashDriverConfig, type DriverConfig } from '#fleet/nodes/driver.js';
import { toleratesCordon } from '#fleet/nodes/eligibility.js';
import type { Driver, NodeInfo, NodeInput, Taint } from '#fleet/nodes/input.js';
import type { NodeCause } from '#fleet/nodes/report.js';
import { normalizeKernel } from '#fleet/plan/kernel-mapping.js';
import { sanitizeText } from '#fleet/text.js';
import { decodeInstructions, type UpgradeInstructions } from '#fleet/upgrade/instructions.js';
import { decodeNodeUpgrade, UPGRADE_ANNOTATION } from '#fleet/upgrade/node-upgrade.js';

const MAX_MESSAGE_LENGTH = 400;

/** Most nodes have the same driver configuration, so each configuration is hashed and stored once. */
const driverCache = createLruMemo<Driver & { toleratesCordon: boolean }>(1000);

interface RawObject<Spec, Status> {
  metadata: ObjectMeta;
  spec?: Spec;
  status?: Status;
}

export const getModuleKey = ({ namespace, name }: Pick<ObjectMeta, 'namespace' | 'name'>): string =>
  `${namespace}/${name}`;

const getOwningModuleKey = (object: { metadata: ObjectMeta }): string =>
  getModuleKey({ namespace: object.metadata.namespace, name: getPodModule({ metadata: object.metadata }) });

export interface ModuleView {
  name: string;
  namespace: string;
  spec: ModuleSpec;
  isTerminating: boolean;
}

export function toModuleView({ metadata: { name, namespace = '', deletionTimestamp }, spec }: SpokeModule): ModuleView {
  return { name, namespace, spec, isTerminating: deletionTimestamp !== undefined };
}

export type RawNode = RawObject<
  { taints?: Taint[]; unschedulable?: boolean },
  { conditions?: Condition[]; nodeInfo?: { kernelVersion?: string; bootID?: string } }
>;

export function toNodeInfo({ metadata, spec, status }: RawNode): NodeInfo {
  return {
    name: metadata.name,
    labels: metadata.labels ?? {},
    kernel: normalizeKernel(status?.nodeInfo?.kernelVersion ?? ''),
    isReady: findCondition(status?.conditions, 'Ready')?.status === 'True',
    bootId: status?.nodeInfo?.bootID,
    taints: spec?.taints,
    isCordoned: spec?.unschedulable,
    upgrade: decodeNodeUpgrade(metadata.annotations?.[UPGRADE_ANNOTATION]),
  };
}

interface NodeConfigEntry extends Pick<ModuleSpec, 'tolerations'> {
  name: string;
  namespace: string;
  version?: string;
  bootId?: string;
  config?: DriverConfig;
}

interface NodeConfigEntries {
  modules?: NodeConfigEntry[];
}

export interface NodeConfigView {
  nodeName: string;
  /** This and `loadedDrivers` are keyed by `getModuleKey`. */
  configuredDrivers: Record<string, NodeInput['configuredDriver']>;
  loadedDrivers: Record<string, NodeInput['loadedDriver']>;
}

export function toNodeConfigView(nodeConfig: RawObject<NodeConfigEntries, NodeConfigEntries>): NodeConfigView {
  return {
    nodeName: nodeConfig.metadata.name,
    configuredDrivers: indexDrivers(nodeConfig.spec),
    loadedDrivers: indexDrivers(nodeConfig.status),
  };
}

function indexDrivers({ modules = [] }: NodeConfigEntries = {}): NodeConfigView['loadedDrivers'] {
  const drivers: NodeConfigView['loadedDrivers'] = {};
  for (const entry of modules) {
    const { config, version, bootId } = entry;
    if (!config?.containerImage) continue;
    const { containerImage: image, kernelVersion: kernel } = config;
    const isTolerant = toleratesCordon(entry);
    const driver = driverCache(JSON.stringify([config, version, isTolerant]), () => ({
      image,
      configHash: hashDriverConfig(config),
      kernel,
      version,
      toleratesCordon: isTolerant,
    }));
    drivers[getModuleKey(entry)] = bootId === undefined ? driver : { bootId, ...driver };
  }
  return drivers;
}

export interface ImageConfigView {
  moduleKey: string;
  /** The state of each required image that is not pulled. A state is undefined until a pull has ended. */
  missingImages: Map<string, string | undefined>;
  pulledImages: Set<string>;
}

type RawImageConfig = RawObject<
  { images?: { image: string }[] },
  { imagesStates?: { image: string; status: string }[] }
>;

export function toImageConfigView({ metadata, spec, status }: RawImageConfig): ImageConfigView {
  const statesByImage = new Map(status?.imagesStates?.map((entry) => [entry.image, entry.status]));
  const images = spec?.images?.map(({ image }) => [image, statesByImage.get(image)] as const) ?? [];
  return {
    moduleKey: getModuleKey(metadata),
    missingImages: new Map(images.filter(([, state]) => state !== 'Exists')),
    pulledImages: new Set(images.filter(([, state]) => state === 'Exists').map(([image]) => image)),
  };
}

export interface PodView {
  moduleKey: string;
  role: PodRole;
  nodeName: string;
  image: string;
  /** Set on a worker pod that has not succeeded. */
  action: 'Load' | 'Unload' | undefined;
  /** Whether this worker pod has unloaded the driver. KMM updates the NodeModulesConfig only later. */
  hasUnloaded: boolean;
  daemonSetName: string | undefined;
  templateGeneration: string | undefined;
  isReady: boolean;
  isTerminatingOrFailed: boolean;
  cause: NodeCause | undefined;
}

export function toPodView(pod: Pod & { metadata: ObjectMeta }): PodView {
  const { labels = {}, ownerReferences, deletionTimestamp } = pod.metadata;
  const role = getPodRole(pod);
  const cause = getFailureCause(pod);
  const action = labels[WORKER_ACTION_LABEL] as PodView['action'];
  const hasSucceeded = pod.status?.phase === 'Succeeded';
  const isTerminatingOrFailed = deletionTimestamp !== undefined || pod.status?.phase === 'Failed';
  return {
    moduleKey: getOwningModuleKey(pod),
    role,
    nodeName: getNodeName(pod),
    image: pod.spec?.containers?.[0]?.image ?? '',
    action: hasSucceeded ? undefined : action,
    hasUnloaded: hasSucceeded && action === 'Unload',
    daemonSetName: ownerReferences?.find(({ kind }) => kind === 'DaemonSet')?.name,
    templateGeneration: labels['pod-template-generation'],
    isReady: !isTerminatingOrFailed && findCondition(pod.status?.conditions, 'Ready')?.status === 'True',
    isTerminatingOrFailed,
    cause: cause && { reason: cause.reason, message: sanitizeText(cause.message, MAX_MESSAGE_LENGTH), role },
  };
}

export interface DaemonSetView {
  moduleKey: string;
  name: string;
  podSpec: object;
  templateGeneration: string | undefined;
  /** Whether every pod has the current template. A rollback keeps pods of an earlier `templateGeneration`. */
  isFullyUpdated: boolean;
}

type RawDaemonSet = RawObject<
  { template: { spec: object } },
  { observedGeneration?: number; currentNumberScheduled?: number; updatedNumberScheduled?: number }
>;

export function toDaemonSetView({ metadata, spec, status }: RawDaemonSet): DaemonSetView {
  return {
    moduleKey: getOwningModuleKey({ metadata }),
    name: metadata.name,
    podSpec: spec?.template.spec ?? {},
    templateGeneration: metadata.annotations?.['deprecated.daemonset.template.generation'],
    isFullyUpdated:
      status?.observedGeneration === metadata.generation &&
      status?.updatedNumberScheduled !== undefined &&
      status.updatedNumberScheduled === status.currentNumberScheduled,
  };
}

export interface DeviceClassView {
  name: string;
  spec: object;
}

export function toDeviceClassView({ metadata, spec }: RawObject<object, never>): DeviceClassView {
  return { name: metadata.name, spec: spec ?? {} };
}

export function toInstructions({ data }: { metadata: ObjectMeta; data?: Record<string, string> }): UpgradeInstructions {
  return decodeInstructions(data?.[UPGRADES_KEY]);
}

/** The agent's cached state of its spoke. */
export interface SpokeSnapshot {
  instructions: UpgradeInstructions;
  isKmmInstalled: boolean;
  modules: ModuleView[];
  nodes: NodeInfo[];
  nodeConfigs: NodeConfigView[];
  imageConfigs: ImageConfigView[];
  pods: PodView[];
  daemonSets: DaemonSetView[];
  deviceClasses: DeviceClassView[];
  /** Each key has the format `namespace/name`. */
  serviceAccountKeys: string[];
}
