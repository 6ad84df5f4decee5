import { hash } from 'node:crypto';
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { mkdir, mkdtempDisposable, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pino } from 'pino';
import { PostgresServer } from '#store/embedded/postgres-server.js';
import { REPOSITORY_ROOT } from './repository.js';

/** This source file defines PostgreSQL's major version and initdb's flags, so its hash is the cache key. */
const SERVER_SOURCE = readFileSync(join(REPOSITORY_ROOT, 'libs/store/src/embedded/postgres-server.ts'));
const TEMPLATE_DIRECTORY = join(REPOSITORY_ROOT, 'node_modules/.cache/initdb', hash('sha1', SERVER_SOURCE));

/** Fills `dataDir` with a cached result of initdb, which takes a second of CPU time. */
export async function copyPostgresTemplate(dataDir: string): Promise<void> {
  if (!existsSync(TEMPLATE_DIRECTORY)) await createTemplate();
  cpSync(TEMPLATE_DIRECTORY, join(dataDir, 'postgres'), { recursive: true });
}

/** Concurrent workers use separate staging directories, and only the first rename succeeds. */
async function createTemplate(): Promise<void> {
  await mkdir(dirname(TEMPLATE_DIRECTORY), { recursive: true });
  await using stagingDirectory = await mkdtempDisposable(`${TEMPLATE_DIRECTORY}.`);
  const server = new PostgresServer(stagingDirectory.path, pino({ level: 'silent' }));
  await server.start().finally(() => server.close());
  await rename(join(stagingDirectory.path, 'postgres'), TEMPLATE_DIRECTORY).catch((error: unknown) => {
    if (!existsSync(TEMPLATE_DIRECTORY)) throw error;
  });
}
