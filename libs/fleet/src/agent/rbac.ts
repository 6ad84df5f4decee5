import { isDeepStrictEqual } from 'node:util';
import { API_VERSION_BY_KIND, guessGroupResource } from '../companions/kinds.js';
import { IMAGE_CONFIGS, NODE_CONFIGS, SPOKE_MODULES } from '../model/names.js';
import type { Manifest, ObjectMeta } from '../model/object.js';
import { Field } from '../validation/field.js';
import { AGENT_NAME, AGENT_NAMESPACE, REPORT_CONFIG_MAP, UPGRADES_CONFIG_MAP, WORK_AGENT_ROLE } from './names.js';

export type CompanionType = Pick<Manifest, 'apiVersion' | 'kind'>;

export const RBAC_GROUP = 'rbac.authorization.k8s.io';
const READ_VERBS = ['get', 'list', 'watch'];
const ALL_VERBS = [...READ_VERBS, 'create', 'update', 'patch', 'delete'];
/** The work agent has the `admin` ClusterRole, which can write every other built-in companion kind. */
const ADMIN_READ_ONLY_KINDS = new Set(['LimitRange', 'ResourceQuota']);

function buildRbacObject(kind: string, metadata: ObjectMeta, fields: object): Manifest {
  return { apiVersion: `${RBAC_GROUP}/v1`, kind, metadata, ...fields };
}

function buildBoundRole(kind: 'Role' | 'ClusterRole', metadata: ObjectMeta, rules: object[]): Manifest[] {
  return [
    buildRbacObject(kind, metadata, { rules }),
    buildRbacObject(`${kind}Binding`, metadata, {
      roleRef: { apiGroup: RBAC_GROUP, kind, name: metadata.name },
      subjects: [{ kind: 'ServiceAccount', name: AGENT_NAME, namespace: AGENT_NAMESPACE }],
    }),
  ];
}

const UPGRADE_RULES = [
  { apiGroups: [''], resources: ['nodes'], verbs: ['patch'] },
  { apiGroups: [''], resources: ['pods/eviction'], verbs: ['create'] },
];

/**
 * Grants list and watch on the evaluated resources, and get and patch on the report. `canUpgradeNodes` adds
 * `UPGRADE_RULES`.
 */
export function buildAgentRbac(canUpgradeNodes: boolean): Manifest[] {
  const watchedResources = {
    '': ['nodes', 'pods', 'serviceaccounts'],
    apps: ['daemonsets'],
    [SPOKE_MODULES.group]: [SPOKE_MODULES.plural, IMAGE_CONFIGS.plural, NODE_CONFIGS.plural],
    'resource.k8s.io': ['deviceclasses'],
  };
  const readRules = Object.entries(watchedResources).map(([group, resources]) => ({
    apiGroups: [group],
    resources,
    verbs: ['list', 'watch'],
  }));
  return [
    ...buildBoundRole('ClusterRole', { name: AGENT_NAME }, [...readRules, ...(canUpgradeNodes ? UPGRADE_RULES : [])]),
    ...buildBoundRole('Role', { name: AGENT_NAME, namespace: AGENT_NAMESPACE }, [
      { apiGroups: [''], resources: ['configmaps'], resourceNames: [REPORT_CONFIG_MAP], verbs: ['get', 'patch'] },
      { apiGroups: [''], resources: ['configmaps'], resourceNames: [UPGRADES_CONFIG_MAP], verbs: ['list', 'watch'] },
    ]),
  ];
}

/**
 * OCM aggregates this role into the work agent's, regardless of its ServiceAccount's name. Aggregation is cluster-wide, so only
 * `manage-kmm-modules`, which KMM's admission policy checks, can be limited to `namespaces`.
 */
export function buildWorkAgentRole(
  namespaces: readonly string[],
  companionTypes: readonly CompanionType[],
  retainedResources: readonly string[] = [],
): Manifest {
  const kmmGroups = [SPOKE_MODULES.group];
  const rules = [
    { apiGroups: kmmGroups, resources: [SPOKE_MODULES.plural], verbs: ALL_VERBS },
    { apiGroups: kmmGroups, resources: [IMAGE_CONFIGS.plural], verbs: READ_VERBS },
    // An empty `resourceNames` would match every namespace.
    ...(namespaces.length > 0
      ? [{ apiGroups: [''], resources: ['namespaces'], resourceNames: namespaces, verbs: ['manage-kmm-modules'] }]
      : []),
    ...buildCompanionRules(companionTypes, retainedResources),
  ];
  const labels = { 'open-cluster-management.io/aggregate-to-work': 'true' };
  return buildRbacObject('ClusterRole', { name: WORK_AGENT_ROLE, labels }, { rules });
}

function buildCompanionRules(types: readonly CompanionType[], retainedResources: readonly string[]): object[] {
  const qualifiedNames = types
    .filter(({ apiVersion, kind }) => API_VERSION_BY_KIND.get(kind) !== apiVersion || ADMIN_READ_ONLY_KINDS.has(kind))
    .map(guessGroupResource)
    .map(({ group, resource }) => `${group}/${resource}`);
  return [...new Set([...qualifiedNames, ...retainedResources])].sort().map(buildCompanionRule);
}

function buildCompanionRule(qualifiedName: string): object {
  const [group, resource] = qualifiedName.split('/');
  return { apiGroups: [group], resources: [resource], verbs: ALL_VERBS };
}

/** The `group/resource` of each companion rule in the work agent's `role`. Omits wildcards, and rules of any other form. */
export function listCompanionResources(role: Manifest | undefined): string[] {
  return new Field(role).at('rules').items.flatMap((rule) => {
    const qualifiedName = ['apiGroups', 'resources'].map((key) => rule.at(key).items[0]?.text).join('/');
    const isCompanionRule =
      /^[a-z\d.-]*\/[a-z\d]+$/.test(qualifiedName) &&
      qualifiedName !== `${SPOKE_MODULES.group}/${SPOKE_MODULES.plural}` &&
      isDeepStrictEqual(rule.value, buildCompanionRule(qualifiedName));
    return isCompanionRule ? [qualifiedName] : [];
  });
}
