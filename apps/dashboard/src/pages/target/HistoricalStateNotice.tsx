import type { Page } from '#contract/common.js';
import type { Target } from '#contract/fleet.js';
import { History } from 'lucide-react';
import type { ReactNode } from 'react';
import { useApiQuery } from '../../api/queries';
import { formatDateTime } from '../../ui/format';

/**
 * For a page that was opened from a historical row: states that it is current, and shows the target's state at `at`.
 */
export function HistoricalStateNotice({
  module,
  cluster,
  at,
}: {
  module: string;
  cluster: string;
  at: string;
}): ReactNode {
  const { data } = useApiQuery<Page<Target>>('/targets', { module, cluster, at });
  const target = data?.items[0];
  return (
    <p className="alert" role="status" data-tone="Progressing">
      <History />
      <span>
        This page shows the <b>current state</b>. {data && `At ${formatDateTime(at)}, `}
        {data?.stale && 'no data was collected. As last recorded, '}
        {data && (target ? `it was ${target.state}: ${target.message}` : 'the module was not on this cluster.')}
      </span>
    </p>
  );
}
