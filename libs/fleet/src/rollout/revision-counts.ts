import { incrementCount } from '../collections.js';
import type { ClusterRolloutStatus } from './cluster-status.js';

/** The number of clusters that have one revision. */
export interface ClusterCounts {
  totalCount: number;
  /** Neither Unreachable, Idle nor Removing. */
  activeCount: number;
  healthyCount: number;
  unhealthyCount: number;
}

export type ReadonlyRevisionCounts = Readonly<
  Pick<RevisionCounts, 'get' | 'unadoptedCount' | 'heldCount' | 'missingExtraImages'>
>;

const ZERO_COUNTS: Readonly<ClusterCounts> = { totalCount: 0, activeCount: 0, healthyCount: 0, unhealthyCount: 0 };

/** Incrementally maintained counts of a module's clusters, by the revision of their work. */
export class RevisionCounts {
  /** The number of works that KMM-Hub wrote last. */
  unadoptedCount = 0;
  /** The number of clusters from which change control withholds the latest revision. */
  heldCount = 0;
  /** The number of clusters with each message of `ClusterSnapshot.missingExtraImages`. */
  readonly missingExtraImages = new Map<string, number>();
  readonly #countsByRevision = new Map<string | undefined, ClusterCounts>();

  get(revision: string): Readonly<ClusterCounts> {
    return this.#countsByRevision.get(revision) ?? ZERO_COUNTS;
  }

  addCluster(
    { revision, condition, health, needsAdoption, blocker, missingExtraImages }: ClusterRolloutStatus,
    delta: 1 | -1,
  ): void {
    const counts = this.#countsByRevision.getOrInsertComputed(revision, () => ({ ...ZERO_COUNTS }));
    counts.totalCount += delta;
    if (condition === 'healthy') counts.healthyCount += delta;
    if (health !== 'inactive') counts.activeCount += delta;
    if (health === 'unhealthy') counts.unhealthyCount += delta;
    if (blocker?.isHold) this.heldCount += delta;
    if (needsAdoption) this.unadoptedCount += delta;
    for (const message of missingExtraImages ?? []) incrementCount(this.missingExtraImages, message, delta);
    if (counts.totalCount === 0) this.#countsByRevision.delete(revision);
  }
}
