import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { Catch, HttpException, NotFoundException, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import type { ErrorDocument } from '#contract/error.js';
import { ServiceError } from '#fleet/service-error.js';
import { sanitizeText } from '#fleet/text.js';
import { ApiOptions } from '../api-options.js';

export const PROBLEM_JSON = 'application/problem+json';

const STATUS_BY_KIND: Record<ServiceError['kind'], number> = {
  invalid: 400,
  notFound: 404,
  conflict: 409,
  unavailable: 503,
};

/** Overrides the Fastify error messages that include no remediation. */
const DETAIL_BY_STATUS: Partial<Record<number, string>> = {
  415: 'Send the body as `Content-Type: application/json`',
};

const HEADERS_BY_STATUS: Partial<Record<number, Record<string, string>>> = {
  401: { 'www-authenticate': 'Bearer realm="modfleet"' },
  429: { 'retry-after': '60' },
  503: { 'retry-after': '5' },
};

function buildErrorDocument(status: number, detail: string): ErrorDocument {
  return { type: 'about:blank', title: STATUS_CODES[status] ?? 'Error', status, detail: sanitizeText(detail, 2000) };
}

export function sendError(reply: FastifyReply, status: number, detail: string): void {
  void reply
    .code(status)
    .type(PROBLEM_JSON)
    .headers(HEADERS_BY_STATUS[status] ?? {})
    .send(buildErrorDocument(status, DETAIL_BY_STATUS[status] ?? detail));
}

/** Responds to an error that occurs before routing: malformed HTTP, a request timeout or oversized headers. */
export function handleClientError(error: NodeJS.ErrnoException, socket: Socket): void {
  const status = { HPE_HEADER_OVERFLOW: 431, ERR_HTTP_REQUEST_TIMEOUT: 408 }[error.code ?? ''] ?? 400;
  const body = JSON.stringify(buildErrorDocument(status, error.message));
  const responseHead = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\nContent-Type: ${PROBLEM_JSON}`;
  if (socket.writable) socket.write(`${responseHead}\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
  socket.destroy();
}

/** Converts any exception from a route to an RFC 9457 problem document. */
@Catch()
export class ErrorFilter implements ExceptionFilter {
  constructor(private readonly options: ApiOptions) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const reply = host.switchToHttp().getResponse<FastifyReply>();
    if (error instanceof ServiceError) return sendError(reply, STATUS_BY_KIND[error.kind], error.message);
    if (error instanceof NotFoundException)
      return sendError(reply, 404, `${error.message}: /api/docs lists the routes`);
    if (error instanceof HttpException) return sendError(reply, error.getStatus(), error.message);
    this.options.log.error({ err: error, route: reply.request.routeOptions.url }, 'A request failed');
    sendError(reply, 500, "modfleet failed unexpectedly: see the service's log for the cause");
  }
}
