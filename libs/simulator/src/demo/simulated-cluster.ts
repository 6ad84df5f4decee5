import type { ManagedCluster } from '#fleet/model/cluster.js';
import { TIME_ZONE_ANNOTATION } from '#fleet/model/names.js';
import type { Labels } from '#fleet/model/object.js';
import type { SpokeBehavior, Spoke, SpokeNode } from '../kmm.js';
import { buildCluster } from '../objects.js';
import type { SeededRandom } from '../random.js';

export const KERNELS = {
  older: '5.14.0-427.42.1.el9_4.x86_64',
  current: '5.14.0-503.40.1.el9_5.x86_64',
  newer: '5.14.0-570.12.1.el9_6.x86_64',
  realtime: '5.14.0-570.12.1.el9_6.x86_64+rt',
  arm: '5.14.0-503.40.1.el9_5.aarch64',
  ubuntu: '6.8.0-31-generic',
};

export const WORKER_LABELS: Labels = { 'node-role.kubernetes.io/worker': '' };

/** The state of a cluster: both its ManagedCluster fields and its spoke-side state. */
export interface SimulatedCluster extends Spoke {
  nodes: SpokeNode[];
  labels: Labels;
  kubernetesVersion: string;
  isAvailable: boolean;
  hasKernelClaim: boolean;
  /** The spoke's behavior, by module name. */
  behaviors: Record<string, SpokeBehavior>;
}

const SITE_TYPES = {
  edge: { fleetFraction: 0.5, nodeCountRange: [2, 4] },
  ai: { fleetFraction: 0.3, nodeCountRange: [6, 24] },
  core: { fleetFraction: 0.2, nodeCountRange: [4, 12] },
} as const;
export type SiteType = keyof typeof SITE_TYPES;

const TIME_ZONES_BY_REGION: Record<string, string> = {
  'eu-west': 'Europe/Dublin',
  'eu-north': 'Europe/Stockholm',
  'us-east': 'America/New_York',
  'us-west': 'America/Los_Angeles',
  'ap-south': 'Asia/Kolkata',
};
const REGIONS = Object.keys(TIME_ZONES_BY_REGION);

function getRing(ordinal: number): string {
  if (ordinal <= 2) return 'canary';
  return ordinal % 5 === 0 ? 'early' : 'production';
}

export const formatClusterName = (siteType: SiteType, ordinal: number): string =>
  `${siteType}-${String(ordinal).padStart(3, '0')}`;

/** Generates healthy clusters. Their names depend only on `fleetSize`. */
export function generateClusters(fleetSize: number, random: SeededRandom): SimulatedCluster[] {
  const siteTypes = Object.keys(SITE_TYPES) as SiteType[];
  const clusters: SimulatedCluster[] = [];
  for (const siteType of siteTypes) {
    const clusterCount =
      siteType === siteTypes.at(-1)
        ? fleetSize - clusters.length
        : Math.round(fleetSize * SITE_TYPES[siteType].fleetFraction);
    for (let ordinal = 1; ordinal <= clusterCount; ordinal++) clusters.push(generateCluster(siteType, ordinal, random));
  }
  return clusters;
}

function generateCluster(siteType: SiteType, ordinal: number, random: SeededRandom): SimulatedCluster {
  const name = formatClusterName(siteType, ordinal);
  const kernel = random.pickItem([KERNELS.older, KERNELS.current, KERNELS.current, KERNELS.current, KERNELS.newer]);
  const [minNodeCount, maxNodeCount] = SITE_TYPES[siteType].nodeCountRange;
  return {
    name,
    nodes: Array.from({ length: random.nextInteger(minNodeCount, maxNodeCount) }, (_, index) => ({
      name: `${name}-worker-${index + 1}`,
      kernel,
      labels: WORKER_LABELS,
    })),
    labels: {
      'site-type': siteType,
      region: random.pickItem(REGIONS),
      ring: getRing(ordinal),
      ...(siteType !== 'ai' && { sriov: 'true' }),
    },
    kubernetesVersion: random.pickItem(['v1.34.3', 'v1.34.3', 'v1.35.0']),
    isAvailable: true,
    hasKernelClaim: true,
    behaviors: {},
  };
}

/** @param transitionTime The `lastTransitionTime` of the cluster's conditions, in epoch milliseconds. */
export function toManagedCluster(cluster: SimulatedCluster, transitionTime: number): ManagedCluster {
  const { name, labels, isAvailable, kubernetesVersion } = cluster;
  const kernels = cluster.hasKernelClaim ? [...new Set(cluster.nodes.map(({ kernel }) => kernel))] : [];
  const annotations = { [TIME_ZONE_ANNOTATION]: TIME_ZONES_BY_REGION[labels.region!]! };
  return buildCluster(name, {
    labels,
    annotations,
    kernels,
    isAvailable,
    kubernetesVersion,
    transitionTime,
  });
}
