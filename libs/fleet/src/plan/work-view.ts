import { decodeNodeBaseline, type NodeBaseline } from '../health/node-baseline.js';
import { parseWorkStatus, type WorkStatus } from '../health/work-status.js';
import { createInterner } from '../memo.js';
import { DELIVERED_AT_ANNOTATION, MODULE_LABEL, MODULES, REVISION_ANNOTATION } from '../model/names.js';
import { parsePastTime, type Labels, type ObjectMeta } from '../model/object.js';
import type { ManifestWork } from '../model/work.js';
import { isWrittenByKmmHub, parseWorkContent, type WorkContent } from './work-content.js';

type PreservedMetadata = Pick<ObjectMeta, 'labels' | 'finalizers' | 'ownerReferences'>;

/** The projection of a ManifestWork that the rules use, with the metadata that an update must preserve. */
export interface WorkView {
  readonly name: string;
  readonly cluster: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly generation: number;
  readonly isDeleting: boolean;
  readonly annotations: Labels;
  readonly preservedMetadata: PreservedMetadata;
  /** Whether the module label equals the work's name. modfleet never modifies a work without it. */
  readonly hasModuleLabel: boolean;
  /** The UID of the owning module, which can be a deleted module of the same name. */
  readonly ownerUid: string | undefined;
  /** Undefined if KMM-Hub wrote the work last: it keeps modfleet's annotations, whatever spec it delivers. */
  readonly revision: string | undefined;
  readonly nodeBaseline: NodeBaseline | undefined;
  readonly content: WorkContent;
  readonly status: WorkStatus;
  readonly deliveredAt: number;
  /** When this process observed a generation change; 0 if it has not. Adoption changes this but not `deliveredAt`. */
  readonly specChangedAt: number;
  /**
   * When the last update was applied; Infinity while it is pending, and undefined for a first delivery. Node counts can
   * lag this time.
   */
  readonly updateAppliedAt: number | undefined;
}

const internMetadata = createInterner<PreservedMetadata>();
const internStatus = createInterner<WorkStatus>();

export function toWorkView(work: ManifestWork, now: number, cachedView?: WorkView): WorkView {
  const { name, namespace = '', uid = '', resourceVersion = '', generation = 0, annotations = {} } = work.metadata;
  const { labels, finalizers, ownerReferences } = work.metadata;
  const previousView = cachedView?.uid === uid ? cachedView : undefined;
  const isSameGeneration = previousView?.generation === generation;
  const content = isSameGeneration ? previousView.content : parseContentOrEmpty(work);
  const status = internStatus(parseWorkStatus(work, content));
  const preservedMetadata = internMetadata({ labels, finalizers, ownerReferences });
  const deliveredAt = getDeliveryTime(work.metadata, now, previousView);
  const revision = isWrittenByKmmHub(content)
    ? undefined
    : /^[0-9a-f]{8}$/.exec(annotations[REVISION_ANNOTATION] ?? '')?.[0];
  return {
    name,
    cluster: namespace,
    uid,
    resourceVersion,
    generation,
    isDeleting: work.metadata.deletionTimestamp !== undefined,
    annotations,
    preservedMetadata,
    hasModuleLabel: labels?.[MODULE_LABEL] === name,
    ownerUid: preservedMetadata.ownerReferences?.find((owner) => owner.kind === MODULES.kind && owner.name === name)
      ?.uid,
    revision,
    nodeBaseline: decodeNodeBaseline(annotations, revision),
    content,
    status,
    deliveredAt,
    specChangedAt: isSameGeneration ? previousView.specChangedAt : previousView ? now : 0,
    updateAppliedAt: previousView
      ? getUpdateAppliedTime(previousView, content, status, now)
      : estimateUpdateAppliedTime(generation, status, deliveredAt),
  };
}

/** Treats an unparsable spec, the result of an external edit, as empty, so that the work is rewritten. */
function parseContentOrEmpty({ spec }: ManifestWork): WorkContent {
  try {
    return parseWorkContent(spec);
  } catch {
    return parseWorkContent(undefined);
  }
}

function getDeliveryTime({ annotations, creationTimestamp }: ObjectMeta, now: number, previousView?: WorkView): number {
  const timestamp = annotations?.[DELIVERED_AT_ANNOTATION];
  if (previousView && previousView.annotations[DELIVERED_AT_ANNOTATION] === timestamp) return previousView.deliveredAt;
  return parsePastTime(timestamp, now) ?? parsePastTime(creationTimestamp, now) ?? now;
}

function getUpdateAppliedTime(
  previousView: WorkView,
  content: WorkContent,
  status: WorkStatus,
  now: number,
): number | undefined {
  const isUpdatePending =
    previousView.updateAppliedAt === Infinity || previousView.content.manifestsHash !== content.manifestsHash;
  if (!isUpdatePending) return previousView.updateAppliedAt;
  return status.isApplied ? now : Infinity;
}

/** Estimates `updateAppliedAt` when there is no previous view, as after a restart. */
function estimateUpdateAppliedTime(generation: number, status: WorkStatus, deliveredAt: number): number | undefined {
  if (generation <= 1) return undefined;
  return status.isApplied ? deliveredAt : Infinity;
}
