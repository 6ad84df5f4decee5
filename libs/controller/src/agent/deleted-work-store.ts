import { Injectable } from '@nestjs/common';
import { toTargetKey } from '#fleet/observation.js';
import type { TargetDecision } from '#fleet/plan/decision.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import type { WorkContent } from '#fleet/plan/work-content.js';
import type { WorkView } from '#fleet/plan/work-view.js';
import { FleetStatusCache } from '../status/fleet-status-cache.js';

/** The targets whose work this process saw disappear, as after a restore of etcd, and has not re-created yet. */
@Injectable()
export class DeletedWorkStore {
  /** By target key. */
  readonly #works = new Map<string, Pick<WorkView, 'revision' | 'ownerUid' | 'content'>>();

  constructor(private readonly fleetStatus: FleetStatusCache) {}

  has(module: string, cluster: string): boolean {
    return this.#works.has(toTargetKey(module, cluster));
  }

  /** Undefined for the work of an earlier module of the same name. */
  getRevision({ name, uid }: DesiredModule, cluster: string): string | undefined {
    const work = this.#works.get(toTargetKey(name, cluster));
    return work?.ownerUid === uid ? work.revision : undefined;
  }

  getContent(module: string, cluster: string): WorkContent | undefined {
    return this.#works.get(toTargetKey(module, cluster))?.content;
  }

  /** Ignores the work of a deselected cluster. */
  markDeleted({ name, cluster, revision, ownerUid, content }: WorkView): void {
    if (!this.fleetStatus.counters.get(name)?.contributions.get(cluster)?.isSelected) return;
    this.#works.set(toTargetKey(name, cluster), {
      ownerUid,
      content,
      revision: content.isCreateOnly ? undefined : revision,
    });
  }

  /** `decision` is undefined if the target no longer exists. */
  updateTarget(module: string, cluster: string, decision: TargetDecision | undefined): void {
    if (this.#works.size > 0 && (!decision || decision.work)) this.#works.delete(toTargetKey(module, cluster));
  }
}
