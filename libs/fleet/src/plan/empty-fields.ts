/**
 * The fields of a module spec, as `field` or `parent.field`, in which `{}` or `""` differs from an absent value. They
 * are pointers in KMM's and Kubernetes' Go types, or have a CRD default. In every other field the two are equal.
 */
const SIGNIFICANT_EMPTY_FIELDS = new Set([
  // Absent means privileged.
  'securityContext',
  // KMM runs modprobe with `rawArgs` alone if it is present, and an absent `dirName` means /opt.
  'modprobe.rawArgs',
  'modprobe.dirName',
  // KMM reloads the driver when it is added or removed.
  'modprobe.args',
  // Replaces the container's `registryTLS`.
  'kernelMappings.registryTLS',
  // The worker pod mounts the Secret even if it has no name.
  'imageRepoSecret',
  // A volume with no source is an emptyDir.
  ...['configMap', 'secret', 'downwardAPI', 'projected', 'ephemeral', 'image', 'fc', 'flocker', 'storageos'].map(
    (source) => `volumes.${source}`,
  ),
  // Absent selects no bundle, the default StorageClass, or dynamic provisioning.
  'labelSelector',
  'storageClassName',
  'spec.selector',
  // An empty value is invalid, so the edit that removes it must be delivered.
  ...['startupProbe', 'livenessProbe'].flatMap((probe) => [probe, `${probe}.exec`]),
  'valueFrom',
  'mountPropagation',
  'recursiveReadOnly',
  'procMount',
]);

export function isEmptyValueSignificant(field: string, parentField: string): boolean {
  return SIGNIFICANT_EMPTY_FIELDS.has(field) || SIGNIFICANT_EMPTY_FIELDS.has(`${parentField}.${field}`);
}
