import type { ClustersQuery, HistoryQuery, TargetsQuery } from '#contract/queries.js';
import { getClusterName, getKernelName, getModuleName } from '../objects.js';
import type { RecordedHistory } from './history.js';

export type Filters<Query> = Omit<Query, 'limit'>;
/** Filters, keyed by their row names in the report. */
type NamedFilters<Query> = Record<string, Filters<Query>>;

const [module, cluster, subject] = [getModuleName(0), getClusterName(50), getKernelName(0)];

const KEY_FILTERS: NamedFilters<HistoryQuery> = { module: { module }, cluster: { cluster } };

const STATE_FILTERS: NamedFilters<ClustersQuery> = {
  'rare state': { state: ['Failed'] },
  'common state': { state: ['Healthy'] },
  'unhealthy states': { state: ['Failed', 'Degraded', 'Blocked', 'Unreachable'] },
};

const ATTRIBUTE_FILTERS: NamedFilters<ClustersQuery> = {
  kernel: { kernel: getKernelName(3) },
  'rare label': { labelSelector: 'ring=canary' },
  'common label': { labelSelector: 'ring=main' },
  'excluded label': { labelSelector: 'ring!=canary' },
  'rare part of a name': { search: '0005' },
  'common part of a name': { search: 'edge' },
};

const FINDING_FILTERS: NamedFilters<TargetsQuery> = {
  reason: { reason: ['KernelUnmapped'] },
  subject: { subject },
  component: { component: 'moduleLoader' },
};

export const CLUSTER_FILTERS = combineFilters({ ...STATE_FILTERS, ...ATTRIBUTE_FILTERS }, 2);

export const TARGET_FILTERS: NamedFilters<TargetsQuery> = {
  ...combineFilters({ ...KEY_FILTERS, ...STATE_FILTERS, ...FINDING_FILTERS, ...ATTRIBUTE_FILTERS }, 2),
  ...combineFilters(
    { module: { module }, ...STATE_FILTERS, ...pickFilters(ATTRIBUTE_FILTERS, 'rare label', 'common label') },
    3,
  ),
  "one module's image": { image: `/${module}:v1` },
  "every module's image": { image: 'registry.example.com' },
  "one module's applied revision": { module, revision: 'r1' },
  "every module's applied revision": { revision: 'r1' },
  "a problem's link": { module, reason: ['KernelUnmapped'], subject, component: 'moduleLoader' },
};

/** Filters for an `at` time during an update, when every target was Progressing. */
export const UPDATE_FILTERS = combineFilters<Filters<TargetsQuery>>(
  { ...KEY_FILTERS, ...ATTRIBUTE_FILTERS, ...pickFilters(FINDING_FILTERS, 'subject', 'component') },
  1,
);

export function getHistoryFilters(history: RecordedHistory): NamedFilters<HistoryQuery> {
  const period = {
    from: history.getTimeAfterUpdate(history.dayCount - 1),
    to: history.getTimeAfterUpdate(history.dayCount - 3),
  };
  return combineFilters({ ...KEY_FILTERS, ...STATE_FILTERS, 'two days long ago': period }, 4);
}

function pickFilters<Value>(filters: Record<string, Value>, ...names: string[]): Record<string, Value> {
  return Object.fromEntries(names.map((name) => [name, filters[name]!]));
}

/** Every combination of up to `maxFilterCount` filters in which no parameter repeats. */
function combineFilters<Query extends object>(
  filters: Record<string, Query>,
  maxFilterCount: number,
): Record<string, Query> {
  const combinations = [{ names: [] as string[], query: {} as Query }];
  for (const [name, filter] of Object.entries(filters)) {
    const extensibleCombinations = combinations.filter(
      ({ names, query }) => names.length < maxFilterCount && !Object.keys(filter).some((key) => key in query),
    );
    combinations.push(
      ...extensibleCombinations.map(({ names, query }) => ({
        names: [...names, name],
        query: { ...query, ...filter },
      })),
    );
  }
  return Object.fromEntries(combinations.map(({ names, query }) => [names.join(' + ') || 'all', query]));
}
