import type { RolloutSpec } from '../model/policy.js';
import type { AnalysisCriteria } from './analysis.js';
import type { ClusterRolloutStatus } from './cluster-status.js';
import { resolveLimits } from './limits.js';

/** The progress deadline of one delivery. In memory only. Times are wall-clock times, corrected for clock steps. */
export interface DeadlineTimer {
  /** When the cluster got the revision or, if it has passed since, when it regressed. */
  readonly startedAt: number;
  /** The start of the uninterrupted period in which this process has analyzed the delivery. */
  readonly observedSince: number;
  readonly progress: 'pending' | 'passed' | 'regressed';
  /** Undefined while the timer runs. */
  readonly stoppedAt?: number | undefined;
}

/** The timer after the status of a cluster changes at `now`. */
export function updateDeadlineTimer(
  previousStatus: ClusterRolloutStatus | undefined,
  { revision, deliveredAt, condition }: Pick<ClusterRolloutStatus, 'revision' | 'deliveredAt' | 'condition'>,
  spec: RolloutSpec | undefined,
  now: number,
): DeadlineTimer {
  if (!previousStatus || previousStatus.revision !== revision || previousStatus.deliveredAt !== deliveredAt) {
    // A cluster that is healthy when this process first observes it may have passed before a restart, if it had time to soak.
    const mayHavePassed =
      !previousStatus && condition === 'healthy' && deliveredAt + resolveLimits(spec, 0).soakMs <= now;
    return {
      startedAt: Math.min(deliveredAt, now),
      observedSince: now,
      progress: mayHavePassed ? 'passed' : 'pending',
    };
  }
  const { timer } = previousStatus;
  if (timer.progress === 'passed' && condition !== 'healthy')
    return { ...timer, startedAt: now, progress: 'regressed' };
  return timer;
}

/** Stops `timer` at `now`, or restarts it with its remaining time. */
export function setTimerStopped(
  timer: DeadlineTimer,
  isStopped: boolean,
  { attemptStartedAt }: { attemptStartedAt: number },
  now: number,
): DeadlineTimer {
  const { stoppedAt, observedSince } = timer;
  if (isStopped === (stoppedAt !== undefined)) return timer;
  if (stoppedAt === undefined) return { ...timer, stoppedAt: now };
  const addStoppedTime = (time: number): number => time + now - Math.max(stoppedAt, time);
  return {
    startedAt: addStoppedTime(Math.max(timer.startedAt, attemptStartedAt)),
    observedSince: addStoppedTime(observedSince),
    progress: timer.progress,
  };
}

/**
 * When the cluster fails if it is not healthy, and whether it may have passed before. A retry at `attemptStartedAt`
 * restarts the timer. Timers are not stored, so a deadline that expired unobserved is treated as a regression, and with
 * `hasExtendedDeadline` none expires before this process has observed the cluster for a whole `progressDeadlineMs`.
 */
export function getDeadline(
  { startedAt, observedSince, progress, stoppedAt }: DeadlineTimer,
  { attemptStartedAt, progressDeadlineMs, hasExtendedDeadline }: AnalysisCriteria,
  isKnownToBeFailing: boolean,
): { expiresAt: number; mayHavePassed: boolean } {
  const expiresAt = Math.max(startedAt, attemptStartedAt) + progressDeadlineMs;
  const isUnobserved = expiresAt <= observedSince && !isKnownToBeFailing;
  const mayHavePassed = isUnobserved || progress !== 'pending';
  if (stoppedAt !== undefined) return { expiresAt: Infinity, mayHavePassed };
  const earliestExpiresAt = isUnobserved || hasExtendedDeadline ? observedSince + progressDeadlineMs : 0;
  return { expiresAt: Math.max(expiresAt, earliestExpiresAt), mayHavePassed };
}

export function shiftDeadlineTimer(timer: DeadlineTimer, offsetMs: number): DeadlineTimer {
  return {
    ...timer,
    startedAt: timer.startedAt + offsetMs,
    observedSince: timer.observedSince + offsetMs,
    stoppedAt: timer.stoppedAt === undefined ? undefined : timer.stoppedAt + offsetMs,
  };
}
