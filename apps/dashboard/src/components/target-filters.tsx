import type { Page } from '#contract/common.js';
import type { Module } from '#contract/fleet.js';
import { SORTED_REASONS } from '#contract/reasons.js';
import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { fetchJson } from '../api/client';
import { MAX_PAGE_SIZE, useHub } from '../api/queries';
import { CLUSTER_FILTERS, ClusterFilters, StateFilter } from '../ui/filters';
import { useUrlState } from '../ui/url-state';

export const TARGET_FILTERS = ['state', 'module', 'reason', ...CLUSTER_FILTERS] as const;

/** The controls for the `TARGET_FILTERS` URL parameters, followed by `children`. */
export function TargetFilters({ children }: { children?: ReactNode }): ReactNode {
  return (
    <div className="filters">
      <ClusterFilters>
        <ModuleFilter />
        <ReasonFilter />
      </ClusterFilters>
      <StateFilter />
      {children}
    </div>
  );
}

/** The names of the current modules. They are fetched once for each page, not on each live update. */
export function useModuleNames(): string[] | undefined {
  const hub = useHub();
  return useQuery({
    queryKey: ['module names', hub],
    queryFn: async ({ signal }) => {
      const { items } = await fetchJson<Page<Module>>('/modules', { params: { hub, limit: MAX_PAGE_SIZE }, signal });
      return [...new Set(items.map(({ name }) => name))].sort();
    },
    staleTime: 'static',
    gcTime: 0,
  }).data;
}

function ModuleFilter(): ReactNode {
  return <FilterSelect name="module" label="Module" options={useModuleNames() ?? []} />;
}

export function ReasonFilter(): ReactNode {
  return <FilterSelect name="reason" label="Reason" options={SORTED_REASONS} />;
}

/** A value in the URL that `options` lacks, such as a deleted module, is shown as an option too. */
function FilterSelect({ name, label, options }: { name: string; label: string; options: string[] }): ReactNode {
  const [{ [name]: value = '' }, updateUrl] = useUrlState(name);
  return (
    <select aria-label={label} value={value} onChange={({ target }) => updateUrl({ [name]: target.value })}>
      <option value="">Any {name}</option>
      {(value && !options.includes(value) ? [value, ...options] : options).map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}
