import { pino } from 'pino';
import { AGENT_WORK_LABEL, AGENT_WORK_NAME } from '#fleet/agent/names.js';
import { PROBE_LABEL, WORKS } from '#fleet/model/names.js';
import { findCondition } from '#fleet/model/object.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { parseTargetKey, toTargetKey } from '#fleet/observation.js';
import { Informer } from '#kube/cache/informer.js';
import type { KubeApi } from '#kube/client/api.js';
import { systemClock, type Clock } from '#kube/workqueue/clock.js';
import { WorkQueue } from '#kube/workqueue/work-queue.js';
import { buildAgentWorkStatus } from '#simulator/agent-work-status.js';
import { buildWorkStatus } from '#simulator/work-status.js';

/**
 * Reports each generation of every agent work as applied, and each probe's Module as missing, for tests that set the
 * status of module works themselves.
 */
export class AgentWorkResponder {
  /** Each stores null for a work whose current generation is already reported as applied. */
  readonly #informers: Informer<ManifestWork, ManifestWork | null>[];
  readonly #queue: WorkQueue;

  constructor(
    private readonly api: KubeApi,
    clock: Clock = systemClock,
    includesCluster: (cluster: string) => boolean = () => true,
  ) {
    this.#queue = new WorkQueue({ clock, concurrency: 16, handler: (key) => this.#acknowledgeWork(key) });
    this.#informers = [AGENT_WORK_LABEL, PROBE_LABEL].map(
      (labelSelector) =>
        new Informer<ManifestWork, ManifestWork | null>(api, WORKS, {
          clock,
          log: pino({ enabled: false }),
          scope: { labelSelector },
          transform: (work) =>
            findCondition(work.status?.conditions, 'Applied')?.observedGeneration === work.metadata.generation
              ? null
              : work,
          onChange: (work) =>
            work &&
            includesCluster(work.metadata.namespace!) &&
            this.#queue.add(toTargetKey(work.metadata.name, work.metadata.namespace!)),
        }),
    );
    for (const informer of this.#informers) informer.start();
  }

  /** Does not wait for requests in flight, which may be to a stopped server. */
  stop(): void {
    for (const informer of this.#informers) informer.stop();
    void this.#queue.stop();
  }

  async #acknowledgeWork(key: string): Promise<void> {
    const [name, cluster] = parseTargetKey(key);
    const work = this.#informers.map((informer) => informer.get(name, cluster)).find(Boolean);
    if (!work) return;
    const status =
      name === AGENT_WORK_NAME ? buildAgentWorkStatus(work) : buildWorkStatus(work, { isModuleMissing: true });
    const patch = { metadata: { resourceVersion: work.metadata.resourceVersion }, status };
    await this.api.patch(WORKS, work.metadata, patch, { subresource: 'status' });
  }
}
