import { Injectable } from '@nestjs/common';
import type { Readiness, Target } from '#contract/fleet.js';
import type { ReadinessQuery } from '#contract/queries.js';
import type { Problem } from '#contract/reports.js';
import { UNREADY_STATES } from '#fleet/health/health.js';
import { parseSelector, type LabelSelector } from '#fleet/model/label-selector.js';
import { formatHold, type Hold } from '#fleet/plan/hold.js';
import { ignoreNotFoundError, ServiceError } from '#fleet/service-error.js';
import { findSilenceEnd } from '#fleet/silences/silence.js';
import { formatRemainder } from '#fleet/text.js';
import { FleetRepository } from '#store/repositories/fleet.repository.js';
import { StoreStatus } from '#store/store-status.js';
import { ApiOptions } from '../api-options.js';
import { HubService, type LiveModule } from '../hub.service.js';
import { assertLocalHub } from '../local-hub.js';
import { withTimeout } from '../timeout.js';
import { evaluateReadiness } from './readiness.js';

const HUB_TIMEOUT_MS = 5_000;
const MAX_CAUSES = 10;

@Injectable()
export class ReadinessService {
  constructor(
    private readonly options: ApiOptions,
    private readonly hubService: HubService,
    private readonly repository: FleetRepository,
    private readonly storeStatus: StoreStatus,
  ) {}

  async getReadiness(name: string, query: ReadinessQuery): Promise<Readiness> {
    const { hub } = this.storeStatus;
    assertLocalHub(query, hub);
    const { labelSelector } = query;
    const clusterSelector = { matchExpressions: parseSelector(labelSelector ?? '') };
    const silences = query.ignoreSilenced ? await this.repository.listActiveSilences() : [];
    const isSilenced = (cluster: string): boolean =>
      findSilenceEnd(silences, { hub, module: name, cluster }) !== undefined;
    const liveModule = await this.fetchLiveModule(name, clusterSelector, isSilenced);
    const storedModule = await this.repository.getModule(name, { hub }).catch(ignoreNotFoundError);
    const readiness = evaluateReadiness(storedModule, liveModule, query.for, labelSelector);
    if (readiness.outcome === 'ready' || readiness.causes.length > 0) return readiness;
    const holdCauses = listHoldCauses(liveModule?.counts?.holds);
    return { ...readiness, causes: [...holdCauses, ...(await this.listCauses(name, query))] };
  }

  /** Returns null if the request to the hub fails or times out. */
  private async fetchLiveModule(
    name: string,
    clusterSelector: LabelSelector,
    isSilenced: (cluster: string) => boolean,
  ): Promise<LiveModule | null> {
    const liveModule = await withTimeout(
      HUB_TIMEOUT_MS,
      this.hubService.fetchLiveModule(name, clusterSelector, isSilenced),
    ).catch((error) => {
      this.options.log.warn({ module: name, cause: String(error) }, 'Failed to fetch a module from the hub');
      return null;
    });
    if (liveModule === undefined) throw new ServiceError('notFound', `The hub has no module "${name}"`);
    return liveModule;
  }

  /** Lists the module's problems, or its unready targets if it has no problem or the query filters targets. */
  private async listCauses(module: string, { labelSelector, ignoreSilenced }: ReadinessQuery): Promise<string[]> {
    const query = { hub: this.storeStatus.hub, module, limit: MAX_CAUSES };
    const problems = labelSelector || ignoreSilenced ? undefined : await this.repository.listProblems(query);
    if (problems?.items.length) return [...problems.items.map(formatProblem), ...formatRemainder(problems)];
    const silencedFilter = ignoreSilenced ? false : undefined;
    const targets = await this.repository.listTargets({
      ...query,
      labelSelector,
      silenced: silencedFilter,
      state: UNREADY_STATES,
    });
    return [...targets.items.map(formatTarget), ...formatRemainder(targets)];
  }
}

/** Returns one line for each distinct hold. A held target can be Healthy, so no problem or unready target reports it. */
function listHoldCauses(holdsByCluster: ReadonlyMap<string, Hold> = new Map()): string[] {
  const groups = [...Map.groupBy(holdsByCluster, ([, hold]) => formatHold(hold))];
  const items = groups.slice(0, MAX_CAUSES).map(([message, entries]) => {
    const [cluster, { reason }] = entries[0]!;
    return `Held (${reason}) on ${formatClusters(cluster, entries.length)}: ${message}`;
  });
  return [...items, ...formatRemainder({ items, total: groups.length })];
}

function formatClusters(exampleCluster: string | undefined, clusterCount: number): string {
  return `${exampleCluster}${clusterCount > 1 ? ` and ${clusterCount - 1} more` : ''}`;
}

function formatProblem({ state, reason, clusters, summary, examples }: Problem): string {
  return `${state} (${reason}) on ${formatClusters(examples[0]?.cluster, clusters)}: ${summary}`;
}

function formatTarget({ state, reason, cluster, message }: Target): string {
  return `${state} (${reason}) on ${cluster}: ${message}`;
}
