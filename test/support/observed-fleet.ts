import type { Finding, HealthReason, HealthState } from '#fleet/health/health.js';
import { getLoaderInfo } from '#fleet/analytics/kernel-coverage.js';
import type { ModuleSpec } from '#fleet/model/module.js';
import {
  toTargetKey,
  type ClusterObservation,
  type FleetObservation,
  type HubObservation,
  type ModuleObservation,
  type FleetRecorder,
  type ObservationKind,
  type TargetObservation,
} from '#fleet/observation.js';

/** A fleet that a test edits directly. Like the controller, it reports each edit to its recorder. */
export class ObservedFleet implements FleetObservation {
  readonly modules = new Map<string, ModuleObservation>();
  readonly clusters = new Map<string, ClusterObservation>();
  readonly targets = new Map<string, TargetObservation>();
  initialSync = Promise.resolve();
  isLeader = true;
  /** Set it to simulate a lost connection to the hub. */
  disconnectedAt?: number;
  private recorder?: FleetRecorder;

  getHub(): HubObservation {
    return { observedAt: this.disconnectedAt ?? Date.now(), mode: 'manage', notice: null };
  }

  startRecording(recorder: FleetRecorder): void {
    this.recorder = recorder;
    recorder.start(this, () => this.isLeader);
  }

  setModule(
    name: string,
    { moduleSpec = { selector: {} }, ...overrides }: Partial<ModuleObservation & { moduleSpec: ModuleSpec }> = {},
  ): this {
    const identity = { name, uid: `uid-${name}`, generation: 1, revision: 'r1' };
    const spokeNamespace = 'drivers';
    const spec = {
      selector: {},
      spokeNamespace,
      loader: getLoaderInfo(name, [{ spokeNamespace, moduleSpec }], 'moduleLoader' in moduleSpec),
    };
    this.modules.set(name, { ...identity, ...spec, faults: [], warnings: [], rollout: null, ...overrides });
    return this.markDirty('modules', name);
  }

  setCluster(name: string, overrides: Partial<ClusterObservation> = {}): this {
    this.clusters.set(name, {
      name,
      labels: {},
      kernels: [],
      kubernetesVersion: 'v1.34.0',
      available: true,
      ...overrides,
    });
    return this.markDirty('clusters', name);
  }

  /** The first finding determines the state and reason. With no findings, the target is Healthy. */
  setTarget(
    module: string,
    cluster: string,
    findings: Finding[] = [],
    overrides: Partial<TargetObservation> = {},
  ): this {
    const { state, reason, message } = findings[0] ?? createFinding('Healthy', 'Available');
    const components = { moduleLoader: { matching: 3, desired: 3, available: findings.length > 0 ? 2 : 3 } };
    const health = { state, reason, message, findings, components, lastKnown: null };
    const delivery = { revision: 'r1', applied: true, upToDate: true, changedAt: Date.now() };
    const evidence = { evidence: 'Counts' as const, appliedRevision: 'r1', images: [] };
    this.targets.set(toTargetKey(module, cluster), {
      module,
      cluster,
      ...health,
      ...delivery,
      ...evidence,
      ...overrides,
    });
    return this.markDirty('targets', toTargetKey(module, cluster));
  }

  deleteEntry(kind: ObservationKind, key: string): this {
    this[kind].delete(key);
    return this.markDirty(kind, key);
  }

  private markDirty(kind: ObservationKind, key: string): this {
    this.recorder?.markDirty(kind, key);
    return this;
  }
}

export function createFinding(state: HealthState, reason: HealthReason, overrides: Partial<Finding> = {}): Finding {
  return { state, reason, message: `It is ${reason}`, ...overrides };
}
