import { formatCount } from '#fleet/text.js';
import { formatRevision } from './inventory-text.js';
import type { ClusterList, Plan } from './plan.js';

/** Formatting of a plan, shared by the CLI and the dashboard. */

export function formatReloads({ gained, reloading, reloadingNodes, drainedNodes, reloadsAtOnce }: Plan): string {
  if (reloading.count === 0) return 'No node would unload or reload the driver.';
  const clusterCountText = formatCount(reloading.count, 'cluster');
  const replacedCount = new Set(gained.clusters).intersection(new Set(reloading.clusters)).size;
  const replacementText = `On ${formatCount(replacedCount, 'cluster')}, the first delivery would replace an in-tree driver or an existing Module.`;
  if (replacedCount === reloading.count) return replacementText;
  if (reloadingNodes === 0)
    return `The driver would unload or reload on ${clusterCountText}, where no node reports it now.`;
  return [
    `Up to ${formatCount(reloadingNodes, 'node')} would unload or reload the driver, on ${clusterCountText}.`,
    ...(replacedCount > 0 ? [replacementText] : []),
    ...(drainedNodes > 0 ? [`${formatCount(drainedNodes, 'node')} would be drained first, in turn.`] : []),
    ...(reloadsAtOnce ? ["With no container.version, all of a cluster's nodes reload at once."] : []),
  ].join(' ');
}

/** Returns the four disjoint cluster lists of `plan`, followed by each non-empty subset. */
export function listEffects(plan: Plan): [name: string, clusters: ClusterList][] {
  const { gained, changed, lost, unchanged, reloading, heldRemovals, irreversible } = plan;
  const subsets = { reloading, 'removal needs approval': heldRemovals, 'cannot be rolled back': irreversible };
  return [
    ...Object.entries({ gained, changed, lost, unchanged }),
    ...Object.entries(subsets).filter(([, { count }]) => count > 0),
  ];
}

export function formatWrite({ action, revision, version }: Plan['immediateWrites'][number]): string {
  if (revision === null) return action;
  return `${action} ${action === 'create' ? 'at' : 'to'} ${formatRevision(revision, version)}`;
}

export function formatNotBefore({ notBefore }: Plan['schedule'][number]): string {
  return notBefore?.replace(/\.\d+/, '') ?? 'unknown';
}
