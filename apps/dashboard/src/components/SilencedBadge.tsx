import { BellOff } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatDateTime } from '../ui/format';

/** Renders nothing if `until` is null. */
export function SilencedBadge({ until }: { until: string | null }): ReactNode {
  if (until === null) return null;
  return (
    <span className="sync" title={`Until ${formatDateTime(until)}`}>
      <BellOff /> Silenced
    </span>
  );
}
