import type { SpokeModule } from '#fleet/model/module.js';
import { REVISION_ANNOTATION } from '#fleet/model/names.js';
import type { KubeApi } from '#kube/client/api.js';
import { findSpokeModule, type NodeOutcome, type Spoke, type SpokeBehavior, type SpokeNode } from '#simulator/kmm.js';
import { KERNEL } from '#simulator/objects.js';
import { SpokeSimulator } from '#simulator/spoke-simulator.js';
import type { EventRecorder, NodesChanged } from './events.js';
import { findModule, getDefect, getImageTag, ROLLOUT_MODULES, SIMULATED_CLUSTERS } from './fleet.js';
import { getModuleTag, SPOKE_NAMESPACE } from './manifests.js';

export const MIN_NODE_COUNT = 3;

const getVersionLabel = (module: string): string =>
  `kmm.node.kubernetes.io/version-module.${SPOKE_NAMESPACE}.${module}`;

/** Simulates the nodes, KMM and agents of `SIMULATED_CLUSTERS`. Records each change of a node's driver or cordon. */
export class SimulatedSpokes {
  readonly #spokes = new Map<string, Spoke>();
  readonly #simulator: SpokeSimulator;
  readonly #lastSnapshots = new Map<string, string>();
  readonly #observedRevisions = new Set<string>();
  #createdNodeCount = 0;

  constructor(
    api: KubeApi,
    private readonly recordEvent: EventRecorder,
  ) {
    for (const { name } of SIMULATED_CLUSTERS)
      this.#spokes.set(name, {
        name,
        nodes: Array.from({ length: MIN_NODE_COUNT + 1 }, () => this.createNode(KERNEL)),
      });
    this.#simulator = new SpokeSimulator(api, {
      getSpoke: (cluster) => this.#spokes.get(cluster),
      getBehavior,
      onReconciled: (spoke) => this.#recordNodes(spoke),
    });
    this.#simulator.start();
  }

  createNode(kernel: string): SpokeNode {
    const name = `node-${++this.#createdNodeCount}`;
    return { name, kernel, labels: { worker: 'true' }, pods: [`job-${name}`] };
  }

  getSpoke(cluster: string): Readonly<Spoke> {
    return this.#spokes.get(cluster)!;
  }

  updateSpoke(cluster: string, changes: Partial<Spoke>): void {
    this.#recordNodes(Object.assign(this.#spokes.get(cluster)!, changes));
    this.#simulator.refreshCluster(cluster);
  }

  /** Restarts the evicted pods, and ends the backoff of writes that failed during a fault. */
  refreshSpokes(): void {
    for (const { name, nodes } of this.#spokes.values()) {
      for (const node of nodes) if (!node.isCordoned) node.pods = [`job-${node.name}`];
      this.#simulator.refreshCluster(name);
    }
  }

  stop(): Promise<void> {
    return this.#simulator.stop();
  }

  #recordRevision(module: string, cluster: string): void {
    const work = this.#simulator.getWork(module, cluster);
    const revision = work?.metadata.annotations?.[REVISION_ANNOTATION];
    if (!revision || this.#observedRevisions.has(revision)) return;
    this.#observedRevisions.add(revision);
    this.recordEvent({ type: 'revisionObserved', module, revision, tag: getModuleTag(findSpokeModule(work)!) });
  }

  #recordNodes({ name: cluster, nodes, isOffline, isAgentStopped }: Spoke): void {
    for (const { name: module } of ROLLOUT_MODULES) {
      this.#recordRevision(module, cluster);
      const installedModule = this.#simulator.getInstalledModule(module, cluster);
      const images = this.#simulator.getRunningImages(module, cluster);
      const event: NodesChanged = {
        type: 'nodesChanged',
        module,
        cluster,
        tag: installedModule && getModuleTag(installedModule),
        isReporting: !isOffline && !isAgentStopped,
        nodes: nodes.map(({ name, isCordoned = false, labels }) => ({
          name,
          isCordoned,
          tag: images.has(name) ? getImageTag(images.get(name)!) : undefined,
          labelledTag: labels[getVersionLabel(module)],
        })),
      };
      const [key, snapshot] = [`${module}/${cluster}`, JSON.stringify(event)];
      if (snapshot !== this.#lastSnapshots.get(key)) this.recordEvent(event);
      this.#lastSnapshots.set(key, snapshot);
    }
  }
}

function getBehavior(module: SpokeModule): SpokeBehavior {
  const [{ name }, tag] = [module.metadata, getModuleTag(module)];
  const getNodeOutcome = ({ labels }: SpokeNode, index: number): NodeOutcome => {
    if (getDefect(tag) === 'unpullable') return 'unconfigured';
    // A versioned module fails on each node whose version label has a defect. An unversioned module fails on the first node.
    if (findModule(name)!.isUpgradedByNode)
      return getDefect(labels[getVersionLabel(name)] ?? tag) ? 'unloaded' : 'available';
    if (!getDefect(tag) || index > 0) return 'available';
    return getDefect(tag) === 'crashing' ? 'crashed' : 'unloaded';
  };
  return { getNodeOutcome };
}
