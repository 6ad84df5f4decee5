import { execFile, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { Agent, request } from 'undici';
import { CLUSTERS, MODULES, POLICIES, WORKS } from '#fleet/model/names.js';
import { CRDS, buildSchemalessCrd } from '#kube/client/crd.js';
import { ACCESS_REVIEWS } from '#kube/client/resources.js';
import { buildCluster, addCluster, buildModule, buildPolicy } from '#simulator/objects.js';
import { buildWorkStatus } from '#simulator/work-status.js';
import { AgentWorkResponder } from '#test/agent-work-responder.js';
import { ARBITRARY_UID, ChartPod } from '#test/chart-pod.js';
import { CHART_DIRECTORY, ALL_OPTIONS, runHelm } from '#test/chart.js';
import { installCrd, UPSTREAM_KINDS } from '#test/crds.js';
import { waitUntil } from '#test/wait-until.js';
import { getFreePort } from '#test/free-port.js';
import { HUB_TOOLS, createLoadedReport, NAMESPACE } from '#test/hub.js';
import { startKubeServer, type KubeServer } from '#test/kube-server.js';
import { readMonitoringQueries, findUnmatchedSelectors } from '#test/monitoring.js';
import { runSql, startPostgres } from '#test/postgres.js';
import type { Service } from '#test/service.js';
import { describeWithTools, requireTool } from '#test/tools.js';

const OPERATOR_KINDS = [
  ['cert-manager.io', 'Certificate'],
  ['cert-manager.io', 'Issuer'],
  ['monitoring.coreos.com', 'ServiceMonitor'],
  ['monitoring.coreos.com', 'PrometheusRule'],
].map(([group, kind]) => ({ group, version: 'v1', kind, plural: `${kind.toLowerCase()}s` }));

describeWithTools(
  [...HUB_TOOLS, 'kube-controller-manager', 'bwrap', 'pg_ctl'],
  'the chart, installed on a hub without KMM',
  () => {
    let kube: KubeServer;
    let pod: ChartPod;
    let service: Service;
    let webhookPort: number;

    const runKubectl = (command, stdin?) =>
      kube.runKubectl([`--namespace=${NAMESPACE}`, ...command.split(' ')], JSON.stringify(stdin));
    const getJson = async (resource) => JSON.parse(await runKubectl(`get ${resource} --output=json`));
    const runHelmOnHub = (args, values?) => runHelm([...args, `--namespace=${NAMESPACE}`], values, kube);
    const installChart = (values) =>
      runHelmOnHub(['upgrade', '--install', '--reset-values', 'modfleet', CHART_DIRECTORY], values);
    const getPodSpec = async () => (await getJson('deployment/modfleet')).spec.template.spec;

    /** `action` is `VERB RESOURCE[.GROUP][/NAME] [NAMESPACE]`. */
    async function isAllowed(account: string, action: string): Promise<boolean> {
      const [verb, target, namespace = NAMESPACE] = action.split(' ');
      const [, resource, group, name] = /^(\w+)\.?([^/]*)\/?(.*)$/.exec(target);
      const spec = {
        user: `system:serviceaccount:${NAMESPACE}:${account}`,
        groups: ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${NAMESPACE}`],
        resourceAttributes: { verb, resource, group, name, namespace },
      };
      return (await kube.api.create(ACCESS_REVIEWS, { metadata: {}, spec })).status.allowed;
    }

    beforeAll(async () => {
      webhookPort = await getFreePort();
      kube = await startKubeServer({
        crds: UPSTREAM_KINDS.filter((kind) => kind !== MODULES),
        chartCrds: false,
        garbageCollector: true,
        // With no kube-proxy, the pod listens on its webhook Service's ClusterIP, so that must be a loopback address.
        apiServerFlags: ['--service-cluster-ip-range=127.77.0.0/16'],
      });
      await kube.createNamespace(NAMESPACE);
      await runKubectl(`label namespace ${NAMESPACE} pod-security.kubernetes.io/enforce=restricted`);
      await Promise.all(OPERATOR_KINDS.map((kind) => installCrd(kube.api, buildSchemalessCrd(kind, 'Namespaced'))));
    });
    afterAll(async () => {
      await service?.stop('SIGKILL');
      await kube?.stop();
    });

    test.each([
      ['no values', {}],
      ['every option', ALL_OPTIONS],
      ['cert-manager', { ...ALL_OPTIONS, tls: { provider: 'cert-manager' } }],
      ["OpenShift's service CA", { ...ALL_OPTIONS, tls: { provider: 'openshift' } }],
      ['no webhook and no TLS', { webhook: { enabled: false }, tls: { plainHttp: true } }],
    ])('installs or upgrades with %s, and its pod is admitted as restricted', async (_, values) => {
      await installChart(values);
      const probePod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'probe' }, spec: await getPodSpec() };
      expect(await runKubectl('create --dry-run=server --output=name --filename=-', probePod)).toBe('pod/probe\n');
    });

    test('in observe mode, the service has no permission to write a work', async () => {
      await installChart({ mode: 'observe' });
      const verbs = ['list', 'create', 'update', 'patch', 'delete'];
      const getPermissions = () =>
        Promise.all(verbs.map((verb) => isAllowed('modfleet', `${verb} manifestworks.${WORKS.group} spoke`)));
      // The API server reads roles from a cache.
      await waitUntil(async () => expect(await getPermissions()).toEqual([true, false, false, false, false]));
    });

    describe('with its pod running', () => {
      const getValues = () => ({ webhook: { port: webhookPort }, monitoring: { serviceMonitor: true } });
      const buildGpuModule = () =>
        buildModule('gpu', {
          image: `127.0.0.1:${kube.port}/gpu:v1`,
          annotations: { 'modfleet.io/skip-image-check': 'true' },
        });
      const findWork = () => kube.api.get(WORKS, { name: 'gpu', namespace: 'spoke' });
      let dispatcher: Agent;
      let viewerToken: string;
      async function sendRequest(path, token?) {
        const { statusCode, body } = await request(service.url + path, {
          dispatcher,
          headers: { authorization: token && `Bearer ${token}` },
        });
        return { status: statusCode, text: await body.text() };
      }
      async function startPod() {
        pod = await ChartPod.fromSpec(kube, NAMESPACE, await getPodSpec());
        service = await pod.start((await getJson('service/modfleet-webhook')).spec.clusterIP);
      }
      const fetchJsonAsViewer = async (path) => JSON.parse((await sendRequest(`/api/v1${path}`, viewerToken)).text);

      beforeAll(async () => {
        await installChart(getValues());
        await startPod();
        const ca = atob((await getJson('secret/modfleet-tls')).data['ca.crt']);
        dispatcher = new Agent({ connect: { ca, servername: `modfleet.${NAMESPACE}.svc` } });
        viewerToken = await kube.createServiceAccountToken('viewer', NAMESPACE);
        await runKubectl(
          `create clusterrolebinding viewer --clusterrole=modfleet-viewer --serviceaccount=${NAMESPACE}:viewer`,
        );
      });
      afterAll(() => dispatcher?.destroy());

      test('runs as a UID with no user name, and can write only to its volumes', () => {
        const script =
          'id -u; id -un >/dev/null || echo no-user-name; for d in / /usr "$0" /etc/modfleet/tls /tmp /var/lib/modfleet; do test -w "$d" && echo "$d"; done';
        const [bwrap, ...flags] = pod.sandboxCommand;
        const { stdout } = spawnSync(bwrap, [...flags, 'sh', '-c', script, process.cwd()], { encoding: 'utf8' });
        expect(stdout.trim().split('\n')).toEqual([String(ARBITRARY_UID), 'no-user-name', '/tmp', '/var/lib/modfleet']);
      });

      test('passes its probes, and requires a token for other routes', async () => {
        const [{ startupProbe, livenessProbe, readinessProbe }] = (await getPodSpec()).containers;
        for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe]) {
          expect(service.url.toUpperCase()).toContain(`${httpGet.scheme}://`);
          await waitUntil(async () => expect((await sendRequest(httpGet.path)).status).toBe(200));
        }
        expect((await sendRequest('/api/v1/summary')).status).toBe(401);
      });

      test('creates the ManagedClusterModule CRD, and delivers a module', async () => {
        await addCluster(kube.api, buildCluster('spoke'));
        await kube.api.apply(POLICIES, buildPolicy('gpu', { rollout: { soak: '0s' } }));
        using cleanup = new DisposableStack();
        cleanup.adopt(new AgentWorkResponder(kube.api), (responder) => responder.stop());
        await waitUntil(() => kube.api.apply(MODULES, buildGpuModule()));
        const work = await waitUntil(
          async () => (await findWork()) ?? Promise.reject(new Error(service.output.join('\n'))),
          60_000,
        );
        await kube.api.patch(
          WORKS,
          work.metadata,
          { status: buildWorkStatus(work, createLoadedReport(2)) },
          { subresource: 'status' },
        );

        await waitUntil(async () =>
          expect(await fetchJsonAsViewer('/modules/gpu')).toMatchObject({
            state: 'Healthy',
            rollout: { phase: 'Complete' },
          }),
        );
        expect(service.output.filter((line) => /forbidden|"level":"error"/i.test(line))).toEqual([]);
      });

      test('exports to its scraper every series that the alerts and the Grafana dashboard select', async () => {
        const { status, text } = await sendRequest(
          '/metrics',
          await kube.createServiceAccountToken('modfleet-metrics', NAMESPACE),
        );
        expect(status).toBe(200);
        expect(findUnmatchedSelectors(readMonitoringQueries(), text)).toEqual([]);
        const invalidQueries = [
          'modfleet_lead',
          'modfleet_targets{state=~"Failed|Broken"}',
          'modfleet_nodes{kind="matching"}',
        ];
        for (const query of invalidQueries) expect(findUnmatchedSelectors([query], text)).not.toEqual([]);
      });

      test('the API server trusts its webhook, also after an upgrade', async () => {
        await installChart(getValues());
        const invalidModule = {
          ...buildGpuModule(),
          metadata: { name: 'a-name-that-is-too-long-for-any-spoke-to-take' },
        };
        await waitUntil(() =>
          expect(runKubectl('create --dry-run=server --filename=-', invalidModule)).rejects.toThrow(
            'validate.modfleet.io',
          ),
        );
      });

      test('has no unnecessary permission', async () => {
        const actions = [
          'get secrets default',
          'list secrets',
          'update secrets',
          'create pods',
          `update managedclustermodules.${MODULES.group}`,
          `delete managedclustermodules.${MODULES.group}`,
          `update modulepolicies.${POLICIES.group}`,
          `patch managedclusters.${CLUSTERS.group}`,
          'list leases.coordination.k8s.io default',
          'create customresourcedefinitions.apiextensions.k8s.io/widgets.example.com',
          'delete customresourcedefinitions.apiextensions.k8s.io/managedclustermodules.hub.kmm.sigs.x-k8s.io',
        ];
        const permissions = await Promise.all(actions.map((action) => isAllowed('modfleet', action)));
        expect(actions.filter((_, index) => permissions[index])).toEqual([]);
        expect(await isAllowed('modfleet', 'get secrets')).toBe(true);
        expect(await isAllowed('viewer', `update managedclustermodules.${MODULES.group}`)).toBe(false);
      });

      test('the planner role can plan and cannot write', async () => {
        await runKubectl(
          `create clusterrolebinding planner --clusterrole=modfleet-planner --serviceaccount=${NAMESPACE}:planner`,
        );
        const formatAction = (verb: string) => `${verb} managedclustermodules.${MODULES.group}`;
        await waitUntil(async () => expect(await isAllowed('planner', formatAction('plan'))).toBe(true));
        const writeVerbs = ['create', 'update', 'patch', 'delete'];
        expect(await Promise.all(writeVerbs.map((verb) => isAllowed('planner', formatAction(verb))))).not.toContain(
          true,
        );
        expect(await isAllowed('viewer', formatAction('plan'))).toBe(false);
      });

      test('only the silencer role can add and remove a silence, which records its user', async () => {
        const [silencerToken, operatorToken] = await Promise.all(
          ['silencer', 'operator'].map(async (role) => {
            await runKubectl(
              `create clusterrolebinding ${role} --clusterrole=modfleet-${role} --serviceaccount=${NAMESPACE}:${role}`,
            );
            return kube.createServiceAccountToken(role, NAMESPACE);
          }),
        );
        const postJson = async (path, token, body = {}) => {
          const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
          const options = { dispatcher, method: 'POST', headers, body: JSON.stringify(body) };
          return (await request(`${service.url}/api/v1${path}`, options)).body.json();
        };
        const body = { module: 'modfleet-agent', duration: '1h', comment: 'RMA' };
        const user = `system:serviceaccount:${NAMESPACE}:silencer`;
        await waitUntil(async () =>
          expect(await postJson('/silences', silencerToken, body)).toMatchObject({ author: user }),
        );
        for (const token of [viewerToken, operatorToken]) {
          expect((await postJson('/silences', token, body)).detail).toContain('may not create silences.modfleet.io');
          expect((await postJson('/silences/1/remove', token)).detail).toContain('may not delete silences.modfleet.io');
        }
        await postJson('/silences/1/remove', silencerToken);
        expect((await fetchJsonAsViewer('/silences')).items).toMatchObject([{ status: 'Removed', removedBy: user }]);
      });

      test('a new pod serves the history that a killed pod recorded', async () => {
        const { items } = await fetchJsonAsViewer('/history');
        expect(items).not.toEqual([]);
        await service.stop('SIGKILL');
        await startPod();
        await waitUntil(async () =>
          expect((await fetchJsonAsViewer('/history')).items).toEqual(expect.arrayContaining(items)),
        );
      });

      test('the volume is backed up and restored with the commands in docs/database.md', async () => {
        const [, section] = readFileSync('docs/database.md', 'utf8').split("### The chart's volume");
        const [mountScript, backupScript, restoreScript, resumeScript] = section.match(/(?<=```sh\n)[^`]*/g);
        // With no kubelet, no pod becomes Ready, and `exec` runs in the sandbox.
        const prelude = `
        kubectl() {
          case "$*" in
            *condition=Ready*) ;;
            *' exec '*) while [ "$1" != -- ]; do shift; done; "\${sandbox[@]}" "$@" ;;
            *) "$KUBECTL" "$@" ;;
          esac
        }
        sandbox=("$@")
        ${mountScript.match(/^k\(\).*/)}`;
        const env = {
          PATH: '/usr/bin:/bin',
          HOME: kube.directory,
          KUBECONFIG: kube.writeKubeconfig(),
          KUBECTL: requireTool('kubectl'),
        };
        const runScript = (script, sandbox = []) =>
          promisify(execFile)('bash', ['-ec', `${prelude}\n${script}`, 'bash', ...sandbox], {
            env,
            cwd: kube.directory,
          });

        const { items } = await fetchJsonAsViewer('/history');
        expect(items).not.toEqual([]);
        await service.stop('SIGKILL');
        await runScript(mountScript);
        const { sandboxCommand: sandbox } = await ChartPod.fromSpec(
          kube,
          NAMESPACE,
          (await getJson('pod/modfleet-data')).spec,
        );
        const deleteDataScript = 'k exec modfleet-data -- rm -r /var/lib/modfleet/data/postgres';
        for (const script of [backupScript, deleteDataScript, restoreScript, resumeScript])
          await runScript(script, sandbox);
        await startPod();
        await waitUntil(async () =>
          expect((await fetchJsonAsViewer('/history')).items).toEqual(expect.arrayContaining(items)),
        );
      });

      test("the volume's backup is moved to an external server with the commands in docs/database.md", async () => {
        const [, section] = readFileSync('docs/database.md', 'utf8').split('### Move to an external server');
        const [moveScript] = section.match(/(?<=```sh\n)[^`]*/);
        await using cleanupStack = new AsyncDisposableStack();
        const postgres = cleanupStack.adopt(await startPostgres(), (server) => server.close());
        const url = await postgres.createDatabase();
        // PostgreSQL does not run as root.
        const prelude = `pg_ctl() { "$BWRAP" --dev-bind / / --unshare-user --uid 65534 pg_ctl "$@"; }`;
        const env = {
          PATH: `${dirname(requireTool('pg_ctl'))}:/usr/bin:/bin`,
          BWRAP: requireTool('bwrap'),
          TAR_OPTIONS: '--no-same-owner',
          DATABASE_URL: url,
        };
        await promisify(execFile)('bash', ['--norc', '-ec', `${prelude}\n${moveScript}`], { env, cwd: kube.directory });
        expect(await runSql(url, 'SELECT DISTINCT module, cluster FROM transitions')).toEqual([
          { module: 'gpu', cluster: 'spoke' },
        ]);

        const installText = readFileSync('docs/install.md', 'utf8');
        const [, upgradeArgs] = /^helm (upgrade .*\\\n.*database\.secretName.*)/m.exec(installText);
        await runHelm(upgradeArgs.split(/[\s\\]+/), undefined, kube);
        expect((await getJson('deployment/modfleet')).spec.replicas).toBe(2);
      });

      test('uninstalling retains the modules, works, policies and volume, and removes the webhooks', async () => {
        const listRetainedObjects = async () => {
          const { items } = await getJson(
            'managedclustermodules,manifestworks,modulepolicies,controllerrevisions,pvc --all-namespaces',
          );
          return items.map(({ kind, metadata, spec }) => [kind, metadata.uid, metadata.deletionTimestamp, spec]);
        };
        const retainedObjects = await listRetainedObjects();
        expect(retainedObjects).toHaveLength(6);
        await runHelmOnHub(['uninstall', 'modfleet', '--cascade=foreground', '--wait']);

        expect(
          (await getJson('deployments,validatingwebhookconfigurations,mutatingwebhookconfigurations')).items,
        ).toEqual([]);
        expect(await listRetainedObjects()).toEqual(retainedObjects);
        expect(await kube.api.get(CRDS, { name: `${MODULES.plural}.${MODULES.group}` })).toBeDefined();
      });
    });
  },
);
