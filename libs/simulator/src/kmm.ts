import { hasLabels } from '#fleet/model/label-selector.js';
import type { ModuleSpec, SpokeModule } from '#fleet/model/module.js';
import { SPOKE_MODULES } from '#fleet/model/names.js';
import type { Labels } from '#fleet/model/object.js';
import type { ManifestWork } from '#fleet/model/work.js';
import type { NodeCause } from '#fleet/nodes/report.js';
import { normalizeKernel } from '#fleet/plan/kernel-mapping.js';
import type { NodeUpgrade } from '#fleet/upgrade/node-upgrade.js';
import type { ObservedModuleState } from './work-status.js';

export interface SpokeNode {
  name: string;
  kernel: string;
  labels: Labels;
  /** A change simulates a reboot during which the node is not tainted. */
  bootId?: string;
  isCordoned?: boolean;
  /** The names of the node's workload pods. */
  pods?: readonly string[];
  upgrade?: NodeUpgrade | undefined;
}

export interface Spoke {
  name: string;
  nodes: readonly SpokeNode[];
  /** The work agent is down. The caller sets the ManagedCluster's Available condition separately. */
  isOffline?: boolean;
  /** The error with which the spoke rejects the agent's work. */
  agentWorkError?: string;
  /** modfleet's agent publishes no further report. */
  isAgentStopped?: boolean;
  protectedPods?: readonly string[];
  /** Replaces the agent's report. */
  reportText?: string;
}

/**
 * The result of a Module on one node. `crashed`: the node is NotReady. `unconfigured`: the image cannot be pulled.
 * `unloaded`: modprobe fails. `inUse`: the loaded driver cannot be unloaded. `pluginDown`: the driver is loaded, and the
 * device plugin or DRA pod is unavailable.
 */
export type NodeOutcome = 'crashed' | 'unconfigured' | 'unloaded' | 'inUse' | 'pluginDown' | 'available';

/** The simulated behavior of a Module on one spoke. By default it is available on every node with a mapped kernel. */
export interface SpokeBehavior extends Omit<ObservedModuleState, 'counts' | 'spec' | 'imageConfig'> {
  getNodeOutcome?(node: SpokeNode, index: number): NodeOutcome;
  /** The cause of a `pluginDown` outcome. Default: CrashLoopBackOff. */
  pluginCause?: NodeCause;
  /** The kernel module is in use and cannot be unloaded, so a deleted work keeps its finalizer. */
  blocksDeletion?: boolean;
  /** KMM has stopped since it added its finalizer, so it changes no node and no status. */
  isKmmStopped?: boolean;
  /** The spoke rejects the plugin's DaemonSet, so the earlier pods stay and KMM writes no status. */
  rejectsDaemonSet?: boolean;
  /** An edit of the Module on the spoke, which the work agent has not reverted. */
  editSpec?(spec: ModuleSpec): ModuleSpec;
}

export function findSpokeModule(work: ManifestWork): SpokeModule | undefined {
  return work.spec?.workload?.manifests?.find(({ kind }) => kind === SPOKE_MODULES.kind) as SpokeModule | undefined;
}

/** Returns the outcome on each selected node. A node with an unmapped kernel is `unconfigured`. */
export function getNodeOutcomes(
  module: SpokeModule,
  spoke: Spoke,
  behavior: SpokeBehavior,
): { node: SpokeNode; outcome: NodeOutcome }[] {
  const mappings = module.spec.moduleLoader?.container.kernelMappings;
  const isMapped = ({ kernel }: SpokeNode): boolean =>
    mappings?.some(({ literal }) => literal === normalizeKernel(kernel)) ?? true;
  return spoke.nodes
    .filter(({ labels }) => hasLabels(labels, module.spec.selector))
    .map((node, index) => ({
      node,
      outcome: isMapped(node) ? (behavior.getNodeOutcome?.(node, index) ?? 'available') : 'unconfigured',
    }));
}
