import { Injectable } from '@nestjs/common';
import type { WithFreshness } from '#contract/common.js';
import type { Plan, PlanBody } from '#contract/plan.js';
import type { Preflight } from '#contract/preflight.js';
import type { HubQuery, PreflightQuery } from '#contract/queries.js';
import type { PreviewOptions } from '#fleet/plan/preview.js';
import { FleetRepository } from '#store/repositories/fleet.repository.js';
import { StoreStatus } from '#store/store-status.js';
import { HubService } from '../hub.service.js';
import { assertLocalHub } from '../local-hub.js';

@Injectable()
export class PlanService {
  constructor(
    private readonly hubService: HubService,
    private readonly repository: FleetRepository,
    private readonly storeStatus: StoreStatus,
  ) {}

  async createPlan(body: PlanBody, query: HubQuery, options: PreviewOptions): Promise<Plan> {
    assertLocalHub(query, this.storeStatus.hub);
    const { module, policy } = 'kind' in body ? { module: body, policy: undefined } : body;
    return this.addFreshness(() => this.hubService.previewModule(module, policy, options));
  }

  async getPreflight(query: PreflightQuery): Promise<Preflight> {
    assertLocalHub(query, this.storeStatus.hub);
    const preflight = await this.addFreshness(() => this.hubService.checkKernel(query));
    if (!preflight.stale || !preflight.ready) return preflight;
    return { ...preflight, ready: false, message: 'The view of the fleet is stale, so nothing can be confirmed' };
  }

  /** `computeResult` reads this replica's informer cache, so a database outage only marks its result stale. */
  private async addFreshness<Result>(computeResult: () => Promise<Result>): Promise<WithFreshness<Result>> {
    const wasCacheStale = this.hubService.isCacheStale();
    const result = await computeResult();
    const { stale } = await this.repository.getSummary({ hub: this.storeStatus.hub }).catch(() => ({ stale: true }));
    return { ...result, stale: stale || wasCacheStale || this.hubService.isCacheStale() };
  }
}
