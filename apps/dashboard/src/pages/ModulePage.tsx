import type { Module } from '#contract/fleet.js';
import type { Problem } from '#contract/reports.js';
import { useState, type ReactNode } from 'react';
import { useParams } from 'react-router';
import { Chips, formatLabelPairs } from '../components/Chips';
import { Issues } from '../components/Issues';
import { NodesCard } from '../components/nodes';
import { NoProblems, Problems } from '../components/Problems';
import { RevisionLink } from '../components/RevisionLabel';
import { StateChart } from '../components/StateChart';
import { FilteredStateTiles, StateTiles } from '../components/StateTiles';
import { ModuleSyncStatus } from '../components/sync-status';
import { ReasonFilter } from '../components/target-filters';
import { TargetList } from '../components/TargetList';
import { Timeline } from '../components/Transitions';
import { CLUSTER_FILTERS, ClusterFilters, StateFilter } from '../ui/filters';
import { formatCount, formatNumber } from '../ui/format';
import { DetailPage } from '../ui/DetailPage';
import { Card, DescriptionList } from '../ui/layout';
import { ListPreview } from '../ui/List';
import { StateBadge } from '../ui/states';
import { useUrlState } from '../ui/url-state';
import { ModuleRollout } from './rollout/ModuleRollout';
import { AddSilenceButton } from './silences/AddSilenceButton';

export function ModulePage(): ReactNode {
  return (
    <DetailPage<Module>
      section="Modules"
      names={[useParams().name!]}
      getHeader={(module) => ({
        subtitle: formatHealthSummary(module),
        actions: <AddSilenceButton module={module.name} />,
        badges: (
          <>
            <StateBadge state={module.state} /> <ModuleSyncStatus {...module} />
          </>
        ),
      })}
    >
      {(module) => <ModuleView {...module} />}
    </DetailPage>
  );
}

function formatHealthSummary({ targets, states }: Module): string {
  if (targets === 0) return 'It selects no cluster.';
  const idleSummary = states.Idle > 0 ? ` No node matches on ${formatNumber(states.Idle)}.` : '';
  return `Healthy on ${formatNumber(states.Healthy)} of ${formatCount(targets, 'cluster')}.${idleSummary}`;
}

function ModuleView(module: Module): ReactNode {
  const [filters] = useUrlState('state', 'reason', ...CLUSTER_FILTERS);
  const params = { module: module.name };
  const rolloutCard = <ModuleRollout {...module} />;
  // The card's position is chosen once, so that it does not move when the rollout completes.
  const [isComplete] = useState(
    !module.rollout || (module.rollout.phase === 'Complete' && module.rollout.heldRemovals === 0),
  );
  const tileFilters = Object.entries(filters).filter(([name, value]) => value && name !== 'state');
  return (
    <>
      {tileFilters.length > 0 ? (
        <FilteredStateTiles
          params={{ ...Object.fromEntries(tileFilters), ...params }}
          caption={`Filtered by ${tileFilters.map((entry) => entry.join(' ')).join(', ')}`}
        />
      ) : (
        <StateTiles states={module.states} params={params} />
      )}
      <Issues faults={module.faults} />
      {!isComplete && rolloutCard}
      <Card title="Problems">
        <ListPreview<Problem>
          path="/problems"
          params={params}
          itemName="problem"
          limit={10}
          emptyState={<NoProblems />}
        >
          {(problems) => <Problems problems={problems} />}
        </ListPreview>
      </Card>
      {isComplete && rolloutCard}
      <div className="two-columns">
        <NodesCard components={module.components} />
        <ModuleDetails {...module} />
      </div>
      <Issues warnings={module.warnings} />
      <StateChart module={module.name} />
      <Timeline params={params} />
      <Card title="Clusters">
        <div className="filters">
          <ClusterFilters>
            <ReasonFilter />
          </ClusterFilters>
          <StateFilter />
        </div>
        <TargetList params={{ ...filters, ...params }} />
      </Card>
    </>
  );
}

function ModuleDetails({ hub, name, revision, version, generation, selector, spokeNamespace }: Module): ReactNode {
  return (
    <Card title="Details">
      <DescriptionList
        entries={{
          Revision: revision && <RevisionLink hub={hub} module={name} revision={revision} version={version} />,
          Generation: generation,
          Hub: hub,
          'Spoke namespace': spokeNamespace,
          Selector: <Chips values={formatLabelPairs(selector)} filter="labelSelector" emptyText="Every cluster" />,
        }}
      />
    </Card>
  );
}
