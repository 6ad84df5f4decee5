import { Injectable } from '@nestjs/common';
import { createBlockedFinding } from '#fleet/health/health.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import type { Revision } from '#fleet/plan/revision.js';
import { getModuleRejection } from '#fleet/rollout/actions.js';
import { NO_ASSIGNMENTS } from '#fleet/rollout/assignments.js';
import { decodeDelivery } from '#fleet/rollout/codec/delivery.js';
import { listRolloutEvents } from '#fleet/rollout/events.js';
import { getNextRemovalTime } from '#fleet/rollout/removals.js';
import { isSelectionChanged } from '#fleet/rollout/selection.js';
import { hasFailed, type RolloutState } from '#fleet/rollout/state.js';
import { stepRollout, type RolloutContext } from '#fleet/rollout/step.js';
import { ServiceError } from '#fleet/service-error.js';
import { sanitizeText } from '#fleet/text.js';
import { hasStatus, KubeError, type WriteOptions } from '#kube/client/api.js';
import { Clock } from '#kube/workqueue/clock.js';
import type { ReconcileResult } from '#kube/workqueue/work-queue.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';
import { RecoveryQueries } from '../recovery/recovery-queries.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';
import { AssignmentStore } from './assignment-store.js';
import { RevisionStore } from './revision-store.js';
import { buildRolloutContext } from './rollout-context.js';
import { RolloutQueries } from './rollout-queries.js';
import { RolloutRequests } from './rollout-requests.js';
import { RolloutStateStore } from './rollout-state-store.js';
import { RolloutStatusReporter } from './rollout-status-reporter.js';
import { RolloutTargetIndex } from './rollout-target-index.js';

/** How long a change to a module with no policy waits, so that a policy in the same `kubectl apply` governs it. */
export const POLICY_WAIT_MS = 200;

const MIN_BATCH_DELAY_MS = 10;
/** A complete rollout assigns its revision without a step. Only a removal or a restart of its waves waits for this. */
const COMPLETE_BATCH_DELAY_MS = 100;
const MAX_BATCH_DELAY_MS = 1000;
const BATCH_DELAY_PER_CLUSTER_MS = 0.05;

/** Reconciles the rollout of one module, keyed by the module's name. */
@Injectable()
export class RolloutReconciler {
  /** When each version of a module was first reconciled, in monotonic time. */
  readonly #firstSeenTimes = new WeakMap<DesiredModule, number>();

  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly informers: Informers,
    private readonly desiredModules: DesiredModuleStore,
    private readonly states: RolloutStateStore,
    private readonly revisions: RevisionStore,
    private readonly targetIndex: RolloutTargetIndex,
    private readonly assignments: AssignmentStore,
    private readonly statusReporter: RolloutStatusReporter,
    private readonly requests: RolloutRequests,
    private readonly queries: RolloutQueries,
    private readonly recovery: RecoveryQueries,
  ) {}

  /** Runs one rollout step. The module's pending targets must be reconciled first, in the same synchronous call. */
  async reconcile(name: string, writeOptions: WriteOptions): Promise<ReconcileResult> {
    const module = this.desiredModules.get(name);
    if (!module?.revision || module.isDeleting) return this.#reconcileInactiveModule(name, module, writeOptions);

    let context, step;
    try {
      const recoveredState = this.recovery.getRecoveredState(module, this.states.getOrThrow(module), this.clock.now());
      if (recoveredState) {
        await this.#saveState(module, undefined, recoveredState, writeOptions, undefined);
        return { requeueAt: this.clock.now() };
      }
      const inbox = this.requests.listInboxRequests(module);
      const requests = [...this.requests.listPolicyRequests(this.informers.policies.get(name)), ...inbox.requests];
      const { informers, states, targetIndex, assignments, queries, recovery } = this;
      const sources = { informers, states, targetIndex, assignments, queries, recovery };
      context = { ...buildRolloutContext(sources, module, module.revision, this.clock.now()), requests };
      const policyWaitMs = this.#getPolicyWaitMs(module, context);
      step = stepRollout(context);
      // The revision and the state are persisted before anything is assigned. Targets can change during a write, so
      // the assignments come from a new step.
      if (!this.revisions.isStored(module, module.revision.id)) {
        await this.#saveRevision(module, module.revision, context, writeOptions);
        return { requeueAt: this.clock.now() };
      }
      if (this.revisions.needsAdoption(module, module.revision)) {
        await this.revisions.adoptRevision(module, module.revision, writeOptions);
        return { requeueAt: this.clock.now() };
      }
      if (this.revisions.isReverted(module, module.revision)) {
        await this.revisions.recordRevert(module, module.revision, writeOptions);
        return { requeueAt: this.clock.now() };
      }
      if (policyWaitMs > 0) return { requeueAt: context.now + policyWaitMs };
      if (step.state !== context.state || inbox.requests.length > 0 || inbox.error) {
        const inboxResults = step.actionResults.filter(({ request }) => inbox.requests.includes(request));
        const rejection = inbox.error ?? inboxResults.at(-1)?.rejection;
        await this.#saveState(module, context.state, step.state, writeOptions, rejection);
        this.statusReporter.recordRejections(module, inboxResults);
        return { requeueAt: this.clock.now() };
      }
    } catch (error) {
      if (isPersistentError(error)) await this.#blockModule(name, error, writeOptions);
      throw error;
    }

    this.assignments.clearBlocker(name);
    this.assignments.set(module, step.assignments);
    const { progress } = context;
    const removalAt = getNextRemovalTime(context.removals, context.now);
    const stepAt = Math.max(Math.min(progress.requeueAt, removalAt), context.now + this.getBatchDelayMs(name));
    const reportAt = await this.statusReporter.reportStep({ ...step, module, progress }, writeOptions);
    return { requeueAt: Math.min(stepAt, reportAt) };
  }

  /** How long to batch target events before a step: proportional to the number of clusters that the step reads. */
  getBatchDelayMs(name: string): number {
    const module = this.desiredModules.get(name);
    const clusterCount = this.targetIndex.getEvaluationCost(name) + (module ? this.assignments.get(module).size : 0);
    const isComplete = this.states.get({ name })?.rollout.result?.phase === 'Complete';
    const minDelayMs = isComplete ? COMPLETE_BATCH_DELAY_MS : MIN_BATCH_DELAY_MS;
    return Math.min(minDelayMs + clusterCount * BATCH_DELAY_PER_CLUSTER_MS, MAX_BATCH_DELAY_MS);
  }

  #getPolicyWaitMs(module: DesiredModule, { state, latestRevision, selection }: RolloutContext): number {
    const now = this.clock.monotonicNow();
    const firstSeenAt = this.#firstSeenTimes.getOrInsert(module, now);
    const isChanged = state?.rollout.revision !== latestRevision.id || isSelectionChanged(state, selection);
    return isChanged && !module.policy ? firstSeenAt + POLICY_WAIT_MS - now : 0;
  }

  async #saveRevision(
    module: DesiredModule,
    revision: Revision,
    { state }: RolloutContext,
    writeOptions: WriteOptions,
  ): Promise<void> {
    const { name } = module;
    await this.revisions.saveRevision(module, revision, writeOptions);
    const clusters = [...(this.informers.clustersByModule.get(name) ?? [])];
    const workRevisions = clusters.flatMap((cluster) => {
      const work = this.informers.getWork(name, cluster);
      return work ? [work.revision, ...decodeDelivery(work).fallbackRevisions] : [];
    });
    // A write in progress may still deliver the revision of the superseded rollout.
    const revisionsInUse = new Set([
      ...workRevisions,
      ...this.recovery.listRestoredRevisions(name),
      ...(state?.stableRevisions ?? []),
      state?.lastCompletedRevision,
      state?.rollout.revision,
      state?.rollout.previousRevision,
    ]);
    await this.revisions
      .pruneRevisions(module, revisionsInUse, writeOptions)
      .catch((err: unknown) => this.config.log.warn({ module: name, err }, 'Cannot delete an old ControllerRevision'));
  }

  async #saveState(
    module: DesiredModule,
    previousState: RolloutState | undefined,
    nextState: RolloutState,
    writeOptions: WriteOptions,
    rejection: string | undefined,
  ): Promise<void> {
    // Revoking assignments is always safe, so a pause or a failure takes effect before it is persisted.
    if (nextState.rollout.isPaused || hasFailed(nextState.rollout)) this.assignments.set(module, NO_ASSIGNMENTS);
    await this.states.saveState(
      module,
      nextState,
      writeOptions,
      rejection && this.revisions.addVersions(module, rejection),
    );
    this.statusReporter.recordEvents(module, listRolloutEvents(previousState, nextState, module.policy !== undefined));
  }

  /** For a module that is absent, being deleted or invalid: assigns nothing, and rejects every pending request. */
  async #reconcileInactiveModule(
    name: string,
    module: DesiredModule | undefined,
    writeOptions: WriteOptions,
  ): Promise<ReconcileResult> {
    this.assignments.delete(name);
    const rejection = module ? getModuleRejection(module) : `There is no module named ${name}.`;
    if (module) await this.#rejectInbox(module, rejection, writeOptions);
    const requests = this.requests.listPolicyRequests(this.informers.policies.get(name));
    const actionResults = requests.map((request) => ({ request, rejection }));
    return { requeueAt: await this.statusReporter.reportBlockedModule(name, actionResults, writeOptions) };
  }

  async #rejectInbox(module: DesiredModule, rejection: string | undefined, writeOptions: WriteOptions): Promise<void> {
    const state = this.states.get(module);
    const { requests, error } = this.requests.listInboxRequests(module);
    if (!state || (requests.length === 0 && !error)) return;
    await this.states.saveState(module, state, writeOptions, rejection);
    this.statusReporter.recordRejections(
      module,
      requests.map((request) => ({ request, rejection })),
    );
  }

  async #blockModule(name: string, error: Error, writeOptions: WriteOptions): Promise<void> {
    if (!this.assignments.getBlocker(name)) {
      const message = `modfleet cannot store the rollout: ${sanitizeText(error.message)}`;
      this.assignments.setBlocker(name, createBlockedFinding('WriteRefused', message));
    }
    await this.statusReporter.reportBlockedModule(name, [], writeOptions);
  }
}

/** A conflict, rate limiting, a network error and an aborted write are transient, and do not block the module. */
function isPersistentError(error: unknown): error is Error {
  return error instanceof ServiceError || (error instanceof KubeError && !hasStatus(error, 409, 429));
}
