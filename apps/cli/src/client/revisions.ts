import type { WithFreshness } from '#contract/common.js';
import type { Revision, RevisionDiff } from '#contract/inventory.js';
import type { Rollout } from '#contract/rollout.js';
import { ignoreNotFoundError } from '#fleet/service-error.js';
import { printCsv } from './csv.js';
import type { ClientOptions } from './options.js';
import { showResponse } from './output.js';
import { RestClient } from './rest.js';
import { formatRevisionDiff, formatRolloutHistory, type RolloutHistory } from './views/revisions.js';

export function runRolloutHistory(module: string, options: ClientOptions): Promise<void> {
  const client = new RestClient(options);
  const { hub } = options;
  const path = ['modules', module, 'revisions'];
  if (options.output === 'csv') return printCsv(client, path, { hub }, options);
  const fetchHistory = async (): Promise<WithFreshness<RolloutHistory>> => {
    const { items: edits, stale } = await client.list<Revision>(path, { hub });
    // A deleted module has revisions, but no rollout.
    const rollout = await client.get<Rollout>(['modules', module, 'rollout'], { hub }).catch(ignoreNotFoundError);
    return { edits, revisions: rollout?.revisions ?? [], actions: rollout?.actions ?? [], stale };
  };
  return showResponse(client, options, fetchHistory, (history) =>
    formatRolloutHistory(history, options.output === 'wide'),
  );
}

export function runRolloutDiff(
  module: string,
  fromRevision: string | undefined,
  toRevision: string | undefined,
  options: ClientOptions,
): Promise<void> {
  const client = new RestClient(options);
  const fetchDiff = (): Promise<RevisionDiff> =>
    client.get(['modules', module, 'revisions', 'diff'], { hub: options.hub, from: fromRevision, to: toRevision });
  return showResponse(client, options, fetchDiff, formatRevisionDiff);
}
