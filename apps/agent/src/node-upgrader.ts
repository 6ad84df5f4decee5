import type { Logger } from 'pino';
import { sanitizeText } from '#fleet/text.js';
import type { NodePod } from '#fleet/upgrade/drain.js';
import { buildNodePatch, isInProgress, type NodeChange } from '#fleet/upgrade/node-upgrade.js';
import { planUpgrades, type UpgradePlan } from '#fleet/upgrade/plan-upgrades.js';
import { hasUpgrades } from '#fleet/upgrade/spoke-state.js';
import { hasStatus, type KubeApi, type KubeObject, type ListScope, type Resource } from '#kube/client/api.js';
import { NODES, PODS } from '#kube/client/resources.js';
import type { Clock } from '#kube/workqueue/clock.js';
import type { SpokeCache } from './spoke-cache.js';
import { buildSpokeState } from './spoke-state.js';
import { toNodeInfo, type RawNode } from './views.js';

/** The delay between steps. It also lets the scheduler complete a pod binding that began before a cordon. */
const STEP_INTERVAL_MS = 1000;
/** A disruption budget rejects evictions for minutes, so each pod is retried at this interval. */
const EVICTION_INTERVAL_MS = 5000;
/** The agent's RBAC rules are applied with the instructions, so the first requests can fail with 403. */
const MAX_UNREPORTED_FAILURE_COUNT = 3;
const PAGE_SIZE = 100;

/** Applies the result of `planUpgrades`. Writes only if an instruction exists or a node upgrade is in progress. */
export class NodeUpgrader {
  #failureCount = 0;
  #writeError: string | undefined;
  /** The monotonic time of the last eviction request, by pod UID. */
  #evictionTimesByUid = new Map<string | undefined, number>();

  constructor(
    private readonly api: KubeApi,
    private readonly cache: SpokeCache,
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {}

  /** The last error message, after more than `MAX_UNREPORTED_FAILURE_COUNT` consecutive steps have failed. */
  get writeError(): string | undefined {
    return this.#writeError;
  }

  /** Resolves once `signal` is aborted. */
  async run(signal: AbortSignal): Promise<void> {
    for (;;) {
      await this.clock.sleepUntilAborted(STEP_INTERVAL_MS, signal);
      if (signal.aborted) return;
      const { changeSignal } = this.cache;
      let needsPolling = true;
      try {
        needsPolling = this.cache.isFresh && (await this.#runStep(signal));
        this.#recordResult(undefined);
      } catch (error) {
        // A 409 or 404 means that a node has changed since it was read.
        if (!signal.aborted && !hasStatus(error, 404, 409)) this.#recordResult(error as Error);
      }
      if (!needsPolling) await this.clock.sleepUntilAborted(Infinity, AbortSignal.any([signal, changeSignal]));
    }
  }

  /** Returns whether another step is due even if the cache does not change. */
  async #runStep(signal: AbortSignal): Promise<boolean> {
    const { nodes, instructions } = this.cache.getSnapshot();
    if (!hasUpgrades({ nodes, instructions })) return false;
    const podsByNode = new Map<string, NodePod[]>();
    for (const { name, upgrade, isCordoned } of nodes) {
      if (upgrade?.phase !== 'Draining' || !isCordoned) continue;
      podsByNode.set(name, await this.#listObjects<NodePod>(PODS, { fieldSelector: `spec.nodeName=${name}` }));
    }
    const buildPlan = (overrides = {}): UpgradePlan =>
      planUpgrades({ ...buildSpokeState({ ...this.cache.getSnapshot(), ...overrides }, this.clock.now()), podsByNode });
    let plan = buildPlan();
    if (plan.changes.length > 0) {
      // The cache may not have the previous step's writes, which count toward `maxUnavailable`.
      const liveNodes = await this.#listObjects<RawNode>(NODES, {});
      plan = buildPlan({ nodes: liveNodes.map(toNodeInfo) });
      const resourceVersions = new Map(liveNodes.map(({ metadata }) => [metadata.name, metadata.resourceVersion!]));
      await waitForAllRequests(
        plan.changes.map((change) => this.#patchNode(change, resourceVersions.get(change.node)!, signal)),
      );
    }
    await this.#evictPods(plan.evictions, signal);
    return plan.changes.length > 0 || nodes.some(({ upgrade }) => isInProgress(upgrade));
  }

  async #patchNode(change: NodeChange, resourceVersion: string, signal: AbortSignal): Promise<void> {
    await this.api.patch(NODES, { name: change.node }, buildNodePatch(change, resourceVersion), { signal });
    this.log.info(change, 'Updated a node');
  }

  async #evictPods(pods: readonly NodePod[], signal: AbortSignal): Promise<void> {
    const now = this.clock.monotonicNow();
    this.#evictionTimesByUid = new Map(
      [...this.#evictionTimesByUid].filter(([, evictionTime]) => now - evictionTime < EVICTION_INTERVAL_MS),
    );
    const duePods = pods.filter(({ metadata }) => !this.#evictionTimesByUid.has(metadata.uid));
    await waitForAllRequests(duePods.map((pod) => this.#evictPod(pod, signal)));
  }

  async #evictPod({ metadata: { name, namespace, uid } }: NodePod, signal: AbortSignal): Promise<void> {
    // The precondition excludes a StatefulSet's replacement pod, which has the same name.
    const deleteOptions = { preconditions: { uid } };
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
    try {
      await this.api.create(PODS, eviction, { subresource: 'eviction', signal });
      this.log.info({ name, namespace }, 'Evicted a pod');
    } catch (error) {
      // 429 means that a PodDisruptionBudget rejected the eviction.
      if (!hasStatus(error, 404, 409, 429)) throw error;
    }
    this.#evictionTimesByUid.set(uid, this.clock.monotonicNow());
  }

  async #listObjects<T extends KubeObject>(resource: Resource, scope: ListScope): Promise<T[]> {
    const objects: T[] = [];
    let continueToken: string | undefined;
    do {
      const page = await this.api.list<T>(resource, { ...scope, limit: PAGE_SIZE, continue: continueToken });
      objects.push(...page.items);
      continueToken = page.metadata.continue;
    } while (continueToken);
    return objects;
  }

  #recordResult(error: Error | undefined): void {
    this.#failureCount = error ? this.#failureCount + 1 : 0;
    if (error && this.#failureCount === 1) this.log.warn({ cause: error.message }, 'A node upgrade step failed');
    const isPersistent = error && this.#failureCount > MAX_UNREPORTED_FAILURE_COUNT;
    const writeError = isPersistent ? sanitizeText(`The agent's request failed: ${error.message}`, 400) : undefined;
    if (writeError === this.#writeError) return;
    this.#writeError = writeError;
    this.cache.notifyChange();
  }
}

/** Like `Promise.all`, but rejects only after all `requests` have settled, so that steps never overlap. */
async function waitForAllRequests(requests: Promise<void>[]): Promise<void> {
  await Promise.allSettled(requests);
  await Promise.all(requests);
}
