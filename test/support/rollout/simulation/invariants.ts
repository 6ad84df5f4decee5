import { parseDuration } from '#fleet/duration.js';
import { hasLabels } from '#fleet/model/label-selector.js';
import { assignWaves } from '#fleet/rollout/waves.js';
import type { FleetSimulation, Invariant } from './fleet-simulation.js';
import { isPinned, createPinInvariant } from './pins.js';
import { createRemovalInvariant } from './removals.js';

/** Each invariant derives its expectation from the operations and the works, and reads no controller state. */
export type InvariantFactory = (simulation: FleetSimulation) => Invariant;

const hasDefect = (tag: string): boolean => tag.includes('-');
const getSoakMs = ({ policy }: FleetSimulation): number => parseDuration(policy.rollout!.soak!)!;

function listFirstWave(simulation: FleetSimulation): string[] {
  const { clusters, selector, policy } = simulation;
  const selectedClusters = [...clusters.values()]
    .map(({ metadata: { name, labels = {} } }) => ({ name, labels, isPinned: isPinned(simulation, name) }))
    .filter(({ labels }) => hasLabels(labels, selector));
  return assignWaves(policy.rollout?.waves ?? [], selectedClusters)[0]!.clusters.map(({ name }) => name);
}

/** No cluster past the first wave gets a revision that neither passed anywhere nor was approved. */
const createEvidenceInvariant: InvariantFactory = (simulation) => {
  /** Tags that passed, were approved, or were released with no policy. */
  const releasedTags = new Set([simulation.tag]);
  const deliveredTags = new Set<string>();
  /** The clusters that were in the first wave while each tag was the module's. */
  const firstWaves = new Map<string, Set<string>>();
  const deliveryTimes = new Map<string, number>();
  const recordPass = (cluster: string, tag: string | undefined): void => {
    const hasSoaked = simulation.now >= (deliveryTimes.get(cluster) ?? 0) + getSoakMs(simulation);
    if (tag && hasSoaked && !hasDefect(tag)) releasedTags.add(tag);
  };
  const recordModule = (): void => {
    const { tag, hasPolicy } = simulation;
    if (!hasPolicy && !deliveredTags.has(tag)) releasedTags.add(tag);
    const firstWave = firstWaves.getOrInsertComputed(tag, () => new Set());
    for (const cluster of listFirstWave(simulation)) firstWave.add(cluster);
  };
  return {
    afterOperation: recordModule,
    onAction(action, { wave }) {
      const isReleasedWithoutPolicy = !simulation.hasPolicy && (action === 'retry' || action === 'resume');
      if (wave !== undefined || isReleasedWithoutPolicy) releasedTags.add(simulation.tag);
    },
    onWorkChange({ cluster, previousTag, tag }) {
      recordModule();
      recordPass(cluster, previousTag);
      deliveryTimes.set(cluster, simulation.now);
      for (const entry of simulation.tags) recordPass(...entry);
      if (!tag) return;
      deliveredTags.add(tag);
      if (releasedTags.has(tag) || firstWaves.get(tag)?.has(cluster)) return;
      throw new Error(`${cluster} is past the first wave and got ${tag}, which neither passed nor was approved`);
    },
  };
};

/** Between a pause and its end, no cluster is updated to the module's revision, whatever is edited or deleted. */
const createPauseInvariant: InvariantFactory = (simulation) => {
  let isPaused = false;
  return {
    onAction(action) {
      if (action !== 'approve' && action !== 'skip') isPaused = action === 'pause';
    },
    afterOperation(name) {
      if (name === 'lose state') isPaused = false;
    },
    onWorkChange({ cluster, previousTag, tag }) {
      if (isPaused && previousTag && tag === simulation.tag) throw new Error(`${cluster} got ${tag} during a pause`);
    },
  };
};

/** At most `maxConcurrency` updated clusters soak at once. It holds only while every cluster is healthy. */
export const createConcurrencyInvariant: InvariantFactory = (simulation) => {
  const maxConcurrency = Number(simulation.policy.rollout?.maxConcurrency ?? Infinity);
  const updateTimes = new Map<string, number>();
  return {
    onWorkChange({ cluster, previousTag, tag }) {
      if (previousTag && tag === simulation.tag) updateTimes.set(cluster, simulation.now);
      const soakingClusters = [...updateTimes].filter(
        ([name, updateTime]) =>
          simulation.tags.get(name) === simulation.tag && simulation.now < updateTime + getSoakMs(simulation),
      );
      if (soakingClusters.length > maxConcurrency)
        throw new Error(`${soakingClusters.length} clusters are soaking, and maxConcurrency is ${maxConcurrency}`);
    },
  };
};

/** The invariants that hold under every operation. */
export const INVARIANTS: InvariantFactory[] = [
  createEvidenceInvariant,
  createPauseInvariant,
  createRemovalInvariant,
  createPinInvariant,
];
