import { createHash } from 'node:crypto';
import type { Container, Volume, VolumeMount } from '../model/module.js';
import { ServiceError } from '../service-error.js';
import { expectArray, expectLooseObject, expectString, validateDocument } from '../validation/checks.js';
import { formatIssue, quoteText } from '../validation/field.js';
import { VALIDATION_LIMITS } from '../validation/limits.js';
import { cleanPath } from '../validation/path.js';
import type { SecretInjection } from './annotation.js';

export interface PodSpec {
  containers?: Container[];
  initContainers?: Container[];
  volumes?: Volume[];
}

export const CONTAINER_LISTS = ['initContainers', 'containers'] as const;

const checkContainers = expectArray(
  expectLooseObject({
    name: expectString(),
    volumeMounts: expectArray(expectLooseObject({ 'name!': expectString(), 'mountPath!': expectString() })),
  }),
);
const checkPodSpec = expectLooseObject({
  containers: checkContainers,
  initContainers: checkContainers,
  volumes: expectArray(expectLooseObject({ secret: expectLooseObject({}) })),
});

/** Validates the fields of `spec` that injection uses. Throws a `ServiceError` if they are malformed. */
export function parsePodSpec(spec: unknown): PodSpec {
  const [issue] = validateDocument(spec, checkPodSpec).errors;
  if (issue) throw new ServiceError('invalid', `no Secret can be mounted in a malformed pod: ${formatIssue(issue)}`);
  return spec as PodSpec;
}

export function getContainerNames(pod: PodSpec): string[] {
  return CONTAINER_LISTS.flatMap((key) => pod[key] ?? []).flatMap(({ name }) => name ?? []);
}

/**
 * Mounts each Secret read-only. Idempotent: unchanged objects are returned by identity, so a second call returns `pod`.
 */
export function injectSecrets<Pod extends PodSpec>(pod: Pod, injections: readonly SecretInjection[]): Pod {
  checkContainerCount(CONTAINER_LISTS.reduce((sum, key) => sum + (pod[key]?.length ?? 0), 0));
  return injections.reduce(injectSecret, pod);
}

/** Bounds the output size, which is proportional to `containerCount` times the number of injections. */
export function checkContainerCount(containerCount: number): void {
  if (containerCount > VALIDATION_LIMITS.containers)
    throw new ServiceError(
      'invalid',
      `applies to ${containerCount} containers, and the limit is ${VALIDATION_LIMITS.containers}`,
    );
}

function injectSecret<Pod extends PodSpec>(pod: Pod, injection: SecretInjection): Pod {
  const volumes = pod.volumes ?? [];
  const volume = resolveSecretVolume(injection.secretName, volumes);
  const mount = { name: volume.name, mountPath: injection.path, readOnly: true };
  let injectedPod = pod;
  for (const key of CONTAINER_LISTS) {
    const containers = pod[key]?.map((container) => addVolumeMount(container, mount, injection));
    if (containers?.some((container, index) => container !== pod[key]![index]))
      injectedPod = { ...injectedPod, [key]: containers };
  }
  return injectedPod === pod || volumes.includes(volume)
    ? injectedPod
    : { ...injectedPod, volumes: [...volumes, volume] };
}

/**
 * Returns the existing or new volume for `secretName`. The volume name is derived, because a Secret name is not always
 * a valid volume name, and gets a numeric suffix if a volume with another source has it.
 */
function resolveSecretVolume(secretName: string, volumes: Volume[]): Volume {
  const hash = createHash('sha256').update(secretName).digest('hex').slice(0, 8);
  const baseName = `secret-${secretName.replaceAll('.', '-').slice(0, 40)}-${hash}`;
  const volumesByName = new Map(volumes.map((volume) => [volume.name, volume]));
  for (let attempt = 1; ; attempt++) {
    const name = attempt === 1 ? baseName : `${baseName}-${attempt}`;
    const volume = volumesByName.get(name) ?? { name, secret: { secretName } };
    if (volume.secret?.secretName === secretName && !('items' in volume.secret)) return volume;
  }
}

function addVolumeMount(
  container: Container,
  mount: VolumeMount,
  { secretName, containers }: SecretInjection,
): Container {
  if (containers && !containers.includes(container.name ?? '')) return container;
  const mounts = container.volumeMounts ?? [];
  const existingMount = mounts.find(({ mountPath }) => cleanPath(mountPath) === mount.mountPath);
  if (!existingMount) return { ...container, volumeMounts: [...mounts, mount] };
  if (existingMount.name === mount.name && existingMount.readOnly) return container;
  throw new ServiceError(
    'invalid',
    `the Secret ${quoteText(secretName)} cannot be mounted at ${quoteText(mount.mountPath)}, where the container ` +
      `${quoteText(container.name ?? '')} already mounts the volume ${quoteText(existingMount.name)}: choose another path`,
  );
}
