import type { Hub, Module } from '#contract/fleet.js';
import type { DiagnosisResponse } from '#fleet/diagnosis/diagnosis.js';
import type { LabelSelector } from '#fleet/model/label-selector.js';
import type { PolicySpec } from '#fleet/model/policy.js';
import type { Hold } from '#fleet/plan/hold.js';
import type { PreflightRequest, PreflightResult } from '#fleet/plan/preflight.js';
import type { ModulePreview, PreviewOptions } from '#fleet/plan/preview.js';
import type { ActionRequest } from '#fleet/rollout/report.js';
import type { ControllerStats } from '#fleet/controller-stats.js';
import type { WindowFilter, WindowReport } from '#fleet/windows/report.js';

export type LiveCounts = Pick<Module, 'targets' | 'applied' | 'upToDate'> & {
  states: Partial<Module['states']>;
  /** The silenced targets that the other counts exclude. */
  excludedTargetCount?: number;
  /** The deselected clusters that still have a work. `targets` includes them, and `applied` does not. */
  deselectedTargetCount?: number;
  /** The hold of each counted target that has one, by cluster name. */
  holds?: Map<string, Hold>;
};

export interface LiveModule extends Pick<Module, 'uid' | 'generation' | 'revision' | 'faults'> {
  policyVersion: string | null;
  /** The rollout's revision, if it withholds this module spec. It differs from `revision` by a deleted policy's companions. */
  withheldRevision?: string | undefined;
  mode: Hub['mode'];
  isAgentEnabled?: boolean;
  /** Whether the cache from which `counts` is read is stale. */
  isCacheStale?: boolean;
  /** The policy's `placementRef`, if that Placement is missing or has no decisions. */
  unresolvedPlacement?: PolicySpec['placementRef'];
  /** This replica's counts of the module's targets. Null until its cache has this version of the module. */
  counts: LiveCounts | null;
}

/** Operations on the live hub instead of the store. They work on every replica, not only on the leader. */
export abstract class HubService {
  /** Whether this replica's cache is stale. The store's `stale` describes only the leader's. */
  abstract isCacheStale(): boolean;
  abstract previewModule(module: unknown, policy: unknown, options: PreviewOptions): Promise<ModulePreview>;
  abstract checkKernel(request: PreflightRequest): Promise<PreflightResult>;
  /**
   * Reads the module from the API server, bypassing the cache. Returns undefined if it does not exist. `clusterSelector`
   * limits `counts` to the matching clusters, and `isSilenced` excludes clusters from them.
   */
  abstract fetchLiveModule(
    name: string,
    clusterSelector?: LabelSelector,
    isSilenced?: (cluster: string) => boolean,
  ): Promise<LiveModule | undefined>;
  abstract requestRolloutAction(module: string, request: ActionRequest): Promise<void>;
  /** Clears a target's `NodesLost` finding. Returns its current node count. */
  abstract acceptNodeLoss(module: string, cluster: string, userName: string): Promise<number>;
  abstract diagnoseTarget(module: string, cluster: string): Promise<DiagnosisResponse>;
  abstract listWindows(filter: WindowFilter): { items: WindowReport[]; stale: boolean };
  abstract getStats(): ControllerStats;
}
