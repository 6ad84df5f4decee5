import { setTimeout as sleep } from 'node:timers/promises';
import { RESPONSE_TTL_MS } from '#api/responses/response-cache.js';
import type { Manifest } from '#fleet/model/object.js';
import { HttpClient } from './http-client.js';
import { runSequentially, measureMs, type BenchmarkOptions, type Measurement } from './measurement.js';

/** A running service, and the names that requests to it use. */
export interface ServedFleet {
  url: string;
  token?: string;
  /** A change of a module that has a target on `cluster`. */
  editedModule: Manifest;
  cluster: string;
  kernel: string;
}

function listRoutes({ editedModule, cluster, kernel }: ServedFleet): string[] {
  const [module, at] = [editedModule.metadata.name, `at=${new Date().toISOString()}`];
  return [
    ...['/summary', `/summary?${at}`, '/modules', `/modules/${module}`, `/modules/${module}/readiness`],
    ...['/clusters', '/clusters?state=Failed', '/clusters?search=099', `/clusters/${cluster}`],
    ...['/targets', '/targets?limit=1000', `/targets?module=${module}`, `/targets?cluster=${cluster}`],
    ...['/targets?state=Failed', '/targets?reason=ApplyFailed', `/targets?kernel=${kernel}`, '/targets?silenced=false'],
    ...['/targets?labelSelector=ring=canary,region!=region-3', `/targets?${at}`, '/targets/counts'],
    ...[`/targets/${module}/${cluster}`, `/targets/${module}/${cluster}/nodes`],
    ...['/targets?format=csv', '/map', '/problems', '/kernels', '/kernels?kernel=6.12.0'],
    ...['/images', `/images?${at}`, `/images/nodes?image=${module}`, `/modules/${module}/revisions`],
    ...[`/targets?image=${module}`, `/targets?image=${module}&${at}`, '/targets?revision=00000000'],
    ...[`/preflight?kernel=${kernel}`, `/modules/${module}/rollout`, '/silences', '/windows'],
    ...['/history', `/history?module=${module}`, `/history?cluster=${cluster}`, '/history/states'],
  ];
}

/** Latency of the routes and filters that any fleet serves, and of `extraRoutes`, with one request at a time. */
export function benchmarkRoutes(
  fleet: ServedFleet,
  { repeatCount, logProgress }: BenchmarkOptions,
  extraRoutes: string[] = [],
): Promise<Measurement[]> {
  logProgress('Routes');
  const client = new HttpClient(fleet.url, fleet);
  const requests = [...listRoutes(fleet), ...extraRoutes].map((route): [string, () => Promise<string>] => [
    `GET ${route.replace(/\bat=.*/, 'at=…')}`,
    () => client.sendRequest(`/api/v1${route}`),
  ]);
  requests.push(
    ['GET /metrics', () => client.sendRequest('/metrics')],
    ['POST /plan', () => client.sendRequest('/api/v1/plan', 'POST', JSON.stringify(fleet.editedModule))],
  );
  return runSequentially(requests.length, async (index) => {
    const [name, sendRequest] = requests[index]!;
    // The pause expires the response cache.
    const product = await runSequentially(repeatCount, () => sleep(RESPONSE_TTL_MS).then(() => measureMs(sendRequest)));
    return { name: `\`${name}\``, unit: 'ms', product };
  });
}
