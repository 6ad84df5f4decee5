import { formatMatcher } from '#contract/silence-text.js';
import type { Silence } from '#contract/silences.js';
import type { ReactNode } from 'react';
import { useSetDialog } from '../../ui/DialogProvider';
import { formatDateTime } from '../../ui/format';
import { AppLink } from '../../ui/links';
import { RelativeTime } from '../../ui/RelativeTime';
import { HubTable } from '../../ui/Table';
import { SilenceDialog } from './SilenceDialog';

export function SilenceTable({ silences }: { silences: Silence[] }): ReactNode {
  return (
    <HubTable
      rows={silences}
      getKey={({ id }) => id}
      columns={[
        { title: 'ID', kind: 'optional', renderCell: ({ id }) => id },
        { title: 'Targets', renderCell: (silence) => <MatcherLink {...silence} /> },
        { title: 'Comment', kind: 'wide', renderCell: ({ comment }) => comment },
        { title: 'Author', kind: 'labeled', renderCell: ({ author }) => author },
        { title: 'Added', kind: 'optional', renderCell: ({ createdAt }) => <RelativeTime time={createdAt} /> },
        {
          title: 'Until',
          kind: 'labeled',
          renderCell: ({ removedAt, expiresAt }) => formatDateTime(removedAt ?? expiresAt),
        },
        { title: 'Status', renderCell: (silence) => <SilenceStatus {...silence} /> },
      ]}
    />
  );
}

function MatcherLink({ hub, module, cluster }: Silence): ReactNode {
  return (
    <AppLink path="/targets" params={{ hub, module, cluster }} className="name">
      {formatMatcher({ module, cluster })}
    </AppLink>
  );
}

function SilenceStatus(silence: Silence): ReactNode {
  const { hub, id, status, removedBy } = silence;
  const setDialog = useSetDialog();
  if (status !== 'Active') return removedBy === null ? status : `Removed by ${removedBy}`;
  const dialog = (
    <SilenceDialog label="Remove silence" hub={hub} path={`/silences/${id}/remove`}>
      <p>Alerts apply to {formatMatcher(silence)} again, unless another silence matches.</p>
    </SilenceDialog>
  );
  return (
    <span className="row silence-status">
      Active <button onClick={() => setDialog(dialog)}>Remove</button>
    </span>
  );
}
