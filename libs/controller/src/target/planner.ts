import { createBlockedFinding, type Finding } from '#fleet/health/health.js';
import type { ClusterView } from '#fleet/model/cluster.js';
import { SKIP_IMAGE_CHECK_ANNOTATION } from '#fleet/model/names.js';
import type { TargetDecision } from '#fleet/plan/decision.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { omitNewInTreeReplacements } from '#fleet/plan/disruption.js';
import { IMAGE_EXISTS } from '#fleet/plan/image-check-result.js';
import { requiresBuild } from '#fleet/plan/kernel-mapping.js';
import {
  isRenderedFrom,
  listRetainedKernels,
  omitsClusterKernel,
  planRestore,
  planRevision,
  planRollback,
  type PlanContext,
  type TargetPlan,
} from '#fleet/plan/plan.js';
import type { Rendering, Revision } from '#fleet/plan/revision.js';
import { getTakeoverBlocker } from '#fleet/plan/takeover.js';
import { findUnloadCause } from '#fleet/plan/unload.js';
import type { WorkView } from '#fleet/plan/work-view.js';
import { decodeDelivery } from '#fleet/rollout/codec/delivery.js';
import { sanitizeText } from '#fleet/text.js';
import type { ImageCheckRequest } from '../images/image-checks.js';
import type { Assignment } from '../rollout/rollout-queries.js';
import { ChangeControl } from './change-control.js';
import type { PlannerState, Target } from './planner-state.js';
import { RemovalPlanner } from './removal-planner.js';
import { WritePlanner } from './write-planner.js';

export interface PlannerInput {
  module: string;
  clusterName: string;
  /** Undefined if the module does not exist. */
  desiredModule: DesiredModule | undefined;
  now: number;
}

export interface PlannerResult {
  /** Undefined if the module has no target on the cluster. */
  decision: TargetDecision | undefined;
  /** The checks whose results the decision depends on. The caller starts them. */
  imageChecks: ImageCheckRequest[];
}

/** Decides the desired state of one target. It is pure, so health, writes and previews share the same decision. */
export function planTarget(state: PlannerState, input: PlannerInput): PlannerResult {
  const { module, clusterName, desiredModule, now } = input;
  const cluster = state.informers.clusters.get(clusterName);
  const work = state.informers.getWork(module, clusterName);
  const report = state.agents.getReport(clusterName);
  const earlierRevisions = work?.content.version ? listEarlierRevisions(state, work) : undefined;
  const target = { module, clusterName, desiredModule, cluster, work, report, earlierRevisions };
  const planner = new TargetPlanner(state, target, now);
  const { imageChecks } = planner;
  try {
    const decision = planner.decideTarget();
    // For the image inventory only: in `target`, they would make the reload check depend on the work's status.
    if (decision && work && !work.status.isApplied) decision.earlierRevisions ??= listEarlierRevisions(state, work);
    return { decision, imageChecks };
  } catch (error) {
    const plan = { blocker: toInternalErrorFinding(error) };
    return { decision: { ...target, isSelected: true, isRemoving: false, plan }, imageChecks };
  }
}

function listEarlierRevisions({ rollouts }: PlannerState, work: WorkView): Revision[] {
  const { replacedRevision, fallbackRevisions } = decodeDelivery(work);
  const ids = new Set([replacedRevision ?? [], fallbackRevisions].flat());
  return [...ids].flatMap((id) => rollouts.getRevision(work.name, id) ?? []);
}

/** An exception blocks only its own target, and is visible in that target's status. */
export function toInternalErrorFinding(error: unknown): Finding {
  return createBlockedFinding('InvalidSpec', sanitizeText(`modfleet cannot plan this target: ${String(error)}`));
}

/** The context of one `planTarget` call. */
class TargetPlanner {
  readonly imageChecks: ImageCheckRequest[] = [];
  readonly #changeControl: ChangeControl;
  readonly #removalPlanner: RemovalPlanner;
  readonly #writePlanner: WritePlanner;

  constructor(
    private readonly state: PlannerState,
    private readonly target: Target,
    private readonly now: number,
  ) {
    this.#changeControl = new ChangeControl(state, target, now);
    this.#removalPlanner = new RemovalPlanner(state, target, this.#changeControl, now);
    this.#writePlanner = new WritePlanner(state, target, this.#changeControl, now);
  }

  decideTarget(): TargetDecision | undefined {
    const { desiredModule, cluster, work } = this.target;
    if (desiredModule && cluster && this.#isSelected(desiredModule, cluster, work))
      return this.#decideDelivery(desiredModule, cluster);
    if (!work) return undefined;
    if (!desiredModule) return this.#removalPlanner.decideOrphanRemoval(work);
    const decision = this.#removalPlanner.decideRemoval(desiredModule, work);
    if (!cluster || decision.action || work.isDeleting || desiredModule.isDeleting) return decision;
    // A pending removal can be cancelled, and an agent with no instruction would have erased its nodes' failures.
    this.#changeControl.planNodeUpgrade(desiredModule, decision, cluster, work);
    if (!decision.isRemoving && !desiredModule.blocker)
      this.#maintainHeldWork(desiredModule, decision, this.#createContext(desiredModule, cluster, work));
    return decision;
  }

  /** A cluster whose removal is held still runs the driver, so it gets a rollback and mappings for new kernels. */
  #maintainHeldWork(module: DesiredModule, decision: TargetDecision, context: PlanContext): void {
    const { cluster, work } = context;
    const assignment = this.state.rollouts.getAssignment(module, cluster, work);
    const isRollback =
      'revision' in assignment && this.state.rollouts.isRollbackWrite(module, work!, assignment.revision);
    const plan = isRollback ? this.#planAssignedRevision(module, context).plan : {};
    this.#writePlanner.planWrite(decision, this.#writePlanner.buildDesiredWork(module, decision, plan, context));
  }

  #isSelected(module: DesiredModule, cluster: ClusterView, work: WorkView | undefined): boolean {
    // OCM deletes the works of a cluster that is being detached: neither delete them early nor recreate them.
    if (module.isDeleting || (cluster.isDeleting && !work)) return false;
    // A deselected cluster still runs its driver after a restore. With a work again, its removal is subject to the limit.
    if (!work && this.state.recovery.getRestoredRevision(module, cluster.name, work)) return true;
    return this.state.placement.isClusterSelected(module, cluster, this.now);
  }

  #decideDelivery(module: DesiredModule, cluster: ClusterView): TargetDecision {
    const { work } = this.target;
    // On hot paths the spread comes last: V8 is many times slower at adding fields after one.
    const decision: TargetDecision = { isSelected: true, isRemoving: false, plan: {}, ...this.target };
    if (work?.isDeleting) return decision;
    const context = this.#createContext(module, cluster, work);
    const { recovery } = this.state;
    const restoredRevision = work ? undefined : recovery.getRestoredRevision(module, cluster.name, work);
    if (module.blocker) decision.plan = { blocker: module.blocker };
    else Object.assign(decision, this.#planAssignedRevision(module, context));
    if (restoredRevision) {
      decision.plan = this.#planRestore(module, restoredRevision, context);
      decision.restoredHistory = recovery.getRestoredHistory(module, cluster.name, work);
      decision.restoredBaseline = recovery.getRestoredBaseline(module.name, cluster.name);
    } else {
      this.#changeControl.holdDisruptiveChange(module, decision, context, () =>
        this.#planCurrentRevision(module, context),
      );
      if (!work && (decision.plan.rendering || !decision.waitingFor))
        this.#holdFirstDelivery(module, decision, cluster);
    }
    if (work) this.#changeControl.planNodeUpgrade(module, decision, cluster, work);
    const plannedWork =
      this.#writePlanner.buildDesiredWork(module, decision, decision.plan, context) ??
      this.#writePlanner.buildAdoption(module, context);
    this.#writePlanner.planWrite(decision, plannedWork);
    return decision;
  }

  /** The spoke unloads a driver that has no work, so `module.blocker` is ignored. Conflicts block only a deleted work. */
  #planRestore(module: DesiredModule, revision: Revision, context: PlanContext): TargetPlan {
    const { recovery } = this.state;
    const { name: cluster } = context.cluster;
    const wasDelivered = (image: string): boolean => recovery.wasImageDelivered(module.name, cluster, image);
    if (recovery.isInBackup(module.name, cluster)) return planRestore(revision, context, wasDelivered);
    const wasMapped = (kernel: string): boolean => recovery.wasKernelMapped(module.name, cluster, kernel);
    const plan = planRestore(revision, omitNewInTreeReplacements(revision, context, wasMapped), wasDelivered);
    return blockPlan(plan, (rendering) => this.#findConflict(module, rendering, context));
  }

  /** Undefined if the work's own revision is unknown. */
  #planCurrentRevision(module: DesiredModule, context: PlanContext): TargetPlan | undefined {
    const revision = context.work?.revision && this.state.rollouts.getRevision(module.name, context.work.revision);
    if (!revision) return undefined;
    return blockPlan(planRevision(revision, context), (rendering) => this.#findConflict(module, rendering, context));
  }

  /** Holds `latestPlan` too, so that the rollout sees the same blocker before and after it assigns the revision. */
  #holdFirstDelivery(module: DesiredModule, decision: TargetDecision, cluster: ClusterView): void {
    const { agents, probes } = this.state;
    for (const key of ['plan', 'latestPlan'] as const) {
      const plan = decision[key];
      if (!plan?.rendering) continue;
      const omitsKernel = omitsClusterKernel(plan, cluster);
      const hold =
        agents.getDeliveryHold(plan.rendering.revision, cluster, omitsKernel, this.now) ??
        (omitsKernel && probes.getProbeHold(module, cluster.name, this.now));
      if (hold)
        Object.assign(decision, {
          [key]: hold.plan,
          requeueAt: Math.min(hold.requeueAt ?? Infinity, decision.requeueAt ?? Infinity),
        });
    }
  }

  #planAssignedRevision(
    module: DesiredModule,
    context: PlanContext,
  ): Pick<TargetDecision, 'plan' | 'assignedRevision' | 'latestPlan' | 'isQueued' | 'waitingFor'> {
    const latestRevision = module.revision!;
    const restoredRevision = this.state.recovery.getRestoredRevision(module, context.cluster.name, context.work);
    const assignment: Assignment = restoredRevision
      ? { revision: restoredRevision }
      : this.state.rollouts.getAssignment(module, context.cluster, context.work);
    const assignedRevision = 'revision' in assignment ? assignment.revision.id : undefined;
    const plan =
      'revision' in assignment
        ? blockPlan(
            this.#planRevisionOrRollback(module, assignment.revision, context),
            (rendering) =>
              this.#findConflict(module, rendering, context) ?? this.#findRemovalBlocker(module, rendering, context),
          )
        : assignment;
    const waitingFor = assignment.hold;
    if (assignedRevision === latestRevision.id) return { plan, assignedRevision, waitingFor };
    if (!module.policy) {
      // Called for its image checks, which can then run while the revision is being stored.
      if (!('blocker' in assignment)) planRevision(latestRevision, context);
      return { plan, assignedRevision, waitingFor };
    }
    // A cluster requests a removal only when it is assigned the revision, so this plan has no removal blocker.
    const latestPlan = blockPlan(planRevision(latestRevision, context), (rendering) =>
      this.#findConflict(module, rendering, context),
    );
    // A queued cluster already reports what would block its wave.
    const isQueued = assignment.isQueued;
    return {
      plan: isQueued && latestPlan.blocker ? latestPlan : plan,
      assignedRevision,
      latestPlan,
      isQueued,
      waitingFor,
    };
  }

  #planRevisionOrRollback(module: DesiredModule, revision: Revision, context: PlanContext): TargetPlan {
    const { work } = context;
    const isRollback =
      work && work.revision !== revision.id && this.state.rollouts.isRollbackWrite(module, work, revision);
    return isRollback ? planRollback(revision, context) : planRevision(revision, context);
  }

  /** A conflict with another module's claims, with `rollout.nodes`, or with the content of a work that KMM-Hub wrote. */
  #findConflict(module: DesiredModule, rendering: Rendering, { cluster, work }: PlanContext): Finding | undefined {
    const { claims, drivers, rollouts } = this.state;
    const conflict =
      drivers.findConflict(rendering, cluster, work) ??
      claims.findConflict(module, rendering, cluster.name, (otherModule) => this.#isDeliverable(otherModule, cluster));
    if (conflict || !work) return conflict;
    const reloadBlocker = this.#changeControl.findReloadBlocker(module, rendering, work);
    if (reloadBlocker || work.content.manifestsHash === rendering.content.manifestsHash) return reloadBlocker;
    const takeoverBlocker = getTakeoverBlocker(module, rendering, work);
    return takeoverBlocker && !rollouts.isEditedSinceTakeover(module) ? takeoverBlocker : undefined;
  }

  #findRemovalBlocker(
    module: DesiredModule,
    rendering: Rendering,
    { cluster, work }: PlanContext,
  ): Finding | undefined {
    const { rollouts } = this.state;
    const cause = work && findUnloadCause(rendering, work, cluster);
    // A rollback deselects only the nodes that the failed revision added.
    if (!cause || (cause === 'nodeSelection' && rollouts.isRollbackWrite(module, work, rendering.revision)))
      return undefined;
    return rollouts.getRemovalBlocker(module, work, this.now, rendering.revision);
  }

  #isDeliverable(module: DesiredModule, cluster: ClusterView): boolean {
    const work = this.state.informers.getWork(module.name, cluster.name);
    if (!module.revision || !this.#isSelected(module, cluster, work)) return false;
    const { blocker, rendering } = planRevision(module.revision, this.#createContext(module, cluster, work));
    return !blocker && !(rendering && this.state.drivers.findConflict(rendering, cluster, work));
  }

  /** A work that was edited by hand or written by KMM-Hub retains nothing. */
  #listRetainedKernels(module: DesiredModule, cluster: ClusterView, work: WorkView | undefined): string[] {
    const kernels = work?.revision ? listRetainedKernels(cluster, work, this.now) : [];
    const revision = kernels.length > 0 && this.state.rollouts.getRevision(module.name, work!.revision!);
    return revision && isRenderedFrom(revision, work!) ? kernels : [];
  }

  #createContext(module: DesiredModule, cluster: ClusterView, work: WorkView | undefined): PlanContext {
    const skipsImageCheck = module.annotations[SKIP_IMAGE_CHECK_ANNOTATION] === 'true';
    return {
      cluster,
      work,
      extraKernels: [...(module.policy?.extraKernels ?? []), ...this.#listRetainedKernels(module, cluster, work)],
      hasUnknownMappings: work ? work.content.isCreateOnly : this.state.probes.hasUnknownModule(module, cluster.name),
      checkImage: (revision, mappedKernel) => {
        if (skipsImageCheck && !requiresBuild(revision.moduleSpec, mappedKernel)) return IMAGE_EXISTS;
        const request = { module, revision, mappedKernel };
        this.imageChecks.push(request);
        return this.state.images.getResult(request, this.now);
      },
    };
  }
}

/** Returns `plan` unchanged unless it has a rendering for which `findBlocker` returns a finding. */
function blockPlan(plan: TargetPlan, findBlocker: (rendering: Rendering) => Finding | undefined): TargetPlan {
  const { rendering } = plan;
  const blocker = rendering && findBlocker(rendering);
  if (!blocker) return plan;
  // The module maps these kernels, so nodes without a driver are attributed to the blocker and not to the mappings.
  const blockedKernels = rendering.mappedKernels.map(({ kernel }) => [kernel, blocker] as const);
  return { blocker, excludedKernels: new Map([...blockedKernels, ...(plan.excludedKernels ?? [])]) };
}
