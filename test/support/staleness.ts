import assert from 'node:assert/strict';
import { waitUntil } from './wait-until.js';
import type { Freshness, Service } from './service.js';

const ROUTES = [
  ...['/summary', '/modules', '/modules/gpu', '/clusters', '/clusters/a', '/targets', '/targets/gpu/a'],
  ...['/problems', '/kernels', '/history', '/map'],
];

/** Waits until every route returns `stale: true`, and asserts that none was fresh 30 s or more after `lostAt`. */
export async function expectStale(service: Service, lostAt: number, fault: string): Promise<void> {
  let lastFreshAt = lostAt;
  await waitUntil(async () => {
    const requestedAt = Date.now();
    if ((await service.get<Freshness>('/summary')).stale) return;
    lastFreshAt = requestedAt;
    throw new Error('/summary returns stale: false');
  }, 60_000);
  assert.ok(lastFreshAt - lostAt < 30_000, `/summary was fresh ${lastFreshAt - lostAt} ms after the fault`);
  logElapsedTime(`${fault}: stale`, lostAt);
  for (const route of ROUTES) assert.equal((await service.get(route)).stale, true, route);
  // The alert ModfleetViewStale fires as soon as this metric is 1.
  await waitUntil(async () => assert.equal(await service.getMetric('modfleet_stale'), 1));
  for (const probe of ['healthz', 'readyz']) assert.equal((await fetch(`${service.url}/${probe}`)).status, 200, probe);
}

/** Prints the seconds elapsed since `startTime`, if MODFLEET_TEST_TIMES is set. */
export function logElapsedTime(step: string, startTime: number): void {
  if (!process.env.MODFLEET_TEST_TIMES) return;
  const elapsedSeconds = ((Date.now() - startTime) / 1000).toFixed(1);
  process.stderr.write(`${step} after ${elapsedSeconds} s\n`);
}
