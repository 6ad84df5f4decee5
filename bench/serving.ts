import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { MODULES } from '#fleet/model/names.js';
import type { BenchmarkEnvironment } from './environment.js';
import { HttpClient } from './http-client.js';
import {
  getQuantile,
  runSequentially,
  measureMs,
  unzipSamples,
  type BenchmarkOptions,
  type Measurement,
} from './measurement.js';

const CONNECTION_COUNT = 32;
const LOAD_DURATION_MS = 2000;
const REVIEW_COUNT = 5000;

/** Throughput of the routes that every client polls. Baseline: a bare Fastify route with the same body. */
export function benchmarkThroughput(
  environment: BenchmarkEnvironment,
  { repeatCount, logProgress }: BenchmarkOptions,
): Promise<Measurement[]> {
  const baselineClient = new HttpClient(environment.baselineServers.url);
  const routes = ['/summary', '/modules'];
  return runSequentially(routes.length, async (index) => {
    logProgress(`Load on ${routes[index]}`);
    const path = `/api/v1${routes[index]}`;
    await baselineClient.sendRequest('/body', 'PUT', await environment.restClient.sendRequest(path));
    const [, ...runs] = await runSequentially(repeatCount + 1, async () => ({
      product: await measureRequestRate(environment.restClient, path),
      baseline: await measureRequestRate(baselineClient, '/body'),
    }));
    const { product, baseline } = unzipSamples(runs);
    return { name: `\`GET ${routes[index]}\``, unit: 'requests/s', product, baseline, goal: { min: 0.63 } };
  });
}

async function measureRequestRate(client: HttpClient, path: string): Promise<number> {
  const endTime = performance.now() + LOAD_DURATION_MS;
  let responseCount = 0;
  const sendRequests = async (): Promise<void> => {
    for (; performance.now() < endTime; responseCount++) await client.sendRequest(path);
  };
  await Promise.all(Array.from({ length: CONNECTION_COUNT }, sendRequests));
  return (responseCount * 1000) / LOAD_DURATION_MS;
}

/** Admission latency for an edit of a delivered module. Baseline: a bare HTTPS echo of the same review. */
export async function benchmarkAdmission(
  environment: BenchmarkEnvironment,
  { repeatCount, logProgress }: BenchmarkOptions,
): Promise<Measurement> {
  logProgress('Admission');
  const { ca } = environment.hub.kube.certificates;
  const webhookClient = new HttpClient(`https://127.0.0.1:${environment.hub.service.webhookPort}`, { ca });
  const echoClient = new HttpClient(environment.baselineServers.echoUrl, { ca });
  const sendReview = (client: HttpClient, body: string): Promise<string> =>
    client.sendRequest('/admission/validate', 'POST', body);
  const oldObject = (await environment.hub.api.get(MODULES, { name: 'driver-0' }))!;
  const buildReview = (version: number): string => {
    const object = { ...oldObject, spec: environment.buildModule('driver-0', version).spec };
    const kind = { group: MODULES.group, version: MODULES.version, kind: MODULES.kind };
    const request = { uid: randomUUID(), kind, name: 'driver-0', operation: 'UPDATE', object, oldObject };
    return JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request });
  };
  assert.match(await sendReview(webhookClient, buildReview(0)), /"allowed":true/);
  // Requests alternate between the two servers, so that scheduling delays, which determine the p99, affect both equally.
  const [, ...runs] = await runSequentially(repeatCount + 1, async (repeatIndex) => {
    const pairs = await runSequentially(REVIEW_COUNT, async (index) => {
      const body = buildReview(repeatIndex * REVIEW_COUNT + index);
      return {
        product: await measureMs(() => sendReview(webhookClient, body)),
        baseline: await measureMs(() => sendReview(echoClient, body)),
      };
    });
    const { product, baseline } = unzipSamples(pairs);
    return { product: getQuantile(product, 0.99), baseline: getQuantile(baseline, 0.99) };
  });
  const { product, baseline } = unzipSamples(runs);
  return { name: 'Admission review, p99', unit: 'ms', product, baseline, goal: { max: 1.2 } };
}
