import { Previewer } from '#controller/preview/previewer.js';
import { MODULES } from '#fleet/model/names.js';
import { buildPolicy } from '#simulator/objects.js';
import { fetchWorks, listActualWrites, listPredictedWrites } from '#test/rollout/plan-invariant.js';
import type { FleetSimulation } from '#test/rollout/simulation/fleet-simulation.js';
import { ALL_OPERATIONS } from '#test/rollout/simulation/operations.js';
import { runSeeds } from '#test/rollout/simulation/run-seeds.js';
import { CANARY_WAVE, FLEET_LABELS, MANUAL_WAVE } from '#test/rollout/spokes.js';

/** Longer than the soak plus the lag of the informers' `lastSyncTime`. */
const IDLE_DURATION_MS = 15_000;

/** Returns the applied module, and the one object that a random edit changes: that module, or a policy. */
async function createRandomEdit({ environment, random, policy }: FleetSimulation) {
  const { apiVersion, kind, spec } = await environment.api.get(MODULES, { name: 'gpu' });
  const module = { apiVersion, kind, metadata: { name: 'gpu' }, spec: structuredClone(spec) };
  const editModule = (editSpec: (spec) => unknown) => (editSpec(module.spec), { module, policy: undefined });
  const editPolicy = (fields: object, rollout = {}) => ({
    module,
    policy: buildPolicy('gpu', { ...fields, rollout: { ...policy.rollout, ...rollout } }),
  });
  const editImage = () =>
    editModule(({ moduleSpec }) => {
      moduleSpec.moduleLoader.container.kernelMappings[0].containerImage = `acme:${random.pickItem(['v1', 'v2', 'next'])}`;
    });
  return random.pickItem([
    editImage,
    editImage,
    () => editModule((spec) => (spec.selector = random.pickItem([{}, FLEET_LABELS, { ring: 'late' }, { name: 'c1' }]))),
    () => editModule((spec) => (spec.spokeNamespace = random.pickItem(['drivers', 'moved']))),
    () => editModule(({ moduleSpec }) => (moduleSpec.selector = random.pickItem([{}, { driver: 'ture' }]))),
    () => editPolicy({ maxRemovals: random.pickItem([0, 2, '100%']) }),
    () =>
      editPolicy(
        {},
        { maxFailures: random.pickItem([0, 3]), maxConcurrency: random.pickItem([1, 5]), onFailure: 'Rollback' },
      ),
    () => editPolicy({}, { waves: random.pickItem([[], [CANARY_WAVE, MANUAL_WAVE]]) }),
  ])();
}

/** Applies a random edit while no spoke responds, and returns the number of writes that follow it. */
async function checkPlannedEdit(simulation: FleetSimulation): Promise<number> {
  const { environment } = simulation;
  const onlineClusters = new Set(simulation.clusters.keys()).difference(environment.offlineAgents);
  for (const cluster of onlineClusters) environment.setAgentOffline(cluster, true);
  await environment.controller.waitForWriteSession();
  await simulation.advanceClock(IDLE_DURATION_MS);

  const { module, policy } = await createRandomEdit(simulation);
  simulation.addTrace(`planned edit ${JSON.stringify(policy?.spec ?? module.spec)}`);
  const initialWorks = await fetchWorks(environment.api, 'gpu');
  const predictedWrites = listPredictedWrites(
    await environment.controller.get(Previewer).previewModule(module, policy),
  );
  await environment.applyObject(policy ?? module);
  simulation.hasPolicy ||= policy !== undefined;
  await simulation.advanceClock(1000);
  expect(listActualWrites(initialWorks, await fetchWorks(environment.api, 'gpu'))).toEqual(predictedWrites);

  for (const cluster of onlineClusters) environment.setAgentOffline(cluster, false);
  return predictedWrites.length;
}

test('the writes that follow an edit are those that plan predicted', async () => {
  let writeCount = 0;
  await runSeeds(3, async (simulation) => {
    // The other invariants assume a fixed policy, and an expiring deadline causes writes with no edit.
    simulation.invariants.length = 0;
    simulation.policy.rollout.progressDeadline = '24h';
    await simulation.applyPolicy();
    for (let roundIndex = 0; roundIndex < 5; roundIndex++) {
      await simulation.runRandomOperations(ALL_OPERATIONS, 2);
      writeCount += await checkPlannedEdit(simulation);
    }
  });
  expect(writeCount).toBeGreaterThan(0);
});
