import { isDeepStrictEqual } from 'node:util';
import type { ManagedClusterModule } from '#fleet/model/module.js';
import { APPROVE_DELETION_ANNOTATION, MODULES, POLICIES, WINDOWS } from '#fleet/model/names.js';
import { formatCount } from '#fleet/text.js';
import { Field, formatIssue } from '#fleet/validation/field.js';
import { toValidModule, validateModule } from '#fleet/validation/module.js';
import { validatePolicy } from '#fleet/validation/policy.js';
import type { ValidationReport, ValidationRules } from '#fleet/validation/report.js';
import { getRollbackWarning } from '#fleet/validation/rollback.js';
import { validateWindow } from '#fleet/validation/window.js';
import { decideDeletion } from './deletion.js';
import type { FleetView } from './fleet-view.js';
import type { AdmissionRequest, AdmissionDecision } from './review.js';
import { getUnmappedKernelWarnings } from './unmapped-kernels.js';

export interface ValidationContext {
  rules: ValidationRules;
  fleet: FleetView;
}

/** Validates a create, update or delete of a module, policy or window, or the deletion of a CRD. */
export function decideValidation(request: AdmissionRequest, context: ValidationContext): AdmissionDecision {
  const { operation, subResource, object, oldObject } = request;
  const kind = request.kind?.kind;
  if (subResource) return {};
  if (operation === 'DELETE') return decideDeletion(request);
  if (operation === 'UPDATE' && isExemptUpdate(new Field(object), new Field(oldObject))) return {};
  if (kind === MODULES.kind) return decideModule(request, context);
  if (kind === WINDOWS.kind) return toDecision(validateWindow(object));
  return kind === POLICIES.kind ? decidePolicy(request, context) : {};
}

/** An invalid object must still allow finalizer and label changes, and its deletion must complete. */
function isExemptUpdate(object: Field, oldObject: Field): boolean {
  return (
    object.at('metadata', 'deletionTimestamp').isPresent ||
    isDeepStrictEqual(getValidatedFields(object), getValidatedFields(oldObject))
  );
}

function getValidatedFields(object: Field): unknown[] {
  const annotations = object.at('metadata', 'annotations');
  const modfleetKeys = annotations.keys.filter(
    (key) => key.startsWith('modfleet.io/') && key !== APPROVE_DELETION_ANNOTATION,
  );
  return [object.at('spec').value, Object.fromEntries(modfleetKeys.map((key) => [key, annotations.at(key).value]))];
}

const getName = (object: unknown): string => new Field(object).at('metadata', 'name').text;

function decideModule(
  { object, oldObject: previousObject }: AdmissionRequest,
  { rules, fleet }: ValidationContext,
): AdmissionDecision {
  const name = getName(object);
  const relatedObjects = {
    previousObject,
    policy: fleet.getPolicy(name),
    deliveredModule: fleet.getDeliveredModule(name),
  };
  const decision = toDecision(validateModule(object, { rules, ...relatedObjects }));
  if (!decision.denial && previousObject) {
    const module = object as ManagedClusterModule;
    const rollbackWarning = getRollbackWarning(module.spec, relatedObjects.deliveredModule);
    decision.warnings.unshift(
      ...(rollbackWarning ? [formatIssue(rollbackWarning)] : []),
      ...getUnmappedKernelWarnings(module, previousObject, fleet.getKernelCounts(name), rules),
    );
  }
  return decision;
}

function decidePolicy(
  { object, oldObject: previousObject }: AdmissionRequest,
  { rules, fleet }: ValidationContext,
): AdmissionDecision {
  const module = toValidModule(fleet.getModule(getName(object)), rules);
  return toDecision(validatePolicy(object, { rules, previousObject, module }));
}

function toDecision({ errors, warnings }: ValidationReport): AdmissionDecision & { warnings: string[] } {
  const lines = errors.map(formatIssue);
  const denial = lines.length > 1 ? [`${formatCount(lines.length, 'error')}:`, ...lines].join('\n  ') : lines[0];
  return { denial, warnings: warnings.map(formatIssue) };
}
