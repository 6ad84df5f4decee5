import type { NodeCounts } from '#fleet/health/health.js';
import type { ModuleComponent, ModuleSpec } from '#fleet/model/module.js';
import { IMAGE_CONFIGS, KMM_FINALIZER, SPOKE_MODULES } from '#fleet/model/names.js';
import type { Condition, Manifest } from '#fleet/model/object.js';
import type { ManifestStatus, ManifestWork } from '#fleet/model/work.js';
import { COUNT_FIELDS, DELETION_FEEDBACK, FINALIZER_FEEDBACK, listSpecFields } from '#fleet/plan/feedback.js';
import { FIRST_IMAGE_FEEDBACK, getRequiredFeedbackName, getStateFeedbackName } from '#fleet/plan/image-feedback.js';
import { formatTimestamp } from './write-rules.js';

export const WORK_FINALIZER = 'cluster.open-cluster-management.io/manifest-work-cleanup';

/** The state of a Module on a spoke, as observed by the OCM work agent. */
export interface ObservedModuleState {
  counts?: Partial<Record<ModuleComponent, NodeCounts>>;
  /** The Module's spec on the spoke. If undefined, the status feedback has no spec fields. */
  spec?: ModuleSpec;
  /** The images that selected nodes need, as the ModuleImagesConfig lists them. Default: none. */
  imageConfig?: { images: string[]; unpulledImages: string[] };
  /** The Module was deleted on the spoke, and KMM's finalizer blocks its removal. */
  isModuleTerminating?: boolean;
  /** KMM has not reconciled the Module. */
  isOperatorUnresponsive?: boolean;
  /** The error with which the spoke's API server rejected the Module. */
  applyError?: string;
  /** The Module does not exist on the spoke. Default: true if `applyError` is set and `counts` is not. */
  isModuleMissing?: boolean;
  /** The error from reading the Module's status feedback. */
  feedbackError?: string;
  /** The number of unavailable pods of each companion workload. */
  unavailableCompanionPodCount?: number;
}

type FeedbackValues = Record<string, number | string | undefined>;
type ConditionTuple = [type: string, isTrue: boolean, reason: string, message: string];

/** Builds the status that the work agent writes for the current generation of `work`. */
export function buildWorkStatus(
  work: ManifestWork,
  observedState: ObservedModuleState = {},
): NonNullable<ManifestWork['status']> {
  const { applyError, isModuleMissing = applyError !== undefined && !observedState.counts } = observedState;
  const manifests = work.spec?.workload?.manifests ?? [];
  const conditions: ConditionTuple[] = [
    applyError
      ? ['Applied', false, 'AppliedManifestWorkFailed', 'Failed to apply manifest work']
      : ['Applied', true, 'AppliedManifestWorkComplete', 'Apply manifest work complete'],
    isModuleMissing
      ? ['Available', false, 'ResourcesNotAvailable', `1 of ${manifests.length} resources are not available`]
      : ['Available', true, 'ResourcesAvailable', 'All resources are available'],
  ];
  return {
    conditions: conditions.map((condition) => buildCondition(work, condition, true)),
    resourceStatus: {
      manifests: manifests.map((manifest, ordinal) =>
        manifest.kind === SPOKE_MODULES.kind
          ? buildManifestStatus(work, ordinal, { ...observedState, isModuleMissing }, getModuleValues(observedState))
          : buildManifestStatus(
              work,
              ordinal,
              {},
              manifest.kind === IMAGE_CONFIGS.kind
                ? getImageValues(observedState)
                : getCompanionValues(manifest, observedState),
            ),
      ),
    },
  };
}

function buildManifestStatus(
  work: ManifestWork,
  ordinal: number,
  observedState: ObservedModuleState,
  values: FeedbackValues,
): ManifestStatus {
  const {
    apiVersion,
    kind,
    metadata: { name, namespace },
  } = work.spec!.workload!.manifests![ordinal]!;
  const [version, group = ''] = apiVersion.split('/').reverse();
  const resourceMeta = { group, version, kind, resource: `${kind.toLowerCase()}s`, name, namespace, ordinal };
  const requestedNames =
    observedState.isModuleMissing || observedState.feedbackError
      ? []
      : getFeedbackNames(work, resourceMeta.resource, name);
  // A JSON path to an omitted field yields no value, and Kubernetes omits a count of zero.
  const feedbackValues = requestedNames
    .filter((name) => values[name])
    .map((name) => ({ name, fieldValue: toFieldValue(values[name]) }));
  return {
    resourceMeta,
    conditions: getManifestConditions(observedState).map((condition) =>
      buildCondition(work, condition, condition[0] === 'Applied'),
    ),
    statusFeedback: feedbackValues.length > 0 ? { values: feedbackValues } : {},
  };
}

function getManifestConditions({ applyError, isModuleMissing, feedbackError }: ObservedModuleState): ConditionTuple[] {
  const appliedCondition: ConditionTuple = applyError
    ? ['Applied', false, 'AppliedManifestFailed', `Failed to apply manifest: ${applyError}`]
    : ['Applied', true, 'AppliedManifestComplete', 'Apply manifest complete'];
  if (isModuleMissing)
    return [appliedCondition, ['Available', false, 'ResourceNotAvailable', 'Resource is not available']];
  return [
    appliedCondition,
    ['Available', true, 'ResourceAvailable', 'Resource is available'],
    feedbackError
      ? ['StatusFeedbackSynced', false, 'StatusFeedbackSyncFailed', feedbackError]
      : ['StatusFeedbackSynced', true, 'StatusFeedbackSynced', ''],
  ];
}

function buildCondition(
  { metadata }: ManifestWork,
  [type, isTrue, reason, message]: ConditionTuple,
  hasObservedGeneration: boolean,
): Condition {
  const lastTransitionTime = metadata.creationTimestamp ?? formatTimestamp();
  const generationField = hasObservedGeneration && { observedGeneration: metadata.generation ?? 1 };
  return { type, status: isTrue ? 'True' : 'False', reason, message, lastTransitionTime, ...generationField };
}

interface ManifestConfig {
  resourceIdentifier?: { resource?: string; name?: string };
  feedbackRules?: { jsonPaths?: { name: string }[] }[];
}

function getFeedbackNames(work: ManifestWork, resource: string, name: string): string[] {
  const configs: ManifestConfig[] = work.spec?.manifestConfigs ?? [];
  const config = configs.find(
    ({ resourceIdentifier: identifier }) => identifier?.resource === resource && identifier.name === name,
  );
  return (config?.feedbackRules ?? []).flatMap(({ jsonPaths = [] }) => jsonPaths.map((path) => path.name));
}

function toFieldValue(value: FeedbackValues[string]): object {
  return typeof value === 'number' ? { type: 'Integer', integer: value } : { type: 'String', string: value };
}

function getModuleValues({
  counts = {},
  spec,
  isOperatorUnresponsive,
  isModuleTerminating,
}: ObservedModuleState): FeedbackValues {
  const values: FeedbackValues = { [FINALIZER_FEEDBACK]: isOperatorUnresponsive ? undefined : KMM_FINALIZER };
  if (isModuleTerminating) values[DELETION_FEEDBACK] = formatTimestamp(0);
  for (const { name, value } of listSpecFields(spec)) values[name] = value;
  for (const [component, nodeCounts] of Object.entries(counts)) {
    for (const [key, field] of Object.entries(COUNT_FIELDS))
      values[`${component}.${field}`] = nodeCounts[key as keyof NodeCounts];
  }
  return values;
}

function getImageValues({
  imageConfig: { images, unpulledImages } = { images: [], unpulledImages: [] },
}: ObservedModuleState): FeedbackValues {
  const values: FeedbackValues = { [FIRST_IMAGE_FEEDBACK]: images[0] };
  for (const image of images) {
    values[getRequiredFeedbackName(image)] = image;
    if (!unpulledImages.includes(image)) values[getStateFeedbackName(image)] = 'Exists';
  }
  return values;
}

/** Returns the status fields of all workload kinds. The companion's feedback rules select among them. */
function getCompanionValues(
  { kind, spec }: Manifest,
  { counts, unavailableCompanionPodCount = 0 }: ObservedModuleState,
): FeedbackValues {
  const nodeCount = Object.values(counts ?? {})[0]?.matching ?? 0;
  const podCount = kind === 'DaemonSet' ? nodeCount : ((spec as { replicas?: number } | undefined)?.replicas ?? 1);
  const availableCount = Math.max(podCount - unavailableCompanionPodCount, 0);
  return {
    ...{ generation: 1, observedGeneration: 1 },
    ...{ replicas: podCount, updatedReplicas: podCount, availableReplicas: availableCount },
    ...{ desiredNumberScheduled: podCount, currentNumberScheduled: podCount, updatedNumberScheduled: podCount },
    numberAvailable: availableCount,
  };
}
