/** The modules with `rollout.nodes`. They have dedicated nodes, because the other modules do not tolerate a cordon. */
import type { ManagedClusterModule } from '#fleet/model/module.js';
import { CORDON_TAINT } from '#fleet/nodes/eligibility.js';
import { getVersionLabel } from '#fleet/nodes/driver.js';
import { buildModule, buildPolicy } from '../objects.js';
import { WORKER_LABELS, type SimulatedCluster } from './simulated-cluster.js';

const INITIAL_VERSION = '1.0';
/** This version fails to load on every node. */
export const FAULTY_ZFS_IMAGE = 'registry.example.com/acme/zfs:1.1';
const NODE_COUNT = 4;

function buildVersionedModule(name: string, version: string): ManagedClusterModule {
  const kernelMappings = [{ regexp: '^5\\.14\\.', containerImage: `registry.example.com/acme/${name}:${version}` }];
  return buildModule(name, {
    selector: { storage: name },
    moduleSpec: {
      selector: { storage: name },
      tolerations: [{ key: CORDON_TAINT, operator: 'Exists', effect: 'NoSchedule' }],
      moduleLoader: { container: { version, modprobe: { moduleName: `acme_${name}` }, kernelMappings } },
    },
  });
}

export const VERSIONED_MODULES = ['nvme', 'zfs'].map((name) => buildVersionedModule(name, INITIAL_VERSION));

const NODE_UPGRADE_POLICY = { maxUnavailable: 1, drain: { timeout: '15s' } };

export const NODE_ROLLOUTS = [
  {
    policy: buildPolicy('nvme', { rollout: { soak: '6s', maxFailures: 1, nodes: NODE_UPGRADE_POLICY } }),
    updatedModule: buildVersionedModule('nvme', '1.1'),
  },
  {
    policy: buildPolicy('zfs', {
      rollout: { soak: '6s', progressDeadline: '15s', onFailure: 'Rollback', nodes: NODE_UPGRADE_POLICY },
    }),
    updatedModule: buildVersionedModule('zfs', '1.1'),
  },
];

/**
 * Adds the nodes of `module`, each with one workload pod. If `isSharedWithOtherModules`, they also get `WORKER_LABELS`.
 */
export function addStorageNodes(cluster: SimulatedCluster, module: string, isSharedWithOtherModules = false): void {
  const versionLabel = getVersionLabel({ name: module, namespace: VERSIONED_MODULES[0]!.spec.spokeNamespace });
  const labels = { storage: module, [versionLabel]: INITIAL_VERSION, ...(isSharedWithOtherModules && WORKER_LABELS) };
  cluster.labels = { ...cluster.labels, storage: module };
  for (let ordinal = 1; ordinal <= NODE_COUNT; ordinal++) {
    const name = `${cluster.name}-storage-${ordinal}`;
    cluster.nodes.push({ name, kernel: cluster.nodes[0]!.kernel, labels, pods: [`database-${ordinal}`] });
  }
}
