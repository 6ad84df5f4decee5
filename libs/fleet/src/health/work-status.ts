import { formatCompanionName, getCompanionUnreadyMessage } from '../companions/feedback.js';
import { IMAGE_CONFIGS, SPOKE_MODULES } from '../model/names.js';
import { findCondition, filterRecords, type Manifest, type ObjectMeta } from '../model/object.js';
import type { ManifestStatus, ManifestWork } from '../model/work.js';
import type { WorkContent } from '../plan/work-content.js';
import { getFirstEquivalentGeneration } from '../plan/equivalent-generations.js';
import { COUNT_FIELDS, DELETION_FEEDBACK, FINALIZER_FEEDBACK } from '../plan/feedback.js';
import { sanitizeText } from '../text.js';
import type { ComponentCounts, NodeCounts } from './health.js';
import { findSpecDifference, parseImageFeedback } from './spec-feedback.js';

/** The validated and sanitized projection of the status that the work agent reports. Spoke data is untrusted. */
export interface WorkStatus {
  /** The Applied condition for the work's current generation; undefined until the work agent reports it. */
  isApplied: boolean | undefined;
  /** The spoke's error message, if `isApplied` is false. */
  applyError?: string;
  isModuleMissing: boolean;
  feedbackError?: string;
  /** Whether the Module has KMM's finalizer, which shows that KMM has reconciled it. */
  hasKmmFinalizer: boolean;
  /** Undefined until any generation of the Module has been applied on the spoke. */
  counts: ComponentCounts | undefined;
  isModuleTerminating?: boolean | undefined;
  /** The first difference between the spoke's Module and the work's, as `VALUE instead of VALUE`. */
  specDifference?: string | undefined;
  /** The work's driver images that selected nodes need, and that the spoke has not pulled. */
  unpulledImages?: string[] | undefined;
  /** A driver image that KMM uses, and that the work does not have. */
  outdatedImage?: string | undefined;
  /** The spoke has no ModuleImagesConfig type, as with an old KMM. */
  isImageConfigRejected?: boolean | undefined;
  unreadyCompanions?: { companion: string; message: string }[];
}

/** Twenty times the maximum cluster size that Kubernetes supports. */
const MAX_NODE_COUNT = 100_000;

export function parseWorkStatus({ metadata, status }: ManifestWork, content: WorkContent): WorkStatus {
  const allManifests = filterRecords(status?.resourceStatus?.manifests);
  const imageConfig = allManifests.find(({ resourceMeta }) => resourceMeta?.kind === IMAGE_CONFIGS.kind);
  const manifests = allManifests.filter((manifest) => manifest !== imageConfig);
  const module = manifests.find(({ resourceMeta }) => resourceMeta?.kind === SPOKE_MODULES.kind);
  const condition = findCondition(status?.conditions, 'Applied');
  // If the spoke's KMM has no ModuleImagesConfig type, only that manifest fails, and the Module still runs.
  const hasOnlyImageConfigFailed = getApplyStatus(imageConfig) === false && manifests.every(getApplyStatus);
  const isApplied = describesCurrentManifests(condition?.observedGeneration, metadata)
    ? hasOnlyImageConfigFailed || parseConditionStatus(condition?.status)
    : undefined;
  const values = getFeedbackValues(module);
  const isAvailable = parseConditionStatus(findCondition(module?.conditions, 'Available')?.status);
  const isOnSpoke = condition?.status === 'True' || isAvailable === true || values.size > 0;
  return {
    isApplied,
    applyError: isApplied === false ? getApplyError(manifests) || sanitizeText(condition?.message) : undefined,
    isModuleMissing: isApplied === true && isAvailable === false,
    feedbackError: getFeedbackError(module) ?? getInvalidCountError(values, content),
    hasKmmFinalizer: values.has(FINALIZER_FEEDBACK),
    counts: isOnSpoke
      ? Object.fromEntries(content.components.map((name) => [name, getNodeCounts(values, name)]))
      : undefined,
    isModuleTerminating: (isAvailable !== false && values.has(DELETION_FEEDBACK)) || undefined,
    isImageConfigRejected: hasOnlyImageConfigFailed || undefined,
    specDifference: findSpecDifference(values, content),
    ...(imageConfig && isReadable(imageConfig) && parseImageFeedback(getFeedbackValues(imageConfig), content)),
    unreadyCompanions:
      isApplied && content.companions.length > 0 ? getUnreadyCompanions(content.companions, manifests) : undefined,
  };
}

function describesCurrentManifests(observedGeneration: number | undefined, metadata: ObjectMeta): boolean {
  const { annotations, generation = NaN, deletionTimestamp } = metadata;
  // Deletion increments the generation, and the work agent does not apply a deleted work.
  const firstGeneration = getFirstEquivalentGeneration({
    annotations,
    generation: deletionTimestamp ? generation - 1 : generation,
  });
  return (
    typeof observedGeneration === 'number' && observedGeneration >= firstGeneration && observedGeneration <= generation
  );
}

const getApplyStatus = (manifest: ManifestStatus | undefined): boolean | undefined =>
  parseConditionStatus(findCondition(manifest?.conditions, 'Applied')?.status);

/** OCM keeps the last feedback values of an object that is missing or that the work agent may not read. */
const isReadable = (manifest: ManifestStatus): boolean =>
  findCondition(manifest.conditions, 'Available')?.status === 'True' && getFeedbackError(manifest) === undefined;

const parseConditionStatus = (status: string | undefined): boolean | undefined =>
  status === 'True' ? true : status === 'False' ? false : undefined;

function getFeedbackValues(manifest: ManifestStatus | undefined): Map<string, unknown> {
  const values = filterRecords(manifest?.statusFeedback?.values).filter(({ name }) => typeof name === 'string');
  return new Map(values.map(({ name, fieldValue }) => [name, fieldValue?.integer ?? fieldValue?.string ?? null]));
}

export function getApplyError(manifests: ManifestStatus[]): string {
  const appliedConditions = manifests.map(({ conditions }) => findCondition(conditions, 'Applied'));
  const messages = appliedConditions
    .filter((condition) => condition?.status === 'False')
    .map((condition) => sanitizeText(condition?.message));
  return sanitizeText(messages.join('; '));
}

function getFeedbackError(manifest: ManifestStatus | undefined): string | undefined {
  const syncedCondition = findCondition(manifest?.conditions, 'StatusFeedbackSynced');
  if (syncedCondition?.status === 'False')
    return sanitizeText(syncedCondition.message) || 'the work agent reported no reason';
  // Unknown means that the work agent could not read the object, so the feedback values are stale.
  const availableCondition = findCondition(manifest?.conditions, 'Available');
  return availableCondition?.status === 'Unknown'
    ? sanitizeText(availableCondition.message) || 'the work agent cannot read the object'
    : undefined;
}

const isCount = (value: unknown): value is number =>
  typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= MAX_NODE_COUNT;

function getInvalidCountError(values: Map<string, unknown>, { components }: WorkContent): string | undefined {
  for (const [name, value] of values) {
    if (isCount(value) || !components.some((component) => name.startsWith(`${component}.`))) continue;
    return `${sanitizeText(name, 60)} is ${sanitizeText(JSON.stringify(value), 40)}, which is not a valid node count`;
  }
  return undefined;
}

/** An absent value is 0, because KMM omits zero counts. */
function getNodeCounts(values: Map<string, unknown>, component: string): NodeCounts {
  const getCount = (field: keyof NodeCounts): number => {
    const value = values.get(`${component}.${COUNT_FIELDS[field]}`);
    return isCount(value) ? value : 0;
  };
  return { matching: getCount('matching'), desired: getCount('desired'), available: getCount('available') };
}

function getUnreadyCompanions(
  companions: readonly Manifest[],
  manifests: ManifestStatus[],
): WorkStatus['unreadyCompanions'] {
  return companions.flatMap((companion) => {
    const name = companion.metadata?.name;
    const status = manifests.find(
      ({ resourceMeta }) => resourceMeta?.kind === companion.kind && resourceMeta.name === name,
    );
    const label = formatCompanionName(companion);
    const feedbackError = getFeedbackError(status);
    const isMissing = findCondition(status?.conditions, 'Available')?.status === 'False';
    const message = isMissing
      ? `${label} is missing from the cluster`
      : feedbackError
        ? `The status of ${label} cannot be read: ${feedbackError}`
        : getCompanionUnreadyMessage(companion, getFeedbackValues(status));
    return message === undefined ? [] : [{ companion: label, message }];
  });
}
