import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { AdmissionServer } from '#admission/admission-server.js';
import { MODULES, WORKS } from '#fleet/model/names.js';
import { DatabaseServer } from '#hub/dependencies/database-server.js';
import { NAMESPACES } from '#kube/client/resources.js';
import { LEASES } from '#kube/leader-election/lease.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildModule, buildNamespace } from '#simulator/objects.js';
import { StoreStatus } from '#store/store-status.js';
import { startApp, type TestApp } from '#test/app.js';
import { createCertificates, type Certificates } from '#test/certificates.js';
import { runSql, startPostgres, type TestPostgres } from '#test/postgres.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

const COUNT_CONNECTIONS = `SELECT count(*)::int FROM pg_stat_activity
  WHERE datname = current_database() AND application_name = 'modfleet'`;

describeWithTools(['openssl'], 'the application lifecycle', () => {
  let postgres: TestPostgres;
  let certificates: Certificates;
  let api: MemoryHub;
  let databaseUrl: string;
  let logLines: string[];

  beforeAll(async () => {
    certificates = createCertificates();
    postgres = await startPostgres();
  });
  beforeEach(async () => {
    [api, databaseUrl, logLines] = [new MemoryHub(), await postgres.createDatabase(), []];
    await api.create(NAMESPACES, buildNamespace('kube-system'));
    await addCluster(api, buildCluster('edge'));
    await api.create(MODULES, buildModule('gpu'));
  });
  afterAll(async () => {
    await postgres?.close();
    rmSync(certificates.directory, { recursive: true });
  });

  /** `stopDatabase` replaces the stop of an embedded PostgreSQL, which is the last step of a shutdown. */
  function startService(stopDatabase: () => Promise<void>, flags = {}) {
    const database = new DatabaseServer(databaseUrl, { url: databaseUrl, stop: stopDatabase });
    const webhookFlags = { webhookCertDir: certificates.directory, webhookPort: '0' };
    return startApp({ api, database, logLines, flags: { ...webhookFlags, ...flags } });
  }

  const waitUntilReady = ({ app }: TestApp) => waitUntil(() => expect(app.get(StoreStatus).isReady).toBe(true));
  const listLeaseHolders = async () =>
    (await api.list(LEASES, {})).items.map(({ spec }) => spec.holderIdentity).filter(Boolean);
  const getListenerStates = ({ app }: TestApp) => [
    app.getHttpServer().listening,
    app.get(AdmissionServer).port !== undefined,
  ];
  const waitForNoConnections = () =>
    waitUntil(async () => expect(await runSql(databaseUrl, COUNT_CONNECTIONS)).toEqual([{ count: 0 }]), 3000);

  test('a shutdown stops the controller, the listeners, the store and the database, in that order', async () => {
    const steps = [];
    const service = await startService(async () => {
      await waitForNoConnections();
      steps.push(['database stopped', ...getListenerStates(service)]);
    });
    await waitUntilReady(service);
    expect(await listLeaseHolders()).toHaveLength(1);
    const replaceObject = api.replace.bind(api);
    api.replace = (resource, object, options) => {
      if (resource === LEASES && !object.spec.holderIdentity)
        steps.push(['Lease released', ...getListenerStates(service)]);
      return replaceObject(resource, object, options);
    };

    await service.stop();
    expect(steps).toEqual([
      ['Lease released', true, true],
      ['database stopped', false, false],
    ]);
  });

  test('an exception during shutdown is logged, and the remaining cleanup runs', async () => {
    let isDatabaseStopped = false;
    const service = await startService(async () => void (isDatabaseStopped = true));
    await waitUntilReady(service);
    const admissionServer = service.app.get(AdmissionServer);
    const closeServer = admissionServer.onApplicationShutdown.bind(admissionServer);
    admissionServer.onApplicationShutdown = () => {
      void closeServer();
      throw new Error('injected shutdown error');
    };

    await service.stop();
    await waitForNoConnections();
    expect([isDatabaseStopped, await listLeaseHolders()]).toEqual([true, []]);
    expect(logLines.map((line) => JSON.parse(line).err?.message)).toContain('injected shutdown error');
  });

  test.each([
    ['port', 'Cannot listen on 127.0.0.1'],
    ['webhookPort', 'The webhook cannot listen on 127.0.0.1'],
  ])('a start with %s in use writes nothing, and reports that error over a shutdown error', async (flag, message) => {
    await using otherServer = createServer().listen(0, '127.0.0.1');
    await once(otherServer, 'listening');
    const stopDatabase = () => Promise.reject(new Error('injected shutdown error'));

    await expect(startService(stopDatabase, { [flag]: String(otherServer.address().port) })).rejects.toThrow(message);
    await waitForNoConnections();
    expect(logLines.join()).toContain('injected shutdown error');
    for (const resource of [LEASES, WORKS]) expect((await api.list(resource, {})).items).toEqual([]);
    expect(await runSql(databaseUrl, 'SELECT name FROM hubs')).toEqual([]);
  });
});
