import type { Page as PageOf } from '#contract/common.js';
import type { Module } from '#contract/fleet.js';
import type { Rollout } from '#contract/rollout.js';
import { Waypoints } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { MAX_PAGE_SIZE, useApiQuery } from '../../api/queries';
import { useVisibleHubs, useFreshnessClass } from '../../api/hubs';
import { QueryResult } from '../../ui/QueryResult';
import { formatNumber } from '../../ui/format';
import { preserveOrder } from '../../ui/preserve-order';
import { Card, EmptyState, Page } from '../../ui/layout';
import { ModuleLink } from '../../ui/links';
import { RolloutCard, type RolloutProps } from './RolloutCard';

const getRolloutKey = ({ hub, module }: RolloutProps): string => `${hub}/${module}`;

const PHASES_BY_PRIORITY: Rollout['phase'][] = [
  'Halted',
  'RollingBack',
  'RolledBack',
  'AwaitingApproval',
  'Paused',
  'Progressing',
  'Complete',
];
const getPriority = ({ rollout: { phase, heldRemovals } }: RolloutProps): number =>
  Math.min(
    PHASES_BY_PRIORITY.indexOf(phase),
    heldRemovals > 0 ? PHASES_BY_PRIORITY.indexOf('AwaitingApproval') : Infinity,
  );

export function RolloutsPage(): ReactNode {
  const query = useApiQuery<PageOf<Module>>('/modules', { limit: MAX_PAGE_SIZE });
  return (
    <Page
      title="Rollouts"
      subtitle="The newest revision of each module that has a policy or needs a decision, wave by wave."
    >
      <QueryResult query={query}>{(page) => <Rollouts {...page} />}</QueryResult>
    </Page>
  );
}

function Rollouts({ items, nextCursor }: PageOf<Module>): ReactNode {
  const hasMultipleHubs = useVisibleHubs().length > 1;
  const getFreshnessClass = useFreshnessClass();
  const rollouts = items
    .flatMap(({ hub, name, rollout }) => (rollout ? { hub, module: name, rollout } : []))
    .sort((a, b) => getPriority(a) - getPriority(b));
  // The order is fixed at mount, so that a live update does not move another module's buttons under the pointer.
  const [initialRollouts] = useState(rollouts);
  return (
    <>
      {preserveOrder(rollouts, initialRollouts, getRolloutKey).map(({ hub, module, rollout }) => (
        <div key={`${hub}/${module}`} className={getFreshnessClass(hub)}>
          <RolloutCard
            {...{ hub, module, rollout }}
            title={
              <>
                <ModuleLink hub={hub} name={module} /> {hasMultipleHubs && <span className="hub">{hub}</span>}
              </>
            }
          />
        </div>
      ))}
      {rollouts.length === 0 && (
        <Card>
          <EmptyState icon={Waypoints} title="No module has a rollout.">
            Give a module a <code>ModulePolicy</code> of the same name, and its changes are rolled out in waves.
          </EmptyState>
        </Card>
      )}
      {nextCursor && <p className="muted">Only the first {formatNumber(items.length)} modules are included.</p>}
    </>
  );
}
