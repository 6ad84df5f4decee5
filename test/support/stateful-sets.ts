import * as fc from 'fast-check';
import { buildWorkload } from './companions.js';

/** Generates StatefulSets by setting fields of a valid one to boundary values of the validation rules. */

const COUNT_VALUES = [0, 1, 3, -1, 2 ** 31 - 1, 2 ** 31, 1.5, '2'];
const NAME_VALUES = ['a', 'db-0', '0db', 'x'.repeat(63), 'x'.repeat(64), 'a.b', 'Db', '-a', 'a_b', '', 7];
const RETENTION_POLICIES = ['Retain', 'Delete', '', 'delete'];
const MAIN_CONTAINER = { name: 'main', image: 'side:2' };
const CLAIM_TEMPLATE = {
  metadata: { name: 'data' },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
};
const createMatchExpressions = (...terms: [string, string, string[]?][]): unknown[] =>
  terms.map(([key, operator, values]) => [{ key, operator, values }]);

const POD_SPEC_PATH = 'spec.template.spec';
const CLAIM_TEMPLATE_PATH = 'spec.volumeClaimTemplates.0';

const VALUES_BY_PATH: Record<string, unknown[]> = {
  'metadata.name': NAME_VALUES,
  'metadata.labels': [{ a: 'b' }, { 'a b': 'c' }, { a: 'b c' }, { 'example.com/a': '' }],
  'spec.serviceName': NAME_VALUES,
  'spec.replicas': COUNT_VALUES,
  'spec.minReadySeconds': COUNT_VALUES,
  'spec.ordinals': [{}],
  'spec.ordinals.start': COUNT_VALUES,
  'spec.revisionHistoryLimit': [...COUNT_VALUES, -(2 ** 31), -(2 ** 31) - 1],
  'spec.podManagementPolicy': ['OrderedReady', 'Parallel', '', 'parallel'],
  'spec.updateStrategy.type': ['RollingUpdate', 'OnDelete', 'OnDelete', '', 'Recreate'],
  'spec.updateStrategy.rollingUpdate': [{}],
  'spec.updateStrategy.rollingUpdate.partition': COUNT_VALUES,
  'spec.updateStrategy.rollingUpdate.maxUnavailable': [
    ...COUNT_VALUES,
    '0%',
    '1%',
    '01%',
    '100%',
    '101%',
    '-1%',
    '1.5%',
    '%',
    '',
  ],
  'spec.persistentVolumeClaimRetentionPolicy.whenDeleted': RETENTION_POLICIES,
  'spec.persistentVolumeClaimRetentionPolicy.whenScaled': RETENTION_POLICIES,
  'spec.selector': [
    {},
    { matchLabels: {}, matchExpressions: [] },
    { matchExpressions: [{ key: 'app', operator: 'Exists' }] },
  ],
  'spec.selector.matchLabels': [{}, { app: 'side' }, { app: 'other' }, { app: 'side', tier: 'db' }, { 'a b': 'c' }],
  'spec.selector.matchExpressions': [
    [],
    ...createMatchExpressions(
      ['app', 'In', ['side', 'x']],
      ['app', 'In', ['x', 'side']],
      ['app', 'In', []],
      ['app', 'NotIn', ['side']],
    ),
    ...createMatchExpressions(
      ['tier', 'NotIn', ['db']],
      ['app', 'Exists'],
      ['app', 'Exists', []],
      ['app', 'Exists', ['side']],
    ),
    ...createMatchExpressions(['tier', 'DoesNotExist'], ['app', 'Gt', ['1']], ['tier', 'NotIn', ['not a value']]),
  ],
  'spec.template': [{}],
  'spec.template.metadata.labels': [{}, { app: 'other' }, { app: 'side', tier: 'db' }, { app: 'side', a: 'b c' }],
  'spec.template.metadata.annotations': [{ 'Example.com/a': 'any text' }, { 'a b': '' }, { a: 1 }],
  [`${POD_SPEC_PATH}.containers`]: [
    [],
    [MAIN_CONTAINER],
    [MAIN_CONTAINER, MAIN_CONTAINER],
    [MAIN_CONTAINER, { ...MAIN_CONTAINER, name: 'second' }],
  ],
  [`${POD_SPEC_PATH}.initContainers`]: [[], [MAIN_CONTAINER], [{ ...MAIN_CONTAINER, name: 'init' }]],
  [`${POD_SPEC_PATH}.containers.0.name`]: NAME_VALUES,
  [`${POD_SPEC_PATH}.containers.0.image`]: ['side:3', ''],
  [`${POD_SPEC_PATH}.containers.0.imagePullPolicy`]: ['Always', '', 'Sometimes'],
  [`${POD_SPEC_PATH}.containers.0.volumeMounts`]: ['data', 'scratch', 'absent'].map((name) => [
    { name, mountPath: '/data' },
  ]),
  [`${POD_SPEC_PATH}.volumes`]: [['scratch'], ['data'], ['scratch', 'scratch'], ['Scratch']].map((names) =>
    names.map((name) => ({ name, emptyDir: {} })),
  ),
  [`${POD_SPEC_PATH}.restartPolicy`]: ['Always', '', 'OnFailure', 'Never'],
  [`${POD_SPEC_PATH}.activeDeadlineSeconds`]: [0, 60],
  'spec.volumeClaimTemplates': [
    [],
    [CLAIM_TEMPLATE],
    [CLAIM_TEMPLATE, CLAIM_TEMPLATE],
    [CLAIM_TEMPLATE, { ...CLAIM_TEMPLATE, metadata: { name: 'logs' } }],
  ],
  [`${CLAIM_TEMPLATE_PATH}.metadata.name`]: NAME_VALUES,
  [`${CLAIM_TEMPLATE_PATH}.metadata.labels`]: [{}, { a: 'b' }, { 'a b': 'c' }],
  [`${CLAIM_TEMPLATE_PATH}.spec.accessModes`]: [
    [],
    ['ReadWriteOncePod'],
    ['ReadOnlyMany', 'ReadWriteMany'],
    ['ReadWriteOncePod', 'ReadOnlyMany'],
    ['ReadWriteOncePod', 'ReadWriteOncePod'],
    ['Any'],
  ],
  [`${CLAIM_TEMPLATE_PATH}.spec.resources`]: [{}, { requests: {} }],
  [`${CLAIM_TEMPLATE_PATH}.spec.resources.requests.storage`]: [
    '1024Mi',
    2 ** 30,
    '1G',
    '1e3',
    0,
    '0Gi',
    '-1Gi',
    '1GB',
    'much',
  ],
  [`${CLAIM_TEMPLATE_PATH}.spec.storageClassName`]: ['', 'fast', 'a.b', 'Fast'],
  [`${CLAIM_TEMPLATE_PATH}.spec.volumeMode`]: ['Filesystem', 'Block', '', 'block'],
  [`${CLAIM_TEMPLATE_PATH}.spec.selector`]: [{}, { matchLabels: { a: 'b' } }, { matchLabels: { 'a b': 'c' } }],
};

export type FieldEdit = readonly [path: string, value: unknown];

/** One edit for each entry of `VALUES_BY_PATH`, plus null and undefined for each path. */
export const STATEFUL_SET_EDITS: FieldEdit[] = Object.entries(VALUES_BY_PATH).flatMap(([path, values]) =>
  [...values, null, undefined].map((value): FieldEdit => [path, value]),
);

export function sampleEdits(
  seed: number,
  sampleCount: number,
  candidates: readonly FieldEdit[] = STATEFUL_SET_EDITS,
): Promise<FieldEdit[][]> {
  return fc.sample<FieldEdit[]>(fc.array(fc.constantFrom(...candidates), { minLength: 1, maxLength: 4 }), {
    seed,
    numRuns: sampleCount,
    plugins: [fc.unbiased()],
  });
}

export function createStatefulSet(edits: readonly FieldEdit[]): Record<string, unknown> {
  const cloneJson = <T>(value: T): T => (value === undefined ? value : (JSON.parse(JSON.stringify(value)) as T));
  const object = cloneJson({
    ...buildWorkload('StatefulSet', { serviceName: 'side', volumeClaimTemplates: [CLAIM_TEMPLATE] }),
  });
  for (const [path, value] of edits) setPath(object, path.split('.'), cloneJson(value));
  return cloneJson(object);
}

function setPath(parent: Record<string, unknown>, [key, ...remainingKeys]: string[], value: unknown): void {
  if (remainingKeys.length === 0) parent[key!] = value;
  else setPath((parent[key!] ??= remainingKeys[0] === '0' ? [] : {}) as Record<string, unknown>, remainingKeys, value);
}
