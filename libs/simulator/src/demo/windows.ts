import type { MaintenanceWindow } from '#fleet/model/window.js';
import { buildWindow } from '../objects.js';

const DAY_MS = 86_400_000;

/**
 * Windows that defer the `sctp` update until 01:00 in each cluster's time zone, and on canary clusters until a freeze
 * ends.
 */
export function buildDemoWindows(now: number): MaintenanceWindow[] {
  const formatDate = (dayCount: number): string => new Date(now + dayCount * DAY_MS).toISOString().slice(0, 10);
  const modules = ['sctp'];
  return [
    buildWindow('nightly', { type: 'Allow', modules, schedule: '0 1 * * *', duration: '4h' }),
    buildWindow('audit', {
      type: 'Deny',
      modules,
      clusterSelector: { matchLabels: { ring: 'canary', 'site-type': 'core' } },
      from: formatDate(-2),
      until: formatDate(7),
    }),
  ];
}
