import type { DesiredModule } from '../plan/desired-module.js';
import { hashJson, sortKeys } from '../plan/normalize.js';
import { restartWaves, updateRollout, type RolloutState, type Selection } from './state.js';
import { listClusters, type WaveProgress } from './wave-progress.js';

/** Memoizes the hashes by identity, because a `DesiredModule` and a Placement's cluster set are immutable. */
const hashCache = new WeakMap<DesiredModule | ReadonlySet<string>, string>();

/** `placedClusters` is undefined if the module has no Placement, or that has no decisions. */
export function getSelection(module: DesiredModule, placedClusters: ReadonlySet<string> | undefined): Selection {
  const computeHash = (value: unknown): string => hashJson(value).slice(0, 8);
  return {
    specHash: hashCache.getOrInsertComputed(module, () =>
      computeHash(sortKeys({ selector: module.selector, placementRef: module.policy?.placementRef })),
    ),
    placementHash:
      placedClusters && hashCache.getOrInsertComputed(placedClusters, () => computeHash([...placedClusters].sort())),
  };
}

/** While this is true, no cluster gets its first work: the next step decides whether it goes through the waves. */
export function isSelectionChanged({ selection: storedSelection }: RolloutState, selection: Selection): boolean {
  if (!storedSelection) return false;
  return storedSelection.specHash !== selection.specHash || storedSelection.placementHash !== selection.placementHash;
}

/**
 * Stores `selection`. The clusters that an edit adds, or that a Placement adds together, must wait for their wave, so
 * the waves start again. `waves` is empty if the module has no policy and its rollout is complete.
 */
export function trackSelection(
  state: RolloutState,
  selection: Selection,
  waves: readonly WaveProgress[],
  now: number,
): RolloutState {
  if (state.selection && !isSelectionChanged(state, selection)) return state;
  const { result, addedClusters } = state.rollout;
  const isFirstDelivery = state.stableRevisions.length === 0 && !state.lastCompletedRevision;
  const isEdited = state.selection?.specHash !== selection.specHash;
  // A promotion must not open a window for a removal that the edit causes.
  const updatedState = updateRollout({ ...state, selection }, isEdited ? { promotions: undefined } : {});
  if (!state.selection || (isFirstDelivery && !isEdited)) return updatedState;

  const newClusters = listClusters(waves, 'withoutWork').filter(({ name }) => !addedClusters?.has(name));
  const deliverableCount = newClusters.filter(({ blocker }) => blocker?.blocksWave !== false).length;
  if (isEdited ? newClusters.length === 0 : deliverableCount <= 1) return updatedState;
  const restartedState = result?.phase === 'Complete' ? restartWaves(updatedState, now) : updatedState;
  return updateRollout(restartedState, {
    addedClusters: new Set([...(addedClusters ?? []), ...newClusters.map(({ name }) => name)]),
    ...(!restartedState.rollout.result && { openedWaves: [], pendingApproval: undefined }),
  });
}
