import { Injectable } from '@nestjs/common';
import { MODULES } from '#fleet/model/names.js';
import { hasStatus, type KubeObject } from '#kube/client/api.js';
import { EVENTS } from '#kube/client/resources.js';
import { Clock } from '#kube/workqueue/clock.js';
import { WorkQueue } from '#kube/workqueue/work-queue.js';
import { ControllerConfig } from '../controller-config.js';
import { WriteGate } from '../write-gate.js';

export interface ModuleEvent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

interface InvolvedModule {
  name: string;
  uid: string;
}

/** The queue's backoff spreads these attempts over about three minutes, which outlasts a restart of the API server. */
const MAX_ATTEMPTS = 14;
const MAX_PENDING_EVENTS = 1000;

/** Creates Kubernetes Events for modules, asynchronously and with retries. */
@Injectable()
export class EventRecorder {
  readonly #queue: WorkQueue;
  /** By Event name. Every attempt uses the same name, so the API server rejects a duplicate. */
  readonly #pendingEvents = new Map<string, { module: string; manifest: KubeObject }>();

  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly writeGate: WriteGate,
  ) {
    this.#queue = new WorkQueue({
      clock,
      concurrency: 4,
      handler: (name, failureCount) => this.#sendEvent(name, failureCount + 1),
    });
  }

  recordEvent(module: InvolvedModule, event: ModuleEvent): void {
    if (this.#pendingEvents.size >= MAX_PENDING_EVENTS)
      return this.#logDroppedEvent(module.name, new Error(`${MAX_PENDING_EVENTS} Events are already pending`));
    const manifest = buildEvent(module, event, this.clock.now());
    this.#pendingEvents.set(manifest.metadata.name, { module: module.name, manifest });
    this.#queue.add(manifest.metadata.name, module.name);
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }

  async #sendEvent(name: string, attempt: number): Promise<void> {
    const { module, manifest } = this.#pendingEvents.get(name)!;
    try {
      // A hub outage also ends the write session, so the Event is retried until the next one.
      const writeOptions = this.writeGate.getWriteOptions();
      if (!writeOptions) throw new Error('This replica has no write session');
      await this.config.api.create(EVENTS, manifest, writeOptions);
    } catch (error) {
      const isAlreadyStored = hasStatus(error, 409) && error.reason === 'AlreadyExists';
      if (!isAlreadyStored && attempt < MAX_ATTEMPTS) throw error;
      if (!isAlreadyStored) this.#logDroppedEvent(module, error);
    }
    this.#pendingEvents.delete(name);
  }

  #logDroppedEvent(module: string, err: unknown): void {
    this.config.log.warn({ module, err }, 'Cannot record an Event');
  }
}

/** Kubernetes stores the Events of cluster-scoped objects in the namespace `default`. */
function buildEvent({ name, uid }: InvolvedModule, event: ModuleEvent, now: number): KubeObject {
  const timestamp = new Date(now).toISOString();
  const manifest = {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: `${name}.${process.hrtime.bigint().toString(16)}`, namespace: 'default' },
    involvedObject: { apiVersion: MODULES.apiVersion, kind: MODULES.kind, name, uid },
    source: { component: 'modfleet' },
    firstTimestamp: timestamp,
    lastTimestamp: timestamp,
    count: 1,
    ...event,
  };
  return manifest;
}
