import { EventEmitter } from 'node:events';
import { Inject, Injectable } from '@nestjs/common';
import type { MeasurementRound } from '#fleet/gates/measurement.js';
import type { TargetHealth } from '#fleet/health/health.js';
import type { TargetDecision } from '#fleet/plan/decision.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import type { AnalysisTime } from '#fleet/rollout/analysis.js';
import { createSnapshot, type ClusterSnapshot } from '#fleet/rollout/cluster-snapshot.js';
import {
  computeClusterStatus,
  type ClusterDelivery,
  type ClusterRolloutStatus,
} from '#fleet/rollout/cluster-status.js';
import { RolloutProgressIndex, type RolloutProgress } from '#fleet/rollout/progress-index.js';
import { getRemovalRequest } from '#fleet/rollout/removal-request.js';
import type { RemovalRequest } from '#fleet/rollout/removals.js';
import type { RolloutState } from '#fleet/rollout/state.js';
import { requiresAnalysis } from '#fleet/rollout/step.js';
import { Clock } from '#kube/workqueue/clock.js';
import { ControllerConfig } from '../controller-config.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';

/** A smaller difference between the wall clock and the monotonic clock is drift or rounding. */
const MIN_CLOCK_STEP_MS = 500;

interface ReconciledTarget {
  decision: TargetDecision;
  observation: TargetHealth;
}

interface ModuleTargets {
  progressIndex: RolloutProgressIndex;
  requestedRemovals: Map<string, RemovalRequest>;
}

const createModuleTargets = (): ModuleTargets => ({
  progressIndex: new RolloutProgressIndex(),
  requestedRemovals: new Map(),
});

/** The rollout's view of every module's targets, updated one target at a time. Emits `changed` if a step is needed. */
@Injectable()
export class RolloutTargetIndex extends EventEmitter<{ changed: [module: string]; clockStepped: [] }> {
  readonly #modules = new Map<string, ModuleTargets>();
  /** The wall clock minus the monotonic clock, when they were last read. */
  #clockOffsetMs: number | undefined;

  constructor(
    @Inject(ControllerConfig) private readonly config: Pick<ControllerConfig, 'removalDelayMs'>,
    private readonly clock: Clock,
    @Inject(DesiredModuleStore) private readonly desiredModules: Pick<DesiredModuleStore, 'get'>,
  ) {
    super();
  }

  /** An independent index for a preview of `proposal`, which starts with the current status of the module's clusters. */
  forkIndex(proposal: DesiredModule): RolloutTargetIndex {
    const forkedIndex = new RolloutTargetIndex({ removalDelayMs: 0 }, this.clock, { get: () => proposal });
    const { progressIndex } = forkedIndex.#modules.getOrInsertComputed(proposal.name, createModuleTargets);
    for (const [name, status] of this.#getTargets(proposal.name).progressIndex.clusters)
      progressIndex.setCluster(name, status);
    return forkedIndex;
  }

  /** Records the result of a target's reconcile. `target` is undefined if the target no longer exists. */
  updateTarget(module: string, cluster: string, target?: ReconciledTarget): void {
    this.#setDeselectedCluster(module, cluster, target);
    if (!target) return this.setCluster(module, cluster, undefined);
    const { decision, observation } = target;
    const snapshot = decision.isSelected
      ? decision.cluster && createSnapshot(decision.cluster, decision, observation)
      : undefined;
    const now = this.correctClockStep();
    const previousRemoval = this.#modules.get(module)?.requestedRemovals.get(cluster);
    const dueAt = previousRemoval?.cause === 'deselected' ? previousRemoval.dueAt : now + this.config.removalDelayMs;
    this.setCluster(module, cluster, snapshot, getRemovalRequest(decision, dueAt));
  }

  /** `snapshot` is undefined if the cluster is not selected. `removal` is set if it is to lose the driver. */
  setCluster(module: string, cluster: string, snapshot: ClusterSnapshot | undefined, removal?: RemovalRequest): void {
    const { progressIndex, requestedRemovals } = this.#modules.getOrInsertComputed(module, createModuleTargets);
    const spec = this.desiredModules.get(module)?.policy?.rollout;
    const now = this.correctClockStep();
    const previousStatus = progressIndex.clusters.get(cluster);
    progressIndex.setCluster(cluster, snapshot && computeClusterStatus(snapshot, spec, now, previousStatus));
    if (removal) requestedRemovals.set(cluster, removal);
    else requestedRemovals.delete(cluster);
    if (progressIndex.clusters.size + progressIndex.deselectedClusters.size + requestedRemovals.size === 0)
      this.#modules.delete(module);

    this.emit('changed', module);
  }

  /** Analyzes the clusters that changed, or whose result expired, since the last call. */
  evaluateProgress(
    { name, policy }: DesiredModule,
    state: RolloutState | undefined,
    time: AnalysisTime,
  ): RolloutProgress {
    this.correctClockStep();
    const analyzedState = state && requiresAnalysis(state, policy) ? state : undefined;
    return this.#getTargets(name).progressIndex.evaluateProgress(analyzedState, policy?.rollout, time);
  }

  listMeasurableClusters(module: string): ClusterRolloutStatus[] {
    return this.#getTargets(module).progressIndex.listMeasurableClusters();
  }

  recordMeasurements(module: string, delivery: ClusterDelivery, round: MeasurementRound): void {
    this.correctClockStep();
    this.#getTargets(module).progressIndex.recordMeasurements(delivery, round);
    this.emit('changed', module);
  }

  restartSoaks(): void {
    const now = this.correctClockStep();
    for (const { progressIndex } of this.#modules.values()) progressIndex.restartSoaks(now);
  }

  getCluster(module: string, cluster: string): ClusterRolloutStatus | undefined {
    return this.#modules.get(module)?.progressIndex.clusters.get(cluster);
  }

  /** Like `getCluster`, but includes the deselected clusters that keep their work. */
  getClusterStatus(module: string, cluster: string): ClusterRolloutStatus | undefined {
    return this.getCluster(module, cluster) ?? this.#modules.get(module)?.progressIndex.deselectedClusters.get(cluster);
  }

  getRequestedRemovals(module: string): ReadonlyMap<string, RemovalRequest> {
    return this.#getTargets(module).requestedRemovals;
  }

  countClusters(module: string, revision: string): number {
    return this.#getTargets(module).progressIndex.revisionCounts.get(revision).totalCount;
  }

  /** An estimate of how many clusters the module's next step reads from this index. */
  getEvaluationCost(module: string): number {
    const { progressIndex, requestedRemovals } = this.#getTargets(module);
    return progressIndex.evaluationCost + requestedRemovals.size;
  }

  #setDeselectedCluster(module: string, name: string, target: ReconciledTarget | undefined): void {
    const { deselectedClusters } = this.#modules.getOrInsertComputed(module, createModuleTargets).progressIndex;
    const { isSelected, isRemoving, cluster } = target?.decision ?? {};
    if (!target || isSelected || isRemoving || !cluster) return void deselectedClusters.delete(name);
    // The target's blocker and hold apply to its removal, and not to a rollback.
    const snapshot = {
      ...createSnapshot(cluster, target.decision, target.observation),
      writeError: undefined,
      hold: undefined,
    };
    deselectedClusters.set(name, computeClusterStatus(snapshot, undefined, this.clock.now()));
  }

  /** Shifts every soak, deadline and removal delay by the wall clock's step since the last call. Returns the time. */
  correctClockStep(): number {
    const now = this.clock.now();
    const clockOffsetMs = now - this.clock.monotonicNow();
    const stepMs = Math.round(clockOffsetMs - (this.#clockOffsetMs ?? clockOffsetMs));
    this.#clockOffsetMs = clockOffsetMs;
    if (Math.abs(stepMs) < MIN_CLOCK_STEP_MS) return now;
    for (const { progressIndex, requestedRemovals } of this.#modules.values()) {
      progressIndex.shiftTimes(stepMs);
      for (const request of requestedRemovals.values()) if (request.cause === 'deselected') request.dueAt += stepMs;
    }
    this.emit('clockStepped');
    return now;
  }

  #getTargets(module: string): ModuleTargets {
    return this.#modules.get(module) ?? createModuleTargets();
  }
}
