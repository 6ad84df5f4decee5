import { Injectable } from '@nestjs/common';
import { toTargetKey } from '#fleet/observation.js';
import { observeTarget } from '#fleet/plan/decision.js';
import { Clock } from '#kube/workqueue/clock.js';
import type { ReconcileResult } from '#kube/workqueue/work-queue.js';
import { ControllerConfig } from '../controller-config.js';
import type { ImageCheckRequest } from '../images/image-checks.js';
import { ClusterSelector } from '../placement/cluster-selector.js';
import { FleetStatusCache } from '../status/fleet-status-cache.js';
import { WriteGate } from '../write-gate.js';
import { LivePlanner } from './live-planner.js';
import { OrphanedWorkStore } from './orphaned-work-store.js';
import { toInternalErrorFinding } from './planner.js';
import { WriteFailureStore } from './write-failure-store.js';

export interface TargetReconcileResult extends ReconcileResult {
  /** The target's work must be created, updated or deleted. */
  needsWrite: boolean;
  imageChecks: ImageCheckRequest[];
}

/** Plans one target, assesses its health and stores the result. Synchronous: it does no I/O. */
@Injectable()
export class TargetReconciler {
  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly planner: LivePlanner,
    private readonly orphanedWorks: OrphanedWorkStore,
    private readonly clusterSelector: ClusterSelector,
    private readonly writeFailures: WriteFailureStore,
    private readonly fleetStatus: FleetStatusCache,
    private readonly writeGate: WriteGate,
  ) {}

  /** If it throws, the target is Blocked until a retry succeeds, so that its previous state is not reported as current. */
  reconcile(module: string, cluster: string): TargetReconcileResult {
    const now = this.clock.now();
    try {
      return this.#reconcileTarget(module, cluster, now);
    } catch (error) {
      this.fleetStatus.setTargetError(module, cluster, toInternalErrorFinding(error), now);
      throw error;
    }
  }

  #reconcileTarget(module: string, cluster: string, now: number): TargetReconcileResult {
    const key = toTargetKey(module, cluster);
    const previousObservation = this.fleetStatus.targets.get(key);
    const { decision: plannedDecision, imageChecks } = this.planner.planTarget(module, cluster, now);
    this.writeFailures.discardObsoleteFailure(key, plannedDecision?.action);
    const deselectAt = this.clusterSelector.trackDeselection(module, cluster, now);
    if (!plannedDecision) {
      if (previousObservation) this.fleetStatus.setTarget(module, cluster, undefined);
      return { needsWrite: false, imageChecks };
    }
    if (!plannedDecision.desiredModule && plannedDecision.work)
      this.orphanedWorks.markOrphaned(plannedDecision.work, now);

    // A failed write is retried by its own queue, with backoff.
    const failure = this.writeFailures.get(key);
    const needsWrite = plannedDecision.action !== undefined && !failure && this.writeGate.canWrite();
    const decision = failure?.finding
      ? { ...plannedDecision, isRemoving: false, plan: { blocker: failure.finding } }
      : plannedDecision;

    const [observation, requeueAt] = observeTarget(
      decision,
      { now, graceMs: this.config.graceMs },
      previousObservation,
    );
    this.fleetStatus.setTarget(module, cluster, { decision, observation });
    return { needsWrite, imageChecks, requeueAt: Math.min(requeueAt, deselectAt) };
  }
}
