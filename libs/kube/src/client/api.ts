export interface Resource {
  readonly group: string;
  readonly version: string;
  readonly plural: string;
}

export interface ObjectRef {
  name: string;
  namespace?: string;
}

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectRef & { uid?: string; resourceVersion?: string };
}

export interface ListScope {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export interface ConnectionAffinity {
  /**
   * Requests with the same signal use one connection sequentially, so a TCP load balancer sends them to the same API
   * server. Aborting the signal closes the connection.
   */
  connection?: AbortSignal;
}

export interface ListOptions extends ListScope, ConnectionAffinity {
  limit?: number;
  continue?: string;
  /** With `resourceVersionMatch`, lets the API server respond from its watch cache. Default: a consistent read. */
  resourceVersion?: string;
  resourceVersionMatch?: 'NotOlderThan';
}

export interface ListPage<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

export interface WatchRequest<T> extends ConnectionAffinity {
  resourceVersion: string;
  /** The server closes the watch after this duration. */
  timeoutSeconds: number;
  signal: AbortSignal;
  onEvent(event: WatchEvent<T>): void;
}

export interface WriteOptions {
  /**
   * Cancels the write, its retries and its Retry-After delay, and rejects with `signal.reason`. The server may still
   * apply a request that was already sent.
   */
  signal?: AbortSignal;
  /**
   * Called immediately before each attempt is sent; false cancels the write. `signal` alone is insufficient when a
   * timer aborts it: a process that resumes from suspension can run a retry before that timer.
   */
  isAllowed?(): boolean;
}

export interface CreateOptions extends WriteOptions {
  /** Posts the object to this subresource of the existing object of the same name. */
  subresource?: 'eviction';
}

export interface UpdateOptions extends WriteOptions {
  subresource?: 'status';
}

export interface Preconditions {
  uid: string;
  resourceVersion?: string;
}

/** An error response from the API server. Any other error means that no valid response was received. */
export class KubeError extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

/** The `reason` of a 404 for the resource type, as opposed to one object. */
export const TYPE_NOT_SERVED = 'TypeNotServed';

export function hasStatus(error: unknown, ...statuses: number[]): error is KubeError {
  return error instanceof KubeError && statuses.includes(error.status);
}

/** A rejection handler for a request whose object may already be deleted. */
export function ignoreNotFound(error: unknown): void {
  if (!hasStatus(error, 404)) throw error;
}

export function throwIfCancelled(options: WriteOptions = {}): void {
  const isAllowed = options.isAllowed?.() ?? true;
  options.signal?.throwIfAborted();
  if (!isAllowed) throw new Error('The write was cancelled: this replica is no longer allowed to write');
}

/** A Kubernetes API server: a real one, or the simulator's in-memory hub. Every request has a timeout. */
export interface KubeApi {
  /** Returns undefined if the object does not exist. Rejects if the type is not served. */
  get<T extends KubeObject>(resource: Resource, ref: ObjectRef): Promise<T | undefined>;
  list<T extends KubeObject>(resource: Resource, options: ListOptions): Promise<ListPage<T>>;
  /** Resolves when the server closes the watch cleanly. Rejects on an ERROR event, such as a 410. */
  watch<T extends KubeObject>(resource: Resource, scope: ListScope, request: WatchRequest<T>): Promise<void>;
  create<T extends KubeObject>(resource: Resource, object: T, options?: CreateOptions): Promise<T>;
  replace<T extends KubeObject>(resource: Resource, object: T, options?: UpdateOptions): Promise<T>;
  /** Applies a JSON merge patch. A `metadata.resourceVersion` or `metadata.uid` in `patch` is a precondition. */
  patch<T extends KubeObject>(resource: Resource, ref: ObjectRef, patch: object, options?: UpdateOptions): Promise<T>;
  /** Server-side apply without force: rejects with 409 if another field manager set a field to a different value. */
  apply<T extends KubeObject>(resource: Resource, object: T, options?: WriteOptions): Promise<T>;
  delete(resource: Resource, ref: ObjectRef, preconditions: Preconditions, options?: WriteOptions): Promise<void>;
}
