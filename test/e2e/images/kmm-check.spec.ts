import { IMAGE_CONFIGS, MODULE_LABEL, SKIP_IMAGE_CHECK_ANNOTATION } from '#fleet/model/names.js';
import { buildModule } from '#simulator/objects.js';
import { getCrd, installCrd, UPSTREAM_KINDS } from '#test/crds.js';
import { waitUntil } from '#test/wait-until.js';
import { EL9, EL9_NEXT } from '#test/fleet.js';
import { HUB_TOOLS, NAMESPACE, TestHub } from '#test/hub.js';
import { describeWithTools } from '#test/tools.js';

const BUILD_SPEC = { dockerfileConfigMap: { name: 'dockerfile' } };

describeWithTools(HUB_TOOLS, 'images that KMM on the hub checks, builds and signs', () => {
  let hub: TestHub;
  const startService = () => hub.startLeader({ MODFLEET_IMAGE_CHECK: 'kmm' });
  beforeAll(async () => {
    hub = await TestHub.start({ crds: UPSTREAM_KINDS.filter((kind) => kind !== IMAGE_CONFIGS) });
    await startService();
  });
  afterAll(() => hub?.stop());

  const addTestCluster = (name, kernels = [EL9], cluster = name) =>
    hub.addCluster(cluster, { labels: { test: name }, kernels });
  const getImageName = (name, kernel = EL9, version = 'v1') => `registry.example.com/${name}:${version}-${kernel}`;
  function buildTestModule(name, { version = 'v1', container = {}, mapping = {}, ...options } = {}) {
    const image = getImageName(name, '$KERNEL_FULL_VERSION', version);
    const module = buildModule(name, { selector: { test: name }, image, ...options });
    const loader = Object.assign(module.spec.moduleSpec.moduleLoader.container, container);
    Object.assign(loader.kernelMappings[0], mapping);
    return module;
  }
  const waitForMessage = (name, reason, text, cluster = name) =>
    waitUntil(async () =>
      expect(await hub.getTarget(name, cluster)).toMatchObject({ reason, message: expect.stringContaining(text) }),
    );
  const listConfigs = async (name) =>
    (await hub.api.list(IMAGE_CONFIGS, { namespace: NAMESPACE, labelSelector: `${MODULE_LABEL}=${name}` })).items;
  const waitForConfig = (name, image) =>
    waitUntil(async () => {
      const config = (await listConfigs(name)).find(({ spec }) =>
        spec.images.some((imageSpec) => imageSpec.image === image),
      );
      return config ?? Promise.reject(new Error(`No config lists ${image}`));
    });
  /** Sets the state of `image`, as KMM does. */
  const setImageState = (name, image, status) =>
    waitUntil(async () => {
      const config = await waitForConfig(name, image);
      const otherStates = config.status?.imagesStates.filter((state) => state.image !== image) ?? [];
      const patch = {
        metadata: { resourceVersion: config.metadata.resourceVersion },
        status: { imagesStates: [...otherStates, { image, status }] },
      };
      await hub.api.patch(IMAGE_CONFIGS, config.metadata, patch, { subresource: 'status' });
    });

  test('reports that no KMM runs on a hub without the CRD, and continues once it is installed', async () => {
    await addTestCluster('no-crd');
    await hub.apply(buildTestModule('no-crd', { mapping: { build: BUILD_SPEC } }));
    await waitForMessage('no-crd', 'ImagePending', 'No KMM runs on the hub to build');

    await installCrd(hub.api, getCrd(IMAGE_CONFIGS));
    await setImageState('no-crd', getImageName('no-crd'), 'Exists');
    await hub.waitForWork('no-crd', 'no-crd');
  });

  describe('once the CRD exists', () => {
    test.concurrent(
      'one config serves every cluster of a revision, and each waits only for its own images',
      async () => {
        await Promise.all([
          addTestCluster('own'),
          addTestCluster('own', [EL9], 'own-same-kernel'),
          addTestCluster('own', [EL9_NEXT], 'own-next'),
        ]);
        await hub.apply(buildTestModule('own', { mapping: { build: BUILD_SPEC } }));
        await setImageState('own', getImageName('own', EL9_NEXT), 'NeedsBuilding');
        await setImageState('own', getImageName('own'), 'Exists');

        await hub.waitForWork('own', 'own-same-kernel');
        expect(JSON.stringify((await hub.waitForWork('own', 'own')).spec)).not.toContain('dockerfile');
        await waitForMessage('own', 'ImagePending', 'is building', 'own-next');
        expect((await listConfigs('own')).map(({ spec }) => spec.images.length)).toEqual([2]);

        await setImageState('own', getImageName('own', EL9_NEXT), 'DoesNotExist');
        await waitForMessage('own', 'ImageMissing', 'failed to build or sign', 'own-next');
        expect(await hub.findWork('own', 'own-next')).toBeUndefined();
      },
    );

    test.concurrent("merges the container's build and sign with the mapping's, as KMM does", async () => {
      const container = {
        registryTLS: { insecure: true },
        modprobe: { moduleName: 'merged', dirName: '/drivers' },
        build: {
          ...BUILD_SPEC,
          buildArgs: [
            { name: 'A', value: '1' },
            { name: 'B', value: '1' },
          ],
          secrets: [{ name: 'one' }],
        },
        sign: { keySecret: { name: 'key' }, certSecret: { name: 'cert' }, filesToSign: ['/drivers/$KERNEL_XYZ/a.ko'] },
      };
      const mapping = {
        build: {
          dockerfileConfigMap: { name: 'own' },
          buildArgs: [{ name: 'B', value: '2' }],
          secrets: [{ name: 'two' }],
        },
        sign: { keySecret: { name: 'own-key' }, certSecret: { name: 'cert' }, filesToSign: ['/drivers/b.ko'] },
      };
      await addTestCluster('merged', [`${EL9}+`]);
      const moduleSpec = { imageRepoSecret: { name: 'push' } };
      const { metadata } = await hub.apply(buildTestModule('merged', { container, mapping, moduleSpec }));

      const config = await waitForConfig('merged', getImageName('merged'));
      expect(config.metadata.ownerReferences).toMatchObject([{ uid: metadata.uid, controller: true }]);
      expect(config.spec).toEqual({
        imageRepoSecret: { name: 'push' },
        imagePullPolicy: 'Always',
        pushBuiltImage: true,
        images: [
          {
            image: getImageName('merged'),
            kernelVersion: EL9,
            dirName: '/drivers',
            registryTLS: { insecure: true },
            build: {
              dockerfileConfigMap: { name: 'own' },
              buildArgs: [
                { name: 'A', value: '1' },
                { name: 'B', value: '2' },
              ],
              secrets: [{ name: 'one' }, { name: 'two' }],
            },
            sign: {
              keySecret: { name: 'own-key' },
              certSecret: { name: 'cert' },
              filesToSign: ['/drivers/5.14.0/a.ko', '/drivers/b.ko'],
            },
          },
        ],
      });
    });

    test.concurrent('blocks an image that an earlier revision failed to sign, and empties its config', async () => {
      const applyWithKey = (name) => {
        const sign = { keySecret: { name }, certSecret: { name: 'cert' }, filesToSign: ['/opt/a.ko'] };
        return hub.apply(buildTestModule('unsigned', { mapping: { build: BUILD_SPEC, sign } }));
      };
      const image = getImageName('unsigned');
      await addTestCluster('unsigned');
      await applyWithKey('wrong-key');
      await setImageState('unsigned', image, 'NeedsSigning');
      await waitUntil(async () => expect((await listConfigs('unsigned'))[0].metadata.annotations).toBeDefined());
      await setImageState('unsigned', image, 'DoesNotExist');
      await applyWithKey('right-key');
      await waitUntil(async () =>
        expect((await listConfigs('unsigned')).map(({ spec }) => spec.images.length).sort()).toEqual([0, 1]),
      );
      await setImageState('unsigned', image, 'Exists');
      await waitForMessage('unsigned', 'ImageMissing', 'failed to sign it');
      expect(await hub.findWork('unsigned', 'unsigned')).toBeUndefined();
    });

    test.concurrent('makes KMM repeat the check of a missing prebuilt image', async () => {
      await addTestCluster('recheck');
      await hub.apply(buildTestModule('recheck'));
      expect((await waitForConfig('recheck', getImageName('recheck'))).spec.images).toMatchObject([
        { skipWaitMissingImage: true },
      ]);
      await setImageState('recheck', getImageName('recheck'), 'DoesNotExist');

      await waitUntil(async () => expect((await listConfigs('recheck'))[0].status.imagesStates).toEqual([]));
      await waitForMessage('recheck', 'ImageMissing', 'cannot pull');
      await setImageState('recheck', getImageName('recheck'), 'Exists');
      await hub.waitForWork('recheck', 'recheck');
    });

    test.concurrent('the annotation that skips the check does not skip a build', async () => {
      await addTestCluster('skip');
      await hub.apply(
        buildTestModule('skip', {
          mapping: { build: BUILD_SPEC },
          annotations: { [SKIP_IMAGE_CHECK_ANNOTATION]: 'true' },
        }),
      );
      await waitForMessage('skip', 'ImagePending', 'to build');
      expect(await hub.findWork('skip', 'skip')).toBeUndefined();
    });

    test.concurrent(
      'imageRebuildTriggerGeneration makes KMM check a delivered image again, without blocking the target',
      async () => {
        await addTestCluster('rebuild');
        await hub.apply(buildTestModule('rebuild', { mapping: { build: BUILD_SPEC } }));
        await setImageState('rebuild', getImageName('rebuild'), 'Exists');
        await hub.waitForWork('rebuild', 'rebuild');

        const { metadata } = await hub.apply(
          buildTestModule('rebuild', {
            mapping: { build: BUILD_SPEC },
            moduleSpec: { imageRebuildTriggerGeneration: 1 },
          }),
        );
        await waitUntil(async () =>
          expect(await listConfigs('rebuild')).toMatchObject([
            { spec: { imageRebuildTriggerGeneration: 1, images: [{ image: getImageName('rebuild') }] } },
          ]),
        );
        await waitUntil(async () =>
          expect((await hub.service.get('/modules/rebuild')).generation).toBe(metadata.generation),
        );
        expect((await hub.getTarget('rebuild', 'rebuild')).state).not.toBe('Blocked');
      },
    );
  });

  test('keeps a config across a restart and while a cluster runs its revision, and then removes it', async () => {
    const buildVersion = (version) => buildTestModule('prune', { version, mapping: { build: BUILD_SPEC } });
    const listConfigUids = async () => (await listConfigs('prune')).map(({ metadata }) => metadata.uid).sort();
    await addTestCluster('prune');
    await hub.apply(buildVersion('v1'));
    await setImageState('prune', getImageName('prune'), 'Exists');
    await hub.waitForWork('prune', 'prune');
    await hub.apply(buildVersion('v2'));
    await setImageState('prune', getImageName('prune', EL9, 'v2'), 'NeedsBuilding');
    const initialUids = await listConfigUids();
    expect(initialUids).toHaveLength(2);

    await hub.service.stop();
    await startService();
    await hub.updateClusterStatus('prune', { kernels: [EL9, EL9_NEXT] });
    await setImageState('prune', getImageName('prune', EL9_NEXT), 'Exists');
    await waitUntil(async () =>
      expect((await hub.getWorkImages('prune', 'prune'))[EL9_NEXT]).toBe(getImageName('prune', EL9_NEXT)),
    );
    expect(await listConfigUids()).toEqual(initialUids);

    for (const kernel of [EL9, EL9_NEXT]) await setImageState('prune', getImageName('prune', kernel, 'v2'), 'Exists');
    await waitUntil(async () => expect(await listConfigUids()).toHaveLength(1));
    await waitForConfig('prune', getImageName('prune', EL9, 'v2'));

    await hub.deleteModule('prune');
    await waitUntil(async () => expect(await listConfigUids()).toEqual([]));
  });
});
