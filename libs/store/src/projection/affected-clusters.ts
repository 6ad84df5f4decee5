import { AttributeCounts, type ClusterAttribute } from '#fleet/analytics/cluster-attribute.js';
import { selectExampleNames } from '#fleet/collections.js';

export interface AffectedCluster {
  startTime: string;
  message: string;
  nodeCount: number;
  attributes: ReadonlySet<ClusterAttribute>;
}

/** The clusters that have one problem. `entries` is scanned only after the removal of an example or of `earliestEntry`. */
export class AffectedClusters {
  readonly attributeCounts = new AttributeCounts();
  nodeCount = 0;
  private readonly entries = new Map<string, AffectedCluster>();
  private exampleNames: string[] = [];
  private earliestEntry?: [cluster: string, startTime: string];

  /** Adds or replaces `cluster`, or removes it if `entry` is undefined. */
  setCluster(cluster: string, entry: AffectedCluster | undefined): void {
    this.countEntry(this.entries.get(cluster), -1);
    this.countEntry(entry, 1);
    if (!entry) return void this.entries.delete(cluster);
    this.entries.set(cluster, entry);
    if (!this.exampleNames.includes(cluster)) this.exampleNames = selectExampleNames([...this.exampleNames, cluster]);
    this.updateEarliest(cluster, entry);
  }

  /** The example clusters, sorted by name, and the earliest `startTime`. Requires at least one cluster. */
  getSummary(): { examples: (AffectedCluster & { cluster: string })[]; firstSeen: string } {
    const [cluster, earliestStartTime] = this.earliestEntry!;
    if (this.entries.get(cluster)?.startTime !== earliestStartTime) {
      this.earliestEntry = undefined;
      this.entries.forEach((entry, name) => this.updateEarliest(name, entry));
    }
    if (!this.exampleNames.every((name) => this.entries.has(name))) {
      this.exampleNames = selectExampleNames(this.entries.keys());
    }
    const examples = this.exampleNames.map((name) => ({ cluster: name, ...this.entries.get(name)! }));
    return { examples, firstSeen: this.earliestEntry![1] };
  }

  private updateEarliest(cluster: string, { startTime }: AffectedCluster): void {
    if (!this.earliestEntry || startTime < this.earliestEntry[1]) this.earliestEntry = [cluster, startTime];
  }

  private countEntry(entry: AffectedCluster | undefined, sign: 1 | -1): void {
    if (!entry) return;
    this.attributeCounts.updateCounts(entry.attributes, sign);
    this.nodeCount += sign * entry.nodeCount;
  }
}
