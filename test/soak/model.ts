import type { SeededRandom } from '#simulator/random.js';

/** A reference model of the hub's expected state, written from the docs. It shares no logic with the product. */

export interface ModuleModel {
  /** The cluster label that the module selects. */
  ring: string;
  tag: number;
}

export interface ClusterModel {
  rings: string[];
  /** Empty if the cluster has no kernel ClusterClaim. */
  kernels: string[];
  isOnline: boolean;
}

export interface FleetModel {
  modules: Record<string, ModuleModel | undefined>;
  clusters: Record<string, ClusterModel>;
}

/** A work's comma-separated images, or `absent`. */
export type WorkContent = string;

/** How long a work keeps the mapping of a kernel that has left the cluster's claim. */
export const KERNEL_RETENTION_MINUTES = 60;
export const RINGS = ['a', 'b', 'c'];
export const MAPPED_KERNEL_PATTERN = '^5';
const KERNELS = ['5.14.0-427.el9.x86_64', '5.14.0-503.el9.x86_64', '5.15.0-91-generic'];
const UNMAPPED_KERNEL = '6.8.0-31-generic';

export const getImageTemplate = (module: string, { tag }: ModuleModel): string =>
  `${module}:v${tag}-$KERNEL_FULL_VERSION`;

export const isSelected = (module: ModuleModel | undefined, cluster: ClusterModel): module is ModuleModel =>
  module !== undefined && cluster.rings.includes(module.ring);

/** The work keeps every kernel that `previousContent` maps, because a run is shorter than `KERNEL_RETENTION_MINUTES`. */
export function getExpectedContent(
  name: string,
  module: ModuleModel | undefined,
  cluster: ClusterModel,
  previousContent: WorkContent,
): WorkContent {
  if (!isSelected(module, cluster)) return 'absent';
  if (cluster.kernels.length === 0) return previousContent;
  return KERNELS.filter((kernel) => cluster.kernels.includes(kernel) || previousContent.includes(kernel))
    .map((kernel) => `${name}:v${module.tag}-${kernel}`)
    .sort()
    .join();
}

export function createInitialModel(random: SeededRandom, clusterCount: number, moduleCount: number): FleetModel {
  const createEntries = <T>(prefix: string, length: number, createEntry: () => T): Record<string, T> =>
    Object.fromEntries(Array.from({ length }, (_, index) => [`${prefix}-${index}`, createEntry()]));
  return {
    modules: createEntries('driver', moduleCount, () => ({ ring: random.pickItem(RINGS), tag: 1 })),
    clusters: createEntries('edge', clusterCount, () => ({
      rings: pickRings(random),
      kernels: pickKernels(random),
      isOnline: true,
    })),
  };
}

/** Changes each object in at most one write, so that every state that a watcher can observe is known. */
export function createNextModel({ modules, clusters }: FleetModel, random: SeededRandom): FleetModel {
  const changeRandomEntries = <T>(
    entries: Record<string, T>,
    probability: number,
    changeEntry: (entry: T) => T,
  ): Record<string, T> =>
    Object.fromEntries(
      Object.entries(entries).map(([name, entry]) => [
        name,
        random.nextBoolean(probability) ? changeEntry(entry) : entry,
      ]),
    );
  return {
    modules: changeRandomEntries(modules, 0.3, (module) => {
      if (!module) return { ring: random.pickItem(RINGS), tag: 1 };
      const editedModule = { ...module, tag: module.tag + 1 };
      return random.pickItem([editedModule, editedModule, { ...module, ring: random.pickItem(RINGS) }, undefined]);
    }),
    clusters: changeRandomEntries(clusters, 0.2, (cluster) =>
      random.pickItem([
        { ...cluster, rings: pickRings(random) },
        { ...cluster, kernels: pickKernels(random) },
        { ...cluster, isOnline: random.nextBoolean(0.7) },
      ]),
    ),
  };
}

const pickRings = (random: SeededRandom): string[] => RINGS.filter(() => random.nextBoolean(0.7));

function pickKernels(random: SeededRandom): string[] {
  if (random.nextBoolean(0.1)) return [];
  const additionalKernels = [...KERNELS, UNMAPPED_KERNEL].filter(() => random.nextBoolean(0.25));
  return [...new Set([random.pickItem(KERNELS), ...additionalKernels])];
}
