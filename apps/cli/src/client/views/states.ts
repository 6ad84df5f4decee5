import type { ComponentCounts, State, StateCounts } from '#contract/common.js';
import { HEALTH_STATES } from '#fleet/health/health.js';
import { MODULE_COMPONENTS } from '#fleet/model/module.js';
import { colorizeText, formatTable, type Style } from '../terminal.js';

export const NONE_PLACEHOLDER = '<none>';

const STATE_STYLES: Record<State, Style> = {
  Failed: 'red',
  Degraded: 'red',
  Blocked: 'yellow',
  Unreachable: 'magenta',
  Removing: 'gray',
  Progressing: 'blue',
  Idle: 'gray',
  Healthy: 'green',
};

/** Stale states are gray, so that stale data never appears healthy. */
const getStyle = (state: State, isStale: boolean): Style => (isStale ? 'gray' : (STATE_STYLES[state] ?? 'gray'));

export function formatState(state: State, isStale = false): string {
  return colorizeText(getStyle(state, isStale), isStale ? `${state},Stale` : state);
}

/** Returns "2 Failed, 140 Healthy", in descending order of severity. */
export function formatStateCounts(states: StateCounts, isStale: boolean, ...omittedStates: State[]): string {
  const nonzeroStates = HEALTH_STATES.filter((state) => states[state] > 0 && !omittedStates.includes(state));
  return (
    nonzeroStates.map((state) => colorizeText(getStyle(state, isStale), `${states[state]} ${state}`)).join(', ') ||
    NONE_PLACEHOLDER
  );
}

/** Returns "2/3": available and matching nodes, for the component with the most unavailable nodes. */
export function formatNodeCounts(components: ComponentCounts): string {
  const [leastAvailableCounts] = Object.values(components).sort(
    (a, b) => b.matching - b.available - (a.matching - a.available),
  );
  return leastAvailableCounts ? `${leastAvailableCounts.available}/${leastAvailableCounts.matching}` : '-';
}

export function formatComponents(components: ComponentCounts): string[] {
  const rows = MODULE_COMPONENTS.flatMap((name) => {
    const counts = components[name];
    return counts ? [[name, counts.matching, counts.desired, counts.available]] : [];
  });
  return formatTable(['COMPONENT', 'MATCHING', 'DESIRED', 'AVAILABLE'], rows);
}

export const formatBoolean = (value: boolean | null): string => (value === null ? 'unknown' : value ? 'yes' : 'no');

export const formatLabels = (labels: Record<string, string>): string =>
  Object.entries(labels)
    .sort()
    .map(([key, value]) => `${key}=${value}`)
    .join(',');

/** Returns "a, b, c and 4 more". `names` is a sample of `totalCount` items. */
export function formatSample(names: string[], totalCount: number): string {
  const listedNames = names.slice(0, 3);
  return totalCount > listedNames.length && listedNames.length > 0
    ? `${listedNames.join(', ')} and ${totalCount - listedNames.length} more`
    : listedNames.join(', ');
}
