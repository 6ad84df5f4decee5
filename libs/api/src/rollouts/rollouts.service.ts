import { Injectable } from '@nestjs/common';
import type { WithFreshness } from '#contract/common.js';
import type { AcceptedLoss } from '#contract/node-loss.js';
import type { HubQuery } from '#contract/queries.js';
import type { Action, Rollout } from '#contract/rollout.js';
import { ServiceError } from '#fleet/service-error.js';
import { FleetRepository } from '#store/repositories/fleet.repository.js';
import { StoreStatus } from '#store/store-status.js';
import { ApiOptions } from '../api-options.js';
import { HubService } from '../hub.service.js';
import { assertLocalHub } from '../local-hub.js';
import { withTimeout } from '../timeout.js';
import { VersionCache } from '../versions/version-cache.js';
import { getActionVersions, getRolloutVersions } from '../versions/version-fields.js';

const VERSION_TIMEOUT_MS = 1000;

@Injectable()
export class RolloutsService {
  constructor(
    private readonly options: ApiOptions,
    private readonly hubService: HubService,
    private readonly repository: FleetRepository,
    private readonly storeStatus: StoreStatus,
    private readonly versionCache: VersionCache,
  ) {}

  async getRollout(module: string, query: HubQuery): Promise<WithFreshness<Rollout>> {
    const { rollout, stale } = await this.repository.getModuleRollout(module, query);
    const owner = { hub: query.hub ?? this.storeStatus.hub, module };
    if (rollout)
      return this.versionCache.resolveItem({ ...rollout, stale }, (item, findVersion) =>
        getRolloutVersions(owner, item, findVersion),
      );
    throw new ServiceError(
      'notFound',
      `Module "${module}" has no rollout yet: it needs a valid spec, and modfleet in manage mode`,
    );
  }

  async requestAction(module: string, request: Omit<Action, 'at'>, query: HubQuery): Promise<Action> {
    assertLocalHub(query, this.storeStatus.hub);
    const action = { ...request, at: new Date().toISOString() };
    await this.hubService.requestRolloutAction(module, action).catch((error) => this.throwHubError(module, error));
    this.options.log.info({ module, ...action }, 'rollout action recorded');
    const owner = { hub: this.storeStatus.hub, module };
    const actionWithVersions = this.versionCache.resolveItem(action, (item, findVersion) =>
      getActionVersions(owner, item, findVersion),
    );
    // The action is recorded on the hub, so a database outage must not fail the response.
    return withTimeout(VERSION_TIMEOUT_MS, actionWithVersions).catch(() => action);
  }

  async acceptNodeLoss(
    module: string,
    { cluster, by }: Omit<AcceptedLoss, 'nodes'>,
    query: HubQuery,
  ): Promise<AcceptedLoss> {
    assertLocalHub(query, this.storeStatus.hub);
    const nodeCount = await this.hubService
      .acceptNodeLoss(module, cluster, by)
      .catch((error) => this.throwHubError(module, error));
    this.options.log.info({ module, cluster, nodes: nodeCount, by }, 'node loss accepted');
    return { cluster, nodes: nodeCount, by };
  }

  private throwHubError(module: string, error: unknown): never {
    if (error instanceof ServiceError) throw error;
    this.options.log.warn({ module, cause: String(error) }, 'Failed to record a rollout action on the hub');
    throw new ServiceError('unavailable', 'The hub did not confirm the action: check the rollout before you retry');
  }
}
