import type { ReactNode } from 'react';
import { InventoryFilters } from '../components/InventoryFilters';
import { PointInTimePage } from '../components/PointInTimePage';
import { FilteredStateTiles } from '../components/StateTiles';
import { TARGET_FILTERS, TargetFilters } from '../components/target-filters';
import { TargetList } from '../components/TargetList';
import { Card } from '../ui/layout';
import { useUrlState } from '../ui/url-state';

const LINKED_FILTERS = ['cluster', 'problem', 'component', 'subject', 'image', 'revision', 'silenced'];

export function TargetsPage(): ReactNode {
  const [urlState] = useUrlState('at', ...TARGET_FILTERS, ...LINKED_FILTERS);
  return (
    <PointInTimePage title="Targets" subtitle="A target is one module on one cluster.">
      {urlState.at && <FilteredStateTiles params={{ ...urlState, state: undefined }} />}
      <Card>
        <TargetFilters>
          <InventoryFilters names={LINKED_FILTERS} />
        </TargetFilters>
        <TargetList params={urlState} />
      </Card>
    </PointInTimePage>
  );
}
