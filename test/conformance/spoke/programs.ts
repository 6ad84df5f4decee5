/** OCM's work agent and KMM's operator. */
import { RBAC_GROUP } from '#fleet/agent/rbac.js';
import { CONFIG_MAPS } from '#kube/client/resources.js';
import { createObject } from '#test/agent/spoke-server.js';
import type { Daemon } from '#test/daemon.js';
import { getFreePort } from '#test/free-port.js';
import type { KubeServer } from '#test/kube-server.js';
import { createProgram } from '#test/upstream-program.js';

const KLUSTERLET_NAMESPACE = 'open-cluster-management-agent';
const WORK_ACCOUNT = 'klusterlet-work-sa';
export const WORK_AGENT_USER = `system:serviceaccount:${KLUSTERLET_NAMESPACE}:${WORK_ACCOUNT}`;
const KMM_NAMESPACE = 'openshift-kmm';

const ALL_VERBS = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'];
/** The permissions that a klusterlet grants its work agent, besides `admin`, on the types that this spoke serves. */
const WORK_AGENT_RULES = [
  {
    apiGroups: ['work.open-cluster-management.io'],
    resources: ['', '/status', '/finalizers'].map((subresource) => `appliedmanifestworks${subresource}`),
    verbs: ALL_VERBS,
  },
  { apiGroups: ['authorization.k8s.io'], resources: ['subjectaccessreviews'], verbs: ['create'] },
  { apiGroups: [''], resources: ['namespaces'], verbs: ALL_VERBS },
  { apiGroups: [RBAC_GROUP], resources: ['rolebindings', 'clusterrolebindings'], verbs: ALL_VERBS },
  { apiGroups: [RBAC_GROUP], resources: ['roles', 'clusterroles'], verbs: [...ALL_VERBS, 'escalate', 'bind'] },
];

export async function createWorkAgent(cluster: string, hub: KubeServer, spoke: KubeServer): Promise<Daemon> {
  await spoke.createNamespace(KLUSTERLET_NAMESPACE);
  const token = await spoke.createServiceAccountToken(WORK_ACCOUNT, KLUSTERLET_NAMESPACE);
  await grantKlusterletPermissions(spoke);
  return createProgram('work', spoke, [
    'agent',
    `--spoke-cluster-name=${cluster}`,
    `--namespace=${KLUSTERLET_NAMESPACE}`,
    `--kubeconfig=${spoke.writeKubeconfig(token)}`,
    '--workload-source-driver=kube',
    `--workload-source-config=${hub.writeKubeconfig()}`,
    '--disable-leader-election',
    `--listen=127.0.0.1:${await getFreePort()}`,
  ]);
}

async function grantKlusterletPermissions(spoke: KubeServer): Promise<void> {
  const createRbacObject = (kind: string, name: string, fields: object): Promise<void> =>
    createObject(spoke.api, { apiVersion: `${RBAC_GROUP}/v1`, kind, metadata: { name }, ...fields });
  const clusterRoleSelectors = [{ matchLabels: { 'open-cluster-management.io/aggregate-to-work': 'true' } }];
  await spoke.grantRules(WORK_ACCOUNT, WORK_AGENT_RULES, KLUSTERLET_NAMESPACE);
  await createRbacObject('ClusterRole', 'work-aggregate', { aggregationRule: { clusterRoleSelectors } });
  for (const role of ['admin', 'work-aggregate']) {
    await createRbacObject('ClusterRoleBinding', `${WORK_ACCOUNT}:${role}`, {
      roleRef: { apiGroup: RBAC_GROUP, kind: 'ClusterRole', name: role },
      subjects: [{ kind: 'ServiceAccount', name: WORK_ACCOUNT, namespace: KLUSTERLET_NAMESPACE }],
    });
  }
}

/** The operator serves no webhook. It ignores a configuration that has an unknown field, and then uses its defaults. */
export async function createKmmOperator(spoke: KubeServer): Promise<Daemon> {
  const metadata = { name: 'kmm-config', namespace: KMM_NAMESPACE };
  const config = {
    healthProbeBindAddress: `127.0.0.1:${await getFreePort()}`,
    metrics: { bindAddress: '0' },
    leaderElection: { enabled: false },
  };
  await spoke.createNamespace(KMM_NAMESPACE);
  const configData = { 'controller_config.yaml': JSON.stringify(config) };
  await spoke.api.create(CONFIG_MAPS, { metadata, data: configData });
  return createProgram('kmm', spoke, [`--config=${metadata.name}`], {
    KUBECONFIG: spoke.writeKubeconfig(),
    KMM_MANAGED: '1',
    OPERATOR_NAMESPACE: KMM_NAMESPACE,
    RELATED_IMAGE_WORKER: 'registry.example.com/kmm/worker:1',
  });
}
