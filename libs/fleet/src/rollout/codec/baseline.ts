/** Set on a work in the same write as a new revision. Its value is `HEALTH/MATCHING_NODE_COUNT`. */
export const BASELINE_ANNOTATION = 'modfleet.io/baseline';

/** A cluster's health when a revision was delivered. Only a `healthy` or `new` cluster can fail the rollout. */
export type BaselineHealth =
  | 'healthy'
  /** The cluster had no work, or reported no matching node. */
  | 'new'
  | 'unhealthy'
  /** The cluster was Unreachable, Idle or Removing. */
  | 'inactive'
  /** The revision did not change its work. */
  | 'unchanged';

export interface Baseline {
  health: BaselineHealth;
  matchingNodeCount: number;
}

export const canFailWithBaseline = (health: BaselineHealth): boolean => health === 'healthy' || health === 'new';

/** Format version 1. These values are stored on users' works, and must never change. */
const STORED_VALUES_V1: Record<BaselineHealth, string> = {
  healthy: 'sound',
  new: 'new',
  unhealthy: 'broken',
  inactive: 'absent',
  unchanged: 'unchanged',
};

const HEALTH_BY_STORED_VALUE = new Map(
  Object.entries(STORED_VALUES_V1).map(([health, storedValue]) => [storedValue, health as BaselineHealth]),
);

export function encodeBaseline({ health, matchingNodeCount }: Baseline): string {
  return `${STORED_VALUES_V1[health]}/${matchingNodeCount}`;
}

/** A missing `annotation`, as on a work delivered without a policy, or an unknown value decodes as `inactive`. */
export function decodeBaseline(annotation = ''): Baseline {
  const [storedValue = '', nodeCount] = annotation.split('/');
  return { health: HEALTH_BY_STORED_VALUE.get(storedValue) ?? 'inactive', matchingNodeCount: Number(nodeCount) || 0 };
}
