import { dump, load, loadAll, YAML11_SCHEMA } from 'js-yaml';
import { parseWorkContent } from '#fleet/plan/work-content.js';
import { buildModule } from '#simulator/objects.js';
import { buildClaimPolicy, buildMountingModule } from '#test/host-volumes.js';
import { createDriverModule, EL9, KMM_HUB_KERNELS, createKmmHubModule, loadRecordedWork, UBUNTU } from '#test/fleet.js';
import { runCliSync } from '#test/run-cli.js';

const runRender = (module: object, ...args: string[]) => runCliSync(['render', '-', ...args], JSON.stringify(module));
const readWorkContent = (yaml: string) => parseWorkContent(load(yaml).spec);

test("the work has the same images as KMM-Hub's, with a warning for the unmapped kernel", () => {
  const { status, stdout, stderr } = runRender(
    createKmmHubModule(),
    '--kernel',
    ...KMM_HUB_KERNELS,
    '--cluster',
    'edge',
  );
  expect(readWorkContent(stdout).images).toEqual(parseWorkContent(loadRecordedWork('kmm-hub-work').spec).images);
  expect(load(stdout)).toMatchObject({ kind: 'ManifestWork', metadata: { name: 'acme', namespace: 'edge' } });
  expect([status, stderr]).toEqual([0, `warning: no mapping of acme covers the kernel ${UBUNTU}\n`]);
});

test('every example renders to equal YAML and JSON', () => {
  const [yaml, json] = ['yaml', 'json'].map((format) => runCliSync(['render', 'examples', '-k', EL9, '-o', format]));
  expect([yaml.status, yaml.stderr]).toEqual([0, expect.stringMatching(/^[^\n]*a cordon would unload[^\n]*\n$/)]);
  const works = loadAll(yaml.stdout, { schema: YAML11_SCHEMA });
  expect(works).toEqual(JSON.parse(json.stdout).items);
  const getContent = (name) => parseWorkContent(works.find(({ metadata }) => metadata.name === name).spec);
  expect([...getContent('fec').images.keys()]).toEqual([EL9, '5.14.0-570.12.1.el9_6.x86_64']);
  expect(getContent('fpga').companions.map(({ metadata }) => metadata.namespace)).toEqual(Array(3).fill('drivers'));
});

test('an unknown field is preserved, and strings that resemble other scalars stay strings', () => {
  const unknownField = { words: ['yes', 'n', '0644', '1e3', '1_000', 'null', '', '<<'], numbers: [1, 0.5] };
  const { stdout, stderr } = runRender(createDriverModule({}, { future: unknownField } as object), '-k', EL9);
  expect(stderr).toContain('warning: spec.moduleSpec.future');
  expect(load(stdout, { schema: YAML11_SCHEMA }).spec.workload.manifests[0].spec.future).toEqual(unknownField);
});

test('a module with no loader needs no kernel', () => {
  expect(readWorkContent(runCliSync(['render', 'examples/dra.yaml']).stdout).components).toEqual(['dra']);
});

test('the work has the host volume annotation of its policy', () => {
  const policy = buildClaimPolicy('gpu');
  const { stdout } = runRender(
    { kind: 'List', items: [buildMountingModule('gpu', { path: '/dev/gpu' }), policy] },
    '-k',
    EL9,
  );
  expect(JSON.parse(load(stdout).metadata.annotations['modfleet.io/host-volumes'])).toEqual(policy.spec.hostVolumes);
});

test('a missing required policy produces a warning', () => {
  const module = buildModule('gpu', { annotations: { 'modfleet.io/policy': 'required' } });
  expect(runRender(module, '-k', EL9).stderr).toContain('gpu requires a policy');
});

test.each([
  [1, `no mapping of gpu covers ${UBUNTU}`, createDriverModule(), ['-k', UBUNTU]],
  [1, 'error: spec.moduleSpec.moduleLoader.container.modprobe', createDriverModule({ modprobe: {} }), ['-k', EL9]],
  [2, "specify the cluster's kernels with --kernel", createDriverModule(), []],
  [2, 'found no ManagedClusterModule to render in <stdin>', { kind: 'Module' }, []],
])('exit %d: %s', (status, cause, module, args) => {
  const cliResult = runCliSync(['render', '-', ...args], dump(module));
  expect(cliResult).toEqual({ status, stdout: '', stderr: expect.stringContaining(cause) });
});
