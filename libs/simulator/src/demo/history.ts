import { assessHealth } from '#fleet/health/assess.js';
import { listDeliveredImages } from '#fleet/health/images.js';
import { toClusterView } from '#fleet/model/cluster.js';
import type { ManifestWork } from '#fleet/model/work.js';
import type { TargetObservation } from '#fleet/observation.js';
import { toWorkView } from '#fleet/plan/work-view.js';
import { findSpokeModule } from '../kmm.js';
import { SimulatedModule } from '../simulated-module.js';
import { buildWorkStatus } from '../work-status.js';
import { failFirstNodes } from './scenarios.js';
import { toManagedCluster, type SimulatedCluster, type SiteType } from './simulated-cluster.js';

/** The first observation of a target, and its work if it has one. */
export type InitialTarget = [target: TargetObservation, work: ManifestWork | undefined];

export interface HistorySnapshot {
  time: number;
  targets: TargetObservation[];
}

interface Incident {
  startMinutesAgo: number;
  endMinutesAgo: number;
  /** The incident affects the clusters of this type that have the label `ring=early`. */
  siteType: SiteType;
  getClusterPatch(cluster: SimulatedCluster): Partial<SimulatedCluster>;
}

const HISTORY_DURATION_MINUTES = 180;

const injectLoadFailure =
  (module: string) =>
  ({ behaviors }: SimulatedCluster): Partial<SimulatedCluster> => ({
    behaviors: { [module]: failFirstNodes(Infinity, 'unloaded'), ...behaviors },
  });

const INCIDENTS: Incident[] = [
  { startMinutesAgo: 108, endMinutesAgo: 96, siteType: 'ai', getClusterPatch: () => ({ isAvailable: false }) },
  { startMinutesAgo: 80, endMinutesAgo: 20, siteType: 'edge', getClusterPatch: injectLoadFailure('fec') },
  { startMinutesAgo: 70, endMinutesAgo: 34, siteType: 'core', getClusterPatch: injectLoadFailure('nic') },
];

/**
 * Returns a snapshot of all targets, and one of the affected targets at each start and end of an incident, oldest
 * first.
 */
export function simulateHistory(
  initialTargets: InitialTarget[],
  clustersByName: ReadonlyMap<string, SimulatedCluster>,
  now: number,
): HistorySnapshot[] {
  const targetsByCluster = Map.groupBy(initialTargets, ([target]) => target.cluster);
  const buildSnapshot = (minutesAgo: number, clusters: SimulatedCluster[]): HistorySnapshot => {
    const time = now - minutesAgo * 60_000;
    const targets = clusters.flatMap((cluster) =>
      (targetsByCluster.get(cluster.name) ?? []).flatMap((target) => assessSteadyState(target, cluster, now) ?? []),
    );
    return { time, targets: targets.map((target) => ({ ...target, changedAt: time })) };
  };
  const allClusters = [...clustersByName.values()];
  const incidentSnapshots = INCIDENTS.flatMap((incident) => {
    const clusters = allClusters.filter(
      ({ labels }) => labels.ring === 'early' && labels['site-type'] === incident.siteType,
    );
    const failedClusters = clusters.map((cluster) => ({ ...cluster, ...incident.getClusterPatch(cluster) }));
    return [buildSnapshot(incident.startMinutesAgo, failedClusters), buildSnapshot(incident.endMinutesAgo, clusters)];
  });
  return [buildSnapshot(HISTORY_DURATION_MINUTES, allClusters), ...incidentSnapshots].sort((a, b) => a.time - b.time);
}

/**
 * Returns the target's state after its spoke has reported and the grace period has ended, or undefined if it is neither
 * delivered nor blocked.
 */
function assessSteadyState(
  [target, work]: InitialTarget,
  cluster: SimulatedCluster,
  now: number,
): TargetObservation | undefined {
  const blocker = target.findings.find(({ state }) => state === 'Blocked');
  const reportedWork = work && addSpokeStatus(work, cluster);
  if (!reportedWork && !blocker) return undefined;
  const workView = reportedWork && toWorkView(reportedWork, now);
  const clusterView = toClusterView(toManagedCluster(cluster, 0), now);
  const { health } = assessHealth(
    { cluster: clusterView, work: workView, plan: { blocker }, isRemoving: false },
    { now, graceMs: 0 },
  );
  const isApplied = !blocker && workView?.status.isApplied === true;
  if (!workView?.status.isApplied || target.appliedRevision !== null)
    return { ...target, ...health, applied: isApplied, upToDate: isApplied };
  const images = listDeliveredImages(workView.content, clusterView.kernels);
  return { ...target, ...health, applied: isApplied, upToDate: isApplied, appliedRevision: target.revision, images };
}

function addSpokeStatus(work: ManifestWork, cluster: SimulatedCluster): ManifestWork | undefined {
  const module = findSpokeModule(work);
  if (!module) return undefined;
  if (cluster.isOffline) return work;
  const behavior = cluster.behaviors[module.metadata.name] ?? {};
  const feedback = behavior.applyError ? {} : new SimulatedModule(module).reconcile(cluster, behavior).feedback;
  return { ...work, status: buildWorkStatus(work, { ...behavior, ...feedback }) };
}
