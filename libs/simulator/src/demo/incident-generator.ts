import { hasLabels } from '#fleet/model/label-selector.js';
import { CLUSTERS, MODULES, POLICIES } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import type { ModulePolicy } from '#fleet/model/policy.js';
import type { PolicyStatus } from '#fleet/rollout/policy-status.js';
import type { KubeApi, Resource } from '#kube/client/api.js';
import type { Clock } from '#kube/workqueue/clock.js';
import { setClusterStatus } from '../objects.js';
import type { SeededRandom } from '../random.js';
import type { SpokeSimulator } from '../spoke-simulator.js';
import {
  buildRdmaModule,
  buildSctpModule,
  DPDK_MODULE,
  HBM_MODULE,
  RDMA_NODE_LABELS,
  REMOVAL_LIMIT_POLICY,
  ROLLOUTS,
  FEC_LAB_MODULE,
  TPU_MODULE,
} from './modules.js';
import { OFFLINE_CLUSTER, failFirstNodes, RELABELED_CLUSTERS } from './scenarios.js';
import { toManagedCluster, KERNELS, type SimulatedCluster } from './simulated-cluster.js';

export interface IncidentGeneratorOptions {
  api: KubeApi;
  clock: Clock;
  spokes: SpokeSimulator;
  clustersByName: ReadonlyMap<string, SimulatedCluster>;
  /** The clusters that are eligible for transient incidents. */
  unscriptedClusters: readonly SimulatedCluster[];
  random: SeededRandom;
  signal: AbortSignal;
}

/** This delay exceeds the demo's grace period, so that the initial faults are reported before any change. */
const INITIAL_DELAY_SECONDS = 6;
/** The number of transient incidents that are active or scheduled at any time. */
const INCIDENT_CONCURRENCY = 4;
/** A factory is picked at random. A duplicate entry doubles its probability. */
const INCIDENT_FACTORIES = [createOutage, createPluginRestart, createPluginRestart, createKernelUpgrade];

/** Generates rollouts, permanent changes and transient incidents after the initial delivery. */
export class IncidentGenerator {
  private readonly affectedClusters = new Set<SimulatedCluster>();

  constructor(private readonly options: IncidentGeneratorOptions) {}

  /** Runs until `options.signal` is aborted, and then rejects. */
  async run(): Promise<void> {
    await this.waitForDelivery();
    await Promise.all([
      this.applyPermanentChanges(),
      ...ROLLOUTS.map((rollout) => this.startRollout(rollout)),
      ...Array.from({ length: INCIDENT_CONCURRENCY }, () => this.generateTransientIncidents()),
    ]);
  }

  private async waitForDelivery(): Promise<void> {
    // A module has a status before it has any work, and a busy machine can create none for a second.
    for (const name of ['gpu', 'fec']) while (!(await this.isMostlyApplied(name))) await this.sleepSeconds(0.25);
    for (let workCount = -1; workCount !== this.options.spokes.workCount; await this.sleepSeconds(1))
      workCount = this.options.spokes.workCount;
  }

  private async isMostlyApplied(name: string): Promise<boolean> {
    const module = await this.options.api.get<Manifest & { status?: Record<string, number> }>(MODULES, { name });
    const { numberApplied = 0, numberDesired = 0 } = module?.status ?? {};
    return numberApplied > numberDesired / 2;
  }

  private async applyPermanentChanges(): Promise<void> {
    const { api, clustersByName } = this.options;
    await api.create(MODULES, DPDK_MODULE);
    await api.create(MODULES, HBM_MODULE);
    await api.create(MODULES, TPU_MODULE);
    await api.create(MODULES, FEC_LAB_MODULE);
    await api.apply(MODULES, buildSctpModule('1.1.0'));
    await this.createPolicy(REMOVAL_LIMIT_POLICY);
    for (const name of RELABELED_CLUSTERS) {
      await api.patch(CLUSTERS, { name }, { metadata: { labels: { sriov: null } } });
      await this.sleepSeconds(INITIAL_DELAY_SECONDS / RELABELED_CLUSTERS.length);
    }
    await api.apply(MODULES, buildRdmaModule(RDMA_NODE_LABELS));
    await this.updateCluster(clustersByName.get(OFFLINE_CLUSTER)!, { isAvailable: false, isOffline: true });
  }

  private async startRollout({ policy, updatedModule }: (typeof ROLLOUTS)[number]): Promise<void> {
    await this.createPolicy(policy);
    await this.sleepSeconds(INITIAL_DELAY_SECONDS);
    await this.options.api.apply(MODULES, updatedModule);
  }

  private async createPolicy(policy: ModulePolicy): Promise<void> {
    await this.options.api.create(POLICIES, policy);
    await this.waitForStatus(POLICIES, policy.metadata.name);
  }

  private async generateTransientIncidents(): Promise<never> {
    const { unscriptedClusters, random } = this.options;
    for (;;) {
      await this.sleepSeconds(random.nextInteger(1, 10));
      const cluster = random.pickItem(unscriptedClusters);
      if ((await this.hasActiveRollout(cluster)) || this.affectedClusters.has(cluster)) continue;
      this.affectedClusters.add(cluster);
      const originalFields = { ...cluster, isOffline: cluster.isOffline };
      const [incidentPatch, recoveryPatch] = random.pickItem(INCIDENT_FACTORIES)(cluster);
      await this.updateCluster(cluster, incidentPatch);
      await this.sleepSeconds(random.nextInteger(8, 30));
      await this.updateCluster(cluster, { ...originalFields, ...recoveryPatch });
      this.affectedClusters.delete(cluster);
    }
  }

  /**
   * A cluster in a Progressing rollout gets no incident, because the rollout completes only if all its clusters are
   * healthy.
   */
  private async hasActiveRollout({ labels }: SimulatedCluster): Promise<boolean> {
    const modules = ROLLOUTS.map(({ updatedModule }) => updatedModule).filter(({ spec }) =>
      hasLabels(labels, spec.selector),
    );
    const policies = await Promise.all(
      modules.map(({ metadata }) => this.options.api.get<Manifest>(POLICIES, metadata)),
    );
    return policies.some((policy) => (policy?.status as PolicyStatus | undefined)?.phase === 'Progressing');
  }

  private async updateCluster(cluster: SimulatedCluster, fields: Partial<SimulatedCluster>): Promise<void> {
    const { api, clock, spokes } = this.options;
    await setClusterStatus(api, toManagedCluster(Object.assign(cluster, fields), clock.now()));
    spokes.refreshCluster(cluster.name);
  }

  private async waitForStatus(resource: Resource, name: string): Promise<void> {
    while (!(await this.options.api.get<Manifest>(resource, { name }))?.status) await this.sleepSeconds(0.25);
  }

  private sleepSeconds(durationSeconds: number): Promise<void> {
    return this.options.clock.sleep(durationSeconds * 1000, this.options.signal);
  }
}

type TransientIncident = [incidentPatch: Partial<SimulatedCluster>, recoveryPatch?: Partial<SimulatedCluster>];

function createOutage(): TransientIncident {
  return [{ isAvailable: false, isOffline: true }];
}

function createPluginRestart({ labels, behaviors }: SimulatedCluster): TransientIncident {
  return [{ behaviors: { [labels.sriov ? 'nic' : 'gpu']: failFirstNodes(1, 'pluginDown'), ...behaviors } }];
}

/** Upgrades one node first, so that the cluster temporarily has two kernels. */
function createKernelUpgrade({ nodes }: SimulatedCluster): TransientIncident {
  const upgradedNodes = nodes.map((node) =>
    node.kernel === KERNELS.older ? { ...node, kernel: KERNELS.newer } : node,
  );
  return [{ nodes: [...upgradedNodes.slice(0, 1), ...nodes.slice(1)] }, { nodes: upgradedNodes }];
}
