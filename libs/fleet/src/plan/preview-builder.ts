import type { Finding } from '../health/health.js';
import type { ClusterView } from '../model/cluster.js';
import { countDrainedNodes, countUnadmittedNodes, listIntolerantModules } from '../upgrade/preview.js';
import { formatCordonWarning, NODES_PATH } from '../validation/node-upgrade.js';
import type { ValidationIssue } from '../validation/report.js';
import { getRollbackWarning } from '../validation/rollback.js';
import { toClusterList, type ClusterList } from './cluster-list.js';
import { formatContentDiff, reloadsDriver } from './content-diff.js';
import type { TargetDecision, WorkAction } from './decision.js';
import type { DesiredModule } from './desired-module.js';
import type { ModulePreview } from './preview.js';
import type { Rendering } from './revision.js';
import { addsInTreeReplacement } from './disruption.js';
import { findUnloadCause } from './unload.js';
import type { WorkContent } from './work-content.js';
import type { WorkView } from './work-view.js';

const MAX_DIFFS = 100;
/** No further diff is added once their total length exceeds this. */
const MAX_TOTAL_DIFF_LENGTH = 1_000_000;

/** One cluster during a preview. */
export interface PreviewTarget {
  clusterName: string;
  /** The work on the hub. */
  initialWork: WorkView | undefined;
  /** The last predicted write. */
  lastAction?: WorkAction;
  /** Whether a maintenance window applies to any predicted write. */
  isDisrupted?: boolean;
  /** The latest decision, made after `lastAction`. Undefined if the cluster has no target. */
  decision?: TargetDecision;
}

type ListName = 'gained' | 'lost' | 'changed' | 'unchanged' | 'reloading' | 'irreversible';
type PreviewSummary = Pick<
  ModulePreview,
  | ListName
  | 'module'
  | 'revision'
  | 'version'
  | 'faults'
  | 'warnings'
  | 'reloadingNodes'
  | 'drainedNodes'
  | 'reloadsAtOnce'
  | 'blocked'
  | 'waiting'
  | 'uncoveredKernels'
>;

/** Clusters grouped by a key. Each group has the `fields` of its first cluster. */
class ClusterGroups<Fields> {
  readonly #groups = new Map<string, { fields: Fields; clusters: string[] }>();

  addCluster(key: string, fields: Fields, cluster: string): void {
    this.#groups.getOrInsert(key, { fields, clusters: [] }).clusters.push(cluster);
  }

  /** In descending order of size. */
  listGroups(): (Fields & ClusterList)[] {
    const groups = [...this.#groups.values()].map(({ fields, clusters }) => ({
      ...fields,
      ...toClusterList(clusters),
    }));
    return groups.sort((a, b) => b.count - a.count);
  }
}

/** Groups the last writes of `targets` by action and revision. */
export function summarizeWrites(targets: Iterable<PreviewTarget>): ModulePreview['immediateWrites'] {
  const writes = new ClusterGroups<Omit<ModulePreview['immediateWrites'][number], keyof ClusterList>>();
  for (const { clusterName, initialWork, lastAction } of targets) {
    if (!lastAction) continue;
    const revision = lastAction.type === 'write' ? lastAction.desiredWork.rendering.revision : undefined;
    const action = !revision ? 'delete' : initialWork ? 'update' : 'create';
    writes.addCluster(
      `${action} ${revision?.id}`,
      { action, revision: revision?.id ?? null, version: revision?.version },
      clusterName,
    );
  }
  return writes.listGroups();
}

/** Aggregates the targets of a preview one at a time, so that the caller can yield between them. */
export class PreviewBuilder {
  readonly selectedClusters: ClusterView[] = [];
  readonly #clusterLists = new Map<ListName, string[]>();
  readonly #blockedClusters = new ClusterGroups<Pick<Finding, 'reason' | 'message'>>();
  readonly #waitingClusters = new ClusterGroups<{ message: string }>();
  readonly #uncoveredKernels = new ClusterGroups<{ kernel: string }>();
  readonly #changes = new ClusterGroups<{ currentContent: WorkContent | undefined; proposedContent: WorkContent }>();
  /** Memoizes `reloadsDriver`, because many clusters have the same change and kernels. */
  readonly #reloadsByChange = new Map<string, boolean>();
  #rollbackWarning: ValidationIssue | undefined;
  #reloadingNodeCount = 0;
  #drainedNodeCount = 0;
  #reloadsAtOnce = false;
  /** The other Modules that would block node upgrades. */
  readonly #intolerantModules = new Set<string>();

  constructor(private readonly proposal: DesiredModule) {}

  /** Records the blockers and holds that would apply to `target` even if every wave passed. */
  addBlockers({ clusterName, decision }: PreviewTarget): void {
    if (!decision) return;
    const { isSelected, cluster, plan, latestPlan, waitingFor } = decision;
    const blocker = plan.blocker ?? latestPlan?.blocker;
    if (waitingFor) {
      this.#waitingClusters.addCluster(waitingFor.message, { message: waitingFor.message }, clusterName);
    } else if (blocker) {
      const { reason, message } = blocker;
      this.#blockedClusters.addCluster(`${reason} ${message}`, { reason, message }, clusterName);
    } else if (plan.pendingMessage) {
      this.#waitingClusters.addCluster(plan.pendingMessage, { message: plan.pendingMessage }, clusterName);
    }
    if (!isSelected || !cluster) return;
    this.selectedClusters.push(cluster);
    if (this.proposal.policy?.rollout?.nodes)
      for (const module of listIntolerantModules(decision)) this.#intolerantModules.add(module);
    for (const kernel of this.proposal.revision?.renderForKernels(cluster.kernels).unmappedKernels ?? [])
      this.#uncoveredKernels.addCluster(kernel, { kernel }, clusterName);
  }

  /** Records how the final work of `target` differs from its work on the hub. */
  addOutcome({ clusterName, initialWork, lastAction, decision, isDisrupted }: PreviewTarget): void {
    if (lastAction?.type === 'delete') {
      this.#addToList('lost', clusterName);
      return this.#addReload(lastAction.work);
    }
    const rendering = lastAction?.desiredWork.rendering;
    const currentContent = initialWork?.content;
    if (!rendering || rendering.content.manifestsHash === currentContent?.manifestsHash) {
      if (!initialWork || !decision?.plan.rendering) return;
      this.#drainedNodeCount += countUnadmittedNodes(initialWork, decision);
      return this.#addToList('unchanged', clusterName);
    }
    const proposedContent = rendering.content;
    this.#changes.addCluster(
      `${currentContent?.manifestsHash} ${proposedContent.manifestsHash}`,
      { currentContent, proposedContent },
      clusterName,
    );
    if (initialWork && decision && this.proposal.policy?.rollout?.nodes)
      this.#drainedNodeCount += countDrainedNodes(initialWork, decision, proposedContent.version);
    if (!initialWork) this.#addToList('gained', clusterName);
    else if (decision?.cluster) this.#addUpdate(initialWork, rendering, decision.cluster);
    // A disruptive first work replaces an in-tree driver, or a Module that the spoke already has.
    if (!initialWork && isDisrupted && proposedContent.images.size > 0) this.#addToList('reloading', clusterName);
  }

  /** One diff for each distinct change, computed when it is iterated. */
  *generateDiffs(): Generator<ModulePreview['diffs'][number]> {
    let totalLength = 0;
    for (const { currentContent, proposedContent, ...clusters } of this.#changes.listGroups().slice(0, MAX_DIFFS)) {
      const diff = formatContentDiff(currentContent, proposedContent);
      yield { diff, ...clusters };
      totalLength += diff.length;
      if (totalLength > MAX_TOTAL_DIFF_LENGTH) return;
    }
  }

  buildSummary(): PreviewSummary {
    const { name, revision, faults, warnings } = this.proposal;
    const getClusterList = (listName: ListName): ClusterList => toClusterList(this.#clusterLists.get(listName) ?? []);
    return {
      module: name,
      revision: revision?.id ?? null,
      version: revision?.version,
      faults,
      warnings: [...(this.#rollbackWarning ? [this.#rollbackWarning] : []), ...this.#getCordonWarnings(), ...warnings],
      gained: getClusterList('gained'),
      lost: getClusterList('lost'),
      changed: getClusterList('changed'),
      unchanged: getClusterList('unchanged'),
      reloading: getClusterList('reloading'),
      reloadingNodes: this.#reloadingNodeCount,
      drainedNodes: this.#drainedNodeCount,
      reloadsAtOnce: this.#reloadsAtOnce,
      irreversible: getClusterList('irreversible'),
      blocked: this.#blockedClusters.listGroups(),
      waiting: this.#waitingClusters.listGroups(),
      uncoveredKernels: this.#uncoveredKernels.listGroups(),
    };
  }

  #getCordonWarnings(): ValidationIssue[] {
    const modules = [...this.#intolerantModules].sort();
    return modules.length > 0
      ? [{ field: `policy: ${NODES_PATH.join('.')}`, message: formatCordonWarning(modules) }]
      : [];
  }

  #addUpdate(work: WorkView, rendering: Rendering, cluster: ClusterView): void {
    const isRemoval = findUnloadCause(rendering, work, cluster) !== undefined;
    this.#addToList(isRemoval ? 'lost' : 'changed', cluster.name);
    const changeKey = [work.content.manifestsHash, rendering.content.manifestsHash, ...cluster.kernels].join(' ');
    const isReload = this.#reloadsByChange.getOrInsertComputed(
      changeKey,
      () =>
        reloadsDriver(work.content, rendering.content, cluster.kernels) ||
        addsInTreeReplacement(rendering, work, cluster),
    );
    if (isReload) this.#addReload(work);
    this.#reloadsAtOnce ||= isReload && !isRemoval && !rendering.content.version;
    const rollbackWarning = getRollbackWarning(rendering.revision, work.content.module);
    if (rollbackWarning) this.#addToList('irreversible', cluster.name);
    this.#rollbackWarning ??= rollbackWarning;
  }

  #addReload({ cluster, content, status }: WorkView): void {
    if (!content.components.includes('moduleLoader')) return;
    this.#addToList('reloading', cluster);
    this.#reloadingNodeCount += status.counts?.moduleLoader?.desired ?? 0;
  }

  #addToList(listName: ListName, cluster: string): void {
    this.#clusterLists.getOrInsert(listName, []).push(cluster);
  }
}
