import { UsageError } from '../exit.js';
import { writeOutput } from '../stdout.js';
import type { ClientOptions } from './options.js';
import { warnIfStale } from './output.js';
import type { Path, Query, RestClient } from './rest.js';
import { escapeControlCharacters } from './terminal.js';

/** Prints the service's CSV export of `path`. On a terminal, control characters other than line breaks are escaped. */
export async function printCsv(
  client: RestClient,
  path: Path,
  query: Query,
  options: ClientOptions & { headers?: boolean },
): Promise<void> {
  if (options.watch) throw new UsageError('-o csv and --watch are mutually exclusive');
  const decoder = new TextDecoder();
  let isInHeader = options.headers === false;
  for await (const chunk of client.stream(path, { ...query, format: 'csv' })) {
    let text = decoder.decode(chunk, { stream: true });
    if (isInHeader) {
      isInHeader = !text.includes('\n');
      text = isInHeader ? '' : text.slice(text.indexOf('\n') + 1);
    }
    writeOutput(process.stdout.isTTY ? escapeControlCharacters(text.replaceAll('\r', '')) : text);
  }
  // An empty export has no `stale` column value, so staleness is read from the summary.
  warnIfStale(await client.get(['summary'], { hub: query.hub, at: query.at }), options);
}
