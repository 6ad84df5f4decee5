import assert from 'node:assert/strict';
import type { Page } from '#contract/common.js';
import type { TargetsQuery } from '#contract/queries.js';
import { HEALTH_STATES } from '#fleet/health/health.js';
import { matchesSelector, parseSelector } from '#fleet/model/label-selector.js';
import type { ClusterObservation, TargetObservation } from '#fleet/observation.js';
import type { HttpClient } from '../http-client.js';
import { KERNEL_COUNT } from '../objects.js';
import { CLUSTER_FILTERS, getHistoryFilters, TARGET_FILTERS, UPDATE_FILTERS, type Filters } from './filters.js';
import { DAY_MS, type RecordedHistory } from './history.js';

const PAGE_LIMIT = 100;

/** A list request, and its expected response as computed from the fleet. */
export interface ListCase {
  path: string;
  expectedTotal: number;
  /** Each item's key and state, in order. Unset for lists that are sorted by time or size. */
  expectedItems?: string[];
}

type ListItem = Partial<Record<'name' | 'module' | 'cluster' | 'state', string>>;

const formatItem = ({ name, module, cluster, state }: ListItem): string => `${name ?? `${module} ${cluster}`} ${state}`;

/** The path of `route` with `filters`, for the hub whose history was recorded. */
export function buildPath(route: string, filters: object): string {
  const query = new URLSearchParams({ hub: 'local' });
  for (const [name, value] of Object.entries(filters))
    query.set(name, value instanceof Date ? value.toISOString() : String(value));
  return `/api/v1/${route}?${query.toString()}`;
}

export function createListCases(history: RecordedHistory): Map<string, ListCase> {
  const { fleet, dayCount } = history;
  const cases = new Map<string, ListCase>();
  const addCountCase = (name: string, expectedTotal: number, route: string, filters = {}): unknown =>
    cases.set(name, { expectedTotal, path: buildPath(route, { ...filters, limit: PAGE_LIMIT }) });
  const addItemsCase = (name: string, items: ListItem[], route: string, filters: object): unknown =>
    cases.set(name, {
      expectedTotal: items.length,
      expectedItems: items.map(formatItem).sort(),
      path: buildPath(route, { ...filters, limit: PAGE_LIMIT }),
    });
  const selectClusters = (filters: Filters<TargetsQuery>): string[] =>
    [...fleet.clusters.values()].filter(createClusterPredicate(filters)).map(({ name }) => name);
  const targetsByCluster = Map.groupBy(fleet.targets.values(), ({ cluster }) => cluster);
  const selectTargets = (filters: Filters<TargetsQuery>): TargetObservation[] =>
    selectClusters(filters).flatMap((name) => targetsByCluster.get(name)!.filter(createTargetPredicate(filters)));

  addCountCase('modules', fleet.modules.size, 'modules');
  addCountCase('kernels', Math.min(KERNEL_COUNT, fleet.clusters.size), 'kernels');
  const unhealthyTargets = [...fleet.targets.values()].filter(({ state }) => state !== 'Healthy');
  const causes = new Set(unhealthyTargets.map((target) => `${target.module}/${target.reason}`));
  addCountCase('problems', causes.size, 'problems');
  for (const [name, filters] of Object.entries(CLUSTER_FILTERS)) {
    const matchedClusters = selectClusters(filters).map((name) => ({
      name,
      state: getWorstState(targetsByCluster.get(name)!),
    }));
    addItemsCase(
      `clusters: ${name}`,
      matchedClusters.filter(({ state }) => matchesAny(filters.state, state)),
      'clusters',
      filters,
    );
  }
  const pastTime = history.getTimeAfterUpdate(dayCount >> 1);
  const imageCount = new Set(fleet.targets.values().flatMap(({ images }) => images.map(({ image }) => image))).size;
  addCountCase('images', imageCount, 'images');
  addCountCase('images at=', imageCount, 'images', { at: pastTime });
  const imageFilter = TARGET_FILTERS["one module's image"]!;
  addItemsCase('nodes of an image at=', selectTargets(imageFilter), 'images/nodes', { ...imageFilter, at: pastTime });
  for (const [name, filters] of Object.entries(TARGET_FILTERS)) {
    addItemsCase(`targets: ${name}`, selectTargets(filters), 'targets', filters);
    addItemsCase(`targets at=: ${name}`, selectTargets(filters), 'targets', { ...filters, at: pastTime });
  }
  for (const [name, filters] of Object.entries(UPDATE_FILTERS)) {
    const query = { ...filters, state: 'Progressing', at: history.getTimeDuringUpdate(dayCount >> 1) };
    const progressingTargets = selectTargets({ ...filters, subject: undefined, component: undefined });
    addItemsCase(
      `targets at=, all Progressing: ${name}`,
      progressingTargets.map((target) => ({ ...target, state: query.state })),
      'targets',
      query,
    );
  }
  for (const [name, filters] of Object.entries(getHistoryFilters(history))) {
    const updateCount =
      filters.from && filters.to ? (filters.to.getTime() - filters.from.getTime()) / DAY_MS : dayCount;
    const transitionCount = selectTargets(filters).length * updateCount * (filters.state ? 1 : 2);
    addCountCase(`history: ${name}`, transitionCount, 'history', filters);
  }
  return cases;
}

const matchesAny = (allowedValues: string[] | undefined, value: string): boolean =>
  allowedValues?.includes(value) ?? true;

const getWorstState = (targets: TargetObservation[]): string =>
  HEALTH_STATES.find((state) => targets.some((target) => target.state === state))!;

function createClusterPredicate({
  kernel,
  labelSelector = '',
  search = '',
}: Filters<TargetsQuery>): (cluster: ClusterObservation) => boolean {
  const selector = { matchExpressions: parseSelector(labelSelector) };
  return ({ name, labels, kernels }) =>
    matchesSelector(labels, selector) && name.includes(search) && (!kernel || kernels.includes(kernel));
}

/** No target of this fleet has more than a single finding. */
function createTargetPredicate(filters: Filters<TargetsQuery>): (target: TargetObservation) => boolean {
  const { module, cluster, state, reason, subject, component, image, revision } = filters;
  return (target) =>
    target.module === (module ?? target.module) &&
    target.cluster === (cluster ?? target.cluster) &&
    target.appliedRevision === (revision ?? target.appliedRevision) &&
    (!image || target.images.some((entry) => entry.image.includes(image))) &&
    matchesAny(state, target.state) &&
    matchesAny(reason, target.reason) &&
    (!subject || target.findings[0]?.subject === subject) &&
    (!component || target.findings[0]?.component === component);
}

/** Reads and verifies up to `maxPageCount` pages. Returns the paths of the first page and the last full page. */
export async function verifyPages(restClient: HttpClient, listCase: ListCase, maxPageCount: number): Promise<string[]> {
  const receivedItems = new Set<string>();
  let [path, lastFullPath] = [listCase.path, listCase.path];
  for (let pageNumber = 1; pageNumber <= maxPageCount; pageNumber++) {
    const { items, total, nextCursor } = await restClient.getJson<Page<ListItem>>(path);
    if (listCase.expectedItems)
      assert.deepEqual(
        items.map(formatItem),
        listCase.expectedItems.slice(receivedItems.size, pageNumber * PAGE_LIMIT),
        path,
      );
    for (const item of items) receivedItems.add(JSON.stringify(item));
    const expected = [
      path,
      listCase.expectedTotal,
      Math.min(listCase.expectedTotal, pageNumber * PAGE_LIMIT),
      listCase.expectedTotal > pageNumber * PAGE_LIMIT,
    ];
    assert.deepEqual([path, total, receivedItems.size, nextCursor !== null], expected);
    if (items.length === PAGE_LIMIT) lastFullPath = path;
    if (!nextCursor) break;
    path = `${listCase.path}&cursor=${nextCursor}`;
  }
  return [...new Set([listCase.path, lastFullPath])];
}
