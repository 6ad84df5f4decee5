import type { HealthTiming } from '../health/assess.js';
import type { HealthStatus } from '../health/health.js';
import type { ClusterView } from '../model/cluster.js';
import type { AgentWriteFailure } from './first-delivery.js';
import { AGENT_WORK_NAME } from './names.js';
import type { AgentWorkView } from './work-view.js';

export interface AgentHealthInput {
  cluster: ClusterView | undefined;
  work: AgentWorkView | undefined;
  failure: AgentWriteFailure | undefined;
}

export interface AgentAssessment {
  /** Why the agent is unavailable or its work was rejected. It does not affect any target's state. */
  finding?: HealthStatus;
  requeueAt?: number;
}

/** An agent whose pod is available but has stopped reporting is not covered here: its targets are `ReportMissing`. */
export function assessAgent(
  { cluster, work, failure }: AgentHealthInput,
  { now, graceMs }: HealthTiming,
): AgentAssessment {
  if (!cluster?.available || cluster.isDeleting || work?.isDeleting) return {};
  const rejection =
    failure?.message ?? (work?.applyError && `The cluster rejected the work ${AGENT_WORK_NAME}: ${work.applyError}`);
  if (rejection) return { finding: { state: 'Blocked', reason: 'AgentWorkRejected', message: rejection } };
  if (!work?.content.hasAgent) return {};
  const unavailableSince = work.report ? work.podUnavailableSince : work.agentChangedAt;
  if (unavailableSince === undefined) return {};

  const timeoutAt = Math.max(unavailableSince, cluster.availableSince) + graceMs;
  if (now < timeoutAt) return { requeueAt: timeoutAt };
  return { finding: { state: 'Degraded', reason: 'AgentUnavailable', message: getUnavailableMessage(work) } };
}

function getUnavailableMessage({ report, isAcknowledged }: AgentWorkView): string {
  if (report)
    return "A pod of the agent's Deployment is not available. After an upgrade, the previous pod may still report";
  return isAcknowledged
    ? "The agent's Deployment is applied, and the agent has never reported"
    : `The cluster's work agent has not applied the work ${AGENT_WORK_NAME}`;
}
