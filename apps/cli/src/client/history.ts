import type { Page } from '#contract/common.js';
import type { StateSeries, Transition } from '#contract/reports.js';
import { UsageError } from '../exit.js';
import { printCsv } from './csv.js';
import { ListPrinter } from './list-printer.js';
import { splitTarget, type Filters, type ClientOptions } from './options.js';
import { isStructuredOutput, printStructuredOutput } from './output.js';
import { RestClient, type Query } from './rest.js';
import { printNote, printWarning } from './terminal.js';
import { parseTimeFlag, formatTimestamp } from './time.js';
import { HISTORY_LAYOUT } from './views/layouts.js';
import { watchChanges } from './watch.js';

type HistoryOptions = ClientOptions & Filters & { since?: string; until?: string; limit?: string };
type HistoryQuery = Query & { from?: string; to?: string };

/** Consecutive polls overlap, because transitions from different hubs can be committed out of order. */
const OVERLAP_MS = 10_000;

export async function runHistory(name: string | undefined, options: HistoryOptions): Promise<void> {
  const client = new RestClient(options);
  const query = buildQuery(name, options);
  if (options.output === 'csv') {
    if (options.limit !== undefined) throw new UsageError('-o csv exports every transition: use --since, not --limit');
    return printCsv(client, ['history'], query, options);
  }
  const firstPage = await client.list<Transition>(['history'], query, parseLimit(options));
  if (isStructuredOutput(options) && !options.watch) return printStructuredOutput(firstPage, options);
  if (firstPage.nextCursor)
    printNote(`Showing the ${firstPage.items.length} most recent transitions. --limit 0 shows all.`);
  if (firstPage.items.length === 0) printNote('No transitions found.');
  await reportGaps(client, query, firstPage);
  const printer = new ListPrinter(HISTORY_LAYOUT, options);
  let fetchNewTransitions: (() => Promise<Page<Transition>>) | undefined;
  await watchChanges(client, options, async () => {
    const page = (await fetchNewTransitions?.()) ?? firstPage;
    fetchNewTransitions ??= createHistoryPoller(client, query, firstPage);
    await printer.printPage({ ...page, items: page.items.toReversed() });
  });
}

/** Returns a function that fetches each transition after `firstPage` once. Each hub commits in time order. */
function createHistoryPoller(
  client: RestClient,
  query: HistoryQuery,
  firstPage: Page<Transition>,
): () => Promise<Page<Transition>> {
  const initialTime = firstPage.items[0]?.at ?? '';
  const latestTimesByHub = new Map<string, string>();
  let fromTime = initialTime || query.from;
  return async () => {
    const page = await client.list<Transition>(['history'], { ...query, from: fromTime });
    const items = page.items.filter(({ hub, at }) => at > (latestTimesByHub.get(hub) ?? initialTime));
    for (const { hub, at } of items.toReversed()) latestTimesByHub.set(hub, at);
    const nextFromTime = items[0] && new Date(Date.parse(items[0].at) - OVERLAP_MS).toISOString();
    if (nextFromTime && nextFromTime > (fromTime ?? '')) fromTime = nextFromTime;
    return { ...page, items };
  };
}

/** Warns about the intervals in which no data was collected, since their transitions are missing from `page`. */
async function reportGaps(
  client: RestClient,
  { hub, from: since, to }: HistoryQuery,
  page: Page<Transition>,
): Promise<void> {
  const from = (page.nextCursor ? undefined : since) ?? page.items.at(-1)?.at;
  if (from === undefined || from === to) return;
  const { points, gaps } = await client.get<StateSeries>(['history', 'states'], { hub, from, to, points: 2 });
  if (from === since && !points[0]?.states && gaps.every((gap) => gap.from > from)) {
    printNote(`The history starts after ${formatTimestamp(from)}.`);
  }
  for (const gap of gaps) {
    printWarning(
      `NO DATA: hub ${gap.hub} from ${formatTimestamp(gap.from)} until ${gap.to ? formatTimestamp(gap.to) : 'now'}`,
    );
  }
}

function buildQuery(name: string | undefined, options: HistoryOptions): HistoryQuery {
  const [module = options.module, cluster = options.cluster] = name?.includes('/') ? splitTarget(name) : [name];
  const { hub, state, since, until } = options;
  return { hub, module, cluster, state, from: parseTimeFlag('--since', since), to: parseTimeFlag('--until', until) };
}

function parseLimit({ limit = '50' }: HistoryOptions): number {
  if (!/^\d+$/.test(limit)) throw new UsageError(`--limit takes a non-negative integer, not "${limit}"`);
  return Number(limit) || Infinity;
}
