import { Injectable } from '@nestjs/common';
import { getFirstDeliveryHold, getFirstReportHold, type DeliveryHold } from '#fleet/agent/first-delivery.js';
import type { ClusterReport } from '#fleet/health/cluster-report.js';
import type { ClusterView } from '#fleet/model/cluster.js';
import type { Revision } from '#fleet/plan/revision.js';
import type { UpgradeInstruction } from '#fleet/upgrade/instructions.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';
import { WriteGate } from '../write-gate.js';
import { AgentStore } from './agent-store.js';
import { DeletedWorkStore } from './deleted-work-store.js';

/** Velero, which ACM's restore uses, sets this on every object that it restores. */
const RESTORE_LABEL = 'velero.io/restore-name';

/** Read-only queries on a cluster's agent, for planning one target. */
@Injectable()
export class AgentQueries {
  constructor(
    private readonly config: ControllerConfig,
    private readonly informers: Informers,
    private readonly agents: AgentStore,
    private readonly deletedWorks: DeletedWorkStore,
    private readonly writeGate: WriteGate,
  ) {}

  getReport(cluster: string): ClusterReport | undefined {
    return this.agents.getReport(cluster);
  }

  supportsImageFeedback(cluster: string): boolean {
    return this.informers.getAgentWork(cluster)?.supportsImageFeedback ?? false;
  }

  /** The instruction for `module` that the agent work of `cluster` has now. */
  getInstruction(module: string, cluster: string): UpgradeInstruction | undefined {
    return this.informers.getAgentWork(cluster)?.content.upgrades?.modules.find(({ name }) => name === module);
  }

  /**
   * For a target with no work: why creating it with `revision` must wait, if it must. With `omitsKernel` it also waits for
   * evidence of whether the cluster has the Module.
   */
  getDeliveryHold(
    revision: Revision,
    cluster: ClusterView,
    omitsKernel: boolean,
    now: number,
  ): DeliveryHold | undefined {
    if (this.writeGate.mode === 'observe' || this.#hasModule(revision, cluster)) return undefined;
    if (!omitsKernel && this.#isRestored(revision, cluster)) return undefined;
    const work = this.informers.getAgentWork(cluster.name);
    const failure = this.agents.getFailure(cluster.name);
    const timing = { now, graceMs: this.config.graceMs };
    return (
      getFirstDeliveryHold(revision, { work, failure }, timing) ??
      (omitsKernel ? getFirstReportHold(work, cluster, timing) : undefined)
    );
  }

  /** A work that is re-created must not wait: OCM removes a Module whose work has been missing for 60 minutes. */
  #hasModule({ name, spokeNamespace }: Revision, cluster: ClusterView): boolean {
    const reportedModules = this.getReport(cluster.name)?.report?.modules ?? [];
    return (
      this.deletedWorks.has(name, cluster.name) ||
      reportedModules.some((module) => module.name === name && module.namespace === spokeNamespace)
    );
  }

  /** A restored cluster probably has the Module too. */
  #isRestored({ name }: Revision, cluster: ClusterView): boolean {
    return (
      RESTORE_LABEL in cluster.labels && RESTORE_LABEL in (this.informers.modules.get(name)?.metadata.labels ?? {})
    );
  }
}
