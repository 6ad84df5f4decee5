import type { Transition } from '#contract/reports.js';
import { formatTransitionMessage } from '#contract/transition-message.js';
import { ArrowRight, History } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Params } from '../api/client';
import { formatShortDateTime, formatDateTime } from '../ui/format';
import { Card, EmptyState } from '../ui/layout';
import { TargetLink } from '../ui/links';
import { ListPreview } from '../ui/List';
import { StateBadge, StateIcon } from '../ui/states';
import { HubTable } from '../ui/Table';
import { RevisionLink } from './RevisionLabel';
import { useFrozenValue } from '../ui/use-frozen-value';
import { formatTargetName } from './TargetList';

const TIMELINE_ROW_COUNT = 10;

export function Timeline({ params }: { params: Params }): ReactNode {
  return (
    <Card title="Timeline">
      <ListPreview<Transition>
        path="/history"
        params={params}
        itemName="transition"
        limit={TIMELINE_ROW_COUNT}
        emptyState={<EmptyState icon={History} title="No transitions recorded." />}
      >
        {(transitions) => <Transitions transitions={transitions} params={params} />}
      </ListPreview>
    </Card>
  );
}

interface TransitionsProps {
  transitions: Transition[];
  params: Params;
}

const getTransitionKey = ({ hub, module, cluster, at }: Transition): string => `${hub}/${module}/${cluster}/${at}`;

/** Defers new rows while the pointer or the focus is in the table, because they would shift the existing rows. */
export function Transitions({ transitions, params }: TransitionsProps): ReactNode {
  const [frozenTransitions, freezeProps, unfreezeRows] = useFrozenValue(transitions);
  const hasNewRows = getTransitionKey(transitions[0]!) !== getTransitionKey(frozenTransitions[0]!);
  return (
    <div className="frozen-rows" {...freezeProps}>
      {hasNewRows && (
        <button className="primary" onClick={unfreezeRows}>
          Show new transitions
        </button>
      )}
      <TransitionTable transitions={frozenTransitions} params={params} />
    </div>
  );
}

function TransitionTable({ transitions, params }: TransitionsProps): ReactNode {
  return (
    <HubTable
      rows={transitions}
      getKey={getTransitionKey}
      columns={[
        { title: 'Time', renderCell: (transition) => <TransitionTime {...transition} /> },
        !(params.module && params.cluster) && {
          title: 'Target',
          renderCell: (transition) => (
            <TargetLink target={transition} at={transition.at}>
              {formatTargetName(params, transition)}
            </TargetLink>
          ),
        },
        { title: 'Change', renderCell: (transition) => <StateChange {...transition} /> },
        { title: 'Message', kind: 'wide', renderCell: (transition) => <TransitionMessage {...transition} /> },
      ]}
    />
  );
}

function TransitionMessage(transition: Transition): ReactNode {
  return (
    <>
      <p>{formatTransitionMessage(transition)}</p>
      <p className="row meta">
        {transition.to && <code>{transition.to.reason}</code>}
        <RevisionLink {...transition} />
      </p>
    </>
  );
}

function TransitionTime({ at, afterGap }: Transition): ReactNode {
  return (
    <>
      <time dateTime={at} title={formatDateTime(at)}>
        {formatShortDateTime(at)}
      </time>{' '}
      {afterGap && (
        <span
          className="chip"
          title="The transition occurred while no data was collected, and was detected at this time"
        >
          after a gap
        </span>
      )}
    </>
  );
}

function StateChange({ from, to }: Transition): ReactNode {
  return (
    <span className="change">
      <span className="muted" title={from?.reason}>
        {from && <StateIcon state={from.state} />} {from?.state ?? 'New'}
      </span>
      <ArrowRight aria-label="to" />
      {to ? <StateBadge state={to.state} /> : 'Removed'}
    </span>
  );
}
