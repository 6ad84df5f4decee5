import { REPORT_TIMEOUT_MS } from '#fleet/health/cluster-report.js';
import { encodeNodeBaseline, NODE_BASELINE_ANNOTATION } from '#fleet/health/node-baseline.js';
import { measureBaseline } from '#fleet/health/node-loss.js';
import { parseReport } from '#fleet/nodes/parse-report.js';
import { observeTarget } from '#fleet/plan/decision.js';
import { buildWork } from '#fleet/plan/desired-work.js';
import { addImageFeedback } from '#fleet/plan/image-feedback.js';
import { getKernelMappings } from '#fleet/plan/normalize.js';
import { Revision } from '#fleet/plan/revision.js';
import { toWorkView } from '#fleet/plan/work-view.js';
import { buildWorkStatus } from '#simulator/work-status.js';
import { buildCheckpointReport, CHECKPOINTS, NODE_OVERRIDES } from '#test/agent/checkpoints.js';
import { createClusterView, EL9, UBUNTU } from '#test/fleet.js';

const DELIVERED_AT = Date.parse('2027-01-01T00:00:00Z');
/** A time after the settling period, and within the progress deadline. */
const NOW = DELIVERED_AT + 120_000;
const UNMAPPED_KERNEL = '6.12.0-55.el10.x86_64';
/** The work agent is stopped at these checkpoints, so the hub receives no report. */
const UNREPORTED_CHECKPOINTS = ['34 rollout ended', '35 stopped'];

const HEALTHY_STATUS = 'Healthy Available';
const NOT_PULLED_STATUS = 'Degraded RevisionNotLoaded registry.example.com/acme/drv';
const UNAVAILABLE_STATUS = 'Degraded NodesUnavailable';
const LOAD_FAILURE_STATUSES = [`${UNAVAILABLE_STATUS} ModprobeFailed`, UNAVAILABLE_STATUS];
const PLUGIN_CRASH_STATUSES = [`${UNAVAILABLE_STATUS} CrashLoopBackOff`, UNAVAILABLE_STATUS];
const UNMAPPED_STATUS = `Degraded KernelUnmapped ${UNMAPPED_KERNEL}`;
const repeatStatus = (status) => [status, status];

/**
 * The state, reason and subject with the agent, and with counts alone. Any other checkpoint must be Healthy in both.
 * Each `HEALTHY` with counts that is a failure with the agent is a limitation that docs/health.md lists.
 */
const EXPECTED_STATUSES = {
  '00 rejected': repeatStatus('Failed ApplyFailed'),
  ...Object.fromEntries(
    ['01', '02', '03'].flatMap((id) => [
      [`${id} held at pull`, ['Degraded RevisionNotLoaded ImagePullFailed', `${NOT_PULLED_STATUS}:v1`]],
      [`${id} held at Load`, LOAD_FAILURE_STATUSES],
    ]),
  ),
  '02 held at plugin': PLUGIN_CRASH_STATUSES,
  '03 held at plugin': PLUGIN_CRASH_STATUSES,
  '04 held at plugin': PLUGIN_CRASH_STATUSES,
  '07 rollout ended': [`${UNAVAILABLE_STATUS} LoadPending`, UNAVAILABLE_STATUS],
  '07 35 s after rollback': [`${UNAVAILABLE_STATUS} LoadPending`, UNAVAILABLE_STATUS],
  '08 rollout ended': [`${UNAVAILABLE_STATUS} ModprobeFailed`, HEALTHY_STATUS],
  '08 35 s after rollback': [`${UNAVAILABLE_STATUS} ModprobeFailed`, HEALTHY_STATUS],
  '09 rollout ended': ['Degraded RevisionNotLoaded UnloadPending', UNAVAILABLE_STATUS],
  '10 rollout ended': ['Degraded RevisionNotLoaded ImagePullFailed', `${NOT_PULLED_STATUS}:v2`],
  '11 rollout ended': LOAD_FAILURE_STATUSES,
  '12 rollout ended': PLUGIN_CRASH_STATUSES,
  '13 rollout ended': PLUGIN_CRASH_STATUSES,
  '14 rollout ended': ['Degraded RevisionNotLoaded DaemonSetOutdated', HEALTHY_STATUS],
  '14 old pods crashed': [PLUGIN_CRASH_STATUSES[0], HEALTHY_STATUS],
  '16 rollout ended': ['Degraded RevisionNotLoaded ServiceAccountMissing', HEALTHY_STATUS],
  '16 after reboot': [`${UNAVAILABLE_STATUS} ServiceAccountMissing`, HEALTHY_STATUS],
  '17 rollout ended': [`${UNAVAILABLE_STATUS} DeviceClassMissing`, HEALTHY_STATUS],
  '17 classes': [`${UNAVAILABLE_STATUS} DeviceClassMissing`, HEALTHY_STATUS],
  '19 rollout ended': PLUGIN_CRASH_STATUSES,
  '20 60 s after': [LOAD_FAILURE_STATUSES[0], HEALTHY_STATUS],
  '21 NotReady': [`${UNAVAILABLE_STATUS} NodeNotReady`, HEALTHY_STATUS],
  '21 back': LOAD_FAILURE_STATUSES,
  '21 all NotReady': [`${UNAVAILABLE_STATUS} NodeNotReady`, 'Idle NoMatchingNodes'],
  '23 a is powered off': [`${UNAVAILABLE_STATUS} NodeNotReady`, HEALTHY_STATUS],
  '25 after': [UNMAPPED_STATUS, `${UNMAPPED_STATUS}, ${UBUNTU}`],
  '26 70 s after': [UNMAPPED_STATUS, HEALTHY_STATUS],
  '26 after': [UNMAPPED_STATUS, `${UNMAPPED_STATUS}, ${UBUNTU}`],
  '31 rollout ended': ['Degraded RevisionNotLoaded NotConfigured', 'Degraded RevisionNotLoaded'],
  '32 no response': repeatStatus('Degraded OperatorSilent'),
  '34 rollout ended': repeatStatus('Degraded NotApplied'),
  '35 stopped': ['Degraded ReportMissing', HEALTHY_STATUS],
  '35 agent started': PLUGIN_CRASH_STATUSES,
  '37 rollout ended': repeatStatus('Degraded NodesLost'),
  '38 rollout ended': repeatStatus('Degraded NodesLost'),
  '40 unload failing': repeatStatus('Removing Removing'),
  '41 unload failing': repeatStatus('Removing Removing'),
  '42 45 s after': repeatStatus('Degraded ModuleDrifted'),
  '43 40 s after': repeatStatus('Failed ModuleMissing'),
  '44 70 s after': repeatStatus('Degraded ModuleDrifted'),
  ...Object.fromEntries(
    ['60 after', '61 after', '62 after', '63 after', '64 rollout ended', '64 35 s after rollback'].map((title) => [
      title,
      repeatStatus('Failed ApplyFailed'),
    ]),
  ),
};

function toImageFeedback({ spec, status }) {
  const images = spec?.images?.map(({ image }) => image) ?? [];
  const pulledImages = status?.imagesStates?.filter((state) => state.status === 'Exists').map(({ image }) => image);
  return { images, unpulledImages: images.filter((image) => !pulledImages?.includes(image)) };
}

function observeCheckpoint(title, hasAgent) {
  const checkpoint = new Map(CHECKPOINTS).get(title);
  const { deliveredSpec, module, imageConfig } = checkpoint;
  const { isDeleting, isUnapplied, previousCounts, ...recordedStatus } = checkpoint.work;
  const name = module?.metadata.name ?? 'absent';
  const revision = new Revision({ name, spokeNamespace: 'drivers', moduleSpec: deliveredSpec, companions: [] });
  const mappedKernels = getKernelMappings(deliveredSpec).map(({ literal }) => literal);
  const rendering = addImageFeedback(revision.renderForKernels(mappedKernels));
  const baseline = previousCounts && encodeNodeBaseline(measureBaseline({ components: previousCounts }), revision.id);
  const work = buildWork(
    { rendering, cluster: 'edge', annotations: { [NODE_BASELINE_ANNOTATION]: baseline } },
    DELIVERED_AT,
  );
  work.status = buildWorkStatus(work, {
    ...recordedStatus,
    spec: module?.spec,
    imageConfig: imageConfig && toImageFeedback(imageConfig),
    isModuleTerminating: module?.metadata.deletionTimestamp !== undefined,
  });
  Object.assign(work.metadata, { generation: isUnapplied ? 2 : 1 }, isDeleting && { deletionTimestamp: 'set' });

  // As on the recorded spoke, the kernel claim also has the kernel of a node that the module does not select.
  const nodeKernels = (NODE_OVERRIDES[title] ?? []).map(({ kernel = EL9 }) => kernel);
  const cluster = createClusterView({ kernels: [...new Set([...mappedKernels, ...nodeKernels, UBUNTU])] });
  const receivedAt = UNREPORTED_CHECKPOINTS.includes(title) ? NOW - REPORT_TIMEOUT_MS : NOW;
  const report = hasAgent ? { ...parseReport(buildCheckpointReport(title, checkpoint)), receivedAt } : undefined;
  const decision = { cluster, report, work: toWorkView(work, NOW), plan: { rendering }, desiredModule: { revision } };
  return observeTarget(decision, { now: NOW, graceMs: 90_000 })[0];
}

const CHECKPOINT_TITLES = CHECKPOINTS.filter(([, { work }]) => work).map(([title]) => title);

test('the table covers all 47 scenarios, and names only their checkpoints', () => {
  expect(new Set(CHECKPOINT_TITLES.map((title) => title.slice(0, 2))).size).toBe(47);
  expect(CHECKPOINT_TITLES).toEqual(expect.arrayContaining(Object.keys(EXPECTED_STATUSES)));
});

test.each(CHECKPOINT_TITLES)('checkpoint %s', (title) => {
  const statuses = [true, false].map((hasAgent) => {
    const { state, reason, findings } = observeCheckpoint(title, hasAgent);
    return [state, reason, findings[0]?.subject].filter(Boolean).join(' ');
  });
  expect(statuses).toEqual(EXPECTED_STATUSES[title] ?? repeatStatus(HEALTHY_STATUS));
});

test.each([
  ['01 held at pull', true, /^3 of 3 nodes have no driver image \(\S+-a, \S+-b, \S+-c\): .*drv:v1/],
  ['08 35 s after rollback', true, /^3 of 3 nodes have an unfinished unload of the driver/],
  ['16 after reboot', true, /^1 of 3 nodes has not loaded the driver \(\S+-a\): .*serviceAccountName/],
  ['19 rollout ended', false, /^2 of 3 DRA driver pods are ready, including those on cordoned nodes$/],
  ['21 all NotReady', true, /^3 of 3 nodes have the status NotReady/],
  ['21 all NotReady', false, /is Ready and schedulable$/],
  ['25 after', true, /^1 of 3 nodes has no driver \(\S+-a\): no mapping covers kernel 6\.12\S+$/],
  ['25 after', false, /no mapping covers one of the kernels/],
  ['42 45 s after', false, /drv:v3 instead of \S+drv:v1$/],
])('at %s, with agent=%s, the message names the cause', (title, hasAgent, expectedMessage) => {
  expect(observeCheckpoint(title, hasAgent).message).toMatch(expectedMessage);
});

test.each([
  ['05 rollout ended', true, true],
  ['10 rollout ended', false, false],
  ['12 rollout ended', false, false],
  ['27 no label moved', false, null],
  ['27 a moved', false, null],
  ['27 all moved', true, null],
  ['31 rollout ended', false, false],
  ['42 45 s after', false, false],
])('at %s, upToDate is %s with the agent and %s with counts', (title, ...expected) => {
  expect([true, false].map((hasAgent) => observeCheckpoint(title, hasAgent).upToDate)).toEqual(expected);
});

test('images are those that nodes run with the agent, and those of the applied revision with counts', () => {
  const listImages = (hasAgent) => {
    const { evidence, images } = observeCheckpoint('27 a moved', hasAgent);
    return [evidence, ...images.map(({ image, nodes = '?' }) => `${image.split('/').at(-1)} ${nodes}`)];
  };
  expect(listImages(true)).toEqual(['Nodes', 'drv:v1 2', 'drv:v2 1', 'plugin:v1 3']);
  expect(listImages(false)).toEqual(['Counts', 'drv:v2 ?', 'plugin:v1 ?']);
});
