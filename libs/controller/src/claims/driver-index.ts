import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import { findDriverConflict } from '#fleet/claims/driver-conflict.js';
import type { Finding } from '#fleet/health/health.js';
import type { ClusterView } from '#fleet/model/cluster.js';
import { getDriverName } from '#fleet/model/driver-name.js';
import type { ModuleSpec } from '#fleet/model/module.js';
import type { Rendering } from '#fleet/plan/revision.js';
import type { WorkContent } from '#fleet/plan/work-content.js';
import type { WorkView } from '#fleet/plan/work-view.js';
import { DeletedWorkStore } from '../agent/deleted-work-store.js';
import { Informers } from '../informers.js';
import { RecoveryQueries } from '../recovery/recovery-queries.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';

/** The modules that load, or have loaded, each kernel module. */
@Injectable()
export class DriverIndex extends EventEmitter<{ targetAffected: [module: string, cluster: string] }> {
  /** Append-only. */
  readonly #modulesByDriver = new Map<string, Set<string>>();

  constructor(
    private readonly informers: Informers,
    private readonly desiredModules: DesiredModuleStore,
    private readonly deletedWorks: DeletedWorkStore,
    private readonly recovery: RecoveryQueries,
  ) {
    super();
  }

  /** A work that has the driver keeps it and can be updated, and one that had it is created again. */
  findConflict(
    { revision, content }: Rendering,
    cluster: ClusterView,
    work: WorkView | undefined,
  ): Finding | undefined {
    const driverName = getDriverName(revision.moduleSpec);
    const ownContent = work?.content ?? this.deletedWorks.getContent(revision.name, cluster.name);
    if (!driverName || driverName === getDriverName(ownContent?.module?.spec)) return undefined;
    for (const module of this.#modulesByDriver.get(driverName) ?? []) {
      const otherContent = module !== revision.name && this.#getDeliveredContent(module, cluster);
      const conflict = otherContent && findDriverConflict(content, module, otherContent);
      if (conflict) return conflict;
    }
    return undefined;
  }

  indexModule(module: string, spec: ModuleSpec | undefined): void {
    const driverName = getDriverName(spec);
    if (driverName) this.#modulesByDriver.getOrInsertComputed(driverName, () => new Set()).add(module);
  }

  indexWork(currentWork: WorkView | undefined, previousWork: WorkView | undefined): void {
    if (currentWork?.content === previousWork?.content) return;
    const { name, cluster } = (currentWork ?? previousWork)!;
    this.indexModule(name, currentWork?.content.module?.spec);
    for (const work of [currentWork, previousWork])
      for (const module of this.#modulesByDriver.get(getDriverName(work?.content.module?.spec) ?? '') ?? [])
        if (module !== name) this.emit('targetAffected', module, cluster);
  }

  /** Includes a work that is about to be restored. */
  #getDeliveredContent(name: string, cluster: ClusterView): WorkContent | undefined {
    const work = this.informers.getWork(name, cluster.name);
    const module = work ? undefined : this.desiredModules.get(name);
    const restoredRevision = module && this.recovery.getRestoredRevision(module, cluster.name, undefined);
    return (work ?? restoredRevision?.renderForKernels(cluster.kernels))?.content;
  }
}
