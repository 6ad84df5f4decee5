import type { WindowState } from '../windows/window-state.js';
import { hasFailed, updateRollout, type RolloutState } from './state.js';

/** A promotion expires, so that it cannot also admit an unrelated write weeks later, such as a removal. */
const PROMOTION_DURATION_MS = 3_600_000;

/** Lets `cluster` get the rollout's revision now, regardless of its windows and its wave. Returns the next state, or a rejection. */
export function promoteCluster(state: RolloutState, cluster: string, now: number): RolloutState | string {
  const { isPaused, promotions = [], skippedClusters } = state.rollout;
  if (hasFailed(state.rollout)) return 'The revision has failed: retry it, or edit the module.';
  if (isPaused) return 'The rollout is paused: resume it first.';
  const unexpiredPromotions = [...promotions].filter(([, expiresAt]) => now < expiresAt);
  return updateRollout(state, {
    promotions: new Map([...unexpiredPromotions, [cluster, now + PROMOTION_DURATION_MS]]),
    skippedClusters: skippedClusters?.difference(new Set([cluster])),
  });
}

/** The rollout's revision, if `cluster` was promoted and the rollout has neither failed nor been paused since. */
export function getPromotedRevision({ rollout }: RolloutState, cluster: string): string | undefined {
  return rollout.promotions?.has(cluster) && !rollout.isPaused && !hasFailed(rollout) ? rollout.revision : undefined;
}

/** Overrides `windowState` to open until the promotion of `cluster` expires, even if the cluster is unreachable. */
export function applyPromotion(
  windowState: WindowState,
  state: RolloutState | undefined,
  cluster: string,
  now: number,
): WindowState {
  const expiresAt = state?.rollout.promotions?.get(cluster) ?? -Infinity;
  if (now >= expiresAt || !windowState.isGoverned) return windowState;
  const closesAt = windowState.hold ? expiresAt : Math.max(expiresAt, windowState.closesAt);
  return { hold: undefined, closesAt, isGoverned: false, expiresAt };
}
