import { Injectable } from '@nestjs/common';
import { findModuleReport } from '#fleet/health/evidence.js';
import { toTargetKey } from '#fleet/observation.js';
import { Informers } from '../informers.js';
import { RolloutStateStore } from '../rollout/rollout-state-store.js';
import { FleetStatusCache } from '../status/fleet-status-cache.js';
import { AgentStore } from './agent-store.js';

/** Selects the targets that a new report can change, so that its cost does not grow with the cluster's modules. */
@Injectable()
export class ReportFilter {
  constructor(
    private readonly informers: Informers,
    private readonly agents: AgentStore,
    private readonly fleetStatus: FleetStatusCache,
    private readonly states: RolloutStateStore,
  ) {}

  /**
   * False for a Healthy target whose nodes are unchanged, unless a soak reads the report's time. Such a target is still
   * reconciled when its previous report would have become overdue.
   */
  affectsTarget(module: string, cluster: string): boolean {
    const observation = this.fleetStatus.targets.get(toTargetKey(module, cluster));
    const work = this.informers.getWork(module, cluster);
    if (!work || observation?.state !== 'Healthy' || !observation.nodeGroups) return true;
    // An unchanged Module keeps its objects from one report to the next.
    const hasSameNodes = findModuleReport(work, this.agents.getReport(cluster))?.groups === observation.nodeGroups;
    return !hasSameNodes || this.states.get({ name: module })?.rollout.result?.phase !== 'Complete';
  }
}
