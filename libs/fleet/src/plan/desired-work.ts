import { DELIVERED_AT_ANNOTATION, MODULE_LABEL, MODULES, REVISION_ANNOTATION, WORKS } from '../model/names.js';
import type { OwnerReference } from '../model/object.js';
import type { ManifestWork, WorkSpec } from '../model/work.js';
import { EQUIVALENT_GENERATIONS_ANNOTATION, extendEquivalentGenerations } from './equivalent-generations.js';
import type { Rendering } from './revision.js';
import type { WorkContent } from './work-content.js';
import type { WorkView } from './work-view.js';

/** Annotations to set. An undefined value removes the annotation. */
export type AnnotationEdits = Readonly<Record<string, string | undefined>>;

/** The desired state of one cluster's ManifestWork. */
export interface DesiredWork {
  rendering: Rendering;
  cluster: string;
  /** Undefined for offline rendering, where the module may not exist yet. */
  moduleUid?: string;
  annotations?: AnnotationEdits;
}

/** Whether `work` is semantically equal to the desired work, so that no write is needed. */
export function isWorkUpToDate(work: WorkView, { rendering, moduleUid, annotations }: DesiredWork): boolean {
  for (const key in annotations) if (work.annotations[key] !== annotations[key]) return false;
  return (
    work.content.manifestsHash === rendering.content.manifestsHash &&
    work.content.configsHash === rendering.content.configsHash &&
    work.revision === rendering.revision.id &&
    work.ownerUid === moduleUid
  );
}

/**
 * Builds the ManifestWork to create, or to replace `existingWork` with. Preserves metadata that other clients set on
 * `existingWork`.
 */
export function buildWork(desiredWork: DesiredWork, now: number, existingWork?: WorkView): ManifestWork {
  const { revision, content } = desiredWork.rendering;
  const deliveredAt = existingWork?.content.manifestsHash === content.manifestsHash ? existingWork.deliveredAt : now;
  const annotations = Object.entries<string | undefined>({
    ...existingWork?.annotations,
    ...desiredWork.annotations,
    ...(existingWork && getEquivalenceEdits(existingWork, content)),
    [REVISION_ANNOTATION]: content.isCreateOnly ? undefined : revision.id,
    [DELIVERED_AT_ANNOTATION]: new Date(deliveredAt).toISOString(),
  });
  return {
    apiVersion: WORKS.apiVersion,
    kind: WORKS.kind,
    metadata: {
      name: revision.name,
      namespace: desiredWork.cluster,
      ...(existingWork && {
        uid: existingWork.uid,
        resourceVersion: existingWork.resourceVersion,
        ...existingWork.preservedMetadata,
      }),
      labels: { ...existingWork?.preservedMetadata.labels, [MODULE_LABEL]: revision.name },
      annotations: Object.fromEntries(annotations.filter((entry): entry is [string, string] => entry[1] !== undefined)),
      ...(desiredWork.moduleUid && {
        ownerReferences: mergeOwnerReferences(revision.name, desiredWork.moduleUid, existingWork),
      }),
    },
    spec: buildSpec(desiredWork.rendering, existingWork),
  };
}

/** Adoption is a change: it removes KMM-Hub's `status`, and the old feedback lacks the finalizer. */
function keepsManifests({ content }: WorkView, { manifestsHash }: WorkContent): boolean {
  return content.manifestsHash === manifestsHash && content.hasFinalizerFeedback;
}

function getEquivalenceEdits(existingWork: WorkView, content: WorkContent): AnnotationEdits {
  if (!keepsManifests(existingWork, content)) return { [EQUIVALENT_GENERATIONS_ANNOTATION]: undefined };
  if (existingWork.content.configsHash === content.configsHash) return {};
  return { [EQUIVALENT_GENERATIONS_ANNOTATION]: extendEquivalentGenerations(existingWork) };
}

/** Keeps equivalent manifests exactly as they are, so that a write of metadata or feedback rules changes no Module. */
function buildSpec(rendering: Rendering, existingWork: WorkView | undefined): WorkSpec {
  const { content } = rendering;
  const spec = rendering.buildSpec();
  if (!existingWork || !keepsManifests(existingWork, content)) return spec;
  const { module, companions } = existingWork.content;
  return {
    ...spec,
    workload: { manifests: [module, ...companions, content.imageConfig].filter((manifest) => manifest !== undefined) },
  };
}

export function buildModuleOwnerReference(name: string, uid: string): OwnerReference {
  return { apiVersion: MODULES.apiVersion, kind: MODULES.kind, name, uid, controller: true, blockOwnerDeletion: true };
}

function mergeOwnerReferences(name: string, uid: string, existingWork: WorkView | undefined): OwnerReference[] {
  const otherOwners =
    existingWork?.preservedMetadata.ownerReferences?.filter((owner) => owner.uid !== existingWork.ownerUid) ?? [];
  return [...otherOwners, buildModuleOwnerReference(name, uid)];
}
