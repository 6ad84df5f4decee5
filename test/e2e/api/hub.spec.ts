import { Agent, fetch } from 'undici';
import { dump } from 'js-yaml';
import { MAX_AUTH_FAILURES } from '#api/auth/auth-rate-limiter.js';
import { MODULES, POLICIES } from '#fleet/model/names.js';
import { buildModule, buildPolicy } from '#simulator/objects.js';
import { createCertificates, type Certificates } from '#test/certificates.js';
import { CliProcess } from '#test/cli-process.js';
import { waitUntil } from '#test/wait-until.js';
import { HUB_TOOLS, createLoadedReport, TestHub } from '#test/hub.js';
import { describeWithTools } from '#test/tools.js';

const buildRule = ({ group, plural }, verb: string, extraFields = {}) => ({
  apiGroups: [group],
  resources: [plural],
  verbs: [verb],
  ...extraFields,
});

const RULES_BY_USER = {
  unprivileged: [buildRule(MODULES, 'get')],
  reader: [buildRule(MODULES, 'list')],
  editor: [buildRule(MODULES, 'list'), buildRule(MODULES, 'update'), buildRule(POLICIES, 'update')],
  planner: [buildRule(MODULES, 'plan')],
  oncall: [buildRule(MODULES, 'list'), buildRule(POLICIES, 'operate', { resourceNames: ['fec'] })],
};
type User = keyof typeof RULES_BY_USER;

describeWithTools(HUB_TOOLS, 'REST and the CLI over TLS, authorized by an API server', () => {
  let hub: TestHub;
  let certificates: Certificates;
  let dispatcher: Agent;
  const tokens = {} as Record<User, string>;
  const getAuthHeaders = (user: User) => ({ authorization: `Bearer ${tokens[user]}` });

  async function sendRequest(path: string, headers = {}, body?: object) {
    const postOptions = body && { method: 'POST', body: JSON.stringify(body) };
    const init = { ...postOptions, dispatcher, headers: { 'content-type': 'application/json', ...headers } };
    const response = await fetch(hub.service.url + path, init);
    return { status: response.status, headers: response.headers, text: await response.text() };
  }

  function startCli(user: User, args: string, ...manifests: object[]): CliProcess {
    const env = { MODFLEET_TOKEN: tokens[user], MODFLEET_CERTIFICATE_AUTHORITY: certificates.caFile };
    return new CliProcess(hub.service.url, args, env, manifests.map((manifest) => dump(manifest)).join('---\n'));
  }
  const runCli = (...args: Parameters<typeof startCli>) => startCli(...args).exitPromise;

  /** Polls `path` until its response contains `expectedText`. */
  const waitForResponse = (path: string, expectedText: string) =>
    waitUntil(async () =>
      expect((await sendRequest(`/api/v1${path}`, getAuthHeaders('reader'))).text).toContain(expectedText),
    );

  /** Waits until the rollout of `fec` contains `expectedText`, and returns the CLI's output, which must contain it too. */
  async function expectRolloutOutput(subcommand: string, expectedText: string) {
    await waitForResponse('/modules/fec/rollout', expectedText);
    const { stdout } = await runCli('reader', `rollout ${subcommand} fec`);
    expect(stdout).toContain(expectedText);
    return stdout;
  }

  beforeAll(async () => {
    certificates = createCertificates();
    dispatcher = new Agent({ connect: { ca: certificates.ca } });
    hub = await TestHub.start();
    await Promise.all([
      hub.startReplica({
        MODFLEET_AUTH: undefined,
        MODFLEET_TLS_CERT_DIR: certificates.directory,
        MODFLEET_LOG_LEVEL: 'debug',
      }),
      hub.addCluster('one', { labels: { ring: 'canary' } }),
      hub.addCluster('two'),
      ...Object.entries(RULES_BY_USER).map(async ([user, rules]) => {
        await hub.kube.grantRules(user, rules);
        tokens[user] = await hub.kube.createServiceAccountToken(user);
      }),
    ]);
    await waitUntil(async () => expect((await sendRequest('/readyz')).status).toBe(200), 60_000);
  });
  afterAll(() => Promise.all([hub?.stop(), dispatcher?.close()]));

  test('every route except the probes requires authorization by default', async () => {
    const { paths } = JSON.parse((await sendRequest('/api/openapi.json')).text);
    const protectedPaths = Object.keys(paths).filter((path) => !['/healthz', '/readyz'].includes(path));
    expect(protectedPaths).toEqual(expect.arrayContaining(['/metrics', '/api/v1/events', '/api/v1/plan']));
    for (const path of protectedPaths) {
      const callRoute = (headers: object) => sendRequest(path.replace(/{\w+}/g, 'x'), headers, paths[path].post && {});
      const responses = [
        await callRoute({}),
        await callRoute({ authorization: 'Bearer old' }),
        await callRoute(getAuthHeaders('unprivileged')),
      ];
      expect([path, ...responses.map(({ status }) => status)]).toEqual([path, 401, 401, 403]);
      for (const { status, text } of responses) expect(JSON.parse(text)).toMatchObject({ status });
      expect(responses[0].headers.get('www-authenticate')).toMatch(/^Bearer/);
    }
    for (const path of ['/healthz', '/api/docs']) expect((await sendRequest(path)).status).toBe(200);
  });

  test('a user who can list modules can read, also with a forwarded token', async () => {
    expect((await sendRequest('/metrics', getAuthHeaders('reader'))).status).toBe(200);
    const forwardedHeaders = { 'x-forwarded-access-token': tokens.reader, host: 'localhost' };
    expect((await sendRequest('/api/v1/summary', forwardedHeaders)).status).toBe(200);
    expect((await sendRequest('/api/v1/summary')).status).toBe(401);
  });

  test('the CLI reports a missing CA, token or permission in one line', async () => {
    const { url } = hub.service;
    const responses = await Promise.all([
      new CliProcess(url, 'status', { MODFLEET_TOKEN: tokens.reader }).exitPromise,
      new CliProcess(url, ['status', '--certificate-authority', certificates.caFile]).exitPromise,
      runCli('unprivileged', 'status'),
    ]);
    expect(responses.map(({ code, stdout, stderr }) => `${code} ${stdout}${stderr}`)).toEqual([
      expect.stringMatching(/^1 error: Cannot reach .*: check --certificate-authority\n$/),
      expect.stringMatching(/^1 error: Not signed in: set --token or MODFLEET_TOKEN .*\n$/),
      expect.stringMatching(/^1 error: User ".*:unprivileged" may not list managedclustermodules.*\n$/),
    ]);
  });

  test('wait succeeds when the latest spec is healthy, and ignores the status of the previous one', async () => {
    await hub.apply(buildModule('gpu'));
    const waitProcess = startCli('reader', 'wait gpu --timeout 90s');
    await hub.reportWorkStatus('gpu', 'one', createLoadedReport(3));
    await waitUntil(() => expect(waitProcess.stderr).toContain('Waiting: Up to date on 1 of 2 clusters'));
    await hub.reportWorkStatus('gpu', 'two', createLoadedReport(2));
    expect(await waitProcess.exitPromise).toMatchObject({ code: 0, stdout: expect.stringMatching(/^gpu is healthy/) });

    await hub.apply(buildModule('gpu', { image: 'registry.example.com/gpu:v2' }));
    const { text } = await sendRequest('/api/v1/modules/gpu/readiness', getAuthHeaders('reader'));
    expect(JSON.parse(text)).toMatchObject({ outcome: 'waiting', done: 0 });
    for (const cluster of ['one', 'two']) {
      await waitUntil(async () => expect((await hub.waitForWork('gpu', cluster)).metadata.generation).toBe(2));
      await hub.reportWorkStatus('gpu', cluster, createLoadedReport(3, 3, cluster === 'one' ? 3 : 1));
    }
    expect((await runCli('reader', 'wait gpu --for=applied --timeout 30s')).code).toBe(0);
    const timeoutResult = await runCli('reader', 'wait gpu --timeout 0');
    expect(timeoutResult).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Degraded (NodesUnavailable) on two'),
    });
    expect(await runCli('reader', 'wait missing')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no module'),
    });
  });

  test('plan requires the update or the plan permission, shows the change and writes nothing', async () => {
    const editedModule = buildModule('gpu', { image: 'registry.example.com/gpu:v3', selector: { ring: 'canary' } });
    const forbiddenResult = await runCli('reader', 'plan -f -', editedModule);
    expect(forbiddenResult).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('may not update') });

    const status = { numberDesired: 2, numberApplied: 2, numberDegraded: 1 };
    await waitUntil(async () => expect((await hub.api.get(MODULES, { name: 'gpu' })).status).toEqual(status));
    const initialVersions = await hub.getResourceVersions();
    const planResult = await runCli(
      'editor',
      'plan -f -',
      editedModule,
      buildPolicy('gpu', { rollout: { waves: [{ name: 'all', size: 1 }] } }),
    );
    expect(planResult.code).toBe(0);
    expect(planResult.stdout).toContain('Up to 6 nodes would unload or reload the driver');
    expect(planResult.stdout).toMatch(/^ {2}- .*gpu:v2\n {2}\+ .*gpu:v3$/m);
    expect(planResult.rows).toEqual(
      expect.arrayContaining([
        ['changed', '1', 'one'],
        ['lost', '1', 'two'],
        ['all', 'Automatic', '1', 'one'],
      ]),
    );
    expect(await runCli('planner', 'plan -f - --detailed-exitcode', editedModule)).toMatchObject({
      code: 4,
      stderr: '',
    });
    const twoPlansResult = await runCli(
      'editor',
      'plan -f - -o json',
      buildModule('nic'),
      buildModule('bad', { regexp: '(' }),
    );
    expect(twoPlansResult.code).toBe(1);
    expect(JSON.parse(twoPlansResult.stdout).items).toMatchObject([
      { gained: { count: 2 }, faults: [] },
      { faults: [{}] },
    ]);
    expect(await hub.getResourceVersions()).toEqual(initialVersions);
  });

  test('wait follows a policy edit that does not change the revision', async () => {
    await hub.reportWorkStatus('gpu', 'two', createLoadedReport(3));
    await hub.apply(buildPolicy('gpu', { rollout: { soak: '0s' } }));
    expect((await runCli('reader', 'wait gpu --timeout 30s')).code).toBe(0);

    await hub.apply(buildPolicy('gpu', { rollout: { soak: '0s' }, extraKernels: ['5.14.0-999.el9.x86_64'] }));
    const { text } = await sendRequest('/api/v1/modules/gpu/readiness', getAuthHeaders('reader'));
    expect(JSON.parse(text)).toMatchObject({ outcome: 'waiting', done: 0 });
    for (const cluster of ['one', 'two']) {
      await waitUntil(async () => expect((await hub.waitForWork('gpu', cluster)).metadata.generation).toBe(3));
      await hub.reportWorkStatus('gpu', cluster, createLoadedReport(3));
    }
    expect((await runCli('reader', 'wait gpu --timeout 30s')).code).toBe(0);
  });

  test('a rollout action requires the operate permission and the current revision', async () => {
    const canaryWave = { name: 'canary', selector: { matchLabels: { ring: 'canary' } } };
    const waves = [canaryWave, { name: 'late', size: '100%', approval: 'Manual' as const }];
    await hub.apply(buildModule('fec', { annotations: { 'modfleet.io/policy': 'required' } }));
    const waitProcess = startCli('reader', 'wait fec --timeout 90s');
    await waitUntil(() => expect(waitProcess.stderr).toContain('Waiting: The module requires a ModulePolicy'));
    await hub.apply(buildPolicy('fec', { rollout: { waves, soak: '0s' } }));
    await hub.reportWorkStatus('fec', 'one', createLoadedReport(3));
    const statusOutput = await expectRolloutOutput('status', 'AwaitingApproval');
    const [, approveArgs] = /^ {2}modfleet (rollout approve .*)$/m.exec(statusOutput);

    expect((await runCli('editor', approveArgs)).stderr).toContain('may not operate modulepolicies.modfleet.io "fec"');
    expect((await runCli('oncall', 'rollout pause gpu --revision x')).stderr).toContain('may not operate');
    expect((await runCli('oncall', 'rollout approve fec --revision 0ld')).stderr).toContain('not 0ld');
    expect(await hub.findWork('fec', 'two')).toBeUndefined();

    expect(await runCli('oncall', approveArgs)).toMatchObject({ code: 0, stdout: expect.stringContaining(':oncall') });
    await hub.waitForWork('fec', 'two');
    await expectRolloutOutput('history', 'system:serviceaccount:default:oncall');
    expect((await runCli('oncall', 'rollout pause fec')).code).toBe(0);
    await expectRolloutOutput('status', 'Paused by system:serviceaccount:default:oncall');
    expect((await runCli('oncall', 'rollout resume fec')).code).toBe(0);

    await hub.reportWorkStatus('fec', 'two', { applyError: 'no such namespace' });
    expect(await waitProcess.exitPromise).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('cannot be confirmed healthy. Halted'),
    });
    await hub.reportWorkStatus('fec', 'two', createLoadedReport(3));
    await waitForResponse('/targets/fec/two', '"cluster":"two","state":"Healthy"');
    expect((await runCli('oncall', 'rollout retry fec')).code).toBe(0);
    await waitForResponse('/modules/fec/rollout', '"action":"retry"');
  });

  test("plan shows the waves of the given policy, or else of the module's current one", async () => {
    await Promise.all(['a', 'b', 'c', 'd', 'e', 'f'].map((name) => hub.addCluster(name, { labels: { site: 'x' } })));
    const planWaves = async (...manifests: object[]) => {
      const { rows } = await runCli('editor', 'plan -f -', ...manifests);
      return rows.filter((row) => /^(Automatic|Manual)$/.test(row[1]));
    };
    await waitUntil(async () =>
      expect(await planWaves(buildModule('fec'))).toEqual([
        ['canary', 'Automatic', '1', 'one'],
        ['late', 'Manual', '7', 'a, b, c and 4 more'],
      ]),
    );
    const canaryWave = { name: 'canary', selector: { matchLabels: { ring: 'canary' } } };
    const policy = buildPolicy('fec', {
      rollout: { waves: [canaryWave, { name: 'early', size: '25%', approval: 'Manual' }] },
    });
    expect(await planWaves(buildModule('fec', { selector: { site: 'x' } }), policy)).toEqual([
      ['canary', 'Automatic', '0'],
      ['early', 'Manual', '2', 'a, b'],
      ['rest', 'Automatic', '4', 'c, d, e and 1 more'],
    ]);
    expect(await planWaves(buildModule('nic'))).toEqual([]);
  });

  test('the operate permission is not cached', async () => {
    await hub.kube.grantRules('oncall', RULES_BY_USER.reader);
    const requestPause = () =>
      sendRequest('/api/v1/modules/fec/rollout/pause', getAuthHeaders('oncall'), { revision: 'x' });
    await waitUntil(async () => expect((await requestPause()).status).toBe(403), 5000);
  });

  test('failed authentication attempts are rate limited, except for cached tokens', async () => {
    const attempts = Array.from({ length: MAX_AUTH_FAILURES + 1 }, (_, index) => ({
      authorization: `Bearer typo-${index}`,
    }));
    const responses = await Promise.all([...attempts, ...attempts].map((headers) => sendRequest('/metrics', headers)));
    expect(new Set(responses.map(({ status }) => status))).toEqual(new Set([401, 429]));
    expect((await sendRequest('/api/v1/plan', getAuthHeaders('reader'), {})).status).toBe(403);
    expect((await sendRequest('/metrics', getAuthHeaders('reader'))).status).toBe(200);
  });

  test('the log contains no token', () => {
    const log = hub.service.output.join('\n');
    expect(log).toContain('rollout action recorded');
    expect([...Object.values(tokens), 'typo-1'].filter((token) => log.includes(token))).toEqual([]);
  });
});
