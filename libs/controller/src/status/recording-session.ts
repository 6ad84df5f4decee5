import { Injectable } from '@nestjs/common';
import type { FleetObservation } from '#fleet/observation.js';
import { Clock } from '#kube/workqueue/clock.js';
import { ControllerConfig } from '../controller-config.js';
import { ImageChecks } from '../images/image-checks.js';
import { Informers } from '../informers.js';
import { ControllerQueues } from '../queues.js';
import { WriteGate } from '../write-gate.js';
import { FleetStatusCache } from './fleet-status-cache.js';

/** A new leader waits at most this long for its first writes and image checks, to avoid recording transient states. */
const WARM_UP_TIMEOUT_MS = 5000;
/** Continuous events can keep some module's pass pending. After this time, the remaining passes run without yielding. */
const MODULE_PASS_TIMEOUT_MS = 60_000;
const POLL_INTERVAL_MS = 50;

/** Connects the recorder to the fleet status cache while this replica is the leader. */
@Injectable()
export class RecordingSession {
  #session: AbortController | undefined;
  #isStopped = false;

  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly informers: Informers,
    private readonly fleetStatus: FleetStatusCache,
    private readonly imageChecks: ImageChecks,
    private readonly queues: ControllerQueues,
    private readonly writeGate: WriteGate,
  ) {}

  /** Starts or stops the recorder. It starts once the clusters have synced, to load its rows while the works are listed. */
  updateSession(): void {
    if (this.#isStopped || !this.writeGate.isLeader()) return this.#endSession();
    if (this.#session || !this.informers.clusters.hasSynced) return;
    const { signal } = (this.#session = new AbortController());
    this.config.recorder.start(
      this.#createFleetObservation(signal),
      () => !signal.aborted && this.writeGate.isLeader(),
    );
  }

  stop(): void {
    this.#isStopped = true;
    this.#endSession();
  }

  #endSession(): void {
    const session = this.#session;
    this.#session = undefined;
    session?.abort();
    if (session) this.config.recorder.stop();
  }

  #createFleetObservation(signal: AbortSignal): FleetObservation {
    const { fleetStatus, queues, writeGate } = this;
    return {
      modules: fleetStatus.modules,
      clusters: fleetStatus.clusters,
      targets: fleetStatus.targets,
      initialSync: this.#waitForWarmUp(signal),
      getHub: () => ({ observedAt: queues.targets.processedWatermark, mode: writeGate.mode, notice: writeGate.notice }),
    };
  }

  async #waitForWarmUp(signal: AbortSignal): Promise<void> {
    await this.#waitUntil(() => this.informers.hasSynced, signal);
    await this.#waitUntil(() => this.#isIdle(), signal, WARM_UP_TIMEOUT_MS);
    // The recorder would delete the row of a target that has not been reconciled yet. Flushing every module's pass
    // at once could block the event loop for longer than the Lease lasts.
    await this.#waitUntil(() => !this.queues.targets.hasPendingModules, signal, MODULE_PASS_TIMEOUT_MS);
    if (signal.aborted) return;
    this.queues.targets.flushTargets();
    this.fleetStatus.markSettled(signal);
  }

  #isIdle(): boolean {
    return this.queues.isIdle && !this.writeGate.isOpening && !this.imageChecks.hasPendingChecks;
  }

  async #waitUntil(isConditionMet: () => boolean, signal: AbortSignal, timeoutMs = Infinity): Promise<void> {
    const deadline = this.clock.monotonicNow() + timeoutMs;
    while (!signal.aborted && !isConditionMet() && this.clock.monotonicNow() < deadline)
      await this.clock.sleepUntilAborted(POLL_INTERVAL_MS, signal);
  }
}
