import { RolloutActionService } from '#controller/rollout/rollout-action-service.js';
import { RolloutReportStore } from '#controller/rollout/rollout-report-store.js';
import { FleetStatusCache } from '#controller/status/fleet-status-cache.js';
import type { ManagedClusterModule } from '#fleet/model/module.js';
import { CLUSTERS, MODULES, POLICIES, WINDOWS } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import type { ModulePolicy } from '#fleet/model/policy.js';
import type { MaintenanceWindow } from '#fleet/model/window.js';
import { toTargetKey, type TargetObservation } from '#fleet/observation.js';
import type { RolloutAction, RolloutReport } from '#fleet/rollout/report.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import type { SpokeBehavior } from '#simulator/kmm.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { SpokeSimulator } from '#simulator/spoke-simulator.js';
import { startController, type ControllerHarness, type HarnessOptions } from '../controller-harness.js';
import type { ActionBody, RolloutEnvironment } from './module-client.js';
import { addFleetClusters, buildSpoke, getSpokeBehavior } from './spokes.js';

/** The whole controller and simulated spokes, on an in-memory hub with a fake clock. */
export class MemoryEnvironment implements RolloutEnvironment {
  readonly api: MemoryHub;
  /** The clusters whose work agent neither applies works nor reports their status. */
  readonly offlineAgents = new Set<string>();
  /** Replaces the behavior of every Module on a cluster, by cluster name. */
  readonly #behaviors = new Map<string, SpokeBehavior>();
  controller!: ControllerHarness;
  readonly #spokes: SpokeSimulator;

  private constructor(
    private readonly options: HarnessOptions,
    readonly clock: FakeClock,
  ) {
    this.api = new MemoryHub(clock);
    this.#spokes = new SpokeSimulator(this.api, {
      clock,
      getSpoke: (name) => ({ ...buildSpoke(name), isOffline: this.offlineAgents.has(name) }),
      getBehavior: (module, { name }) => this.#behaviors.get(name) ?? getSpokeBehavior(module),
      settleMs: 500,
    });
  }

  static async start(options: HarnessOptions = {}, startTime?: number): Promise<MemoryEnvironment> {
    const environment = new MemoryEnvironment(options, new FakeClock(startTime));
    await addFleetClusters(environment.api);
    await environment.#startController();
    environment.#spokes.start();
    return environment;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#spokes.stop();
    await this.controller[Symbol.asyncDispose]();
  }

  async restartController(downtimeMs = 0): Promise<void> {
    await this.controller[Symbol.asyncDispose]();
    await this.clock.advance(downtimeMs);
    await this.#startController();
  }

  setAgentOffline(cluster: string, isOffline: boolean): void {
    this.offlineAgents[isOffline ? 'add' : 'delete'](cluster);
    this.#spokes.refreshCluster(cluster);
  }

  /** If `behavior` is undefined, the image tag determines it again. */
  setSpokeBehavior(cluster: string, behavior: SpokeBehavior | undefined): void {
    if (behavior) this.#behaviors.set(cluster, behavior);
    else this.#behaviors.delete(cluster);
    this.#spokes.refreshCluster(cluster);
  }

  /** A null value removes the label. */
  async labelCluster(name: string, labels: Record<string, string | null>): Promise<void> {
    await this.api.patch(CLUSTERS, { name }, { metadata: { labels } });
  }

  /** Replaces the spec, since MemoryHub's `apply` would keep the fields that `object` omits. */
  async applyObject(object: ManagedClusterModule | ModulePolicy | MaintenanceWindow): Promise<Manifest> {
    const resource = [MODULES, POLICIES, WINDOWS].find(({ kind }) => kind === object.kind)!;
    await this.clock.runUntilIdle();
    const existingObject = await this.api.get<Manifest>(resource, object.metadata);
    if (!existingObject) return this.api.create(resource, object);
    return this.api.replace(resource, { ...object, metadata: { ...existingObject.metadata, ...object.metadata } });
  }

  waitUntil<T>(assertion: () => T | Promise<T>): Promise<T> {
    return this.clock.advanceUntil(assertion);
  }

  getRollout(module: string): Promise<RolloutReport | null> {
    return Promise.resolve(this.controller.get(RolloutReportStore).get(module));
  }

  getTarget(module: string, cluster: string): Promise<TargetObservation | undefined> {
    return Promise.resolve(this.controller.get(FleetStatusCache).targets.get(toTargetKey(module, cluster)));
  }

  submitAction(module: string, action: RolloutAction, body: ActionBody): Promise<void> {
    const request = { action, ...body, by: 'operator', at: new Date(this.clock.now()).toISOString() };
    return this.controller.get(RolloutActionService).submitAction(module, request);
  }

  async #startController(): Promise<void> {
    this.controller = await startController({
      api: this.api,
      clock: this.clock,
      acknowledgesAgentWorks: false,
      ...this.options,
    });
  }
}
