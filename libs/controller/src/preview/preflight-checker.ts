import { Injectable } from '@nestjs/common';
import { compareByName } from '#fleet/collections.js';
import { matchesSelector, parseSelector } from '#fleet/model/label-selector.js';
import { SKIP_IMAGE_CHECK_ANNOTATION } from '#fleet/model/names.js';
import { toClusterList } from '#fleet/plan/cluster-list.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { normalizeKernel } from '#fleet/plan/kernel-mapping.js';
import type { PreflightCheck, PreflightRequest, PreflightResult } from '#fleet/plan/preflight.js';
import type { Revision } from '#fleet/plan/revision.js';
import { formatCount } from '#fleet/text.js';
import { Clock } from '#kube/workqueue/clock.js';
import { ControllerConfig } from '../controller-config.js';
import { ImageChecks } from '../images/image-checks.js';
import { Informers } from '../informers.js';
import { RevisionStore } from '../rollout/revision-store.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';
import { LivePlanner } from '../target/live-planner.js';
import { PreviewScheduler } from './preview-scheduler.js';

type CheckOutcome = Pick<PreflightCheck, 'status' | 'image' | 'message'>;

const REVISION_UNKNOWN: CheckOutcome = {
  status: 'RevisionUnknown',
  image: null,
  message: "The module is invalid or blocked, the revision is no longer stored, or the work's adoption is held",
};

/** Checks, before an OS upgrade, that the modules of some clusters have a driver image for the new kernel. */
@Injectable()
export class PreflightChecker {
  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly informers: Informers,
    private readonly desiredModules: DesiredModuleStore,
    private readonly revisions: RevisionStore,
    private readonly imageChecks: ImageChecks,
    private readonly planner: LivePlanner,
    private readonly scheduler: PreviewScheduler,
  ) {}

  async checkKernel({ kernel, labelSelector = '', allowUnchecked }: PreflightRequest): Promise<PreflightResult> {
    const selector = { matchExpressions: parseSelector(labelSelector) };
    return this.scheduler.runPreview(async () => {
      const clusters = [...this.informers.clusters.values()]
        .filter(({ labels }) => matchesSelector(labels, selector))
        .map(({ name }) => name);
      const modules = [...this.desiredModules.values()].sort(compareByName);
      const moduleChecks = modules.map((module) => this.#checkModule(module, clusters, normalizeKernel(kernel)));
      const checks = (await Promise.all(moduleChecks)).flat();
      const failedChecks = checks.filter(
        ({ status }) => status !== 'Ready' && !(allowUnchecked && status === 'ImageUnchecked'),
      );
      return {
        kernel,
        ready: clusters.length > 0 && failedChecks.length === 0,
        message: formatResult(kernel, clusters.length, failedChecks),
        clusters: clusters.length,
        checks,
      };
    });
  }

  async #checkModule(module: DesiredModule, clusters: string[], kernel: string): Promise<PreflightCheck[]> {
    const clustersByRevision = new Map<string | null, string[]>();
    await this.scheduler.forEach(clusters, (cluster) => {
      for (const id of this.#listRevisionIds(module, cluster)) clustersByRevision.getOrInsert(id, []).push(cluster);
    });
    const checks = [...clustersByRevision].map(async ([id, names]) => {
      const revision = id === null ? undefined : this.revisions.get(module, id);
      if (revision && !revision.moduleSpec.moduleLoader) return [];
      const outcome = revision ? await this.#checkRevision(module, revision, kernel) : REVISION_UNKNOWN;
      return [{ module: module.name, revision: id, version: revision?.version, ...outcome, ...toClusterList(names) }];
    });
    return (await Promise.all(checks)).flat();
  }

  /** A new kernel is mapped by the revision that the cluster has, or by the one that it is about to get. */
  #listRevisionIds(module: DesiredModule, cluster: string): Iterable<string | null> {
    const { decision } = this.planner.planTarget(module.name, cluster, this.clock.now());
    // A cluster whose removal is held still runs the driver.
    if (!decision || decision.isRemoving) return [];
    // Only a work with a known revision gains mappings while its update is held.
    if (decision.work && !decision.work.revision && !decision.plan.rendering) return [null];
    const ids = new Set([decision.work?.revision, decision.assignedRevision].filter((id) => id !== undefined));
    return ids.size > 0 ? ids : [module.revision?.id ?? null];
  }

  async #checkRevision(module: DesiredModule, revision: Revision, kernel: string): Promise<CheckOutcome> {
    const [mappedKernel] = revision.renderForKernels([kernel]).mappedKernels;
    if (!mappedKernel) return { status: 'NoKernelMapping', image: null, message: `No mapping covers ${kernel}` };
    const { image } = mappedKernel;
    if (this.config.images.mode === 'off' || module.annotations[SKIP_IMAGE_CHECK_ANNOTATION] === 'true')
      return { status: 'ImageUnchecked', image, message: 'The image check is turned off for this module' };
    const result = await this.imageChecks.checkImageOnce(revision, mappedKernel);
    if (!('message' in result)) return { status: 'Ready', image, message: 'The image exists' };
    return { status: result.status === 'missing' ? 'ImageMissing' : 'ImagePending', image, message: result.message };
  }
}

function formatResult(kernel: string, clusterCount: number, failedChecks: PreflightCheck[]): string {
  if (clusterCount === 0) return 'No cluster matches the selector';
  const clusterCountText = formatCount(clusterCount, 'cluster');
  if (failedChecks.length === 0) return `Every module is ready for the kernel ${kernel} on ${clusterCountText}`;
  const failedModulesText = formatCount(new Set(failedChecks.map(({ module }) => module)).size, 'module');
  const failedClusterCount = new Set(failedChecks.flatMap(({ clusters }) => clusters)).size;
  return `The kernel ${kernel} has no confirmed driver for ${failedModulesText}, on ${failedClusterCount} of ${clusterCountText}`;
}
