import type { Manifest } from '#contract/manifest/parse.js';
import { validateStatefulSet } from '#fleet/companions/validate.js';
import { MODULES, POLICIES, SPOKE_MODULES, WINDOWS } from '#fleet/model/names.js';
import type { ManagedClusterModule } from '#fleet/model/module.js';
import type { ModulePolicy } from '#fleet/model/policy.js';
import { formatSpellingHint } from '#fleet/validation/checks.js';
import { Field } from '#fleet/validation/field.js';
import { toValidModule, validateModule, validateSpokeModule } from '#fleet/validation/module.js';
import { NODES_PATH } from '#fleet/validation/node-upgrade.js';
import { validatePolicy } from '#fleet/validation/policy.js';
import type { ValidationReport, ValidationRules } from '#fleet/validation/report.js';
import { UsageError } from '../exit.js';

export interface IdentifiedManifest extends Manifest {
  kind: string;
  name: string;
  /** The kind to validate the object as. Undefined if modfleet has no rules for it. */
  knownKind?: string;
}

export interface ValidationResult {
  manifest: IdentifiedManifest;
  /** Undefined for a skipped object. */
  report?: ValidationReport;
  /** For a module, the policy of the same name. */
  policy?: ModulePolicy;
}

/**
 * Validates each manifest of a known kind, with the objects of the same name in `manifests` and `previousManifests`.
 */
export async function validateManifests(
  manifests: Manifest[],
  previousManifests: Manifest[],
  { hostPaths, companionKinds }: ValidationRules,
): Promise<ValidationResult[]> {
  const relativePath = hostPaths.find((path) => !path.startsWith('/'));
  if (relativePath) throw new UsageError(`--host-paths takes absolute paths, not ${relativePath}.`);
  const rules = { hostPaths, companionKinds };
  const identifiedManifests = manifests.map(identifyManifest);
  const [findInputObject, findPreviousObject] = [
    createNameLookup(identifiedManifests),
    createNameLookup(previousManifests.map(identifyManifest)),
  ];

  let validModules: ManagedClusterModule[] | undefined;
  const listValidModules = (): ManagedClusterModule[] =>
    (validModules ??= identifiedManifests.flatMap(
      ({ knownKind, object }) => (knownKind === MODULES.kind && toValidModule(object, rules)) || [],
    ));

  const results = identifiedManifests.map(async (manifest): Promise<ValidationResult> => {
    const { object, knownKind = '' } = manifest;
    const options = { rules, previousObject: findPreviousObject(knownKind, manifest) };
    switch (knownKind) {
      case MODULES.kind: {
        const policy = findInputObject(POLICIES.kind, manifest) as ModulePolicy | undefined;
        return {
          manifest,
          policy,
          report: validateModule(object, { ...options, policy: policy ?? findPreviousObject(POLICIES.kind, manifest) }),
        };
      }
      case POLICIES.kind: {
        const module = toValidModule(findInputObject(MODULES.kind, manifest), rules);
        const otherModules = new Field(object).at(...NODES_PATH).isPresent ? listValidModules() : [];
        return { manifest, report: validatePolicy(object, { ...options, module, otherModules }) };
      }
      case WINDOWS.kind: {
        // Imported lazily, because the cron parser is slow to load.
        const { validateWindow } = await import('#fleet/validation/window.js');
        return { manifest, report: validateWindow(object) };
      }
      case SPOKE_MODULES.kind:
        return { manifest, report: validateSpokeModule(object, options) };
      case 'StatefulSet':
        return { manifest, report: validateStatefulSet(object, options) };
      default:
        return { manifest };
    }
  });
  return Promise.all(results);
}

function identifyManifest(manifest: Manifest): IdentifiedManifest {
  const root = new Field(manifest.object);
  const [kind, apiVersion] = [root.at('kind').text, root.at('apiVersion').text];
  return { ...manifest, kind, name: root.at('metadata', 'name').text, knownKind: resolveKind(kind, apiVersion) };
}

/**
 * Tolerates a misspelled `kind` or `apiVersion`, so that the object fails validation instead of being skipped. Ignores
 * the Module kinds of other API groups.
 */
function resolveKind(kind: string, apiVersion: string): string | undefined {
  const [group = ''] = apiVersion.split('/');
  const isSimilarTo = (knownKind: string): boolean => formatSpellingHint(kind, [knownKind]) !== '';
  if (group === SPOKE_MODULES.group ? isSimilarTo('Module') : kind === 'Module' && /^$|kmm/.test(group))
    return 'Module';
  if (isSimilarTo('StatefulSet') && !group.includes('.')) return 'StatefulSet';
  if (group === WINDOWS.group ? isSimilarTo(WINDOWS.kind) : kind === WINDOWS.kind && /^$|^modfl/.test(group))
    return WINDOWS.kind;
  return [MODULES, POLICIES].find((resource) => resource.kind === kind || resource.group === group)?.kind;
}

/** Returns a lookup by kind and name. It prefers an object in the same file, and otherwise returns the last. */
function createNameLookup(
  identifiedManifests: IdentifiedManifest[],
): (kind: string, manifest: IdentifiedManifest) => unknown {
  const objects = new Map<string, unknown>();
  for (const { knownKind, name, file, object } of identifiedManifests) {
    objects.set(`${knownKind}/${name}`, object).set(`${knownKind}/${name}/${file}`, object);
  }
  return (kind, { name, file }) => objects.get(`${kind}/${name}/${file}`) ?? objects.get(`${kind}/${name}`);
}
