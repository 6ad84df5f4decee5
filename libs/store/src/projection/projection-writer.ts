import { setImmediate } from 'node:timers/promises';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { parseTargetKey, type FleetObservation, type FleetRecorder, type ObservationKind } from '#fleet/observation.js';
import { Database } from '../database/database.js';
import { HubIdentity } from '../hub-identity.js';
import { SchemaMigrator } from '../migrations/schema-migrator.js';
import { sleepUnlessAborted } from '../sleep.js';
import { StoreStatus } from '../store-status.js';
import type { Batch } from './batch.js';
import { commitBatch } from './commit-batch.js';
import { DirtyKeyBuffer, MAX_BATCH_ROWS } from './dirty-key-buffer.js';
import { acquireFencingToken, type FencingToken } from './fencing-token.js';
import type { FleetProjection } from './fleet-projection.js';
import { loadProjection } from './load-projection.js';

/** One period of leadership. */
interface WriteSession {
  fleet: FleetObservation;
  isLeader: () => boolean;
  abortController: AbortController;
  /** Undefined between attempts, since each attempt starts with every key. */
  dirtyKeys?: DirtyKeyBuffer;
  /** True from a failed attempt until the next successful write. */
  isLagging: boolean;
  /** How long the current attempt took to load the projection. Reset by a successful write. */
  loadDurationMs: number;
}

const OBSERVATION_KINDS: ObservationKind[] = ['clusters', 'targets', 'modules'];
/** About 2 ms of work, after which requests and watch events are served. */
const UPDATES_PER_TIME_SLICE = 50;
const HEARTBEAT_INTERVAL_MS = 2000;
const RETRY_DELAY_MS = 500;
/** Limits the CPU time spent on reloading from a database that rejects writes, as with a full disk. */
const RETRY_DELAY_PER_LOAD_MS = 4;
const MAX_LOAD_DURATION_MS = 2500;

/** Keeps the database equal to the leader's fleet. After any failure, it acquires a new token and compares every row. */
@Injectable()
export class ProjectionWriter implements FleetRecorder, OnApplicationShutdown {
  private session?: WriteSession;

  constructor(
    private readonly database: Database,
    private readonly identity: HubIdentity,
    private readonly migrator: SchemaMigrator,
    private readonly status: StoreStatus,
  ) {}

  get isLeader(): boolean {
    return this.session?.isLeader() ?? false;
  }

  /** True if this process is the leader and its last write failed. */
  get isLagging(): boolean {
    return this.session?.isLagging ?? false;
  }

  start(fleet: FleetObservation, isLeader: () => boolean): void {
    this.stop();
    const abortController = new AbortController();
    const signal = AbortSignal.any([abortController.signal, this.status.stopSignal]);
    this.session = {
      fleet,
      abortController,
      isLeader: () => !signal.aborted && isLeader(),
      isLagging: false,
      loadDurationMs: 0,
    };
    void this.runSession(this.session, signal);
  }

  markDirty(kind: ObservationKind, key: string): void {
    this.session?.dirtyKeys?.markDirty(kind, key);
  }

  /** Makes the leader commit its watermark, together with any pending changes. */
  @Interval(HEARTBEAT_INTERVAL_MS)
  requestHeartbeat(): void {
    this.session?.dirtyKeys?.requestFlush();
  }

  stop(): void {
    this.session?.abortController.abort();
    // Wakes the write loop, so that it exits.
    this.session?.dirtyKeys?.requestFlush();
    this.session = undefined;
  }

  onApplicationShutdown(): void {
    this.stop();
  }

  private async runSession(session: WriteSession, signal: AbortSignal): Promise<void> {
    do {
      session.loadDurationMs = 0;
      try {
        if (session.isLeader()) await this.runAttempt(session);
      } catch (error) {
        session.isLagging = true;
        if (!signal.aborted) this.status.reportFailure('record the fleet', error);
      }
      session.dirtyKeys = undefined;
    } while (await sleepUnlessAborted(RETRY_DELAY_MS + RETRY_DELAY_PER_LOAD_MS * session.loadDurationMs, signal));
  }

  private async runAttempt(session: WriteSession): Promise<void> {
    const { prisma } = this.database.writePool;
    const { hub } = this.status;
    const { fleet, isLeader } = session;
    const [identity] = await Promise.all([this.identity.fetchIdentity(), this.migrator.migrateSchema()]);
    const hasCluster = (name: string): boolean => fleet.clusters.has(name);
    const token = await acquireFencingToken(prisma, { hub, identity, isLeader, hasCluster });
    if (!token) return;
    const loadStartTime = performance.now();
    const projection = await loadProjection(prisma, hub);
    session.loadDurationMs = Math.min(performance.now() - loadStartTime, MAX_LOAD_DURATION_MS);
    await fleet.initialSync;
    const dirtyKeys = (session.dirtyKeys = collectAllKeys(fleet, projection));
    while (isLeader() && (await this.writeChanges(session, token, projection, dirtyKeys))) {
      await dirtyKeys.waitUntilDue();
    }
  }

  /** Writes one consistent snapshot of the fleet. Modules and the watermark are written last, as they imply the other rows. */
  private async writeChanges(
    session: WriteSession,
    token: FencingToken,
    projection: FleetProjection,
    dirtyKeys: DirtyKeyBuffer,
  ): Promise<boolean> {
    const hub = session.fleet.getHub();
    const { keys, isFlushRequested } = dirtyKeys.takeKeys();
    const updates = captureUpdates(session.fleet, projection, keys);
    for (let batch: Batch | undefined = await buildBatch(projection, updates); batch;) {
      const isComplete = updates.length === 0;
      if (!session.isLeader()) return false;
      // The next batch is built during the commit. It has other targets, so it does not depend on this commit's `committedAt`.
      const [isTokenValid, nextBatch]: [boolean, Batch | undefined] = await Promise.all([
        (batch.isEmpty && !isFlushRequested) || commitBatch(this.database.writePool, token, batch, { hub, isComplete }),
        isComplete ? undefined : setImmediate().then(() => buildBatch(projection, updates)),
      ]);
      if (!isTokenValid) return false;
      batch = nextBatch;
    }
    session.isLagging = false;
    session.loadDurationMs = 0;
    if (!token.hasOpenGap) this.status.isReady = true;
    return true;
  }
}

/** Removes up to `MAX_BATCH_ROWS` of `updates`, and returns their writes. */
async function buildBatch(projection: FleetProjection, updates: (() => void)[]): Promise<Batch> {
  for (const [index, applyUpdate] of updates.splice(0, MAX_BATCH_ROWS).entries()) {
    applyUpdate();
    if ((index + 1) % UPDATES_PER_TIME_SLICE === 0) await setImmediate();
  }
  return projection.takeBatch();
}

/** A buffer in which every key of the fleet and of the stored rows is dirty. */
function collectAllKeys(fleet: FleetObservation, projection: FleetProjection): DirtyKeyBuffer {
  const dirtyKeys = new DirtyKeyBuffer();
  for (const kind of OBSERVATION_KINDS) {
    for (const keys of [fleet[kind].keys(), projection.getKeys(kind)]) {
      for (const key of keys) dirtyKeys.markDirty(kind, key);
    }
  }
  dirtyKeys.requestFlush();
  return dirtyKeys;
}

/** Captures the current value of each key. A cluster is grouped with its targets, so that its row is written once. */
function captureUpdates(
  fleet: FleetObservation,
  projection: FleetProjection,
  keys: Record<ObservationKind, string[]>,
): (() => void)[] {
  const updatesByCluster = new Map<string, (() => void)[]>();
  for (const name of keys.clusters) {
    updatesByCluster.set(name, [projection.setCluster.bind(projection, name, fleet.clusters.get(name))]);
  }
  for (const key of keys.targets) {
    const [, cluster] = parseTargetKey(key);
    const applyUpdate = projection.setTarget.bind(projection, key, fleet.targets.get(key));
    updatesByCluster.getOrInsertComputed(cluster, () => []).push(applyUpdate);
  }
  const moduleUpdates = keys.modules.map((name) =>
    projection.setModule.bind(projection, name, fleet.modules.get(name)),
  );
  return [...updatesByCluster.values(), moduleUpdates].flat();
}
