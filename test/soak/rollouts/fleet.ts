/** The modules whose policies have waves and limits, and the simulated clusters that they select. */
import type { Labels } from '#fleet/model/object.js';

export interface RolloutModule {
  name: string;
  maxRemovals: number;
  soakMs: number;
  onFailure: 'Halt' | 'Rollback';
  /** The wave after the canaries needs an approval. */
  hasManualWave?: boolean;
  /** The module has `container.version` and `rollout.nodes`. */
  isUpgradedByNode?: boolean;
}

export interface SimulatedCluster {
  name: string;
  /** The first wave is `canary`. The ring `late` has the scheduled window. */
  ring: 'canary' | 'early' | 'late';
  /** Each freeze applies to one region. */
  region: string;
  timeZone: { name: string; utcOffsetMinutes: number };
}

/** A revision's image tag: `v7`, or `v7-DEFECT` for one that fails on every cluster. The number never decreases. */
export type Tag = string;
export const DEFECTS = ['unloadable', 'unpullable', 'crashing'] as const;

export const ROLLOUT_MODULES: readonly RolloutModule[] = [
  { name: 'gpu', maxRemovals: 2, soakMs: 2000, onFailure: 'Rollback' },
  { name: 'nic', maxRemovals: 1, soakMs: 0, onFailure: 'Halt', hasManualWave: true },
  { name: 'nvme', maxRemovals: 1, soakMs: 0, onFailure: 'Rollback', isUpgradedByNode: true },
];

export const REGIONS = ['east', 'west'];
export const MAX_UNAVAILABLE_NODES = 2;
export const PINNED_LABELS: Labels = { certified: 'true' };

/** Kathmandu's UTC offset is an odd number of minutes, so its windows are open while those in UTC are closed. */
const TIME_ZONES = [
  { name: 'UTC', utcOffsetMinutes: 0 },
  { name: 'Asia/Kathmandu', utcOffsetMinutes: 345 },
];

export const SIMULATED_CLUSTERS: readonly SimulatedCluster[] = Array.from({ length: 12 }, (_, index) => ({
  name: `site-${index}`,
  ring: index < 2 ? 'canary' : index < 8 ? 'early' : 'late',
  region: REGIONS[index % 2]!,
  timeZone: TIME_ZONES[Number(index >= 10)]!,
}));

export const findSimulatedCluster = (name: string): SimulatedCluster | undefined =>
  SIMULATED_CLUSTERS.find((simulatedCluster) => simulatedCluster.name === name);
export const findModule = (name: string): RolloutModule | undefined =>
  ROLLOUT_MODULES.find((module) => module.name === name);

export const getTagNumber = (tag: Tag): number => Number.parseInt(tag.slice(1));
export const getDefect = (tag: Tag): string | undefined => tag.split('-')[1];
export const getImageTag = (image: string): Tag => image.split(':')[1]!;
