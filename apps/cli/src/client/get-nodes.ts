import {
  LAST_KNOWN_MESSAGE,
  listNodeRows,
  NO_REPORT_MESSAGE,
  OMITTED_NAMES_MESSAGE,
  type NodeRow,
} from '#contract/node-rows.js';
import type { TargetNodes } from '#contract/nodes.js';
import { isHealthyState } from '#fleet/nodes/report.js';
import { printCsv } from './csv.js';
import { ListPrinter, type Row, type TableLayout } from './list-printer.js';
import type { ClientOptions } from './options.js';
import { isStructuredOutput, showResponse } from './output.js';
import type { RestClient } from './rest.js';
import { colorizeText, printNote } from './terminal.js';
import { NONE_PLACEHOLDER } from './views/states.js';
import { watchChanges } from './watch.js';

type NodeListRow = NodeRow & Row & { isLastKnown: boolean };

const NODE_LAYOUT: TableLayout<NodeListRow> = {
  // Two groups of omitted nodes can have the same label.
  getKey: (row) =>
    'name' in row ? row.label : [row.label, row.state, row.kernel, row.image, row.cause?.reason].join('/'),
  columns: [
    { name: 'NODE', formatCell: ({ label }) => label },
    {
      name: 'STATE',
      formatCell: ({ state, isLastKnown }, isStale) =>
        isStale || isLastKnown
          ? colorizeText('gray', `${state},Stale`)
          : colorizeText(isHealthyState(state) ? 'green' : 'red', state),
    },
    { name: 'KERNEL', formatCell: ({ kernel }) => kernel ?? NONE_PLACEHOLDER },
    { name: 'IMAGE', formatCell: ({ image }) => image ?? NONE_PLACEHOLDER },
    { name: 'VERSION', formatCell: ({ version }) => version ?? NONE_PLACEHOLDER, isWideOnly: true },
    { name: 'PLUGIN-IMAGE', formatCell: ({ pluginImage }) => pluginImage ?? NONE_PLACEHOLDER, isWideOnly: true },
    { name: 'CAUSE', formatCell: ({ cause }) => (cause ? `${cause.reason}: ${cause.message}` : NONE_PLACEHOLDER) },
  ],
};

/** `targetNames` is `[module, cluster]`. */
export async function showNodes(
  client: RestClient,
  targetNames: string[],
  options: ClientOptions & { headers: boolean },
): Promise<void> {
  const path = ['targets', ...targetNames, 'nodes'];
  if (options.output === 'csv') return printCsv(client, path, { hub: options.hub }, options);
  const fetchNodes = (): Promise<TargetNodes> => client.get(path, { hub: options.hub });
  if (isStructuredOutput(options)) return showResponse(client, options, fetchNodes, () => []);
  const printer = new ListPrinter(NODE_LAYOUT, options);
  let lastNote: string | undefined;
  await watchChanges(client, options, async () => {
    const nodes = await fetchNodes();
    const { hub, total, stale: isStale, lastKnown: isLastKnown } = nodes;
    const items = listNodeRows(nodes).map((row) => ({ hub, isLastKnown, ...row }));
    for (const key of await printer.printPage({ items, total, stale: isStale, nextCursor: null }))
      printNote(`${key} was removed from the list.`);
    const note = getNodeListNote(nodes);
    if (note && note !== lastNote) printNote(note);
    lastNote = note;
  });
}

function getNodeListNote({ reported, lastKnown, total, omitted }: TargetNodes): string | undefined {
  if (!reported) return NO_REPORT_MESSAGE;
  if (lastKnown) return LAST_KNOWN_MESSAGE;
  if (total === 0) return 'No nodes found.';
  return omitted.length > 0 ? OMITTED_NAMES_MESSAGE : undefined;
}
