import { Injectable } from '@nestjs/common';
import { holdUntilTimeout, type DeliveryHold } from '#fleet/agent/first-delivery.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { getProbeName } from '#fleet/recovery/adoption.js';
import { Clock } from '#kube/workqueue/clock.js';
import { AgentQueries } from '../agent/agent-queries.js';
import { DeletedWorkStore } from '../agent/deleted-work-store.js';
import { ControllerConfig } from '../controller-config.js';
import { WriteGate } from '../write-gate.js';
import { InventoryStore } from './inventory-store.js';
import { PROBE_DELAY_MS } from './probe-reconciler.js';
import { ProbeStore } from './probe-store.js';

/** Read-only queries on whether a cluster has a Module for which the hub has no work. */
@Injectable()
export class ProbeQueries {
  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly agents: AgentQueries,
    private readonly inventories: InventoryStore,
    private readonly probes: ProbeStore,
    private readonly deletedWorks: DeletedWorkStore,
    private readonly writeGate: WriteGate,
  ) {}

  /** Whether the evidence that `cluster` has the Module suffices for an adoption. */
  hasSpokeModule(module: DesiredModule, cluster: string): boolean {
    if (this.#getKnownResult(module, cluster)) return true;
    // An earlier report may list a Module whose work was just deleted.
    const requestedAt = this.probes.getRequest(module.name, cluster)?.requestedAt ?? Infinity;
    const receivedAt = this.agents.getReport(cluster)?.receivedAt ?? 0;
    return receivedAt >= requestedAt + PROBE_DELAY_MS && this.#getReportResult(module, cluster) === true;
  }

  /** Whether `cluster` has a Module from a work that this process has never seen. Undefined if that is not known yet. */
  hasUnknownModule(module: DesiredModule, cluster: string): boolean | undefined {
    if (this.deletedWorks.has(module.name, cluster)) return false;
    return this.#getKnownResult(module, cluster) ?? this.#getReportResult(module, cluster);
  }

  /** Holds a first delivery that omits a kernel, until a probe shows that the cluster has no driver to lose. */
  getProbeHold(module: DesiredModule, cluster: string, now: number): DeliveryHold | undefined {
    const canProbe = this.writeGate.mode !== 'observe' && this.agents.supportsImageFeedback(cluster);
    if (!canProbe || this.hasUnknownModule(module, cluster) !== undefined) return undefined;
    const request = this.probes.getRequest(module.name, cluster);
    const message = `The cluster's work agent has not reported on the work ${getProbeName(module.name)}, which checks whether it already has the Module`;
    const { plan, requeueAt } = holdUntilTimeout(message, request?.isUrgent ? request.requestedAt : now, {
      now,
      graceMs: this.config.graceMs,
    });
    return { plan: { ...plan, awaitsProbe: true }, requeueAt };
  }

  /** The probe's result. A backup that lists a work with no revision, such as KMM-Hub's, needs no probe. */
  #getKnownResult({ name, spokeNamespace }: DesiredModule, cluster: string): boolean | undefined {
    const isInBackup = this.inventories.get(name).restoredRevisions.get(cluster)?.length === 0;
    if (isInBackup && this.clock.now() < this.inventories.getRestoreDeadline(name)) return true;
    const probe = this.probes.getProbe(name, cluster);
    return probe?.spokeNamespace === spokeNamespace ? probe.hasFoundModule : undefined;
  }

  #getReportResult({ name, spokeNamespace }: DesiredModule, cluster: string): boolean | undefined {
    const report = this.agents.getReport(cluster)?.report;
    const module = report?.modules.find((module) => module.name === name && module.namespace === spokeNamespace);
    if (module) return !module.isTerminating;
    return report?.omittedModuleCount === 0 ? false : undefined;
  }
}
