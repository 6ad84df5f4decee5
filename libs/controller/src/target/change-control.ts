import { findModuleReport } from '#fleet/health/evidence.js';
import { createBlockedFinding, type Finding } from '#fleet/health/health.js';
import type { ClusterView } from '#fleet/model/cluster.js';
import type { TargetDecision } from '#fleet/plan/decision.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import type { AnnotationEdits } from '#fleet/plan/desired-work.js';
import type { MappedKernel } from '#fleet/plan/kernel-mapping.js';
import type { Rendering, Revision } from '#fleet/plan/revision.js';
import { isDisruptive, replacesInTreeDriver } from '#fleet/plan/disruption.js';
import { formatHold, NO_HOLD, type HoldResult } from '#fleet/plan/hold.js';
import { extendWork, type PlanContext, type TargetPlan } from '#fleet/plan/plan.js';
import type { WorkView } from '#fleet/plan/work-view.js';
import { decodeDelivery } from '#fleet/rollout/codec/delivery.js';
import { getPinHold } from '#fleet/rollout/pins.js';
import { awaitsAdmission, planAdmission } from '#fleet/upgrade/admission.js';
import { buildInstruction, DESELECTED_CAUSE, INVALID_MODULE_CAUSE } from '#fleet/upgrade/plan-instruction.js';
import { getUnorderedReloadBlocker } from '#fleet/upgrade/unordered-reload.js';
import { getWindowHold } from '#fleet/windows/window-state.js';
import type { PlannerState, Target } from './planner-state.js';

/** Applies maintenance windows and pins to the changes that the planner has decided for one target. */
export class ChangeControl {
  constructor(
    private readonly state: PlannerState,
    private readonly target: Target,
    private readonly now: number,
  ) {}

  /** Adds the deletion of `work` to `removal`, unless it is held. */
  decideDeletion(removal: TargetDecision, work: WorkView): TargetDecision {
    const { hold, requeueAt } = removal.cluster
      ? (this.#findPinHold(removal.cluster) ?? this.#findWindowHold(removal.cluster))
      : NO_HOLD;
    return hold
      ? { ...removal, isRemoving: false, waitingFor: hold, requeueAt }
      : { ...removal, action: { type: 'delete', work }, isDisruptive: true };
  }

  /**
   * Holds the assigned revision, and the latest one if the cluster is queued for it. A held `decision` gets the result
   * of `planCurrentRevision`, unless that is undefined or disruptive too.
   */
  holdDisruptiveChange(
    module: DesiredModule,
    decision: TargetDecision,
    context: PlanContext,
    planCurrentRevision: () => TargetPlan | undefined,
  ): void {
    const { plan, latestPlan, assignedRevision, isQueued } = decision;
    const isDisruptive = this.#isDisruptive(module, plan, context);
    if (!isDisruptive && !(isQueued && latestPlan && this.#isDisruptive(module, latestPlan, context))) return;
    const replacesSpokeModule = !context.work && this.state.probes.hasSpokeModule(module, context.cluster.name);
    const { hold, requeueAt } =
      (replacesSpokeModule && this.#findPinHold(context.cluster)) || this.#findWindowHold(context.cluster);
    Object.assign(decision, {
      waitingFor: decision.waitingFor ?? hold,
      requeueAt,
      isDisruptive: isDisruptive && !hold,
    });
    if (!hold || !isDisruptive) return;
    if (assignedRevision === module.revision?.id) decision.latestPlan = plan;
    const currentPlan = planCurrentRevision();
    decision.plan =
      currentPlan && !this.#isDisruptive(module, currentPlan, context)
        ? currentPlan
        : { pendingMessage: formatHold(hold) };
  }

  /** The result of `extendWork`, without the mappings that a window holds. Records that hold in `decision`. */
  planAddedMappings(
    decision: TargetDecision,
    revision: Revision,
    work: WorkView,
    context: PlanContext,
  ): Rendering | undefined {
    const { cluster } = context;
    const rendering = extendWork(revision, work, context);
    if (!rendering || !isDisruptive(rendering, work, cluster)) return rendering;
    const { hold, requeueAt } = this.#findWindowHold(cluster);
    decision.waitingFor ??= hold;
    decision.requeueAt = Math.min(requeueAt, decision.requeueAt ?? Infinity);
    decision.isDisruptive = !hold;
    if (!hold) return rendering;
    const isHeld = (mappedKernel: MappedKernel): boolean => replacesInTreeDriver(revision, mappedKernel, cluster);
    const finding = createBlockedFinding(
      'ChangeHeld',
      `Its mapping unloads an in-tree driver. ${formatHold(hold)}`,
      'window',
    );
    const heldKernels = rendering.mappedKernels.filter(isHeld).map(({ kernel }) => [kernel, finding] as const);
    decision.plan = {
      ...decision.plan,
      excludedKernels: new Map([...(decision.plan.excludedKernels ?? []), ...heldKernels]),
    };
    return extendWork(revision, work, context, isHeld);
  }

  /** The agent reloads nodes long after the write of `work`, so it must apply change control too. */
  planNodeUpgrade(module: DesiredModule, decision: TargetDecision, cluster: ClusterView, work: WorkView): void {
    // With no instruction, a node that joins would get no version label, and so no driver.
    if (module.blocker) {
      const instruction = this.state.agents.getInstruction(module.name, cluster.name);
      decision.nodeUpgrade = instruction && { ...instruction, hold: INVALID_MODULE_CAUSE, exemptVersion: undefined };
    }
    if (!module.policy?.rollout?.nodes) return;
    const control = { ...this.state.rollouts.getNodeControl(module, work) };
    if (!decision.isSelected) control.hold ??= DESELECTED_CAUSE;
    const pinHold = this.#findPinHold(cluster);
    const { hold, requeueAt } = pinHold ?? this.#findWindowHold(cluster);
    decision.awaitsAdmission = awaitsAdmission(work, decision, control);
    decision.nodeUpgrade = buildInstruction(module.policy.rollout, work, control, {
      hold,
      closesAt: this.state.windows.getState(module.name, cluster, this.now).closesAt,
      awaitsAdmission: decision.awaitsAdmission,
      exemptVersion: control.isRollback && !pinHold ? this.#getReplacedVersion(work) : undefined,
    });
    decision.nodeHold = hold;
    decision.requeueAt = Math.min(requeueAt, decision.requeueAt ?? Infinity);
  }

  /** With `rollout.nodes`, no revision may reload a cluster's nodes all at once, whether it is an edit or a rollback. */
  findReloadBlocker(module: DesiredModule, desiredRendering: Rendering, work: WorkView): Finding | undefined {
    if (!module.policy?.rollout?.nodes || desiredRendering.revision.id === work.revision) return undefined;
    const { earlierRevisions = [], report } = this.target;
    return getUnorderedReloadBlocker({
      ...{ currentContent: work.content, desiredRendering, earlierRevisions },
      report: findModuleReport(work, report),
      isRollback: desiredRendering.revision.id !== module.revision?.id,
    });
  }

  /** For a write of `rendering`. Call after `planNodeUpgrade`. */
  planAdmission(module: DesiredModule, decision: TargetDecision, rendering: Rendering): AnnotationEdits {
    const control =
      decision.work && module.policy?.rollout?.nodes && this.state.rollouts.getNodeControl(module, decision.work);
    return planAdmission(decision, rendering, control || undefined);
  }

  #getReplacedVersion(work: WorkView): string | undefined {
    const revision = this.state.rollouts.getRevision(work.name, decodeDelivery(work).replacedRevision ?? '');
    return revision?.moduleSpec.moduleLoader?.container.version;
  }

  /** Why no disruptive change may be written to `cluster` now, and when that can change with no event. */
  #findWindowHold(cluster: ClusterView): HoldResult {
    return getWindowHold(this.state.windows.getState(this.target.module, cluster, this.now), cluster);
  }

  /** For a change that no assignment decides: a deletion, or the first work for a Module that the spoke already has. */
  #findPinHold({ labels }: ClusterView): HoldResult | undefined {
    const hold = getPinHold(this.target.desiredModule?.policy, labels);
    return hold && { hold, requeueAt: Infinity };
  }

  #isDisruptive(module: DesiredModule, { rendering }: TargetPlan, { cluster, work }: PlanContext): boolean {
    if (!rendering) return false;
    if (!work && this.state.probes.hasSpokeModule(module, cluster.name)) return true;
    const isRollback = (): boolean => !!work && this.state.rollouts.isRollbackWrite(module, work, rendering.revision);
    return isDisruptive(rendering, work, cluster) && !isRollback();
  }
}
