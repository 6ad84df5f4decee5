import type { Page } from '#contract/common.js';
import type { Revision } from '#contract/inventory.js';
import type { ReactNode } from 'react';
import { buildPath } from '../api/client';
import { MAX_PAGE_SIZE, useApiQuery } from '../api/queries';
import { LinkedFilters } from '../ui/filters';
import { useUrlState } from '../ui/url-state';

/** `LinkedFilters` that show the version of the `revision` filter. A revision is looked up in its `module`. */
export function InventoryFilters({ names }: { names: string[] }): ReactNode {
  const [{ module, revision }] = useUrlState('module', 'revision');
  const version = module && revision && <RevisionVersion module={module} revision={revision} />;
  return <LinkedFilters names={names} suffixes={{ revision: version }} />;
}

function RevisionVersion({ module, revision }: Pick<Revision, 'module' | 'revision'>): ReactNode {
  const { data } = useApiQuery<Page<Revision>>(buildPath('modules', module, 'revisions'), { limit: MAX_PAGE_SIZE });
  return <span className="muted">{data?.items.find((item) => item.revision === revision)?.version}</span>;
}
