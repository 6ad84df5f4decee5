import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import { AGENT_WORK_LABEL, AGENT_WORK_NAME } from '#fleet/agent/names.js';
import { toAgentWorkView, type AgentWorkView } from '#fleet/agent/work-view.js';
import { findFieldManager, type FieldManager } from '#fleet/inventory/authorship.js';
import { toClusterView, type ClusterView, type ManagedCluster } from '#fleet/model/cluster.js';
import { CLUSTERS, KMM_HUB_LEASE, MODULE_LABEL, MODULES, POLICIES, WORKS } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { isKmmHubOverwrite } from '#fleet/plan/takeover.js';
import { toWorkView, type WorkView } from '#fleet/plan/work-view.js';
import { Informer } from '#kube/cache/informer.js';
import { hasStatus, type KubeObject, type ListScope, type Resource } from '#kube/client/api.js';
import { LEASES } from '#kube/leader-election/lease.js';
import { Clock } from '#kube/workqueue/clock.js';
import { RenewableDeadline } from '#kube/workqueue/renewable-deadline.js';
import { ControllerConfig } from './controller-config.js';

/** How long a KMM-Hub with no Lease counts as running after it has overwritten a work. */
export const KMM_HUB_ACTIVITY_MINUTES = 10;

/** Pages of under 1 MB, because larger ones raise the peak RSS. A module's work has about 7 kB, and an agent work 20 kB. */
const WORK_PAGE_SIZE = 125;
const AGENT_WORK_PAGE_SIZE = 40;

export interface InformerSpec<Raw, View> {
  scope?: ListScope;
  /** If true, a hub without this resource type counts as synced and empty. */
  isOptional?: boolean;
  /** With `isOptional`: so does a hub from which the type was deleted. */
  toleratesTypeDeletion?: boolean;
  pageSize?: number;
  transform(rawObject: Raw, previousView: View | undefined): View;
  onChange(currentView: View | undefined, previousView: View | undefined): void;
}

interface InformerEvents {
  /** The module or its policy changed. */
  moduleChanged: [name: string];
  clusterChanged: [name: string];
  workChanged: [current: WorkView | undefined, previous: WorkView | undefined];
  agentWorkChanged: [cluster: string, previousWork: AgentWorkView | undefined];
  /** `hasSynced` or `isFresh` of an informer changed, or KMM-Hub appeared or disappeared. */
  statusChanged: [];
}

type AnyInformer = Pick<
  Informer<KubeObject, unknown>,
  'start' | 'stop' | 'relist' | 'hasSynced' | 'isFresh' | 'lastSyncTime' | 'lastError' | 'errorCount'
>;

/** The shared cache of the hub's objects, each reduced to the fields that the rules read. */
@Injectable()
export class Informers extends EventEmitter<InformerEvents> {
  readonly modules: Informer<Manifest, Manifest>;
  readonly policies: Informer<Manifest, Manifest>;
  readonly clusters: Informer<ManagedCluster, ClusterView>;
  readonly works: Informer<ManifestWork, WorkView>;
  readonly agentWorks: Informer<ManifestWork, AgentWorkView>;
  /** The namespace of each of KMM-Hub's Leases. */
  readonly kmmHubLeases: Informer<KubeObject, string>;
  /** Valid while KMM-Hub's own writes show that it is running, with leader election off. */
  readonly kmmHubActivity: RenewableDeadline;
  /** By module name: the clusters that have its work. */
  readonly clustersByModule = new Map<string, Set<string>>();
  /** For each cached module and policy: what is kept of its managedFields. */
  readonly fieldManagers = new WeakMap<Manifest, FieldManager | undefined>();
  readonly #informers: AnyInformer[] = [];
  /** Every informer except those of works. These may lag, because each write to a work has a precondition. */
  readonly #desiredStateInformers: AnyInformer[] = [];

  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
  ) {
    super();
    this.kmmHubActivity = new RenewableDeadline(clock, KMM_HUB_ACTIVITY_MINUTES * 60_000, () =>
      this.emit('statusChanged'),
    );
    const moduleSpec: InformerSpec<Manifest, Manifest> = {
      transform: (object) => this.#stripManagedFields(object),
      onChange: (currentView, previousView) => this.emit('moduleChanged', (currentView ?? previousView)!.metadata.name),
    };
    this.modules = this.registerInformer(MODULES, moduleSpec);
    this.policies = this.registerInformer(POLICIES, { ...moduleSpec, isOptional: true });
    this.clusters = this.registerInformer(CLUSTERS, {
      transform: (cluster, previousView) => toClusterView(cluster, clock.now(), previousView),
      onChange: (currentView, previousView) =>
        currentView !== previousView && this.emit('clusterChanged', (currentView ?? previousView)!.name),
    });
    this.works = this.registerInformer(WORKS, {
      scope: { labelSelector: MODULE_LABEL },
      pageSize: WORK_PAGE_SIZE,
      transform: (work, previousView) => toWorkView(work, clock.now(), previousView),
      onChange: (currentView, previousView) => this.#handleWorkChange(currentView, previousView),
    });
    this.agentWorks = this.registerInformer(WORKS, {
      scope: { labelSelector: AGENT_WORK_LABEL },
      pageSize: AGENT_WORK_PAGE_SIZE,
      transform: (work, previousView) => toAgentWorkView(work, clock.now(), previousView),
      onChange: (currentView, previousView) =>
        this.emit('agentWorkChanged', (currentView ?? previousView)!.cluster, previousView),
    });
    this.kmmHubLeases = this.registerInformer(LEASES, {
      scope: { fieldSelector: `metadata.name=${KMM_HUB_LEASE}` },
      transform: ({ metadata }) => metadata.namespace ?? '',
      onChange: (currentView, previousView) => currentView !== previousView && this.emit('statusChanged'),
    });
  }

  /** Call before `start`. No target is reconciled until the new informer has synced, and nothing is written while it is stale. */
  registerInformer<Raw extends KubeObject, View>(
    resource: Resource,
    spec: InformerSpec<Raw, View>,
  ): Informer<Raw, View> {
    const informer: Informer<Raw, View> = new Informer<Raw, View>(this.config.api, resource, {
      ...spec,
      allowsCachedList: resource === WORKS,
      clock: this.clock,
      log: this.config.log,
      onStatusChange: () => this.#handleStatusChange(resource, informer),
    });
    this.#informers.push(informer);
    if (resource !== WORKS) this.#desiredStateInformers.push(informer);
    return informer;
  }

  start(): void {
    for (const informer of this.#informers) informer.start();
  }

  stop(): void {
    for (const informer of this.#informers) informer.stop();
    this.kmmHubActivity.expireDeadline();
  }

  get hasSynced(): boolean {
    return this.#informers.every((informer) => informer.hasSynced);
  }

  get isFresh(): boolean {
    return this.#informers.every((informer) => informer.isFresh);
  }

  /** Every event before this time has been received. It is converted on each call, because the wall clock can step. */
  get lastSyncTime(): number {
    const syncTime = this.#informers.reduce((minTime, informer) => Math.min(minTime, informer.lastSyncTime), Infinity);
    return Math.max(0, Math.round(this.clock.now() - (this.clock.monotonicNow() - syncTime)));
  }

  get errorCount(): number {
    return this.#informers.reduce((totalCount, informer) => totalCount + informer.errorCount, 0);
  }

  async relistDesiredState(): Promise<void> {
    await Promise.all(this.#desiredStateInformers.map((informer) => informer.relist()));
  }

  /** Undefined also for a work named `module` that lacks the module's label. */
  getWork(module: string, cluster: string): WorkView | undefined {
    const work = this.works.get(module, cluster);
    return work?.hasModuleLabel ? work : undefined;
  }

  getAgentWork(cluster: string): AgentWorkView | undefined {
    return this.agentWorks.get(AGENT_WORK_NAME, cluster);
  }

  listWorks(module: string): WorkView[] {
    return [...(this.clustersByModule.get(module) ?? [])].flatMap((cluster) => this.getWork(module, cluster) ?? []);
  }

  /** The clusters on which `module` can have a target: all existing ones, and deleted ones that still have its work. */
  getCandidateClusters(module: string): string[] {
    const deletedClusters = [...(this.clustersByModule.get(module) ?? [])].filter((name) => !this.clusters.get(name));
    return [...this.clusters.values()].map(({ name }) => name).concat(deletedClusters);
  }

  #stripManagedFields(object: Manifest): Manifest {
    const strippedObject = {
      ...object,
      metadata: { ...object.metadata, managedFields: undefined } as Manifest['metadata'],
    };
    this.fieldManagers.set(strippedObject, findFieldManager(object));
    return strippedObject;
  }

  #handleWorkChange(currentWork: WorkView | undefined, previousWork: WorkView | undefined): void {
    const { name, cluster } = (currentWork ?? previousWork)!;
    const clusters = this.clustersByModule.getOrInsertComputed(name, () => new Set());
    if (currentWork?.hasModuleLabel) clusters.add(cluster);
    else clusters.delete(cluster);
    if (clusters.size === 0) this.clustersByModule.delete(name);
    if (currentWork && previousWork && this.kmmHubLeases.size === 0 && isKmmHubOverwrite(currentWork, previousWork)) {
      this.kmmHubActivity.renewDeadline(this.clock.monotonicNow());
    }
    this.emit('workChanged', currentWork, previousWork);
  }

  #handleStatusChange(resource: Resource, informer: AnyInformer): void {
    const { installsCrd = false, log } = this.config;
    // `works` logs the CRD that it shares with the other informers of ManifestWorks.
    if (!informer.isFresh && hasStatus(informer.lastError, 404) && (resource !== WORKS || informer === this.works)) {
      // On a first install, CrdInstaller is about to create the CRD, and logs a warning if it cannot.
      const isExpected = installsCrd && resource === MODULES && !informer.hasSynced;
      log[isExpected ? 'info' : 'error'](formatMissingCrd(resource, installsCrd));
    }
    this.emit('statusChanged');
  }
}

function formatMissingCrd({ plural, group }: Resource, installsCrd: boolean): string {
  const remediationsByGroup: Record<string, string> = {
    [MODULES.group]: installsCrd
      ? "it creates one at startup, so if this persists, restart it or install KMM's"
      : "set MODFLEET_INSTALL_CRD=true, or install KMM's",
    [POLICIES.group]: 'apply charts/modfleet/crds/, and then the policies and windows again',
  };
  const remediation = remediationsByGroup[group] ?? 'check that this is an OCM hub, and restore it';
  return `The hub lacks the CRD ${plural}.${group}, so modfleet waits: ${remediation}.`;
}
