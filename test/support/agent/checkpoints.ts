/** Loads test/fixtures/spoke-checkpoints, and reconstructs the objects that were not recorded. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { SpokeEvaluator } from '#agent/spoke-evaluator.js';
import * as views from '#agent/views.js';
import { IMAGE_OWNER_LABEL, POD_MODULE_LABEL, WORKER_ACTION_LABEL } from '#fleet/diagnosis/pod.js';
import type { SpokeModule } from '#fleet/model/module.js';
import type { Labels, Manifest } from '#fleet/model/object.js';
import { encodeReport } from '#fleet/nodes/encode-report.js';
import { REPOSITORY_ROOT } from '../repository.js';
import * as objects from './spoke-objects.js';

interface Checkpoint {
  checkpoint: string;
  loaded: Record<string, string | null>;
  pods: string[];
  module?: SpokeModule;
  imageConfig?: Omit<Parameters<typeof views.toImageConfigView>[0], 'metadata'>;
  nodeConfigs: Parameters<typeof views.toNodeConfigView>[0][];
}

const CHECKPOINT_DIRECTORY = join(REPOSITORY_ROOT, 'test', 'fixtures', 'spoke-checkpoints');

/** A title is the scenario's number and the checkpoint's name. */
export const CHECKPOINTS = readdirSync(CHECKPOINT_DIRECTORY)
  .filter((file) => file.endsWith('.jsonl'))
  .flatMap((file) =>
    readFileSync(join(CHECKPOINT_DIRECTORY, file), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line) as Checkpoint)
      .map((checkpoint): [title: string, Checkpoint] => [`${file.slice(0, 2)} ${checkpoint.checkpoint}`, checkpoint]),
  );

type NodeOverrides = objects.NodeOptions & { version?: string };

const REBOOTED_NODE = { bootId: 'boot-2' };
const UNMAPPED_NODE = { ...REBOOTED_NODE, kernel: '6.12.0-55.el10.x86_64' };
const UNREACHABLE_NODE = { isReady: false, taints: ['node.kubernetes.io/unreachable'] };
const CORDONED_NODE = { taints: ['node.kubernetes.io/unschedulable'] };
export const repeatForEachNode = <T>(value: T): T[] => [value, value, value];

/** How nodes a, b and c differ from a Ready node that has never rebooted. */
export const NODE_OVERRIDES: Record<string, NodeOverrides[]> = {
  '16 after reboot': [REBOOTED_NODE],
  '19 cordoned': [CORDONED_NODE],
  '19 rollout ended': [CORDONED_NODE],
  '20 60 s after': repeatForEachNode(REBOOTED_NODE),
  '20 modprobe works again': repeatForEachNode(REBOOTED_NODE),
  '21 NotReady': [UNREACHABLE_NODE],
  '21 back': [REBOOTED_NODE],
  '21 all NotReady': repeatForEachNode(UNREACHABLE_NODE),
  '22 cordoned': [CORDONED_NODE],
  '23 a is tainted, not tolerated': [{ taints: ['dedicated'] }],
  '23 tolerated': [{ taints: ['dedicated'] }],
  '23 a is powered off': [UNREACHABLE_NODE],
  '24 after': [{ ...REBOOTED_NODE, kernel: '5.14.0-503.el9.x86_64' }],
  '25 after': [UNMAPPED_NODE],
  '26 70 s after': [UNMAPPED_NODE],
  '26 after': [UNMAPPED_NODE],
  '27 no label moved': repeatForEachNode({ version: '1' }),
  '27 a moved': [{ version: '2' }, { version: '1' }, { version: '1' }],
  '27 all moved': repeatForEachNode({ version: '2' }),
  '37 rollout ended': repeatForEachNode(UNREACHABLE_NODE),
  '38 rollout ended': [UNREACHABLE_NODE],
};

const setTag = (image: string, tag: string): string => image.replace(/:[^:]*$/, `:${tag}`);

function buildPod(text: string, name: string, pluginImage: string, nodeNames: string[]): Manifest {
  const [, kind = '', tag = '', nodeSuffix = '', state] = /^([^:@]+)(?::([^@]+))?@(\w):(\w+)$/.exec(text)!;
  let labels: Labels = { [IMAGE_OWNER_LABEL]: name };
  let container = { name: 'puller', image: setTag(objects.DRIVER_IMAGE, tag) };
  if (kind === 'Load' || kind === 'Unload') {
    labels = { [POD_MODULE_LABEL]: name, [WORKER_ACTION_LABEL]: kind };
    container = { name: 'worker', image: 'worker' };
  } else if (kind !== 'drv') {
    container = { name: kind, image: setTag(pluginImage, tag) };
    const templateLabels = { 'pod-template-generation': container.image === pluginImage ? '1' : '0' };
    labels = { ...objects.getPluginLabels(name, kind === 'dra' ? kind : 'device-plugin'), ...templateLabels };
  }
  const nodeName = nodeNames.find((nodeName) => nodeName.endsWith(nodeSuffix))!;
  return objects.buildModulePod(name, nodeName, { labels, container, state: state as objects.PodState });
}

function buildSnapshot(title: string, checkpoint: Checkpoint): views.SpokeSnapshot {
  const { loaded, pods, imageConfig, nodeConfigs } = checkpoint;
  const { spec, ...module } = checkpoint.module!;
  const metadata = { ...module.metadata, namespace: objects.MODULE_NAMESPACE };
  const nodeNames = Object.keys(loaded);
  const nodes = nodeNames.map((name, index) => {
    const { version = spec.moduleLoader?.container.version, ...options } = NODE_OVERRIDES[title]?.[index] ?? {};
    const labels = {
      ...spec.selector,
      [`kmm.node.kubernetes.io/version-module.drivers.${metadata.name}`]: version ?? '',
    };
    return objects.buildNode(name, { ...options, labels });
  });
  const plugin = spec.dra ?? spec.devicePlugin;
  // In scenario 14 the spoke rejected the DaemonSet's update, and in 17 the DeviceClass.
  const container = title.startsWith('14') ? { image: setTag(plugin!.container.image, 'v1') } : plugin?.container;
  const daemonSet = objects.buildPluginDaemonSet(metadata.name, container);
  Object.assign((daemonSet.spec as { template: { spec: object } }).template.spec, {
    volumes: plugin?.volumes,
    tolerations: spec.tolerations,
  });
  return {
    instructions: { modules: [] },
    isKmmInstalled: true,
    modules: [views.toModuleView({ ...module, metadata, spec })],
    nodes: nodes.map((node) => views.toNodeInfo(node as never)),
    nodeConfigs: nodeConfigs.map(views.toNodeConfigView),
    imageConfigs: imageConfig ? [views.toImageConfigView({ metadata, ...imageConfig })] : [],
    pods: pods.map((text) =>
      views.toPodView(buildPod(text, metadata.name, container?.image ?? '', nodeNames) as never),
    ),
    daemonSets: plugin ? [views.toDaemonSetView(daemonSet as never)] : [],
    serviceAccountKeys: title.startsWith('16')
      ? []
      : [`${metadata.namespace}/${spec.moduleLoader?.serviceAccountName}`],
    deviceClasses: title.startsWith('17')
      ? []
      : (spec.dra?.deviceClasses ?? []).map(({ name, ...spec }) => ({ name, spec })),
  };
}

/** Returns the report that the agent publishes at `checkpoint`. */
export function buildCheckpointReport(title: string, checkpoint: Checkpoint): string {
  const evaluator = new SpokeEvaluator((_, error) => {
    throw error;
  });
  return encodeReport(checkpoint.module ? evaluator.evaluateModules(buildSnapshot(title, checkpoint), 0) : [], 0);
}
