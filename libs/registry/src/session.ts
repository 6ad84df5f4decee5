import { z } from 'zod';
import { parseChallenges, type Challenge } from './challenge.js';
import type { HttpRequest, HttpResponse, Transport } from './transport.js';

export interface RepositoryEndpoint extends Pick<HttpRequest, 'tls' | 'signal'> {
  transport: Transport;
  origin: string;
  repository: string;
}

export const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
];

const TokenResponse = z.object({ token: z.string().nullish(), access_token: z.string().nullish() });

/** A token service responded with a status other than 200. */
export class TokenError extends Error {
  constructor(readonly response: HttpResponse) {
    super(`the token service at ${response.url.host} returned HTTP ${response.status}`);
  }
}

/** Sends requests to one repository with one Authorization header, which no other origin receives. */
export class RepositorySession {
  constructor(
    private readonly endpoint: RepositoryEndpoint,
    private readonly authorization?: string,
  ) {}

  /** `path` is relative to the repository, such as `manifests/1.0`. Follows a redirect to a public registry. */
  async sendRequest(method: HttpRequest['method'], path: string): Promise<HttpResponse> {
    const { origin, repository } = this.endpoint;
    const response = await this.#sendToUrl(method, new URL(`/v2/${repository}/${path}`, origin), this.authorization);
    const { url } = response;
    const challenge = url.origin === origin ? undefined : findBearerChallenge(response);
    if (!challenge) return response;
    const targetRepository = /^\/v2\/(.+)\/(?:manifests|blobs)\/[^/]+$/.exec(url.pathname)?.[1] ?? repository;
    try {
      return await this.#sendToUrl(method, url, await this.#fetchToken(challenge, targetRepository, undefined));
    } catch (error) {
      // Returning the 401 lets the caller try its credentials at the original registry.
      if (error instanceof TokenError && isAccessDenied(error.response)) return response;
      throw error;
    }
  }

  /**
   * Returns the registry's own Bearer challenge. A registry that returns 403 or 404 sends it only for `/v2/`. The
   * challenge of a redirect target is ignored, since it would choose the token service that receives the credentials.
   */
  async findChallenge(response: HttpResponse): Promise<Challenge | undefined> {
    const { origin } = this.endpoint;
    const challengeResponse =
      response.status === 401 ? response : await this.#sendToUrl('GET', new URL('/v2/', origin));
    return challengeResponse.url.origin === origin ? findBearerChallenge(challengeResponse) : undefined;
  }

  /** Returns a session with `credential`, exchanged for a token if there is a `challenge`. */
  async createAuthenticatedSession(
    challenge: Challenge | undefined,
    credential: string | undefined,
  ): Promise<RepositorySession> {
    const { endpoint } = this;
    return new RepositorySession(
      endpoint,
      challenge ? await this.#fetchToken(challenge, endpoint.repository, credential) : credential,
    );
  }

  /** Returns the Authorization header for the token. */
  async #fetchToken(challenge: Challenge, repository: string, credential: string | undefined): Promise<string> {
    const response = await this.#sendToUrl('GET', buildTokenUrl(challenge, repository), credential, 'application/json');
    if (response.status !== 200) throw new TokenError(response);
    return `Bearer ${parseToken(response.body)}`;
  }

  #sendToUrl(
    method: HttpRequest['method'],
    url: URL,
    authorization?: string,
    accept = MANIFEST_TYPES.join(', '),
  ): Promise<HttpResponse> {
    const { transport, tls, signal } = this.endpoint;
    return transport.sendRequest({ method, url, accept, authorization, tls, signal });
  }
}

export const isAccessDenied = ({ status }: HttpResponse): boolean => status === 401 || status === 403;

function findBearerChallenge(response: HttpResponse): Challenge | undefined {
  if (response.status !== 401) return undefined;
  return parseChallenges(response.getHeader('www-authenticate')).find(({ scheme }) => scheme === 'bearer');
}

function buildTokenUrl({ parameters }: Challenge, repository: string): URL {
  const realm = parameters.get('realm') ?? '';
  if (!URL.canParse(realm)) throw new Error("the registry's Bearer challenge has no valid realm URL");
  const url = new URL(realm);
  if (parameters.has('service')) url.searchParams.set('service', parameters.get('service')!);
  url.searchParams.set('scope', `repository:${repository}:pull`);
  return url;
}

function parseToken(body: string): string {
  try {
    const { token, access_token } = TokenResponse.parse(JSON.parse(body));
    return z.string().parse(token || access_token);
  } catch {
    // The parse error is discarded, because it quotes the input, which may contain a token.
    throw new Error('the token service response has no "token" or "access_token" field');
  }
}
