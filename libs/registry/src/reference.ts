export interface ImageReference {
  /** The host, with an optional port. */
  registry: string;
  repository: string;
  /** The digest if present, otherwise the tag: container runtimes ignore the tag of a reference that has both. */
  version: string;
}

export const DOCKER_HUB = 'docker.io';
export const DOCKER_HUB_API = 'registry-1.docker.io';

const MAX_NAME_LENGTH = 255;
const REFERENCE_PATTERN = /^([^@]+?)(?::(\w[\w.-]{0,127}))?(?:@([a-z][a-z0-9]*:[a-f0-9]{32,128}))?$/;
const HOST_PATTERN = /^(?:[a-z0-9]+(?:(?:\.|-+)[a-z0-9]+)*|\[[a-f0-9:]+\])(?::\d+)?$/;
const REPOSITORY_PATTERN = /^[a-z0-9]+(?:(?:[._/]|__|-+)[a-z0-9]+)*$/;

/** Parses `image` like a container runtime, with Docker Hub's defaults. Returns undefined if it is invalid. */
export function parseReference(image: string): ImageReference | undefined {
  const [, name = '', tag, digest] = REFERENCE_PATTERN.exec(image) ?? [];
  if (name.length > MAX_NAME_LENGTH) return undefined;
  const [registry, path] = splitRegistry(name);
  if (!HOST_PATTERN.test(registry) || !URL.canParse(`https://${registry}`) || !REPOSITORY_PATTERN.test(path))
    return undefined;
  const repository = registry === DOCKER_HUB && !path.includes('/') ? `library/${path}` : path;
  return { registry, repository, version: digest ?? tag ?? 'latest' };
}

/** Returns `image` without its tag and digest. */
export const getRepositoryName = (image: string): string => REFERENCE_PATTERN.exec(image)?.[1] ?? image;

/** The first path component of `name` is a host only if it is not a valid Docker Hub namespace. */
function splitRegistry(name: string): [registry: string, path: string] {
  const firstComponent = name.slice(0, Math.max(0, name.indexOf('/')));
  const isHost = firstComponent === 'localhost' || /[.:A-Z]/.test(firstComponent);
  return isHost ? [normalizeRegistry(firstComponent), name.slice(firstComponent.length + 1)] : [DOCKER_HUB, name];
}

/** Lowercases `host`, and maps Docker Hub's aliases to `docker.io`. */
export function normalizeRegistry(host: string): string {
  const lowercaseHost = host.toLowerCase();
  return lowercaseHost === 'index.docker.io' || lowercaseHost === DOCKER_HUB_API ? DOCKER_HUB : lowercaseHost;
}

/** Maps a prefix of fully qualified image names, such as `quay.io/vendor`, to its replacement. */
export type Mirrors = Readonly<Record<string, string>>;

/** Replaces the longest matching prefix of whole path components. Returns undefined if the result is invalid. */
export function applyMirrors(reference: ImageReference, mirrors: Mirrors): ImageReference | undefined {
  const pathComponents = `${reference.registry}/${reference.repository}`.split('/');
  for (let componentCount = pathComponents.length; componentCount > 0; componentCount--) {
    const prefix = pathComponents.slice(0, componentCount).join('/');
    if (!Object.hasOwn(mirrors, prefix)) continue;
    const name = [mirrors[prefix], ...pathComponents.slice(componentCount)].join('/');
    const mirroredReference = parseReference(name);
    // A mirror without a host would otherwise resolve to Docker Hub.
    const keepsHost = mirroredReference?.registry === normalizeRegistry(name.split('/')[0]!);
    return keepsHost ? { ...mirroredReference, version: reference.version } : undefined;
  }
  return reference;
}
