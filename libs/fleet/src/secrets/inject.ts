import type { Container, ManagedClusterModule, ModuleSpec, PluginSpec } from '../model/module.js';
import { INJECT_SECRET_ANNOTATION } from '../model/names.js';
import type { Manifest } from '../model/object.js';
import { Field } from '../validation/field.js';
import { type SecretInjection, parseInjections } from './annotation.js';
import { KMM_PODS, type PluginName, PLUGIN_NAMES } from './kmm-pods.js';
import { checkContainerCount, getContainerNames, injectSecrets, type PodSpec, parsePodSpec } from './pod.js';

export interface InjectedModule {
  moduleSpec: ModuleSpec;
  companions: Manifest[];
}

/**
 * Applies the inject-secret annotation of a valid `module` to its plugins and `companions`. Does not mutate its
 * arguments.
 */
export function injectIntoModule(module: ManagedClusterModule, companions: Manifest[]): InjectedModule {
  const annotation = module.metadata.annotations?.[INJECT_SECRET_ANNOTATION];
  if (typeof annotation !== 'string') return { moduleSpec: module.spec.moduleSpec, companions };
  const injections = parseInjections(annotation);
  checkContainerCount(getDeliveredContainerNames(module.spec.moduleSpec, companions).length);
  const moduleSpec = { ...module.spec.moduleSpec };
  for (const name of PLUGIN_NAMES) {
    const plugin = moduleSpec[name];
    if (plugin) Object.assign(moduleSpec, { [name]: injectIntoPlugin(plugin, name, injections) });
  }
  return { moduleSpec, companions: companions.map((companion) => injectIntoCompanion(companion, injections)) };
}

/**
 * Injects into the pod spec that KMM generates, so that KMM's container names match and conflicts with its mounts are
 * detected.
 */
function injectIntoPlugin(plugin: PluginSpec, name: PluginName, injections: SecretInjection[]): PluginSpec {
  const kmmPod = KMM_PODS[name];
  const { container, initContainer } = plugin;
  const volumeMounts = [...kmmPod.mounts, ...(container.volumeMounts ?? [])];
  const { containers, initContainers, volumes } = injectSecrets(
    {
      containers: [{ ...container, name: kmmPod.container, volumeMounts }],
      initContainers: initContainer ? [{ ...initContainer, name: kmmPod.initContainer }] : [],
      volumes: plugin.volumes,
    },
    injections,
  );
  return {
    ...plugin,
    container: setVolumeMounts(container, containers[0]!.volumeMounts.slice(kmmPod.mounts.length)),
    ...(initContainer && { initContainer: setVolumeMounts(initContainer, initContainers[0]!.volumeMounts) }),
    ...(volumes && { volumes }),
  };
}

function setVolumeMounts(container: Container, volumeMounts: Container['volumeMounts']): Container {
  return volumeMounts?.length ? { ...container, volumeMounts } : container;
}

/** The paths of the pod spec in the built-in kinds. */
const POD_SPEC_PATHS = [['spec', 'template', 'spec'], ['spec', 'jobTemplate', 'spec', 'template', 'spec'], ['spec']];

function findPodSpec(companion: Manifest): PodSpec | undefined {
  const pod = POD_SPEC_PATHS.map((path) => new Field(companion).at(...path)).find(
    (field) => field.at('containers').isPresent,
  );
  return pod && parsePodSpec(pod.value);
}

function injectIntoCompanion(companion: Manifest, injections: SecretInjection[]): Manifest {
  const companionCopy = structuredClone(companion);
  const pod = findPodSpec(companionCopy);
  if (pod) Object.assign(pod, injectSecrets(pod, injections));
  return companionCopy;
}

/** Returns the names of all plugin and companion containers, which are the possible injection targets. */
export function getDeliveredContainerNames(moduleSpec: ModuleSpec, companions: Manifest[]): string[] {
  const plugins = PLUGIN_NAMES.filter((name) => moduleSpec[name]).flatMap((name) => {
    const { container, initContainer } = KMM_PODS[name];
    return moduleSpec[name]?.initContainer ? [container, initContainer] : [container];
  });
  return [...plugins, ...companions.flatMap((companion) => getContainerNames(findPodSpec(companion) ?? {}))];
}
