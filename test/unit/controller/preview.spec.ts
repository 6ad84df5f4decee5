import { formatReloads } from '#contract/plan-text.js';
import { PreflightChecker } from '#controller/preview/preflight-checker.js';
import { MAX_QUEUED_PREVIEWS, MAX_RUNNING_PREVIEWS } from '#controller/preview/preview-scheduler.js';
import { Previewer } from '#controller/preview/previewer.js';
import { SKIP_IMAGE_CHECK_ANNOTATION } from '#fleet/model/names.js';
import { addCluster, buildCluster, buildModule, buildPolicy, KERNEL } from '#simulator/objects.js';
import { startController, type ControllerHarness } from '#test/controller-harness.js';
import { EL9_NEXT, UBUNTU } from '#test/fleet.js';

const CLUSTER_NAMES = Array.from({ length: 12 }, (_, index) => `c${String(index).padStart(2, '0')}`);
const buildGpuModule = (tag: string, options = {}) =>
  buildModule('gpu', { image: `registry.example.com/gpu:${tag}-$KERNEL_FULL_VERSION`, regexp: 'el9', ...options });

let controller: ControllerHarness;
let lookedUpImages: string[];

const requestPlan = (module: object, options = {}) =>
  controller.get(Previewer).previewModule(module, undefined, options);
const requestPreflight = (kernel: string, options = {}) =>
  controller.get(PreflightChecker).checkKernel({ kernel, allowUnchecked: false, ...options });

beforeEach(async () => {
  lookedUpImages = [];
  const checkImage = async ({ image }) => {
    lookedUpImages.push(image);
    return image.includes('unpushed') ? { status: 'missing', message: `${image} is absent` } : { status: 'exists' };
  };
  controller = await startController({
    images: { mode: 'registry', registry: { mirrors: {} }, probe: { checkImage } },
  });
  for (const name of CLUSTER_NAMES) await addCluster(controller.api, buildCluster(name, { labels: { name } }));
  await controller.apply(buildGpuModule('v1'));
  const counts = { moduleLoader: { matching: 2, desired: 2, available: 2 } };
  for (const name of CLUSTER_NAMES) await controller.reportWorkStatus('gpu', name, { counts });
  await controller.advanceClock(1000);
  lookedUpImages = [];
});
afterEach(() => controller.stop());

describe('plan', () => {
  test('a first delivery that replaces an in-tree driver counts as a reload', async () => {
    const kernelMappings = [{ regexp: 'el9', containerImage: 'registry.example.com/ice:v1' }];
    const container = { modprobe: { moduleName: 'ice' }, inTreeModulesToRemove: ['ice'], kernelMappings };
    const module = buildModule('ice', { moduleSpec: { moduleLoader: { container } } });
    expect(formatReloads(await requestPlan(module))).toMatch(
      /^On 12 clusters, the first delivery would replace an in-tree/,
    );
    expect(await requestPlan(buildModule('nic'))).toMatchObject({ gained: { count: 12 }, reloading: { count: 0 } });
  });

  test('an image that is not pushed yet blocks the edit, whose reloads are still shown in full', async () => {
    const image = `registry.example.com/gpu:unpushed-${KERNEL}`;
    expect(await requestPlan(buildGpuModule('unpushed'))).toMatchObject({
      immediateWrites: [],
      blocked: [{ reason: 'ImageMissing', count: 12 }],
      unavailableImages: [{ image }],
      changed: { count: 12, examples: CLUSTER_NAMES.slice(0, 10), clusters: CLUSTER_NAMES },
      reloading: { clusters: CLUSTER_NAMES },
      reloadingNodes: 24,
    });
    expect(lookedUpImages).toEqual([image]);
  });

  const { container } = buildGpuModule('v2').spec.moduleSpec.moduleLoader;
  test.each([
    ['another host', { image: 'other.example.com/gpu:v2' }],
    ['another port', { image: 'registry.example.com:8443/gpu:v2' }],
    ['another Secret', { moduleSpec: { imageRepoSecret: { name: 'other' } } }],
    ['weaker TLS', { moduleSpec: { moduleLoader: { container: { ...container, registryTLS: { insecure: true } } } } }],
  ])('a registry with %s is contacted only if any registry is allowed', async (_, options) => {
    const proposal = buildGpuModule('v2', options);
    const hasUncheckedWarning = ({ warnings }) => warnings.some(({ message }) => message.includes('not checked'));
    const restrictedPlan = await requestPlan(proposal);
    expect([restrictedPlan.changed.count, hasUncheckedWarning(restrictedPlan), lookedUpImages.length]).toEqual([
      12,
      true,
      0,
    ]);
    const unrestrictedPlan = await requestPlan(proposal, { allowsAnyRegistry: true });
    expect([hasUncheckedWarning(unrestrictedPlan), lookedUpImages.length]).toEqual([false, 1]);
  });

  test('a diff with thousands of differing lines replaces the whole text', async () => {
    const parameters = Array.from({ length: 2000 }, (_, index) => `option${index}=1`);
    const modprobe = { moduleName: 'gpu', parameters };
    const { diffs } = await requestPlan(
      buildGpuModule('v1', { moduleSpec: { moduleLoader: { container: { ...container, modprobe } } } }),
    );
    const [, , hunkHeader, ...lines] = diffs[0].diff.trimEnd().split('\n');
    const countLines = (linePrefix: string) => lines.filter((line) => line.startsWith(linePrefix)).length;
    expect(hunkHeader).toBe(`@@ -1,${countLines('-')} +1,${countLines('+')} @@`);
    expect(lines.filter((line) => /^\+.*option\d+=1/.test(line))).toHaveLength(2000);
  });

  test('requests above the limit are rejected before any plan has run, and later ones are accepted', async () => {
    const maxRequestCount = MAX_RUNNING_PREVIEWS + MAX_QUEUED_PREVIEWS;
    const planRequests = Array.from({ length: maxRequestCount + 2 }, () =>
      controller.get(Previewer).previewModule(buildGpuModule('v1')),
    );
    for (const plan of planRequests.slice(maxRequestCount))
      await expect(plan).rejects.toMatchObject({ kind: 'unavailable' });
    const results = await Promise.all(planRequests.slice(0, maxRequestCount));
    expect(new Set(results.map(({ unchanged }) => unchanged.count))).toEqual(new Set([12]));
    expect(await requestPlan(buildGpuModule('v1'))).toMatchObject({ unchanged: { count: 12 } });
  });
});

describe('preflight', () => {
  test.each([
    [EL9_NEXT, true, 'Ready'],
    [`${EL9_NEXT}+`, true, 'Ready'],
    [UBUNTU, false, 'NoKernelMapping'],
    ['5.14.0-unpushed.el9.x86_64', false, 'ImageMissing'],
  ])('the kernel %s is ready: %s', async (kernel, isReady, status) => {
    expect(await requestPreflight(kernel)).toMatchObject({
      ready: isReady,
      checks: [{ module: 'gpu', status, clusters: CLUSTER_NAMES }],
    });
  });

  test('checks only the modules with a loader on the selected clusters, and fails if none is selected', async () => {
    await controller.apply(buildModule('nic', { selector: { name: 'c01' }, regexp: '427' }));
    await controller.apply(
      buildModule('plugin', {
        moduleSpec: { moduleLoader: undefined, devicePlugin: { container: { image: 'plugin:v1' } } },
      }),
    );
    await controller.waitForWork('nic', 'c01');
    await controller.waitForWork('plugin', 'c01');
    expect(await requestPreflight(EL9_NEXT, { labelSelector: 'name!=c01' })).toMatchObject({
      ready: true,
      clusters: 11,
      checks: [{ module: 'gpu' }],
    });
    expect(await requestPreflight(EL9_NEXT)).toMatchObject({
      ready: false,
      message: expect.stringContaining('for 1 module, on 1 of 12 clusters'),
      checks: [{ status: 'Ready' }, { module: 'nic', status: 'NoKernelMapping', clusters: ['c01'] }],
    });
    expect(await requestPreflight(EL9_NEXT, { labelSelector: 'name=typo' })).toMatchObject({
      ready: false,
      clusters: 0,
    });
  });

  test('checks the revision that each cluster has during a rollout', async () => {
    await controller.apply(buildPolicy('gpu', { rollout: { waves: [{ name: 'canary', size: 1 }] } }));
    await controller.advanceClock(1000);
    await controller.apply(buildGpuModule('v2', { regexp: '.+' }));
    await controller.advanceClock(2000);
    expect(await requestPreflight(UBUNTU)).toMatchObject({
      ready: false,
      checks: [
        { status: 'Ready', clusters: ['c00'] },
        { status: 'NoKernelMapping', count: 11 },
      ],
    });
  });

  test('an unchecked image passes only with allowUnchecked', async () => {
    await controller.apply(buildGpuModule('v1', { annotations: { [SKIP_IMAGE_CHECK_ANNOTATION]: 'true' } }));
    await controller.advanceClock(1000);
    expect(await requestPreflight(EL9_NEXT)).toMatchObject({ ready: false, checks: [{ status: 'ImageUnchecked' }] });
    expect(await requestPreflight(EL9_NEXT, { allowUnchecked: true })).toMatchObject({ ready: true });
    expect(lookedUpImages).toEqual([]);
  });
});
