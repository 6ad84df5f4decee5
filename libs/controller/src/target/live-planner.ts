import { Injectable } from '@nestjs/common';
import { AgentQueries } from '../agent/agent-queries.js';
import { ClaimIndex } from '../claims/claim-index.js';
import { DriverIndex } from '../claims/driver-index.js';
import { ImageChecks } from '../images/image-checks.js';
import { Informers } from '../informers.js';
import { ClusterSelector } from '../placement/cluster-selector.js';
import { ProbeQueries } from '../recovery/probe-queries.js';
import { RecoveryQueries } from '../recovery/recovery-queries.js';
import { RolloutQueries } from '../rollout/rollout-queries.js';
import { DesiredModuleStore } from './desired-module-store.js';
import { OrphanedWorkStore } from './orphaned-work-store.js';
import type { PlannerState } from './planner-state.js';
import { planTarget, type PlannerResult } from './planner.js';
import { WindowStore } from '../windows/window-store.js';

/** Runs the planner on the live stores. */
@Injectable()
export class LivePlanner {
  readonly state: PlannerState;

  constructor(
    private readonly desiredModules: DesiredModuleStore,
    informers: Informers,
    agents: AgentQueries,
    claims: ClaimIndex,
    drivers: DriverIndex,
    images: ImageChecks,
    orphanedWorks: OrphanedWorkStore,
    placement: ClusterSelector,
    probes: ProbeQueries,
    recovery: RecoveryQueries,
    rollouts: RolloutQueries,
    windows: WindowStore,
  ) {
    this.state = {
      informers,
      agents,
      claims,
      drivers,
      images,
      orphanedWorks,
      placement,
      probes,
      recovery,
      rollouts,
      windows,
    };
  }

  planTarget(module: string, clusterName: string, now: number): PlannerResult {
    return planTarget(this.state, { module, clusterName, desiredModule: this.desiredModules.get(module), now });
  }
}
