import { Injectable } from '@nestjs/common';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { listAvailableActions, type ActionResult } from '#fleet/rollout/actions.js';
import { describeRollout, NO_PROGRESS, type ReportedProgress, type RevisionSummary } from '#fleet/rollout/describe.js';
import type { RolloutEvent } from '#fleet/rollout/events.js';
import type { BlockingCondition } from '#fleet/rollout/policy-status.js';
import type { RolloutReport } from '#fleet/rollout/report.js';
import type { RolloutState } from '#fleet/rollout/state.js';
import type { WriteOptions } from '#kube/client/api.js';
import { Clock } from '#kube/workqueue/clock.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';
import { PlacementStore } from '../placement/placement-store.js';
import { EventRecorder } from '../status/event-recorder.js';
import { FleetStatusCache } from '../status/fleet-status-cache.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';
import { AssignmentStore } from './assignment-store.js';
import { PolicyStatusWriter } from './policy-status-writer.js';
import { RevisionStore } from './revision-store.js';
import { RolloutReportStore } from './rollout-report-store.js';
import { RolloutStateStore } from './rollout-state-store.js';
import { RolloutTargetIndex } from './rollout-target-index.js';

/** The minimum interval between two reports that differ only in progress. */
const PROGRESS_REPORT_INTERVAL_MS = 1000;

export interface StepStatus {
  module: DesiredModule;
  state: RolloutState;
  progress: ReportedProgress;
  actionResults: readonly ActionResult[];
}

interface ReportedStep extends StepStatus {
  /** Identifies the write session in which it was reported. */
  signal: AbortSignal | undefined;
  /** Until this time, a step with the same `module`, `state` and `signal` is not reported. */
  throttledUntil: number;
}

/** Publishes each rollout's status: the report for REST, the policy's status, and Events. */
@Injectable()
export class RolloutStatusReporter {
  readonly #lastSteps = new Map<string, ReportedStep>();

  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly informers: Informers,
    private readonly desiredModules: DesiredModuleStore,
    private readonly states: RolloutStateStore,
    private readonly revisions: RevisionStore,
    private readonly assignments: AssignmentStore,
    private readonly targetIndex: RolloutTargetIndex,
    private readonly placements: PlacementStore,
    private readonly reports: RolloutReportStore,
    private readonly policyStatusWriter: PolicyStatusWriter,
    private readonly eventRecorder: EventRecorder,
    private readonly fleetStatus: FleetStatusCache,
  ) {}

  /** Returns the time at which a deferred report or status write is due, or Infinity if none is. */
  async reportStep(step: StepStatus, writeOptions: WriteOptions): Promise<number> {
    const { module, state, actionResults } = step;
    const { signal } = writeOptions;
    const lastStep = this.#lastSteps.get(module.name);
    const isProgressOnly =
      lastStep?.module === module &&
      lastStep.state === state &&
      lastStep.signal === signal &&
      actionResults.length === 0;
    if (isProgressOnly && this.clock.now() < lastStep.throttledUntil) return lastStep.throttledUntil;

    const reportedStep = { ...step, signal, throttledUntil: 0 };
    this.#lastSteps.set(module.name, reportedStep);
    const dueAt = await this.#publishStatus(module.name, actionResults, writeOptions);
    reportedStep.throttledUntil = this.clock.now() + PROGRESS_REPORT_INTERVAL_MS;
    return dueAt;
  }

  /** Like `reportStep`, for a module on which no step can run. The waves of its last step are reported again. */
  reportBlockedModule(
    name: string,
    actionResults: readonly ActionResult[],
    writeOptions: WriteOptions,
  ): Promise<number> {
    const lastStep = this.#lastSteps.get(name);
    if (lastStep && lastStep.module.uid === this.desiredModules.get(name)?.uid) lastStep.throttledUntil = 0;
    else this.#lastSteps.delete(name);
    return this.#publishStatus(name, actionResults, writeOptions);
  }

  recordEvents(module: DesiredModule, events: readonly RolloutEvent[]): void {
    for (const event of events) {
      const message = this.revisions.addVersions(module, event.message);
      this.config.log.info({ module: module.name, reason: event.reason }, message);
      this.eventRecorder.recordEvent(module, { ...event, message });
    }
  }

  recordRejections(module: DesiredModule, actionResults: readonly ActionResult[]): void {
    this.recordEvents(module, actionResults.flatMap(toRejectionEvents));
  }

  async #publishStatus(
    name: string,
    actionResults: readonly ActionResult[],
    writeOptions: WriteOptions,
  ): Promise<number> {
    const module = this.desiredModules.get(name);
    const blockingCondition = this.#getBlockingCondition(name, module);
    const report = module ? this.#buildReport(module, blockingCondition) : null;
    this.reports.set(name, report);
    const labelledResults = actionResults.map(({ request, rejection }) => ({
      request,
      rejection: module && rejection ? this.revisions.addVersions(module, rejection) : rejection,
    }));
    const moduleState = this.fleetStatus.getCounters(name).state;
    const input = { report, blockingCondition, actionResults: labelledResults, moduleState };
    const dueAt = await this.policyStatusWriter.writeStatus(name, input, writeOptions);
    if (module) this.recordRejections(module, actionResults);
    return dueAt;
  }

  #buildReport(module: DesiredModule, blockingCondition: BlockingCondition | undefined): RolloutReport | null {
    const lastStep = this.#lastSteps.get(module.name);
    const storedState = this.states.get(module);
    // If the stored state has become unreadable, that of the last step is reported, with no available action.
    const state = storedState ?? lastStep?.state;
    if (!state) return null;
    const description = describeRollout(state, lastStep?.progress ?? NO_PROGRESS, this.#summarizeRevisions(module));
    return {
      ...description,
      message: blockingCondition?.message ?? this.revisions.addVersions(module, description.message),
      policyVersion: module.policyVersion,
      availableActions: storedState ? listAvailableActions(module, storedState) : [],
    };
  }

  #summarizeRevisions(module: DesiredModule): RevisionSummary[] {
    return this.revisions.listHistory(module).flatMap(({ revision, metadata }) => {
      if (!revision) return [];
      const createdAt = new Date(metadata.creationTimestamp ?? 0).toISOString();
      const clusters = this.targetIndex.countClusters(module.name, revision.id);
      return { revision: revision.id, version: revision.version, createdAt, clusters };
    });
  }

  #getBlockingCondition(name: string, module: DesiredModule | undefined): BlockingCondition | undefined {
    if (!module) return { reason: 'ModuleNotFound', message: `There is no ManagedClusterModule named ${name}` };
    const blocker = module.blocker ?? this.assignments.getBlocker(name);
    if (blocker) return { reason: blocker.reason, message: `Every change is blocked: ${blocker.message}` };
    const ref = module.policy?.placementRef;
    if (!ref || this.placements.getClusters(ref)) return undefined;
    const message = `The Placement ${ref.namespace}/${ref.name} has no decisions, so the module is neither added to nor removed from any cluster`;
    return { reason: 'PlacementNotFound', message };
  }
}

function toRejectionEvents({ request, rejection }: ActionResult): RolloutEvent[] {
  if (!rejection) return [];
  return [
    { type: 'Warning', reason: 'RequestRefused', message: `${request.by} cannot ${request.action}: ${rejection}` },
  ];
}
