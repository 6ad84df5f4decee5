import { AUTHOR_ANNOTATION, createAuthorStamp, hashRevisionFields } from '#fleet/inventory/authorship.js';
import type { Manifest } from '#fleet/model/object.js';
import type { AdmissionDecision, AdmissionRequest } from './review.js';

/**
 * Records the authenticated user on a module or policy whose revision fields change. Any other edit keeps the previous
 * value, so that a client can neither set nor remove it.
 */
export function decideAuthorStamp(request: AdmissionRequest, signingKey: Buffer, now: number): AdmissionDecision {
  const { annotations } = (request.object as Manifest).metadata;
  const value = getAuthorStamp(request, signingKey, now);
  if (value === annotations?.[AUTHOR_ANNOTATION]) return {};
  return {
    patch: [{ op: 'add', path: '/metadata/annotations', value: { ...annotations, [AUTHOR_ANNOTATION]: value } }],
  };
}

function getAuthorStamp(request: AdmissionRequest, signingKey: Buffer, now: number): string | undefined {
  const [object, oldObject] = [request.object as Manifest, request.oldObject as Manifest | null | undefined];
  try {
    if (oldObject && hashRevisionFields(oldObject) === hashRevisionFields(object))
      return oldObject.metadata.annotations?.[AUTHOR_ANNOTATION];
    return createAuthorStamp(object, request.userInfo?.username ?? '', now, signingKey);
  } catch {
    // The spec is nested too deeply to hash. The validating webhook reports that.
    return undefined;
  }
}
