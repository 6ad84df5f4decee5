import type { ClusterRolloutStatus } from './cluster-status.js';
import type { ClusterFailure } from './report.js';
import type { Rollout } from './state.js';

/** A cluster that left the module's selection, or lost its work, while it was failing on the rollout's revision. */
export interface Departure extends ClusterFailure {
  expiresAt: number;
  /** If true, the cluster has failed. Until then it can return and pass. */
  isOverdue: boolean;
}

/** Starts one progress deadline for each departed cluster, from the time at which this process finds it missing. */
export class DepartureTracker {
  #departureTimes = new Map<string, number>();

  listDepartures(
    { failingClusters = [], revision, result }: Rollout,
    clusters: ReadonlyMap<string, ClusterRolloutStatus>,
    progressDeadlineMs: number,
    now: number,
  ): Departure[] {
    const departedClusters = result
      ? []
      : failingClusters.filter(({ cluster }) => clusters.get(cluster)?.revision !== revision);
    this.#departureTimes = new Map(
      departedClusters.map(({ cluster }) => [cluster, this.#departureTimes.get(cluster) ?? now]),
    );
    return departedClusters.map(({ cluster, message }) => {
      const expiresAt = this.#departureTimes.get(cluster)! + progressDeadlineMs;
      return {
        cluster,
        message: `It left the rollout while failing: ${message}`,
        expiresAt,
        isOverdue: expiresAt <= now,
      };
    });
  }

  shiftTimes(offsetMs: number): void {
    for (const [cluster, time] of this.#departureTimes) this.#departureTimes.set(cluster, time + offsetMs);
  }
}
