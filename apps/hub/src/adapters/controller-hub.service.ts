import { Injectable } from '@nestjs/common';
import type { HubService, LiveCounts, LiveModule } from '#api/hub.service.js';
import { ControllerConfig } from '#controller/controller-config.js';
import { ControllerManager } from '#controller/controller-manager.js';
import { Informers } from '#controller/informers.js';
import { PlacementStore } from '#controller/placement/placement-store.js';
import { PreflightChecker } from '#controller/preview/preflight-checker.js';
import { Previewer } from '#controller/preview/previewer.js';
import { RolloutActionService } from '#controller/rollout/rollout-action-service.js';
import { RolloutStateStore } from '#controller/rollout/rollout-state-store.js';
import type { ModuleCounters } from '#controller/status/module-counters.js';
import { NodeLossService } from '#controller/target/node-loss-service.js';
import { DesiredModuleStore } from '#controller/target/desired-module-store.js';
import { WindowStore } from '#controller/windows/window-store.js';
import type { ControllerStats } from '#fleet/controller-stats.js';
import type { DiagnosisResponse } from '#fleet/diagnosis/diagnosis.js';
import { matchesSelector, type LabelSelector } from '#fleet/model/label-selector.js';
import type { PreflightRequest, PreflightResult } from '#fleet/plan/preflight.js';
import type { ModulePreview, PreviewOptions } from '#fleet/plan/preview.js';
import type { ActionRequest } from '#fleet/rollout/report.js';
import { isSameWithheldModule } from '#fleet/rollout/step.js';
import { ServiceError } from '#fleet/service-error.js';
import type { WindowFilter } from '#fleet/windows/report.js';
import { ServiceDependencies } from '../dependencies/service-dependencies.js';

@Injectable()
export class ControllerHubService implements HubService {
  constructor(
    private readonly manager: ControllerManager,
    private readonly informers: Informers,
    private readonly desiredModules: DesiredModuleStore,
    private readonly previewer: Previewer,
    private readonly preflightChecker: PreflightChecker,
    private readonly rolloutActionService: RolloutActionService,
    private readonly nodeLossService: NodeLossService,
    private readonly config: ControllerConfig,
    private readonly dependencies: ServiceDependencies,
    private readonly windowStore: WindowStore,
    private readonly placements: PlacementStore,
    private readonly rolloutStates: RolloutStateStore,
  ) {}

  isCacheStale(): boolean {
    return !this.informers.isFresh;
  }

  previewModule(module: unknown, policy: unknown, options: PreviewOptions): Promise<ModulePreview> {
    return this.previewer.previewModule(module, policy, options);
  }

  checkKernel(request: PreflightRequest): Promise<PreflightResult> {
    return this.preflightChecker.checkKernel(request);
  }

  async fetchLiveModule(
    name: string,
    clusterSelector?: LabelSelector,
    isSilenced?: (cluster: string) => boolean,
  ): Promise<LiveModule | undefined> {
    const desiredModule = await this.desiredModules.fetchModule(name);
    if (!desiredModule) return undefined;
    const { uid, generation, policy, policyVersion, revision, faults } = desiredModule;
    const counters = this.manager.getCountersFor(desiredModule);
    const placementRef = policy?.placementRef;
    const state = this.rolloutStates.get(desiredModule);
    const isWithheld = state && revision && isSameWithheldModule(state, revision, policy);
    return {
      uid,
      generation,
      policyVersion,
      faults,
      revision: revision?.id ?? null,
      withheldRevision: isWithheld ? state.rollout.revision : undefined,
      mode: this.manager.mode,
      isAgentEnabled: this.config.agent?.image !== undefined,
      isCacheStale: this.isCacheStale(),
      unresolvedPlacement: placementRef && !this.placements.getClusters(placementRef) ? placementRef : undefined,
      counts: counters ? this.#countTargets(counters, clusterSelector, isSilenced) : null,
    };
  }

  requestRolloutAction(module: string, request: ActionRequest): Promise<void> {
    return this.rolloutActionService.submitAction(module, request);
  }

  acceptNodeLoss(module: string, cluster: string, userName: string): Promise<number> {
    return this.nodeLossService.acceptLoss(module, cluster, userName);
  }

  async diagnoseTarget(module: string, cluster: string): Promise<DiagnosisResponse> {
    if (!this.informers.hasSynced)
      throw new ServiceError('unavailable', 'modfleet has not synced its cache yet. Retry shortly.');
    const content = this.informers.getWork(module, cluster)?.content;
    const spokeNamespace = content?.module?.metadata.namespace;
    if (!spokeNamespace)
      throw new ServiceError(
        'notFound',
        `Module ${module} is not delivered to cluster ${cluster}, so it has no pods there.`,
      );
    return this.dependencies.diagnoser.diagnosePods({
      module,
      cluster,
      spokeNamespace,
      companions: content.companions,
    });
  }

  listWindows(filter: WindowFilter): ReturnType<HubService['listWindows']> {
    return this.windowStore.listWindows(filter);
  }

  getStats(): ControllerStats {
    return this.manager.getStats();
  }

  #countTargets(
    { contributions }: ModuleCounters,
    clusterSelector: LabelSelector = {},
    isSilenced?: (cluster: string) => boolean,
  ): LiveCounts {
    const counts: LiveCounts = { targets: 0, applied: 0, upToDate: 0, states: {} };
    for (const [cluster, { observation, isSelected }] of contributions) {
      if (!matchesSelector(this.informers.clusters.get(cluster)?.labels ?? {}, clusterSelector)) continue;
      if (isSilenced?.(cluster)) {
        counts.excludedTargetCount = (counts.excludedTargetCount ?? 0) + 1;
        continue;
      }
      counts.targets++;
      if (!isSelected) counts.deselectedTargetCount = (counts.deselectedTargetCount ?? 0) + 1;
      else if (observation.applied) counts.applied++;
      if (observation.upToDate) counts.upToDate++;
      if (observation.waitingFor) (counts.holds ??= new Map()).set(cluster, observation.waitingFor);
      counts.states[observation.state] = (counts.states[observation.state] ?? 0) + 1;
    }
    return counts;
  }
}
