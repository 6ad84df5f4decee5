import { createInterner } from '../memo.js';
import { filterRecords, type Manifest } from '../model/object.js';
import type { Revision } from '../plan/revision.js';
import type { WorkContent } from '../plan/work-content.js';
import { AGENT_NAMESPACE } from './names.js';
import { buildWorkAgentRole, type CompanionType } from './rbac.js';

/** What the agent work must provide for some modules. Interned, so equal values are identical. */
export interface SpokeRequirements {
  readonly namespaces: readonly string[];
  readonly companionTypes: readonly CompanionType[];
}

const internRequirements = createInterner<SpokeRequirements>();
const requirementsBySource = new WeakMap<Revision | WorkContent, SpokeRequirements>();
const permissionsByRequirements = new WeakMap<SpokeRequirements, ReadonlySet<string>>();

/** Skips values that are not strings, because a work's content can be edited externally. */
function createRequirements(namespaces: unknown[], companions: readonly CompanionType[]): SpokeRequirements {
  const validNamespaces = namespaces.filter((name) => typeof name === 'string');
  const typeEntries = companions
    .filter(({ apiVersion, kind }) => typeof apiVersion === 'string' && typeof kind === 'string')
    .map(({ apiVersion, kind }) => [`${apiVersion}/${kind}`, { apiVersion, kind }] as const);
  return internRequirements({
    namespaces: [...new Set(validNamespaces)].filter((name) => name && name !== AGENT_NAMESPACE).sort(),
    companionTypes: [...new Map(typeEntries)].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, type]) => type),
  });
}

export function getRevisionRequirements(revision: Revision): SpokeRequirements {
  return requirementsBySource.getOrInsertComputed(revision, () =>
    createRequirements([revision.spokeNamespace], revision.companions),
  );
}

export function getWorkRequirements(content: WorkContent): SpokeRequirements {
  return requirementsBySource.getOrInsertComputed(content, () =>
    createRequirements([content.module?.metadata?.namespace], content.companions),
  );
}

export function mergeRequirements(allRequirements: readonly SpokeRequirements[]): SpokeRequirements {
  const distinctRequirements = [...new Set(allRequirements)];
  if (distinctRequirements.length === 1) return distinctRequirements[0]!;
  return createRequirements(
    distinctRequirements.flatMap(({ namespaces }) => namespaces),
    distinctRequirements.flatMap(({ companionTypes }) => companionTypes),
  );
}

/** The entries of `listPermissions` that the work agent's role has if the agent work meets `requirements`. */
export function getRequiredPermissions(requirements: SpokeRequirements): ReadonlySet<string> {
  return permissionsByRequirements.getOrInsertComputed(requirements, ({ namespaces, companionTypes }) =>
    listPermissions(buildWorkAgentRole(namespaces, companionTypes)),
  );
}

/** Returns one entry for each rule of `role`, or for each of the rule's `resourceNames`. */
export function listPermissions(role: Manifest | undefined): ReadonlySet<string> {
  const rules = filterRecords((role as { rules?: Record<string, unknown>[] } | undefined)?.rules);
  return new Set(
    rules.flatMap(({ apiGroups, resources, resourceNames }) =>
      [resourceNames ?? ''].flat().map((name) => JSON.stringify([apiGroups, resources, name])),
    ),
  );
}
