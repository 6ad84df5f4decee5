import { AGENT_WORK_NAME } from '#fleet/agent/names.js';
import { findCommonAttribute } from '#fleet/analytics/cluster-attribute.js';
import { toProblemCause } from '#fleet/analytics/problem-cause.js';
import { drainSet } from '#fleet/collections.js';
import { HEALTH_STATES, UNHEALTHY_STATES } from '#fleet/health/health.js';
import type { ProblemRow, TargetRow } from '../rows.js';
import {
  encodeCause,
  type StoredAgentFinding,
  type StoredCause,
  type StoredFinding,
  type StoredProblemDetail,
} from '../stored-format.js';
import { AffectedClusters } from './affected-clusters.js';
import { computeDigest, type Batch } from './batch.js';
import type { ClusterAttributeIndex } from './cluster-attribute-index.js';

interface ProblemGroup {
  module: string;
  cause: StoredCause;
  clusters: AffectedClusters;
}

/** Larger than any cluster count, so that `rank` sorts by state first. */
const RANKS_PER_STATE = 10_000_000;

/** Groups unhealthy targets by module and cause. Produces the rows of `problems`. */
export class ProblemIndex {
  readonly dirtyIds = new Set<string>();
  private readonly dirtyModules = new Set<string>();
  private readonly groups = new Map<string, ProblemGroup>();

  constructor(private readonly attributeIndex: ClusterAttributeIndex) {}

  /** Adds or replaces a target in each of its problems, or removes it if `sign` is -1. */
  countTarget({ module, cluster, since, detail }: TargetRow, sign: 1 | -1): void {
    for (const finding of detail.findings) {
      if (UNHEALTHY_STATES.includes(finding.state))
        this.countFinding(module, cluster, finding, finding.since ?? since, sign);
    }
  }

  /** The `module` of an agent's problem is `AGENT_WORK_NAME`. */
  replaceAgentFinding(
    cluster: string,
    previousFinding: StoredAgentFinding | undefined,
    nextFinding: StoredAgentFinding | undefined,
  ): void {
    if (previousFinding) this.countFinding(AGENT_WORK_NAME, cluster, previousFinding, previousFinding.since, -1);
    if (nextFinding) this.countFinding(AGENT_WORK_NAME, cluster, nextFinding, nextFinding.since, 1);
  }

  /** Call when the clusters of `module` or their attributes change, which can change `commonTrait` of its problems. */
  markModuleDirty(module: string): void {
    this.dirtyModules.add(module);
  }

  writeDirtyRows(batch: Batch): void {
    if (this.dirtyModules.size > 0) {
      for (const [id, { module }] of this.groups) if (this.dirtyModules.has(module)) this.dirtyIds.add(id);
      this.dirtyModules.clear();
    }
    for (const id of drainSet(this.dirtyIds)) {
      if (!this.groups.get(id)?.clusters.attributeCounts.clusterCount) this.groups.delete(id);
      const group = this.groups.get(id);
      batch.setRow('problems', id, group && this.buildRow(id, group));
    }
  }

  private countFinding(module: string, cluster: string, finding: StoredFinding, startTime: string, sign: 1 | -1): void {
    const cause = encodeCause(toProblemCause(finding));
    const id = `${module}/${cause.reason}/${computeDigest(cause)}`;
    const group = this.groups.getOrInsertComputed(id, () => ({ module, cause, clusters: new AffectedClusters() }));
    const attributes = this.attributeIndex.getAttributes(cluster);
    const entry = { startTime, message: finding.message, nodeCount: finding.nodes ?? 0, attributes };
    group.clusters.setCluster(cluster, sign > 0 ? entry : undefined);
    this.dirtyIds.add(id);
  }

  private buildRow(id: string, { module, cause: { state, ...cause }, clusters }: ProblemGroup): ProblemRow {
    const { attributeCounts } = clusters;
    const { examples, firstSeen } = clusters.getSummary();
    const moduleCounts = this.attributeIndex.getModuleCounts(module);
    const attribute = findCommonAttribute(examples[0]!.attributes, attributeCounts, moduleCounts);
    const detail: StoredProblemDetail = {
      ...cause,
      clusters: attributeCounts.clusterCount,
      nodes: clusters.nodeCount,
      firstSeen,
      examples: examples.map(({ cluster, message }) => ({ cluster, message })),
      commonTrait: attribute && { kind: attribute.kind, value: attribute.value },
    };
    const rank = (HEALTH_STATES.indexOf(state) + 1) * RANKS_PER_STATE - attributeCounts.clusterCount;
    return { id, module, state, rank, detail };
  }
}
