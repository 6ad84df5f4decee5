import { isDeepStrictEqual } from 'node:util';
import { createLruMemo } from '../memo.js';
import type { ClusterObservation } from '../observation.js';
import { normalizeKernel } from '../plan/kernel-mapping.js';
import { sanitizeText } from '../text.js';
import { KERNEL_CLAIM, TIME_ZONE_ANNOTATION } from './names.js';
import { findCondition, parsePastTime, filterRecords, type Condition, type Manifest } from './object.js';

export interface ManagedCluster extends Manifest {
  status?: {
    conditions?: Condition[];
    clusterClaims?: { name: string; value?: unknown }[];
    version?: { kubernetes?: unknown };
  };
}

/** The projection of a ManagedCluster that the rules use. */
export interface ClusterView extends ClusterObservation {
  /** When `available` last changed, in epoch milliseconds; 0 if unknown. */
  availableSince: number;
  isDeleting: boolean;
  /** The value of the time zone annotation, which can be invalid. */
  timeZone?: string | undefined;
  /** When this process first observed the cluster. */
  firstSeenAt: number;
  /** When each kernel left the claim, if this process observed that within the retention period. */
  kernelDepartureTimes: ReadonlyMap<string, number>;
}

/** A longer kernel ClusterClaim is treated as absent, which leaves the cluster's works unchanged. */
const MAX_CLAIM_LENGTH = 16_384;
const KERNEL_PATTERN = /^[!-~]{1,256}$/;

/** How long a work keeps the mapping of a kernel that has left the claim, as when its only node reboots. */
const KERNEL_RETENTION_MS = 3_600_000;

const NO_DEPARTURES: ReadonlyMap<string, number> = new Map();

const kernelsByClaim = createLruMemo<readonly string[]>(10_000);

/** Normalizes, deduplicates and sorts `kernels`, so that order and a trailing `+` do not affect equality. */
export function toKernelSet(kernels: Iterable<string>): string[] {
  const normalizedKernels = [...kernels].map((kernel) => normalizeKernel(kernel.trim()));
  return [...new Set(normalizedKernels.filter((kernel) => KERNEL_PATTERN.test(kernel)))].sort();
}

/** Returns `previousView` by identity if no projected field has changed, as after a heartbeat. */
export function toClusterView(
  { metadata, status }: ManagedCluster,
  now: number,
  previousView?: ClusterView,
): ClusterView {
  const claim = filterRecords(status?.clusterClaims).find(({ name }) => name === KERNEL_CLAIM)?.value;
  const kernels = typeof claim === 'string' && claim.length <= MAX_CLAIM_LENGTH ? claim : '';
  const condition = findCondition(status?.conditions, 'ManagedClusterConditionAvailable');
  const isAvailable = condition?.status === 'True';
  const kernelSet = kernelsByClaim(kernels, () => toKernelSet(kernels.split('\n')));
  const view: ClusterView = {
    name: metadata.name,
    labels: metadata.labels ?? {},
    kernels: kernelSet,
    firstSeenAt: previousView?.firstSeenAt ?? now,
    kernelDepartureTimes: previousView ? trackKernelDepartures(previousView, kernelSet, now) : NO_DEPARTURES,
    kubernetesVersion: sanitizeText(status?.version?.kubernetes, 100) || null,
    available: isAvailable,
    availableSince:
      previousView?.available === isAvailable
        ? previousView.availableSince
        : getTransitionTime(condition, now, previousView),
    isDeleting: metadata.deletionTimestamp !== undefined,
    timeZone: metadata.annotations?.[TIME_ZONE_ANNOTATION]?.slice(0, 100),
  };
  return previousView && isDeepStrictEqual(view, previousView) ? previousView : view;
}

/** Returns the time until which a work keeps its mapping of `kernel`, which `cluster` does not claim. */
export function getKernelRetentionEnd(cluster: ClusterView, kernel: string): number {
  // Its claim is outdated, so its nodes may have booted `kernel`.
  if (!cluster.available) return Infinity;
  return (cluster.kernelDepartureTimes.get(kernel) ?? cluster.firstSeenAt) + KERNEL_RETENTION_MS;
}

function trackKernelDepartures(
  previousView: ClusterView,
  kernels: readonly string[],
  now: number,
): ReadonlyMap<string, number> {
  if (previousView.kernels === kernels) return previousView.kernelDepartureTimes;
  const departures = [
    ...previousView.kernelDepartureTimes,
    ...previousView.kernels.map((kernel) => [kernel, now] as const),
  ];
  return new Map(departures.filter(([kernel, time]) => !kernels.includes(kernel) && now < time + KERNEL_RETENTION_MS));
}

/** Uses `now` for a transition that this process observed, to avoid depending on the spoke's clock. */
function getTransitionTime(
  condition: Condition | undefined,
  now: number,
  previousView: ClusterView | undefined,
): number {
  return previousView ? now : (parsePastTime(condition?.lastTransitionTime, now) ?? 0);
}
