import { getFixedApprovalReason } from './advance.js';
import type { ApprovalReport } from './report.js';
import type { Rollout } from './state.js';
import type { WaveProgress } from './wave-progress.js';

const countChangedClusters = (wave: WaveProgress): number => wave.countClusters('changesWork');

/** The clusters that the pending approval releases, directly and through the automatic waves after it. */
export function describeApproval(
  { pendingApproval, openedWaves }: Rollout,
  waves: readonly WaveProgress[],
): ApprovalReport | null {
  const index = waves.findIndex(({ name }) => name === pendingApproval?.wave);
  const wave = waves[index];
  if (!wave) return null;
  const laterWaves = waves.slice(index + 1).filter((laterWave) => countChangedClusters(laterWave) > 0);
  const nextApprovalWave = laterWaves.find(
    (laterWave) =>
      !openedWaves.includes(laterWave.name) &&
      getFixedApprovalReason(laterWave, waves.slice(0, waves.indexOf(laterWave))),
  );
  const followingWaves = laterWaves.slice(0, nextApprovalWave && laterWaves.indexOf(nextApprovalWave));
  return {
    wave: wave.name,
    clusters: countChangedClusters(wave),
    followingWaves: followingWaves.map((laterWave) => ({
      name: laterWave.name,
      clusters: countChangedClusters(laterWave),
    })),
    nextApprovalWave: nextApprovalWave?.name ?? null,
  };
}
