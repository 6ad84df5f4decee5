import { hash, randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import { FORWARDED_TOKEN_HEADER, SESSION_TOKEN_PREFIX, SESSION_TTL_MS, SESSIONS } from '#contract/session.js';
import type { Session, UserInfo } from '#contract/session.js';
import { ServiceError } from '#fleet/service-error.js';
import { parseErrorResponse } from '#kube/client/status.js';
import type { ConnectionOptions } from '../connection.js';
import { buildConnectionError, readJsonObject, sendHttpRequest } from './endpoint.js';
import type { Endpoint, EndpointRequest } from './endpoint.js';
import { HubCredentials } from './hub-credentials.js';

/** A session is renewed at 80% of `SESSION_TTL_MS`, to allow for clock skew between the API server and the service. */
const RENEWAL_INTERVAL_MS = SESSION_TTL_MS * 0.8;
const SELF_REVIEWS = {
  group: 'authentication.k8s.io',
  version: 'v1',
  kind: 'SelfSubjectReview',
  plural: 'selfsubjectreviews',
} as const;

interface SessionCredentials {
  /** The credentials for the API server. */
  requestOptions: RequestOptions;
  /** The session token for the service. The API server does not accept it. */
  token: string;
  proxyPath: string;
}

/** Connects through the service proxy of the kubeconfig's API server, with a session: see docs/sign-in.md. */
export class HubEndpoint implements Endpoint {
  private readonly credentials: HubCredentials;
  private currentSession?: Promise<SessionCredentials>;
  private renewalTime = 0;

  constructor(options: ConnectionOptions) {
    this.credentials = new HubCredentials(options);
  }

  /** After a 401, creates a new session and retries once. A request that returned 401 had no effect. */
  async sendRequest(request: EndpointRequest): Promise<IncomingMessage> {
    const session = this.getSession(request.signal);
    let response = await this.sendProxyRequest(await session, request);
    if (response.statusCode === 401 && !request.isAnonymous) {
      response.resume();
      this.discardSession(session);
      response = await this.sendProxyRequest(await this.getSession(request.signal), request);
    }
    if (response.statusCode! < 400) return response;
    if (!response.headers['content-type']?.startsWith('application/problem+json')) {
      throw await this.toApiServerError(
        response,
        'check that its pod is ready, and that no NetworkPolicy blocks the API server',
      );
    }
    if (response.statusCode !== 401 || request.isAnonymous) return response;
    response.resume();
    const remedy = 'check that the chart installed the admission policy sessions.modfleet.io, at least 5 s ago';
    throw new ServiceError('invalid', `modfleet rejected a new session: ${remedy}`);
  }

  /** The service proxy prepends its own path to each link in an HTML response. */
  restoreLinks(html: string): string {
    return html.replaceAll(/(?<=")[^"]*\/api\/v1\/namespaces\/[^/]+\/services\/[^/]+\/proxy(?=\/)/g, '');
  }

  toConnectionError(error: Error): ServiceError {
    const { server, context } = this.credentials;
    return buildConnectionError(`the hub at ${server}`, error, `check the kubeconfig's context "${context}"`);
  }

  toUnexpectedResponseError({ statusCode }: IncomingMessage): ServiceError {
    const message = `${this.credentials.server} returned HTTP ${statusCode} with a body that is not a JSON object`;
    return new ServiceError('unavailable', message);
  }

  private getSession(signal?: AbortSignal): Promise<SessionCredentials> {
    if (this.currentSession && Date.now() < this.renewalTime) return this.currentSession;
    this.renewalTime = Date.now() + RENEWAL_INTERVAL_MS;
    const session = (this.currentSession = this.createSession(signal));
    session.catch(() => this.discardSession(session));
    return session;
  }

  /** Concurrent requests that fail with the same `session` cause only one renewal. */
  private discardSession(session: Promise<SessionCredentials>): void {
    if (this.currentSession === session) this.currentSession = undefined;
  }

  private async createSession(signal?: AbortSignal): Promise<SessionCredentials> {
    const requestOptions = await this.credentials.loadRequestOptions(signal);
    const createObject = async <T>(resource: typeof SESSIONS | typeof SELF_REVIEWS, fields: object): Promise<T> => {
      const apiVersion = `${resource.group}/${resource.version}`;
      const body = JSON.stringify({ apiVersion, kind: resource.kind, ...fields });
      const path = `/apis/${apiVersion}/${resource.plural}`;
      const response = await this.sendApiRequest({ path, body, signal }, requestOptions);
      if (response.statusCode! < 300) return readJsonObject<T>(this, response);
      throw await this.toApiServerError(
        response,
        'check that the context is the hub, that it runs Kubernetes 1.30 or later, and that the chart has kubeconfigSignIn=true',
      );
    };
    const { status } = await createObject<{ status?: { userInfo: UserInfo } }>(SELF_REVIEWS, {});
    const token = SESSION_TOKEN_PREFIX + randomBytes(32).toString('base64url');
    const fields = { metadata: { name: hash('sha256', token) }, spec: { user: status?.userInfo } };
    const { namespace, name } = (await createObject<Session>(SESSIONS, fields)).spec.service;
    return { requestOptions, token, proxyPath: `/api/v1/namespaces/${namespace}/services/${name}/proxy` };
  }

  private sendProxyRequest(session: SessionCredentials, request: EndpointRequest): Promise<IncomingMessage> {
    const { requestOptions, token, proxyPath } = session;
    const headers = {
      ...(requestOptions.headers as object),
      ...(!request.isAnonymous && { [FORWARDED_TOKEN_HEADER]: token }),
    };
    return this.sendApiRequest({ ...request, path: proxyPath + request.path }, { ...requestOptions, headers });
  }

  private sendApiRequest(request: EndpointRequest, options: RequestOptions): Promise<IncomingMessage> {
    return sendHttpRequest(this.credentials.server, request, options).catch((error: Error) => {
      throw this.toConnectionError(error);
    });
  }

  /** The message includes `remedy`, except for a 401 or 403 response. */
  private async toApiServerError(response: IncomingMessage, remedy: string): Promise<ServiceError> {
    const { status, message } = parseErrorResponse(response.statusCode!, await text(response).catch(String));
    const contextDescription = `the context "${this.credentials.context}"`;
    if (status === 401)
      return new ServiceError(
        'invalid',
        `The API server rejected the credentials of ${contextDescription}: log in again`,
      );
    if (status === 403) {
      return new ServiceError(
        'invalid',
        `${message}: ${contextDescription} must be the hub, and its user needs a role such as modfleet-viewer`,
      );
    }
    const kind = status >= 500 || status === 429 ? 'unavailable' : 'invalid';
    return new ServiceError(kind, `Cannot reach modfleet through ${contextDescription} (${message}): ${remedy}`);
  }
}
