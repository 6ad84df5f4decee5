import { Revision } from './revision.js';

/** The ControllerRevisions of one module. */
export interface StoredRevisions {
  getRevision(id: string): Revision | undefined;
  /**
   * The `specId` of the module when each revision was stored or adopted, by revision ID. Empty if a release with only
   * hash version 1 stored all of them.
   */
  specIds: ReadonlyMap<string, string>;
}

/**
 * Returns `revision`, a result of `Revision.fromModule`, with the hash version under which it is stored. A stored
 * version 1 ID ignores empty values, so it can also identify another spec. It remains the module's ID only until the module
 * is edited.
 */
export function resolveRevision(revision: Revision, storedRevisions: StoredRevisions): Revision {
  const { version1Id, specId } = revision;
  const storedVersion1 = storedRevisions.getRevision(version1Id);
  const recordedSpecId = storedRevisions.specIds.get(version1Id);
  const isUnedited = storedRevisions.specIds.size === 0 || recordedSpecId === specId;
  if (storedVersion1 && isUnedited) return withHashVersion(revision, 1);
  if (storedRevisions.getRevision(specId)) return withHashVersion(revision, 2);
  if (!storedVersion1) return revision;
  return withHashVersion(revision, (recordedSpecId ?? storedVersion1.specId) === specId ? 1 : 2);
}

function withHashVersion(revision: Revision, version: 1 | 2): Revision {
  const { hashVersion = 1, ...revisionData } = revision.data;
  return hashVersion === version
    ? revision
    : new Revision(version === 1 ? revisionData : { ...revisionData, hashVersion: version });
}
