import { readFileSync } from 'node:fs';
import { ERROR_CASES, VALUE_CASES } from '#test/manifest-cases.js';
import { readManifests } from '../../../apps/cli/src/offline/read.js';
import { parseProposal } from '../../../apps/dashboard/src/pages/plan/proposal.js';

const buildManifestJson = (kind: string, name: string) => JSON.stringify({ kind, metadata: { name } });
const MODULE_JSON = buildManifestJson('ManagedClusterModule', 'gpu');

test.each(['rollout', 'companions', 'build-and-sign'])('reads examples/%s.yaml as the CLI does', async (name) => {
  const examplePath = `examples/${name}.yaml`;
  const { module, policy } = parseProposal(readFileSync(examplePath, 'utf8'), examplePath);
  const objects = (await readManifests([examplePath])).map(({ object }) => object);
  expect(module).toEqual(objects.find(({ kind }) => kind === 'ManagedClusterModule'));
  expect(policy).toEqual(objects.find(({ kind }) => kind === 'ModulePolicy'));
});

test.each(VALUE_CASES.filter(([, text]) => text.includes('ManagedClusterModule')))(
  'reads %s as kubectl does',
  (_, text, [expected]) => expect(parseProposal(text, 'file').module.value).toEqual(expected),
);

test('reads a module and its policy from concatenated JSON', () => {
  const policy = buildManifestJson('ModulePolicy', 'gpu');
  expect(parseProposal(MODULE_JSON + policy, 'file')).toEqual({
    module: JSON.parse(MODULE_JSON),
    policy: JSON.parse(policy),
  });
});

test.each([
  ...ERROR_CASES,
  ['file: expected 1 ManagedClusterModule, found 0.', 'kind: ConfigMap'],
  ['file: expected 1 ManagedClusterModule, found 2.', MODULE_JSON + buildManifestJson('ManagedClusterModule', 'nic')],
  [
    'file:1: ModulePolicy "nic" needs its ManagedClusterModule too.',
    MODULE_JSON + buildManifestJson('ModulePolicy', 'nic'),
  ],
  ['file:1: this ManagedClusterModule needs a metadata.name.', 'kind: ManagedClusterModule'],
  ['file:2: duplicate ManagedClusterModule "gpu".', `${MODULE_JSON}\n${MODULE_JSON}`],
  ['the kind in modfleet.io/v1alpha1 is ModulePolicy', '{apiVersion: modfleet.io/v1alpha1, kind: Modulepolicy}'],
])('throws %s', (expectedError, text) => expect(() => parseProposal(text, 'file')).toThrow(expectedError));
