import { buildModule, buildPolicy } from '#simulator/objects.js';
import { CORDON_TOLERATIONS } from '#test/agent/workloads.js';
import { formatIssue } from './field.js';
import { validateModule } from './module.js';
import { validatePolicy } from './policy.js';
import { DEFAULT_RULES as rules } from './report.js';

function buildVersionedModule({ name = 'gpu', image = 'acme:1', container, ...fields } = {}) {
  const kernelMappings = [{ regexp: '^5', containerImage: image }];
  const moduleLoader = { container: { version: '1', modprobe: { moduleName: 'acme' }, kernelMappings, ...container } };
  return buildModule(name, {
    moduleSpec: { selector: { pool: 'a' }, tolerations: CORDON_TOLERATIONS, moduleLoader, ...fields },
  });
}

const buildNodePolicy = (nodes = {}) => buildPolicy('gpu', { rollout: { nodes } });

test.each([
  [{ maxUnavailable: '25%', drain: { podSelector: { matchLabels: { uses: 'gpu' } }, timeout: '1h' } }, []],
  [null, []],
  [{ drain: null }, []],
  [{ maxUnavailable: 0 }, ['spec.rollout.nodes.maxUnavailable']],
  [{ drain: { timeout: '0s' } }, ['spec.rollout.nodes.drain.timeout']],
  [{ drain: { force: true } }, ['spec.rollout.nodes.drain.force']],
])('nodes %j has errors in %j', (nodes, expectedFields) => {
  const { errors, warnings } = validatePolicy(buildNodePolicy(nodes), { rules, module: buildVersionedModule() });
  expect([errors.map(({ field }) => field), warnings]).toEqual([expectedFields, []]);
});

test('nodes requires a version', () => {
  const { errors } = validatePolicy(buildNodePolicy(), {
    rules,
    module: buildVersionedModule({ container: { version: '' } }),
  });
  expect(errors.map(formatIssue)).toEqual([
    'spec.rollout.nodes: requires moduleLoader.container.version in the module',
  ]);
});

test('warns of each module that lacks the toleration and can share a node', () => {
  const otherModules = [
    buildVersionedModule({ name: 'nic', tolerations: null, selector: {} }),
    buildVersionedModule({ name: 'elsewhere', tolerations: [], selector: { pool: 'b' } }),
    buildVersionedModule({ name: 'tolerant', tolerations: [{ operator: 'Exists' }] }),
  ];
  const { warnings } = validatePolicy(buildNodePolicy(), {
    rules,
    module: buildVersionedModule({ tolerations: [] }),
    otherModules,
  });
  expect(warnings.map(({ message }) => message)).toEqual([expect.stringContaining('would unload gpu, nic, so')]);
});

test.each([
  [1, { image: 'acme:2' }],
  [1, { container: { modprobe: { moduleName: 'acme', parameters: ['debug=1'] } } }],
  [1, { container: { imagePullPolicy: 'IfNotPresent' } }],
  [1, { container: { modprobe: { moduleName: 'acme', args: {} } } }],
  [0, { container: { kernelMappings: [{ regexp: '^5', containerImage: 'acme:1', registryTLS: { insecure: true } }] } }],
  [0, { image: 'acme:2', container: { version: '2' } }],
  [0, { tolerations: [{ operator: 'Exists' }] }],
  [
    0,
    {
      container: {
        kernelMappings: [
          { regexp: '^5', containerImage: 'acme:1' },
          { regexp: '^6', containerImage: 'acme:6' },
        ],
      },
    },
  ],
])('an update has %i errors if it sets %j, and none without the policy', (errorCount, fields) => {
  const listFields = (policy) =>
    validateModule(buildVersionedModule(fields), { rules, previousObject: buildVersionedModule(), policy }).errors.map(
      ({ field }) => field,
    );
  expect(listFields(buildNodePolicy())).toEqual(
    Array(errorCount).fill('spec.moduleSpec.moduleLoader.container.version'),
  );
  expect(listFields(undefined)).toEqual([]);
});
