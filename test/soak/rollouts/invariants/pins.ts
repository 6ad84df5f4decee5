import type { Invariant } from '../events.js';
import { formatChange, createChangeDetector } from './work-changes.js';

/** The work of a pinned cluster is neither updated, rolled back nor deleted. */
export function createPinInvariant(): Invariant {
  const findChange = createChangeDetector();
  return (event) => {
    const change = findChange(event);
    if (change?.restrictions.pinnedClusters.includes(change.cluster))
      return `Pinned cluster changed: ${formatChange(change)}`;
  };
}
