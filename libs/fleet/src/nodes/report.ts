/** The report that a spoke's agent publishes. These types are the wire format: see `REPORT_VERSION`. */
import type { PodRole } from '../diagnosis/diagnosis.js';

/** Increment for any change that an older hub would misread. An added optional field needs no increment. */
export const REPORT_VERSION = 1;
/** The size limit of an encoded report, in UTF-8 bytes. */
export const MAX_REPORT_BYTES = 128 * 1024;
/** The maximum interval between two reports of a working agent. */
export const HEARTBEAT_INTERVAL_MS = 3 * 60_000;

export const NODE_STATES = [
  /** The node runs the Module's current driver and plugin. */
  'Ready',
  /** The node runs the earlier `container.version` that its version label names. Healthy, but not up to date. */
  'AwaitingVersion',
  /** The node is being drained or reloaded by the agent. */
  'Upgrading',
  /** The node's drain or reload has timed out, which stops the cluster's upgrade. */
  'UpgradeFailed',
  /** The node runs the driver or the plugin of an earlier revision. */
  'Outdated',
  /** The node has no driver under its current boot ID. */
  'NotLoaded',
  /** The node has no driver, because no mapping matches its kernel. */
  'Unmapped',
  /** The node has its driver, if the Module has one, but the plugin does not work. */
  'PluginNotReady',
  /** The node has a driver that KMM is unloading or must unload, and that no new revision replaces. */
  'Unloading',
  /** The node is selected but not Ready, so what it runs is unknown. */
  'NotReady',
  /** The node is selected, but cordoned or tainted deliberately. Not a failure. */
  'Excluded',
] as const;
export type NodeState = (typeof NODE_STATES)[number];

export const isHealthyState = (state: NodeState): boolean =>
  state === 'Ready' || state === 'AwaitingVersion' || state === 'Excluded';

export interface NodeCause {
  /** Not an enumeration: a reason from the kubelet is passed through. */
  reason: string;
  message: string;
  /** Set if the cause is that of a pod, in which case `getPodRemedy(reason)` applies. */
  role?: PodRole | undefined;
}

export interface NodeStatus {
  state: NodeState;
  /** Absent only in a group that was merged to fit `MAX_REPORT_BYTES`. */
  kernel?: string | undefined;
  /** The driver image that is loaded under the node's current boot ID. */
  image?: string | undefined;
  /** The `container.version` of the loaded driver. */
  version?: string | undefined;
  /** The image of the node's plugin pod. */
  pluginImage?: string | undefined;
  cause?: NodeCause | undefined;
}

export interface NodeSet {
  /** The number of nodes, even if `names` is truncated. */
  count: number;
  /** Sorted. Has fewer than `count` entries if the report was truncated. */
  names: string[];
}

export interface NodeGroup extends NodeStatus, NodeSet {
  /** Set if the group was merged to fit `MAX_REPORT_BYTES`, and lacks the `image` or `pluginImage` that its nodes run. */
  hasOmittedImages?: true | undefined;
}

/** `Deselected` means that an edit of the Module's selector or tolerations removed the node. */
export const DEPARTURE_REASONS = ['Deleted', 'Relabelled', 'Cordoned', 'Tainted', 'NotReady', 'Deselected'] as const;
export type DepartureReason = (typeof DEPARTURE_REASONS)[number];

/** Nodes that left `matching` and have not returned. */
export interface DepartureGroup extends NodeSet {
  reason: DepartureReason;
  /** Epoch milliseconds on the spoke's clock. */
  leftAt: number;
}

export interface ModuleNodeCounts {
  /** Nodes that match the Module's selector. */
  selected: number;
  /** Selected nodes that are Ready and whose taints the Module tolerates. */
  matching: number;
  /** Matching nodes that run the current driver, or the version of their label. 0 without a `moduleLoader`. */
  loaded: number;
  /** Matching nodes whose plugin is current and ready. 0 without a plugin. */
  pluginReady: number;
}

export interface ModuleReport {
  name: string;
  namespace: string;
  /** See `compareSpecHash`. */
  specHash: string;
  isTerminating: boolean;
  counts: ModuleNodeCounts;
  /** Every selected node, and every other node that still has the driver. Unhealthy groups come first. */
  groups: NodeGroup[];
  /** Covers at least the last 24 hours. See `restoreMembership` for a restart of the agent. */
  departures: DepartureGroup[];
  /** Present if the Module stays on a cordoned node. */
  toleratesCordon?: true | undefined;
  /** The `attempt` of the upgrade instruction that the agent has for the Module. */
  upgradeAttempt?: number | undefined;
}

export interface SpokeReport {
  version: typeof REPORT_VERSION;
  /** Epoch milliseconds on the spoke's clock. */
  reportedAt: number;
  /** Whether the spoke serves KMM's Module type. */
  isKmmInstalled: boolean;
  /** Every Module on the spoke, including those that the hub did not deliver. */
  modules: ModuleReport[];
  /** Modules that are invalid or exceed `MAX_REPORT_BYTES`. Unless this is 0, a Module that is not listed may exist. */
  omittedModuleCount: number;
  /** The `releaseId` of the upgrade instructions, once the agent has released every node. */
  releasedId?: number | undefined;
}

export const sumCounts = (nodeSets: readonly NodeSet[]): number => nodeSets.reduce((sum, { count }) => sum + count, 0);

export const isLoss = ({ reason }: Pick<DepartureGroup, 'reason'>): boolean =>
  reason === 'NotReady' || reason === 'Deselected';

/** Counts the nodes that failed or were deselected at or after `startTime`. */
export function countLostNodes({ departures }: ModuleReport, startTime: number): number {
  return sumCounts(departures.filter((group) => group.leftAt >= startTime && isLoss(group)));
}

/** Counts the nodes that an administrator took out of `matching` at or after `startTime`. They are not a node loss. */
export function countDeliberateDepartures({ departures }: ModuleReport, startTime: number): number {
  return sumCounts(departures.filter((group) => group.leftAt >= startTime && !isLoss(group)));
}
