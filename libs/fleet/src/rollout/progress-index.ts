import { isDeepStrictEqual } from 'node:util';
import { createGateResult, shiftGateResult, type MeasurementRound } from '../gates/measurement.js';
import { matchesSelector } from '../model/label-selector.js';
import type { MetricGate, RolloutSpec, Wave } from '../model/policy.js';
import type { PendingRestore } from '../recovery/inventory.js';
import {
  evaluateCluster,
  getAnalysisCriteria,
  type AnalysisCriteria,
  type AnalysisResult,
  type AnalysisTime,
} from './analysis.js';
import type { ClusterDelivery, ClusterRolloutStatus } from './cluster-status.js';
import { setTimerStopped, shiftDeadlineTimer } from './deadline.js';
import { DepartureTracker, type Departure } from './departures.js';
import { resolveLimits } from './limits.js';
import { RevisionCounts, type ReadonlyRevisionCounts } from './revision-counts.js';
import { hasFailed, type RolloutState } from './state.js';
import {
  getClusterGroups,
  indexDeselectedClusters,
  listClusters,
  WaveIndex,
  type ClusterGroup,
  type WaveProgress,
} from './wave-progress.js';
import { assignWaves } from './waves.js';

/** A read-only view of a module's selected clusters. It is valid until its index is next updated. */
export interface RolloutProgress {
  readonly clusters: ReadonlyMap<string, ClusterRolloutStatus>;
  /** The clusters whose removal is held. They are in neither `clusters` nor `waves`. */
  readonly deselectedClusters: ReadonlyMap<string, ClusterRolloutStatus>;
  readonly revisionCounts: ReadonlyRevisionCounts;
  /** Empty if the rollout requires no analysis. */
  readonly waves: readonly WaveProgress[];
  /** `waves`, then the deselected clusters that keep their work. Empty unless the rollout is a rollback. */
  readonly rollbackWaves: readonly WaveProgress[];
  readonly departures: readonly Departure[];
  /** Whether a failing cluster has left the fleet, and the rollout would abort if every departed cluster failed. */
  readonly isHeldByDepartures: boolean;
  /** Set while a cluster that had a work in the backup has none, since the wave that it belongs to is incomplete. */
  readonly pendingRestore?: PendingRestore | undefined;
  /** The earliest time at which an analysis result can change without an event; Infinity if none can. */
  readonly requeueAt: number;
}

/**
 * An incremental index of a module's selected clusters. `evaluateProgress` returns the same result as analyzing every cluster,
 * but analyzes only those that changed or whose result expired, so an event's cost is independent of the fleet's size.
 */
export class RolloutProgressIndex {
  /** The clusters whose removal is held. They are in no wave, but a rollback or a halt includes them. */
  readonly deselectedClusters = new Map<string, ClusterRolloutStatus>();
  readonly #revisionCounts = new RevisionCounts();
  readonly #clusters = new Map<string, ClusterRolloutStatus>();
  readonly #memberships = new Map<ClusterRolloutStatus, { wave: WaveIndex; groups: ClusterGroup[] }>();
  readonly #dirtyClusters = new Set<ClusterRolloutStatus>();
  readonly #expiryTimes = new Map<ClusterRolloutStatus, number>();
  #earliestExpiryTime = Infinity;
  #wasRebuilt = false;
  /** Whether the last rollout that was evaluated had failed. */
  #hasFailed = false;
  /** The last `failedClusters` list that was evaluated, and its entries as a set. */
  #failedClusters: { sourceNames: readonly string[]; names: ReadonlySet<string> } = {
    sourceNames: [],
    names: new Set(),
  };
  /** The names in the last `failingClusters` list that was evaluated. */
  #failingNames: ReadonlySet<string> = new Set();
  readonly #departureTracker = new DepartureTracker();
  /** The last `startedAt` that was evaluated, and that time corrected for steps of the wall clock. */
  #attempt = { startedAt: NaN, correctedTime: NaN };
  #cache: { criteria: AnalysisCriteria; waveSpecs: readonly Wave[]; waves: WaveIndex[] } | undefined;

  get clusters(): ReadonlyMap<string, ClusterRolloutStatus> {
    return this.#clusters;
  }

  get revisionCounts(): ReadonlyRevisionCounts {
    return this.#revisionCounts;
  }

  /** An estimate of how many clusters `evaluateProgress` reads: all after a rebuild, else those whose result expires. */
  get evaluationCost(): number {
    return this.#wasRebuilt ? this.#clusters.size : this.#expiryTimes.size;
  }

  /** Adds or updates the cluster `name`, or removes it if `status` is undefined. */
  setCluster(name: string, status: ClusterRolloutStatus | undefined): void {
    const existingStatus = this.#clusters.get(name);
    if (existingStatus) this.#revisionCounts.addCluster(existingStatus, -1);
    if (status) this.#revisionCounts.addCluster(status, 1);
    if (this.#changesWaveMembership(existingStatus, status)) this.#invalidateCache();
    if (!status) this.#clusters.delete(name);
    else if (!existingStatus) this.#clusters.set(name, { ...status });
    else {
      // Updated in place, since the groups are keyed by object identity.
      Object.assign(existingStatus, status);
      if (this.#memberships.has(existingStatus)) this.#dirtyClusters.add(existingStatus);
    }
  }

  /** The clusters that needed measurements when they were last evaluated. */
  listMeasurableClusters(): ClusterRolloutStatus[] {
    return listClusters(this.#cache?.waves ?? [], 'measurable');
  }

  /** Does nothing if the cluster's delivery no longer equals `measuredDelivery`. */
  recordMeasurements(measuredDelivery: ClusterDelivery, round: MeasurementRound): void {
    const cluster = this.#clusters.get(measuredDelivery.name);
    if (
      !cluster ||
      cluster.revision !== measuredDelivery.revision ||
      cluster.deliveredAt !== measuredDelivery.deliveredAt
    )
      return;
    discardOutdatedGateResult(cluster, round.gates);
    cluster.gateResult = createGateResult(round, cluster.gateResult);
    if (this.#memberships.has(cluster)) this.#dirtyClusters.add(cluster);
  }

  /** Restarts every soak at `now`, so that an unobserved period counts toward none. */
  restartSoaks(now: number): void {
    for (const cluster of this.#clusters.values()) {
      cluster.conditionSince = now;
      cluster.timer = { ...cluster.timer, observedSince: now };
    }
    this.#invalidateCache();
  }

  /** Call when the wall clock has stepped by `offsetMs`, so that the step neither shortens nor extends any period. */
  shiftTimes(offsetMs: number): void {
    for (const cluster of this.#clusters.values()) {
      cluster.conditionSince += offsetMs;
      cluster.timer = shiftDeadlineTimer(cluster.timer, offsetMs);
      cluster.gateResult &&= shiftGateResult(cluster.gateResult, offsetMs);
    }
    this.#attempt.correctedTime += offsetMs;
    this.#departureTracker.shiftTimes(offsetMs);
    this.#invalidateCache();
  }

  /** Analyzes the clusters against `state`. If `state` is undefined, it frees the cached analysis instead. */
  evaluateProgress(
    state: RolloutState | undefined,
    spec: RolloutSpec | undefined,
    time: AnalysisTime,
  ): RolloutProgress {
    if (state) this.#updateCache(state, spec, time);
    else this.#invalidateCache();
    const departures = state
      ? this.#departureTracker.listDepartures(
          state.rollout,
          this.#clusters,
          this.#cache!.criteria.progressDeadlineMs,
          time.now,
        )
      : [];
    const { criteria, waves = [] } = this.#cache ?? {};
    const possibleFailureCount = (state?.rollout.failedClusters.length ?? 0) + departures.length;
    return {
      departures,
      isHeldByDepartures:
        departures.some(({ cluster }) => !this.#clusters.has(cluster)) &&
        possibleFailureCount > resolveLimits(spec, this.#clusters.size).maxFailures,
      rollbackWaves: criteria?.isRollback ? [...waves, indexDeselectedClusters(this.deselectedClusters, criteria)] : [],
      clusters: this.#clusters,
      deselectedClusters: this.deselectedClusters,
      revisionCounts: this.#revisionCounts,
      waves,
      requeueAt: Math.min(this.#earliestExpiryTime, ...departures.map(({ expiresAt }) => expiresAt)),
    };
  }

  #updateCache(state: RolloutState, spec: RolloutSpec | undefined, time: AnalysisTime): void {
    const { startedAt, failingClusters = [] } = state.rollout;
    if (this.#attempt.startedAt !== startedAt)
      this.#attempt = { startedAt, correctedTime: Math.min(startedAt, time.now) };
    if (this.#hasFailed && !state.rollout.result) this.#discardPendingGateResults();
    this.#hasFailed = hasFailed(state.rollout);
    this.#failingNames = new Set(failingClusters.map(({ cluster }) => cluster));
    const criteria = getAnalysisCriteria(state, resolveLimits(spec, this.#clusters.size), this.#attempt.correctedTime);
    const waveSpecs = spec?.waves ?? [];
    if (!isDeepStrictEqual([criteria, waveSpecs], [this.#cache?.criteria, this.#cache?.waveSpecs]))
      this.#invalidateCache();
    this.#wasRebuilt = !this.#cache;
    this.#cache ??= { criteria, waveSpecs, waves: this.#buildWaves(waveSpecs) };
    if (state.rollout.failedClusters !== this.#failedClusters.sourceNames)
      this.#setFailedClusters(state.rollout.failedClusters);
    if (this.#earliestExpiryTime <= time.now) this.#markExpiredDirty(time.now);
    for (const cluster of this.#dirtyClusters) this.#reindexCluster(cluster, criteria, time);
    this.#dirtyClusters.clear();
  }

  /** Gates are not measured during a halt, so an earlier result shows nothing about a soak that continues after it. */
  #discardPendingGateResults(): void {
    for (const cluster of this.#clusters.values())
      if (cluster.timer.progress !== 'passed') cluster.gateResult = undefined;
    this.#invalidateCache();
  }

  #invalidateCache(): void {
    if (!this.#cache) return;
    this.#cache = undefined;
    for (const collection of [this.#memberships, this.#dirtyClusters, this.#expiryTimes]) collection.clear();
    this.#earliestExpiryTime = Infinity;
  }

  #changesWaveMembership(
    previousStatus: ClusterRolloutStatus | undefined,
    nextStatus: ClusterRolloutStatus | undefined,
  ): boolean {
    if (!previousStatus || !nextStatus) return previousStatus !== nextStatus;
    if (previousStatus.isPinned !== nextStatus.isPinned) return true;
    if (previousStatus.labels === nextStatus.labels) return false;
    return (this.#cache?.waveSpecs ?? []).some(
      ({ selector = {} }) =>
        matchesSelector(previousStatus.labels, selector) !== matchesSelector(nextStatus.labels, selector),
    );
  }

  #buildWaves(waveSpecs: readonly Wave[]): WaveIndex[] {
    return assignWaves(waveSpecs, this.#clusters.values()).map(({ name, approval, clusters }) => {
      const wave = new WaveIndex(name, approval, clusters.length);
      for (const cluster of clusters) {
        this.#memberships.set(cluster, { wave, groups: [] });
        this.#dirtyClusters.add(cluster);
      }
      return wave;
    });
  }

  #setFailedClusters(clusterNames: readonly string[]): void {
    for (const name of [...this.#failedClusters.sourceNames, ...clusterNames]) {
      const cluster = this.#clusters.get(name);
      if (cluster) this.#dirtyClusters.add(cluster);
    }
    this.#failedClusters = { sourceNames: clusterNames, names: new Set(clusterNames) };
  }

  #markExpiredDirty(now: number): void {
    this.#earliestExpiryTime = Infinity;
    for (const [cluster, expiresAt] of this.#expiryTimes) {
      if (expiresAt <= now) this.#dirtyClusters.add(cluster);
      else this.#earliestExpiryTime = Math.min(this.#earliestExpiryTime, expiresAt);
    }
  }

  #reindexCluster(cluster: ClusterRolloutStatus, criteria: AnalysisCriteria, time: AnalysisTime): void {
    const membership = this.#memberships.get(cluster)!;
    discardOutdatedGateResult(cluster, criteria.gates);
    const lacksGateValue =
      cluster.condition === 'healthy' && cluster.gateResult?.worstMeasurement.outcome === 'Unknown';
    const isTimerStopped = criteria.isPaused || cluster.condition === 'unconfirmed' || lacksGateValue;
    cluster.timer = setTimerStopped(cluster.timer, isTimerStopped, criteria, time.now);
    const isRecordedAsFailed = this.#failedClusters.names.has(cluster.name);
    const {
      phase,
      expiresAt = Infinity,
      group,
    }: AnalysisResult = isRecordedAsFailed
      ? { phase: 'failed' }
      : evaluateCluster(cluster, criteria, time, this.#failingNames.has(cluster.name));
    if (phase === 'passed' && !criteria.isComplete) cluster.timer = { ...cluster.timer, progress: 'passed' };
    const groups = getClusterGroups(cluster, criteria, phase);
    if (group) groups.push(group);
    if (phase === 'failed' && !isRecordedAsFailed) groups.push('newlyFailed');
    membership.wave.moveCluster(cluster, membership.groups, groups);
    membership.groups = groups;
    if (expiresAt === Infinity) this.#expiryTimes.delete(cluster);
    else this.#expiryTimes.set(cluster, expiresAt);
    this.#earliestExpiryTime = Math.min(this.#earliestExpiryTime, expiresAt);
  }
}

function discardOutdatedGateResult(cluster: ClusterRolloutStatus, gates: readonly MetricGate[]): void {
  if (cluster.gateResult && !isDeepStrictEqual(cluster.gateResult.gates, gates)) cluster.gateResult = undefined;
}
