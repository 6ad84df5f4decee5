import { z } from 'zod';
import { tryParseJson } from '../../text.js';

/** Stored data that this release cannot read. */
export class DecodeError extends Error {
  constructor(
    readonly kind: 'malformed' | 'unsupportedVersion',
    message: string,
  ) {
    super(message);
  }
}

/** Version 1 is written without a marker. Every later version must set the top-level key `formatVersion`. */
const VersionMarker = z.object({ formatVersion: z.int().positive().default(1) });

/** Returns the format version of the stored `document`. Throws a DecodeError if it exceeds `maxVersion`. */
export function checkFormatVersion(document: unknown, maxVersion: number): number {
  const { formatVersion } = parseDocument(VersionMarker, document);
  if (formatVersion <= maxVersion) return formatVersion;
  throw new DecodeError(
    'unsupportedVersion',
    `formatVersion is ${formatVersion}, and this release of modfleet reads versions up to ${maxVersion}`,
  );
}

/** Validates `document` against `schema`. Throws a DecodeError that names the first invalid field. */
export function parseDocument<Output>(schema: z.ZodType<Output>, document: unknown): Output {
  const result = schema.safeParse(document);
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0]!;
  throw new DecodeError('malformed', path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message);
}

/** Throws a DecodeError that names `field` if its `text` is missing or is not JSON. */
export function parseJson(field: string, text: string | undefined): unknown {
  if (text === undefined) throw new DecodeError('malformed', `${field} is missing`);
  const document = tryParseJson(text);
  if (document === undefined) throw new DecodeError('malformed', `${field} is not valid JSON`);
  return document;
}
