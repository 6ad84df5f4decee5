import { randomUUID } from 'node:crypto';
import type { Labels, Manifest } from '#fleet/model/object.js';
import type { KubeApi } from '#kube/client/api.js';
import { NODES } from '#kube/client/resources.js';

export interface LoadedDriver {
  image: string;
  parameters: string[];
  version: string | undefined;
}

export interface NodeObject extends Manifest {
  spec: { unschedulable?: boolean; taints?: { key: string; effect: string }[] };
}

/** The actual kernel and drivers of one node. No controller and no part of modfleet can read this state. */
export class Machine {
  isRunning = true;
  /** Loaded drivers by module name. */
  readonly drivers = new Map<string, LoadedDriver>();
  #bootId = randomUUID();

  constructor(
    private readonly api: KubeApi,
    readonly name: string,
    public kernel: string,
  ) {}

  async registerNode(labels: Labels): Promise<void> {
    const metadata = { name: this.name, labels };
    await this.api.create(NODES, { apiVersion: 'v1', kind: 'Node', metadata, status: this.#buildStatus() });
  }

  /** Also starts a node that is powered off. A running node is never reported as NotReady. */
  async reboot(kernel = this.kernel): Promise<void> {
    this.drivers.clear();
    this.kernel = kernel;
    this.#bootId = randomUUID();
    this.isRunning = true;
    await this.#patchStatus();
  }

  async powerOff(): Promise<void> {
    this.drivers.clear();
    this.isRunning = false;
    await this.#patchStatus();
  }

  async setCordoned(isCordoned: boolean): Promise<void> {
    await this.api.patch(NODES, { name: this.name }, { spec: { unschedulable: isCordoned } });
  }

  /** A null value removes the label. */
  async setLabels(labels: Record<string, string | null>): Promise<void> {
    await this.api.patch(NODES, { name: this.name }, { metadata: { labels } });
  }

  /** Sets the taints that follow from the node's state, as Kubernetes' node lifecycle controller does. */
  async syncTaints({ metadata, spec }: NodeObject): Promise<void> {
    const buildTaints = (name: string, ...effects: string[]): { key: string; effect: string }[] =>
      effects.map((effect) => ({ key: `node.kubernetes.io/${name}`, effect }));
    const taints = [
      ...(spec.taints ?? []).filter(({ key }) => !key.startsWith('node.kubernetes.io/')),
      ...(spec.unschedulable ? buildTaints('unschedulable', 'NoSchedule') : []),
      ...(this.isRunning ? [] : buildTaints('unreachable', 'NoSchedule', 'NoExecute')),
    ];
    if (JSON.stringify(taints) === JSON.stringify(spec.taints ?? [])) return;
    await this.api.patch(NODES, metadata, {
      metadata: { resourceVersion: metadata.resourceVersion },
      spec: { taints },
    });
  }

  async #patchStatus(): Promise<void> {
    await this.api.patch(NODES, { name: this.name }, { status: this.#buildStatus() }, { subresource: 'status' });
  }

  #buildStatus(): object {
    return {
      conditions: [{ type: 'Ready', status: this.isRunning ? 'True' : 'Unknown' }],
      // Red Hat's KMM requires a build number in `osImage`.
      nodeInfo: { kernelVersion: this.kernel, bootID: this.#bootId, osImage: 'CoreOS 9.6.20260101-0' },
    };
  }
}
