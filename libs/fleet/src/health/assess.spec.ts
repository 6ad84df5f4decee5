import * as fc from 'fast-check';
import { createClusterView, EL9, loadRecordedWork, UBUNTU } from '#test/fleet.js';
import { toWorkView } from '../plan/work-view.js';
import { assessHealth } from './assess.js';
import { createBlockedFinding, getOverallState } from './health.js';

const GRACE_MS = 600_000;
const DELIVERED_AT = Date.parse('2027-01-02T16:52:06Z');
const GRACE_EXPIRED_AT = DELIVERED_AT + 2 * GRACE_MS;

function assessWork(
  workOrView,
  { now = GRACE_EXPIRED_AT, cluster = createClusterView(), plan = {}, isRemoving = false, graceMs = GRACE_MS } = {},
) {
  const work = workOrView && ('content' in workOrView ? workOrView : toWorkView(workOrView, now));
  return assessHealth({ cluster, work, plan, isRemoving }, { now, graceMs });
}
const getHealth = (workOrView, options?) => assessWork(workOrView, options).health;

const getModuleStatus = (work) => work.status.resourceStatus.manifests[0];
function setFeedbackValues(values, work = loadRecordedWork('all-available')) {
  getModuleStatus(work).statusFeedback.values = Object.entries({ 'kmm.finalizer': 1, ...values }).map(
    ([name, integer]) => ({ name, fieldValue: { integer } }),
  );
  return work;
}
const createCountValues = (component, matchingCount, desiredCount, availableCount) => ({
  [`${component}.nodesMatchingSelectorNumber`]: matchingCount,
  [`${component}.desiredNumber`]: desiredCount,
  [`${component}.availableNumber`]: availableCount,
});
function createWorkWithCondition(type, status, message = '') {
  const work = loadRecordedWork('all-available');
  Object.assign(
    getModuleStatus(work).conditions.find((condition) => condition.type === type),
    { status, message },
  );
  return work;
}

describe('recorded work statuses', () => {
  test.each([
    ['applied-operator-silent', 'Degraded', 'OperatorSilent', 'KMM has not reconciled it'],
    ['applied-no-matching-nodes', 'Idle', 'NoMatchingNodes', 'No node matches'],
    ['matching-but-none-desired', 'Degraded', 'NodesNotConfigured', '3 of 3 nodes have no driver configured'],
    ['none-available', 'Degraded', 'NodesUnavailable', '3 of 3 nodes have not loaded the driver'],
    ['all-available', 'Healthy', 'Available', 'Available on 3 of 3 nodes'],
    ['new-generation-not-applied', 'Degraded', 'NotApplied', 'has not applied the update'],
    ['new-generation-old-counts', 'Healthy', 'Available', 'Available on 3 of 3 nodes'],
    ['update-refused-by-spoke', 'Failed', 'ApplyFailed', 'spec.dra and spec.devicePlugin are mutually exclusive'],
    ['spoke-namespace-missing', 'Failed', 'ApplyFailed', 'namespaces "absent" not found'],
    ['deleting-held-by-spoke', 'Removing', 'Removing', 'being removed'],
  ])('%s is %s/%s', (name, state, reason, expectedMessage) => {
    expect(getHealth(loadRecordedWork(name))).toMatchObject({
      state,
      reason,
      message: expect.stringContaining(expectedMessage),
    });
  });

  test('one-node-unmapped reports the kernel before the dependent plugin', () => {
    const { findings, components } = getHealth(loadRecordedWork('one-node-unmapped'), {
      cluster: createClusterView({ kernels: [EL9, UBUNTU] }),
    });
    expect(findings).toMatchObject([
      { state: 'Degraded', reason: 'KernelUnmapped', component: 'moduleLoader', subject: UBUNTU, nodes: 1 },
      { reason: 'NodesUnavailable', component: 'dra', message: '1 of 3 nodes has no ready DRA driver' },
    ]);
    expect(findings[0].message).toBe(`1 of 3 nodes has no driver: no mapping covers kernel ${UBUNTU}`);
    expect(components).toEqual({
      moduleLoader: { matching: 3, desired: 2, available: 2 },
      dra: { matching: 3, desired: 3, available: 2 },
    });
  });

  test('kmm-hub-work, which KMM-Hub reported as applied and not degraded, is Degraded on the loader', () => {
    expect(getHealth(loadRecordedWork('kmm-hub-work')).findings[0]).toMatchObject({
      state: 'Degraded',
      reason: 'NodesUnavailable',
      component: 'moduleLoader',
    });
  });

  test('deleting-held-by-spoke preserves the apply error in lastKnown', () => {
    expect(getHealth(loadRecordedWork('deleting-held-by-spoke')).lastKnown).toMatchObject({
      state: 'Failed',
      reason: 'ApplyFailed',
    });
  });
});

describe('node counts', () => {
  test('a work without the finalizer feedback rule is not OperatorSilent', () => {
    const work = loadRecordedWork('kmm-hub-work');
    getModuleStatus(work).statusFeedback = {};
    expect(getHealth(work).state).toBe('Idle');
  });

  test('the counts of a removed component are ignored', () => {
    const health = getHealth(
      setFeedbackValues({
        ...createCountValues('moduleLoader', 3, 3, 3),
        ...createCountValues('dra', 3, 3, 3),
        ...createCountValues('devicePlugin', 3, 3, 0),
      }),
    );
    expect([health.state, Object.keys(health.components)]).toEqual(['Healthy', ['moduleLoader', 'dra']]);
  });

  test('a component that KMM does not report is NodesNotConfigured', () => {
    expect(getHealth(setFeedbackValues(createCountValues('moduleLoader', 3, 3, 3))).findings).toMatchObject([
      { reason: 'NodesNotConfigured', component: 'dra', nodes: 3 },
    ]);
  });

  test('an unmapped kernel on nodes that the module does not select produces no finding', () => {
    expect(
      getHealth(loadRecordedWork('all-available'), { cluster: createClusterView({ kernels: [EL9, UBUNTU] }) }).state,
    ).toBe('Healthy');
  });

  test('a kernel that is excluded for a missing image is reported with that cause', () => {
    const imageBlocker = createBlockedFinding('ImageMissing', 'The image acme:6 is not in its registry', 'acme:6');
    const options = {
      cluster: createClusterView({ kernels: [EL9, UBUNTU] }),
      plan: { excludedKernels: new Map([[UBUNTU, imageBlocker]]) },
    };
    const { message, findings } = getHealth(loadRecordedWork('one-node-unmapped'), options);
    expect(message).toBe(
      `1 of 3 nodes has no driver: kernel ${UBUNTU} is excluded. The image acme:6 is not in its registry`,
    );
    expect(findings).toContain(imageBlocker);
  });

  test.each([-1, 1.5, 2 ** 53, 'three', null])('the invalid count %j is FeedbackFailed', (count) => {
    expect(
      getHealth(
        setFeedbackValues({ ...createCountValues('moduleLoader', 3, 3, count), ...createCountValues('dra', 3, 3, 3) }),
      ),
    ).toMatchObject({
      state: 'Degraded',
      reason: 'FeedbackFailed',
    });
  });

  test('Healthy requires every component to be fully available, and only a plugin can exceed desired', async () => {
    const countsArbitrary = fc.tuple(fc.nat(3), fc.nat(3), fc.nat(3));
    const property = fc.property(countsArbitrary, countsArbitrary, (loaderCounts, draCounts) => {
      const health = getHealth(
        setFeedbackValues({
          ...createCountValues('moduleLoader', ...loaderCounts),
          ...createCountValues('dra', ...draCounts),
        }),
      );
      for (const [component, { matching, desired, available }] of Object.entries(health.components)) {
        expect([available <= desired || component !== 'moduleLoader', desired <= matching]).toEqual([true, true]);
        if (health.state === 'Healthy') expect([available >= matching, matching > 0]).toEqual([true, true]);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});

describe('the status from the work agent', () => {
  test('is ModuleMissing if the Module is not Available', () => {
    expect(getHealth(createWorkWithCondition('Available', 'False'))).toMatchObject({
      state: 'Failed',
      reason: 'ModuleMissing',
      components: {},
    });
  });

  test.each([
    ['StatusFeedbackSynced', 'False'],
    ['Available', 'Unknown'],
  ])('is FeedbackFailed if %s=%s', (type, status) => {
    expect(getHealth(createWorkWithCondition(type, status, 'forbidden'))).toMatchObject({
      reason: 'FeedbackFailed',
      message: "The Module's status cannot be read: forbidden",
    });
  });

  test('is truncated and stripped of control characters', () => {
    const { message } = getHealth(
      createWorkWithCondition('StatusFeedbackSynced', 'False', `\0\x1b[2J\ud800${'x'.repeat(1e6)}`),
    );
    expect(message).toMatch(/^[ -~]{100,1100}…$/);
  });

  test('never turns a failed work Healthy if one field has an arbitrary value', async () => {
    const listPaths = (value, path = []) => [
      path,
      ...Object.entries(typeof value === 'object' ? value : {}).flatMap(([key, child]) =>
        listPaths(child, [...path, key]),
      ),
    ];
    const pathArbitrary = fc.constantFrom(...listPaths(loadRecordedWork('update-refused-by-spoke').status, ['status']));
    const arbitraryValue = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constant({ toString: 1, valueOf: 1 }));
    const property = fc.property(pathArbitrary, arbitraryValue, (path, value) => {
      const work = loadRecordedWork('update-refused-by-spoke');
      path.slice(0, -1).reduce((parent, key) => parent[key], work)[path.at(-1)] = value;
      expect(getHealth(work).state).not.toBe('Healthy');
    });
    await fc.assert(property, { seed: 1, numRuns: 750 });
  });
});

describe('grace and settling periods', () => {
  const unavailableWork = loadRecordedWork('none-available');

  test('the grace period starts at delivery, and requeueAt is its end', () => {
    expect(assessWork(unavailableWork, { now: DELIVERED_AT + GRACE_MS - 1 })).toMatchObject({
      health: { state: 'Progressing', reason: 'NodesUnavailable' },
      requeueAt: DELIVERED_AT + GRACE_MS,
    });
    expect(assessWork(unavailableWork, { now: DELIVERED_AT + GRACE_MS })).toMatchObject({
      health: { state: 'Degraded' },
      requeueAt: Infinity,
    });
  });

  test('the grace period restarts when the cluster becomes available', () => {
    expect(
      assessWork(unavailableWork, { cluster: createClusterView({ availableSince: GRACE_EXPIRED_AT - 1 }) }).requeueAt,
    ).toBe(GRACE_EXPIRED_AT - 1 + GRACE_MS);
  });

  test('a grace period of 0 does not begin when the clock steps back', () => {
    const work = toWorkView(unavailableWork, DELIVERED_AT);
    expect(getHealth(work, { now: DELIVERED_AT - 300_000, graceMs: 0 }).state).toBe('Degraded');
  });

  test('a Failed finding has no grace period', () => {
    expect(getHealth(loadRecordedWork('update-refused-by-spoke'), { now: DELIVERED_AT }).state).toBe('Failed');
  });

  test('a delivery time in the future does not extend the grace period', () => {
    const work = {
      ...unavailableWork,
      metadata: { ...unavailableWork.metadata, annotations: { 'modfleet.io/delivered-at': '2999-01-01T00:00:00Z' } },
    };
    const secondView = toWorkView(work, GRACE_EXPIRED_AT + GRACE_MS, toWorkView(work, GRACE_EXPIRED_AT));
    expect(getHealth(secondView, { now: GRACE_EXPIRED_AT + GRACE_MS }).state).toBe('Degraded');
  });

  test('the settling period starts when the update is observed as applied', () => {
    const updatedView = ['new-generation-not-applied', 'new-generation-old-counts'].reduce(
      (previousView, name) => toWorkView(loadRecordedWork(name), GRACE_EXPIRED_AT, previousView),
      toWorkView(loadRecordedWork('all-available'), DELIVERED_AT),
    );
    expect(assessWork(updatedView)).toMatchObject({
      health: { state: 'Progressing', reason: 'Settling' },
      requeueAt: GRACE_EXPIRED_AT + 90_000,
    });
    expect(assessWork(updatedView, { graceMs: 5000 }).requeueAt).toBe(GRACE_EXPIRED_AT + 5000);
    expect(getHealth(updatedView, { now: GRACE_EXPIRED_AT + 90_000 }).state).toBe('Healthy');
  });

  test('after a restart the settling period starts at delivery, and a first delivery has none', () => {
    expect(getHealth(loadRecordedWork('new-generation-old-counts'), { now: DELIVERED_AT + 1000 }).reason).toBe(
      'Settling',
    );
    expect(getHealth(loadRecordedWork('all-available'), { now: DELIVERED_AT + 1000 }).state).toBe('Healthy');
  });
});

describe('blockers and cluster availability', () => {
  const blocker = createBlockedFinding('KernelsUnknown', 'no claim');

  test('a target with no work is AwaitingDelivery or Blocked', () => {
    expect(getHealth(undefined)).toMatchObject({ state: 'Progressing', reason: 'AwaitingDelivery', components: {} });
    expect(getHealth(undefined, { plan: { blocker } }).findings).toEqual([blocker]);
  });

  test('a blocked target still reports the findings and counts of its existing work', () => {
    expect(getHealth(loadRecordedWork('all-available'), { plan: { blocker } })).toMatchObject({
      state: 'Blocked',
      components: { dra: { available: 3 } },
    });
    expect(
      getHealth(loadRecordedWork('none-available'), { plan: { blocker } }).findings.map(({ state }) => state),
    ).toEqual(['Degraded', 'Degraded', 'Blocked']);
  });

  test('an unreachable cluster overrides the findings, and preserves the previous status in lastKnown', () => {
    const { findings, lastKnown } = getHealth(loadRecordedWork('none-available'), {
      cluster: createClusterView({ available: false }),
    });
    expect(findings).toEqual([{ state: 'Unreachable', reason: 'ClusterUnavailable', message: expect.any(String) }]);
    expect(lastKnown).toEqual({
      state: 'Degraded',
      reason: 'NodesUnavailable',
      message: '3 of 3 nodes have not loaded the driver',
    });
  });
});

test.each([
  [{}, 'Idle'],
  [{ Idle: 3 }, 'Idle'],
  [{ Idle: 3, Healthy: 1 }, 'Healthy'],
  [{ Healthy: 99, Unreachable: 1, Failed: 0 }, 'Unreachable'],
])('the overall state for the target counts %j is %s', (targetCounts, state) =>
  expect(getOverallState(targetCounts)).toBe(state),
);
