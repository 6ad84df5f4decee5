import type { SoakEvent } from './events.js';
import { getDefect, getTagNumber } from './fleet.js';
import { createChangeDetector } from './invariants/work-changes.js';

/** Returns a case name for each occurrence in `events`. The summary counts them, because an empty history also has no violation. */
export function listCoveredCases(events: readonly SoakEvent[]): string[] {
  const findChange = createChangeDetector();
  const cordonedNodes = new Set<string>();
  return events.flatMap((event) => {
    const change = findChange(event);
    if (change && !change.tag) return ['removals'];
    if (change?.tag && getTagNumber(change.tag) < getTagNumber(change.previousTag)) return ['clusters rolled back'];
    if (change?.tag) return [getDefect(change.tag) ? 'updates to a bad revision' : 'updates to a good revision'];
    if (event.type === 'phaseReported') return [`rollouts that became ${event.phase}`];
    if (event.type === 'waveApproved') return ['approvals of a wave'];
    if (event.type === 'removalsApproved') return ['approvals of removals'];
    if (event.type !== 'nodesChanged') return [];
    return event.nodes.flatMap(({ name, isCordoned }) => {
      if (isCordoned) cordonedNodes.add(name);
      return !isCordoned && cordonedNodes.delete(name) ? ['nodes cordoned and uncordoned'] : [];
    });
  });
}
