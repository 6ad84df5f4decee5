import { buildModule, buildPolicy } from '#simulator/objects.js';
import { createDriverModule, EL9 } from '#test/fleet.js';
import { runCliSync } from '#test/run-cli.js';

const createArray = <T>(length: number, createItem: (index: number) => T): T[] =>
  Array.from({ length }, (_, index) => createItem(index));
const createModuleWithMappings = (mappingCount: number, buildRegexp: (index: number) => string) =>
  createDriverModule({
    kernelMappings: createArray(mappingCount, (index) => ({ regexp: buildRegexp(index), containerImage: 'acme:1' })),
  });
const createNestedArrays = (depth: number) => '['.repeat(depth) + ']'.repeat(depth);
const aliasBomb = createArray(
  30,
  (level) => `a${level + 1}: &a${level + 1} [${createArray(9, () => `*a${level}`)}]\n`,
).join('');

test.each<[string, () => string]>([
  ['is larger than the limit of 16 MiB', () => '#'.repeat(17 * 2 ** 20)],
  ['more than 500000 keys and values', () => `[${'{},'.repeat(5e6)}{}]`],
  ['more than 500000 keys and values', () => `[${`${createNestedArrays(50)},`.repeat(1e5)}]`],
  ['more than 500000 keys and values', () => '--- a\n'.repeat(2e6)],
  ['more than 500000 keys and values', () => createNestedArrays(8e6)],
  ['more than 500000 keys and values', () => 'a: 1\n---\n'.repeat(2e5)],
  ['nested more than 100 levels', () => createNestedArrays(4e5)],
  ['aliases expand to more than 4 MiB', () => `a0: &a0 lol\n${aliasBomb}`],
  ['nested more than 100 levels', () => 'a: &a [*a]'],
])('a file is rejected within the heap limit: %s', (cause, buildInput) => {
  expect(runCliSync(['validate', '-'], buildInput())).toEqual({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining(cause),
  });
});

test.each<[string, () => object]>([
  [
    'is nested more than 64 levels deep',
    () => ({ ...createDriverModule(), status: JSON.parse(createNestedArrays(64)) }),
  ],
  ['has more than 250000 values', () => ({ ...createDriverModule(), status: createArray(250_000, () => 0) })],
  ['has 5001 entries, and the limit is 5000', () => createModuleWithMappings(5001, () => '^5')],
  ['is longer than 4096 characters', () => createModuleWithMappings(1, () => 'a'.repeat(4097))],
  [
    '5000 regular expressions, and the limit is 500',
    () => createModuleWithMappings(5000, (index) => `[14].{25}[q-s]${index}`),
  ],
  ['beyond 1000 wildcards', () => createModuleWithMappings(38, (index) => `[14].{25}[q-s]${index}`)],
  ['beyond 1000 wildcards', () => createModuleWithMappings(2, (index) => `${index}a{0,900}`)],
  ['beyond 20000 characters', () => createModuleWithMappings(500, (index) => `${index}(a{30}){30}`)],
  ['beyond 20000 characters', () => createModuleWithMappings(40, () => `(?i)${String.raw`[B-\x{1e900}]`.repeat(300)}`)],
  ['has 1001 entries, and the limit is 1000', () => buildPolicy('a', { extraKernels: createArray(1001, () => EL9) })],
  [
    'has 101 entries, and the limit is 100',
    () => buildPolicy('a', { rollout: { waves: createArray(101, (index) => ({ name: `w${index}` })) } }),
  ],
  ['1000 errors', () => createDriverModule({}, { tolerations: createArray(200_000, () => ({})) })],
])('an object is rejected within the heap limit: %s', (cause, buildObject) => {
  const { status, stdout } = runCliSync(['validate', '-'], JSON.stringify(buildObject()));
  expect([status, stdout.includes(cause)]).toEqual([1, true]);
});

test('input at the limits is accepted', () => {
  const manifestWithMergeKeys = JSON.stringify(createModuleWithMappings(1, () => '^5')).replace(
    /\[(\{"regexp".*?\})\]/,
    () =>
      `[&base {containerImage: "acme:1", inTreeModulesToRemove: [a], registryTLS: {}, literal: a}, ${createArray(4999, (index) => (index < 500 ? `{<<: *base, literal: '', regexp: '^5\\.14\\.0-${index}\\..*x86_64$'}` : `{<<: *base, literal: 5.14.0-${index}}`))}]`,
  );
  const buildInput = [
    manifestWithMergeKeys,
    ...createArray(5000, (index) => JSON.stringify(buildModule(`m${index}`))),
  ].join('\n---\n');
  const { stderr, stdout } = runCliSync(['validate', '-'], buildInput);
  expect([stderr, stdout.split('\n').at(-2)]).toEqual(['', 'Checked 5001 objects: 0 errors, 0 warnings.']);
});
