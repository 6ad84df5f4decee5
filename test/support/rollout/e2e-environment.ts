import type { Target } from '#contract/fleet.js';
import type { ManagedClusterModule } from '#fleet/model/module.js';
import type { Manifest } from '#fleet/model/object.js';
import type { ModulePolicy } from '#fleet/model/policy.js';
import type { RolloutAction, RolloutReport } from '#fleet/rollout/report.js';
import type { KubeApi } from '#kube/client/api.js';
import { SpokeSimulator } from '#simulator/spoke-simulator.js';
import { TestHub } from '../hub.js';
import { waitUntil } from '../wait-until.js';
import type { ActionBody, RolloutEnvironment } from './module-client.js';
import { addFleetClusters, buildSpoke, getSpokeBehavior } from './spokes.js';

const WAIT_TIMEOUT_MS = 60_000;

/** The built service on a real API server and PostgreSQL, with simulated spokes. */
export class E2eEnvironment implements RolloutEnvironment {
  readonly #offlineAgents = new Set<string>();
  readonly #spokes: SpokeSimulator;

  private constructor(
    readonly hub: TestHub,
    private readonly env: Record<string, string>,
  ) {
    this.#spokes = new SpokeSimulator(hub.api, {
      getSpoke: (name) => ({ ...buildSpoke(name), isOffline: this.#offlineAgents.has(name) }),
      getBehavior: getSpokeBehavior,
      settleMs: 100,
    });
  }

  /** `env` has additional settings of the service. */
  static async start(env: Record<string, string> = {}): Promise<E2eEnvironment> {
    const environment = new E2eEnvironment(await TestHub.start(), env);
    environment.hub.agentWorkResponder.stop();
    await addFleetClusters(environment.api);
    await environment.hub.startLeader(env);
    environment.#spokes.start();
    return environment;
  }

  get api(): KubeApi {
    return this.hub.api;
  }

  async stop(): Promise<void> {
    await this.#spokes.stop();
    await this.hub.stop();
  }

  /** Kills the service, and starts another on an empty database. */
  async restartService(): Promise<void> {
    await this.hub.service.stop('SIGKILL');
    // Deleting the Lease avoids the wait for its expiry.
    await this.hub.kube.runKubectl(['delete', 'lease', 'modfleet', '--namespace=modfleet']);
    await this.hub.startLeader({ ...this.env, DATABASE_URL: await this.hub.postgres.createDatabase() });
  }

  /** An offline work agent neither applies works nor reports their status. */
  setAgentOffline(cluster: string, isOffline: boolean): void {
    this.#offlineAgents[isOffline ? 'add' : 'delete'](cluster);
    this.#spokes.refreshCluster(cluster);
  }

  applyObject(object: ManagedClusterModule | ModulePolicy): Promise<Manifest> {
    return this.hub.apply(object);
  }

  waitUntil<T>(assertion: () => T | Promise<T>): Promise<T> {
    return waitUntil(assertion, WAIT_TIMEOUT_MS);
  }

  getRollout(module: string): Promise<RolloutReport> {
    return this.hub.service.get(`/modules/${module}/rollout`);
  }

  getTarget(module: string, cluster: string): Promise<Target> {
    return this.hub.getTarget(module, cluster);
  }

  submitAction(module: string, action: RolloutAction, body: ActionBody): Promise<unknown> {
    return this.hub.service.post(`/modules/${module}/rollout/${action}`, body);
  }
}
