import { IMAGE_CONFIGS, KMM_HUB_LEASE } from '#fleet/model/names.js';
import { Revision } from '#fleet/plan/revision.js';
import { KubeError } from '#kube/client/api.js';
import { LEASES } from '#kube/leader-election/lease.js';
import { startController, type ControllerHarness } from '#test/controller-harness.js';
import { createDriverModule, EL9 } from '#test/fleet.js';
import { ImageChecks } from './image-checks.js';
import { RegistryCheckStore } from './registry-check-store.js';
import { KMM_RESPONSE_TIMEOUT_MS, REGISTRY_REFRESH_MS, RESULT_TTL_MS } from './timing.js';

const MODULE = { name: 'gpu', uid: 'first' };
const PREBUILT_REVISION = Revision.fromModule(createDriverModule());
const KMM_BUILT_REVISION = Revision.fromModule(
  createDriverModule({ build: { dockerfileConfigMap: { name: 'dockerfile' } } }),
);
const MISSING_RESULT = { status: 'missing', message: 'not found' };

let controller: ControllerHarness;
let registry;
afterEach(() => controller.stop());

async function startChecks(mode = 'registry') {
  registry = { lookupCount: 0, result: { status: 'exists' } };
  const probe = {
    checkImage: async (query) => (registry.lookupCount++, registry.results?.[query.image] ?? registry.result),
  };
  controller = await startController({ images: { mode, registry: { mirrors: {} }, probe } });
  await controller.waitForWriteSession();
  // These targets do not exist, so their reconcile would withdraw their requests.
  controller.get(RegistryCheckStore).removeAllListeners('resultChanged');
}

const buildRequest = (revision, module = MODULE) => ({
  module,
  revision,
  mappedKernel: revision.renderForKernels([EL9]).mappedKernels[0],
});
const getResult = (revision, module?) =>
  controller.get(ImageChecks).getResult(buildRequest(revision, module), controller.clock.now());
const listConfigs = async () => (await controller.api.list(IMAGE_CONFIGS, {})).items;
const waitForConfig = () => controller.waitUntil(async () => expect(await listConfigs()).toHaveLength(1));
const waitForMessage = (text) =>
  controller.waitUntil(() => expect(getResult(KMM_BUILT_REVISION).message).toContain(text));

const setRequests = (targetKey, requests) => controller.get(ImageChecks).setRequests(targetKey, requests);

async function requestCheck(revision, module?) {
  setRequests('gpu/edge-1', [buildRequest(revision, module)]);
  await controller.advanceClock(0);
  return getResult(revision, module);
}

describe('a registry check', () => {
  beforeEach(() => startChecks());

  test('is not started by getResult', async () => {
    expect([getResult(PREBUILT_REVISION).status, getResult(KMM_BUILT_REVISION).status]).toEqual([
      'checking',
      'checking',
    ]);
    await controller.advanceClock(2000);
    expect([registry.lookupCount, await listConfigs()]).toEqual([0, []]);
  });

  test('detects an image that was deleted from its registry', async () => {
    expect((await requestCheck(PREBUILT_REVISION)).status).toBe('exists');
    registry.result = MISSING_RESULT;
    await controller.advanceClock(REGISTRY_REFRESH_MS);
    expect(getResult(PREBUILT_REVISION)).toEqual(MISSING_RESULT);
  });

  test('of an unresponsive repository starts 8 lookups, and delays no other repository', async () => {
    const revision = Revision.fromModule(
      createDriverModule({
        kernelMappings: [{ regexp: '.', containerImage: 'slow.example.com/gpu:$KERNEL_FULL_VERSION' }],
      }),
    );
    const { mappedKernels } = revision.renderForKernels(Array.from({ length: 100 }, (_, index) => `6.1.${index}`));
    registry.results = Object.fromEntries(mappedKernels.map(({ image }) => [image, new Promise(() => {})]));
    setRequests(
      'gpu/edge-2',
      mappedKernels.map((mappedKernel) => ({ module: MODULE, revision, mappedKernel })),
    );
    expect([(await requestCheck(PREBUILT_REVISION)).status, registry.lookupCount]).toEqual(['exists', 8 + 1]);
  });

  test('of a new revision reuses a recent result, and not an expired one', async () => {
    const buildRevision = (label) => Revision.fromModule(createDriverModule({}, { selector: { [label]: 'true' } }));
    await requestCheck(PREBUILT_REVISION);
    registry.result = MISSING_RESULT;
    expect((await requestCheck(buildRevision('early'))).status).toBe('exists');
    await controller.advanceClock(RESULT_TTL_MS);
    expect(getResult(buildRevision('late')).status).toBe('checking');
    expect(await requestCheck(buildRevision('late'))).toEqual(MISSING_RESULT);
  });

  test('is repeated until its last target no longer requests it', async () => {
    await requestCheck(PREBUILT_REVISION);
    setRequests('gpu/edge-2', [buildRequest(PREBUILT_REVISION)]);
    setRequests('gpu/edge-1', []);
    await controller.advanceClock(REGISTRY_REFRESH_MS);
    expect(registry.lookupCount).toBe(2);
    setRequests('gpu/edge-2', []);
    await controller.advanceClock(REGISTRY_REFRESH_MS);
    expect([registry.lookupCount, getResult(PREBUILT_REVISION).status]).toEqual([2, 'checking']);
  });

  test('that has stopped restarts on the next request', async () => {
    await requestCheck(PREBUILT_REVISION);
    setRequests('gpu/edge-1', []);
    registry.result = MISSING_RESULT;
    expect(await requestCheck(PREBUILT_REVISION)).toEqual(MISSING_RESULT);
  });

  test('of a missing image is retried with backoff, and each change names the targets that requested it', async () => {
    const affectedTargets = [];
    controller.get(RegistryCheckStore).on('resultChanged', (targetKey) => affectedTargets.push(targetKey));
    registry.result = MISSING_RESULT;
    await requestCheck(PREBUILT_REVISION);
    await controller.advanceClock(1000 + 2000 + 4000);
    expect(registry.lookupCount).toBe(4);
    registry.result = { status: 'exists' };
    await controller.advanceClock(8000);
    expect(affectedTargets).toEqual(['gpu/edge-1', 'gpu/edge-1']);
  });
});

test('in mode off, no registry is queried, and a build is still awaited', async () => {
  await startChecks('off');
  expect((await requestCheck(PREBUILT_REVISION)).status).toBe('exists');
  expect((await requestCheck(KMM_BUILT_REVISION)).status).toBe('pending');
  await waitForConfig();
  expect(registry.lookupCount).toBe(0);
});

describe('a check through KMM', () => {
  beforeEach(() => startChecks());

  test('reports that no KMM runs after the response timeout', async () => {
    await requestCheck(KMM_BUILT_REVISION);
    await controller.advanceClock(KMM_RESPONSE_TIMEOUT_MS - 1000);
    expect(getResult(KMM_BUILT_REVISION).message).toContain('Waiting for KMM');
    await waitForMessage('No KMM runs on the hub to build');
  });

  test('writes no config outside a write session', async () => {
    const { metadata } = await controller.api.create(LEASES, { metadata: { name: KMM_HUB_LEASE, namespace: 'kmm' } });
    await requestCheck(KMM_BUILT_REVISION);
    await waitForMessage('once modfleet manages the hub');
    expect(await listConfigs()).toEqual([]);
    await controller.api.delete(LEASES, metadata, { uid: metadata.uid });
    await waitForConfig();
  });

  test("reports the hub's reason for rejecting a config, and retries", async () => {
    controller.api.create = () => Promise.reject(new KubeError(403, 'Forbidden', 'exceeded quota'));
    await requestCheck(KMM_BUILT_REVISION);
    await waitForMessage('exceeded quota');
    delete controller.api.create;
    await waitForConfig();
  });

  test("creates a new config for a recreated module, without its predecessor's results", async () => {
    await requestCheck(KMM_BUILT_REVISION);
    const [{ metadata, spec }] = await listConfigs();
    const imagesStates = [{ image: spec.images[0].image, status: 'Exists' }];
    await controller.api.patch(IMAGE_CONFIGS, metadata, { status: { imagesStates } }, { subresource: 'status' });
    await controller.waitUntil(() => expect(getResult(KMM_BUILT_REVISION).status).toBe('exists'));

    const recreatedModule = { ...MODULE, uid: 'second' };
    await requestCheck(KMM_BUILT_REVISION, recreatedModule);
    await controller.waitUntil(async () =>
      expect(await listConfigs()).toMatchObject([{ metadata: { ownerReferences: [{ uid: 'second' }] } }]),
    );
    expect(getResult(KMM_BUILT_REVISION, recreatedModule).status).not.toBe('exists');
  });
});
