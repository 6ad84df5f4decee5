import { buildWork, type DesiredWork } from './desired-work.js';
import { toWorkView, type WorkView } from './work-view.js';

/** The work that the hub would have just after the write of `desiredWork`, before the spoke reports on it. */
export function predictWork(desiredWork: DesiredWork, now: number, existingWork: WorkView | undefined): WorkView {
  const work = buildWork(desiredWork, now, existingWork);
  const { manifestsHash, configsHash } = desiredWork.rendering.content;
  const hasSameSpec =
    existingWork?.content.manifestsHash === manifestsHash && existingWork.content.configsHash === configsHash;
  work.metadata.generation = (existingWork?.generation ?? 0) + (hasSameSpec ? 0 : 1);
  const view = toWorkView(work, now, existingWork);
  if (!existingWork) return view;
  if (hasSameSpec) return { ...view, status: existingWork.status, updateAppliedAt: existingWork.updateAppliedAt };
  // The feedback values remain, but no condition describes the new generation.
  const { counts, hasKmmFinalizer } = existingWork.status;
  return { ...view, status: { ...view.status, counts, hasKmmFinalizer } };
}
