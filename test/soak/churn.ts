import { setTimeout as sleep } from 'node:timers/promises';
import type { ManifestWork } from '#fleet/model/work.js';
import { MODULES, WORKS } from '#fleet/model/names.js';
import { hasStatus } from '#kube/client/api.js';
import { buildModule, buildPolicy } from '#simulator/objects.js';
import { buildWorkStatus, type ObservedModuleState } from '#simulator/work-status.js';
import type { SeededRandom } from '#simulator/random.js';
import { waitUntil } from '#test/wait-until.js';
import { createLoadedReport, type TestHub } from '#test/hub.js';
import type { Round } from './check-works.js';
import {
  getImageTemplate,
  MAPPED_KERNEL_PATTERN,
  RINGS,
  type ClusterModel,
  type ModuleModel,
  type FleetModel,
} from './model.js';

const NODE_COUNTS = [5, 3, 5, 4, 0];

/** A cluster's matching node count is constant, because the reference model does not track node loss. */
function listReports(cluster: string): ObservedModuleState[] {
  const nodeCount = NODE_COUNTS[Number(cluster.split('-')[1]) % NODE_COUNTS.length]!;
  const loadedReports = [0, 0, 1, 2].map((unavailableCount) =>
    createLoadedReport(nodeCount, nodeCount, Math.max(0, nodeCount - unavailableCount)),
  );
  return [...loadedReports, { applyError: 'denied' }];
}

/** The reference model expects every edit to reach all clusters, so the policy has no limits. */
const UNLIMITED_POLICY = { maxRemovals: '100%', rollout: { soak: '0s', maxFailures: 1_000_000 } };

/** Exceeds the longest injected outage of the hub. */
const WRITE_TIMEOUT_MS = 120_000;

export async function populateHub(hub: TestHub, { modules, clusters }: FleetModel): Promise<void> {
  for (const [name, cluster] of Object.entries(clusters)) {
    await hub.addCluster(name, { kernels: cluster.kernels });
    await setRings(hub, name, cluster);
  }
  for (const [name, module] of Object.entries(modules)) {
    await hub.apply(buildPolicy(name, UNLIMITED_POLICY));
    await setModule(hub, name, module);
  }
}

/** An idempotent write, which is retried until it succeeds. */
export type Edit = () => Promise<unknown>;

/** Returns the edits that change `previousModel` into `nextModel`. */
export function listEdits(hub: TestHub, { previousModel, nextModel }: Round): Edit[] {
  const edits: Edit[] = [];
  for (const [name, module] of Object.entries(nextModel.modules)) {
    if (module !== previousModel.modules[name]) edits.push(() => setModule(hub, name, module));
  }
  for (const [name, cluster] of Object.entries(nextModel.clusters)) {
    const { kernels, isOnline, rings } = cluster;
    if (rings !== previousModel.clusters[name]!.rings) edits.push(() => setRings(hub, name, cluster));
    else if (cluster !== previousModel.clusters[name])
      edits.push(() => hub.updateClusterStatus(name, { kernels, isAvailable: isOnline }));
  }
  return edits;
}

/** Applies `edits` at random times within `durationMs`. */
export async function applyEdits(edits: Edit[], random: SeededRandom, durationMs: number): Promise<void> {
  await Promise.all(
    edits.map((applyEdit) => sleep(random.nextFloat() * durationMs).then(() => waitUntil(applyEdit, WRITE_TIMEOUT_MS))),
  );
}

/** Writes random work statuses until `signal` aborts. Returns the number of successful writes. */
export async function reportStatuses(
  hub: TestHub,
  { modules, clusters }: FleetModel,
  random: SeededRandom,
  signal: AbortSignal,
): Promise<number> {
  let reportCount = 0;
  while (!signal.aborted) {
    const [name, namespace] = [random.pickItem(Object.keys(modules)), random.pickItem(Object.keys(clusters))];
    try {
      const work = await hub.api.get<ManifestWork>(WORKS, { name, namespace });
      if (!work) continue;
      await hub.api.replace(
        WORKS,
        { ...work, status: buildWorkStatus(work, random.pickItem(listReports(namespace))) },
        { subresource: 'status' },
      );
      reportCount++;
    } catch {
      // The hub is unavailable, or the work's resourceVersion has changed.
    }
    await sleep(20);
  }
  return reportCount;
}

function setRings(hub: TestHub, name: string, { rings }: ClusterModel): Promise<void> {
  return hub.labelCluster(name, Object.fromEntries(RINGS.map((ring) => [ring, rings.includes(ring) ? 'true' : null])));
}

async function setModule(hub: TestHub, name: string, module: ModuleModel | undefined): Promise<void> {
  if (module) {
    await hub.apply(
      buildModule(name, {
        selector: { [module.ring]: 'true' },
        regexp: MAPPED_KERNEL_PATTERN,
        image: getImageTemplate(name, module),
      }),
    );
  } else if (await hub.api.get(MODULES, { name })) {
    await hub
      .deleteModule(name)
      .catch((error: unknown) => (hasStatus(error, 404) ? undefined : Promise.reject(error as Error)));
  }
}
