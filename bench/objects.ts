import type { ManagedClusterModule } from '#fleet/model/module.js';
import { buildModule, type ClusterOptions } from '#simulator/objects.js';
import type { ObservedModuleState } from '#simulator/work-status.js';
import { SeededRandom } from '#simulator/random.js';

export const NODE_COUNT = 8;
export const KERNEL_COUNT = 20;
export const AGENT_IMAGE = 'registry.example.com/modfleet:benchmark';
export const WAVES = [
  { name: 'canary', size: '1%' },
  { name: 'early', size: '10%' },
];

export const getClusterName = (index: number): string => `edge-${String(index).padStart(5, '0')}`;
export const getClusterIndex = (name: string): number => Number(name.split('-')[1]);
export const getKernelName = (index: number): string => `5.14.0-${400 + index}.13.1.el9_4.x86_64`;
export const getModuleName = (index: number): string => `driver-${index}`;
export const listModuleNames = (count: number): string[] =>
  Array.from({ length: count }, (_, index) => getModuleName(index));

/** Labels and kernel of cluster `index`, which runs one of `kernelCount` kernel versions. */
export function getClusterOptions(
  index: number,
  kernelCount: number,
  seed: number,
): Required<Pick<ClusterOptions, 'labels' | 'kernels'>> {
  const random = new SeededRandom(`${seed}/${index}`);
  const labels = { region: `region-${random.nextInteger(1, 12)}`, ring: random.pickItem(['canary', 'early', 'late']) };
  return { labels, kernels: [getKernelName(index % kernelCount)] };
}

/** A driver with a device plugin, for every cluster. */
export function buildDriverModule(name: string, registry: string, version = 1): ManagedClusterModule {
  const devicePlugin = { container: { image: `${registry}/${name}-plugin:v1`, args: ['--pass-device-specs'] } };
  const image = `${registry}/${name}:v${version}-\${KERNEL_FULL_VERSION}`;
  const module = buildModule(name, { image, regexp: String.raw`^5\.14\.`, moduleSpec: { devicePlugin } });
  module.spec.moduleSpec.moduleLoader!.container.registryTLS = { insecure: true };
  return module;
}

export function buildAgentReport(availableCount = NODE_COUNT): ObservedModuleState {
  const counts = { matching: NODE_COUNT, desired: NODE_COUNT, available: availableCount };
  return { counts: { moduleLoader: counts, devicePlugin: counts } };
}
