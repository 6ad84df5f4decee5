import type { FleetMap } from '#contract/fleet.js';
import { useMemo, type ReactNode } from 'react';
import { useLocation } from 'react-router';
import { useApiQuery } from '../../api/queries';
import { NoClusters } from '../../components/empty-states';
import { TARGET_FILTERS, TargetFilters } from '../../components/target-filters';
import { preserveOrder } from '../../ui/preserve-order';
import { useFrozenValue } from '../../ui/use-frozen-value';
import { QueryResult } from '../../ui/QueryResult';
import { SegmentedControl } from '../../ui/filters';
import { formatCount } from '../../ui/format';
import { Card, Page } from '../../ui/layout';
import { useUrlState } from '../../ui/url-state';
import { sortBySeverity } from './cells';
import { getClusterKey } from './cursor';
import { Grid } from './Grid';

const ORDER_LABELS = { worst: 'Worst first', name: 'By name' };

export function MapPage(): ReactNode {
  const [{ order: orderParam, ...filters }, updateUrl] = useUrlState('order', ...TARGET_FILTERS);
  const order = orderParam === 'name' ? 'name' : 'worst';
  const query = useApiQuery<FleetMap>('/map', filters);
  const { data } = query;
  return (
    <Page
      title="Map"
      subtitle={
        data
          ? `${formatCount(data.clusters.length, 'cluster')} by ${formatCount(data.modules.length, 'module')}`
          : '\u00a0'
      }
      actions={
        <SegmentedControl
          label="Order"
          options={ORDER_LABELS}
          value={order}
          onSelect={(order) => updateUrl({ order })}
        />
      }
    >
      <Card>
        <TargetFilters />
        <QueryResult query={query}>
          {(map) =>
            map.clusters.length > 0 ? <OrderedGrid map={map} order={order} /> : <NoClusters filters={filters} />
          }
        </QueryResult>
      </Card>
    </Page>
  );
}

function OrderedGrid({ map, order }: { map: FleetMap; order: keyof typeof ORDER_LABELS }): ReactNode {
  const orderedMap = useMemo(() => (order === 'worst' ? sortBySeverity(map) : map), [map, order]);
  const [frozenMap, freezeProps] = useFrozenValue(orderedMap);
  // While the grid has the pointer or the focus, cells are updated but rows keep their order.
  const displayedMap = useMemo(
    () => ({ ...orderedMap, clusters: preserveOrder(orderedMap.clusters, frozenMap.clusters, getClusterKey) }),
    [orderedMap, frozenMap],
  );
  const locationKey = useLocation().key;
  return (
    <div className="map" {...freezeProps}>
      <Grid key={locationKey} locationKey={locationKey} map={displayedMap} />
    </div>
  );
}
