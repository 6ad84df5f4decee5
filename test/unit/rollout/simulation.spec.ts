import { jest } from '@jest/globals';
import { ROLLOUT_PHASES } from '#fleet/rollout/report.js';
import type { FleetSimulation } from '#test/rollout/simulation/fleet-simulation.js';
import { createConcurrencyInvariant } from '#test/rollout/simulation/invariants.js';
import {
  ALL_OPERATIONS,
  BENIGN_OPERATIONS,
  setClusterOnline,
  submitAvailableActions,
} from '#test/rollout/simulation/operations.js';
import { PIN, PIN_OPERATIONS, setPinned } from '#test/rollout/simulation/pins.js';
import { runSeeds, SIMULATION_SCALE } from '#test/rollout/simulation/run-seeds.js';
import { SimulatedWindows } from '#test/rollout/simulation/windows.js';

jest.setTimeout(60_000 * SIMULATION_SCALE);

/** Runs until every cluster has the module's tag, and submits `actions` whenever they are available. */
async function completeRollout(simulation: FleetSimulation, ...actions): Promise<void> {
  const isComplete = () => simulation.clusters.keys().every((name) => simulation.tags.get(name) === simulation.tag);
  for (let roundIndex = 0; roundIndex < 40 && !isComplete(); roundIndex++) {
    await simulation.advanceClock(5000);
    await submitAvailableActions(simulation, ...actions);
  }
  const { message } = await simulation.environment.getRollout('gpu');
  if (!isComplete()) throw new Error(`The rollout of ${simulation.tag} is incomplete: ${message}`);
}

async function repairAndCompleteRollout(simulation: FleetSimulation): Promise<void> {
  for (const name of simulation.environment.offlineAgents) await setClusterOnline(simulation, name, true);
  simulation.selector = {};
  simulation.moduleOptions = {};
  await simulation.runOperation({ name: 'fix', run: () => simulation.editImage() });
  await completeRollout(simulation, 'approve', 'resume', 'retry');
}

describe('the whole controller on a simulated fleet', () => {
  test('satisfies its invariants through edits, joins, outages, restarts, clock steps and lost state, and then completes', async () => {
    const phases = new Set();
    await runSeeds(4, async (simulation) => {
      const { environment } = simulation;
      simulation.invariants.push({
        afterOperation: async () => void phases.add((await environment.getRollout('gpu'))?.phase),
      });
      await simulation.runRandomOperations(ALL_OPERATIONS, 40);
      await repairAndCompleteRollout(simulation);
    });
    const expectedPhases = ROLLOUT_PHASES.filter((phase) => phase !== 'RollingBack');
    expect([...phases]).toEqual(expect.arrayContaining(expectedPhases));
  });

  test('makes no write outside a window, except a first delivery or a rollback, and then completes', async () => {
    const counts = { permitted: 0, exempt: 0 };
    await runSeeds(4, async (simulation) => {
      const windows = new SimulatedWindows(simulation);
      await windows.installWindows();
      await simulation.runRandomOperations([...ALL_OPERATIONS, ...windows.operations], 50);
      await windows.removeWindows();
      for (const key in counts) counts[key] += windows.counts[key];
      await repairAndCompleteRollout(simulation);
    });
    expect(Math.min(counts.permitted, counts.exempt)).toBeGreaterThan(0);
  });

  test('changes no pinned cluster through the same operations and skips, and completes once they are unpinned', () =>
    runSeeds(2, async (simulation) => {
      simulation.policy.pins = [PIN];
      await simulation.applyPolicy();
      await simulation.runRandomOperations([...ALL_OPERATIONS, ...PIN_OPERATIONS], 40);
      for (const name of simulation.clusters.keys()) await setPinned(simulation, name, false);
      await repairAndCompleteRollout(simulation);
    }));

  test('never fails a revision without defects, nor exceeds maxConcurrency, through joins, restarts and clock steps', () =>
    runSeeds(2, async (simulation) => {
      const afterOperation = async () =>
        expect((await simulation.environment.getRollout('gpu'))?.failures ?? []).toEqual([]);
      simulation.invariants.push(createConcurrencyInvariant(simulation), { afterOperation });
      await simulation.runRandomOperations(BENIGN_OPERATIONS, 30);
      await completeRollout(simulation, 'approve');
    }));
});
