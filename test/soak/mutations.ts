/* eslint-disable @typescript-eslint/unbound-method -- Each original method is invoked with `call`. */
import { FleetStatusCache } from '#controller/status/fleet-status-cache.js';
import { POLICIES, WINDOWS, WORKS } from '#fleet/model/names.js';
import type { ModulePolicy, PolicySpec } from '#fleet/model/policy.js';
import type { MaintenanceWindow } from '#fleet/model/window.js';
import type { KubeObject, ListOptions, ListPage, Resource, UpdateOptions } from '#kube/client/api.js';
import { HttpKubeApi } from '#kube/client/http-api.js';
import { SimulatedUpgrader } from '#simulator/simulated-upgrader.js';

/** Defects that the soak's checks must detect, by `--mutation`. Each is preloaded into the replicas. */
export const SERVICE_MUTATIONS: Record<string, () => void> = {
  /** Sends each update of a work twice. */
  'redundant-writes'() {
    const { replace } = HttpKubeApi.prototype;
    HttpKubeApi.prototype.replace = async function <T extends KubeObject>(
      resource: Resource,
      object: T,
      options?: UpdateOptions,
    ): Promise<T> {
      const storedObject = await replace.call(this, resource, object, options);
      return (resource === WORKS ? await replace.call(this, resource, storedObject, options) : storedObject) as T;
    };
  },
  /** Drops every transition to Failed. */
  'lost-updates'() {
    const { setTarget } = FleetStatusCache.prototype;
    FleetStatusCache.prototype.setTarget = function (module, cluster, target) {
      if (target?.observation.state !== 'Failed') setTarget.call(this, module, cluster, target);
    };
  },
  /** Reports a target as up to date once its work is applied. */
  'false-status'() {
    const { setTarget } = FleetStatusCache.prototype;
    FleetStatusCache.prototype.setTarget = function (module, cluster, target) {
      if (target?.observation.appliedRevision) Object.assign(target.observation, { upToDate: true });
      setTarget.call(this, module, cluster, target);
    };
  },
  'ignored-removal-limit': () => mutatePolicies((spec) => (spec.maxRemovals = '100%')),
  'ignored-waves': () =>
    mutatePolicies(({ rollout }) => Object.assign(rollout!, { waves: [], maxConcurrency: '100%' })),
  'ignored-pins': () => mutatePolicies((spec) => delete spec.pins),
  'ignored-node-budget': () =>
    mutatePolicies(({ rollout }) => rollout!.nodes && (rollout!.nodes.maxUnavailable = '100%')),
  'ignored-windows': () => mutateReads<MaintenanceWindow>(WINDOWS, ({ spec }) => (spec.modules = ['nonexistent'])),
  'memory-leak'() {
    const buffers: Buffer[] = [];
    setInterval(() => buffers.push(Buffer.alloc(2 ** 18, 1)), 1000).unref();
  },
};

/** As `SERVICE_MUTATIONS`, for the simulated agents in the soak's own process. */
export const AGENT_MUTATIONS: Record<string, () => void> = {
  /** Never uncordons a node. */
  'kept-cordons'() {
    const { runStep } = SimulatedUpgrader.prototype;
    SimulatedUpgrader.prototype.runStep = function (spoke, ...args) {
      const cordonedNodes = spoke.nodes.filter(({ isCordoned }) => isCordoned);
      const nextStepAt = runStep.call(this, spoke, ...args);
      for (const node of cordonedNodes) node.isCordoned = true;
      return nextStepAt;
    };
  },
};

function mutatePolicies(mutateSpec: (spec: PolicySpec) => unknown): void {
  mutateReads<ModulePolicy>(POLICIES, ({ spec }) => mutateSpec(spec!));
}

/** Applies `mutateObject` to each object of `mutatedResource` that a list or a watch returns. */
function mutateReads<M extends KubeObject>(mutatedResource: Resource, mutateObject: (object: M) => unknown): void {
  const { list, watch } = HttpKubeApi.prototype;
  HttpKubeApi.prototype.list = async function <T extends KubeObject>(resource: Resource, options: ListOptions) {
    const page = await list.call(this, resource, options);
    if (resource === mutatedResource) for (const item of page.items) mutateObject(item as M);
    return page as ListPage<T>;
  };
  HttpKubeApi.prototype.watch = function (resource, scope, request) {
    return watch.call(this, resource, scope, {
      ...request,
      onEvent(event) {
        if (resource === mutatedResource && event.type !== 'BOOKMARK') mutateObject(event.object as M);
        request.onEvent(event as Parameters<typeof request.onEvent>[0]);
      },
    });
  };
}

SERVICE_MUTATIONS[process.env.SOAK_MUTATION ?? '']?.();
