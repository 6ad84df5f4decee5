import type { Page as PageOf } from '#contract/common.js';
import type { Module, Summary } from '#contract/fleet.js';
import type { Problem } from '#contract/reports.js';
import type { ReactNode } from 'react';
import { MAX_PAGE_SIZE, useApiQuery } from '../api/queries';
import { ModulesTable } from '../components/ModulesTable';
import { NoModules } from '../components/empty-states';
import { UnhealthyHistoryLinks } from '../components/time-controls';
import { NoProblems, Problems } from '../components/Problems';
import { StateChart } from '../components/StateChart';
import { StateTiles } from '../components/StateTiles';
import { QueryResult } from '../ui/QueryResult';
import { formatCount } from '../ui/format';
import { Card, Page } from '../ui/layout';
import { ListPreview, PreviewFooter } from '../ui/List';
import { selectOverviewModules } from './overview-modules';

const MAX_MODULE_COUNT = 20;

const formatFleetSize = ({ modules, clusters, targets }: Summary): string =>
  [formatCount(modules, 'module'), formatCount(clusters, 'cluster'), formatCount(targets, 'target')].join(' · ');

export function OverviewPage(): ReactNode {
  const summaryQuery = useApiQuery<Summary>('/summary');
  const modulesQuery = useApiQuery<PageOf<Module>>('/modules', { limit: MAX_PAGE_SIZE });
  return (
    <Page
      title="Overview"
      subtitle={summaryQuery.data ? formatFleetSize(summaryQuery.data) : '\u00a0'}
      actions={<UnhealthyHistoryLinks />}
    >
      <QueryResult query={summaryQuery}>{({ states }) => <StateTiles states={states} />}</QueryResult>
      <Card title="Problems">
        <ListPreview<Problem> path="/problems" itemName="problem" limit={4} emptyState={<NoProblems />}>
          {(problems) => <Problems problems={problems} />}
        </ListPreview>
      </Card>
      <Card title="Modules">
        <QueryResult query={modulesQuery}>{(page) => <OverviewModules {...page} />}</QueryResult>
      </Card>
      <StateChart />
    </Page>
  );
}

function OverviewModules({ items, total }: PageOf<Module>): ReactNode {
  const modules = selectOverviewModules(items, MAX_MODULE_COUNT);
  if (total === 0) return <NoModules />;
  return (
    <>
      <ModulesTable modules={modules} />
      {modules.length < total && (
        <PreviewFooter path="/modules" itemName="module" visibleCount={modules.length} total={total} />
      )}
    </>
  );
}
