import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { dump } from 'js-yaml';
import { buildModule, buildPolicy } from '#simulator/objects.js';
import { findExternalFixture } from '#test/repository.js';
import { createDriverModule } from '#test/fleet.js';
import { runCliSync } from '#test/run-cli.js';

const tempDirectory = mkdtempSync(join(tmpdir(), 'modfleet-validate-'));
afterAll(() => rmSync(tempDirectory, { recursive: true }));

function writeTempFile(name: string, content: string | object): string {
  const path = join(tempDirectory, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === 'string' ? content : dump(content));
  return path;
}

const validYaml = readFileSync('examples/basic.yaml', 'utf8');
const invalidYaml = validYaml
  .replace('gpu:2.4.1-hotfix', 'gpu')
  .replace('inTreeModulesToRemove', 'inTreeModulesToRemov');
const CONTAINER_PATH = 'spec.moduleSpec.moduleLoader.container';

test('every example is valid, and the only warning is that the other examples tolerate no cordon', () => {
  const { status, stdout } = runCliSync(['validate', 'examples']);
  expect(stdout).toMatch(/Checked \d\d objects: 0 errors, 1 warning.\n$/);
  expect(stdout).toMatch(/node-upgrades.yaml:\d+: warning: spec.rollout.nodes: a cordon would unload gpu, /);
  expect(status).toBe(0);
});

const VENDOR_DIRECTORY = findExternalFixture('vendor-modules');

if (VENDOR_DIRECTORY)
  test('vendor modules are valid', () => {
    const { status, stdout } = runCliSync(['validate', VENDOR_DIRECTORY]);
    expect([status, stdout]).toEqual([0, expect.stringContaining('objects: 0 errors, 0 warnings.')]);
  });

test.each<[string, string | Buffer]>([
  ['in UTF-8', invalidYaml],
  ['with CRLF and a byte order mark', `\ufeff${invalidYaml.replaceAll('\n', '\r\n')}`],
  ['in UTF-16, as PowerShell saves it', Buffer.from(`\ufeff${invalidYaml}`, 'utf16le')],
  ['with a comment in Latin-1', Buffer.from(invalidYaml.replace('prebuilt', 'préconstruit'), 'latin1')],
  ['followed by empty documents', `${invalidYaml}---\n# nothing\n---\n...\n`],
])('errors have line numbers, in a file %s', (_, input) => {
  expect(runCliSync(['validate', '-'], input)).toEqual({
    status: 1,
    stderr: '',
    stdout: `<stdin>:2: ManagedClusterModule gpu is invalid
<stdin>:20: error: ${CONTAINER_PATH}.kernelMappings[0].containerImage: "registry.example.com/acme/gpu" needs a tag or a digest
<stdin>:17: warning: ${CONTAINER_PATH}.inTreeModulesToRemov: is not a recognized field; did you mean "inTreeModulesToRemove"?
Checked 1 object: 1 error, 1 warning.
`,
  });
});

test('-o json prints the same errors and warnings', () => {
  const { status, stdout } = runCliSync(['validate', '-', '-o', 'json'], invalidYaml);
  const faults = [{ line: 20, field: `${CONTAINER_PATH}.kernelMappings[0].containerImage` }];
  const object = { file: '<stdin>', line: 2, name: 'gpu', result: 'invalid', faults, warnings: [{ line: 17 }] };
  expect([status, JSON.parse(stdout)]).toMatchObject([1, { valid: false, objects: [object] }]);
});

test('a policy is validated alone, and against a module anywhere in the directory', () => {
  const claim = { hostVolumes: [{ volume: 'vfio', accessMode: 'single-node-writer' as const }] };
  const policy = writeTempFile('fleet/policies/gpu.yml', buildPolicy('gpu', claim));
  writeTempFile('fleet/gpu.json', JSON.stringify(buildModule('gpu')));
  writeTempFile('fleet/README.md', '{');
  writeTempFile('fleet/.git/invalid.yaml', '{');
  expect(runCliSync(['validate', policy]).status).toBe(0);
  expect(runCliSync(['validate', join(tempDirectory, 'fleet')])).toMatchObject({
    status: 1,
    stdout: expect.stringContaining(`${policy}:7: error: spec.hostVolumes[0].volume: the module has no hostPath`),
  });
});

test('--previous applies the update rules', () => {
  const previousFile = writeTempFile('applied.yaml', { kind: 'List', items: [createDriverModule()] });
  const { status, stdout } = runCliSync(
    ['validate', '-', '--previous', previousFile],
    dump(createDriverModule({ version: 'v1' })),
  );
  expect([status, stdout]).toEqual([1, expect.stringContaining('version: cannot be added')]);
});

test('MODFLEET_HOST_PATHS sets the allowed host paths', () => {
  const { stdout } = runCliSync(['validate', 'examples/dra.yaml'], '', { MODFLEET_HOST_PATHS: '/sys, /var' });
  expect(stdout).toContain('"/dev/accel" is outside the allowed host paths (/sys, /var)');
});

test.each([
  ['kmm.sigs.x-k8s.io/v1beta1', 'module', 'invalid'],
  ['hub.kmm.sigs.x-k8s.io/v1beta1', 'ManagedClusterModul', 'invalid'],
  ['v1', 'ModulePolicy', 'invalid'],
  ['apps/v1', 'Statefulset', 'invalid'],
  ['kmm.sigs.x-k8s.io/v1beta1', 'ModuleImagesConfig', 'skipped'],
  ['terraform.example.com/v1', 'Module', 'skipped'],
])('an empty %s %s is %s', (apiVersion, kind, result) => {
  const input = JSON.stringify({ apiVersion, kind, metadata: { name: 'a' } });
  const { stdout } = runCliSync(['validate', '-', 'examples/basic.yaml', '-o', 'json'], input);
  expect(JSON.parse(stdout).objects[0].result).toBe(result);
});

test.each([
  [
    'found no ManagedClusterModule, Module, ModulePolicy, MaintenanceWindow or StatefulSet in <stdin>, only Secret',
    '-',
    'kind: Secret',
  ],
  ['found no ManagedClusterModule', '-', ''],
  ['cannot read absent.yaml: no such file or directory', 'absent.yaml', ''],
  ['<stdin>:2: not valid YAML or JSON: duplicated mapping key', '-', '{"a": 1,\n"a": 2}'],
  ['Markdown code fence', '-', `\`\`\`yaml\n${validYaml}\`\`\``],
  ['non-breaking spaces', '-', validYaml.replace('apiVersion: ', 'apiVersion:\u00a0')],
  ["unknown option '--strict'", '- --strict', ''],
])('exit 2: %s', (cause, argument, input) => {
  const cliResult = runCliSync(['validate', ...argument.split(' ')], input);
  expect(cliResult).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(cause) });
});
