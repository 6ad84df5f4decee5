import { Injectable, type OnModuleInit } from '@nestjs/common';
import { getWorkRequirements } from '#fleet/agent/requirements.js';
import { parseTargetKey, toTargetKey } from '#fleet/observation.js';
import { WINDOW_RECORD_NAME } from '#fleet/windows/window-record.js';
import { matchesModule } from '#fleet/windows/window.js';
import { getRepositoryName } from '#registry/reference.js';
import { AgentStore } from './agent/agent-store.js';
import { DeletedWorkStore } from './agent/deleted-work-store.js';
import { InstructionIndex } from './agent/instruction-index.js';
import { ReportFilter } from './agent/report-filter.js';
import { RequirementIndex } from './agent/requirement-index.js';
import { ClaimIndex } from './claims/claim-index.js';
import { DriverIndex } from './claims/driver-index.js';
import { ControllerConfig } from './controller-config.js';
import { MetricGateReconciler } from './gates/metric-gate-reconciler.js';
import { ImageConfigStore } from './images/image-config-store.js';
import { RegistryCheckStore } from './images/registry-check-store.js';
import { Informers } from './informers.js';
import { ControllerQueues, MODULE_SYNC_DELAY_MS } from './queues.js';
import { ClusterSelector } from './placement/cluster-selector.js';
import { PlacementStore } from './placement/placement-store.js';
import { changesInventory, INVENTORY_SYNC_DELAY_MS } from './recovery/inventory-reconciler.js';
import { InventoryStore } from './recovery/inventory-store.js';
import { ProbeStore } from './recovery/probe-store.js';
import { AssignmentStore } from './rollout/assignment-store.js';
import { RevisionStore } from './rollout/revision-store.js';
import { RolloutReconciler } from './rollout/rollout-reconciler.js';
import { RolloutReportStore } from './rollout/rollout-report-store.js';
import { RolloutStateStore } from './rollout/rollout-state-store.js';
import { RolloutTargetIndex } from './rollout/rollout-target-index.js';
import { FleetStatusCache } from './status/fleet-status-cache.js';
import { ModuleReporter } from './status/module-reporter.js';
import { RecordingSession } from './status/recording-session.js';
import { DesiredModuleStore } from './target/desired-module-store.js';
import { OrphanedWorkStore } from './target/orphaned-work-store.js';
import { WriteFailureStore } from './target/write-failure-store.js';
import { WriteLimiter } from './target/write-limiter.js';
import { WindowStore } from './windows/window-store.js';
import { WriteGate } from './write-gate.js';

/** Every subscription in the controller: maps each store's change events to derived stores and to queue keys. */
@Injectable()
export class Wiring implements OnModuleInit {
  constructor(
    private readonly config: ControllerConfig,
    private readonly queues: ControllerQueues,
    private readonly informers: Informers,
    private readonly desiredModules: DesiredModuleStore,
    private readonly claims: ClaimIndex,
    private readonly drivers: DriverIndex,
    private readonly orphanedWorks: OrphanedWorkStore,
    private readonly writeFailures: WriteFailureStore,
    private readonly registryChecks: RegistryCheckStore,
    private readonly imageConfigs: ImageConfigStore,
    private readonly fleetStatus: FleetStatusCache,
    private readonly moduleReporter: ModuleReporter,
    private readonly writeGate: WriteGate,
    private readonly recordingSession: RecordingSession,
    private readonly placements: PlacementStore,
    private readonly clusterSelector: ClusterSelector,
    private readonly rolloutStates: RolloutStateStore,
    private readonly revisions: RevisionStore,
    private readonly rolloutTargets: RolloutTargetIndex,
    private readonly assignments: AssignmentStore,
    private readonly rolloutReports: RolloutReportStore,
    private readonly rolloutReconciler: RolloutReconciler,
    private readonly agents: AgentStore,
    private readonly reportFilter: ReportFilter,
    private readonly requirements: RequirementIndex,
    private readonly instructions: InstructionIndex,
    private readonly deletedWorks: DeletedWorkStore,
    private readonly inventories: InventoryStore,
    private readonly probes: ProbeStore,
    private readonly metricGateReconciler: MetricGateReconciler,
    private readonly windows: WindowStore,
    private readonly writeLimiter: WriteLimiter,
  ) {}

  onModuleInit(): void {
    this.#wireInformers();
    this.#wireTargetInputs();
    this.#wireImageChecks();
    this.#wireFleetStatus();
    this.#wireWriteGate();
    this.#wireWriteLimiter();
    this.#wireAgents();
    this.#wireRolloutInputs();
    this.#wireRolloutOutputs();
    this.#wireMetricGates();
    this.#wireRecovery();
    this.#wireWindowRecord();
    this.#wireClockSteps();
  }

  #wireInformers(): void {
    const { informers, queues } = this;
    informers.on('moduleChanged', (module) => {
      this.desiredModules.refreshModule(module);
      queues.moduleStatuses.addAfter(module, MODULE_SYNC_DELAY_MS);
    });
    informers.on('clusterChanged', (cluster) => {
      this.fleetStatus.setCluster(cluster, informers.clusters.get(cluster));
      // Until the informers have synced, every module is pending as a whole.
      if (informers.hasSynced)
        for (const module of this.#getModuleNames()) queues.targets.enqueueTargets(module, cluster);
    });
    informers.on('workChanged', (currentWork, previousWork) => {
      const { name, cluster } = (currentWork ?? previousWork)!;
      this.claims.indexWork(currentWork, previousWork);
      this.drivers.indexWork(currentWork, previousWork);
      queues.targets.enqueueTargets(name, cluster);
    });
    informers.on('statusChanged', () => {
      if (informers.hasSynced) queues.targets.resume();
      this.writeGate.updateSession();
      this.recordingSession.updateSession();
    });
  }

  #wireTargetInputs(): void {
    this.desiredModules.on('changed', (module) => {
      this.claims.indexModule(module);
      this.drivers.indexModule(module, this.desiredModules.get(module)?.revision?.moduleSpec);
      this.orphanedWorks.trackApproval(module);
      this.#enqueueTargets(module);
      this.queues.imageRetention.addAfter(module, MODULE_SYNC_DELAY_MS);
    });
    this.drivers.on('targetAffected', (module, cluster) => this.#enqueueTargets(module, cluster));
    this.claims.on('changed', (module, cluster) => this.#enqueueTargets(module, cluster));
    this.windows.on('changed', (...versions) => {
      for (const module of this.#getModuleNames())
        if (versions.some((window) => window && matchesModule(window, module))) this.#enqueueTargets(module);
    });
    this.placements.on('changed', (module) => this.#enqueueTargets(module));
    this.writeFailures.on('changed', (module, cluster) => this.#enqueueTargets(module, cluster));
  }

  #wireImageChecks(): void {
    const { registryChecks, imageConfigs, queues } = this;
    registryChecks.on('checkRequested', (key, image) => queues.registryChecks.add(key, getRepositoryName(image)));
    registryChecks.on('resultChanged', (targetKey) => queues.targets.enqueueTargets(...parseTargetKey(targetKey)));
    imageConfigs.on('configChanged', (name) => queues.imageConfigs.add(name));
    imageConfigs.on('resultChanged', (module) => this.#enqueueTargets(module));
  }

  #wireFleetStatus(): void {
    const { fleetStatus, queues } = this;
    fleetStatus.on('changed', (kind, key) => this.config.recorder.markDirty(kind, key));
    fleetStatus.on('countersChanged', (module) => queues.moduleStatuses.addAfter(module, MODULE_SYNC_DELAY_MS));
    fleetStatus.on('revisionsChanged', (module) => {
      this.#reportModule(module);
      queues.imageRetention.addAfter(module, MODULE_SYNC_DELAY_MS);
    });
    fleetStatus.on('settled', () => this.#enqueueModuleStatuses());
  }

  #wireWriteGate(): void {
    this.writeGate.on('leadershipChanged', () => this.recordingSession.updateSession());
    this.writeGate.on('changed', () => {
      for (const module of this.#getModuleNames()) this.queues.targets.enqueueTargets(module);
      this.#enqueueModuleStatuses();
    });
  }

  #wireWriteLimiter(): void {
    this.desiredModules.on('changed', () => this.writeLimiter.prioritizeEdit());
    this.writeLimiter.on('changed', (limit) => this.queues.setWriteConcurrency(limit));
  }

  #wireAgents(): void {
    const { informers, queues, agents, requirements, deletedWorks } = this;
    informers.on('agentWorkChanged', (cluster, previousWork) => {
      agents.updateWork(cluster, informers.getAgentWork(cluster), previousWork);
      queues.agentWorks.add(cluster);
    });
    informers.on('workChanged', (currentWork, previousWork) => {
      if (!currentWork) deletedWorks.markDeleted(previousWork!);
      const [currentRequirements, previousRequirements] = [currentWork, previousWork].map(
        (work) => work?.hasModuleLabel && getWorkRequirements(work.content),
      );
      if (currentRequirements !== previousRequirements) queues.agentWorks.add((currentWork ?? previousWork)!.cluster);
    });
    informers.on('clusterChanged', (cluster) => {
      queues.agentWorks.add(cluster);
      queues.agentStatuses.add(cluster);
    });
    informers.on('statusChanged', () => informers.hasSynced && queues.agentWorks.resume());
    this.fleetStatus.on('targetReconciled', (module, cluster, target) => {
      requirements.updateTarget(module, cluster, target?.decision);
      this.instructions.updateTarget(module, cluster, target?.decision.nodeUpgrade);
      deletedWorks.updateTarget(module, cluster, target?.decision);
    });
    requirements.on('changed', (cluster) => queues.agentWorks.add(cluster));
    this.instructions.on('changed', (cluster) => queues.agentWorks.add(cluster));
    agents.on('changed', (cluster, isReportOnly) => {
      queues.agentStatuses.add(cluster);
      for (const module of requirements.listModules(cluster)) {
        if (isReportOnly && !this.reportFilter.affectsTarget(module, cluster)) continue;
        queues.targets.enqueueTargets(module, cluster);
        this.claims.refreshReleasedClaims(module, cluster);
      }
    });
    this.writeGate.on('changed', () => {
      for (const { name } of informers.clusters.values()) queues.agentWorks.add(name);
    });
  }

  #wireRolloutInputs(): void {
    const { rollouts } = this.queues;
    this.informers.on('moduleChanged', (module) => rollouts.add(module));
    this.rolloutStates.on('changed', (module) => rollouts.add(module));
    this.revisions.on('changed', (module) => this.desiredModules.refreshRevision(module));
    this.revisions.on('changed', (module) => rollouts.add(module));
    this.fleetStatus.on('targetReconciled', (module, cluster, target) =>
      this.rolloutTargets.updateTarget(module, cluster, target),
    );
    this.rolloutTargets.on('changed', (module) =>
      rollouts.addAfter(module, this.rolloutReconciler.getBatchDelayMs(module)),
    );
    this.writeGate.on('changed', () => {
      // Outside a write session another leader may act, and the informers may miss events.
      this.assignments.revokeAssignments();
      this.rolloutTargets.restartSoaks();
      this.clusterSelector.resetDeselectionDelays();
      for (const module of this.#getModuleNames()) rollouts.add(module);
      for (const { metadata } of this.informers.policies.values()) rollouts.add(metadata.name);
    });
  }

  #wireRolloutOutputs(): void {
    this.rolloutStates.on('targetsAffected', (module, cluster) => this.#enqueueTargets(module, cluster));
    this.assignments.on('targetsAffected', (module, cluster) => this.#enqueueTargets(module, cluster));
    this.rolloutReports.on('changed', (module) => {
      this.#reportModule(module);
      this.queues.moduleStatuses.addAfter(module, MODULE_SYNC_DELAY_MS);
    });
  }

  #wireMetricGates(): void {
    const enqueueMeasurement = (module: string): void => {
      const intervalMs = this.metricGateReconciler.getIntervalMs(module);
      if (intervalMs !== undefined) this.queues.metricGates.addAfter(module, intervalMs);
    };
    this.desiredModules.on('changed', enqueueMeasurement);
    this.rolloutStates.on('changed', enqueueMeasurement);
    this.writeGate.on('changed', () => this.#getModuleNames().forEach((module) => enqueueMeasurement(module)));
  }

  #wireRecovery(): void {
    const { informers, queues, inventories, probes } = this;
    const enqueueInventory = (module: string): void => queues.inventories.addAfter(module, INVENTORY_SYNC_DELAY_MS);
    const enqueueRetention = (module: string): void => queues.stateRetention.addAfter(module, MODULE_SYNC_DELAY_MS);
    informers.on('workChanged', (currentWork, previousWork) => {
      if (!currentWork) enqueueRetention(previousWork!.name);
      if (changesInventory(currentWork, previousWork)) enqueueInventory((currentWork ?? previousWork)!.name);
    });
    inventories.on('changed', enqueueInventory).on('changed', enqueueRetention);
    inventories.on('targetsAffected', (module) => this.#enqueueTargets(module));
    inventories.on('changed', (module) => this.desiredModules.refreshModule(module));
    this.desiredModules.on('changed', enqueueInventory).on('changed', enqueueRetention);
    this.rolloutStates.on('changed', enqueueRetention);
    this.revisions.on('changed', enqueueRetention);
    this.fleetStatus.on('targetReconciled', (module, cluster, target) =>
      probes.updateTarget(module, cluster, target?.decision),
    );
    probes.on('changed', (module, cluster) => queues.probes.add(toTargetKey(module, cluster)));
    probes.on('resultChanged', (module, cluster) => queues.targets.enqueueTargets(module, cluster));
    this.writeGate.on('changed', () => {
      for (const module of this.#getModuleNames()) {
        enqueueInventory(module);
        enqueueRetention(module);
      }
      for (const key of probes.listTargetKeys()) queues.probes.add(key);
    });
  }

  #wireWindowRecord(): void {
    const enqueueRecord = (): void => this.queues.windowRecord.add(WINDOW_RECORD_NAME);
    this.windows.on('recordOutdated', enqueueRecord);
    this.writeGate.on('changed', enqueueRecord);
  }

  /** A delayed key is due in monotonic time, so a step invalidates one that waits for a time of day, as for a window. */
  #wireClockSteps(): void {
    this.informers.once('statusChanged', () => this.queues.clockChecks.add('clock'));
    this.rolloutTargets.on('clockStepped', () => {
      for (const module of this.#getModuleNames()) this.queues.targets.enqueueTargets(module);
    });
  }

  /** Enqueues `module` and every module whose claims can depend on it, on `cluster` or else on all clusters. */
  #enqueueTargets(module: string, cluster?: string): void {
    for (const name of this.claims.getConnectedModules(module)) this.queues.targets.enqueueTargets(name, cluster);
  }

  #enqueueModuleStatuses(): void {
    for (const { name } of this.desiredModules.values()) this.queues.moduleStatuses.add(name);
  }

  /** Ordering: a revision is reported only together with its targets. A pending module is reported after its pass. */
  #reportModule(module: string): void {
    if (!this.queues.targets.hasPendingModule(module)) this.moduleReporter.reportModule(module);
  }

  /** Includes deleted modules that still have works. */
  #getModuleNames(): Set<string> {
    return new Set([
      ...this.desiredModules.values().map(({ name }) => name),
      ...this.informers.clustersByModule.keys(),
    ]);
  }
}
