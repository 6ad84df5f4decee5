import { Agent, request } from 'undici';
import { IMAGE_CONFIGS, NODE_CONFIGS, SPOKE_MODULES } from '#fleet/model/names.js';
import type { ObjectMeta } from '#fleet/model/object.js';
import { buildSchemalessCrd } from '#kube/client/crd.js';
import { createObject } from '#test/agent/spoke-server.js';
import { defineKind, getCrd, installCrd } from '#test/crds.js';
import { startKubeServer, type KubeServer } from '#test/kube-server.js';

export const CLUSTER_CLAIMS = defineKind('cluster.open-cluster-management.io/v1alpha1', 'ClusterClaim');
const CLUSTER_VERSIONS = defineKind('config.openshift.io/v1', 'ClusterVersion');

/** Additional kinds that the work agent and KMM require at startup. */
const CLUSTER_SCOPED_KINDS = [
  CLUSTER_CLAIMS,
  CLUSTER_VERSIONS,
  defineKind('work.open-cluster-management.io/v1', 'AppliedManifestWork'),
];
const NAMESPACED_KINDS = [
  defineKind(SPOKE_MODULES.apiVersion, 'ModuleBuildSignConfig'),
  defineKind(SPOKE_MODULES.apiVersion, 'InitramfsModule'),
  defineKind('image.openshift.io/v1', 'ImageStream'),
  defineKind('build.openshift.io/v1', 'Build'),
];

const CONTROLLERS = [
  'clusterrole-aggregation',
  'daemonset',
  'deployment',
  'disruption',
  'garbage-collector',
  'namespace',
  'replicaset',
  'serviceaccount',
];

/** Starts a spoke's control plane, with the CRDs that an installation of KMM and of the klusterlet provides. */
export async function startSpokeControlPlane(): Promise<KubeServer> {
  const server = await startKubeServer({
    crds: false,
    apiServerFlags: ['--allow-privileged', '--enable-admission-plugins=ServiceAccount'],
  });
  const crds = [
    ...[SPOKE_MODULES, IMAGE_CONFIGS, NODE_CONFIGS].map(getCrd),
    ...CLUSTER_SCOPED_KINDS.map((kind) => buildSchemalessCrd(kind, 'Cluster')),
    ...NAMESPACED_KINDS.map((kind) => buildSchemalessCrd(kind, 'Namespaced')),
  ];
  await Promise.all(crds.map((crd) => installCrd(server.api, crd)));
  // Red Hat's KMM runs its DRA controller from OpenShift 4.21.
  await createObject(server.api, {
    apiVersion: CLUSTER_VERSIONS.apiVersion,
    kind: CLUSTER_VERSIONS.kind,
    metadata: { name: 'version' },
    status: { desired: { version: '4.21.0' } },
  });
  await server.startControllers(CONTROLLERS, ['--kube-api-qps=200', '--kube-api-burst=400']);
  return server;
}

/** Deletes a pod with no grace period, as the kubelet does once it has stopped the containers. `KubeApi` has no such option. */
export async function forceDeletePod(server: KubeServer, { name, namespace, uid }: ObjectMeta): Promise<void> {
  const dispatcher = new Agent({ connect: { ca: server.certificates.ca } });
  const { body } = await request(`${server.url}/api/v1/namespaces/${namespace}/pods/${name}`, {
    dispatcher,
    method: 'DELETE',
    headers: { authorization: `Bearer ${server.adminToken}`, 'content-type': 'application/json' },
    body: JSON.stringify({ gracePeriodSeconds: 0, preconditions: { uid } }),
  });
  await body.dump();
  await dispatcher.close();
}
