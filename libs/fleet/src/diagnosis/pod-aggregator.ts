import { parseTimestamp } from '../model/object.js';
import { CauseGroup } from './cause-group.js';
import { getFailureCause, type PodFailureCause } from './cause.js';
import type { Diagnosis, PodFinding, PodRole } from './diagnosis.js';
import { hasStarted, getReplacementKey, getPodRole, type Pod } from './pod.js';

/** Bounds the response size, because a spoke can report any number of distinct reasons. */
const MAX_CAUSES = 100;
const OVERFLOW_CAUSE: PodFailureCause = {
  reason: 'OtherCauses',
  message: `These pods have causes beyond the first ${MAX_CAUSES}`,
};

/** Aggregates a stream of pods, in any order. Memory grows with the number of nodes and causes, not of pods. */
export class PodAggregator {
  #podCount = 0;
  #startedCount = 0;
  #runningCount = 0;
  readonly #groups = new Map<string, CauseGroup>();
  readonly #healthyPodTimes = new Map<string, number>();

  /** `now` is when the pods were read, in epoch milliseconds. */
  constructor(private readonly now?: number) {}

  addPod(pod: Pod): void {
    this.#podCount++;
    if (hasStarted(pod)) this.#startedCount++;
    const cause = getFailureCause(pod, this.now);
    if (cause) this.#addFailingPod(pod, cause, getPodRole(pod));
    else if (!pod.metadata?.deletionTimestamp) this.#addHealthyPod(pod);
  }

  #addFailingPod(pod: Pod, cause: PodFailureCause, role: PodRole): void {
    const key = [cause.reason, role, cause.subject].join('\n');
    const isOverflow = this.#groups.size >= MAX_CAUSES && cause !== OVERFLOW_CAUSE && !this.#groups.has(key);
    if (isOverflow) this.#addFailingPod(pod, OVERFLOW_CAUSE, 'other');
    else this.#groups.getOrInsertComputed(key, () => new CauseGroup(cause, role)).addPod(pod, cause);
  }

  #addHealthyPod(pod: Pod): void {
    const isRunning = pod.status?.phase === 'Running';
    if (isRunning) this.#runningCount++;
    // Completion is success for worker, image-pull and build pods only. A completed plugin pod does not count as a
    // replacement.
    else if (!['worker', 'image-pull', 'build'].includes(getPodRole(pod))) return;
    const replacementKey = getReplacementKey(pod);
    const createdAt = parseTimestamp(pod.metadata?.creationTimestamp) ?? -Infinity;
    this.#healthyPodTimes.set(
      replacementKey,
      Math.max(this.#healthyPodTimes.get(replacementKey) ?? -Infinity, createdAt),
    );
  }

  toDiagnosis(isTruncated = false): Diagnosis {
    const findings = [...this.#groups.values()].map((group) => group.toFinding(this.#healthyPodTimes));
    return {
      pods: this.#podCount,
      started: this.#startedCount,
      running: this.#runningCount,
      truncated: isTruncated,
      findings: findings.sort(compareBySeverity),
    };
  }
}

/**
 * Sorts unreplaced findings first, then by node count, then by pod count: one node can accumulate thousands of failed
 * pods.
 */
function compareBySeverity(a: PodFinding, b: PodFinding): number {
  return (
    Number(a.replaced) - Number(b.replaced) || b.nodes - a.nodes || b.pods - a.pods || a.reason.localeCompare(b.reason)
  );
}
