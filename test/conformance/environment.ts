import type { Target } from '#contract/fleet.js';
import type { ManagedClusterModule } from '#fleet/model/module.js';
import { KERNEL_CLAIM, MODULES, WORKS } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { parseWorkContent } from '#fleet/plan/work-content.js';
import type { Informer } from '#kube/cache/informer.js';
import type { KubeApi, KubeObject, Resource } from '#kube/client/api.js';
import { DEVICE_CLASSES } from '#kube/client/resources.js';
import { KERNEL } from '#simulator/objects.js';
import { SpokeSimulator } from '#simulator/spoke-simulator.js';
import type { Daemon } from '#test/daemon.js';
import { TestHub } from '#test/hub.js';
import type { KubeServer } from '#test/kube-server.js';
import { AVAILABLE_SINCE } from '#test/rollout/spokes.js';
import { startProgram } from '#test/upstream-program.js';
import { FalseStatusMonitor } from './false-status-monitor.js';
import { GroundTruth } from './ground-truth.js';
import { Kubelet } from './spoke/kubelet.js';
import { createKmmOperator, createWorkAgent } from './spoke/programs.js';
import { CLUSTER_CLAIMS, startSpokeControlPlane } from './spoke/server.js';
import { startInformer } from './informer.js';

/** The cluster that runs the real work agent and KMM. */
export const CANARY_CLUSTER = 'canary';
/** The cluster of the second wave, on which every revision becomes healthy. */
export const SIMULATED_CLUSTER = 'simulated';
export const AGENT_IMAGE = 'registry.example.com/modfleet:1';
/** No module maps this kernel or selects its node, so no finding may name it. */
export const INFRA_KERNEL = '4.18.0-553.el8.x86_64';

/** A hub with the built service, a spoke with the real work agent and KMM, and a simulated second cluster. */
export class ConformanceEnvironment {
  hub!: TestHub;
  spoke!: KubeServer;
  kubelet!: Kubelet;
  workAgent!: Daemon;
  kmmOperator!: Daemon;
  groundTruth!: GroundTruth;
  monitor!: FalseStatusMonitor;
  expectedEvidence: Target['evidence'] = 'Nodes';
  /** Each scenario adds its module's node label. */
  readonly simulatedNodeLabels: Record<string, string> = {};
  #works!: Informer<ManifestWork, ManifestWork>;
  #modules!: Informer<ManagedClusterModule, ManagedClusterModule>;
  readonly #resources = new AsyncDisposableStack();

  async start(): Promise<void> {
    [this.hub, this.spoke] = await Promise.all([
      this.#adoptResource(TestHub.start()),
      this.#adoptResource(startSpokeControlPlane()),
    ]);
    this.hub.agentWorkResponder.stop();
    await this.#joinClusters();
    this.kubelet = await this.#adoptResource(new Kubelet(this.spoke));
    await this.kubelet.addMachine('infra', INFRA_KERNEL, { 'kubernetes.io/os': 'linux' });
    this.workAgent = await createWorkAgent(CANARY_CLUSTER, this.hub.kube, this.spoke);
    this.kmmOperator = await createKmmOperator(this.spoke);
    for (const program of [this.workAgent, this.kmmOperator]) this.#resources.defer(() => program.kill());
    await Promise.all([startProgram(this.workAgent), startProgram(this.kmmOperator), this.restartService(AGENT_IMAGE)]);

    this.#works = await this.#watchResource(this.hub.api, WORKS);
    this.#modules = await this.#watchResource(this.hub.api, MODULES);
    this.groundTruth = new GroundTruth(this.kubelet, await this.#watchResource(this.spoke.api, DEVICE_CLASSES));
    this.monitor = await this.#adoptResource(
      new FalseStatusMonitor({
        listTargets: () => this.hub.service.get(`/targets?cluster=${CANARY_CLUSTER}`),
        findContradictions: (target) => this.#findContradictions(target),
      }),
    );
  }

  stop(): Promise<void> {
    return this.#resources.disposeAsync();
  }

  /** An undefined `agentImage` disables the agent. */
  async restartService(agentImage: string | undefined): Promise<void> {
    await this.hub.service?.stop();
    this.expectedEvidence = agentImage ? 'Nodes' : 'Counts';
    await this.hub.startLeader({ MODFLEET_AGENT_IMAGE: agentImage });
  }

  /** The nodes of a Healthy or Idle target must run its work's spec. With `upToDate`, they must run the latest spec. */
  #findContradictions({ module: name, state, upToDate }: Target): string[] {
    const { module: deliveredModule, isCreateOnly } = parseWorkContent(this.#works.get(name, CANARY_CLUSTER)?.spec);
    const latestSpec = this.#modules.get(name)?.spec;
    if (!deliveredModule || !latestSpec) return [];
    const module = { name, namespace: latestSpec.spokeNamespace };
    // A `CreateOnly` work keeps whichever Module the spoke has.
    const isReportedHealthy = !isCreateOnly && (state === 'Healthy' || state === 'Idle');
    return [
      ...this.groundTruth
        .findDiscrepancies(module, deliveredModule.spec)
        .filter(({ kind }) => isReportedHealthy && kind !== 'AwaitingVersion'),
      ...this.groundTruth
        .findDiscrepancies(module, latestSpec.moduleSpec)
        .filter(({ kind }) => upToDate && kind !== 'Broken'),
    ].map(({ message }) => message);
  }

  async #joinClusters(): Promise<void> {
    await this.hub.addCluster(CANARY_CLUSTER, { labels: { ring: 'canary' }, transitionTime: AVAILABLE_SINCE });
    await this.hub.addCluster(SIMULATED_CLUSTER, { labels: { ring: 'late' }, transitionTime: AVAILABLE_SINCE });
    const simulatedSpoke = {
      name: SIMULATED_CLUSTER,
      nodes: [{ name: 'a', kernel: KERNEL, labels: this.simulatedNodeLabels }],
    };
    const getSpoke = (cluster: string): typeof simulatedSpoke | undefined =>
      cluster === SIMULATED_CLUSTER ? simulatedSpoke : undefined;
    (await this.#adoptResource(new SpokeSimulator(this.hub.api, { getSpoke, settleMs: 0 }))).start();

    // Substitutes for OCM's registration agent, which copies KMM's kernel claim to the hub.
    let lastUpdate = Promise.resolve();
    await this.#watchResource<Manifest & { spec: { value: string } }>(this.spoke.api, CLUSTER_CLAIMS, (claim) => {
      if (claim?.metadata.name !== KERNEL_CLAIM) return;
      const kernels = claim.spec.value.split('\n');
      lastUpdate = lastUpdate.then(() =>
        this.hub.updateClusterStatus(CANARY_CLUSTER, { kernels, transitionTime: AVAILABLE_SINCE }),
      );
    });
  }

  #watchResource<T extends KubeObject>(
    api: KubeApi,
    resource: Resource,
    onChange?: (object?: T) => void,
  ): Promise<Informer<T, T>> {
    return this.#adoptResource(startInformer<T>(api, resource, onChange));
  }

  /** Stops `resource` with the environment, in reverse order of creation. */
  async #adoptResource<T extends { stop(): void | Promise<void> }>(resource: T | Promise<T>): Promise<T> {
    return this.#resources.adopt(await resource, (value) => value.stop());
  }
}
