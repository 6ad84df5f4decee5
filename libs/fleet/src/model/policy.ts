import type { LabelSelector } from './label-selector.js';
import type { Manifest } from './object.js';

/** An integer, or a percentage such as `10%`. */
export type IntOrPercent = number | string;

export interface Wave {
  name: string;
  selector?: LabelSelector;
  size?: IntOrPercent;
  approval?: 'Automatic' | 'Manual';
}

/** How the agent moves the nodes of one cluster to a new `container.version`. */
export interface NodeUpgradeSpec {
  maxUnavailable?: IntOrPercent;
  drain?: { podSelector?: LabelSelector; timeout?: string };
}

/** A PromQL query whose every result must be within `min` and `max` for a cluster to pass its soak. */
export interface MetricGate {
  name: string;
  query: string;
  min?: number;
  max?: number;
}

export interface RolloutSpec {
  analysis?: MetricGate[];
  waves?: Wave[];
  maxConcurrency?: IntOrPercent;
  soak?: string;
  progressDeadline?: string;
  maxFailures?: IntOrPercent;
  maxNodeLoss?: IntOrPercent;
  onFailure?: 'Halt' | 'Rollback';
  nodes?: NodeUpgradeSpec;
}

export const ACCESS_MODES = [
  'single-node-reader-only',
  'single-node-writer',
  'single-node-single-writer',
  'single-node-multi-writer',
] as const;
export type AccessMode = (typeof ACCESS_MODES)[number];

export interface HostVolume {
  volume: string;
  accessMode: AccessMode;
}

/** The clusters that `selector` matches keep their current revision. */
export interface Pin {
  selector: LabelSelector;
  reason?: string;
}

export interface PolicySpec {
  pins?: Pin[];
  rollout?: RolloutSpec;
  maxRemovals?: IntOrPercent;
  extraKernels?: string[];
  placementRef?: { namespace: string; name: string };
  hostVolumes?: HostVolume[];
  companions?: Manifest[];
}

export interface ModulePolicy extends Manifest {
  spec?: PolicySpec;
}
