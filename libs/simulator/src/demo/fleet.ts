import type { Logger } from 'pino';
import type { Pod } from '#fleet/diagnosis/pod.js';
import type { SpokeModule } from '#fleet/model/module.js';
import { MODULES, POLICIES, WINDOWS, WORKS } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import type { TargetObservation } from '#fleet/observation.js';
import { IMAGE_EXISTS, type ImageCheckResult } from '#fleet/plan/image-check-result.js';
import type { KubeApi } from '#kube/client/api.js';
import { NAMESPACES } from '#kube/client/resources.js';
import { type Clock, systemClock } from '#kube/workqueue/clock.js';
import type { SpokeBehavior } from '../kmm.js';
import { addCluster, buildNamespace } from '../objects.js';
import { SeededRandom } from '../random.js';
import { SpokeSimulator } from '../spoke-simulator.js';
import { simulateQuery } from './metrics.js';
import {
  FAULTY_QDMA_VERSION,
  FAULTY_FEC_VERSION,
  INITIAL_MODULES,
  INITIAL_POLICIES,
  PARTNER_REGISTRY,
} from './modules.js';
import { simulateHistory, type HistorySnapshot, type InitialTarget } from './history.js';
import { FAULTY_ZFS_IMAGE } from './node-upgrades.js';
import { buildModulePods } from './pods.js';
import { FOREIGN_WORK, failFirstNodes, applyScenarios, TERMINATING_NAMESPACE } from './scenarios.js';
import { toManagedCluster, generateClusters, type SimulatedCluster } from './simulated-cluster.js';
import { IncidentGenerator } from './incident-generator.js';
import { buildDemoWindows } from './windows.js';

export interface DemoFleet {
  stop(): Promise<void>;
  /** Simulates a registry lookup. */
  checkImage(image: string): ImageCheckResult;
  /** Simulates a Prometheus query. */
  runQuery(query: string): ReturnType<typeof simulateQuery>;
  /** Simulates a pod list through cluster-proxy. */
  listPods(module: string, cluster: string): Pod[];
  /** Generates the state of `targets` during the hours before the demo started. */
  simulateHistory(targets: TargetObservation[]): Promise<HistorySnapshot[]>;
}

export interface DemoFleetOptions {
  /** The number of clusters: at least 50. */
  clusterCount: number;
  seed: number;
  log: Logger;
  clock?: Clock;
}

const WEEK_MS = 7 * 24 * 3_600_000;

/** Populates an empty hub with clusters and modules, and simulates their spokes and their administrators' edits. */
export async function startDemoFleet(api: KubeApi, options: DemoFleetOptions): Promise<DemoFleet> {
  const { seed, log, clock = systemClock } = options;
  const random = new SeededRandom(seed);
  const clusters = generateClusters(options.clusterCount, random);
  const clustersByName = new Map(clusters.map((cluster) => [cluster.name, cluster]));
  const unscriptedClusters = applyScenarios(clusters, random);
  for (const window of buildDemoWindows(clock.now())) await api.create(WINDOWS, window);
  await populateHub(api, clusters, clock.now() - WEEK_MS);

  const spokes = new SpokeSimulator(api, {
    getSpoke: (name) => clustersByName.get(name),
    getBehavior: (module, { name }) => getModuleBehavior(module, clustersByName.get(name)!),
    settleMs: 2000,
    clock,
    log,
  });
  spokes.start();
  const abortController = new AbortController();
  const { signal } = abortController;
  new IncidentGenerator({ api, clock, spokes, clustersByName, unscriptedClusters, random, signal })
    .run()
    .catch((error: unknown) => signal.aborted || log.error({ err: error }, 'The incident generator failed'));

  return {
    stop() {
      abortController.abort();
      return spokes.stop();
    },
    checkImage,
    runQuery: (query) =>
      simulateQuery(query, (cluster) => {
        const module = query.includes('qdma_') && spokes.getInstalledModule('qdma', cluster);
        return module && getDriverImage(module.spec)?.includes(`:${FAULTY_QDMA_VERSION}-`) ? 4.2 : 0;
      }),
    async simulateHistory(targets) {
      const getInitialTarget = async (target: TargetObservation): Promise<InitialTarget> => [
        target,
        await api.get<ManifestWork>(WORKS, { name: target.module, namespace: target.cluster }),
      ];
      return simulateHistory(await Promise.all(targets.map(getInitialTarget)), clustersByName, clock.now());
    },
    listPods(moduleName, clusterName) {
      const module = spokes.getInstalledModule(moduleName, clusterName);
      const cluster = clustersByName.get(clusterName);
      return module && cluster ? buildModulePods(module, cluster, getModuleBehavior(module, cluster)) : [];
    },
  };
}

async function populateHub(api: KubeApi, clusters: SimulatedCluster[], joinTime: number): Promise<void> {
  await api.apply(NAMESPACES, buildNamespace('kube-system'));
  for (const cluster of clusters) await addCluster(api, toManagedCluster(cluster, joinTime));
  await api.create(WORKS, { apiVersion: WORKS.apiVersion, kind: WORKS.kind, metadata: FOREIGN_WORK });
  const finalizerPatch = { metadata: { finalizers: ['example.com/backup'] } };
  const { metadata } = await api.patch(NAMESPACES, { name: TERMINATING_NAMESPACE }, finalizerPatch);
  await api.delete(NAMESPACES, metadata, { uid: metadata.uid! });
  for (const policy of INITIAL_POLICIES) await api.create(POLICIES, policy);
  for (const module of INITIAL_MODULES) await api.create(MODULES, module);
}

function getDriverImage(spec: SpokeModule['spec']): string | undefined {
  return spec.moduleLoader?.container.kernelMappings?.[0]?.containerImage;
}

function getModuleBehavior({ metadata, spec }: SpokeModule, cluster: SimulatedCluster): SpokeBehavior {
  const image = getDriverImage(spec);
  if (image?.includes(`/fec:${FAULTY_FEC_VERSION}-`)) return failFirstNodes(Infinity, 'unloaded');
  // Only the nodes with the faulty version's label load the faulty image.
  if (image === FAULTY_ZFS_IMAGE) {
    const version = spec.moduleLoader?.container.version;
    return { getNodeOutcome: ({ labels }) => (Object.values(labels).includes(version!) ? 'unloaded' : 'available') };
  }
  return cluster.behaviors[metadata.name] ?? {};
}

function checkImage(image: string): ImageCheckResult {
  if (image.startsWith(PARTNER_REGISTRY)) {
    return { status: 'pending', message: `Cannot check the image ${image}: the registry request timed out` };
  }
  const isMissing = /\/nic:.*-realtime$/.test(image);
  return isMissing ? { status: 'missing', message: `The image ${image} was not found in its registry` } : IMAGE_EXISTS;
}
