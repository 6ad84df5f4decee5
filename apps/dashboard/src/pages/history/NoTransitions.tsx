import type { Page } from '#contract/common.js';
import type { Cluster } from '#contract/fleet.js';
import { History, SearchX } from 'lucide-react';
import type { ReactNode } from 'react';
import { useApiQuery } from '../../api/queries';
import { useModuleNames } from '../../components/target-filters';
import { EmptyState } from '../../ui/layout';
import { AppLink } from '../../ui/links';
import { LoadingIndicator } from '../../ui/QueryResult';

const MAX_SUGGESTION_COUNT = 10;

type Filters = Record<'module' | 'cluster' | 'state' | 'from' | 'to', string | undefined>;

/** The empty state of the history. Reports a `module` or `cluster` filter that matches no existing name. */
export function NoTransitions(filters: Filters): ReactNode {
  const { module, cluster } = filters;
  const moduleNames = useModuleNames();
  const clustersQuery = useApiQuery<Page<Cluster>>('/clusters', { search: cluster, limit: 100 });
  if (clustersQuery.isPending || clustersQuery.isPlaceholderData) return <LoadingIndicator />;
  const clusterNames = clustersQuery.data?.items.map(({ name }) => name);
  if (module && moduleNames && !moduleNames.includes(module))
    return (
      <UnknownName filters={filters} kind="module" similarNames={moduleNames.filter((name) => name.includes(module))} />
    );
  if (cluster && clusterNames && !clusterNames.includes(cluster))
    return <UnknownName filters={filters} kind="cluster" similarNames={clusterNames} />;
  const hasFilter = Object.values(filters).some(Boolean);
  return (
    <EmptyState
      icon={History}
      title={hasFilter ? 'No transition matches these filters.' : 'No transitions recorded.'}
    />
  );
}

interface UnknownNameProps {
  filters: Filters;
  kind: 'module' | 'cluster';
  similarNames: string[];
}

function UnknownName({ filters, kind, similarNames }: UnknownNameProps): ReactNode {
  return (
    <EmptyState icon={SearchX} title={`No current ${kind} is named "${filters[kind]}".`}>
      <p className="row names">
        The filter takes a whole name{similarNames.length > 0 ? ', such as' : '.'}
        {[...new Set(similarNames)].slice(0, MAX_SUGGESTION_COUNT).map((name) => (
          <AppLink key={name} path="/history" params={{ ...filters, [kind]: name }} preventScrollReset>
            {name}
          </AppLink>
        ))}
      </p>
    </EmptyState>
  );
}
