import { Injectable } from '@nestjs/common';
import { MODULES, POLICIES } from '#fleet/model/names.js';
import { isRecord, type Manifest } from '#fleet/model/object.js';
import { toClusterList } from '#fleet/plan/cluster-list.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { PreviewBuilder, summarizeWrites } from '#fleet/plan/preview-builder.js';
import type { ModulePreview, PreviewOptions } from '#fleet/plan/preview.js';
import { resolveLimits } from '#fleet/rollout/limits.js';
import { previewWaves } from '#fleet/rollout/preview.js';
import { ServiceError } from '#fleet/service-error.js';
import { scheduleChanges, type PredictedChange } from '#fleet/windows/schedule.js';
import { WindowSet } from '#fleet/windows/window-set.js';
import { Informers } from '../informers.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';
import { ModuleSandbox, SandboxSources } from './module-sandbox.js';
import { PreviewImageChecker } from './preview-image-checker.js';
import { PreviewScheduler } from './preview-scheduler.js';

/** Stands in for the UID that the API server would give a new module. */
const NEW_MODULE_UID = 'proposed';

/** Predicts the effect of a proposed module, by running the reconcilers' rules in a `ModuleSandbox`. */
@Injectable()
export class Previewer {
  constructor(
    private readonly informers: Informers,
    private readonly desiredModules: DesiredModuleStore,
    private readonly sources: SandboxSources,
    private readonly imageChecker: PreviewImageChecker,
    private readonly scheduler: PreviewScheduler,
  ) {}

  /** If `policy` is undefined, the module's current policy applies. */
  previewModule(module: unknown, policy?: unknown, options: PreviewOptions = {}): Promise<ModulePreview> {
    return this.scheduler.runPreview(() => this.#previewProposal(this.#parseProposal(module, policy), options));
  }

  async #previewProposal(proposal: DesiredModule, options: PreviewOptions): Promise<ModulePreview> {
    const currentRevision = this.desiredModules.get(proposal.name)?.revision;
    const images = this.imageChecker.createSession(proposal, options);
    const sandbox = new ModuleSandbox(this.sources, proposal, images);

    // The edit is applied, and nothing else happens.
    await sandbox.reconcileUntilIdle();
    const immediateWrites = summarizeWrites(sandbox.targets.values());
    const rollout = sandbox.describeRollout();

    // Every wave passes, and every removal is approved.
    await sandbox.finishRollout();
    const builder = new PreviewBuilder(proposal);
    await this.scheduler.forEach(sandbox.targets.values(), (target) => builder.addBlockers(target));

    // Every missing image is pushed.
    const unavailableImages = images.listUnavailableImages();
    if (unavailableImages.length > 0) {
      images.assumeImagesExist();
      await sandbox.finishRollout();
    }
    await this.scheduler.forEach(sandbox.targets.values(), (target) => builder.addOutcome(target));
    const diffs: ModulePreview['diffs'] = [];
    await this.scheduler.forEach(builder.generateDiffs(), (diff) => diffs.push(diff));

    const waves = previewWaves(proposal.policy, builder.selectedClusters);
    const summary = builder.buildSummary();
    return {
      ...summary,
      warnings: [...summary.warnings, ...images.listWarnings()],
      currentRevision: currentRevision?.id ?? null,
      currentVersion: currentRevision?.version,
      rollout,
      immediateWrites,
      heldRemovals: toClusterList(sandbox.approvedRemovals),
      unavailableImages,
      waves,
      schedule: this.#scheduleChanges(proposal, sandbox, waves),
      diffs,
    };
  }

  #scheduleChanges(
    { name, policy }: DesiredModule,
    { targets }: ModuleSandbox,
    waves: ModulePreview['waves'],
  ): ModulePreview['schedule'] {
    const changes = new Map<string, PredictedChange>();
    for (const { clusterName, lastAction, isDisrupted = false } of targets.values()) {
      const cluster = lastAction && this.informers.clusters.get(clusterName);
      if (cluster) changes.set(clusterName, { cluster, isDisruptive: isDisrupted });
    }
    // A copy, so that states in the future do not evict the current ones from the cache.
    const windowSet = new WindowSet(this.sources.windows.windowSet.windows);
    return scheduleChanges({
      ...{ changes, waves, now: this.sources.clock.now() },
      soakMs: resolveLimits(policy?.rollout, targets.size).soakMs,
      getState: (cluster, time) => windowSet.getState(name, cluster, time),
    });
  }

  #parseProposal(proposedModule: unknown, proposedPolicy: unknown): DesiredModule {
    const module = requireManifest(proposedModule, MODULES.kind);
    const { name } = module.metadata;
    const policy = proposedPolicy ? requireManifest(proposedPolicy, POLICIES.kind) : this.informers.policies.get(name);
    if (policy && policy.metadata.name !== name)
      throw new ServiceError('invalid', 'A policy must have the name of its module.');
    const { uid = NEW_MODULE_UID, creationTimestamp } = this.informers.modules.get(name)?.metadata ?? {};
    const annotations = isRecord(module.metadata.annotations) ? module.metadata.annotations : {};
    const metadata = { name, annotations, uid, creationTimestamp };
    return this.desiredModules.parseManifests({ ...module, metadata }, policy);
  }
}

function requireManifest(value: unknown, kind: string): Manifest {
  if (isRecord(value) && value.kind === kind && isRecord(value.metadata) && typeof value.metadata.name === 'string')
    return value as unknown as Manifest;
  throw new ServiceError('invalid', `Expected a ${kind} with a metadata.name.`);
}
