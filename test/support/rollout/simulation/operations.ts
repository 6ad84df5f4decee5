import { listActionRequests } from '#contract/rollout-requests.js';
import { CLUSTERS, WORKS } from '#fleet/model/names.js';
import type { Labels, Manifest } from '#fleet/model/object.js';
import type { RolloutAction } from '#fleet/rollout/report.js';
import type { ObjectRef, Resource } from '#kube/client/api.js';
import { CONFIG_MAPS } from '#kube/client/resources.js';
import { addCluster, buildCluster, setClusterStatus } from '#simulator/objects.js';
import { FLEET_LABELS } from '../spokes.js';
import { CLAIMED_KERNELS, OPERATION_DELAYS_MS, type FleetSimulation, type Operation } from './fleet-simulation.js';
import { REMOVING_EDIT } from './removals.js';

const RINGS = ['canary', 'early', 'late', 'late'];
const CLUSTER_POOL = ['c1', 'c2', 'c3', 'c4', 'c5', 'c6', 'c7'];

const pickCluster = ({ random, clusters }: FleetSimulation): string => random.pickItem([...clusters.keys()]);

/** Submits each of `actions` that the rollout's report offers. */
export async function submitAvailableActions(simulation: FleetSimulation, ...actions: RolloutAction[]): Promise<void> {
  const report = await simulation.environment.getRollout(simulation.module.name);
  for (const { action, body } of report ? listActionRequests(report) : [])
    if (actions.includes(action)) await simulation.submitAction(action, body);
}

export async function setClusterOnline(simulation: FleetSimulation, name: string, isOnline: boolean): Promise<void> {
  const { environment } = simulation;
  environment.setAgentOffline(name, !isOnline);
  await setClusterStatus(environment.api, buildCluster(name, { kernels: CLAIMED_KERNELS, isAvailable: isOnline }));
}

async function setLabel(simulation: FleetSimulation, key: string, value: string): Promise<void> {
  const name = pickCluster(simulation);
  simulation.addTrace(`  ${name} ${key}=${value}`);
  const { metadata } = simulation.clusters.get(name)!;
  metadata.labels = { ...metadata.labels, [key]: value };
  await simulation.environment.labelCluster(name, { [key]: value });
}

async function deleteObject(
  { environment: { api } }: FleetSimulation,
  resource: Resource,
  ref: ObjectRef,
): Promise<void> {
  const object = await api.get<Manifest>(resource, ref);
  if (object) await api.delete(resource, ref, { uid: object.metadata.uid! });
}

/** Operations that must never fail a rollout. */
export const BENIGN_OPERATIONS: Operation[] = [
  { name: 'wait', weight: 4, run: () => undefined },
  { name: 'edit image', weight: 2, run: (simulation) => simulation.editImage() },
  { name: 'approve', weight: 2, run: (simulation) => submitAvailableActions(simulation, 'approve') },
  {
    name: 'join cluster',
    weight: 2,
    async run(simulation) {
      const { random, clusters, environment } = simulation;
      const name = random.pickItem(CLUSTER_POOL);
      if (clusters.has(name)) return;
      const cluster = buildCluster(name, {
        kernels: CLAIMED_KERNELS,
        labels: { ...FLEET_LABELS, ring: random.pickItem(RINGS) },
      });
      simulation.addTrace(`  ${name} ${cluster.metadata.labels?.ring}`);
      clusters.set(name, cluster);
      await addCluster(environment.api, cluster);
    },
  },
  {
    name: 'change ring',
    weight: 2,
    run: (simulation) => setLabel(simulation, 'ring', simulation.random.pickItem(RINGS)),
  },
  {
    name: 'restart controller',
    weight: 1,
    run: ({ environment, random }) => environment.restartController(random.pickItem([0, 5000, 60_000])),
  },
  {
    name: 'step clock',
    weight: 1,
    run: ({ environment, random }) => environment.clock.stepWallClock(random.pickItem([1_200_000, -1_200_000])),
  },
];

export const ALL_OPERATIONS: Operation[] = [
  ...BENIGN_OPERATIONS,
  REMOVING_EDIT,
  {
    name: 'edit image with a defect',
    weight: 3,
    run: (simulation) => simulation.editImage(simulation.random.pickItem(['unloadable', 'rejected'])),
  },
  {
    name: 'edit selector',
    weight: 1,
    run(simulation) {
      simulation.selector = simulation.random.pickItem<Labels>([FLEET_LABELS, FLEET_LABELS, { ring: 'late' }, {}]);
      simulation.addTrace(`  ${JSON.stringify(simulation.selector)}`);
      return simulation.applyModule();
    },
  },
  {
    name: 'mistype selector',
    weight: 1,
    async run(simulation) {
      await simulation.applyModule({ fleet: 'typo' });
      await simulation.advanceClock(simulation.random.pickItem(OPERATION_DELAYS_MS));
      await simulation.applyModule();
    },
  },
  {
    name: 'change fleet label',
    weight: 1,
    run: (simulation) => setLabel(simulation, 'fleet', simulation.random.pickItem(['yes', 'no'])),
  },
  {
    name: 'detach cluster',
    weight: 1,
    async run(simulation) {
      const name = pickCluster(simulation);
      if (simulation.clusters.size <= 2) return;
      simulation.addTrace(`  ${name}`);
      simulation.clusters.delete(name);
      simulation.environment.setAgentOffline(name, false);
      await deleteObject(simulation, CLUSTERS, { name });
      await deleteObject(simulation, WORKS, { name: simulation.module.name, namespace: name });
    },
  },
  {
    name: 'toggle outage',
    weight: 2,
    run(simulation) {
      const [offlineCluster] = simulation.environment.offlineAgents;
      const name = offlineCluster ?? pickCluster(simulation);
      simulation.addTrace(`  ${name} online: ${name === offlineCluster}`);
      return setClusterOnline(simulation, name, name === offlineCluster);
    },
  },
  {
    name: 'operator action',
    weight: 3,
    run: (simulation) => submitAvailableActions(simulation, simulation.random.pickItem(['resume', 'retry', 'undo'])),
  },
  { name: 'pause', weight: 2, run: (simulation) => submitAvailableActions(simulation, 'pause') },
  {
    name: 'toggle policy',
    weight: 1,
    run(simulation) {
      if (!simulation.hasPolicy) return simulation.applyPolicy();
      simulation.hasPolicy = false;
      simulation.addTrace('  deleted');
      return simulation.module.deletePolicy();
    },
  },
  {
    name: 'lose state',
    weight: 1,
    async run(simulation) {
      const ref = { name: `modfleet-rollout-${simulation.module.name}`, namespace: 'default' };
      await deleteObject(simulation, CONFIG_MAPS, ref);
    },
  },
];
