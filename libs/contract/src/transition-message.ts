import { formatList } from '#fleet/text.js';
import type { Transition } from './reports.js';

/** Returns the transition's `message`, followed by the changes of findings and images that it does not include. */
export function formatTransitionMessage(transition: Transition): string {
  const { from, to, message, addedFindings, removedFindings, addedImages, removedImages } = transition;
  const hasSameHealth = from?.state === to?.state && from?.reason === to?.reason;
  const changes = [
    ...addedFindings.filter((finding) => finding.message !== message).map((finding) => `New: ${finding.message}`),
    ...(hasSameHealth ? removedFindings : []).map((finding) => `Resolved: ${finding.message}`),
    ...(from && addedImages.length > 0 ? [`Runs ${formatList(addedImages)}`] : []),
    ...(hasSameHealth && removedImages.length > 0 ? [`No longer runs ${formatList(removedImages)}`] : []),
  ];
  return [message, ...changes].join('. ');
}
