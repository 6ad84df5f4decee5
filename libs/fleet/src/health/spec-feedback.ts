import { listSpecFields } from '../plan/feedback.js';
import { FIRST_IMAGE_FEEDBACK, getRequiredFeedbackName, getStateFeedbackName } from '../plan/image-feedback.js';
import type { WorkContent } from '../plan/work-content.js';
import { sanitizeText } from '../text.js';
import type { WorkStatus } from './work-status.js';

type FeedbackValues = ReadonlyMap<string, unknown>;

/** Ignores a field that is absent from `values`, because the work agent may not have evaluated its path yet. */
export function findSpecDifference(values: FeedbackValues, content: WorkContent): string | undefined {
  if (content.isCreateOnly) return undefined;
  const field = listSpecFields(content.module?.spec).find(({ name, value }) => (values.get(name) ?? value) !== value);
  return field && `${sanitizeText(values.get(field.name), 300)} instead of ${sanitizeText(field.value, 300)}`;
}

/** `values` are those of the ModuleImagesConfig, which lists only the images of selected nodes. */
export function parseImageFeedback(
  values: FeedbackValues,
  content: WorkContent,
): Pick<WorkStatus, 'unpulledImages' | 'outdatedImage'> {
  const images = new Set(content.images.values());
  const unpulledImages = [...images].filter(
    (image) => values.has(getRequiredFeedbackName(image)) && values.get(getStateFeedbackName(image)) !== 'Exists',
  );
  const firstImage = values.get(FIRST_IMAGE_FEEDBACK);
  return {
    unpulledImages: unpulledImages.length > 0 ? unpulledImages.map((image) => sanitizeText(image)) : undefined,
    outdatedImage:
      typeof firstImage === 'string' && !images.has(firstImage) ? sanitizeText(firstImage, 300) : undefined,
  };
}
