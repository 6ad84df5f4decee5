import { Injectable } from '@nestjs/common';
import type { Manifest } from '#fleet/model/object.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { getPolicyStatus } from '#fleet/rollout/policy-status.js';
import type { ActionRequest } from '#fleet/rollout/report.js';
import { parseRequestAnnotation, verifyRequest, type KubectlRequest } from '#fleet/rollout/requests.js';
import { Clock } from '#kube/workqueue/clock.js';
import { ControllerConfig } from '../controller-config.js';
import { RolloutStateStore } from './rollout-state-store.js';

export interface InboxRequests {
  requests: ActionRequest[];
  /** Why the request annotation is invalid, if it is. */
  error: string | undefined;
}

/** Reads the pending action requests of a module, and verifies the sender of those that were sent with kubectl. */
@Injectable()
export class RolloutRequests {
  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly states: RolloutStateStore,
  ) {}

  /** Those in `status.requests`. Empty until each has `at`, which distinguishes it from an identical earlier one. */
  listPolicyRequests(policy: Manifest | undefined): ActionRequest[] {
    const { requests = [] } = getPolicyStatus(policy);
    if (requests.some(({ at }) => at === undefined)) return [];
    return requests.map((request) => this.#verifyRequest(policy!.metadata.name, request));
  }

  /** Those on the module's rollout ConfigMap. */
  listInboxRequests(module: DesiredModule): InboxRequests {
    const { requests = [], annotation } = this.states.getInbox(module) ?? {};
    const parsedRequest = annotation === undefined ? undefined : parseRequestAnnotation(annotation);
    if (typeof parsedRequest !== 'object') return { requests, error: parsedRequest };
    return { requests: [...requests, this.#verifyRequest(module.name, parsedRequest)], error: undefined };
  }

  #verifyRequest(module: string, request: KubectlRequest): ActionRequest {
    return verifyRequest(module, request, this.config.readSigningKey, this.clock.now());
  }
}
