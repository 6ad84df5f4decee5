import { filterRecords, findCondition, parseTimestamp } from '../model/object.js';
import { formatList, sanitizeText } from '../text.js';
import type { PodFailureCause } from './cause.js';
import { sanitizeName, type Pod } from './pod.js';

/** Causes outside the pod's containers: its admission, its eviction, its node and its deletion. */

/** `deletionTimestamp` is the end of the grace period. This margin covers the cleanup after it, and clock skew. */
const TERMINATION_MARGIN_MS = 60_000;

/** Each pattern captures the resource name in a message of the kubelet or the scheduler. */
const RESOURCE_PATTERNS = [
  /low on resource: ([\w./-]*\w)/,
  /had condition: \[([\w ]+)\]/,
  /(ephemeral (?:local )?storage|EmptyDir volume)/,
  /(?:unavailable for|unhealthy devices|unregistered device|Insufficient) ([\w./-]*\w)/,
];

/** Returns the resource that `message` names, so that each resource is a separate finding. */
export function findResourceName(message: string): string | undefined {
  return RESOURCE_PATTERNS.map((pattern) => pattern.exec(message)?.[1]).find(Boolean);
}

/**
 * Uses the pod's `status.reason`. It takes precedence over container statuses, which the kubelet overwrites on
 * rejection.
 */
export function getPodStatusCause({ status }: Pod): PodFailureCause | undefined {
  const [reason, message] = [sanitizeName(status?.reason), sanitizeText(status?.message)];
  if (!reason) return undefined;
  return { reason, subject: findResourceName(message), message: message || 'The kubelet reported no message' };
}

/**
 * When a node stops reporting, the node controller sets its pods' Ready condition to False, and nothing updates their
 * container statuses. The kubelet always sets that condition's `reason`.
 */
export function getLostNodeCause({ status }: Pod): PodFailureCause | undefined {
  const readyCondition = findCondition(status?.conditions, 'Ready');
  const containers = filterRecords(status?.containerStatuses);
  const hasStaleStatus =
    readyCondition?.status === 'False' &&
    !readyCondition.reason &&
    containers.length > 0 &&
    containers.every(({ ready }) => ready === true);
  if (!hasStaleStatus && status?.phase !== 'Unknown') return undefined;
  const message = "The pod's node is not ready or has stopped reporting, so the state of its containers is unknown";
  return { reason: 'NodeLost', message, occurredAt: readyCondition?.lastTransitionTime };
}

export function getStuckTerminationCause({ metadata }: Pod, now: number | undefined): PodFailureCause | undefined {
  const deletionTime = parseTimestamp(metadata?.deletionTimestamp);
  if (deletionTime === undefined || now === undefined || now < deletionTime + TERMINATION_MARGIN_MS) return undefined;
  const subject = formatList(Array.isArray(metadata?.finalizers) ? metadata.finalizers.map(sanitizeName) : []);
  const detail = subject ? `has the finalizer ${subject}` : 'its kubelet has not confirmed that it stopped';
  const message = `The pod is still terminating after its grace period, and ${detail}`;
  return { reason: 'StuckTerminating', subject, message, occurredAt: metadata?.deletionTimestamp };
}
