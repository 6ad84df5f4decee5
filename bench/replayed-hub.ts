import { randomUUID } from 'node:crypto';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { AGENT_WORK_NAME } from '#fleet/agent/names.js';
import { CLUSTERS, MODULE_LABEL, MODULES, WORKS } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import type { KubeApi, KubeObject, ListPage, Resource, ListScope, WatchRequest } from '#kube/client/api.js';
import { WatchDecoder } from '#kube/client/watch-decoder.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { buildWorkStatus, type ObservedModuleState } from '#simulator/work-status.js';
import type { BenchmarkEnvironment } from './environment.js';
import { getClusterName } from './objects.js';

const CHUNK_BYTES = 64 * 1024;
const PAGE_SIZE = 500;

/** False for the controller's other informers of works, which select agent works and probes. */
const isRecordedScope = ({ labelSelector }: ListScope): boolean => !labelSelector || labelSelector === MODULE_LABEL;

/** Serves objects recorded from a real API server, and replays changes to its works as watch stream bytes. */
export class ReplayedHub extends MemoryHub {
  /** Pages of JSON, in buffers so that they do not count toward the measured heap. */
  readonly #pages = new Map<Resource, Buffer[]>();
  #latestVersion = 2 ** 32;
  #replayedVersion = this.#latestVersion;
  #decoder: Pick<WatchDecoder<unknown>, 'write'> | undefined;
  #pendingReplay: Promise<void> | undefined;
  workCount = 0;

  /** Records the objects of `environment`, and repeats its clusters and their works up to `clusterCount` clusters. */
  static async fromEnvironment(environment: BenchmarkEnvironment, clusterCount: number): Promise<ReplayedHub> {
    const hub = new ReplayedHub();
    for (const resource of [MODULES, CLUSTERS, WORKS]) {
      const recordedObjects: KubeObject[] = [];
      await environment.listPages(resource, (items) => recordedObjects.push(...items));
      const objects =
        resource === MODULES
          ? recordedObjects
          : [...repeatClusters(recordedObjects, environment.clusterCount, clusterCount)];
      const pages = Map.groupBy(objects, (_, index) => Math.floor(index / PAGE_SIZE));
      hub.#pages.set(
        resource,
        [...pages.values()].map((items) => Buffer.from(JSON.stringify(items))),
      );
      if (resource === WORKS) hub.workCount = objects.length;
    }
    return hub;
  }

  override list<T extends KubeObject>(resource: Resource, query: Parameters<KubeApi['list']>[1]): Promise<ListPage<T>> {
    const pages = this.#pages.get(resource);
    if (!pages || !isRecordedScope(query)) return super.list(resource, query);
    const [pageIndex, isProbe] = [Number(query.continue ?? 0), query.fieldSelector !== undefined || query.limit === 1];
    const items = isProbe ? [] : (JSON.parse(pages[pageIndex]!.toString()) as T[]);
    const continueToken = !isProbe && pageIndex + 1 < pages.length ? String(pageIndex + 1) : undefined;
    return setImmediate({
      items,
      metadata: {
        resourceVersion: String(isProbe ? this.#latestVersion : this.#replayedVersion),
        continue: continueToken,
      },
    });
  }

  override async watch<T extends KubeObject>(
    resource: Resource,
    scope: ListScope,
    request: WatchRequest<T>,
  ): Promise<void> {
    if (!this.#pages.has(resource) || !isRecordedScope(scope)) return super.watch(resource, scope, request);
    if (resource === WORKS) this.#decoder = new WatchDecoder<T>((event) => request.onEvent(event));
    await sleep(request.timeoutSeconds * 1000, undefined, { signal: request.signal });
    await this.#pendingReplay;
  }

  /** Encodes one MODIFIED event per work, with the status of `report`. */
  encodeEvents(report: ObservedModuleState): Buffer {
    const lines = this.#pages.get(WORKS)!.map((page) => {
      const events = (JSON.parse(page.toString()) as ManifestWork[]).map((work) => {
        const metadata = { ...work.metadata, resourceVersion: String(++this.#latestVersion) };
        return `${JSON.stringify({ type: 'MODIFIED', object: { ...work, metadata, status: buildWorkStatus(work, report) } })}\n`;
      });
      return Buffer.from(events.join(''));
    });
    return Buffer.concat(lines);
  }

  replayEvents(bytes: Buffer): Promise<void> {
    return (this.#pendingReplay = this.#writeChunks(bytes));
  }

  async #writeChunks(bytes: Buffer): Promise<void> {
    for (let offset = 0; offset < bytes.length; offset += CHUNK_BYTES) {
      this.#decoder!.write(bytes.subarray(offset, offset + CHUNK_BYTES));
      await setImmediate();
    }
    this.#replayedVersion = this.#latestVersion;
  }
}

/** Yields, for each of `clusterCount` clusters, copies of the `objects` that belong to one of the recorded clusters. */
function* repeatClusters(objects: KubeObject[], recordedCount: number, clusterCount: number): Generator<KubeObject> {
  for (let index = 0; index < clusterCount; index++) {
    const recordedName = getClusterName(index % recordedCount);
    for (const object of objects) {
      const { name, namespace = name } = object.metadata;
      if (namespace !== recordedName || name === AGENT_WORK_NAME) continue;
      const objectCopy = JSON.parse(
        JSON.stringify(object).replaceAll(recordedName, getClusterName(index)),
      ) as KubeObject;
      objectCopy.metadata.uid = randomUUID();
      yield objectCopy;
    }
  }
}
