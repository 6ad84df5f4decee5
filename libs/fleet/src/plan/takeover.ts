import { createBlockedFinding, type Finding } from '../health/health.js';
import { APPROVE_TAKEOVER_ANNOTATION } from '../model/names.js';
import type { DesiredModule } from './desired-module.js';
import { isRenderedFrom } from './plan.js';
import type { Rendering } from './revision.js';
import { isWrittenByKmmHub } from './work-content.js';
import type { WorkView } from './work-view.js';

/** Whether modfleet was not the last writer of the work. */
export function needsAdoption({ content, revision }: WorkView): boolean {
  return !content.hasFinalizerFeedback && revision === undefined;
}

/** Whether the change from `previousWork` to `work` is KMM-Hub overwriting a work that modfleet had written. */
export function isKmmHubOverwrite(work: WorkView, previousWork: WorkView): boolean {
  const isUpdate = work.uid === previousWork.uid && work.generation > previousWork.generation;
  return isUpdate && !needsAdoption(previousWork) && isWrittenByKmmHub(work.content);
}

/**
 * Blocks an unapproved adoption that would change the Module semantically, because any change can reload the driver.
 */
export function getTakeoverBlocker(
  desiredModule: DesiredModule,
  rendering: Rendering,
  work: WorkView,
): Finding | undefined {
  if (!needsAdoption(work) || desiredModule.annotations[APPROVE_TAKEOVER_ANNOTATION] === 'true') return undefined;
  if (isRenderedFrom(rendering.revision, work)) return undefined;
  const remedy = `edit the module, or annotate it ${APPROVE_TAKEOVER_ANNOTATION}=true`;
  return createBlockedFinding(
    'ChangeHeld',
    `Adopting the work would ${describeChange(rendering, work)}, which can reload the driver. To proceed, ${remedy}`,
    'takeover',
  );
}

function describeChange({ content }: Rendering, work: WorkView): string {
  for (const [kernel, image] of content.images) {
    const currentImage = work.content.images.get(kernel);
    if (currentImage !== undefined && currentImage !== image) return `change the image ${currentImage} to ${image}`;
  }
  return 'change the Module that KMM-Hub delivered';
}
