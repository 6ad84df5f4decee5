import { WORKS } from '../model/names.js';
import { filterRecords, findCondition, type Manifest } from '../model/object.js';
import type { ManifestWork } from '../model/work.js';
import { encodeInstructions, type UpgradeInstructions } from '../upgrade/instructions.js';
import { buildAgentDeployment } from './deployment.js';
import {
  AGENT_NAME,
  AGENT_NAMESPACE,
  AGENT_WORK_LABEL,
  AGENT_WORK_NAME,
  REPORT_CONFIG_MAP,
  REPORT_KEY,
  UPGRADES_CONFIG_MAP,
  UPGRADES_KEY,
} from './names.js';
import { buildAgentRbac, buildWorkAgentRole, RBAC_GROUP, type CompanionType } from './rbac.js';

export interface AgentOptions {
  /** If absent, the work has only the work agent's permissions and the modules' namespaces. */
  image?: string | undefined;
  /** The names of Secrets in `AGENT_NAMESPACE` on the spoke. */
  pullSecrets?: readonly string[];
}

export interface AgentWorkInput extends AgentOptions {
  cluster: string;
  /** The `spokeNamespace` of each module that the cluster has or is about to get, in any order. */
  namespaces: Iterable<string>;
  /** The types of those modules' companions. */
  companionTypes?: readonly CompanionType[];
  /** The existing work's `companionResources`. A spoke may apply this work before it deletes a type's last companion. */
  retainedResources?: readonly string[] | undefined;
  /** If present, the agent gets these instructions, and the permissions to patch nodes and evict pods. */
  upgrades?: UpgradeInstructions | undefined;
}

const CREATE_ONLY = { type: 'CreateOnly' };

const AGENT_CONFIGS = [
  {
    resourceIdentifier: { group: '', resource: 'configmaps', name: REPORT_CONFIG_MAP, namespace: AGENT_NAMESPACE },
    // Any other strategy would erase the report at each resync.
    updateStrategy: CREATE_ONLY,
    feedbackRules: [{ type: 'JSONPaths', jsonPaths: [{ name: REPORT_KEY, path: `.data.${REPORT_KEY}` }] }],
    feedbackScrapeType: 'Watch',
  },
  {
    resourceIdentifier: { group: 'apps', resource: 'deployments', name: AGENT_NAME, namespace: AGENT_NAMESPACE },
    feedbackRules: [{ type: 'WellKnownStatus' }],
  },
];

/** Builds the ManifestWork that prepares a cluster for its modules and runs its agent. */
export function buildAgentWork(input: AgentWorkInput): ManifestWork {
  const { cluster, image, pullSecrets = [], companionTypes = [], upgrades } = input;
  const moduleNamespaces = [...new Set(input.namespaces)].sort();
  const workAgentRole = buildWorkAgentRole(moduleNamespaces, companionTypes, input.retainedResources);
  const namespaces = [
    // KMM's worker pods are privileged.
    ...moduleNamespaces.map((name) => buildNamespace(name, 'privileged')),
    ...(image ? [buildNamespace(AGENT_NAMESPACE, 'restricted')] : []),
  ];
  const namespaceIds = namespaces.map(({ metadata: { name } }) => ({ group: '', resource: 'namespaces', name }));
  // An orphaned object never gets an owner reference, so it also survives its removal from the work.
  const orphaningRules = [
    { group: RBAC_GROUP, resource: 'clusterroles', name: workAgentRole.metadata.name },
    ...namespaceIds,
  ];
  return {
    apiVersion: WORKS.apiVersion,
    kind: WORKS.kind,
    metadata: { name: AGENT_WORK_NAME, namespace: cluster, labels: { [AGENT_WORK_LABEL]: 'true' } },
    spec: {
      workload: {
        manifests: [workAgentRole, ...namespaces, ...(image ? buildAgentManifests(image, pullSecrets, upgrades) : [])],
      },
      manifestConfigs: [
        ...namespaceIds.map((resourceIdentifier) => ({ resourceIdentifier, updateStrategy: CREATE_ONLY })),
        ...(image ? AGENT_CONFIGS : []),
      ],
      deleteOption: { propagationPolicy: 'SelectivelyOrphan', selectivelyOrphans: { orphaningRules } },
    },
  };
}

function buildNamespace(name: string, securityLevel: string): Manifest {
  const labels = { 'pod-security.kubernetes.io/enforce': securityLevel };
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } };
}

function buildAgentManifests(
  image: string,
  pullSecrets: readonly string[],
  upgrades: UpgradeInstructions | undefined,
): Manifest[] {
  const buildConfigMap = (name: string, fields?: object): Manifest => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name, namespace: AGENT_NAMESPACE },
    ...fields,
  });
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: AGENT_NAME, namespace: AGENT_NAMESPACE } },
    ...buildAgentRbac(upgrades !== undefined),
    buildConfigMap(REPORT_CONFIG_MAP),
    buildAgentDeployment(image, pullSecrets, upgrades !== undefined),
    ...(upgrades
      ? [buildConfigMap(UPGRADES_CONFIG_MAP, { data: { [UPGRADES_KEY]: encodeInstructions(upgrades) } })]
      : []),
  ];
}

/** Returns the input for `parseReport`, or undefined if the agent's `work` has no report. */
export function getReportText(work: ManifestWork): unknown {
  const manifest = filterRecords(work.status?.resourceStatus?.manifests).find(
    ({ resourceMeta }) => resourceMeta?.kind === 'ConfigMap' && resourceMeta.name === REPORT_CONFIG_MAP,
  );
  // OCM keeps the feedback of a deleted object.
  if (findCondition(manifest?.conditions, 'Available')?.status === 'False') return undefined;
  return filterRecords(manifest?.statusFeedback?.values).find(({ name }) => name === REPORT_KEY)?.fieldValue?.string;
}
