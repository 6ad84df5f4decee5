import { sep } from 'node:path';
import fastifyStatic from '@fastify/static';
import type { FastifyInstance, FastifyReply } from 'fastify';

const CONTENT_SECURITY_POLICY =
  "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

/** Unknown paths under these prefixes return 404 instead of `index.html`. */
const NON_PAGE_PATH = /^(api|assets|metrics|healthz|readyz)(\/|$)/;

/** Serves the dashboard's static files without authentication: they contain no fleet data. Routing is client-side. */
export function serveDashboard(fastify: FastifyInstance, rootDirectory: string): void {
  void fastify.register(fastifyStatic, { root: rootDirectory, wildcard: false, cacheControl: false, setHeaders });
  fastify.get<{ Params: { '*': string } }>('/*', (request, reply) => {
    if (NON_PAGE_PATH.test(request.params['*'])) reply.callNotFound();
    else void reply.sendFile('index.html');
  });
}

function setHeaders(reply: FastifyReply, path: string): void {
  // Vite includes a content hash in each asset's file name.
  const isImmutable = path.split(sep).at(-2) === 'assets';
  void reply.headers({
    'cache-control': isImmutable ? 'public, max-age=31536000, immutable' : 'no-cache',
    'content-security-policy': CONTENT_SECURITY_POLICY,
    'referrer-policy': 'no-referrer',
  });
}
