const PERMANENT_CHECK_ERRORS = ['TLS error', 'access denied'] as const;

/** A failure of an image check that persists until a setting or a Secret changes. */
export type PermanentCheckError = (typeof PERMANENT_CHECK_ERRORS)[number];

export type ImageCheckResult =
  | { status: 'exists' }
  /** The first check is in progress. The target waits for the result, and is not Blocked. */
  | { status: 'checking' }
  /** `pending` means that the check failed or a build is in progress. `hasLookupFailed` marks the former, for a registry. `message` has the image, cause and remedy. */
  | { status: 'missing' | 'pending'; message: string; permanentError?: PermanentCheckError; hasLookupFailed?: true };

export const IMAGE_EXISTS: ImageCheckResult = { status: 'exists' };

/** The `subject` of an image finding. It includes `permanentError`, so that each is a separate problem. */
export function formatImageSubject(image: string, permanentError: PermanentCheckError | undefined): string {
  return permanentError ? `${image} (${permanentError})` : image;
}

export function findPermanentCheckError(subject: string | null): PermanentCheckError | undefined {
  return PERMANENT_CHECK_ERRORS.find((error) => subject?.endsWith(formatImageSubject('', error)));
}
