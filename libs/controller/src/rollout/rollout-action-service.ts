import { Injectable } from '@nestjs/common';
import { applyActions, getModuleRejection } from '#fleet/rollout/actions.js';
import type { ActionRequest } from '#fleet/rollout/report.js';
import { normalizeRequest } from '#fleet/rollout/requests.js';
import { ServiceError } from '#fleet/service-error.js';
import { hasStatus } from '#kube/client/api.js';
import { Clock } from '#kube/workqueue/clock.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';
import { RevisionStore } from './revision-store.js';
import { RolloutRequests } from './rollout-requests.js';
import { RolloutStateStore } from './rollout-state-store.js';
import { RolloutTargetIndex } from './rollout-target-index.js';

const MAX_PENDING_REQUESTS = 10;
const MAX_ATTEMPTS = 5;

/**
 * Accepts operators' rollout actions on any replica. It bypasses the write gate, since it only appends a request to the
 * module's rollout ConfigMap, for the leader to apply.
 */
@Injectable()
export class RolloutActionService {
  constructor(
    private readonly clock: Clock,
    private readonly desiredModules: DesiredModuleStore,
    private readonly states: RolloutStateStore,
    private readonly revisions: RevisionStore,
    private readonly requests: RolloutRequests,
    private readonly targetIndex: RolloutTargetIndex,
  ) {}

  /** Adds an accepted node loss to the action log of the module's rollout, if it has one. */
  async recordAcceptance(name: string, cluster: string, username: string): Promise<void> {
    const module = this.desiredModules.get(name);
    const revision = module && this.states.get(module)?.rollout.revision;
    const requestTime = new Date(this.clock.now()).toISOString();
    if (revision) await this.submitAction(name, { action: 'accept', revision, cluster, by: username, at: requestTime });
  }

  /** Throws a ServiceError if the leader would reject `request` after the requests that are already pending. */
  async submitAction(name: string, submittedRequest: ActionRequest): Promise<void> {
    const request = normalizeRequest(submittedRequest);
    const module = this.desiredModules.get(name);
    if (!module) throw new ServiceError('notFound', `There is no module named ${name}.`);
    const moduleRejection = getModuleRejection(module);
    if (moduleRejection) throw new ServiceError('conflict', moduleRejection);
    const targets = {
      has: (cluster: string) =>
        !!this.targetIndex.getCluster(name, cluster) || this.targetIndex.getRequestedRemovals(name).has(cluster),
    };

    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const state = await this.states.fetchState(module);
      if (!state) throw new ServiceError('conflict', `Module ${name} has no rollout yet.`);
      const { requests } = this.requests.listInboxRequests(module);
      if (requests.length >= MAX_PENDING_REQUESTS) break;
      const rejection = applyActions(state, [...requests, request], this.clock.now(), targets).actionResults.at(
        -1,
      )?.rejection;
      if (rejection) throw new ServiceError('conflict', this.revisions.addVersions(module, rejection));
      try {
        return await this.states.appendRequest(module, request);
      } catch (error) {
        if (!hasStatus(error, 409)) throw error;
      }
    }
    throw new ServiceError(
      'unavailable',
      `The rollout of ${name} has too many concurrent requests. Try again shortly.`,
    );
  }
}
