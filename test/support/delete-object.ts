import type { KubeApi, ObjectRef, Resource } from '#kube/client/api.js';

/** Deletes the object `ref` with its current UID as the precondition. Throws if it does not exist. */
export async function deleteObject(api: KubeApi, resource: Resource, ref: ObjectRef): Promise<void> {
  const object = await api.get(resource, ref);
  if (!object) throw new Error(`Cannot delete ${resource.plural}/${ref.name}: it does not exist`);
  await api.delete(resource, ref, { uid: object.metadata.uid! });
}
