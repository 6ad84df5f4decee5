import { parseReport } from '#fleet/nodes/parse-report.js';
import { hashModuleSpec } from '#fleet/nodes/spec-hash.js';
import { buildCheckpointReport, CHECKPOINTS, NODE_OVERRIDES, repeatForEachNode } from '#test/agent/checkpoints.js';

const PLUGIN_CRASH_STATE = 'PluginNotReady CrashLoopBackOff';
const LOAD_FAILURE_STATE = 'NotLoaded ModprobeFailed';
const UNLOAD_FAILURE_STATE = 'Unloading ModprobeFailed';
const MISSING_ACCOUNT_STATE = 'Outdated ServiceAccountMissing';
const NOT_READY_STATE = 'NotReady NodeNotReady';

/** The state and cause of nodes a, b and c. Any node that is not listed must be Ready. */
const EXPECTED_STATES = {
  ...Object.fromEntries(
    ['01', '02', '03'].flatMap((id) => [
      [`${id} held at pull`, repeatForEachNode('NotLoaded ImagePullFailed')],
      [`${id} held at Load`, repeatForEachNode(LOAD_FAILURE_STATE)],
    ]),
  ),
  '02 held at plugin': repeatForEachNode(PLUGIN_CRASH_STATE),
  '03 held at plugin': repeatForEachNode(PLUGIN_CRASH_STATE),
  '04 held at plugin': repeatForEachNode(PLUGIN_CRASH_STATE),
  '07 rollout ended': repeatForEachNode('NotLoaded LoadPending'),
  '07 35 s after rollback': repeatForEachNode('NotLoaded LoadPending'),
  '08 rollout ended': repeatForEachNode(UNLOAD_FAILURE_STATE),
  '08 35 s after rollback': repeatForEachNode(UNLOAD_FAILURE_STATE),
  '09 rollout ended': repeatForEachNode('Outdated UnloadPending'),
  '10 rollout ended': repeatForEachNode('Outdated ImagePullFailed'),
  '11 rollout ended': repeatForEachNode(LOAD_FAILURE_STATE),
  '12 rollout ended': ['Outdated PluginPodOutdated', 'Outdated PluginPodOutdated', PLUGIN_CRASH_STATE],
  '13 rollout ended': repeatForEachNode(PLUGIN_CRASH_STATE),
  '14 rollout ended': repeatForEachNode('Outdated DaemonSetOutdated'),
  '14 old pods crashed': repeatForEachNode(PLUGIN_CRASH_STATE),
  '16 rollout ended': repeatForEachNode(MISSING_ACCOUNT_STATE),
  '16 after reboot': ['NotLoaded ServiceAccountMissing', MISSING_ACCOUNT_STATE, MISSING_ACCOUNT_STATE],
  '17 rollout ended': repeatForEachNode('PluginNotReady DeviceClassMissing'),
  '17 classes': repeatForEachNode('PluginNotReady DeviceClassMissing'),
  '19 cordoned': ['Excluded Cordoned'],
  '19 rollout ended': ['Excluded Cordoned', PLUGIN_CRASH_STATE, 'Outdated PluginPodOutdated'],
  '20 60 s after': repeatForEachNode(LOAD_FAILURE_STATE),
  '21 NotReady': [NOT_READY_STATE],
  '21 back': [LOAD_FAILURE_STATE],
  '21 all NotReady': repeatForEachNode(NOT_READY_STATE),
  '22 cordoned': ['Excluded Cordoned'],
  '23 a is tainted, not tolerated': ['Excluded Tainted'],
  '23 a is powered off': [NOT_READY_STATE],
  '25 after': ['Unmapped KernelUnmapped'],
  '26 70 s after': ['Unmapped KernelUnmapped'],
  '26 after': ['Unmapped KernelUnmapped'],
  '27 no label moved': repeatForEachNode('AwaitingVersion'),
  '27 a moved': ['Ready', 'AwaitingVersion', 'AwaitingVersion'],
  '31 rollout ended': repeatForEachNode('Outdated NotConfigured'),
  '32 no response': repeatForEachNode('NotLoaded NotConfigured'),
  '35 stopped': repeatForEachNode(PLUGIN_CRASH_STATE),
  '35 agent started': repeatForEachNode(PLUGIN_CRASH_STATE),
  '37 rollout ended': repeatForEachNode(NOT_READY_STATE),
  '38 rollout ended': [NOT_READY_STATE],
  '40 unload failing': repeatForEachNode(UNLOAD_FAILURE_STATE),
  '41 unload failing': repeatForEachNode(UNLOAD_FAILURE_STATE),
  '44 70 s after': [UNLOAD_FAILURE_STATE, 'NotLoaded ModuleTerminating', 'NotLoaded ModuleTerminating'],
  '64 rollout ended': repeatForEachNode(PLUGIN_CRASH_STATE),
  '64 35 s after rollback': repeatForEachNode(PLUGIN_CRASH_STATE),
};

/** The checkpoints at which the spoke's Module was edited, or the work agent was stopped or its update was rejected. */
const DRIFTED_CHECKPOINTS = [
  '34 rollout ended',
  '42 45 s after',
  '60 after',
  '61 after',
  '64 rollout ended',
  '64 35 s after rollback',
];

test('every table entry names a checkpoint', () => {
  const titles = CHECKPOINTS.map(([title]) => title);
  expect(titles).toEqual(
    expect.arrayContaining([...Object.keys({ ...NODE_OVERRIDES, ...EXPECTED_STATES }), ...DRIFTED_CHECKPOINTS]),
  );
});

test.each(CHECKPOINTS.filter(([, { module }]) => module))('checkpoint %s', (title, checkpoint) => {
  const { report } = parseReport(buildCheckpointReport(title, checkpoint));
  const [{ groups, specHash }] = report.modules;
  expect(specHash === hashModuleSpec(checkpoint.deliveredSpec)).toBe(!DRIFTED_CHECKPOINTS.includes(title));
  for (const [index, [name, loadedDriver]] of Object.entries(checkpoint.loaded).entries()) {
    const { state, cause, image } = groups.find(({ names }) => names.includes(name));
    expect(cause ? `${state} ${cause.reason}` : state).toBe(EXPECTED_STATES[title]?.[index] ?? 'Ready');
    // `loadedDriver` is the image's last path segment, followed by any module parameters.
    expect(image?.split('/').at(-1)).toBe(state === 'NotReady' ? undefined : loadedDriver?.split(' ')[0]);
  }
});

test('a node whose unload pod has succeeded has no driver, even before KMM records that', () => {
  const [title, checkpoint] = CHECKPOINTS.find(([title]) => title === '08 35 s after rollback');
  const pods = ['a', 'b', 'c'].map((node) => `Unload@${node}:Succeeded`);
  const { report } = parseReport(buildCheckpointReport(title, { ...checkpoint, pods }));
  expect(report.modules[0].groups).toMatchObject([{ state: 'NotLoaded', count: 3 }]);
});
