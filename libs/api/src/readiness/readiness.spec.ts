import type { WithFreshness } from '#contract/common.js';
import type { Module } from '#contract/fleet.js';
import { HEALTH_STATES } from '#fleet/health/health.js';
import { evaluateReadiness } from './readiness.js';

const MODULE_IDENTITY = { uid: 'u1', generation: 2, revision: 'r2', policyVersion: null, mode: 'manage' as const };
/** A live module whose errors and counts equal those of `storedModule`. */
const buildLiveModule = (storedModule?: Module, overrides: object = {}) => ({
  ...MODULE_IDENTITY,
  faults: storedModule?.faults ?? [],
  counts: storedModule ?? null,
  ...overrides,
});

function buildModule(states: Partial<Module['states']>, overrides: object = {}): WithFreshness<Module> {
  const targetCount = Object.values(states).reduce((sum, count) => sum + count, 0);
  const targetCounts = { targets: targetCount, applied: targetCount, upToDate: targetCount };
  const zeroCounts = Object.fromEntries(HEALTH_STATES.map((state) => [state, 0]));
  const defaults = { faults: [], rollout: null, stale: false };
  return {
    ...MODULE_IDENTITY,
    ...targetCounts,
    states: { ...zeroCounts, ...states },
    ...defaults,
    ...overrides,
  } as unknown as WithFreshness<Module>;
}

const buildRollout = (phase: string, revision = 'r2') => ({
  rollout: { phase, revision, message: phase, failures: [] },
});
const HEALTHY_COUNTS = { Healthy: 2, Idle: 1 };

test.each([
  ['every target Healthy or Idle', buildModule(HEALTHY_COUNTS), 'ready', 'ready', /Healthy or Idle on 3/],
  ['every target Idle', buildModule({ Idle: 3 }), 'waiting', 'ready', /No node/],
  ['no cluster', buildModule({}), 'waiting', 'waiting', /selects no cluster/],
  [
    'one target on an old revision',
    buildModule(HEALTHY_COUNTS, { applied: 2, upToDate: 2 }),
    'waiting',
    'waiting',
    /on 2 of 3/,
  ],
  [
    'container.version set',
    buildModule(HEALTHY_COUNTS, { upToDate: 0, upToDateUnknown: 3 }),
    'failed',
    'ready',
    /--for=applied/,
  ],
  ['a stale view', buildModule(HEALTHY_COUNTS, { stale: true }), 'waiting', 'waiting', /stale/],
  ['an older generation', buildModule(HEALTHY_COUNTS, { generation: 1 }), 'waiting', 'waiting', /not observed/],
  ['an older policy', buildModule(HEALTHY_COUNTS, { revision: 'r1' }), 'waiting', 'waiting', /not observed/],
  ['the UID of a deleted module', buildModule(HEALTHY_COUNTS, { uid: 'u0' }), 'waiting', 'waiting', /not observed/],
  ['no database row', undefined, 'waiting', 'waiting', /not observed/],
  [
    'validation errors',
    buildModule(HEALTHY_COUNTS, { faults: [{ field: 'spec', message: 'is invalid' }] }),
    'failed',
    'failed',
    /invalid/,
  ],
  ['a halt', buildModule(HEALTHY_COUNTS, buildRollout('Halted')), 'failed', 'failed', /Halted/],
  ['a rollback', buildModule(HEALTHY_COUNTS, buildRollout('RolledBack')), 'failed', 'failed', /RolledBack/],
  [
    'a halt of the previous revision',
    buildModule({ Blocked: 1 }, buildRollout('Halted', 'r1')),
    'waiting',
    'ready',
    /0/,
  ],
  [
    'a halt on a stale view',
    buildModule(HEALTHY_COUNTS, { ...buildRollout('Halted'), stale: true }),
    'waiting',
    'waiting',
    /stale/,
  ],
])('a module with %s', (_, storedModule, expectedHealthyOutcome, expectedAppliedOutcome, expectedMessage) => {
  expect(evaluateReadiness(storedModule, buildLiveModule(storedModule), 'healthy')).toMatchObject({
    outcome: expectedHealthyOutcome,
    message: expect.stringMatching(expectedMessage),
  });
  expect(evaluateReadiness(storedModule, buildLiveModule(storedModule), 'applied').outcome).toBe(
    expectedAppliedOutcome,
  );
});

test.each(HEALTH_STATES.filter((state) => !(state in HEALTHY_COUNTS)))(
  'one %s target keeps the outcome waiting',
  (state) => {
    const storedModule = buildModule({ ...HEALTHY_COUNTS, [state]: 1 });
    expect(evaluateReadiness(storedModule, buildLiveModule(storedModule), 'healthy')).toMatchObject({
      outcome: 'waiting',
      done: 3,
    });
  },
);

test.each([
  ['created', null, 'p1/1', 'waiting'],
  ['edited', 'p1/1', 'p1/2', 'waiting'],
  ['replaced', 'p1/1', 'p2/1', 'waiting'],
  ['deleted', 'p1/1', null, 'waiting'],
  ['reconciled', 'p1/2', 'p1/2', 'ready'],
])('a policy that was %s, with the revision unchanged', (_, storedPolicyVersion, policyVersion, outcome) => {
  const storedModule = buildModule(HEALTHY_COUNTS, {
    rollout: storedPolicyVersion && { ...buildRollout('Complete').rollout, policyVersion: storedPolicyVersion },
  });
  for (const condition of ['healthy', 'applied'] as const)
    expect(evaluateReadiness(storedModule, buildLiveModule(storedModule, { policyVersion }), condition).outcome).toBe(
      outcome,
    );
});

test.each([
  ['has not observed the edit', null, 'waiting', /not observed/],
  ['has works to write', buildModule(HEALTHY_COUNTS, { applied: 1, upToDate: 1 }), 'waiting', /on 1 of 3/],
  ['reports the new works as unhealthy', buildModule({ Healthy: 2, Degraded: 1 }), 'ready', /Healthy or Idle on 2/],
])(
  'a ready stored module is not sufficient while the replica %s',
  (_, targetCounts, expectedAppliedOutcome, expectedMessage) => {
    const storedModule = buildModule(HEALTHY_COUNTS);
    expect(
      evaluateReadiness(storedModule, buildLiveModule(storedModule, { counts: targetCounts }), 'healthy'),
    ).toMatchObject({
      outcome: 'waiting',
      message: expect.stringMatching(expectedMessage),
    });
    expect(
      evaluateReadiness(storedModule, buildLiveModule(storedModule, { counts: targetCounts }), 'applied').outcome,
    ).toBe(expectedAppliedOutcome);
  },
);

test('the outcome is waiting while the hub is unavailable', () => {
  expect(evaluateReadiness(buildModule(HEALTHY_COUNTS), null, 'applied')).toMatchObject({
    outcome: 'waiting',
    stale: true,
  });
});

test('with the agent enabled, a module with container.version waits for the first report', () => {
  const storedModule = buildModule(HEALTHY_COUNTS, { upToDate: 2, upToDateUnknown: 1 });
  expect(
    evaluateReadiness(storedModule, buildLiveModule(storedModule, { isAgentEnabled: true }), 'healthy'),
  ).toMatchObject({
    outcome: 'waiting',
    message: expect.stringContaining('has not reported on 1 cluster'),
  });
});
