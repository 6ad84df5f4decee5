import assert from 'node:assert/strict';
import pLimit from 'p-limit';
import { POLICY_WAIT_MS } from '#controller/rollout/rollout-reconciler.js';
import { AGENT_WORK_NAME } from '#fleet/agent/names.js';
import { WORKS } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { BenchmarkEnvironment, getResourcePath } from './environment.js';
import { HttpClient } from './http-client.js';
import { getMedian, runSequentially, measureMs, type BenchmarkOptions, type Measurement } from './measurement.js';
import { getModuleName } from './objects.js';
import { createFailureHandler } from './report.js';
import { benchmarkUrgentChange } from './urgent.js';

const CONCURRENCY_LEVELS = [16, 64];
/** The works are verified after the timer has stopped, and the API server's cache may lag by this much. */
const CACHE_LAG_MS = 30_000;
const ROUNDS_PER_REPEAT = 3;

/**
 * Time from creating a module, and from changing its image, until the last work is written. The modules have no policy,
 * so each change first waits `POLICY_WAIT_MS`, which is subtracted and reported separately.
 */
export async function benchmarkFanOut(options: BenchmarkOptions): Promise<Measurement[]> {
  const { clusterCount, repeatCount, seed, logProgress } = options;
  const measurements: Measurement[] = [
    { name: 'Configured wait for a policy, excluded from fan-out and update', unit: 'ms', product: [POLICY_WAIT_MS] },
  ];
  for (const fleetSize of new Set([Math.min(1000, clusterCount), clusterCount])) {
    await BenchmarkEnvironment.withEnvironment(seed, async (environment) => {
      logProgress(`Adding ${fleetSize} clusters`);
      await environment.startService();
      await environment.addClusters(fleetSize);
      await environment.waitForSummary((summary) => summary.clusters === fleetSize);
      measurements.push(await measureFirstDelivery(environment), ...(await measureRounds(environment, options)));
      logProgress('An urgent change during a fan-out');
      measurements.push(...(await benchmarkUrgentChange(environment, ROUNDS_PER_REPEAT * repeatCount)));
    }).catch(createFailureHandler(measurements, options));
  }
  return measurements;
}

/** Creates every cluster's agent work, so that no later round includes it. */
async function measureFirstDelivery(environment: BenchmarkEnvironment): Promise<Measurement> {
  const durationMs = (await measureDelivery(environment, 'first', 1)) - POLICY_WAIT_MS;
  const { clusterCount } = environment;
  const endTime = Date.now();
  const agentWorks = await environment.waitForWorks(AGENT_WORK_NAME, '', CACHE_LAG_MS);
  assert(
    agentWorks.every(({ metadata }) => Date.parse(metadata.creationTimestamp!) <= endTime),
    'An agent work was created after the timer stopped',
  );
  return {
    name: `First delivery, which creates the agent works and waits for them, ${clusterCount} clusters`,
    unit: 's',
    product: [durationMs / 1000],
  };
}

async function measureRounds(
  environment: BenchmarkEnvironment,
  { repeatCount, logProgress }: BenchmarkOptions,
): Promise<Measurement[]> {
  const roundCount = ROUNDS_PER_REPEAT * repeatCount;
  const runs = await runSequentially(roundCount, (roundIndex) => {
    logProgress(`Fan-out and update, ${environment.clusterCount} clusters, ${roundIndex + 1} of ${roundCount}`);
    return measureRound(environment, getModuleName(roundIndex));
  });
  const agentWorks = await environment.waitForWorks(AGENT_WORK_NAME);
  assert(
    agentWorks.every(({ metadata }) => metadata.generation === 1),
    'An agent work was updated during a timed round',
  );
  return ['Fan-out', 'Update'].map((name, stepIndex) => {
    const [product, ...baselines] = [0, 1, 2].map((writerIndex) =>
      runs.map((run) => run[stepIndex]![writerIndex]! / 1000),
    );
    const baseline = baselines.sort((a, b) => getMedian(a) - getMedian(b))[0];
    return {
      name: `${name}, ${environment.clusterCount} clusters`,
      unit: 's',
      product: product!,
      baseline,
      goal: { max: 1.2 },
    };
  });
}

/** Returns, for the create and for the update, the duration of the service and of each baseline. */
async function measureRound(environment: BenchmarkEnvironment, name: string): Promise<number[][]> {
  const resourceVersions = new Map<string, string | undefined>();
  const durationsMs = await runSequentially(2, async (stepIndex) => {
    const expectedWriteCount = (await environment.getWriteCount()) + environment.clusterCount;
    const product = (await measureDelivery(environment, name, stepIndex + 1)) - POLICY_WAIT_MS;
    const works = await environment.waitForWorks(name, `${name}:v${stepIndex + 1}-`, CACHE_LAG_MS);
    assert.equal(await environment.getWriteCount(), expectedWriteCount);
    const baselines = await runSequentially(CONCURRENCY_LEVELS.length, (index) =>
      measureBaselineWrites(environment, works, CONCURRENCY_LEVELS[index]!, resourceVersions),
    );
    return [product, ...baselines];
  });
  // More stored objects make the API server's garbage collections longer and rarer, until one dominates a step.
  await pLimit(32).map(resourceVersions.keys(), (path) => environment.kubeClient.sendRequest(path, 'DELETE'));
  return durationsMs;
}

async function measureDelivery(environment: BenchmarkEnvironment, name: string, version: number): Promise<number> {
  await environment.forceGarbageCollection();
  const initialWriteCount = await environment.getWriteCount();
  return measureMs(() =>
    environment.hub
      .apply(environment.buildModule(name, version))
      .then(() => environment.waitForWriteCount(initialWriteCount + environment.clusterCount)),
  );
}

/** Writes copies of `works` with the service's account, under a name and label that the service does not watch. */
async function measureBaselineWrites(
  environment: BenchmarkEnvironment,
  works: ManifestWork[],
  concurrency: number,
  resourceVersions: Map<string, string | undefined>,
): Promise<number> {
  const { kube, token } = environment.hub;
  const client = new HttpClient(kube.url, { ca: kube.certificates.ca, token });
  const writes = works.map(({ apiVersion, kind, metadata, spec }) => {
    const { namespace, annotations, ownerReferences } = metadata;
    const name = `${metadata.name}-baseline-${concurrency}`;
    const path = getResourcePath(WORKS, namespace, name);
    const copyMetadata = {
      name,
      namespace,
      annotations,
      ownerReferences,
      labels: { baseline: name },
      resourceVersion: resourceVersions.get(path),
    };
    return {
      path,
      namespace,
      body: JSON.stringify({ apiVersion, kind, metadata: copyMetadata, spec }),
      responseBody: '',
    };
  });
  await environment.forceGarbageCollection();
  const durationMs = await measureMs(() =>
    pLimit(concurrency).map(writes, async (write) => {
      const { path, namespace, body } = write;
      write.responseBody = await (resourceVersions.has(path)
        ? client.sendRequest(path, 'PUT', body)
        : client.sendRequest(getResourcePath(WORKS, namespace), 'POST', body));
    }),
  );
  for (const { path, responseBody } of writes)
    resourceVersions.set(path, (JSON.parse(responseBody) as ManifestWork).metadata.resourceVersion);
  return durationMs;
}
