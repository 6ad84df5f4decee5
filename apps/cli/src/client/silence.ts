import { formatMatcher } from '#contract/silence-text.js';
import type { Silence, SilenceBody } from '#contract/silences.js';
import { UsageError } from '../exit.js';
import { printCsv } from './csv.js';
import { ListPrinter } from './list-printer.js';
import type { ClientOptions, Filters } from './options.js';
import { isStructuredOutput, printLines, printStructuredOutput, serializeOutput } from './output.js';
import { RestClient } from './rest.js';
import { printNote, sanitizeForTerminal } from './terminal.js';
import { formatSilenceStatus, SILENCE_LAYOUT } from './views/silences.js';

type ListOptions = ClientOptions & Pick<Filters, 'module' | 'cluster'> & { all?: boolean; headers: boolean };

export async function runSilenceAdd(options: ClientOptions & SilenceBody): Promise<void> {
  const { hub, module, cluster, comment, duration, expiresAt } = options;
  if ((module ?? cluster) === undefined) throw new UsageError('silence add requires --module, --cluster or both');
  if ((duration ?? expiresAt) === undefined) throw new UsageError('silence add requires --duration or --expires-at');
  const body = { module, cluster, comment, duration, expiresAt };
  await printSilence(await new RestClient(options).post<Silence>(['silences'], body, { hub }), options);
}

export async function runSilenceList(options: ListOptions): Promise<void> {
  const { hub, module, cluster, all } = options;
  const query = { hub, module, cluster, status: all ? undefined : 'Active' };
  const client = new RestClient(options);
  if (options.output === 'csv') return printCsv(client, ['silences'], query, options);
  const page = await client.list<Silence>(['silences'], query);
  if (isStructuredOutput(options)) return printStructuredOutput(page, options);
  await new ListPrinter(SILENCE_LAYOUT, options).printPage(page);
  if (page.total === 0) printNote(all ? 'No silences found.' : 'No active silences found.');
}

export async function runSilenceRemove(id: string, options: ClientOptions): Promise<void> {
  const silence = await new RestClient(options).post<Silence>(['silences', id, 'remove'], {}, { hub: options.hub });
  await printSilence(silence, options);
}

async function printSilence(response: Silence, options: ClientOptions): Promise<void> {
  if (isStructuredOutput(options)) return printLines([await serializeOutput(response, options)]);
  const silence = sanitizeForTerminal(response);
  printLines([`Silence ${silence.id} of ${formatMatcher(silence)}: ${formatSilenceStatus(silence)}`]);
}
