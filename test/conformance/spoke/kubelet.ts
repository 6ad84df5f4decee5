import { hasLabels } from '#fleet/model/label-selector.js';
import type { Labels } from '#fleet/model/object.js';
import type { Informer } from '#kube/cache/informer.js';
import { hasStatus } from '#kube/client/api.js';
import { NODES, PODS } from '#kube/client/resources.js';
import { systemClock } from '#kube/workqueue/clock.js';
import { WorkQueue, type ReconcileResult } from '#kube/workqueue/work-queue.js';
import type { KubeServer } from '#test/kube-server.js';
import { BIN_PATH, Service } from '#test/service.js';
import { startInformer } from '../informer.js';
import { Machine, type NodeObject } from './machine.js';
import { buildPodStatus, getAffinityNode, getTask, type Outcome, type PodObject, type Task } from './pod.js';
import { forceDeletePod } from './server.js';

const BINDINGS = { group: '', version: 'v1', plural: 'bindings' };
/** Interval between evaluations of a container's outcome. */
const RETRY_INTERVAL_MS = 500;

/** Returns the outcome of `task`, or undefined for `Succeed`. */
export type Behavior = (task: Task) => Outcome | undefined;

export interface Container {
  task: Task;
  outcome?: Outcome;
  /** The outcome in the pod's status. */
  reportedOutcome?: Outcome;
  /** The process of modfleet's agent. Every other container is simulated. */
  process?: Service;
}

/** A fake of the scheduler, the node lifecycle controller, and the kubelet of every node. */
export class Kubelet {
  readonly machines = new Map<string, Machine>();
  /** Injected behaviors by module name. */
  readonly behaviors = new Map<string, Behavior>();
  /** Containers by pod UID. */
  readonly containers = new Map<string, Container>();
  /** Every completed load and unload, in order. */
  readonly operations: Task[] = [];
  readonly nodes: Informer<NodeObject, NodeObject>;
  readonly pods: Informer<PodObject, PodObject>;
  readonly #podQueue = createQueue((key) => this.#syncPod(key));
  readonly #nodeQueue = createQueue((name) => this.#syncNode(name));

  constructor(private readonly server: KubeServer) {
    this.nodes = startInformer<NodeObject>(
      server.api,
      NODES,
      (node) => node && this.#nodeQueue.add(node.metadata.name),
    );
    this.pods = startInformer<PodObject>(server.api, PODS, (pod, previousPod) => {
      if (previousPod && previousPod.metadata.uid !== pod?.metadata.uid)
        void this.#stopContainer(previousPod.metadata.uid!);
      if (pod) this.#podQueue.add(`${pod.metadata.namespace}/${pod.metadata.name}`);
    });
  }

  async addMachine(name: string, kernel: string, labels: Labels): Promise<Machine> {
    const machine = new Machine(this.server.api, name, kernel);
    this.machines.set(name, machine);
    await machine.registerNode(labels);
    return machine;
  }

  findContainers(filter: Partial<Pick<Task, 'action' | 'module' | 'node'>>): Container[] {
    const entries = Object.entries(filter) as [keyof Task, string][];
    return [...this.containers.values()].filter(({ task }) => entries.every(([key, value]) => task[key] === value));
  }

  async stop(): Promise<void> {
    this.nodes.stop();
    this.pods.stop();
    await Promise.all([this.#podQueue.stop(), this.#nodeQueue.stop()]);
    await Promise.all(this.containers.keys().map((uid) => this.#stopContainer(uid)));
  }

  async #syncNode(name: string): Promise<void> {
    const node = this.nodes.get(name);
    if (node) await this.machines.get(name)?.syncTaints(node);
  }

  async #syncPod(key: string): Promise<ReconcileResult | void> {
    const [namespace, name] = key.split('/') as [string, string];
    const pod = this.pods.get(name, namespace);
    if (!pod) return;
    if (!pod.spec.nodeName) await this.#schedulePod(pod);
    else if (!this.machines.get(pod.spec.nodeName)?.isRunning) await this.#stopContainer(pod.metadata.uid!);
    else if (pod.metadata.deletionTimestamp) return this.#terminatePod(pod);
    else if (pod.status?.phase === 'Succeeded') return;
    else await this.#runPod(pod);
    return { requeueAt: Date.now() + RETRY_INTERVAL_MS };
  }

  /** Binds a pod to the node of its affinity, or else to the first untainted node, by name, that its `nodeSelector` matches. */
  async #schedulePod(pod: PodObject): Promise<void> {
    const isFeasible = ({ metadata, spec }: NodeObject): boolean =>
      !spec.taints?.length && hasLabels(metadata.labels ?? {}, pod.spec.nodeSelector);
    const nodeName =
      getAffinityNode(pod) ??
      [...this.nodes.values()]
        .filter(isFeasible)
        .map(({ metadata }) => metadata.name)
        .sort()[0];
    if (!nodeName) return;
    const { name, namespace, uid } = pod.metadata;
    const binding = { metadata: { name, namespace, uid }, target: { kind: 'Node', name: nodeName } };
    await this.server.api.create(BINDINGS, binding);
  }

  async #terminatePod({ metadata }: PodObject): Promise<void> {
    await this.#stopContainer(metadata.uid!);
    await forceDeletePod(this.server, metadata);
  }

  async #runPod(pod: PodObject): Promise<void> {
    const { uid = '' } = pod.metadata;
    const container = this.containers.getOrInsertComputed(uid, () => ({ task: getTask(pod) }));
    const { task } = container;
    const isComplete = container.outcome === 'Succeed' && !task.action.startsWith('Run');
    const outcome = isComplete ? 'Succeed' : (this.behaviors.get(task.module)?.(task) ?? 'Succeed');
    if (outcome === 'Succeed' && container.outcome !== outcome) {
      if (task.action === 'RunAgent') container.process ??= await this.#startAgent(pod);
      else this.#applyTask(task);
    }
    container.outcome = outcome;
    if (container.reportedOutcome === outcome) return;
    const patch = { metadata: { uid }, status: buildPodStatus(pod, task, outcome) };
    await this.server.api.patch(PODS, pod.metadata, patch, { subresource: 'status' });
    container.reportedOutcome = outcome;
  }

  #applyTask(task: Task): void {
    const { drivers } = this.machines.get(task.node)!;
    // modprobe succeeds without any effect if a module of that name is loaded.
    if (task.action === 'Load') drivers.getOrInsert(task.module, task);
    else if (task.action === 'Unload') drivers.delete(task.module);
    else return;
    this.operations.push(task);
  }

  /** Runs the pod's command with a token of its ServiceAccount. This checkout substitutes for the image. */
  async #startAgent({ metadata, spec }: PodObject): Promise<Service> {
    const { command = [], env = [] } = spec.containers[0]!;
    const [nodeFlag = '', ...args] = command
      .slice(1)
      .map((arg) => (arg === '/usr/local/bin/modfleet' ? BIN_PATH : arg));
    const token = await this.server.runKubectl([
      'create',
      'token',
      spec.serviceAccountName,
      `-n=${metadata.namespace}`,
    ]);
    const variables = Object.fromEntries(env.map(({ name, value }) => [name, value]));
    return new Service(args, { ...variables, KUBECONFIG: this.server.writeKubeconfig(token.trim()) }, nodeFlag);
  }

  async #stopContainer(uid: string): Promise<void> {
    const container = this.containers.get(uid);
    this.containers.delete(uid);
    await container?.process?.stop();
  }
}

function createQueue(handler: (key: string) => Promise<ReconcileResult | void>): WorkQueue {
  return new WorkQueue({
    clock: systemClock,
    concurrency: 8,
    handler,
    onError: (error, key) => hasStatus(error, 404, 409) || process.stderr.write(`kubelet: ${key}: ${String(error)}\n`),
  });
}
