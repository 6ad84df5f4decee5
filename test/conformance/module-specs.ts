/** Builders for the fields of a Module's spec. Every image is named by its tag. */
import type { ModuleSpec } from '#fleet/model/module.js';
import { KERNEL } from '#simulator/objects.js';

export type SpecFields = Partial<ModuleSpec>;

export const getImage = (name: string, tag: string): string => `registry.example.com/acme/${name}:${tag}`;

interface LoaderOptions {
  parameters?: string[];
  version?: string;
  serviceAccountName?: string;
  /** The image tag of each additional kernel. */
  extraKernels?: Record<string, string>;
}

/** Mappings are literal, so that a kernel that one scenario boots changes no other scenario's work. */
export function buildLoaderSpec(tag: string, options: LoaderOptions = {}): SpecFields {
  const { parameters, version, serviceAccountName, extraKernels } = options;
  const kernelMappings = Object.entries({ [KERNEL]: tag, ...extraKernels }).map(([literal, kernelTag]) => ({
    literal,
    containerImage: getImage('driver', kernelTag),
  }));
  const modprobe = { moduleName: 'acme', parameters };
  const moduleLoader = { serviceAccountName, container: { version, modprobe, kernelMappings } };
  return { moduleLoader };
}

export function buildPluginSpec(tag: string, containerFields: object = {}): SpecFields {
  return { devicePlugin: { container: { image: getImage('plugin', tag), ...containerFields } } };
}

const healthCheckPorts = new Map<string, number>();

/** Two DRA modules on one cluster may share neither a port nor a DeviceClass, so both derive from `module`. */
export function buildDraSpec(module: string, tag: string, fields: object = {}): SpecFields {
  const dra = {
    driverName: `${module}.example.com`,
    deviceClasses: [{ name: `${module}.example.com` }],
    healthCheckPort: healthCheckPorts.getOrInsert(module, 52_000 + healthCheckPorts.size),
    container: { image: getImage('dra', tag) },
    ...fields,
  };
  return { dra };
}
