import type { GateOutcome } from '../gates/measurement.js';
import { isDelivered, isExempt, type AnalysisCriteria, type ClusterPhase } from './analysis.js';
import type { ClusterRolloutStatus } from './cluster-status.js';
import type { Rollout } from './state.js';
import type { AssignedWave } from './waves.js';

/** The keys by which a wave's clusters are indexed. A cluster is in one `ClusterPhase` group, and any of the others. */
export type ClusterGroup =
  | ClusterPhase
  /** Failed, and not yet in `failedClusters`. */
  | 'newlyFailed'
  /** In flight, and not soaking. */
  | 'notYetHealthy'
  /** In flight, reporting a fault, and never passed. */
  | 'failing'
  /** In flight again after it passed. */
  | 'regressed'
  /** In flight, and its deadline is stopped. */
  | 'deadlineStopped'
  /** Reachable, and a rollback has not restored it. */
  | 'blocksRollback'
  /** Unreachable, pinned or skipped, and a rollback has not restored it. */
  | 'rollbackUnreachable'
  /** Healthy on the revision, and needs measurements of its metric gates to pass. */
  | 'measurable'
  /** The worst outcome of its latest measurements. */
  | `gates${GateOutcome}`
  | 'pinned'
  /** Pinned, and its work has another revision. */
  | 'withheldByPin'
  /** Pinned or skipped, and not passed. */
  | 'exempt'
  /** The cluster had the revision in this attempt, and a rollback has restored it. */
  | 'returned'
  /** The revision cannot be delivered now. */
  | 'blocked'
  /** Waiting or without a work, and neither blocked nor held. */
  | 'assignable'
  /** Waiting, and the delivery would load no driver. */
  | 'concurrencyExempt'
  /** The revision would change the work. */
  | 'changesWork'
  /** The revision would change `container.version`. */
  | 'changesVersion'
  /** Not exempt, and no report shows which `container.version` its nodes run. */
  | 'countsOnly'
  | 'withoutWork'
  /** Waiting although its work has the revision, because its nodes do not. */
  | 'awaitsAdmission'
  /** The work has no revision annotation, and already matches the revision. */
  | 'adoptable'
  /** The cluster has neither applied nor rejected the revision, as when it or its work agent is offline. */
  | 'unapplied';

export type WaveProgress = Omit<WaveIndex, 'moveCluster'>;

const NO_CLUSTERS: ReadonlySet<ClusterRolloutStatus> = new Set();

/** The clusters of one wave, by group. Each group is in insertion order. */
export class WaveIndex {
  readonly #clustersByGroup = new Map<ClusterGroup, Set<ClusterRolloutStatus>>();

  constructor(
    readonly name: string,
    readonly approval: AssignedWave<unknown>['approval'],
    readonly clusterCount: number,
  ) {}

  get isFinished(): boolean {
    return this.countClusters('waiting') + this.countClusters('inFlight') === 0;
  }

  getClusters(group: ClusterGroup): ReadonlySet<ClusterRolloutStatus> {
    return this.#clustersByGroup.get(group) ?? NO_CLUSTERS;
  }

  countClusters(group: ClusterGroup): number {
    return this.getClusters(group).size;
  }

  moveCluster(
    cluster: ClusterRolloutStatus,
    previousGroups: readonly ClusterGroup[],
    nextGroups: readonly ClusterGroup[],
  ): void {
    for (const group of previousGroups)
      if (!nextGroups.includes(group)) this.#clustersByGroup.get(group)?.delete(cluster);
    for (const group of nextGroups) this.#clustersByGroup.getOrInsertComputed(group, () => new Set()).add(cluster);
  }
}

export function countClusters(waves: readonly WaveProgress[], group: ClusterGroup): number {
  return waves.reduce((sum, wave) => sum + wave.countClusters(group), 0);
}

export function listClusters(waves: readonly WaveProgress[], group: ClusterGroup): ClusterRolloutStatus[] {
  return waves.flatMap((wave) => [...wave.getClusters(group)]);
}

/** Whether the wave's clusters may be assigned the revision. A wave whose works it would not change needs no opening. */
export function isWaveReleased({ openedWaves }: Rollout, wave: WaveProgress): boolean {
  return openedWaves.includes(wave.name) || wave.countClusters('changesWork') === 0;
}

/** The first wave that is unfinished or not released yet. */
export function getCurrentWave(rollout: Rollout, waves: readonly WaveProgress[]): WaveProgress | undefined {
  return waves.find((wave) => !wave.isFinished || !isWaveReleased(rollout, wave));
}

/** `maxConcurrency` counts only the clusters whose nodes would load the driver. */
export function countsTowardConcurrency({ health, change, blocker }: ClusterRolloutStatus): boolean {
  return health !== 'inactive' && change !== 'none' && blocker?.blocksWave !== false;
}

function isRestored(cluster: ClusterRolloutStatus, { revision, undoRevision }: AnalysisCriteria): boolean {
  if (cluster.revision === undefined) return true;
  if (undoRevision) return cluster.revision === undoRevision && cluster.isApplied;
  return cluster.revision !== revision && (cluster.replacedRevision !== revision || cluster.isApplied);
}

function getRollbackGroups(cluster: ClusterRolloutStatus, criteria: AnalysisCriteria): ClusterGroup[] {
  if (isRestored(cluster, criteria))
    return cluster.replacedRevision === criteria.revision && cluster.deliveredAt >= criteria.startedAt
      ? ['returned']
      : [];
  return cluster.isReachable && !cluster.isPinned && !isExempt(cluster, criteria)
    ? ['blocksRollback']
    : ['rollbackUnreachable'];
}

/** The rollback groups of `clusters` that are in no wave. Only those that got the rollout's revision are rolled back. */
export function indexDeselectedClusters(
  clusters: ReadonlyMap<string, ClusterRolloutStatus>,
  criteria: AnalysisCriteria,
): WaveProgress {
  const waveIndex = new WaveIndex('deselected', 'Automatic', clusters.size);
  const { revision, undoRevision } = criteria;
  for (const cluster of clusters.values()) {
    // A cluster that an earlier rollback restored gets no second write, so an undo to another revision excludes it.
    const isReturning = cluster.replacedRevision === revision && (!undoRevision || cluster.revision === undoRevision);
    if (cluster.revision === revision || isReturning)
      waveIndex.moveCluster(cluster, [], getRollbackGroups(cluster, criteria));
  }
  return waveIndex;
}

function needsMeasurement({ condition, baselineHealth }: ClusterRolloutStatus, phase: ClusterPhase): boolean {
  return condition === 'healthy' && baselineHealth !== 'unchanged' && (phase === 'inFlight' || phase === 'excused');
}

export function getClusterGroups(
  cluster: ClusterRolloutStatus,
  criteria: AnalysisCriteria,
  phase: ClusterPhase,
): ClusterGroup[] {
  const { revision, isRollback } = criteria;
  const groups: ClusterGroup[] = [phase];
  const isExcluded = phase !== 'passed' && isExempt(cluster, criteria);
  if (cluster.isPinned) groups.push('pinned');
  if (isExcluded) groups.push('exempt');
  else if (cluster.blocker) groups.push('blocked');
  if (!isExcluded && !cluster.hasNodeEvidence) groups.push('countsOnly');
  if (isRollback) groups.push(...getRollbackGroups(cluster, criteria));
  if (isDelivered(cluster, criteria)) {
    const gateOutcome = cluster.gateResult?.worstMeasurement.outcome;
    const isSoaking = cluster.condition === 'healthy' && (gateOutcome ?? 'Passed') === 'Passed';
    if (phase === 'inFlight' && !isSoaking) groups.push('notYetHealthy');
    if (phase === 'inFlight' && cluster.timer.stoppedAt !== undefined) groups.push('deadlineStopped');
    if (gateOutcome) groups.push(`gates${gateOutcome}`);
    if (criteria.gates.length > 0 && !isExcluded && needsMeasurement(cluster, phase)) groups.push('measurable');
    if (cluster.isUnapplied) groups.push('unapplied');
    return groups;
  }
  if (cluster.isPinned && cluster.deliveredAt !== 0) groups.push('withheldByPin');
  if (isExcluded) return groups;
  // A failed cluster that left the selection and returned keeps its failure, and still needs a work.
  const needsRevision = phase === 'waiting' || (phase === 'failed' && cluster.deliveredAt === 0);
  if (needsRevision && !cluster.blocker) groups.push('assignable');
  if (phase === 'waiting' && !countsTowardConcurrency(cluster)) groups.push('concurrencyExempt');
  if (phase === 'waiting' && cluster.revision === revision) groups.push('awaitsAdmission');
  if (cluster.change !== 'none') groups.push('changesWork');
  if (cluster.change === 'version') groups.push('changesVersion');
  if (cluster.deliveredAt === 0) groups.push('withoutWork');
  else if (cluster.revision === undefined && cluster.change === 'none') groups.push('adoptable');
  return groups;
}
