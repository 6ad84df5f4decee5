import * as fc from 'fast-check';
import { buildConfigMap, SERVICE, buildWorkload } from '#test/companions.js';
import { Field, formatIssue } from '../validation/field.js';
import { DEFAULT_RULES } from '../validation/report.js';
import { validateCompanions, validateStatefulSet } from './validate.js';

function getIssues(
  companions: unknown,
  { previousObject, kinds = [] }: { previousObject?: unknown; kinds?: string[] } = {},
) {
  const field = new Field(companions);
  const rules = { ...DEFAULT_RULES, companionKinds: [...DEFAULT_RULES.companionKinds, ...kinds] };
  validateCompanions(field, { rules, previousObject });
  return { errors: field.report.errors.map(formatIssue), warnings: field.report.warnings.map(formatIssue) };
}

const NO_ISSUES = { errors: [], warnings: [] };
const ALL_KINDS = [
  buildConfigMap({ a: 'b' }),
  SERVICE,
  ...['DaemonSet', 'Deployment', 'StatefulSet'].map((kind) => buildWorkload(kind)),
];
const FORBIDDEN_VOLUMES = { volumes: [{ name: 'etc', hostPath: { path: '/dev/../etc' } }] };
const createManifest = (apiVersion: string, kind: string, spec?: object) => ({
  apiVersion,
  kind,
  metadata: { name: 'x' },
  spec,
});

it('accepts each default kind, including different kinds with the same name', () => {
  expect(getIssues(ALL_KINDS)).toEqual(NO_ISSUES);
  expect(getIssues(undefined)).toEqual(NO_ISSUES);
});

it.each([
  ['[0].kind: "Secret" is not an allowed kind', [createManifest('v1', 'Secret')]],
  ['did you mean "DaemonSet"?', [buildWorkload('Daemonset')]],
  ['[0].apiVersion: must be v1 for a Service', [createManifest('serving.knative.dev/v1', 'Service')]],
  ['[0].metadata.name: is required', [{ ...SERVICE, metadata: { generateName: 'x-' } }]],
  [
    '[1].metadata.name: duplicates the name of another companion',
    [SERVICE, { ...SERVICE, metadata: { name: 'side', namespace: 'b' } }],
  ],
  ['[0].data.port: must be a string, not 80: put it in quotes', [buildConfigMap({ port: 80 })]],
  [
    '[0].spec.template.spec.volumes[0].hostPath.path: "/dev/../etc" is outside',
    [buildWorkload('DaemonSet', {}, FORBIDDEN_VOLUMES)],
  ],
  [
    "[0].spec.template.metadata.labels: must match the workload's selector",
    [buildWorkload('Deployment', { selector: { matchLabels: { a: 'b' } } })],
  ],
  [
    '[0].spec.updateStrategy.rollingUpdate: is not allowed',
    [buildWorkload('StatefulSet', { updateStrategy: { type: 'OnDelete', rollingUpdate: {} } })],
  ],
  ['[0]: must be an object', ['text']],
])('reports the error %s', (error, companions) => {
  expect(getIssues(companions).errors).toEqual([expect.stringContaining(error)]);
});

describe('a kind added to companionKinds', () => {
  const kinds = ['ServiceMonitor', 'ClusterRole', 'CronJob'];

  it('is accepted', () => {
    expect(getIssues([createManifest('monitoring.coreos.com/v1', 'ServiceMonitor')], { kinds })).toEqual(NO_ISSUES);
  });

  it('must be namespaced', () => {
    expect(getIssues([createManifest('rbac.authorization.k8s.io/v1', 'ClusterRole')], { kinds }).errors).toEqual([
      '[0].kind: ClusterRole is cluster-scoped, and a companion must be namespaced',
    ]);
  });

  it('is subject to the hostPath rule at any pod spec path', () => {
    const cronJob = createManifest('batch/v1', 'CronJob', {
      jobTemplate: { spec: { template: { spec: { containers: [], ...FORBIDDEN_VOLUMES } } } },
    });
    expect(getIssues([cronJob], { kinds }).errors).toEqual([
      expect.stringContaining('is outside the allowed host paths'),
    ]);
  });
});

it('warns if metadata.namespace is set', () => {
  expect(getIssues([{ ...SERVICE, metadata: { name: 'side', namespace: 'kube-system' } }])).toEqual({
    errors: [],
    warnings: ["[0].metadata.namespace: is replaced by the module's spokeNamespace"],
  });
});

it.each([
  ['3000m', 1],
  [2, 0],
  ['1500m', 0],
])('for a Guaranteed pod with %s CPUs, reports %i warnings', (cpu, warningCount) => {
  const containers = [{ name: 'main', image: 'a:1', resources: { limits: { cpu, memory: '1Gi' } } }];
  const { errors, warnings } = getIssues([buildWorkload('DaemonSet', {}, { containers })]);
  expect(errors).toEqual([]);
  expect(warnings).toEqual(Array(warningCount).fill(expect.stringContaining('SMTAlignmentError')));
});

describe('an update', () => {
  const changedStatefulSet = buildWorkload('StatefulSet', { serviceName: 'new', replicas: 3 });

  it('reports a changed immutable field, regardless of the previous index of the companion', () => {
    expect(getIssues([changedStatefulSet], { previousObject: ALL_KINDS }).errors).toEqual([
      '[0].spec.serviceName: is immutable in an existing StatefulSet: revert the change, or rename the StatefulSet',
    ]);
  });

  it.each(['DaemonSet', 'Deployment'])('cannot change the selector of a %s', (kind) => {
    const selector = { matchExpressions: [{ key: 'app', operator: 'Exists' }] };
    expect(getIssues([buildWorkload(kind, { selector })], { previousObject: ALL_KINDS }).errors).toEqual([
      expect.stringContaining('[0].spec.selector: is immutable'),
    ]);
  });

  it('may change any field of a renamed or previously invalid companion', () => {
    expect(getIssues([{ ...changedStatefulSet, metadata: { name: 'side-2' } }], { previousObject: ALL_KINDS })).toEqual(
      NO_ISSUES,
    );
    expect(
      getIssues([changedStatefulSet], {
        previousObject: [buildWorkload('StatefulSet', { serviceName: 'Not_A_Label' })],
      }),
    ).toEqual(NO_ISSUES);
  });
});

it('applies the hostPath rule to a template beside a stray containers field', () => {
  const daemonSet = buildWorkload('DaemonSet');
  Object.assign(daemonSet.spec.template.spec, FORBIDDEN_VOLUMES);
  daemonSet.spec.containers = [];
  expect(getIssues([daemonSet]).errors).toEqual([expect.stringContaining('is outside the allowed host paths')]);
});

it('allows a namespace on a standalone StatefulSet, and applies the hostPath rule', () => {
  const standaloneStatefulSet = {
    ...buildWorkload('StatefulSet', {}, FORBIDDEN_VOLUMES),
    metadata: { name: 'side', namespace: 'drivers' },
  };
  expect(validateStatefulSet(standaloneStatefulSet, { rules: DEFAULT_RULES })).toMatchObject({
    errors: [{ field: 'spec.template.spec.volumes[0].hostPath.path' }],
    warnings: [],
  });
});

it('returns a report without throwing for arbitrary field values', async () => {
  const keys = ['selector', 'template', 'volumeClaimTemplates', 'updateStrategy', 'serviceName'];
  const statefulSetArbitrary = fc
    .dictionary(fc.constantFrom(...keys), fc.jsonValue())
    .map((spec) => [buildWorkload('StatefulSet', spec)]);
  const companionsArbitrary = fc.oneof(statefulSetArbitrary, fc.jsonValue());
  await fc.assert(
    fc.property(companionsArbitrary, companionsArbitrary, (companions, previousObject) =>
      Array.isArray(getIssues(companions, { previousObject }).errors),
    ),
    { seed: 1, numRuns: 1000 },
  );
});
