import { isDeepStrictEqual } from 'node:util';
import { type Logger, pino } from 'pino';
import { AGENT_WORK_NAME } from '#fleet/agent/names.js';
import { parseAgentWorkContent } from '#fleet/agent/work-view.js';
import type { SpokeModule } from '#fleet/model/module.js';
import { PROBE_LABEL, WORKS } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { Informer } from '#kube/cache/informer.js';
import { hasStatus, type KubeApi } from '#kube/client/api.js';
import { type Clock, systemClock } from '#kube/workqueue/clock.js';
import { type ReconcileResult, WorkQueue } from '#kube/workqueue/work-queue.js';
import { buildAgentWorkStatus } from './agent-work-status.js';
import { findSpokeModule, type Spoke, type SpokeBehavior } from './kmm.js';
import { SimulatedAgent } from './simulated-agent.js';
import { SimulatedModule } from './simulated-module.js';
import { buildUpgradeState } from './simulated-upgrader.js';
import { buildWorkStatus, WORK_FINALIZER } from './work-status.js';

const CONCURRENCY = 16;
const DEFAULT_SETTLE_MS = 1000;

export interface SpokeSimulatorOptions {
  /** Returns undefined for a cluster that is not simulated. */
  getSpoke(cluster: string): Spoke | undefined;
  getBehavior?(module: SpokeModule, spoke: Spoke): SpokeBehavior;
  /** Called when the nodes of `spoke` may have changed, before the work status is written. */
  onReconciled?(spoke: Spoke): void;
  /** How long a spoke keeps reporting the previous revision's counts after an update. */
  settleMs?: number;
  clock?: Clock;
  log?: Logger;
}

/** A Module as it exists on a spoke. */
interface InstalledModule {
  simulation: SimulatedModule;
  /** Until this monotonic time, the nodes and their counts are those of the previous revision. */
  settleTime: number;
}

/** Simulates the OCM work agent, KMM and modfleet's agent on any number of clusters. */
export class SpokeSimulator {
  private readonly clock: Clock;
  private readonly works: Informer<ManifestWork, ManifestWork>;
  private readonly queue: WorkQueue;
  private readonly workNamesByCluster = new Map<string, Set<string>>();
  private readonly modulesByWorkUid = new Map<string, InstalledModule>();
  private readonly agentsByCluster = new Map<string, SimulatedAgent>();

  constructor(
    private readonly api: KubeApi,
    private readonly options: SpokeSimulatorOptions,
  ) {
    const { clock = systemClock, log = pino({ enabled: false }) } = options;
    this.clock = clock;
    this.queue = new WorkQueue({
      clock,
      concurrency: CONCURRENCY,
      handler: (key) => this.reconcileWork(key),
      onError: (error, key) =>
        hasStatus(error, 404, 409) || log.warn({ err: error, key }, 'Simulated spoke failed to reconcile a work'),
    });
    this.works = new Informer(api, WORKS, {
      clock,
      log,
      transform: (work) => work,
      onChange: (currentWork, previousWork) => this.handleWorkChange(currentWork, previousWork),
    });
  }

  get workCount(): number {
    return this.works.size;
  }

  start(): void {
    this.works.start();
  }

  async stop(): Promise<void> {
    this.works.stop();
    await this.queue.stop();
  }

  /** Call after a change to the nodes or behavior of `cluster`. */
  refreshCluster(cluster: string): void {
    for (const name of this.workNamesByCluster.get(cluster) ?? []) this.enqueueWork(name, cluster);
  }

  getWork(name: string, cluster: string): ManifestWork | undefined {
    return this.works.get(name, cluster);
  }

  getInstalledModule(name: string, cluster: string): SpokeModule | undefined {
    return this.getSimulation(name, cluster)?.module;
  }

  /** Returns the loaded driver image of each Ready node, by node name. */
  getRunningImages(name: string, cluster: string): Map<string, string> {
    const nodes = this.getSimulation(name, cluster)?.getState([]).nodes ?? [];
    return new Map(
      nodes.flatMap(({ name, isReady, loadedDriver, bootId }) =>
        isReady && loadedDriver && loadedDriver.bootId === bootId ? [[name, loadedDriver.image]] : [],
      ),
    );
  }

  private getSimulation(name: string, cluster: string): SimulatedModule | undefined {
    return this.modulesByWorkUid.get(this.works.get(name, cluster)?.metadata.uid ?? '')?.simulation;
  }

  private handleWorkChange(currentWork: ManifestWork | undefined, previousWork: ManifestWork | undefined): void {
    const { name, namespace: cluster = '' } = (currentWork ?? previousWork)!.metadata;
    const workNames = this.workNamesByCluster.getOrInsertComputed(cluster, () => new Set()).add(name);
    if (previousWork && previousWork.metadata.uid !== currentWork?.metadata.uid)
      this.modulesByWorkUid.delete(previousWork.metadata.uid!);
    if (!currentWork) workNames.delete(name);
    this.enqueueWork(currentWork ? name : AGENT_WORK_NAME, cluster);
  }

  private enqueueWork(name: string, cluster: string): void {
    this.queue.add(`${cluster}/${name}`, name);
  }

  private async reconcileWork(key: string): Promise<ReconcileResult | void> {
    const [cluster, name] = key.split('/') as [string, string];
    const work = this.works.get(name, cluster);
    const spoke = this.options.getSpoke(cluster);
    if (work && name === AGENT_WORK_NAME && spoke && !spoke.isOffline) return this.reconcileAgentWork(work, spoke);
    const module = work && findSpokeModule(work);
    if (!work || !module || !spoke || spoke.isOffline) return;
    // A simulated Module exists only while its work does, so a probe never finds one.
    if (work.metadata.labels?.[PROBE_LABEL])
      return this.writeStatus(work, buildWorkStatus(work, { isModuleMissing: true }));
    const behavior = this.options.getBehavior?.(module, spoke) ?? {};
    const { uid, deletionTimestamp, finalizers = [] } = work.metadata;
    const otherFinalizers = finalizers.filter((finalizer) => finalizer !== WORK_FINALIZER);
    const hasFinalizer = finalizers.includes(WORK_FINALIZER);
    if (deletionTimestamp)
      return hasFinalizer && !behavior.blocksDeletion ? this.setFinalizers(work, otherFinalizers) : undefined;
    if (!hasFinalizer) return this.setFinalizers(work, [...otherFinalizers, WORK_FINALIZER]);

    const now = this.clock.monotonicNow();
    if (behavior.isModuleMissing) this.modulesByWorkUid.delete(uid!);
    else if (!behavior.applyError)
      this.installModule(uid!, { ...module, spec: behavior.editSpec?.(module.spec) ?? module.spec }, now);
    const installedModule = this.modulesByWorkUid.get(uid!);
    if (installedModule && now >= installedModule.settleTime) installedModule.simulation.reconcile(spoke, behavior);
    this.options.onReconciled?.(spoke);
    const feedback = { ...behavior, ...installedModule?.simulation.feedback };
    // Only the counts lag behind an update: KMM replaces the previous revision's images immediately.
    if (installedModule && now < installedModule.settleTime) feedback.imageConfig = undefined;
    await this.writeStatus(work, buildWorkStatus(work, feedback));
    if (this.agentsByCluster.has(cluster)) this.enqueueWork(AGENT_WORK_NAME, cluster);
    const remainingMs = installedModule ? installedModule.settleTime - now : 0;
    return { requeueAt: remainingMs > 0 ? this.clock.now() + remainingMs : undefined };
  }

  private async reconcileAgentWork(work: ManifestWork, spoke: Spoke): Promise<ReconcileResult> {
    const { name: cluster, agentWorkError: applyError } = spoke;
    if (applyError || !parseAgentWorkContent(work.spec).hasAgent) this.agentsByCluster.delete(cluster);
    else this.agentsByCluster.getOrInsertComputed(cluster, () => new SimulatedAgent());
    const agent = this.agentsByCluster.get(cluster);
    const modules = [...this.workNamesByCluster.get(cluster)!]
      .sort()
      .flatMap((name) => this.getSimulation(name, cluster) ?? []);
    const requeueAt = agent && !spoke.isAgentStopped ? this.runAgent(agent, work, spoke, modules) : undefined;
    this.options.onReconciled?.(spoke);
    await this.writeStatus(
      work,
      buildAgentWorkStatus(work, { applyError, reportText: spoke.reportText ?? agent?.reportText }),
    );
    return { requeueAt };
  }

  /** Returns the time of the agent's next heartbeat or upgrade step. */
  private runAgent(agent: SimulatedAgent, work: ManifestWork, spoke: Spoke, modules: SimulatedModule[]): number {
    const now = this.clock.now();
    const upgradeState = buildUpgradeState(work, spoke, modules, now);
    const nextHeartbeatTime = agent.publishReportIfDue(modules, now, upgradeState);
    const nextStepTime =
      upgradeState && agent.upgrader.runStep(spoke, upgradeState, () => this.refreshCluster(spoke.name));
    return Math.min(nextHeartbeatTime, nextStepTime ?? Infinity);
  }

  private installModule(workUid: string, module: SpokeModule, now: number): void {
    const installedModule = this.modulesByWorkUid.getOrInsertComputed(workUid, () => ({
      simulation: new SimulatedModule(module),
      settleTime: -Infinity,
    }));
    if (!isDeepStrictEqual(installedModule.simulation.module.spec, module.spec)) {
      installedModule.settleTime = now + (this.options.settleMs ?? DEFAULT_SETTLE_MS);
    }
    installedModule.simulation.module = module;
  }

  private async setFinalizers({ metadata }: ManifestWork, finalizers: string[]): Promise<void> {
    await this.api.patch(WORKS, metadata, { metadata: { resourceVersion: metadata.resourceVersion, finalizers } });
  }

  /** Like the work agent, writes the status only if it changed. */
  private async writeStatus(work: ManifestWork, status: ManifestWork['status']): Promise<void> {
    if (isDeepStrictEqual(status, work.status)) return;
    this.works.upsert(await this.api.replace(WORKS, { ...work, status }, { subresource: 'status' }));
  }
}
