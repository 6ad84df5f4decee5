import sql, { raw, type Sql } from 'sql-template-tag';
import type { TargetsQuery } from '#contract/queries.js';
import { parseSelector, type LabelRequirement } from '#fleet/model/label-selector.js';
import { normalizeKernel } from '#fleet/plan/kernel-mapping.js';
import { buildInFilter, joinConditions } from '../database/sql.js';
import type { HubScopedQuery } from './hub-scoped-query.js';

type ClusterFilters = Pick<TargetsQuery, 'kernel' | 'labelSelector' | 'search'>;

/** The key under which `traits` stores kernels. It is not a valid label key. */
const KERNEL_KEY = '';

/** Kernels are stored without a trailing `+`, which a query string turns into a space unless it is escaped. */
export const toStoredKernel = (kernel: string): string => normalizeKernel(kernel.trim()) || kernel;

export const hasClusterFilter = (filters: ClusterFilters): boolean =>
  Boolean(filters.search) || getRequirements(filters).length > 0;

/** A condition on `hub` and `nameColumn`, which names a cluster. A deleted cluster has no labels or kernels. */
export function buildClusterFilter(scope: HubScopedQuery, filters: ClusterFilters, nameColumn: string): Sql {
  const name = raw(nameColumn);
  const conditions = getRequirements(filters).map(({ key, operator, values }) => {
    const attributeFilter = joinConditions(scope.buildHubFilter(), sql`key = ${key}`, buildInFilter('value', values));
    const attributeCondition = sql`(hub, ${name}) IN (SELECT hub, cluster FROM traits WHERE ${attributeFilter})`;
    // IS TRUE makes this one hashed subquery. As a join, a wrong row estimate turns it into a quadratic nested loop.
    return operator === 'NotIn' || operator === 'DoesNotExist'
      ? sql`NOT ${attributeCondition}`
      : sql`(${attributeCondition}) IS TRUE`;
  });
  return joinConditions(filters.search && sql`strpos(${name}, ${filters.search.toLowerCase()}) > 0`, ...conditions);
}

function getRequirements({ kernel, labelSelector = '' }: ClusterFilters): LabelRequirement[] {
  const requirements = parseSelector(labelSelector);
  return kernel
    ? [...requirements, { key: KERNEL_KEY, operator: 'In', values: [toStoredKernel(kernel)] }]
    : requirements;
}
