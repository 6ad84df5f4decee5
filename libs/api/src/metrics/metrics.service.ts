import { Injectable } from '@nestjs/common';
import { Counter, Gauge, Registry } from 'prom-client';
import type { Module } from '#contract/fleet.js';
import type { Problem } from '#contract/reports.js';
import type { Rollout } from '#contract/rollout.js';
import { AGENT_WORK_NAME } from '#fleet/agent/names.js';
import { GATE_OUTCOMES } from '#fleet/gates/measurement.js';
import { AGENT_REASONS, HEALTH_STATES } from '#fleet/health/health.js';
import { HOLD_REASONS } from '#fleet/plan/hold.js';
import { ROLLOUT_PHASES } from '#fleet/rollout/report.js';
import { FleetRepository } from '#store/repositories/fleet.repository.js';
import type { ModuleTotals } from '#store/repositories/modules.queries.js';
import type { SilenceCounts } from '#store/repositories/silences.queries.js';
import { StoreStatus } from '#store/store-status.js';
import { withTimeout } from '../timeout.js';
import { HubService } from '../hub.service.js';
import { iteratePages, MAX_PAGE_SIZE, type PageLoader } from '../responses/pagination.js';

/** Shorter than Prometheus's scrape timeout, so that an unresponsive database is reported as `database_up 0`. */
const DATABASE_TIMEOUT_MS = 4_000;
const CLUSTER_STATUSES = ['waiting', 'inFlight', 'passed', 'failed', 'excused'] as const;

interface FleetSnapshot {
  isStale: boolean;
  modules: Module[];
  moduleTotals: ModuleTotals[];
  agentProblems: Problem[];
  silenceCounts: SilenceCounts;
}

/** The metrics of one scrape. Each has a new registry, so that the series of a deleted module are removed. */
class MetricSet {
  readonly registry = new Registry();

  addGauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name: `modfleet_${name}`, help, labelNames, registers: [this.registry] });
  }

  addCounter(name: string, help: string): Counter {
    return new Counter({ name: `modfleet_${name}_total`, help, registers: [this.registry] });
  }
}

@Injectable()
export class MetricsService {
  /** Kept between scrapes, so that the view's age keeps increasing during a database outage. */
  private observedAt = Date.now();

  constructor(
    private readonly hubService: HubService,
    private readonly repository: FleetRepository,
    private readonly storeStatus: StoreStatus,
  ) {}

  async collectMetrics(): Promise<string> {
    const snapshot = await withTimeout(DATABASE_TIMEOUT_MS, this.loadSnapshot()).catch(() => undefined);
    const metrics = new MetricSet();
    this.addViewMetrics(metrics, snapshot);
    this.addReplicaMetrics(metrics);
    this.addWindowMetrics(metrics);
    addModuleMetrics(metrics, snapshot?.moduleTotals ?? []);
    addRolloutMetrics(metrics, snapshot?.modules ?? []);
    if (snapshot) addAgentMetrics(metrics, snapshot.agentProblems);
    if (snapshot) addSilenceMetrics(metrics, snapshot);
    return metrics.registry.metrics();
  }

  private async loadSnapshot(): Promise<FleetSnapshot> {
    const { hub } = this.storeStatus;
    const { stale, observedAt } = await this.repository.getSummary({ hub });
    if (observedAt) this.observedAt = Date.parse(observedAt);
    const loadPage: PageLoader<Module> = (page) => this.repository.listModules({ hub, ...page });
    const pages = await Array.fromAsync(iteratePages(await loadPage({ limit: MAX_PAGE_SIZE }), loadPage));
    const modules = pages.flatMap(({ items }) => items);
    const moduleTotals = await this.repository.listModuleTotals();
    const silenceCounts = await this.repository.getSilenceCounts();
    const agentProblems = await this.repository.listProblems({ hub, module: AGENT_WORK_NAME, limit: MAX_PAGE_SIZE });
    return { isStale: stale, modules, moduleTotals, silenceCounts, agentProblems: agentProblems.items };
  }

  private addViewMetrics(metrics: MetricSet, snapshot: FleetSnapshot | undefined): void {
    const ageSeconds = Math.max(0, Date.now() - this.observedAt) / 1000;
    metrics.addGauge('view_age_seconds', 'Time since the view was last known to be current').set(ageSeconds);
    metrics.addGauge('stale', '1 when the view is stale or cannot be read').set(Number(snapshot?.isStale ?? true));
    metrics.addGauge('database_up', '1 when this replica can read the database').set(Number(snapshot !== undefined));
  }

  private addWindowMetrics(metrics: MetricSet): void {
    const clusterGauge = metrics.addGauge(
      'window_clusters',
      "A window's clusters in each state",
      'window',
      'type',
      'state',
    );
    for (const { name: window, type, state, clusters: count } of this.hubService.listWindows({}).items)
      clusterGauge.inc({ window, type, state }, count);
    const targetGauge = metrics.addGauge('held_targets', 'Targets whose change is withheld', 'module', 'reason');
    for (const [module, countsByReason] of this.hubService.getStats().holdCounts)
      for (const reason of HOLD_REASONS) targetGauge.set({ module, reason }, countsByReason.get(reason) ?? 0);
  }

  private addReplicaMetrics(metrics: MetricSet): void {
    const { isLeader, queueDepth, writeCount, writeErrorCount, watchErrorCount } = this.hubService.getStats();
    metrics.addGauge('leader', '1 on the replica that delivers and collects').set(Number(isLeader));
    metrics.addGauge('queue_depth', 'Pending reconciles and writes').set(queueDepth);
    metrics.addCounter('writes', 'Writes to the hub').inc(writeCount);
    metrics.addCounter('write_errors', 'Writes to the hub that failed').inc(writeErrorCount);
    metrics.addCounter('watch_errors', 'Lists and watches of the hub that failed').inc(watchErrorCount);
    metrics.addCounter('database_errors', 'Database operations that failed').inc(this.storeStatus.errorCount);
  }
}

function addModuleMetrics(metrics: MetricSet, moduleTotals: ModuleTotals[]): void {
  const targetGauge = metrics.addGauge('targets', "A module's targets in each state", 'module', 'state');
  const nodeGauge = metrics.addGauge(
    'nodes',
    "A module's nodes, on reachable clusters",
    'module',
    'component',
    'count',
  );
  for (const { name: module, states, components } of moduleTotals) {
    for (const [state, value] of Object.entries(states)) targetGauge.set({ module, state }, value);
    for (const [component, counts] of Object.entries(components)) {
      for (const [count, value] of Object.entries(counts)) nodeGauge.set({ module, component, count }, value);
    }
  }
}

function addAgentMetrics(metrics: MetricSet, problems: Problem[]): void {
  const problemGauge = metrics.addGauge('agent_problems', 'Clusters whose agent is not available', 'reason');
  const silencedProblemGauge = metrics.addGauge(
    'silenced_agent_problems',
    'The agent problems that are silenced',
    'reason',
  );
  for (const reason of AGENT_REASONS) {
    const problem = problems.find((candidate) => candidate.reason === reason);
    problemGauge.set({ reason }, problem?.clusters ?? 0);
    silencedProblemGauge.set({ reason }, problem?.silencedClusters ?? 0);
  }
}

function addSilenceMetrics(metrics: MetricSet, { moduleTotals, silenceCounts }: FleetSnapshot): void {
  metrics.addGauge('silences', 'Active silences').set(silenceCounts.activeSilences);
  const targetGauge = metrics.addGauge(
    'silenced_targets',
    "A module's silenced targets in each state",
    'module',
    'state',
  );
  const countsByModule = Map.groupBy(silenceCounts.silencedTargets, ({ module }) => module);
  for (const { name: module } of moduleTotals) {
    for (const state of HEALTH_STATES) targetGauge.set({ module, state }, 0);
    for (const { state, count } of countsByModule.get(module) ?? []) targetGauge.set({ module, state }, count);
  }
}

function addRolloutMetrics(metrics: MetricSet, modules: Module[]): void {
  const phaseGauge = metrics.addGauge('rollout_phase', "1 for the rollout's current phase", 'module', 'phase');
  const clusterGauge = metrics.addGauge('rollout_clusters', "A rollout's clusters in each status", 'module', 'status');
  const heldRemovalGauge = metrics.addGauge(
    'held_removals',
    'Clusters that would lose the driver, past maxRemovals',
    'module',
  );
  const pinnedClusterGauge = metrics.addGauge('pinned_clusters', 'Clusters that a pin matches', 'module');
  const skippedClusterGauge = metrics.addGauge(
    'skipped_clusters',
    'Clusters that are skipped in the rollout',
    'module',
  );
  const gateOutcomeGauge = metrics.addGauge(
    'metric_gate_clusters',
    'Clusters by the worst outcome of their metric gates',
    'module',
    'outcome',
  );
  for (const { name: module, rollout } of modules) {
    if (!rollout) continue;
    pinnedClusterGauge.set({ module }, rollout.pinnedClusters);
    skippedClusterGauge.set({ module }, rollout.skippedClusters.length);
    if (rollout.analysis)
      for (const outcome of GATE_OUTCOMES)
        gateOutcomeGauge.set({ module, outcome }, rollout.analysis.clusters[outcome]);
    for (const phase of ROLLOUT_PHASES) phaseGauge.set({ module, phase }, Number(phase === rollout.phase));
    for (const status of CLUSTER_STATUSES) clusterGauge.set({ module, status }, countClusters(rollout, status));
    heldRemovalGauge.set({ module }, rollout.heldRemovals);
  }
}

function countClusters({ waves }: Rollout, status: (typeof CLUSTER_STATUSES)[number]): number {
  return waves.reduce((clusterCount, wave) => clusterCount + wave[status], 0);
}
