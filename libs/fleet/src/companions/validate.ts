import { formatList } from '../text.js';
import {
  type FieldCheck,
  expectArray,
  expectRecord,
  expectOneOf,
  expectLooseObject,
  formatSpellingHint,
  expectString,
  validateDocument,
} from '../validation/checks.js';
import { Field, quoteText } from '../validation/field.js';
import { checkMetadata } from '../validation/kubernetes.js';
import { checkHostPaths, warnOnOddCpuCount } from '../validation/pod.js';
import type { ValidationReport, ValidationRules } from '../validation/report.js';
import { checkReservedNames } from '../validation/reserved-names.js';
import { API_VERSION_BY_KIND, CLUSTER_SCOPED_KINDS } from './kinds.js';
import { checkStatefulSet } from './stateful-set.js';
import { checkImmutableFields } from './immutable-fields.js';
import { getContainerFields, checkDaemonSet, checkDeployment } from './workload.js';

export interface CompanionValidationOptions {
  rules: ValidationRules;
  /** The stored value that the validated one replaces, as unvalidated JSON. Enables the immutable field checks. */
  previousObject?: unknown;
}

const checkTypeAndMetadata = expectLooseObject({
  'apiVersion!': expectString(),
  'kind!': expectString(),
  'metadata!': checkMetadata,
});

const KIND_CHECKS: ReadonlyMap<string, FieldCheck> = new Map([
  ['ConfigMap', expectLooseObject({ data: expectRecord(expectString()), binaryData: expectRecord(expectString()) })],
  ['DaemonSet', checkDaemonSet],
  ['Deployment', checkDeployment],
  ['StatefulSet', checkStatefulSet],
]);

/** Validates a policy's `spec.companions`, if present. `previousObject` is the `spec.companions` of the stored policy. */
export function validateCompanions(companions: Field, { rules, previousObject }: CompanionValidationOptions): void {
  if (!companions.isPresent) return;
  const previousCompanionsByKey = new Map(
    new Field(previousObject).items.map((companion) => [getCompanionKey(companion), companion.value]),
  );
  const seenKeys = new Set<string>();
  expectArray((companion) => {
    checkManifest(companion, { rules, previousObject: previousCompanionsByKey.get(getCompanionKey(companion)) });
    checkKindAllowed(companion.at('kind'), rules);
    checkReservedNames(companion.at('metadata', 'name'), companion.at('metadata', 'namespace'));
    warnOnNamespace(companion.at('metadata', 'namespace'));
    if (seenKeys.has(getCompanionKey(companion)))
      companion.at('metadata', 'name').addError('duplicates the name of another companion of this kind');
    seenKeys.add(getCompanionKey(companion));
  })(companions);
}

/** Validates a standalone StatefulSet with the rules that apply to a companion. */
export function validateStatefulSet(object: unknown, options: CompanionValidationOptions): ValidationReport {
  return validateDocument(object, (root) => {
    expectOneOf('StatefulSet')(root.at('kind'));
    checkManifest(root, options);
  });
}

/** Returns `Kind/name`. The key omits the namespace, because all companions are delivered to `spokeNamespace`. */
const getCompanionKey = (companion: Field): string =>
  `${companion.at('kind').text}/${companion.at('metadata', 'name').text}`;

function checkManifest(manifest: Field, { rules, previousObject }: CompanionValidationOptions): void {
  checkSchema(manifest);
  for (const pod of findPodSpecs(manifest)) {
    checkHostPaths(pod.at('volumes'), rules);
    warnOnOddCpuCount(getContainerFields(pod));
  }
  // An invalid `previousObject` was never delivered to a spoke, so its immutable fields may still be corrected.
  const isUpdate = previousObject !== undefined && validateDocument(previousObject, checkSchema).errors.length === 0;
  if (isUpdate && manifest.isValid) checkImmutableFields(manifest, new Field(previousObject));
}

function checkSchema(manifest: Field): void {
  checkTypeAndMetadata(manifest);
  const [kind, apiVersion] = [manifest.at('kind').text, manifest.at('apiVersion')];
  const expectedApiVersion = API_VERSION_BY_KIND.get(kind);
  if (expectedApiVersion && apiVersion.isPresent && apiVersion.value !== expectedApiVersion)
    apiVersion.addError(`must be ${expectedApiVersion} for a ${kind}`);
  KIND_CHECKS.get(kind)?.(manifest);
}

/** Finds pod specs by their `containers` array, so that pod rules also apply to any kind added to `companionKinds`. */
function findPodSpecs(field: Field): Field[] {
  const nestedSpecs = [...field.items, ...field.keys.map((key) => field.at(key))].flatMap(findPodSpecs);
  return Array.isArray(field.at('containers').value) ? [field, ...nestedSpecs] : nestedSpecs;
}

function checkKindAllowed(kind: Field, { companionKinds }: ValidationRules): void {
  if (typeof kind.value !== 'string') return;
  if (CLUSTER_SCOPED_KINDS.has(kind.text))
    return kind.addError(`${kind.text} is cluster-scoped, and a companion must be namespaced`);
  if (companionKinds.includes(kind.text)) return;
  const allowedKinds = formatList(companionKinds, 20) || 'none';
  kind.addError(
    `${quoteText(kind.text)} is not an allowed kind of companion (${allowedKinds})${formatSpellingHint(kind.text, companionKinds)}`,
  );
}

function warnOnNamespace(namespace: Field): void {
  if (namespace.text) namespace.addWarning("is replaced by the module's spokeNamespace");
}
