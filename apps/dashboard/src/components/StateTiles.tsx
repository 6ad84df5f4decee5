import type { StateCounts } from '#contract/common.js';
import type { TargetCounts } from '#contract/fleet.js';
import type { ReactNode } from 'react';
import type { Params } from '../api/client';
import { useApiQuery } from '../api/queries';
import { QueryResult } from '../ui/QueryResult';
import { formatNumber } from '../ui/format';
import { AppLink } from '../ui/links';
import { StateBar, StateIcon, STATES } from '../ui/states';

interface StateTilesProps {
  states: StateCounts;
  params?: Params;
  caption?: ReactNode;
}

/** The tiles of the targets that match `params`. */
export function FilteredStateTiles({ params, caption }: Omit<StateTilesProps, 'states'>): ReactNode {
  const query = useApiQuery<TargetCounts>('/targets/counts', params);
  // The target list shows the error for an invalid filter.
  if (query.error && !query.data) return null;
  return <QueryResult query={query}>{({ states }) => <StateTiles {...{ states, params, caption }} />}</QueryResult>;
}

/** The target count per state. Each tile links to the target list, filtered by its state and `params`. */
export function StateTiles({ states, params, caption }: StateTilesProps): ReactNode {
  return (
    <section className="card tiles" aria-label="Targets by state">
      {caption && <p className="meta">{caption}</p>}
      <div>
        {STATES.map((state) => (
          <AppLink
            key={state}
            path="/targets"
            params={{ ...params, state }}
            data-tone={state}
            data-count={states[state]}
          >
            <span>
              <StateIcon state={state} /> {state}
            </span>
            <strong>{formatNumber(states[state])}</strong>
          </AppLink>
        ))}
      </div>
      <StateBar states={states} />
    </section>
  );
}
