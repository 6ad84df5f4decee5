import { formatRevision } from './inventory-text.js';
import type { Rollout } from './rollout.js';

/** Formatting of a rollout, shared by the CLI and the dashboard. */

const formatClusterCount = (count: number): string => `${count.toLocaleString('en')} cluster${count === 1 ? '' : 's'}`;

export const REMOVAL_CAUSES: Record<Rollout['heldRemovalClusters'][number]['cause'], string> = {
  deselected: 'The module no longer selects it',
  revision: 'The revision unmaps its kernel, can deselect nodes, or moves the Module',
};

export function formatApproval(approval: NonNullable<Rollout['approval']>): string {
  const { wave, clusters, followingWaves, nextApprovalWave } = approval;
  const followingClusterCount = followingWaves.reduce((sum, followingWave) => sum + followingWave.clusters, 0);
  const followingWaveNames = followingWaves.map(({ name }) => name).join(', ');
  return [
    `The revision is rolled out to ${formatClusterCount(clusters)} in wave ${wave}.`,
    followingClusterCount > 0 &&
      `If that wave passes, it continues to another ${formatClusterCount(followingClusterCount)} (${followingWaveNames}) with no further approval.`,
    nextApprovalWave !== null && `Wave ${nextApprovalWave} requires its own approval.`,
  ]
    .filter(Boolean)
    .join(' ');
}

export function formatRollbackProgress({ returned, pending }: NonNullable<Rollout['rollback']>): string {
  return `${returned.toLocaleString('en')} of ${formatClusterCount(returned + pending)} returned`;
}

const STOPPED_WAVE_PHASES: Partial<Record<Rollout['waves'][number]['phase'], string>> = {
  Open: 'Stopped',
  Waiting: 'NotReached',
  AwaitingApproval: 'NotReached',
};

/** In a halted or rolled back rollout, an unfinished wave is neither open nor waiting. */
export function formatWavePhase({ phase }: Rollout, wave: Rollout['waves'][number]): string {
  const isStopped = phase === 'Halted' || phase === 'RollingBack' || phase === 'RolledBack';
  return (isStopped && STOPPED_WAVE_PHASES[wave.phase]) || wave.phase;
}

/** Formats an entry of the action log, with its wave, cluster, removals or revision. */
export function formatAction({
  action,
  wave,
  cluster,
  removals,
  toRevision,
  toVersion,
  approvedRemovals,
}: Rollout['actions'][number]): string {
  if (!approvedRemovals)
    return [
      action,
      wave,
      cluster,
      removals && `removals ${removals}`,
      toRevision && `to ${formatRevision(toRevision, toVersion)}`,
    ]
      .filter(Boolean)
      .join(' ');
  const { clusters, examples } = approvedRemovals;
  const names = clusters > examples.length ? [...examples, '…'] : examples;
  return `${action} removal from ${formatClusterCount(clusters)} (${names.join(', ')})`;
}
