import { pino } from 'pino';
import { runSpokeAgent } from '#agent/spoke-agent.js';
import { AGENT_NAMESPACE, REPORT_CONFIG_MAP, REPORT_KEY } from '#fleet/agent/names.js';
import { SPOKE_MODULES } from '#fleet/model/names.js';
import { CORDON_TAINT } from '#fleet/nodes/eligibility.js';
import { countDeliberateDepartures, HEARTBEAT_INTERVAL_MS } from '#fleet/nodes/report.js';
import { KubeError, TYPE_NOT_SERVED } from '#kube/client/api.js';
import { CONFIG_MAPS, DAEMON_SETS, DEVICE_CLASSES, NODES } from '#kube/client/resources.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import * as objects from '#test/agent/spoke-objects.js';
import { createObject, fetchReport } from '#test/agent/spoke-server.js';

const MODULE_REF = { name: 'gpu', namespace: objects.MODULE_NAMESPACE };
const NO_SCHEDULE_TAINT = { key: CORDON_TAINT, effect: 'NoSchedule' };

let clock;
let spoke;
let abortController;
let reportTimes;
let requestCount = 0;
/** The error that is thrown for the agent's requests, by resource. */
let injectedErrors;

const getNodeStates = async () => (await fetchReport(spoke)).modules[0].groups.map(({ state }) => state);
const rebootNode = () =>
  spoke.patch(NODES, { name: 'a' }, { status: { nodeInfo: { bootID: 'boot-2' } } }, { subresource: 'status' });

async function startAgent() {
  const wrapMethod =
    (method) =>
    async (resource, ...args) => {
      requestCount++;
      const isInstructionRead = resource === CONFIG_MAPS && method !== 'patch';
      if (injectedErrors.has(resource) && !isInstructionRead) throw injectedErrors.get(resource);
      if (method === 'patch') reportTimes.push(clock.now());
      return spoke[method](resource, ...args);
    };
  const api = {
    get: wrapMethod('get'),
    list: wrapMethod('list'),
    watch: wrapMethod('watch'),
    patch: wrapMethod('patch'),
  };
  abortController = new AbortController();
  void runSpokeAgent(api, clock, pino({ enabled: false }), abortController.signal);
  await clock.advance(1000);
}

beforeEach(async () => {
  clock = new FakeClock();
  spoke = new MemoryHub(clock);
  reportTimes = [];
  injectedErrors = new Map([[DEVICE_CLASSES, new KubeError(404, TYPE_NOT_SERVED, 'Injected HTTP 404')]]);
  await spoke.create(CONFIG_MAPS, { metadata: { name: REPORT_CONFIG_MAP, namespace: AGENT_NAMESPACE } });
  const node = objects.buildNode('a');
  for (const object of [node, objects.buildSpokeModule('gpu'), objects.buildNodeConfig('a', ['gpu'])]) {
    await createObject(spoke, object);
  }
  await spoke.patch(NODES, node.metadata, { status: node.status }, { subresource: 'status' });
  await startAgent();
});

afterEach(() => abortController.abort());

test('publishes a change within a second, on a spoke without DeviceClasses', async () => {
  expect(await getNodeStates()).toEqual(['Ready']);
  await rebootNode();
  await clock.advance(1000);
  expect(await getNodeStates()).toEqual(['NotLoaded']);
});

test('writes nothing for a change that does not affect the report', async () => {
  await spoke.patch(NODES, { name: 'a' }, { metadata: { labels: { rack: '7' } } });
  await clock.advance(5000);
  expect(reportTimes).toHaveLength(1);
});

test('increases its heartbeat interval to the limit, and resets it when a Module changes', async () => {
  await clock.advance(32 * 60_000);
  const intervalsMs = reportTimes.slice(1).map((time, index) => time - reportTimes[index]);
  expect(intervalsMs[0]).toBeLessThan(12_000);
  expect(intervalsMs.at(-1)).toBeGreaterThan(HEARTBEAT_INTERVAL_MS * 0.8);
  expect(Math.max(...intervalsMs)).toBeLessThan(HEARTBEAT_INTERVAL_MS);

  reportTimes.length = 0;
  const patch = { spec: { imageRebuildTriggerGeneration: 2 } };
  await spoke.patch(SPOKE_MODULES, MODULE_REF, patch);
  await clock.advance(25_000);
  expect(reportTimes).toHaveLength(3);
});

test('sends fewer than 30 requests a minute when idle', async () => {
  await clock.advance(15 * 60_000);
  requestCount = 0;
  await clock.advance(15 * 60_000);
  expect(requestCount / 15).toBeLessThan(30);
});

test('publishes nothing while an informer fails, and resumes when it recovers', async () => {
  injectedErrors.set(NODES, new KubeError(500, 'InternalError', 'Injected HTTP 500'));
  await clock.advance(46_000);
  reportTimes.length = 0;
  await rebootNode();
  await clock.advance(60_000);
  expect(reportTimes).toEqual([]);
  injectedErrors.delete(NODES);
  await clock.advance(6000);
  expect(await getNodeStates()).toEqual(['NotLoaded']);
});

test('retries a failed write', async () => {
  injectedErrors.set(CONFIG_MAPS, new KubeError(500, 'InternalError', 'Injected HTTP 500'));
  await rebootNode();
  await clock.advance(1000);
  injectedErrors.delete(CONFIG_MAPS);
  await clock.advance(2500);
  expect(await getNodeStates()).toEqual(['NotLoaded']);
});

test('reports that KMM was uninstalled', async () => {
  injectedErrors.set(SPOKE_MODULES, injectedErrors.get(DEVICE_CLASSES));
  await clock.advance(48_000);
  expect(await fetchReport(spoke)).toMatchObject({ isKmmInstalled: false, modules: [] });
});

test('omits a Module that it cannot evaluate, and reports the others', async () => {
  const moduleLoader = { container: { kernelMappings: [{ regexp: '(' }] } };
  await createObject(spoke, objects.buildSpokeModule('invalid', { moduleLoader }));
  await clock.advance(1000);
  expect(await fetchReport(spoke)).toMatchObject({ omittedModuleCount: 1, modules: [{ name: 'gpu' }] });
});

describe('after a restart', () => {
  const cordonNode = () => spoke.patch(NODES, { name: 'a' }, { spec: { taints: [NO_SCHEDULE_TAINT] } });
  const countDepartures = async () => countDeliberateDepartures((await fetchReport(spoke)).modules[0], 0);

  async function deleteNode() {
    const { metadata } = await spoke.get(NODES, { name: 'a' });
    await spoke.delete(NODES, metadata, { uid: metadata.uid });
  }

  async function restartAgent(runWhileStopped?: () => Promise<unknown>) {
    abortController.abort();
    await clock.advance(1000);
    await runWhileStopped?.();
    reportTimes.length = 0;
    await startAgent();
    expect(reportTimes).toHaveLength(1);
  }

  test('keeps the departures that it reported, with their time', async () => {
    await deleteNode();
    await clock.advance(1000);
    const [{ departures }] = (await fetchReport(spoke)).modules;
    await restartAgent();
    expect((await fetchReport(spoke)).modules[0].departures).toEqual(departures);
    expect(await countDepartures()).toBe(1);
  });

  test('reports a node that was cordoned during the downtime, as by the drain that evicted the agent', async () => {
    await restartAgent(cordonNode);
    expect(await countDepartures()).toBe(1);
  });

  test('does not report again a node that was already cordoned', async () => {
    await cordonNode();
    await clock.advance(1000);
    const [{ departures }] = (await fetchReport(spoke)).modules;
    await restartAgent();
    expect((await fetchReport(spoke)).modules[0].departures).toEqual(departures);
  });

  test.each([
    ['the node was deleted', deleteNode],
    [
      'an edit deselected the node',
      () => spoke.patch(SPOKE_MODULES, MODULE_REF, { spec: { selector: { pool: 'other' } } }),
    ],
  ])('counts no deliberate departure if, during the downtime, %s', async (_, applyChange) => {
    await restartAgent(applyChange);
    expect(await countDepartures()).toBe(0);
  });

  test.each(['{', '{"version":1,"modules":[{"name":"gpu","namespace":"drivers"}]}'])(
    'replaces the malformed report %s',
    async (reportText) => {
      const ref = { name: REPORT_CONFIG_MAP, namespace: AGENT_NAMESPACE };
      await restartAgent(() => spoke.patch(CONFIG_MAPS, ref, { data: { [REPORT_KEY]: reportText } }));
      expect(await getNodeStates()).toEqual(['Ready']);
    },
  );
});

test.each([
  ['an env entry', { env: [{ name: 'DEBUG', value: '1' }] }, {}],
  ['a volume mount', { volumeMounts: [{ name: 'dev', mountPath: '/dev' }] }, {}],
  ['a probe', { livenessProbe: { tcpSocket: { port: 80 } } }, {}],
  ['a volume', {}, { volumes: [{ name: 'dev', hostPath: { path: '/dev' } }] }],
])('a plugin is outdated until KMM applies the removal of %s', async (_, containerFields, podFields) => {
  const container = { image: objects.PLUGIN_IMAGE };
  async function setPlugin(devicePlugin) {
    const module = await spoke.get(SPOKE_MODULES, MODULE_REF);
    await spoke.replace(SPOKE_MODULES, { ...module, spec: { ...module.spec, devicePlugin } });
    await clock.advance(1000);
  }
  const daemonSet = objects.buildPluginDaemonSet('gpu', { ...container, ...containerFields });
  Object.assign(daemonSet.spec.template.spec, podFields);
  for (const object of [daemonSet, objects.buildModulePod('gpu', 'a')]) await createObject(spoke, object);
  // The DaemonSet may have entries that the Module never had, such as those of an admission webhook.
  await setPlugin({ container });
  expect(await getNodeStates()).toEqual(['Ready']);
  await setPlugin({ container: { ...container, ...containerFields }, ...podFields });
  expect(await getNodeStates()).toEqual(['Ready']);

  await setPlugin({ container });
  await spoke.patch(NODES, { name: 'a' }, { metadata: { labels: { rack: '7' } } });
  await clock.advance(1000);
  expect((await fetchReport(spoke)).modules[0].groups).toMatchObject([{ cause: { reason: 'DaemonSetOutdated' } }]);
  const { spec } = objects.buildPluginDaemonSet('gpu');
  await spoke.replace(DAEMON_SETS, { ...(await spoke.get(DAEMON_SETS, MODULE_REF)), spec });
  await clock.advance(1000);
  expect(await getNodeStates()).toEqual(['Ready']);
});
