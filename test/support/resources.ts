import { guessGroupResource } from '#fleet/companions/kinds.js';
import type { Manifest } from '#fleet/model/object.js';
import type { Resource } from '#kube/client/api.js';

/** Derives an object's API resource from its `apiVersion` and `kind`, without API discovery. */
export function getResource({ apiVersion, kind }: Pick<Manifest, 'apiVersion' | 'kind'>): Resource {
  const [version = '', group = ''] = apiVersion.split('/').reverse();
  return { group, version, plural: guessGroupResource({ apiVersion, kind }).resource };
}
