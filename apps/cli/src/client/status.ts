import type { Page } from '#contract/common.js';
import type { Hub, Module, Summary, Target } from '#contract/fleet.js';
import type { Problem } from '#contract/reports.js';
import { UNREADY_STATES } from '#fleet/health/health.js';
import { formatRemainder, formatCount } from '#fleet/text.js';
import { showModule } from './describe.js';
import { runGet } from './get.js';
import { formatPage } from './list-printer.js';
import type { ClientOptions } from './options.js';
import { showResponse, warnIfHubsOmitted } from './output.js';
import { RestClient } from './rest.js';
import { formatFields, colorizeText, formatSection } from './terminal.js';
import { formatAge, formatTimeWithAge, parseTimeFlag } from './time.js';
import { MODULE_LAYOUT, TARGET_LAYOUT } from './views/layouts.js';
import { formatProblems } from './views/problems.js';
import { formatStateCounts } from './views/states.js';

const MAX_PROBLEM_COUNT = 5;
const MAX_TARGET_COUNT = 20;

type CurrentStatus = Summary & { moduleList: Page<Module>; problems: Page<Problem> };
/** `unwell` is a field of the public `status --at -o json` output. */
type HistoricalStatus = Summary & { at: string; unwell: Page<Target> };

export function runStatus(module: string | undefined, options: ClientOptions): Promise<void> {
  const client = new RestClient(options);
  const at = parseTimeFlag('--at', options.at);
  if (module && at) return runGet('targets', module, { ...options, headers: true });
  if (module) return showModule(client, module, options);
  if (at)
    return showResponse(client, options, () => fetchHistoricalStatus(client, at, options), formatHistoricalStatus);
  return showResponse(client, options, () => fetchCurrentStatus(client, options), formatCurrentStatus);
}

async function fetchCurrentStatus(client: RestClient, { hub }: ClientOptions): Promise<CurrentStatus> {
  const [summary, moduleList, problems] = await Promise.all([
    client.get<Summary>(['summary'], { hub }),
    client.list<Module>(['modules'], { hub }),
    client.list<Problem>(['problems'], { hub }, MAX_PROBLEM_COUNT),
  ]);
  return { ...summary, moduleList, problems, stale: summary.stale || moduleList.stale || problems.stale };
}

async function fetchHistoricalStatus(
  client: RestClient,
  at: string,
  { hub }: ClientOptions,
): Promise<HistoricalStatus> {
  const summary = await client.get<Summary>(['summary'], { hub, at });
  warnIfHubsOmitted(summary);
  return {
    ...summary,
    at,
    unwell: await client.list<Target>(['targets'], { hub, at, state: UNREADY_STATES.join(',') }, MAX_TARGET_COUNT),
  };
}

function formatCurrentStatus(fleetStatus: CurrentStatus): string[] {
  return [
    ...formatFields({
      ...formatTotals(fleetStatus),
      ...Object.fromEntries(fleetStatus.hubs.map((hub) => [`Hub ${hub.name}`, formatHubStatus(hub)])),
    }),
    ...formatSection('Modules', formatPage(MODULE_LAYOUT, fleetStatus.moduleList)),
    ...formatSection('Problems', formatProblems(fleetStatus.problems, fleetStatus.hubs.length > 1)),
  ];
}

function formatHistoricalStatus(fleetStatus: HistoricalStatus): string[] {
  if (fleetStatus.observedAt === null)
    return formatFields({
      At: formatTimeWithAge(fleetStatus.at),
      Fleet: 'unknown: the history starts after this time',
    });
  const command = `modfleet get targets --at ${fleetStatus.at} --state ${UNREADY_STATES.join(',')}`;
  return [
    ...formatFields({ At: formatTimeWithAge(fleetStatus.at), ...formatTotals(fleetStatus) }),
    ...formatSection('Unhealthy targets', [
      ...formatPage(TARGET_LAYOUT, fleetStatus.unwell, 'SINCE'),
      ...formatRemainder(fleetStatus.unwell).map((remainder) => `${remainder}: ${command}`),
    ]),
  ];
}

function formatTotals({ modules, clusters, targets, states, stale }: Summary): Record<string, string> {
  return {
    Fleet: [formatCount(modules, 'module'), formatCount(clusters, 'cluster'), formatCount(targets, 'target')].join(
      ', ',
    ),
    Targets: formatStateCounts(states, stale),
  };
}

function formatHubStatus({ stale, observedAt, mode, notice }: Hub): string {
  const staleText = colorizeText(
    'red',
    observedAt ? `STALE, last synced ${formatAge(observedAt)} ago` : 'STALE, never synced',
  );
  const statusText = `${stale ? staleText : 'live'}${mode === 'observe' ? ', observe mode' : ''}`;
  return notice ? `${statusText}. ${colorizeText('yellow', notice)}` : statusText;
}
