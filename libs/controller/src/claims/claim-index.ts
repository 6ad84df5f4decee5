import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import { findConflict, isExclusive, type ModuleClaim } from '#fleet/claims/claims.js';
import { resolveClaimConflict, type ClaimRequest } from '#fleet/claims/conflict-resolution.js';
import { ClaimOverlapIndex } from '#fleet/claims/overlap-index.js';
import type { Finding } from '#fleet/health/health.js';
import { RELEASING_ANNOTATION } from '#fleet/model/names.js';
import { toTargetKey } from '#fleet/observation.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import type { AnnotationEdits } from '#fleet/plan/desired-work.js';
import type { Rendering } from '#fleet/plan/revision.js';
import {
  buildReleasingAnnotation,
  getContentClaims,
  getHeldClaims,
  getModuleClaims,
  omitHeldDraClaims,
} from '#fleet/plan/work-claims.js';
import type { WorkView } from '#fleet/plan/work-view.js';
import { hasOutdatedNodes } from '#fleet/upgrade/admission.js';
import { Informers } from '../informers.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';

/** The host volumes, companions, DRA ports and DeviceClasses that each module requests, and holds on each cluster. */
@Injectable()
export class ClaimIndex extends EventEmitter<{ changed: [module: string, cluster: string] }> {
  readonly #overlaps = new ClaimOverlapIndex();
  /** Every conflict involves a module with an exclusive claim, so a fleet with none skips the conflict search. */
  readonly #exclusiveModules = new Set<string>();
  readonly #requests = new WeakMap<DesiredModule, ClaimRequest>();
  /** By target key: the claims of writes whose outcome is unknown. They count as held, or two modules could both win. */
  readonly #reservations = new Map<string, ModuleClaim[]>();

  constructor(
    private readonly informers: Informers,
    private readonly desiredModules: DesiredModuleStore,
  ) {
    super();
  }

  /** `isDeliverable` returns whether another module could be delivered to `cluster`, ignoring conflicts. */
  findConflict(
    module: DesiredModule,
    rendering: Rendering,
    cluster: string,
    isDeliverable: (otherModule: DesiredModule) => boolean,
  ): Finding | undefined {
    const { companions, components } = rendering.content;
    const mayBeExclusive = module.policy?.hostVolumes || companions.length > 0 || components.includes('dra');
    if (!this.#hasExclusiveClaims && !mayBeExclusive) return undefined;
    const requestedClaims = getContentClaims(rendering.content, module.policy?.hostVolumes);
    const claims = omitHeldDraClaims(requestedClaims, this.informers.getWork(module.name, cluster));
    if (claims.length === 0) return undefined;
    return resolveClaimConflict(
      { module: module.name, createdAt: module.createdAt, claims },
      {
        getCandidateModules: (requestedClaims) => this.#getCandidateModules(requestedClaims),
        getHeldClaims: (name) => this.#getHeldClaims(name, cluster),
        getClaimRequest: (name) => this.#getClaimRequest(name),
        isDeliverable: (name) => isDeliverable(this.desiredModules.get(name)!),
      },
    );
  }

  /** The modules whose requests conflict with `rendering`. A previous leader may have delivered one, not yet observed. */
  getConflictingModules(module: DesiredModule, rendering: Rendering): string[] {
    if (!this.#hasExclusiveClaims) return [];
    const claims = getContentClaims(rendering.content, module.policy?.hostVolumes);
    return this.#getCandidateModules(claims).filter((name) => {
      const request = name !== module.name && this.#getClaimRequest(name);
      return request && findConflict(claims, request);
    });
  }

  /** `module`, and every module whose conflicts can depend on its claims, directly or transitively. */
  getConnectedModules(module: string): Iterable<string> {
    return this.#hasExclusiveClaims ? this.#overlaps.getConnectedModules(module) : [module];
  }

  /** Call before a write. Returns the annotation that lists the claims which the write releases. */
  reserveClaims(module: DesiredModule, rendering: Rendering, cluster: string): AnnotationEdits {
    const { name, policy } = module;
    const requestedClaims = getContentClaims(rendering.content, policy?.hostVolumes);
    const work = this.informers.getWork(name, cluster);
    this.#indexClaims(name, requestedClaims);
    if (requestedClaims.length > 0) this.#reservations.set(toTargetKey(name, cluster), requestedClaims);
    return buildReleasingAnnotation(work ? this.#getWorkClaims(work, module) : [], requestedClaims);
  }

  /** Call when the outcome of the write is known. */
  releaseReservation(module: string, cluster: string): void {
    if (this.#reservations.delete(toTargetKey(module, cluster))) this.emit('changed', module, cluster);
  }

  indexModule(name: string): void {
    const module = this.desiredModules.get(name);
    if (!module) return;
    const { revision, policy, createdAt } = module;
    const claims = revision ? getModuleClaims(revision.moduleSpec, revision.companions, policy?.hostVolumes) : [];
    this.#requests.set(module, { module: name, createdAt, claims });
    this.#indexClaims(name, claims);
  }

  /** Emits `changed` if the work's held claims changed, which can affect other modules on its cluster. */
  indexWork(currentWork: WorkView | undefined, previousWork: WorkView | undefined): void {
    const { name, cluster } = (currentWork ?? previousWork)!;
    const claims = getRecordedClaims(currentWork);
    const isReleasing = currentWork?.hasModuleLabel && RELEASING_ANNOTATION in currentWork.annotations;
    this.#indexClaims(name, isReleasing ? getHeldClaims(currentWork, undefined, true) : claims);
    if (this.#hasExclusiveClaims && JSON.stringify(claims) !== JSON.stringify(getRecordedClaims(previousWork)))
      this.emit('changed', name, cluster);
  }

  /** Call when the cluster's report changes, since it shows when an earlier version's plugins have stopped. */
  refreshReleasedClaims(module: string, cluster: string): void {
    if (this.#hasExclusiveClaims && this.informers.getWork(module, cluster)?.annotations[RELEASING_ANNOTATION])
      this.emit('changed', module, cluster);
  }

  get #hasExclusiveClaims(): boolean {
    return this.#exclusiveModules.size > 0;
  }

  #indexClaims(module: string, claims: readonly ModuleClaim[]): void {
    this.#overlaps.addClaims(module, claims);
    if (claims.some(isExclusive)) this.#exclusiveModules.add(module);
  }

  #getCandidateModules(claims: readonly ModuleClaim[]): string[] {
    const modules = this.#overlaps.getOverlappingModules(claims);
    return claims.some(isExclusive) ? modules : modules.filter((module) => this.#exclusiveModules.has(module));
  }

  #getClaimRequest(name: string): ClaimRequest | undefined {
    const module = this.desiredModules.get(name);
    return module && this.#requests.get(module);
  }

  #getWorkClaims(work: WorkView, module: DesiredModule | undefined): ModuleClaim[] {
    const report = this.informers.getAgentWork(work.cluster)?.report;
    const isReleasing = RELEASING_ANNOTATION in work.annotations && hasOutdatedNodes(work, { report });
    return getHeldClaims(work, module?.policy?.hostVolumes, isReleasing);
  }

  #getHeldClaims(module: string, cluster: string): ModuleClaim[] {
    const work = this.informers.getWork(module, cluster);
    const claims = work ? this.#getWorkClaims(work, this.desiredModules.get(module)) : [];
    return [...claims, ...(this.#reservations.get(toTargetKey(module, cluster)) ?? [])];
  }
}

/** The claims according to the work alone, ignoring the module's current policy. */
function getRecordedClaims(work: WorkView | undefined): ModuleClaim[] {
  return work?.hasModuleLabel ? getHeldClaims(work, undefined) : [];
}
