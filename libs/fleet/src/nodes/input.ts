/** The input of the node rule. The agent derives it from Kubernetes objects, and the simulator builds it directly. */
import type { ModuleSpec } from '../model/module.js';
import type { Labels } from '../model/object.js';
import type { NodeUpgrade } from '../upgrade/node-upgrade.js';
import type { NodeCause, NodeState } from './report.js';

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface NodeInfo {
  name: string;
  labels: Labels;
  /** Without the trailing `+`: see `normalizeKernel`. */
  kernel: string;
  isReady: boolean;
  bootId?: string | undefined;
  taints?: readonly Taint[] | undefined;
  /** `spec.unschedulable`. Its taint follows later. */
  isCordoned?: boolean | undefined;
  upgrade?: NodeUpgrade | undefined;
}

export interface Driver {
  image: string;
  /** Covers every setting whose change makes KMM reload the driver. `getExpectedDriver` returns the current one. */
  configHash: string;
  /** The kernel that a NodeModulesConfig's entry is for. */
  kernel?: string | undefined;
  version?: string | undefined;
}

export interface PluginPod {
  image: string;
  /** Whether the pod was created from the Module's current spec. */
  isCurrent: boolean;
  isReady: boolean;
  cause?: NodeCause | undefined;
}

/** One node, with its driver, worker pod and plugin pod for one Module. */
export interface NodeInput extends NodeInfo {
  /** The entry in the NodeModulesConfig's spec. KMM applies the entry's own tolerations, not the Module's. */
  configuredDriver?: (Driver & { toleratesCordon?: boolean }) | undefined;
  /** The entry in the NodeModulesConfig's status. */
  loadedDriver?: (Driver & { bootId?: string | undefined }) | undefined;
  /** The worker pod, unless it has succeeded. */
  worker?: { action: 'Load' | 'Unload'; cause?: NodeCause | undefined } | undefined;
  plugin?: PluginPod | undefined;
  /** Set by `addUpgradeProgress` on a node that is being upgraded, has failed, or waits for its upgrade. */
  progress?: { state: NodeState; cause: NodeCause; isRetry?: boolean } | undefined;
}

export interface ModuleInput {
  name: string;
  namespace: string;
  spec: ModuleSpec;
  isTerminating?: boolean;
  /** The cause for each driver image that the spoke needs and has not pulled. */
  missingImages?: ReadonlyMap<string, NodeCause>;
  /** The driver images that the spoke has pulled. Undefined if KMM does not record that. */
  pulledImages?: ReadonlySet<string> | undefined;
  /** The `attempt` of the Module's upgrade instruction. */
  upgradeAttempt?: number | undefined;
  /** Whether the spoke lacks the loader's `serviceAccountName`. */
  isServiceAccountMissing?: boolean;
  /** Whether no DaemonSet has the plugin's current spec. */
  isDaemonSetOutdated?: boolean;
  /** The entries of `dra.deviceClasses` that the spoke lacks, or has with another spec. */
  missingDeviceClasses?: readonly string[];
}

/** One Module, with every node of the spoke. */
export interface ModuleState {
  input: ModuleInput;
  nodes: readonly NodeInput[];
}
