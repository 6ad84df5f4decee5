import { rmSync } from 'node:fs';
import { SKIP_IMAGE_CHECK_ANNOTATION } from '#fleet/model/names.js';
import { SECRETS } from '#kube/client/resources.js';
import { buildModule } from '#simulator/objects.js';
import { createCertificates, type Certificates } from '#test/certificates.js';
import { waitUntil } from '#test/wait-until.js';
import { EL9, EL9_NEXT } from '#test/fleet.js';
import { HUB_TOOLS, createLoadedReport, NAMESPACE, TestHub } from '#test/hub.js';
import {
  buildPullSecretData,
  REGISTRY_TOOLS,
  startProxy,
  TestRegistry,
  USER,
  USER_AUTHORIZATION,
} from '#test/registry.js';
import { describeWithTools } from '#test/tools.js';

describeWithTools([...HUB_TOOLS, ...REGISTRY_TOOLS], 'the image check, on real registries', () => {
  let hub: TestHub;
  let certificates: Certificates;
  let openRegistry: TestRegistry,
    unavailableRegistry: TestRegistry,
    plainHttpRegistry: TestRegistry,
    basicAuthRegistry: TestRegistry,
    bearerAuthRegistry: TestRegistry;
  const startService = (env = {}) =>
    hub.startLeader({ MODFLEET_IMAGE_CHECK: 'registry', MODFLEET_REGISTRY_CA_FILE: certificates.caFile, ...env });

  beforeAll(async () => {
    certificates = createCertificates();
    const registryOptions = [
      { certificates },
      { certificates },
      {},
      { certificates, auth: 'basic' },
      { certificates, auth: 'bearer' },
    ];
    [hub, [openRegistry, unavailableRegistry, plainHttpRegistry, basicAuthRegistry, bearerAuthRegistry]] =
      await Promise.all([TestHub.start(), Promise.all(registryOptions.map((options) => TestRegistry.start(options)))]);
    await startService();
  });
  afterAll(async () => {
    await Promise.all(
      [hub, openRegistry, unavailableRegistry, plainHttpRegistry, basicAuthRegistry, bearerAuthRegistry].map((server) =>
        server?.stop(),
      ),
    );
    rmSync(certificates.directory, { recursive: true });
  });

  // Each test has its own module, repository and clusters, which share a name prefix.
  const addTestCluster = (name, kernels = [EL9], cluster = name) =>
    hub.addCluster(cluster, { labels: { test: name }, kernels });
  const setKernels = (name, kernels) => hub.updateClusterStatus(name, { kernels });
  const getImageName = (name, version, kernel, host = openRegistry.host) => `${host}/${name}:${version}-${kernel}`;
  const buildTestModule = (name, version = 'v1', { host = openRegistry.host, ...options } = {}) =>
    buildModule(name, {
      selector: { test: name },
      image: getImageName(name, version, '$KERNEL_FULL_VERSION', host),
      ...options,
    });
  const waitForImages = (name, images, cluster = name) =>
    waitUntil(async () => expect(await hub.getWorkImages(name, cluster)).toEqual(images));
  const addSecret = (name, data) =>
    hub.api.apply(SECRETS, { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace: NAMESPACE }, data });
  const waitForMessage = (name, reason, text) =>
    waitUntil(async () =>
      expect(await hub.getTarget(name, name)).toMatchObject({ reason, message: expect.stringContaining(text) }),
    );

  test.concurrent('sends one request for each distinct image, regardless of the cluster count', async () => {
    const clusters = Array.from({ length: 8 }, (_, index) => [`once-${index}`, index % 2 ? EL9 : EL9_NEXT]);
    await Promise.all([
      openRegistry.pushImage(`once:v1-${EL9}`),
      openRegistry.pushImage(`once:v1-${EL9_NEXT}`, 'oci', true),
    ]);
    await Promise.all(clusters.map(([cluster, kernel]) => addTestCluster('once', [kernel], cluster)));
    await hub.apply(buildTestModule('once'));

    for (const [cluster, kernel] of clusters)
      await waitForImages('once', { [kernel]: getImageName('once', 'v1', kernel) }, cluster);
    // The registry logs a request after it has responded.
    await waitUntil(() =>
      expect([EL9, EL9_NEXT].map((kernel) => openRegistry.countLookups(`once:v1-${kernel}`))).toEqual([1, 1]),
    );
  });

  test.concurrent('a missing image blocks only the clusters that need it, until it is pushed', async () => {
    await Promise.all([
      addTestCluster('late'),
      addTestCluster('late', [EL9_NEXT], 'late-other'),
      openRegistry.pushImage(`late:v1-${EL9_NEXT}`),
    ]);
    await hub.apply(buildTestModule('late'));

    const { message } = await hub.waitForTargetStatus('late', 'late', 'Blocked/ImageMissing');
    expect(message).toContain(getImageName('late', 'v1', EL9));
    expect(message).toContain(SKIP_IMAGE_CHECK_ANNOTATION);
    await hub.waitForWork('late', 'late-other');
    expect(await hub.findWork('late', 'late')).toBeUndefined();

    await openRegistry.pushImage(`late:v1-${EL9}`);
    await waitForImages('late', { [EL9]: getImageName('late', 'v1', EL9) });
  });

  test.concurrent('a missing image for a mapped kernel holds the whole change', async () => {
    await Promise.all([`v1-${EL9}`, `v1-${EL9_NEXT}`, `v2-${EL9}`].map((tag) => openRegistry.pushImage(`held:${tag}`)));
    await addTestCluster('held', [EL9, EL9_NEXT]);
    await hub.apply(buildTestModule('held'));
    const initialWork = await hub.reportWorkStatus('held', 'held', createLoadedReport(2));
    await hub.apply(buildTestModule('held', 'v2'));

    expect(await hub.waitForTargetStatus('held', 'held', 'Blocked/ImageMissing')).toMatchObject({
      upToDate: false,
      components: { moduleLoader: { available: 2 } },
    });
    expect(await hub.waitForWork('held', 'held')).toEqual(initialWork);

    await openRegistry.pushImage(`held:v2-${EL9_NEXT}`);
    await waitForImages('held', {
      [EL9]: getImageName('held', 'v2', EL9),
      [EL9_NEXT]: getImageName('held', 'v2', EL9_NEXT),
    });
  });

  test.concurrent(
    'a new kernel with a missing image is excluded, and is reported once nodes lack the driver',
    async () => {
      await Promise.all([addTestCluster('partly', [EL9, EL9_NEXT]), openRegistry.pushImage(`partly:v1-${EL9}`)]);
      await hub.apply(buildTestModule('partly'));
      await waitForImages('partly', { [EL9]: getImageName('partly', 'v1', EL9) });
      await hub.reportWorkStatus('partly', 'partly', createLoadedReport(3));
      await hub.waitForTargetStatus('partly', 'partly', 'Healthy/Available');

      await hub.reportWorkStatus('partly', 'partly', createLoadedReport(3, 2));
      await waitForMessage(
        'partly',
        'KernelUnmapped',
        `kernel ${EL9_NEXT} is excluded. The image ${getImageName('partly', 'v1', EL9_NEXT)}`,
      );
    },
  );

  test.concurrent('a delivered image that is deleted neither changes nor blocks its work', async () => {
    const [digest] = await Promise.all([
      openRegistry.pushImage(`deleted:v1-${EL9}`),
      openRegistry.pushImage(`deleted:v1-${EL9_NEXT}`),
      addTestCluster('deleted'),
    ]);
    await hub.apply(buildTestModule('deleted'));
    await hub.waitForWork('deleted', 'deleted');
    await openRegistry.deleteImage('deleted', digest);

    await hub.apply(buildTestModule('deleted', 'v1', { moduleSpec: { selector: { edited: 'true' } } }));
    await setKernels('deleted', [EL9, EL9_NEXT]);
    await waitForImages('deleted', {
      [EL9]: getImageName('deleted', 'v1', EL9),
      [EL9_NEXT]: getImageName('deleted', 'v1', EL9_NEXT),
    });
    await waitUntil(async () =>
      expect(JSON.stringify((await hub.waitForWork('deleted', 'deleted')).spec)).toContain('"edited"'),
    );
  });

  test.concurrent('an unreachable registry causes ImagePending, with the cause and the settings', async () => {
    await Promise.all([addTestCluster('outage'), unavailableRegistry.pushImage(`outage:v1-${EL9}`)]);
    await unavailableRegistry.killProcess();
    await hub.apply(buildTestModule('outage', 'v1', { host: unavailableRegistry.host }));

    const { message } = await hub.waitForTargetStatus('outage', 'outage', 'Blocked/ImagePending');
    expect(message).toMatch(/ECONNREFUSED.*_CA_FILE.*_PROXY.*_MIRRORS.*skip-image-check=true$/);

    await unavailableRegistry.startProcess();
    await hub.waitForWork('outage', 'outage');
  });

  test.concurrent('the annotation delivers one module unchecked', async () => {
    await addTestCluster('skip');
    await hub.apply(buildTestModule('skip'));
    await hub.waitForTargetStatus('skip', 'skip', 'Blocked/ImageMissing');

    await hub.apply(buildTestModule('skip', 'v1', { annotations: { [SKIP_IMAGE_CHECK_ANNOTATION]: 'true' } }));
    await waitForImages('skip', { [EL9]: getImageName('skip', 'v1', EL9) });
  });

  test.concurrent('an amd64 image is missing for an ARM kernel', async () => {
    const kernel = '5.14.0-427.el9.aarch64';
    await Promise.all([addTestCluster('arm', [kernel]), openRegistry.pushImage(`arm:v1-${kernel}`)]);
    await hub.apply(buildTestModule('arm'));
    await waitForMessage('arm', 'ImageMissing', 'is for amd64, and the kernel is arm64');

    await openRegistry.pushImage(`arm:v1-${kernel}`, 'oci', true, 'arm64');
    await hub.waitForWork('arm', 'arm');
  });

  test.concurrent('plain HTTP needs registryTLS.insecure', async () => {
    await Promise.all([addTestCluster('plain'), plainHttpRegistry.pushImage(`plain:v1-${EL9}`)]);
    const module = buildTestModule('plain', 'v1', { host: plainHttpRegistry.host });
    await hub.apply(module);
    await waitForMessage('plain', 'ImagePending', 'registryTLS.insecure is not set');
    await waitUntil(async () =>
      expect(JSON.stringify(await hub.service.get('/problems?module=plain'))).toMatch(
        /cannot check an image: \S+ \(TLS error\)/,
      ),
    );

    module.spec.moduleSpec.moduleLoader.container.registryTLS = { insecure: true };
    await hub.apply(module);
    await hub.waitForWork('plain', 'plain');
  });

  test.concurrent.each(['basic', 'bearer'])(
    '%s authentication uses imageRepoSecret, once it has a credential for the registry',
    async (name) => {
      const registry = { basic: basicAuthRegistry, bearer: bearerAuthRegistry }[name];
      await Promise.all([addTestCluster(name), registry.pushImage(`${name}:v1-${EL9}`)]);
      await addSecret(name, buildPullSecretData(openRegistry.host));
      await hub.apply(buildTestModule(name, 'v1', { host: registry.host, moduleSpec: { imageRepoSecret: { name } } }));
      await waitForMessage(name, 'ImagePending', 'HTTP 401');

      await addSecret(name, buildPullSecretData(registry.host));
      await hub.waitForWork(name, name);
      for (const secret of [USER.password, USER_AUTHORIZATION.split(' ')[1]])
        expect(hub.service.output.join()).not.toContain(secret);
    },
  );

  test.concurrent('a missing imageRepoSecret is named in the message', async () => {
    await addTestCluster('unnamed');
    await hub.apply(
      buildTestModule('unnamed', 'v1', {
        host: basicAuthRegistry.host,
        moduleSpec: { imageRepoSecret: { name: 'absent' } },
      }),
    );
    await waitForMessage('unnamed', 'ImagePending', `the Secret ${NAMESPACE}/absent does not exist on the hub`);
  });

  test.concurrent('a plan reports a missing image, and writes nothing', async () => {
    await addTestCluster('planned');
    const requestPlan = () => hub.service.post('/plan', { module: buildTestModule('planned') });
    await waitUntil(async () => expect(JSON.stringify(await requestPlan())).toContain('ImageMissing'));
    expect(await hub.findWork('planned', 'planned')).toBeUndefined();
  });

  describe('with the settings of a disconnected site', () => {
    let proxy;
    afterAll(() => proxy?.close());

    test('queries the mirror through the proxy with the default Secret, and delivers the name as written', async () => {
      proxy = await startProxy(
        Object.fromEntries([bearerAuthRegistry.host, bearerAuthRegistry.tokenService.host].map((host) => [host, host])),
      );
      await Promise.all([
        addTestCluster('site'),
        addSecret('site', buildPullSecretData(bearerAuthRegistry.host)),
        bearerAuthRegistry.pushImage(`mirror/site:v1-${EL9}`),
      ]);
      await hub.service.stop();
      const initialWork = await hub.waitForWork('deleted', 'deleted');
      await startService({
        MODFLEET_REGISTRY_PROXY: `http://${proxy.host}`,
        MODFLEET_REGISTRY_MIRRORS: `${openRegistry.host}/site=${bearerAuthRegistry.host}/mirror/site`,
        MODFLEET_REGISTRY_PULL_SECRET: 'site',
      });
      await hub.apply(buildTestModule('site'));

      await waitForImages('site', { [EL9]: getImageName('site', 'v1', EL9) });
      expect(proxy.requests.map(({ url }) => url)).toContain(bearerAuthRegistry.host);
      // The proxy rejects every other registry, which must not affect works that are already delivered.
      expect(await hub.waitForWork('deleted', 'deleted')).toEqual(initialWork);
      expect((await hub.getTarget('deleted', 'deleted')).state).not.toBe('Blocked');
    });
  });
});
