import { Inject, Injectable } from '@nestjs/common';
import { createBlockedFinding, type Finding } from '#fleet/health/health.js';
import type { ClusterView } from '#fleet/model/cluster.js';
import type { TargetDecision } from '#fleet/plan/decision.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import type { AnnotationEdits } from '#fleet/plan/desired-work.js';
import type { Hold } from '#fleet/plan/hold.js';
import type { Revision } from '#fleet/plan/revision.js';
import { isRenderedFrom } from '#fleet/plan/plan.js';
import type { WorkView } from '#fleet/plan/work-view.js';
import { getFinalRevision } from '#fleet/rollout/assignments.js';
import { createBaseline } from '#fleet/rollout/cluster-status.js';
import { BASELINE_ANNOTATION, encodeBaseline } from '#fleet/rollout/codec/baseline.js';
import {
  decodeDelivery,
  DELIVERY_ANNOTATION,
  encodeDelivery,
  wasRevisionApplied,
} from '#fleet/rollout/codec/delivery.js';
import { getPinHold } from '#fleet/rollout/pins.js';
import { getPromotedRevision } from '#fleet/rollout/promotion.js';
import { getRemovalBlocker, REMOVAL_PENDING } from '#fleet/rollout/removals.js';
import { createDelivery } from '#fleet/rollout/rollback.js';
import { getSelection, isSelectionChanged } from '#fleet/rollout/selection.js';
import { SKIP_HOLD } from '#fleet/rollout/skip.js';
import { getJoinRevision, hasFailed, type RolloutState, type Selection } from '#fleet/rollout/state.js';
import { startsNodeUpgrade } from '#fleet/upgrade/admission.js';
import { getRolloutControl, type RolloutControl } from '#fleet/upgrade/plan-instruction.js';
import { PlacementStore } from '../placement/placement-store.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';
import { WriteGate } from '../write-gate.js';
import { AssignmentStore } from './assignment-store.js';
import { RevisionStore } from './revision-store.js';
import { RolloutStateStore } from './rollout-state-store.js';
import { RolloutTargetIndex } from './rollout-target-index.js';

const QUEUED_MESSAGE = "The cluster is waiting for the module's rollout to assign it a revision";

/** The revision that a cluster should have, or why its work stays unchanged except for mappings of new kernels. */
export type Assignment = ({ revision: Revision } | { pendingMessage?: string } | { blocker: Finding }) & {
  /** Whether the rollout will assign the latest revision to the cluster later. */
  isQueued?: boolean;
  /** Set if a pin or a skip withholds the revision that the cluster would get otherwise. */
  hold?: Hold;
};

/** Read-only, constant-time queries on the rollout stores, for planning and writing one target. */
@Injectable()
export class RolloutQueries {
  constructor(
    @Inject(DesiredModuleStore) private readonly desiredModules: Pick<DesiredModuleStore, 'get'>,
    @Inject(RolloutStateStore) private readonly states: Pick<RolloutStateStore, 'get'>,
    private readonly revisions: RevisionStore,
    private readonly assignments: AssignmentStore,
    private readonly targetIndex: RolloutTargetIndex,
    @Inject(WriteGate) private readonly writeGate: Pick<WriteGate, 'canWrite'>,
    private readonly placements: PlacementStore,
  ) {}

  /** `module.revision` must be defined. */
  getAssignment(module: DesiredModule, cluster: ClusterView, work: WorkView | undefined): Assignment {
    const assignment = this.#getRolloutAssignment(module, cluster.name, work);
    const latestId = module.revision!.id;
    const state = this.states.get(module);
    const isSkipped = state?.rollout.revision === latestId && state.rollout.skippedClusters?.has(cluster.name);
    const pinHold = getPinHold(module.policy, cluster.labels);
    const exclusionHold = isSkipped ? SKIP_HOLD : work && this.#getPlacementHold(module, cluster, work);
    // That withholds only the rollout's revision, so a cluster that has it can still be rolled back.
    const hold = pinHold ?? (work?.revision === latestId ? undefined : exclusionHold);
    if (!hold) return assignment;

    if (!work) {
      const revision = state && this.#getJoinRevision(module, state, cluster.name, isSkipped ? latestId : undefined);
      if (revision && revision.id !== latestId) return { revision, hold };
      return isSkipped ? { pendingMessage: SKIP_HOLD.message, hold: SKIP_HOLD } : assignment;
    }
    // An adopted Module has no known revision.
    const revision = work.revision && !work.content.isCreateOnly && this.revisions.get(module, work.revision);
    if (revision) {
      const isUnaffected = revision.id === latestId && 'revision' in assignment && assignment.revision.id === latestId;
      return isUnaffected ? assignment : { revision, hold };
    }
    const isAdoptable = pinHold && !work.content.isCreateOnly && isRenderedFrom(module.revision!, work);
    return isAdoptable ? assignment : { hold };
  }

  /** Set while a cluster that has left the Placement keeps its work. Only an available one holds its wave. */
  #getPlacementHold(module: DesiredModule, { name, available }: ClusterView, work: WorkView): Hold | undefined {
    const ref = module.policy?.placementRef;
    if (!ref || this.placements.getClusters(ref)?.has(name) !== false) return undefined;
    // The cluster would load the pending revision anyway, although an edit may have withdrawn it.
    if (!wasRevisionApplied(work)) return undefined;
    return {
      reason: available ? 'Placement' : 'Unreachable',
      message: 'The Placement does not select the cluster',
      until: null,
    };
  }

  /** Undefined if `cluster`, which has no work, must wait for its wave. */
  #getJoinRevision(
    module: DesiredModule,
    state: RolloutState,
    cluster: string,
    skippedId: string | undefined,
  ): Revision | undefined {
    const isAdded = state.rollout.addedClusters?.has(cluster) || isSelectionChanged(state, this.getSelection(module));
    const id = !isAdded && getJoinRevision(state, skippedId);
    return id ? this.revisions.get(module, id) : undefined;
  }

  #getRolloutAssignment(module: DesiredModule, cluster: string, work: WorkView | undefined): Assignment {
    const workRevision = work?.revision;
    const latestRevision = module.revision!;
    const blocker = this.assignments.getBlocker(module.name);
    if (blocker && workRevision !== latestRevision.id) return { blocker };

    const state = this.states.get(module);
    const assignedId = this.#getAssignedId(module, state, cluster, work);
    if (assignedId) {
      const revision = this.revisions.get(module, assignedId);
      if (revision) return { revision };
      return {
        blocker: createBlockedFinding('ChangeHeld', `Revision ${assignedId} is no longer stored: edit the module`),
      };
    }

    const failure =
      state?.rollout.moduleId === latestRevision.moduleId && hasFailed(state.rollout) && state.rollout.result;
    const currentRevision = workRevision && this.revisions.get(module, workRevision);
    if (currentRevision) return { revision: currentRevision, isQueued: !failure };
    if (failure)
      return { blocker: createBlockedFinding('ChangeHeld', this.revisions.addVersions(module, failure.message)) };
    // With writes disabled, the assignment only determines what the work is compared with.
    if (!this.writeGate.canWrite()) return { revision: latestRevision };
    return module.policy ? { pendingMessage: QUEUED_MESSAGE, isQueued: true } : {};
  }

  /** Whether `work` has a revision that failed or was undone, so that replacing it with `revision` is a rollback. */
  isRollbackWrite(module: DesiredModule, work: WorkView, revision: Revision): boolean {
    const rollout = this.states.get(module)?.rollout;
    return !!rollout && hasFailed(rollout) && work.revision === rollout.revision && revision.id !== rollout.revision;
  }

  getSelection(module: DesiredModule): Selection {
    const ref = module.policy?.placementRef;
    return getSelection(module, ref && this.placements.getClusters(ref));
  }

  /** For a write at `now`: records how the work got its revision. A write that keeps the revision keeps the record. */
  getDeliveryAnnotation(decision: TargetDecision, revision: string, now: number): AnnotationEdits {
    const { desiredModule, module, clusterName, work, restoredHistory } = decision;
    const status = this.targetIndex.getClusterStatus(module, clusterName);
    const delivery =
      work?.revision === revision
        ? decodeDelivery(work)
        : createDelivery(this.states.get(desiredModule!), status, revision, now);
    if (work?.revision === revision && (work.status.isApplied || status?.wasApplied)) delivery.wasApplied = true;
    // The nodes get the revision only now, so the analysis starts again.
    if (startsNodeUpgrade(decision)) delivery.deliveredAt = now;
    if (restoredHistory) Object.assign(delivery, { fallbackRevisions: restoredHistory.slice(1), wasApplied: true });
    return { [DELIVERY_ANNOTATION]: encodeDelivery(revision, delivery) };
  }

  getNodeControl(module: DesiredModule, work: WorkView): RolloutControl {
    return getRolloutControl(this.states.get(module), work, this.assignments.get(module).get(work.cluster));
  }

  getRevision(moduleName: string, id: string): Revision | undefined {
    const module = this.desiredModules.get(moduleName);
    return module && this.revisions.get(module, id);
  }

  /** Returns a blocker unless `maxRemovals` allows the write of `revision` to `work` or, with no `revision`, its deletion. */
  getRemovalBlocker(module: DesiredModule, work: WorkView, now: number, revision?: Revision): Finding | undefined {
    const state = this.states.get(module);
    if (state) return getRemovalBlocker(state.removals, work, revision?.id, now);
    // With writes disabled, as in observe mode, no state is ever stored.
    return this.assignments.getBlocker(module.name) ?? (this.writeGate.canWrite() ? REMOVAL_PENDING : undefined);
  }

  /** Whether the module spec changed after modfleet first saw works written by KMM-Hub. */
  isEditedSinceTakeover(module: DesiredModule): boolean {
    const takeoverModuleId = this.states.get(module)?.takeoverModuleId;
    return takeoverModuleId !== undefined && takeoverModuleId !== module.revision?.moduleId;
  }

  /** For a write that delivers a revision: sets the baseline annotation, or removes it if there is no policy. */
  getBaselineAnnotations(decision: TargetDecision): AnnotationEdits {
    const { desiredModule, module, clusterName, work, action } = decision;
    if (action?.type !== 'write') return {};
    if (decision.restoredBaseline) return { [BASELINE_ANNOTATION]: decision.restoredBaseline };
    // A node upgrade that resumes keeps the baseline from before its first node.
    const isFirstAdmission =
      startsNodeUpgrade(decision) &&
      decodeDelivery(work!).deliveredAt < this.states.get(desiredModule!)!.rollout.startedAt;
    if (action.desiredWork.rendering.revision.id === work?.revision && !isFirstAdmission) return {};
    const status = desiredModule?.policy && this.targetIndex.getCluster(module, clusterName);
    return { [BASELINE_ANNOTATION]: status && encodeBaseline(createBaseline(status)) };
  }

  #getAssignedId(
    module: DesiredModule,
    state: RolloutState | undefined,
    cluster: string,
    work: WorkView | undefined,
  ): string | undefined {
    if (state && !work && isSelectionChanged(state, this.getSelection(module))) return undefined;
    // The next step halts the rollout.
    if (!module.policy && state?.rollout.isWithheldByPins && !hasFailed(state.rollout)) return undefined;
    const delivery = work && { revision: work.revision, fallbackRevisions: decodeDelivery(work).fallbackRevisions };
    const promotedId = state && getPromotedRevision(state, cluster);
    if (promotedId === module.revision!.id) return promotedId;
    return (
      (state && getFinalRevision(state, module.revision!, cluster, delivery)) ??
      this.assignments.get(module).get(cluster)
    );
  }
}
