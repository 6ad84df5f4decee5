import { setTimeout as sleep } from 'node:timers/promises';
import type { Readiness } from '#contract/fleet.js';
import { parseDuration } from '#fleet/duration.js';
import { ServiceError } from '#fleet/service-error.js';
import { UsageError } from '../exit.js';
import type { ClientOptions } from './options.js';
import { printLines } from './output.js';
import { isUnavailableError, RestClient } from './rest.js';
import { indentLines, printNote, colorizeText, sanitizeForTerminal } from './terminal.js';

type WaitOptions = ClientOptions & {
  for: 'healthy' | 'applied';
  timeout: string;
  selector?: string;
  ignoreSilenced?: boolean;
};

const POLL_INTERVAL_MS = 1000;
/** The additional time allowed for the last request after `--timeout`. */
const FINAL_REQUEST_TIMEOUT_MS = 10_000;
const MAX_TIMEOUT_MS = 24 * 86_400_000;

export async function runWait(module: string, options: WaitOptions): Promise<void> {
  const timeoutMs = parseTimeout(options);
  const client = new RestClient(options, AbortSignal.timeout(timeoutMs + FINAL_REQUEST_TIMEOUT_MS));
  const fetchReadiness = (): Promise<Readiness> =>
    client.get(['modules', module, 'readiness'], {
      hub: options.hub,
      for: options.for,
      labelSelector: options.selector,
      ignoreSilenced: options.ignoreSilenced ? 'true' : undefined,
    });
  const { outcome, message, causes } = sanitizeForTerminal(await pollReadiness(fetchReadiness, Date.now() + timeoutMs));
  const scopeText = options.selector ? ' on the selected clusters' : '';
  if (outcome === 'ready')
    return printLines([`${module} is ${colorizeText('green', options.for)}${scopeText}. ${message}`]);
  for (const line of indentLines(causes)) console.error(line);
  const summary =
    outcome === 'failed'
      ? `cannot be confirmed ${options.for}`
      : `is not ${options.for}: timed out after ${timeoutMs === 0 ? '0s' : options.timeout}`;
  throw new ServiceError('conflict', `${module} ${summary}. ${message}`);
}

/** Polls until `deadline`. A failure of the first request is thrown; later connection, 429 and 5xx errors are retried. */
async function pollReadiness(fetchReadiness: () => Promise<Readiness>, deadline: number): Promise<Readiness> {
  let readiness = await fetchReadiness();
  let lastMessage = '';
  while (readiness.outcome === 'waiting' && Date.now() < deadline) {
    if (readiness.message !== lastMessage) printNote(`Waiting: ${(lastMessage = readiness.message)}`);
    await sleep(Math.min(POLL_INTERVAL_MS, deadline - Date.now()));
    readiness = await fetchReadiness().catch((error: unknown) => {
      if (isUnavailableError(error)) return { ...readiness, message: error.message };
      throw error;
    });
  }
  return readiness;
}

function parseTimeout({ timeout }: WaitOptions): number {
  const timeoutMs = parseDuration(timeout);
  if (timeoutMs === undefined || timeoutMs > MAX_TIMEOUT_MS)
    throw new UsageError(`--timeout takes a duration such as 90s or 10m, up to 24d, not "${timeout}"`);
  return Math.ceil(timeoutMs);
}
