import { planNodeBaseline } from '#fleet/health/assess.js';
import type { TargetDecision } from '#fleet/plan/decision.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { isWorkUpToDate, type DesiredWork } from '#fleet/plan/desired-work.js';
import { planImageFeedback } from '#fleet/plan/image-feedback.js';
import { isDeliverable, type PlanContext, type TargetPlan } from '#fleet/plan/plan.js';
import { buildAccessModesAnnotation, getAccessModes } from '#fleet/plan/work-claims.js';
import { toAdoptionRendering } from '#fleet/recovery/adoption.js';
import type { ChangeControl } from './change-control.js';
import type { PlannerState, Target } from './planner-state.js';

/** Turns the plan of one target into the work to write, with its annotations and feedback rules. */
export class WritePlanner {
  constructor(
    private readonly state: PlannerState,
    private readonly target: Target,
    private readonly changeControl: ChangeControl,
    private readonly now: number,
  ) {}

  /** Sets the action of `decision`, unless the target's work already equals `plannedWork`. */
  planWrite(decision: TargetDecision, plannedWork: DesiredWork | undefined): void {
    const { work, clusterName } = this.target;
    const desiredWork =
      plannedWork && planImageFeedback(plannedWork, work, this.state.agents.supportsImageFeedback(clusterName));
    if (desiredWork && !(work && isWorkUpToDate(work, desiredWork))) decision.action = { type: 'write', desiredWork };
  }

  /** Without a rendering, the work can still gain mappings for new kernels, on its current revision. */
  buildDesiredWork(
    module: DesiredModule,
    decision: TargetDecision,
    { rendering }: TargetPlan,
    context: PlanContext,
  ): DesiredWork | undefined {
    const { cluster, work } = context;
    const identity = { cluster: cluster.name, moduleUid: module.uid };
    if (rendering) {
      const annotations = {
        ...buildAccessModesAnnotation(getAccessModes(module, rendering.revision, work)),
        ...planNodeBaseline(this.target, rendering, this.now),
        ...this.changeControl.planAdmission(module, decision, rendering),
      };
      return { rendering, annotations, ...identity };
    }
    const currentRevision = work?.revision && this.state.rollouts.getRevision(module.name, work.revision);
    const extendedRendering =
      currentRevision && this.changeControl.planAddedMappings(decision, currentRevision, work, context);
    if (!extendedRendering) return undefined;
    const annotations = planNodeBaseline(this.target, extendedRendering, this.now);
    return { rendering: extendedRendering, annotations, ...identity };
  }

  /** For a cluster that gets no work yet, but already has the Module. */
  buildAdoption(module: DesiredModule, { cluster, work }: PlanContext): DesiredWork | undefined {
    if (work || !module.revision || !this.state.probes.hasSpokeModule(module, cluster.name)) return undefined;
    const rendering = module.revision.renderForKernels(cluster.kernels);
    if (!isDeliverable(rendering)) return undefined;
    const annotations = buildAccessModesAnnotation(module.policy?.hostVolumes);
    return { rendering: toAdoptionRendering(rendering), annotations, cluster: cluster.name, moduleUid: module.uid };
  }
}
