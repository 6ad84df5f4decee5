import type { ClusterList } from '#contract/plan.js';
import { useState, type ReactNode } from 'react';
import { formatNumber } from '../../ui/format';
import { ClusterLink } from '../../ui/links';

const MAX_COLLAPSED_NAME_COUNT = 4;

/** Links to the first few clusters, with a button that shows all of them. */
export function ClusterNames({ clusters }: ClusterList): ReactNode {
  const [isExpanded, setExpanded] = useState(false);
  const hiddenCount = clusters.length - MAX_COLLAPSED_NAME_COUNT;
  return (
    <span className="row names meta">
      {(isExpanded ? clusters : clusters.slice(0, MAX_COLLAPSED_NAME_COUNT)).map((name) => (
        <ClusterLink key={name} name={name} />
      ))}
      {hiddenCount > 0 && (
        <button aria-expanded={isExpanded} onClick={() => setExpanded(!isExpanded)}>
          {isExpanded ? 'Show fewer' : `+${formatNumber(hiddenCount)} more`}
        </button>
      )}
    </span>
  );
}
