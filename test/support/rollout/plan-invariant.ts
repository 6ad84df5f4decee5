import { MODULE_LABEL, REVISION_ANNOTATION, WORKS } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import type { ModulePreview } from '#fleet/plan/preview.js';
import type { KubeApi } from '#kube/client/api.js';

type WorksByCluster = ReadonlyMap<string, ManifestWork>;

/** The works of `module` that are not being deleted. */
export async function fetchWorks(api: KubeApi, module: string): Promise<WorksByCluster> {
  const { items } = await api.list<ManifestWork>(WORKS, { labelSelector: `${MODULE_LABEL}=${module}` });
  return new Map(
    items.filter(({ metadata }) => !metadata.deletionTimestamp).map((work) => [work.metadata.namespace!, work]),
  );
}

/** Each write between two results of `fetchWorks`, as `CLUSTER ACTION [REVISION]`, sorted. */
export function listActualWrites(worksBefore: WorksByCluster, worksAfter: WorksByCluster): string[] {
  const serializeWork = (work: ManifestWork): string => JSON.stringify([work.spec, work.metadata.annotations]);
  const writes = [...new Set([...worksBefore.keys(), ...worksAfter.keys()])].flatMap((cluster) => {
    const [previousWork, work] = [worksBefore.get(cluster), worksAfter.get(cluster)];
    if (!work) return `${cluster} delete`;
    if (previousWork && serializeWork(previousWork) === serializeWork(work)) return [];
    return `${cluster} ${previousWork ? 'update' : 'create'} ${work.metadata.annotations?.[REVISION_ANNOTATION]}`;
  });
  return writes.sort();
}

/** The immediate writes of `preview`, in the format of `listActualWrites`. */
export function listPredictedWrites({ immediateWrites }: ModulePreview): string[] {
  return immediateWrites
    .flatMap(({ clusters, action, revision }) =>
      clusters.map((cluster) => `${cluster} ${action} ${revision ?? ''}`.trim()),
    )
    .sort();
}
