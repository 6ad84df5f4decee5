import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { isRecord, type Manifest, type ObjectMeta } from '#fleet/model/object.js';
import { KubeError } from '#kube/client/api.js';

// The API server's create, update and delete semantics for a custom resource with a status subresource.

/** Kubernetes timestamps have a precision of one second. */
export const formatTimestamp = (epochMs = Date.now()): string => new Date(epochMs).toISOString().replace(/\.\d+/, '');

export function prepareForCreate({ status, ...object }: Manifest, now: number): Manifest {
  const serverFields = { uid: randomUUID(), generation: 1, creationTimestamp: formatTimestamp(now) };
  return { ...object, metadata: { ...object.metadata, ...serverFields } };
}

export function prepareForUpdate(
  storedObject: Manifest,
  submittedObject: Manifest,
  subresource: 'status' | undefined,
): Manifest {
  checkPreconditions(storedObject.metadata, submittedObject.metadata);
  if (subresource) return omitUndefinedFields({ ...storedObject, status: submittedObject.status });
  const { uid, resourceVersion, creationTimestamp, deletionTimestamp, generation = 0 } = storedObject.metadata;
  const generationIncrement = isDeepStrictEqual(
    omitMetadataAndStatus(storedObject),
    omitMetadataAndStatus(submittedObject),
  )
    ? 0
    : 1;
  const serverFields = {
    uid,
    resourceVersion,
    creationTimestamp,
    deletionTimestamp,
    generation: generation + generationIncrement,
  };
  const metadata = omitUndefinedFields({ ...submittedObject.metadata, ...serverFields });
  return omitUndefinedFields({ ...submittedObject, metadata, status: storedObject.status });
}

export function prepareForDelete(storedObject: Manifest, now: number): Manifest {
  const { deletionTimestamp, generation = 0 } = storedObject.metadata;
  if (deletionTimestamp) return storedObject;
  return {
    ...storedObject,
    metadata: { ...storedObject.metadata, deletionTimestamp: formatTimestamp(now), generation: generation + 1 },
  };
}

export function checkPreconditions(storedMetadata: ObjectMeta, preconditions: Partial<ObjectMeta>): void {
  for (const field of ['resourceVersion', 'uid'] as const) {
    if (preconditions[field] && preconditions[field] !== storedMetadata[field]) {
      throw new KubeError(
        409,
        'Conflict',
        `Operation cannot be fulfilled on "${storedMetadata.name}": its ${field} differs`,
      );
    }
  }
}

/** Applies a JSON merge patch (RFC 7386). */
export function applyMergePatch(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const mergedFields = new Map(Object.entries(isRecord(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) mergedFields.delete(key);
    else mergedFields.set(key, applyMergePatch(mergedFields.get(key), value));
  }
  return Object.fromEntries(mergedFields);
}

function omitUndefinedFields<T extends object>(object: T): T {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as T;
}

function omitMetadataAndStatus({ metadata, status, ...content }: Manifest): object {
  return content;
}
