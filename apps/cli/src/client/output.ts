import type { Summary } from '#contract/fleet.js';
import { writeOutput } from '../stdout.js';
import type { ClientOptions } from './options.js';
import type { RestClient } from './rest.js';
import { escapeControlCharacters, sanitizeForTerminal, printWarning } from './terminal.js';
import { watchChanges } from './watch.js';

interface ApiResponse {
  stale: boolean;
}

export const isStructuredOutput = ({ output }: ClientOptions): boolean => output === 'json' || output === 'yaml';

export function printLines(lines: string[]): void {
  if (lines.length > 0) writeOutput(`${lines.join('\n')}\n`);
}

export async function serializeOutput(value: object, { output, watch }: ClientOptions): Promise<string> {
  if (output === 'json') return escapeControlCharacters(JSON.stringify(value, null, 2));
  const { serializeYaml } = await import('#contract/manifest/serialize.js');
  // YAML interprets escape sequences only in double-quoted strings.
  const text = serializeYaml(value, (scalar) => escapeControlCharacters(scalar) !== scalar || /^\s/.test(scalar)).slice(
    0,
    -1,
  );
  return escapeControlCharacters(watch ? `---\n${text}` : text);
}

export function warnIfStale({ stale }: ApiResponse, { at }: Pick<ClientOptions, 'at'> = {}): void {
  if (!stale) return;
  if (at) printWarning('NO DATA: no data was collected at that time, so this is the last state recorded before it');
  else
    printWarning(
      'STALE: the service is disconnected from the hub or has stopped collecting, so this data may be outdated',
    );
}

/** Names the hubs whose history starts after the time of a historical summary. If every hub's does, it is stale instead. */
export function warnIfHubsOmitted({ observedAt, hubs }: Summary): void {
  if (observedAt === null) return;
  for (const { name } of hubs.filter((hub) => hub.observedAt === null))
    printWarning(`NO DATA: this result omits hub ${name}, whose history starts after that time`);
}

export async function printStructuredOutput(response: ApiResponse, options: ClientOptions): Promise<void> {
  printLines([await serializeOutput(response, options)]);
  warnIfStale(response, options);
}

/** Prints the response in the `--output` format. With --watch, prints it again whenever the text changes. */
export async function showResponse<T extends ApiResponse>(
  client: RestClient,
  options: ClientOptions,
  fetchResponse: () => Promise<T>,
  formatText: (response: T) => string[],
): Promise<void> {
  let lastPrintedText: string | undefined;
  await watchChanges(client, options, async (wasDisconnected) => {
    const response = await fetchResponse();
    const text = isStructuredOutput(options)
      ? await serializeOutput(response, options)
      : formatText(sanitizeForTerminal(response)).join('\n');
    if (text === lastPrintedText && !wasDisconnected) return;
    if (options.watch && !isStructuredOutput(options)) clearPreviousOutput(lastPrintedText !== undefined);
    printLines([(lastPrintedText = text)]);
    warnIfStale(response, options);
  });
}

function clearPreviousOutput(hasPreviousOutput: boolean): void {
  if (process.stdout.isTTY) console.clear();
  else if (hasPreviousOutput) writeOutput('\n');
}
