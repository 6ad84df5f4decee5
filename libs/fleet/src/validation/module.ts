import { MODULE_COMPONENTS, type ManagedClusterModule } from '../model/module.js';
import * as names from '../model/names.js';
import type { Manifest } from '../model/object.js';
import { injectIntoModule } from '../secrets/inject.js';
import { PLUGIN_NAMES } from '../secrets/kmm-pods.js';
import {
  expectInteger,
  expectArray,
  expectObject,
  expectOneOf,
  formatSpellingHint,
  validateDocument,
} from './checks.js';
import { Field } from './field.js';
import { checkInjection, warnOnUnknownContainers } from './injection.js';
import { checkDnsLabel, checkLabels, createResourceShape } from './kubernetes.js';
import { checkModuleLoader, checkNamedReference } from './loader.js';
import { checkVersionChange } from './node-upgrade.js';
import { checkDevicePlugin, checkDra } from './plugin.js';
import { checkHostPaths, checkToleration } from './pod.js';
import { validatePolicy } from './policy.js';
import type { FieldPath, ValidationReport, ValidationRules } from './report.js';
import { checkReservedNames } from './reserved-names.js';
import { findForbiddenUpdate, type ForbiddenUpdate } from './update.js';
import { checkWorkSize, getKernelIndependentContent } from './work-size.js';

export interface ModuleValidationOptions {
  rules: ValidationRules;
  /** The stored object that the validated one replaces. Enables the update checks. */
  previousObject?: unknown;
  /**
   * A Module that is currently on a spoke. An update that is valid from it is allowed, to undo an edit that was never
   * delivered.
   */
  deliveredModule?: unknown;
  /** The policy of the same name, as unvalidated JSON. */
  policy?: unknown;
}

/** KMM builds a node label key from the name and namespace. This is the remainder of the key's 63 characters. */
const MAX_NAME_AND_NAMESPACE_LENGTH = 41;

const checkModuleSpec = expectObject(
  {
    'selector!': checkLabels,
    moduleLoader: checkModuleLoader,
    devicePlugin: checkDevicePlugin,
    dra: checkDra,
    imageRepoSecret: checkNamedReference,
    imageRebuildTriggerGeneration: expectInteger(),
    tolerations: expectArray(checkToleration),
  },
  (field) => {
    if (PLUGIN_NAMES.every((name) => field.at(name).isPresent))
      field.at('dra').addError('cannot be set together with devicePlugin');
    if (!MODULE_COMPONENTS.some((name) => field.at(name).isPresent))
      field.addWarning(`has no effect: it has no ${MODULE_COMPONENTS.join(' or ')}`);
  },
);

const checkHubModule = expectObject(
  createResourceShape(names.MODULES, {
    'spec!': expectObject({
      'selector!': checkLabels,
      'spokeNamespace!': checkDnsLabel,
      'moduleSpec!': checkModuleSpec,
    }),
  }),
);

const checkSpokeModule = expectObject(createResourceShape(names.SPOKE_MODULES, { 'spec!': checkModuleSpec }));

/**
 * Validates any JSON as a ManagedClusterModule. With no errors, `module` matches that type, except that optional fields
 * can be null.
 */
export function validateModule(module: unknown, options: ModuleValidationOptions): ValidationReport {
  return validateDocument(module, (root) => {
    checkHubModule(root);
    checkReservedNames(root.at('metadata', 'name'), root.at('spec', 'spokeNamespace'));
    checkSpokeRules(root, root.at('spec', 'moduleSpec'), root.at('spec', 'spokeNamespace'), options);
    checkKnownAnnotations(root.at('metadata', 'annotations'));
    checkPolicyCompatibility(root, options);
    if (root.isValid) checkVersionChange(root.at('spec', 'moduleSpec'), options);
  });
}

export function toValidModule(module: unknown, rules: ValidationRules): ManagedClusterModule | undefined {
  return validateModule(module, { rules }).errors.length === 0 ? (module as ManagedClusterModule) : undefined;
}

/** Validates a KMM Module that is applied directly to a spoke. */
export function validateSpokeModule(
  module: unknown,
  options: Omit<ModuleValidationOptions, 'policy'>,
): ValidationReport {
  return validateDocument(module, (root) => {
    checkSpokeModule(root);
    checkSpokeRules(root, root.at('spec'), root.at('metadata', 'namespace'), options);
  });
}

function checkSpokeRules(root: Field, spec: Field, namespace: Field, options: ModuleValidationOptions): void {
  const name = root.at('metadata', 'name');
  const totalLength = name.text.length + namespace.text.length;
  if (totalLength > MAX_NAME_AND_NAMESPACE_LENGTH) {
    name.addError(
      `the name and the spoke's namespace have ${totalLength} characters together, and KMM allows ${MAX_NAME_AND_NAMESPACE_LENGTH}`,
    );
  }
  for (const plugin of PLUGIN_NAMES) checkHostPaths(spec.at(plugin, 'volumes'), options.rules);
  checkUpdate(spec, namespace, options);
}

function checkUpdate(
  spec: Field,
  namespace: Field,
  { previousObject, deliveredModule }: ModuleValidationOptions,
): void {
  const desiredSpec = { spokeNamespace: namespace.text, moduleSpec: spec.value };
  const findForbiddenUpdateFrom = (
    module: unknown,
    namespacePath: FieldPath,
    specPath: FieldPath,
  ): ForbiddenUpdate | undefined => {
    const root = new Field(module);
    // `kubectl apply -n` supplies the namespace of a spoke's Module, so only one of the two objects may have it.
    const spokeNamespace = (namespace.text && root.at(...namespacePath).text) || namespace.text;
    return findForbiddenUpdate({ spokeNamespace, moduleSpec: root.at(...specPath).value }, desiredSpec);
  };
  const update = findForbiddenUpdateFrom(previousObject, namespace.path, spec.path);
  if (update && (!deliveredModule || findForbiddenUpdateFrom(deliveredModule, ['metadata', 'namespace'], ['spec'])))
    spec.at(...update.path).addError(`${update.cause}: delete the module and create it again`);
}

const KNOWN_ANNOTATIONS: string[] = [
  names.POLICY_ANNOTATION,
  names.INJECT_SECRET_ANNOTATION,
  names.SKIP_IMAGE_CHECK_ANNOTATION,
  names.APPROVE_TAKEOVER_ANNOTATION,
  names.APPROVE_DELETION_ANNOTATION,
];

function checkKnownAnnotations(annotations: Field): void {
  // A misspelled value is an error: it would let a change reach every cluster without a rollout.
  const policy = annotations.at(names.POLICY_ANNOTATION);
  if (policy.isPresent && policy.isValid) expectOneOf('required')(policy);
  for (const key of annotations.keys.filter((key) => !KNOWN_ANNOTATIONS.includes(key))) {
    const hint = formatSpellingHint(key, KNOWN_ANNOTATIONS);
    if (hint) annotations.at(key).addWarning(`is not an annotation that modfleet reads${hint}`);
  }
}

function checkPolicyCompatibility(root: Field, { rules, policy }: ModuleValidationOptions): void {
  const companionsField = new Field(policy).at('spec', 'companions');
  const hasValidCompanions = !companionsField.isPresent || validatePolicy(policy, { rules }).errors.length === 0;
  const companions = (hasValidCompanions && (companionsField.value as Manifest[] | undefined)) || [];
  const module = root.value as ManagedClusterModule;
  checkInjection(root, companions);
  const isPolicyPending = policy
    ? !hasValidCompanions
    : root.at('metadata', 'annotations', names.POLICY_ANNOTATION).isPresent;
  if (root.isValid && !isPolicyPending) warnOnUnknownContainers(root, companions);
  if (root.isValid)
    checkWorkSize(root.at('spec', 'moduleSpec'), getKernelIndependentContent(injectIntoModule(module, companions)));
  if (!policy || !root.isValid) return;
  // Policy errors are only warnings here, because the corrected policy may be applied after the module.
  for (const { field, message } of validatePolicy(policy, { rules, module }).errors) {
    root.addWarning(`changes are blocked until the ModulePolicy is corrected: ${field}: ${message}`);
  }
}
