import * as fc from 'fast-check';
import { createBlockedFinding } from '#fleet/health/health.js';
import { SKIP_IMAGE_CHECK_ANNOTATION } from '#fleet/model/names.js';
import { toDesiredModule } from '#fleet/plan/desired-module.js';
import { buildWork } from '#fleet/plan/desired-work.js';
import { toWorkView } from '#fleet/plan/work-view.js';
import { DEFAULT_RULES } from '#fleet/validation/report.js';
import { buildModule, buildPolicy } from '#simulator/objects.js';
import { createClusterView, EL9, EL9_NEXT } from '#test/fleet.js';
import { planTarget } from './planner.js';
import { ALWAYS_OPEN_STATE } from '#fleet/windows/window-state.js';

const NOW = 1_000_000;
const BLOCKER = createBlockedFinding('ChangeHeld', 'held');

function buildDesiredModule({ policy, metadata, ...options } = {}) {
  const module = buildModule('gpu', { image: 'acme:v1-$KERNEL_FULL_VERSION', ...options });
  Object.assign(module.metadata, { uid: 'module-uid', ...metadata });
  return toDesiredModule(module, policy && buildPolicy('gpu', policy), DEFAULT_RULES);
}

/** Plans `gpu/spoke-1` on a state that holds only `overrides`. */
function runPlanner(overrides = {}) {
  const defaults = {
    ...{ desiredModule: buildDesiredModule(), cluster: createClusterView(), now: NOW },
    ...{ isSelected: true, imageResult: { status: 'exists' }, revisions: [] },
  };
  const { desiredModule, cluster, work, now, ...facts } = { ...defaults, ...overrides };
  const state = {
    informers: { clusters: { get: () => cluster }, modules: { has: () => !!desiredModule }, getWork: () => work },
    agents: {
      getReport: () => undefined,
      supportsImageFeedback: () => false,
      getDeliveryHold: () => undefined,
      getInstruction: () => undefined,
    },
    claims: { findConflict: () => facts.conflict },
    images: { getResult: () => facts.imageResult },
    orphanedWorks: { getOrphanedAt: () => facts.orphanedAt, isDeletionApproved: () => true },
    drivers: { findConflict: () => undefined },
    probes: { hasSpokeModule: () => false, hasUnknownModule: () => false, getProbeHold: () => undefined },
    recovery: { getRestoredRevision: () => undefined },
    placement: { isClusterSelected: () => facts.isSelected },
    windows: { getState: () => ALWAYS_OPEN_STATE },
    rollouts: {
      isRollbackWrite: () => false,
      getAssignment: facts.getAssignment ?? (({ revision }) => ({ revision })),
      getRevision: (_module, id) => facts.revisions.find((revision) => revision.id === id),
      getRemovalBlocker: () => facts.removalBlocker,
      isEditedSinceTakeover: () => false,
    },
  };
  return planTarget(state, { module: 'gpu', clusterName: 'spoke-1', desiredModule, now });
}

function buildDeliveredWork(metadata = {}, overrides = {}) {
  const work = buildWork(runPlanner(overrides).decision.action.desiredWork, NOW);
  return toWorkView({ ...work, metadata: { ...work.metadata, uid: 'work-uid', generation: 1, ...metadata } }, NOW);
}

const getImages = ({ decision }) => Object.fromEntries(decision.action.desiredWork.rendering.content.images);
const getCheckedImages = ({ imageChecks }) => imageChecks.map(({ mappedKernel }) => mappedKernel.image);

describe('a selected cluster', () => {
  test('gets a work, and the result lists the image that was checked', () => {
    const result = runPlanner();
    expect(getImages(result)).toEqual({ [EL9]: `acme:v1-${EL9}` });
    expect(getCheckedImages(result)).toEqual([`acme:v1-${EL9}`]);
  });

  test('needs no write and no image check when its work is up to date', () => {
    const { decision, imageChecks } = runPlanner({ work: buildDeliveredWork() });
    expect([decision.action, imageChecks]).toEqual([undefined, []]);
  });

  test.each([
    [{ status: 'checking' }, undefined],
    [{ status: 'pending', message: 'm' }, 'ImagePending'],
    [{ status: 'missing', message: 'm' }, 'ImageMissing'],
  ])('gets no work while its image is %j', (imageResult, expectedReason) => {
    const { decision, imageChecks } = runPlanner({ imageResult });
    expect([decision.action, decision.plan.blocker?.reason, imageChecks.length]).toEqual([
      undefined,
      expectedReason,
      1,
    ]);
  });

  test('needs no image check if the module has the skip annotation', () => {
    const desiredModule = buildDesiredModule({ annotations: { [SKIP_IMAGE_CHECK_ANNOTATION]: 'true' } });
    const result = runPlanner({ desiredModule, imageResult: { status: 'missing', message: 'm' } });
    expect([result.decision.action.type, result.imageChecks]).toEqual(['write', []]);
  });

  test('is blocked by a claim conflict, which is the cause for each mapped kernel', () => {
    const { decision } = runPlanner({ conflict: BLOCKER });
    expect(decision.action).toBeUndefined();
    expect(decision.plan).toEqual({ blocker: BLOCKER, excludedKernels: new Map([[EL9, BLOCKER]]) });
  });

  test('gains a new kernel on its current revision while the module is invalid', () => {
    const result = runPlanner({
      desiredModule: buildDesiredModule({ image: 'acme:v2', regexp: '(' }),
      cluster: createClusterView({ kernels: [EL9, EL9_NEXT] }),
      work: buildDeliveredWork(),
      revisions: [buildDesiredModule().revision],
    });
    expect(result.decision.plan.blocker.reason).toBe('InvalidSpec');
    expect(getImages(result)).toEqual({ [EL9]: `acme:v1-${EL9}`, [EL9_NEXT]: `acme:v1-${EL9_NEXT}` });
  });

  test('keeps a driver that an edit would unmap, while the removal is held', () => {
    const cluster = createClusterView({ kernels: [EL9, EL9_NEXT] });
    const edit = {
      cluster,
      work: buildDeliveredWork({}, { cluster }),
      desiredModule: buildDesiredModule({ regexp: '503' }),
    };
    expect(Object.keys(getImages(runPlanner(edit)))).toEqual([EL9_NEXT]);
    const { decision } = runPlanner({ ...edit, removalBlocker: BLOCKER });
    expect([decision.action, decision.plan.blocker]).toEqual([undefined, BLOCKER]);
  });

  test('keeps its revision while it is queued, and reports what would block the latest one', () => {
    const { revision } = buildDesiredModule();
    const result = runPlanner({
      desiredModule: buildDesiredModule({ image: 'acme:v2', policy: {} }),
      work: buildDeliveredWork(),
      getAssignment: () => ({ revision, isQueued: true }),
      imageResult: { status: 'missing', message: 'm' },
    });
    expect(result.decision).toMatchObject({
      assignedRevision: revision.id,
      plan: { blocker: { reason: 'ImageMissing' } },
    });
    expect([result.decision.action, getCheckedImages(result)]).toEqual([undefined, ['acme:v2']]);
  });

  test('is Blocked, with no write, if a rule throws', () => {
    const getAssignment = () => {
      throw new Error('injected fault');
    };
    const { decision } = runPlanner({ getAssignment });
    expect(decision.action).toBeUndefined();
    expect(decision.plan.blocker.message).toContain('injected fault');
  });
});

describe('a cluster that is not selected', () => {
  const deletionTimestamp = '2026-01-01T00:00:00Z';

  test('has no target if it has no work', () => {
    expect(runPlanner({ isSelected: false }).decision).toBeUndefined();
    expect(runPlanner({ cluster: createClusterView({ isDeleting: true }) }).decision).toBeUndefined();
  });

  test('loses its work', () => {
    const work = buildDeliveredWork();
    expect(runPlanner({ isSelected: false, work }).decision).toMatchObject({
      isRemoving: true,
      action: { type: 'delete', work },
    });
  });

  test.each([
    ['the removal is held', { removalBlocker: BLOCKER }],
    ['the module is invalid', { desiredModule: buildDesiredModule({ regexp: '(' }) }],
    ['the module is terminating', { desiredModule: buildDesiredModule({ metadata: { deletionTimestamp } }) }],
    ['the work is terminating', { work: buildDeliveredWork({ deletionTimestamp }) }],
    ['the cluster is missing', { cluster: undefined }],
  ])('keeps its work if %s', (_, overrides) => {
    const { decision } = runPlanner({ isSelected: false, work: buildDeliveredWork(), ...overrides });
    expect([decision.isSelected, decision.action]).toEqual([false, undefined]);
  });
});

describe('a work without its module', () => {
  test('is deleted exactly when 3 s have passed since it was orphaned', async () => {
    const work = buildDeliveredWork();
    const property = fc.property(fc.nat(6000), (elapsedMs) => {
      const { decision } = runPlanner({ desiredModule: undefined, work, orphanedAt: NOW, now: NOW + elapsedMs });
      const expected = elapsedMs < 3000 ? [undefined, NOW + 3000] : ['delete', undefined];
      expect([decision.action?.type, decision.requeueAt]).toEqual(expected);
    });
    await fc.assert(property, { seed: 1, examples: [[2999], [3000]] });
  });

  test('is not deleted by planning alone, which stores no time', () => {
    const orphan = { desiredModule: undefined, work: buildDeliveredWork() };
    expect(runPlanner(orphan).decision.requeueAt).toBe(NOW + 3000);
    expect(runPlanner({ ...orphan, now: NOW + 5000 }).decision.requeueAt).toBe(NOW + 8000);
  });

  test('is ignored if it has no owner', () => {
    const work = buildDeliveredWork({ ownerReferences: undefined });
    expect(runPlanner({ desiredModule: undefined, work, orphanedAt: 0 }).decision).toBeUndefined();
  });
});
