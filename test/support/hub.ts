import assert from 'node:assert/strict';
import type { Target } from '#contract/fleet.js';
import type { ManagedClusterModule } from '#fleet/model/module.js';
import { APPROVE_DELETION_ANNOTATION, CLUSTERS, MODULE_LABEL, MODULES, POLICIES, WORKS } from '#fleet/model/names.js';
import type { Labels, Manifest } from '#fleet/model/object.js';
import type { ModulePolicy } from '#fleet/model/policy.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { parseWorkContent } from '#fleet/plan/work-content.js';
import type { KubeApi, ObjectRef, Resource } from '#kube/client/api.js';
import { buildCluster, addCluster, setClusterStatus, type ClusterOptions } from '#simulator/objects.js';
import { buildWorkStatus, type ObservedModuleState } from '#simulator/work-status.js';
import { AgentWorkResponder } from './agent-work-responder.js';
import { installChartRbac } from './chart.js';
import { waitUntil } from './wait-until.js';
import { KUBE_TOOLS, startKubeServer, type KubeServer, type KubeServerOptions } from './kube-server.js';
import { startPostgres, type TestPostgres } from './postgres.js';
import { startService, type Environment, type Service } from './service.js';
import type { Tool } from './tools.js';

/** The programs that `TestHub` requires. */
export const HUB_TOOLS: readonly Tool[] = [...KUBE_TOOLS, 'helm'];

export const NAMESPACE = 'modfleet';

export const createLoadedReport = (
  matchingCount: number,
  desiredCount = matchingCount,
  availableCount = desiredCount,
): ObservedModuleState => ({
  counts: { moduleLoader: { matching: matchingCount, desired: desiredCount, available: availableCount } },
});

/** An API server and PostgreSQL, against which the built service runs with the chart's RBAC. */
export class TestHub {
  /** The most recently started replica. */
  service!: Service;
  /** The command that runs each replica. Default: that of `startService`. */
  nodeCommand: string[] | undefined;
  /** Sets the status of agent works. It must be stopped if the test, a SpokeSimulator or a real work agent does that. */
  readonly agentWorkResponder: AgentWorkResponder;
  private readonly services: Service[] = [];

  private constructor(
    readonly kube: KubeServer,
    readonly postgres: TestPostgres,
    readonly databaseUrl: string,
    /** The token of the chart's service account. */
    readonly token: string,
  ) {
    this.agentWorkResponder = new AgentWorkResponder(kube.api);
  }

  static async start(options: KubeServerOptions & { values?: object } = {}): Promise<TestHub> {
    const [kube, postgres] = await Promise.all([startKubeServer(options), startPostgres()]);
    const token = await installChartRbac(kube, { namespace: NAMESPACE, values: options.values });
    return new TestHub(kube, postgres, await postgres.createDatabase(), token);
  }

  /** A client with cluster-admin permissions. */
  get api(): KubeApi {
    return this.kube.api;
  }

  /** Starts a replica, and waits only until it listens. */
  async startReplica(env: Environment = {}): Promise<Service> {
    const defaults = {
      KUBECONFIG: this.kube.writeKubeconfig(this.token),
      DATABASE_URL: this.databaseUrl,
      MODFLEET_NAMESPACE: NAMESPACE,
    };
    this.service = await startService({ ...defaults, ...env }, this.nodeCommand);
    this.service.headers = { authorization: `Bearer ${this.kube.adminToken}` };
    this.services.push(this.service);
    return this.service;
  }

  /** Starts a replica, and waits until it is the leader and has committed the fleet's state. */
  async startLeader(env: Environment = {}): Promise<Service> {
    const startedAt = Date.now();
    const service = await this.startReplica(env);
    await waitUntil(async () => {
      const { observedAt } = await service.get<{ observedAt: string }>('/summary');
      if (!(Date.parse(observedAt) > startedAt))
        throw new Error(`observedAt is ${observedAt}, before the replica's start:\n${service.output.join('\n')}`);
    }, 60_000);
    return service;
  }

  async stop(): Promise<void> {
    this.agentWorkResponder.stop();
    await Promise.all(this.services.map((service) => service.stop('SIGKILL')));
    await Promise.all([this.kube.stop(), this.postgres.close()]);
  }

  addCluster(name: string, options?: ClusterOptions): Promise<void> {
    return addCluster(this.api, buildCluster(name, options));
  }

  /** Replaces the cluster's status. Its labels are unchanged. */
  updateClusterStatus(name: string, options?: ClusterOptions): Promise<void> {
    return setClusterStatus(this.api, buildCluster(name, options));
  }

  async labelCluster(cluster: string, labels: Readonly<Record<keyof Labels, string | null>>): Promise<void> {
    await this.api.patch(CLUSTERS, { name: cluster }, { metadata: { labels } });
  }

  /** Creates or updates a module or policy by server-side apply. */
  apply<T extends ManagedClusterModule | ModulePolicy>(object: T): Promise<T> {
    return this.api.apply(object.kind === MODULES.kind ? MODULES : POLICIES, object);
  }

  /** Sets the annotation that approves the deletion of module `name`, and deletes it. */
  async deleteModule(name: string): Promise<void> {
    await this.api.patch(MODULES, { name }, { metadata: { annotations: { [APPROVE_DELETION_ANNOTATION]: 'true' } } });
    return this.deleteObject(MODULES, { name });
  }

  async deleteObject(resource: Resource, ref: ObjectRef): Promise<void> {
    const { metadata } = (await this.api.get<Manifest>(resource, ref))!;
    await this.api.delete(resource, ref, { uid: metadata.uid! });
  }

  findWork(module: string, cluster: string): Promise<ManifestWork | undefined> {
    return this.api.get<ManifestWork>(WORKS, { name: module, namespace: cluster });
  }

  waitForWork(module: string, cluster: string): Promise<ManifestWork> {
    return waitUntil(
      async () =>
        (await this.findWork(module, cluster)) ??
        Promise.reject(new Error(`ManifestWork ${cluster}/${module} not found`)),
    );
  }

  /** Returns the work's images by kernel version. */
  async getWorkImages(module: string, cluster: string): Promise<Record<string, string>> {
    return Object.fromEntries(parseWorkContent((await this.waitForWork(module, cluster)).spec).images);
  }

  /** Waits until the work maps exactly one kernel, to `image`. */
  waitForWorkImage(module: string, cluster: string, image: string): Promise<void> {
    return waitUntil(
      async () => assert.deepEqual(Object.values(await this.getWorkImages(module, cluster)), [image]),
      60_000,
    );
  }

  /** Sets the work's status for its current generation, as the work agent does. */
  async reportWorkStatus(module: string, cluster: string, report: ObservedModuleState): Promise<ManifestWork> {
    const work = await this.waitForWork(module, cluster);
    return this.api.patch<ManifestWork>(
      WORKS,
      work.metadata,
      { status: buildWorkStatus(work, report) },
      { subresource: 'status' },
    );
  }

  getTarget(module: string, cluster: string): Promise<Target> {
    return this.service.get<Target>(`/targets/${module}/${cluster}`);
  }

  /** Waits until REST returns the target with `expectedStatus`, in the format `State/Reason`. */
  waitForTargetStatus(module: string, cluster: string, expectedStatus: string, timeoutMs?: number): Promise<Target> {
    return waitUntil(async () => {
      const target = await this.getTarget(module, cluster);
      if (`${target.state}/${target.reason}` !== expectedStatus)
        throw new Error(`Expected ${expectedStatus}, received ${JSON.stringify(target)}`);
      return target;
    }, timeoutMs);
  }

  /** Returns the resourceVersion of every module and of its works, to assert that nothing was written. */
  async getResourceVersions(): Promise<Record<string, string | undefined>> {
    const pages = await Promise.all([
      this.api.list<Manifest>(WORKS, { labelSelector: MODULE_LABEL }),
      this.api.list<Manifest>(MODULES, {}),
    ]);
    const objects = pages.flatMap(({ items }) => items.map(({ metadata }) => metadata));
    return Object.fromEntries(
      objects.map(({ namespace = '', name, resourceVersion }) => [`${namespace}/${name}`, resourceVersion]),
    );
  }
}
