import { Previewer } from '#controller/preview/previewer.js';
import { IMAGE_CONFIGS, MODULES } from '#fleet/model/names.js';
import { deleteObject } from '#test/delete-object.js';
import { advanceClock, environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';

const listConfigs = async () => (await environment.api.list(IMAGE_CONFIGS, {})).items;

/** Applies a module that builds and signs `acme:TAG` with the Secret `keyName`, and returns its new config. */
async function applySigningModule(tag, keyName) {
  const container = {
    modprobe: { moduleName: 'gpu' },
    kernelMappings: [{ regexp: '.*', containerImage: `acme:${tag}` }],
    build: { dockerfileConfigMap: { name: 'dockerfile' } },
    sign: { keySecret: { name: keyName }, certSecret: { name: 'cert' }, filesToSign: ['/opt/lib/modules/gpu.ko'] },
  };
  await module.applyModule(tag, { moduleSpec: { moduleLoader: { container } } });
  await advanceClock(3000);
  return (await listConfigs()).find(({ spec }) => spec.images[0]?.sign.keySecret.name === keyName);
}

async function setImageState({ metadata, spec }, status) {
  const patch = { status: { imagesStates: [{ image: spec.images[0].image, status }] } };
  await environment.api.patch(IMAGE_CONFIGS, metadata, patch, { subresource: 'status' });
  await advanceClock(3000);
}

let firstConfig;
beforeEach(async () => {
  await startEnvironment();
  firstConfig = await applySigningModule('v1', 'first-key');
  await setImageState(firstConfig, 'NeedsBuilding');
});

async function failSigning() {
  for (const state of ['NeedsSigning', 'DoesNotExist']) await setImageState(firstConfig, state);
}

afterEach(stopEnvironment);

test('an edit after a failed signing does not deliver the image that KMM can pull, even after a restart', async () => {
  await failSigning();
  await setImageState(await applySigningModule('v1', 'second-key'), 'Exists');
  await environment.restartController();
  await advanceClock(5000);
  expect((await module.waitForTarget('c1', 'Blocked/ImageMissing')).message).toContain('failed to sign it');
  expect(await module.getTags()).toBe('- - - -');
  await deleteObject(environment.api, IMAGE_CONFIGS, firstConfig.metadata);
  await module.waitForTags('v1 v1 v1 v1');
});

test('an edit during the signing is delivered when that signing ends', async () => {
  await setImageState(firstConfig, 'NeedsSigning');
  await setImageState(await applySigningModule('v1', 'second-key'), 'Exists');
  await module.waitForTarget('c1', 'Blocked/ImagePending');
  await setImageState(firstConfig, 'Exists');
  await module.waitForTags('v1 v1 v1 v1');
  expect(await listConfigs()).toHaveLength(1);
});

test('an edit after a failed build is delivered once it has built the same tag', async () => {
  await setImageState(firstConfig, 'DoesNotExist');
  const secondConfig = await applySigningModule('v1', 'second-key');
  for (const state of ['NeedsBuilding', 'NeedsSigning', 'Exists']) await setImageState(secondConfig, state);
  await module.waitForTags('v1 v1 v1 v1');
  expect(await listConfigs()).toHaveLength(1);
});

test('a new tag after a failed signing is delivered, and the earlier config builds nothing more', async () => {
  await failSigning();
  await setImageState(await applySigningModule('v2', 'second-key'), 'Exists');
  await module.waitForTags('v2 v2 v2 v2');
  expect((await environment.api.get(IMAGE_CONFIGS, firstConfig.metadata)).spec.images).toEqual([]);
});

test('a signing that succeeds after a failure blocks no later edit', async () => {
  await failSigning();
  await setImageState(firstConfig, 'Exists');
  await setImageState(await applySigningModule('v1', 'second-key'), 'Exists');
  await module.waitForTarget('c1', 'Healthy/Available');
  expect(await listConfigs()).toHaveLength(1);
});

test('a plan for the same tag after a failed signing reports the image', async () => {
  await failSigning();
  const proposal = structuredClone(await environment.api.get(MODULES, module));
  proposal.spec.moduleSpec.moduleLoader.container.sign.keySecret.name = 'second-key';
  const preview = await environment.controller.get(Previewer).previewModule(proposal);
  expect(JSON.stringify(preview)).toContain('failed to sign it');
});
