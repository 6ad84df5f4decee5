import { selectAuthorizationHeaders, parsePullSecret } from './keyring.js';
import { parseReference } from './reference.js';

const encodeBase64 = (text: string) => Buffer.from(text).toString('base64');

function selectUsernames(image: string, keys: string[]): string[] {
  const auths = Object.fromEntries(keys.map((key) => [key, { username: key, password: '' }]));
  const credentials = parsePullSecret({ '.dockerconfigjson': encodeBase64(JSON.stringify({ auths })) })!;
  return selectAuthorizationHeaders(parseReference(image)!, credentials).map((header) =>
    atob(header.slice('Basic '.length)).slice(0, -1),
  );
}

test.each([
  ['a.example/gpu:1', 'a.example', true],
  ['a.example/gpu:1', 'https://a.example/v2/', true],
  ['a.example/gpu:1', '*.example', true],
  ['a.example/team/gpu:1', 'a.example/team', true],
  ['vendor/gpu:1', 'https://index.docker.io/v1/', true],
  ['vendor/gpu:1', 'docker.io', true],
  ['[::1]:5000/gpu:1', '[::1]:5000', true],
  ['a.example/gpu:1', 'https://index.docker.io/v1/', false],
  ['a.example:5000/gpu:1', 'a.example', false],
  ['a.example/gpu:1', 'a.example:5000', false],
  ['a.example.other/gpu:1', 'a.example', false],
  ['xa.example/gpu:1', 'a.example', false],
  ['a-example.io/gpu:1', 'a.example.io', false],
  ['b.a.example/gpu:1', '*.example', false],
  ['a.example/other/gpu:1', 'a.example/team', false],
])('the image %s matches the credential for %s: %s', (image, key, isMatch) => {
  expect(selectUsernames(image, [key])).toEqual(isMatch ? [key] : []);
});

test('credentials are sorted most specific first', () => {
  const keys = ['*.example', 'a.example/team/gpu', 'https://a.example', 'a.example/team'];
  expect(selectUsernames('a.example/team/gpu:1', keys)).toEqual([keys[1], keys[3], keys[2], keys[0]]);
});

test('parses the legacy .dockercfg format, and prefers auth to username and password', () => {
  const entries = { 'a.example': { auth: encodeBase64('u:p'), username: 'other' }, 'b.example': {} };
  const credentials = parsePullSecret({ '.dockercfg': encodeBase64(JSON.stringify(entries)) });
  expect(credentials?.map(({ authorization }) => authorization)).toEqual([`Basic ${encodeBase64('u:p')}`]);
});

test.each([{}, { password: encodeBase64('p') }, { '.dockerconfigjson': encodeBase64('{"auths":[1]}') }])(
  '%j is not a valid pull Secret',
  (secretData) => {
    expect(parsePullSecret(secretData)).toBeUndefined();
  },
);
