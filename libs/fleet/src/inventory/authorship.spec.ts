import { AUTHOR_ANNOTATION, createAuthorStamp, describeEdit, findFieldManager } from './authorship.js';

const SIGNING_KEY = Buffer.from('key');
const NOW = Date.parse('2027-01-02T10:00:00Z');
const buildObject = (image: string, metadata = {}, selector = {}) => ({
  kind: 'ManagedClusterModule',
  metadata: { name: 'gpu', ...metadata },
  spec: { selector, moduleSpec: { image } },
});
const stamp = createAuthorStamp(buildObject('v2'), 'release-bot', NOW, SIGNING_KEY);
const buildAuthorMetadata = (value: string) => ({ annotations: { [AUTHOR_ANNOTATION]: value } });
const fieldManager = { manager: 'kubectl-edit', time: new Date(NOW).toISOString() };
const createEdit = (object, overrides = {}) =>
  describeEdit({ object, fieldManager, signingKey: SIGNING_KEY, now: NOW, ...overrides });

test('the author is the user in a valid stamp, even after a selector edit', () => {
  expect(createEdit(buildObject('v2', buildAuthorMetadata(stamp), { ring: 'all' }))).toMatchObject({
    author: 'release-bot',
    authorSource: 'Admission',
  });
});

test.each([
  ['another spec', buildObject('v3', buildAuthorMetadata(stamp))],
  ['another module', buildObject('v2', { ...buildAuthorMetadata(stamp), name: 'nic' })],
  ['an edited user', buildObject('v2', buildAuthorMetadata(stamp.replace('release-bot', 'admin')))],
  ['malformed JSON', buildObject('v2', buildAuthorMetadata('admin'))],
])('a stamp with %s leaves only the field manager', (_, object) => {
  expect(createEdit(object)).toMatchObject({ author: 'kubectl-edit', authorSource: 'FieldManager' });
});

test('a stamp and a field manager from before the previous edit name no author', () => {
  const previousEdit = { createdAt: new Date(NOW + 5000).toISOString() };
  expect(createEdit(buildObject('v2', buildAuthorMetadata(stamp)), { previousEdit })).toMatchObject({
    author: null,
    authorSource: null,
    createdAt: new Date(NOW + 5001).toISOString(),
  });
});

test('the field manager is the last one that wrote a revision field, unless two wrote in one second', () => {
  const buildEntry = (manager: string, secondOffset: number, field: string) => ({
    manager,
    time: `2027-01-02T10:00:0${secondOffset}Z`,
    fieldsV1: { 'f:spec': { [`f:${field}`]: {} } },
  });
  const managedFields = [
    buildEntry('helm', 1, 'moduleSpec'),
    buildEntry('argocd', 2, 'moduleSpec'),
    buildEntry('kubectl', 3, 'selector'),
  ];
  expect(findFieldManager(buildObject('v1', { managedFields })).manager).toBe('argocd');
  managedFields.push(buildEntry('flux', 2, 'spokeNamespace'));
  expect(findFieldManager(buildObject('v1', { managedFields }))).toBeUndefined();
});
