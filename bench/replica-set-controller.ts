import assert from 'node:assert/strict';
import { PLACEMENT_DECISIONS, WORKS } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import { Revision } from '#fleet/plan/revision.js';
import { buildWork } from '#fleet/plan/desired-work.js';
import { buildSchemalessCrd } from '#kube/client/crd.js';
import { defineKind, installCrd } from '#test/crds.js';
import { getFreePort } from '#test/free-port.js';
import { applyPlacementDecision } from '#test/rollout/spokes.js';
import { createProgram, startProgram } from '#test/upstream-program.js';
import { getResourcePath, type BenchmarkEnvironment } from './environment.js';
import { getClusterName, getKernelName } from './objects.js';
import type { DeliveryController } from './peer.js';
import { pollUntil } from './poll.js';

const REPLICA_SETS = defineKind(`${WORKS.group}/v1alpha1`, 'ManifestWorkReplicaSet');
const PLACEMENTS = defineKind(PLACEMENT_DECISIONS.apiVersion, 'Placement');
const PLACEMENT_METADATA = { name: 'fleet', namespace: 'default' };
/** As in OCM's placement controller. */
const CLUSTERS_PER_DECISION = 100;

interface ReplicaSet extends Manifest {
  status?: { summary?: { applied?: number } };
}

/** Starts OCM's ManifestWorkReplicaSet controller. It delivers the work that modfleet renders for the first kernel. */
export async function startReplicaSetController(
  environment: BenchmarkEnvironment,
  flags: string[],
): Promise<DeliveryController> {
  const { api, kube } = environment.hub;
  await createPlacement(environment);
  const program = createProgram('work', kube, [
    'manager',
    `--kubeconfig=${kube.writeKubeconfig()}`,
    `--namespace=${PLACEMENT_METADATA.namespace}`,
    `--listen=127.0.0.1:${await getFreePort()}`,
    '--disable-leader-election',
    ...flags,
  ]);
  await startProgram(program);

  const applyReplicaSet = (name: string, spec: object): Promise<ReplicaSet> => {
    const { apiVersion, kind } = REPLICA_SETS;
    return api.apply(REPLICA_SETS, { apiVersion, kind, metadata: { ...PLACEMENT_METADATA, name }, spec });
  };
  const getReplicaSet = (name: string): Promise<ReplicaSet> =>
    environment.kubeClient.getJson(getResourcePath(REPLICA_SETS, PLACEMENT_METADATA.namespace, name));
  // The status of an empty replica set shows that the controller's caches have synced.
  await applyReplicaSet('empty', {});
  await pollUntil(async () => assert((await getReplicaSet('empty')).status, program.logTail));

  return {
    pid: program.pid,
    applyModule: (module) => {
      const rendering = Revision.fromModule(module).renderForKernels([getKernelName(0)]);
      const { spec } = buildWork({ rendering, annotations: {}, cluster: '', moduleUid: '' }, Date.now());
      const placementRefs = [{ name: PLACEMENT_METADATA.name, rolloutStrategy: { type: 'All' } }];
      return applyReplicaSet(module.metadata.name, { manifestWorkTemplate: spec, placementRefs });
    },
    getWorkingClusterCount: async (name) => (await getReplicaSet(name)).status?.summary?.applied ?? 0,
    [Symbol.asyncDispose]: () => program.kill(),
  };
}

/** Creates the controller's CRDs, and a Placement whose decisions list every cluster. */
async function createPlacement({ hub: { api }, clusterCount }: BenchmarkEnvironment): Promise<void> {
  for (const kind of [REPLICA_SETS, PLACEMENTS]) await installCrd(api, buildSchemalessCrd(kind, 'Namespaced'));
  await api.create(PLACEMENTS, {
    apiVersion: PLACEMENTS.apiVersion,
    kind: PLACEMENTS.kind,
    metadata: PLACEMENT_METADATA,
  });
  const status = { numberOfSelectedClusters: clusterCount };
  await api.patch(PLACEMENTS, PLACEMENT_METADATA, { status }, { subresource: 'status' });
  const clusters = Array.from({ length: clusterCount }, (_, index) => getClusterName(index));
  const decisions = Map.groupBy(clusters, (_, index) => Math.floor(index / CLUSTERS_PER_DECISION));
  for (const [index, names] of decisions) await applyPlacementDecision(api, PLACEMENT_METADATA.name, index, names);
}
