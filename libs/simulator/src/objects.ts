import type { ManagedCluster } from '#fleet/model/cluster.js';
import type { ManagedClusterModule, ModuleSpec } from '#fleet/model/module.js';
import { CLUSTERS, KERNEL_CLAIM, MODULES, POLICIES, WINDOWS } from '#fleet/model/names.js';
import type { Labels, Manifest } from '#fleet/model/object.js';
import type { ModulePolicy, PolicySpec } from '#fleet/model/policy.js';
import type { MaintenanceWindow, WindowSpec } from '#fleet/model/window.js';
import type { KubeApi } from '#kube/client/api.js';
import { NAMESPACES } from '#kube/client/resources.js';
import { formatTimestamp } from './write-rules.js';

export const KERNEL = '5.14.0-427.el9.x86_64';

export const buildNamespace = (name: string): Manifest => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });

export interface ClusterOptions {
  labels?: Labels;
  annotations?: Labels;
  /** An empty array omits the kernel ClusterClaim. */
  kernels?: readonly string[];
  isAvailable?: boolean;
  /** The `lastTransitionTime` of its conditions, in epoch milliseconds. */
  transitionTime?: number;
  kubernetesVersion?: string;
}

/** Builds a joined ManagedCluster, with the status that OCM writes. */
export function buildCluster(name: string, options: ClusterOptions = {}): ManagedCluster {
  const { labels = {}, kernels = [KERNEL], isAvailable = true, kubernetesVersion = 'v1.34.3' } = options;
  const lastTransitionTime = formatTimestamp(options.transitionTime);
  const buildCondition = (type: string, reason: string, message: string, status = 'True'): object => ({
    type,
    status,
    reason,
    message,
    lastTransitionTime,
  });
  const status = {
    conditions: [
      buildCondition('HubAcceptedManagedCluster', 'HubClusterAdminAccepted', 'Accepted by hub cluster admin'),
      buildCondition('ManagedClusterJoined', 'ManagedClusterJoined', 'Managed cluster joined'),
      isAvailable
        ? buildCondition('ManagedClusterConditionAvailable', 'ManagedClusterAvailable', 'Managed cluster is available')
        : buildCondition(
            'ManagedClusterConditionAvailable',
            'ManagedClusterLeaseUpdateStopped',
            'The cluster Lease has expired',
            'Unknown',
          ),
    ],
    clusterClaims: [
      { name: 'id.k8s.io', value: name },
      ...(kernels.length > 0 ? [{ name: KERNEL_CLAIM, value: kernels.join('\n') }] : []),
    ],
    capacity: { cpu: '192', memory: '791230464Ki', pods: '750' },
    allocatable: { cpu: '190500m', memory: '787777536Ki', pods: '750' },
    version: { kubernetes: kubernetesVersion },
  };
  return {
    apiVersion: CLUSTERS.apiVersion,
    kind: CLUSTERS.kind,
    metadata: { name, labels, ...(options.annotations && { annotations: options.annotations }) },
    spec: { hubAcceptsClient: true, leaseDurationSeconds: 60 },
    status: status as ManagedCluster['status'],
  };
}

/** Creates the cluster and its namespace, and writes its status subresource. */
export async function addCluster(api: KubeApi, cluster: ManagedCluster): Promise<void> {
  await api.apply(NAMESPACES, buildNamespace(cluster.metadata.name));
  await api.create(CLUSTERS, cluster);
  await setClusterStatus(api, cluster);
}

export async function setClusterStatus(api: KubeApi, { metadata, status }: ManagedCluster): Promise<void> {
  await api.patch(CLUSTERS, metadata, { status }, { subresource: 'status' });
}

export interface ModuleOptions {
  /** The cluster selector. Default: all clusters. */
  selector?: Labels;
  spokeNamespace?: string;
  image?: string;
  /** `modprobe.moduleName`. Default: derived from the module's name. */
  driverName?: string;
  /** The kernel mapping's regular expression. Default: all kernels. */
  regexp?: string;
  annotations?: Labels;
  /** Overrides fields of the default spec, which has only a `moduleLoader` and selects nodes labeled `NAME=true`. */
  moduleSpec?: Partial<ModuleSpec>;
}

export function buildModule(name: string, options: ModuleOptions = {}): ManagedClusterModule {
  const { selector = {}, spokeNamespace = 'drivers', regexp = '^.+$', annotations } = options;
  const containerImage = options.image ?? `registry.example.com/${name}:v1-\${KERNEL_FULL_VERSION}`;
  const container = {
    modprobe: { moduleName: options.driverName ?? name.replaceAll('-', '_') },
    kernelMappings: [{ regexp, containerImage }],
  };
  const moduleSpec = { selector: { [name]: 'true' }, moduleLoader: { container }, ...options.moduleSpec };
  return {
    apiVersion: MODULES.apiVersion,
    kind: MODULES.kind,
    metadata: { name, ...(annotations && { annotations }) },
    spec: { selector, spokeNamespace, moduleSpec },
  };
}

export function buildPolicy(name: string, spec: PolicySpec): ModulePolicy {
  return { apiVersion: POLICIES.apiVersion, kind: POLICIES.kind, metadata: { name }, spec };
}

export function buildWindow(name: string, spec: WindowSpec): MaintenanceWindow {
  return { apiVersion: WINDOWS.apiVersion, kind: WINDOWS.kind, metadata: { name }, spec };
}
