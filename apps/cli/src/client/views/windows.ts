import type { Target } from '#contract/fleet.js';
import type { MaintenanceWindow } from '#contract/windows.js';
import type { TableLayout } from '../list-printer.js';
import { colorizeText, type Style } from '../terminal.js';
import { formatTimestamp } from '../time.js';
import { NONE_PLACEHOLDER } from './states.js';

const STATE_STYLES: Record<MaintenanceWindow['state'], Style> = {
  Open: 'green',
  Closed: 'gray',
  Frozen: 'cyan',
  Scheduled: 'gray',
  Ended: 'gray',
  Invalid: 'red',
};

export const WINDOW_LAYOUT: TableLayout<MaintenanceWindow> = {
  getKey: ({ name, timeZone }) => `${name}/${timeZone}`,
  columns: [
    { name: 'NAME', formatCell: ({ name }) => name },
    { name: 'TYPE', formatCell: ({ type }) => type },
    {
      name: 'STATE',
      formatCell: ({ state }, isStale) =>
        isStale ? colorizeText('gray', `${state},Stale`) : colorizeText(STATE_STYLES[state], state),
    },
    { name: 'START', formatCell: ({ start }) => (start ? formatTimestamp(start) : NONE_PLACEHOLDER) },
    { name: 'END', formatCell: ({ end }) => (end ? formatTimestamp(end) : NONE_PLACEHOLDER) },
    { name: 'TIME-ZONE', formatCell: ({ timeZone }) => timeZone },
    { name: 'CLUSTERS', formatCell: ({ clusters }) => clusters },
    { name: 'FROZEN', formatCell: ({ frozenClusters }) => frozenClusters },
    { name: 'MODULES', formatCell: ({ modules }) => modules?.join(',') ?? '<all>' },
    { name: 'SCHEDULE', formatCell: ({ schedule }) => schedule ?? NONE_PLACEHOLDER, isWideOnly: true },
    { name: 'DURATION', formatCell: ({ duration }) => duration ?? NONE_PLACEHOLDER, isWideOnly: true },
    { name: 'ERROR', formatCell: ({ error }) => error ?? NONE_PLACEHOLDER },
  ],
};

export function formatWaitingFor({ reason, until }: NonNullable<Target['waitingFor']>): string {
  return until ? `${reason} until ${formatTimestamp(until)}` : reason;
}
