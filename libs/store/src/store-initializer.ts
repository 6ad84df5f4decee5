import { Injectable, type OnModuleInit } from '@nestjs/common';
import { ServiceError } from '#fleet/service-error.js';
import { Database } from './database/database.js';
import { HubIdentity } from './hub-identity.js';
import { SchemaMigrator } from './migrations/schema-migrator.js';
import { sleepUnlessAborted, waitWithTimeout } from './sleep.js';
import { StoreStatus } from './store-status.js';

/** If the hub is down, reads start after this timeout without verifying its identity. */
const IDENTITY_TIMEOUT_MS = 2000;
/** Delivery must not wait for a long migration, which continues in the background after this timeout. */
const STARTUP_TIMEOUT_MS = 5000;
const POLL_INTERVAL_MS = 500;

/** Migrates the schema at startup, then polls until a leader has synced this hub. */
@Injectable()
export class StoreInitializer implements OnModuleInit {
  constructor(
    private readonly database: Database,
    private readonly identity: HubIdentity,
    private readonly migrator: SchemaMigrator,
    private readonly status: StoreStatus,
  ) {}

  /** Rejects only if the database is incompatible. While it is down, this resolves and polling continues. */
  async onModuleInit(): Promise<void> {
    await waitWithTimeout(this.identity.refreshIdentity(), IDENTITY_TIMEOUT_MS);
    try {
      await waitWithTimeout(this.checkReadiness(), STARTUP_TIMEOUT_MS);
    } catch (error) {
      if (error instanceof ServiceError) {
        this.status.stop();
        throw error;
      }
      this.status.reportFailure('prepare the schema', error);
    }
    void this.pollReadiness();
  }

  private async pollReadiness(): Promise<void> {
    while (!this.status.isReady && (await sleepUnlessAborted(POLL_INTERVAL_MS, this.status.stopSignal))) {
      await this.checkReadiness().catch((error: unknown) => this.status.reportFailure('prepare the schema', error));
    }
  }

  private async checkReadiness(): Promise<void> {
    await this.migrator.migrateSchema();
    const hub = await this.database.readPool.prisma.orm.public.Hub.first({ name: this.status.hub });
    if (hub?.knownFrom && !this.identity.isMismatch(hub.identity)) this.status.isReady = true;
  }
}
