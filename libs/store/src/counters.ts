import type { ComponentCounts, StateCounts } from '#contract/common.js';
import {
  getOverallState,
  hasCurrentNodeCounts,
  HEALTH_REASONS,
  HEALTH_STATES,
  type HealthState,
} from '#fleet/health/health.js';
import { MODULE_COMPONENTS } from '#fleet/model/module.js';
import type { TargetRow } from './rows.js';

/**
 * Additive counters by key. An absent key is zero. The keys are a stored format:
 *
 *     targets, applied, upToDate     targets
 *     upToDateUnknown                targets
 *     is/STATE/REASON                targets
 *     COMPONENT                      targets that have the component and current node counts
 *     COMPONENT/matching, …          nodes
 *     became/STATE                   transitions, cumulative, so that the count for a period is a difference
 *     modules, clusters              only in the counters of the whole hub
 */
export type Counters = Record<string, number>;

export const STATE_KEY_PREFIX = 'is/';
export const TRANSITION_KEY_PREFIX = 'became/';

/** The keys are precomputed, because concatenating them for each target costs more than the counting itself. */
const STATE_KEYS = new Map(
  HEALTH_STATES.map((state) => [
    state,
    new Map(HEALTH_REASONS.map((reason) => [reason, `${STATE_KEY_PREFIX}${state}/${reason}`])),
  ]),
);
const NODE_KEYS = MODULE_COMPONENTS.map(
  (name) => [name, `${name}/matching`, `${name}/desired`, `${name}/available`] as const,
);
const ZERO_STATE_COUNTS = Object.fromEntries(HEALTH_STATES.map((state) => [state, 0])) as StateCounts;

export function incrementCounter(counters: Counters, key: string, delta: number): void {
  counters[key] = (counters[key] ?? 0) + delta;
}

/** Adds a target to `counters`, or subtracts it if `sign` is -1. */
export function countTarget(counters: Counters, { state, reason, detail }: TargetRow, sign: 1 | -1): void {
  incrementCounter(counters, 'targets', sign);
  incrementCounter(counters, STATE_KEYS.get(state)!.get(reason)!, sign);
  if (detail.applied) incrementCounter(counters, 'applied', sign);
  if (detail.upToDate) incrementCounter(counters, 'upToDate', sign);
  if (detail.upToDate === null) incrementCounter(counters, 'upToDateUnknown', sign);
  if (!hasCurrentNodeCounts(state)) return;
  for (const [component, matchingKey, desiredKey, availableKey] of NODE_KEYS) {
    const nodeCounts = detail.components[component];
    if (!nodeCounts) continue;
    incrementCounter(counters, component, sign);
    incrementCounter(counters, matchingKey, sign * nodeCounts.matching);
    incrementCounter(counters, desiredKey, sign * nodeCounts.desired);
    incrementCounter(counters, availableKey, sign * nodeCounts.available);
  }
}

export function sumCounters(counterSets: readonly (Counters | null)[]): Counters {
  const totalCounters: Counters = {};
  for (const counters of counterSets) for (const key in counters) incrementCounter(totalCounters, key, counters[key]!);
  return totalCounters;
}

/** The canonical form that is stored: sorted keys, no zeros, and the overall state. */
export function normalizeCounters(counters: Counters): { state: HealthState; counters: Counters } {
  const keys = Object.keys(counters).filter((key) => counters[key] !== 0);
  return {
    state: getOverallState(toStateCounts(counters)),
    counters: Object.fromEntries(keys.sort().map((key) => [key, counters[key]!])),
  };
}

export function toStateCounts(counters: Counters): StateCounts {
  const stateCounts = { ...ZERO_STATE_COUNTS };
  for (const key in counters) {
    if (key.startsWith(STATE_KEY_PREFIX)) stateCounts[key.split('/')[1] as HealthState] += counters[key]!;
  }
  return stateCounts;
}

export function toTotals(counters: Counters): { targets: number; states: StateCounts; components: ComponentCounts } {
  const stateCounts = toStateCounts(counters);
  const components: ComponentCounts = {};
  for (const [component, matchingKey, desiredKey, availableKey] of NODE_KEYS) {
    if (!counters[component]) continue;
    components[component] = {
      matching: counters[matchingKey] ?? 0,
      desired: counters[desiredKey] ?? 0,
      available: counters[availableKey] ?? 0,
    };
  }
  return {
    targets: HEALTH_STATES.reduce((targetCount, state) => targetCount + stateCounts[state], 0),
    states: stateCounts,
    components,
  };
}
