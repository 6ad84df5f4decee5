import { Injectable } from '@nestjs/common';
import { createBlockedFinding, type Finding } from '#fleet/health/health.js';
import type { ManagedCluster } from '#fleet/model/cluster.js';
import { CLUSTERS, MODULE_LABEL, MODULES, WORKS } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { parseTargetKey, toTargetKey } from '#fleet/observation.js';
import type { TargetDecision, WorkAction } from '#fleet/plan/decision.js';
import { buildWork, type DesiredWork } from '#fleet/plan/desired-work.js';
import { parseWorkContent } from '#fleet/plan/work-content.js';
import type { WorkView } from '#fleet/plan/work-view.js';
import { sanitizeText } from '#fleet/text.js';
import { hasStatus, KubeError, type WriteOptions } from '#kube/client/api.js';
import { Clock } from '#kube/workqueue/clock.js';
import { ClaimIndex } from '../claims/claim-index.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';
import { RolloutQueries } from '../rollout/rollout-queries.js';
import { WriteGate } from '../write-gate.js';
import { LivePlanner } from './live-planner.js';
import { WriteFailureStore } from './write-failure-store.js';
import { WriteLimiter } from './write-limiter.js';

/** A write that cannot succeed until an operator intervenes. */
class WriteBlockedError extends Error {
  readonly finding: Finding;

  constructor(reason: 'WorkConflict' | 'WriteRefused', message: string) {
    super(message);
    this.finding = createBlockedFinding(reason, message);
  }
}

/** The only code that writes works. It plans the target again when its key is dequeued, so no write is outdated. */
@Injectable()
export class ManifestWorkWriter {
  writeCount = 0;
  errorCount = 0;

  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly informers: Informers,
    private readonly planner: LivePlanner,
    private readonly claims: ClaimIndex,
    private readonly rollouts: RolloutQueries,
    private readonly writeFailures: WriteFailureStore,
    private readonly writeGate: WriteGate,
    private readonly writeLimiter: WriteLimiter,
  ) {}

  /** Rejects if the write fails, so that the queue retries it with backoff. */
  async reconcile(key: string): Promise<void> {
    const [module, cluster] = parseTargetKey(key);
    const session = this.writeGate.getWriteOptions();
    // A request can wait for a connection or a retry, so the window is checked again before each attempt.
    const isHeld = (): boolean => !!decision?.isDisruptive && this.#holdsDisruptiveWrites(module, cluster);
    const writeOptions = session && { ...session, isAllowed: () => session.isAllowed() && !isHeld() };
    let decision = this.#decideTarget(module, cluster);
    try {
      const conflictingModules = this.#getConflictingModules(decision);
      if (conflictingModules.length > 0) {
        await this.#refreshWorks(conflictingModules, cluster);
        decision = this.#decideTarget(module, cluster);
      }
      const action = decision?.action;
      if (action?.type === 'write') await this.#applyWork(decision!, action.desiredWork, writeOptions!);
      if (action?.type === 'delete') await this.#deleteWork(action.work, writeOptions!);
    } catch (error) {
      this.#recordFailure(key, decision!.action!, error, writeOptions!.isAllowed());
      throw error;
    }
    this.writeFailures.delete(key);
    this.claims.releaseReservation(module, cluster);
  }

  /** Undefined outside a write session. */
  #decideTarget(module: string, cluster: string): TargetDecision | undefined {
    return this.writeGate.canWrite() ? this.planner.planTarget(module, cluster, this.clock.now()).decision : undefined;
  }

  /** A pinned or skipped target has `waitingFor` even while a write of its own revision is permitted. */
  #holdsDisruptiveWrites(module: string, cluster: string): boolean {
    const decision = this.#decideTarget(module, cluster);
    return decision?.waitingFor !== undefined && !decision.isDisruptive;
  }

  #getConflictingModules(decision: TargetDecision | undefined): string[] {
    if (decision?.action?.type !== 'write') return [];
    return this.claims.getConflictingModules(decision.desiredModule!, decision.action.desiredWork.rendering);
  }

  /** A claim depends on other modules' works, which the precondition of this write does not cover. */
  async #refreshWorks(modules: string[], namespace: string): Promise<void> {
    const works = await Promise.all(
      modules.map((name) => this.config.api.get<ManifestWork>(WORKS, { name, namespace })),
    );
    for (const work of works) if (work?.metadata.labels?.[MODULE_LABEL]) this.informers.works.upsert(work);
  }

  async #applyWork(decision: TargetDecision, desiredWork: DesiredWork, writeOptions: WriteOptions): Promise<void> {
    const { api, log } = this.config;
    const { desiredModule, work, module } = decision;
    const { cluster, rendering } = desiredWork;
    const hadConflict = this.writeFailures.get(toTargetKey(module, cluster))?.finding?.reason === 'WorkConflict';
    if (!work && hadConflict && (await this.#loadExistingWork(module, cluster))) return;

    const annotations = {
      ...desiredWork.annotations,
      ...this.claims.reserveClaims(desiredModule!, rendering, cluster),
      ...this.rollouts.getDeliveryAnnotation(decision, rendering.revision.id, this.clock.now()),
      ...this.rollouts.getBaselineAnnotations(decision),
    };
    const manifest = buildWork({ ...desiredWork, annotations }, this.clock.now(), work);
    const storedWork = await this.writeLimiter.runMeasuredWrite(() =>
      work ? api.replace(WORKS, manifest, writeOptions) : this.#createWork(manifest, writeOptions),
    );
    if (!storedWork) return;

    this.writeCount++;
    this.informers.works.upsert(storedWork);
    log.debug({ module, cluster, revision: rendering.revision.id }, work ? 'Updated a work' : 'Created a work');
    this.#assertUnmodified(storedWork, desiredWork);
  }

  /** Returns undefined if the module's work already exists. */
  async #createWork(work: ManifestWork, writeOptions: WriteOptions): Promise<ManifestWork | undefined> {
    try {
      return await this.config.api.create(WORKS, work, writeOptions);
    } catch (error) {
      const { name, namespace } = work.metadata;
      if (hasStatus(error, 409) && (await this.#loadExistingWork(name, namespace!))) return undefined;
      throw error;
    }
  }

  /** Returns whether the work exists. Only labelled works are watched, so this is where a foreign one is detected. */
  async #loadExistingWork(name: string, namespace: string): Promise<boolean> {
    const work = await this.config.api.get<ManifestWork>(WORKS, { name, namespace });
    if (!work) return false;
    if (work.metadata.labels?.[MODULE_LABEL] !== name) {
      throw new WriteBlockedError(
        'WorkConflict',
        `A ManifestWork named ${name} exists, and is not this module's: it lacks the label ${MODULE_LABEL}=${name}`,
      );
    }
    this.informers.works.upsert(work);
    return true;
  }

  #assertUnmodified({ metadata, spec }: ManifestWork, { cluster, rendering }: DesiredWork): void {
    const view = this.informers.getWork(metadata.name, cluster);
    const storedContent =
      view && view.resourceVersion === metadata.resourceVersion ? view.content : parseWorkContent(spec);
    const expectedContent = rendering.content;
    if (
      storedContent.manifestsHash === expectedContent.manifestsHash &&
      storedContent.configsHash === expectedContent.configsHash
    )
      return;
    throw new WriteBlockedError(
      'WriteRefused',
      'The stored work differs from the submitted one: check the hub for a mutating webhook',
    );
  }

  async #deleteWork({ name, cluster, uid, resourceVersion }: WorkView, writeOptions: WriteOptions): Promise<void> {
    const { api, log } = this.config;
    // Two watches are not ordered: a new selector can arrive before the cluster label that was set for it.
    const [liveModule, liveCluster] = await Promise.all([
      api.get<Manifest>(MODULES, { name }),
      api.get<ManagedCluster>(CLUSTERS, { name: cluster }),
    ]);
    if (liveModule) this.informers.modules.upsert(liveModule);
    if (liveCluster) this.informers.clusters.upsert(liveCluster);
    if (this.#decideTarget(name, cluster)?.action?.type !== 'delete') return;
    try {
      await api.delete(WORKS, { name, namespace: cluster }, { uid, resourceVersion }, writeOptions);
    } catch (error) {
      if (hasStatus(error, 404)) return;
      throw error;
    }
    this.writeCount++;
    log.info({ module: name, cluster }, 'Deleted a work that is no longer desired');
  }

  #recordFailure(key: string, action: WorkAction, error: unknown, isSessionOpen: boolean): void {
    const [module, cluster] = parseTargetKey(key);
    const finding = toWriteFinding(error);
    // After any other error the hub may have applied the write, so its claims stay reserved.
    const isOutcomeKnown = error instanceof WriteBlockedError || (error instanceof KubeError && error.status < 500);
    if (isOutcomeKnown) this.claims.releaseReservation(module, cluster);
    if (isSessionOpen && !hasStatus(error, 409)) this.errorCount++;
    if (finding && !this.writeFailures.get(key)) this.config.log.warn({ module, cluster }, finding.message);
    this.writeFailures.set(key, action, finding);
  }
}

/** A 409 or 429 is transient, and a connection error is reported as stale data, so none of them is a finding. */
function toWriteFinding(error: unknown): Finding | undefined {
  if (error instanceof WriteBlockedError) return error.finding;
  if (!(error instanceof KubeError) || [409, 429].includes(error.status)) return undefined;
  return createBlockedFinding('WriteRefused', `The hub rejected the write: ${sanitizeText(error.message)}`);
}
