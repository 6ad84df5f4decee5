import { isDeepStrictEqual } from 'node:util';
import { subtractFindings } from '#fleet/analytics/problem-cause.js';
import { drainSet } from '#fleet/collections.js';
import { isSameJson } from '#fleet/json-equality.js';
import {
  parseTargetKey,
  toTargetKey,
  type ClusterObservation,
  type ModuleObservation,
  type ObservationKind,
  type TargetObservation,
} from '#fleet/observation.js';
import { countTarget, incrementCounter, normalizeCounters, TRANSITION_KEY_PREFIX, type Counters } from '../counters.js';
import { sanitizeForPostgres } from '../database/json.js';
import { ALL_MODULES, DELETED_STATE, type TargetRow } from '../rows.js';
import {
  encodeClusterDetail,
  listImageNames,
  type StoredClusterDetail,
  type StoredTargetDetail,
} from '../stored-format.js';
import { encodeImageNodes } from '../stored-inventory.js';
import { Batch, createTableRecord, type RowDigests } from './batch.js';
import { ClusterAttributeIndex } from './cluster-attribute-index.js';
import { ImageIndex } from './image-index.js';
import { ProblemIndex } from './problem-index.js';
import { toModuleRow, toRevisionRow, toTargetNodesRow, toTargetRow } from './to-rows.js';

/**
 * The leader's in-memory copy of its hub's rows. The leader is their only writer, so it computes every transition and
 * total of a batch without reading the database.
 */
export class FleetProjection {
  readonly digests: RowDigests = createTableRecord(() => new Map());
  /** Keyed by cluster, then by module. */
  private readonly targets = new Map<string, Map<string, TargetRow>>();
  private readonly clusters = new Map<string, StoredClusterDetail>();
  private readonly countersByModule = new Map<string, Counters>();
  private readonly attributeIndex = new ClusterAttributeIndex();
  private readonly problemIndex = new ProblemIndex(this.attributeIndex);
  private readonly imageIndex = new ImageIndex(this.digests);
  /** By module: the edits that this projection has written. A new projection repeats them, which the insert ignores. */
  private readonly writtenEdits = new Map<string, Set<string>>();
  private readonly dirtyClusters = new Set<string>();
  private readonly dirtyTotals = new Set([ALL_MODULES]);
  private batch = new Batch(this.digests);

  getKeys(kind: ObservationKind): Iterable<string> {
    if (kind !== 'targets') return this.digests[kind].keys();
    return this.targets
      .entries()
      .flatMap(([cluster, rows]) => rows.keys().map((module) => toTargetKey(module, cluster)));
  }

  /** Loads the cumulative transition counters. All other counters are recomputed from the target rows. */
  restoreTransitionCounters(module: string, storedCounters: Counters): void {
    for (const [key, count] of Object.entries(storedCounters)) {
      if (key.startsWith(TRANSITION_KEY_PREFIX)) incrementCounter(this.getCountersForUpdate(module), key, count);
    }
  }

  /** Makes the next batch recompute every stored row that is derived from other rows. */
  markDerivedRowsDirty(): void {
    for (const module of this.digests.totals.keys()) this.dirtyTotals.add(module);
    for (const id of this.digests.problems.keys()) this.problemIndex.dirtyIds.add(id);
    for (const kernel of this.digests.kernels.keys()) this.attributeIndex.dirtyKernels.add(kernel);
  }

  setModule(name: string, module: ModuleObservation | undefined): void {
    this.batch.setRow('modules', name, module && toModuleRow(module));
    this.dirtyTotals.add(name).add(ALL_MODULES);
    const edits = new Map(module?.revisions?.map((record) => [`${record.revision}/${record.createdAt}`, record]));
    for (const [key, record] of edits) {
      if (!this.writtenEdits.get(name)?.has(key)) this.batch.revisions.push(toRevisionRow(name, record));
    }
    if (module) this.writtenEdits.set(name, new Set(edits.keys()));
    else this.writtenEdits.delete(name);
  }

  setCluster(name: string, cluster: ClusterObservation | undefined): void {
    this.setClusterDetail(name, cluster && sanitizeForPostgres(encodeClusterDetail(cluster, this.clusters.get(name))));
  }

  setClusterDetail(name: string, detail: StoredClusterDetail | undefined): void {
    const previousDetail = this.clusters.get(name);
    if (detail) this.clusters.set(name, detail);
    else this.clusters.delete(name);
    this.dirtyClusters.add(name);
    this.dirtyTotals.add(ALL_MODULES);
    this.problemIndex.replaceAgentFinding(name, previousDetail?.agentFinding, detail?.agentFinding);
    if (isDeepStrictEqual([detail?.kernels, detail?.labels], [previousDetail?.kernels, previousDetail?.labels])) return;
    const targets = this.getClusterTargets(name);
    const selectingModules = targets.filter(isSelected).map((target) => target.module);
    this.attributeIndex.setCluster(name, detail, selectingModules);
    for (const module of selectingModules) this.problemIndex.markModuleDirty(module);
    // Counting a target again replaces its entries, which then have the cluster's new attributes.
    for (const target of targets) this.problemIndex.countTarget(target, 1);
  }

  setTarget(key: string, target: TargetObservation | undefined): void {
    const [module, cluster] = parseTargetKey(key);
    if (this.batch.setRow('target_nodes', key, target && toTargetNodesRow(target))) {
      this.batch.pastNodes.push({ module, cluster, images: target ? encodeImageNodes(target) : [] });
    }
    const previousRow = this.targets.get(cluster)?.get(module);
    const nextRow = target && toTargetRow(target, previousRow);
    if (isSameJson(previousRow, nextRow)) {
      // Releases a detail that was loaded from the database. The new one shares its strings with `target`.
      if (previousRow) previousRow.detail = nextRow!.detail;
      return;
    }
    this.replaceTarget(previousRow, nextRow);
    if (!isTransition(previousRow, nextRow)) return this.batch.updateTarget(key, previousRow!, nextRow!);
    this.batch.addTransition(key, previousRow, nextRow);
    for (const scope of [module, ALL_MODULES]) {
      incrementCounter(this.getCountersForUpdate(scope), TRANSITION_KEY_PREFIX + (nextRow?.state ?? DELETED_STATE), 1);
    }
  }

  /** Updates everything that is derived from a target. Either `previousRow` or `nextRow` may be undefined. */
  replaceTarget(previousRow: TargetRow | undefined, nextRow: TargetRow | undefined): void {
    const { module, cluster } = (nextRow ?? previousRow)!;
    const clusterTargets = this.targets.getOrInsertComputed(cluster, () => new Map());
    if (nextRow) clusterTargets.set(module, nextRow);
    else if (clusterTargets.delete(module) && clusterTargets.size === 0) this.targets.delete(cluster);
    if (previousRow) this.updateCounts(previousRow, -1);
    if (nextRow) this.updateCounts(nextRow, 1);
    if (isSelected(previousRow) === isSelected(nextRow)) return;
    this.attributeIndex.countSelection(module, cluster, isSelected(nextRow) ? 1 : -1);
    this.problemIndex.markModuleDirty(module);
  }

  /** Returns every change since the previous batch, including derived rows. */
  takeBatch(): Batch {
    const { batch } = this;
    for (const name of drainSet(this.dirtyClusters)) this.writeClusterRow(name);
    Object.assign(this.getCounters(ALL_MODULES), { modules: this.digests.modules.size, clusters: this.clusters.size });
    for (const module of drainSet(this.dirtyTotals)) {
      batch.setRow('totals', module, { module, ...normalizeCounters(this.getCounters(module)) });
    }
    this.attributeIndex.writeDirtyRows(batch);
    this.problemIndex.writeDirtyRows(batch);
    this.imageIndex.writeDirtyRows(batch);
    this.batch = new Batch(this.digests);
    return batch;
  }

  private updateCounts(target: TargetRow, sign: 1 | -1): void {
    for (const scope of [target.module, ALL_MODULES]) countTarget(this.getCountersForUpdate(scope), target, sign);
    this.problemIndex.countTarget(target, sign);
    this.imageIndex.countTarget(target, sign);
    this.dirtyClusters.add(target.cluster);
  }

  private getCountersForUpdate(module: string): Counters {
    this.dirtyTotals.add(module);
    return this.getCounters(module);
  }

  private getCounters(module: string): Counters {
    return this.countersByModule.getOrInsertComputed(module, () => ({}));
  }

  private getClusterTargets(cluster: string): TargetRow[] {
    return [...(this.targets.get(cluster)?.values() ?? [])];
  }

  private writeClusterRow(name: string): void {
    const detail = this.clusters.get(name);
    const counters: Counters = {};
    for (const target of this.getClusterTargets(name)) countTarget(counters, target, 1);
    const totals = normalizeCounters(counters);
    // An unavailable cluster with no targets would otherwise be Idle.
    if (detail?.available === false && totals.state === 'Idle') totals.state = 'Unreachable';
    this.batch.setRow('clusters', name, detail && { name, detail, ...totals });
  }
}

/** A cluster's attributes count toward a module only while the module selects the cluster. */
function isSelected(target: TargetRow | undefined): boolean {
  return target !== undefined && target.state !== 'Removing';
}

function isTransition(previousRow: TargetRow | undefined, nextRow: TargetRow | undefined): boolean {
  if (!previousRow || !nextRow) return true;
  return (
    previousRow.state !== nextRow.state ||
    previousRow.reason !== nextRow.reason ||
    previousRow.detail.revision !== nextRow.detail.revision ||
    hasInventoryChanged(previousRow.detail, nextRow.detail) ||
    subtractFindings(previousRow.detail.findings, nextRow.detail.findings).length > 0 ||
    subtractFindings(nextRow.detail.findings, previousRow.detail.findings).length > 0
  );
}

/** A detail in format version 1 has no images to compare. */
function hasInventoryChanged(previousDetail: StoredTargetDetail, nextDetail: StoredTargetDetail): boolean {
  if (!previousDetail.images) return false;
  const changedImages = listImageNames(previousDetail.images).symmetricDifference(listImageNames(nextDetail.images));
  return previousDetail.appliedRevision !== nextDetail.appliedRevision || changedImages.size > 0;
}
