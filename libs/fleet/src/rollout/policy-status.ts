import { isDeepStrictEqual } from 'node:util';
import type { HealthState } from '../health/health.js';
import { findCondition, type Condition, type Manifest } from '../model/object.js';
import type { ActionResult } from './actions.js';
import type { ActionRequest, RolloutReport } from './report.js';
import { normalizeRequest, type KubectlRequest } from './requests.js';

/** The status of a ModulePolicy. `requests` is the only field that modfleet reads as input. */
export interface PolicyStatus {
  observedGeneration?: number;
  phase?: string;
  revision?: string;
  lastGood?: string;
  wave?: string;
  passed?: string;
  heldRemovals?: number;
  removalsId?: string;
  message?: string;
  requests?: KubectlRequest[];
  refusal?: string;
  conditions?: Condition[];
}

/** Why every change of a module is blocked, regardless of the rollout's phase. */
export interface BlockingCondition {
  reason: string;
  message: string;
}

export function getPolicyStatus(policy: Manifest | undefined): PolicyStatus {
  return policy?.status ?? {};
}

export interface PolicyStatusInput {
  report: RolloutReport | null;
  blockingCondition: BlockingCondition | undefined;
  actionResults: readonly ActionResult[];
  /** The most severe state of the module's targets. */
  moduleState: HealthState;
}

/** The status fields that `policy` should have. An undefined field is to be removed; an omitted one is left unchanged. */
export function buildPolicyStatus(policy: Manifest, input: PolicyStatusInput, now: number): PolicyStatus {
  const { report, blockingCondition, actionResults, moduleState } = input;
  const { phase, revision, lastGood, heldRemovals, removalsId, waves = [] } = report ?? {};
  const sumCounts = (field: 'passed' | 'clusters'): number => waves.reduce((sum, wave) => sum + wave[field], 0);
  const currentWave =
    waves.find((wave) => wave.phase === 'AwaitingApproval') ?? waves.findLast((wave) => wave.phase === 'Open');
  const message = blockingCondition?.message ?? report?.message;
  const reason = blockingCondition?.reason ?? (phase === 'Complete' && heldRemovals ? 'RemovalsHeld' : phase);
  return {
    observedGeneration: policy.metadata.generation,
    phase,
    revision,
    lastGood: lastGood ?? undefined,
    wave: currentWave?.name,
    passed: report ? `${sumCounts('passed')}/${sumCounts('clusters')}` : undefined,
    heldRemovals,
    removalsId: removalsId ?? undefined,
    message,
    conditions: buildConditions(policy, { reason, message }, moduleState, now),
    ...removeProcessedRequests(getPolicyStatus(policy), actionResults, now),
  };
}

function buildConditions(
  policy: Manifest,
  cause: Partial<BlockingCondition>,
  moduleState: HealthState,
  now: number,
): Condition[] {
  const buildCondition = (type: string, isTrue: boolean, { reason, message } = cause): Condition => {
    const status = isTrue ? 'True' : 'False';
    const previousCondition = findCondition(getPolicyStatus(policy).conditions, type);
    const lastTransitionTime =
      (previousCondition?.status === status && previousCondition.lastTransitionTime) || new Date(now).toISOString();
    return { type, status, reason, message, observedGeneration: policy.metadata.generation, lastTransitionTime };
  };
  const isReconciling = ['Progressing', 'AwaitingApproval', 'Paused'].includes(cause.reason ?? '');
  const isReady = cause.reason === 'Complete';
  return [
    buildCondition('Ready', isReady),
    buildCondition('Reconciling', isReconciling),
    buildCondition('Stalled', !isReconciling && !isReady),
    buildCondition('Healthy', moduleState === 'Healthy', {
      reason: moduleState,
      message: `The module is ${moduleState}`,
    }),
  ];
}

/** Also sets `at` to `now` on each remaining request that lacks it. */
function removeProcessedRequests(
  { requests = [] }: PolicyStatus,
  actionResults: readonly ActionResult[],
  now: number,
): PolicyStatus {
  if (requests.length === 0) return {};
  const remainingRequests = requests
    .map((request) => ({ at: new Date(now).toISOString(), ...request }))
    .filter((pendingRequest) => !actionResults.some(({ request }) => isSameRequest(request, pendingRequest)));
  return {
    requests: remainingRequests.length > 0 ? remainingRequests : undefined,
    ...(actionResults.length > 0 && { refusal: actionResults.at(-1)?.rejection }),
  };
}

/** Ignores `by`, which verification can replace. */
function isSameRequest(processedRequest: ActionRequest, pendingRequest: KubectlRequest & { at: string }): boolean {
  return isDeepStrictEqual(processedRequest, normalizeRequest({ ...pendingRequest, by: processedRequest.by }));
}
