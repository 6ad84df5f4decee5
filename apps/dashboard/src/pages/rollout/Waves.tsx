import type { State } from '#contract/common.js';
import { formatWavePhase } from '#contract/rollout-text.js';
import type { Rollout } from '#contract/rollout.js';
import type { ReactNode } from 'react';
import { formatCount, formatNumber, toSentenceCase } from '../../ui/format';
import { StackedBar, type BarSegment } from '../../ui/states';

type Wave = Rollout['waves'][number];

const TONE_BY_WAVE_PHASE: Record<Wave['phase'], State> = {
  Waiting: 'Idle',
  AwaitingApproval: 'Blocked',
  Open: 'Progressing',
  Done: 'Healthy',
  Skipped: 'Idle',
  RollingBack: 'Progressing',
  RolledBack: 'Removing',
};

/** A wave that finished with no passed cluster is not shown as healthy. */
function getTone({ phase, passed, failed }: Wave): State {
  if (failed > 0) return 'Failed';
  return phase === 'Done' && passed === 0 ? 'Idle' : TONE_BY_WAVE_PHASE[phase];
}

const getSegments = (wave: Wave): BarSegment[] =>
  wave.rollback ? getRollbackSegments(wave.clusters, wave.rollback) : getRolloutSegments(wave);

const getRollbackSegments = (
  clusterCount: number,
  { returned, pending }: NonNullable<Wave['rollback']>,
): BarSegment[] => [
  { label: 'returned', tone: 'Removing', value: returned },
  { label: 'not returned yet', tone: 'Progressing', value: pending },
  { label: 'never updated', tone: 'Idle', value: clusterCount - returned - pending },
];

const getRolloutSegments = (wave: Wave): BarSegment[] => [
  { label: 'passed', tone: 'Healthy', value: wave.passed },
  { label: 'failed', tone: 'Failed', value: wave.failed },
  { label: 'in flight', tone: 'Progressing', value: wave.inFlight },
  { label: 'excused', tone: 'Unreachable', value: wave.excused },
  { label: 'waiting', tone: 'Idle', value: wave.waiting },
];

export function Waves(rollout: Rollout): ReactNode {
  const { waves } = rollout;
  if (waves.length === 0) return null;
  return (
    <ol className="waves" aria-label="Waves">
      {waves.map((wave) => (
        <li key={wave.name} data-tone={getTone(wave)}>
          <p>
            <b>{wave.name}</b> <span className="muted">{formatCount(wave.clusters, 'cluster')}</span>
            <span className="phase">{toSentenceCase(formatWavePhase(rollout, wave))}</span>
          </p>
          <StackedBar segments={getSegments(wave)} />
          <p className="meta">
            {getSegments(wave)
              .filter((segment) => segment.value > 0)
              .map((segment) => `${formatNumber(segment.value)} ${segment.label}`)
              .join(' · ')}
          </p>
        </li>
      ))}
    </ol>
  );
}
