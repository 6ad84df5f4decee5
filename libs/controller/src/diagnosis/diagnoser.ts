import { once } from 'node:events';
import type { Logger } from 'pino';
import { buildDiagnoseCommand, type DiagnosisScope } from '#fleet/diagnosis/response.js';
import type { Diagnosis, DiagnosisResponse } from '#fleet/diagnosis/diagnosis.js';
import { sanitizeName } from '#fleet/diagnosis/pod.js';
import { buildPodSelectors } from '#fleet/diagnosis/selectors.js';
import { PodAggregator } from '#fleet/diagnosis/pod-aggregator.js';
import { ServiceError } from '#fleet/service-error.js';
import { sanitizeText } from '#fleet/text.js';
import { KubeError, type KubeApi } from '#kube/client/api.js';
import type { Clock } from '#kube/workqueue/clock.js';
import { SpokePodClient, type ClusterProxy } from './spoke-pod-client.js';

export interface DiagnoserOptions {
  api: KubeApi;
  clock: Clock;
  proxy?: ClusterProxy;
  log: Logger;
  limits?: { pods: number; timeoutMs: number };
}

export interface DiagnosisRequest extends DiagnosisScope {
  cluster: string;
}

const DEFAULT_LIMITS = { pods: 20_000, timeoutMs: 20_000 };

/** Failed pods are listed last, so that thousands of them cannot push a running pod past `limits.pods`. */
const PHASE_SELECTORS = ['status.phase!=Failed', 'status.phase=Failed'];

/** Diagnoses a module's pods on one cluster. It lists them from the spoke for each request, and caches nothing. */
export class Diagnoser {
  constructor(private readonly options: DiagnoserOptions) {}

  async diagnosePods(request: DiagnosisRequest): Promise<DiagnosisResponse> {
    const { proxy, limits = DEFAULT_LIMITS } = this.options;
    const command = buildDiagnoseCommand(request);
    if (!proxy) return { diagnosis: null, command };
    const signal = AbortSignal.timeout(limits.timeoutMs);
    const timeoutMessage = `Listing the pods of cluster ${request.cluster} timed out after ${limits.timeoutMs / 1000} s. Run this on that cluster: ${command}`;
    try {
      // The race also covers reading the token from the hub, which takes no signal.
      const diagnosis = await Promise.race([this.#diagnoseThroughProxy(proxy, request, signal), rejectOnAbort(signal)]);
      return { diagnosis, command };
    } catch (error) {
      throw signal.aborted
        ? new ServiceError('unavailable', timeoutMessage)
        : this.#toServiceError(error as Error, request.cluster);
    }
  }

  async #diagnoseThroughProxy(proxy: ClusterProxy, request: DiagnosisRequest, signal: AbortSignal): Promise<Diagnosis> {
    const { api, clock, limits = DEFAULT_LIMITS } = this.options;
    const { module, cluster, spokeNamespace: namespace, companions = [] } = request;
    const podClient = await SpokePodClient.createClient({ api, proxy, cluster, namespace, signal });
    try {
      return await aggregatePods(podClient, buildPodSelectors(module, companions), limits.pods, clock.now());
    } finally {
      await podClient.close();
    }
  }

  #toServiceError(error: Error, cluster: string): ServiceError {
    if (error instanceof ServiceError) return error;
    const cause = sanitizeText(error.message);
    this.options.log.warn({ cluster, cause }, "Cannot list a cluster's pods");
    const failedStep =
      error instanceof KubeError ? 'Cannot read the token from the hub' : 'The cluster-proxy request failed';
    return new ServiceError('unavailable', `${failedStep} for cluster ${cluster}: ${cause}`);
  }
}

async function aggregatePods(
  podClient: SpokePodClient,
  labelSelectors: string[],
  maxPods: number,
  now: number,
): Promise<Diagnosis> {
  const aggregator = new PodAggregator(now);
  // A pod can match two selectors, or fail between two lists.
  const seenPodNames = new Set<string>();
  const queries = PHASE_SELECTORS.flatMap((fieldSelector) =>
    labelSelectors.map((labelSelector) => ({ fieldSelector, labelSelector })),
  );
  for (const query of queries) {
    for await (const pod of podClient.listPods(query)) {
      const name = sanitizeName(pod.metadata?.name);
      if (seenPodNames.has(name)) continue;
      if (seenPodNames.size === maxPods) return aggregator.toDiagnosis(true);
      seenPodNames.add(name);
      aggregator.addPod(pod);
    }
  }
  return aggregator.toDiagnosis();
}

async function rejectOnAbort(signal: AbortSignal): Promise<never> {
  await once(signal, 'abort');
  throw signal.reason;
}
