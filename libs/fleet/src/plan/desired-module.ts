import { createBlockedFinding, type Finding } from '../health/health.js';
import type { ManagedClusterModule } from '../model/module.js';
import { POLICY_ANNOTATION } from '../model/names.js';
import { isRecord, type Labels, type Manifest } from '../model/object.js';
import type { ModulePolicy, PolicySpec } from '../model/policy.js';
import { formatList, sanitizeText } from '../text.js';
import { validateModule } from '../validation/module.js';
import { validatePolicy } from '../validation/policy.js';
import type { ValidationIssue, ValidationReport, ValidationRules } from '../validation/report.js';
import { Revision } from './revision.js';

/** The validated desired state of a module and its policy. */
export interface DesiredModule {
  readonly name: string;
  readonly uid: string;
  readonly generation: number;
  /** `uid/generation` of the policy, so it changes even if an edit keeps the revision. Null if there is no policy. */
  readonly policyVersion: string | null;
  readonly createdAt: number;
  readonly isDeleting: boolean;
  readonly annotations: Labels;
  /** Undefined if `spec.selector` is malformed. Undefined must not be treated as selecting every cluster. */
  readonly selector: Labels | undefined;
  readonly spokeNamespace: string;
  /** Whether the spec has a `moduleLoader`, even if it is invalid. */
  readonly hasLoader: boolean;
  /** Undefined if there is no policy, or if the policy or the module is invalid. */
  readonly policy: PolicySpec | undefined;
  /** The validation errors, under the name of the REST field. */
  readonly faults: ValidationIssue[];
  readonly warnings: ValidationIssue[];
  /**
   * The latest revision. Exactly one of `revision` and `blocker` is set. A blocker leaves all the module's works
   * unchanged.
   */
  readonly revision: Revision | undefined;
  readonly blocker: Finding | undefined;
}

export function toDesiredModule(
  object: Manifest,
  policyObject: Manifest | undefined,
  rules: ValidationRules,
): DesiredModule {
  const { name, uid = '', generation = 0, creationTimestamp, deletionTimestamp } = object.metadata;
  const annotations = object.metadata.annotations ?? {};
  const { selector, spokeNamespace, moduleSpec } = isRecord(object.spec) ? object.spec : {};
  return {
    name,
    uid,
    generation,
    policyVersion: policyObject ? `${policyObject.metadata?.uid}/${policyObject.metadata?.generation}` : null,
    createdAt: Date.parse(creationTimestamp ?? '') || Infinity,
    isDeleting: deletionTimestamp !== undefined,
    annotations,
    selector: isLabels(selector) ? selector : undefined,
    spokeNamespace: sanitizeText(spokeNamespace),
    hasLoader: isRecord(moduleSpec) && Boolean(moduleSpec.moduleLoader),
    ...evaluateModule(object as ManagedClusterModule, policyObject as ModulePolicy | undefined, rules),
  };
}

/** For a module that is restored before its policy. Without that, it would lose its companions, waves and Placement. */
export function blockUntilPolicyIsRestored(module: DesiredModule): DesiredModule {
  if (module.blocker || module.policy) return module;
  const message = `The module had a policy when the hub was backed up. Restore the ModulePolicy ${module.name}, or apply an empty one`;
  return { ...module, revision: undefined, blocker: createBlockedFinding('PolicyMissing', message) };
}

type ModuleEvaluation = Pick<DesiredModule, 'policy' | 'faults' | 'warnings' | 'revision' | 'blocker'>;

/**
 * Validates `module` and `policy`. An exception becomes an `InvalidSpec` blocker, so that the result for the previous
 * generation does not remain in effect.
 */
function evaluateModule(
  module: ManagedClusterModule,
  policy: ModulePolicy | undefined,
  rules: ValidationRules,
): ModuleEvaluation {
  const emptyEvaluation = { policy: undefined, revision: undefined };
  try {
    const { name, annotations = {} } = module.metadata;
    const issues = collectIssues(module, policy, rules);
    const blocker =
      getInvalidSpecBlocker(issues.faults) ?? (policy ? undefined : getMissingPolicyBlocker(name, annotations));
    if (blocker) return { ...issues, ...emptyEvaluation, blocker };
    return { ...issues, policy: policy && (policy.spec ?? {}), revision: Revision.fromModule(module, policy), blocker };
  } catch (error) {
    const errors = [
      { field: 'spec', message: sanitizeText(`validation failed with an internal error: ${String(error)}`) },
    ];
    return { faults: errors, warnings: [], ...emptyEvaluation, blocker: getInvalidSpecBlocker(errors) };
  }
}

const isLabels = (value: unknown): value is Labels =>
  isRecord(value) && Object.values(value).every((label) => typeof label === 'string');

function collectIssues(
  module: ManagedClusterModule,
  policy: ModulePolicy | undefined,
  rules: ValidationRules,
): Pick<DesiredModule, 'faults' | 'warnings'> {
  const moduleReport = validateModule(module, { rules });
  const policyReport =
    policy && moduleReport.errors.length === 0 ? validatePolicy(policy, { rules, module }) : undefined;
  const mergeIssues = (kind: keyof ValidationReport): ValidationIssue[] => [
    ...moduleReport[kind].map(({ field, message }) => ({ field, message })),
    ...(policyReport?.[kind] ?? []).map(({ field, message }) => ({ field: `policy: ${field}`, message })),
  ];
  return { faults: mergeIssues('errors'), warnings: mergeIssues('warnings') };
}

function getInvalidSpecBlocker(errors: ValidationIssue[]): Finding | undefined {
  if (errors.length === 0) return undefined;
  return createBlockedFinding(
    'InvalidSpec',
    sanitizeText(formatList(errors.map(({ field, message }) => `${field}: ${message}`))),
  );
}

function getMissingPolicyBlocker(name: string, annotations: Labels): Finding | undefined {
  if (annotations[POLICY_ANNOTATION] !== 'required') return undefined;
  return createBlockedFinding(
    'PolicyMissing',
    `The module requires a policy, and there is no ModulePolicy named ${name}`,
  );
}
