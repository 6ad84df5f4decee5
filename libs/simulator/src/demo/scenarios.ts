import type { ModuleSpec } from '#fleet/model/module.js';
import type { Labels } from '#fleet/model/object.js';
import type { SpokeBehavior, NodeOutcome } from '../kmm.js';
import type { SeededRandom } from '../random.js';
import { RDMA_NODE_LABELS } from './modules.js';
import { SMT_MESSAGE } from './pods.js';
import { addStorageNodes } from './node-upgrades.js';
import { KERNELS, type SimulatedCluster, formatClusterName, type SiteType } from './simulated-cluster.js';

type Mutation = (cluster: SimulatedCluster) => void;

/** `mutation` always applies to cluster `ordinal`, which the docs name, and to each unscripted cluster with `probability`. */
type Scenario = [type: SiteType, ordinal: number, mutation: Mutation, probability?: number];

/** The smallest fleet has at least this many clusters of each type. Clusters with a higher ordinal are unscripted. */
const SCRIPTED_CLUSTER_COUNTS = { edge: 18, ai: 13, core: 10 };

export const FOREIGN_WORK = { name: 'nic', namespace: formatClusterName('edge', 13) };
export const TERMINATING_NAMESPACE = formatClusterName('edge', 14);
/** These clusters lose the label that `nic` selects. Its `maxRemovals` allows the first removal, and blocks the others. */
export const RELABELED_CLUSTERS = [15, 16, 17].map((ordinal) => formatClusterName('edge', ordinal));
/** This cluster goes offline permanently, after it has reported a fault. */
export const OFFLINE_CLUSTER = formatClusterName('edge', 18);
/** The known fault of `nic` on this cluster is silenced at startup. */
export const DEMO_SILENCE = {
  module: 'nic',
  cluster: formatClusterName('edge', 7),
  duration: '7d',
  comment: 'The vendor has no ARM driver yet',
};

const setFields =
  (fields: Partial<SimulatedCluster>): Mutation =>
  (cluster) =>
    Object.assign(cluster, fields);
const addLabels =
  (labels: Labels, ...otherMutations: Mutation[]): Mutation =>
  (cluster) =>
    [setFields({ labels: { ...cluster.labels, ...labels } }), ...otherMutations].forEach((mutation) =>
      mutation(cluster),
    );
const setBehavior =
  (module: string, behavior: SpokeBehavior): Mutation =>
  (cluster) =>
    (cluster.behaviors[module] = behavior);
const setKernel =
  (kernel: string, nodeCount = Infinity): Mutation =>
  (cluster) =>
    cluster.nodes.slice(0, nodeCount).forEach((node) => (node.kernel = kernel));

const SMT_CAUSE = { reason: 'SMTAlignmentError', message: SMT_MESSAGE };
const MOUNT_CAUSE = { reason: 'ContainerCreating', message: 'The pod waits for its Secret licence' };
const editPluginImage = (spec: ModuleSpec): ModuleSpec => ({
  ...spec,
  devicePlugin: {
    ...spec.devicePlugin,
    container: { ...spec.devicePlugin?.container, image: 'registry.example.com/acme/nic-plugin:debug' },
  },
});
const labelFirstNode: Mutation = ({ nodes: [node] }) => (node!.labels = { ...node!.labels, ...RDMA_NODE_LABELS });

export const failFirstNodes = (nodeCount: number, outcome: NodeOutcome): SpokeBehavior => ({
  getNodeOutcome: (_, index) => (index < nodeCount ? outcome : 'available'),
  pluginCause: SMT_CAUSE,
});

const SCENARIOS: Scenario[] = [
  ['ai', 3, setBehavior('gpu', failFirstNodes(3, 'pluginDown')), 0.02],
  ['ai', 4, setBehavior('gpu', failFirstNodes(2, 'unloaded'))],
  ['ai', 5, setKernel(KERNELS.ubuntu, 1), 0.05],
  ['ai', 5, setBehavior('gpu', failFirstNodes(2, 'pluginDown'))],
  ['ai', 6, setBehavior('gpu', failFirstNodes(1, 'unconfigured'))],
  ['ai', 7, setBehavior('gpu', { isModuleMissing: true })],
  ['ai', 8, setBehavior('gpu', { feedbackError: 'failed to find value for moduleLoader.availableNumber' })],
  ['ai', 9, (cluster) => cluster.nodes.forEach((node) => (node.labels = {}))],
  ['ai', 10, addLabels({ npu: 'true' }), 0.3],
  ['ai', 12, addLabels({ customer: 'acme' })],
  ['ai', 11, addLabels({ npu: 'true' }, setFields({ kubernetesVersion: 'v1.32.9' }))],
  ['ai', 12, addLabels({ vgpu: 'true' }), 0.3],
  [
    'ai',
    13,
    addLabels(
      { vgpu: 'true' },
      setBehavior('vgpu', { ...failFirstNodes(Infinity, 'pluginDown'), pluginCause: MOUNT_CAUSE }),
    ),
  ],
  ['edge', 3, setBehavior('nic', { applyError: 'namespaces "drivers" not found' }), 0.01],
  ['edge', 3, setFields({ agentWorkError: 'clusterroles.rbac.authorization.k8s.io is forbidden' })],
  ['edge', 4, setBehavior('nic', { isOperatorUnresponsive: true })],
  ['edge', 5, setFields({ isOffline: true })],
  ['edge', 6, setFields({ hasKernelClaim: false })],
  ['edge', 7, setKernel(KERNELS.arm)],
  ['edge', 8, setKernel(KERNELS.realtime), 0.02],
  ['edge', 9, addLabels({ lab: 'timing' })],
  ['edge', 10, setBehavior('nic', { isKmmStopped: true })],
  ['edge', 11, setBehavior('nic', { editSpec: editPluginImage })],
  ['edge', 12, setFields({ reportText: '{"version":2}' })],
  ['edge', 15, setBehavior('nic', { blocksDeletion: true })],
  ['edge', 18, setBehavior('nic', failFirstNodes(1, 'unloaded'))],
  ['core', 1, (cluster) => addStorageNodes(cluster, 'nvme')],
  ['core', 2, (cluster) => addStorageNodes(cluster, 'nvme')],
  ['core', 2, setFields({ protectedPods: ['database-2'] })],
  ['core', 4, (cluster) => addStorageNodes(cluster, 'nvme', true)],
  ['core', 6, (cluster) => addStorageNodes(cluster, 'zfs')],
  ['core', 1, addLabels({ qdma: 'true' })],
  ['core', 2, addLabels({ qdma: 'true' })],
  ['core', 3, addLabels({ dpdk: 'true' })],
  ['core', 4, addLabels({ fpga: 'true' }), 0.4],
  ['core', 5, addLabels({ fpga: 'true' }, setBehavior('fpga', { unavailableCompanionPodCount: 1 }))],
  ['core', 6, addLabels({ lab: 'crypto' })],
  ['core', 7, addLabels({ lab: 'debug' })],
  ['core', 8, addLabels({ fpga: 'true', lab: 'memory' })],
  ['core', 9, addLabels({ npu: 'true', lab: 'inference' })],
  ['core', 10, addLabels({ lab: 'fabric' }, labelFirstNode)],
];

/** Injects the permanent faults into `clusters`. Returns the unscripted clusters. */
export function applyScenarios(clusters: readonly SimulatedCluster[], random: SeededRandom): SimulatedCluster[] {
  const getOrdinal = ({ name }: SimulatedCluster): number => Number(name.split('-')[1]);
  const isUnscripted = (cluster: SimulatedCluster): boolean =>
    getOrdinal(cluster) > SCRIPTED_CLUSTER_COUNTS[cluster.labels['site-type'] as SiteType];
  for (const [siteType, ordinal, mutation, probability = 0] of SCENARIOS) {
    for (const cluster of clusters.filter(({ labels }) => labels['site-type'] === siteType)) {
      if (isUnscripted(cluster) ? random.nextFloat() < probability : getOrdinal(cluster) === ordinal) mutation(cluster);
    }
  }
  return clusters.filter(isUnscripted);
}
