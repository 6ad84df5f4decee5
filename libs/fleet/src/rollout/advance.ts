import type { RolloutProgress } from './progress-index.js';
import { completeRollout, markStable, updateRollout, type RolloutState } from './state.js';
import { countClusters, type WaveProgress } from './wave-progress.js';

/** Opens waves in order, up to the first that is unfinished or requires approval. Completes the rollout after the last. */
export function openWaves(
  state: RolloutState,
  { waves, revisionCounts, departures, pendingRestore }: RolloutProgress,
): RolloutState {
  // Every wave counts, since a cluster that has the revision can be relabelled into a later one.
  const hasPendingResults = countClusters(waves, 'inFlight') + departures.length > 0 || pendingRestore !== undefined;
  for (const [index, wave] of waves.entries()) {
    const { openedWaves, pendingApproval } = state.rollout;
    if (!openedWaves.includes(wave.name)) {
      if (index > 0 && hasPendingResults) return state;
      const reason = getApprovalReason(wave, waves.slice(0, index));
      if (!reason) {
        state = updateRollout(state, { openedWaves: [...openedWaves, wave.name], pendingApproval: undefined });
      } else if (wave.countClusters('changesWork') > 0) {
        if (pendingApproval?.wave === wave.name && pendingApproval.reason === reason) return state;
        return updateRollout(state, { pendingApproval: { wave: wave.name, reason } });
      }
      // Otherwise there is nothing to approve. The wave stays closed, so a cluster that enters it later is not released.
    }
    if (!wave.isFinished) return state;
  }
  // If it completed while every cluster is blocked, they would all get the revision without analysis once unblocked.
  if (hasPendingResults || revisionCounts.get(state.rollout.revision).totalCount === 0) return state;
  return countClusters(waves, 'passed') > 0 ? markStable(completeRollout(state)) : completeRollout(state);
}

/** Returns why `wave` requires approval, or undefined if it opens automatically. */
function getApprovalReason(wave: WaveProgress, earlierWaves: readonly WaveProgress[]): string | undefined {
  const previousWave = findPreviousWave(earlierWaves);
  return (
    getFixedApprovalReason(wave, earlierWaves) ??
    (previousWave?.countClusters('passed') === 0 ? `no cluster of wave ${previousWave.name} has passed` : undefined)
  );
}

/** Returns why `wave` requires approval even if every cluster of `earlierWaves` passes. */
export function getFixedApprovalReason(wave: WaveProgress, earlierWaves: readonly WaveProgress[]): string | undefined {
  if (wave.approval === 'Manual') return 'the policy sets approval: Manual';
  if (earlierWaves.length === 0) return undefined;
  const previousWave = findPreviousWave(earlierWaves);
  if (!previousWave && countClusters(earlierWaves, 'exempt') > 0)
    return 'every cluster of the earlier waves is pinned or skipped, so none has passed the revision';
  if (!previousWave) return `wave ${earlierWaves[0]!.name} matches no cluster, so none has passed the revision`;
  if (wave.countClusters('changesVersion') > 0 && previousWave.countClusters('countsOnly') > 0) {
    return 'container.version changes, and counts do not show which version a node runs';
  }
  return undefined;
}

function findPreviousWave(earlierWaves: readonly WaveProgress[]): WaveProgress | undefined {
  return earlierWaves.findLast((earlierWave) => earlierWave.clusterCount > earlierWave.countClusters('exempt'));
}
