import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import type { Finding, HealthStatus } from '#fleet/health/health.js';
import type { ClusterView } from '#fleet/model/cluster.js';
import { isSameJson } from '#fleet/json-equality.js';
import {
  toTargetKey,
  type ClusterObservation,
  type ModuleObservation,
  type ObservationKind,
  type TargetObservation,
} from '#fleet/observation.js';
import type { TargetDecision } from '#fleet/plan/decision.js';
import { ModuleCounters, type TargetContribution } from './module-counters.js';

export interface ReconciledTarget {
  decision: TargetDecision;
  observation: TargetObservation;
}

interface FleetStatusEvents {
  /** An observation was added, removed, or replaced with a different value. */
  changed: [kind: ObservationKind, key: string];
  /** Emitted after every reconcile of a target. `target` is undefined if it no longer exists. */
  targetReconciled: [module: string, cluster: string, target: ReconciledTarget | undefined];
  countersChanged: [module: string];
  /** A revision of `module` came into use or went out of use. */
  revisionsChanged: [module: string];
  settled: [];
}

/** This replica's current observation of every module, cluster and target. */
@Injectable()
export class FleetStatusCache extends EventEmitter<FleetStatusEvents> {
  readonly modules = new Map<string, ModuleObservation>();
  readonly clusters = new Map<string, ClusterObservation>();
  readonly targets = new Map<string, TargetObservation>();
  /** By module name. A module with no targets has no entry. */
  readonly counters = new Map<string, ModuleCounters>();
  #settledSession: AbortSignal | undefined;

  /** The current leadership period, once its warm-up has ended. Until then the observations can be transient. */
  get settledSession(): AbortSignal | undefined {
    return this.#settledSession?.aborted ? undefined : this.#settledSession;
  }

  markSettled(session: AbortSignal): void {
    this.#settledSession = session;
    this.emit('settled');
  }

  getCounters(module: string): ModuleCounters {
    return this.counters.get(module) ?? new ModuleCounters();
  }

  setModule(name: string, observation: ModuleObservation | undefined): void {
    this.#setObservation('modules', this.modules, name, observation);
  }

  setCluster(name: string, view: ClusterView | undefined): void {
    const { agentFinding } = this.clusters.get(name) ?? {};
    this.#setObservation('clusters', this.clusters, name, view && { ...toClusterObservation(view), agentFinding });
  }

  setAgentFinding(name: string, finding: HealthStatus | undefined, now: number): void {
    const cluster = this.clusters.get(name);
    const previousFinding = cluster?.agentFinding;
    if (!cluster || (!finding && !previousFinding)) return;
    const startTime = previousFinding?.reason === finding?.reason ? previousFinding!.since : now;
    this.#setObservation('clusters', this.clusters, name, {
      ...cluster,
      agentFinding: finding && { ...finding, since: startTime },
    });
  }

  setTarget(module: string, cluster: string, target: ReconciledTarget | undefined): void {
    this.#setContribution(module, cluster, target && toContribution(target));
    this.emit('targetReconciled', module, cluster, target);
  }

  /** Reports `finding` as the state of a target whose reconcile threw an exception. */
  setTargetError(module: string, cluster: string, finding: Finding, now: number): void {
    const previousContribution = this.counters.get(module)?.contributions.get(cluster);
    const { state, reason, message } = finding;
    const observation: TargetObservation = {
      ...{ module, cluster, state, reason, message, findings: [finding], components: {}, lastKnown: null },
      revision: previousContribution?.observation.revision ?? null,
      evidence: previousContribution?.observation.evidence ?? 'Counts',
      appliedRevision: previousContribution?.observation.appliedRevision ?? null,
      images: previousContribution?.observation.images ?? [],
      applied: false,
      upToDate: false,
      changedAt: previousContribution?.observation.reason === reason ? previousContribution.observation.changedAt : now,
    };
    const defaults = { isSelected: true, kernels: [], assignedRevision: undefined };
    this.#setContribution(module, cluster, { ...defaults, ...previousContribution, observation });
  }

  #setContribution(module: string, cluster: string, contribution: TargetContribution | undefined): void {
    const key = toTargetKey(module, cluster);
    this.#setObservation('targets', this.targets, key, contribution?.observation);
    if (contribution) {
      // An unchanged observation keeps its existing object, which the counters then share. `ReportFilter` compares its
      // `nodeGroups` by identity.
      const { nodeGroups } = contribution.observation;
      contribution.observation = this.targets.get(key)!;
      if (nodeGroups) contribution.observation.nodeGroups = nodeGroups;
    }
    const counters = this.counters.getOrInsertComputed(module, () => new ModuleCounters());
    const haveRevisionsChanged = counters.setContribution(cluster, contribution);
    if (counters.contributions.size === 0) this.counters.delete(module);
    this.emit('countersChanged', module);
    if (haveRevisionsChanged) this.emit('revisionsChanged', module);
  }

  #setObservation<Value>(
    kind: ObservationKind,
    values: Map<string, Value>,
    key: string,
    value: Value | undefined,
  ): void {
    if (isSameJson(values.get(key), value)) return;
    if (value) values.set(key, value);
    else values.delete(key);
    this.emit('changed', kind, key);
  }
}

function toContribution({ decision, observation }: ReconciledTarget): TargetContribution {
  const { isSelected, assignedRevision, cluster } = decision;
  return {
    observation,
    isSelected: isSelected,
    assignedRevision,
    kernels: isSelected && cluster ? cluster.kernels : [],
  };
}

function toClusterObservation({
  name,
  labels,
  kernels,
  kubernetesVersion,
  available,
}: ClusterView): ClusterObservation {
  return { name, labels, kernels, kubernetesVersion, available };
}
