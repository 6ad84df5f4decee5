import type { Problem } from '#contract/reports.js';
import type { ReactNode } from 'react';
import { NoProblems, Problems } from '../components/Problems';
import { LinkedFilters, StateFilter } from '../ui/filters';
import { Card, EmptyState, Page } from '../ui/layout';
import { PagedList } from '../ui/List';
import { UNHEALTHY_STATES } from '../ui/states';
import { useUrlState } from '../ui/url-state';

export function ProblemsPage(): ReactNode {
  const [urlState] = useUrlState('module', 'state');
  const emptyState = (urlState.module ?? urlState.state) ? <EmptyState title="No problem matches." /> : <NoProblems />;
  return (
    <Page title="Problems" subtitle="Unhealthy targets, grouped by cause.">
      <Card>
        <div className="filters">
          <StateFilter states={UNHEALTHY_STATES} />
          <LinkedFilters names={['module']} />
        </div>
        <PagedList<Problem> path="/problems" params={urlState} itemName="problem" emptyState={emptyState}>
          {(problems) => <Problems problems={problems} />}
        </PagedList>
      </Card>
    </Page>
  );
}
