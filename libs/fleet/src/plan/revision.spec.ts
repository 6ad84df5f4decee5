import * as fc from 'fast-check';
import { createDriverModule, EL9, KMM_HUB_KERNELS, createKmmHubModule, loadRecordedWork, UBUNTU } from '#test/fleet.js';
import { toKernelSet } from '../model/cluster.js';
import { isRecord } from '../model/object.js';
import { parseWorkContent } from './work-content.js';
import { Revision } from './revision.js';

const renderModule = (module, kernels = [EL9]) => Revision.fromModule(module).renderForKernels(toKernelSet(kernels));
const renderContainer = (module, kernels?) => renderModule(module, kernels).content.module.spec.moduleLoader.container;
const createPlugin = (containerFields, pluginFields = {}) => ({
  devicePlugin: { container: { image: 'plugin:v1', ...containerFields }, ...pluginFields },
});

describe('rendering', () => {
  test('is semantically equal to a work recorded from KMM-Hub', () => {
    const { content, unmappedKernels } = renderModule(createKmmHubModule(), KMM_HUB_KERNELS);
    const kmmHubContent = parseWorkContent(loadRecordedWork('kmm-hub-work').spec);
    expect([...content.images]).toEqual([...kmmHubContent.images]);
    expect(content.manifestsHash).toBe(kmmHubContent.manifestsHash);
    expect(unmappedKernels).toEqual([UBUNTU]);
  });

  test('has the feedback rules of the recorded work statuses', () => {
    const [{ feedbackRules, ...config }] = loadRecordedWork('all-available').spec.manifestConfigs;
    const expectedRules = feedbackRules.map((rule) => ({ ...rule, jsonPaths: expect.arrayContaining(rule.jsonPaths) }));
    expect(renderModule(createDriverModule()).buildSpec().manifestConfigs).toEqual([
      { ...config, feedbackRules: expectedRules },
    ]);
  });

  test('shares its content object with the stored work, whose keys the API server sorts', () => {
    const { buildSpec, content } = renderModule(createKmmHubModule(), KMM_HUB_KERNELS);
    const sortRecordKeys = (_, value) => (isRecord(value) ? Object.fromEntries(Object.entries(value).sort()) : value);
    expect(parseWorkContent(JSON.parse(JSON.stringify(buildSpec(), sortRecordKeys)))).toBe(content);
  });

  test('uses the first matching mapping, matches unanchored, and overrides the container', () => {
    const module = createDriverModule({
      containerImage: 'shared:$KERNEL_X',
      inTreeModulesToRemove: ['old'],
      kernelMappings: [
        { literal: UBUNTU, containerImage: 'own:1', inTreeModulesToRemove: [] },
        { regexp: '(?i)EL9' },
        { regexp: '.', containerImage: 'last:1' },
      ],
    });
    expect(renderContainer(module, [UBUNTU, EL9, '7.0']).kernelMappings).toEqual([
      { literal: EL9, containerImage: 'shared:5', inTreeModulesToRemove: ['old'] },
      { literal: UBUNTU, containerImage: 'own:1', inTreeModulesToRemove: [] },
    ]);
  });

  test('removes build, sign and inTreeModuleToRemove, and preserves an unknown field', () => {
    const build = { dockerfileConfigMap: { name: 'dockerfile' } };
    const kernelMappings = [{ regexp: '.', containerImage: 'a:1', build }];
    expect(
      renderContainer(
        createDriverModule({ build, sign: {}, inTreeModuleToRemove: 'old', kernelMappings, unknownField: 1 }),
      ),
    ).toEqual({
      modprobe: { moduleName: 'acme' },
      unknownField: 1,
      kernelMappings: [{ literal: EL9, containerImage: 'a:1', inTreeModulesToRemove: ['old'] }],
    });
  });

  test('is identical on every cluster if the module has no loader', () => {
    const revision = Revision.fromModule(createDriverModule({}, { moduleLoader: undefined, ...createPlugin({}) }));
    expect(revision.renderForKernels([EL9])).toBe(revision.renderForKernels([]));
    expect(revision.renderForKernels([]).content.components).toEqual(['devicePlugin']);
  });
});

describe('hashes', () => {
  const getHashes = (module) => [Revision.fromModule(module).id, renderModule(module).content.manifestsHash];

  test.each([
    ['a CRD default', createDriverModule({ modprobe: { moduleName: 'acme', dirName: '/opt' } }), createDriverModule()],
    [
      'nulls and empty values',
      createDriverModule({ registryTLS: { insecure: false }, version: '' }, { dra: null, tolerations: [] }),
      createDriverModule(),
    ],
    [
      'the format of a quantity',
      createDriverModule({}, createPlugin({ resources: { limits: { cpu: 0.5, memory: '1024Mi' } } })),
      createDriverModule({}, createPlugin({ resources: { limits: { cpu: '500m', memory: '1Gi' } } })),
    ],
    [
      'the deprecated field',
      createDriverModule({ inTreeModuleToRemove: 'old' }),
      createDriverModule({ inTreeModulesToRemove: ['old'] }),
    ],
  ])('are unaffected by %s', (_, a, b) => expect(getHashes(a)).toEqual(getHashes(b)));

  test.each([
    ['an empty label value', createDriverModule({}, { selector: { gpu: 'true', worker: '' } }), createDriverModule()],
    [
      'an empty argument',
      createDriverModule({}, createPlugin({ args: [''] })),
      createDriverModule({}, createPlugin({})),
    ],
    [
      'a false value for a boolean that defaults to true',
      createDriverModule({}, createPlugin({}, { automountServiceAccountToken: false })),
      createDriverModule({}, createPlugin({})),
    ],
    [
      'zero seconds',
      createDriverModule({}, { tolerations: [{ key: 'a', tolerationSeconds: 0 }] }),
      createDriverModule({}, { tolerations: [{ key: 'a' }] }),
    ],
    [
      'the order of parameters',
      createDriverModule({ modprobe: { parameters: ['a', 'b'] } }),
      createDriverModule({ modprobe: { parameters: ['b', 'a'] } }),
    ],
  ])('are changed by %s', (_, a, b) => {
    expect(getHashes(a).map((hash, index) => hash === getHashes(b)[index])).toEqual([false, false]);
  });

  test('exclude the cluster selector', () => {
    expect(
      Revision.fromModule({ ...createDriverModule(), spec: { ...createDriverModule().spec, selector: {} } }).id,
    ).toBe(Revision.fromModule(createDriverModule()).id);
  });

  test('are independent of key order', async () => {
    const shuffleKeys = (value, getRandomNumber) => {
      if (Array.isArray(value)) return value.map((item) => shuffleKeys(item, getRandomNumber));
      if (typeof value !== 'object') return value;
      const entries = Object.entries(value).map(([key, item]) => [
        key,
        shuffleKeys(item, getRandomNumber),
        getRandomNumber(),
      ]);
      return Object.fromEntries(entries.sort((a, b) => a[2] - b[2]));
    };
    const property = fc.property(fc.iterator(fc.nat()), (stream) => {
      expect(getHashes(shuffleKeys(createKmmHubModule(), () => stream.next().value))).toEqual(
        getHashes(createKmmHubModule()),
      );
    });
    await fc.assert(property, { seed: 1 });
  });

  test('treat a pruned feedbackScrapeType as Watch, and Poll as different', () => {
    const { buildSpec, content } = renderModule(createDriverModule());
    const spec = buildSpec();
    const getConfigsHash = (feedbackScrapeType) =>
      parseWorkContent({ ...spec, manifestConfigs: [{ ...spec.manifestConfigs[0], feedbackScrapeType }] }).configsHash;
    expect(
      [getConfigsHash(undefined), getConfigsHash('Poll')].map((configsHash) => configsHash === content.configsHash),
    ).toEqual([true, false]);
  });
});
