import { toTargetKey, type Invariant } from '../events.js';
import { findModule, findSimulatedCluster } from '../fleet.js';

/**
 * A cluster after the first wave receives only a revision that has passed or was approved. A revision passes `soakMs`
 * after it first runs on all nodes of a cluster.
 */
export function createWaveOrderInvariant(): Invariant {
  /** The time at which each revision passes, by `module/tag`. */
  const passTimes = new Map<string, number>();
  const approvedRevisions = new Set<string>();
  return (event) => {
    if (event.type === 'waveApproved') approvedRevisions.add(event.revision);
    if (event.type === 'nodesChanged' && event.tag && event.nodes.every(({ tag }) => tag === event.tag))
      passTimes.getOrInsert(`${event.module}/${event.tag}`, event.timestamp + findModule(event.module)!.soakMs);
    if (event.type !== 'workWritten' || findSimulatedCluster(event.cluster)!.ring === 'canary') return;
    const hasPassed = event.timestamp >= (passTimes.get(`${event.module}/${event.tag}`) ?? Infinity);
    if (hasPassed || (event.revision && approvedRevisions.has(event.revision))) return;
    return `Unproven revision: ${toTargetKey(event)} is after the first wave and received ${event.tag}, which neither passed nor was approved`;
  };
}
