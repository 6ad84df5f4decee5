import { createWeakKeyMemo } from '#fleet/memo.js';
import type { TransitionRow } from './rows.js';
import { getAppliedRevision, type StoredImage, type StoredTargetDetail } from './stored-format.js';

/** Denormalized columns with fields of a target's detail, so that a filter need not read it. */

/** An entry of `transitions_intervals` is limited to 2,700 bytes, which include the names and the overhead of `jsonb`. */
const MAX_CAUSES_BYTES = 1000;
const MAX_INVENTORY_BYTES = 600;

/** `targets.image_names`. As in the `image` filter, only ASCII letters are case-insensitive. */
export const encodeImageNames = ({ images }: StoredTargetDetail): string => (images ? joinImageNames(images) : '');

/** Targets with equal images share one array. */
const joinImageNames = createWeakKeyMemo((images: StoredImage[]): string =>
  images
    .map(({ image }) => image)
    .join('\n')
    .replace(/[A-Z]/g, (letter) => letter.toLowerCase()),
);

/** The columns of the transition that replaces `detail`. Those that are too large for an index entry are absent. */
export function encodePreviousStateColumns(
  detail: StoredTargetDetail,
): Pick<TransitionRow, 'from_causes' | 'from_revision' | 'from_image_names'> {
  const causes = detail.findings.map(({ state, reason, component, subject, heldBy }) => ({
    state,
    reason,
    component,
    subject,
    heldBy,
  }));
  const [revision, imageNames] = [getAppliedRevision(detail) ?? '', encodeImageNames(detail)];
  const hasSmallInventory = Buffer.byteLength(revision + imageNames) <= MAX_INVENTORY_BYTES;
  return {
    from_causes: Buffer.byteLength(JSON.stringify(causes)) <= MAX_CAUSES_BYTES ? causes : undefined,
    from_revision: hasSmallInventory ? revision : undefined,
    from_image_names: hasSmallInventory ? imageNames : undefined,
  };
}
