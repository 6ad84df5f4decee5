import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { startPostgres } from '#test/postgres.js';
import { IMAGE_ENVIRONMENT, IMAGE_NODE_COMMAND, Service } from '#test/service.js';
import type { FleetSize } from './measurement.js';

const PROGRAM_PATH = fileURLToPath(new URL('generated-service.js', import.meta.url));

/** Starts PostgreSQL and the service on a generated hub. Disposing of `stack` stops both. */
export async function startGeneratedService(
  { clusterCount, moduleCount, seed }: FleetSize,
  stack: AsyncDisposableStack,
): Promise<Service> {
  const postgres = stack.adopt(await startPostgres(), (server) => server.close());
  const environment = { DATABASE_URL: await postgres.createDatabase() };
  const args = [clusterCount, moduleCount, seed].map(String);
  const service = new Service(args, { ...IMAGE_ENVIRONMENT, ...environment }, PROGRAM_PATH, IMAGE_NODE_COMMAND);
  stack.defer(async () => void (await service.stop('SIGKILL')));
  await service.waitUntilListening();
  return service;
}

/** Throws if `service` lost the Lease and acquired it again. */
export function assertLeaseAcquiredOnce(service: Service): void {
  const acquisitionCount = service.output.filter((line) => line.includes('"msg":"Started leading"')).length;
  assert.equal(acquisitionCount, 1, `The service acquired the Lease ${acquisitionCount} times, expected 1`);
}
