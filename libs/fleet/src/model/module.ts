import type { Labels, Manifest } from './object.js';

/** The subset of KMM's API that the rules use. These types apply only to a validated spec. */

export const MODULE_COMPONENTS = ['moduleLoader', 'devicePlugin', 'dra'] as const;
export type ModuleComponent = (typeof MODULE_COMPONENTS)[number];

/** The display name of each component in messages. */
export const COMPONENT_NAMES: Record<ModuleComponent, string> = {
  moduleLoader: 'driver',
  devicePlugin: 'device plugin',
  dra: 'DRA driver',
};

interface NamedReference {
  name: string;
}

export interface RegistryTls {
  insecure?: boolean;
  insecureSkipTLSVerify?: boolean;
}

export interface BuildSpec {
  dockerfileConfigMap?: NamedReference;
  buildArgs?: { name: string; value?: string }[];
  secrets?: NamedReference[];
}

export interface SignSpec {
  unsignedImage?: string;
  keySecret?: NamedReference;
  certSecret?: NamedReference;
  filesToSign?: string[];
}

/** Fields that a kernel mapping inherits from the container unless it overrides them. */
interface ImageSource {
  containerImage?: string;
  build?: BuildSpec;
  sign?: SignSpec;
  registryTLS?: RegistryTls;
  inTreeModuleToRemove?: string;
  inTreeModulesToRemove?: string[];
}

export interface KernelMapping extends ImageSource {
  literal?: string;
  regexp?: string;
}

export interface LoaderContainer extends ImageSource {
  kernelMappings: KernelMapping[];
  version?: string;
  imagePullPolicy?: string;
  modprobe: {
    moduleName?: string;
    dirName?: string;
    args?: { load?: string[]; unload?: string[] };
    rawArgs?: { load?: string[]; unload?: string[] };
    modulesLoadingOrder?: string[];
  };
}

export interface Volume {
  name: string;
  hostPath?: { path: string };
  secret?: { secretName?: string };
}

export interface VolumeMount {
  name: string;
  mountPath: string;
  readOnly?: boolean;
}

export interface Container {
  name?: string;
  image: string;
  volumeMounts?: VolumeMount[];
  resources?: { limits?: Record<string, string | number>; requests?: Record<string, string | number> };
}

/** A device plugin or DRA driver. KMM runs its pod on each node that has the module. */
export interface PluginSpec {
  container: Container;
  initContainer?: Container;
  volumes?: Volume[];
  serviceAccountName?: string;
}

export interface Toleration {
  key?: string;
  operator?: string;
  value?: string;
  effect?: string;
  tolerationSeconds?: number;
}

export interface ModuleSpec {
  selector: Labels;
  moduleLoader?: { container: LoaderContainer; serviceAccountName?: string };
  devicePlugin?: PluginSpec;
  dra?: PluginSpec & { driverName: string; healthCheckPort?: number; deviceClasses?: NamedReference[] };
  imageRepoSecret?: NamedReference;
  imageRebuildTriggerGeneration?: number;
  tolerations?: Toleration[];
}

export interface SpokeModule extends Manifest {
  spec: ModuleSpec;
}

export interface ModuleStatus {
  numberDesired?: number;
  numberApplied?: number;
  numberDegraded?: number;
  /** Absent if no removal is held. KMM's own CRD prunes it. */
  heldRemovals?: number;
}

export interface ManagedClusterModule extends Manifest {
  spec: { selector: Labels; spokeNamespace: string; moduleSpec: ModuleSpec };
  status?: ModuleStatus;
}
