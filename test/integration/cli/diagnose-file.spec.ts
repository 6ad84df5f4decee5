import { readFileSync } from 'node:fs';
import { dump } from 'js-yaml';
import { CliProcess } from '#test/cli-process.js';
import { buildPod, REJECTED_STATUS, RUNNING_STATUS } from '#test/pods.js';

const runDiagnose = (args, stdin?, env?) => new CliProcess('', ['diagnose', ...args], env, stdin).exitPromise;
const createList = (items: object[]) => ({ apiVersion: 'v1', items, kind: 'List' });
const PODS = [
  buildPod(REJECTED_STATUS),
  buildPod(REJECTED_STATUS, { second: 5 }),
  buildPod(RUNNING_STATUS, { node: 'node-2' }),
];
const PODS_YAML = dump(createList(PODS), { noRefs: true });
const readDiagnosis = async (input: string | Buffer) =>
  JSON.parse((await runDiagnose(['-f', '-', '-o', 'json'], input)).stdout).diagnosis;

test('the output for the example matches the manual', async () => {
  const { code, stdout } = await runDiagnose(['-f', 'examples/diagnosis/pods.yaml']);
  expect(code).toBe(0);
  expect(stdout).toContain('SMTAlignmentError');
  expect(readFileSync('docs/diagnosis.md', 'utf8')).toContain(stdout);
});

test.each([
  ['YAML with a byte order mark and CRLF', `\ufeff${PODS_YAML.replaceAll('\n', '\r\n')}`],
  ["PowerShell's UTF-16", Buffer.from(`\ufeff${JSON.stringify(createList(PODS))}`, 'utf16le')],
  ['concatenated JSON from jq', PODS.map((pod) => JSON.stringify(pod)).join('\n')],
  [
    "the API server's list",
    JSON.stringify({ kind: 'PodList', items: PODS.map(({ kind, ...podWithoutKind }) => podWithoutKind) }),
  ],
])('reads %s', async (_name, input) => {
  expect(await readDiagnosis(input)).toMatchObject({ pods: 3, started: 1, truncated: false, findings: [{ pods: 2 }] });
});

test('other kinds are skipped, with a warning', async () => {
  const { stdout, stderr } = await runDiagnose(['-f', '-'], JSON.stringify(createList([{ kind: 'Service' }, ...PODS])));
  expect(stdout).toMatch(/^3 pods/);
  expect(stderr).toBe('warning: skipped objects that are not Pods: Service\n');
});

test('one page of a longer list is marked as truncated', async () => {
  expect(await readDiagnosis(JSON.stringify({ ...createList(PODS), metadata: { continue: 'x' } }))).toMatchObject({
    truncated: true,
  });
});

test('an empty list is reported as having no pods', async () => {
  expect((await runDiagnose(['-f', '-'], dump(createList([])))).stdout).toBe('No pod was found.\n');
});

test('50,000 rejected pods are aggregated into one finding, with a heap smaller than the input', async () => {
  const createPaddedPod = (index: number) => {
    const rejectedPod = buildPod(REJECTED_STATUS, { second: index, node: `node-${index % 100}` });
    return { ...rejectedPod, metadata: { ...rejectedPod.metadata, annotations: { note: 'x'.repeat(1000) } } };
  };
  const text = JSON.stringify(createList(Array.from({ length: 50_000 }, (_, index) => createPaddedPod(index))));
  const { stdout } = await runDiagnose(['-f', '-', '-o', 'json'], text, { NODE_OPTIONS: '--max-old-space-size=48' });
  expect(text.length).toBeGreaterThan(64 * 2 ** 20);
  expect(JSON.parse(stdout).diagnosis.findings).toMatchObject([
    { pods: 50_000, nodes: 100, firstSeen: '2027-01-01T00:00:00.000Z', lastSeen: '2027-01-01T13:53:19.000Z' },
  ]);
});

test.each([
  ['contains no pod list', ['-f', '-'], ''],
  ['contains no pod list', ['-f', '-'], 'NAME    READY   STATUS\ngpu-0   1/1     Running\n'],
  ['contains no pod list', ['-f', 'examples/basic.yaml'], ''],
  ['has a truncated pod list', ['-f', '-'], PODS_YAML.slice(0, PODS_YAML.lastIndexOf('    status:'))],
  ['not valid YAML or JSON', ['-f', '-'], JSON.stringify(createList(PODS)).slice(0, -200)],
  ['cannot read absent.json: no such file', ['-f', 'absent.json'], ''],
  ['either MODULE CLUSTER, or -f', ['gpu'], ''],
  ['either MODULE CLUSTER, or -f', ['gpu', 'edge', '-f', '-'], ''],
  ['--companion requires --module', ['-f', '-', '--companion', 'side'], ''],
])('exits 2 with "%s"', async (cause, args, input) => {
  expect(await runDiagnose(args, input)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
});
