import { afterAll, afterEach, beforeAll, beforeEach } from '@jest/globals';
import { startPostgres, type TestPostgres } from './postgres.js';
import { closeStores } from './stores.js';

export let postgres: TestPostgres;
/** The URL of the current test's database. */
export let url: string;

export const getDatabaseName = (): string => new URL(url).pathname.slice(1);

/** Starts a server for the spec file, and creates a database for each test. It is empty if `isMigrated` is false. */
export function useDatabasePerTest({ isMigrated = true } = {}): void {
  beforeAll(async () => void (postgres = await startPostgres()));
  beforeEach(
    async () => void (url = await (isMigrated ? postgres.createMigratedDatabase() : postgres.createDatabase())),
  );
  afterEach(closeStores);
  afterAll(() => postgres.close());
}
