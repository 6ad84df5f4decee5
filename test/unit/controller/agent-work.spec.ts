import { jest } from '@jest/globals';
import * as fc from 'fast-check';
import { AgentStore } from '#controller/agent/agent-store.js';
import { FleetStatusCache } from '#controller/status/fleet-status-cache.js';
import { AGENT_WORK_NAME, HAS_REPORTED_ANNOTATION } from '#fleet/agent/names.js';
import { toAgentWorkView } from '#fleet/agent/work-view.js';
import { buildAgentWork } from '#fleet/agent/work.js';
import { REPORT_TIMEOUT_MS } from '#fleet/health/cluster-report.js';
import { CLUSTERS, MODULES, WORKS } from '#fleet/model/names.js';
import { buildModuleReport } from '#fleet/nodes/module-report.js';
import { encodeReport } from '#fleet/nodes/encode-report.js';
import { DEFAULT_RULES } from '#fleet/validation/report.js';
import { KubeError } from '#kube/client/api.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { buildAgentWorkStatus } from '#simulator/agent-work-status.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildModule, buildPolicy, KERNEL, setClusterStatus } from '#simulator/objects.js';
import { WORK_FINALIZER } from '#simulator/work-status.js';
import { startController, type ControllerHarness } from '#test/controller-harness.js';
import { deleteObject } from '#test/delete-object.js';
import { EL9_NEXT } from '#test/fleet.js';

const AGENT_IMAGE = 'registry.example.com/modfleet:1';
const AGENT_WORK_REF = { name: AGENT_WORK_NAME, namespace: 'edge' };
const GPU_WORK_REF = { name: 'gpu', namespace: 'edge' };

let clock: FakeClock;
let api: MemoryHub;
let controller: ControllerHarness;

async function restartController(options = {}) {
  await controller?.stop();
  controller = await startController({
    api,
    clock,
    agent: { image: AGENT_IMAGE },
    acknowledgesAgentWorks: false,
    ...options,
  });
  await clock.advance(1000);
}

beforeEach(async () => {
  clock = new FakeClock();
  api = new MemoryHub(clock);
  for (const name of ['edge', 'other']) await addCluster(api, buildCluster(name, { labels: { site: name } }));
  await restartController();
});
afterEach(() => controller.stop());

const getAgentWork = () => api.get(WORKS, AGENT_WORK_REF);
const getReport = () => controller.get(AgentStore).getReport('edge');
const listManifestNames = async (kind) =>
  (await getAgentWork()).spec.workload.manifests.flatMap((item) => (item.kind === kind ? item.metadata.name : []));

async function applyModule(options = {}, name = 'gpu') {
  await controller.apply(buildModule(name, { selector: { site: 'edge' }, ...options }));
  await clock.advance(1000);
}

async function setAgentStatus(outcome = {}, mutateStatus?) {
  const status = buildAgentWorkStatus(await getAgentWork(), outcome);
  mutateStatus?.(status);
  await api.patch(WORKS, AGENT_WORK_REF, { status }, { subresource: 'status' });
  await clock.advance(100);
}

async function deliverModule() {
  await applyModule();
  await setAgentStatus();
  await controller.reportWorkStatus('gpu', 'edge', {
    counts: { moduleLoader: { matching: 1, desired: 1, available: 1 } },
  });
}

function buildReportText(spec = buildModule('gpu').spec.moduleSpec) {
  const node = { name: 'node-1', labels: { gpu: 'true' }, kernel: KERNEL, isReady: true };
  return encodeReport([buildModuleReport({ name: 'gpu', namespace: 'drivers', spec }, [node])], clock.now());
}

describe('a first delivery', () => {
  test('waits until the spoke has acknowledged the agent work, which only a cluster with a target gets', async () => {
    await applyModule();
    expect((await api.list(WORKS, {})).items.map(({ metadata }) => metadata)).toMatchObject([AGENT_WORK_REF]);
    expect(controller.getTarget('gpu', 'edge')).toMatchObject({
      reason: 'AwaitingDelivery',
      message: expect.stringContaining('has not applied the work modfleet-agent'),
    });
    await clock.advance(5000);
    expect(controller.getTarget('gpu', 'edge')).toMatchObject({ state: 'Degraded', reason: 'NotApplied' });
    await setAgentStatus();
    await controller.waitForWork('gpu', 'edge');
  });

  test("waits for the generation that adds the module's namespace", async () => {
    await deliverModule();
    await applyModule({ spokeNamespace: 'network' }, 'nic');
    expect(await listManifestNames('Namespace')).toEqual(['drivers', 'network', 'modfleet-agent']);
    expect(await controller.getWork('nic', 'edge')).toBeUndefined();
    await setAgentStatus();
    await controller.waitForWork('nic', 'edge');
  });

  test('that would omit a kernel waits for the report if the work agent is too old for a probe', async () => {
    const checkImage = async ({ image }) => ({ status: image.endsWith(EL9_NEXT) ? 'missing' : 'exists', message: '' });
    await restartController({ images: { mode: 'registry', registry: { mirrors: {} }, probe: { checkImage } } });
    await setClusterStatus(api, buildCluster('edge', { kernels: [KERNEL, EL9_NEXT] }));
    await applyModule({ image: 'acme:$KERNEL_FULL_VERSION' });
    const omitGenerations = ({ resourceStatus }) => {
      for (const { conditions } of resourceStatus.manifests) delete conditions[0].observedGeneration;
    };
    await setAgentStatus({}, omitGenerations);
    expect(await controller.getWork('gpu', 'edge')).toBeUndefined();
    await setAgentStatus({ reportText: buildReportText() }, omitGenerations);
    await clock.advance(10_000);
    expect(controller.getTarget('gpu', 'edge').reason).toBe('ImageMissing');
    await setAgentStatus({ reportText: encodeReport([], clock.now()) }, omitGenerations);
    await controller.waitForWork('gpu', 'edge');
  });

  test('proceeds if the spoke rejects the agent work', async () => {
    await applyModule();
    await setAgentStatus({ applyError: 'clusterroles is forbidden' });
    await controller.waitForWork('gpu', 'edge');
  });

  test('proceeds if a foreign work has the reserved name, and that work is not modified', async () => {
    const foreignWork = await api.create(WORKS, { metadata: AGENT_WORK_REF, spec: {} });
    await applyModule();
    await controller.waitForWork('gpu', 'edge');
    expect(await getAgentWork()).toEqual(foreignWork);
  });

  test('reports a server error of the agent work, and proceeds after a retry', async () => {
    const createSpy = jest.spyOn(api, 'create').mockImplementation(function (resource, ...args) {
      if (resource === WORKS) return Promise.reject(new KubeError(500, 'InternalError', 'webhook is down'));
      return MemoryHub.prototype.create.call(api, resource, ...args);
    });
    await applyModule();
    expect(controller.getTarget('gpu', 'edge').message).toContain('webhook is down');
    createSpy.mockRestore();
    await controller.waitForWork(AGENT_WORK_NAME, 'edge');
    await setAgentStatus();
    await controller.waitForWork('gpu', 'edge');
  });

  test('does not stall a rollout while its cluster is unavailable', async () => {
    await addCluster(api, buildCluster('offline', { isAvailable: false, labels: { site: 'edge' } }));
    await controller.apply(buildPolicy('gpu', { rollout: { waves: [{ name: 'all' }], soak: '0s' } }));
    await deliverModule();
    const getPhase = () => controller.get(FleetStatusCache).modules.get('gpu').rollout.phase;
    await controller.waitUntil(() => expect(getPhase()).toBe('Complete'), 600_000);
  });
});

describe('while the agent work is not acknowledged', () => {
  test('an update is written', async () => {
    await deliverModule();
    await restartController({ agent: { image: 'modfleet:2' } });
    await applyModule({ image: 'acme:v2' });
    expect(JSON.stringify(await controller.getWork('gpu', 'edge'))).toContain('acme:v2');
  });

  test('a deleted work is re-created', async () => {
    await deliverModule();
    await Promise.all([deleteObject(api, WORKS, AGENT_WORK_REF), deleteObject(api, WORKS, GPU_WORK_REF)]);
    await controller.waitForWork('gpu', 'edge');
    expect((await controller.waitForWork(AGENT_WORK_NAME, 'edge')).status).toBeUndefined();
  });

  test('a restored module gets its work on a restored cluster', async () => {
    const labels = { 'velero.io/restore-name': 'acm' };
    await api.patch(CLUSTERS, { name: 'edge' }, { metadata: { labels } });
    await controller.apply({ ...buildModule('gpu'), metadata: { name: 'gpu', labels } });
    await controller.waitForWork('gpu', 'edge');
    expect(await controller.getWork('gpu', 'other')).toBeUndefined();
  });
});

describe('the agent work', () => {
  test('is not written in observe mode', async () => {
    await restartController({ mode: 'observe' });
    await applyModule();
    expect((await api.list(WORKS, {})).items).toEqual([]);
  });

  test('is not rewritten after a restart, or for the defaults of the CRD', async () => {
    await deliverModule();
    const { manifestConfigs } = (await getAgentWork()).spec;
    const spec = { manifestConfigs: manifestConfigs.map((config) => ({ feedbackScrapeType: 'Poll', ...config })) };
    const expectedWork = await api.patch(WORKS, AGENT_WORK_REF, { spec });
    await restartController();
    await clock.advance(10_000);
    expect(await getAgentWork()).toEqual(expectedWork);
  });

  test('is reverted after an external edit, and keeps the metadata of other clients', async () => {
    await deliverModule();
    const metadata = { finalizers: [WORK_FINALIZER], annotations: { owner: 'ops' } };
    await api.patch(WORKS, AGENT_WORK_REF, { metadata, spec: { workload: { manifests: [null, 5] } } });
    await clock.advance(100);
    expect([await listManifestNames('Deployment'), await getAgentWork()]).toMatchObject([
      ['modfleet-agent'],
      { metadata },
    ]);
  });

  test("is retained, with the module's namespace, until the last work is deleted", async () => {
    await deliverModule();
    await api.patch(WORKS, GPU_WORK_REF, { metadata: { finalizers: [WORK_FINALIZER] } });
    await api.patch(
      MODULES,
      { name: 'gpu' },
      { metadata: { annotations: { 'modfleet.io/approve-deletion': 'true' } } },
    );
    await deleteObject(api, MODULES, { name: 'gpu' });
    await clock.advance(30_000);
    expect(await listManifestNames('Namespace')).toContain('drivers');
    await api.patch(WORKS, GPU_WORK_REF, { metadata: { finalizers: [] } });
    await controller.waitUntil(async () => expect(await getAgentWork()).toBeUndefined());
  });

  test("keeps the rule for a removed companion's kind, with no write then or after a restart", async () => {
    const options = { rules: { ...DEFAULT_RULES, companionKinds: ['ServiceMonitor'] } };
    const companion = { apiVersion: 'monitoring.coreos.com/v1', kind: 'ServiceMonitor', metadata: { name: 'side' } };
    await restartController(options);
    await controller.apply(buildPolicy('gpu', { companions: [companion] }));
    await deliverModule();
    const expectedWork = await getAgentWork();
    expect(JSON.stringify(expectedWork.spec)).toContain('servicemonitors');
    await controller.apply(buildPolicy('gpu', { companions: [] }));
    await clock.advance(10_000);
    expect(JSON.stringify((await controller.getWork('gpu', 'edge')).spec)).not.toContain('ServiceMonitor');
    expect(await getAgentWork()).toEqual(expectedWork);
    await restartController();
    await clock.advance(10_000);
    expect(await getAgentWork()).toEqual(expectedWork);
  });

  test('is reverted after an external edit adds a rule that no companion can have', async () => {
    await deliverModule();
    const { spec } = await getAgentWork();
    const workload = structuredClone(spec.workload);
    const { rules } = workload.manifests[0];
    rules.push({ ...rules[0], resources: ['*'] }, { apiGroups: [''], resources: ['nodes'], verbs: ['get'] }, null);
    await api.patch(WORKS, AGENT_WORK_REF, { spec: { workload } });
    await clock.advance(100);
    expect((await getAgentWork()).spec).toEqual(spec);
  });

  test('is retained for an orphaned work, which has no target', async () => {
    await deliverModule();
    await controller.stop();
    await api.patch(WORKS, GPU_WORK_REF, { metadata: { ownerReferences: [] } });
    await deleteObject(api, MODULES, { name: 'gpu' });
    await restartController();
    await clock.advance(30_000);
    expect([controller.getTarget('gpu', 'edge'), await listManifestNames('Deployment')]).toEqual([
      undefined,
      ['modfleet-agent'],
    ]);
  });
});

describe("the cluster's agent finding", () => {
  const getFinding = () => controller.get(FleetStatusCache).clusters.get('edge').agentFinding;

  test('is AgentUnavailable from the end of the grace period to the first report, and the target stays Healthy', async () => {
    await restartController({ graceMs: 20_000 });
    await deliverModule();
    await clock.advance(15_000);
    expect(getFinding()).toBeUndefined();
    await clock.advance(5000);
    expect([getFinding().reason, controller.getTarget('gpu', 'edge').state]).toEqual(['AgentUnavailable', 'Healthy']);
    await setAgentStatus({ reportText: buildReportText() });
    expect(getFinding()).toBeUndefined();
  });

  test('is AgentUnavailable while the new pod of an upgrade is not available, although the previous pod reports', async () => {
    const reportReplicas = (counts) =>
      setAgentStatus({ reportText: buildReportText() }, ({ resourceStatus }) => {
        const values = Object.entries(counts).map(([name, integer]) => ({
          name,
          fieldValue: { type: 'Integer', integer },
        }));
        resourceStatus.manifests.find(({ resourceMeta }) => resourceMeta.kind === 'Deployment').statusFeedback = {
          values,
        };
      });
    await restartController({ graceMs: 20_000 });
    await deliverModule();
    await reportReplicas({ Replicas: 2, AvailableReplicas: 1 });
    await clock.advance(15_000);
    await reportReplicas({ Replicas: 2, AvailableReplicas: 1 });
    expect(getFinding()).toBeUndefined();
    await clock.advance(5000);
    expect(getFinding()).toMatchObject({ reason: 'AgentUnavailable', message: expect.stringContaining('upgrade') });
    await reportReplicas({ Replicas: 1, AvailableReplicas: 1 });
    expect(getFinding()).toBeUndefined();
  });

  test("is absent if the agent is disabled, and has the spoke's error if the work is rejected", async () => {
    await restartController({ agent: {} });
    await deliverModule();
    expect(getFinding()).toBeUndefined();
    await setAgentStatus({ applyError: 'clusterroles is forbidden' });
    expect(getFinding()).toMatchObject({
      reason: 'AgentWorkRejected',
      message: expect.stringContaining('is forbidden'),
    });
    expect(controller.getTarget('gpu', 'edge').state).toBe('Healthy');
  });
});

describe('a reserved name', () => {
  const buildCompanion = (metadata) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata });

  test.each([
    ['spec.spokeNamespace', buildModule('gpu', { selector: { site: 'edge' }, spokeNamespace: 'modfleet-agent' })],
    ['[0].metadata.name', buildPolicy('gpu', { companions: [buildCompanion({ name: 'modfleet-agent' })] })],
    [
      '[0].metadata.namespace',
      buildPolicy('gpu', { companions: [buildCompanion({ name: 'a', namespace: 'modfleet-agent' })] }),
    ],
  ])('in %s blocks the module, which keeps its work', async (field, object) => {
    await deliverModule();
    const { spec } = await controller.getWork('gpu', 'edge');
    await controller.apply(object);
    const { message } = await controller.waitForTargetStatus('gpu', 'edge', 'Blocked/InvalidSpec');
    expect(message).toContain(`${field}: the name`);
    await clock.advance(10_000);
    expect((await controller.getWork('gpu', 'edge')).spec).toEqual(spec);
  });

  test("as a module's name blocks that module, and its deletion does not delete the agent work", async () => {
    await deliverModule();
    const expectedWork = await getAgentWork();
    await applyModule({}, AGENT_WORK_NAME);
    await controller.waitForTargetStatus(AGENT_WORK_NAME, 'edge', 'Blocked/InvalidSpec');
    await deleteObject(api, MODULES, { name: AGENT_WORK_NAME });
    await clock.advance(10_000);
    expect(await getAgentWork()).toEqual(expectedWork);
  });
});

describe('the report', () => {
  beforeEach(async () => {
    await deliverModule();
    await setAgentStatus({ reportText: buildReportText() });
  });

  test("reconciles only its cluster's targets on a heartbeat, and marks no row dirty", async () => {
    await applyModule({ selector: { site: 'other' } }, 'nic');
    const [previousReport, events] = [getReport(), []];
    controller.get(FleetStatusCache).on('changed', (...event) => events.push(event));
    controller.get(FleetStatusCache).on('targetReconciled', (module, cluster) => events.push(`${module}/${cluster}`));
    await setAgentStatus({ reportText: buildReportText() });
    expect(events).toEqual(['gpu/edge']);
    expect(getReport().receivedAt).toBeGreaterThan(previousReport.receivedAt);
    expect(getReport().report.modules[0]).toBe(previousReport.report.modules[0]);
  });

  test('is unaffected by an upgrade of the image', async () => {
    const { report } = getReport();
    await restartController({ agent: { image: 'modfleet:2' } });
    expect(JSON.stringify(await getAgentWork())).toContain('modfleet:2');
    expect(getReport()).toEqual({ report, receivedAt: report.reportedAt });
  });

  test('is not refreshed from the feedback of a deleted ConfigMap, and is overdue after a restart', async () => {
    const previousReport = getReport();
    await setAgentStatus({ reportText: buildReportText() }, ({ resourceStatus }) => {
      for (const { conditions } of resourceStatus.manifests) conditions[1].status = 'False';
    });
    expect(getReport()).toBe(previousReport);
    await restartController();
    expect(getReport().receivedAt).toBeLessThan(clock.now() - REPORT_TIMEOUT_MS);
  });

  test('is retained after the deletion of the agent work', async () => {
    const previousReport = getReport();
    await deleteObject(api, WORKS, AGENT_WORK_REF);
    await clock.advance(100);
    expect([getReport(), (await getAgentWork()).metadata.annotations]).toEqual([
      previousReport,
      { [HAS_REPORTED_ANNOTATION]: 'true' },
    ]);
  });

  test('is discarded when the agent is disabled, which keeps the namespaces and the role', async () => {
    await restartController({ agent: {} });
    expect([getReport(), (await getAgentWork()).metadata.annotations]).toEqual([undefined, {}]);
    const manifestKinds = (await getAgentWork()).spec.workload.manifests.map(({ kind }) => kind);
    expect(manifestKinds).toEqual(['ClusterRole', 'Namespace']);
  });
});

test('a report with any content yields a view with a report or an error', () => {
  const work = buildAgentWork({ cluster: 'edge', image: AGENT_IMAGE, namespaces: ['drivers'] });
  const property = fc.property(fc.oneof(fc.jsonValue(), fc.json()), (reportText) => {
    const { report } = toAgentWorkView({ ...work, status: buildAgentWorkStatus(work, { reportText }) }, 5);
    expect(report).toMatchObject({ error: { message: expect.any(String) }, receivedAt: 5 });
  });
  return fc.assert(property, { seed: 1, numRuns: 100 });
});
