import { PreflightChecker } from '#controller/preview/preflight-checker.js';
import { WriteGate } from '#controller/write-gate.js';
import { APPROVE_TAKEOVER_ANNOTATION, MODULES, WORKS } from '#fleet/model/names.js';
import { parseWorkContent } from '#fleet/plan/work-content.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildPolicy } from '#simulator/objects.js';
import { startController, type ControllerHarness } from '#test/controller-harness.js';
import { createKmmHubModule, KMM_HUB_KERNELS } from '#test/fleet.js';
import { buildKmmHubWork, createKmmHubTarget, DIGEST_IMAGE } from '#test/kmm-hub-works.js';

let api: MemoryHub;
let controller: ControllerHarness;

beforeEach(async () => {
  const clock = new FakeClock();
  api = new MemoryHub(clock);
  await addCluster(api, buildCluster('spoke-1', { labels: { acme: 'true' }, kernels: KMM_HUB_KERNELS }));
  await createKmmHubTarget(api, buildKmmHubWork('acme'));
  await createKmmHubTarget(api, buildKmmHubWork('pinned', { useDigests: true }));
  controller = await startController({ api, clock });
  await controller.advanceClock(2000);
});
afterEach(() => controller.stop());

async function restartController(runWhileStopped = async () => undefined) {
  await controller.stop();
  const result = await runWhileStopped();
  controller = await startController({ api, clock: controller.clock });
  await controller.advanceClock(2000);
  return result;
}

const getWork = (name) => controller.getWork(name, 'spoke-1');
const getReasons = (name) => controller.getTarget(name, 'spoke-1').findings.map(({ reason }) => reason);
const hasDigestImage = async (name) => JSON.stringify((await getWork(name)).spec).includes(DIGEST_IMAGE);

test('a work that adoption would change is held, also after a restart', async () => {
  await restartController();
  expect(getReasons('pinned')).toContain('ChangeHeld');
  expect((await getWork('pinned')).metadata.generation).toBe(1);
  expect([await hasDigestImage('pinned'), (await getWork('acme')).metadata.generation]).toEqual([true, 2]);
});

test('preflight fails for a held work, which gets no mapping for a new kernel', async () => {
  const request = { kernel: '5.14.0-503.el9.x86_64', allowUnchecked: true };
  expect((await controller.get(PreflightChecker).checkKernel(request)).checks).toMatchObject([
    { module: 'acme', status: 'ImageUnchecked' },
    { module: 'pinned', status: 'RevisionUnknown' },
  ]);
});

test('the approval annotation releases a held work', async () => {
  await api.patch(
    MODULES,
    { name: 'pinned' },
    { metadata: { annotations: { [APPROVE_TAKEOVER_ANNOTATION]: 'true' } } },
  );
  await controller.waitUntil(async () => expect(await hasDigestImage('pinned')).toBe(false));
});

test('an edit made while modfleet was stopped releases a held work', async () => {
  const patch = { spec: { moduleSpec: { dra: { container: { image: 'dra:v2' } } } } };
  await restartController(() => api.patch(MODULES, { name: 'pinned' }, patch));
  expect(await hasDigestImage('pinned')).toBe(false);
});

test('an adopted work that KMM-Hub rewrote later is held again', async () => {
  const { spec } = buildKmmHubWork('acme', { useDigests: true });
  const { metadata } = await restartController(() =>
    api.patch(WORKS, { name: 'acme', namespace: 'spoke-1' }, { spec }),
  );
  expect(getReasons('acme')).toContain('ChangeHeld');
  expect((await getWork('acme')).metadata.resourceVersion).toBe(metadata.resourceVersion);
});

test('a second takeover does not restore the revision in the annotation of a work that KMM-Hub has updated', async () => {
  await controller.apply(buildPolicy('acme', { pins: [{ selector: { matchLabels: { acme: 'true' } } }] }));
  const updateImages = (spec) => JSON.parse(JSON.stringify(spec).replaceAll('dra:v1', 'dra:v2'));
  await restartController(async () => {
    const metadata = { annotations: { [APPROVE_TAKEOVER_ANNOTATION]: 'true' } };
    await api.patch(MODULES, { name: 'acme' }, { metadata, spec: updateImages(createKmmHubModule().spec) });
    await api.patch(
      WORKS,
      { name: 'acme', namespace: 'spoke-1' },
      { spec: updateImages(buildKmmHubWork('acme').spec) },
    );
  });
  await controller.advanceClock(5000);
  const { module, hasFinalizerFeedback } = parseWorkContent((await getWork('acme')).spec);
  expect([module.spec.dra.container.image, hasFinalizerFeedback]).toEqual(['registry.example.com/dra:v2', true]);
});

test('a KMM-Hub with no Lease that overwrites a work switches modfleet to observe mode for ten minutes', async () => {
  const writeGate = controller.get(WriteGate);
  expect(writeGate.notice).toBeNull();
  const { metadata } = await api.patch(
    WORKS,
    { name: 'acme', namespace: 'spoke-1' },
    { spec: buildKmmHubWork('acme').spec },
  );
  await controller.advanceClock(5000);
  expect([writeGate.mode, writeGate.notice]).toEqual(['observe', expect.stringContaining('KMM-Hub has no Lease')]);
  expect((await getWork('acme')).metadata.generation).toBe(metadata.generation);
  await controller.advanceClock(600_000);
  expect([writeGate.mode, (await getWork('acme')).metadata.generation]).toEqual(['manage', metadata.generation + 1]);
});
