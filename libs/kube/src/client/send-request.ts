import type { Dispatcher } from 'undici';
import type { Clock, Timer } from '../workqueue/clock.js';
import { throwIfCancelled, type WriteOptions } from './api.js';

export interface HttpResponse {
  status: number;
  retryAfter: string | undefined;
  body: string;
}

export interface SendOptions extends WriteOptions {
  clock: Clock;
  /** When the request times out, in monotonic time. */
  deadline: number;
  /** The timeout from which `deadline` was computed. */
  timeoutMs: number;
  /** Receives the body of a 200 response as a stream. Each chunk restarts the timeout. */
  onChunk?(chunk: Buffer): void;
}

/** Sends one HTTP request through undici's handler interface, which allocates no stream per request. */
export function sendRequest(
  dispatcher: Dispatcher,
  request: Dispatcher.DispatchOptions,
  options: SendOptions,
): Promise<HttpResponse> {
  options.signal?.throwIfAborted();
  const handler = new ResponseHandler(request, options);
  dispatcher.dispatch(request, handler);
  return handler.deferredResponse.promise;
}

class ResponseHandler implements Dispatcher.DispatchHandler {
  readonly deferredResponse = Promise.withResolvers<HttpResponse>();
  private readonly chunks: Buffer[] = [];
  private timeoutTimer: Timer;
  private controller?: Dispatcher.DispatchController;
  private abortReason?: Error;
  private status = 0;
  private retryAfter?: string;

  constructor(
    private readonly request: Dispatcher.DispatchOptions,
    private readonly options: SendOptions,
  ) {
    this.timeoutTimer = this.startTimeout(options.deadline - options.clock.monotonicNow());
    options.signal?.addEventListener('abort', this);
  }

  /** The listener for the `abort` event of `options.signal`. */
  handleEvent(): void {
    this.abortRequest(this.options.signal?.reason as Error);
  }

  /** Called when a connection is available. A request that was cancelled or timed out in the pool's queue is not sent. */
  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.abortReason) return controller.abort(this.abortReason);
    try {
      throwIfCancelled(this.options);
    } catch (error) {
      this.abortRequest(error as Error);
    }
  }

  onResponseStart(_: unknown, status: number, headers: Record<string, string | string[] | undefined>): void {
    this.status = status;
    this.retryAfter = headers['retry-after']?.toString();
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    if (!this.options.onChunk || this.status !== 200) return void this.chunks.push(chunk);
    this.timeoutTimer.cancel();
    this.timeoutTimer = this.startTimeout(this.options.timeoutMs);
    try {
      this.options.onChunk(chunk);
    } catch (error) {
      this.abortRequest(error as Error);
    }
  }

  onResponseEnd(): void {
    this.releaseResources();
    const { status, retryAfter } = this;
    this.deferredResponse.resolve({ status, retryAfter, body: Buffer.concat(this.chunks).toString() });
  }

  onResponseError(_: unknown, error: Error): void {
    this.releaseResources();
    this.deferredResponse.reject(error);
  }

  /** The message omits the query string, so that repeated timeouts of a watch are logged once. */
  private startTimeout(delayMs: number): Timer {
    const { request, options } = this;
    return options.clock.setTimeout(() => {
      const [pathname] = request.path.split('?');
      this.abortRequest(new Error(`${request.method} ${pathname} timed out after ${options.timeoutMs} ms`));
    }, delayMs);
  }

  private abortRequest(reason: Error): void {
    this.abortReason = reason;
    this.onResponseError(undefined, reason);
    this.controller?.abort(reason);
  }

  private releaseResources(): void {
    this.timeoutTimer.cancel();
    this.options.signal?.removeEventListener('abort', this);
  }
}
