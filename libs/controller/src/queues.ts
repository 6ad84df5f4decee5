import { Injectable } from '@nestjs/common';
import { parseTargetKey, toTargetKey } from '#fleet/observation.js';
import { hasStatus } from '#kube/client/api.js';
import { Clock } from '#kube/workqueue/clock.js';
import { WorkQueue, type ReconcileResult } from '#kube/workqueue/work-queue.js';
import { MAX_CONCURRENCY_PER_REGISTRY } from '#registry/client.js';
import { AgentStatusReconciler } from './agent/agent-status-reconciler.js';
import { AgentWorkReconciler } from './agent/agent-work-reconciler.js';
import { ControllerConfig } from './controller-config.js';
import { MetricGateReconciler } from './gates/metric-gate-reconciler.js';
import { ImageChecks } from './images/image-checks.js';
import { ImageConfigReconciler } from './images/image-config-reconciler.js';
import { ImageConfigStore } from './images/image-config-store.js';
import { RegistryCheckReconciler } from './images/registry-check-reconciler.js';
import { Informers } from './informers.js';
import { InventoryReconciler } from './recovery/inventory-reconciler.js';
import { ProbeReconciler } from './recovery/probe-reconciler.js';
import { RetentionReconciler } from './recovery/retention-reconciler.js';
import { RolloutReconciler } from './rollout/rollout-reconciler.js';
import { RolloutTargetIndex } from './rollout/rollout-target-index.js';
import { FleetStatusCache } from './status/fleet-status-cache.js';
import { ModuleReporter } from './status/module-reporter.js';
import { ModuleStatusReconciler } from './status/module-status-reconciler.js';
import { ManifestWorkWriter } from './target/manifest-work-writer.js';
import { ReconcileQueue } from './target/reconcile-queue.js';
import { TargetReconciler } from './target/target-reconciler.js';
import { MAX_WRITE_CONCURRENCY } from './target/write-limiter.js';
import { WindowRecordReconciler } from './windows/window-record-reconciler.js';
import { WriteGate } from './write-gate.js';

/** The minimum interval between two status writes, or two image retention runs, of one module. */
export const MODULE_SYNC_DELAY_MS = 1000;
/** Every target is reconciled at least this often, in case an event was mishandled. */
const RESYNC_PERIOD_MS = 600_000;
const CLOCK_CHECK_PERIOD_MS = 5000;
const PROBE_CONCURRENCY = 16;
/** Each module has one query in flight, so this bounds the load on Prometheus. */
const METRIC_GATE_CONCURRENCY = 4;
const MODULE_PASS_POLL_MS = 50;
/** Every cluster and every image can have a timer, so timers that are this close share a slot. */
const TIMER_RESOLUTION_MS = 50;

/** Binds each work queue to its reconciler, and dispatches what the reconciler returns. */
@Injectable()
export class ControllerQueues {
  readonly targets: ReconcileQueue;
  /** By target key, with one flow for each module. */
  readonly workWrites: WorkQueue;
  /** By cluster name. */
  readonly agentWorks: WorkQueue;
  /** By cluster name. */
  readonly agentStatuses: WorkQueue;
  /** By module name. */
  readonly rollouts: WorkQueue;
  /** By module name. */
  readonly moduleStatuses: WorkQueue;
  /** By registry query, with one flow for each repository. */
  readonly registryChecks: WorkQueue;
  /** By ModuleImagesConfig name. */
  readonly imageConfigs: WorkQueue;
  /** By module name. */
  readonly imageRetention: WorkQueue;
  /** By module name. */
  readonly inventories: WorkQueue;
  /** By module name. */
  readonly stateRetention: WorkQueue;
  /** By target key. */
  readonly probes: WorkQueue;
  /** By module name. */
  readonly metricGates: WorkQueue;
  /** Has a single key. */
  readonly windowRecord: WorkQueue;
  /** One key, which detects a step of the wall clock while no target is reconciled. */
  readonly clockChecks: WorkQueue;

  constructor(
    { log }: ControllerConfig,
    private readonly clock: Clock,
    private readonly informers: Informers,
    private readonly fleetStatus: FleetStatusCache,
    private readonly imageChecks: ImageChecks,
    private readonly targetReconciler: TargetReconciler,
    private readonly moduleReporter: ModuleReporter,
    private readonly rolloutReconciler: RolloutReconciler,
    private readonly writeGate: WriteGate,
    workWriter: ManifestWorkWriter,
    agentWorkReconciler: AgentWorkReconciler,
    agentStatusReconciler: AgentStatusReconciler,
    moduleStatusReconciler: ModuleStatusReconciler,
    registryCheckReconciler: RegistryCheckReconciler,
    imageConfigStore: ImageConfigStore,
    imageConfigReconciler: ImageConfigReconciler,
    inventoryReconciler: InventoryReconciler,
    retentionReconciler: RetentionReconciler,
    probeReconciler: ProbeReconciler,
    metricGateReconciler: MetricGateReconciler,
    windowRecordReconciler: WindowRecordReconciler,
    rolloutTargets: RolloutTargetIndex,
  ) {
    // A 409 is a routine race with another writer, which the retry resolves.
    const createErrorLogger = (message: string) => (err: unknown, key: string) => {
      if (!hasStatus(err, 409)) log.warn({ key, err }, message);
    };
    this.targets = new ReconcileQueue({
      clock,
      getReceivedWatermark: () => informers.lastSyncTime,
      listClusters: (module) => this.#listClusters(module),
      reconcileTarget: (module, cluster) => this.#reconcileTarget(module, cluster),
      completeModule: (module) => this.#completeModule(module),
      onError: (err, key) => log.error({ key, err }, 'Reconcile failed'),
    });
    this.workWrites = new WorkQueue({
      clock,
      handler: (key) => workWriter.reconcile(key),
    });
    this.agentWorks = new WorkQueue({
      clock,
      startsPaused: true,
      timerResolutionMs: TIMER_RESOLUTION_MS,
      // A cluster's requirements are incomplete until every module's pass has run.
      handler: (cluster) =>
        this.targets.hasPendingModules
          ? { requeueAt: clock.now() + MODULE_PASS_POLL_MS }
          : agentWorkReconciler.reconcile(cluster),
    });
    this.agentStatuses = new WorkQueue({
      clock,
      timerResolutionMs: TIMER_RESOLUTION_MS,
      handler: (cluster) => agentStatusReconciler.reconcile(cluster),
      onError: createErrorLogger("Cannot assess the cluster's agent"),
    });
    this.rollouts = new WorkQueue({
      clock,
      concurrency: 8,
      handler: (module) => this.#reconcileRollout(module),
      onError: createErrorLogger("Cannot reconcile the module's rollout"),
    });
    this.moduleStatuses = new WorkQueue({
      clock,
      concurrency: 4,
      handler: (module) => this.#deferWhilePending(module) ?? moduleStatusReconciler.reconcile(module),
      onError: createErrorLogger("Cannot write the module's status"),
    });
    // With no overall limit, a slow registry delays no other. A check takes less memory here than in the client's queues.
    this.registryChecks = new WorkQueue({
      clock,
      concurrency: Infinity,
      flowConcurrency: MAX_CONCURRENCY_PER_REGISTRY,
      timerResolutionMs: TIMER_RESOLUTION_MS,
      handler: (key) => registryCheckReconciler.reconcile(key),
      onError: createErrorLogger('Cannot check an image'),
    });
    this.imageConfigs = new WorkQueue({
      clock,
      concurrency: Infinity,
      handler: (name) => imageConfigReconciler.reconcile(name),
      onError: createErrorLogger('Cannot reconcile a ModuleImagesConfig'),
    });
    this.imageRetention = new WorkQueue({
      clock,
      handler: (module) =>
        this.#deferWhilePending(module) ??
        imageConfigStore.retainRevisions(module, moduleReporter.getRevisionsInUse(module)),
      onError: createErrorLogger('Cannot prune the ModuleImagesConfigs'),
    });
    this.inventories = new WorkQueue({
      clock,
      handler: (module) => inventoryReconciler.reconcile(module),
      onError: createErrorLogger("Cannot store the inventory of the module's works"),
    });
    this.windowRecord = new WorkQueue({
      clock,
      handler: () => windowRecordReconciler.reconcile(),
      onError: createErrorLogger('Cannot record the MaintenanceWindows, so a deleted one stays in effect'),
    });
    this.stateRetention = new WorkQueue({
      clock,
      handler: (module) => this.#deferWhilePending(module) ?? retentionReconciler.reconcile(module),
      onError: createErrorLogger("Cannot update or delete the module's stored state"),
    });
    this.metricGates = new WorkQueue({
      clock,
      concurrency: METRIC_GATE_CONCURRENCY,
      handler: (module) => metricGateReconciler.reconcile(module),
      onError: createErrorLogger("Cannot measure the module's metric gates"),
    });
    this.clockChecks = new WorkQueue({
      clock,
      handler: () => ({ requeueAt: rolloutTargets.correctClockStep() + CLOCK_CHECK_PERIOD_MS }),
    });
    this.probes = new WorkQueue({
      clock,
      concurrency: PROBE_CONCURRENCY,
      timerResolutionMs: MODULE_SYNC_DELAY_MS,
      handler: (key) => {
        const [module, cluster] = parseTargetKey(key);
        return this.#deferWhilePending(module) ?? probeReconciler.reconcile(module, cluster);
      },
      onError: createErrorLogger('Cannot create or delete a probe'),
    });
    this.setWriteConcurrency(MAX_WRITE_CONCURRENCY);
  }

  /** Agent works get half of `limit`, so that upgrading the agent leaves most of the throughput to modules. */
  setWriteConcurrency(limit: number): void {
    this.workWrites.setConcurrency(limit);
    this.agentWorks.setConcurrency(Math.ceil(limit / 2));
  }

  /** The number of reconciles and work writes that are pending or running. */
  get depth(): number {
    return this.targets.depth + this.rollouts.depth + this.workWrites.depth + this.agentWorks.depth;
  }

  get isIdle(): boolean {
    return this.depth === 0;
  }

  /** Resolves when the in-flight writes have finished. It does not wait for registry lookups or metric queries. */
  async stop(): Promise<void> {
    void this.registryChecks.stop();
    void this.metricGates.stop();
    const { targets, workWrites, agentWorks, agentStatuses, moduleStatuses, imageConfigs, imageRetention, rollouts } =
      this;
    const queues = [
      targets,
      workWrites,
      agentWorks,
      agentStatuses,
      moduleStatuses,
      imageConfigs,
      imageRetention,
      rollouts,
      this.inventories,
      this.stateRetention,
      this.probes,
      this.windowRecord,
      this.clockChecks,
    ];
    await Promise.all(queues.map((queue) => queue.stop()));
  }

  /** Includes the clusters of existing targets, so that obsolete targets are removed. */
  #listClusters(module: string): Set<string> {
    const { contributions } = this.fleetStatus.getCounters(module);
    return new Set([...this.informers.getCandidateClusters(module), ...contributions.keys()]);
  }

  #reconcileTarget(module: string, cluster: string): ReconcileResult {
    const { needsWrite, imageChecks, requeueAt } = this.targetReconciler.reconcile(module, cluster);
    const key = toTargetKey(module, cluster);
    if (needsWrite) this.workWrites.add(key, module);
    this.imageChecks.setRequests(key, imageChecks);
    return { requeueAt };
  }

  /** Ordering: a module's pending targets are reconciled before its rollout step, so that the step misses no failure. */
  #reconcileRollout(module: string): Promise<ReconcileResult> | ReconcileResult {
    const writeOptions = this.writeGate.getWriteOptions();
    if (!writeOptions) return {};
    if (!this.targets.tryFlushTargets(module)) return { requeueAt: this.clock.now() };
    return this.rolloutReconciler.reconcile(module, writeOptions);
  }

  #completeModule(module: string): ReconcileResult {
    this.moduleReporter.reportModule(module);
    const moduleExists = this.informers.modules.has(module) || this.informers.clustersByModule.has(module);
    return moduleExists ? { requeueAt: this.clock.now() + RESYNC_PERIOD_MS } : {};
  }

  /** The counters of a module are incomplete until its pass over all clusters has run. */
  #deferWhilePending(module: string): ReconcileResult | undefined {
    const isPending = !this.informers.hasSynced || this.targets.hasPendingModule(module);
    return isPending ? { requeueAt: this.clock.now() + MODULE_SYNC_DELAY_MS } : undefined;
  }
}
