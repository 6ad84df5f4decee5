import { getHostVolumeClaims, getAccessModeError } from '../claims/claims.js';
import { validateCompanions } from '../companions/validate.js';
import type { ManagedClusterModule } from '../model/module.js';
import { POLICIES } from '../model/names.js';
import type { Manifest } from '../model/object.js';
import { ACCESS_MODES, type AccessMode } from '../model/policy.js';
import { injectIntoModule } from '../secrets/inject.js';
import { formatList } from '../text.js';
import {
  acceptAnyValue,
  expectMaxItems,
  type FieldCheck,
  expectStrictObject,
  expectUniqueItems,
  expectArray,
  expectOneOf,
  validateDocument,
} from './checks.js';
import { Field, quoteText } from './field.js';
import { reportServiceError } from './injection.js';
import { checkDnsLabel, checkDnsSubdomain, createResourceShape } from './kubernetes.js';
import { VALIDATION_LIMITS } from './limits.js';
import { checkNodeUpgrade, NODES_PATH } from './node-upgrade.js';
import type { ValidationReport, ValidationRules } from './report.js';
import { expectIntOrPercent, checkKernelRelease, checkPin, checkRollout } from './rollout.js';
import { checkWorkSize, getKernelIndependentContent } from './work-size.js';

export interface PolicyValidationOptions {
  rules: ValidationRules;
  /** The module of the same name, if it exists and is valid. */
  module?: ManagedClusterModule;
  /** Valid modules that may run on the same nodes. */
  otherModules?: readonly ManagedClusterModule[];
  /** The stored object that the validated one replaces. Enables the update checks. */
  previousObject?: unknown;
}

const checkPolicy: FieldCheck = expectStrictObject(
  createResourceShape(POLICIES, {
    spec: expectStrictObject({
      pins: expectArray(checkPin, expectMaxItems(VALIDATION_LIMITS.pins)),
      rollout: checkRollout,
      maxRemovals: expectIntOrPercent(0),
      extraKernels: expectArray(checkKernelRelease, expectMaxItems(VALIDATION_LIMITS.extraKernels)),
      placementRef: expectStrictObject({ 'namespace!': checkDnsLabel, 'name!': checkDnsSubdomain }),
      hostVolumes: expectArray(
        expectStrictObject({ 'volume!': checkDnsLabel, 'accessMode!': expectOneOf(...ACCESS_MODES) }),
        expectUniqueItems('volume'),
      ),
      companions: acceptAnyValue,
    }),
  }),
);

/**
 * Validates any JSON as a ModulePolicy. With no errors, `object` matches that type, except that optional fields can be
 * null.
 */
export function validatePolicy(
  object: unknown,
  { rules, module, previousObject, otherModules = [] }: PolicyValidationOptions,
): ValidationReport {
  return validateDocument(object, (root) => {
    checkPolicy(root);
    const analysis = root.at('spec', 'rollout', 'analysis');
    if (rules.hasPrometheus === false && analysis.items.length > 0)
      analysis.addWarning('cannot be measured, so no cluster can pass: MODFLEET_PROMETHEUS_URL is not set');
    const companions = root.at('spec', 'companions');
    validateCompanions(companions, { rules, previousObject: new Field(previousObject).at(...companions.path).value });
    if (!module) return checkWorkSize(companions, companions.value);
    checkClaimedVolumes(root.at('spec', 'hostVolumes'), module);
    checkNodeUpgrade(root.at(...NODES_PATH), module, otherModules);
    checkCompanionsWithModule(companions, module);
  });
}

function checkClaimedVolumes(hostVolumes: Field, module: ManagedClusterModule): void {
  const claims = new Map(getHostVolumeClaims(module.spec.moduleSpec, undefined).map((claim) => [claim.volume, claim]));
  const volumeNames = formatList([...claims.keys()]) || 'none';
  for (const item of hostVolumes.items) {
    const [volume, mode] = [item.at('volume'), item.at('accessMode')];
    const claim = claims.get(volume.text);
    const modeError = claim && getAccessModeError({ ...claim, mode: mode.text as AccessMode });
    if (modeError) mode.addError(modeError);
    if (volume.text && !claim)
      volume.addError(`the module has no hostPath volume named ${quoteText(volume.text)} (it has ${volumeNames})`);
  }
}

function checkCompanionsWithModule(field: Field, module: ManagedClusterModule): void {
  if (!Array.isArray(field.value) || !field.isValid) return;
  reportServiceError(field, () =>
    checkWorkSize(field, getKernelIndependentContent(injectIntoModule(module, field.value as Manifest[]))),
  );
}
