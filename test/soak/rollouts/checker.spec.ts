import { InvariantChecker } from './checker.js';

const CANARY_CLUSTER = 'site-0';
/** In the region `east`. */
const EARLY_CLUSTER = 'site-2';
const LATE_CLUSTER = 'site-8';
const KATHMANDU_CLUSTER = 'site-10';

/** `history` has pairs of a time in seconds and an event. Time 0 is the start of an even minute. */
function findViolations(history, messagePrefix) {
  const events = history.map(([timeSeconds, event]) => ({ timestamp: timeSeconds * 1000, ...event }));
  return new InvariantChecker().findViolations(events).filter((message) => message.startsWith(messagePrefix));
}

const buildWriteEvent = (cluster, tag, generation = 1) => ({
  ...{ type: 'workWritten', module: 'gpu', cluster, tag, generation },
  ...{ revision: `hash-${tag}`, isCreated: generation === 1 },
});
const buildDeleteEvent = (cluster) => ({ type: 'workDeleted', module: 'gpu', cluster });
const buildRestrictionsEvent = (fields) => ({
  type: 'restrictionsChanged',
  pinnedClusters: [],
  offlineClusters: [],
  ...fields,
});
/** Each node is the tag that it runs, or an object of its fields. */
const buildNodesEvent = (tag, nodes, fields = {}) => ({
  ...{ type: 'nodesChanged', module: 'gpu', cluster: CANARY_CLUSTER, tag, isReporting: true, ...fields },
  nodes: nodes.map((node, index) => ({ name: `node-${index}`, ...(typeof node === 'string' ? { tag: node } : node) })),
});

describe('the removal limit', () => {
  const findRemovalViolations = (...events) =>
    findViolations(
      events.map((event, index) => [index, event]),
      'Removal limit exceeded',
    );
  const buildDeleteEvents = (...clusterIndexes) => clusterIndexes.map((index) => buildDeleteEvent(`site-${index}`));
  const approvalEvent = { type: 'removalsApproved', module: 'gpu', clusters: ['site-3'] };
  const stateLostEvent = { type: 'stateLost', module: 'gpu' };

  test('is violated by the third cluster, and not by a repeated deletion', () => {
    expect(findRemovalViolations(...buildDeleteEvents(1, 2, 2))).toEqual([]);
    expect(findRemovalViolations(...buildDeleteEvents(1, 2, 3))).toEqual([expect.stringContaining('gpu/site-3')]);
  });

  test('is waived by an approval only for the current work', () => {
    expect(findRemovalViolations(approvalEvent, ...buildDeleteEvents(1, 2, 3))).toEqual([]);
    expect(
      findRemovalViolations(approvalEvent, buildWriteEvent('site-3', 'v1'), ...buildDeleteEvents(1, 2, 3)),
    ).toHaveLength(1);
  });

  test('restarts when the state is lost, and does not accumulate', () => {
    expect(findRemovalViolations(...buildDeleteEvents(1, 2), stateLostEvent, ...buildDeleteEvents(3, 4))).toEqual([]);
    expect(
      findRemovalViolations(stateLostEvent, stateLostEvent, stateLostEvent, ...buildDeleteEvents(1, 2, 3, 4, 5)),
    ).toHaveLength(1);
  });
});

test.each([
  ['no evidence', 1, []],
  ['a canary with a failed node', 1, [[0, buildNodesEvent('v2', ['v2', {}])]]],
  ['an incomplete soak', 1, [[9, buildNodesEvent('v2', ['v2'])]]],
  ["another revision's pass", 1, [[0, buildNodesEvent('v1', ['v1'])]]],
  ["another revision's approval", 1, [[0, { type: 'waveApproved', module: 'gpu', revision: 'hash-v1' }]]],
  ['a pass', 0, [[8, buildNodesEvent('v2', ['v2'])]]],
  ['an approval', 0, [[0, { type: 'waveApproved', module: 'gpu', revision: 'hash-v2' }]]],
])('a write to a later wave after %s causes %i violations', (_name, violationCount, history) => {
  const writes = [CANARY_CLUSTER, EARLY_CLUSTER].map((cluster) => [10, buildWriteEvent(cluster, 'v2')]);
  expect(findViolations([...history, ...writes], 'Unproven revision')).toHaveLength(violationCount);
});

describe('windows', () => {
  const freeze = { region: 'east', startTime: 30_000, endTime: 200_000 };
  const buildClockStepEvent = (minutes) => ({ type: 'clockStepped', offsetMs: minutes * 60_000 });

  test.each([
    ['an update in an open window', 0, LATE_CLUSTER, [[30, buildWriteEvent(LATE_CLUSTER, 'v3', 2)]]],
    [
      'an update that was in flight as the window closed',
      0,
      LATE_CLUSTER,
      [[75, buildWriteEvent(LATE_CLUSTER, 'v3', 2)]],
    ],
    ['an update in a closed window', 1, LATE_CLUSTER, [[90, buildWriteEvent(LATE_CLUSTER, 'v3', 2)]]],
    ['an update outside local time', 1, KATHMANDU_CLUSTER, [[30, buildWriteEvent(KATHMANDU_CLUSTER, 'v3', 2)]]],
    ['a removal in a closed window', 1, LATE_CLUSTER, [[90, buildDeleteEvent(LATE_CLUSTER)]]],
    ['a rollback', 0, LATE_CLUSTER, [[90, buildWriteEvent(LATE_CLUSTER, 'v1', 2)]]],
    ["a new kernel's mapping", 0, LATE_CLUSTER, [[90, buildWriteEvent(LATE_CLUSTER, 'v2', 2)]]],
    [
      'an update on a stepped clock',
      0,
      LATE_CLUSTER,
      [
        [85, buildClockStepEvent(5)],
        [90, buildWriteEvent(LATE_CLUSTER, 'v3', 2)],
      ],
    ],
    [
      'an update after a clock step has ended',
      1,
      LATE_CLUSTER,
      [
        [5, buildClockStepEvent(5)],
        [10, buildClockStepEvent(0)],
        [90, buildWriteEvent(LATE_CLUSTER, 'v3', 2)],
      ],
    ],
    [
      'an update before a freeze',
      0,
      EARLY_CLUSTER,
      [
        [1, buildRestrictionsEvent({ freeze })],
        [25, buildWriteEvent(EARLY_CLUSTER, 'v3', 2)],
      ],
    ],
    [
      'an update in a freeze',
      1,
      EARLY_CLUSTER,
      [
        [1, buildRestrictionsEvent({ freeze })],
        [55, buildWriteEvent(EARLY_CLUSTER, 'v3', 2)],
      ],
    ],
    [
      'an update of an offline cluster',
      1,
      LATE_CLUSTER,
      [
        [1, buildRestrictionsEvent({ offlineClusters: [LATE_CLUSTER] })],
        [30, buildWriteEvent(LATE_CLUSTER, 'v3', 2)],
      ],
    ],
  ])('%s causes %i violations', (_name, violationCount, cluster, history) => {
    expect(findViolations([[0, buildWriteEvent(cluster, 'v2')], ...history], 'Write outside')).toHaveLength(
      violationCount,
    );
  });
});

test.each([
  ['an update', 1, buildWriteEvent(CANARY_CLUSTER, 'v3', 2)],
  ['a rollback', 1, buildWriteEvent(CANARY_CLUSTER, 'v1', 2)],
  ['a removal', 1, buildDeleteEvent(CANARY_CLUSTER)],
  ["a new kernel's mapping", 0, buildWriteEvent(CANARY_CLUSTER, 'v2', 2)],
])('on a pinned cluster, %s causes %i violations', (_name, violationCount, writeEvent) => {
  const history = [
    [0, buildWriteEvent(CANARY_CLUSTER, 'v2')],
    [1, buildRestrictionsEvent({ pinnedClusters: [CANARY_CLUSTER] })],
    [2, writeEvent],
  ];
  expect(findViolations(history, 'Pinned cluster')).toHaveLength(violationCount);
});

describe('node upgrades', () => {
  const CORDONED_NODE = { isCordoned: true };
  const buildUpgradeEvent = (nodes, fields = {}) => buildNodesEvent('v2', nodes, { module: 'nvme', ...fields });

  test.each([
    ['a third cordon', 1, [CORDONED_NODE, CORDONED_NODE, CORDONED_NODE]],
    ['a cordon after a node is uncordoned with no driver', 1, [{}, CORDONED_NODE, CORDONED_NODE]],
    ['a cordon after a node is uncordoned with its driver', 0, ['v2', CORDONED_NODE, CORDONED_NODE]],
  ])('%s causes %i violations', (_name, violationCount, nodes) => {
    const history = [
      [0, buildUpgradeEvent([CORDONED_NODE, CORDONED_NODE, 'v1'])],
      [1, buildUpgradeEvent(nodes)],
    ];
    expect(findViolations(history, 'Too many nodes')).toHaveLength(violationCount);
  });

  test.each([
    ['persists', 1, buildUpgradeEvent([CORDONED_NODE, 'v2'])],
    ['is removed', 0, buildUpgradeEvent(['v2', CORDONED_NODE])],
    ['persists while the agent is stopped', 0, buildUpgradeEvent([CORDONED_NODE, 'v1'], { isReporting: false })],
  ])('a cordon that %s causes %i violations', (_name, violationCount, nodesEvent) => {
    const history = [
      [0, buildUpgradeEvent([CORDONED_NODE, 'v1'])],
      [100, nodesEvent],
      [130, { type: 'roundEnded' }],
    ];
    expect(findViolations(history, 'Node left cordoned')).toHaveLength(violationCount);
  });
});

describe('a reported status', () => {
  const [HEALTHY_STATUS, UP_TO_DATE_STATUS] = [{ isHealthy: true }, { isUpToDate: true }];
  const findFalseStatuses = (history, timeSeconds, status) => {
    const report = { type: 'targetReported', module: 'gpu', cluster: CANARY_CLUSTER, revision: 'hash-v2', ...status };
    return findViolations(
      [[0, buildWriteEvent(CANARY_CLUSTER, 'v2')], ...history, [timeSeconds, report]],
      'False status',
    );
  };

  test.each([
    [HEALTHY_STATUS, ['v2', 'v2'], 0],
    [HEALTHY_STATUS, ['v2', 'v1'], 1],
    [HEALTHY_STATUS, ['v2', {}], 1],
    [HEALTHY_STATUS, ['v2', { tag: 'v1', labelledTag: 'v1' }], 0],
    [UP_TO_DATE_STATUS, ['v2', {}], 0],
    [UP_TO_DATE_STATUS, ['v2', { tag: 'v1', labelledTag: 'v1' }], 1],
    [UP_TO_DATE_STATUS, [{}, {}], 1],
  ])('%j for nodes that run %j causes %i violations', (status, nodes, violationCount) => {
    expect(findFalseStatuses([[1, buildNodesEvent('v2', nodes)]], 2, status)).toHaveLength(violationCount);
  });

  test('of a revision that the audit log lacks is checked against the revision that a spoke observed', () => {
    const status = { ...HEALTHY_STATUS, revision: 'hash-v3' };
    const observation = [1, { type: 'revisionObserved', module: 'gpu', revision: 'hash-v3', tag: 'v3' }];
    expect(findFalseStatuses([observation, [1, buildNodesEvent('v3', ['v3'])]], 2, status)).toEqual([]);
    expect(findFalseStatuses([observation, [1, buildNodesEvent('v3', ['v2'])]], 2, status)).toHaveLength(1);
    expect(findFalseStatuses([[1, buildNodesEvent('v3', ['v3'])]], 2, status)).toHaveLength(1);
  });

  test('may lag a failure only briefly, unless it is stale or the agent is stopped', () => {
    const buildFailure = (fields = {}) => [
      [1, buildNodesEvent('v2', ['v2'])],
      [2, buildNodesEvent('v2', [{}], fields)],
    ];
    expect(findFalseStatuses(buildFailure(), 60, HEALTHY_STATUS)).toEqual([]);
    expect(findFalseStatuses(buildFailure(), 100, HEALTHY_STATUS)).toHaveLength(1);
    expect(findFalseStatuses(buildFailure(), 100, { ...HEALTHY_STATUS, isStale: true })).toEqual([]);
    expect(findFalseStatuses(buildFailure({ isReporting: false }), 100, HEALTHY_STATUS)).toEqual([]);
  });
});
