import type { PluginSpec } from '#fleet/model/module.js';
import { KMM_PODS, type PluginName } from '#fleet/secrets/kmm-pods.js';

const buildVariants = (key: string, values: unknown[], fields: object = {}): object[] =>
  values.map((value) => ({ ...fields, [key]: value }));
const toLists = (items: unknown[]): unknown[] => items.map((item) => [item]);

const [EXEC_PROBE, MOUNT] = [{ exec: { command: ['true'] } }, { name: 'data', mountPath: '/data' }];
const PORTS = [80, 0, 65_535, 65_536, 'http', '80', 'a--b', 'a'.repeat(16), ''];
const RELATIVE_PATHS = ['a/b', '', '/a', 'a/../b', 'a..b', '..a'];
const FIELD_PATHS = [
  'metadata.uid',
  'spec.nodeName',
  'status.podIPs',
  'metadata.labels',
  "metadata.labels['a/b']",
  "metadata.labels['a b']",
  "metadata.annotations['A.b/c']",
  'spec.foo',
  '',
];

const PROBES = [
  ...[{}, EXEC_PROBE, { exec: {} }, { ...EXEC_PROBE, tcpSocket: { port: 80 } }],
  ...buildVariants('tcpSocket', buildVariants('port', PORTS)),
  ...buildVariants('grpc', buildVariants('port', [1, 0, 65_536, 'http'])),
  ...buildVariants('httpGet', buildVariants('scheme', ['HTTPS', 'https', ''], { port: 80 })),
  ...buildVariants(
    'httpGet',
    buildVariants('httpHeaders', toLists(buildVariants('name', ['X-A', 'a b', ''], { value: '' })), { port: 80 }),
  ),
  ...['successThreshold', 'periodSeconds', 'terminationGracePeriodSeconds'].flatMap((key) =>
    buildVariants(key, [-1, 0, 1, 2], EXEC_PROBE),
  ),
];

const RESOURCES = [
  ...buildVariants('requests', [{ cpu: 1 }, { cpu: '1000m' }, { cpu: 2 }, { memory: '1G' }, { cpu: -1 }], {
    limits: { cpu: 1 },
  }),
  ...buildVariants('requests', buildVariants('memory', ['1000M', '1Gi', '953Mi', '954Mi']), {
    limits: { memory: '1G' },
  }),
  ...buildVariants('requests', buildVariants('example.com/gpu', [1, 2, 3]), { limits: { 'example.com/gpu': 2 } }),
  ...buildVariants('limits', [
    { gpu: 1 },
    { 'example.com/gpu': '500m' },
    { 'requests.a/b': 1 },
    { 'kubernetes.io/a': '500m' },
    { 'a/b c': 1 },
    { 'ephemeral-storage': '1Gi' },
  ]),
  ...buildVariants('limits', [
    { 'hugepages-2Mi': '4Mi' },
    ...buildVariants('hugepages-2Mi', ['4Mi', '3Mi'], { cpu: 1 }),
  ]),
  ...[{ requests: { 'example.com/gpu': 1 } }, { claims: [{ name: 'gpu' }] }, { claims: [] }],
];

const ENV_SOURCES = [
  ...[{}, { fieldRef: { fieldPath: 'metadata.name' }, secretKeyRef: { name: 'a', key: 'a' } }],
  ...buildVariants('fieldRef', buildVariants('fieldPath', FIELD_PATHS)),
  ...buildVariants('fieldRef', buildVariants('apiVersion', ['v1', 'v2', ''], { fieldPath: 'metadata.name' })),
  ...buildVariants('secretKeyRef', [{ key: 'a' }, ...buildVariants('name', ['a.b', 'A'], { key: 'a' })]),
  ...buildVariants('configMapKeyRef', buildVariants('key', ['A_b.c', '.a', '', '.', '..a', 'a/b'], { name: 'a' })),
  ...buildVariants('resourceFieldRef', buildVariants('resource', ['limits.cpu', 'requests.hugepages-2Mi', 'cpu'])),
  ...['limits.cpu', 'requests.memory'].flatMap((resource) =>
    buildVariants('resourceFieldRef', buildVariants('divisor', [0, 1, '1m', '1Mi', '2Mi'], { resource })),
  ),
];

const MOUNTS = [
  ...buildVariants('name', ['data', 'missing', '', 'cdi', 'kubelet-device-plugins'], MOUNT),
  ...buildVariants(
    'mountPath',
    ['', 'relative', '/var/run/cdi', '/var/run/cdi/', '/var/lib/kubelet/device-plugins'],
    MOUNT,
  ),
  ...buildVariants('subPath', RELATIVE_PATHS, MOUNT),
  ...buildVariants('subPathExpr', ['a', '/a'], MOUNT),
  ...buildVariants('subPathExpr', ['a', ''], { ...MOUNT, subPath: 'a' }),
  ...buildVariants('mountPropagation', ['None', 'HostToContainer', 'Bidirectional', 'Both', ''], MOUNT),
  ...buildVariants('recursiveReadOnly', ['Disabled', 'Enabled', ''], MOUNT),
  ...buildVariants('mountPropagation', [undefined, 'None', 'HostToContainer'], {
    ...MOUNT,
    readOnly: true,
    recursiveReadOnly: 'IfPossible',
  }),
];

const SECURITY_CONTEXTS = [
  ...[{}, { privileged: true }, { privileged: false }, { seLinuxOptions: { type: 'spc_t' } }],
  ...buildVariants('privileged', [true, false], { allowPrivilegeEscalation: false }),
  ...buildVariants('capabilities', [{ add: ['CAP_SYS_ADMIN'] }, { add: ['SYS_ADMIN'] }], {
    allowPrivilegeEscalation: false,
  }),
  ...buildVariants('runAsUser', [0, -1, 2 ** 31]),
  ...buildVariants('procMount', ['Default', 'Unmasked', '']),
  ...['seccompProfile', 'appArmorProfile'].flatMap((key) =>
    buildVariants(key, [
      ...buildVariants('type', ['RuntimeDefault', 'Localhost', 'Other']),
      ...buildVariants('localhostProfile', ['a', '/a', ''], { type: 'Localhost' }),
      { type: 'Unconfined', localhostProfile: 'a' },
    ]),
  ),
];

const DOWNWARD_API_FILES = [
  ...buildVariants('fieldRef', [undefined, ...buildVariants('fieldPath', FIELD_PATHS)], { path: 'a' }),
  ...buildVariants('resourceFieldRef', buildVariants('containerName', [undefined, 'a'], { resource: 'limits.cpu' }), {
    path: 'a',
  }),
];

const VOLUME_SOURCES = [
  ...[{}, { emptyDir: {}, hostPath: { path: '/dev' } }, { configMap: {} }, { secret: {} }, { downwardAPI: {} }],
  ...buildVariants('hostPath', [
    { path: '/dev/a/../b' },
    ...buildVariants('type', ['Socket', 'Link', ''], { path: '/dev/a..b' }),
  ]),
  ...buildVariants('emptyDir', buildVariants('sizeLimit', ['1Gi', '-1'])),
  ...buildVariants('persistentVolumeClaim', buildVariants('claimName', ['a', ''])),
  ...buildVariants('secret', buildVariants('defaultMode', [0o777, 0o1000, -1], { secretName: 'a' })),
  ...buildVariants(
    'configMap',
    buildVariants('items', toLists(buildVariants('path', RELATIVE_PATHS, { key: 'a' })), { name: 'a' }),
  ),
  ...buildVariants('downwardAPI', buildVariants('items', toLists(DOWNWARD_API_FILES))),
  ...buildVariants('nfs', buildVariants('path', ['/a', 'a', ''], { server: 'a' })),
  ...buildVariants('csi', buildVariants('driver', ['a.example.com', ''])),
  ...buildVariants('ephemeral', [{}]),
  ...buildVariants(
    'projected',
    buildVariants(
      'sources',
      toLists([
        ...buildVariants('secret', [{}, { name: 'a' }]),
        { secret: { name: 'a' }, configMap: { name: 'a' } },
        ...buildVariants('serviceAccountToken', buildVariants('expirationSeconds', [599, 600], { path: 'token' })),
      ]),
    ),
  ),
];

const CONTAINER_VALUES = {
  resources: RESOURCES,
  securityContext: SECURITY_CONTEXTS,
  volumeMounts: [...toLists(MOUNTS), [MOUNT, MOUNT]],
  env: toLists([
    ...buildVariants('name', ['A', '1 a', 'a=b', 'é', '']),
    ...buildVariants('valueFrom', ENV_SOURCES, { name: 'A' }),
    ...buildVariants('value', ['a', ''], { name: 'A', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }),
  ]),
  imagePullPolicy: ['Never', 'never', ''],
};

const VALUES_BY_PATH: [string, unknown[]][] = [
  ...['container', 'initContainer'].flatMap((container) =>
    Object.entries(CONTAINER_VALUES).map(([key, values]): [string, unknown[]] => [`${container}.${key}`, values]),
  ),
  ['container.startupProbe', PROBES],
  ['container.livenessProbe', PROBES],
  ['volumes.0', VOLUME_SOURCES.map((source) => ({ name: 'data', ...source }))],
  ['volumes.1', buildVariants('name', ['other', 'data', 'cdi', 'kubelet-device-plugins', 'A'])],
  ['serviceAccountName', ['a.b', 'A', '']],
];

/** Valid and invalid edits of `BASE_PLUGIN`, as a path and its value. */
export const PLUGIN_EDITS = VALUES_BY_PATH.flatMap(([path, values]) =>
  values.map((value): [string, unknown] => [path, value]),
);

export const BASE_PLUGIN = {
  container: { image: 'plugin:1' },
  initContainer: { image: 'init:1' },
  volumes: [{ name: 'data' }],
};

/** Builds the DaemonSet that KMM creates for `spec`, without the fields that no module can affect. */
export function buildPluginDaemonSet(plugin: PluginName, spec: PluginSpec & { serviceAccountName?: string }): object {
  const { container, initContainer, mounts } = KMM_PODS[plugin];
  const labels = { role: container };
  const securityContext = { privileged: true };
  const volumeMounts = [...mounts, ...(spec.container.volumeMounts ?? [])];
  const pod = {
    hostNetwork: plugin === 'dra',
    serviceAccountName: spec.serviceAccountName,
    initContainers: [{ name: initContainer, securityContext, ...spec.initContainer }],
    containers: [{ name: container, securityContext, ...spec.container, volumeMounts }],
    volumes: [
      ...mounts.map(({ name, mountPath }) => ({ name, hostPath: { path: mountPath } })),
      ...(spec.volumes ?? []),
    ],
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name: container },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
  };
}
