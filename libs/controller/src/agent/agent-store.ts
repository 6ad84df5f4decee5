import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import type { AgentWriteFailure } from '#fleet/agent/first-delivery.js';
import type { AgentWorkView } from '#fleet/agent/work-view.js';
import type { ClusterReport } from '#fleet/health/cluster-report.js';

interface AgentEvents {
  /** With `isReportOnly`, the report is the only input of the cluster's delivered targets that may have changed. */
  changed: [cluster: string, isReportOnly?: boolean];
}

/** By cluster name: the agent's last report, and the last write of its work if that failed. */
@Injectable()
export class AgentStore extends EventEmitter<AgentEvents> {
  readonly #reports = new Map<string, ClusterReport>();
  readonly #failures = new Map<string, AgentWriteFailure>();

  /** Undefined if the agent is off or has never reported. */
  getReport(cluster: string): ClusterReport | undefined {
    return this.#reports.get(cluster);
  }

  getFailure(cluster: string): AgentWriteFailure | undefined {
    return this.#failures.get(cluster);
  }

  /** The report outlasts the work, so that deleting the work does not return a cluster to KMM's counts unnoticed. */
  updateWork(cluster: string, work: AgentWorkView | undefined, previousWork: AgentWorkView | undefined): void {
    if (work?.content.hasAgent === false) this.#reports.delete(cluster);
    // Without `reportHash`, the work only records that there was a report.
    else if (work?.report && (work.reportHash || !this.#reports.has(cluster))) this.#reports.set(cluster, work.report);
    const isReportOnly =
      work?.content === previousWork?.content && work?.supportsImageFeedback === previousWork?.supportsImageFeedback;
    this.emit('changed', cluster, isReportOnly);
  }

  setFailure(cluster: string, failure: AgentWriteFailure | undefined): void {
    if (isDeepStrictEqual(failure, this.#failures.get(cluster))) return;
    if (failure) this.#failures.set(cluster, failure);
    else this.#failures.delete(cluster);
    this.emit('changed', cluster);
  }

  /** Call when `cluster` neither has nor needs an agent work. */
  deleteCluster(cluster: string): void {
    this.#reports.delete(cluster);
    this.setFailure(cluster, undefined);
  }
}
