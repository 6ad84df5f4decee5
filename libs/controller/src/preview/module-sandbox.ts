import { Injectable } from '@nestjs/common';
import { toTargetKey } from '#fleet/observation.js';
import { observeTarget, type TargetDecision } from '#fleet/plan/decision.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { predictWork } from '#fleet/plan/predict-work.js';
import type { PreviewTarget } from '#fleet/plan/preview-builder.js';
import type { ModulePreview } from '#fleet/plan/preview.js';
import type { WorkView } from '#fleet/plan/work-view.js';
import { describeRollout } from '#fleet/rollout/describe.js';
import { applyPromotion } from '#fleet/rollout/promotion.js';
import { approveRemovals } from '#fleet/rollout/removals.js';
import { completeRollout, markStable, type RolloutState } from '#fleet/rollout/state.js';
import { stepRollout, type RolloutContext } from '#fleet/rollout/step.js';
import { ALWAYS_OPEN_STATE } from '#fleet/windows/window-state.js';
import { Clock } from '#kube/workqueue/clock.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';
import { PlacementStore } from '../placement/placement-store.js';
import { RecoveryQueries } from '../recovery/recovery-queries.js';
import { AssignmentStore } from '../rollout/assignment-store.js';
import { RevisionStore } from '../rollout/revision-store.js';
import { buildRolloutContext, type RolloutSources } from '../rollout/rollout-context.js';
import { RolloutQueries } from '../rollout/rollout-queries.js';
import { RolloutStateStore } from '../rollout/rollout-state-store.js';
import { RolloutTargetIndex } from '../rollout/rollout-target-index.js';
import { FleetStatusCache } from '../status/fleet-status-cache.js';
import { LivePlanner } from '../target/live-planner.js';
import type { PlannerState } from '../target/planner-state.js';
import { planTarget } from '../target/planner.js';
import { WindowStore } from '../windows/window-store.js';
import type { PreviewImageSession } from './preview-image-checker.js';
import { PreviewScheduler } from './preview-scheduler.js';

/** The live providers that a sandbox reads. It modifies none of them. */
@Injectable()
export class SandboxSources {
  constructor(
    readonly config: ControllerConfig,
    readonly clock: Clock,
    readonly informers: Informers,
    readonly planner: LivePlanner,
    readonly recovery: RecoveryQueries,
    readonly states: RolloutStateStore,
    readonly revisions: RevisionStore,
    readonly targetIndex: RolloutTargetIndex,
    readonly assignments: AssignmentStore,
    readonly fleetStatus: FleetStatusCache,
    readonly scheduler: PreviewScheduler,
    readonly placements: PlacementStore,
    readonly windows: WindowStore,
  ) {}
}

/**
 * A copy of one module's works and rollout stores, on which the reconcilers' rules run as if `module` had been applied.
 * It has no rule of its own. Writes go to the copy, no spoke responds, and no soak or deadline elapses.
 */
export class ModuleSandbox {
  /** By cluster name. */
  readonly targets = new Map<string, PreviewTarget>();
  /** The clusters whose removal was held until `finishRollout` approved it. */
  readonly approvedRemovals = new Set<string>();
  readonly #works = new Map<string, WorkView>();
  readonly #assignments: AssignmentStore;
  readonly #targetIndex: RolloutTargetIndex;
  readonly #rollouts: RolloutQueries;
  readonly #rolloutSources: RolloutSources;
  readonly #pendingWrites = new Map<string, TargetDecision>();
  #plannerState: PlannerState;
  #dirtyClusters = new Set<string>();
  #state: RolloutState | undefined;
  #isFinishing = false;

  constructor(
    private readonly liveSources: SandboxSources,
    private readonly module: DesiredModule,
    private readonly images: PreviewImageSession,
  ) {
    for (const cluster of liveSources.informers.getCandidateClusters(module.name)) {
      const work = liveSources.informers.getWork(module.name, cluster);
      if (work) this.#works.set(cluster, work);
      this.targets.set(cluster, { clusterName: cluster, initialWork: work });
    }
    this.#state = liveSources.states.getOrThrow(module);

    const desiredModules = { get: () => module };
    const states = { get: () => this.#state, getOrThrow: () => this.#state };
    const { clusters, modules, lastSyncTime } = liveSources.informers;
    const informers = {
      ...{ clusters, modules, lastSyncTime },
      getWork: (name: string, cluster: string) =>
        name === module.name ? this.#works.get(cluster) : liveSources.informers.getWork(name, cluster),
      clustersByModule: { get: () => this.#works },
    };
    const targetIndex = (this.#targetIndex = liveSources.targetIndex.forkIndex(module));
    const assignments = (this.#assignments = new AssignmentStore(targetIndex));
    assignments.set(module, liveSources.assignments.get(module));
    assignments.on('targetsAffected', (_, cluster) => this.#markDirty(cluster));
    const writeGate = { canWrite: () => true };
    this.#rollouts = new RolloutQueries(
      desiredModules,
      states,
      liveSources.revisions,
      assignments,
      targetIndex,
      writeGate,
      liveSources.placements,
    );
    this.#rolloutSources = {
      informers,
      states,
      targetIndex,
      assignments,
      queries: this.#rollouts,
      recovery: liveSources.recovery,
    };
    const windows: PlannerState['windows'] = {
      getState: (name, cluster, now) =>
        applyPromotion(liveSources.windows.windowSet.getState(name, cluster, now), this.#state, cluster.name, now),
    };
    this.#plannerState = { ...liveSources.planner.state, windows, informers, images, rollouts: this.#rollouts };
  }

  /** Reconciles every target, steps the rollout and writes, in the controller's order, until nothing changes. */
  async reconcileUntilIdle(): Promise<void> {
    this.#markDirty();
    // In the worst case, each step assigns the revision to one cluster.
    const maxStepCount = 1000 + 4 * this.targets.size;
    for (let stepCount = 0; this.#dirtyClusters.size > 0; stepCount++) {
      if (stepCount > maxStepCount)
        throw new Error(`The preview of ${this.module.name} has not converged after ${maxStepCount} steps`);
      await this.#reconcileTargets();
      this.#stepRollout();
      if (this.#dirtyClusters.size === 0) await this.#applyWrites();
    }
  }

  /**
   * Completes a rollout that is in progress, as if every spoke had responded and every window were open, and approves each removal that is held. A
   * failed rollout stays failed.
   */
  async finishRollout(): Promise<void> {
    this.#isFinishing = true;
    const { agents, probes } = this.liveSources.planner.state;
    const readyAgents = {
      getReport: agents.getReport.bind(agents),
      supportsImageFeedback: agents.supportsImageFeedback.bind(agents),
      getInstruction: agents.getInstruction.bind(agents),
      getDeliveryHold: () => undefined,
    };
    const readyProbes = {
      hasSpokeModule: probes.hasSpokeModule.bind(probes),
      hasUnknownModule: probes.hasUnknownModule.bind(probes),
      getProbeHold: () => undefined,
    };
    this.#plannerState = {
      ...this.#plannerState,
      agents: readyAgents,
      probes: readyProbes,
      windows: { getState: () => ALWAYS_OPEN_STATE },
    };
    if (this.#state && !this.#state.rollout.result) this.#state = markStable(completeRollout(this.#state));
    await this.reconcileUntilIdle();
    // The rollout of an invalid or blocked module accepts no approval.
    if (!this.module.revision) return;
    while (this.#state?.removals.heldClusters.keys().some((cluster) => !this.approvedRemovals.has(cluster))) {
      for (const cluster of this.#state.removals.heldClusters.keys()) this.approvedRemovals.add(cluster);
      this.#state = approveRemovals(this.#state, this.liveSources.clock.now());
      await this.reconcileUntilIdle();
    }
  }

  describeRollout(): ModulePreview['rollout'] {
    const context = this.#buildContext();
    if (!context?.state) return null;
    const { phase, message } = describeRollout(context.state, context.progress, []);
    return { phase, message: this.liveSources.revisions.addVersions(this.module, message) };
  }

  /** Marks `cluster`, or every cluster if it is omitted. */
  #markDirty(cluster?: string): void {
    if (cluster === undefined) this.#dirtyClusters = new Set(this.targets.keys());
    else if (this.targets.has(cluster)) this.#dirtyClusters.add(cluster);
  }

  /** A target that needs the result of an image check is reconciled again when that result is known. */
  async #reconcileTargets(): Promise<void> {
    while (this.#dirtyClusters.size > 0) {
      const clusters = this.#dirtyClusters;
      this.#dirtyClusters = new Set();
      await this.liveSources.scheduler.forEach(clusters, (cluster) => this.#reconcileTarget(cluster));
      await this.images.runRequestedChecks();
    }
  }

  #reconcileTarget(clusterName: string): void {
    const { clock, config, fleetStatus } = this.liveSources;
    const { name } = this.module;
    const now = clock.now();
    const input = { module: name, clusterName, desiredModule: this.module, now };
    const { decision, imageChecks } = planTarget(this.#plannerState, input);
    if (this.images.requestChecks(imageChecks)) return this.#markDirty(clusterName);
    // No agent responds, so outdated nodes would start the finished rollout again.
    if (decision && this.#isFinishing) decision.awaitsAdmission = false;
    this.targets.get(clusterName)!.decision = decision;
    if (decision?.action) this.#pendingWrites.set(clusterName, decision);
    else this.#pendingWrites.delete(clusterName);
    const previousObservation = fleetStatus.targets.get(toTargetKey(name, clusterName));
    const observation = decision && observeTarget(decision, { now, graceMs: config.graceMs }, previousObservation)[0];
    this.#targetIndex.updateTarget(name, clusterName, observation && { decision, observation });
  }

  /** Undefined for an invalid or blocked module, whose rollout takes no step. */
  #buildContext(): RolloutContext | undefined {
    const { revision } = this.module;
    return revision && buildRolloutContext(this.#rolloutSources, this.module, revision, this.liveSources.clock.now());
  }

  #stepRollout(): void {
    const context = this.#buildContext();
    if (!context) return;
    const recoveredState = this.liveSources.recovery.getRecoveredState(this.module, this.#state, context.now);
    if (recoveredState) return this.#saveState(recoveredState);
    const { state, assignments } = stepRollout(context);
    if (state === this.#state) this.#assignments.set(this.module, assignments);
    else this.#saveState(state);
  }

  #saveState(state: RolloutState): void {
    this.#state = state;
    this.#markDirty();
  }

  async #applyWrites(): Promise<void> {
    await this.liveSources.scheduler.forEach(this.#pendingWrites, ([cluster, decision]) => {
      const action = decision.action!;
      const target = this.targets.get(cluster)!;
      target.lastAction = action;
      target.isDisrupted ||= decision.isDisruptive;
      this.#markDirty(cluster);
      if (action.type === 'delete') return void this.#works.delete(cluster);
      const annotations = {
        ...action.desiredWork.annotations,
        ...this.#rollouts.getDeliveryAnnotation(
          decision,
          action.desiredWork.rendering.revision.id,
          this.liveSources.clock.now(),
        ),
        ...this.#rollouts.getBaselineAnnotations(decision),
      };
      this.#works.set(
        cluster,
        predictWork({ ...action.desiredWork, annotations }, this.liveSources.clock.now(), decision.work),
      );
    });
    this.#pendingWrites.clear();
  }
}
