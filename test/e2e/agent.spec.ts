import { once } from 'node:events';
import { AGENT_NAME, AGENT_NAMESPACE } from '#fleet/agent/names.js';
import { NODE_CONFIGS, SPOKE_MODULES } from '#fleet/model/names.js';
import { ACCESS_REVIEWS, DAEMON_SETS, NAMESPACES, NODES, PODS } from '#kube/client/resources.js';
import * as objects from '#test/agent/spoke-objects.js';
import { spawnAgent, startSpokeServer } from '#test/agent/agent-process.js';
import { buildWorkManifests, createObject, fetchReport, upsertObject } from '#test/agent/spoke-server.js';
import { buildDisruptionBudget, CORDON_TOLERATIONS } from '#test/agent/workloads.js';
import { buildSpokeCrds, installCrd } from '#test/crds.js';
import { KUBE_TOOLS } from '#test/kube-server.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

const MODULE_REF = { name: 'gpu', namespace: objects.MODULE_NAMESPACE };
const AGENT_USER = `system:serviceaccount:${AGENT_NAMESPACE}:${AGENT_NAME}`;

describeWithTools([...KUBE_TOOLS, 'kube-controller-manager'], 'the agent on a real spoke', () => {
  let server;
  let api;
  let agent;
  let output = '';

  const waitForGroups = (expected) =>
    waitUntil(async () => {
      const [module] = (await fetchReport(api)).modules;
      expect(module.groups.map(({ names, state, cause }) => [names.join(), state, cause?.reason])).toEqual(expected);
      return module;
    });

  const isAllowed = async (user, resourceAttributes) => {
    const review = { metadata: {}, spec: { user, resourceAttributes } };
    return (await api.create(ACCESS_REVIEWS, review)).status.allowed;
  };

  /** Sets the status of every plugin pod to `state`, as the kubelet would. */
  async function runPluginPods(state) {
    for (const { metadata } of (await api.list(PODS, { namespace: MODULE_REF.namespace })).items) {
      await api.patch(PODS, metadata, { status: objects.buildPodStatus(state) }, { subresource: 'status' });
    }
  }

  beforeAll(async () => {
    server = await startSpokeServer();
    api = server.api;
    await server.startControllers(['deployment', 'replicaset', 'daemonset', 'disruption', 'clusterrole-aggregation']);
    agent = await spawnAgent(server);
    agent.stdout.on('data', (chunk) => (output += chunk));
  });

  afterAll(async () => {
    agent?.kill('SIGKILL');
    await server?.stop();
  });

  test('reports a spoke that lacks KMM', async () => {
    expect(await waitUntil(() => fetchReport(api))).toMatchObject({ isKmmInstalled: false, modules: [] });
    for (const crd of buildSpokeCrds()) await installCrd(api, crd);
  });

  test('has its pod admitted to a namespace that enforces the restricted level', async () => {
    const namespace = await api.get(NAMESPACES, { name: AGENT_NAMESPACE });
    expect(namespace.metadata.labels['pod-security.kubernetes.io/enforce']).toBe('restricted');
    await waitUntil(async () => expect((await api.list(PODS, { namespace: AGENT_NAMESPACE })).items).toHaveLength(1));
    const spec = { containers: [{ name: 'plain', image: 'plain' }] };
    const plainPod = { metadata: { name: 'plain', namespace: AGENT_NAMESPACE }, spec };
    await expect(api.create(PODS, plainPod)).rejects.toMatchObject({ status: 403 });
  });

  test.each([
    [true, { verb: 'patch', resource: 'configmaps', namespace: AGENT_NAMESPACE, name: 'modfleet-report' }],
    [true, { verb: 'get', resource: 'configmaps', namespace: AGENT_NAMESPACE, name: 'modfleet-report' }],
    [false, { verb: 'patch', resource: 'configmaps', namespace: AGENT_NAMESPACE, name: 'other' }],
    [false, { verb: 'list', resource: 'secrets', namespace: AGENT_NAMESPACE }],
    [false, { verb: 'patch', resource: 'nodes' }],
    [false, { verb: 'create', resource: 'pods', subresource: 'eviction', namespace: 'default' }],
    [false, { verb: 'delete', resource: 'pods', namespace: MODULE_REF.namespace }],
    [false, { verb: 'patch', group: SPOKE_MODULES.group, resource: 'modules', ...MODULE_REF }],
  ])('its access review returns %s for %j', async (expected, attributes) => {
    expect(await isAllowed(AGENT_USER, attributes)).toBe(expected);
  });

  test("aggregates into the work agent's role the right to manage Modules in their namespaces only", async () => {
    const apiVersion = 'rbac.authorization.k8s.io/v1';
    const metadata = { name: 'work' };
    const matchLabels = { 'open-cluster-management.io/aggregate-to-work': 'true' };
    const aggregationRule = { clusterRoleSelectors: [{ matchLabels }] };
    await createObject(api, { apiVersion, kind: 'ClusterRole', metadata, aggregationRule });
    const binding = { roleRef: { kind: 'ClusterRole', ...metadata }, subjects: [{ kind: 'User', ...metadata }] };
    await createObject(api, { apiVersion, kind: 'ClusterRoleBinding', metadata, ...binding });
    const canManage = (name) => isAllowed('work', { verb: 'manage-kmm-modules', resource: 'namespaces', name });
    await waitUntil(async () => expect(await canManage(MODULE_REF.namespace)).toBe(true));
    expect(await canManage('default')).toBe(false);
  });

  test("follows a Module that appears after KMM's installation, from its plugin's crash to Ready", async () => {
    for (const name of ['a', 'b']) {
      await createObject(api, objects.buildNode(name));
      await createObject(api, objects.buildNodeConfig(name, ['gpu']));
    }
    const container = { image: objects.PLUGIN_IMAGE, resources: { limits: { cpu: '0.5' } }, args: ['-v'] };
    await createObject(api, objects.buildSpokeModule('gpu', { devicePlugin: { container } }));
    await createObject(api, objects.buildPluginDaemonSet('gpu', container));
    await waitUntil(async () =>
      expect((await api.list(PODS, { namespace: MODULE_REF.namespace })).items).toHaveLength(2),
    );
    await runPluginPods('CrashLoopBackOff');
    await waitForGroups([['a,b', 'PluginNotReady', 'CrashLoopBackOff']]);
    await runPluginPods('Running');
    const { counts, groups } = await waitForGroups([['a,b', 'Ready', undefined]]);
    expect(counts).toEqual({ selected: 2, matching: 2, loaded: 2, pluginReady: 2 });
    expect(groups[0]).toMatchObject({ image: objects.DRIVER_IMAGE, pluginImage: objects.PLUGIN_IMAGE });
  });

  test('reports pods of an earlier template as outdated, and as current again after a rollback', async () => {
    const setArgs = async (args) => {
      await api.patch(SPOKE_MODULES, MODULE_REF, { spec: { devicePlugin: { container: { args } } } });
      const daemonSet = await api.get(DAEMON_SETS, MODULE_REF);
      const containers = [{ ...daemonSet.spec.template.spec.containers[0], args }];
      const updateStrategy = { type: 'OnDelete', rollingUpdate: null };
      await api.patch(DAEMON_SETS, MODULE_REF, { spec: { updateStrategy, template: { spec: { containers } } } });
    };
    await setArgs(['-vv']);
    await waitForGroups([['a,b', 'Outdated', 'PluginPodOutdated']]);
    await setArgs(['-v']);
    await waitForGroups([['a,b', 'Ready', undefined]]);
  });

  test('reports a reboot without the driver, and a relabelled node as a departure', async () => {
    await api.patch(NODES, { name: 'a' }, { status: { nodeInfo: { bootID: 'boot-2' } } }, { subresource: 'status' });
    await api.patch(NODES, { name: 'b' }, { metadata: { labels: { pool: null } } });
    const { departures } = await waitForGroups([
      ['a', 'NotLoaded', 'WorkerPodMissing'],
      ['b', 'Unloading', 'UnloadPending'],
    ]);
    expect(departures).toMatchObject([{ reason: 'Relabelled', names: ['b'] }]);
  });

  describe('with upgrade instructions', () => {
    const NODE_NAMES = ['x', 'y'];
    const DISK_MODULE_REF = { name: 'disk', namespace: objects.MODULE_NAMESPACE };
    const VERSION_LABEL = `kmm.node.kubernetes.io/version-module.${DISK_MODULE_REF.namespace}.disk`;
    const cordonCounts = new Set();

    async function deliverVersion(version, reloadTimeoutMs = 60_000) {
      const module = objects.buildSpokeModule('disk', { selector: { pool: 'disk' }, tolerations: CORDON_TOLERATIONS });
      module.spec.moduleLoader.container.version = version;
      await upsertObject(api, module);
      const instruction = {
        ...DISK_MODULE_REF,
        version,
        attempt: 1,
        maxUnavailable: 1,
        drainTimeoutMs: 60_000,
        reloadTimeoutMs,
      };
      for (const manifest of buildWorkManifests({ modules: [instruction] })) {
        if (['ClusterRole', 'ConfigMap'].includes(manifest.kind)) await upsertObject(api, manifest);
      }
    }

    /** Simulates KMM, and returns `STATE VERSION CAUSE CORDON` for each node. The version `bad` never loads. */
    async function syncNodes() {
      const nodes = await Promise.all(NODE_NAMES.map((name) => api.get(NODES, { name })));
      cordonCounts.add(nodes.filter(({ spec }) => spec.unschedulable).length);
      for (const { metadata } of nodes) {
        const version = metadata.labels[VERSION_LABEL];
        const [entry] = objects.buildNodeConfig(metadata.name, ['disk']).status.modules;
        const modules = version ? [{ ...entry, version }] : [];
        await api.patch(NODE_CONFIGS, metadata, { spec: { modules } });
        const status = { modules: version === 'bad' ? [] : modules };
        await api.patch(NODE_CONFIGS, metadata, { status }, { subresource: 'status' });
      }
      const { groups } = (await fetchReport(api)).modules.find(({ name }) => name === 'disk');
      return nodes.map(({ metadata, spec }) => {
        const { state, version, cause } = groups.find(({ names }) => names.includes(metadata.name));
        return [state, version, cause?.reason, spec.unschedulable && 'cordoned'].filter(Boolean).join(' ');
      });
    }

    const waitForNodes = (...expected) => waitUntil(async () => expect(await syncNodes()).toEqual(expected));
    const listJobs = async () =>
      (await api.list(PODS, { namespace: 'default' })).items.map(({ metadata }) => metadata.name);
    const runJob = (nodeName) =>
      createObject(api, {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: `job-${nodeName}`, namespace: 'default', labels: { app: 'job' } },
        spec: { nodeName, terminationGracePeriodSeconds: 0, containers: [{ name: 'job', image: 'job' }] },
        status: objects.buildPodStatus('Running', 'job', 'job'),
      });

    test('labels new nodes, and rolls a bad version back from its first node', async () => {
      for (const name of NODE_NAMES) {
        await createObject(api, objects.buildNode(name, { labels: { pool: 'disk' } }));
        await createObject(api, objects.buildNodeConfig(name, []));
      }
      await runJob('y');
      await deliverVersion('v1');
      await waitForNodes('Ready v1', 'Ready v1');
      await deliverVersion('bad', 500);
      await waitForNodes('UpgradeFailed WorkerPodMissing', 'AwaitingVersion v1 UpgradeStopped');
      await deliverVersion('v1');
      await waitForNodes('Ready v1', 'Ready v1');
      expect(await listJobs()).toEqual(['job-y']);
    });

    test('waits for a disruption budget, and completes the upgrade after a SIGKILL', async () => {
      await createObject(api, buildDisruptionBudget('job', 1));
      await deliverVersion('v2');
      await waitForNodes('Ready v2', 'Upgrading v1 Draining cordoned');
      await waitUntil(async () => expect(JSON.stringify(await fetchReport(api))).toContain('1 pod: default/job-y'));
      agent.kill('SIGKILL');
      expect(await listJobs()).toEqual(['job-y']);
      await runJob('x');
      agent = await spawnAgent(server);
      agent.stdout.on('data', (chunk) => (output += chunk));
      await waitForNodes('Ready v2', 'Ready v2');
      expect([await listJobs(), Math.max(...cordonCounts)]).toEqual([['job-x'], 1]);
    });
  });

  test('exits with code 0 on SIGTERM, and was denied no request', async () => {
    agent.kill('SIGTERM');
    expect(await once(agent, 'exit')).toEqual([0, null]);
    expect(output).toContain('Published the report');
    expect(output).not.toMatch(/forbidden/i);
  });
});
