import { formatRevision } from '#contract/inventory-text.js';
import { listActionRequests, listSkipRequests } from '#contract/rollout-requests.js';
import { formatApproval, formatRollbackProgress, formatWavePhase, REMOVAL_CAUSES } from '#contract/rollout-text.js';
import type { Rollout } from '#contract/rollout.js';
import { formatCount, formatList } from '#fleet/text.js';
import { alignColumns, formatFields, colorizeText, formatSection, formatTable, type Style } from '../terminal.js';
import { formatTimeWithAge } from '../time.js';

const PHASE_STYLES: Record<Rollout['phase'], Style> = {
  Progressing: 'blue',
  AwaitingApproval: 'yellow',
  Paused: 'yellow',
  Halted: 'red',
  RollingBack: 'red',
  RolledBack: 'red',
  Complete: 'green',
};

const WAVE_COUNT_FIELDS = ['clusters', 'waiting', 'inFlight', 'passed', 'failed', 'excused'] as const;

function formatSuggestedCommands(module: string, rollout: Rollout, hubFlags: string[]): string[] {
  return [...listActionRequests(rollout), ...listSkipRequests(rollout)].map(
    ({ action, body: { wave, removals, cluster, revision } }) => {
      const flags = Object.entries({ wave, removals, cluster, revision }).flatMap(([name, value]) =>
        value ? `--${name} ${value}` : [],
      );
      return `modfleet rollout ${action} ${module} ${[...flags, ...hubFlags].join(' ')}`;
    },
  );
}

function formatWaves(rollout: Rollout): string[] {
  const waves = rollout.waves.map((wave) => ({ ...wave, phase: formatWavePhase(rollout, wave) }));
  if (rollout.rollback) {
    const rows = waves.map(({ name, phase, clusters, failed, rollback: counts }) => [
      name,
      phase,
      clusters,
      failed,
      counts?.returned ?? 0,
      counts?.pending ?? 0,
    ]);
    return formatTable(['NAME', 'PHASE', 'CLUSTERS', 'FAILED', 'RETURNED', 'PENDING'], rows);
  }
  const rows = waves.map((wave) => [wave.name, wave.phase, ...WAVE_COUNT_FIELDS.map((field) => wave[field])]);
  return formatTable(['NAME', 'PHASE', 'CLUSTERS', 'WAITING', 'IN-FLIGHT', 'PASSED', 'FAILED', 'EXCUSED'], rows);
}

function formatAnalysis({ analysis }: Rollout): string[] {
  if (!analysis) return [];
  const { Passed, Failed, Unknown } = analysis.clusters;
  const rows = analysis.measurements.map(({ cluster, outcome, message }) => [cluster, outcome, message]);
  return [`Clusters: ${Passed} passed, ${Failed} failed, ${Unknown} unknown`, ...alignColumns(rows)];
}

export function formatRollout(module: string, rollout: Rollout & { stale: boolean }, hubFlags: string[]): string[] {
  const { phase, stale, heldRemovals, failures, approval, rollback } = rollout;
  const undoRevision = rollout.availableActions.includes('undo') ? rollout.rollbackRevision : null;
  const summary = formatFields({
    Phase: stale ? `${phase},Stale` : colorizeText(PHASE_STYLES[phase], phase),
    Message: rollout.message,
    Revision: formatRevision(rollout.revision, rollout.version),
    'Last good': rollout.lastGood && formatRevision(rollout.lastGood, rollout.lastGoodVersion),
    'Undo restores': undoRevision && formatRevision(undoRevision, rollout.rollbackVersion),
    Started: formatTimeWithAge(rollout.startedAt),
    'If approved': approval && formatApproval(approval),
    Rollback: rollback && formatRollbackProgress(rollback),
    Pinned: rollout.pinnedClusters > 0 ? formatCount(rollout.pinnedClusters, 'cluster') : null,
    Skipped: formatList(rollout.skippedClusters, 10) || null,
    'Pending removals': heldRemovals > 0 ? formatCount(heldRemovals, 'cluster') : null,
  });
  return [
    ...summary,
    ...formatSection('Waves', formatWaves(rollout)),
    ...formatSection('Metric gates', formatAnalysis(rollout)),
    ...formatSection('Failures', alignColumns(failures.map(({ cluster, message }) => [cluster, message]))),
    ...formatSection(
      'Not rolled back',
      alignColumns(rollout.pendingRollbacks.map(({ cluster, message }) => [cluster, message])),
    ),
    ...formatSection(
      'Excused',
      alignColumns(rollout.excusedClusters.map(({ cluster, message }) => [cluster, message])),
    ),
    ...formatSection(
      'Losing the driver, if approved',
      alignColumns(rollout.heldRemovalClusters.map(({ cluster, cause }) => [cluster, REMOVAL_CAUSES[cause]])),
    ),
    ...formatSection('Warnings', rollout.warnings),
    ...formatSection('Available actions', formatSuggestedCommands(module, rollout, hubFlags)),
  ];
}
