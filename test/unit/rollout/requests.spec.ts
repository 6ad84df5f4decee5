import { OWNER_LABEL, POLICIES } from '#fleet/model/names.js';
import { REQUEST_ANNOTATION, UNVERIFIED_SENDER, verifyRequest } from '#fleet/rollout/requests.js';
import { decideSigning } from '#admission/sign-requests.js';
import { CONFIG_MAPS } from '#kube/client/resources.js';
import { environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';

const STATE_REF = { name: 'modfleet-rollout-gpu', namespace: 'default' };

describe('a module with no policy', () => {
  const getAnnotations = async () => (await environment.api.get(CONFIG_MAPS, STATE_REF)).metadata.annotations;
  const annotateState = (value: string) =>
    environment.api.patch(CONFIG_MAPS, STATE_REF, { metadata: { annotations: { [REQUEST_ANNOTATION]: value } } });

  beforeEach(async () => {
    await startEnvironment();
    await module.applyModule('v1');
    await module.waitForRollout({ lastGood: expect.any(String) });
    await module.applyModule('v2');
    await module.waitForTags('v2 v2 v2 v2');
    await module.waitForRollout({ availableActions: ['undo'], policyVersion: null, revisions: [{}, {}] });
  });
  afterEach(stopEnvironment);

  test('is undone and retried', async () => {
    await module.submitAction('undo');
    await module.waitForTags('v1 v1 v1 v1');
    await module.submitAction('retry');
    await module.waitForTags('v2 v2 v2 v2');
    await module.waitForRollout({ actions: [{ action: 'retry', by: 'operator' }, { action: 'undo' }] });
  });

  test('applies the request annotation once, and ignores its claimed sender', async () => {
    const revision = (await getAnnotations())['modfleet.io/revision'];
    await annotateState(JSON.stringify({ action: 'undo', revision, by: 'root', signature: 'invalid' }));
    await module.waitForTags('v1 v1 v1 v1');
    await module.waitForRollout({ actions: [{ action: 'undo', by: UNVERIFIED_SENDER }] });
    expect(await getAnnotations()).toEqual({ 'modfleet.io/revision': revision });
  });

  test.each([
    ['{', /not valid JSON/],
    ['{"action":"stop","revision":"x"}', /request: action: /],
    ['{"action":"undo","revision":"x"}', /not x: check its status/],
  ])('removes the request annotation %s, and stores why it was rejected', async (value, message) => {
    await annotateState(value);
    await environment.waitUntil(async () => expect((await getAnnotations())['modfleet.io/refusal']).toMatch(message));
    expect(await getAnnotations()).not.toHaveProperty([REQUEST_ANNOTATION]);
    expect(await module.getTags()).toBe('v2 v2 v2 v2');
  });
});

describe('the signing webhook', () => {
  const key = Buffer.from('key');
  const request = { action: 'pause', revision: 'v1', by: 'root' };
  const decideUpdateSigning = (kind: string, object: object, oldObject: object) =>
    decideSigning({ uid: '1', kind: { kind }, userInfo: { username: 'oncall' }, object, oldObject }, key, 0);
  const buildPolicy = (...requests: object[]) => ({ metadata: { name: 'gpu' }, status: { requests } });

  test('signs a request for one module, action and user', () => {
    const [{ value: signedRequest }] = decideUpdateSigning(POLICIES.kind, buildPolicy(request), {}).patch;
    const getSender = (module: string, changes = {}) =>
      verifyRequest(module, { ...signedRequest, ...changes }, () => key, 0).by;
    expect(getSender('gpu')).toBe('oncall');
    const otherSenders = [getSender('nic'), getSender('gpu', { by: 'root' }), getSender('gpu', { action: 'undo' })];
    expect(new Set(otherSenders)).toEqual(new Set([UNVERIFIED_SENDER]));
  });

  test('does not attribute a pending request to the user who sets its time', () => {
    expect(
      decideUpdateSigning(POLICIES.kind, buildPolicy({ ...request, at: '2026' }), buildPolicy(request)).patch,
    ).toEqual([]);
  });

  test('denies an invalid request annotation', () => {
    const metadata = { labels: { [OWNER_LABEL]: 'gpu' }, annotations: { [REQUEST_ANNOTATION]: '{"action":"undo"}' } };
    expect(decideUpdateSigning('ConfigMap', { metadata }, {}).denial).toMatch(/request: revision: /);
  });
});
