import { copyFileSync } from 'node:fs';
import { buildModule } from '#simulator/objects.js';
import { startApiProxy, type ApiProxy } from '#test/api-proxy.js';
import { startFaultProxy } from '#test/fault-proxy.js';
import { HUB_TOOLS, createLoadedReport, TestHub } from '#test/hub.js';
import type { Service } from '#test/service.js';
import { expectStale, logElapsedTime } from '#test/staleness.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

interface Fault {
  /** The kubeconfig of the replica that the fault affects. */
  kubeconfig: string;
  injectFault(): unknown;
  endFault(): unknown;
}

const ADMIN_RULES = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];
const CLUSTER_NAMES = ['a', 'b', 'c'];
/** How long the API server caches a successful token authentication. */
const TOKEN_CACHE_TTL_MS = 10_000;

/**
 * Each fault has its own replica, Lease and database. All are injected at once, so that they share one staleness
 * timeout. They recover one at a time, so that a delivery can only come from the replica that just recovered.
 */
describeWithTools(HUB_TOOLS, 'faults in the connection to the hub', () => {
  let hub: TestHub;
  const proxies: { stop(): Promise<void> }[] = [];

  async function createKubeconfig(accountName: string, port?: number): Promise<string> {
    await hub.kube.grantRules(accountName, ADMIN_RULES);
    return hub.kube.writeKubeconfig(await hub.kube.createServiceAccountToken(accountName), port);
  }

  async function createInterceptedFault(name: string, intercept: ApiProxy['onRequest']): Promise<Fault> {
    const proxy = await startApiProxy(hub.kube);
    proxies.push(proxy);
    return {
      kubeconfig: await createKubeconfig(name, proxy.port),
      injectFault: () => (proxy.onRequest = intercept),
      endFault: () => (proxy.onRequest = undefined),
    };
  }

  let throttledCount = 0;
  const FAULT_FACTORIES: Record<string, (name: string) => Promise<Fault>> = {
    async 'dropped-traffic'(name) {
      const proxy = await startFaultProxy(hub.kube.port);
      proxies.push(proxy);
      const kubeconfig = await createKubeconfig(name, proxy.port);
      return { kubeconfig, injectFault: proxy.dropTraffic, endFault: proxy.restoreTraffic };
    },
    throttling: (name) =>
      createInterceptedFault(name, (request) => {
        throttledCount++;
        request.sendError(429, { 'retry-after': '2' });
      }),
    'partial-lists': (name) =>
      createInterceptedFault(name, (request) => {
        if (!request.path.endsWith('managedclusters')) return;
        if (request.query.watch) request.sendError(410);
        else if (request.query.continue)
          request.sendJson({ kind: 'Status', code: 500, message: 'Injected error' }, 500);
        else request.query.limit = '1';
      }),
    'revoked-permission': async (name) => ({
      kubeconfig: await createKubeconfig(name),
      injectFault: () => hub.kube.grantRules(name, []),
      endFault: () => hub.kube.grantRules(name, ADMIN_RULES),
    }),
    async 'rotated-token'(name) {
      const kubeconfig = await createKubeconfig(name);
      return {
        kubeconfig,
        injectFault: () => hub.kube.runKubectl(['delete', 'serviceaccount', name]),
        endFault: async () => copyFileSync(await createKubeconfig(name), kubeconfig),
      };
    },
  };
  const FAULT_NAMES = Object.keys(FAULT_FACTORIES);
  const faults = new Map<string, Fault & { replica: Service }>();
  let unaffectedReplica: Service;

  async function startIsolatedReplica(namespace: string, env: object): Promise<Service> {
    await hub.kube.createNamespace(namespace);
    const DATABASE_URL = await hub.postgres.createDatabase();
    return hub.startReplica({ MODFLEET_NAMESPACE: namespace, DATABASE_URL, ...env });
  }

  async function setUpFault(name: string): Promise<Service> {
    const fault = await FAULT_FACTORIES[name](name);
    const replica = await startIsolatedReplica(name, { KUBECONFIG: fault.kubeconfig });
    faults.set(name, { ...fault, replica });
    return replica;
  }

  const getWorkMetadata = () =>
    Promise.all(CLUSTER_NAMES.map(async (cluster) => (await hub.findWork('gpu', cluster))?.metadata));

  beforeAll(async () => {
    hub = await TestHub.start();
    await Promise.all([...CLUSTER_NAMES.map((name) => hub.addCluster(name)), hub.apply(buildModule('gpu'))]);
    const replicas = await Promise.all([
      startIsolatedReplica('unaffected', { KUBECONFIG: hub.kube.writeKubeconfig(), MODFLEET_MODE: 'observe' }),
      ...FAULT_NAMES.map(setUpFault),
    ]);
    [unaffectedReplica] = replicas;
    for (const cluster of CLUSTER_NAMES) await hub.reportWorkStatus('gpu', cluster, createLoadedReport(3));
    for (const replica of replicas) {
      await waitUntil(async () =>
        expect(await replica.get('/summary')).toMatchObject({ stale: false, states: { Healthy: 3 } }),
      );
    }
  }, 180_000);
  afterAll(async () => {
    await hub?.stop();
    await Promise.all(proxies.map((proxy) => proxy.stop()));
  });

  test('affected replicas become stale and write no work, while an unaffected one stays fresh', async () => {
    const workMetadata = await getWorkMetadata();
    const startedAt = Date.now();
    await Promise.all(
      [...faults].map(async ([name, { injectFault, replica }]) => {
        await injectFault();
        await expectStale(replica, Date.now() + (name === 'rotated-token' ? TOKEN_CACHE_TTL_MS : 0), name);
        expect(await replica.get('/summary')).toMatchObject({ clusters: 3, states: { Healthy: 3 } });
      }),
    );
    expect(await getWorkMetadata()).toEqual(workMetadata);
    expect(faults.get('partial-lists').replica.output.join()).toContain('Injected error');
    // Each Retry-After period of 2 s allows one request for each watch, each resourceVersion probe and the Lease.
    expect(throttledCount / ((Date.now() - startedAt) / 2000)).toBeLessThan(25);
    expect(await unaffectedReplica.get('/history/states')).toMatchObject({ stale: false, gaps: [] });
    expect(Date.parse((await unaffectedReplica.get('/summary')).observedAt)).toBeGreaterThan(startedAt);
  });

  test.each(FAULT_NAMES)('after %s, the same process delivers the edit that it missed', async (name) => {
    const { replica, endFault } = faults.get(name);
    const image = `acme/gpu:${name}`;
    await hub.apply(buildModule('gpu', { image }));
    await endFault();
    const recoveredAt = Date.now();
    for (const cluster of CLUSTER_NAMES) await hub.waitForWorkImage('gpu', cluster, image);
    logElapsedTime(`${name}: delivered`, recoveredAt);
    await replica.waitUntilFresh(recoveredAt);
    logElapsedTime(`${name}: fresh`, recoveredAt);
    await waitUntil(async () => expect(await replica.get('/targets/gpu/a')).toMatchObject({ reason: 'NotApplied' }));
    expect(await replica.stop()).toBe(0);
    // No JWT is logged.
    expect(replica.output.join()).not.toMatch(/eyJ[\w-]+\./);
  });
});
