import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { ServiceError } from '#fleet/service-error.js';
import { readKeyPair, watchKeyPair } from '#http/certificate.js';
import { JsonBodyError, readJsonBody, type JsonBodyLimits } from '#http/json-body.js';
import { AdmissionOptions } from './admission-options.js';
import { FleetView } from './fleet-view.js';
import { decideMutation } from './mutate.js';
import { getAdmissionRequest, reviewRequest, type AdmissionHandler } from './review.js';
import { decideSigning } from './sign-requests.js';
import { readSigningKey } from './signing-key.js';
import { decideAuthorStamp } from './stamp-author.js';
import { decideValidation } from './validate.js';

/**
 * A review contains the new and the old object, and the API server accepts up to 3 MiB for each. Validation limits the
 * depth instead, and denies the object: an HTTP error would admit it, because the failure policy is Ignore.
 */
const BODY_LIMITS: JsonBodyLimits = { maxSizeMiB: 8, maxDepth: Infinity, maxValues: 500_000 };

/** `keepAliveTimeout` exceeds the API server's 90 s, so that it never reuses a connection that is being closed. */
const HTTP_TIMEOUTS = { keepAliveTimeout: 120_000, handshakeTimeout: 10_000, requestTimeout: 30_000 };
const DRAIN_TIMEOUT_MS = 1000;

/** Serves the validating and mutating webhooks over TLS, on a separate port from REST. */
@Injectable()
export class AdmissionServer implements OnModuleInit, OnApplicationShutdown {
  private readonly handlersByPath: Map<string | undefined, AdmissionHandler>;
  private server?: Server;

  constructor(
    private readonly options: AdmissionOptions,
    fleet: FleetView,
  ) {
    this.handlersByPath = new Map<string, AdmissionHandler>([
      ['/admission/validate', (request) => decideValidation(request, { rules: options.rules, fleet })],
      [
        '/admission/sign',
        (request) => decideSigning(request, readSigningKey(options.certificateDirectory!), Date.now()),
      ],
      [
        '/admission/author',
        (request) => decideAuthorStamp(request, readSigningKey(options.certificateDirectory!), Date.now()),
      ],
      ['/admission/mutate', options.injectsSecrets ? decideMutation : () => ({})],
    ]);
  }

  /** Undefined if the server is not listening. */
  get port(): number | undefined {
    return (this.server?.address() as AddressInfo | null | undefined)?.port;
  }

  async onModuleInit(): Promise<void> {
    const { host, port, certificateDirectory, log } = this.options;
    if (certificateDirectory === undefined) return;
    const keyPair = await readKeyPair(certificateDirectory);
    const server = createServer({ ...keyPair, ...HTTP_TIMEOUTS }, (request, response) => {
      this.handleRequest(request, response).catch((error: unknown) => this.handleError(error, response));
    });
    watchKeyPair(server, certificateDirectory, keyPair, log);
    await once(server.listen(port, host), 'listening').catch(({ message }: Error) => {
      throw new ServiceError('unavailable', `The webhook cannot listen on ${host}:${port}: ${message}.`);
    });
    this.server = server.on('error', (error) => log.error({ err: error }, 'The webhook failed to accept a connection'));
  }

  /** Waits up to `DRAIN_TIMEOUT_MS` for in-flight reviews, so that a stalled client does not block the shutdown. */
  async onApplicationShutdown(): Promise<void> {
    const { server } = this;
    if (!server) return;
    await new Promise<void>((resolve) => {
      const timer = setTimeout(() => resolve(server.closeAllConnections()), DRAIN_TIMEOUT_MS);
      server.close(() => resolve(clearTimeout(timer)));
    });
  }

  private async handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const handler = this.handlersByPath.get(request.url?.split('?', 1)[0]);
    if (!handler) return sendError(response, 404, `Use one of ${[...this.handlersByPath.keys()].join(', ')}`);
    if (request.method !== 'POST') return sendError(response.setHeader('allow', 'POST'), 405, 'Use POST');
    const admissionRequest = getAdmissionRequest(await readJsonBody(request, BODY_LIMITS));
    if (!admissionRequest) return sendError(response, 400, 'The body must be an admission.k8s.io/v1 AdmissionReview');
    const review = reviewRequest(admissionRequest, handler, this.options.log);
    response.setHeader('content-type', 'application/json').end(JSON.stringify(review));
  }

  private handleError(error: unknown, response: ServerResponse): void {
    if (error instanceof JsonBodyError)
      return sendError(response, error.kind === 'malformed' ? 400 : 413, error.message);
    this.options.log.error({ err: error }, 'An admission request failed');
    sendError(response, 500, 'Internal error: see the log of modfleet');
  }
}

function sendError(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { 'content-type': 'text/plain' }).end(`${message}\n`);
}
