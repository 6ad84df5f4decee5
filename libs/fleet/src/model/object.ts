export type Labels = Readonly<Record<string, string>>;

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Labels;
  annotations?: Labels;
  finalizers?: readonly string[];
  ownerReferences?: readonly OwnerReference[];
}

/** Any Kubernetes object. Undeclared fields are preserved. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  spec?: unknown;
  status?: unknown;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

export function findCondition(conditions: readonly Condition[] | undefined, type: string): Condition | undefined {
  return filterRecords(conditions).find((condition) => condition.type === type);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Returns the object elements of `items`, or `[]` if it is not an array. For untrusted spoke data. */
export function filterRecords<T extends object>(items: readonly T[] | undefined): T[] {
  return Array.isArray(items) ? (items as T[]).filter((item) => isRecord(item)) : [];
}

/** Parses an untrusted `timestamp` into epoch milliseconds. Returns undefined if it is invalid. */
export function parseTimestamp(timestamp: unknown): number | undefined {
  const time = typeof timestamp === 'string' ? Date.parse(timestamp) : NaN;
  return Number.isNaN(time) ? undefined : time;
}

/** Like `parseTimestamp`, but clamped to `now` so that a future value cannot extend a grace period. */
export function parsePastTime(timestamp: string | undefined, now: number): number | undefined {
  const time = parseTimestamp(timestamp);
  return time === undefined ? undefined : Math.min(time, now);
}
