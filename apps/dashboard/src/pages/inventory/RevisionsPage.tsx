import type { Page as ListPage } from '#contract/common.js';
import { formatAuthor, formatChangeCause } from '#contract/inventory-text.js';
import type { Revision, RevisionDiff } from '#contract/inventory.js';
import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { useParams } from 'react-router';
import { buildPath, isClientError } from '../../api/client';
import { useApiQuery } from '../../api/queries';
import { Diff } from '../../components/Diff';
import { RevisionLabel } from '../../components/RevisionLabel';
import { formatDateTime } from '../../ui/format';
import { Card, EmptyState, Page } from '../../ui/layout';
import { AppLink, ModuleLink } from '../../ui/links';
import { PagedList } from '../../ui/List';
import { QueryResult } from '../../ui/QueryResult';
import { Table } from '../../ui/Table';
import { useUrlState } from '../../ui/url-state';

export function RevisionsPage(): ReactNode {
  const module = useParams().name!;
  const path = buildPath('modules', module, 'revisions');
  const editCount = useApiQuery<ListPage<Revision>>(path, { limit: 1 }).data?.total ?? 0;
  const [selection] = useUrlState('from', 'to');
  const diffQuery = useApiQuery<RevisionDiff>(`${path}/diff`, selection, { enabled: editCount > 1 });
  const { from = diffQuery.data?.from.revision, to = diffQuery.data?.to.revision } = selection;
  return (
    <Page title={`Revisions of ${module}`} breadcrumb={<ModuleLink name={module} />}>
      <Card>
        <PagedList<Revision> path={path} itemName="edit" emptyState={<EmptyState title="No revision is recorded." />}>
          {(revisions) => <RevisionTable {...{ revisions, from, to }} />}
        </PagedList>
      </Card>
      {editCount > 1 && <DiffCard query={diffQuery} />}
    </Page>
  );
}

function RevisionTable({ revisions, from, to }: { revisions: Revision[]; from?: string; to?: string }): ReactNode {
  const [, updateUrl] = useUrlState('from', 'to');
  const renderCompareButton = (
    name: 'from' | 'to',
    selectedRevision: string | undefined,
    { revision }: Revision,
  ): ReactNode => (
    <button
      aria-pressed={revision === selectedRevision}
      aria-label={`Compare ${name} ${revision}`}
      onClick={() => updateUrl({ [name]: revision })}
    >
      {name}
    </button>
  );
  return (
    <Table
      rows={revisions}
      getKey={({ revision, createdAt }) => `${revision}/${createdAt}`}
      columns={[
        { title: 'Revision', renderCell: (row) => <RevisionLabel {...row} /> },
        { title: 'Created', renderCell: ({ createdAt }) => formatDateTime(createdAt) },
        { title: 'Author', kind: 'labeled', renderCell: formatAuthor },
        { title: 'Change cause', kind: 'wide', renderCell: formatChangeCause },
        {
          title: 'Compare',
          renderCell: (row) => (
            <div className="segments">
              {renderCompareButton('from', from, row)}
              {renderCompareButton('to', to, row)}
            </div>
          ),
        },
        {
          title: 'In use',
          renderCell: ({ hub, module, revision }) => (
            <AppLink path="/images" params={{ hub, module, revision }}>
              Images
            </AppLink>
          ),
        },
      ]}
    />
  );
}

function DiffCard({ query }: { query: UseQueryResult<RevisionDiff> }): ReactNode {
  return (
    <Card title="Difference">
      {isClientError(query.error) ? (
        <EmptyState title={query.error!.message} />
      ) : (
        <QueryResult query={query}>
          {({ from, to, diff }) => (
            <>
              <p className="item">
                <span>
                  From <RevisionLabel {...from} /> to <RevisionLabel {...to} />
                </span>
              </p>
              {diff ? <Diff text={diff} /> : <EmptyState title="The revisions have the same content." />}
            </>
          )}
        </QueryResult>
      )}
    </Card>
  );
}
