import { createHash } from 'node:crypto';
import type { Finding } from '#fleet/health/health.js';
import type { TargetImage } from '#fleet/health/images.js';
import { buildModule } from '#simulator/objects.js';
import { SeededRandom } from '#simulator/random.js';
import { createFinding, ObservedFleet } from '#test/observed-fleet.js';
import type { FleetSize } from '../measurement.js';
import { getClusterName, getKernelName, KERNEL_COUNT, listModuleNames } from '../objects.js';

/** Every target has this cause during an update, so that a `subject` or `component` filter matches them all. */
export const UPDATE_CAUSE = { component: 'moduleLoader', subject: getKernelName(0) } as const;

/** Every module on every cluster, with about a tenth of the targets unhealthy. */
export function createFleet({ clusterCount, moduleCount, seed }: FleetSize): ObservedFleet {
  const random = new SeededRandom(seed);
  const fleet = new ObservedFleet();
  const moduleNames = listModuleNames(moduleCount);
  for (const name of moduleNames) fleet.setModule(name, { moduleSpec: buildModule(name).spec.moduleSpec });
  for (let index = 0; index < clusterCount; index++) {
    const [cluster, kernel] = [getClusterName(index), getKernelName(index % KERNEL_COUNT)];
    fleet.setCluster(cluster, { kernels: [kernel], labels: createLabels(cluster, index) });
    for (const module of moduleNames) {
      const images: TargetImage[] = [
        { component: 'moduleLoader', image: `registry.example.com/${module}:v1-${kernel}` },
        { component: 'devicePlugin', image: `registry.example.com/${module}-plugin:v1` },
      ];
      fleet.setTarget(module, cluster, createFindings(kernel, random.nextFloat()), { images });
    }
  }
  return fleet;
}

/** Typical labels from OCM and from an operator. */
function createLabels(name: string, index: number): Record<string, string> {
  return {
    name,
    clusterID: createHash('md5').update(name).digest('hex'),
    cloud: 'BareMetal',
    vendor: 'OpenShift',
    openshiftVersion: '4.18.9',
    'cluster.open-cluster-management.io/clusterset': 'edge',
    'feature.open-cluster-management.io/addon-work-manager': 'available',
    region: `region-${index % 7}`,
    ring: index % 25 === 0 ? 'canary' : 'main',
  };
}

function createFindings(kernel: string, randomValue: number): Finding[] {
  if (randomValue < 0.01)
    return [createFinding('Failed', 'ApplyFailed', { message: 'namespaces "drivers" not found' })];
  if (randomValue < 0.05)
    return [createFinding('Degraded', 'NodesUnavailable', { component: 'moduleLoader', nodes: 1 })];
  if (kernel !== getKernelName(0)) return [];
  const message = `1 of 3 nodes has no driver: no mapping covers kernel ${kernel}`;
  return [
    createFinding('Degraded', 'KernelUnmapped', { component: 'moduleLoader', subject: kernel, nodes: 1, message }),
  ];
}
