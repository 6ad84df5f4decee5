import 'reflect-metadata';
import type { Server } from 'node:https';
import type { DynamicModule, Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyInstance, FastifyServerOptions } from 'fastify';
import type { Logger } from 'pino';
import { PRODUCT_HEADER } from '#contract/product-header.js';
import { readKeyPair, watchKeyPair } from '#http/certificate.js';
import { ApiOptions } from '../api-options.js';
import { serveDashboard } from './dashboard.js';
import { handleClientError, sendError } from './errors.js';
import { NestLogger } from './nest-logger.js';
import { serveOpenApi } from './openapi.js';

export interface HttpOptions {
  /** Contains `tls.crt` and `tls.key`. If undefined, the server uses plain HTTP. */
  certificateDirectory?: string;
  log: Logger;
}

const REQUEST_TIMEOUT_MS = 30_000;
/** With Node's defaults for these, `requestTimeout` would take effect after up to 90 s. */
const HTTP_TIMEOUTS = { headersTimeout: REQUEST_TIMEOUT_MS, connectionsCheckingInterval: 1000 };

const SERVER_OPTIONS: FastifyServerOptions & { skipMiddie: true } = {
  requestTimeout: REQUEST_TIMEOUT_MS,
  // The maximum length of a Kubernetes object name.
  routerOptions: { maxParamLength: 253 },
  // A client that has stopped reading must not block the shutdown.
  forceCloseConnections: true,
  return503OnClosing: false,
  skipMiddie: true,
  frameworkErrors: (error, _, reply) => sendError(reply, error.statusCode ?? 400, error.message),
  clientErrorHandler: handleClientError,
};

const LOOPBACK_HOST = /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/i;

/** Creates the Nest application, without initializing it. `rootModule` must import `ApiModule`. */
export async function createHttpApp(
  rootModule: Type | DynamicModule,
  options: HttpOptions,
): Promise<NestFastifyApplication> {
  const adapter = await createAdapter(options);
  const nestOptions = { logger: new NestLogger(options.log), bodyParser: false, abortOnError: false };
  const app = await NestFactory.create<NestFastifyApplication>(rootModule, adapter, nestOptions);
  const fastify = adapter.getInstance<FastifyInstance>();
  const { authMode, dashboardDirectory } = app.get(ApiOptions);
  addCommonHeaders(fastify);
  if (authMode === 'none') requireLoopbackHost(fastify);
  requireJsonContentType(fastify);
  serveOpenApi(app, fastify);
  serveDashboard(fastify, dashboardDirectory);
  return app;
}

async function createAdapter({ certificateDirectory, log }: HttpOptions): Promise<FastifyAdapter> {
  if (certificateDirectory === undefined) return new FastifyAdapter({ ...SERVER_OPTIONS, http: HTTP_TIMEOUTS });
  const keyPair = await readKeyPair(certificateDirectory);
  const adapter = new FastifyAdapter({ ...SERVER_OPTIONS, https: { ...keyPair, ...HTTP_TIMEOUTS } });
  watchKeyPair(adapter.getInstance<FastifyInstance<Server>>().server, certificateDirectory, keyPair, log);
  return adapter;
}

function addCommonHeaders(fastify: FastifyInstance): void {
  fastify.addHook('onRequest', (_, reply, done) => {
    void reply
      .header('x-content-type-options', 'nosniff')
      .header('cache-control', 'no-store')
      .header(PRODUCT_HEADER.name, PRODUCT_HEADER.value);
    done();
  });
}

/** Prevents DNS rebinding, by which any web page could reach the unauthenticated service. */
function requireLoopbackHost(fastify: FastifyInstance): void {
  fastify.addHook('onRequest', (request, reply, done) => {
    if (LOOPBACK_HOST.test(request.host)) done();
    else sendError(reply, 403, 'Authentication is disabled, so the Host header must be localhost or 127.0.0.1');
  });
}

/** Prevents CSRF: a cross-site form cannot send this content type. The body is passed on unread. */
function requireJsonContentType(fastify: FastifyInstance): void {
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('application/json', (_, bodyStream, done) => done(null, bodyStream));
}
