import type { Target } from '#contract/fleet.js';
import type { ModuleLoaderInfo } from '#fleet/analytics/kernel-coverage.js';
import type { ProblemCause } from '#fleet/analytics/problem-cause.js';
import { findCauseTime, retainFindings } from '#fleet/health/finding-times.js';
import type {
  ComponentCounts,
  EvidenceKind,
  Finding,
  HealthReason,
  HealthState,
  HealthStatus,
} from '#fleet/health/health.js';
import { MODULE_COMPONENTS, type LoaderContainer, type ModuleComponent } from '#fleet/model/module.js';
import { createInterner, createWeakKeyMemo } from '#fleet/memo.js';
import type { ClusterObservation, ModuleObservation, TargetObservation } from '#fleet/observation.js';
import type { Hold, HoldReason } from '#fleet/plan/hold.js';
import type { StoredRolloutReport } from '#fleet/rollout/codec/report.js';
import type { ValidationIssue } from '#fleet/validation/report.js';
import { toStorableText } from './database/json.js';
import { toIsoTime } from './database/sql.js';
import { MAX_TIME } from './rows.js';

/**
 * The keys inside JSON columns, and their codecs. Existing databases contain these keys, so renaming one needs a
 * migration. The repositories copy them into REST responses, whose field names are the same. The keys of the `counters`
 * columns are in counters.ts.
 */

interface StoredStatus {
  state: HealthState;
  reason: HealthReason;
  message: string;
}

export interface StoredFinding extends StoredStatus {
  component?: ModuleComponent;
  subject?: string;
  heldBy?: HealthReason;
  nodes?: number;
  /** Absent in format version 1, like the other optional keys of `StoredTargetDetail`. */
  since?: string;
}

interface StoredIssue {
  field: string;
  message: string;
}

export interface StoredImage {
  component: ModuleComponent;
  image: string;
  nodes?: number;
  unconfirmed?: true;
}

/** `targets.detail` and `transitions.detail`. */
export interface StoredTargetDetail {
  message: string;
  revision: string | null;
  applied: boolean;
  upToDate: boolean | null;
  components: Partial<Record<ModuleComponent, { matching: number; desired: number; available: number }>>;
  findings: StoredFinding[];
  lastKnown: StoredStatus | null;
  evidence?: EvidenceKind;
  appliedRevision?: string | null;
  images?: StoredImage[];
  overriddenFindings?: StoredFinding[];
  waitingFor?: { reason: HoldReason; message: string; until: string | null };
}

type StoredTarget = { since: string; detail: StoredTargetDetail };
type TargetDetail = Omit<Target, 'hub' | 'module' | 'cluster' | 'state' | 'reason' | 'since' | 'silencedUntil'>;

/** `modules.detail`. */
export interface StoredModuleDetail {
  uid: string;
  generation: number;
  revision: string | null;
  version?: string;
  selector: Record<string, string>;
  spokeNamespace: string;
  faults: StoredIssue[];
  warnings: StoredIssue[];
  rollout: StoredRolloutReport | null;
}

/** `modules.loader`. A container has the format of the module's CRD. */
export interface StoredLoader {
  name: string;
  revisions: { spokeNamespace: string; container: LoaderContainer }[] | null;
}

export interface StoredAgentFinding extends StoredStatus {
  since: string;
}

/** `clusters.detail`. The triggers on that table read `labels` and `kernels`. */
export interface StoredClusterDetail {
  available: boolean;
  kubernetesVersion: string | null;
  labels: Record<string, string>;
  kernels: string[];
  agentFinding?: StoredAgentFinding;
}

/** Its digest is part of `problems.id`. */
export interface StoredCause {
  state: HealthState;
  reason: HealthReason;
  component: ModuleComponent | null;
  subject: string | null;
  heldBy?: HealthReason;
}

/** `problems.detail`. */
export interface StoredProblemDetail extends Omit<StoredCause, 'state'> {
  clusters: number;
  nodes: number;
  firstSeen: string;
  examples: { cluster: string; message: string }[];
  commonTrait: { kind: 'kernel' | 'label'; value: string } | null;
}

/** `kernels.detail`. */
export interface StoredKernelDetail {
  clusters: number;
  examples: string[];
  /** Each module that selects any of the kernel's clusters, and how many of them. */
  selected: [module: string, clusterCount: number][];
}

const MAX_COUNT = 2 ** 31 - 1;
/** A kernel version is part of a primary key, and an index entry is limited to 2,700 bytes. */
const MAX_KERNEL_LENGTH = 256;

export const clampInteger = (value: number, maxValue: number): number =>
  Math.min(Math.max(Math.trunc(value) || 0, 0), maxValue);

const encodeCount = (value: number): number => clampInteger(value, MAX_COUNT);
const encodeStatus = ({ state, reason, message }: HealthStatus): StoredStatus => ({ state, reason, message });
const encodeIssue = ({ field, message }: ValidationIssue): StoredIssue => ({ field, message });

function encodeFinding(
  { state, reason, message, component, subject, heldBy, nodes }: Finding,
  startTime: string,
): StoredFinding {
  const nodeCount = nodes === undefined ? undefined : encodeCount(nodes);
  return { state, reason, message, component, subject, heldBy, nodes: nodeCount, since: startTime };
}

export function decodeFinding({ state, reason, message, component, subject, heldBy, nodes }: StoredFinding): Finding {
  return { state, reason, message, component, subject, heldBy, nodes };
}

function encodeHold({ reason, message, until }: Hold): StoredTargetDetail['waitingFor'] {
  return { reason, message, until: until === null ? null : toIsoTime(clampInteger(until, MAX_TIME)) };
}

/** Many targets have equal images and counts. The projection retains every detail, so these values are interned. */
const encodeImages = createWeakKeyMemo((images: readonly StoredImage[]): StoredImage[] =>
  images.map(({ component, image, nodes, unconfirmed }) => ({
    component,
    image: toStorableText(image),
    nodes,
    unconfirmed,
  })),
);
const internComponents = createInterner<StoredTargetDetail['components']>();

function encodeComponents(components: ComponentCounts): StoredTargetDetail['components'] {
  const encodedComponents: StoredTargetDetail['components'] = {};
  for (const name of MODULE_COMPONENTS) {
    if (!components[name]) continue;
    const { matching, desired, available } = components[name];
    encodedComponents[name] = {
      matching: encodeCount(matching),
      desired: encodeCount(desired),
      available: encodeCount(available),
    };
  }
  return internComponents(encodedComponents);
}

/** Copies from `previousTarget` the values that a restart loses: each finding's `since`, and a superseded `appliedRevision`. */
export function encodeTargetDetail(target: TargetObservation, previousTarget?: StoredTarget): StoredTargetDetail {
  const timedFindings = previousTarget && getTimedFindings(previousTarget);
  const previousFindings = timedFindings ? [...timedFindings.findings, ...timedFindings.overriddenFindings] : [];
  const encodeFindings = (findings: Finding[]): StoredFinding[] =>
    findings.map((observedFinding) => {
      // `subject` is compared with the stored one, which a restarted process loads in its sanitized form.
      const { subject } = observedFinding;
      const finding = subject ? { ...observedFinding, subject: toStorableText(subject) } : observedFinding;
      const storedStartTime = findCauseTime(finding, previousFindings);
      const startTime = storedStartTime ?? toIsoTime(clampInteger(finding.since ?? target.changedAt, MAX_TIME));
      return encodeFinding(finding, startTime);
    });
  const findings = encodeFindings(target.findings);
  const overriddenFindings = target.overriddenFindings && encodeFindings(target.overriddenFindings);
  const lastAppliedDetail =
    previousTarget && hasLastAppliedState(previousTarget, target) ? decodeTargetDetail(previousTarget) : target;
  const { images } = target.evidence === 'Nodes' ? target : lastAppliedDetail;
  return {
    message: target.message,
    revision: target.revision,
    applied: target.applied,
    upToDate: target.upToDate,
    components: encodeComponents(target.components),
    findings,
    lastKnown: target.lastKnown && encodeStatus(target.lastKnown),
    evidence: target.evidence,
    appliedRevision: lastAppliedDetail.appliedRevision,
    images: encodeImages(images),
    overriddenFindings: retainFindings(findings, overriddenFindings, timedFindings),
    waitingFor: target.waitingFor && encodeHold(target.waitingFor),
  };
}

/**
 * Whether the stored row has the last applied revision and images, which `target` lacks. A row from an older backup does
 * not: the cluster may have applied another revision since.
 */
function hasLastAppliedState({ detail }: StoredTarget, target: TargetObservation): boolean {
  if (!target.inheritedDelivery) return target.appliedRevision === null && target.revision !== null;
  const { replacedRevision, pendingRevisions } = target.inheritedDelivery;
  const { revision, appliedRevision, images, findings, overriddenFindings = [] } = detail;
  if (!images) return false;
  if (appliedRevision === replacedRevision) return true;
  const wasPending = [...findings, ...overriddenFindings].some(
    ({ reason }) => reason === 'NotApplied' || reason === 'ApplyFailed',
  );
  return wasPending && pendingRevisions.includes(revision);
}

function getTimedFindings({ since, detail }: StoredTarget): Record<'findings' | 'overriddenFindings', StoredFinding[]> {
  const { findings, overriddenFindings = [] } = detail;
  return { findings: findings.map((finding) => (finding.since ? finding : { ...finding, since })), overriddenFindings };
}

export function getAppliedRevision({ appliedRevision, applied, revision }: StoredTargetDetail): string | null {
  return appliedRevision === undefined && applied ? revision : (appliedRevision ?? null);
}

export const listImageNames = (images: StoredTargetDetail['images'] | null): Set<string> =>
  new Set(images?.map(({ image }) => image));

/** Returns the REST fields, with defaults for the keys that format version 1 lacks. */
export function decodeTargetDetail({ since, detail: { overriddenFindings, ...detail } }: StoredTarget): TargetDetail {
  return {
    evidence: 'Counts',
    appliedRevision: getAppliedRevision(detail),
    images: [],
    ...detail,
    waitingFor: detail.waitingFor ?? null,
    findings: detail.findings.map((finding) => ({ since, ...finding })),
  };
}

export function encodeModuleDetail(module: ModuleObservation): StoredModuleDetail {
  return {
    uid: module.uid,
    generation: module.generation,
    revision: module.revision,
    version: module.version,
    selector: module.selector,
    spokeNamespace: module.spokeNamespace,
    faults: module.faults.map(encodeIssue),
    warnings: module.warnings.map(encodeIssue),
    rollout: module.rollout,
  };
}

export function encodeLoader({ name, revisions }: ModuleLoaderInfo): StoredLoader {
  return {
    name,
    revisions: revisions?.map(({ spokeNamespace, container }) => ({ spokeNamespace, container })) ?? null,
  };
}

export function decodeLoader({ name, revisions }: StoredLoader): ModuleLoaderInfo {
  return {
    name,
    revisions: revisions?.map(({ spokeNamespace, container }) => ({ spokeNamespace, container })) ?? null,
  };
}

/** Copies `agentFinding.since` from `previousDetail`, because a restarted process cannot observe it. */
export function encodeClusterDetail(
  cluster: ClusterObservation,
  previousDetail?: StoredClusterDetail,
): StoredClusterDetail {
  const { agentFinding } = cluster;
  const storedStartTime =
    previousDetail?.agentFinding?.reason === agentFinding?.reason ? previousDetail?.agentFinding?.since : undefined;
  return {
    available: cluster.available,
    kubernetesVersion: cluster.kubernetesVersion,
    // Sorted, so that the row's digest does not depend on the order of the labels.
    labels: Object.fromEntries(Object.entries(cluster.labels).sort(([a], [b]) => (a < b ? -1 : 1))),
    kernels: cluster.kernels.map((kernel) => kernel.slice(0, MAX_KERNEL_LENGTH)),
    agentFinding: agentFinding && {
      ...encodeStatus(agentFinding),
      since: storedStartTime ?? toIsoTime(clampInteger(agentFinding.since, MAX_TIME)),
    },
  };
}

export function encodeCause({ state, reason, component, subject, heldBy }: ProblemCause): StoredCause {
  return { state, reason, component, subject, heldBy };
}

export function decodeCause({ state, reason, component, subject, heldBy }: StoredCause): ProblemCause {
  return { state, reason, component, subject, heldBy };
}
