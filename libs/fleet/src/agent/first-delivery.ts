import type { HealthTiming } from '../health/assess.js';
import { createDegradedFinding } from '../health/health.js';
import type { ClusterView } from '../model/cluster.js';
import type { TargetPlan } from '../plan/plan.js';
import type { Revision } from '../plan/revision.js';
import { AGENT_WORK_NAME } from './names.js';
import { getRequiredPermissions, getRevisionRequirements } from './requirements.js';
import type { AgentWorkView } from './work-view.js';

/** The last write of a cluster's agent work, if it failed. */
export interface AgentWriteFailure {
  message: string;
  /** Whether a retry fails too until an operator intervenes. */
  isPermanent: boolean;
}

export interface DeliveryHold {
  /** Replaces the target's plan. */
  plan: TargetPlan;
  requeueAt?: number;
}

/** The lower bound of the timeout, so that a `graceMs` of 0 allows one round trip before the cluster is excused. */
const MIN_TIMEOUT_MS = 5000;

const PENDING_MESSAGE = `The cluster's work agent has not applied the work ${AGENT_WORK_NAME}, which provides the module's namespace and permissions`;

/**
 * Holds the first delivery of `revision` until the spoke has acknowledged an agent work that meets its requirements.
 * Without the hold the spoke would reject the Module at first, which fails a rollout. A rejected agent work releases the
 * hold too, because the spoke may have been prepared manually.
 */
export function getFirstDeliveryHold(
  revision: Revision,
  { work, failure }: { work: AgentWorkView | undefined; failure: AgentWriteFailure | undefined },
  timing: HealthTiming,
): DeliveryHold | undefined {
  if (failure?.isPermanent) return undefined;
  const permissions = getRequiredPermissions(getRevisionRequirements(revision));
  const isWritten = work && (work.isDeleting || permissions.isSubsetOf(work.content.permissions));
  if (!isWritten) return { plan: { pendingMessage: failure?.message ?? PENDING_MESSAGE } };
  if (work.isAcknowledged && !work.isDeleting) return undefined;
  return holdUntilTimeout(PENDING_MESSAGE, work.specChangedAt, timing);
}

/** Waits for the agent's first report, until the timeout, on a cluster whose work agent is too old for a probe. */
export function getFirstReportHold(
  work: AgentWorkView | undefined,
  { availableSince }: ClusterView,
  timing: HealthTiming,
): DeliveryHold | undefined {
  if (!work?.content.hasAgent || work.report || work.supportsImageFeedback) return undefined;
  const message = "Waiting for the agent's first report, which shows whether the cluster already has the Module";
  const hold = holdUntilTimeout(message, Math.max(work.specChangedAt, availableSince), timing);
  return hold.plan.blocker ? undefined : hold;
}

/** A wait for the work agent, which began at `startedAt`. The target is pending at first, and then `NotApplied`. */
export function holdUntilTimeout(message: string, startedAt: number, { now, graceMs }: HealthTiming): DeliveryHold {
  const timeoutAt = startedAt + Math.max(graceMs, MIN_TIMEOUT_MS);
  return now < timeoutAt
    ? { plan: { pendingMessage: message }, requeueAt: timeoutAt }
    : { plan: { blocker: createDegradedFinding('NotApplied', message) } };
}
