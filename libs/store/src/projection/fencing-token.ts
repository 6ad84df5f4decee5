import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ServiceError } from '#fleet/service-error.js';
import type { PrismaClient } from '#prisma';
import { getDatabaseTime } from '../database/database-time.js';
import { STALE_AFTER_MS } from '../rows.js';

/** Authorizes writes to a hub's rows. It is valid until another token is acquired. */
export interface FencingToken {
  hub: string;
  writerId: string;
  /** The number of committed batches. It differs from `hubs.batch` if a crash or a restore lost any. */
  batchCount: number;
  /** The database's clock minus the local monotonic one. It is a lower bound, so `observed_at` is never too late. */
  clockOffsetMs: number;
  /** True after acquisition or a stalled commit, until a commit advances `hubs.observed_at` and inserts a `gaps` row. */
  hasOpenGap: boolean;
}

export interface TokenRequest {
  hub: string;
  identity: string;
  hasCluster(name: string): boolean;
  isLeader(): boolean;
}

interface TokenHolder {
  writerId: string;
  batchCount: number;
  writtenAt: Date;
}

/** Most hubs manage themselves under this name, so it does not identify a hub. */
const SELF_MANAGED_CLUSTER = 'local-cluster';
/** Longer than the leader's `HEARTBEAT_INTERVAL_MS`. */
const HEARTBEAT_WAIT_MS = 3000;

/** Returns undefined if leadership was lost, another writer acquired the token first, or the previous hub may still be running. */
export async function acquireFencingToken(
  prisma: PrismaClient,
  request: TokenRequest,
): Promise<FencingToken | undefined> {
  const { hub, identity } = request;
  const { Hub } = prisma.orm.public;
  const holder = await Hub.first({ name: hub });
  const now = await getDatabaseTime(prisma);
  const clockOffsetMs = now - performance.now();
  if (holder && holder.identity !== identity && !(await isRestoredHub(prisma, request, holder, now))) return undefined;
  // If the process is suspended after this check, a new leader replaces `holder`, and the write below matches no row.
  if (!request.isLeader()) return undefined;

  const writerId = randomUUID();
  const tokenFields = { identity, writerId, batchCount: 0 };
  const hubRow = holder
    ? await Hub.where({ name: hub, writerId: holder.writerId })
        .updateAll(({ writtenAt }, { fns }) => ({
          ...tokenFields,
          writtenAt: fns.raw`greatest(${writtenAt}, now())`.returns('pg/timestamptz-date@1'),
        }))
        .first()
    : await Hub.upsert({ create: { name: hub, ...tokenFields, writtenAt: new Date(now) }, update: {} });
  return hubRow?.writerId === writerId ? { hub, writerId, batchCount: 0, clockOffsetMs, hasOpenGap: true } : undefined;
}

/**
 * A hub that was restored from a backup has a new identity, and the clusters of a hub whose heartbeat has stopped.
 * Throws a conflict if `holder` is certainly a different hub.
 */
async function isRestoredHub(
  prisma: PrismaClient,
  request: TokenRequest,
  holder: TokenHolder,
  now: number,
): Promise<boolean> {
  const { hub } = request;
  const { Cluster, Hub } = prisma.orm.public;
  const storedClusters = await Cluster.where({ hub })
    .where(({ name }) => name.neq(SELF_MANAGED_CLUSTER))
    .select('name')
    .all();
  if (storedClusters.length > 0 && !storedClusters.some(({ name }) => request.hasCluster(name))) {
    const hint = 'set a different MODFLEET_HUB, or release the name as docs/database.md describes';
    throw new ServiceError('conflict', `Another hub, with other clusters, is "${hub}" in this database: ${hint}.`);
  }
  if (now - holder.writtenAt.getTime() > STALE_AFTER_MS) return true;
  await sleep(HEARTBEAT_WAIT_MS, undefined, { ref: false });
  const currentHolder = await Hub.first({ name: hub });
  if (currentHolder?.writerId !== holder.writerId || currentHolder.batchCount === holder.batchCount) return false;
  throw new ServiceError(
    'conflict',
    `Another hub is writing to this database as "${hub}": give each its own MODFLEET_HUB.`,
  );
}
