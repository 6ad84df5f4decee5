import * as fc from 'fast-check';
import { dump } from 'js-yaml';
import { ERROR_CASES, VALUE_CASES } from '#test/manifest-cases.js';
import { parseManifests } from './parse.js';
import { serializeYaml } from './serialize.js';

const SEED = 3;
const parseObjects = (text: string) => parseManifests(text, 'file').map(({ object }) => object);

test.each(VALUE_CASES)('reads %s as kubectl does', (_, text, expectedValues) => {
  expect(parseObjects(text).map(({ value }) => value)).toEqual(expectedValues);
});

test.each([
  ['documents', '---\n---\na: 1\n---\n\nb: 2\n', [3, 6]],
  ['a List', 'apiVersion: v1\nitems:\n- a: 1\n- b: 2\nkind: List\n', [3, 4]],
  ['a List in JSON', '{\n\t"kind": "List",\n\t"items": [\n\t\t{"a": 1},\n\t\t{"b": 2}\n\t]\n}', [4, 5]],
  ['concatenated JSON', '{\n  "a": 1\n}\r\n\r\n{"b": 2}\n', [2, 5]],
])('records line numbers in %s', (_, text, expectedLines) => {
  const [firstManifest, secondManifest] = parseManifests(text, 'file');
  expect(parseObjects(text)).toEqual([{ a: 1 }, { b: 2 }]);
  expect([firstManifest.getLine(['a']), secondManifest.getLine(['b'])]).toEqual(expectedLines);
});

test('a missing field has the line of its parent', () => {
  expect(parseManifests('a: 1\nb:\n  c: 2\n', 'file')[0].getLine(['b', 'd', 0])).toBe(2);
});

test('any JSON object is read as JSON.parse reads it', async () => {
  const jsonArbitrary = fc.dictionary(fc.string({ unit: 'binary' }), fc.jsonValue({ stringUnit: 'binary' }));
  const property = fc.property(jsonArbitrary, fc.constantFrom('', '  ', '\t'), (value, indent) => {
    const text = JSON.stringify(value, null, indent);
    expect(JSON.stringify(parseObjects(text))).toBe(JSON.stringify([JSON.parse(text)]));
  });
  await fc.assert(property, { seed: SEED, numRuns: 500 });
});

test('each key of a YAML document has its own line', async () => {
  const key = fc.stringMatching(/^k[a-z]{1,4}$/);
  const { tree } = fc.letrec((tie) => ({
    tree: fc.dictionary(
      key,
      fc.oneof({ maxDepth: 3 }, fc.jsonValue({ maxDepth: 0 }), tie('tree'), fc.array(tie('tree'), { maxLength: 2 })),
      { maxKeys: 3 },
    ),
  }));
  const listPaths = (value, path = []) =>
    Object.entries(typeof value === 'object' ? (value ?? {}) : {}).flatMap(([name, child]) => [
      ...(Array.isArray(value) ? [] : [[...path, name]]),
      ...listPaths(child, [...path, name]),
    ]);
  const property = fc.property(tree, (value) => {
    const text = dump(value);
    const [manifest] = parseManifests(text, 'file');
    for (const path of listPaths(value))
      expect(text.split('\n')[manifest.getLine(path) - 1]).toContain(`${path.at(-1)}:`);
  });
  await fc.assert(property, { seed: SEED, numRuns: 200 });
});

test('serializeYaml round-trips any scalar, and a string stays a string', async () => {
  const keywordArbitrary = fc.constantFrom(
    'yes',
    'n',
    'Off',
    'NULL',
    '~',
    '2027-01-04',
    '1:30',
    '.inf',
    '.nan',
    '5.14.0',
    '=',
  );
  const numberArbitrary = fc.stringMatching(/^[-+]?[.\d][\d._eEoxb]{0,5}$/);
  const property = fc.property(
    fc.oneof(keywordArbitrary, numberArbitrary, fc.integer(), fc.string({ unit: 'grapheme' })),
    (value) => {
      expect(parseObjects(serializeYaml({ value }))).toEqual([{ value }]);
    },
  );
  await fc.assert(property, { seed: SEED, numRuns: 1000 });
});

test('unindented brackets are accepted in every document of a large file, and keep their line numbers', () => {
  const manifests = parseManifests('---\na: [\n  1\n]\nb: 2\n'.repeat(3000), 'file');
  expect(manifests.at(-1).object).toEqual({ a: [1], b: 2 });
  expect(manifests.at(-1).getLine(['b'])).toBe(15_000);
});

test.each([
  ...ERROR_CASES,
  ['file:2: not valid YAML or JSON: duplicated mapping key "a".', 'a: 1\na: 2'],
  ['(the file has a // comment, which JSON does not allow)', '// gpu\n{\n  "a": 1,\n  "b": 2\n}'],
  ['file:4: not valid YAML or JSON', 'a: 1\n---\nb: 1\n c: 2'],
  ['not valid YAML or JSON: unexpected end', 'a:\n  b: [\n'],
  ['file is nested more than 100 levels deep.', '['.repeat(101) + ']'.repeat(101)],
  [
    'file is nested more than 100 levels deep.',
    `- &a ${'['.repeat(60)}${']'.repeat(60)}\n- ${'['.repeat(60)}*a${']'.repeat(60)}`,
  ],
  ['file:2: aliases expand to more than 4 MiB.', `- &a {a: ${'x'.repeat(2 ** 16)}}\n- [${'{<<: *a},'.repeat(65)}]`],
])('throws %s', (expectedError, text) => expect(() => parseObjects(text)).toThrow(expectedError));

test('accepts 100 levels of nesting', () => {
  const text = `${'['.repeat(100)}1${']'.repeat(100)}`;
  expect(parseObjects(text)).toEqual([JSON.parse(text)]);
});
