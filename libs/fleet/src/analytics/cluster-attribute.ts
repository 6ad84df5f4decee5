import { incrementCount } from '../collections.js';
import type { Labels } from '../model/object.js';

/** A kernel or label of a cluster. Kernels sort before labels. */
export type ClusterAttribute = `kernel ${string}` | `label ${string}`;

export interface CommonAttribute {
  kind: 'kernel' | 'label';
  value: string;
}

/** The size of a set of clusters, and the number of them that have each attribute. */
export class AttributeCounts {
  clusterCount = 0;
  readonly #counts = new Map<ClusterAttribute, number>();

  getCount(attribute: ClusterAttribute): number {
    return this.#counts.get(attribute) ?? 0;
  }

  /** Adds (`delta` 1) or removes (`delta` -1) one cluster with `attributes`. */
  updateCounts(attributes: Iterable<ClusterAttribute>, delta: 1 | -1): void {
    this.clusterCount += delta;
    for (const attribute of attributes) incrementCount(this.#counts, attribute, delta);
  }
}

export function getClusterAttributes({
  kernels,
  labels,
}: {
  kernels: readonly string[];
  labels: Labels;
}): Set<ClusterAttribute> {
  return new Set([
    ...kernels.map((kernel): ClusterAttribute => `kernel ${kernel}`),
    ...Object.entries(labels).map(([key, value]): ClusterAttribute => `label ${key}=${value}`),
  ]);
}

/**
 * Finds the attribute that best distinguishes `affectedClusters`. All affected clusters must have it, they must be
 * at least two thirds of the clusters that have it, and at most a fifth of the unaffected clusters may have it. The
 * fewest unaffected matches rank first, then kernels. `candidates` are the attributes of any affected cluster.
 */
export function findCommonAttribute(
  candidates: Iterable<ClusterAttribute>,
  affectedClusters: AttributeCounts,
  allClusters: AttributeCounts,
): CommonAttribute | null {
  const unaffectedCount = allClusters.clusterCount - affectedClusters.clusterCount;
  if (unaffectedCount <= 0) return null;
  const countUnaffected = (attribute: ClusterAttribute): number =>
    allClusters.getCount(attribute) - affectedClusters.clusterCount;
  const [bestMatch] = [...candidates]
    // Labels are ignored for a single cluster, because its name and ID labels always distinguish it.
    .filter((attribute) => affectedClusters.clusterCount > 1 || attribute.startsWith('kernel '))
    .filter(
      (attribute) =>
        countUnaffected(attribute) >= 0 &&
        countUnaffected(attribute) <= Math.min(affectedClusters.clusterCount / 2, unaffectedCount / 5),
    )
    .filter((attribute) => affectedClusters.getCount(attribute) === affectedClusters.clusterCount)
    .sort((a, b) => countUnaffected(a) - countUnaffected(b) || (a < b ? -1 : 1));
  if (!bestMatch) return null;
  const kind = bestMatch.startsWith('kernel ') ? 'kernel' : 'label';
  return { kind, value: bestMatch.slice(kind.length + 1) };
}
