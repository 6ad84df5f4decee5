/** Translates between a pod and the task that its container performs. */
import { load } from 'js-yaml';
import type { Labels, Manifest } from '#fleet/model/object.js';
import type { LoadedDriver } from './machine.js';

export const KMM_PREFIX = 'kmm.node.kubernetes.io/';

interface PodContainer {
  name: string;
  image: string;
  command?: string[];
  env?: { name: string; value?: string }[];
}

export interface PodObject extends Manifest {
  spec: {
    nodeName?: string;
    nodeSelector?: Labels;
    serviceAccountName: string;
    containers: PodContainer[];
    affinity?: {
      nodeAffinity?: {
        requiredDuringSchedulingIgnoredDuringExecution?: {
          nodeSelectorTerms: { matchFields?: { values: string[] }[] }[];
        };
      };
    };
  };
  status?: { phase?: string; containerStatuses?: { restartCount: number }[] };
}

export interface Task extends LoadedDriver {
  action: 'Pull' | 'Load' | 'Unload' | 'RunPlugin' | 'RunAgent' | 'RunWorkload';
  /** Empty for the agent and for a workload. */
  module: string;
  node: string;
}

/** `Hang` means that the container runs, and neither completes nor, for a server, becomes ready. */
export type Outcome = 'Succeed' | 'Fail' | 'Hang';

export function getTask({ metadata: { labels = {}, annotations = {} }, spec }: PodObject): Task {
  const [container] = spec.containers as [PodContainer];
  const pullOwner = labels[`${KMM_PREFIX}image-owner`];
  const module = labels[`${KMM_PREFIX}module.name`] ?? pullOwner ?? '';
  const task = { module, node: spec.nodeName!, image: container.image, parameters: [], version: undefined };
  const workerAction = labels[`${KMM_PREFIX}worker-action`] as 'Load' | 'Unload' | undefined;
  if (pullOwner) return { ...task, action: 'Pull' };
  if (container.command?.at(-1) === 'agent') return { ...task, action: 'RunAgent' };
  if (!workerAction) return { ...task, action: module ? 'RunPlugin' : 'RunWorkload' };
  const config = load(annotations[`${KMM_PREFIX}worker-config`]!) as {
    containerImage: string;
    modprobe: { parameters?: string[] };
  };
  return {
    ...task,
    action: workerAction,
    image: config.containerImage,
    parameters: config.modprobe.parameters ?? [],
    version: annotations[`${KMM_PREFIX}worker-module-version`],
  };
}

/** Returns the node to which the DaemonSet controller assigned `pod`. */
export function getAffinityNode({ spec }: PodObject): string | undefined {
  const selector = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return selector?.nodeSelectorTerms[0]?.matchFields?.[0]?.values[0];
}

const FAILURE_MESSAGES: Partial<Record<Task['action'], string>> = {
  Load: 'modprobe: ERROR: could not insert the module: Invalid argument',
  Unload: 'modprobe: FATAL: the module is in use',
};

/** Builds the status that a kubelet reports. */
export function buildPodStatus(pod: PodObject, { action }: Task, outcome: Outcome): object {
  const now = new Date().toISOString();
  const { name, image } = pod.spec.containers[0]!;
  const restartCount = pod.status?.containerStatuses?.[0]?.restartCount ?? 0;
  const buildStatus = (phase: string, isReady: boolean, container: object): object => ({
    phase,
    conditions: ['PodScheduled', 'Ready'].map((type) => ({
      type,
      status: isReady || type === 'PodScheduled' ? 'True' : 'False',
      lastTransitionTime: now,
    })),
    containerStatuses: [{ name, image, imageID: '', ready: isReady, restartCount, ...container }],
  });
  const isServer = action.startsWith('Run');
  if (outcome === 'Succeed' && !isServer)
    return buildStatus('Succeeded', false, { state: { terminated: { exitCode: 0, reason: 'Completed' } } });
  // A worker has no readiness probe.
  if (outcome !== 'Fail')
    return buildStatus('Running', outcome === 'Succeed' || !isServer, { state: { running: { startedAt: now } } });
  if (action === 'Pull' || action === 'RunAgent') {
    const waitingState = { reason: 'ImagePullBackOff', message: `Back-off pulling image "${image}"` };
    return buildStatus('Pending', false, { state: { waiting: waitingState } });
  }
  return buildStatus('Running', false, {
    restartCount: restartCount + 1,
    state: { waiting: { reason: 'CrashLoopBackOff' } },
    lastState: { terminated: { exitCode: 1, reason: 'Error', message: FAILURE_MESSAGES[action], finishedAt: now } },
  });
}
