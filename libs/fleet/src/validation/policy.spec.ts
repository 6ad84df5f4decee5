import { buildPolicy } from '#simulator/objects.js';
import { createDriverModule } from '#test/fleet.js';
import { formatIssue } from './field.js';
import { validateModule } from './module.js';
import { validatePolicy } from './policy.js';
import { DEFAULT_RULES as rules } from './report.js';

const getErrors = (spec, module?) =>
  validatePolicy(buildPolicy('gpu', spec), { rules, module }).errors.map(formatIssue);
const createWavesSpec = (...waves) => ({ rollout: { waves } });
const createClaimSpec = (volume) => ({ hostVolumes: [{ volume, accessMode: 'single-node-writer' }] });

test.each<[string, object]>([
  ['spec.maxRemoval: is not a known field; did you mean "maxRemovals"?', { maxRemoval: 1 }],
  ['maxRemovals: must be an integer of at least 0', { maxRemovals: -1 }],
  ['maxRemovals: must be an integer of at least 0, or a percentage up to 100%, not "101%"', { maxRemovals: '101%' }],
  ['maxConcurrency: must be an integer of at least 1', { rollout: { maxConcurrency: 0 } }],
  ['maxConcurrency: must be an integer of at least 1', { rollout: { maxConcurrency: '0%' } }],
  ['soak: must be a duration such as 90s, 15m or 1h30m, not 120', { rollout: { soak: 120 } }],
  ['progressDeadline: must be greater than zero', { rollout: { progressDeadline: '0s' } }],
  ['onFailure: must be one of Halt, Rollback', { rollout: { onFailure: 'rollback' } }],
  ['waves[0].name: is required', createWavesSpec({ size: 1 })],
  ['waves[1].name: "a" appears twice', createWavesSpec({ name: 'a', size: 1 }, { name: 'a', size: 1 })],
  ['selector.ring: is not a known field', createWavesSpec({ name: 'a', selector: { ring: 'canary' } })],
  [
    'In needs at least one value',
    createWavesSpec({ name: 'a', selector: { matchExpressions: [{ key: 'a', operator: 'In' }] } }),
  ],
  ['extraKernels[0]: "5.14" is not a kernel release', { extraKernels: ['5.14'] }],
  ['placementRef.namespace: is required', { placementRef: { name: 'sites' } }],
  ['accessMode: must be one of', { hostVolumes: [{ volume: 'a', accessMode: 'ReadWriteOnce' }] }],
  ['companions: must be a list', { companions: {} }],
])('error: %s', (error, spec) => {
  expect(getErrors(spec)).toEqual([expect.stringContaining(error)]);
});

test('accepts a policy without a spec', () => {
  expect(getErrors(undefined)).toEqual([]);
});

test('warns if soak is shorter than the status poll interval', () => {
  const { errors, warnings } = validatePolicy(buildPolicy('gpu', { rollout: { soak: '30s' } }), { rules });
  expect([errors, warnings.map(({ field }) => field)]).toEqual([[], ['spec.rollout.soak']]);
});

describe('with its module', () => {
  const volumes = [{ name: 'vfio', hostPath: { path: '/dev/vfio' } }];
  const createModuleWithMount = (readOnly: boolean) => {
    const volumeMounts = [{ name: 'vfio', mountPath: '/dev/vfio', readOnly }];
    return createDriverModule({}, { devicePlugin: { container: { image: 'p:1', volumeMounts }, volumes } });
  };
  const module = createModuleWithMount(false);

  test("a claim's mode must be compatible with the mounts of its volume", () => {
    expect(getErrors(createClaimSpec('vfio'), createModuleWithMount(true))).toEqual([
      expect.stringContaining('is for writing'),
    ]);
  });

  test("a claim must name one of the module's volumes", () => {
    expect(getErrors(createClaimSpec('pci'))).toEqual([]);
    expect(getErrors(createClaimSpec('vfio'), module)).toEqual([]);
    expect(getErrors(createClaimSpec('pci'), module)).toEqual([expect.stringContaining('named "pci" (it has vfio)')]);
  });

  test('the module and its companions must fit in one work', () => {
    const largeText = 'a'.repeat(300_000);
    const companions = [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' }, data: { filler: largeText } }];
    const largeModule = createDriverModule({}, { devicePlugin: { container: { image: largeText } } });
    expect(getErrors({ companions })).toEqual([]);
    expect(getErrors({ companions }, largeModule)).toEqual([expect.stringContaining('OCM allows 500 KB')]);
  });

  test("the policy's errors are only warnings on the module, so that either can be edited first", () => {
    const { errors, warnings } = validateModule(module, { rules, policy: buildPolicy('gpu', createClaimSpec('pci')) });
    expect(errors).toEqual([]);
    expect(warnings.map(formatIssue)).toEqual([expect.stringContaining('blocked until the ModulePolicy is corrected')]);
  });
});

test('a quoted number is reported as a quoted string', () => {
  expect(getErrors({ rollout: { maxFailures: '0' } })).toEqual([
    expect.stringMatching(/^spec.rollout.maxFailures: .* not "0", which is a quoted string: remove the quotes$/),
  ]);
});
