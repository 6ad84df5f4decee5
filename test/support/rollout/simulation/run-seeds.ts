import type { Wave } from '#fleet/model/policy.js';
import { SeededRandom } from '#simulator/random.js';
import { MemoryEnvironment } from '../memory-environment.js';
import { FleetSimulation } from './fleet-simulation.js';
import { INVARIANTS } from './invariants.js';

/** Set SIMULATION_SCALE to multiply the number of seeds for a longer run, or SIMULATION_SEED to run one seed. */
export const SIMULATION_SCALE = Number(process.env.SIMULATION_SCALE ?? 1);

/** A fixed start time, so that a seed produces the same maintenance window states in every run. */
const START_TIME = Date.parse('2027-01-01T00:00Z');

const buildRingWave = (name: string): Wave => ({ name, selector: { matchLabels: { ring: name } } });
const WAVE_LISTS: Wave[][] = [
  [buildRingWave('canary')],
  [buildRingWave('canary'), { ...buildRingWave('early'), approval: 'Manual' }],
  [{ name: 'one', size: 1 }, buildRingWave('unused'), { name: 'third', size: '30%' }],
];

/** For each seed, calls `runScenario` on a fleet that runs `v1` under a random policy, and checks `INVARIANTS`. With an odd seed, the clusters run the agent. */
export async function runSeeds(
  seedCount: number,
  runScenario: (simulation: FleetSimulation) => Promise<void>,
): Promise<void> {
  const { SIMULATION_SEED } = process.env;
  const seeds = SIMULATION_SEED ? [Number(SIMULATION_SEED)] : Array(seedCount * SIMULATION_SCALE).keys();
  for (const seed of seeds) {
    const random = new SeededRandom(seed);
    const rollout = {
      waves: random.pickItem(WAVE_LISTS),
      maxConcurrency: random.pickItem([1, 2, undefined]),
      soak: '3s',
      progressDeadline: '20s',
      maxFailures: random.pickItem([0, 0, 1]),
      onFailure: random.pickItem(['Halt', 'Rollback'] as const),
    };
    const agent = seed % 2 === 1 ? { image: 'modfleet:1', pullSecrets: [] } : undefined;
    await using environment = await MemoryEnvironment.start({ agent }, START_TIME);
    using simulation = new FleetSimulation(environment, random, { rollout });
    try {
      await simulation.installModule();
      simulation.invariants.push(...INVARIANTS.map((createInvariant) => createInvariant(simulation)));
      await runScenario(simulation);
    } catch (cause) {
      const context = [`Seed ${seed}, policy ${JSON.stringify(simulation.policy)}`, ...simulation.trace].join('\n');
      throw new Error(`${context}\n${(cause as Error).message}`, { cause });
    }
  }
}
