import type { ObjectMeta } from '../model/object.js';

/**
 * Set by a write that changes only a work's feedback rules. Its value `FIRST-LAST` is a range of generations with equal
 * manifests, so the work stays applied until the work agent reports on the last.
 */
export const EQUIVALENT_GENERATIONS_ANNOTATION = 'modfleet.io/equivalent-generations';

/** Returns the earliest generation with the current manifests. Another writer's edit invalidates the annotation. */
export function getFirstEquivalentGeneration({
  annotations,
  generation = 0,
}: Pick<ObjectMeta, 'annotations' | 'generation'>): number {
  const [firstGeneration, lastGeneration] =
    annotations?.[EQUIVALENT_GENERATIONS_ANNOTATION]?.split('-').map(Number) ?? [];
  return firstGeneration && lastGeneration === generation ? Math.min(firstGeneration, generation) : generation;
}

/** Returns the annotation's value for the generation that follows that of `metadata`. */
export function extendEquivalentGenerations(
  metadata: Required<Pick<ObjectMeta, 'annotations' | 'generation'>>,
): string {
  return `${getFirstEquivalentGeneration(metadata)}-${metadata.generation + 1}`;
}
