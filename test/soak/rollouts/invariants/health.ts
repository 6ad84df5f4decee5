import { toTargetKey, type Invariant, type NodesChanged } from '../events.js';
import type { Tag } from '../fleet.js';

/** Maximum lag of a response that is not stale behind the nodes. It includes an outage of the hub. */
const MAX_STATUS_DELAY_MS = 90_000;

type Status = 'Healthy' | 'up to date';

/**
 * No target is Healthy or up to date before its nodes run that revision, or more than `MAX_STATUS_DELAY_MS` after they
 * stop running it.
 */
export function createStatusInvariant(): Invariant {
  const tagsByRevision = new Map<string | undefined, Tag>();
  /** By target, then by `status/tag`: the time at which the status became false, or Infinity. */
  const endTimesByTarget = new Map<string, Map<string, number>>();
  return (event) => {
    if (event.type === 'workWritten' || event.type === 'revisionObserved')
      tagsByRevision.set(event.revision, event.tag);
    if (event.type === 'nodesChanged') {
      const endTimes = endTimesByTarget.getOrInsertComputed(toTargetKey(event), () => new Map());
      // The service takes minutes to detect that a cluster or its agent has stopped.
      if (event.isReporting)
        for (const [key, endTime] of endTimes) endTimes.set(key, Math.min(endTime, event.timestamp));
      for (const status of listTrueStatuses(event)) endTimes.set(`${status}/${event.tag}`, Infinity);
    }
    if (event.type !== 'targetReported') return;
    const tag = tagsByRevision.get(event.revision);
    const status = listStatuses(event.isHealthy, event.isUpToDate).find((reportedStatus) => {
      const endTime = endTimesByTarget.get(toTargetKey(event))?.get(`${reportedStatus}/${tag}`);
      return endTime === undefined || (!event.isStale && event.timestamp > endTime + MAX_STATUS_DELAY_MS);
    });
    return status && `False status: ${toTargetKey(event)} is ${status} on ${tag}, which its nodes do not run`;
  };
}

/** A node that runs the version of its label is healthy. One that has no driver does not make a target outdated. */
function listTrueStatuses({ tag, nodes }: NodesChanged): Status[] {
  const loadedNodes = nodes.filter((node) => node.tag);
  return listStatuses(
    nodes.every((node) => node.tag && (node.tag === tag || node.tag === node.labelledTag)),
    loadedNodes.length > 0 && loadedNodes.every((node) => node.tag === tag),
  );
}

function listStatuses(isHealthy: boolean, isUpToDate: boolean): Status[] {
  return [...(isHealthy ? ['Healthy' as const] : []), ...(isUpToDate ? ['up to date' as const] : [])];
}
