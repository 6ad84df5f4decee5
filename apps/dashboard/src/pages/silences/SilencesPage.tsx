import type { Silence } from '#contract/silences.js';
import { BellOff } from 'lucide-react';
import type { ReactNode } from 'react';
import { LinkedFilters } from '../../ui/filters';
import { Card, EmptyState, Page } from '../../ui/layout';
import { PagedList } from '../../ui/List';
import { useUrlState } from '../../ui/url-state';
import { AddSilenceButton } from './AddSilenceButton';
import { SilenceTable } from './SilenceTable';

export function SilencesPage(): ReactNode {
  const [{ module, cluster, status = 'Active' }, updateUrl] = useUrlState('module', 'cluster', 'status');
  const emptyState = <EmptyState icon={BellOff} title="No silence matches." />;
  return (
    <Page
      title="Silences"
      subtitle="A silence excludes its targets from alerts until it expires. It changes no state."
      actions={<AddSilenceButton module={module} cluster={cluster} />}
    >
      <Card>
        <div className="filters">
          <select aria-label="Status" value={status} onChange={({ target }) => updateUrl({ status: target.value })}>
            <option value="Active">Active</option>
            <option value="Expired,Removed">Expired or removed</option>
          </select>
          <LinkedFilters names={['module', 'cluster']} />
        </div>
        <PagedList<Silence>
          path="/silences"
          params={{ module, cluster, status }}
          itemName="silence"
          emptyState={emptyState}
        >
          {(silences) => <SilenceTable silences={silences} />}
        </PagedList>
      </Card>
    </Page>
  );
}
