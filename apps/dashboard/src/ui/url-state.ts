import { use } from 'react';
import { useSearchParams } from 'react-router';
import { useHub } from '../api/queries';
import { appendQuery, type Params } from '../api/client';
import { ServiceStatusContext } from '../api/hubs';

type UrlState<Name extends string> = Record<Name, string | undefined>;

/** Returns the URL parameters in `names` and a setter. The setter also resets the pagination cursor. */
export function useUrlState<Name extends string>(
  ...names: Name[]
): [UrlState<Name>, (changes: Partial<UrlState<Name>>) => void] {
  const [searchParams, setSearchParams] = useSearchParams();
  const urlState = Object.fromEntries(
    names.map((name) => [name, searchParams.get(name) || undefined]),
  ) as UrlState<Name>;
  // Read `location.search`, because `search` can be outdated when a debounce timer calls this.
  const updateUrl = (changes: Params): void =>
    setSearchParams(
      appendQuery('', { ...Object.fromEntries(new URLSearchParams(location.search)), cursor: undefined, ...changes }),
      {
        preventScrollReset: true,
      },
    );
  return [urlState, updateUrl];
}

/** Returns a URL builder that preserves the selected hub. A `hub` in `params` is used only with multiple hubs. */
export function useUrlBuilder(): (path: string, params?: Params) => string {
  const selectedHub = useHub();
  const hasMultipleHubs = use(ServiceStatusContext).hubs.length > 1;
  return (path, { hub, ...params } = {}) =>
    appendQuery(path, { hub: hasMultipleHubs ? (hub ?? selectedHub) : selectedHub, ...params });
}
