/** Compares a spec with the state of the fake kubelet's nodes. It uses none of modfleet's health or node rules. */
import { isDeepStrictEqual } from 'node:util';
import { hasLabels } from '#fleet/model/label-selector.js';
import type { LoaderContainer, ModuleSpec } from '#fleet/model/module.js';
import type { Manifest } from '#fleet/model/object.js';
import type { Informer } from '#kube/cache/informer.js';
import type { Kubelet } from './spoke/kubelet.js';
import type { Machine } from './spoke/machine.js';
import { KMM_PREFIX } from './spoke/pod.js';

export interface Discrepancy {
  /** `Outdated` means that the node runs another revision, and `AwaitingVersion` that its version label selects that revision. */
  kind: 'Broken' | 'Outdated' | 'AwaitingVersion';
  message: string;
}

export interface ModuleIdentity {
  name: string;
  namespace: string;
}

export const getVersionLabel = ({ name, namespace }: ModuleIdentity): string =>
  `${KMM_PREFIX}version-module.${namespace}.${name}`;

export class GroundTruth {
  constructor(
    private readonly kubelet: Kubelet,
    private readonly deviceClasses: Informer<Manifest, Manifest>,
  ) {}

  /** Returns an empty array if every node that `spec` selects runs it. A cordoned node is exempt. */
  findDiscrepancies(module: ModuleIdentity, spec: ModuleSpec): Discrepancy[] {
    const nodeDiscrepancies = [...this.kubelet.nodes.values()].flatMap(
      ({ metadata: { name, labels = {} }, ...node }) => {
        if (node.spec.unschedulable || !hasLabels(labels, spec.selector)) return [];
        const discrepancy = this.#checkMachine(
          this.kubelet.machines.get(name)!,
          module.name,
          spec,
          labels[getVersionLabel(module)],
        );
        return discrepancy ? { ...discrepancy, message: `${name} ${discrepancy.message}` } : [];
      },
    );
    const missingClasses = (spec.dra?.deviceClasses ?? []).filter(({ name }) => !this.deviceClasses.has(name));
    return [
      ...nodeDiscrepancies,
      ...missingClasses.map(({ name }): Discrepancy => ({ kind: 'Broken', message: `DeviceClass ${name} is absent` })),
    ];
  }

  #checkMachine(machine: Machine, module: string, spec: ModuleSpec, versionLabel?: string): Discrepancy | undefined {
    if (!machine.isRunning) return { kind: 'Broken', message: 'is powered off' };
    const plugin = spec.devicePlugin ?? spec.dra;
    if (this.kubelet.findContainers({ module, node: machine.name, action: 'Unload' }).length > 0)
      return { kind: 'Broken', message: 'is unloading the driver' };
    return (
      (spec.moduleLoader && checkDriver(machine, module, spec.moduleLoader.container, versionLabel)) ??
      (plugin && this.#checkPlugin(machine, module, plugin.container.image))
    );
  }

  #checkPlugin({ name: node }: Machine, module: string, image: string): Discrepancy | undefined {
    const containers = this.kubelet.findContainers({ module, node, action: 'RunPlugin' });
    const runningTask = containers.find(({ outcome }) => outcome === 'Succeed')?.task;
    if (!runningTask) return { kind: 'Broken', message: 'has no working plugin' };
    return runningTask.image === image
      ? undefined
      : { kind: 'Outdated', message: `runs the plugin ${runningTask.image}` };
  }
}

function checkDriver(
  { drivers, kernel }: Machine,
  module: string,
  { kernelMappings, modprobe, version }: LoaderContainer,
  versionLabel?: string,
): Discrepancy | undefined {
  const driver = drivers.get(module);
  if (!driver) return { kind: 'Broken', message: 'has no driver' };
  const message = `runs ${[driver.image, ...driver.parameters].join(' ')}`;
  if (version && version !== versionLabel && driver.version === versionLabel)
    return { kind: 'AwaitingVersion', message };
  const image = kernelMappings.find(({ literal }) => literal === kernel)?.containerImage;
  const { parameters = [] } = modprobe as { parameters?: string[] };
  return driver.image === image && isDeepStrictEqual(driver.parameters, parameters)
    ? undefined
    : { kind: 'Outdated', message };
}
