import { Injectable } from '@nestjs/common';
import { HEALTH_STATES, UNHEALTHY_STATES, type HealthState } from '#fleet/health/health.js';
import type { ManagedClusterModule, ModuleStatus } from '#fleet/model/module.js';
import { MODULES } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import { formatCount } from '#fleet/text.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';
import { RolloutReportStore } from '../rollout/rollout-report-store.js';
import { WriteGate } from '../write-gate.js';
import { EventRecorder, type ModuleEvent } from './event-recorder.js';
import { FleetStatusCache } from './fleet-status-cache.js';
import type { ModuleCounters } from './module-counters.js';

interface LastState {
  uid: string;
  /** The leadership period in which `state` was observed. Another replica may have recorded Events since it ended. */
  session: AbortSignal;
  state: HealthState;
}

/** Patches the status of a ManagedClusterModule, and records an Event when its state changes. */
@Injectable()
export class ModuleStatusReconciler {
  /** By module name. */
  readonly #lastStates = new Map<string, LastState>();
  /** Whether the CRD's schema drops `status.heldRemovals`, which would otherwise be written without end. */
  #isHoldPruned = false;

  constructor(
    private readonly config: ControllerConfig,
    private readonly informers: Informers,
    private readonly fleetStatus: FleetStatusCache,
    private readonly rolloutReports: RolloutReportStore,
    private readonly eventRecorder: EventRecorder,
    private readonly writeGate: WriteGate,
  ) {}

  async reconcile(name: string): Promise<void> {
    const module = this.informers.modules.get(name);
    if (!module) return void this.#lastStates.delete(name);
    const session = this.fleetStatus.settledSession;
    const writeOptions = this.writeGate.getWriteOptions();
    if (!session || !writeOptions) return;

    const { uid = '', resourceVersion } = module.metadata;
    const counters = this.fleetStatus.getCounters(name);
    const { state, status } = counters;
    const isOutdated = !hasStatusCounts(module, status);
    const lastState = this.#lastStates.get(name);
    // For a new leader, an outdated status is the only evidence of a change since the last Event.
    const hasStateChanged =
      lastState?.uid === uid && lastState.session === session ? lastState.state !== state : isOutdated;
    this.#lastStates.set(name, { uid, session, state });
    if (hasStateChanged) this.eventRecorder.recordEvent({ name, uid }, toStateEvent(counters));
    const heldRemovals = this.rolloutReports.get(name)?.heldRemovals || undefined;
    const storedHeldRemovals = (module.status as ModuleStatus | undefined)?.heldRemovals;
    const isHoldOutdated = heldRemovals !== storedHeldRemovals && !(heldRemovals && this.#isHoldPruned);
    if (!isOutdated && !isHoldOutdated) return;

    // In a merge patch, null removes a field.
    const hold = isHoldOutdated && { heldRemovals: heldRemovals ?? null };
    const patch = { metadata: { resourceVersion }, status: { ...status, ...hold } };
    const patchOptions = { ...writeOptions, subresource: 'status' as const };
    const patchedModule = await this.config.api.patch<ManagedClusterModule>(MODULES, { name }, patch, patchOptions);
    if (isHoldOutdated && heldRemovals) this.#isHoldPruned = patchedModule.status?.heldRemovals === undefined;
    this.informers.modules.upsert(patchedModule);
  }
}

function hasStatusCounts(module: Manifest, expectedStatus: ModuleStatus): boolean {
  const actualStatus = (module.status ?? {}) as ModuleStatus;
  return Object.entries(expectedStatus).every(([field, count]) => actualStatus[field as keyof ModuleStatus] === count);
}

function toStateEvent({ state, states, contributions }: ModuleCounters): ModuleEvent {
  const summary = `The module is ${state} across ${formatCount(contributions.size, 'cluster')}`;
  const stateCounts = HEALTH_STATES.filter((name) => states.has(name)).map((name) => `${states.get(name)} ${name}`);
  const message = stateCounts.length > 0 ? `${summary}: ${stateCounts.join(', ')}` : summary;
  return { type: UNHEALTHY_STATES.includes(state) ? 'Warning' : 'Normal', reason: state, message };
}
