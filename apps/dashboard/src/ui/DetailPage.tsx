import type { WithFreshness } from '#contract/common.js';
import type { ReactNode } from 'react';
import { Navigate, useSearchParams } from 'react-router';
import { useApiQuery } from '../api/queries';
import { isClientError, buildPath, appendQuery } from '../api/client';
import { useVisibleHubs } from '../api/hubs';
import { QueryResult } from './QueryResult';
import { Page, type PageHeader } from './layout';
import { AppLink } from './links';

interface DetailPageProps<T> {
  section: 'Modules' | 'Clusters' | 'Targets';
  /** The path segments after the section. */
  names: string[];
  getHeader: (item: T) => Pick<PageHeader, 'badges' | 'subtitle' | 'actions'>;
  /** Shown above the content, even if the resource does not exist. */
  notice?: ReactNode;
  children: (item: T) => ReactNode;
}

/** The detail page of a module, cluster or target. */
export function DetailPage<T extends { hub: string }>({
  section,
  names,
  getHeader,
  notice,
  children,
}: DetailPageProps<T>): ReactNode {
  const listPath = section.toLowerCase();
  const query = useApiQuery<WithFreshness<T>>(buildPath(listPath, ...names));
  const [searchParams] = useSearchParams();
  const hasMultipleHubs = useVisibleHubs().length > 1;
  const { data, error } = query;
  // Add `hub` to the URL, so that the page's lists and links exclude same-named resources of other hubs.
  if (data && hasMultipleHubs)
    return <Navigate replace to={appendQuery('', { ...Object.fromEntries(searchParams), hub: data.hub })} />;
  return (
    <Page
      title={names.join(' on ')}
      breadcrumb={<AppLink path={`/${listPath}`}>{section}</AppLink>}
      {...(data && !isClientError(error) && getHeader(data))}
    >
      {notice}
      <QueryResult query={query}>{children}</QueryResult>
    </Page>
  );
}
