import { hash } from 'node:crypto';
import type { ClusterReport } from '../health/cluster-report.js';
import { getApplyError } from '../health/work-status.js';
import { createInterner, createWeakMemo } from '../memo.js';
import { filterRecords, findCondition, parsePastTime, type Manifest, type ObjectMeta } from '../model/object.js';
import type { ManifestStatus, ManifestWork, WorkSpec } from '../model/work.js';
import { compactReport } from '../nodes/compact-report.js';
import { parseReport } from '../nodes/parse-report.js';
import { hashJson, normalizeValue } from '../plan/normalize.js';
import { sanitizeText } from '../text.js';
import { decodeInstructions, type UpgradeInstructions } from '../upgrade/instructions.js';
import { Field } from '../validation/field.js';
import {
  HAS_REPORTED_ANNOTATION,
  REPORT_CONFIG_MAP,
  UPGRADES_CONFIG_MAP,
  UPGRADES_KEY,
  WORK_AGENT_ROLE,
} from './names.js';
import { listCompanionResources } from './rbac.js';
import { listPermissions } from './requirements.js';
import { getReportText, type AgentOptions } from './work.js';

export interface AgentWorkContent {
  readonly specHash: string;
  /** Whether the work runs the agent, in addition to preparing the spoke. */
  readonly hasAgent: boolean;
  /** The work agent's permissions: see `listPermissions`. */
  readonly permissions: ReadonlySet<string>;
  /** The `group/resource` of each companion type that the work agent's role has a rule for. */
  readonly companionResources: readonly string[];
  /** Defined if the agent may upgrade nodes. `agent` keeps it running until it has released them. */
  readonly upgrades: (UpgradeInstructions & { agent: AgentOptions }) | undefined;
}

type PreservedMetadata = Pick<ObjectMeta, 'labels' | 'annotations' | 'finalizers' | 'ownerReferences'>;

/** The projection of a cluster's agent work. It does not retain the report's text. */
export interface AgentWorkView {
  readonly cluster: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly generation: number;
  readonly isDeleting: boolean;
  readonly preservedMetadata: PreservedMetadata;
  readonly content: AgentWorkContent;
  /** When this process observed the current generation. For a work that predates the process, its creation time. */
  readonly specChangedAt: number;
  /** When this process observed `content.hasAgent` change, or else the work's creation time. */
  readonly agentChangedAt: number;
  /** Whether the work agent has reported the result of applying the current generation. */
  readonly isAcknowledged: boolean;
  /**
   * Whether module works may have the `ReadOnly` ModuleImagesConfig. A work agent that predates that strategy crashes on
   * it, and one that lacks the permissions stops tracking what the work applied. A manifest condition's `observedGeneration`
   * is newer than the strategy, so it identifies a work agent that has it.
   */
  readonly supportsImageFeedback: boolean;
  /** The spoke's error, if the last apply failed. It can refer to an earlier generation. */
  readonly applyError: string | undefined;
  /** When this process first observed an unavailable pod in the agent's Deployment; undefined if all are available. */
  readonly podUnavailableSince: number | undefined;
  /** The last report, retained if its ConfigMap is deleted. Undefined if the agent is disabled or has not reported. */
  readonly report: ClusterReport | undefined;
  readonly reportHash: string | undefined;
}

/** The placeholder for a report that was deleted before this process started. `receivedAt: 0` makes it overdue. */
const DELETED_REPORT: ClusterReport = {
  error: { reason: 'Malformed', message: `The ConfigMap ${REPORT_CONFIG_MAP} is missing or empty` },
  receivedAt: 0,
};

const contentCache = createWeakMemo<AgentWorkContent>();
const internMetadata = createInterner<PreservedMetadata>();

export function toAgentWorkView(work: ManifestWork, now: number, previousView?: AgentWorkView): AgentWorkView {
  const { namespace = '', uid = '', resourceVersion = '', generation = 0, creationTimestamp } = work.metadata;
  const { labels, annotations, finalizers, ownerReferences } = work.metadata;
  const isSameGeneration = previousView?.generation === generation;
  const content = isSameGeneration ? previousView.content : parseAgentWorkContent(work.spec);
  const changedAt = previousView ? now : (parsePastTime(creationTimestamp, now) ?? now);
  const appliedCondition = findCondition(work.status?.conditions, 'Applied');
  const manifestStatuses = filterRecords(work.status?.resourceStatus?.manifests);
  const roleStatus = manifestStatuses.find(({ resourceMeta }) => resourceMeta?.name === WORK_AGENT_ROLE);
  const roleAppliedCondition = findCondition(roleStatus?.conditions, 'Applied');
  return {
    cluster: namespace,
    uid,
    resourceVersion,
    generation,
    isDeleting: work.metadata.deletionTimestamp !== undefined,
    preservedMetadata: internMetadata({ labels, annotations, finalizers, ownerReferences }),
    content,
    specChangedAt: isSameGeneration ? previousView.specChangedAt : changedAt,
    agentChangedAt: previousView?.content.hasAgent === content.hasAgent ? previousView.agentChangedAt : changedAt,
    isAcknowledged: appliedCondition?.observedGeneration === generation && appliedCondition.status !== 'Unknown',
    supportsImageFeedback:
      roleAppliedCondition?.status === 'True' && roleAppliedCondition.observedGeneration !== undefined,
    applyError:
      appliedCondition?.status === 'False'
        ? getApplyError(manifestStatuses) ||
          sanitizeText(appliedCondition.message) ||
          'the work agent reported no reason'
        : undefined,
    podUnavailableSince: hasUnavailablePod(manifestStatuses) ? (previousView?.podUnavailableSince ?? now) : undefined,
    ...(content.hasAgent ? readReport(work, now, previousView) : { report: undefined, reportHash: undefined }),
  };
}

/** Reads OCM's `WellKnownStatus` feedback, which omits a count of zero. */
function hasUnavailablePod(manifestStatuses: readonly ManifestStatus[]): boolean {
  const deployment = manifestStatuses.find(({ resourceMeta }) => resourceMeta?.kind === 'Deployment');
  const values = filterRecords(deployment?.statusFeedback?.values);
  const getCount = (name: string): number =>
    Number(values.find((value) => value.name === name)?.fieldValue?.integer ?? 0);
  return getCount('AvailableReplicas') < getCount('Replicas');
}

export function parseAgentWorkContent(spec: WorkSpec | undefined): AgentWorkContent {
  return contentCache(hashJson(spec), () => {
    const manifests = filterRecords(spec?.workload?.manifests);
    const role = manifests.find(({ metadata }) => metadata?.name === WORK_AGENT_ROLE);
    return {
      specHash: hashJson(
        normalizeValue({ ...spec, manifestConfigs: filterRecords(spec?.manifestConfigs).map(omitScrapeDefault) }),
      ),
      hasAgent: manifests.some(({ metadata }) => metadata?.name === REPORT_CONFIG_MAP && metadata.namespace),
      permissions: listPermissions(role),
      companionResources: listCompanionResources(role),
      upgrades: parseUpgrades(manifests),
    };
  });
}

function parseUpgrades(manifests: readonly Manifest[]): AgentWorkContent['upgrades'] {
  const configMap = manifests.find(({ metadata }) => metadata?.name === UPGRADES_CONFIG_MAP && metadata.namespace);
  if (!configMap) return undefined;
  const instructions = decodeInstructions(new Field(configMap).at('data', UPGRADES_KEY).text);
  const podSpec = new Field(manifests.find(({ kind }) => kind === 'Deployment')).at('spec', 'template', 'spec');
  const pullSecrets = podSpec.at('imagePullSecrets').items.map((secretReference) => secretReference.at('name').text);
  return { ...instructions, agent: { image: podSpec.at('containers').items[0]?.at('image').text, pullSecrets } };
}

/** A CRD that has `feedbackScrapeType` defaults it to Poll. Only the report's config sets it. */
function omitScrapeDefault(config: { resourceIdentifier?: { name?: string } }): object {
  return config.resourceIdentifier?.name === REPORT_CONFIG_MAP ? config : { ...config, feedbackScrapeType: undefined };
}

function readReport(
  work: ManifestWork,
  now: number,
  previousView: AgentWorkView | undefined,
): Pick<AgentWorkView, 'report' | 'reportHash'> {
  const text = getReportText(work);
  const reportHash = text === undefined ? previousView?.reportHash : hash('sha1', JSON.stringify(text), 'base64');
  if (reportHash === previousView?.reportHash) {
    const hasReported = work.metadata.annotations?.[HAS_REPORTED_ANNOTATION] === 'true';
    return { report: previousView?.report ?? (hasReported ? DELETED_REPORT : undefined), reportHash };
  }
  const { report, error } = parseReport(text);
  if (error) return { report: { error, receivedAt: now }, reportHash };
  const receivedAt = previousView ? now : Math.min(report.reportedAt, now);
  return { report: { report: compactReport(report, previousView?.report?.report), receivedAt }, reportHash };
}
