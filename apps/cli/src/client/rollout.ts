import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { WithFreshness } from '#contract/common.js';
import { formatRevision } from '#contract/inventory-text.js';
import type { AcceptedLoss } from '#contract/node-loss.js';
import { listActionRequests } from '#contract/rollout-requests.js';
import type { Action, ActionBody, Rollout } from '#contract/rollout.js';
import { ServiceError } from '#fleet/service-error.js';
import { formatCount } from '#fleet/text.js';
import { formatHubFlags, type ClientOptions } from './options.js';
import { printLines, showResponse, warnIfStale } from './output.js';
import { RestClient } from './rest.js';
import { printNote, sanitizeForTerminal } from './terminal.js';
import { formatRollout } from './views/rollout.js';

type ActionOptions = ClientOptions & Partial<ActionBody>;

const ACTION_TIMEOUT_MS = 5_000;
const ACTION_POLL_INTERVAL_MS = 50;

const fetchRollout = (client: RestClient, module: string, { hub }: ClientOptions): Promise<WithFreshness<Rollout>> =>
  client.get(['modules', module, 'rollout'], { hub });

export function runRolloutStatus(module: string, options: ClientOptions): Promise<void> {
  const client = new RestClient(options);
  return showResponse(
    client,
    options,
    () => fetchRollout(client, module, options),
    (rollout) => formatRollout(module, rollout, formatHubFlags(options)),
  );
}

export async function runRolloutAccept(module: string, options: ClientOptions & { cluster: string }): Promise<void> {
  const path = ['modules', module, 'rollout', 'accept'];
  const acceptedLoss = await new RestClient(options).post<AcceptedLoss>(
    path,
    { cluster: options.cluster },
    { hub: options.hub },
  );
  const { cluster, nodes, by } = sanitizeForTerminal(acceptedLoss);
  printLines([`${module}: node loss on ${cluster} accepted by ${by}, with ${formatCount(nodes, 'node')} remaining`]);
}

export async function runRolloutAction(module: string, options: ActionOptions, command: Command): Promise<void> {
  const client = new RestClient(options);
  const fetchCurrentRollout = (): Promise<WithFreshness<Rollout>> => fetchRollout(client, module, options);
  const body = {
    ...(await buildActionBody(command.name(), options, fetchCurrentRollout)),
    toRevision: options.toRevision,
  };
  const recordedAction = await client.post<Action>(['modules', module, 'rollout', command.name()], body, {
    hub: options.hub,
  });
  const { action, wave, cluster, revision, version, toRevision, toVersion, by } = sanitizeForTerminal(recordedAction);
  const subjectText = wave ? ` of wave ${wave}` : cluster ? ` of cluster ${cluster}` : '';
  const destinationText = toRevision ? ` to ${formatRevision(toRevision, toVersion)}` : '';
  printLines([
    `${module}: ${action}${subjectText}${destinationText} recorded for revision ${formatRevision(revision, version)}, by ${by}`,
  ]);
  const rollout = await waitForAction(recordedAction, fetchCurrentRollout).catch(() => undefined);
  if (!rollout) return printNote(`The action has not been applied yet: see modfleet rollout status ${module}`);
  printLines([sanitizeForTerminal(rollout.message)]);
}

/** Fetches the rollout only if a flag is missing, so that an action with all flags works while the database is down. */
async function buildActionBody(
  action: string,
  { revision, wave, removals, cluster }: ActionOptions,
  fetchCurrentRollout: () => Promise<WithFreshness<Rollout>>,
): Promise<ActionBody> {
  const needsWave = action === 'approve' && wave === undefined && removals === undefined;
  if (revision !== undefined && !needsWave) return { revision, wave, removals, cluster };
  const rollout = await fetchCurrentRollout();
  warnIfStale(rollout);
  return {
    revision: revision ?? rollout.revision,
    wave: needsWave ? getWaveToApprove(rollout) : wave,
    removals,
    cluster,
  };
}

/** Never defaults to the pending removals: a repeated wave approval must not unload drivers. */
function getWaveToApprove(rollout: Rollout): string {
  const bodies = listActionRequests(rollout).map(({ body }) => body);
  const wave = bodies.find((body) => body.wave !== undefined)?.wave;
  if (wave !== undefined) return wave;
  const hint = bodies.some(({ removals }) => removals !== undefined)
    ? ` To remove the driver from ${formatCount(rollout.heldRemovals, 'cluster')}, add --removals ${rollout.removalsId}.`
    : '';
  throw new ServiceError('conflict', `No wave can be approved in phase ${rollout.phase}.${hint}`);
}

/**
 * Waits until the leader has applied the action, so that `wait` after `retry` does not read the previous Halted phase.
 */
async function waitForAction(
  { action, at }: Action,
  fetchCurrentRollout: () => Promise<Rollout>,
): Promise<Rollout | undefined> {
  for (const deadline = Date.now() + ACTION_TIMEOUT_MS; Date.now() < deadline; await sleep(ACTION_POLL_INTERVAL_MS)) {
    const rollout = await fetchCurrentRollout();
    if (rollout.actions.some((appliedAction) => appliedAction.action === action && appliedAction.at === at))
      return rollout;
  }
  return undefined;
}
