import type { Pin } from '#fleet/model/policy.js';
import { OPERATION_DELAYS_MS, type FleetSimulation, type Invariant, type Operation } from './fleet-simulation.js';

export const PIN: Pin = { selector: { matchLabels: { certified: 'yes' } } };

/** The time that a write can still be in flight after the controller has observed a pin. */
const PIN_DELAY_MS = OPERATION_DELAYS_MS[1]!;

export const isPinned = ({ clusters, hasPolicy, policy }: FleetSimulation, name: string): boolean =>
  hasPolicy && policy.pins !== undefined && clusters.get(name)?.metadata.labels?.certified === 'yes';

export async function setPinned(simulation: FleetSimulation, name: string, isCertified: boolean): Promise<void> {
  const labels = { certified: isCertified ? 'yes' : 'no' };
  simulation.addTrace(`  ${name} certified=${labels.certified}`);
  const { metadata } = simulation.clusters.get(name)!;
  metadata.labels = { ...metadata.labels, ...labels };
  await simulation.environment.labelCluster(name, labels);
}

/** Operations that require `PIN` in the policy's `pins`. */
export const PIN_OPERATIONS: Operation[] = [
  {
    name: 'toggle pin',
    weight: 4,
    run(simulation) {
      const [name, { metadata }] = simulation.random.pickItem([...simulation.clusters]);
      return setPinned(simulation, name, metadata.labels?.certified !== 'yes');
    },
  },
  {
    name: 'skip',
    weight: 2,
    async run(simulation) {
      const report = await simulation.environment.getRollout(simulation.module.name);
      const cluster = report?.failures[0]?.cluster ?? simulation.random.pickItem([...simulation.clusters.keys()]);
      if (report) await simulation.submitAction('skip', { revision: report.revision, cluster });
    },
  },
];

/** The work of a pinned cluster is neither updated, rolled back nor deleted. */
export function createPinInvariant(simulation: FleetSimulation): Invariant {
  const pinTimes = new Map<string, number>();
  return {
    afterOperation() {
      for (const name of new Set([...simulation.clusters.keys(), ...pinTimes.keys()])) {
        if (isPinned(simulation, name)) pinTimes.getOrInsert(name, simulation.now);
        else pinTimes.delete(name);
      }
    },
    onWorkChange({ cluster, previousTag, tag }) {
      const isInEffect = simulation.now >= (pinTimes.get(cluster) ?? Infinity) + PIN_DELAY_MS;
      if (previousTag && isInEffect && isPinned(simulation, cluster))
        throw new Error(`${cluster} is pinned, and changed from ${previousTag} to ${tag}`);
    },
  };
}
