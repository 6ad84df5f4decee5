import { Agent, request } from 'undici';
import { MODULES, POLICIES, REVISION_ANNOTATION } from '#fleet/model/names.js';
import { buildModule, buildPolicy, KERNEL } from '#simulator/objects.js';
import { HUB_TOOLS, createLoadedReport, TestHub } from '#test/hub.js';
import { runSql } from '#test/postgres.js';
import type { Service } from '#test/service.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

describeWithTools([...HUB_TOOLS, 'prlimit'], 'database faults', () => {
  let hub: TestHub;
  let replicas: Service[];
  let imageVersion = 0;

  const startReplica = () =>
    hub.startReplica({ MODFLEET_WEBHOOK_CERT_DIR: hub.kube.certificates.directory, MODFLEET_WEBHOOK_PORT: '0' });
  const startPostgres = () => hub.postgres.start();
  const getHttpStatus = async ({ url }: Service, path: string) => (await fetch(url + path)).status;
  const applyNextImage = () => hub.apply(buildModule('gpu', { image: `acme:v${++imageVersion}` }));
  const waitForDelivery = (cluster: string) => hub.waitForWorkImage('gpu', cluster, `acme:v${imageVersion}`);

  beforeAll(async () => {
    hub = await TestHub.start();
    await Promise.all([hub.addCluster('canary', { labels: { ring: 'canary' } }), hub.addCluster('rest')]);
    replicas = await Promise.all([startReplica(), startReplica()]);
    await hub.apply(buildModule('gpu'));
    await Promise.all(['canary', 'rest'].map((cluster) => hub.reportWorkStatus('gpu', cluster, createLoadedReport(3))));
    await expectTargetStates({ canary: 'Healthy', rest: 'Healthy' });
    await waitUntil(expectReplicasReady);
  });
  afterAll(() => hub?.stop());

  /** Waits until every replica is fresh, and returns `states` with the current revision and matching totals. */
  async function expectTargetStates(states: Record<string, string>): Promise<void> {
    const revision = (await hub.waitForWork('gpu', 'rest')).metadata.annotations[REVISION_ANNOTATION];
    const items = Object.entries(states).map(([cluster, state]) => ({ cluster, state, revision }));
    const healthyCount = items.filter(({ state }) => state === 'Healthy').length;
    for (const replica of replicas) {
      await waitUntil(async () => {
        expect(await replica.get('/targets')).toMatchObject({ items, stale: false });
        expect(await replica.get('/summary')).toMatchObject({ targets: 2, states: { Healthy: healthyCount } });
      });
    }
  }

  async function expectReplicasReady(): Promise<void> {
    for (const replica of replicas) expect(await getHttpStatus(replica, '/readyz')).toBe(200);
  }

  /** Reads return 503 or `stale: true`, while the liveness probe and the admission webhook keep working. */
  async function expectOutageBehavior(replica: Service): Promise<void> {
    await waitUntil(async () => {
      const response = await fetch(`${replica.url}/api/v1/summary`);
      expect(response.status === 503 || (await response.json()).stale).toBe(true);
    }, 60_000);
    expect(await getHttpStatus(replica, '/healthz')).toBe(200);
    const review = { uid: 'u', operation: 'CREATE', kind: { kind: MODULES.kind }, object: buildModule('new') };
    const { body } = await request(`https://127.0.0.1:${replica.webhookPort}/admission/validate`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ apiVersion: 'admission.k8s.io/v1', request: review }),
      dispatcher: new Agent({ connect: { ca: hub.kube.certificates.ca }, pipelining: 0 }),
    });
    expect(await body.json()).toMatchObject({ response: { allowed: true } });
  }

  let resumePostgres: () => void;
  test.each([
    ['a restart', () => hub.postgres.stop(), startPostgres],
    ['a crash', () => hub.postgres.kill(), startPostgres],
    ['a full disk', () => hub.postgres.fillDisk(), startPostgres],
    ['a failover to read-only', () => hub.postgres.setReadOnly(true), () => hub.postgres.setReadOnly(false)],
    ['a hang', async () => (resumePostgres = await hub.postgres.suspendProcesses()), () => resumePostgres()],
  ])(
    'during %s, delivery continues, reads fail or are stale, and history records a gap',
    async (_, injectFault, clearFault) => {
      await injectFault();
      // `isDegraded` alternates, so that each outage contains a state transition.
      const isDegraded = imageVersion % 2 === 0;
      let outageTime: string;
      try {
        await applyNextImage();
        await Promise.all([waitForDelivery('canary'), waitForDelivery('rest')]);
        await hub.reportWorkStatus('gpu', 'canary', createLoadedReport(3));
        await hub.reportWorkStatus('gpu', 'rest', createLoadedReport(3, 3, isDegraded ? 1 : 3));
        await Promise.all(replicas.map(expectOutageBehavior));
        await expectReplicasReady();
        outageTime = new Date().toISOString();
      } finally {
        await clearFault();
      }
      await expectTargetStates({ canary: 'Healthy', rest: isDegraded ? 'Degraded' : 'Healthy' });
      expect(await hub.service.get(`/summary?at=${outageTime}`)).toMatchObject({ stale: true });
      expect((await hub.service.get(`/history?cluster=rest&from=${outageTime}`)).items.at(-1).afterGap).toBe(true);
    },
  );

  test('a dropped schema is recreated and repopulated, with no write to the hub', async () => {
    await waitUntil(async () =>
      expect((await hub.api.get(MODULES, { name: 'gpu' })).status).toMatchObject({
        numberApplied: 2,
        numberDegraded: 1,
      }),
    );
    const resourceVersions = await hub.getResourceVersions();
    await runSql(hub.databaseUrl, 'DROP SCHEMA public CASCADE; CREATE SCHEMA public');
    await expectTargetStates({ canary: 'Healthy', rest: 'Degraded' });
    expect(await hub.service.get('/history')).toMatchObject({ total: 2 });
    expect(await hub.getResourceVersions()).toEqual(resourceVersions);
  });

  test('a replica that starts during an outage delivers modules and runs a rollout', async () => {
    await Promise.all(replicas.map((replica) => replica.stop()));
    await hub.postgres.stop();
    replicas = [await startReplica()];
    await expectOutageBehavior(hub.service);
    const waves = [{ name: 'canary', selector: { matchLabels: { ring: 'canary' } } }];
    await hub.apply(buildPolicy('gpu', { rollout: { waves, soak: '0s' } }));
    await waitUntil(async () => expect(await hub.api.get(POLICIES, { name: 'gpu' })).toHaveProperty('status.phase'));
    await applyNextImage();
    await waitForDelivery('canary');
    expect(await hub.getWorkImages('gpu', 'rest')).toEqual({ [KERNEL]: `acme:v${imageVersion - 1}` });
    await hub.service.post('/plan', buildModule('gpu', { image: 'acme:planned' }));
    const revision = (await hub.waitForWork('gpu', 'canary')).metadata.annotations[REVISION_ANNOTATION];
    await hub.service.post('/modules/gpu/rollout/pause', { revision });
    await waitUntil(async () =>
      expect(await hub.api.get(POLICIES, { name: 'gpu' })).toHaveProperty('status.phase', 'Paused'),
    );
    await hub.service.post('/modules/gpu/rollout/resume', { revision });
    await hub.reportWorkStatus('gpu', 'canary', createLoadedReport(3));
    await waitForDelivery('rest');
    await hub.reportWorkStatus('gpu', 'rest', createLoadedReport(3));

    await startPostgres();
    await expectTargetStates({ canary: 'Healthy', rest: 'Healthy' });
    await waitUntil(expectReplicasReady);
  });

  test('a schema newer than the program fails startup with a one-line error', async () => {
    await runSql(hub.databaseUrl, `UPDATE _prisma_migrations SET migration_name = '9999_' || migration_name`);
    await expect(startReplica()).rejects.toThrow(/exited with 1:\n[^\n]*schema is newer[^\n]*upgrade[^\n]*$/i);
  });
});
