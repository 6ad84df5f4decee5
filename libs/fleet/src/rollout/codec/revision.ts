import { z } from 'zod';
import type { ModuleSpec } from '../../model/module.js';
import { isRecord, type Manifest } from '../../model/object.js';
import { Revision } from '../../plan/revision.js';
import { checkFormatVersion, DecodeError, parseDocument } from './format.js';

const LATEST_FORMAT_VERSION = 1;

/**
 * Format version 1 of a ControllerRevision's `data`. Its keys are stored on users' hubs, and must never change.
 * `moduleSpec` and `companions` are Kubernetes API objects, which pass through unmodified, unknown fields included.
 */
const RevisionV1 = z.object({
  name: z.string(),
  spokeNamespace: z.string(),
  moduleSpec: z.custom<ModuleSpec>(isRecord, 'expected an object'),
  companions: z.array(z.custom<Manifest>(isRecord, 'expected an object')),
  hashVersion: z.literal(2).optional(),
});

export function encodeRevision({ data }: Revision): z.infer<typeof RevisionV1> {
  const { name, spokeNamespace, moduleSpec, companions, hashVersion } = data;
  return { name, spokeNamespace, moduleSpec, companions, ...(hashVersion && { hashVersion }) };
}

/** Throws a DecodeError if `data` is malformed or has a newer format version. */
export function decodeRevision(storedRevision: unknown): Revision {
  checkFormatVersion(storedRevision, LATEST_FORMAT_VERSION);
  const { name, spokeNamespace, moduleSpec, companions, hashVersion } = parseDocument(RevisionV1, storedRevision);
  try {
    return new Revision({ name, spokeNamespace, moduleSpec, companions, ...(hashVersion && { hashVersion }) });
  } catch (error) {
    throw new DecodeError('malformed', `cannot hash moduleSpec and companions: ${String(error)}`);
  }
}
