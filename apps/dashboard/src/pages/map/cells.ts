import type { State } from '#contract/common.js';
import type { FleetMap } from '#contract/fleet.js';
import { STATES } from '../../ui/states';

export type MapCluster = FleetMap['clusters'][number];

export const getCellState = ({ states }: FleetMap, cluster: MapCluster, column: number): State | undefined =>
  states[Number(cluster.cells[column])];

/** Idle ranks below Healthy, so that a bucket with a healthy cluster is shown as Healthy. */
const STATES_BY_SEVERITY: (State | undefined)[] = [...STATES.filter((state) => state !== 'Idle'), 'Idle', undefined];

/** Maps each character of `cells` (a digit or ".") to its index in `STATES_BY_SEVERITY`. */
function getSeverityRanks({ states }: FleetMap): Record<string, number> {
  const ranks = states.map((state, digit) => [digit, STATES_BY_SEVERITY.indexOf(state)] as const);
  return { ...Object.fromEntries(ranks), '.': STATES_BY_SEVERITY.length - 1 };
}

/** The sort is stable: clusters of equal severity stay in name order. */
export function sortBySeverity(map: FleetMap): FleetMap {
  const ranks = getSeverityRanks(map);
  const rankedClusters = map.clusters.map((cluster) => ({
    cluster,
    rank: Math.min(STATES_BY_SEVERITY.length - 1, ...Array.from(cluster.cells, (cell) => ranks[cell]!)),
  }));
  return { ...map, clusters: rankedClusters.sort((a, b) => a.rank - b.rank).map(({ cluster }) => cluster) };
}

/** Divides the clusters into `bucketCount` buckets, and returns the most severe state of each for one module. */
export function getBucketStates(map: FleetMap, column: number, bucketCount: number): (State | undefined)[] {
  const ranks = getSeverityRanks(map);
  const bucketRanks = Array<number>(bucketCount).fill(STATES_BY_SEVERITY.length - 1);
  map.clusters.forEach(({ cells }, index) => {
    const bucketIndex = Math.floor((index * bucketCount) / map.clusters.length);
    bucketRanks[bucketIndex] = Math.min(bucketRanks[bucketIndex]!, ranks[cells[column]!]!);
  });
  return bucketRanks.map((rank) => STATES_BY_SEVERITY[rank]);
}
