import { AttributeCounts, getClusterAttributes, type ClusterAttribute } from '#fleet/analytics/cluster-attribute.js';
import { drainSet, selectExampleNames } from '#fleet/collections.js';
import type { KernelRow } from '../rows.js';
import type { StoredClusterDetail } from '../stored-format.js';
import type { Batch } from './batch.js';

const NO_ATTRIBUTES: ReadonlySet<ClusterAttribute> = new Set();
const KERNEL_PREFIX = 'kernel ';

/** Indexes clusters by kernel and label, for the fleet and for each module. Produces the rows of `kernels`. */
export class ClusterAttributeIndex {
  readonly dirtyKernels = new Set<string>();
  private readonly attributesByCluster = new Map<string, ReadonlySet<ClusterAttribute>>();
  private readonly countsByModule = new Map<string, AttributeCounts>();
  private readonly clustersByKernel = new Map<string, Set<string>>();

  getAttributes(cluster: string): ReadonlySet<ClusterAttribute> {
    return this.attributesByCluster.get(cluster) ?? NO_ATTRIBUTES;
  }

  /** The attribute counts of the clusters that `module` selects. */
  getModuleCounts(module: string): AttributeCounts {
    return this.countsByModule.get(module) ?? new AttributeCounts();
  }

  setCluster(name: string, detail: StoredClusterDetail | undefined, selectingModules: string[]): void {
    for (const module of selectingModules) this.countSelection(module, name, -1);
    for (const kernel of this.getKernels(name)) {
      this.clustersByKernel.get(kernel)!.delete(name);
      this.dirtyKernels.add(kernel);
    }
    if (detail) this.attributesByCluster.set(name, getClusterAttributes(detail));
    else this.attributesByCluster.delete(name);
    for (const kernel of this.getKernels(name)) {
      this.clustersByKernel.getOrInsertComputed(kernel, () => new Set()).add(name);
      this.dirtyKernels.add(kernel);
    }
    for (const module of selectingModules) this.countSelection(module, name, 1);
  }

  /** Adds `cluster` to the clusters that `module` selects, or removes it if `sign` is -1. */
  countSelection(module: string, cluster: string, sign: 1 | -1): void {
    const counts = this.countsByModule.getOrInsertComputed(module, () => new AttributeCounts());
    counts.updateCounts(this.getAttributes(cluster), sign);
    if (counts.clusterCount === 0) this.countsByModule.delete(module);
    for (const kernel of this.getKernels(cluster)) this.dirtyKernels.add(kernel);
  }

  writeDirtyRows(batch: Batch): void {
    for (const kernel of drainSet(this.dirtyKernels)) {
      if (!this.clustersByKernel.get(kernel)?.size) this.clustersByKernel.delete(kernel);
      batch.setRow('kernels', kernel, this.buildRow(kernel));
    }
  }

  private getKernels(cluster: string): string[] {
    return [...this.getAttributes(cluster)]
      .filter((attribute) => attribute.startsWith(KERNEL_PREFIX))
      .map((attribute) => attribute.slice(KERNEL_PREFIX.length));
  }

  private buildRow(kernel: string): KernelRow | undefined {
    const clusters = this.clustersByKernel.get(kernel);
    if (!clusters) return undefined;
    const clusterCountsByModule = [...this.countsByModule.keys()]
      .sort()
      .map((module): [string, number] => [module, this.getModuleCounts(module).getCount(`${KERNEL_PREFIX}${kernel}`)])
      .filter(([, clusterCount]) => clusterCount > 0);
    return {
      kernel,
      detail: { clusters: clusters.size, examples: selectExampleNames(clusters), selected: clusterCountsByModule },
    };
  }
}
