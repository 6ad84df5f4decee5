import pLimit from 'p-limit';
import { pino } from 'pino';
import { Diagnoser, type DiagnoserOptions } from '#controller/diagnosis/diagnoser.js';
import type { DiagnosisResponse } from '#fleet/diagnosis/diagnosis.js';
import type { Pod } from '#fleet/diagnosis/pod.js';
import { MODULES } from '#fleet/model/names.js';
import { createConnection } from '#kube/client/connection.js';
import { systemClock } from '#kube/workqueue/clock.js';
import { PODS, SECRETS } from '#kube/client/resources.js';
import { buildModule, buildPolicy } from '#simulator/objects.js';
import { installChartRbac } from '#test/chart.js';
import { CliProcess } from '#test/cli-process.js';
import { buildWorkload } from '#test/companions.js';
import { waitUntil } from '#test/wait-until.js';
import { HUB_TOOLS, NAMESPACE, TestHub } from '#test/hub.js';
import { startKubeServer, type KubeServer } from '#test/kube-server.js';
import {
  getPluginLabels,
  buildPod,
  PULL_LABELS,
  REJECTED_STATUS,
  RUNNING_STATUS,
  SMT_MESSAGE,
  createWaitingStatus,
} from '#test/pods.js';
import { describeWithTools } from '#test/tools.js';
import { startClusterProxy, type TestClusterProxy } from '#test/cluster-proxy.js';

const LIST_PODS_RULE = { apiGroups: [''], resources: ['pods'], verbs: ['list'] };
const REJECTED_POD_COUNT = 520;
const COMMAND = 'kubectl get pods --namespace drivers -o json | modfleet diagnose -f - --module gpu --companion side';

describeWithTools(HUB_TOOLS, 'diagnosis through a cluster-proxy', () => {
  let [hub, spoke, proxy] = [] as unknown as [TestHub, KubeServer, TestClusterProxy];
  let [viewerToken, spokeToken] = ['', ''];

  async function createPod({ status, ...object }: Pod): Promise<void> {
    const { metadata } = await spoke.api.create(PODS, object);
    await spoke.api.patch(PODS, metadata, { status }, { subresource: 'status' });
  }

  async function populateSpoke(): Promise<void> {
    await spoke.createNamespace('drivers');
    await spoke.createServiceAccountToken('default', 'drivers');
    spokeToken = await spoke.createServiceAccountToken('modfleet');
    await spoke.grantRules('modfleet', [LIST_PODS_RULE]);
    const rejectedPods = Array.from({ length: REJECTED_POD_COUNT }, (_, creationSecond) =>
      buildPod(REJECTED_STATUS, { second: creationSecond }),
    );
    await pLimit(16).map(rejectedPods, createPod);
    const companion = buildPod(createWaitingStatus('CreateContainerConfigError', 'secret "key" not found'), {
      name: 'side-0',
      labels: { app: 'side' },
    });
    companion.metadata.ownerReferences = [{ apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'side', uid: '1' }];
    const otherPods = [
      buildPod(RUNNING_STATUS, { name: 'gpu-working' }),
      buildPod(createWaitingStatus('ImagePullBackOff'), { name: 'pull', labels: PULL_LABELS, node: 'node-2' }),
      buildPod(createWaitingStatus('ErrImagePull'), { name: 'of-another-module', labels: getPluginLabels('nic') }),
      buildPod(createWaitingStatus('ErrImagePull'), { name: 'unrelated', labels: {} }),
    ];
    await Promise.all([companion, ...otherPods].map(createPod));
  }

  const storeToken = (token: string, namespace = 'edge') =>
    hub.api.apply(SECRETS, {
      ...{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'modfleet', namespace } },
      data: { token: btoa(token), 'ca.crt': btoa(spoke.certificates.ca) },
    });

  beforeAll(async () => {
    spoke = await startKubeServer({ crds: false });
    proxy = await startClusterProxy('edge', spoke);
    await Promise.all([
      populateSpoke(),
      TestHub.start({ values: { clusterProxy: { url: proxy.url } } }).then((startedHub) => (hub = startedHub)),
    ]);
    await Promise.all([hub.addCluster('edge'), hub.addCluster('unreachable')]);
    await hub.apply(buildPolicy('gpu', { companions: [buildWorkload('StatefulSet')] }));
    await hub.apply(buildModule('gpu'));
    viewerToken = await hub.kube.createServiceAccountToken('viewer');
    await hub.kube.grantRules('viewer', [{ apiGroups: [MODULES.group], resources: [MODULES.plural], verbs: ['list'] }]);
    await hub.startReplica({
      MODFLEET_AUTH: 'kubernetes',
      MODFLEET_CLUSTER_PROXY_URL: proxy.url,
      MODFLEET_CLUSTER_PROXY_CA_FILE: proxy.caFile,
    });
    for (const target of ['gpu/edge', 'gpu/unreachable'])
      await waitUntil(async () => expect((await requestDiagnosis(target)).detail).toContain('no token'));
  });
  beforeEach(async () => {
    Object.assign(proxy, { queries: [], beforeForward: () => undefined });
    await storeToken(spokeToken);
  });
  afterAll(() => Promise.all([hub?.stop(), spoke?.stop(), proxy?.stop()]));

  async function requestDiagnosis(
    target: string,
    token = viewerToken,
  ): Promise<DiagnosisResponse & { status?: number; detail?: string }> {
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    return (await fetch(`${hub.service.url}/api/v1/targets/${target}/diagnosis`, { headers })).json();
  }

  test("reads the module's pods in pages, and no others", async () => {
    const { diagnosis } = await requestDiagnosis('gpu/edge');
    expect(diagnosis).toMatchObject({ pods: REJECTED_POD_COUNT + 3, started: 1, running: 1, truncated: false });
    expect(diagnosis!.findings).toMatchObject([
      { reason: 'ImagePullFailed', role: 'image-pull', examplePods: ['pull'], replaced: false },
      { reason: 'SecretMissing', examplePods: ['side-0'], replaced: false },
      { reason: 'SMTAlignmentError', message: SMT_MESSAGE, pods: REJECTED_POD_COUNT, nodes: 1, replaced: true },
    ]);
    expect(proxy.queries.filter((query) => query.has('continue'))).toHaveLength(1);
  });

  test('the suggested command produces the same diagnosis, from JSON and from YAML', async () => {
    const { diagnosis, command } = await requestDiagnosis('gpu/edge');
    expect(command).toBe(COMMAND);
    const [kubectlArgs, modfleetArgs] = command.split(' | ').map((stage) => stage.split(' '));
    for (const format of ['json', 'yaml']) {
      const pods = await spoke.runKubectl([...kubectlArgs.slice(1, -1), format]);
      const { stdout } = await new CliProcess('', [...modfleetArgs.slice(1), '-o', 'json'], {}, pods).exitPromise;
      expect(JSON.parse(stdout)).toEqual({ diagnosis });
    }
  });

  test('the CLI prints it', async () => {
    const { code, stdout } = await new CliProcess(hub.service.url, `diagnose gpu edge --token ${viewerToken}`)
      .exitPromise;
    expect(code).toBe(0);
    expect(stdout).toContain('SMTAlignmentError (device-plugin)  520 pods on 1 node, since replaced');
    expect(stdout).not.toMatch(/ContainerStatusUnknown|exit code 137/);
  });

  test('the spoke gets no request for an unauthorized caller or an unknown module', async () => {
    expect(await requestDiagnosis('gpu/edge', '')).toMatchObject({ status: 401 });
    expect(await requestDiagnosis('gpu/edge', await hub.kube.createServiceAccountToken('no-roles'))).toMatchObject({
      status: 403,
    });
    expect(await requestDiagnosis('nic/edge')).toMatchObject({ status: 404 });
    expect(proxy.queries).toEqual([]);
  });

  test('a token that rotates during the diagnosis is read again', async () => {
    await storeToken('expired-token');
    proxy.beforeForward = () => storeToken(spokeToken);
    expect(await requestDiagnosis('gpu/edge')).toMatchObject({ diagnosis: { pods: REJECTED_POD_COUNT + 3 } });
  });

  test('each failure names its cause, and no token is logged', async () => {
    const buildUnavailableResponse = (text: string) => ({ status: 503, detail: expect.stringContaining(text) });
    expect(await requestDiagnosis('gpu/unreachable')).toMatchObject(
      buildUnavailableResponse('no token in Secret unreachable/modfleet'),
    );
    await storeToken(spokeToken, 'unreachable');
    expect(await requestDiagnosis('gpu/unreachable')).toMatchObject(
      buildUnavailableResponse('HTTP 502 for cluster unreachable'),
    );
    await storeToken('expired-token');
    expect(await requestDiagnosis('gpu/edge')).toMatchObject(buildUnavailableResponse('rejected the token'));
    await storeToken(await spoke.createServiceAccountToken('unprivileged'));
    expect(await requestDiagnosis('gpu/edge')).toMatchObject(
      buildUnavailableResponse('list pods in namespace drivers'),
    );
    expect(hub.service.output.filter((line) => line.includes(spokeToken) || line.includes('expired-token'))).toEqual(
      [],
    );
  });

  describe('with other settings', () => {
    const runDiagnoser = (options: Partial<DiagnoserOptions>) =>
      new Diagnoser({
        ...{ api: hub.api, clock: systemClock, proxy: { ...proxy, secret: 'modfleet' }, log: pino({ enabled: false }) },
        ...options,
      }).diagnosePods({
        module: 'gpu',
        cluster: 'edge',
        spokeNamespace: 'drivers',
        companions: [buildWorkload('StatefulSet')],
      });

    test('the pod limit drops rejected pods, not the running one', async () => {
      const { diagnosis } = await runDiagnoser({ limits: { pods: 10, timeoutMs: 60_000 } });
      expect(diagnosis).toMatchObject({ pods: 10, running: 1, truncated: true });
    });

    test('a proxy timeout reports the command to run', async () => {
      proxy.beforeForward = () => new Promise(() => undefined);
      await expect(runDiagnoser({ limits: { pods: 10, timeoutMs: 200 } })).rejects.toThrow(
        `Run this on that cluster: ${COMMAND}`,
      );
    });

    test('a proxy whose certificate is not trusted gets no token', async () => {
      const untrustedProxy = { url: proxy.url, caFile: spoke.certificates.caFile, secret: 'modfleet' };
      await expect(runDiagnoser({ proxy: untrustedProxy })).rejects.toThrow(/certificate/);
      expect(proxy.queries).toEqual([]);
    });

    test('without a proxy the response is the command', async () => {
      const { url } = await hub.startReplica();
      const { stdout } = await waitUntil(async () => {
        const cliResult = await new CliProcess(url, 'diagnose gpu/edge').exitPromise;
        expect(cliResult.code).toBe(0);
        return cliResult;
      });
      expect(stdout).toBe(`${COMMAND}\n`);
    });

    test('the chart grants no access to the Secret while the feature is disabled', async () => {
      const connection = createConnection(
        hub.kube.writeKubeconfig(await installChartRbac(hub.kube, { namespace: NAMESPACE })),
      );
      await waitUntil(() =>
        expect(runDiagnoser({ api: connection.api })).rejects.toThrow('Cannot read the token from the hub'),
      );
      await connection.close();
    });
  });
});
