import * as fc from 'fast-check';
import { ROLLOUT_ACTIONS } from '#fleet/rollout/report.js';
import type { RolloutState } from '#fleet/rollout/state.js';

/** Only three revision IDs, so that a state's revision lists often contain its current revision. */
const revisionArbitrary = fc.constantFrom('v1', 'v2', 'v3');
const nameArbitrary = fc.oneof(fc.string({ unit: 'grapheme', maxLength: 4 }), fc.constant('__proto__'));
const timeArbitrary = fc.integer({ min: 0, max: 4_000_000_000_000 });

const toOptional = <T>(arbitrary: fc.Arbitrary<T>): fc.Arbitrary<T | undefined> =>
  fc.option(arbitrary, { nil: undefined, freq: 2 });
const toArray = <T>(arbitrary: fc.Arbitrary<T>): fc.Arbitrary<T[]> => fc.array(arbitrary, { maxLength: 2 });
const toMap = <T>(arbitrary: fc.Arbitrary<T>): fc.Arbitrary<Map<string, T>> =>
  toArray(fc.tuple(nameArbitrary, arbitrary)).map((entries) => new Map(entries));

const actionRequestArbitrary = fc.record(
  {
    action: fc.constantFrom(...ROLLOUT_ACTIONS),
    revision: revisionArbitrary,
    wave: nameArbitrary,
    removals: nameArbitrary,
    by: nameArbitrary,
    at: nameArbitrary,
  },
  { requiredKeys: ['action', 'revision', 'by', 'at'] },
);

/** Any value of the RolloutState type, including combinations that no rollout reaches. */
export const rolloutStateArbitrary: fc.Arbitrary<RolloutState> = fc.record({
  stableRevisions: fc.shuffledSubarray(['v1', 'v2', 'v3']),
  failedRevisions: toArray(revisionArbitrary),
  lastCompletedRevision: toOptional(revisionArbitrary),
  takeoverModuleId: toOptional(revisionArbitrary),
  selection: toOptional(fc.record({ specHash: nameArbitrary, placementHash: toOptional(nameArbitrary) })),
  actionLog: toArray(actionRequestArbitrary),
  removals: fc.record({
    admissions: toMap(fc.record({ admittedAt: timeArbitrary, revision: fc.constantFrom('v1', undefined) })),
    heldClusters: toMap(fc.constantFrom('deselected', 'revision')),
  }),
  rollout: fc.record({
    revision: revisionArbitrary,
    moduleId: revisionArbitrary,
    startedAt: timeArbitrary,
    openedWaves: toArray(nameArbitrary),
    pendingApproval: toOptional(fc.record({ wave: nameArbitrary, reason: nameArbitrary })),
    isPaused: toOptional(fc.constant(true)),
    failedClusters: toArray(nameArbitrary),
    failures: toArray(fc.record({ cluster: nameArbitrary, message: nameArbitrary })),
    failingClusters: toOptional(toArray(fc.record({ cluster: nameArbitrary, message: nameArbitrary }))),
    previousRevision: toOptional(revisionArbitrary),
    isGoverned: toOptional(fc.constant(true)),
    addedClusters: toOptional(toArray(nameArbitrary).map((names) => new Set(names))),
    deselectedClusters: toOptional(toArray(nameArbitrary).map((names) => new Set(names))),
    firstStartedAt: toOptional(fc.nat()),
    startedAtBeforeRetry: toOptional(timeArbitrary),
    areRemovalsApproved: toOptional(fc.constant(true)),
    predatesDefaultLimit: toOptional(fc.constant(true)),
    result: toOptional(
      fc.record({ phase: fc.constantFrom('Complete', 'Halted', 'RollingBack', 'RolledBack'), message: nameArbitrary }),
    ),
  }),
});
