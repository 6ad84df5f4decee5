import { toTargetKey, type FleetObservation, type TargetObservation } from '#fleet/observation.js';
import { ServiceError } from '#fleet/service-error.js';
import type { PrismaClient } from '#prisma';
import { ConnectionPool } from '../database/connection-pool.js';
import { commitBatch } from './commit-batch.js';
import { acquireFencingToken } from './fencing-token.js';
import { FleetProjection } from './fleet-projection.js';

export interface SimulatedHistory {
  fleet: FleetObservation;
  /** Oldest first, each with the targets that changed at that time. The first has every target. */
  snapshots: { time: number; targets: TargetObservation[] }[];
}

/**
 * Writes a history into the demo's empty database, which the projection writer then continues. No batch advances the
 * watermark, so the writer's first commit records no gap.
 */
export async function backfillHistory(
  url: string,
  hub: string,
  identity: string,
  { fleet, snapshots }: SimulatedHistory,
): Promise<void> {
  const pool = new ConnectionPool(url, { maxConnections: 1, statementTimeoutMs: 60_000 });
  try {
    const request = { hub, identity, isLeader: () => true, hasCluster: () => true };
    const token = await acquireFencingToken(pool.prisma, request);
    const projection = new FleetProjection();
    for (const [name, module] of fleet.modules) projection.setModule(name, module);
    for (const [name, cluster] of fleet.clusters) projection.setCluster(name, cluster);
    for (const { time: snapshotTime, targets } of snapshots) {
      for (const target of targets) projection.setTarget(toTargetKey(target.module, target.cluster), target);
      const batch = projection.takeBatch();
      if (!token || !(await commitBatch(pool, token, batch, { hub: fleet.getHub(), isComplete: false }))) {
        throw new ServiceError('conflict', `Another writer holds the fencing token of hub "${hub}".`);
      }
      batch.setTransitionTime(new Date(snapshotTime).toISOString());
      await backdateLastBatch(pool.prisma, hub, new Date(snapshotTime));
    }
  } finally {
    await pool.close();
  }
}

async function backdateLastBatch(prisma: PrismaClient, hub: string, time: Date): Promise<void> {
  const { HistoricalImage, HistoricalNodes, HistoricalTotal, Hub, Image, Target, Transition } = prisma.orm.public;
  await Transition.where({ hub })
    .where(({ at }) => at.gt(time))
    .updateAndCount({ at: time });
  await Target.where({ hub })
    .where(({ transitionedAt }) => transitionedAt.gt(time))
    .updateAndCount({ transitionedAt: time });
  await HistoricalTotal.where({ hub })
    .where(({ at }) => at.gt(time))
    .updateAndCount({ at: time });
  await HistoricalImage.where({ hub })
    .where(({ at }) => at.gt(time))
    .updateAndCount({ at: time });
  await HistoricalNodes.where({ hub })
    .where(({ at }) => at.gt(time))
    .updateAndCount({ at: time });
  await Image.where({ hub })
    .where(({ createdAt }) => createdAt.gt(time))
    .updateAndCount({ createdAt: time });
  await Hub.where({ name: hub, knownFrom: null }).updateAndCount({ knownFrom: time });
}
