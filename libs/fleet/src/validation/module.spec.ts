import { applyEdits, type FieldEdits } from '#test/field-edits.js';
import { createDriverModule } from '#test/fleet.js';
import { formatIssue } from './field.js';
import { validateModule, validateSpokeModule } from './module.js';
import { DEFAULT_RULES } from './report.js';

const SPEC_PATH = 'spec.moduleSpec';
const CONTAINER_PATH = `${SPEC_PATH}.moduleLoader.container`;

const PROBE = { exec: { command: ['/bin/true'] } };

const createPathPrefixer = (prefix: string) => (edits: FieldEdits) =>
  Object.fromEntries(Object.entries(edits).map(([path, value]) => [`${prefix}.${path}`, value]));
const [editSpec, editContainer, editMapping] = [SPEC_PATH, CONTAINER_PATH, `${CONTAINER_PATH}.kernelMappings.0`].map(
  createPathPrefixer,
);
const setModprobe = (value) => editContainer({ modprobe: value });
const setDevicePlugin = (fields = {}, containerFields = {}) =>
  editSpec({ devicePlugin: { container: { image: 'p:1', ...containerFields }, ...fields } });
const setDra = (fields = {}) =>
  editSpec({ dra: { driverName: 'a.example.com', container: { image: 'd:1' }, ...fields } });
const createHostVolumes = (path) => ({ volumes: [{ name: 'v', hostPath: { path } }] });
const setToleration = (value) => editSpec({ tolerations: [value] });
const createSignFields = (...filesToSign) => ({
  sign: { keySecret: { name: 'k' }, certSecret: { name: 'c' }, filesToSign },
});

function getIssues(edits: FieldEdits, options = {}) {
  const { errors, warnings } = validateModule(applyEdits(createDriverModule(), edits), {
    rules: DEFAULT_RULES,
    ...options,
  });
  return { errors: errors.map(formatIssue), warnings: warnings.map(formatIssue) };
}

test.each<[string, FieldEdits]>([
  ['metadata.name: the name and the spoke', { 'metadata.name': 'a'.repeat(35) }],
  ['spec.spokeNamespace: "Drivers" is not a DNS label', { 'spec.spokeNamespace': 'Drivers' }],
  ['spec.selector: is required', { 'spec.selector': null }],
  ['spec.selector.gpu: must be a string, not true: put it in quotes', { 'spec.selector.gpu': true }],
  ['apiVersion: must be hub.kmm.sigs.x-k8s.io/v1beta1', { apiVersion: 'hub.kmm.sigs.x-k8s.io/v1' }],
  ['policy"]: must be required, not "Required"', { 'metadata.annotations': { 'modfleet.io/policy': 'Required' } }],
  ['dra: cannot be set together with devicePlugin', { ...setDevicePlugin(), ...setDra() }],
  ['dra.driverName: is required', setDra({ driverName: undefined })],
  ['dra.driverName: "" is not a DNS subdomain', setDra({ driverName: '' })],
  ['deviceClasses[0].name: "A_b" is not a DNS subdomain', setDra({ deviceClasses: [{ name: 'A_b' }] })],
  ['deviceClasses[1].name: "a" appears twice', setDra({ deviceClasses: [{ name: 'a' }, { name: 'a' }] })],
  ['dra.volumes[0].hostPath.path: "/dev/../etc" is outside', setDra(createHostVolumes('/dev/../etc'))],
  ['devicePlugin.volumes[0].hostPath.path: "/devices" is outside', setDevicePlugin(createHostVolumes('/devices'))],
  ['hostPath.path: "dev" is outside', setDevicePlugin(createHostVolumes('dev'))],
  ['hostPath.path: "" is outside', setDevicePlugin(createHostVolumes(''))],
  ['cpu: must be an integer or a string', setDevicePlugin({}, { resources: { limits: { cpu: 0.5 } } })],
  ['kernelMappings: must not be empty', editContainer({ kernelMappings: [] })],
  ['kernelMappings[0]: has both regexp and literal', editMapping({ literal: '5.1.0' })],
  ['kernelMappings[0]: needs a regexp or a literal', editMapping({ regexp: '' })],
  ['regexp: is not a Go (RE2) regular expression', editMapping({ regexp: String.raw`(5)\1` })],
  ['kernelMappings[0].containerImage: is required', editMapping({ containerImage: '' })],
  ['container.containerImage: "acme" needs a tag', editContainer({ containerImage: 'acme' })],
  ['containerImage: "${A:-acme}" needs a tag', editMapping({ containerImage: '${A:-acme}' })],
  ['containerImage: has a "${" that is never closed', editMapping({ containerImage: 'a:${KERNEL_X' })],
  ['container.inTreeModuleToRemove: cannot', editContainer({ inTreeModuleToRemove: 'a', inTreeModulesToRemove: [] })],
  ['[0].inTreeModuleToRemove: cannot', editMapping({ inTreeModuleToRemove: 'a', inTreeModulesToRemove: ['b'] })],
  [
    '[0].inTreeModuleToRemove: cannot',
    { ...editMapping({ inTreeModuleToRemove: 'a' }), ...editContainer({ inTreeModulesToRemove: ['b'] }) },
  ],
  [
    '[0].inTreeModulesToRemove: cannot',
    { ...editMapping({ inTreeModulesToRemove: ['a'] }), ...editContainer({ inTreeModuleToRemove: 'b' }) },
  ],
  ['modprobe: needs a moduleName, or else', setModprobe({ rawArgs: { unload: ['a'] } })],
  ['rawArgs: cannot be set together with moduleName', setModprobe({ moduleName: 'a', rawArgs: { load: ['a'] } })],
  ['rawArgs.load: must not be empty', setModprobe({ rawArgs: { load: [], unload: ['a'] } })],
  ['Order: needs two or more', setModprobe({ moduleName: 'a', modulesLoadingOrder: ['a'] })],
  ['Order: must start with the moduleName', setModprobe({ moduleName: 'a', modulesLoadingOrder: ['b', 'a'] })],
  ['Order[2]: "b" appears twice', setModprobe({ moduleName: 'a', modulesLoadingOrder: ['a', 'b', 'b'] })],
  [
    'Order: needs a moduleName',
    setModprobe({ rawArgs: { load: ['a'], unload: ['a'] }, modulesLoadingOrder: ['a', 'b'] }),
  ],
  ['sign.filesToSign: must not be empty', editContainer(createSignFields())],
  ['filesToSign[1]: must be under modprobe.dirName', editMapping(createSignFields('/opt/a.ko', '/optional/a.ko'))],
  ['start with "/lib/"', editContainer({ ...createSignFields('/opt/a.ko'), 'modprobe.dirName': '/lib' })],
  ['tolerations[0].key: "a b" is not a label key', setToleration({ key: 'a b' })],
  ['tolerations[0].operator: must be Exists when there is no key', setToleration({})],
  ['tolerations[0].operator: must be one of Equal, Exists', setToleration({ key: 'a', operator: 'Gt' })],
  ['tolerations[0].value: must be empty', setToleration({ operator: 'Exists', value: 'a' })],
  ['tolerations[0].value: "a b" is not a label value', setToleration({ key: 'a', value: 'a b' })],
  ['tolerations[0].effect: must be one of', setToleration({ key: 'a', effect: 'Never' })],
  ['tolerations[0].effect: must be NoExecute', setToleration({ key: 'a', tolerationSeconds: 0 })],
  ['no volume is named "missing"', setDevicePlugin({}, { volumeMounts: [{ name: 'missing', mountPath: '/a' }] })],
  ['volumes[0].name: KMM adds "cdi" itself', setDra({ volumes: [{ name: 'cdi', emptyDir: {} }] })],
  ['hostPath.path: must not contain ".."', setDevicePlugin(createHostVolumes('/etc/../dev'))],
  [
    'requests.cpu: must not exceed its limit, 500m',
    setDevicePlugin({}, { resources: { requests: { cpu: 1 }, limits: { cpu: '500m' } } }),
  ],
  [
    'initContainer.startupProbe: is not supported',
    setDevicePlugin({ initContainer: { image: 'i:1', startupProbe: PROBE } }),
  ],
  ['initContainer.livenessProbe: is not supported', setDra({ initContainer: { image: 'i:1', livenessProbe: PROBE } })],
  ['healthCheckPort: must be 65535 or less', setDra({ healthCheckPort: 65_536 })],
  ['healthCheckPort: must be an integer, not "80", which is a quoted string', setDra({ healthCheckPort: '80' })],
  [
    'privileged: must be true or false, not "true", which is a quoted string',
    setDevicePlugin({}, { securityContext: { privileged: 'true' } }),
  ],
  [
    'modprobedDir: "etc/modprobe.d" is not an absolute path',
    editContainer({ 'modprobe.modprobedDir': 'etc/modprobe.d' }),
  ],
  ['modprobedDir: "/opt/../etc" is not an absolute path', editContainer({ 'modprobe.modprobedDir': '/opt/../etc' })],
  ['filesToSign[0]: must be under modprobe.dirName', editMapping(createSignFields('/opt/../a.ko'))],
  ['produces a work of about 595 KB, and OCM allows 500 KB', setDevicePlugin({}, { args: ['a'.repeat(600_000)] })],
])('error: %s', (error, edits) => {
  expect(getIssues(edits).errors).toEqual([expect.stringContaining(error)]);
});

test.each<[string, FieldEdits]>([
  ['a modprobedDir with a trailing slash', editContainer({ 'modprobe.modprobedDir': '/opt/modprobe.d/' })],
  ['a signed file that is under dirName after normalization', editMapping(createSignFields('//opt/a.ko'))],
  [
    'probes and a securityContext',
    setDevicePlugin({}, { startupProbe: PROBE, livenessProbe: PROBE, securityContext: { privileged: false } }),
  ],
  ['an empty selector', { 'spec.selector': {} }],
  ['null for an optional field', editSpec({ devicePlugin: null, tolerations: null })],
  ['a digest', editMapping({ containerImage: `acme@sha256:${'0'.repeat(64)}` })],
  ['an unknown variable with a default', editMapping({ containerImage: 'acme:${TAG:-v1}' })],
  ['an empty literal with a regexp', editMapping({ literal: '' })],
  ['an empty rawArgs with a moduleName', setModprobe({ moduleName: 'a', rawArgs: {} })],
  ['a host path that is allowed after normalization', setDevicePlugin(createHostVolumes('//run/./acme/'))],
  [
    'a mount of a volume that KMM adds',
    setDevicePlugin({}, { volumeMounts: [{ name: 'kubelet-device-plugins', mountPath: '/d' }] }),
  ],
  ['a negative toleration time', setToleration({ key: 'a/b', effect: 'NoExecute', tolerationSeconds: -1 })],
  [
    'fields that the API server sets',
    { status: { numberDesired: 1 }, 'metadata.managedFields': [{ manager: 'kubectl' }] },
  ],
])('accepts %s, as a spoke does', (_, edits) => {
  expect(getIssues(edits)).toEqual({ errors: [], warnings: [] });
});

test.each<[string, FieldEdits]>([
  ['imagePulPolicy: is not a recognized field; did you mean "imagePullPolicy"?', editContainer({ imagePulPolicy: '' })],
  ['moduleSpec.futureFeature: is not a recognized field', editSpec({ futureFeature: {} })],
  ['did you mean "modfleet.io/policy"?', { 'metadata.annotations': { 'modfleet.io/polcy': 'required' } }],
  ['did you mean "KERNEL_VERSION"?', editMapping({ containerImage: 'acme:v$KERNEL_VERSON' })],
  ['means "latest"', editMapping({ containerImage: 'registry.example.com:5000/acme' })],
  ['a character that is invalid in an image reference', editMapping({ containerImage: 'acme:v1 ' })],
  ['a character that is invalid in a kernel module name', editContainer({ inTreeModulesToRemove: [' nouveau'] })],
  ['literal: never matches', editMapping({ regexp: undefined, literal: '5.15.0+' })],
  ['literal: never matches', editMapping({ regexp: undefined, literal: '5.15.0 ' })],
  ['moduleSpec: has no effect', editSpec({ moduleLoader: undefined })],
])('warning: %s', (warning, edits) => {
  expect(getIssues(edits)).toEqual({ errors: [], warnings: [expect.stringContaining(warning)] });
});

test('reports all errors together', () => {
  const { errors } = getIssues({
    'spec.spokeNamespace': 7,
    ...editMapping({ containerImage: 'a' }),
    ...setDevicePlugin(createHostVolumes('/')),
  });
  expect(errors.map((error) => error.split(':')[0])).toEqual([
    'spec.spokeNamespace',
    `${CONTAINER_PATH}.kernelMappings[0].containerImage`,
    `${SPEC_PATH}.devicePlugin.volumes[0].hostPath.path`,
  ]);
});

test('the allowed host paths are configurable', () => {
  const rules = { ...DEFAULT_RULES, hostPaths: ['/etc/acme/'] };
  expect(getIssues(setDevicePlugin(createHostVolumes('/etc/acme')), { rules }).errors).toEqual([]);
  expect(getIssues(setDevicePlugin(createHostVolumes('/dev')), { rules }).errors).toEqual([
    expect.stringContaining('(/etc/acme/)'),
  ]);
});

test("a spoke's Module is validated by the same rules", () => {
  const module = {
    apiVersion: 'kmm.sigs.x-k8s.io/v1beta1',
    kind: 'Module',
    metadata: { name: 'a'.repeat(21), namespace: 'b'.repeat(21) },
    spec: applyEdits(createDriverModule(), setDevicePlugin(createHostVolumes('/etc'))).spec.moduleSpec,
  };
  const { errors } = validateSpokeModule(module, { rules: DEFAULT_RULES });
  expect(errors.map(({ field }) => field)).toEqual(['metadata.name', 'spec.devicePlugin.volumes[0].hostPath.path']);
});

describe('container.version', () => {
  const getUpdateErrors = (previousValue, updatedValue, deliveredModule?) =>
    getIssues(editContainer({ version: updatedValue }), {
      previousObject: createDriverModule({ version: previousValue }),
      deliveredModule,
    }).errors;

  test('can change, but cannot be added or removed', () => {
    expect(getUpdateErrors('1', '2')).toEqual([]);
    expect(getUpdateErrors(undefined, '')).toEqual([]);
    expect(getUpdateErrors('', '1')).toEqual([expect.stringContaining('version: cannot be added to')]);
    expect(getUpdateErrors('1', undefined)).toEqual([expect.stringContaining('version: cannot be removed from')]);
  });

  test('can be reverted to the delivered value', () => {
    expect(getUpdateErrors('1', undefined, { spec: createDriverModule().spec.moduleSpec })).toEqual([]);
    expect(getUpdateErrors(undefined, '1', { spec: createDriverModule().spec.moduleSpec })).toHaveLength(1);
  });
});

describe('an update', () => {
  const LOADER_REMOVAL_EDITS = editSpec({ moduleLoader: undefined });
  const getUpdateErrors = (previousValue, updatedValue) =>
    getIssues(updatedValue, { previousObject: applyEdits(createDriverModule(), previousValue) }).errors;

  test.each([
    ['moduleLoader: cannot be removed from', setDra(), { ...setDra(), ...LOADER_REMOVAL_EDITS }],
    ['moduleLoader: cannot be added to', { ...setDevicePlugin(), ...LOADER_REMOVAL_EDITS }, setDevicePlugin()],
    ['dra: cannot be removed from', setDra(), {}],
    ['dra: cannot be removed from', setDra(), setDevicePlugin()],
    ['moduleLoader: cannot move to another spokeNamespace', {}, { 'spec.spokeNamespace': 'other' }],
    ['dra.driverName: cannot be changed in', setDra(), setDra({ driverName: 'b.example.com' })],
  ])('error: %s', (error, previousValue, updatedValue) => {
    expect(getUpdateErrors(previousValue, updatedValue)).toEqual([expect.stringContaining(error)]);
  });

  test.each([
    ['adds dra', {}, setDra()],
    ['replaces devicePlugin with dra', setDevicePlugin(), setDra()],
    ['removes devicePlugin', setDevicePlugin(), {}],
    [
      'replaces dra and changes spokeNamespace',
      setDra(),
      { ...setDevicePlugin(), ...LOADER_REMOVAL_EDITS, 'spec.spokeNamespace': 'other' },
    ],
  ])('is valid if it %s', (_, previousValue, updatedValue) => {
    expect(getUpdateErrors(previousValue, updatedValue)).toEqual([]);
  });
});

describe('the warning for an odd integer CPU count', () => {
  const createLimits = (cpu) => ({ cpu, memory: '1Gi' });
  const ODD_CPU_CONTAINER = { resources: { limits: createLimits(3) } };

  test.each<[string, FieldEdits, number]>([
    ['limits alone', setDevicePlugin({}, ODD_CPU_CONTAINER), 1],
    [
      '3000m, with equal requests',
      setDevicePlugin({}, { resources: { limits: createLimits('3000m'), requests: createLimits('3') } }),
      1,
    ],
    [
      'a DRA driver and its init container',
      setDra({ container: { image: 'a', ...ODD_CPU_CONTAINER }, initContainer: { image: 'a', ...ODD_CPU_CONTAINER } }),
      2,
    ],
    ['an even count', setDevicePlugin({}, { resources: { limits: createLimits(2) } }), 0],
    ['a fraction', setDevicePlugin({}, { resources: { limits: createLimits('1500m') } }), 0],
    ['a lower request', setDevicePlugin({}, { resources: { limits: createLimits(3), requests: { cpu: 1 } } }), 0],
    ['no memory limit', setDevicePlugin({}, { resources: { limits: { cpu: 3 } } }), 0],
    ['an init container with no limits', setDevicePlugin({ initContainer: { image: 'a' } }, ODD_CPU_CONTAINER), 0],
  ])('%s', (_, edits, warningCount) => {
    const warning = expect.stringMatching(/limits\.cpu: .*\(3\) is rejected with SMTAlignmentError/);
    expect(getIssues(edits)).toEqual({ errors: [], warnings: Array(warningCount).fill(warning) });
  });
});
