import { AGENT_NAMESPACE } from '../agent/names.js';
import { IMAGE_OWNER_LABEL, POD_MODULE_LABEL } from '../diagnosis/pod.js';
import { matchesSelector, type LabelSelector } from '../model/label-selector.js';
import type { ModuleSpec } from '../model/module.js';
import type { ObjectMeta } from '../model/object.js';
import { toleratesCordon } from '../nodes/eligibility.js';

export interface NodePod {
  metadata: ObjectMeta;
  spec?: Pick<ModuleSpec, 'tolerations'>;
  status?: { phase?: string };
}

const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';
/** The namespaces of the klusterlet and its add-ons, and the default ones of KMM's operator. */
const SYSTEM_NAMESPACE_PATTERN = /^(open-cluster-management(-.+)?|openshift-kmm|kmm-operator-system)$/;

/** The pods that must be deleted before the driver is unloaded, including terminating pods. */
export function selectDrainedPods(
  pods: readonly NodePod[],
  startedAt: number,
  podSelector: LabelSelector = {},
): NodePod[] {
  return pods.filter(
    (pod) =>
      !isExempt(pod) && !isRescheduled(pod, startedAt) && matchesSelector(pod.metadata.labels ?? {}, podSelector),
  );
}

/** Whether `pod` was created on the cordoned node after `startedAt`. Like a DaemonSet's, it would return after each eviction. */
function isRescheduled({ metadata, spec = {} }: NodePod, startedAt: number): boolean {
  return Date.parse(metadata.creationTimestamp ?? '') > startedAt && toleratesCordon(spec);
}

/** The upgrade depends on the agent, KMM and the klusterlet, which a single-node cluster could not reschedule. */
function isExempt({ metadata, status }: NodePod): boolean {
  const { namespace = '', labels = {}, annotations = {}, ownerReferences = [] } = metadata;
  return (
    status?.phase === 'Succeeded' ||
    status?.phase === 'Failed' ||
    MIRROR_ANNOTATION in annotations ||
    ownerReferences.some(({ kind }) => kind === 'DaemonSet') ||
    namespace === AGENT_NAMESPACE ||
    SYSTEM_NAMESPACE_PATTERN.test(namespace) ||
    labels['app.kubernetes.io/part-of'] === 'kmm' ||
    POD_MODULE_LABEL in labels ||
    IMAGE_OWNER_LABEL in labels
  );
}
