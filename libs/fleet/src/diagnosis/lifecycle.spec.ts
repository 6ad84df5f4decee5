import { buildPod, createPodStatus, createWaitingStatus, RUNNING_STATUS, toTimestamp } from '#test/pods.js';
import { PodAggregator } from './pod-aggregator.js';

const FINALIZER = 'kmm.node.kubernetes.io/node-labeler';

function getFindings(...pods) {
  const aggregator = new PodAggregator(Date.parse(toTimestamp(1000)));
  for (const pod of pods) aggregator.addPod(pod);
  return aggregator.toDiagnosis().findings;
}

const HEALTHY_PLUGIN = buildPod(RUNNING_STATUS, { second: 500 });
const createExitStatus = (phase, exitCode) => createPodStatus(phase, { state: { terminated: { exitCode } } });

describe('a terminating pod', () => {
  function buildTerminatingPod(status, deadlineSecond, finalizers?) {
    const pod = buildPod(status, { name: 'plugin-a1' });
    return { ...pod, metadata: { ...pod.metadata, deletionTimestamp: toTimestamp(deadlineSecond), finalizers } };
  }

  test.each([RUNNING_STATUS, createExitStatus('Succeeded', 0), createExitStatus('Failed', 143)])(
    'in phase $phase is reported with its node and finalizer, even beside a newer pod',
    (status) => {
      expect(getFindings(buildTerminatingPod(status, 30, [FINALIZER]), HEALTHY_PLUGIN)).toMatchObject([
        {
          reason: 'StuckTerminating',
          message: expect.stringContaining(FINALIZER),
          examplePods: ['plugin-a1'],
          exampleNodes: ['node-1'],
          replaced: false,
        },
      ]);
    },
  );

  test('with no finalizer is attributed to its kubelet', () => {
    expect(getFindings(buildTerminatingPod(RUNNING_STATUS, 30))[0].message).toContain('kubelet');
  });

  test('has no finding just after its grace period', () => {
    expect(getFindings(buildTerminatingPod(RUNNING_STATUS, 990, [FINALIZER]))).toEqual([]);
  });
});

describe('a build pod', () => {
  function buildBuildPod(status, { type = 'BuildImage', kernel = '5.14.0', ...options } = {}) {
    const entries = Object.entries({ 'module.name': 'gpu', 'resource-type': type, 'target-kernel': kernel });
    const labels = Object.fromEntries(entries.map(([key, value]) => [`kmm.node.kubernetes.io/${key}`, value]));
    return buildPod(status, { labels, ...options });
  }
  const [FAILED_STATUS, SUCCEEDED_STATUS] = [createExitStatus('Failed', 2), createExitStatus('Succeeded', 0)];

  test.each([
    ['a plugin pod on its node', HEALTHY_PLUGIN, false],
    ['a build for another kernel', buildBuildPod(SUCCEEDED_STATUS, { second: 9, kernel: '6.8.0' }), false],
    ['a signing pod', buildBuildPod(SUCCEEDED_STATUS, { second: 9, type: 'SignImage' }), false],
    ['a later build on any node', buildBuildPod(SUCCEEDED_STATUS, { second: 9, node: 'node-2' }), true],
  ])('that failed, beside %s', (_, otherPod, isReplaced) => {
    expect(getFindings(buildBuildPod(FAILED_STATUS), otherPod)).toMatchObject([
      { reason: 'BuildFailed', role: 'build', replaced: isReplaced },
    ]);
  });

  test('that signs has its own reason', () => {
    expect(getFindings(buildBuildPod(FAILED_STATUS, { type: 'SignImage' }))).toMatchObject([
      { reason: 'SignFailed', message: 'Signing the driver image failed with exit code 2' },
    ]);
  });
});

test.each([
  ['InitContainerRunning', 'Init container wait-for-firmware has not finished', { running: {} }, false],
  ['NotStarted', 'No main container has started yet', { terminated: { exitCode: 0 } }, true],
  ['NotStarted', 'No main container has started yet', { running: {} }, true],
])('a pending pod is %s (%s) if its init container is %j, ready: %s', (reason, message, state, isReady) => {
  const initContainerStatuses = [{ name: 'wait-for-firmware', ready: isReady, state }];
  const pod = buildPod({ ...createWaitingStatus('PodInitializing'), initContainerStatuses });
  expect(getFindings(pod)).toMatchObject([{ reason, message }]);
});

test.each([
  ['NodeLost', { ...RUNNING_STATUS, conditions: [{ type: 'Ready', status: 'False' }] }],
  ['NodeLost', { ...RUNNING_STATUS, phase: 'Unknown' }],
  [
    'NotReady',
    { ...RUNNING_STATUS, conditions: [{ type: 'Ready', status: 'False', reason: 'ReadinessGatesNotReady' }] },
  ],
])('an unready pod with ready containers is %s', (reason, status) => {
  expect(getFindings(buildPod(status))).toMatchObject([{ reason }]);
});

test('evictions are grouped by resource', () => {
  const messages = [
    'The node was low on resource: memory. Threshold quantity: 100Mi, available: 51Mi.',
    'The node was low on resource: memory. Threshold quantity: 100Mi, available: 73Mi.',
    'The node was low on resource: ephemeral-storage. Threshold quantity: 1Gi, available: 7Mi.',
    'Pod was rejected: The node had condition: [PIDPressure].',
    'Usage of EmptyDir volume "cache" exceeds the limit "1Gi".',
  ];
  const findings = getFindings(...messages.map((message) => buildPod({ phase: 'Failed', reason: 'Evicted', message })));
  expect(findings.map(({ pods }) => pods)).toEqual([2, 1, 1, 1]);
});
