import { buildAgentWork, getReportText } from './work.js';

const INPUT = { cluster: 'edge-1', image: 'modfleet:1', namespaces: ['nics', 'drivers', 'nics'] };
const getRules = (input) => buildAgentWork({ ...INPUT, ...input }).spec.workload.manifests[0].rules;

test("orphans the work agent's role and every namespace, and never updates a namespace or the report", () => {
  const { deleteOption, manifestConfigs } = buildAgentWork(INPUT).spec;
  const namespaces = ['drivers', 'nics', 'modfleet-agent'];
  expect(deleteOption.selectivelyOrphans.orphaningRules.map(({ name }) => name)).toEqual([
    'modfleet:work-agent',
    ...namespaces,
  ]);
  const createOnlyConfigs = manifestConfigs.filter(({ updateStrategy }) => updateStrategy?.type === 'CreateOnly');
  expect(createOnlyConfigs.map(({ resourceIdentifier }) => resourceIdentifier.name)).toEqual([
    ...namespaces,
    'modfleet-report',
  ]);
});

test('has only permissions and namespaces without an image', () => {
  const { manifests } = buildAgentWork({ ...INPUT, image: undefined }).spec.workload;
  expect(manifests.map(({ kind }) => kind)).toEqual(['ClusterRole', 'Namespace', 'Namespace']);
});

test('does not grant manage-kmm-modules if there is no namespace', () => {
  expect(getRules({}).at(-1)).toMatchObject({ verbs: ['manage-kmm-modules'], resourceNames: ['drivers', 'nics'] });
  expect(getRules({ namespaces: [] }).flatMap(({ verbs }) => verbs)).not.toContain('manage-kmm-modules');
});

test('grants the companion types that the admin role cannot write', () => {
  const companionTypes = [
    { apiVersion: 'v1', kind: 'ConfigMap' },
    { apiVersion: 'v1', kind: 'ResourceQuota' },
    { apiVersion: 'acme.example.com/v1', kind: 'NicPolicy' },
  ];
  expect(getRules({ companionTypes }).slice(3)).toMatchObject([
    { apiGroups: [''], resources: ['resourcequotas'] },
    { apiGroups: ['acme.example.com'], resources: ['nicpolicies'] },
  ]);
});

test.each([
  ['True', '{}'],
  ['False', undefined],
])('getReportText with Available=%s returns %s', (status, expected) => {
  const manifest = {
    resourceMeta: { kind: 'ConfigMap', name: 'modfleet-report' },
    conditions: [{ type: 'Available', status }],
    statusFeedback: { values: [{ name: 'report', fieldValue: { string: '{}' } }] },
  };
  expect(getReportText({ status: { resourceStatus: { manifests: [manifest] } } })).toBe(expected);
});
