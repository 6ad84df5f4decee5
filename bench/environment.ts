import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Summary } from '#contract/fleet.js';
import type { ManagedClusterModule } from '#fleet/model/module.js';
import { WORKS } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import type { KubeObject, ListPage, Resource } from '#kube/client/api.js';
import { buildWorkStatus, type ObservedModuleState } from '#simulator/work-status.js';
import { pollUntil } from './poll.js';
import { TestHub } from '#test/hub.js';
import { IMAGE_ENVIRONMENT, IMAGE_NODE_COMMAND, type Environment } from '#test/service.js';
import { HttpClient } from './http-client.js';
import type { Measurement } from './measurement.js';
import {
  getClusterName,
  buildDriverModule,
  KERNEL_COUNT,
  buildAgentReport,
  getClusterOptions,
  getKernelName,
  getModuleName,
} from './objects.js';
import type { ServedFleet } from './routes.js';

export const TIMEOUT_MS = 600_000;
const GC_SETTLE_MS = 1500;

export const getResourcePath = ({ group, version, plural }: Resource, namespace?: string, name?: string): string =>
  ['/apis', group, version, namespace && `namespaces/${namespace}`, plural, name].filter(Boolean).join('/');

/** A real hub and database for the built service, with authentication, the webhook and image checks enabled. */
export class BenchmarkEnvironment {
  clusterCount = 0;
  restClient!: HttpClient;
  readonly kubeClient: HttpClient;
  /** The environment variables of each service that `startService` starts. */
  readonly settings: Environment;
  private readonly deliveredModules = new Set<string>();

  private constructor(
    readonly hub: TestHub,
    readonly baselineServers: { url: string; echoUrl: string },
    private readonly seed: number,
  ) {
    this.kubeClient = new HttpClient(hub.kube.url, { ca: hub.kube.certificates.ca, token: hub.kube.adminToken });
    this.settings = {
      ...IMAGE_ENVIRONMENT,
      MODFLEET_AUTH: 'kubernetes',
      MODFLEET_IMAGE_CHECK: 'registry',
      MODFLEET_PROGRESS_GRACE: '10m',
      MODFLEET_WEBHOOK_CERT_DIR: hub.kube.certificates.directory,
      MODFLEET_WEBHOOK_PORT: '0',
    };
  }

  static async withEnvironment<T>(
    seed: number,
    runBenchmark: (environment: BenchmarkEnvironment) => Promise<T>,
  ): Promise<T> {
    const hub = await TestHub.start();
    hub.nodeCommand = IMAGE_NODE_COMMAND;
    const baselineProcess = fork(new URL('baseline-server.js', import.meta.url), [hub.kube.certificates.directory]);
    try {
      const [baselineServers] = (await once(baselineProcess, 'message', { signal: AbortSignal.timeout(60_000) })) as [
        BenchmarkEnvironment['baselineServers'],
      ];
      return await runBenchmark(new BenchmarkEnvironment(hub, baselineServers, seed));
    } finally {
      baselineProcess.kill();
      await hub.stop();
    }
  }

  /** Starts the service, or restarts it. */
  async startService(): Promise<void> {
    if (this.restClient) await this.hub.service.stop();
    const { url } = await this.hub.startLeader(this.settings);
    this.restClient = new HttpClient(url, { token: this.hub.kube.adminToken });
  }

  /** Adds clusters until there are `clusterCount`. Each runs one of `kernelCount` kernel versions. */
  async addClusters(clusterCount: number, kernelCount = KERNEL_COUNT): Promise<void> {
    const newIndexes = Array.from(
      { length: clusterCount - this.clusterCount },
      (_, index) => this.clusterCount + index,
    );
    await pLimit(32).map(newIndexes, (index) =>
      this.hub.addCluster(getClusterName(index), getClusterOptions(index, kernelCount, this.seed)),
    );
    this.clusterCount = clusterCount;
  }

  get servedFleet(): ServedFleet {
    const { service, kube } = this.hub;
    const editedModule = this.buildModule(getModuleName(0), 2);
    return {
      url: service.url,
      token: kube.adminToken,
      editedModule,
      cluster: getClusterName(7),
      kernel: getKernelName(3),
    };
  }

  buildModule(name: string, version = 1): ManagedClusterModule {
    return buildDriverModule(name, new URL(this.baselineServers.url).host, version);
  }

  /** Delivers the modules in `moduleNames`, and reports each new work as healthy. */
  async deliverModules(moduleNames: string[]): Promise<void> {
    for (const name of moduleNames) {
      await this.hub.apply(this.buildModule(name));
      await pollUntil(
        async () => assert(await this.hub.findWork(name, getClusterName(this.clusterCount - 1))),
        TIMEOUT_MS,
      );
      const works = await this.waitForWorks(name);
      await pLimit(32).map(works, (work) => this.reportWorkStatus(work, buildAgentReport()));
    }
    for (const name of moduleNames) this.deliveredModules.add(name);
    await this.waitForSummary(({ states }) => states.Healthy === this.deliveredModules.size * this.clusterCount);
  }

  async reportWorkStatus(work: ManifestWork, report: ObservedModuleState): Promise<void> {
    const path = getResourcePath(WORKS, work.metadata.namespace, `${work.metadata.name}/status`);
    await this.kubeClient.sendRequest(path, 'PATCH', JSON.stringify({ status: buildWorkStatus(work, report) }));
  }

  /**
   * Returns the work `name` of every cluster, once each has `expectedText` in its spec. It reads the API server's cache,
   * because a consistent list decodes every work in etcd, which can exceed the request timeout on the large fleet.
   */
  waitForWorks(name: string, expectedText = '', timeoutMs = TIMEOUT_MS): Promise<ManifestWork[]> {
    const path = `${getResourcePath(WORKS)}?resourceVersion=0&fieldSelector=metadata.name=${name}`;
    return pollUntil(async () => {
      const { items } = await this.kubeClient.getJson<ListPage<ManifestWork>>(path);
      const works = items.filter(({ spec }) => JSON.stringify(spec).includes(expectedText));
      assert.equal(works.length, this.clusterCount, `${name} has ${works.length} works with "${expectedText}"`);
      return works;
    }, timeoutMs);
  }

  /** Lists `resource` in pages, without the service's client. */
  async listPages<T extends KubeObject>(
    resource: Resource,
    onPage: (items: T[]) => void,
    continueToken = '',
  ): Promise<void> {
    const { items, metadata } = await this.kubeClient.getJson<ListPage<T>>(
      `${getResourcePath(resource)}?limit=500&continue=${continueToken}`,
    );
    onPage(items);
    if (metadata.continue) await this.listPages(resource, onPage, metadata.continue);
  }

  /** A garbage collection in the API server adds 50% to a short step's duration, so one is forced before each step. */
  async forceGarbageCollection(): Promise<void> {
    await this.kubeClient.sendRequest('/debug/pprof/heap?gc=1');
    await sleep(GC_SETTLE_MS);
  }

  measurePeakMemory(phase: string): Measurement {
    const product = [this.hub.service.getMemoryMiB('VmHWM')];
    return { name: `Peak RSS, ${phase}`, unit: 'MiB', product, goal: { max: 300 } };
  }

  getWriteCount(): Promise<number> {
    return this.hub.service.getMetric('modfleet_writes_total');
  }

  /** Waits until the write counter equals `expectedCount`. Polling costs CPU time, so the interval grows with the remaining writes. */
  async waitForWriteCount(expectedCount: number): Promise<void> {
    const deadline = performance.now() + TIMEOUT_MS;
    for (
      let remainingCount;
      (remainingCount = expectedCount - (await this.getWriteCount())) !== 0;
      await sleep(remainingCount / 2)
    ) {
      assert(
        remainingCount > 0 && performance.now() < deadline,
        `The service wrote ${expectedCount - remainingCount} works, not ${expectedCount}`,
      );
    }
  }

  async waitForSummary(predicate: (summary: Summary) => boolean): Promise<void> {
    await pollUntil(async () => {
      const summary = await this.restClient.getJson<Summary>('/api/v1/summary');
      if (summary.stale || !predicate(summary)) throw new Error(`Unexpected summary: ${JSON.stringify(summary)}`);
    }, TIMEOUT_MS);
  }
}
