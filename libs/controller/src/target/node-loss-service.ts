import { Injectable } from '@nestjs/common';
import { encodeNodeBaseline, NODE_BASELINE_ANNOTATION } from '#fleet/health/node-baseline.js';
import { measureBaseline } from '#fleet/health/node-loss.js';
import { WORKS } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { toTargetKey } from '#fleet/observation.js';
import { ServiceError } from '#fleet/service-error.js';
import { hasStatus } from '#kube/client/api.js';
import { AgentStore } from '../agent/agent-store.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';
import { RolloutActionService } from '../rollout/rollout-action-service.js';
import { FleetStatusCache } from '../status/fleet-status-cache.js';
import { WriteGate } from '../write-gate.js';

/** Accepts a node loss on any replica. It needs no write session: it changes one annotation, with a precondition. */
@Injectable()
export class NodeLossService {
  constructor(
    private readonly config: ControllerConfig,
    private readonly informers: Informers,
    private readonly agents: AgentStore,
    private readonly fleetStatus: FleetStatusCache,
    private readonly writeGate: WriteGate,
    private readonly actions: RolloutActionService,
  ) {}

  /** Makes the target's current nodes its baseline, and returns their count. */
  async acceptLoss(module: string, cluster: string, username: string): Promise<number> {
    if (!this.informers.isFresh) throw new ServiceError('unavailable', 'The view of the hub is stale. Retry shortly.');
    if (this.writeGate.mode === 'observe')
      throw new ServiceError('conflict', 'modfleet only observes, so it writes no work.');
    const work = this.informers.getWork(module, cluster);
    const target = this.fleetStatus.targets.get(toTargetKey(module, cluster));
    if (!work || !target)
      throw new ServiceError('notFound', `Module ${module} is not delivered to cluster ${cluster}.`);
    if (!work.nodeBaseline?.hasLoss && !target.findings.some(({ reason }) => reason === 'NodesLost'))
      throw new ServiceError('conflict', `Module ${module} has no node loss to accept on cluster ${cluster}.`);

    const baseline = measureBaseline(target, { work, report: this.agents.getReport(cluster) });
    const annotations = { [NODE_BASELINE_ANNOTATION]: encodeNodeBaseline(baseline, work.revision!) };
    const patch = { metadata: { resourceVersion: work.resourceVersion, annotations } };
    try {
      this.informers.works.upsert(
        await this.config.api.patch<ManifestWork>(WORKS, { name: module, namespace: cluster }, patch),
      );
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      throw new ServiceError(
        'conflict',
        `The work of ${module} on ${cluster} has changed: check the target and retry.`,
      );
    }
    await this.actions
      .recordAcceptance(module, cluster, username)
      .catch((err: unknown) => this.config.log.warn({ module, cluster, err }, 'Cannot record an accepted node loss'));
    return baseline.matchingCount;
  }
}
