import type { Target } from '#contract/fleet.js';
import { listActionRequests, type RolloutActionRequest } from '#contract/rollout-requests.js';
import type { Rollout } from '#contract/rollout.js';
import type { SeededRandom } from '#simulator/random.js';
import type { Service } from '#test/service.js';
import type { EventRecorder } from './events.js';

/** Probability of each action per poll. That of `approve` is low, so that rollouts spend time in `AwaitingApproval`. */
const ACTION_PROBABILITIES: Partial<Record<RolloutActionRequest['action'], number>> = {
  approve: 0.15,
  pause: 0.005,
  resume: 0.2,
  retry: 0.02,
  undo: 0.005,
};

/** A REST client that records the Healthy and up-to-date targets, and requests random rollout actions. */
export class SimulatedOperator {
  readonly #phases = new Map<string, Rollout['phase']>();

  constructor(
    private readonly random: SeededRandom,
    private readonly recordEvent: EventRecorder,
  ) {}

  isInProgress(module: string): boolean {
    return !['Complete', 'Halted', 'RolledBack'].includes(this.#phases.get(module) ?? '');
  }

  /** Rejects if `replica` or the database is unavailable, or if an action is rejected. */
  async pollModule(replica: Service, module: string): Promise<void> {
    const { items, stale } = await replica.get<{ items: Target[]; stale: boolean }>(`/targets?module=${module}`);
    for (const { cluster, state, upToDate, appliedRevision } of items) {
      const status = { isHealthy: state === 'Healthy', isUpToDate: upToDate === true, isStale: stale };
      if (status.isHealthy || status.isUpToDate)
        this.recordEvent({ type: 'targetReported', module, cluster, revision: appliedRevision ?? '', ...status });
    }
    const rollout = await replica.get<Rollout>(`/modules/${module}/rollout`);
    const { phase, revision } = rollout;
    if (phase !== this.#phases.get(module)) this.recordEvent({ type: 'phaseReported', module, revision, phase });
    this.#phases.set(module, phase);
    const request = listActionRequests(rollout).find((candidate) => this.#shouldSendRequest(candidate, rollout));
    if (!request) return;
    // Recorded first, because the service can accept a request whose response is lost.
    if (request.body.wave) this.recordEvent({ type: 'waveApproved', module, revision });
    else if (request.body.removals) {
      const clusters = rollout.heldRemovalClusters.map(({ cluster }) => cluster);
      this.recordEvent({ type: 'removalsApproved', module, clusters });
    } else this.recordEvent({ type: 'actionRequested', module, revision, action: request.action });
    await replica.post(`/modules/${module}/rollout/${request.action}`, request.body);
  }

  /** The removal of most clusters, which only a selector's typo causes, is never approved. */
  #shouldSendRequest({ action, body }: RolloutActionRequest, { heldRemovals }: Rollout): boolean {
    return !(body.removals && heldRemovals > 4) && this.random.nextBoolean(ACTION_PROBABILITIES[action] ?? 0);
  }
}
