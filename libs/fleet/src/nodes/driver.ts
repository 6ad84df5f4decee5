import type { KernelMapping, LoaderContainer } from '../model/module.js';
import { getInTreeModules, mapKernel } from '../plan/kernel-mapping.js';
import { hashJson, normalizeValue } from '../plan/normalize.js';
import type { Driver, ModuleInput } from './input.js';

/** KMM's `ModuleConfig`, as in a NodeModulesConfig. */
export interface DriverConfig {
  kernelVersion?: string;
  containerImage?: string;
  imagePullPolicy?: string | undefined;
  insecurePull?: boolean | undefined;
  inTreeModulesToRemove?: string[] | undefined;
  modprobe?: object;
}

export function hashDriverConfig(config: DriverConfig): string {
  const { kernelVersion, containerImage, imagePullPolicy, insecurePull, inTreeModulesToRemove, modprobe } = config;
  return hashJson([
    imagePullPolicy || 'IfNotPresent',
    insecurePull ?? false,
    normalizeValue({ kernelVersion, containerImage, inTreeModulesToRemove, modprobe }),
  ]);
}

/** Hashes the driver config that `container` and its `mapping` produce for `containerImage`. */
export function hashMappingConfig(
  container: LoaderContainer,
  mapping: KernelMapping,
  containerImage: string,
  kernelVersion?: string,
): string {
  const tls = mapping.registryTLS ?? container.registryTLS;
  return hashDriverConfig({
    kernelVersion,
    containerImage,
    imagePullPolicy: container.imagePullPolicy,
    insecurePull: tls?.insecure || tls?.insecureSkipTLSVerify,
    inTreeModulesToRemove: getInTreeModules(container, mapping),
    modprobe: container.modprobe,
  });
}

/** Returns the driver that `module` requires on `kernel`, or undefined if it has no loader or no matching mapping. */
export function getExpectedDriver({ name, namespace, spec }: ModuleInput, kernel: string): Driver | undefined {
  const container = spec.moduleLoader?.container;
  const mappedKernel = container && mapKernel(container, { name, spokeNamespace: namespace }, kernel);
  if (!container || !mappedKernel) return undefined;
  const configHash = hashMappingConfig(container, mappedKernel.mapping, mappedKernel.image, kernel);
  return { image: mappedKernel.image, configHash, kernel, version: container.version || undefined };
}

/** The node label that selects which `container.version` the node runs. */
export const getVersionLabel = ({ namespace, name }: Pick<ModuleInput, 'namespace' | 'name'>): string =>
  `kmm.node.kubernetes.io/version-module.${namespace}.${name}`;
