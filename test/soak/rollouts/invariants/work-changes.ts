import { toTargetKey, type Restrictions, type SoakEvent, type WorkWritten } from '../events.js';
import type { Tag } from '../fleet.js';

/** A write that reloads or unloads a driver. */
export interface WorkChange {
  target: string;
  cluster: string;
  timestamp: number;
  previousTag: Tag;
  /** Undefined for a deletion. */
  tag: Tag | undefined;
  restrictions: Restrictions;
}

/** Returns a function that maps each event of a history to the change that it makes, if any. */
export function createChangeDetector(): (event: SoakEvent) => WorkChange | undefined {
  const lastWrites = new Map<string, WorkWritten>();
  let restrictions: Restrictions = { pinnedClusters: [], offlineClusters: [], freeze: undefined };
  return (event) => {
    if (event.type === 'restrictionsChanged') restrictions = event;
    if (event.type !== 'workWritten' && event.type !== 'workDeleted') return undefined;
    const target = toTargetKey(event);
    const previousWrite = lastWrites.get(target);
    const change = previousWrite && {
      target,
      cluster: event.cluster,
      timestamp: event.timestamp,
      previousTag: previousWrite.tag,
      restrictions,
    };
    if (event.type === 'workDeleted') {
      lastWrites.delete(target);
      return change && { ...change, tag: undefined };
    }
    lastWrites.set(target, event);
    // Otherwise the previous content is unknown: the hub was restored, or was killed before it logged a write.
    const isConsecutive = previousWrite?.generation === event.generation - 1;
    return isConsecutive && event.tag !== previousWrite.tag ? { ...change!, tag: event.tag } : undefined;
  };
}

export const formatChange = ({ target, previousTag, tag }: WorkChange): string =>
  tag ? `${target} changed from ${previousTag} to ${tag}` : `${target} was deleted`;
