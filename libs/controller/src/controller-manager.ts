import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import type { ControllerStats } from '#fleet/controller-stats.js';
import type { HubObservation } from '#fleet/observation.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { Clock } from '#kube/workqueue/clock.js';
import { CrdInstaller } from './crd-installer.js';
import { ImageConfigStore } from './images/image-config-store.js';
import { Informers } from './informers.js';
import { ControllerQueues } from './queues.js';
import { EventRecorder } from './status/event-recorder.js';
import { FleetStatusCache } from './status/fleet-status-cache.js';
import type { ModuleCounters } from './status/module-counters.js';
import { RecordingSession } from './status/recording-session.js';
import { DesiredModuleStore } from './target/desired-module-store.js';
import { ManifestWorkWriter } from './target/manifest-work-writer.js';
import { WriteLimiter } from './target/write-limiter.js';
import { WriteGate } from './write-gate.js';

const DRAIN_TIMEOUT_MS = 3000;
const LEASE_RELEASE_TIMEOUT_MS = 1500;

/**
 * Starts and stops the controller. Every replica reconciles every target, so that a standby can serve previews and
 * take over with warm caches. Only the leader writes to the hub and the recorder.
 */
@Injectable()
export class ControllerManager implements OnModuleDestroy {
  constructor(
    private readonly clock: Clock,
    private readonly informers: Informers,
    private readonly imageConfigs: ImageConfigStore,
    private readonly desiredModules: DesiredModuleStore,
    private readonly fleetStatus: FleetStatusCache,
    private readonly writeGate: WriteGate,
    private readonly queues: ControllerQueues,
    private readonly workWriter: ManifestWorkWriter,
    private readonly writeLimiter: WriteLimiter,
    private readonly eventRecorder: EventRecorder,
    private readonly recordingSession: RecordingSession,
    private readonly crdInstaller: CrdInstaller,
  ) {}

  /** Not a lifecycle hook: the application calls it after binding its ports, so that a failed start writes nothing. */
  start(): void {
    this.informers.start();
    this.imageConfigs.start();
    this.writeGate.start();
    this.crdInstaller.start();
  }

  /** Lets in-flight writes finish before it releases the Lease. A step that throws skips no later step. */
  async onModuleDestroy(): Promise<void> {
    const steps = [
      () => this.writeGate.disableWrites(),
      () => this.recordingSession.stop(),
      () => this.informers.stop(),
      () => this.imageConfigs.stop(),
      () => this.writeLimiter.stop(),
      () =>
        this.#waitWithTimeout(DRAIN_TIMEOUT_MS, [
          this.queues.stop(),
          this.eventRecorder.stop(),
          this.crdInstaller.stop(),
        ]),
      () => this.#waitWithTimeout(LEASE_RELEASE_TIMEOUT_MS, [this.writeGate.stop()]),
    ];
    const cleanup = new AsyncDisposableStack();
    for (const step of steps.toReversed()) cleanup.defer(step);
    await cleanup.disposeAsync();
  }

  get mode(): HubObservation['mode'] {
    return this.writeGate.mode;
  }

  /** The counters for exactly the version of `liveModule`. Undefined until the informers have received that version. */
  getCountersFor(liveModule: DesiredModule): ModuleCounters | undefined {
    if (!this.desiredModules.hasSameVersion(liveModule)) return undefined;
    const { targets } = this.queues;
    targets.flushTargets(liveModule.name);
    return targets.hasPendingModule(liveModule.name) ? undefined : this.fleetStatus.getCounters(liveModule.name);
  }

  getStats(): ControllerStats {
    return {
      isLeader: this.writeGate.isLeader(),
      queueDepth: this.queues.depth,
      writeCount: this.workWriter.writeCount,
      writeErrorCount: this.workWriter.errorCount,
      holdCounts: new Map(this.fleetStatus.counters.entries().map(([module, { holds }]) => [module, holds])),
      watchErrorCount: this.informers.errorCount,
    };
  }

  async #waitWithTimeout(timeoutMs: number, tasks: Promise<void>[]): Promise<void> {
    const { promise: timeoutPromise, resolve } = Promise.withResolvers<void>();
    const timer = this.clock.setTimeout(resolve, timeoutMs);
    await Promise.race([Promise.all(tasks), timeoutPromise]).finally(() => timer.cancel());
  }
}
