import { getPodRemedy } from '../diagnosis/remedies.js';
import type { HealthReason } from '../health/health.js';
import { COMPONENT_NAMES } from '../model/module.js';
import { findPermanentCheckError, type PermanentCheckError } from '../plan/image-check-result.js';
import type { ProblemCause } from './problem-cause.js';

export interface Remediation {
  /** A description of the cause, without per-cluster counts. */
  summary: string;
  remedy: string;
}

interface RemediationContext {
  module: string;
  componentName: string;
  subject: string | null;
  heldBy?: HealthReason;
  diagnoseCommand: string;
}

const formatSubjectSuffix = (subject: string | null): string => (subject ? `: ${subject}` : '');

/** A subject is either the reason of a node's cause or an image. */
const isNodeCause = (subject: string | null): boolean => /^\w+$/.test(subject ?? '');

function getNodeRemedy({ module, subject }: RemediationContext): string {
  const remedy = subject === 'NodeNotReady' ? 'Repair the nodes, or cordon or delete them.' : getPodRemedy(subject!);
  return `${remedy} Run "modfleet get nodes ${module} CLUSTER" to list the nodes.`;
}

const CHECK_ERROR_REMEDIES: Record<PermanentCheckError, string> = {
  'TLS error':
    "Add the registry's CA to MODFLEET_REGISTRY_CA_FILE, correct its certificate, or set the module's registryTLS.",
  'access denied':
    "Check the repository's name, and create the module's imageRepoSecret in modfleet's namespace on the hub.",
};

const REMEDIATIONS: Partial<Record<HealthReason, (context: RemediationContext) => Remediation>> = {
  ApplyFailed: ({ subject }) => ({
    summary: `The cluster rejected the work${formatSubjectSuffix(subject)}`,
    remedy:
      "Fix the error in the cluster's message. Check that KMM is installed, and that the cluster accepted the work modfleet-agent.",
  }),
  ModuleMissing: () => ({
    summary: 'The Module is missing from the cluster',
    remedy: 'Find the client that deletes it, such as a GitOps tool with pruning enabled. The work agent recreates it.',
  }),
  NodesUnavailable: (context) => ({
    summary: `The ${context.componentName} is not running on some nodes${formatSubjectSuffix(context.subject)}`,
    remedy: context.subject ? getNodeRemedy(context) : `Run ${context.diagnoseCommand} to see why its pods fail.`,
  }),
  RevisionNotLoaded: (context) => ({
    summary: `The delivered ${context.componentName} has not reached some nodes${formatSubjectSuffix(context.subject)}`,
    remedy: isNodeCause(context.subject)
      ? getNodeRemedy(context)
      : `Check that KMM is running on the cluster, and that the cluster can pull the image. Run ${context.diagnoseCommand}.`,
  }),
  NodesLost: ({ module }) => ({
    summary: 'Nodes stopped matching after a delivery',
    remedy: `Check whether the driver crashed them, or the edit deselected them. If the loss is intended, run "modfleet rollout accept ${module} --cluster CLUSTER".`,
  }),
  NodeUpgradeFailed: ({ module, subject }) => ({
    summary: `The upgrade of a node failed${formatSubjectSuffix(subject)}`,
    remedy: `Run "modfleet get nodes ${module} CLUSTER" for the blocking pods or the load error. Then run "modfleet rollout retry ${module}" or "modfleet rollout undo ${module}".`,
  }),
  NodeUpgradeBlocked: ({ module, subject }) => ({
    summary: `Nodes cannot start their upgrade${formatSubjectSuffix(subject)}`,
    remedy: `Run "modfleet get nodes ${module} CLUSTER" for the cause. The agent must run, every Module on a node must tolerate node.kubernetes.io/unschedulable, and fewer than maxUnavailable nodes may be unavailable.`,
  }),
  ModuleDrifted: () => ({
    summary: 'The Module was changed or deleted on the cluster',
    remedy:
      'Find the client that changes it, such as a GitOps tool. The work agent restores it within 5 minutes, unless a failed unload blocks its deletion.',
  }),
  ReportMissing: () => ({
    summary: "The cluster's modfleet agent has no current, valid report",
    remedy:
      "Check the pod in the cluster's modfleet-agent namespace, and the klusterlet's work agent, which relays its report.",
  }),
  KernelUnmapped: ({ module, subject, heldBy }) => {
    const kernel = subject ? `kernel ${subject}` : 'a kernel';
    if (heldBy) {
      return {
        summary: `The mapping for ${kernel} is blocked by ${heldBy}, so its nodes have no driver, or that of an earlier revision`,
        remedy: getRemediation(module, { reason: heldBy, component: null, subject: null }).remedy,
      };
    }
    return {
      summary: `No mapping covers ${kernel}, so its nodes have no driver, or that of an earlier revision`,
      remedy: 'Add a kernel mapping and an image for it, or move those nodes to a kernel that is covered.',
    };
  },
  NodesNotConfigured: ({ componentName, diagnoseCommand }) => ({
    summary: `KMM has not configured the ${componentName} on some matching nodes`,
    remedy: `Check that the cluster can pull the image, and that its nodes have any version label. Run ${diagnoseCommand}.`,
  }),
  OperatorSilent: () => ({
    summary: 'KMM on the cluster has not reconciled the Module',
    remedy: 'Check that the KMM operator is running on the cluster, and read its log.',
  }),
  NotApplied: () => ({
    summary: 'The work agent has not applied the work',
    remedy: "Check the klusterlet's work agent on the cluster, and its connection to the hub.",
  }),
  FeedbackFailed: () => ({
    summary: "The work agent cannot report the Module's status",
    remedy: "Read the work's StatusFeedbackSynced condition, and the work agent's log.",
  }),
  CompanionUnready: ({ subject }) => ({
    summary: `A companion is not ready${formatSubjectSuffix(subject)}`,
    remedy: "Inspect that object on the cluster, or correct it in the policy's companions.",
  }),
  InvalidSpec: ({ module }) => ({
    summary: 'The module or its policy is invalid, so no change is delivered',
    remedy: `Fix the errors that "modfleet describe module ${module}" lists.`,
  }),
  ClusterTooOld: () => ({
    summary: "The cluster's Kubernetes is too old for this module",
    remedy: "Upgrade the cluster, or exclude it from the module's selector.",
  }),
  KernelsUnknown: () => ({
    summary: 'The cluster does not report its kernel versions',
    remedy: 'Run KMM on the cluster with KMM_MANAGED=1, so that it publishes its kernel versions as a ClusterClaim.',
  }),
  NoKernelMapping: ({ subject }) => ({
    summary: `No mapping covers any of the cluster's kernels${formatSubjectSuffix(subject)}`,
    remedy: "Add a kernel mapping and an image, or exclude these clusters from the module's selector.",
  }),
  WorkConflict: ({ module }) => ({
    summary: `A ManifestWork named ${module} has another owner`,
    remedy: 'Delete that work through its owner, or rename the module.',
  }),
  WriteRefused: ({ subject }) => ({
    summary: `The hub's API server rejected the work${formatSubjectSuffix(subject)}`,
    remedy: "Check modfleet's permissions, the cluster's namespace, and the hub's quotas and admission policies.",
  }),
  ImagePending: ({ subject }) => {
    const error = findPermanentCheckError(subject);
    if (error)
      return {
        summary: `The hub cannot check an image${formatSubjectSuffix(subject)}`,
        remedy: CHECK_ERROR_REMEDIES[error],
      };
    return {
      summary: `An image's build is unfinished, or its registry is unavailable${formatSubjectSuffix(subject)}`,
      remedy: "An affected cluster's message has the cause. Check the build, or that the hub can reach the registry.",
    };
  },
  ImageMissing: ({ subject }) => ({
    summary: `An image is missing${formatSubjectSuffix(subject)}`,
    remedy: "Push the image, or correct the mapping's containerImage. Delivery then resumes automatically.",
  }),
  ChangeHeld: ({ subject }) => ({
    summary: `A change ${subject === 'window' ? 'waits' : 'requires approval'}${formatSubjectSuffix(subject)}`,
    remedy:
      "Approve the change, revert it, or wait for its maintenance window. An affected cluster's message says which applies.",
  }),
  PolicyMissing: ({ module }) => ({
    summary: 'The module requires a ModulePolicy, and has none',
    remedy: `Create the ModulePolicy ${module}, or remove the module's modfleet.io/policy annotation if it has one.`,
  }),
  HostVolumeConflict: ({ subject }) => ({
    summary: `Another module claims the same host volume${formatSubjectSuffix(subject)}`,
    remedy: 'Select different nodes or clusters for the two modules, or let both share the volume in their policies.',
  }),
  CompanionConflict: ({ subject }) => ({
    summary: `Another module delivers the same companion${formatSubjectSuffix(subject)}`,
    remedy: 'Rename the companion in one of the two policies, or remove it from one.',
  }),
  DraConflict: ({ subject }) => ({
    summary: `Another module's DRA driver has the same port or DeviceClass${formatSubjectSuffix(subject)}`,
    remedy: 'Give each module on the cluster its own dra.healthCheckPort and its own deviceClasses names.',
  }),
  DriverConflict: ({ subject }) => ({
    summary: `Another module loads the same kernel module on the same nodes${formatSubjectSuffix(subject)}`,
    remedy:
      'Remove the other module from the cluster: delivery follows. To divide the nodes instead, select the cluster for this module only after they have unloaded the other.',
  }),
  AgentWorkRejected: () => ({
    summary: 'The work that prepares the spoke and runs its agent was rejected',
    remedy:
      "Fix the error in the cluster's message. Drivers are not affected, but a new module may lack its namespace or permissions.",
  }),
  AgentUnavailable: () => ({
    summary:
      "The agent's pod is not available. Until the agent's first report, target health is derived from KMM's counts",
    remedy:
      'Run "kubectl -n modfleet-agent describe pods" on the spoke. If it cannot pull the image, set agent.image or agent.pullSecrets in the chart.',
  }),
  ClusterUnavailable: () => ({
    summary: "The cluster is not reporting to the hub, so the driver's state is unknown",
    remedy: 'Check the cluster, its klusterlet and its network path to the hub. Loaded drivers stay loaded.',
  }),
};

export function getRemediation(
  module: string,
  { reason, component, subject, heldBy }: Omit<ProblemCause, 'state'>,
): Remediation {
  const diagnoseCommand = `"modfleet diagnose ${module} CLUSTER"`;
  const remediation = REMEDIATIONS[reason]?.({
    module,
    componentName: COMPONENT_NAMES[component ?? 'moduleLoader'],
    subject,
    heldBy,
    diagnoseCommand,
  });
  return (
    remediation ?? {
      summary: `${reason}${formatSubjectSuffix(subject)}`,
      remedy: "Read an affected cluster's message.",
    }
  );
}
