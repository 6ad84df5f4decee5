import { AGENT_WORK_NAME } from '#fleet/agent/names.js';
import { WORKS } from '#fleet/model/names.js';
import { getExpectedDriver } from '#fleet/nodes/driver.js';
import { encodeReport } from '#fleet/nodes/encode-report.js';
import { buildModuleReport } from '#fleet/nodes/module-report.js';
import { buildAgentWorkStatus } from '#simulator/agent-work-status.js';
import { buildModule, KERNEL } from '#simulator/objects.js';
import { CliProcess } from '#test/cli-process.js';
import { createLoadedReport, HUB_TOOLS, TestHub } from '#test/hub.js';
import { runSql } from '#test/postgres.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

const NODES_PATH = '/targets/gpu/edge/nodes';
const DRIVER_IMAGE = 'registry.example.com/gpu:v1';

describeWithTools(HUB_TOOLS, 'the agent work on a real hub', () => {
  let hub: TestHub;

  async function setAgentStatus(outcome = {}) {
    const work = await hub.waitForWork(AGENT_WORK_NAME, 'edge');
    await hub.api.patch(
      WORKS,
      work.metadata,
      { status: buildAgentWorkStatus(work, outcome) },
      { subresource: 'status' },
    );
  }

  /** Reports `nodeCount` nodes, of which the last has no driver. */
  async function publishReport(nodeCount: number) {
    const { metadata, spec } = (await hub.waitForWork('gpu', 'edge')).spec.workload.manifests[0];
    const module = { ...metadata, spec };
    const driver = getExpectedDriver(module, KERNEL);
    const nodes = Array.from({ length: nodeCount }, (_, index) => ({
      ...{ name: `${'worker-'.repeat(10)}${index}`, labels: { gpu: 'true' }, kernel: KERNEL, isReady: true },
      ...(index < nodeCount - 1 && { configuredDriver: driver, loadedDriver: driver }),
    }));
    await setAgentStatus({ reportText: encodeReport([buildModuleReport(module, nodes)], Date.now()) });
  }

  const expectResponse = (path, expected) =>
    waitUntil(async () => expect(await hub.service.get(path)).toMatchObject(expected));
  const runCli = (command) => new CliProcess(hub.service.url, command).exitPromise;

  beforeAll(async () => {
    hub = await TestHub.start();
    hub.agentWorkResponder.stop();
    await hub.addCluster('edge');
    await hub.startLeader({ MODFLEET_AGENT_IMAGE: 'registry.example.com/modfleet:1' });
    await hub.apply(buildModule('gpu', { image: DRIVER_IMAGE }));
  });
  afterAll(() => hub?.stop());

  test('a rejected work is a problem, and the module is delivered', async () => {
    await hub.waitForWork(AGENT_WORK_NAME, 'edge');
    expect(await hub.findWork('gpu', 'edge')).toBeUndefined();
    await setAgentStatus({ applyError: 'clusterroles is forbidden' });
    await hub.reportWorkStatus('gpu', 'edge', createLoadedReport(3));
    await hub.waitForTargetStatus('gpu', 'edge', 'Healthy/Available');
    await expectResponse('/problems', {
      items: [{ module: AGENT_WORK_NAME, reason: 'AgentWorkRejected', clusters: 1 }],
    });
  });

  test('an agent that has not reported is a problem and a metric, and lists no node', async () => {
    await setAgentStatus();
    await expectResponse('/clusters/edge', { state: 'Healthy', agentFinding: { reason: 'AgentUnavailable' } });
    expect(await hub.service.getMetric('modfleet_agent_problems{reason="AgentUnavailable"}')).toBe(1);
    expect((await runCli('get problems modfleet-agent')).stdout).toContain('AgentUnavailable');
    expect(await hub.service.get(NODES_PATH)).toMatchObject({ reported: false, total: 0, items: [] });
    await expect(hub.service.get('/targets/gpu/absent/nodes')).rejects.toThrow('404');
  });

  test('a report lists each node, unhealthy ones first', async () => {
    await publishReport(3);
    const readyNode = { state: 'Ready', kernel: KERNEL, image: DRIVER_IMAGE, cause: null };
    const failedNode = { state: 'NotLoaded', image: null, cause: { reason: 'NotConfigured' } };
    await expectResponse(NODES_PATH, {
      reported: true,
      total: 3,
      items: [failedNode, readyNode, readyNode],
      omitted: [],
    });
    await expectResponse('/problems?module=modfleet-agent', { items: [] });
    const { stdout } = await runCli('get nodes gpu/edge');
    expect(stdout).toMatch(/^NODE +STATE +KERNEL +IMAGE +CAUSE\n\S+-2 +NotLoaded .* NotConfigured: .*\n\S+-0 +Ready /);
  });

  test('a heartbeat and a restart rewrite neither a row nor the spec', async () => {
    const getRowVersions = () =>
      runSql(hub.databaseUrl, 'SELECT xmin::text FROM targets UNION ALL SELECT xmin::text FROM target_nodes');
    const expectedVersions = await getRowVersions();
    await publishReport(3);
    await hub.service.waitUntilFresh(Date.now());
    await hub.service.stop();
    await hub.startLeader({ MODFLEET_AGENT_IMAGE: 'registry.example.com/modfleet:1' });
    expect(await getRowVersions()).toEqual(expectedVersions);
    expect((await hub.findWork(AGENT_WORK_NAME, 'edge')).metadata.generation).toBe(1);
  });

  test('omitted names have exact counts', async () => {
    await publishReport(5000);
    await expectResponse(NODES_PATH, { total: 5000, omitted: [{ state: 'Ready', count: 4799 }] });
    expect((await hub.service.get(NODES_PATH)).items).toHaveLength(201);
    expect((await runCli('get nodes -m gpu -c edge')).stdout).toMatch(/\(4799 unnamed\) +Ready/);
  });

  test('the nodes of an unreachable cluster are last known', async () => {
    await hub.updateClusterStatus('edge', { isAvailable: false });
    await expectResponse(NODES_PATH, { total: 5000, lastKnown: true });
  });
});
