/** An agent drains nodes only after the rollout has admitted its cluster, so waves and `maxConcurrency` govern every drain. */
import { findModuleReport, isReportCurrent } from '../health/evidence.js';
import type { TargetDecision } from '../plan/decision.js';
import type { AnnotationEdits } from '../plan/desired-work.js';
import type { Rendering } from '../plan/revision.js';
import type { WorkView } from '../plan/work-view.js';

/** Set on a work. Its value is the `container.version` to which the agent may upgrade the cluster's nodes. */
const ADMISSION_ANNOTATION = 'modfleet.io/admitted-version';

/** The rollout's inputs to one cluster's admission. */
export interface AdmissionControl {
  /** Whether the rollout has assigned the work's revision to the cluster now. */
  isAssigned: boolean;
  /** Whether the rollout of the work's revision has not ended, and so limits the number of clusters in flight. */
  isInProgress: boolean;
  /** Whether an edit ended the rollout of the work's revision before that completed, which revokes its admissions. */
  isSuperseded: boolean;
}

type AdmissionTarget = Pick<TargetDecision, 'report' | 'nodeHold'>;

export function isAdmitted({ annotations, content }: WorkView): boolean {
  return content.version !== undefined && annotations[ADMISSION_ANNOTATION] === content.version;
}

/** Whether a node runs another version than that of `work`. Older KMM releases do not record a node's version. */
export function hasOutdatedNodes(work: WorkView, { report }: AdmissionTarget): boolean {
  const { version: expectedVersion } = work.content;
  const groups = findModuleReport(work, report)?.groups ?? [];
  return groups.some(
    ({ state, version = expectedVersion }) => state === 'AwaitingVersion' || version !== expectedVersion,
  );
}

/** Whether nodes of `work` need a drain that the rollout has not admitted. */
export function awaitsAdmission(work: WorkView, target: AdmissionTarget, { isSuperseded }: AdmissionControl): boolean {
  return work.content.version !== undefined && (isSuperseded || !isAdmitted(work)) && hasOutdatedNodes(work, target);
}

/** The annotation for a write of `rendering`. `control` is undefined unless the policy sets `rollout.nodes`. */
export function planAdmission(
  target: AdmissionTarget & Pick<TargetDecision, 'work'>,
  rendering: Rendering,
  control: AdmissionControl | undefined,
): AnnotationEdits {
  const { work } = target;
  const isGranted = work && control && grantsAdmission(work, target, rendering, control);
  return { [ADMISSION_ANNOTATION]: isGranted ? rendering.content.version : undefined };
}

function grantsAdmission(
  work: WorkView,
  target: AdmissionTarget,
  { revision, content }: Rendering,
  { isAssigned, isInProgress, isSuperseded }: AdmissionControl,
): boolean {
  // A delivered update already holds a `maxConcurrency` slot. An adoption changes no manifest, and holds none.
  if (revision.id !== work.revision && content.manifestsHash !== work.content.manifestsHash) return true;
  if (!hasOutdatedNodes(work, target)) {
    // No node needs a drain, so admission takes no slot. A node that later rejoins with an earlier version needs no
    // rollout.
    const moduleReport = findModuleReport(work, target.report);
    return isAdmitted(work) || (!!moduleReport && !content.isCreateOnly && isReportCurrent(moduleReport, work));
  }
  if (isSuperseded) return false;
  const { nodeHold } = target;
  if (!nodeHold) return isAdmitted(work) || isAssigned;
  // A held cluster releases its slot. An unreachable one keeps it, because its agent continues until its window ends.
  return isAdmitted(work) && (!isInProgress || nodeHold.reason === 'Unreachable');
}

/** Whether the action of `decision` starts or resumes the upgrade of the cluster's nodes. */
export function startsNodeUpgrade({ awaitsAdmission, action }: TargetDecision): boolean {
  return !!awaitsAdmission && action?.type === 'write' && !!action.desiredWork.annotations?.[ADMISSION_ANNOTATION];
}
