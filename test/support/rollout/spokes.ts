import type { SpokeModule } from '#fleet/model/module.js';
import { PLACEMENT_DECISIONS } from '#fleet/model/names.js';
import type { Labels } from '#fleet/model/object.js';
import type { Wave } from '#fleet/model/policy.js';
import type { KubeApi } from '#kube/client/api.js';
import type { Spoke, SpokeBehavior } from '#simulator/kmm.js';
import { addCluster, buildCluster, KERNEL } from '#simulator/objects.js';

/** The fleet of the rollout specs: four clusters of three nodes. `c1` is the canary. */
export const CLUSTER_NAMES = ['c1', 'c2', 'c3', 'c4'];
export const FLEET_LABELS = { fleet: 'yes' };
export const NODE_LABELS = { driver: 'true' };

export const CANARY_WAVE: Wave = { name: 'canary', selector: { matchLabels: { ring: 'canary' } } };
export const MANUAL_WAVE: Wave = { name: 'others', approval: 'Manual' };

/** The time at which each cluster became available. It is an hour ago, so that no cluster is within the Placement's grace period for clusters that just became available. */
export const AVAILABLE_SINCE = Date.now() - 3_600_000;

export function buildFleetLabels(name: string): Labels {
  return { name, ...FLEET_LABELS, ring: name === 'c1' ? 'canary' : 'late' };
}

export async function addFleetClusters(api: KubeApi): Promise<void> {
  await Promise.all(
    CLUSTER_NAMES.map((name) =>
      addCluster(api, buildCluster(name, { labels: buildFleetLabels(name), transitionTime: AVAILABLE_SINCE })),
    ),
  );
}

export function buildSpoke(name: string): Spoke {
  return { name, nodes: ['a', 'b', 'c'].map((node) => ({ name: node, kernel: KERNEL, labels: NODE_LABELS })) };
}

/** An image tag that ends in `crashing` crashes one node, `unloadable` loads on none, and `rejected` is not applied. */
export function getSpokeBehavior({ spec }: SpokeModule): SpokeBehavior {
  const image = spec.moduleLoader?.container.kernelMappings[0]?.containerImage ?? '';
  if (image.endsWith('crashing')) return { getNodeOutcome: (_node, index) => (index === 0 ? 'crashed' : 'available') };
  if (image.endsWith('rejected')) return { applyError: 'admission webhook denied the request' };
  return image.endsWith('unloadable') ? { getNodeOutcome: () => 'unloaded' } : {};
}

/** Writes PlacementDecision number `index` of the Placement `default/PLACEMENT`. */
export async function applyPlacementDecision(
  api: KubeApi,
  placement: string,
  index: number,
  clusters: string[],
): Promise<void> {
  const { apiVersion, kind } = PLACEMENT_DECISIONS;
  const labels = {
    'cluster.open-cluster-management.io/placement': placement,
    'cluster.open-cluster-management.io/decision-group-index': '0',
  };
  const metadata = { name: `${placement}-decision-${index}`, namespace: 'default', labels };
  await api.apply(PLACEMENT_DECISIONS, { apiVersion, kind, metadata });
  const decisions = clusters.map((clusterName) => ({ clusterName, reason: '' }));
  await api.patch(PLACEMENT_DECISIONS, metadata, { status: { decisions } }, { subresource: 'status' });
}
