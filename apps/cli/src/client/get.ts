import type { WithFreshness, Page } from '#contract/common.js';
import type { Module, Summary, Target } from '#contract/fleet.js';
import { listImageNodeRows } from '#contract/inventory-text.js';
import type { ImageNodes } from '#contract/inventory.js';
import type { Kernel } from '#contract/reports.js';
import { AGENT_WORK_NAME } from '#fleet/agent/names.js';
import { ServiceError } from '#fleet/service-error.js';
import { UsageError } from '../exit.js';
import { printCsv } from './csv.js';
import { showNodes } from './get-nodes.js';
import { ListPrinter, type TableLayout, type Row } from './list-printer.js';
import { splitTarget, type Filters, type Kind, type ClientOptions } from './options.js';
import { isStructuredOutput, printLines, printStructuredOutput, warnIfHubsOmitted } from './output.js';
import { RestClient, type Query } from './rest.js';
import { alignColumns, printNote, sanitizeForTerminal, formatSection } from './terminal.js';
import { parseTimeFlag } from './time.js';
import {
  CLUSTER_LAYOUT,
  IMAGE_LAYOUT,
  IMAGE_NODE_LAYOUT,
  KERNEL_LAYOUT,
  MODULE_LAYOUT,
  PROBLEM_LAYOUT,
  TARGET_LAYOUT,
} from './views/layouts.js';
import { WINDOW_LAYOUT } from './views/windows.js';
import { watchChanges } from './watch.js';

type GetOptions = ClientOptions & Filters & { headers: boolean };
type Filter = keyof Filters;

interface ResourceDefinition {
  layout: TableLayout<Row>;
  filters: Filter[];
  /** The filter that the NAME argument sets, when it does not identify a single item. */
  nameFilter?: Filter;
  /** The REST path segments of the list. Default: the name of the kind. */
  path?: string[];
  /** Splits an item into several rows of `layout`. */
  listRows?(item: Row): Row[];
}

const CLUSTER_FILTERS: Filter[] = ['state', 'kernel', 'selector', 'search'];
const INVENTORY_FILTERS: Filter[] = ['image', 'revision', 'at'];
const ALL_FILTERS: Filter[] = [
  ...CLUSTER_FILTERS,
  'module',
  'cluster',
  'problem',
  'reason',
  'subject',
  'component',
  'silenced',
  ...INVENTORY_FILTERS,
];

const RESOURCES: Record<Kind, ResourceDefinition> = {
  modules: { layout: MODULE_LAYOUT, filters: ['state'] },
  clusters: { layout: CLUSTER_LAYOUT, filters: CLUSTER_FILTERS },
  targets: { layout: TARGET_LAYOUT, filters: ALL_FILTERS, nameFilter: 'module' },
  problems: { layout: PROBLEM_LAYOUT, filters: ['module', 'state'], nameFilter: 'module' },
  kernels: { layout: KERNEL_LAYOUT, filters: ['kernel'], nameFilter: 'kernel' },
  images: { layout: IMAGE_LAYOUT, filters: ['module', ...INVENTORY_FILTERS], nameFilter: 'image' },
  nodes: {
    layout: IMAGE_NODE_LAYOUT,
    filters: ['module', 'cluster', 'kernel', 'selector', 'search', ...INVENTORY_FILTERS],
    nameFilter: 'module',
    path: ['images', 'nodes'],
    listRows: (item: ImageNodes) => listImageNodeRows(item),
  },
  windows: { layout: WINDOW_LAYOUT, filters: ['module', 'cluster'], nameFilter: 'name' },
};

export async function runGet(kind: Kind, name: string | undefined, options: GetOptions): Promise<void> {
  const client = new RestClient(options);
  const isInventoryQuery = INVENTORY_FILTERS.some((filter) => options[filter] !== undefined);
  if (kind === 'nodes' && !isInventoryQuery) return showNodes(client, getNodesTarget(name, options), options);
  const resource = RESOURCES[kind];
  const path = resource.path ?? [kind];
  const { itemPath, query } = buildRequest(kind, name, options);
  const fetchResult = (): Promise<GetResponse> =>
    itemPath ? client.get([kind, ...itemPath], query) : client.list(path, query);
  if (!itemPath && !options.at) await assertModuleExists(client, query);
  if (options.at) {
    const summary = await client.get<Summary>(['summary'], { hub: query.hub, at: query.at });
    if (kind !== 'targets' || (options.image ?? options.revision)) assertHistoryExists(summary, query);
    warnIfHubsOmitted(summary);
  }
  if (options.output === 'csv') {
    if (itemPath) throw new UsageError('-o csv applies to a list, not to a single item');
    return printCsv(client, path, query, options);
  }
  if (isStructuredOutput(options) && !options.watch) return printStructuredOutput(await fetchResult(), options);
  const printer = new ListPrinter(resource.layout, options);
  await watchChanges(client, options, async () => {
    const page = toPage(await fetchResult());
    const items = page.items.flatMap((row) => resource.listRows?.(row) ?? row);
    for (const key of await printer.printPage({ ...page, items })) printNote(`${key} was removed from the list.`);
    if (options.watch) return;
    if (items.length === 0) printNote(`No ${kind} found.`);
    if (kind === 'kernels' && query.kernel && options.headers)
      printLines(sanitizeForTerminal(page.items as Kernel[]).flatMap(formatKernelCoverage));
  });
}

function getNodesTarget(name: string | undefined, options: GetOptions): string[] {
  const filters = ALL_FILTERS.filter((filter) => options[filter] !== undefined);
  if (name !== undefined && filters.length === 0) return splitTarget(name);
  if (name === undefined && filters.join() === 'module,cluster') return [options.module!, options.cluster!];
  throw new UsageError(
    'get nodes takes MODULE/CLUSTER, or --module and --cluster, and no other filter; or else --image, --revision or --at',
  );
}

/** Throws if `module` neither exists nor has targets, because an empty list would suggest that it has no problems. */
async function assertModuleExists(client: RestClient, { hub, module }: Query): Promise<void> {
  if (module === undefined || module === AGENT_WORK_NAME) return;
  const { items, stale } = await client.list<Module>(['modules'], { hub });
  if (stale || items.some(({ name }) => name === module)) return;
  const targets = await client.list<Target>(['targets'], { hub, module }, 1);
  if (targets.items.length === 0) throw new ServiceError('notFound', `No module is named "${module}".`);
}

/** Throws if `at` precedes the recorded history, because an empty list would suggest that no cluster ran the image. */
function assertHistoryExists({ observedAt }: Summary, { at }: Query): void {
  if (observedAt === null)
    throw new ServiceError('notFound', `The history starts after ${at}, so what ran then is unknown.`);
}

type GetResponse = Page<Row> | WithFreshness<Row>;

const toPage = (response: GetResponse): Page<Row> =>
  'items' in response ? response : { items: [response], total: 1, nextCursor: null, stale: response.stale };

function formatKernelCoverage({ covered, uncovered }: Kernel): string[] {
  const images = covered.flatMap(({ module, image, otherImages = [] }) =>
    [image, ...otherImages].map((imageName) => [module, imageName]),
  );
  return [
    ...formatSection('Required images', alignColumns(images)),
    ...formatSection('Not covered', alignColumns(uncovered.map(({ module, message }) => [module, message]))),
  ];
}

/** Returns the `query`, and `itemPath` if `name` identifies a single item. */
function buildRequest(
  kind: Kind,
  name: string | undefined,
  options: GetOptions,
): { itemPath?: string[]; query: Query } {
  const { filters, nameFilter } = RESOURCES[kind];
  const isSingleItem = name !== undefined && (!nameFilter || (kind === 'targets' && name.includes('/')));
  const unsupportedFilter = ALL_FILTERS.find(
    (filter) => options[filter] !== undefined && (isSingleItem || !filters.includes(filter)),
  );
  if (unsupportedFilter)
    throw new UsageError(`--${unsupportedFilter} does not apply to ${isSingleItem ? 'a single item' : kind}`);
  if (isSingleItem) return { itemPath: kind === 'targets' ? splitTarget(name) : [name], query: { hub: options.hub } };
  if (name !== undefined && nameFilter && options[nameFilter] !== undefined) {
    throw new UsageError(`NAME and --${nameFilter} are mutually exclusive`);
  }
  const {
    selector: labelSelector,
    at,
    ...otherFilters
  }: Filters = Object.fromEntries(ALL_FILTERS.map((filter) => [filter, options[filter]]));
  const query = { hub: options.hub, ...otherFilters, labelSelector, at: parseTimeFlag('--at', at) };
  if (kind === 'nodes' && name?.includes('/')) {
    const [module, cluster] = splitTarget(name);
    return { query: { ...query, module, cluster } };
  }
  return { query: name !== undefined && nameFilter ? { ...query, [nameFilter]: name } : query };
}
