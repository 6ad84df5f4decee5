import assert from 'node:assert/strict';
import pLimit from 'p-limit';
import type { Target } from '#contract/fleet.js';
import { AGENT_WORK_NAME } from '#fleet/agent/names.js';
import { WORKS } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { encodeReport } from '#fleet/nodes/encode-report.js';
import { getHeartbeatMs } from '#fleet/nodes/heartbeat.js';
import { Revision } from '#fleet/plan/revision.js';
import { buildAgentWorkStatus } from '#simulator/agent-work-status.js';
import type { SpokeBehavior } from '#simulator/kmm.js';
import { SimulatedModule } from '#simulator/simulated-module.js';
import { getResourcePath, TIMEOUT_MS, type BenchmarkEnvironment } from './environment.js';
import { getClusterIndex, getKernelName, KERNEL_COUNT } from './objects.js';
import { pollUntil } from './poll.js';

/** The interval between two reports of an idle cluster. */
export const HEARTBEAT_MS = getHeartbeatMs(Infinity);
const SMALL_CLUSTER_NODE_COUNT = 3;
const LARGE_CLUSTER_NODE_COUNT = 500;
/** Every 700th cluster has `LARGE_CLUSTER_NODE_COUNT` nodes. */
const LARGE_CLUSTER_INTERVAL = 700;
const FIRST_NODE_FAILURE: SpokeBehavior = { getNodeOutcome: (_, index) => (index === 0 ? 'unloaded' : 'available') };

/** Publishes the report of each cluster's agent, in the status of its agent work. */
export class NodeReporter {
  #publishedAt = -Infinity;

  private constructor(
    private readonly environment: BenchmarkEnvironment,
    private readonly revisions: Revision[],
    readonly agentWorks: ManifestWork[],
  ) {}

  static async create(environment: BenchmarkEnvironment, moduleNames: string[]): Promise<NodeReporter> {
    const revisions = moduleNames.map((name) => Revision.fromModule(environment.buildModule(name)));
    return new NodeReporter(environment, revisions, await environment.waitForWorks(AGENT_WORK_NAME));
  }

  /** Reports every node as healthy if a heartbeat is due, and waits until the service is idle. Call before each step. */
  async publishHeartbeats(): Promise<void> {
    if (performance.now() - this.#publishedAt < HEARTBEAT_MS) return;
    this.#publishedAt = performance.now();
    const { restClient, hub } = this.environment;
    await pLimit(32).map(this.agentWorks, (work) => this.publishReport(work, false));
    const lastTargetPath = `/api/v1/targets/${this.revisions[0]!.name}/${this.agentWorks.at(-1)!.metadata.namespace}`;
    await pollUntil(async () => {
      assert.equal((await restClient.getJson<Target>(lastTargetPath)).evidence, 'Nodes');
      assert.equal(await hub.service.getMetric('modfleet_queue_depth'), 0);
    }, TIMEOUT_MS);
  }

  /** With `hasFailure`, the first module is not loaded on one node. */
  async publishReport(work: ManifestWork, hasFailure: boolean): Promise<void> {
    const cluster = work.metadata.namespace!;
    const status = buildAgentWorkStatus(work, { reportText: this.#encodeReport(cluster, hasFailure) });
    const path = getResourcePath(WORKS, cluster, `${AGENT_WORK_NAME}/status`);
    await this.environment.kubeClient.sendRequest(path, 'PATCH', JSON.stringify({ status }));
  }

  #encodeReport(cluster: string, hasFailure: boolean): string {
    const clusterIndex = getClusterIndex(cluster);
    const kernel = getKernelName(clusterIndex % KERNEL_COUNT);
    const isLarge = (clusterIndex + 1) % LARGE_CLUSTER_INTERVAL === 0;
    const labels = Object.fromEntries(this.revisions.map(({ name }) => [name, 'true']));
    const nodes = Array.from({ length: isLarge ? LARGE_CLUSTER_NODE_COUNT : SMALL_CLUSTER_NODE_COUNT }, (_, index) => ({
      name: `worker-${index}.${cluster}.example.com`,
      kernel,
      labels,
    }));
    const reports = this.revisions.map((revision, index) =>
      new SimulatedModule(revision.renderForKernels([kernel]).content.module!)
        .reconcile({ name: cluster, nodes }, hasFailure && index === 0 ? FIRST_NODE_FAILURE : {})
        .buildReport(Date.now()),
    );
    return encodeReport(reports, Date.now());
  }
}
