import { Inject, Injectable } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import type { PrismaClient } from '#prisma';
import { getDatabaseTime } from '../database/database-time.js';
import { Database } from '../database/database.js';
import { ProjectionWriter } from '../projection/projection-writer.js';
import { ALL_MODULES, DELETED_STATE } from '../rows.js';
import { STORE_OPTIONS, type StoreOptions } from '../store-options.js';
import { StoreStatus } from '../store-status.js';
import { findSizeCutoff, getMaxHistoryBytes } from './history-size.js';
import { pruneInventory } from './inventory-pruning.js';

const BATCH_ROW_COUNT = 5000;
const SIZE_CHECK_INTERVAL_MS = 60_000;
const EXPIRY_INTERVAL_MS = 3_600_000;

/** The rows of `hub` with a time in (`startTime`, `endTime`]. */
interface Period {
  hub: string;
  startTime: Date;
  endTime: Date;
}

/**
 * Deletes this hub's history beyond the retention period or the size limit, oldest first, in short statements. Each
 * target and total keeps its last expired row, which is still its value at the start of the remaining history.
 */
@Injectable()
export class HistoryPruner {
  private readonly prisma: PrismaClient;
  private isRunning = false;
  /** When to apply the retention period next, in monotonic time. */
  private nextExpiryTime = 0;

  constructor(
    @Inject(STORE_OPTIONS) private readonly options: StoreOptions,
    private readonly database: Database,
    private readonly writer: ProjectionWriter,
    private readonly status: StoreStatus,
  ) {
    this.prisma = database.readPool.prisma;
  }

  /** Runs only on the leader. A failure is reported, and the next run deletes the remaining rows. */
  @Interval(SIZE_CHECK_INTERVAL_MS)
  async pruneHistory(): Promise<void> {
    if (!this.writer.isLeader || this.isRunning) return;
    this.isRunning = true;
    await this.enforceLimits().catch((error: unknown) => {
      this.nextExpiryTime = 0;
      this.status.reportFailure('prune the history', error);
    });
    this.isRunning = false;
  }

  private async enforceLimits(): Promise<void> {
    const { hub, retentionMs, log } = this.options;
    if (performance.now() >= this.nextExpiryTime) {
      await this.deleteHistoryUpTo(new Date(Math.max((await getDatabaseTime(this.prisma)) - retentionMs, 0)));
      this.nextExpiryTime = performance.now() + EXPIRY_INTERVAL_MS;
    }
    const maxBytes = await getMaxHistoryBytes(this.options);
    const cutoffTime = await findSizeCutoff(this.database.readPool, hub, maxBytes);
    if (!cutoffTime) return;
    log.warn(
      { maxBytes, cutoff: cutoffTime },
      'The history exceeds MODFLEET_HISTORY_MAX_SIZE: deleting it up to the cutoff',
    );
    await this.deleteHistoryUpTo(cutoffTime);
  }

  /** Also deletes any rows before `hubs.pruned_to` that remain from an interrupted run. */
  private async deleteHistoryUpTo(time: Date): Promise<void> {
    const { hub } = this.options;
    const { Gap, Hub } = this.prisma.orm.public;
    // `pruned_to` advances before any deletion, so that no query reads a partly deleted period.
    const hubRow = await Hub.where({ name: hub })
      .updateAll(({ prunedTo }, { fns }) => ({
        prunedTo: fns.raw`greatest(${prunedTo}, ${time.toISOString()}::timestamptz)`.returns('pg/timestamptz-date@1'),
      }))
      .first();
    if (!hubRow) return;
    const cutoffTime = hubRow.prunedTo!;
    for (let startTime = new Date(0); startTime < cutoffTime;) {
      if (!this.writer.isLeader) return;
      const endTime = await this.findBatchEnd({ hub, startTime, endTime: cutoffTime });
      await this.deleteSupersededTransitions({ hub, startTime, endTime });
      await this.deleteSupersededTotals({ hub, startTime, endTime });
      startTime = endTime;
    }
    await Gap.where({ hub })
      .where(({ endedAt }) => endedAt.lte(cutoffTime))
      .deleteAndCount();
    await pruneInventory(this.database.readPool, hub, cutoffTime);
  }

  /** The time up to which the period has about `BATCH_ROW_COUNT` transitions or totals, whichever comes first. */
  private async findBatchEnd({ hub, startTime, endTime }: Period): Promise<Date> {
    const { HistoricalTotal, Transition } = this.prisma.orm.public;
    const boundaryTransition = await Transition.where({ hub })
      .where(({ at }) => at.gt(startTime))
      .orderBy(({ at }) => at.asc())
      .select('at')
      .offset(BATCH_ROW_COUNT)
      .first();
    const boundaryTotal = await HistoricalTotal.where({ hub, module: ALL_MODULES })
      .where(({ at }) => at.gt(startTime))
      .orderBy(({ at }) => at.asc())
      .select('at')
      .offset(BATCH_ROW_COUNT)
      .first();
    return new Date(
      Math.min(...[endTime, boundaryTransition?.at ?? endTime, boundaryTotal?.at ?? endTime].map(Number)),
    );
  }

  /** Deletes the predecessor of each transition in the period, then those transitions that record a deletion. */
  private async deleteSupersededTransitions({ hub, startTime, endTime }: Period): Promise<void> {
    const { transitions } = this.prisma.sql.public;
    const deleteStatement = transitions.delete().where((row, fns) =>
      fns.exists(
        transitions
          .as('successor')
          .select('id')
          .where(({ successor }) =>
            fns.and(
              fns.eq(successor.hub, hub),
              fns.gt(successor.at, startTime),
              fns.lte(successor.at, endTime),
              fns.eq(row.transitions.hub, successor.hub),
              fns.eq(row.transitions.module, successor.module),
              fns.eq(row.transitions.cluster, successor.cluster),
              fns.eq(row.transitions.at, successor.from_at),
            ),
          ),
      ),
    );
    await this.prisma.execute(deleteStatement.build());
    await this.prisma.orm.public.Transition.where({ hub, state: DELETED_STATE })
      .where(({ at }) => at.gt(startTime))
      .where(({ at }) => at.lte(endTime))
      .deleteAndCount();
  }

  private async deleteSupersededTotals({ hub, startTime, endTime }: Period): Promise<void> {
    const { HistoricalTotal, Total } = this.prisma.orm.public;
    for (const { module } of await Total.where({ hub }).select('module').all()) {
      const history = HistoricalTotal.where({ hub, module });
      const latestTotal = await history
        .where(({ at }) => at.lte(endTime))
        .orderBy(({ at }) => at.desc())
        .select('at')
        .first();
      if (latestTotal && latestTotal.at > startTime)
        await history.where(({ at }) => at.lt(latestTotal.at)).deleteAndCount();
    }
  }
}
