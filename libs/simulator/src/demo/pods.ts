import { IMAGE_OWNER_LABEL, POD_MODULE_LABEL, ROLE_LABEL, WORKER_ACTION_LABEL } from '#fleet/diagnosis/pod.js';
import type { ContainerStatus, Pod } from '#fleet/diagnosis/pod.js';
import type { SpokeModule } from '#fleet/model/module.js';
import type { Labels } from '#fleet/model/object.js';
import { type SpokeBehavior, type NodeOutcome, getNodeOutcomes, type Spoke, type SpokeNode } from '../kmm.js';
import { formatTimestamp } from '../write-rules.js';

/** The DaemonSet controller replaces each rejected pod, and the failed pods are not garbage-collected. */
const REJECTED_PODS_PER_NODE = 400;
const MINUTE_MS = 60_000;
export const SMT_MESSAGE = 'Pod was rejected: SMT Alignment Error: requested 3 cpus not multiple cpus per core = 2';

type PodStatus = NonNullable<Pod['status']>;
const buildPodStatus = (phase: string, container: ContainerStatus): PodStatus => ({
  phase,
  containerStatuses: [container],
});

const RUNNING_STATUS = buildPodStatus('Running', { name: 'plugin', ready: true, state: { running: {} } });
const CONTAINER_CREATING_STATUS = buildPodStatus('Pending', {
  name: 'plugin',
  state: { waiting: { reason: 'ContainerCreating' } },
});
const REJECTED_STATUS: PodStatus = {
  ...buildPodStatus('Failed', {
    name: 'plugin',
    state: { terminated: { reason: 'ContainerStatusUnknown', exitCode: 137 } },
  }),
  reason: 'SMTAlignmentError',
  message: SMT_MESSAGE,
};
const MODPROBE_FAILED_STATUS = buildPodStatus('Running', {
  name: 'worker',
  state: { waiting: { reason: 'CrashLoopBackOff' } },
  lastState: {
    terminated: { exitCode: 1, message: 'modprobe: ERROR: could not insert module: Key was rejected by service' },
  },
});
const UNSCHEDULABLE_STATUS: PodStatus = {
  phase: 'Pending',
  conditions: [{ type: 'PodScheduled', status: 'False', message: 'pod has unbound immediate PersistentVolumeClaims' }],
};

/** Builds the pods of `module` on `spoke`, consistent with its node counts. */
export function buildModulePods(module: SpokeModule, spoke: Spoke, behavior: SpokeBehavior): Pod[] {
  if (behavior.isOperatorUnresponsive || behavior.isKmmStopped || behavior.isModuleMissing) return [];
  const { name, namespace } = module.metadata;
  const companionPods = Array.from({ length: behavior.unavailableCompanionPodCount ?? 0 }, (_, index) => ({
    metadata: {
      name: `${name}-licences-${index}`,
      namespace,
      creationTimestamp: formatTimestamp(Date.now() - MINUTE_MS),
    },
    status: UNSCHEDULABLE_STATUS,
  }));
  const nodePods = getNodeOutcomes(module, spoke, behavior).flatMap(({ node, outcome }) =>
    buildNodePods(module, node, outcome),
  );
  return [...nodePods, ...companionPods];
}

function buildNodePods({ metadata, spec }: SpokeModule, node: SpokeNode, outcome: NodeOutcome): Pod[] {
  const { name, namespace } = metadata;
  const buildPod = (labels: Labels, status: PodStatus, ageMinutes = 1): Pod => ({
    metadata: {
      name: `${name}-${node.name}-${ageMinutes}`,
      namespace,
      labels,
      creationTimestamp: formatTimestamp(Date.now() - ageMinutes * MINUTE_MS),
    },
    spec: { nodeName: node.name, volumes },
    status,
  });
  const volumes = (spec.devicePlugin?.volumes ?? []) as NonNullable<NonNullable<Pod['spec']>['volumes']>;
  const pluginLabels = { [POD_MODULE_LABEL]: name, [ROLE_LABEL]: spec.dra ? 'dra' : 'device-plugin' };
  const image = spec.moduleLoader?.container.kernelMappings?.find(
    ({ literal }) => literal === node.kernel,
  )?.containerImage;
  switch (outcome) {
    case 'inUse':
    case 'available':
      return spec.devicePlugin || spec.dra ? [buildPod(pluginLabels, RUNNING_STATUS)] : [];
    case 'pluginDown':
      if (volumes.some(({ secret }) => secret)) return [buildPod(pluginLabels, CONTAINER_CREATING_STATUS)];
      return Array.from({ length: REJECTED_PODS_PER_NODE }, (_, index) =>
        buildPod(pluginLabels, REJECTED_STATUS, index + 1),
      );
    case 'unloaded':
      return [buildPod({ [POD_MODULE_LABEL]: name, [WORKER_ACTION_LABEL]: 'Load' }, MODPROBE_FAILED_STATUS)];
    case 'unconfigured':
      return image ? [buildPod({ [IMAGE_OWNER_LABEL]: name }, buildImagePullFailureStatus(image))] : [];
    case 'crashed':
      return [];
  }
}

function buildImagePullFailureStatus(image: string): PodStatus {
  const waitingState = { reason: 'ImagePullBackOff', message: 'unauthorized: authentication required' };
  return buildPodStatus('Pending', { name: 'puller', image, state: { waiting: waitingState } });
}
