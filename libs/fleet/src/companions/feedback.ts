import type { Manifest } from '../model/object.js';
import { formatCount, sanitizeText } from '../text.js';

/** A workload kind: its resource name and the status fields that count its pods. */
interface WorkloadKind {
  resource: string;
  /** `desiredCount` is omitted for kinds whose desired count is `spec.replicas`. */
  fields: { desiredCount?: string; totalCount: string; updatedCount: string; availableCount: string };
}

const REPLICA_FIELDS = { totalCount: 'replicas', updatedCount: 'updatedReplicas', availableCount: 'availableReplicas' };
const DAEMON_SET_FIELDS = {
  desiredCount: 'desiredNumberScheduled',
  totalCount: 'currentNumberScheduled',
  updatedCount: 'updatedNumberScheduled',
  availableCount: 'numberAvailable',
};

const WORKLOAD_KINDS: ReadonlyMap<string, WorkloadKind> = new Map([
  ['DaemonSet', { resource: 'daemonsets', fields: DAEMON_SET_FIELDS }],
  ['Deployment', { resource: 'deployments', fields: REPLICA_FIELDS }],
  ['StatefulSet', { resource: 'statefulsets', fields: REPLICA_FIELDS }],
]);

interface WorkloadSpec {
  replicas?: number;
  updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
}

function getWorkloadKind({ apiVersion, kind }: Manifest): WorkloadKind | undefined {
  return apiVersion === 'apps/v1' ? WORKLOAD_KINDS.get(kind) : undefined;
}

export const isWorkload = (companion: Manifest): boolean => getWorkloadKind(companion) !== undefined;

/**
 * Builds the `manifestConfigs` entry of `companion`, or returns undefined if it is not a workload. The entry uses JSON
 * paths because OCM's well-known status rules do not support StatefulSet and do not distinguish updated pods from
 * outdated ones. OCM's default update strategy is correct for every kind: the spoke's API server applies the same
 * defaults on each update, and preserves a Service's cluster IPs and node ports.
 */
export function buildCompanionConfig(companion: Manifest): object | undefined {
  const workload = getWorkloadKind(companion);
  if (!workload) return undefined;
  const { name, namespace } = companion.metadata;
  const statusFields = ['observedGeneration', ...Object.values(workload.fields)];
  return {
    resourceIdentifier: { group: 'apps', resource: workload.resource, name, namespace },
    // `metadata.generation` has a separate rule, because OCM documents only paths under `.status`.
    feedbackRules: [buildFeedbackRule('status', statusFields), buildFeedbackRule('metadata', ['generation'])],
    feedbackScrapeType: 'Watch',
  };
}

function buildFeedbackRule(parentField: string, names: string[]): object {
  return { type: 'JSONPaths', jsonPaths: names.map((name) => ({ name, path: `.${parentField}.${name}` })) };
}

/** Returns why `companion` is not ready on its current spec, or undefined if it is. `values` is its status feedback. */
export function getCompanionUnreadyMessage(
  companion: Manifest,
  values: ReadonlyMap<string, unknown>,
): string | undefined {
  const workload = getWorkloadKind(companion);
  if (!workload) return undefined;
  const unreadyMessage = getUnreadyMessage(workload, companion.spec ?? {}, (name) => toCount(values.get(name)));
  return unreadyMessage && `${formatCompanionName(companion)} ${unreadyMessage}`;
}

/** Formats `Kind/name`. Accepts a malformed manifest, since a work can be edited externally. */
export function formatCompanionName({ kind, metadata }: Manifest): string {
  return `${sanitizeText(kind)}/${sanitizeText(metadata?.name)}`;
}

function getUnreadyMessage(
  { fields }: WorkloadKind,
  spec: WorkloadSpec,
  getCount: (name: string) => number,
): string | undefined {
  if (getCount('observedGeneration') === 0) return 'has not reported a status yet';
  if (getCount('observedGeneration') < getCount('generation')) return 'has not observed its current generation';
  const desiredCount = fields.desiredCount ? getCount(fields.desiredCount) : toCount(spec.replicas ?? 1);
  const availableCount = getCount(fields.availableCount);
  if (availableCount < desiredCount) return `has ${availableCount} of ${formatCount(desiredCount, 'pod')} available`;
  // During a surge, outdated pods alone can satisfy the available count.
  const outdatedCount = Math.max(getCount(fields.totalCount), desiredCount) - getCount(fields.updatedCount);
  return outdatedCount > getMaxOutdatedPods(spec)
    ? `still has ${formatCount(outdatedCount, 'pod')} of its previous spec`
    : undefined;
}

/** Returns the number of outdated pods that `updateStrategy` does not replace automatically. */
function getMaxOutdatedPods({ updateStrategy }: WorkloadSpec): number {
  return updateStrategy?.type === 'OnDelete' ? Infinity : toCount(updateStrategy?.rollingUpdate?.partition);
}

/** Returns 0 for an absent or invalid `value`: Kubernetes omits zero counts, and spoke data is untrusted. */
function toCount(value: unknown): number {
  return typeof value === 'number' && Number.isSafeInteger(value) && value > 0 ? value : 0;
}
