import { isDeepStrictEqual } from 'node:util';
import { createBlockedFinding, type Finding } from '../health/health.js';
import type { IntOrPercent } from '../model/policy.js';
import { hashJson } from '../plan/normalize.js';
import { resolveAmount } from './amount.js';
import {
  hasFailed,
  updateRollout,
  type Admission,
  type RemovalCause,
  type Removals,
  type RolloutState,
} from './state.js';

/** The sliding window to which `maxRemovals` applies. */
const REMOVAL_WINDOW_MS = 3_600_000;
const DEFAULT_MAX_REMOVALS = '10%';

export const REMOVAL_HELD = createBlockedFinding(
  'ChangeHeld',
  'Removing the driver from the cluster, or from some of its nodes, would exceed maxRemovals. Revert the change, or run the approve command that modfleet rollout status prints',
  'maxRemovals',
);

export const REMOVAL_PENDING = createBlockedFinding(
  'ChangeHeld',
  'Removing the driver from the cluster has not been checked against maxRemovals yet',
  'maxRemovals',
);

export interface RemovalRequest {
  cause: RemovalCause;
  /** The revision that causes it; undefined for a deselection. */
  revision?: string | undefined;
  /** When the work was last changed. An earlier admission was for another work, and does not apply. */
  deliveredAt: number;
  /**
   * The removal counts toward `maxRemovals` at once, but is not admitted before this time. Infinity while the revision
   * that causes it is not assigned to the cluster.
   */
  dueAt: number;
  /** When the cluster's maintenance window opens, if the removal waits for that. */
  heldUntil?: number | undefined;
}

export interface RemovalRequests {
  /** By cluster name. */
  requestsByCluster: ReadonlyMap<string, RemovalRequest>;
  /** The clusters that have a work of the module. */
  clustersWithWork: Pick<ReadonlySet<string>, 'has' | 'size'>;
}

/** The number of removals that `maxRemovals` allows per hour, for a module on `clusterCount` clusters. */
function resolveMaxRemovals(maxRemovals: IntOrPercent | undefined, clusterCount: number): number {
  if (maxRemovals === undefined) return Math.max(1, resolveAmount(DEFAULT_MAX_REMOVALS, clusterCount));
  return typeof maxRemovals === 'string' && Number.parseFloat(maxRemovals) === 100
    ? Infinity
    : resolveAmount(maxRemovals, clusterCount);
}

/** Returns undefined if the write of `revision` to `work` is admitted or, with no `revision`, the deletion of `work`. */
export function getRemovalBlocker(
  { admissions, heldClusters }: Removals,
  work: { cluster: string; deliveredAt: number },
  revision: string | undefined,
  now: number,
): Finding | undefined {
  const admission = admissions.get(work.cluster);
  const admittedAt = admission && admission.revision === revision ? admission.admittedAt : -Infinity;
  if (work.deliveredAt <= admittedAt && now < admittedAt + REMOVAL_WINDOW_MS) return undefined;
  return heldClusters.has(work.cluster) ? REMOVAL_HELD : REMOVAL_PENDING;
}

/**
 * Holds all requested removals if they would exceed `maxRemovals` within the window, and otherwise admits those that are
 * due. While any removal is held, the limit does not refill, so elapsed time releases none.
 */
export function admitRemovals(
  state: RolloutState,
  maxRemovals: IntOrPercent | undefined,
  { requestsByCluster, clustersWithWork }: RemovalRequests,
  now: number,
): RolloutState {
  const { removals, rollout } = state;
  if (requestsByCluster.size === 0 && removals.heldClusters.size === 0) return state;
  const pendingRemovals = [...requestsByCluster].filter(
    ([cluster, { revision, deliveredAt, dueAt }]) =>
      getRemovalBlocker(removals, { cluster, deliveredAt }, revision, now) &&
      !(dueAt === Infinity && hasFailed(rollout)),
  );
  const isRevisionApproved =
    rollout.areRemovalsApproved || (rollout.predatesDefaultLimit && !rollout.result && maxRemovals === undefined);
  const unapprovedRemovals = pendingRemovals.filter(([, { cause }]) => !(cause === 'revision' && isRevisionApproved));
  const admissions = copyUnexpiredAdmissions(removals, now);
  // Admitted clusters count toward the total, so that a percentage does not shrink as their works are deleted.
  const removedCount = [...admissions.keys()].filter((cluster) => !clustersWithWork.has(cluster)).length;
  const removalLimit = resolveMaxRemovals(maxRemovals, clustersWithWork.size + removedCount);
  const unapprovedClusters = new Set(unapprovedRemovals.map(([cluster]) => cluster));
  const exceedsLimit =
    removalLimit < Infinity &&
    (unapprovedClusters.union(admissions).size > removalLimit ||
      !unapprovedClusters.isDisjointFrom(removals.heldClusters));

  const heldRequests = exceedsLimit ? unapprovedRemovals.sort(([a], [b]) => (a < b ? -1 : 1)) : [];
  const heldClusters = new Map(heldRequests.map(([cluster, { cause }]) => [cluster, cause]));
  const dueRemovals = pendingRemovals.filter(([cluster, { dueAt }]) => dueAt <= now && !heldClusters.has(cluster));
  // `deliveredAt` exceeds `now` after the clock has stepped back.
  for (const [cluster, { revision, deliveredAt }] of dueRemovals)
    admissions.set(cluster, { admittedAt: Math.max(now, deliveredAt), revision });
  // A removal that waits for a window stays admitted, and counts toward the hour in which it will occur.
  const deferredRemovals = [...requestsByCluster].filter(
    ([cluster, { heldUntil = 0 }]) =>
      !heldClusters.has(cluster) && heldUntil > (admissions.get(cluster)?.admittedAt ?? Infinity),
  );
  for (const [cluster, { heldUntil }] of deferredRemovals)
    admissions.set(cluster, { ...admissions.get(cluster), admittedAt: heldUntil! });
  const isUnchanged =
    dueRemovals.length + deferredRemovals.length === 0 &&
    String([...heldClusters]) === String([...removals.heldClusters]);
  return isUnchanged ? state : { ...state, removals: { admissions, heldClusters } };
}

/**
 * A deletion that waits for a window is admitted as of that window. Once it is no longer requested, its admission must
 * not apply to a later work of the cluster. A Placement removes no work from an unreachable cluster, which keeps its admission.
 */
export function endDeferredAdmissions(
  state: RolloutState,
  { requestsByCluster }: RemovalRequests,
  isUnreachable: (cluster: string) => boolean,
  now: number,
): RolloutState {
  const { admissions } = state.removals;
  const endedAdmissions = [...admissions]
    .filter(([, { admittedAt, revision }]) => admittedAt > now && revision === undefined)
    .filter(([cluster]) => requestsByCluster.get(cluster)?.cause !== 'deselected' && !isUnreachable(cluster))
    .map(([cluster]) => [cluster, { admittedAt: now }] as const);
  if (endedAdmissions.length === 0) return state;
  return { ...state, removals: { ...state.removals, admissions: new Map([...admissions, ...endedAdmissions]) } };
}

/** The earliest time after `now` at which a requested removal becomes due; Infinity if none does. */
export function getNextRemovalTime({ requestsByCluster }: RemovalRequests, now: number): number {
  return requestsByCluster
    .values()
    .reduce((earliestTime, { dueAt }) => (dueAt > now ? Math.min(earliestTime, dueAt) : earliestTime), Infinity);
}

/** A hash of the held removals. The revision cannot identify them: it excludes selectors, labels and Placements. */
export function getRemovalsId({ heldClusters }: Removals): string | null {
  return heldClusters.size > 0 ? hashJson([...heldClusters]).slice(0, 8) : null;
}

/** Admits every held deselection. Each removal that the revision causes is admitted when its cluster is assigned it. */
export function approveRemovals(state: RolloutState, now: number): RolloutState {
  const { heldClusters } = state.removals;
  const admissions = copyUnexpiredAdmissions(state.removals, now);
  for (const [cluster, cause] of heldClusters) if (cause === 'deselected') admissions.set(cluster, { admittedAt: now });
  const isCausedByRevision = heldClusters.values().some((cause) => cause === 'revision');
  return {
    ...(isCausedByRevision ? updateRollout(state, { areRemovalsApproved: true }) : state),
    removals: { admissions, heldClusters: new Map() },
  };
}

/** The clusters whose removal was admitted, held or released from a hold since `previousRemovals`. */
export function listChangedRemovals(removals: Removals | undefined, previousRemovals: Removals | undefined): string[] {
  const changedAdmissions = [...(removals?.admissions ?? [])].filter(
    ([cluster, admission]) => !isDeepStrictEqual(previousRemovals?.admissions.get(cluster), admission),
  );
  const changedHolds = new Set(removals?.heldClusters.keys()).symmetricDifference(
    new Set(previousRemovals?.heldClusters.keys()),
  );
  return [...changedAdmissions.map(([cluster]) => cluster), ...changedHolds];
}

function copyUnexpiredAdmissions({ admissions }: Removals, now: number): Map<string, Admission> {
  return new Map(admissions.entries().filter(([, { admittedAt }]) => now < admittedAt + REMOVAL_WINDOW_MS));
}
