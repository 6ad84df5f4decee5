import { filterRecords } from '../model/object.js';
import { formatList, sanitizeText } from '../text.js';
import { findResourceName, getLostNodeCause, getPodStatusCause, getStuckTerminationCause } from './lifecycle-cause.js';
import {
  sanitizeName,
  getBuildType,
  getContainerStatuses,
  getTermination,
  hasStarted,
  getPodRole,
  WORKER_ACTION_LABEL,
} from './pod.js';
import type { ContainerStatus, ContainerTermination, Pod } from './pod.js';

/** The failure cause of one pod. */
export interface PodFailureCause {
  reason: string;
  /**
   * Distinguishes causes with the same `reason`, for example by image. It is a grouping key, so it must not be
   * pod-specific.
   */
  subject?: string;
  message: string;
  /** The timestamp of the last occurrence, if the pod status has one. */
  occurredAt?: string | undefined;
}

/** The kubelet alternates between ErrImagePull and ImagePullBackOff while one pull fails. */
const PULL_FAILURES = new Set([
  'ErrImagePull',
  'ImagePullBackOff',
  'ErrImageNeverPull',
  'ImageInspectError',
  'InvalidImageName',
  'RegistryUnavailable',
  'SignatureValidationFailed',
]);
const STARTUP_REASONS = new Set(['', 'ContainerCreating', 'PodInitializing']);
const MISSING_SECRET_PATTERN = /secret "([^"]+)" not found|couldn't find key \S+ in Secret (\S+)/;

/** Returns undefined if `pod` is healthy or has succeeded. Without `now`, no termination counts as stuck. */
export function getFailureCause(pod: Pod, now?: number): PodFailureCause | undefined {
  if (pod.status?.phase === 'Succeeded') return getStuckTerminationCause(pod, now);
  return (
    getPodStatusCause(pod) ??
    getLostNodeCause(pod) ??
    getStuckTerminationCause(pod, now) ??
    getSchedulingCause(pod) ??
    getContainerCause(pod) ??
    getFallbackCause(pod)
  );
}

const findFalseCondition = (pod: Pod, type: string): { message?: string } | undefined =>
  filterRecords(pod.status?.conditions).find((condition) => condition.type === type && condition.status === 'False');

function getSchedulingCause(pod: Pod): PodFailureCause | undefined {
  const condition = findFalseCondition(pod, 'PodScheduled');
  if (!condition) return undefined;
  const message = appendDetail('The pod cannot be scheduled', condition.message);
  return { reason: 'Unschedulable', subject: findResourceName(message), message };
}

function getContainerCause(pod: Pod): PodFailureCause | undefined {
  for (const container of getContainerStatuses(pod)) {
    const cause = getWaitingCause(container) ?? getTerminationCause(pod, container);
    if (cause) return cause;
  }
  return undefined;
}

function getWaitingCause({ name, image, state, lastState }: ContainerStatus): PodFailureCause | undefined {
  const reason = sanitizeName(state?.waiting?.reason);
  if (STARTUP_REASONS.has(reason) || (reason === 'CrashLoopBackOff' && getTermination(lastState))) return undefined;
  const detail = sanitizeText(state?.waiting?.message);
  if (PULL_FAILURES.has(reason)) {
    const subject = sanitizeText(image, 500);
    return { reason: 'ImagePullFailed', subject, message: appendDetail(`Image ${subject} cannot be pulled`, detail) };
  }
  const [, secret, secretWithoutKey] = MISSING_SECRET_PATTERN.exec(detail) ?? [];
  const missingSecret = secret ?? secretWithoutKey;
  const message = appendDetail(`Container ${sanitizeName(name)} cannot start`, detail);
  return missingSecret
    ? { reason: 'SecretMissing', subject: missingSecret, message }
    : { reason, subject: sanitizeName(name), message };
}

function getTerminationCause(pod: Pod, container: ContainerStatus): PodFailureCause | undefined {
  const termination = getFailedTermination(pod, container);
  if (!termination) return undefined;
  const subject = sanitizeName(container.name);
  const occurredAt = termination.finishedAt;
  if (termination.reason === 'OOMKilled') {
    return { reason: 'OOMKilled', subject, occurredAt, message: `Container ${subject} was killed: out of memory` };
  }
  const [reason, description] = describeFailedStep(pod, subject);
  const exitCode = typeof termination.exitCode === 'number' ? termination.exitCode : 'unknown';
  return {
    reason,
    subject: description,
    occurredAt,
    message: appendDetail(`${description} with exit code ${exitCode}`, termination.message),
  };
}

/**
 * Returns the termination that indicates a current failure. A ready container has recovered, except in a worker pod,
 * which is ready while it retries.
 */
function getFailedTermination(
  pod: Pod,
  { state, lastState, ready }: ContainerStatus,
): ContainerTermination | undefined {
  if (state?.waiting?.reason === 'CrashLoopBackOff') return getTermination(lastState);
  const hasRecovered = ready === true && getPodRole(pod) !== 'worker';
  const termination = getTermination(state) ?? (hasRecovered ? undefined : getTermination(lastState));
  return termination?.exitCode === 0 ? undefined : termination;
}

/**
 * A worker pod's init container copies the module files from the driver image, and its `worker` container runs
 * modprobe.
 */
function describeFailedStep(pod: Pod, container: string): [reason: string, description: string] {
  if (getPodRole(pod) === 'build') {
    return /^sign/i.test(getBuildType(pod))
      ? ['SignFailed', 'Signing the driver image failed']
      : ['BuildFailed', 'Building the driver image failed'];
  }
  if (getPodRole(pod) !== 'worker') {
    return [pod.status?.phase === 'Failed' ? 'PodFailed' : 'CrashLoopBackOff', `Container ${container} terminated`];
  }
  if (container !== 'worker') return ['ModuleFilesMissing', 'Copying the module out of the driver image failed'];
  const action = pod.metadata?.labels?.[WORKER_ACTION_LABEL] === 'Unload' ? 'Unloading' : 'Loading';
  return ['ModprobeFailed', `${action} the module failed`];
}

/** Reports a pod that is not running and ready, although its status has no specific cause. */
function getFallbackCause(pod: Pod): PodFailureCause | undefined {
  if (pod.status?.phase === 'Failed')
    return { reason: 'PodFailed', message: 'The pod failed, and its status has no reason' };
  if (pod.metadata?.deletionTimestamp) return undefined;
  if (!hasStarted(pod)) return getNotStartedCause(pod);
  if (pod.status?.phase === 'Pending') return getInitializationCause(pod);
  const unreadyCondition = findFalseCondition(pod, 'Ready');
  if (!unreadyCondition && pod.status?.phase === 'Running') return undefined;
  return {
    reason: 'NotReady',
    message: appendDetail('The pod has started, but is not ready', unreadyCondition?.message),
  };
}

/** Reports the running init container that is not ready. A sidecar init container is ready while it runs. */
function getInitializationCause({ status }: Pod): PodFailureCause {
  const container = filterRecords(status?.initContainerStatuses).find(({ state, ready }) => state?.running && !ready);
  if (!container) return { reason: 'NotStarted', subject: 'main', message: 'No main container has started yet' };
  const subject = sanitizeName(container.name);
  return { reason: 'InitContainerRunning', subject, message: `Init container ${subject} has not finished` };
}

/**
 * A failed Secret mount appears only in Events, not in the pod status, so the required Secrets are reported as a hint.
 */
function getNotStartedCause({ spec }: Pod): PodFailureCause {
  const requiredSecrets = filterRecords(spec?.volumes).filter(({ secret }) => secret && !secret.optional);
  const subject = formatList(requiredSecrets.map(({ secret }) => sanitizeName(secret?.secretName)));
  if (!subject) return { reason: 'NotStarted', message: 'No container has started yet' };
  return {
    reason: 'SecretAwaited',
    subject,
    message: `No container has started yet, and the pod requires Secret ${subject}`,
  };
}

function appendDetail(summary: string, detail: unknown): string {
  const text = sanitizeText(detail);
  return text ? `${summary}: ${text}` : summary;
}
