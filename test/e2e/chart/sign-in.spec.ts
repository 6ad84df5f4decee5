import { execFile } from 'node:child_process';
import { hash } from 'node:crypto';
import { existsSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { Agent, request } from 'undici';
import { PRODUCT_HEADER } from '#contract/product-header.js';
import { SESSION_TOKEN_PREFIX, SESSIONS } from '#contract/session.js';
import { MODULES, POLICIES } from '#fleet/model/names.js';
import { addCluster, buildCluster, buildModule, buildPolicy } from '#simulator/objects.js';
import { AgentWorkResponder } from '#test/agent-work-responder.js';
import { expectText, launchBrowser, openTab } from '#test/browser.js';
import { createClientCertificate } from '#test/certificates.js';
import { ChartPod } from '#test/chart-pod.js';
import { CHART_DIRECTORY, runHelm } from '#test/chart.js';
import { CliProcess } from '#test/cli-process.js';
import { listenOnLoopback } from '#test/free-port.js';
import { HUB_TOOLS, NAMESPACE } from '#test/hub.js';
import { startKubeServer, type KubeServer } from '#test/kube-server.js';
import { runIsolatedCli } from '#test/network-namespace.js';
import { REPOSITORY_ROOT } from '#test/repository.js';
import { ServiceNetwork } from '#test/service-network.js';
import type { Service } from '#test/service.js';
import { describeWithTools, requireTool } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

const PROXY_PATH = `/api/v1/namespaces/${NAMESPACE}/services/https:modfleet:rest/proxy`;
const SESSIONS_PATH = '/apis/modfleet.io/v1alpha1/sessions';

describeWithTools(
  [...HUB_TOOLS, 'bwrap', 'chromium-headless-shell'],
  "sign-in with a kubeconfig and one of the chart's roles",
  () => {
    const network = new ServiceNetwork();
    let kube: KubeServer;
    let service: Service;
    let responder: AgentWorkResponder;
    let dispatcher: Agent;
    let kubeconfig: string;
    let viewerToken: string;

    const runKubectl = (command) => kube.runKubectl([`--namespace=${NAMESPACE}`, ...command.split(' ')]);
    const startCli = (context, command, env = {}) =>
      new CliProcess(undefined, `${command} --kubeconfig=${kubeconfig} --context=${context}`, env);
    const runCli = (context, command, env?) => startCli(context, command, env).exitPromise;
    const applyModule = (name) =>
      kube.api.apply(MODULES, buildModule(name, { annotations: { 'modfleet.io/skip-image-check': 'true' } }));
    const listSessions = async () => (await kube.api.list(SESSIONS, {})).items;

    async function sendViewerRequest(path, { body, headers }: { body?; headers? } = {}) {
      const response = await request(kube.url + path, {
        dispatcher,
        method: body ? 'POST' : 'GET',
        headers: { authorization: `Bearer ${viewerToken}`, 'content-type': 'application/json', ...headers },
        body: JSON.stringify(body),
      });
      return { status: response.statusCode, body: await response.body.json() };
    }
    const getViewerIdentity = async () =>
      (await sendViewerRequest('/apis/authentication.k8s.io/v1/selfsubjectreviews', { body: {} })).body.status.userInfo;
    const buildSession = (token, user, metadata = {}) => ({
      apiVersion: 'modfleet.io/v1alpha1',
      kind: 'Session',
      metadata: { name: hash('sha256', token), ...metadata },
      spec: { user },
    });

    /** Writes a kubeconfig with one context for each kind of credential. The current one is the viewer's token. */
    async function writeKubeconfig() {
      const { cert, key } = createClientCertificate(kube.certificates, 'operator', 'operators');
      const plugin = `#!/bin/sh\necho "login prompt $KUBERNETES_EXEC_INFO" >&2\nprintf %s "$CREDENTIAL"\n`;
      writeFileSync(join(kube.directory, 'plugin'), plugin, { mode: 0o700 });
      const buildExecUser = (status) => ({
        exec: {
          apiVersion: 'client.authentication.k8s.io/v1',
          command: './plugin',
          interactiveMode: 'IfAvailable',
          env: [{ name: 'CREDENTIAL', value: JSON.stringify({ kind: 'ExecCredential', status }) }],
        },
      });
      const users = {
        token: { token: viewerToken },
        certificate: { 'client-certificate': 'operator.crt', 'client-key': 'operator.key' },
        'exec-token': buildExecUser({ token: viewerToken }),
        'exec-certificate': buildExecUser({ clientCertificateData: cert, clientKeyData: key }),
        'no-role': { token: await kube.createServiceAccountToken('no-role') },
        expired: { token: 'expired' },
      };
      kubeconfig = join(kube.directory, 'user-kubeconfig');
      const config = {
        apiVersion: 'v1',
        kind: 'Config',
        clusters: [{ name: 'hub', cluster: { server: kube.url, 'certificate-authority': 'ca.crt' } }],
        users: Object.entries(users).map(([name, user]) => ({ name, user })),
        contexts: Object.keys(users).map((name) => ({ name, context: { cluster: 'hub', user: name } })),
        'current-context': 'token',
      };
      writeFileSync(kubeconfig, JSON.stringify(config));
    }

    beforeAll(async () => {
      kube = await startKubeServer({ chartCrds: false, apiServerFlags: [await network.start()] });
      dispatcher = new Agent({ connect: { ca: kube.certificates.ca } });
      const installArgs = ['install', 'modfleet', CHART_DIRECTORY, `--namespace=${NAMESPACE}`, '--create-namespace'];
      await runHelm(installArgs, { webhook: { enabled: false } }, kube);
      const { spec } = JSON.parse(await runKubectl('get deployment/modfleet --output=json')).spec.template;
      [service, viewerToken] = await Promise.all([
        ChartPod.fromSpec(kube, NAMESPACE, spec).then((pod) => pod.start('127.0.0.1')),
        kube.createServiceAccountToken('viewer'),
        network.addEndpoint(kube, NAMESPACE, 'modfleet', 'rest'),
        runKubectl('create clusterrolebinding viewer --clusterrole=modfleet-viewer --serviceaccount=default:viewer'),
        runKubectl('create clusterrolebinding operator --clusterrole=modfleet-operator --group=operators'),
      ]);
      network.port = Number(new URL(service.url).port);
      responder = new AgentWorkResponder(kube.api);
      await addCluster(kube.api, buildCluster('spoke'));
      await kube.api.apply(POLICIES, buildPolicy('gpu', { rollout: { soak: '1h' } }));
      await Promise.all([applyModule('gpu'), writeKubeconfig()]);
      await waitUntil(async () =>
        expect(await runCli('token', 'rollout status gpu')).toMatchObject({
          code: 0,
          stdout: expect.stringContaining('rollout pause'),
        }),
      );
    });
    afterAll(async () => {
      await responder?.stop();
      await dispatcher?.destroy();
      await service?.stop();
      await kube?.stop();
      network.stop();
    });

    test.each(['token', 'certificate', 'exec-token', 'exec-certificate'])(
      'reads with the context %s',
      async (context) => {
        const { code, rows, stderr } = await runCli(context, 'get targets --no-headers');
        expect([code, rows.map((row) => row.slice(0, 2))]).toEqual([0, [['gpu', 'spoke']]]);
        const execInfo =
          '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","spec":{"interactive":false}}';
        expect(stderr).toBe(context.startsWith('exec') ? `login prompt ${execInfo}\n` : '');
      },
    );

    test('kubectl runs the plugin, which uses the current context of KUBECONFIG', async () => {
      const { bin } = JSON.parse(readFileSync(join(REPOSITORY_ROOT, 'package.json'), 'utf8'));
      symlinkSync(join(REPOSITORY_ROOT, bin['kubectl-modfleet']), join(kube.directory, 'kubectl-modfleet'));
      const env = { PATH: `${kube.directory}:${dirname(process.execPath)}`, KUBECONFIG: kubeconfig };
      const { stdout } = await promisify(execFile)(requireTool('kubectl'), ['modfleet', 'status', '--output=json'], {
        env,
      });
      expect(stdout).toContain('"gpu"');
    });

    describe('modfleet status, with only a kubeconfig, reads the hub', () => {
      const runStatus = (portForwards) =>
        runIsolatedCli('status', { KUBECONFIG: kubeconfig }, { [new URL(kube.url).port]: kube.url, ...portForwards });
      const expected = { code: 0, stdout: expect.stringMatching(/1 module, 1 cluster[^]*gpu/), stderr: '' };

      test('if nothing listens on the default port', async () => expect(await runStatus({})).toEqual(expected));

      test.each([
        ['another program that returns problem documents', 400, {}],
        ['a modfleet that requires a token', 401, { [PRODUCT_HEADER.name]: PRODUCT_HEADER.value }],
      ])('and sends no credential to %s on the default port', async (_, status, headers) => {
        const receivedHeaders = [];
        await using server = createServer((request, response) => {
          receivedHeaders.push(Object.keys(request.headers).sort());
          response.writeHead(status, { 'content-type': 'application/problem+json', ...headers }).end('{"detail":"x"}');
        });
        expect(await runStatus({ 8080: `http://127.0.0.1:${await listenOnLoopback(server)}` })).toEqual(expected);
        expect(receivedHeaders).toEqual([['connection', 'host']]);
      });
    });

    test('--context overrides the variables of a direct connection', async () => {
      const env = { MODFLEET_SERVER: service.url, MODFLEET_TOKEN: 'expired' };
      expect(await runCli('token', 'status', env)).toMatchObject({ code: 0, stderr: '' });
    });

    test("only an operator can act, and the action is recorded under the certificate's name", async () => {
      expect(await runCli('token', 'rollout pause gpu')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('User "system:serviceaccount:default:viewer" may not operate'),
      });
      expect(await runCli('certificate', 'rollout pause gpu')).toMatchObject({ code: 0, stderr: '' });
      await waitUntil(async () => {
        const { actions } = JSON.parse((await runCli('token', 'rollout status gpu --output=json')).stdout);
        expect(actions).toMatchObject([{ action: 'pause', by: 'operator' }]);
      });
    });

    test.each([
      ['no-role', 1, /cannot create resource "sessions".*needs a role such as modfleet-viewer/],
      ['expired', 1, /rejected the credentials of the context "expired": log in again/],
      ['unknown', 2, /has no context "unknown"/],
    ])('the context %s fails with its cause', async (context, code, message) => {
      expect(await runCli(context, 'status')).toMatchObject({
        code,
        stdout: '',
        stderr: expect.stringMatching(message),
      });
    });

    test('--watch prints a change from the event stream', async () => {
      await using cleanup = new AsyncDisposableStack();
      const watchProcess = cleanup.adopt(startCli('exec-certificate', 'get modules --watch'), (cli) => void cli.stop());
      await waitUntil(() => expect(watchProcess.stdout).toContain('gpu'));
      await applyModule('nic');
      await waitUntil(() => expect(watchProcess.stdout).toContain('nic'));
      expect(watchProcess.stderr.trim().split('\n')).toEqual([expect.stringContaining('login prompt')]);
    });

    test('the CLI signs in again if the service no longer accepts its session', async () => {
      await using cleanup = new AsyncDisposableStack();
      const cli = cleanup.adopt(startCli('certificate', 'dashboard --no-open'), (cli) => void cli.stop());
      const { origin, hash: fragment } = await waitUntil(() => new URL(cli.stdout));
      const { revision } = JSON.parse((await runCli('token', 'rollout status gpu --output=json')).stdout);
      await runKubectl('delete sessions --all --wait=false');
      const response = await fetch(`${origin}/api/v1/modules/gpu/rollout/resume`, {
        method: 'POST',
        headers: { authorization: `Bearer ${fragment.replace('#token=', '')}` },
        body: JSON.stringify({ revision }),
      });
      expect([response.ok, await listSessions()]).toMatchObject([true, [{ spec: { user: { username: 'operator' } } }]]);
    });

    test('modfleet dashboard opens the page, signed in and live, and passes no token to the browser command', async () => {
      const browserCommand = join(kube.directory, 'opener');
      writeFileSync(browserCommand, '#!/bin/sh\nprintf %s "$*" > "$0.args"\n', { mode: 0o700 });
      await using cleanup = new AsyncDisposableStack();
      const cli = cleanup.adopt(startCli('token', 'dashboard', { BROWSER: browserCommand }), (cli) => void cli.stop());
      const browser = cleanup.adopt(await launchBrowser(), (browser) => browser.close());
      const [file, { mode }] = await waitUntil(() => {
        const path = readFileSync(`${browserCommand}.args`, 'utf8');
        return [path, statSync(path)];
      });
      expect(mode & 0o077).toBe(0);
      const { origin } = new URL(cli.stdout);
      const { page, browserErrors } = await openTab(browser, origin);
      await page.goto(`file://${file}`, { waitUntil: 'commit' });
      await expectText(page, 'gpu');
      expect(page.url()).toBe(`${origin}/`);
      await page.goto('/modules');
      await expectText(page, 'gpu');
      await applyModule('storage');
      await expectText(page, 'storage');
      expect(browserErrors).toEqual([`Cross-origin request: file://${file}`]);
      expect([(await cli.stop()).code, existsSync(file)]).toEqual([0, false]);
    });

    test("the hub rejects a session that differs from its creator's identity, or that could block a deletion", async () => {
      const user = await getViewerIdentity();
      const invalidSessions = [
        ...[
          { username: 'operator' },
          { uid: undefined },
          { groups: [...user.groups, 'operators'] },
          { extra: undefined },
          { extra: { scopes: ['all'] } },
        ].map((change) => buildSession('token', { ...user, ...change })),
        buildSession('token', user, { finalizers: ['example.com/hold'] }),
      ];
      for (const body of invalidSessions) {
        expect((await sendViewerRequest(SESSIONS_PATH, { body })).body.message).toContain(
          "'sessions.modfleet.io' denied request",
        );
      }
    });

    test("the service proxy withholds the hub's token from the service, and the hub rejects a session token", async () => {
      const token = `${SESSION_TOKEN_PREFIX}valid`;
      await sendViewerRequest(SESSIONS_PATH, { body: buildSession(token, await getViewerIdentity()) });
      const getSummary = (headers?) => sendViewerRequest(`${PROXY_PATH}/api/v1/summary`, { headers });
      expect(await getSummary()).toMatchObject({
        status: 401,
        body: { detail: expect.stringContaining('Send a token') },
      });
      expect((await getSummary({ 'x-forwarded-access-token': token })).status).toBe(200);
      expect(
        (await getSummary({ 'x-forwarded-access-token': SESSION_TOKEN_PREFIX + hash('sha256', token) })).status,
      ).toBe(401);
      expect((await sendViewerRequest('/api', { headers: { authorization: `Bearer ${token}` } })).status).toBe(401);
      expect(
        service.output.filter((line) => line.includes(SESSION_TOKEN_PREFIX) || line.includes(viewerToken)),
      ).toEqual([]);
    });

    test('a viewer can neither list sessions nor proxy to anything else', async () => {
      const paths = [
        SESSIONS_PATH,
        PROXY_PATH.replace('modfleet:rest', 'modfleet-webhook:webhook'),
        `/api/v1/namespaces/${NAMESPACE}/pods/modfleet/proxy`,
      ];
      for (const path of paths) expect((await sendViewerRequest(path)).status).toBe(403);
    });

    test('without the admission policy, the service accepts no new session', async () => {
      await runKubectl('delete validatingadmissionpolicybinding sessions.modfleet.io');
      expect(await runCli('token', 'status')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('rejected a new session'),
      });
    });

    test('while the service is down, the CLI names the cause, and API discovery works', async () => {
      await service.stop();
      expect(await runCli('token', 'status')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('check that its pod is ready'),
      });
      expect(await runKubectl('api-resources --output=name')).toContain('sessions.modfleet.io');
    });
  },
);
