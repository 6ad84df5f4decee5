import { Injectable } from '@nestjs/common';
import { WORKS } from '#fleet/model/names.js';
import { buildProbe } from '#fleet/recovery/adoption.js';
import { ignoreNotFound } from '#kube/client/api.js';
import { Clock } from '#kube/workqueue/clock.js';
import type { ReconcileResult } from '#kube/workqueue/work-queue.js';
import { AgentQueries } from '../agent/agent-queries.js';
import { ControllerConfig } from '../controller-config.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';
import { WriteGate } from '../write-gate.js';
import { ProbeStore } from './probe-store.js';

/** Most targets get their work sooner, and need no probe. It is short compared with OCM's 60 minutes. */
export const PROBE_DELAY_MS = 300_000;

/** Creates or deletes the probe of one target. The module's pending targets must be reconciled first. */
@Injectable()
export class ProbeReconciler {
  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly desiredModules: DesiredModuleStore,
    private readonly agents: AgentQueries,
    private readonly probes: ProbeStore,
    private readonly writeGate: WriteGate,
  ) {}

  async reconcile(module: string, cluster: string): Promise<ReconcileResult> {
    const { api } = this.config;
    const writeOptions = this.writeGate.getWriteOptions();
    if (!writeOptions) return {};
    const request = this.probes.getRequest(module, cluster);
    const probe = this.probes.getProbe(module, cluster);
    if (probe) {
      const { metadata } = probe;
      if (probe.spokeNamespace !== request?.spokeNamespace && !metadata.deletionTimestamp)
        await api.delete(WORKS, metadata, { uid: metadata.uid! }, writeOptions).catch(ignoreNotFound);
      return {};
    }
    const desiredModule = this.desiredModules.get(module);
    if (!request || !desiredModule) return {};
    const probeAt = request.requestedAt + (request.isUrgent ? 0 : PROBE_DELAY_MS);
    if (this.clock.now() < probeAt) return { requeueAt: probeAt };
    // A work agent that predates `ReadOnly` crashes on it.
    if (!this.agents.supportsImageFeedback(cluster)) return { requeueAt: this.clock.now() + PROBE_DELAY_MS };
    this.probes.informer.upsert(await api.create(WORKS, buildProbe(desiredModule, cluster), writeOptions));
    return {};
  }
}
