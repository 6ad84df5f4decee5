import type { ClusterView } from '../model/cluster.js';
import type { WindowFilter, WindowReport } from './report.js';
import { isTimeZone } from './time-zone.js';
import { matchesModule, type Period, type WindowView } from './window.js';
import type { WindowSet } from './window-set.js';
import { formatTimeZoneError } from './window-state.js';

type ClusterCounts = Pick<WindowReport, 'clusters' | 'frozenClusters'>;

const NO_CLUSTERS: ClusterCounts = { clusters: 0, frozenClusters: 0 };

/** One report for each window and each time zone of its clusters, in order of the next start. */
export function describeWindows(
  windowSet: WindowSet,
  clusters: Iterable<ClusterView>,
  { name, module, cluster: clusterName }: WindowFilter,
  now: number,
): WindowReport[] {
  const isListed = (window: WindowView): boolean => module === undefined || matchesModule(window, module);
  const countsByWindow = new Map<WindowView, Map<string, ClusterCounts>>();
  for (const cluster of clusters) {
    if (clusterName !== undefined && cluster.name !== clusterName) continue;
    const windows = windowSet.listWindows(cluster).filter(isListed);
    const freezes = windows.filter(
      (window) => window.spec?.type !== 'Allow' && windowSet.evaluateSubset([window], cluster.timeZone, now).hold,
    );
    for (const window of windows) {
      const countsByZone = countsByWindow.getOrInsertComputed(window, () => new Map());
      const counts = countsByZone.getOrInsert(cluster.timeZone ?? window.timeZone, { ...NO_CLUSTERS });
      counts.clusters++;
      if (freezes.some((freeze) => freeze === window || coversModules(freeze, window, module))) counts.frozenClusters++;
    }
  }
  return windowSet.windows
    .filter((window) => isListed(window) && (name === undefined || window.name === name))
    .flatMap((window) => {
      const fallbackCounts = clusterName === undefined ? [[window.timeZone, NO_CLUSTERS] as const] : [];
      return [...(countsByWindow.get(window) ?? fallbackCounts)].map(([timeZone, counts]) =>
        describeWindow(window, timeZone, counts, now),
      );
    })
    .sort((a, b) => getSortKey(a).localeCompare(getSortKey(b), 'en'));
}

/** Invalid windows come first, and ended ones last. */
const getSortKey = ({ state, start }: WindowReport): string => start ?? (state === 'Invalid' ? '0' : 'Z');

/** Whether `freeze` matches every module that `window` matches. If `module` is set, both are known to match it. */
function coversModules(freeze: WindowView, window: WindowView, module: string | undefined): boolean {
  if (module !== undefined || !freeze.modules) return true;
  return window.modules?.every((name) => matchesModule(freeze, name)) ?? false;
}

function describeWindow(window: WindowView, timeZone: string, counts: ClusterCounts, now: number): WindowReport {
  const { name, spec, clusterSelector = null, modules } = window;
  const error = window.error ?? (isTimeZone(timeZone) ? null : formatTimeZoneError(timeZone));
  const period = error ? undefined : window.getPeriod(now, timeZone);
  const type = spec?.type ?? 'Deny';
  return {
    ...{ name, type, timeZone, ...counts, clusterSelector, error },
    state: error ? 'Invalid' : getReportedState(type, period, counts, now),
    start: period ? new Date(period.startTime).toISOString() : null,
    end: period ? new Date(period.endTime).toISOString() : null,
    schedule: spec?.schedule ?? null,
    duration: spec?.duration ?? null,
    modules: modules ? [...modules] : null,
  };
}

function getReportedState(
  type: WindowReport['type'],
  period: Period | undefined,
  { clusters, frozenClusters }: ClusterCounts,
  now: number,
): WindowReport['state'] {
  if (!period) return 'Ended';
  if (period.startTime > now) return type === 'Allow' ? 'Closed' : 'Scheduled';
  return type === 'Deny' || (clusters > 0 && frozenClusters === clusters) ? 'Frozen' : 'Open';
}
