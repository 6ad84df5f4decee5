import type { Finding } from '#fleet/health/health.js';
import type { PolicySpec } from '#fleet/model/policy.js';
import { getFinalRevision, NO_ASSIGNMENTS } from '#fleet/rollout/assignments.js';
import type { ClusterSnapshot, WorkSnapshot } from '#fleet/rollout/cluster-snapshot.js';
import { computeClusterStatus, createBaseline } from '#fleet/rollout/cluster-status.js';
import { describeRollout, type RolloutDescription } from '#fleet/rollout/describe.js';
import { RolloutProgressIndex } from '#fleet/rollout/progress-index.js';
import type { ActionRequest, RolloutAction } from '#fleet/rollout/report.js';
import type { RemovalRequest } from '#fleet/rollout/removals.js';
import { createDelivery } from '#fleet/rollout/rollback.js';
import type { RevisionIds } from '#fleet/rollout/state.js';
import { requiresAnalysis, stepRollout, type RolloutContext, type StepResult } from '#fleet/rollout/step.js';

export function buildFinding(state: Finding['state'], reason: Finding['reason']): Finding {
  return { state, reason, message: reason };
}

export function buildHealthySnapshot(name: string): ClusterSnapshot {
  return {
    name,
    labels: name === 'a' ? { ring: 'canary' } : {},
    work: {
      revision: 'v1',
      deliveredAt: 1,
      replacedRevision: undefined,
      wasApplied: false,
      fallbackRevisions: [],
      baseline: { health: 'inactive', matchingNodeCount: 0 },
      isApplied: true,
      needsAdoption: false,
    },
    findings: [],
    components: { moduleLoader: { matching: 3, desired: 3, available: 3 } },
    change: 'other',
    blocker: undefined,
  };
}

/**
 * Feeds `stepRollout` with scripted inputs. It starts a rollout from `v1` to `v2` on the canary `a`, on `b` and `c`, and
 * on any other cluster in `overrides`. Each method that changes an input steps until the state is unchanged.
 */
export class StepHarness {
  readonly index = new RolloutProgressIndex();
  now = 1000;
  /** The upper bound of `lastSyncTime`, which simulates a stalled watch. */
  maxSyncTime = Infinity;
  /** The input and the output of the last step. */
  context!: RolloutContext;
  stepResult!: StepResult;
  readonly #snapshots = new Map<string, ClusterSnapshot>();
  readonly #requestedRemovals = new Map<string, RemovalRequest>();
  #latestRevision: RevisionIds = { id: 'v1', moduleId: 'v1' };
  #policy: PolicySpec | undefined;

  constructor(policy: PolicySpec | undefined, overrides: Record<string, Partial<ClusterSnapshot>> = {}) {
    for (const name of 'abc') this.#setSnapshot(buildHealthySnapshot(name));
    this.setPolicy(undefined).setPolicy({});
    for (const [name, changes] of Object.entries(overrides))
      this.#setSnapshot({ ...buildHealthySnapshot(name), ...changes });
    this.setPolicy(policy).setRevision({ id: 'v2', moduleId: 'v2' });
  }

  /** The clusters that are assigned the latest revision. */
  get assignedClusters(): string[] {
    return [...this.stepResult.assignments].flatMap(([name, revision]) =>
      revision === this.#latestRevision.id ? name : [],
    );
  }

  get report(): RolloutDescription {
    return describeRollout(this.stepResult.state, this.context.progress, []);
  }

  /** Returns the final revision of a cluster whose work has `revision`, which is undefined if it has no work. */
  getFinalRevision(revision: string | undefined, fallbackRevisions: readonly string[] = []): string | undefined {
    return getFinalRevision(
      this.stepResult.state,
      this.#latestRevision,
      '',
      revision ? { revision, fallbackRevisions } : undefined,
    );
  }

  getWork(cluster: string): WorkSnapshot {
    return this.#snapshots.get(cluster)!.work!;
  }

  setPolicy(policy: PolicySpec | undefined, latestRevision = this.#latestRevision): this {
    this.#policy = policy;
    return this.setRevision(latestRevision);
  }

  setRevision(latestRevision: RevisionIds): this {
    this.#latestRevision = latestRevision;
    return this.#runSteps();
  }

  /** Writes each assigned revision to its work. The clusters' findings and counts stay unchanged. */
  deliverAssignments(): this {
    for (const [name, status] of this.index.clusters) {
      const revision =
        this.getFinalRevision(status.revision, status.fallbackRevisions) ?? this.stepResult.assignments.get(name);
      if (!revision || revision === status.revision) continue;
      const delivery = createDelivery(this.stepResult.state, status, revision, this.now);
      const work = { ...this.getWork(name), ...delivery, revision, baseline: createBaseline(status) };
      this.#setSnapshot({ ...this.#snapshots.get(name)!, work });
    }
    return this.#runSteps();
  }

  updateCluster(name: string, changes: Partial<ClusterSnapshot>): this {
    this.#setSnapshot({ ...this.#snapshots.get(name)!, ...changes });
    return this.#runSteps();
  }

  deselectClusters(...names: string[]): this {
    for (const name of names) {
      this.index.setCluster(name, undefined);
      this.#requestedRemovals.set(name, { cause: 'deselected', deliveredAt: 0, dueAt: 0 });
    }
    this.#runSteps();
    for (const name of this.stepResult.state.removals.admissions.keys()) this.#requestedRemovals.delete(name);
    return this;
  }

  advanceTime(durationMs: number): this {
    this.now += durationMs;
    return this.#runSteps();
  }

  requestAction(action: RolloutAction, subject: Pick<ActionRequest, 'wave' | 'removals'> = {}): this {
    return this.#runSteps([
      { action, ...subject, revision: this.#latestRevision.id, by: 'operator', at: String(this.now) },
    ]);
  }

  #setSnapshot(snapshot: ClusterSnapshot): void {
    const { name } = snapshot;
    const spec = this.#policy?.rollout;
    this.#snapshots.set(name, snapshot);
    this.index.setCluster(name, computeClusterStatus(snapshot, spec, this.now, this.index.clusters.get(name)));
  }

  #runSteps(requests: ActionRequest[] = []): this {
    const { state, assignments = NO_ASSIGNMENTS } = (this.stepResult as StepResult | undefined) ?? {};
    const [now, policy] = [this.now, this.#policy];
    const analyzedState = state && requiresAnalysis(state, policy) ? state : undefined;
    this.context = {
      state,
      latestRevision: this.#latestRevision,
      policy,
      selection: { specHash: '' },
      progress: this.index.evaluateProgress(analyzedState, policy?.rollout, {
        now,
        lastSyncTime: Math.min(now, this.maxSyncTime),
      }),
      assignments,
      removals: {
        requestsByCluster: this.#requestedRemovals,
        clustersWithWork: this.#snapshots,
      },
      requests,
      now,
    };
    const stepResult = stepRollout(this.context);
    if (stepResult.state === state) {
      this.stepResult = stepResult;
      return this;
    }
    this.stepResult = { ...stepResult, assignments };
    return this.#runSteps(requests);
  }
}
