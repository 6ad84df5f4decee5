import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { AGENT_NAMESPACE, UPGRADES_CONFIG_MAP } from '#fleet/agent/names.js';
import { IMAGE_OWNER_LABEL, POD_MODULE_LABEL } from '#fleet/diagnosis/pod.js';
import { IMAGE_CONFIGS, NODE_CONFIGS, SPOKE_MODULES } from '#fleet/model/names.js';
import { NO_INSTRUCTIONS } from '#fleet/upgrade/instructions.js';
import { Informer, type InformerOptions } from '#kube/cache/informer.js';
import { hasStatus, type KubeApi, type KubeObject, type Resource } from '#kube/client/api.js';
import { CONFIG_MAPS, DAEMON_SETS, DEVICE_CLASSES, NODES, PODS, SERVICE_ACCOUNTS } from '#kube/client/resources.js';
import type { Clock } from '#kube/workqueue/clock.js';
import * as views from './views.js';

/** The watch timeout is below 60 s, a common idle timeout of load balancers. A lower value increases idle CPU use. */
export const WATCH_TIMEOUT_SECONDS = 45;
const INFORMER_OPTIONS = { pageSize: 100, watchTimeoutSeconds: WATCH_TIMEOUT_SECONDS };

export interface SpokeCacheOptions {
  api: KubeApi;
  clock: Clock;
  log: Logger;
}

/** One informer for each resource type that the agent reads. */
export class SpokeCache {
  readonly #informers: Informer<KubeObject, unknown>[] = [];
  readonly #readSnapshot: () => views.SpokeSnapshot;
  #changeController = new AbortController();

  constructor(private readonly options: SpokeCacheOptions) {
    const optionalTypeOptions = { isOptional: true };
    const moduleScope = { scope: { labelSelector: POD_MODULE_LABEL } };
    const modules = this.#addInformer(SPOKE_MODULES, views.toModuleView, optionalTypeOptions);
    const nodes = this.#addInformer(NODES, views.toNodeInfo);
    const nodeConfigs = this.#addInformer(NODE_CONFIGS, views.toNodeConfigView, optionalTypeOptions);
    const imageConfigs = this.#addInformer(IMAGE_CONFIGS, views.toImageConfigView, optionalTypeOptions);
    const modulePods = this.#addInformer(PODS, views.toPodView, moduleScope);
    const pullPods = this.#addInformer(PODS, views.toPodView, { scope: { labelSelector: IMAGE_OWNER_LABEL } });
    const daemonSets = this.#addInformer(DAEMON_SETS, views.toDaemonSetView, moduleScope);
    // Kubernetes before 1.34 does not serve this type, so it is retried less often.
    const deviceClasses = this.#addInformer(DEVICE_CLASSES, views.toDeviceClassView, {
      ...optionalTypeOptions,
      missingTypeRetryMs: WATCH_TIMEOUT_SECONDS * 1000,
    });
    const serviceAccounts = this.#addInformer(SERVICE_ACCOUNTS, ({ metadata }) => views.getModuleKey(metadata));
    const instructions = this.#addInformer(CONFIG_MAPS, views.toInstructions, {
      scope: { namespace: AGENT_NAMESPACE, fieldSelector: `metadata.name=${UPGRADES_CONFIG_MAP}` },
    });
    this.#readSnapshot = () => ({
      instructions: instructions.get(UPGRADES_CONFIG_MAP, AGENT_NAMESPACE) ?? NO_INSTRUCTIONS,
      isKmmInstalled: !modules.isTypeMissing,
      modules: listViews(modules),
      nodes: listViews(nodes),
      nodeConfigs: listViews(nodeConfigs),
      imageConfigs: listViews(imageConfigs),
      pods: [...listViews(modulePods), ...listViews(pullPods)],
      daemonSets: listViews(daemonSets),
      deviceClasses: listViews(deviceClasses),
      serviceAccountKeys: listViews(serviceAccounts),
    });
  }

  /** False from an informer's first error until it has synced again. A type that is no longer served is empty. */
  get isFresh(): boolean {
    return this.#informers.every(({ isFresh, lastError }) => (lastError ? hasStatus(lastError, 404) : isFresh));
  }

  /** Aborted when a view next changes, or an informer becomes fresh or stale. */
  get changeSignal(): AbortSignal {
    return this.#changeController.signal;
  }

  notifyChange(): void {
    const controller = this.#changeController;
    this.#changeController = new AbortController();
    controller.abort(null);
  }

  getSnapshot(): views.SpokeSnapshot {
    return this.#readSnapshot();
  }

  start(): void {
    for (const informer of this.#informers) informer.start();
  }

  stop(): void {
    for (const informer of this.#informers) informer.stop();
  }

  #addInformer<Raw extends KubeObject, View>(
    resource: Resource,
    transform: (rawObject: Raw) => View,
    options: Pick<InformerOptions<Raw, View>, 'scope' | 'isOptional' | 'missingTypeRetryMs'> = {},
  ): Informer<Raw, View> {
    const { api, clock, log } = this.options;
    const informer = new Informer<Raw, View>(api, resource, {
      ...options,
      ...INFORMER_OPTIONS,
      clock,
      log,
      transform,
      onChange: (currentView, previousView) => {
        if (!isDeepStrictEqual(currentView, previousView)) this.notifyChange();
      },
      onStatusChange: () => this.notifyChange(),
    });
    this.#informers.push(informer);
    return informer;
  }
}

function listViews<Raw extends KubeObject, View>(informer: Informer<Raw, View>): View[] {
  return informer.isTypeMissing ? [] : [...informer.values()];
}
