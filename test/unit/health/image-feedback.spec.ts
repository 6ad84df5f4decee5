import { AGENT_WORK_NAME } from '#fleet/agent/names.js';
import { WORKS } from '#fleet/model/names.js';
import { parseWorkContent } from '#fleet/plan/work-content.js';
import { buildAgentWorkStatus } from '#simulator/agent-work-status.js';
import { addCluster, buildCluster, buildModule } from '#simulator/objects.js';
import { buildWorkStatus } from '#simulator/work-status.js';
import { startController, type ControllerHarness } from '#test/controller-harness.js';

const counts = { moduleLoader: { matching: 3, desired: 3, available: 3 } };
const UNPULLED_IMAGE_STATE = { counts, imageConfig: { images: ['acme:v1'], unpulledImages: ['acme:v1'] } };

let controller: ControllerHarness;
beforeEach(async () => {
  controller = await startController({ acknowledgesAgentWorks: false });
  await addCluster(controller.api, buildCluster('edge'));
  await controller.apply(buildModule('gpu', { image: 'acme:v1' }));
});
afterEach(() => controller.stop());

/** `editConditions` receives the conditions of the work's manifests, and the whole status. */
async function writeStatus(name, buildStatus, editConditions?) {
  const work = await controller.waitForWork(name, 'edge');
  const status = buildStatus(work);
  editConditions?.(
    status.resourceStatus.manifests.map(({ conditions }) => conditions),
    status,
  );
  await controller.api.patch(WORKS, work.metadata, { status }, { subresource: 'status' });
  await controller.advanceClock(1000);
}
const hasImageFeedback = async () =>
  parseWorkContent((await controller.waitForWork('gpu', 'edge')).spec).imageConfig !== undefined;

test('an old work agent gets no ReadOnly manifest, and adding it later leaves the target Healthy and up to date', async () => {
  await writeStatus(AGENT_WORK_NAME, buildAgentWorkStatus, (conditions) =>
    conditions.flat().forEach((condition) => delete condition.observedGeneration),
  );
  await writeStatus('gpu', (work) => buildWorkStatus(work, { counts }));
  expect(await hasImageFeedback()).toBe(false);
  const target = await controller.waitForTargetStatus('gpu', 'edge', 'Healthy/Available');

  await writeStatus(AGENT_WORK_NAME, buildAgentWorkStatus);
  expect(await hasImageFeedback()).toBe(true);
  expect(controller.getTarget('gpu', 'edge')).toEqual({ ...target, upToDate: true });
  await controller.apply(buildModule('gpu', { image: 'acme:v2' }));
  await controller.waitForTargetStatus('gpu', 'edge', 'Degraded/NotApplied');
});

test.each([
  ['True', 'RevisionNotLoaded'],
  ['False', 'Available'],
  ['Unknown', 'Available'],
])('with Available=%s on the ModuleImagesConfig, an unpulled image is %s', async (status, reason) => {
  await writeStatus(AGENT_WORK_NAME, buildAgentWorkStatus);
  await writeStatus(
    'gpu',
    (work) => buildWorkStatus(work, UNPULLED_IMAGE_STATE),
    ([, [, availableCondition]]) => (availableCondition.status = status),
  );
  expect(controller.getTarget('gpu', 'edge').reason).toBe(reason);
});

test('a spoke without the ModuleImagesConfig type stays Healthy, and loses the manifest until the next revision', async () => {
  await writeStatus(AGENT_WORK_NAME, buildAgentWorkStatus);
  const rejectImageConfig = ([, [appliedCondition]], { conditions }) =>
    (appliedCondition.status = conditions[0].status = 'False');
  await writeStatus('gpu', (work) => buildWorkStatus(work, { counts }), rejectImageConfig);
  expect([controller.getTarget('gpu', 'edge').state, await hasImageFeedback()]).toEqual(['Healthy', false]);
  await writeStatus('gpu', (work) => buildWorkStatus(work, { counts }));
  expect(await hasImageFeedback()).toBe(false);
  await controller.apply(buildModule('gpu', { image: 'acme:v2' }));
  await controller.waitUntil(async () => expect(await hasImageFeedback()).toBe(true));
});
