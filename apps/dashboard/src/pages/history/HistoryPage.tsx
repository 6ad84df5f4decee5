import type { Transition } from '#contract/reports.js';
import { Boxes, Server } from 'lucide-react';
import type { ReactNode } from 'react';
import { TimeRangeFilter, UnhealthyHistoryLinks } from '../../components/time-controls';
import { StateChart } from '../../components/StateChart';
import { Transitions } from '../../components/Transitions';
import { FilterInput, StateFilter } from '../../ui/filters';
import { Card, Page } from '../../ui/layout';
import { PagedList } from '../../ui/List';
import { useUrlState } from '../../ui/url-state';
import { NoTransitions } from './NoTransitions';

export function HistoryPage(): ReactNode {
  const [urlState] = useUrlState('module', 'cluster', 'state', 'from', 'to');
  // Kubernetes names are lowercase.
  const filters = { ...urlState, module: urlState.module?.toLowerCase(), cluster: urlState.cluster?.toLowerCase() };
  return (
    <Page title="History" subtitle="Every change of a target's state or reason." actions={<UnhealthyHistoryLinks />}>
      <StateChart module={filters.module} scope={`${filters.module ?? 'all modules'}, on all clusters`} />
      <Card title="Transitions">
        <div className="filters">
          <div className="row fields">
            <FilterInput name="module" label="Module" icon={Boxes} />
            <FilterInput name="cluster" label="Cluster" icon={Server} />
            <TimeRangeFilter />
          </div>
          <StateFilter />
        </div>
        <PagedList<Transition>
          path="/history"
          params={filters}
          itemName="transition"
          emptyState={<NoTransitions {...filters} />}
        >
          {(transitions) => <Transitions transitions={transitions} params={filters} />}
        </PagedList>
      </Card>
    </Page>
  );
}
