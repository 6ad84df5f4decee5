/** The events that the invariants read. Only the `…Reported` events come from the service's REST responses. */
import type { Tag } from './fleet.js';

interface TargetRef {
  module: string;
  cluster: string;
}

/** From the API server's audit log: the service wrote a work. */
export interface WorkWritten extends TargetRef {
  type: 'workWritten';
  isCreated: boolean;
  generation: number;
  revision: string | undefined;
  tag: Tag;
}

export interface WorkDeleted extends TargetRef {
  type: 'workDeleted';
}

/** From the simulator's watch, because an API server that is killed can store a write without logging it. */
export interface RevisionObserved {
  type: 'revisionObserved';
  module: string;
  revision: string;
  tag: Tag;
}

export interface NodeSnapshot {
  name: string;
  isCordoned: boolean;
  /** The driver that the node runs. Undefined if it has none, or has crashed. */
  tag: Tag | undefined;
  /** The value of KMM's version label. */
  labelledTag: Tag | undefined;
}

/** From the simulator: the state of one module on the nodes of one cluster. */
export interface NodesChanged extends TargetRef {
  type: 'nodesChanged';
  /** The image tag of the Module on the spoke. Undefined if there is none. */
  tag: Tag | undefined;
  nodes: NodeSnapshot[];
  /** False while the cluster is offline or its agent is stopped. */
  isReporting: boolean;
}

/** From REST: a target that is Healthy or up to date. */
export interface TargetReported extends TargetRef {
  type: 'targetReported';
  revision: string;
  isHealthy: boolean;
  isUpToDate: boolean;
  isStale: boolean;
}

export interface Freeze {
  region: string;
  startTime: number;
  endTime: number;
}

/**
 * The pins, offline clusters and freeze in effect. A restriction is added after the service has observed it, and is
 * removed before the edit that ends it.
 */
export interface Restrictions {
  pinnedClusters: string[];
  offlineClusters: string[];
  freeze: Freeze | undefined;
}

export type EventBody =
  | WorkWritten
  | WorkDeleted
  | RevisionObserved
  | NodesChanged
  | TargetReported
  | ({ type: 'restrictionsChanged' } & Restrictions)
  | { type: 'waveApproved'; module: string; revision: string }
  | { type: 'removalsApproved'; module: string; clusters: string[] }
  | { type: 'actionRequested'; module: string; revision: string; action: string }
  | { type: 'phaseReported'; module: string; revision: string; phase: string }
  | { type: 'stateLost'; module: string }
  | { type: 'clockStepped'; offsetMs: number }
  | { type: 'roundEnded' };

/** `timestamp` is in epoch milliseconds on the system clock, which the clock step fault does not change. */
export type SoakEvent = EventBody & { timestamp: number };

export type EventRecorder = (event: EventBody) => void;

/** Receives the events in chronological order, and returns a message for each violation. */
export type Invariant = (event: SoakEvent) => string | undefined | void;

export const toTargetKey = ({ module, cluster }: TargetRef): string => `${module}/${cluster}`;
