import { formatRevision } from '#contract/inventory-text.js';
import type { Preflight } from '#contract/preflight.js';
import { formatList } from '#fleet/text.js';
import type { ClientOptions } from './options.js';
import { showResponse } from './output.js';
import { RestClient } from './rest.js';
import { colorizeText, formatSection, formatTable } from './terminal.js';

type PreflightOptions = ClientOptions & { kernel: string; selector?: string; allowUnchecked?: boolean };

export async function runPreflight(options: PreflightOptions): Promise<void> {
  const { hub, kernel, selector, allowUnchecked = false } = options;
  const client = new RestClient(options);
  const query = { hub, kernel, labelSelector: selector, allowUnchecked: String(allowUnchecked) };
  const fetchPreflight = async (): Promise<Preflight> => {
    const preflight = await client.get<Preflight>(['preflight'], query);
    if (!preflight.ready) process.exitCode = 1;
    return preflight;
  };
  await showResponse(client, options, fetchPreflight, formatPreflight);
}

function formatPreflight({ ready, message, checks }: Preflight): string[] {
  const rows = checks.map(({ module, revision, version, status, count, image }) => [
    module,
    formatRevision(revision ?? '-', version),
    colorizeText(status === 'Ready' ? 'green' : 'yellow', status),
    count,
    image ?? '-',
  ]);
  const causes = checks
    .filter(({ status }) => status !== 'Ready')
    .flatMap((check) => [`${check.module} on ${formatList(check.clusters)}`, `  ${check.message}`]);
  return [
    colorizeText(ready ? 'green' : 'red', `${message}.`),
    ...formatSection('Modules', formatTable(['MODULE', 'REVISION', 'STATUS', 'CLUSTERS', 'IMAGE'], rows)),
    ...formatSection('Causes', causes),
  ];
}
