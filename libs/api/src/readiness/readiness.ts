import type { WithFreshness } from '#contract/common.js';
import type { Hub, Module, Readiness } from '#contract/fleet.js';
import type { ReadinessQuery } from '#contract/queries.js';
import { formatCount } from '#fleet/text.js';
import type { LiveCounts, LiveModule } from '../hub.service.js';

type WaitCondition = ReadinessQuery['for'];
type ModuleProgress = LiveCounts & Pick<Module, 'rollout'>;
type Evaluation = Pick<Readiness, 'outcome' | 'message'> & { causes?: string[] };

const toWaitingEvaluation = (message: string): Evaluation => ({ outcome: 'waiting', message });

const SPEC_NOT_OBSERVED = toWaitingEvaluation("modfleet has not observed the module's latest spec yet");
const POLICY_NOT_RECONCILED: Record<Hub['mode'], Evaluation> = {
  manage: toWaitingEvaluation("modfleet has not reconciled the module's latest policy yet"),
  observe: {
    outcome: 'failed',
    message: "modfleet only observes, so it does not reconcile the module's policy: modfleet status shows its health",
  },
};

/**
 * Evaluates `condition` for the latest spec of a module. `storedModule` is its database row, and `liveModule` is its current state
 * on the hub, or null if the hub is unavailable. With `labelSelector`, or with silenced or deselected targets excluded, only
 * `liveModule` has the counts of the remaining clusters.
 */
export function evaluateReadiness(
  storedModule: WithFreshness<Module> | undefined,
  liveModule: LiveModule | null,
  condition: WaitCondition,
  labelSelector?: string,
): Readiness {
  const isStale = !liveModule || liveModule.isCacheStale === true || storedModule?.stale === true;
  const defaults = { done: 0, targets: storedModule?.targets ?? 0, causes: [], stale: isStale };
  if (!liveModule)
    return { ...defaults, ...toWaitingEvaluation("The hub is unavailable, so the module's latest spec is unknown") };
  if (isStale)
    return { ...defaults, ...toWaitingEvaluation('The view of the fleet is stale, so nothing can be confirmed') };
  if (!storedModule || !isSameSpec(storedModule, liveModule)) return { ...defaults, ...SPEC_NOT_OBSERVED };
  if (storedModule.revision === null && !isInvalid(storedModule))
    return { ...defaults, ...toWaitingEvaluation('The module requires a ModulePolicy, which is missing') };
  if (storedModule.revision !== null && (storedModule.rollout?.policyVersion ?? null) !== liveModule.policyVersion)
    return { ...defaults, ...POLICY_NOT_RECONCILED[liveModule.mode] };
  const storedReadiness = {
    ...defaults,
    ...evaluateCondition(storedModule, condition),
    ...findUnknownVersion(storedModule, liveModule, condition),
    ...findPermanentFailure(storedModule, liveModule),
  };
  const { outcome } = storedReadiness;
  const excludedTargetCount = liveModule.counts?.excludedTargetCount;
  if (outcome === 'failed') return storedReadiness;
  if (liveModule.unresolvedPlacement) {
    const { namespace, name } = liveModule.unresolvedPlacement;
    const message = `The Placement ${namespace}/${name} has no decisions, so the selected clusters are unknown`;
    return { ...defaults, ...toWaitingEvaluation(message) };
  }
  const deselectedTargetCount = condition === 'applied' ? (liveModule.counts?.deselectedTargetCount ?? 0) : 0;
  if (outcome === 'waiting' && !labelSelector && !excludedTargetCount && !deselectedTargetCount) return storedReadiness;
  // An annotation can change the works under the same generation and revision, so `storedModule` may predate the edit.
  const { counts } = liveModule;
  if (!counts) return { ...defaults, ...SPEC_NOT_OBSERVED };
  if (excludedTargetCount && counts.targets === 0)
    return { ...defaults, targets: 0, ...toWaitingEvaluation('Every target is silenced, so nothing can be confirmed') };
  const targets = counts.targets - deselectedTargetCount;
  if (labelSelector && targets === 0)
    return {
      ...defaults,
      targets: 0,
      ...toWaitingEvaluation(`The module selects no cluster that matches ${labelSelector}`),
    };
  const liveProgress = { ...counts, targets, rollout: storedModule.rollout };
  const evaluation = evaluateCondition(liveProgress, condition);
  const suffix = excludedTargetCount ? ` (${formatCount(excludedTargetCount, 'silenced target')} excluded)` : '';
  return { ...defaults, targets, ...evaluation, message: evaluation.message + suffix };
}

function isInvalid({ faults }: Pick<Module, 'faults'>): boolean {
  return faults.length > 0;
}

function isSameSpec(storedModule: Module, liveModule: LiveModule): boolean {
  return (
    storedModule.uid === liveModule.uid &&
    storedModule.generation === liveModule.generation &&
    storedModule.revision === liveModule.revision &&
    isInvalid(storedModule) === isInvalid(liveModule)
  );
}

function countHealthyOrIdle({ states: { Healthy = 0, Idle = 0 } }: ModuleProgress): number {
  return Healthy + Idle;
}

/** Returns a failure that requires an operator: an invalid spec, or a halted or rolled back revision. */
function findPermanentFailure(
  { faults, revision, rollout }: Module,
  { withheldRevision }: LiveModule,
): Evaluation | undefined {
  if (faults.length > 0) {
    const causes = faults.map(({ field, message }) => `${field}: ${message}`);
    return { outcome: 'failed', message: 'The spec is invalid', causes };
  }
  if (!rollout || !['Halted', 'RollingBack', 'RolledBack'].includes(rollout.phase)) return undefined;
  if (rollout.revision !== revision && rollout.revision !== withheldRevision) return undefined;
  const causes = rollout.failures.map(({ cluster, message }) => `${cluster}: ${message}`);
  return { outcome: 'failed', message: rollout.message, causes };
}

/** With the agent enabled, a cluster's first report may still arrive, so the condition can become true. */
function findUnknownVersion(
  { upToDateUnknown }: Module,
  { isAgentEnabled }: LiveModule,
  condition: WaitCondition,
): Evaluation | undefined {
  if (condition === 'applied' || !upToDateUnknown) return undefined;
  const clusterCountText = formatCount(upToDateUnknown, 'cluster');
  if (isAgentEnabled)
    return toWaitingEvaluation(
      `Only the agent reports container.version, and it has not reported on ${clusterCountText}`,
    );
  const message =
    'Without the agent, the hub cannot know which container.version the nodes run: wait with --for=applied';
  return { outcome: 'failed', message };
}

function evaluateCondition(progress: ModuleProgress, condition: WaitCondition): Evaluation & { done: number } {
  if (progress.targets === 0) return { done: 0, ...toWaitingEvaluation('The module selects no cluster') };
  if (condition === 'applied') return { done: progress.applied, ...evaluateAppliedCondition(progress) };
  return { done: Math.min(progress.upToDate, countHealthyOrIdle(progress)), ...evaluateHealthyCondition(progress) };
}

function evaluateAppliedCondition({ applied, targets, rollout }: ModuleProgress): Evaluation {
  const message = `Applied on ${applied} of ${formatCount(targets, 'cluster')}`;
  return applied === targets
    ? { outcome: 'ready', message }
    : toWaitingEvaluation(appendRolloutMessage(message, rollout));
}

function evaluateHealthyCondition(progress: ModuleProgress): Evaluation {
  const { upToDate, targets, states, rollout } = progress;
  const healthyCount = countHealthyOrIdle(progress);
  const message = `Up to date on ${upToDate} of ${formatCount(targets, 'cluster')}, Healthy or Idle on ${healthyCount}`;
  if (upToDate < targets || healthyCount < targets) return toWaitingEvaluation(appendRolloutMessage(message, rollout));
  return states.Healthy
    ? { outcome: 'ready', message }
    : toWaitingEvaluation('No node on any cluster matches the module');
}

function appendRolloutMessage(message: string, rollout: Module['rollout']): string {
  return rollout && (rollout.phase !== 'Complete' || rollout.pinnedClusters > 0)
    ? `${message}. Rollout: ${rollout.message}`
    : message;
}
