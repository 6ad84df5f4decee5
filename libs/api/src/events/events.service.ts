import type { ServerResponse } from 'node:http';
import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { HubQuery } from '#contract/queries.js';
import type { FleetChangeEvent } from '#contract/reports.js';
import { ServiceError } from '#fleet/service-error.js';
import { ChangeFeed } from '#store/change-feed.js';
import { FleetRepository } from '#store/repositories/fleet.repository.js';
import { AuthGuard } from '../auth/auth.guard.js';
import { READ_PERMISSION } from '../auth/permission.js';

export const MAX_EVENT_STREAMS = 500;
const MAX_BUFFERED_BYTES = 256 * 1024;
const KEEP_ALIVE_INTERVAL_MS = 10_000;
/** The timeout for the client of a closed stream to read its last frame. */
const CLOSE_TIMEOUT_MS = 10_000;

// Browsers ignore an event without a data field.
const RESYNC_FRAME = Buffer.from('event: resync\ndata: {}\n\n');
const KEEP_ALIVE_FRAME = Buffer.from(': keep-alive\n\n');
const STREAM_HEADERS = { 'content-type': 'text/event-stream', 'cache-control': 'no-store', 'x-accel-buffering': 'no' };

interface EventStream {
  request: FastifyRequest;
  response: ServerResponse;
  /** Undefined for all visible hubs. */
  hub: string | undefined;
}

/** Forwards the store's change feed to clients as server-sent events. */
@Injectable()
export class EventsService implements OnModuleInit, OnModuleDestroy {
  private readonly streams = new Set<EventStream>();
  private cancelSubscription?: () => void;

  constructor(
    private readonly changeFeed: ChangeFeed,
    private readonly repository: FleetRepository,
    private readonly authGuard: AuthGuard,
  ) {}

  onModuleInit(): void {
    this.cancelSubscription = this.changeFeed.addListener((change) => this.broadcastChange(change));
  }

  onModuleDestroy(): void {
    this.cancelSubscription?.();
    for (const stream of this.streams) this.closeStream(stream);
  }

  async openStream(reply: FastifyReply, { hub }: HubQuery): Promise<void> {
    // Throws for an unknown or hidden `hub`, whose stream would be indistinguishable from that of an idle fleet.
    if (hub !== undefined) await this.repository.getSummary({ hub });
    if (this.streams.size >= MAX_EVENT_STREAMS) {
      throw new ServiceError(
        'unavailable',
        `This replica already serves ${MAX_EVENT_STREAMS} event streams: retry later`,
      );
    }
    const stream = { request: reply.request, response: reply.hijack().raw, hub };
    // If the client disconnected during its token review, the 'close' event has already been emitted.
    if (stream.response.destroyed) return;
    this.streams.add(stream);
    stream.response.on('close', () => this.streams.delete(stream));
    stream.response.writeHead(200, STREAM_HEADERS).write(KEEP_ALIVE_FRAME);
    if (reply.request.method === 'HEAD') this.closeStream(stream);
  }

  /** Also closes each stream whose token is no longer authorized. */
  @Interval(KEEP_ALIVE_INTERVAL_MS)
  sendKeepAlives(): void {
    for (const stream of this.streams) {
      this.sendFrame(stream, KEEP_ALIVE_FRAME);
      this.authGuard.authorizeRequest(stream.request, READ_PERMISSION).catch(() => this.closeStream(stream));
    }
  }

  private broadcastChange(change: FleetChangeEvent | 'resync'): void {
    if (this.streams.size === 0) return;
    const frame =
      change === 'resync' ? RESYNC_FRAME : Buffer.from(`event: change\ndata: ${JSON.stringify(change)}\n\n`);
    for (const stream of this.streams) {
      if (change === 'resync' || (stream.hub ?? change.hub) === change.hub) this.sendFrame(stream, frame);
    }
  }

  private sendFrame(stream: EventStream, frame: Buffer): void {
    if (stream.response.writableLength > MAX_BUFFERED_BYTES) this.closeStream(stream, RESYNC_FRAME);
    else stream.response.write(frame);
  }

  private closeStream(stream: EventStream, lastFrame?: Buffer): void {
    if (!this.streams.delete(stream)) return;
    const { response } = stream;
    const timer = setTimeout(() => response.destroy(), CLOSE_TIMEOUT_MS).unref();
    response.on('close', () => clearTimeout(timer)).end(lastFrame);
  }
}
