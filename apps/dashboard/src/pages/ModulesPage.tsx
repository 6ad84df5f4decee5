import type { Module } from '#contract/fleet.js';
import type { ReactNode } from 'react';
import { ModulesTable } from '../components/ModulesTable';
import { NoModules } from '../components/empty-states';
import { StateFilter } from '../ui/filters';
import { Card, Page } from '../ui/layout';
import { PagedList } from '../ui/List';
import { useUrlState } from '../ui/url-state';

export function ModulesPage(): ReactNode {
  const [urlState] = useUrlState('state');
  return (
    <Page title="Modules" subtitle="A module's state is the most severe state of its clusters.">
      <Card>
        <div className="filters">
          <StateFilter />
        </div>
        <PagedList<Module>
          path="/modules"
          params={urlState}
          itemName="module"
          emptyState={<NoModules filters={urlState} />}
        >
          {(modules) => <ModulesTable modules={modules} />}
        </PagedList>
      </Card>
    </Page>
  );
}
