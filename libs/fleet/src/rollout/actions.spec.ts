import * as fc from 'fast-check';
import { rolloutStateArbitrary } from '#test/rollout/arbitraries.js';
import { CANARY_WAVE } from '#test/rollout/spokes.js';
import { buildFinding, StepHarness } from '#test/rollout/step-harness.js';
import { applyActions, listAvailableActions } from './actions.js';
import { getRemovalsId } from './removals.js';
import { ROLLOUT_ACTIONS } from './report.js';

const MODULE = { name: 'gpu', isDeleting: false, blocker: undefined };
const APPLY_FAILED_SNAPSHOT = { findings: [buildFinding('Failed', 'ApplyFailed')] };

const startCanary = () => new StepHarness({ rollout: { waves: [CANARY_WAVE] } }).deliverAssignments();
const completeRollout = () => new StepHarness({ rollout: { soak: '0s' } }).deliverAssignments();
const awaitApproval = () => new StepHarness({ rollout: { waves: [{ name: 'all', approval: 'Manual' }] } });

test.each([
  ['in progress', startCanary, ['pause', 'undo'], 'v1'],
  ['awaiting approval', awaitApproval, ['pause', 'approve', 'undo'], 'v1'],
  ['paused while awaiting approval', () => awaitApproval().requestAction('pause'), ['resume', 'approve', 'undo'], 'v1'],
  ['complete', completeRollout, ['undo'], 'v1'],
  [
    'complete with held removals',
    () => completeRollout().setPolicy({ maxRemovals: 0 }).deselectClusters('c'),
    ['approve', 'undo'],
    'v1',
  ],
  ['halted', () => startCanary().updateCluster('a', APPLY_FAILED_SNAPSHOT), ['retry', 'undo'], 'v1'],
  ['rolled back', () => startCanary().requestAction('undo'), ['retry'], 'v1'],
  [
    'halted while returning to the stable revision',
    () =>
      startCanary()
        .setRevision({ id: 'v1', moduleId: 'v1' })
        .deliverAssignments()
        .updateCluster('a', APPLY_FAILED_SNAPSHOT),
    ['retry'],
    null,
  ],
])(
  'lists the available actions and the rollback revision of a rollout that is %s',
  (_name, createHarness, actions, revision) => {
    const harness = createHarness();
    expect(listAvailableActions(MODULE, harness.stepResult.state)).toEqual(actions);
    expect(harness.report.rollbackRevision).toBe(revision);
  },
);

test.each([
  ['is invalid', { blocker: buildFinding('Blocked', 'InvalidSpec') }],
  ['is being deleted', { isDeleting: true }],
])('lists no action for a module that %s', (_name, changes) => {
  expect(listAvailableActions({ ...MODULE, ...changes }, startCanary().stepResult.state)).toEqual([]);
});

test('lists an action if and only if some request for it is applied, and applying it twice changes nothing', async () => {
  await fc.assert(
    fc.property(rolloutStateArbitrary, (state) => {
      const { revision, pendingApproval } = state.rollout;
      const subjects = [
        {},
        { wave: pendingApproval?.wave ?? 'other' },
        { removals: getRemovalsId(state.removals) ?? 'other' },
      ];
      const acceptedActions = ROLLOUT_ACTIONS.filter((action) =>
        subjects.some((subject) => {
          const request = { action, revision, ...subject, by: 'operator', at: 'unique time' };
          const actionOutcome = applyActions(state, [request], 1);
          expect(applyActions(actionOutcome.state, [request], 2).state).toBe(actionOutcome.state);
          return actionOutcome.actionResults[0]!.rejection === undefined;
        }),
      );
      expect(listAvailableActions(MODULE, state)).toEqual(acceptedActions);
    }),
    { seed: 1, numRuns: 200 },
  );
});
