import { randomUUID } from 'node:crypto';
import { MODULE_LABEL, MODULES, WORKS } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { Revision } from '#fleet/plan/revision.js';
import { buildWork } from '#fleet/plan/desired-work.js';
import type { KubeApi, KubeObject, ListPage, Resource } from '#kube/client/api.js';
import { NAMESPACES } from '#kube/client/resources.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { buildCluster, addCluster, buildNamespace } from '#simulator/objects.js';
import { buildWorkStatus } from '#simulator/work-status.js';
import {
  getClusterName,
  getModuleName,
  buildDriverModule,
  getKernelName,
  KERNEL_COUNT,
  buildAgentReport,
  getClusterOptions,
} from './objects.js';

/** A hub with every module delivered and healthy. Generates each page of works on request, and stores none. */
export class GeneratedHub extends MemoryHub {
  readonly #modules: { revision: Revision; moduleUid?: string }[] = [];
  #workCount = 0;

  async populateFleet(clusterCount: number, moduleCount: number, seed: number): Promise<void> {
    await this.create(NAMESPACES, buildNamespace('kube-system'));
    for (let index = 0; index < clusterCount; index++) {
      await addCluster(this, buildCluster(getClusterName(index), getClusterOptions(index, KERNEL_COUNT, seed)));
    }
    for (let index = 0; index < moduleCount; index++) {
      const module = await this.create(MODULES, buildDriverModule(getModuleName(index), 'registry.example.com'));
      this.#modules.push({ revision: Revision.fromModule(module), moduleUid: module.metadata.uid });
    }
    this.#workCount = clusterCount * moduleCount;
  }

  override async list<T extends KubeObject>(
    resource: Resource,
    query: Parameters<KubeApi['list']>[1],
  ): Promise<ListPage<T>> {
    if (resource !== WORKS || query.labelSelector !== MODULE_LABEL || query.namespace)
      return super.list(resource, query);
    const { resourceVersion } = (await super.list(resource, {})).metadata;
    const startIndex = Number(query.continue ?? 0);
    const endIndex = Math.min(startIndex + query.limit!, this.#workCount);
    const works = Array.from({ length: endIndex - startIndex }, (_, offset) => this.#generateWork(startIndex + offset));
    const items = JSON.parse(JSON.stringify(works)) as T[];
    return {
      items,
      metadata: { resourceVersion, continue: endIndex < this.#workCount ? String(endIndex) : undefined },
    };
  }

  #generateWork(index: number): ManifestWork {
    const { revision, moduleUid } = this.#modules[index % this.#modules.length]!;
    const clusterIndex = Math.floor(index / this.#modules.length);
    const rendering = revision.renderForKernels([getKernelName(clusterIndex % KERNEL_COUNT)]);
    const work = buildWork({ rendering, cluster: getClusterName(clusterIndex), moduleUid }, Date.now());
    Object.assign(work.metadata, { uid: randomUUID(), resourceVersion: '1', generation: 1 });
    return { ...work, status: buildWorkStatus(work, buildAgentReport()) };
  }
}
