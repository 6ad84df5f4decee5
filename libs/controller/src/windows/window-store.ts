import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import type { ClusterView } from '#fleet/model/cluster.js';
import { BACKUP_LABEL, WINDOWS } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import { applyPromotion } from '#fleet/rollout/promotion.js';
import { ServiceError } from '#fleet/service-error.js';
import { describeWindows } from '#fleet/windows/describe.js';
import type { WindowFilter, WindowReport } from '#fleet/windows/report.js';
import { toWindowView, type WindowView } from '#fleet/windows/window.js';
import { buildLostWindow, LOST_ENTRY, WINDOW_RECORD_NAME, type WindowRecord } from '#fleet/windows/window-record.js';
import { WindowSet } from '#fleet/windows/window-set.js';
import type { WindowState } from '#fleet/windows/window-state.js';
import type { Informer } from '#kube/cache/informer.js';
import type { WriteOptions } from '#kube/client/api.js';
import { CONFIG_MAPS } from '#kube/client/resources.js';
import { Clock } from '#kube/workqueue/clock.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';
import { RolloutStateStore } from '../rollout/rollout-state-store.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';

type RecordConfigMap = Manifest & { data?: WindowRecord };

interface WindowEvents {
  /** A window that is in effect changed. */
  changed: [current?: WindowView, previous?: WindowView];
  recordOutdated: [];
}

/** The windows in effect: the hub's MaintenanceWindows, and each deleted one that their record still has. */
@Injectable()
export class WindowStore extends EventEmitter<WindowEvents> {
  readonly #informer: Informer<Manifest, WindowView>;
  readonly #recordInformer: Informer<RecordConfigMap, RecordConfigMap>;
  readonly #windows = new Map<string, WindowView>();
  #windowSet: WindowSet | undefined;

  constructor(
    private readonly config: ControllerConfig,
    private readonly informers: Informers,
    private readonly clock: Clock,
    private readonly desiredModules: DesiredModuleStore,
    private readonly rolloutStates: RolloutStateStore,
  ) {
    super();
    this.#informer = informers.registerInformer(WINDOWS, {
      isOptional: true,
      toleratesTypeDeletion: true,
      transform: toWindowView,
      onChange: (currentValue, previousValue) => this.#updateWindow((currentValue ?? previousValue)!.name),
    });
    this.#recordInformer = informers.registerInformer<RecordConfigMap, RecordConfigMap>(CONFIG_MAPS, {
      scope: { namespace: config.namespace, fieldSelector: `metadata.name=${WINDOW_RECORD_NAME}` },
      transform: (configMap) => configMap,
      onChange: (currentValue, previousValue) => {
        for (const name of Object.keys({ ...previousValue?.data, ...currentValue?.data })) this.#updateWindow(name);
      },
    });
  }

  get windowSet(): WindowSet {
    return (this.#windowSet ??= new WindowSet(this.#windows.values()));
  }

  get existingWindows(): WindowView[] {
    return [...this.#informer.values()];
  }

  /** False also while an API server responds with 404 for a CRD that exists. `existingWindows` is then empty. */
  get isTypeServed(): boolean {
    return !this.#informer.isTypeMissing;
  }

  get recordConfigMap(): RecordConfigMap | undefined {
    return this.#recordInformer.get(WINDOW_RECORD_NAME, this.config.namespace);
  }

  /** Rejects with a 409 if the ConfigMap has changed since `existing`. */
  async saveRecord(
    windowRecord: WindowRecord,
    existingConfigMap: RecordConfigMap | undefined,
    writeOptions: WriteOptions,
  ): Promise<void> {
    const { api, namespace } = this.config;
    const metadata = existingConfigMap?.metadata ?? {
      name: WINDOW_RECORD_NAME,
      namespace,
      labels: { [BACKUP_LABEL]: '' },
    };
    const configMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: windowRecord };
    this.#recordInformer.upsert(
      await api[existingConfigMap ? 'replace' : 'create'](CONFIG_MAPS, configMap, writeOptions),
    );
  }

  /** `stale` is true until the informers have synced, and while they are disconnected. */
  listWindows(filter: WindowFilter): { items: WindowReport[]; stale: boolean } {
    const { clusters, isFresh } = this.informers;
    if (isFresh && filter.cluster !== undefined && !clusters.has(filter.cluster))
      throw new ServiceError('notFound', `There is no cluster named ${filter.cluster}.`);
    return { items: describeWindows(this.windowSet, clusters.values(), filter, this.clock.now()), stale: !isFresh };
  }

  /** Whether a disruptive change of the target is permitted at `now`, by its windows or by a promotion. */
  getState(module: string, cluster: ClusterView, now: number): WindowState {
    const desiredModule = this.desiredModules.get(module);
    const rolloutState = desiredModule && this.rolloutStates.get(desiredModule);
    return applyPromotion(this.windowSet.getState(module, cluster, now), rolloutState, cluster.name, now);
  }

  #updateWindow(name: string): void {
    const previousWindow = this.#windows.get(name);
    const currentWindow = this.#informer.get(name) ?? this.#getDeletedWindow(name);
    this.emit('recordOutdated');
    if (currentWindow === previousWindow) return;
    if (currentWindow) this.#windows.set(name, currentWindow);
    else this.#windows.delete(name);
    this.#windowSet = undefined;
    this.emit('changed', currentWindow, previousWindow);
  }

  /** A deleted window stays in effect until the leader has checked that its CRD still exists. */
  #getDeletedWindow(name: string): WindowView | undefined {
    const record = this.recordConfigMap?.data ?? {};
    if (!Object.hasOwn(record, name)) return undefined;
    return (record[name] !== LOST_ENTRY && this.#windows.get(name)) || buildLostWindow(name, this.config.namespace);
  }
}
