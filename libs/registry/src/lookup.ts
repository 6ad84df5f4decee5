import type { ArchitectureReader } from './architectures.js';
import { isAccessDenied, MANIFEST_TYPES, RepositorySession, TokenError, type RepositoryEndpoint } from './session.js';
import type { HttpResponse } from './transport.js';

/** With `denied`, `failed` and `tlsFailed`, it is unknown whether the image exists. */
export type LookupResult =
  | { outcome: 'found' }
  | { outcome: 'absent' }
  | { outcome: 'wrongArchitecture'; architectures: readonly string[] }
  | { outcome: 'denied' | 'failed' | 'tlsFailed'; cause: string };

export interface LookupRequest extends RepositoryEndpoint {
  version: string;
  /** The Authorization headers for this registry, most specific first. */
  authorizationHeaders: readonly string[];
  /** The architecture that the image must have, such as `arm64`. Undefined accepts any. */
  architecture: string | undefined;
  architectureReader: ArchitectureReader;
}

/** Checks for one manifest with the OCI distribution API. Rejects on a transport error or an invalid token response. */
export async function lookUpManifest(lookup: LookupRequest): Promise<LookupResult> {
  const anonymousSession = new RepositorySession(lookup);
  const response = await requestManifest(anonymousSession, lookup.version);
  let result = await toLookupResult(response, anonymousSession, lookup);
  const hasCredentials = lookup.authorizationHeaders.length > 0;
  // Some registries return 403 or 404, instead of 401, for a private repository.
  if (result.outcome !== 'denied' && !(result.outcome === 'absent' && hasCredentials)) return result;

  const challenge = await anonymousSession.findChallenge(response);
  if (!challenge && !hasCredentials) return result;
  let isAbsent = false;
  for (const credential of hasCredentials ? lookup.authorizationHeaders : [undefined]) {
    result = await lookUpManifestInSession(anonymousSession.createAuthenticatedSession(challenge, credential), lookup);
    if (result.outcome === 'absent') isAbsent = true;
    else if (result.outcome !== 'denied') return result;
  }
  return isAbsent ? { outcome: 'absent' } : result;
}

async function lookUpManifestInSession(
  sessionPromise: Promise<RepositorySession>,
  lookup: LookupRequest,
): Promise<LookupResult> {
  try {
    const session = await sessionPromise;
    return await toLookupResult(await requestManifest(session, lookup.version), session, lookup);
  } catch (error) {
    if (error instanceof TokenError) return toFailureResult(error.response, error.message);
    throw error;
  }
}

/** Prefers HEAD, because registries' pull rate limits count only GET requests. */
async function requestManifest(session: RepositorySession, version: string): Promise<HttpResponse> {
  const response = await session.sendRequest('HEAD', `manifests/${version}`);
  return [405, 501].includes(response.status) ? session.sendRequest('GET', `manifests/${version}`) : response;
}

async function toLookupResult(
  response: HttpResponse,
  session: RepositorySession,
  { version, architecture, architectureReader }: LookupRequest,
): Promise<LookupResult> {
  if (response.status === 404) return { outcome: 'absent' };
  if (response.status !== 200) return toFailureResult(response, `the registry returned HTTP ${response.status}`);
  // A login page or a catch-all web server returns 200 for any path.
  const contentType = response.getHeader('content-type');
  const isManifest =
    response.getHeader('docker-content-digest') ||
    MANIFEST_TYPES.some((mediaType) => contentType.startsWith(mediaType));
  if (!isManifest) return { outcome: 'failed', cause: 'the response is not an image manifest' };
  if (!architecture) return { outcome: 'found' };
  const architectures = await architectureReader.readArchitectures(session, version, response);
  const isCompatible = architectures.length === 0 || architectures.includes(architecture);
  return isCompatible ? { outcome: 'found' } : { outcome: 'wrongArchitecture', architectures };
}

function toFailureResult(response: HttpResponse, cause: string): LookupResult {
  return { outcome: isAccessDenied(response) ? 'denied' : 'failed', cause };
}
