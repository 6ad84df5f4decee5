/**
 * The resource kinds that modfleet reads or writes, and the label and annotation keys that it shares with KMM and OCM.
 */

const defineKind = (group: string, version: string, name: string, plural: string): ResourceKind => ({
  group,
  version,
  kind: name,
  plural,
  apiVersion: group ? `${group}/${version}` : version,
});

export interface ResourceKind {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly plural: string;
  readonly apiVersion: string;
}

export const MODULES = defineKind('hub.kmm.sigs.x-k8s.io', 'v1beta1', 'ManagedClusterModule', 'managedclustermodules');
export const SPOKE_MODULES = defineKind('kmm.sigs.x-k8s.io', 'v1beta1', 'Module', 'modules');
export const IMAGE_CONFIGS = defineKind('kmm.sigs.x-k8s.io', 'v1beta1', 'ModuleImagesConfig', 'moduleimagesconfigs');
export const NODE_CONFIGS = defineKind('kmm.sigs.x-k8s.io', 'v1beta1', 'NodeModulesConfig', 'nodemodulesconfigs');
export const CLUSTERS = defineKind('cluster.open-cluster-management.io', 'v1', 'ManagedCluster', 'managedclusters');
export const PLACEMENT_DECISIONS = defineKind(
  'cluster.open-cluster-management.io',
  'v1beta1',
  'PlacementDecision',
  'placementdecisions',
);
export const WORKS = defineKind('work.open-cluster-management.io', 'v1', 'ManifestWork', 'manifestworks');
export const POLICIES = defineKind('modfleet.io', 'v1alpha1', 'ModulePolicy', 'modulepolicies');
export const WINDOWS = defineKind('modfleet.io', 'v1alpha1', 'MaintenanceWindow', 'maintenancewindows');

export const MODULE_LABEL = 'kmm.node.kubernetes.io/managedclustermodule.name';
export const KERNEL_CLAIM = 'kernel-versions.kmm.node.kubernetes.io';
export const KMM_FINALIZER = 'kmm.node.kubernetes.io/module-finalizer';
export const KMM_HUB_LEASE = 'kmm-hub.sigs.x-k8s.io';

/** The label on a ControllerRevision or rollout ConfigMap whose value is the name of its module. */
export const OWNER_LABEL = 'modfleet.io/module';

/** Annotations that modfleet sets on a ManifestWork. */
export const REVISION_ANNOTATION = 'modfleet.io/revision';
export const DELIVERED_AT_ANNOTATION = 'modfleet.io/delivered-at';
export const HOST_VOLUMES_ANNOTATION = 'modfleet.io/host-volumes';
export const RELEASING_ANNOTATION = 'modfleet.io/releasing-volumes';

/** On the Module in a work, if its revision has hash version 2. */
export const HASH_VERSION_ANNOTATION = 'modfleet.io/hash-version';

/** On a ManagedCluster: the IANA time zone in which its windows are evaluated. */
export const TIME_ZONE_ANNOTATION = 'modfleet.io/time-zone';

/** Annotations that users set on a ManagedClusterModule. */
export const POLICY_ANNOTATION = 'modfleet.io/policy';
export const INJECT_SECRET_ANNOTATION = 'modfleet.io/inject-secret';
export const SKIP_IMAGE_CHECK_ANNOTATION = 'modfleet.io/skip-image-check';
export const APPROVE_TAKEOVER_ANNOTATION = 'modfleet.io/approve-takeover';
export const APPROVE_DELETION_ANNOTATION = 'modfleet.io/approve-deletion';

/** Labels the ConfigMap that lists the revisions of a module's works. The value is the module's name. */
export const INVENTORY_LABEL = 'modfleet.io/inventory';
/** Labels a work that checks whether a cluster has the Module. The value is the module's name. */
export const PROBE_LABEL = 'modfleet.io/probe';
/** ACM's backup includes a ConfigMap or ControllerRevision only if it has this label. */
export const BACKUP_LABEL = 'cluster.open-cluster-management.io/backup';
