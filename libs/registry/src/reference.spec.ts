import * as fc from 'fast-check';
import { applyMirrors, parseReference } from './reference.js';

const DIGEST = `sha256:${'ab'.repeat(32)}`;

test.each([
  ['nginx', 'docker.io', 'library/nginx', 'latest'],
  ['vendor/gpu:5.14.0-1.el9_4', 'docker.io', 'vendor/gpu', '5.14.0-1.el9_4'],
  ['index.docker.io/nginx:1', 'docker.io', 'library/nginx', '1'],
  ['localhost:5000', 'docker.io', 'library/localhost', '5000'],
  ['localhost/gpu:1', 'localhost', 'gpu', '1'],
  ['registry:5000/gpu', 'registry:5000', 'gpu', 'latest'],
  ['Registry/gpu:V1', 'registry', 'gpu', 'V1'],
  ['[::1]:5000/a/b__c/d--e:1', '[::1]:5000', 'a/b__c/d--e', '1'],
  [`example.com/gpu@${DIGEST}`, 'example.com', 'gpu', DIGEST],
  [`example.com/gpu:1@${DIGEST}`, 'example.com', 'gpu', DIGEST],
])('parses %s', (image, registry, repository, version) => {
  expect(parseReference(image)).toEqual({ registry, repository, version });
});

test.each([
  '',
  ':1',
  'example.com/GPU:1',
  'example.com/gpu:',
  'example.com/gpu:.1',
  'example.com/gpu:1\n',
  'example.com//gpu:1',
  'example.com/a/../b:1',
  'example.com:99999/gpu:1',
  'user:password@example.com/gpu:1',
  'https://example.com/gpu:1',
  'example.com/gpu@sha256:abc',
  `example.com/gpu:${'1'.repeat(129)}`,
  `example.com/${'a'.repeat(250)}:1`,
  `${'a:'.repeat(500_000)}!`,
])('rejects malformed reference %#', (image) => {
  expect(parseReference(image)).toBeUndefined();
});

test('every accepted reference yields exactly its manifest URL, and round-trips', async () => {
  const fragments = [
    'a',
    'b1',
    'Z',
    'a.io',
    'localhost',
    '/',
    '/',
    ':',
    '.',
    '..',
    '-',
    '_',
    '@',
    '?',
    '#',
    '%2f',
    '\\',
    ' ',
    '5000',
    DIGEST,
  ];
  const nameArbitrary = fc
    .array(fc.constantFrom(...fragments), { maxLength: 8 })
    .map((nameFragments) => nameFragments.join(''));
  let acceptedCount = 0;
  const property = fc.property(fc.oneof(nameArbitrary, fc.string({ unit: 'binary' })), (image) => {
    const reference = parseReference(image);
    if (!reference) return;
    acceptedCount++;
    const { registry, repository, version } = reference;
    const path = `/v2/${repository}/manifests/${version}`;
    expect(new URL(`https://${registry}${path}`)).toMatchObject({ pathname: path, search: '', hash: '', username: '' });
    const formattedReference = `${registry}/${repository}${version.includes(':') ? '@' : ':'}${version}`;
    if (/[.:]|^localhost$/.test(registry)) expect(parseReference(formattedReference)).toEqual(reference);
  });
  await fc.assert(property, { seed: 1, numRuns: 10_000 });
  expect(acceptedCount).toBeGreaterThan(200);
});

describe('mirrors', () => {
  const mirrors = {
    'quay.io': 'mirror.example/quay',
    'quay.io/vendor': 'vendor.example:5000',
    'docker.io/library': 'mirror.example/hub',
    'invalid.example': 'no-host',
  };

  test.each([
    ['quay.io/other/gpu:1', 'mirror.example/quay/other/gpu:1'],
    ['quay.io/vendor/gpu:1', 'vendor.example:5000/gpu:1'],
    ['quay.io/vendor-two/gpu:1', 'mirror.example/quay/vendor-two/gpu:1'],
    [`nginx@${DIGEST}`, `mirror.example/hub/nginx@${DIGEST}`],
    ['quay.io.example/gpu:1', 'quay.io.example/gpu:1'],
  ])('%s resolves to %s', (image, expectedImage) => {
    expect(applyMirrors(parseReference(image)!, mirrors)).toEqual(parseReference(expectedImage));
  });

  test('a mirror without a host does not fall back to Docker Hub', () => {
    expect(applyMirrors(parseReference('invalid.example/gpu:1')!, mirrors)).toBeUndefined();
  });
});
