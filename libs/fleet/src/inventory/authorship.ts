import { createHmac } from 'node:crypto';
import { z } from 'zod';
import { INJECT_SECRET_ANNOTATION, POLICIES } from '../model/names.js';
import { isRecord, type Manifest } from '../model/object.js';
import { hashJson, sortKeys } from '../plan/normalize.js';
import { sanitizeText } from '../text.js';
import type { RevisionEdit } from './revision-edit.js';

/** On a module or policy: who last changed a field that is part of the revision. The admission webhook sets it. */
export const AUTHOR_ANNOTATION = 'modfleet.io/author';
const CHANGE_CAUSE_ANNOTATION = 'kubernetes.io/change-cause';

const AuthorStamp = z.object({ user: z.string(), at: z.iso.datetime(), signature: z.string() });

/** An entry of `metadata.managedFields`. */
interface ManagedFieldsEntry {
  manager?: string;
  time?: string;
  fieldsV1?: { 'f:spec'?: Record<string, unknown> };
}

export type FieldManager = Pick<ManagedFieldsEntry, 'manager' | 'time'>;

export interface EditInput {
  /** The module or policy whose change caused the revision. Undefined if the policy was deleted. */
  object: Manifest | undefined;
  fieldManager: FieldManager | undefined;
  previousEdit: RevisionEdit | undefined;
  signingKey: Buffer | undefined;
  now: number;
}

/** The hash of the fields of a module or policy that are part of the revision. */
export function hashRevisionFields({ kind, metadata, spec }: Manifest): string {
  const { companions = [], spokeNamespace, moduleSpec } = isRecord(spec) ? spec : {};
  const injection = metadata.annotations?.[INJECT_SECRET_ANNOTATION];
  return hashJson(sortKeys(kind === POLICIES.kind ? { companions } : { spokeNamespace, moduleSpec, injection }));
}

/** The value of `AUTHOR_ANNOTATION` for an edit by `user`. It is valid only with the revision fields of `object`. */
export function createAuthorStamp(object: Manifest, user: string, now: number, key: Buffer): string {
  const timestamp = new Date(now).toISOString();
  return JSON.stringify({ user, at: timestamp, signature: computeSignature(object, user, timestamp, key) });
}

/** The last field manager that wrote a part of the revision. Undefined if two wrote in the same second. */
export function findFieldManager({ metadata }: Manifest): FieldManager | undefined {
  const { managedFields = [] } = metadata as { managedFields?: ManagedFieldsEntry[] };
  const [latestEntry, previousEntry] = managedFields
    .filter(({ fieldsV1 }) =>
      ['moduleSpec', 'spokeNamespace', 'companions'].some((name) => fieldsV1?.['f:spec']?.[`f:${name}`]),
    )
    .sort((a, b) => Date.parse(b.time ?? '') - Date.parse(a.time ?? ''));
  return latestEntry && latestEntry.time !== previousEntry?.time
    ? { manager: latestEntry.manager, time: latestEntry.time }
    : undefined;
}

export function describeEdit(input: EditInput): RevisionEdit {
  const { object, previousEdit, now } = input;
  const changeCause = sanitizeText(object?.metadata.annotations?.[CHANGE_CAUSE_ANNOTATION]) || null;
  return {
    // Orders the edits even if the previous leader's clock was ahead.
    createdAt: new Date(Math.max(now, previousEdit ? Date.parse(previousEdit.createdAt) + 1 : 0)).toISOString(),
    ...findAuthor(input),
    changeCause,
    changeCauseUnchanged: changeCause !== null && changeCause === previousEdit?.changeCause,
  };
}

/** Ignores evidence from before the previous edit, such as a stamp that a revert restored while the webhook was unavailable. */
function findAuthor(input: EditInput): Pick<RevisionEdit, 'author' | 'authorSource'> {
  const { object, fieldManager, previousEdit, signingKey } = input;
  // managedFields has a resolution of one second.
  const earliestTime = previousEdit ? Math.floor(Date.parse(previousEdit.createdAt) / 1000) * 1000 : 0;
  const stamp = object && signingKey && verifyAuthorStamp(object, signingKey);
  if (stamp && Date.parse(stamp.at) >= earliestTime)
    return { author: sanitizeText(stamp.user), authorSource: 'Admission' };
  if (fieldManager?.manager && Date.parse(fieldManager.time ?? '') >= earliestTime)
    return { author: sanitizeText(fieldManager.manager), authorSource: 'FieldManager' };
  return { author: null, authorSource: null };
}

function verifyAuthorStamp(object: Manifest, key: Buffer): z.infer<typeof AuthorStamp> | undefined {
  try {
    const stamp = AuthorStamp.parse(JSON.parse(object.metadata.annotations?.[AUTHOR_ANNOTATION] ?? ''));
    return stamp.signature === computeSignature(object, stamp.user, stamp.at, key) ? stamp : undefined;
  } catch {
    return undefined;
  }
}

function computeSignature(object: Manifest, user: string, timestamp: string, key: Buffer): string {
  const message = JSON.stringify([
    AUTHOR_ANNOTATION,
    object.metadata.name,
    hashRevisionFields(object),
    user,
    timestamp,
  ]);
  return createHmac('sha256', key).update(message).digest('base64url');
}
