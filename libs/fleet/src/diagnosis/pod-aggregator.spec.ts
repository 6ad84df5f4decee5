import * as fc from 'fast-check';
import {
  toTimestamp,
  IMAGE,
  getPluginLabels,
  buildPod,
  PULL_LABELS,
  REJECTED_STATUS,
  RUNNING_STATUS,
  SMT_MESSAGE,
  createWaitingStatus,
  createPodStatus,
  getWorkerLabels,
} from '#test/pods.js';
import { buildDiagnosisResponse } from './response.js';
import type { Pod } from './pod.js';

const SCOPE = { module: 'gpu', spokeNamespace: 'drivers' };
const diagnosePods = (...pods: Pod[]) => buildDiagnosisResponse(SCOPE, pods).diagnosis!;
const mergePodFields = (basePod: Pod, section: 'metadata' | 'spec', fields: object): Pod => ({
  ...basePod,
  [section]: { ...basePod[section], ...fields },
});
const createCrashLoopStatus = (termination: object, name = 'plugin') =>
  createPodStatus('Running', {
    name,
    state: { waiting: { reason: 'CrashLoopBackOff' } },
    lastState: { terminated: termination },
  });

describe('a pod that the kubelet rejected', () => {
  const placeholderState = REJECTED_STATUS.containerStatuses![0].state;

  it.each([
    ['absent', undefined],
    ['empty', [{ name: 'plugin', state: {}, lastState: {} }]],
    ['waiting', [{ name: 'plugin', state: { waiting: { reason: 'ContainerCreating' } } }]],
    ['rewritten', [{ name: 'plugin', state: placeholderState, lastState: placeholderState }]],
  ])('is reported by status.reason and not counted as started, with %s container statuses', (_, containerStatuses) => {
    const diagnosis = diagnosePods(buildPod({ ...REJECTED_STATUS, containerStatuses }));
    expect(diagnosis).toMatchObject({ pods: 1, started: 0, running: 0 });
    expect(diagnosis.findings).toMatchObject([{ reason: 'SMTAlignmentError', message: SMT_MESSAGE }]);
    expect(JSON.stringify(diagnosis)).not.toMatch(/ContainerStatusUnknown|137/);
  });

  it('counts as started if a container has a previous termination', () => {
    const containerStatuses = [{ state: placeholderState, lastState: { terminated: { exitCode: 255 } } }];
    expect(diagnosePods(buildPod({ ...REJECTED_STATUS, containerStatuses })).started).toBe(1);
  });

  it.each([
    ['OutOfexample.com/gpu', /insufficient example.com\/gpu/],
    ['SomethingNew', /kubectl describe pod/],
    ['constructor', /kubectl describe pod/],
  ])('preserves the reason %s, and has a remedy', (reason, remedy) => {
    expect(diagnosePods(buildPod({ ...REJECTED_STATUS, reason })).findings).toMatchObject([
      { reason, remedy: expect.stringMatching(remedy) },
    ]);
  });
});

it.each([
  [
    'ImagePullFailed',
    `Image ${IMAGE} cannot be pulled: denied`,
    buildPod(createWaitingStatus('ErrImagePull', 'denied')),
  ],
  [
    'SecretMissing',
    'Container plugin cannot start: secret "licence" not found',
    buildPod(createWaitingStatus('CreateContainerConfigError', 'secret "licence" not found')),
  ],
  [
    'SecretMissing',
    "Container plugin cannot start: couldn't find key k in Secret drivers/licence",
    buildPod(createWaitingStatus('CreateContainerConfigError', "couldn't find key k in Secret drivers/licence")),
  ],
  [
    'CreateContainerError',
    'Container plugin cannot start: no such device',
    buildPod(createWaitingStatus('CreateContainerError', 'no such device')),
  ],
  [
    'CrashLoopBackOff',
    'Container plugin terminated with exit code 2: no GPU',
    buildPod(createCrashLoopStatus({ exitCode: 2, message: 'no GPU\n' })),
  ],
  [
    'CrashLoopBackOff',
    'Container plugin terminated with exit code 0',
    buildPod(createCrashLoopStatus({ exitCode: 0 })),
  ],
  [
    'CrashLoopBackOff',
    'Container plugin terminated with exit code 1',
    buildPod(createPodStatus('Running', { state: { terminated: { exitCode: 1 } } })),
  ],
  [
    'OOMKilled',
    'Container plugin was killed: out of memory',
    buildPod(createCrashLoopStatus({ exitCode: 137, reason: 'OOMKilled' })),
  ],
  [
    'ModprobeFailed',
    'Loading the module failed with exit code 1',
    buildPod(createCrashLoopStatus({ exitCode: 1 }, 'worker'), { labels: getWorkerLabels() }),
  ],
  [
    'ModprobeFailed',
    'Unloading the module failed with exit code 1',
    buildPod(
      createPodStatus('Running', {
        name: 'worker',
        ready: true,
        state: { running: {} },
        lastState: { terminated: { exitCode: 1 } },
      }),
      { labels: getWorkerLabels('Unload') },
    ),
  ],
  [
    'ModuleFilesMissing',
    'Copying the module out of the driver image failed with exit code 1',
    buildPod(
      {
        ...createWaitingStatus('PodInitializing'),
        initContainerStatuses: createCrashLoopStatus({ exitCode: 1 }, 'image-extractor').containerStatuses,
      },
      { labels: getWorkerLabels() },
    ),
  ],
  ['PodFailed', 'The pod failed, and its status has no reason', buildPod({ ...REJECTED_STATUS, reason: undefined })],
  [
    'NotReady',
    'The pod has started, but is not ready',
    buildPod({
      ...createPodStatus('Running', { state: { running: {} } }),
      conditions: [{ type: 'Ready', status: 'False' }],
    }),
  ],
  ['NotStarted', 'No container has started yet', buildPod(createWaitingStatus('ContainerCreating'))],
  [
    'SecretAwaited',
    'No container has started yet, and the pod requires Secret licence',
    mergePodFields(buildPod(createWaitingStatus('ContainerCreating')), 'spec', {
      volumes: [{ secret: { secretName: 'licence' } }, { secret: { secretName: 'extra', optional: true } }],
    }),
  ],
])('reports %s: %s', (reason, message, failingPod) => {
  expect(diagnosePods(failingPod)).toMatchObject({ running: 0, findings: [{ reason, message, replaced: false }] });
});

it("finds the node of a DaemonSet's unschedulable pod", () => {
  const conditions = [{ type: 'PodScheduled', status: 'False', message: '1 Insufficient cpu.' }];
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['node-7'] }] }];
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  expect(diagnosePods({ ...buildPod({ phase: 'Pending', conditions }), spec: { affinity } }).findings).toMatchObject([
    { reason: 'Unschedulable', message: 'The pod cannot be scheduled: 1 Insufficient cpu.', exampleNodes: ['node-7'] },
  ]);
});

it('reports no findings for running, recovered or succeeded pods', () => {
  const recoveredContainer = {
    ready: true,
    state: { running: {} },
    lastState: { terminated: { reason: 'OOMKilled' } },
  };
  const succeededStatus = createPodStatus('Succeeded', { state: { terminated: { exitCode: 0 } } });
  const pods = [
    buildPod(RUNNING_STATUS),
    buildPod(createPodStatus('Running', recoveredContainer)),
    buildPod(succeededStatus, { labels: PULL_LABELS }),
  ];
  expect(diagnosePods(...pods)).toEqual({ pods: 3, started: 3, running: 2, truncated: false, findings: [] });
});

it.each([
  ['worker', getWorkerLabels()],
  ['image-pull', PULL_LABELS],
  ['dra', getPluginLabels('gpu', 'dra')],
  ['device-plugin', { 'kmm.node.kubernetes.io/module.name': 'gpu' }],
  ['other', { app: 'exporter' }],
])('derives the role %s from the pod labels', (role, labels) => {
  expect(diagnosePods(buildPod(REJECTED_STATUS, { labels })).findings).toMatchObject([{ role }]);
});

describe('grouping', () => {
  it('aggregates thousands of pods into one finding, with the newest message', () => {
    const pods = Array.from({ length: 5000 }, (_, secondOffset) =>
      buildPod(
        { ...REJECTED_STATUS, reason: 'OutOfcpu', message: `used: ${secondOffset}` },
        { second: secondOffset, node: `node-${secondOffset % 40}` },
      ),
    );
    const [finding, ...otherPods] = diagnosePods(...pods.reverse()).findings;
    expect(otherPods).toEqual([]);
    expect(finding).toMatchObject({
      pods: 5000,
      nodes: 40,
      message: 'used: 4999',
      firstSeen: toTimestamp(0),
      lastSeen: toTimestamp(4999),
    });
    expect([finding.exampleNodes.length, finding.examplePods.length]).toEqual([5, 5]);
  });

  it('groups ErrImagePull and ImagePullBackOff together, and separates images', () => {
    const otherImageStatus = createPodStatus('Pending', {
      image: 'other:1',
      state: { waiting: { reason: 'ErrImagePull' } },
    });
    const { findings } = diagnosePods(
      buildPod(otherImageStatus),
      buildPod(createWaitingStatus('ErrImagePull')),
      buildPod(createWaitingStatus('ImagePullBackOff')),
    );
    expect(findings.map(({ pods }) => pods)).toEqual([2, 1]);
  });

  it('sets lastSeen of a crash loop to its last termination', () => {
    const { findings } = diagnosePods(buildPod(createCrashLoopStatus({ exitCode: 1, finishedAt: toTimestamp(900) })));
    expect(findings).toMatchObject([{ firstSeen: toTimestamp(0), lastSeen: toTimestamp(900) }]);
  });

  it('merges causes beyond the first 100 into one finding, and counts every pod', () => {
    const { findings } = diagnosePods(
      ...Array.from({ length: 300 }, (_, index) => buildPod({ ...REJECTED_STATUS, reason: `Reason${index}` })),
    );
    expect(findings).toHaveLength(101);
    expect(findings[0]).toMatchObject({ reason: 'OtherCauses', pods: 200 });
  });
});

describe('a rejected pod', () => {
  const rejectedPod = buildPod(REJECTED_STATUS, { second: 10 });
  const setReplicaSetOwner = (basePod: Pod, name: string) =>
    mergePodFields(basePod, 'metadata', { labels: {}, ownerReferences: [{ kind: 'ReplicaSet', name }] });

  it.each([
    [true, 'a newer pod runs on its node', [buildPod(RUNNING_STATUS, { second: 11 })]],
    [true, 'a pod with the same creation time runs on its node', [buildPod(RUNNING_STATUS, { second: 10 })]],
    [false, 'only an older pod runs', [buildPod(RUNNING_STATUS, { second: 9 })]],
    [false, 'the newer pod is on another node', [buildPod(RUNNING_STATUS, { second: 11, node: 'node-2' })]],
    [
      false,
      "the newer pod is another module's",
      [buildPod(RUNNING_STATUS, { second: 11, labels: getPluginLabels('nic') })],
    ],
    [false, 'the newer pod crashes', [buildPod(createCrashLoopStatus({ exitCode: 1 }), { second: 11 })]],
    [
      false,
      'the newer pod is being deleted',
      [mergePodFields(buildPod(RUNNING_STATUS, { second: 11 }), 'metadata', { deletionTimestamp: toTimestamp(12) })],
    ],
    [
      false,
      'a second node has no replacement',
      [buildPod(RUNNING_STATUS, { second: 11 }), buildPod(REJECTED_STATUS, { node: 'node-2' })],
    ],
  ])('is replaced: %s, when %s', (isReplaced, _, otherPods) => {
    for (const pods of [
      [rejectedPod, ...otherPods],
      [...otherPods, rejectedPod],
    ]) {
      expect(diagnosePods(...pods).findings.find(({ reason }) => reason === 'SMTAlignmentError')).toMatchObject({
        replaced: isReplaced,
      });
    }
  });

  it.each([
    ['licence-6f7', true],
    ['exporter-6f7', false],
  ])('of a Deployment is replaced by a pod of %s on any node: %s', (owner, isReplaced) => {
    const newerPod = setReplicaSetOwner(buildPod(RUNNING_STATUS, { second: 11, node: 'node-2' }), owner);
    expect(diagnosePods(setReplicaSetOwner(rejectedPod, 'licence-5d4'), newerPod).findings).toMatchObject([
      { replaced: isReplaced },
    ]);
  });

  it('sorts after unreplaced findings once it is replaced', () => {
    const pods = [
      rejectedPod,
      rejectedPod,
      buildPod(RUNNING_STATUS, { second: 11 }),
      buildPod(createWaitingStatus('ErrImagePull'), { node: 'node-2' }),
    ];
    expect(diagnosePods(...pods).findings.map(({ reason }) => reason)).toEqual([
      'ImagePullFailed',
      'SMTAlignmentError',
    ]);
  });
});

it('returns bounded, sanitized text if any pod field has an arbitrary value', async () => {
  const listPaths = (value: unknown): string[][] =>
    typeof value === 'object' && value
      ? Object.entries(value).flatMap(([key, child]) => [[key], ...listPaths(child).map((path) => [key, ...path])])
      : [];
  const samples = [
    REJECTED_STATUS,
    RUNNING_STATUS,
    createWaitingStatus('ErrImagePull', 'x'),
    createCrashLoopStatus({ exitCode: 1, message: 'x', finishedAt: 'x' }),
  ].map((status) => buildPod(status));
  const mutationTargets = samples.flatMap((sample) => listPaths(sample).map((path) => ({ sample, path })));
  const arbitraryValue = fc.oneof(
    fc.jsonValue(),
    fc.constantFrom(null, [null], { toString: 1 }, '\u001b[2J\u202e\n', 'x'.repeat(99_999)),
  );
  const property = fc.property(fc.constantFrom(...mutationTargets), arbitraryValue, ({ sample, path }, value) => {
    const mutatedPod = structuredClone(sample);
    path.slice(0, -1).reduce((parent, key) => parent[key], mutatedPod)[path.at(-1)!] = value;
    const text = JSON.stringify(diagnosePods(mutatedPod));
    expect(text).not.toMatch(/\\u001b|\\n|\u202e/);
    expect(text.length).toBeLessThan(3000);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

it('rejects a spokeNamespace that contains shell syntax', () => {
  expect(() => buildDiagnosisResponse({ ...SCOPE, spokeNamespace: 'a; b' }, [])).toThrow('no valid spokeNamespace');
});
